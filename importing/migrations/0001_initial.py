"""The tables exist already: `annotate` made them, and has renamed them."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotate", "0013_models_move_to_their_apps")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Import",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        (
                            "status",
                            models.CharField(
                                choices=[
                                    ("reading", "Reading"),
                                    ("preview", "Preview"),
                                    ("importing", "Importing"),
                                    ("done", "Done"),
                                    ("failed", "Failed"),
                                    ("undone", "Undone"),
                                ],
                                max_length=10,
                            ),
                        ),
                        ("names", models.JSONField(default=list)),
                        ("upload_key", models.CharField(blank=True, max_length=32)),
                        ("options", models.JSONField(default=dict)),
                        ("report", models.JSONField(default=dict)),
                        ("journal", models.JSONField(null=True)),
                        ("error", models.TextField(blank=True)),
                        ("actor", models.TextField(blank=True)),
                        ("created_at", models.DateTimeField(auto_now_add=True)),
                        (
                            "study",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="imports",
                                to="studies.study",
                            ),
                        ),
                    ],
                ),
            ]
        )
    ]
