from typing import Any

from django.db import migrations, models


def keep_handing_out_identical_pairs(apps: Any, schema_editor: Any) -> None:
    """A study that has been opened goes on as it began."""
    apps.get_model("studies", "Study")._base_manager.exclude(status="draft").update(judge_identical=True)


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0016_baseline"),
    ]

    operations = [
        migrations.AddField(
            model_name="scenario",
            name="expected_answer",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="scenario",
            name="reference",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="study",
            name="judge_identical",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="study",
            name="show_expected_answers",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.RunPython(keep_handing_out_identical_pairs, migrations.RunPython.noop),
    ]
