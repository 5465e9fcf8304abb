from importlib import import_module

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        import_module("runs.reports.summary")  # stores a run's report when it ends, in whichever process that is
