"""How good each simulated candidate really is."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from random import Random
from statistics import NormalDist

ELO_GAPS = {"base": 0, "rubric": 75, "reward": 120}

Place = tuple[str, str, int | None]  # scenario, system and step limit

_NORMAL = NormalDist()


@dataclass(frozen=True)
class Truth:
    gap: float  # its system's strength, in rating points
    luck: float  # standard normal: how much better than usual its system did here
    verdict: str = ""  # completes "A …"
    leanings: dict[str, float] = field(default_factory=dict)  # points above or below par, by dimension

    def merit(self) -> float:
        return merit(self.gap, self.luck)


def merit(gap: float, luck: float) -> float:
    """Strength plus Gumbel noise. The greater of two such merits wins exactly as often as Elo says."""
    return gap * math.log(10) / 400 - math.log(-math.log(_NORMAL.cdf(luck)))


def deal_luck(count: int, random: Random) -> dict[str, list[float]]:
    """Each system's luck in each scenario.

    The same values for every system, in another order, so that none is lucky overall.
    """
    values = [_NORMAL.inv_cdf((index + 0.5) / count) for index in range(count)]
    return {system: random.sample(values, count) for system in ELO_GAPS}
