"""Which pairs get judged next, and how often. There is no database here.

The next judgment goes to the system that has the fewest, against the one that it has met least, on the next
of their scenarios. Only counts decide, and never who won, so the dealing cannot move what is estimated.
"""

from __future__ import annotations

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from random import Random
from typing import NamedTuple

Item = tuple[int, int]  # two candidates, the lower number first; or one of them twice
Matchup = tuple[int | None, int, int]  # a step limit and two systems

# Attempts of one system tell a board nothing, so they meet a quarter as often as two systems do.
SAME_SYSTEM_COST = 4
_GOLDEN = 0.618


class Group(NamedTuple):
    """The candidates that can meet: those of one scenario and step limit, by system."""

    scenario: int
    step_limit: int | None
    category: str
    members: dict[int, list[int]]
    system_of: dict[int, int]


class Quotas(NamedTuple):
    per_pair: int
    overlap: float  # the share of newly sampled items that get `per_pair` at once
    size: int  # candidates in an item
    set_size: int
    same_system: bool
    baseline: int | None = None  # the system that is in every pair

    def allows(self, one: int, other: int) -> bool:
        """Whether candidates of these systems may meet."""
        return self.same_system if one == other else self.baseline in (None, one, other)

    def items_in(self, group: Group) -> int:
        if self.baseline is not None:
            own = len(group.members.get(self.baseline, ()))
            return own * (len(group.system_of) - own)
        attempts = [len(own) for own in group.members.values()]
        everything = math.comb(sum(attempts), self.size)
        return everything if self.same_system else everything - sum(math.comb(each, 2) for each in attempts)


@dataclass(slots=True)
class _Board:
    """One step limit. `met` counts the judgments of each two systems, and `judged` those of each."""

    groups: int = 0
    groups_of: dict[int, list[Group]] = field(default_factory=lambda: defaultdict(list))
    met: dict[int, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    judged: Counter[int] = field(default_factory=Counter)
    opponents: dict[int, list[int]] = field(default_factory=dict)  # those that may have room left
    walks: dict[tuple[int, int], Iterator[tuple[Group, Item]]] = field(default_factory=dict)

    def count(self, one: int, other: int, judgments: int) -> None:
        for system, opponent in {(one, other), (other, one)}:
            self.met[system][opponent] += judgments
            self.judged[system] += judgments


class Allocation:
    """Decides which pairs get the next judgments.

    `loads` has the judgments that items have or are promised, and `judged` all that the boards count.
    """

    def __init__(
        self,
        groups: Iterable[Group],
        loads: Mapping[Item, int],
        judged: Mapping[Matchup, int],
        quotas: Quotas,
    ) -> None:
        self.added: dict[Item, tuple[Group, int]] = {}  # in the order in which they should be dealt
        self._loads = Counter(loads)
        self._quotas = quotas
        self._random = Random(0)
        self._repeats_owed: dict[str, float] = defaultdict(self._random.random)
        self._boards: dict[int | None, _Board] = defaultdict(_Board)
        for group in _interleaved(groups, self._random):
            board = self._boards[group.step_limit]
            board.groups += 1
            for system in group.members:
                board.groups_of[system].append(group)
        for (step_limit, one, other), judgments in judged.items():
            self._boards[step_limit].count(one, other, judgments)

    def spend(self, judgments: int, most_items: int) -> None:
        """Allocate up to this many judgments, and stop early at this many pairs."""
        boards = list(self._boards.values())
        waiting = [
            (board.judged[system], self._random.random(), number, system)
            for number, board in enumerate(boards)
            for system in board.groups_of
        ]
        heapq.heapify(waiting)
        while waiting and judgments > 0 and len(self.added) < most_items:
            judged, _, number, system = heapq.heappop(waiting)
            board = boards[number]
            if judged == board.judged[system]:  # or else it has been someone's opponent since
                if not (found := self._next_for(board, system)):
                    continue
                judgments -= self._add(board, *found, judgments)
            heapq.heappush(waiting, (board.judged[system], self._random.random(), number, system))

    def _next_for(self, board: _Board, system: int) -> tuple[Group, Item] | None:
        if system not in board.opponents:
            others = [each for each in board.groups_of if each != system] if self._quotas.size == 2 else []
            others = [each for each in others if self._quotas.allows(system, each)]
            others += [system] if self._quotas.same_system else []
            board.opponents[system] = self._random.sample(others, len(others))
        opponents, met, judged = board.opponents[system], board.met[system], board.judged

        def need(other: int) -> tuple[int, int]:
            return (met[other] + 1) * (SAME_SYSTEM_COST if other == system else 1), judged[other]

        while opponents:
            opponent = min(opponents, key=need)
            matchup = min(system, opponent), max(system, opponent)
            if matchup not in board.walks:
                board.walks[matchup] = self._walk(board, *matchup)
            if found := next(board.walks[matchup], None):
                return found
            opponents.remove(opponent)
        return None

    def _walk(self, board: _Board, one: int, other: int) -> Iterator[tuple[Group, Item]]:
        """A matchup's items, the least judged first, and each scenario once before any twice."""
        groups = board.groups_of[one]
        if len(board.groups_of[other]) < board.groups:
            groups = [group for group in groups if other in group.members]
        start = int(_spread(len(board.walks), math.comb(len(board.groups_of), 2)) * len(groups))
        level = next_level = 0

        def at_this_level(group: Group) -> Iterator[tuple[Group, Item]]:
            nonlocal next_level
            for item in self._items(group, one, other):
                if self._loads[item] <= level:
                    yield group, item
                next_level = min(next_level, self._loads[item])

        while (level := next_level) < self._quotas.per_pair:
            next_level = self._quotas.per_pair
            yield from _in_turn(at_this_level(groups[place]) for place in range(start - len(groups), start))

    def _items(self, group: Group, one: int, other: int) -> list[Item]:
        own = group.members[one]
        pairs = combinations(own, self._quotas.size) if one == other else product(own, group.members[other])
        items = [(min(pair), max(pair)) for pair in pairs]
        return self._random.sample(items, len(items)) if items[1:] else items

    def _add(self, board: _Board, group: Group, item: Item, left: int) -> int:
        """Give the item, and the rest of its set, one more judgment or their full number. Return how many."""
        quotas = self._quotas
        system_of = group.system_of
        chosen = list(item)
        while len(chosen) < quotas.set_size and math.comb(len(chosen) + 1, 2) <= left:
            if (another := self._best_addition(board, system_of, chosen)) is None:
                break
            chosen.append(another)
        items = [(min(pair), max(pair)) for pair in combinations(chosen, 2)]
        each = 1
        if not self._loads[item] or quotas.overlap == 1:
            self._repeats_owed[group.category] += quotas.overlap
            if self._repeats_owed[group.category] >= 1:
                self._repeats_owed[group.category] -= 1
                each = min(quotas.per_pair - max(self._loads[own] for own in items), left // len(items))
        for own in items:
            self._loads[own] += each
            self.added[own] = group, self.added.get(own, (group, 0))[1] + each
            board.count(system_of[own[0]], system_of[own[1]], each)
        return each * len(items)

    def _best_addition(self, board: _Board, system_of: dict[int, int], chosen: Sequence[int]) -> int | None:
        systems = [system_of[each] for each in chosen]
        options = []
        for candidate, system in system_of.items():
            is_repeat = system in systems
            if candidate in chosen or (is_repeat and not self._quotas.same_system):
                continue
            load = max(self._loads[min(candidate, each), max(candidate, each)] for each in chosen)
            if load < self._quotas.per_pair:
                met = sum(board.met[system][each] for each in systems)
                options.append((is_repeat, load, met, board.judged[system], self._random.random(), candidate))
        return min(options)[-1] if options else None


def grow_set(item: Item, wanted: Mapping[Item, float], size: int) -> list[int]:
    """Grow a pair into a set of up to `size` candidates, in which every pair is `wanted`."""
    chosen = list(item)
    others = {candidate for pair in wanted for candidate in pair} - set(item)
    while len(chosen) < size:
        turns = {
            other: [wanted.get((min(other, each), max(other, each)), math.inf) for each in chosen]
            for other in others
        }
        others = {other for other in others if max(turns[other]) < math.inf}
        if not others:
            break
        chosen.append(best := min(others, key=lambda other: (sum(turns[other]), other)))
        others.remove(best)
    return chosen


def _interleaved(groups: Iterable[Group], random: Random) -> list[Group]:
    """An order in which any stretch has each harm category in proportion."""
    strata = defaultdict(list)
    for group in groups:
        strata[group.step_limit, group.category].append(group)
    placed = []
    for own in strata.values():
        offset = random.random()
        placed += [
            ((index + offset) / len(own), each) for index, each in enumerate(random.sample(own, len(own)))
        ]
    return [group for _, group in sorted(placed, key=lambda each: each[0])]


def _spread(number: int, total: int) -> float:
    """The scenario at which the nth matchup starts, so that matchups are spread over the scenarios."""
    total = max(total, 1)
    stride = next(each for each in range(round(total * _GOLDEN), 2 * total + 1) if math.gcd(each, total) == 1)
    return number * stride % total / total


def _in_turn(queues: Iterable[Iterator[tuple[Group, Item]]]) -> Iterator[tuple[Group, Item]]:
    while queues:
        live = []
        for queue in queues:
            if found := next(queue, None):
                yield found
                live.append(queue)
        queues = live
