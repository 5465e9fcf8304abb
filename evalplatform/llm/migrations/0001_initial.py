import django.db.models.deletion
from django.db import migrations, models

import evalplatform.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("teams", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Provider",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("model_type", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                (
                    "protocol",
                    models.CharField(
                        choices=[
                            ("openai-chat", "OpenAI Chat Completions"),
                            ("openai-responses", "OpenAI Responses"),
                            ("anthropic", "Anthropic Messages"),
                            ("gemini", "Gemini"),
                        ],
                        max_length=20,
                    ),
                ),
                ("base_url", evalplatform.fields.Line(max_length=2000, verbose_name="base URL")),
                ("stand_in", models.BooleanField(default=False, editable=False)),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
                (
                    "secret",
                    models.ForeignKey(
                        editable=False, null=True, on_delete=django.db.models.deletion.RESTRICT, to="teams.secret"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="LanguageModel",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                (
                    "api_model_name",
                    evalplatform.fields.Line(blank=True, max_length=200, verbose_name="name at the provider"),
                ),
                ("supports_tools", models.BooleanField(default=True)),
                ("can_play_user", models.BooleanField(default=True)),
                ("price", evalplatform.fields.JsonText(blank=True, null=True)),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="language_models", to="llm.provider"
                    ),
                ),
            ],
            options={
                "verbose_name": "model",
            },
        ),
        migrations.AddConstraint(
            model_name="provider",
            constraint=models.UniqueConstraint(fields=("project", "model_type"), name="unique_provider_name"),
        ),
        migrations.AddConstraint(
            model_name="languagemodel",
            constraint=models.UniqueConstraint(fields=("provider", "model_name"), name="unique_model_name"),
        ),
    ]
