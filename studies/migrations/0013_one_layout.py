from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("studies", "0012_digests_of_filled_fields"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="content",
            name="content_once_a_layout",
        ),
        migrations.RemoveField(
            model_name="content",
            name="layout",
        ),
        migrations.AddConstraint(
            model_name="content",
            constraint=models.UniqueConstraint(fields=("study", "digest"), name="content_stored_once"),
        ),
    ]
