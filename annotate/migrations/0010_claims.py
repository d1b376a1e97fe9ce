"""An assignment becomes one sitting. This adds the tables of its candidates and its claims."""

import django.db.models.deletion
from django.db import migrations, models

CASCADE, RESTRICT = django.db.models.deletion.CASCADE, django.db.models.deletion.RESTRICT
PURPOSES = [
    (each, each.capitalize()) for each in ("ordinary", "practice", "gold", "attention", "repeat", "model")
]
STATUSES = [(each, each.capitalize()) for each in ("leased", "judged", "expired", "skipped", "excluded")]


def row_id() -> models.BigAutoField:
    return models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = [("annotate", "0009_stages_of_a_plan"), ("studies", "0010_redaction")]

    operations = [
        migrations.RemoveConstraint("assignment", "nobody_gets_a_pair_twice"),
        migrations.RenameField("assignment", "created_at", "shown_at"),
        migrations.AddField(
            "assignment", "question", models.CharField(default="pair", max_length=20), preserve_default=False
        ),
        migrations.CreateModel(
            "Position",
            [
                ("id", row_id()),
                ("position", models.PositiveSmallIntegerField()),
                ("assignment", models.ForeignKey("annotate.assignment", CASCADE, related_name="positions")),
                ("candidate", models.ForeignKey("studies.candidate", CASCADE, related_name="+")),
            ],
        ),
        migrations.CreateModel(
            "Claim",
            [
                ("id", row_id()),
                ("flipped", models.BooleanField()),
                ("purpose", models.CharField(choices=PURPOSES, default="ordinary", max_length=10)),
                (
                    "expected",
                    models.CharField(
                        blank=True, choices=[("a", "A"), ("b", "B"), ("tie", "Tie")], max_length=3
                    ),
                ),
                ("status", models.CharField(choices=STATUSES, default="leased", max_length=10)),
                ("study", models.ForeignKey("studies.study", CASCADE, related_name="claims")),
                ("annotator", models.ForeignKey("annotate.annotator", CASCADE, related_name="claims")),
                ("assignment", models.ForeignKey("annotate.assignment", CASCADE, related_name="claims")),
                ("pair", models.ForeignKey("studies.pair", CASCADE, related_name="claims")),
            ],
            options={
                "indexes": [models.Index(fields=["study", "status"], name="claims_by_status")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("purpose", "ordinary")),
                        fields=("annotator", "pair"),
                        name="nobody_gets_a_pair_twice",
                    )
                ],
            },
        ),
        migrations.AddField("judgment", "claim", models.OneToOneField("annotate.claim", RESTRICT, null=True)),
        migrations.AddField("labelling", "claim", models.OneToOneField("annotate.claim", CASCADE, null=True)),
    ]
