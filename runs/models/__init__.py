from runs.models.reports import StoredReport
from runs.models.results import EndReason, Judgment, Result, ResultStatus, Review, Transcript, Work
from runs.models.runs import Baseline, JudgingPass, Lease, Run, RunCase

__all__ = [
    "Baseline",
    "EndReason",
    "JudgingPass",
    "Judgment",
    "Lease",
    "Result",
    "ResultStatus",
    "Review",
    "Run",
    "RunCase",
    "StoredReport",
    "Transcript",
    "Work",
]
