from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("studies", "0010_redaction")]

    operations = [
        migrations.AddField("candidate", "before_edits", models.JSONField(default=dict)),
        migrations.AddField("scenario", "before_edits", models.JSONField(default=dict)),
    ]
