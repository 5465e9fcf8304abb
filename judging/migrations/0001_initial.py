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
            name="Evaluator",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("display_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                ("description", evalplatform.fields.Text(blank=True)),
                ("prompt", evalplatform.fields.Text()),
                ("judgment_scores", evalplatform.fields.JsonText()),
                ("data_fields", evalplatform.fields.JsonText(default=dict)),
                ("include_conversation_system", models.BooleanField(default=True)),
                ("is_multiturn", models.BooleanField(default=True)),
                ("stored_judge", evalplatform.fields.JsonText()),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
