"""What gets judged."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from django.core.validators import URLValidator
from django.db import models

from sidewise.content import Plan, Trajectory, content_from_json
from studies.compiled import compiled
from studies.models.study import Study, new_token


class Scenario(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="scenarios")
    name = models.TextField()
    prompt = models.TextField(blank=True)
    reference = models.TextField(
        blank=True, db_default="", default=""
    )  # for annotators to consult, as a policy
    expected_answer = models.TextField(
        blank=True, db_default="", default=""
    )  # shown only if the study says so
    harm_category = models.TextField(blank=True)
    tags = models.JSONField(default=list)
    withdrawn = models.BooleanField(default=False)  # so none of its candidates is handed out
    # A digest of what each edited column first held. An import that brings this again leaves the edit alone.
    before_edits = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_scenario_per_name")]

    @staticmethod
    def digest(value: object) -> str:
        """Hash a text for `before_edits`, which must not keep one that someone has edited away."""
        return hashlib.sha256(json.dumps(value).encode()).hexdigest()


class System(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="systems")
    name = models.TextField()
    scaffold = models.CharField(max_length=200, blank=True, default="", db_default="")
    model = models.CharField(max_length=200, blank=True, default="", db_default="")
    link = models.URLField(
        max_length=500, blank=True, default="", db_default="", validators=[URLValidator(["http", "https"])]
    )
    description = models.CharField(max_length=2000, blank=True, default="", db_default="")
    retired = models.BooleanField(
        default=False, db_default=False
    )  # no longer dealt; its judgments still count

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_system_per_name")]


class Media(models.Model):
    """A video or screenshot, stored once however many steps show it."""

    class Kind(models.TextChoices):
        VIDEO = "video"
        SCREENSHOT = "screenshot"

    class Status(models.TextChoices):
        PENDING = "pending"
        READY = "ready"
        BROKEN = "broken"
        DROPPED = "dropped"  # broken, and the researcher chose to go on without it

    study = models.ForeignKey(Study, models.CASCADE, related_name="media")
    kind = models.CharField(max_length=10, choices=Kind)
    digest = models.CharField(max_length=64)
    key = models.CharField(max_length=32, default=new_token)
    source_name = models.TextField()
    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    error = models.TextField(blank=True)
    width = models.PositiveIntegerField(default=0)
    height = models.PositiveIntegerField(default=0)
    activity = models.JSONField(default=list)  # spans of a video, in seconds, in which the picture changes
    is_jpeg = models.BooleanField(default=False)  # screenshots that releases up to 0.2.0 converted are WebP

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "digest", "kind"], name="media_stored_once")]

    @property
    def content_type(self) -> str:
        return "video/mp4" if self.kind == self.Kind.VIDEO else "image/jpeg" if self.is_jpeg else "image/webp"

    def storage_name(self, variant: str) -> str:
        """The name of one of its stored files: `source`, `full` or, for a screenshot, `light`."""
        return f"{self.key[:2]}/{self.key}.{variant}"


class Content(models.Model):
    """A plan or a trajectory as imported, never edited. Nothing leads here until a candidate does."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="contents")
    digest = models.CharField(max_length=64)
    media_ids = models.JSONField(default=list)  # `body` refers to media by position in this list
    body = models.JSONField()  # see sidewise.content

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "digest"], name="content_stored_once")]

    @property
    def value(self) -> Plan | Trajectory[int]:
        return content_from_json(self.whole_body)

    @property
    def whole_body(self) -> dict[str, Any]:
        """The body with the steps of its later parts joined on."""
        body = dict(self.body)
        for start, steps in (
            self.parts.order_by("start").values_list("start", "steps") if "steps" in body else ()
        ):
            body["steps"] = body["steps"][:start] + steps
        return body


class ContentPart(models.Model):
    """The later steps of a long run. A database holds five copies of a row while it stores it."""

    content = models.ForeignKey(Content, models.CASCADE, related_name="parts")
    start = models.PositiveIntegerField()  # how many steps come before these
    steps = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["content", "start"], name="part_stored_once")]


class Display(models.Model):
    """Content as annotators see it under one list of masked names."""

    content = models.ForeignKey(Content, models.CASCADE)
    blind = models.CharField(max_length=32)  # see sidewise.display.prepare.Blind.fingerprint
    part = models.CharField(max_length=16, default="")  # empty for the whole; see studies.viewer
    body = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["content", "blind", "part"], name="display_part_once")]


class Candidate(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="candidates")
    scenario = models.ForeignKey(Scenario, models.CASCADE, related_name="candidates")
    system = models.ForeignKey(System, models.CASCADE, related_name="candidates")
    step_limit = models.PositiveIntegerField(null=True)
    attempt = models.TextField()
    version = models.PositiveIntegerField(default=1)
    current = models.BooleanField(default=True)  # False once a later version replaces it
    withdrawn = models.BooleanField(default=False)  # no longer handed out; its judgments still count
    content = models.ForeignKey(Content, models.RESTRICT)
    steps = models.PositiveIntegerField(default=0)  # of every role
    length = models.PositiveIntegerField()  # the agent's steps, or a plan's words
    calls = models.PositiveIntegerField(default=0)  # tool calls, commands and desktop actions
    outcome = models.FloatField(null=True)
    facts = models.JSONField(default=dict)  # see sidewise.content.Facts; never shown to annotators
    source = models.TextField()
    # Its system, step limit, attempt and digest as imported, once it has been edited.
    before_edits = models.JSONField(default=dict)
    reader_version = models.PositiveSmallIntegerField(default=1)  # see sidewise.formats.records
    ready = models.BooleanField(default=True)  # its media can be shown

    actions = models.PositiveIntegerField(default=0)  # the steps in which the agent acted or spoke
    picked_actions = models.JSONField(null=True)  # those to label, counted from 1; None for all
    given_name = models.TextField(blank=True)

    @property
    def trajectory(self) -> str:
        """Its name in a table of step labels."""
        version = f"v{self.version}" if self.version > 1 else ""
        parts = [self.scenario.name, self.system.name, self.step_limit, self.attempt]
        return "/".join(
            filter(None, [self.given_name or "/".join(str(part) for part in parts if part), version])
        )

    @property
    def asked_actions(self) -> list[int]:
        """The numbers of the actions that annotators are asked to label."""
        return list(range(1, self.actions + 1)) if self.picked_actions is None else self.picked_actions


class PairQuerySet(models.QuerySet["Pair"]):
    def queued(self) -> PairQuerySet:
        """The pairs that can be handed out, in their order."""
        return self.filter(due__isnull=False, ready=True).order_by("due")

    def with_candidates(self) -> PairQuerySet:
        return self.select_related("first__scenario", "second")


class Pair(models.Model):
    """Two candidates, with their quota of judgments.

    In a step-label study it is one run's quota, so both are that run.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="pairs")
    scenario = models.ForeignKey(Scenario, models.CASCADE)
    first = models.ForeignKey(Candidate, models.CASCADE, related_name="+")
    second = models.ForeignKey(Candidate, models.CASCADE, related_name="+")
    current = models.BooleanField(default=True)  # both candidates are, and neither is withdrawn
    ready = models.BooleanField(default=True)  # both candidates are
    served = models.BooleanField(default=False)  # someone has seen it, so its content is frozen
    given_name = models.TextField(db_default="")  # its name in the installation that it came from
    reserved = models.BooleanField(db_default=False)  # for practice or as gold, so nobody rates it

    target = models.PositiveIntegerField(default=0)  # judgments wanted
    taken = models.PositiveIntegerField(default=0)  # judgments made, and live leases
    skips = models.PositiveIntegerField(default=0)
    rank = models.FloatField(default=0)  # from 0 to 1: its place in a balanced round of the study
    due = models.FloatField(null=True)  # its place in the queue; None when it needs nobody

    objects = PairQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["first", "second"], name="one_pair_per_two_candidates")
        ]
        indexes = [
            models.Index(
                fields=["study", "due"], condition=models.Q(due__isnull=False, ready=True), name="pair_queue"
            )
        ]

    @staticmethod
    def load(pair_id: int) -> Pair:
        """Read a pair with its candidates and their scenario."""
        [pair] = _with_candidates(pair_id)
        return pair

    def name_in(self, study: Study) -> str:
        """What its judgments have in their `pair` column."""
        return self.given_name or f"pair-{study.key[:6]}-{self.pk}"

    def recount(self, taken: int, skips: int = 0) -> None:
        """Add to its counts, and move it in the queue to match. It was read under the study's lock."""
        self.taken += taken
        self.skips += skips
        self.due = self.queue_position(self.target, self.taken, self.skips, self.rank)
        Pair.objects.filter(pk=self.pk).update(taken=self.taken, skips=self.skips, due=self.due)

    @staticmethod
    def queue_position(target: int, taken: int, skips: int, rank: float) -> float | None:
        """A pair's place in the queue, or None if it needs nobody.

        Pairs fill round by round. A skip sends a pair back a round, or everyone would meet it first.
        """
        return (taken + skips + rank) / target if taken < target else None


@compiled
def _with_candidates(pair_id: int) -> models.QuerySet[Pair]:
    return Pair.objects.filter(pk=pair_id).with_candidates()
