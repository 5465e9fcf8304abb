import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import evalplatform.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Project",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slug", models.SlugField(unique=True)),
                ("name", evalplatform.fields.Line(max_length=200)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("name", evalplatform.fields.Line(max_length=200, verbose_name="for")),
                ("role", models.PositiveSmallIntegerField(choices=[(1, "Viewer"), (2, "Editor"), (3, "Admin")])),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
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
            name="AuditEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("username", evalplatform.fields.Line(max_length=200, verbose_name="who")),
                ("via", models.CharField(max_length=20, verbose_name="through")),
                ("action", evalplatform.fields.Line(max_length=200)),
                ("object_type", evalplatform.fields.Line(max_length=200, verbose_name="kind")),
                ("object_id", models.BigIntegerField(null=True)),
                ("object_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                ("detail", evalplatform.fields.Text(blank=True)),
                (
                    "user",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "verbose_name_plural": "audit entries",
            },
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("name", evalplatform.fields.Line(max_length=200)),
                (
                    "role",
                    models.PositiveSmallIntegerField(
                        choices=[(1, "Viewer"), (2, "Editor"), (3, "Admin")], default=3, verbose_name="highest role"
                    ),
                ),
                ("prefix", models.CharField(editable=False, max_length=12)),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "user",
                    models.ForeignKey(
                        editable=False, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("url", evalplatform.fields.Text()),
                ("ciphertext", models.TextField()),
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
            name="Membership",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("role", models.PositiveSmallIntegerField(choices=[(1, "Viewer"), (2, "Editor"), (3, "Admin")])),
                (
                    "group",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to="auth.group"
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
            ],
            options={
                "verbose_name": "member",
                "constraints": [
                    models.UniqueConstraint(fields=("project", "user"), name="one_role_per_user"),
                    models.UniqueConstraint(fields=("project", "group"), name="one_role_per_group"),
                    models.CheckConstraint(
                        condition=models.Q(("user", None), ("group", None), _connector="XOR"), name="user_or_group"
                    ),
                ],
            },
        ),
    ]
