import django.db.models.deletion
from django.db import migrations, models

import evalplatform.fields
import tools.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("teams", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Persona",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("display_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                ("description", evalplatform.fields.Text()),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StoreDocument",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("content", evalplatform.fields.JsonText()),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Store",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("display_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                ("collections", evalplatform.fields.JsonText(default=list, editable=False)),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
                (
                    "document",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="tools.storedocument",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Tool",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("display_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                ("tool_name", evalplatform.fields.Line(max_length=64, verbose_name="name for the model")),
                ("description", evalplatform.fields.Text(blank=True)),
                ("parameters", evalplatform.fields.JsonText(default=tools.models.no_parameters)),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ToolImplementation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("display_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("lookup", "Lookup table"),
                            ("store", "Store"),
                            ("simulated", "Simulated"),
                            ("interactive", "Interactive"),
                            ("endpoint", "HTTP endpoint"),
                            ("mcp", "MCP server"),
                        ],
                        editable=False,
                        max_length=20,
                    ),
                ),
                ("stored_config", evalplatform.fields.JsonText(editable=False)),
                (
                    "secret",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="+",
                        to="teams.secret",
                    ),
                ),
                (
                    "store",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.RESTRICT,
                        related_name="implementations",
                        to="tools.store",
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="implementations",
                        to="tools.tool",
                    ),
                ),
            ],
            options={
                "verbose_name": "implementation",
            },
        ),
        migrations.AddField(
            model_name="tool",
            name="default_implementation",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to="tools.toolimplementation",
            ),
        ),
        migrations.CreateModel(
            name="TrialSession",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("session_id", evalplatform.fields.Line(max_length=200)),
                ("writes", evalplatform.fields.JsonText(default=dict)),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="store",
            constraint=models.UniqueConstraint(fields=("project", "display_name"), name="unique_store_name"),
        ),
        migrations.AddConstraint(
            model_name="trialsession",
            constraint=models.UniqueConstraint(fields=("project", "session_id"), name="unique_trial_session"),
        ),
    ]
