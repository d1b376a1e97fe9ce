"""Plan a study: estimate how long its pairs take, use its own judgments as a pilot, and adopt a plan."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import Any, NamedTuple

from django.db.models import Count
from django.utils.html import strip_tags

import sidewise
from annotate.models import Claim, Purpose
from ratings.frames import load_frame
from ratings.models import Result
from ratings.results import Computed, register
from ratings.systems import active_names
from sidewise.errors import InputError
from sidewise.stats.planner import OVERLAP_REPEATS
from studies import audit, dealing, lifecycle, viewer
from studies.allocation import SAME_SYSTEM_COST, Matchup
from studies.models import Study

KIND = "plan"
MAX_PER_PAIR = 1000

WORDS_PER_MINUTE = 240  # adults reading non-fiction in silence (Brysbaert 2019)
SECONDS_PER_ANSWER = 3
SECONDS_PER_SCREEN = 1.5  # as the player shows them
SAMPLED_PAIRS = 15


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
    """The quotas that would give a study each of these numbers of judgments. Empty if no systems can meet."""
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


def seconds_per_pair(study: Study) -> int | None:
    """The median time of a sample of a study's pairs. None if it has no pair."""
    pairs = (
        study.pairs.filter(current=True).select_related("scenario", "first", "second").order_by("rank", "pk")
    )
    answers = 1 + 2 * len(study.rubric.asked)
    times = []
    for pair in pairs[:SAMPLED_PAIRS]:
        pages = viewer.pages(study, pair.scenario.prompt, [pair.first.content_id, pair.second.content_id])
        words = len(pair.scenario.prompt.split()) + sum(map(_words_on_show, pages))
        screens = sum(len(page["steps"]) for page in pages if page.get("is_staged"))
        times.append(
            60 * words / WORDS_PER_MINUTE + SECONDS_PER_SCREEN * screens + SECONDS_PER_ANSWER * answers
        )
    return round(median(times)) if times else None


def _words_on_show(page: dict[str, Any]) -> int:
    """The words of a candidate's result or, if it has none, of its steps."""
    if not (result := page["result"]):
        texts = [
            each["message"]["text"] if each["is_speech"] else each["line"] for each in page.get("steps", ())
        ]
        return len(" ".join(texts).split())
    lines = [html for file in result["files"] if file["is_open"] for _, _, html in file["lines"]]
    return len(
        " ".join([*map(strip_tags, lines), result["words"]["text"] if result["words"] else ""]).split()
    )


register(KIND, plan_from_pilot)
