"""Drop the columns that have moved from assignments to their claims and candidates."""

import django.db.models.deletion
from django.db import migrations, models

CASCADE, RESTRICT = django.db.models.deletion.CASCADE, django.db.models.deletion.RESTRICT
STATUSES = [(each, each.capitalize()) for each in ("leased", "answered", "expired", "skipped")]
MOVED = ("pair", "flipped", "purpose", "expected", "first_entered", "second_entered")


class Migration(migrations.Migration):
    dependencies = [("annotate", "0011_one_assignment_a_sitting")]

    operations = [
        migrations.RemoveField("judgment", "assignment"),
        migrations.RemoveField("labelling", "assignment"),
        migrations.AlterField("labelling", "claim", models.OneToOneField("annotate.claim", CASCADE)),
        *(migrations.RemoveField("assignment", name) for name in MOVED),
        migrations.AlterField("assignment", "answers", models.JSONField(default=list)),
        migrations.AlterField("assignment", "set", models.CharField(blank=True, max_length=32)),
        migrations.AlterField(
            "assignment", "status", models.CharField(choices=STATUSES, default="leased", max_length=10)
        ),
        migrations.AlterField(
            "assignment", "rubric", models.ForeignKey("studies.rubric", RESTRICT, related_name="assignments")
        ),
    ]
