from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("annotate", "0013_models_move_to_their_apps"),
    ]

    operations = [
        migrations.AlterField(
            model_name="payment",
            name="equal_bonuses_before",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AlterModelTable(
            name="payment",
            table=None,
        ),
    ]
