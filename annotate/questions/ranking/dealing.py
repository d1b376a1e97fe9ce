"""Choose the candidates of a set, and the order in which they enter it."""

from __future__ import annotations

import math
import secrets
from collections import Counter
from itertools import permutations

from django.db.models import QuerySet

from annotate.identical import is_identical
from annotate.models import Annotator, Claim, Position, Purpose
from annotate.questions.base import Deal
from studies.allocation import grow_set
from studies.models import Candidate, Pair, Study

RECENT_ENTRIES = 400  # over which the order of entry is balanced


def deal_set(study: Study, annotator: Annotator, first: Claim, room: float) -> Deal | None:
    """Grow a set around a first pair, from pairs that the study wants. None if no third candidate fits."""
    size = max(each for each in range(2, study.set_size + 1) if each == 2 or math.comb(each, 2) <= room)
    pairs = open_pairs(annotator, first.pair.scenario_id).select_related("first", "second")
    wanted = {(each.first_id, each.second_id): each for each in pairs if not is_identical(study, each)}
    opening = first.pair.first_id, first.pair.second_id
    chosen = grow_set(opening, {item: each.due or 0 for item, each in wanted.items()}, size)
    if len(chosen) == 2:
        return None
    others = [
        new_claim(pair) for item, pair in wanted.items() if item != opening and set(item) <= set(chosen)
    ]
    candidates = list(study.candidates.filter(pk__in=chosen).select_related("system", "scenario"))
    # A gold pair has to be shown, not implied, and the first two to enter always meet.
    leading = set(opening) if first.purpose == Purpose.GOLD else set()
    return Deal(_order_of_entry(study, candidates, leading), [first, *others])


def open_pairs(annotator: Annotator, scenario_id: int) -> QuerySet[Pair]:
    """The pairs of a scenario that want an answer, and that this annotator may give one."""
    met = annotator.claims.exclude(purpose=Purpose.ATTENTION).values("pair")
    wanted = Pair.objects.filter(scenario=scenario_id, due__isnull=False, ready=True)
    return wanted.exclude(pk__in=met).exclude(pk__in=annotator.pairs_read())


def new_claim(pair: Pair) -> Claim:
    return Claim(pair=pair, flipped=bool(secrets.randbits(1)))


def _order_of_entry(study: Study, candidates: list[Candidate], leading: set[int]) -> tuple[Candidate, ...]:
    """The order in which their systems have lately entered least."""
    recent = Position.objects.filter(assignment__study=study).exclude(assignment__set="").order_by("-pk")
    times = Counter(recent.values_list("candidate__system", "position")[:RECENT_ENTRIES])
    return min(
        (order for order in permutations(candidates) if leading <= {order[0].pk, order[1].pk}),
        key=lambda order: (
            sum(times[each.system_id, position] for position, each in enumerate(order)),
            secrets.randbits(32),
        ),
    )
