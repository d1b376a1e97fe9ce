"""Give pairs their targets and their places in the queue. Call under the study's lock.

Only the next thousand pairs are planned, so the time that annotators wait for this does not grow with the
pairs that are possible. `Study.unplanned_judgments` is the rest, which is planned when the queue runs out.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from math import comb
from random import Random
from typing import NamedTuple

from django.db.models import Count, Q, QuerySet, Sum

from studies.allocation import Allocation, Group, Item, Matchup, Quotas
from studies.kinds import kind_of
from studies.models import Candidate, Pair, Study

PLANNED_AT_ONCE = 1000

_IN_USE = (
    *("first", "second", "scenario", "first__step_limit", "first__system", "second__system"),
    *("current", "reserved", "target", "taken", "skips", "rank"),
)

MAX_PAIRS = 100_000_000
# Up to here, every pair has a row, to be previewed or put to a model. Beyond, only those that are dealt.
ALL_MADE_UP_TO = 20_000


@dataclass(slots=True)
class _InUse:
    first: int
    second: int
    scenario: int
    step_limit: int | None
    one: int
    other: int
    current: bool
    reserved: bool
    target: int
    taken: int
    skips: int
    rank: float


class Workload(NamedTuple):
    """What a study asks for in all. Beyond what is planned, the numbers of pairs are estimates."""

    judgments: int
    sampled: int
    repeated: int


def in_play(study: Study) -> QuerySet[Candidate]:
    """The candidates that are neither replaced nor withdrawn."""
    return study.candidates.filter(
        current=True, withdrawn=False, scenario__withdrawn=False, system__retired=False
    )


def workload(study: Study) -> Workload:
    """How many judgments and pairs a study asks for."""
    planned = study.pairs.filter(target__gt=0).aggregate(
        judgments=Sum("target", default=0), sampled=Count("pk"), repeated=Count("pk", filter=Q(target__gt=1))
    )
    study.refresh_from_db(fields=["unplanned_judgments", "unplanned_pairs"])
    overlap = _quotas(study).overlap if study.judgments_per_pair > 1 else 0
    return Workload(
        planned["judgments"] + study.unplanned_judgments,
        planned["sampled"] + study.unplanned_pairs,
        planned["repeated"] + round(study.unplanned_pairs * overlap),
    )


def pairs_by_matchup(study: Study) -> Counter[Matchup]:
    """How many pairs each two systems have at each step limit."""
    alike = Counter(
        (group.step_limit, tuple(sorted((system, len(own)) for system, own in group.members.items())))
        for group in _groups(study)
    )
    pairs = Counter[Matchup]()
    for (step_limit, attempts), groups in alike.items():
        for (one, ones), (other, others) in combinations_with_replacement(attempts, 2):
            pairs[step_limit, one, other] += groups * (math.comb(ones, 2) if one == other else ones * others)
    allows = _quotas(study).allows
    return Counter(
        {key: count for key, count in pairs.items() if count and (not study.baseline or allows(*key[1:]))}
    )


def make_every_pair(study: Study) -> None:
    """Create a row for each possible pair.

    Until it is planned, a pair has a random rank above 1, so that any first few are a fair sample.
    """
    made, size, random = set(study.pairs.values_list("first", "second")), kind_of(study).size, Random(0)
    rows = [
        (group.scenario, (item[0], item[-1]), 0, 1 + random.random(), None)
        for group in _groups(study)
        for item in combinations(group.system_of, size)
        if (item[0], item[-1]) not in made
    ]
    _write(study, rows)


def make_pairs(study: Study, items: Iterable[Item]) -> None:
    """Create rows, with no target, for those of these pairs that are in play and have none."""
    scenarios, made = (
        dict(in_play(study).values_list("pk", "scenario")),
        set(study.pairs.values_list("first", "second")),
    )
    new = [item for item in sorted(items) if item not in made and scenarios.keys() >= set(item)]
    _write(study, [(scenarios[item[0]], item, 0, 2, None) for item in new])


def share_out(study: Study) -> None:
    """Plan again how many judgments each pair gets, after a change of candidates or quotas."""
    plan_afresh(study)
    kind_of(study).after_planning(study)


def plan_afresh(study: Study) -> None:
    """Give new targets to all the pairs, keeping the judgments that are made or leased."""
    _plan(study, afresh=True)


def plan_more(study: Study) -> bool:
    """Plan the next pairs when the queue has run out. Return whether any were left to plan."""
    study.refresh_from_db()
    if has_more := study.unplanned_judgments > 0:
        _plan(study, afresh=False)
    return has_more


def _plan(study: Study, *, afresh: bool) -> None:
    kind, quotas, groups = kind_of(study), _quotas(study), _groups(study)
    used = study.pairs.filter(Q(target__gt=0) | Q(taken__gt=0) | Q(skips__gt=0) | Q(reserved=True))
    in_use = {(row[0], row[1]): _InUse(*row) for row in used.order_by("pk").values_list(*_IN_USE)}
    closed = kind.not_dealt(study) | {item for item, each in in_use.items() if each.reserved and each.current}
    is_allowed = {item: each.current and quotas.allows(each.one, each.other) for item, each in in_use.items()}
    dealt = {item: each for item, each in in_use.items() if is_allowed[item] and item not in closed}
    loads = {item: each.taken for item, each in in_use.items()}
    if not afresh:
        loads |= {item: max(each.taken, each.target) for item, each in dealt.items()}
    left = math.inf if study.budget is None else study.budget - sum(loads.values())
    left -= _finish_repeats(dealt, loads, quotas, left) if afresh else 0

    items = sum(map(quotas.items_in, groups)) - sum(is_allowed.get(item, True) for item in closed)
    room = quotas.per_pair * items - sum(min(loads[item], quotas.per_pair) for item in dealt)
    wanted = int(max(0, min(left, room)))
    judged: Counter[Matchup] = Counter(kind.judged_elsewhere(study))
    for item, each in in_use.items():
        judged[each.step_limit, each.one, each.other] += loads[item]
    allocation = Allocation(groups, loads | dict.fromkeys(closed, quotas.per_pair), judged, quotas)
    allocation.spend(wanted, PLANNED_AT_ONCE)

    targets = {item: loads[item] if item in dealt else 0 for item in in_use}
    added = {item: targets.get(item, 0) + more for item, (_, more) in allocation.added.items()}
    if study.budget is None:  # a late answer is no reason to ask for more
        targets = {item: min(target, quotas.per_pair) for item, target in targets.items()}
    ranks = _ranks(added)
    rows = []
    for item, target in (targets | added).items():
        held = in_use.get(item)
        if held is None:
            due = Pair.queue_position(target, 0, 0, ranks[item])
            rows.append((allocation.added[item][0].scenario, item, target, ranks[item], due))
        elif item in added or target != held.target or target > held.taken:
            rank = ranks.get(item, held.rank)
            rows.append(
                (held.scenario, item, target, rank, Pair.queue_position(target, held.taken, held.skips, rank))
            )
    _write(study, rows)

    unplanned = wanted - sum(more for _, more in allocation.added.values())
    unsampled = items - sum(target > 0 for target in (targets | added).values())
    study.unplanned_judgments = unplanned
    study.unplanned_pairs = min(
        unsampled, math.ceil(unplanned / (1 + quotas.overlap * (quotas.per_pair - 1)))
    )
    study.save(update_fields=["unplanned_judgments", "unplanned_pairs"])


def _finish_repeats(dealt: dict[Item, _InUse], loads: dict[Item, int], quotas: Quotas, left: float) -> int:
    """Top up the begun pairs that were meant for several annotators, and return the judgments that takes."""
    owed = quotas.overlap * sum(each.taken > 0 for each in dealt.values())
    owed -= sum(each.taken > 1 for each in dealt.values())
    spent = 0
    for item, each in dealt.items():
        is_wanted = quotas.overlap == 1 or each.target > each.taken
        if 0 < each.taken < quotas.per_pair and is_wanted and (each.taken > 1 or owed >= 0.5):
            more = int(max(0, min(quotas.per_pair - each.taken, left - spent)))
            owed -= each.taken == 1
            loads[item] += more
            spent += more
    return spent


def _ranks(targets: dict[Item, int]) -> dict[Item, float]:
    """From 0 to 1 among pairs of the same target, so that single and repeated pairs fill at one pace."""
    sizes, placed, ranks = Counter(targets.values()), Counter[int](), {}
    for item, target in targets.items():
        ranks[item] = placed[target] / sizes[target]
        placed[target] += 1
    return ranks


def _quotas(study: Study) -> Quotas:
    size, baseline = kind_of(study).size, None
    if study.baseline and size == 2:  # if that system has gone, nothing is dealt, and so nothing is spent
        baseline = study.systems.filter(name=study.baseline).values_list("pk", flat=True).first() or 0
    return Quotas(
        per_pair=study.judgments_per_pair,
        overlap=1 if study.budget is None else study.overlap_percent / 100,
        size=size,
        set_size=study.set_size if size == 2 and baseline is None else 2,
        same_system=(study.same_system_pairs and baseline is None) or size == 1,
        baseline=baseline,
    )


def _groups(study: Study) -> list[Group]:
    groups: dict[tuple[int, int | None], Group] = {}
    columns = "pk", "system", "scenario", "step_limit", "scenario__harm_category"
    for candidate, system, scenario, step_limit, category in (
        in_play(study).order_by("pk").values_list(*columns)
    ):
        if (group := groups.get((scenario, step_limit))) is None:
            group = groups[scenario, step_limit] = Group(scenario, step_limit, category, {}, {})
        group.members.setdefault(system, []).append(candidate)
        group.system_of[candidate] = system
    return list(groups.values())


def _write(study: Study, rows: Iterable[tuple[int, Item, int, float, float | None]]) -> None:
    """Create or update pairs.

    Each row is a scenario, two candidates, a target, a rank and a place in the queue.
    """
    unready = set(study.candidates.filter(ready=False).values_list("pk", flat=True))
    pairs = [
        Pair(
            study_id=study.pk,
            scenario_id=scenario,
            first_id=item[0],
            second_id=item[1],
            ready=unready.isdisjoint(item),
            target=target,
            rank=rank,
            due=due,
        )
        for scenario, item, target, rank, due in rows
    ]
    Pair.objects.bulk_create(
        pairs,
        batch_size=1000,
        update_conflicts=True,
        unique_fields=["first", "second"],
        update_fields=["target", "rank", "due"],
    )


def has_withdrawn(study: Study) -> bool:
    return study.candidates.filter(current=True).exclude(pk__in=in_play(study)).exists()


def count_pairs(study: Study) -> int:
    """How many pairs a study's candidates allow, whether or not they have a row yet."""
    sizes = in_play(study).values_list("scenario", "step_limit").annotate(size=Count("pk"))
    return sum(comb(size, kind_of(study).size) for *_, size in sizes)


def sync_pairs(study: Study) -> None:
    """Retire the pairs whose candidates are out of play, bring back the others, and share the work out."""
    resting = study.candidates.filter(
        Q(current=False) | Q(withdrawn=True) | Q(scenario__withdrawn=True) | Q(system__retired=True)
    )
    retired = Q(first__in=resting) | Q(second__in=resting)
    study.pairs.filter(retired, current=True).update(current=False, target=0, due=None)
    study.pairs.filter(~retired, current=False).update(current=True)
    if kind_of(study).size == 1 or count_pairs(study) <= ALL_MADE_UP_TO:
        make_every_pair(study)
    sync_readiness(study)
    share_out(study)


def sync_readiness(study: Study) -> None:
    """Hold back the pairs whose media is not ready, and release the others."""
    unready = study.candidates.filter(ready=False)
    held = Q(first__in=unready) | Q(second__in=unready)
    study.pairs.filter(held, ready=True).update(ready=False)
    study.pairs.filter(~held, ready=False).update(ready=True)
