from runs.admin import lists  # noqa: F401
