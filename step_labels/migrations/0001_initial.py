"""The tables exist already: `annotate` made them, and has renamed them."""

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("annotate", "0013_models_move_to_their_apps")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="Labelling",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("labels", models.JSONField()),
                        ("passed", models.BooleanField(null=True)),
                        ("reason", models.TextField(blank=True)),
                        ("seconds", models.FloatField()),
                        ("late", models.BooleanField(default=False)),
                        ("created_at", models.DateTimeField()),
                        (
                            "claim",
                            models.OneToOneField(
                                on_delete=django.db.models.deletion.CASCADE, to="annotate.claim"
                            ),
                        ),
                        (
                            "study",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="labellings",
                                to="studies.study",
                            ),
                        ),
                    ],
                ),
                migrations.CreateModel(
                    name="Ruling",
                    fields=[
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("action", models.PositiveIntegerField()),
                        ("label", models.CharField(max_length=50)),
                        ("actor", models.TextField()),
                        (
                            "candidate",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="rulings",
                                to="studies.candidate",
                            ),
                        ),
                        (
                            "study",
                            models.ForeignKey(
                                on_delete=django.db.models.deletion.CASCADE,
                                related_name="rulings",
                                to="studies.study",
                            ),
                        ),
                    ],
                    options={
                        "constraints": [
                            models.UniqueConstraint(
                                fields=("candidate", "action"), name="one_ruling_per_action"
                            )
                        ],
                    },
                ),
            ]
        )
    ]
