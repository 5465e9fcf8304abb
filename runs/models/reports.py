from django.db import models

from evalplatform.fields import JsonText
from runs.models.runs import JudgingPass


class StoredReport(models.Model):
    """A pass's report as it stood when its run ended. It holds for as long as the run keeps this revision."""

    judging_pass = models.OneToOneField(JudgingPass, models.CASCADE, primary_key=True, related_name="+")
    revision = models.PositiveIntegerField()
    summary = JsonText()
    breakdown = JsonText()  # the rest of the report, which lists do not load
