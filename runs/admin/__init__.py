from runs.admin import lists, recorded  # noqa: F401
