"""Rank candidates, with ties, by binary insertion. A candidate is known by its position in the assignment."""

from __future__ import annotations

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

# For two candidates: 1 if the first is better, 0 for a tie, and -1 if it is worse.
Leads = Mapping[tuple[int, int], int]


class Insertion(NamedTuple):
    tiers: list[list[int]]  # best first, of the candidates whose place is known
    asks: tuple[int, int] | None  # the newcomer and the one to compare it with next

    @property
    def places(self) -> dict[int, int]:
        return {position: place for place, tier in enumerate(self.tiers, start=1) for position in tier}


def insert(size: int, leads: Leads, seed: str) -> Insertion:
    """Rank as many as the leads allow. A newcomer meets the middle of those that it may lie among."""
    tiers, random = [[0]], Random(seed)
    for newcomer in range(1, size):
        low, high = 0, len(tiers)
        while low < high:
            # Between two middles, chance decides, or newcomers would meet stronger rivals than weaker ones.
            middle = (low + high - random.getrandbits(1)) // 2
            rival = tiers[middle][-1]
            if (lead := leads.get((newcomer, rival))) is None:
                return Insertion(tiers, (newcomer, rival))
            if lead == 0:
                tiers[middle].append(newcomer)
                break
            low, high = (low, middle) if lead > 0 else (middle + 1, high)
        else:
            tiers.insert(low, [newcomer])
    return Insertion(tiers, None)


def lead_of(one: int, other: int, places: Mapping[int, float]) -> int:
    """The lead of one candidate over another, where a lower place is better."""
    return (places[one] < places[other]) - (places[one] > places[other])
