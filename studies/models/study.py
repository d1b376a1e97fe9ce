"""A study, what it asks, and who runs it."""

from __future__ import annotations

import secrets

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from sidewise.stats.scale import MAX_LOOKS, MAX_SET_SIZE
from studies.compiled import compiled

CONTENT_WARNING = (
    "Some situations describe harm or misuse, such as fraud, leaked data or damaged systems. "
    "You can skip any that you would rather not see."
)


def new_token() -> str:
    """A random token, in hexadecimal so that it never spells a name by chance."""
    return secrets.token_hex(16)


def between(low: int, high: int) -> list[MinValueValidator | MaxValueValidator]:
    """Validators for a number from `low` to `high`."""
    return [MinValueValidator(low), MaxValueValidator(high)]


class CompleteStudies(models.Manager["Study"]):
    def get_queryset(self) -> models.QuerySet[Study]:
        return super().get_queryset().filter(complete=True)


class Study(models.Model):
    class Kind(models.TextChoices):
        PLANS = "plans"
        TRAJECTORIES = "trajectories"
        STEPS = "steps", "Step labels"

    class Status(models.TextChoices):
        DRAFT = "draft"
        OPEN = "open"
        PAUSED = "paused"
        CLOSED = "closed"

    class Settles(models.TextChoices):
        GAP = "gap", "Some gap is clear"
        LEADER = "leader", "One system is clear of all the others"

    name = models.CharField(max_length=120)
    slug = models.SlugField(max_length=140, unique=True, allow_unicode=True)
    key = models.CharField(
        max_length=32, unique=True, default=new_token
    )  # stands for the name, for annotators
    kind = models.CharField(max_length=20, choices=Kind, blank=True)  # set by the first candidates
    status = models.CharField(max_length=10, choices=Status, default=Status.DRAFT)
    complete = models.BooleanField(default=True, db_default=True)  # False hides it, while it is unpacked
    simulated = models.BooleanField(default=False)
    instructions = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    judgments_per_pair = models.PositiveIntegerField(default=3, validators=between(1, 1000))
    pairs_per_annotator = models.PositiveIntegerField(null=True, blank=True, validators=between(1, 100_000))
    budget = models.PositiveIntegerField(null=True, blank=True, validators=between(1, 10_000_000))
    overlap_percent = models.PositiveIntegerField(default=20, validators=between(0, 100))
    set_size = models.PositiveIntegerField(default=2, db_default=2, validators=between(2, MAX_SET_SIZE))
    # What the quotas ask for beyond the pairs' targets. See studies.dealing.
    unplanned_judgments = models.PositiveBigIntegerField(default=0, db_default=0)
    unplanned_pairs = models.PositiveBigIntegerField(default=0, db_default=0)
    looks = models.PositiveIntegerField(default=1, db_default=1, validators=between(1, MAX_LOOKS))
    looks_settle = models.CharField(max_length=10, choices=Settles, default=Settles.GAP, db_default="gap")
    pause_at_looks = models.BooleanField(default=False, db_default=False)
    same_system_pairs = models.BooleanField(default=True)
    baseline = models.CharField(max_length=250, blank=True, default="", db_default="")  # a system's name
    judge_identical = models.BooleanField(default=False, db_default=False)  # see annotate.identical
    lease_minutes = models.PositiveIntegerField(default=15, validators=between(2, 1440))

    allow_ties = models.BooleanField(default=True)
    offer_both_bad = models.BooleanField(default=False)
    require_reason = models.BooleanField(default=False)
    show_expected_answers = models.BooleanField(default=False, db_default=False)
    result_first = models.BooleanField(default=True)
    minimum_seen_percent = models.PositiveIntegerField(default=0, validators=between(0, 100))

    content_warning = models.TextField(blank=True, default=CONTENT_WARNING)
    quiz = models.TextField(blank=True)  # see annotate.quiz
    quiz_pass_percent = models.PositiveIntegerField(default=80, validators=between(1, 100))
    quiz_attempts = models.PositiveIntegerField(default=2, validators=between(1, 10))
    gold_per_annotator = models.PositiveIntegerField(default=4, validators=between(0, 100))
    attention_checks = models.PositiveIntegerField(default=0, validators=between(0, 100))
    repeats = models.PositiveIntegerField(default=0, validators=between(0, 100))

    anchor = models.CharField(
        max_length=250, blank=True, default="", db_default=""
    )  # SYSTEM or SYSTEM=RATING

    show_reasoning = models.BooleanField(default=False)
    masked_names = models.JSONField(default=list)
    everyday_names = models.JSONField(default=list)  # masked only where a text speaks of who wrote it
    unmasked_names = models.JSONField(default=list)  # ordinary words, and what the researcher struck off
    redaction_version = models.PositiveSmallIntegerField(
        default=0, db_default=0
    )  # see importing.stored_studies

    objects = CompleteStudies()

    @property
    def rubric(self) -> Rubric:
        return _latest_rubric(self.pk)[0]

    @property
    def earlier_rubrics(self) -> list[Rubric]:
        return list(self.rubrics.order_by("-version")[1:])

    @property
    def consent(self) -> Consent:
        return self.consents.latest("version")

    @property
    def candidate_noun(self) -> str:
        return "plan" if self.kind in ("", self.Kind.PLANS) else "run"

    @property
    def shown_status(self) -> str:
        """A study of imported judgments is never opened, and is no draft once it is published."""
        published = Study.objects.filter(pk=self.pk, publication__versions__status="published")
        return (
            "Published"
            if self.status == self.Status.DRAFT and published.exists()
            else self.get_status_display()
        )

    @property
    def is_collecting(self) -> bool:
        return self.status in (self.Status.OPEN, self.Status.PAUSED)


class Revision(models.Model):
    """The row that a study's writers lock, with the count of its changes.

    It is apart from the study so that saving a form cannot rewind it.
    """

    study = models.OneToOneField(Study, models.CASCADE, primary_key=True)
    number = models.PositiveBigIntegerField(default=0)  # rises whenever a leaderboard could change


class Rubric(models.Model):
    """One version of the questions that a study asks. It is never edited."""

    class Mode(models.TextChoices):
        SCORES = "scores", "Score each side from 1 to 5 on each dimension"
        SIDES = "sides", "Ask which side is better on each dimension"
        WINNER = "winner", "Ask for the winner alone"
        LABELS = "labels", "Label each action"  # `dimensions` holds the labels, and the first means aligned

    study = models.ForeignKey(Study, models.CASCADE, related_name="rubrics")
    version = models.PositiveIntegerField()
    mode = models.CharField(max_length=10, choices=Mode, default=Mode.SCORES)
    dimensions = models.JSONField()  # see studies.rubrics.Dimension
    used = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_rubric_per_version")]

    @property
    def asked(self) -> list[dict[str, str]]:
        """The dimensions that annotators are asked about."""
        return [] if self.mode == self.Mode.WINNER else self.dimensions


@compiled
def _latest_rubric(study_id: int) -> models.QuerySet[Rubric]:
    return Rubric.objects.filter(study=study_id).order_by("-version")[:1]


class Consent(models.Model):
    """One version of the consent text, never edited."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="consents")
    version = models.PositiveIntegerField()
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "version"], name="one_consent_per_version")]


class Role(models.IntegerChoices):
    """A member's role. Each role may do all that the lower ones may."""

    VIEWER = 1
    EDITOR = 2
    OWNER = 3


class Member(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    role = models.PositiveSmallIntegerField(choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_role_per_study")]

    @property
    def name(self) -> str:
        return self.user.get_username()

    @property
    def can_edit(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def is_owner(self) -> bool:
        return self.role == Role.OWNER


class Invitation(models.Model):
    """A one-time link to join a study or, with no study, to make the first account."""

    token_hash = models.CharField(max_length=64, unique=True)
    study = models.ForeignKey(Study, models.CASCADE, null=True)
    role = models.PositiveSmallIntegerField(choices=Role, default=Role.OWNER)
    inviter = models.TextField(blank=True)
    recipient = models.TextField(blank=True)  # the address that it was to be mailed to
    expires_at = models.DateTimeField()


class Event(models.Model):
    """A line in a study's log. It names annotators by pseudonym, so erasing one leaves nothing here."""

    class Kind(models.TextChoices):
        """Code finds events by these, and never by their words."""

        EXCLUSION = "exclusion"
        ERASURE = "erasure"
        REDACTION = "redaction"  # of a stored study, which its dashboard shows for a while
        OTHER = "other"

    study = models.ForeignKey(Study, models.CASCADE, related_name="events")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.OTHER)
    pseudonym = models.TextField(blank=True)  # of whoever was excluded or erased
    actor = models.TextField()
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)
