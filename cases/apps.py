from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_save


class CasesConfig(AppConfig):
    name = "cases"

    def ready(self) -> None:
        post_save.connect(_give_agent_a_dataset, sender="agents.Agent")


def _give_agent_a_dataset(instance: Any, created: bool, raw: bool, **kwargs: Any) -> None:
    if created and not raw:
        instance.datasets.create(project_id=instance.project_id, display_name=instance.display_name)
