from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("judges", "0005_name_the_table_of_asked_pairs")]

    operations = [
        migrations.AddField(
            model_name="judge", name="assists", field=models.BooleanField(db_default=False, default=False)
        )
    ]
