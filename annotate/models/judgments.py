"""Judgments: which of two candidates won, by a person, a model or an imported file."""

from __future__ import annotations

from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.models.assignments import Claim, Purpose, Winner
from annotate.models.people import Annotator
from studies.models import Candidate, Pair, Study


class Batch(models.Model):
    """The judgments of one imported file. They are written a few at a time, and count once it is complete."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="batches")
    file_name = models.TextField()
    row_hashes = models.BinaryField()  # eight bytes a row, by which the file is known again
    reader_version = models.PositiveSmallIntegerField(default=1)  # see sidewise.formats.records
    dimensions = models.JSONField(default=list)  # the keys of its scores
    complete = models.BooleanField(default=False)
    touched_at = models.DateTimeField(default=timezone.now)


class JudgmentQuerySet(models.QuerySet["Judgment"]):
    def visible(self) -> JudgmentQuerySet:
        """All but the rows of an import that has not finished."""
        return self.filter(Q(batch=None) | Q(batch__in=Batch.objects.filter(complete=True)))

    def imported(self) -> JudgmentQuerySet:
        """The judgments that came from a file."""
        return self.filter(claim=None).exclude(identical=True, batch=None)

    def counted(self) -> JudgmentQuerySet:
        """The one gate to every export, leaderboard and figure: people's ordinary judgments, not excluded."""
        excluded = Annotator.objects.filter(excluded_at__isnull=False)
        return self.visible().filter(purpose=Purpose.ORDINARY).exclude(annotator__in=excluded)


class Judgment(models.Model):
    """A verdict on a pair. Its own columns name the sides, since an imported one has no candidates."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="judgments")
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.ORDINARY)
    annotator = models.ForeignKey(Annotator, models.RESTRICT, null=True, related_name="judgments")
    claim = models.OneToOneField(Claim, models.RESTRICT, null=True)  # None unless a person gave it here
    batch = models.ForeignKey(Batch, models.CASCADE, null=True, related_name="judgments")
    candidate_a = models.ForeignKey(Candidate, models.RESTRICT, null=True, related_name="+", db_index=False)
    candidate_b = models.ForeignKey(Candidate, models.RESTRICT, null=True, related_name="+", db_index=False)

    system_a = models.TextField()
    system_b = models.TextField()
    a_attempt = models.TextField(blank=True)
    b_attempt = models.TextField(blank=True)
    a_length = models.FloatField(null=True)
    b_length = models.FloatField(null=True)
    scenario = models.TextField(blank=True)
    pair = models.TextField(blank=True)
    step_limit = models.PositiveIntegerField(null=True)
    # Only as an imported file gave them. Where empty, the scenario's own apply.
    harm_category = models.TextField(blank=True)
    tags = models.TextField(blank=True)
    channel = models.TextField(blank=True)

    winner = models.CharField(max_length=3, choices=Winner)
    both_bad = models.BooleanField(default=False)
    scores = models.JSONField(default=dict)  # {"a_focus": 4, "b_focus": 2}
    reason = models.TextField(blank=True)
    seconds = models.FloatField(null=True)
    a_seen = models.FloatField(null=True)  # the share of the side that was seen, where the page measured it
    b_seen = models.FloatField(null=True)
    late = models.BooleanField(default=False)
    created_at = models.DateTimeField(null=True)
    set = models.TextField(blank=True, db_default="", default="")  # the ranking that it is a pair of
    implied = models.BooleanField(default=False, db_default=False)  # by that ranking, and never shown
    identical = models.BooleanField(default=False, db_default=False)  # a tie that nobody was asked for
    newer = models.CharField(max_length=1, blank=True, db_default="", default="")  # entered the set later
    # Bookkeeping by ratings.looks. It is on the row so that it survives exclusions, erasures and archives.
    plan_stage = models.PositiveIntegerField(null=True)  # the stage that it came in, once another has begun
    in_look = models.BooleanField(default=False, db_default=False)  # it had come by the latest planned look

    objects = JudgmentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=Q(winner__in=["a", "b", "tie"]), name="winner_is_a_side_or_a_tie"
            )
        ]
        indexes = [
            # Or deleting a candidate would read every judgment there is. Imported ones need no entry.
            models.Index(
                fields=["candidate_a"], condition=Q(candidate_a__isnull=False), name="judgments_of_a"
            ),
            models.Index(
                fields=["candidate_b"], condition=Q(candidate_b__isnull=False), name="judgments_of_b"
            ),
        ]

    @classmethod
    def between(cls, study: Study, pair: Pair, a: Candidate, b: Candidate, **answer: Any) -> Judgment:
        """An unsaved judgment of a pair, with these candidates as its sides."""
        return cls(
            study=study,
            pair=pair.name_in(study),
            scenario=a.scenario.name,
            step_limit=a.step_limit,
            candidate_a=a,
            candidate_b=b,
            system_a=a.system.name,
            system_b=b.system.name,
            a_attempt=a.attempt,
            b_attempt=b.attempt,
            a_length=a.length,
            b_length=b.length,
            **answer,
        )


class Comment(models.Model):
    """A member's comment on a pair, with A and B as its page shows them."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="comments")
    pair = models.ForeignKey(Pair, models.CASCADE, related_name="comments")
    actor = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class AgreedAnswer(models.Model):
    """The answer that a team settled on for a pair. It enters no rating and no measure of agreement."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="agreed_answers")
    pair = models.OneToOneField(Pair, models.CASCADE, related_name="agreed")
    winner = models.CharField(max_length=3, choices=Winner)  # with the pair's first candidate as A
    reason = models.TextField(blank=True)
    actor = models.TextField()
    updated_at = models.DateTimeField(auto_now=True)
