from runs.workspace import evaluations  # noqa: F401
