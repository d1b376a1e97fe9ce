from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from django.db import models
from django.utils import timezone

from sidewise.lazy_json import Encoded, batches
from sidewise.stats.rows import Row
from sidewise.stats.scale import MAX_LOOKS
from studies.models import Study
from studies.models.study import between

COMPARED = ("gaps", "head_to_head")  # the parts of a board that grow with the square of the systems


@cache
def this_release() -> str:
    return version("sidewise")


def pack(rows: Iterable[Row]) -> list[str]:
    """As a few strings, which take a tenth of the memory and no time to load."""
    texts = (json.dumps(some, separators=(",", ":"), allow_nan=False) for some in batches(rows))
    return [base64.b64encode(zlib.compress(text.encode(), 1)).decode() for text in texts]


def unpack(packed: Iterable[str]) -> Iterator[Row]:
    return Encoded(zlib.decompress(base64.b64decode(some)).decode() for some in packed)


class Result(models.Model):
    """The stored answer to one question about a study's judgments, such as its boards or its agreement."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="results")
    kind = models.CharField(max_length=20)
    options = models.JSONField(default=dict)
    key = models.CharField(max_length=32, blank=True)  # stands for the options; empty when there are none
    release = models.CharField(max_length=40, default=this_release)  # the one that first asked
    value = models.JSONField(default=dict)
    revision = models.BigIntegerField(default=-1)  # the study's, when its judgments were read
    asked_at = models.DateTimeField(default=timezone.now)
    computed_at = models.DateTimeField(null=True)
    rests_until = models.DateTimeField(default=timezone.now)  # so that refits cannot take all the time

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["study", "kind", "key"], name="one_result_per_question")
        ]

    @property
    def is_computed(self) -> bool:
        return self.computed_at is not None


class LookPlan(models.Model):
    """How many judgments a study is planned for, and when it shows results. The latest is in force."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="look_plans")
    stage = models.PositiveIntegerField(default=1, db_default=1)  # one more each time it goes on after an end
    looks = models.PositiveIntegerField(validators=between(1, MAX_LOOKS))  # 1 shows results at any moment
    settles = models.CharField(max_length=10, choices=Study.Settles)
    judgments = models.PositiveBigIntegerField(validators=between(1, 10**12))  # the study's size
    imported = models.PositiveBigIntegerField(null=True)  # the part of that which was not dealt here
    held_before = models.PositiveBigIntegerField()  # judgments that were there when it was made
    completed = models.BooleanField(default=False, db_default=False)  # it has had all its judgments
    closed_with = models.PositiveBigIntegerField(null=True)  # judgments, when the study was first closed
    created_at = models.DateTimeField(default=timezone.now)


class TakenLook(models.Model):
    class Finding(models.TextChoices):
        DECIDED = "decided"
        GO_ON = "go on"
        UNLIKELY = "unlikely"

    plan = models.ForeignKey(LookPlan, models.CASCADE, related_name="taken")
    number = models.PositiveIntegerField()  # 0 for the moment at which a watched study stopped itself
    finding = models.CharField(max_length=10, choices=Finding)
    judgments = models.PositiveBigIntegerField(null=True)  # that it used. Release 0.2.0 did not store it.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["plan", "number"], name="each_look_once")]


class Leaderboard(models.Model):
    """The fit of one slice. Gaps grow with the square of the systems, so overviews load only headlines."""

    result = models.ForeignKey(Result, models.CASCADE, related_name="leaderboards")
    position = models.PositiveIntegerField()
    fingerprint = models.CharField(max_length=32)  # of the judgments that it used
    headline = models.JSONField()
    comparisons = models.JSONField()  # packed, so that many large boards can be held at once

    class Meta:
        ordering = ["position"]

    @classmethod
    def of(cls, board: dict[str, Any], result: Result, position: int, fingerprint: str) -> Leaderboard:
        packed = {name: pack(board[name]) for name in COMPARED}
        headline = {name: value for name, value in board.items() if name not in (*COMPARED, "fingerprint")}
        return cls(
            result=result, position=position, fingerprint=fingerprint, headline=headline, comparisons=packed
        )

    def to_dict(self) -> dict[str, Any]:
        board = self.to_lazy_json()
        return board | {name: list(board[name]) for name in COMPARED}

    def to_lazy_json(self) -> dict[str, Any]:
        compared = {name: unpack(self.comparisons[name]) for name in COMPARED}
        return {**self.headline, **compared, "fingerprint": self.fingerprint}
