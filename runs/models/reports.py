from django.db import models
from django.db.models.functions import Now

from evalplatform.fields import JsonText
from runs.models.runs import JudgingPass


class StoredReport(models.Model):
    """A pass's report as it stood at one revision of its run. All but `due_at` is null until it is first worked out."""

    judging_pass = models.OneToOneField(JudgingPass, models.CASCADE, primary_key=True, related_name="stored_report")
    due_at = models.DateTimeField(db_default=Now())  # no worker starts to work it out again before this
    revision = models.PositiveIntegerField(null=True)
    read_at = models.DateTimeField(null=True)  # when the active run had that revision; null if it may not lag
    summary = JsonText(null=True)
    breakdown = JsonText(null=True)  # the rest of the report, which lists do not load
