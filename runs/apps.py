from importlib import import_module

from django.apps import AppConfig


class RunsConfig(AppConfig):
    name = "runs"

    def ready(self) -> None:
        # Modules with signal receivers, which workers need as much as the web server does.
        for module in ["runs.control", "runs.evolution.modes", "runs.reports.summary"]:
            import_module(module)
