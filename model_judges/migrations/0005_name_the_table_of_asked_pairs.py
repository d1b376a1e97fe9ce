from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("judges", "0004_limits_and_model_runs"),
        ("studies", "0013_one_layout"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="askedpair",
            name="one_hearing_per_pair",
        ),
        migrations.AddConstraint(
            model_name="askedpair",
            constraint=models.UniqueConstraint(fields=("judge", "pair"), name="pair_asked_once"),
        ),
        migrations.AlterModelTable(
            name="askedpair",
            table=None,
        ),
    ]
