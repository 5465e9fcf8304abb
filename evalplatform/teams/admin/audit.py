from django.contrib import admin

from evalplatform.admin.site import AdminRequest, site
from evalplatform.teams.admin.base import PagesOnlyAdmin
from evalplatform.teams.models import AuditEntry


@admin.register(AuditEntry, site=site)
class AuditAdmin(PagesOnlyAdmin):
    list_display = ["created_at", "username", "action", "object_type", "object_name", "detail", "via"]
    list_display_links = None
    list_filter = ["via", "object_type"]
    search_fields = ["username", "action", "object_name"]
    sortable_by = ()

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission
