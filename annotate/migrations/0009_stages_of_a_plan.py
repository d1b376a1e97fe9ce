from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotate", "0008_scenarios_of_any_length"),
    ]

    operations = [
        migrations.AddField(
            model_name="judgment",
            name="in_look",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="judgment",
            name="plan_stage",
            field=models.PositiveIntegerField(null=True),
        ),
    ]
