from runs.api import comparisons, dataitems, evaluations, starting

__all__ = ["comparisons", "dataitems", "evaluations", "starting"]
