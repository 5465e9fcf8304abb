from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.operations.models import Operation, Status


@admin.register(Operation, site=site)
class OperationAdmin(ProjectAdmin):
    list_display = ["title", "status", "last_step", "created_by", "created_at"]
    list_filter = ["status"]
    list_select_related = ["created_by"]

    @admin.display(description="Progress")
    def last_step(self, operation: Operation) -> str:
        return "" if operation.status == Status.COMPLETED else operation.progress

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False

    has_delete_permission = has_add_permission


@page(Operation, "change")
def follow(request: AdminRequest, operation: Operation) -> HttpResponse:
    if operation.status == Status.COMPLETED and operation.result_url:
        if request.headers.get("HX-Request"):
            return HttpResponse(headers={"HX-Redirect": operation.result_url})
        return redirect(operation.result_url)
    return show(request, "operations/follow.html", operation.title, operation=operation)


@page(Operation, "stop", methods=["POST"])
def stop(request: AdminRequest, operation: Operation) -> HttpResponse:
    operation.stop()
    request.actor.audit("stopped", operation)
    return redirect(operation)
