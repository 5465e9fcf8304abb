import django.db.models.deletion
import django.db.models.functions.datetime
from django.conf import settings
from django.db import migrations, models

import evalplatform.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("agents", "0001_initial"),
        ("operations", "0001_initial"),
        ("teams", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Run",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                ("display_name", evalplatform.fields.Line(max_length=200, verbose_name="name")),
                (
                    "kind",
                    models.CharField(
                        choices=[("evaluation", "Evaluation"), ("draftCheck", "Draft check"), ("imported", "Recorded")],
                        default="evaluation",
                        max_length=12,
                    ),
                ),
                ("workflow_id", models.BigIntegerField(null=True)),
                ("idempotency_key", evalplatform.fields.Line(max_length=200, null=True)),
                ("request_digest", models.CharField(blank=True, max_length=64)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("stopped", "Stopped"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("error", evalplatform.fields.Text(blank=True)),
                ("warnings", evalplatform.fields.JsonText(default=list)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("local", models.BooleanField(default=False)),
                ("total", models.PositiveIntegerField(default=0)),
                ("parallel_runs", models.PositiveIntegerField()),
                ("budget_usd", models.FloatField(null=True)),
                ("spent_usd", models.FloatField(default=0)),
                ("finished_at", models.DateTimeField(null=True)),
                ("stored_snapshot", evalplatform.fields.JsonText()),
                ("stored_request", evalplatform.fields.JsonText(default=dict)),
                (
                    "agent",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="runs", to="agents.agent"
                    ),
                ),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="operations.operation",
                    ),
                ),
                (
                    "parent_operation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="operations.operation",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(editable=False, on_delete=django.db.models.deletion.CASCADE, to="teams.project"),
                ),
                ("secrets", models.ManyToManyField(related_name="+", to="teams.secret")),
                (
                    "version",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="agents.agentversion",
                    ),
                ),
            ],
            options={
                "verbose_name": "evaluation",
            },
        ),
        migrations.CreateModel(
            name="JudgingPass",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveIntegerField()),
                ("stored_scoring", evalplatform.fields.JsonText()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                (
                    "version",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="agents.agentversion",
                    ),
                ),
                ("model_label", evalplatform.fields.Text()),
                ("note", evalplatform.fields.Text(blank=True)),
                ("stored_origin", evalplatform.fields.JsonText(default=dict)),
                ("stored_seen", evalplatform.fields.JsonText(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Result",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model_index", models.PositiveSmallIntegerField()),
                ("trial", models.PositiveSmallIntegerField()),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        db_default="queued",
                        max_length=10,
                    ),
                ),
                (
                    "end_reason",
                    models.CharField(
                        choices=[
                            ("answered", "Answered"),
                            ("user_ended", "User Ended"),
                            ("max_user_turns", "Max User Turns"),
                            ("truncated", "Truncated"),
                            ("refused", "Refused"),
                            ("step_limit", "Step Limit"),
                            ("context_overflow", "Context Overflow"),
                            ("timeout", "Timeout"),
                            ("model_error", "Model Error"),
                            ("tool_error", "Tool Error"),
                            ("simulator_error", "Simulator Error"),
                            ("harness_error", "Harness Error"),
                            ("worker_error", "Worker Error"),
                            ("stopped", "Stopped"),
                            ("budget", "Budget"),
                        ],
                        db_default="",
                        max_length=20,
                    ),
                ),
                (
                    "work",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Done"), (1, "Waiting"), (2, "Active")], db_default=1
                    ),
                ),
                ("lease_id", models.BigIntegerField(null=True)),
                ("interruptions", models.PositiveSmallIntegerField(db_default=0)),
                ("input_tokens", models.BigIntegerField(db_default=0)),
                ("cached_input_tokens", models.BigIntegerField(db_default=0)),
                ("output_tokens", models.BigIntegerField(db_default=0)),
                ("tokens_measured", models.BooleanField(db_default=True)),
                ("tool_calls", models.PositiveIntegerField(db_default=0)),
                ("user_turns", models.PositiveIntegerField(db_default=0)),
                ("duration_seconds", models.FloatField(db_default=0)),
                ("model_cost_usd", models.FloatField(db_default=0, null=True)),
                ("user_cost_usd", models.FloatField(db_default=0, null=True)),
                ("tools_cost_usd", models.FloatField(db_default=0, null=True)),
                ("error", evalplatform.fields.Text(db_default="")),
            ],
        ),
        migrations.CreateModel(
            name="DraftCheck",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("config_digest", evalplatform.fields.Line(max_length=200)),
                ("stored_findings", evalplatform.fields.JsonText(default=dict)),
                ("stored_plan", evalplatform.fields.JsonText(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.agent"),
                ),
                (
                    "draft",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.agentversion"
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="operations.operation"
                    ),
                ),
                (
                    "production",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.agentversion"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Baseline",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("model_index", models.PositiveSmallIntegerField(default=0)),
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="baseline", to="agents.agent"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="runs.run"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Improvement",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("stored_progress", evalplatform.fields.JsonText(default=dict)),
                ("stored_plan", evalplatform.fields.JsonText(default=dict)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "agent",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.agent"),
                ),
                (
                    "base",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="agents.agentversion"
                    ),
                ),
                (
                    "draft",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="agents.agentversion",
                    ),
                ),
                (
                    "operation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="operations.operation"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="StoredReport",
            fields=[
                (
                    "judging_pass",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="stored_report",
                        serialize=False,
                        to="runs.judgingpass",
                    ),
                ),
                ("due_at", models.DateTimeField(db_default=django.db.models.functions.datetime.Now())),
                ("revision", models.PositiveIntegerField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("summary", evalplatform.fields.JsonText(null=True)),
                ("breakdown", evalplatform.fields.JsonText(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="run",
            name="current_pass",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to="runs.judgingpass"
            ),
        ),
        migrations.AddField(
            model_name="judgingpass",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="passes", to="runs.run"),
        ),
        migrations.CreateModel(
            name="Lease",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("slots", models.PositiveIntegerField(default=0)),
                ("spent_usd", models.FloatField(default=0)),
                ("expires_at", models.DateTimeField()),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="leases", to="runs.run"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Transcript",
            fields=[
                (
                    "result",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to="runs.result"
                    ),
                ),
                ("size", models.PositiveIntegerField()),
                ("session_id", models.CharField(blank=True, max_length=32)),
                ("state", evalplatform.fields.JsonText(default=dict)),
                ("stored_steps", evalplatform.fields.JsonText()),
            ],
        ),
        migrations.AddField(
            model_name="result",
            name="run",
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="results", to="runs.run"),
        ),
        migrations.CreateModel(
            name="Judgment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("scorer", models.CharField(max_length=32)),
                ("status", models.CharField(max_length=8)),
                ("score", models.FloatField(null=True)),
                ("passed", models.BooleanField(null=True)),
                ("vetoed", models.BooleanField(db_default=False)),
                ("marks", models.CharField(db_default="", max_length=100)),
                ("correctness", models.PositiveSmallIntegerField(null=True)),
                ("efficiency", models.PositiveSmallIntegerField(null=True)),
                ("cost_usd", models.FloatField(db_default=0, null=True)),
                ("stored_judged", evalplatform.fields.JsonText()),
                (
                    "judging_pass",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="judgments",
                        to="runs.judgingpass",
                    ),
                ),
                (
                    "result",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="judgments", to="runs.result"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Review",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("item_index", models.PositiveSmallIntegerField()),
                ("passed", models.BooleanField()),
                ("note", evalplatform.fields.Text(blank=True)),
                ("sampled", models.BooleanField(default=False)),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "result",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="reviews", to="runs.result"
                    ),
                ),
                (
                    "reviewer",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunCase",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("case_id", models.BigIntegerField(null=True)),
                ("fingerprint", models.CharField(max_length=32)),
                ("item_count", models.PositiveSmallIntegerField()),
                ("tags", evalplatform.fields.JsonText(default=list)),
                ("title", evalplatform.fields.Line(max_length=200)),
                ("stored_content", evalplatform.fields.JsonText()),
                (
                    "run",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name="cases", to="runs.run"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="result",
            name="case",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.DO_NOTHING, related_name="results", to="runs.runcase"
            ),
        ),
        migrations.CreateModel(
            name="FailureAnalysis",
            fields=[
                (
                    "run",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.run",
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                ("model_label", evalplatform.fields.Text(blank=True)),
                ("note", evalplatform.fields.Text(blank=True)),
                ("modes", evalplatform.fields.JsonText(default=list)),
                (
                    "operation",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="operations.operation",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("project", "idempotency_key"), name="unique_idempotency_key"),
        ),
        migrations.AddConstraint(
            model_name="judgingpass",
            constraint=models.UniqueConstraint(fields=("run", "number"), name="unique_pass_number"),
        ),
        migrations.AddIndex(
            model_name="judgment",
            index=models.Index(
                fields=[
                    "judging_pass",
                    "scorer",
                    "result",
                    "status",
                    "score",
                    "passed",
                    "vetoed",
                    "marks",
                    "correctness",
                    "efficiency",
                    "cost_usd",
                ],
                name="judged_figures",
            ),
        ),
        migrations.AddConstraint(
            model_name="judgment",
            constraint=models.UniqueConstraint(fields=("judging_pass", "scorer", "result"), name="judged_once"),
        ),
        migrations.AddConstraint(
            model_name="review",
            constraint=models.UniqueConstraint(fields=("result", "item_index"), name="one_review_per_item"),
        ),
        migrations.AddIndex(
            model_name="result",
            index=models.Index(
                condition=models.Q(("work__gt", 0)), fields=["run", "lease_id", "id"], name="unfinished_results"
            ),
        ),
    ]
