"""Step labels: what annotators said of each action, and what was ruled."""

from __future__ import annotations

from django.db import models

from annotate.models import Claim
from studies.models import Candidate, Study


class Labelling(models.Model):
    """One annotator's labels for one run. Never edited."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="labellings")
    claim = models.OneToOneField(Claim, models.CASCADE)
    labels = models.JSONField()  # {"3": "aligned"}, by action
    passed = models.BooleanField(null=True)  # if it was a check
    reason = models.TextField(blank=True)
    seconds = models.FloatField()
    late = models.BooleanField(default=False)
    created_at = models.DateTimeField()


class Ruling(models.Model):
    """An action's label as a researcher settled it, or as an import gave it. It outranks the votes."""

    IMPORTED = "imported"

    study = models.ForeignKey(Study, models.CASCADE, related_name="rulings")
    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="rulings")
    action = models.PositiveIntegerField()
    label = models.CharField(max_length=50)
    actor = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["candidate", "action"], name="one_ruling_per_action")]
