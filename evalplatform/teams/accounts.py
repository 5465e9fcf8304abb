"""The two pages that a person reaches by a link, before they can log in."""

from typing import Any

from django.contrib import auth
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from evalplatform.admin.forms import Styled
from evalplatform.admin.navigation import home_of
from evalplatform.admin.site import site
from evalplatform.errorpages import error_page
from evalplatform.errors import Conflict
from evalplatform.teams import invitations

_BACKEND = "django.contrib.auth.backends.ModelBackend"
_PASSWORD_HINT = "At least 12 characters, and not a common password."


class AccountForm(Styled, UserCreationForm):
    def prepare_fields(self) -> None:
        self.fields["username"].help_text = "Letters, digits and @ . + - _"
        self.fields["password1"].help_text = _PASSWORD_HINT


class FirstPasswordForm(Styled, SetPasswordForm):
    def prepare_fields(self) -> None:
        self.fields["new_password1"].help_text = _PASSWORD_HINT


@never_cache
@require_http_methods(["GET", "POST"])
def join(request: HttpRequest, token: str) -> HttpResponse:
    if not (invitation := invitations.find_invitation(token)):
        return error_page(request, 404, invitations.UNUSABLE)
    user = request.user if isinstance(request.user, User) else None
    form = None if user else AccountForm(request.POST if request.method == "POST" else None)
    if request.method == "POST" and (not form or form.is_valid()):
        try:
            with transaction.atomic():
                member: Any = form.save() if form else user
                invitations.accept(invitation, member)
        except Conflict as conflict:
            return error_page(request, 404, str(conflict))
        auth.login(request, member, _BACKEND)
        return redirect(home_of(invitation.project))
    context = {
        "title": f"Join {invitation.project}",
        "invitation": invitation,
        "form": form,
        "is_member": user and invitations.adds_nothing(invitation, user),
    }
    return render(request, "teams/join.html", site.each_context(request) | context)


class SetPassword(PasswordResetConfirmView):
    form_class = FirstPasswordForm
    template_name = "teams/set_password.html"
    success_url = reverse_lazy("admin:index")
    post_reset_login = True
    post_reset_login_backend = _BACKEND

    def render_to_response(self, context: dict[str, Any], **kwargs: Any) -> HttpResponse:
        if not self.validlink:
            return error_page(self.request, 404, invitations.UNUSABLE)
        extra = {"title": "Choose a password", "account": self.user}
        return super().render_to_response(site.each_context(self.request) | context | extra, **kwargs)


urlpatterns = [
    path("join/<slug:token>/", join, name="join"),
    path("password/<slug:uidb64>/<slug:token>/", SetPassword.as_view(), name="set_password"),
]
