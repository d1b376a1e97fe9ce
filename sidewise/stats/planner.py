"""The size of study that reaches a power, and its cost."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import scipy

from sidewise.stats.looks import Allowance, extension_penalty, stretch_at
from sidewise.stats.power import Noise, power_and_error
from sidewise.stats.scale import MIN_ANNOTATORS, SIGNIFICANCE

OVERLAP_REPEATS = 3  # however small the plan, some pairs are judged this often, to measure agreement
MIN_JUDGMENTS = 20
MOST_PER_PAIR = 100
MOST_SCENARIOS = 1_000_000
_MOMENTS = 25  # looks that stand for watching all the time
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(160)


@dataclass(frozen=True, slots=True)
class Design:
    noise: Noise
    gap: float
    systems: int
    scenarios: int
    pairs_per_annotator: int
    set_size: int = 2
    looks: int = 1
    overlap: float = 0.0  # the share of sampled pairs that a budget has judged several times
    extensions: int = 0  # how often the study has gone on after its end, this time included

    @property
    def pairs(self) -> int:
        return self.scenarios * math.comb(self.systems, 2)

    def annotators(self, judgments: int) -> int:
        # Nobody judges a pair twice.
        return max(MIN_ANNOTATORS, math.ceil(judgments / min(self.pairs_per_annotator, self.pairs)))

    def readings(self, judgments: float) -> float:
        """How many candidates are read for them."""
        return judgments * self.set_size / math.comb(self.set_size, 2)

    def power(self, judgments: int) -> float:
        """Watching the study costs none."""
        return self._power_and_error(judgments, 1)[0]

    def expected_judgments(self, judgments: int) -> float:
        """What a study planned for so many uses on average, if it stops once the planned gap is clear."""
        looks = self.looks if self.looks > 1 else _MOMENTS
        shares = np.arange(1, looks + 1) / looks
        powers, errors = np.transpose([self._power_and_error(judgments, share) for share in shares])
        # The margin that would give each look its own power, were the variances known.
        margins = self.gap - errors * scipy.special.ndtri(np.clip(powers, 1e-12, 1 - 1e-12))
        chances = stopping_chances(margins, np.minimum.accumulate(errors), self.gap)
        return judgments * (1 - float(chances @ (1 - shares)))

    def _power_and_error(self, judgments: int, share: float) -> tuple[float, float]:
        return power_and_error(
            self.noise,
            self.gap,
            SIGNIFICANCE / math.comb(self.systems, 2),
            Allowance(stretch_at(share), extension_penalty(self.extensions)),
            systems=self.systems,
            scenarios=self.scenarios,
            annotators=self.annotators(math.ceil(judgments * share)),
            judgments=judgments * share,
            set_size=self.set_size,
            repeats=self._extra_repeats(judgments) * share,
        )

    def _extra_repeats(self, judgments: int) -> float:
        """How many more other judgments a judgment's pair has, under the overlap, than if dealt evenly."""
        each = judgments / self.pairs
        full = max(OVERLAP_REPEATS, math.ceil(each))
        repeated = self.overlap * min(each / (1 + self.overlap * (full - 1)), 1)  # a share of all pairs
        rest = (each - repeated * full) / (1 - repeated) if repeated < 1 else 0
        dealt = repeated * full * (full - 1) + (1 - repeated) * _repeats_among(rest)
        return max(dealt / each - max(each - 1, 0), 0) if self.overlap else 0.0

    @property
    def power_at_three(self) -> float:
        """With three judgments a pair."""
        return self.power(max(3 * self.pairs, MIN_JUDGMENTS))

    def judgments_for(self, target: float) -> int | None:
        step = math.lcm(math.comb(self.systems, 2), math.comb(self.set_size, 2))
        # Power dips a little just past each whole number of judgments a pair, so find that number first.
        wholes = range(math.ceil(MIN_JUDGMENTS / self.pairs), MOST_PER_PAIR + 1)
        if (found := bisect_left(wholes, target, key=lambda each: self.power(each * self.pairs))) == len(
            wholes
        ):
            return None
        sizes = range(step * math.ceil(MIN_JUDGMENTS / step), wholes[found] * self.pairs + step, step)
        return sizes[min(bisect_left(sizes, target, key=self.power), len(sizes) - 1)]

    def scenarios_for(self, target: float) -> int | None:
        def power_with(scenarios: int) -> float:
            return replace(self, scenarios=scenarios).power_at_three

        counts = range(2, MOST_SCENARIOS)
        found = bisect_left(counts, target, key=power_with)
        return counts[found] if found < len(counts) else None


def _repeats_among(mean: float) -> float:
    """The mean of n(n - 1), where whole numbers n lie as close to `mean` as they can."""
    low = math.floor(mean)
    return low * (low - 1) + 2 * low * (mean - low)


def stopping_chances(margins: np.ndarray, errors: np.ndarray, gap: float) -> np.ndarray:
    """The chance that each look is the first whose estimate of a true `gap` is above its margin.

    `errors` are the estimate's standard errors, which fall from look to look. This is Armitage's recursive
    integration, over where the paths stand that no look has stopped.
    """
    information = 1 / errors**2
    drifts = np.diff(information, prepend=0)
    sums, mass, chances = np.zeros(1), np.ones(1), []
    for total, step, margin in zip(information, np.sqrt(np.maximum(drifts, 1e-9)), margins, strict=True):
        edge = (margin - gap) * total  # on the scale of the score, less its mean
        chances.append(mass @ scipy.special.ndtr((sums - edge) / step))
        far = 6 * math.sqrt(total)
        reached = (np.clip(edge, -far, far) + far) * (_NODES + 1) / 2 - far
        moves = np.exp(-(((reached[:, None] - sums) / step) ** 2) / 2) * _WEIGHTS[:, None]
        left = mass * scipy.special.ndtr((edge - sums) / step)
        sums, mass = reached, moves @ (left / np.maximum(moves.sum(axis=0), 1e-300))
    return np.array(chances)


def hours_and_cost(
    readings: float, seconds_per_pair: float, hourly_pay: float, fee: float
) -> tuple[float, float]:
    """Reading takes the time, and a pair is two readings."""
    hours = readings * seconds_per_pair / 2 / 3600
    return hours, hours * hourly_pay * (1 + fee)
