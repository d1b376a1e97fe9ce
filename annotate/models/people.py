"""Annotators, the channels that they come through, and their payments."""

from __future__ import annotations

import secrets

from django.db import models
from django.db.models import Q

from annotate import services
from studies.models import Consent, Pair, Study, new_token

PSEUDONYM_PREFIX = "anon-"
REVOKED = "revoked:"  # starts the identity of someone whose personal link no longer works


def new_pseudonym() -> str:
    return PSEUDONYM_PREFIX + secrets.token_hex(6)


class Completion(models.TextChoices):
    """The ways out of a study. Each can have its own completion code."""

    COMPLETE = "complete", "Finished"
    PARTIAL = "partial", "Did part of it"
    SCREENED_OUT = "screened_out", "Screened out"
    DECLINED = "declined", "Declined consent"
    NO_WORK = "no_work", "Found no work"


class Channel(models.Model):
    """A join link: how it identifies an annotator, and where it sends them when they finish."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="channels")
    name = models.CharField(max_length=80)
    kind = models.CharField(max_length=30, choices=services.kinds, default=services.OPEN)
    token = models.CharField(max_length=32, unique=True, default=new_token)
    admitting = models.BooleanField(default=True)  # when False, only those who have started may go on
    most_per_address = models.PositiveIntegerField(null=True)  # annotators, see annotate.crowding

    codes = models.JSONField(default=dict)  # by outcome
    complete_url = models.URLField(max_length=500, blank=True)
    partial_url = models.URLField(max_length=500, blank=True)
    secret = models.TextField(blank=True)  # see services.Secret

    reward_cents = models.PositiveIntegerField(null=True)
    currency = models.CharField(max_length=3, default="GBP")
    minutes = models.PositiveIntegerField(null=True)  # the estimate that annotators are given
    exit_cents = models.PositiveIntegerField(null=True)  # see services.Service.paid_exits

    remote_id = models.CharField(max_length=64, blank=True)  # of the study on Prolific
    remote = models.JSONField(default=dict)  # what Prolific last said of it
    synced_at = models.DateTimeField(null=True)
    declined = models.PositiveIntegerField(default=0, db_default=0)  # consent; nothing else is kept of them

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_channel_per_name")]

    @property
    def service(self) -> services.Service:
        return services.SERVICES[self.kind]

    @property
    def is_paid(self) -> bool:
        return self.service.is_paid

    @property
    def grants_credit(self) -> bool:
        return bool(self.service.grant_credit and self.secret)

    @property
    def has_api(self) -> bool:
        return self.kind == services.PROLIFIC and bool(self.secret)

    @property
    def is_linked(self) -> bool:
        """Whether it is linked to a study on Prolific, which then decides its terms and its submissions."""
        return self.has_api and bool(self.remote_id)


class AnnotatorQuerySet(models.QuerySet["Annotator"]):
    def in_team(self) -> AnnotatorQuerySet:
        return self.filter(channel__kind=services.TEAM)


class Annotator(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="annotators")
    # None for someone whose judgments were imported.
    channel = models.ForeignKey(Channel, models.RESTRICT, null=True, related_name="annotators")
    identity = models.TextField()  # "browser:…", "prolific:…", "imported:…" and the like; never exported
    label = models.CharField(max_length=120, blank=True)  # whom an invitation is for
    pseudonym = models.CharField(max_length=40, default=new_pseudonym)  # random, so it leads back to nobody
    is_model = models.BooleanField(default=False)
    consent = models.ForeignKey(Consent, models.RESTRICT, null=True)
    source = models.CharField(max_length=16, blank=True)  # a keyed hash of the address that they joined from
    is_confirmed_distinct = models.BooleanField(
        default=False, db_default=False
    )  # from others at that address
    could_see_systems = models.BooleanField(default=False, db_default=False)  # as a member, so is not blind
    created_at = models.DateTimeField(auto_now_add=True)
    reminded_at = models.DateTimeField(null=True)

    quiz_passed = models.BooleanField(default=True)
    quiz_scores = models.JSONField(default=list)  # a share for each attempt

    # Their standing, which only annotate.standing changes. Working out pay reads no assignments.
    answers = models.PositiveIntegerField(default=0)  # without practice
    seconds_worked = models.FloatField(null=True)  # None for someone who never came here
    active_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)  # while set, they are given nothing more
    outcome = models.CharField(max_length=12, choices=Completion, blank=True)
    ended_at = models.DateTimeField(null=True)  # when they reached that outcome

    excluded_at = models.DateTimeField(null=True)
    exclusion_reason = models.TextField(blank=True)
    withdrew = models.BooleanField(default=False)

    submission_id = models.CharField(max_length=200, blank=True)  # the recruiting service's
    submission_status = models.CharField(max_length=200, blank=True)  # as the service last gave it

    objects = AnnotatorQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "identity"], name="one_annotator_per_identity"),
            models.UniqueConstraint(fields=["study", "pseudonym"], name="one_annotator_per_pseudonym"),
        ]

    def pairs_read(self) -> list[int]:
        """The pairs whose votes they have read as a member. They are never given those."""
        if not self.could_see_systems:
            return []
        read = VotesRead.objects.filter(study=self.study_id, reader=self.label)
        return list(read.values_list("pair", flat=True))

    @property
    def has_joined(self) -> bool:
        """Whether they have come to the site, as opposed to being only invited or imported."""
        return self.consent_id is not None or self.seconds_worked is not None

    @property
    def is_revoked(self) -> bool:
        return self.identity.startswith(REVOKED)

    @property
    def platform_id(self) -> str:
        """What the recruiting service or the imported file calls them."""
        source, _, name = self.identity.partition(":")
        paid = [service.prefix for service in services.SERVICES.values() if service.is_paid]
        return name if source in (*paid, "imported") else ""


class VotesRead(models.Model):
    """A record that a member has read the votes on a pair."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="+")
    pair = models.ForeignKey(Pair, models.CASCADE, related_name="+")
    reader = models.CharField(max_length=150)  # their address

    class Meta:
        constraints = [models.UniqueConstraint(fields=["reader", "pair"], name="votes_are_read_once")]


class PaymentQuerySet(models.QuerySet["Payment"]):
    def counted(self) -> PaymentQuerySet:
        """Paid, on its way, or perhaps paid."""
        return self.exclude(status=Payment.Status.NOT_PAID)


class Payment(models.Model):
    """Ours is written before any money moves. A bonus is sent only on a change from PREPARED to SENDING."""

    class Kind(models.TextChoices):
        BONUS = "bonus"
        # A submission is paid once, in one of these ways.
        REWARD = "reward"
        PART = "part", "Part of the reward"
        SCREEN_OUT = "screen_out", "Screen-out payment"

    class Status(models.TextChoices):
        INTENDED = "intended", "Waiting"
        PREPARED = "prepared", "Waiting to be sent"
        SENDING = "sending", "Not confirmed"
        PAID = "paid", "Paid"
        NOT_PAID = "not_paid", "Not paid"

    UNSETTLED = (Status.INTENDED, Status.PREPARED, Status.SENDING)

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="payments")
    annotator = models.ForeignKey(Annotator, models.SET_NULL, null=True, related_name="payments")
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.BONUS)
    cents = models.PositiveIntegerField(null=True)  # None where the service does not say
    currency = models.CharField(max_length=3)
    erased_payee = models.CharField(max_length=64, blank=True, db_default="")  # see exclusions.payee_hash
    replaces_reward = models.BooleanField(default=False)  # a bonus for work that the reward would pay again
    was_found = models.BooleanField(default=False)  # on the service, and not ordered or recorded here
    order = models.CharField(max_length=32, blank=True)  # the form that it was confirmed on, which works once
    status = models.CharField(max_length=10, choices=Status, default=Status.INTENDED)
    remote_id = models.CharField(max_length=64, blank=True)
    equal_bonuses_before = models.PositiveIntegerField(default=0)  # of this size
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    sent_at = models.DateTimeField(null=True)

    objects = PaymentQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["order", "annotator"], condition=~Q(order=""), name="one_payment_per_order"
            ),
            models.UniqueConstraint(
                fields=["annotator"], condition=~Q(kind="bonus"), name="a_submission_is_paid_once"
            ),
        ]
