from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("studies", "0013_one_layout")]

    operations = [
        migrations.RenameModel("Ledger", "Revision"),
        migrations.RenameField("Revision", "revision", "number"),
    ]
