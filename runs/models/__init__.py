from runs.models.evolution import DraftCheck, FailureAnalysis, Improvement, Proposal
from runs.models.reports import StoredReport
from runs.models.results import EndReason, Judgment, Result, ResultStatus, Review, Transcript, Work
from runs.models.runs import Baseline, JudgingPass, Lease, Run, RunCase

__all__ = [
    "Baseline",
    "DraftCheck",
    "EndReason",
    "FailureAnalysis",
    "Improvement",
    "JudgingPass",
    "Judgment",
    "Lease",
    "Proposal",
    "Result",
    "ResultStatus",
    "Review",
    "Run",
    "RunCase",
    "StoredReport",
    "Transcript",
    "Work",
]
