"""Who was shown what, and what they answered."""

from __future__ import annotations

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.models.imports import Batch
from annotate.models.people import Annotator
from studies.models import Candidate, Pair, Rubric, Study, new_token


class Purpose(models.TextChoices):
    """Only ordinary judgments are rated."""

    ORDINARY = "ordinary"
    PRACTICE = "practice"
    GOLD = "gold"
    ATTENTION = "attention"
    REPEAT = "repeat"
    MODEL = "model"


class Winner(models.TextChoices):
    A = "a"
    B = "b"
    TIE = "tie"


class KnownPair(models.Model):
    """A practice or gold pair: one whose right answer the researcher has given."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="known_pairs")
    pair = models.OneToOneField(Pair, models.CASCADE)
    purpose = models.CharField(max_length=10, choices=Purpose)
    # With the pair's first candidate as A. Blank for a run, whose right answers are its rulings.
    winner = models.CharField(max_length=3, choices=Winner, blank=True)
    feedback = models.TextField(blank=True)


class Assignment(models.Model):
    class Status(models.TextChoices):
        LEASED = "leased"
        HELD = "held"  # a pair of the set that its annotator is working on, and not the one on screen
        JUDGED = "judged"
        EXPIRED = "expired"
        SKIPPED = "skipped"
        EXCLUDED = "excluded"  # judged, by someone whose judgments do not count

    class SkipReason(models.TextChoices):
        BROKEN = "broken", "Something does not load or is unreadable"
        UNCLEAR = "unclear", "The situation is unclear"
        KNOWLEDGE = "knowledge", "It needs knowledge that I lack"
        UPSETTING = "upsetting", "I would rather not look at this"
        OTHER = "other", "Another reason"

    AT_WORK = (Status.LEASED, Status.HELD)
    HOLDING = (*AT_WORK, Status.JUDGED)  # these count in Pair.taken, if they are ordinary
    ANSWERED = (Status.JUDGED, Status.EXCLUDED)

    study = models.ForeignKey(Study, models.CASCADE, related_name="assignments")
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="assignments")
    pair = models.ForeignKey(Pair, models.CASCADE, related_name="assignments")
    token = models.CharField(max_length=32, unique=True, default=new_token)
    flipped = models.BooleanField()  # the pair's second candidate is side A
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.ORDINARY)
    expected = models.CharField(max_length=3, choices=Winner, blank=True)  # of a check, as it was shown
    rubric = models.ForeignKey(Rubric, models.RESTRICT)
    status = models.CharField(max_length=10, choices=Status, default=Status.LEASED)
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField()
    skip_reason = models.CharField(max_length=10, choices=SkipReason, blank=True)
    skip_note = models.TextField(blank=True)
    # For a pair of a set. See pairwise.sets.
    set = models.CharField(max_length=32, blank=True, default="", db_default="")
    first_entered = models.PositiveSmallIntegerField(null=True)  # its first candidate's turn, counted from 0
    second_entered = models.PositiveSmallIntegerField(null=True)
    answers = models.JSONField(null=True)  # what was sent for it. Its judgment waits for the whole ranking.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["annotator", "pair"], condition=Q(purpose="ordinary"), name="nobody_gets_a_pair_twice"
            ),
            models.UniqueConstraint(
                fields=["annotator"], condition=Q(status="leased"), name="one_lease_each"
            ),
        ]
        indexes = [models.Index(fields=["study", "status", "expires_at"], name="assignments_by_status")]

    @property
    def entered(self) -> tuple[int, int]:
        """The turns of sides A and B in their set."""
        turns = self.first_entered or 0, self.second_entered or 0
        return (turns[1], turns[0]) if self.flipped else turns

    @property
    def sides(self) -> tuple[Candidate, Candidate]:
        return (self.pair.second, self.pair.first) if self.flipped else (self.pair.first, self.pair.second)


class JudgmentQuerySet(models.QuerySet["Judgment"]):
    def visible(self) -> JudgmentQuerySet:
        """All but the rows of an import that has not finished."""
        return self.filter(Q(batch=None) | Q(batch__in=Batch.objects.filter(complete=True)))

    def counted(self) -> JudgmentQuerySet:
        """The one gate to every export, leaderboard and figure: people's ordinary judgments, not excluded."""
        excluded = Annotator.objects.filter(excluded_at__isnull=False)
        return self.visible().filter(purpose=Purpose.ORDINARY).exclude(annotator__in=excluded)


class Judgment(models.Model):
    """Never edited. Its own columns name what was compared, since an imported one has no candidates."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="judgments")
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.ORDINARY)
    annotator = models.ForeignKey(Annotator, models.RESTRICT, null=True, related_name="judgments")
    assignment = models.OneToOneField(Assignment, models.RESTRICT, null=True)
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
