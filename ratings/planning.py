"""Plan a study, perhaps with its own judgments as the pilot, and set it up as planned."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from django.db.models import Count

import sidewise
from annotate.models import Claim, Purpose
from ratings.frames import load_frame
from ratings.models import Result
from ratings.results import Computed, register
from ratings.systems import active_names
from sidewise.errors import InputError
from sidewise.stats.planner import OVERLAP_REPEATS
from studies import audit, dealing, lifecycle
from studies.allocation import SAME_SYSTEM_COST, Matchup
from studies.models import Study

KIND = "plan"
MAX_PER_PAIR = 1000


def size_now(study: Study) -> dict[str, int]:
    """The systems and scenarios to plan for: those in play, or else those that judgments name."""
    scenarios = study.scenarios.filter(withdrawn=False).count()
    scenarios = (
        scenarios or study.judgments.counted().exclude(scenario="").values("scenario").distinct().count()
    )
    return {"systems": max(len(active_names(study)), 2), "scenarios": max(scenarios or 50, 2)}


def plan(options: dict[str, Any], **pilot: Any) -> dict[str, Any]:
    settings = {**options, "fee": options["fee"] / 100}
    try:
        return sidewise.plan(**settings, **pilot).to_dict()
    except InputError as error:
        return {"error": str(error)}


def plan_from_pilot(result: Result) -> Computed:
    return Computed(plan(result.options, pilot=load_frame(result.study)))


class Quota(NamedTuple):
    """What it takes for each of a study's step limits to have a plan's judgments."""

    step_limits: int
    held: int  # judgments that count towards the plan already, imported ones too
    lacking: int
    per_pair: int


def quotas_for(study: Study, sizes: Iterable[int]) -> dict[int, Quota]:
    """For plans of each size. Empty if no two systems can meet."""
    pairs = dealing.pairs_by_matchup(study)
    rated = {matchup: count for matchup, count in pairs.items() if matchup[1] != matchup[2]}
    matchups = Counter(step_limit for step_limit, _, _ in rated)
    numbers = dict(study.systems.values_list("name", "pk"))
    held = Counter[Matchup]()
    counts = study.judgments.counted().values_list("step_limit", "system_a", "system_b").annotate(Count("pk"))
    for step_limit, one, other, count in counts:
        low, high = sorted((numbers.get(one, 0), numbers.get(other, 0)))
        held[step_limit, low, high] += count

    def quota(judgments: int) -> Quota:
        shares = {matchup: judgments / matchups[matchup[0]] for matchup in rated}
        per_pair = max(OVERLAP_REPEATS, *(math.ceil(shares[each] / rated[each]) for each in rated))
        counting = sum(min(held[matchup], share) for matchup, share in shares.items())
        for matchup in pairs.keys() - rated.keys() if study.same_system_pairs else ():
            share = judgments / max(matchups[matchup[0]], 1) / SAME_SYSTEM_COST
            shares[matchup] = min(share, per_pair * pairs[matchup])
        # What a matchup has beyond its share is no help to the others, such as those of a new system.
        lacking = sum(max(share - held[matchup], 0) for matchup, share in shares.items())
        return Quota(
            len(matchups), round(counting), math.ceil(round(lacking, 6)), min(per_pair, MAX_PER_PAIR)
        )

    return {size: quota(size) for size in sizes} if rated else {}


def adopt(study: Study, judgments: int, actor: str, **settings: Any) -> None:
    """Set the quotas so that each step limit gets about this many judgments, spread over its pairs."""
    if not (quota := quotas_for(study, [judgments]).get(judgments)):
        raise InputError("Import the candidates of two or more systems first.")
    if not quota.lacking:
        raise InputError("The study already has the judgments that this plan needs.")
    budget = study.claims.filter(purpose=Purpose.ORDINARY, status=Claim.Status.JUDGED).count() + quota.lacking
    lifecycle.configure(study, actor=actor, budget=budget, judgments_per_pair=quota.per_pair, **settings)
    audit.record(study, actor, f"Took up a plan, with a budget of {budget:,} judgments")


register(KIND, plan_from_pilot)
