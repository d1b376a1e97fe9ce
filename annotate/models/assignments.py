"""Who was asked what: assignments, their candidates, and their claims on the pairs' quotas."""

from __future__ import annotations

from functools import cached_property
from itertools import takewhile
from typing import Any

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotate.models.people import Annotator
from studies.compiled import compiled
from studies.models import Candidate, Pair, Rubric, Study, new_token


class Purpose(models.TextChoices):
    """Why a pair was put to someone. Only ordinary judgments are rated."""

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
    """One sitting: a lease of one to five candidates to one annotator, with the answers so far.

    It has one page or more, and `answers` has what was sent for each. Its question type, in
    `annotate.questions`, turns those into judgments or labels when the sitting ends.
    """

    class Status(models.TextChoices):
        LEASED = "leased"
        ANSWERED = "answered"
        EXPIRED = "expired"
        SKIPPED = "skipped"

    class SkipReason(models.TextChoices):
        BROKEN = "broken", "Something does not load or is unreadable"
        UNCLEAR = "unclear", "The situation is unclear"
        KNOWLEDGE = "knowledge", "It needs knowledge that I lack"
        UPSETTING = "upsetting", "I would rather not look at this"
        OTHER = "other", "Another reason"

    study = models.ForeignKey(Study, models.CASCADE, related_name="assignments")
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="assignments")
    token = models.CharField(max_length=32, unique=True, default=new_token)
    question = models.CharField(max_length=20)
    set = models.CharField(max_length=32, blank=True)  # its name in exports, if it has over two candidates
    rubric = models.ForeignKey(Rubric, models.RESTRICT, related_name="assignments")
    status = models.CharField(max_length=10, choices=Status, default=Status.LEASED)
    answers = models.JSONField(default=list)
    superseded = models.JSONField(default=list, db_default=[])  # earlier versions of its last answer
    shown_at = models.DateTimeField(default=timezone.now)  # of its current page
    expires_at = models.DateTimeField()
    skip_reason = models.CharField(max_length=10, choices=SkipReason, blank=True)
    skip_note = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["annotator"], condition=Q(status="leased"), name="one_lease_each")
        ]
        indexes = [models.Index(fields=["study", "status", "expires_at"], name="assignments_by_status")]

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Its candidates, in order.

        If an undone import took one that was yet to be shown, the list ends there.
        """
        rows = _positions_of(self.pk)
        return [
            row.candidate for _, row in takewhile(lambda each: each[0] == each[1].position, enumerate(rows))
        ]

    @cached_property
    def claim_list(self) -> list[Claim]:
        return _claims_of(self.pk)

    def claim_on(self, one: int, other: int) -> Claim | None:
        """The claim on the pair of the candidates at these two positions."""
        wanted = {self.candidates[one].pk, self.candidates[other].pk}
        return next((each for each in self.claim_list if set(each.side_ids) == wanted), None)

    def positions_of(self, claim: Claim) -> list[int]:
        """The positions of the candidates that are sides A and B of a claim."""
        ids = [each.pk for each in self.candidates]
        return [ids.index(pk) for pk in claim.side_ids]


class Position(models.Model):
    """A candidate's place in the order of an assignment, counted from 0."""

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="positions")
    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="+")
    position = models.PositiveSmallIntegerField()


class Claim(models.Model):
    """An assignment's hold on one of the answers that a pair wants. A set of five has ten."""

    class Status(models.TextChoices):
        LEASED = "leased"
        JUDGED = "judged"
        EXPIRED = "expired"
        SKIPPED = "skipped"
        EXCLUDED = "excluded"  # judged, by someone whose judgments do not count

    HOLDING = (Status.LEASED, Status.JUDGED)  # these count in Pair.taken, if they are ordinary
    ANSWERED = (Status.JUDGED, Status.EXCLUDED)

    study = models.ForeignKey(Study, models.CASCADE, related_name="claims")
    annotator = models.ForeignKey(Annotator, models.CASCADE, related_name="claims")
    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="claims")
    pair = models.ForeignKey(Pair, models.CASCADE, related_name="claims")
    flipped = models.BooleanField()  # the pair's second candidate is side A
    purpose = models.CharField(max_length=10, choices=Purpose, default=Purpose.ORDINARY)
    expected = models.CharField(max_length=3, choices=Winner, blank=True)  # of a check, as it was shown
    status = models.CharField(max_length=10, choices=Status, default=Status.LEASED)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["annotator", "pair"], condition=Q(purpose="ordinary"), name="nobody_gets_a_pair_twice"
            )
        ]
        indexes = [models.Index(fields=["study", "status"], name="claims_by_status")]

    @property
    def side_ids(self) -> tuple[int, int]:
        """The ids of the candidates on sides A and B."""
        first, second = self.pair.first_id, self.pair.second_id
        return (second, first) if self.flipped else (first, second)


def pairs_met(annotator_id: int) -> models.QuerySet[Claim, Any]:
    """The pairs that an annotator has been given, as a subquery. An attention check only borrows its pair."""
    return Claim.objects.filter(annotator=annotator_id).exclude(purpose=Purpose.ATTENTION).values("pair")


@compiled
def _positions_of(assignment_id: int) -> models.QuerySet[Position]:
    rows = Position.objects.filter(assignment=assignment_id).order_by("position")
    return rows.select_related("candidate__system", "candidate__scenario")


@compiled
def _claims_of(assignment_id: int) -> models.QuerySet[Claim]:
    return Claim.objects.filter(assignment=assignment_id).select_related("pair").order_by("pk")
