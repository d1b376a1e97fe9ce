from __future__ import annotations

import json
import zlib
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from django.db import models
from django.utils import timezone

from sidewise.lazy_json import Encoded
from sidewise.stats.scale import MAX_LOOKS
from studies.models import Study
from studies.models.study import between

if TYPE_CHECKING:
    from sidewise.reports.leaderboard import Leaderboard


@cache
def this_release() -> str:
    return version("sidewise")


def compress(value: Any) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":"), allow_nan=False).encode(), 1)


def decompress(stored: bytes | memoryview) -> Encoded:
    return Encoded(zlib.decompress(stored).decode())


class Result(models.Model):
    """The stored answer to one question about a study's judgments, such as its boards or its agreement."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="results")
    kind = models.CharField(max_length=20)
    options = models.JSONField(default=dict)
    key = models.CharField(max_length=32, blank=True)  # stands for the options; empty when there are none
    release = models.CharField(max_length=40, default=this_release)  # the one that first asked
    value = models.JSONField(default=dict)
    rows = models.BinaryField(default=bytes)  # a list that is too long for `value`, compressed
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

    def overviews(self) -> list[Leaderboard]:
        """Its leaderboards, without their gaps and head-to-head results."""
        return [each.load(whole=False) for each in self.leaderboards.only("result", "overview")]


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


class StoredBoard(models.Model):
    """A leaderboard of a result. The parts that grow with the square of the systems are compressed."""

    result = models.ForeignKey(Result, models.CASCADE, related_name="leaderboards")
    position = models.PositiveIntegerField()
    fingerprint = models.CharField(max_length=32)  # of the judgments that it used
    overview = models.JSONField()  # all but the two below
    gaps = models.BinaryField()
    head_to_head = models.BinaryField()

    class Meta:
        ordering = ["position"]

    @classmethod
    def of(cls, board: Leaderboard, result: Result, position: int, fingerprint: str = "") -> StoredBoard:
        return cls(
            result=result,
            position=position,
            fingerprint=fingerprint,
            overview=replace(board, gaps=[], head_to_head=[]).to_dict(),
            gaps=compress(board.gaps),
            head_to_head=compress(board.head_to_head),
        )

    def load(self, *, whole: bool = True) -> Leaderboard:
        """The leaderboard. Unless it is wanted `whole`, it has no gaps and no head-to-head results."""
        from sidewise.reports.leaderboard import Leaderboard  # pandas is slow to import

        compared = self.comparisons() if whole else {}
        return Leaderboard.from_dict(
            self.overview | {name: json.loads(each.text) for name, each in compared.items()}
        )

    def comparisons(self) -> dict[str, Encoded]:
        """The gaps and the head-to-head results, for JSON."""
        return {"gaps": decompress(self.gaps), "head_to_head": decompress(self.head_to_head)}
