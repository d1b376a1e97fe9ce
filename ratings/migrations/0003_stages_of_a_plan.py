from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0002_sets_and_looks"),
    ]

    operations = [
        migrations.AddField(
            model_name="lookplan",
            name="completed",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="lookplan",
            name="stage",
            field=models.PositiveIntegerField(db_default=1, default=1),
        ),
        migrations.AddField(
            model_name="takenlook",
            name="judgments",
            field=models.PositiveBigIntegerField(null=True),
        ),
    ]
