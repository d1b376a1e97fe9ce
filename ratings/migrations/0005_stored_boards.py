import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("ratings", "0004_imported_in_a_plan"),
    ]

    operations = [
        migrations.AddField(
            model_name="result",
            name="rows",
            field=models.BinaryField(default=bytes),
        ),
        migrations.CreateModel(
            name="StoredBoard",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.PositiveIntegerField()),
                ("fingerprint", models.CharField(max_length=32)),
                ("overview", models.JSONField()),
                ("gaps", models.BinaryField()),
                ("head_to_head", models.BinaryField()),
                (
                    "result",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="leaderboards",
                        to="ratings.result",
                    ),
                ),
            ],
            options={
                "ordering": ["position"],
            },
        ),
        migrations.DeleteModel(
            name="Leaderboard",
        ),
    ]
