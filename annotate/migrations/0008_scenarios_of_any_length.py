"""A judgment's scenario may be a whole prompt, and PostgreSQL cannot index more than 2,704 bytes."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("annotate", "0007_pairs_of_sets")]

    operations = [migrations.RemoveIndex("judgment", "judgments_by_scenario")]
