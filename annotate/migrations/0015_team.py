from typing import Any

import django.db.models.deletion
from django.db import migrations, models


def give_payments_their_currency(apps: Any, schema_editor: Any) -> None:
    for channel in apps.get_model("annotate", "Channel").objects.all():
        channel.payments.update(currency=channel.currency)


class Migration(migrations.Migration):
    dependencies = [
        ("annotate", "0014_payment_table"),
        ("studies", "0014_revision"),
    ]

    operations = [
        migrations.AddField(
            model_name="annotator",
            name="could_see_systems",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="annotator",
            name="is_confirmed_distinct",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="annotator",
            name="reminded_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="channel",
            name="declined",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddField(
            model_name="payment",
            name="currency",
            field=models.CharField(default="GBP", max_length=3),
            preserve_default=False,
        ),
        migrations.AddField(
            model_name="payment",
            name="erased_payee",
            field=models.CharField(blank=True, db_default="", max_length=64),
        ),
        migrations.CreateModel(
            name="AgreedAnswer",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("winner", models.CharField(choices=[("a", "A"), ("b", "B"), ("tie", "Tie")], max_length=3)),
                ("reason", models.TextField(blank=True)),
                ("actor", models.TextField()),
                ("updated_at", models.DateTimeField(auto_now=True)),
                (
                    "pair",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="agreed", to="studies.pair"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="agreed_answers",
                        to="studies.study",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Comment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("actor", models.TextField()),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "pair",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="studies.pair",
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="comments",
                        to="studies.study",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="VotesRead",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reader", models.CharField(max_length=150)),
                (
                    "pair",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="studies.pair"
                    ),
                ),
                (
                    "study",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="studies.study"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("reader", "pair"), name="votes_are_read_once")
                ],
            },
        ),
        migrations.RunPython(give_payments_their_currency, migrations.RunPython.noop),
    ]
