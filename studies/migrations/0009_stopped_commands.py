from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def leave_publishing_to_its_command(apps: Any, schema_editor: Any) -> None:
    """An interrupted `sidewise publish` left a job with which the next server made the page public."""
    jobs = apps.get_model("studies", "Job").objects.filter(kind="build publication")
    jobs.filter(arguments__publisher="the command line").update(queue="command")


class Migration(migrations.Migration):
    dependencies = [("studies", "0008_anchors_and_systems")]

    operations = [
        migrations.AddField("study", "complete", models.BooleanField(db_default=True, default=True)),
        migrations.AlterField(
            "job",
            "study",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="jobs",
                to="studies.study",
            ),
        ),
        migrations.RunPython(leave_publishing_to_its_command, migrations.RunPython.noop),
    ]
