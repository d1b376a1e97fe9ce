from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0003_stages_of_a_plan"),
    ]

    operations = [
        migrations.AddField(
            model_name="lookplan",
            name="imported",
            field=models.PositiveBigIntegerField(null=True),
        ),
    ]
