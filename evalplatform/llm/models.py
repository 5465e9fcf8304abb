from django.db import models

from evalplatform.fields import JsonText, Line
from evalplatform.llm.targets import ModelIdentifier
from evalplatform.teams.models import Owned, ProjectOwned, Role, Secret


class Provider(ProjectOwned):
    write_role = Role.ADMIN

    class Protocol(models.TextChoices):
        OPENAI_CHAT = "openai-chat", "OpenAI Chat Completions"
        OPENAI_RESPONSES = "openai-responses", "OpenAI Responses"
        ANTHROPIC = "anthropic", "Anthropic Messages"
        GEMINI = "gemini", "Gemini"

    model_type = Line("name")
    protocol = models.CharField(max_length=20, choices=Protocol)
    base_url = Line("base URL", max_length=2000)
    secret = models.ForeignKey(Secret, models.RESTRICT, null=True, editable=False)
    stand_in = models.BooleanField(default=False, editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "model_type"], name="unique_provider_name")]

    def __str__(self) -> str:
        return self.model_type

    @property
    def has_key(self) -> bool:
        """`resetkey` leaves a blank secret."""
        return bool(self.secret and self.secret.ciphertext)


class LanguageModel(Owned):
    project_path = "provider__project"
    write_role = Role.ADMIN

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="language_models")
    model_name = Line("name")
    api_model_name = Line("name at the provider", blank=True)
    supports_tools = models.BooleanField(default=True)
    can_play_user = models.BooleanField(default=True)
    price = JsonText(null=True, blank=True)  # its own Rates, in place of the vendor's list price

    class Meta:
        verbose_name = "model"
        constraints = [models.UniqueConstraint(fields=["provider", "model_name"], name="unique_model_name")]

    def __str__(self) -> str:
        return f"{self.provider} / {self.model_name}" + (" (stand-in)" if self.provider.stand_in else "")

    @property
    def identifier(self) -> ModelIdentifier:
        return ModelIdentifier(model_type=self.provider.model_type, model_name=self.model_name)

    @property
    def sent_name(self) -> str:
        return self.api_model_name or self.model_name
