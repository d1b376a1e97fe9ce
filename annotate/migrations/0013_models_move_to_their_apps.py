"""Imports go to `importing`, and labellings and rulings to `step_labels`. Their tables are only renamed."""

from django.db import migrations, models

MOVED = {"import": "importing", "labelling": "step_labels", "ruling": "step_labels"}


class Migration(migrations.Migration):
    dependencies = [("annotate", "0012_assignments_without_pairs")]

    operations = [
        migrations.AlterField("annotator", "active_at", models.DateTimeField(null=True)),
        migrations.SeparateDatabaseAndState(
            database_operations=[
                migrations.AlterModelTable(name, f"{app}_{name}") for name, app in MOVED.items()
            ],
            state_operations=[migrations.DeleteModel(name) for name in MOVED],
        ),
    ]
