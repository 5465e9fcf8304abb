from django.apps import AppConfig


class LlmConfig(AppConfig):
    name = "evalplatform.llm"
    verbose_name = "Models"
