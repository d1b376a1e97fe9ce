"""How far a study has come, and what it needs next."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, F, Max, Q, Sum
from django.db.models.functions import Least
from django.utils import timezone

from annotate import leasing
from annotate.models import Assignment, Claim, Purpose
from studies.dealing import in_play
from studies.kinds import kind_of
from studies.models import Study

# A lease that its pair counts as one of the judgments that it wants.
_FILLS_A_PLACE = Q(purpose=Purpose.ORDINARY, pair__target__gt=0, pair__taken__lte=F("pair__target"))


@dataclass(frozen=True)
class Progress:
    pairs: int
    held_back: int  # pairs whose media is not ready
    wanted: int
    done: int
    active: int  # annotators who hold a pair now
    skips: int

    @property
    def percent(self) -> int:
        return 100 * self.done // self.wanted if self.wanted else 0

    @property
    def left(self) -> int:
        return self.wanted - self.done

    @property
    def is_complete(self) -> bool:
        return 0 < self.wanted <= self.done


def measure_progress(study: Study) -> Progress:
    totals = study.pairs.filter(target__gt=0).aggregate(
        pairs=Count("pk"),
        held_back=Count("pk", filter=Q(ready=False)),
        wanted=Sum("target", default=0),
        filled=Sum(Least("taken", "target"), default=0),
        skips=Sum("skips", default=0),
    )
    totals["pairs"] += study.unplanned_pairs
    totals["wanted"] += study.unplanned_judgments
    active = study.assignments.filter(status=Assignment.Status.LEASED, expires_at__gt=timezone.now()).count()
    unjudged = study.claims.filter(_FILLS_A_PLACE, status=Claim.Status.LEASED).count()
    return Progress(done=max(0, totals.pop("filled") - unjudged), active=active, **totals)


def last_held(study: Study) -> dict[str, int] | None:
    """The leases that keep a study short of complete, once nothing is left to hand out."""
    if study.status != Study.Status.OPEN or leasing.has_unclaimed(study):
        return None
    held = study.claims.filter(_FILLS_A_PLACE, status=Claim.Status.LEASED)
    leases = held.aggregate(people=Count("annotator", distinct=True), until=Max("assignment__expires_at"))
    if not leases["people"]:
        return None
    minutes = math.ceil((leases["until"] - timezone.now()).total_seconds() / 60)
    return {"people": leases["people"], "minutes": max(minutes, 0)}


def short_of_budget(study: Study) -> list[str]:
    """The systems left with under half the share of the best served, as after a late import."""
    if study.budget is None or study.unplanned_judgments or not study.pairs.filter(taken__gt=0).exists():
        return []
    planned = Counter[str]()
    served = kind_of(study).rated(study.pairs.filter(target__gt=0))
    for side in ("first__system__name", "second__system__name"):
        planned.update(dict(served.values_list(side).annotate(Sum("target"))))
    candidates = in_play(study).values_list("system__name").annotate(Count("scenario", distinct=True))
    shares = {
        system: planned[system] / scenarios for system, scenarios in candidates if system != study.baseline
    }
    most = max(shares.values(), default=0)
    return sorted(system for system, share in shares.items() if share < most / 2)


def skips_by_system(study: Study, times_judged: list[list[Any]]) -> list[dict[str, Any]]:
    """A system whose pairs are skipped more often is rated on its easier ones."""
    skipped = study.claims.filter(status=Claim.Status.SKIPPED, purpose=Purpose.ORDINARY)
    labels = dict(Assignment.SkipReason.choices)
    reasons: dict[str, Counter[str]] = {}
    for side in ("pair__first__system__name", "pair__second__system__name"):
        for system, reason, times in skipped.values_list(side, "assignment__skip_reason").annotate(
            Count("pk")
        ):
            reasons.setdefault(system, Counter())[labels[reason]] += times
    judged = dict(map(tuple, times_judged))
    rows = [
        {
            "system": system,
            "skips": counts.total(),
            "share": counts.total() / (counts.total() + judged.get(system, 0)),
            "commonest": counts.most_common(1)[0][0],
        }
        for system, counts in reasons.items()
    ]
    return sorted(rows, key=lambda row: (-row["share"], row["system"]))
