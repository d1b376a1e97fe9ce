from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotate", "0015_team"),
    ]

    operations = [
        migrations.AddField(
            model_name="assignment",
            name="superseded",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="judgment",
            name="identical",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
