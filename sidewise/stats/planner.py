"""How likely a study is to find a gap with the default intervals, and the size that reaches a power."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from sidewise.stats.boards.fitting import split_pools
from sidewise.stats.boards.pools import rating_and_gap_variances
from sidewise.stats.boards.resampling import Bootstrap
from sidewise.stats.boards.solver import Refitter, fit_strengths
from sidewise.stats.games import Games
from sidewise.stats.looks import Allowance, extension_penalty, stretch_at
from sidewise.stats.scale import MIN_ANNOTATORS, SIGNIFICANCE, UNITS
from sidewise.stats.uncertainty import Spread, crossed, effective_groups

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
NORMAL_NODES, NORMAL_WEIGHTS = _NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
_QUANTILES = (np.arange(32) + 0.5) / 32
_MIN_PILOT_GROUPS = 5

OVERLAP_REPEATS = 3  # however small the plan, some pairs are judged this often, to measure agreement
MIN_JUDGMENTS = 20
MOST_PER_PAIR = 100
MOST_SCENARIOS = 1_000_000
_MOMENTS = 25  # looks that stand for watching all the time
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(160)


@dataclass(frozen=True, slots=True)
class Noise:
    """The variance of a gap between two systems, in squared logits, from one of each unit."""

    judgment: float  # all of one judgment's variance, which includes the other two
    scenario: float
    annotator: float

    @classmethod
    def assumed(
        cls, gap: float, systems: int, scenario_spread: float, annotator_spread: float, ties: float
    ) -> Noise:
        """The noise to expect with a true `gap` in logits, and any other systems halfway between its two."""
        offsets = math.sqrt(2) * (scenario_spread * NORMAL_NODES[:, None] + annotator_spread * NORMAL_NODES)
        weights = np.outer(NORMAL_WEIGHTS, NORMAL_WEIGHTS)
        # A share 2/K of what is known of the gap comes from the two meeting, and the rest through others.
        direct = 2 / systems
        totals = np.zeros(4)
        for share, distance in ((direct, gap), (1 - direct, gap / 2)):
            planted = np.linspace(0, 30, 121)
            true = [(scipy.special.expit(candidate + offsets) * weights).sum() for candidate in planted]
            chance = scipy.special.expit(distance)
            chances = scipy.special.expit(np.interp(chance, true, planted) + offsets)
            curvature = chance * (1 - chance)
            tied = 2 * ties * (np.minimum(chances, 1 - chances) * weights).sum()
            means = (chances @ NORMAL_WEIGHTS, NORMAL_WEIGHTS @ chances)
            between = [(mean - mean @ NORMAL_WEIGHTS) ** 2 @ NORMAL_WEIGHTS for mean in means]
            totals += share * np.array([curvature, curvature - tied / 4, *between])
        return cls(*(totals[1:] / totals[0] ** 2).tolist())


def measure_noise(pilot: pd.DataFrame, seed: int) -> dict[str, float]:
    """The parts of `Noise` that a pilot's largest pool can show, averaged over its gaps."""
    games = Games.of(pilot).between_systems()
    if len(games) < 30:
        return {}
    games, results = split_pools(games)[0]
    fit = fit_strengths(results)
    if fit.provisional or not (games.half_points != 1).any():
        return {}
    size = len(games.systems)
    if games.units["set"].groups:  # the plan adds what sets cost, so the pilot must be without it
        games = games.select(_one_pair_a_set(games, seed))
        if (
            len(games) < 30
            or len(games.systems) < size
            or (fit := fit_strengths(games.results())).provisional
        ):
            return {}
    bootstrap = Bootstrap(games, Refitter(fit), 2000, seed)

    def variance_by(unit: str) -> float:
        return float(rating_and_gap_variances(bootstrap.by(unit).covariance)[size:].mean())

    by_judgment = variance_by("judgment")
    noise = {"judgment": by_judgment * len(games) / (size - 1)}
    for unit in UNITS:
        labels = games.units[unit]
        if labels.groups >= _MIN_PILOT_GROUPS:
            groups = float(effective_groups(np.bincount(labels.group_codes())))
            shared = _shared_within(unit, len(games) / groups, size)
            if shared > 0.2:
                excess = max(variance_by(unit) * groups / (groups - 1) - by_judgment, 0)
                noise[unit] = min(excess * groups / shared, noise["judgment"])
    return noise


def _one_pair_a_set(games: Games, seed: int) -> np.ndarray:
    order = np.random.default_rng(seed).permutation(len(games))
    kept = order[np.unique(games.units["set"].group_codes()[order], return_index=True)[1]]
    return np.isin(np.arange(len(games)), kept)


def _shared_within(unit: str, judgments: float, systems: int, set_size: int = 2) -> float:
    """How much of one group's variance comes on top of what its `judgments` bring singly, or set by set."""
    pairs, in_a_set = math.comb(systems, 2), math.comb(set_size, 2)
    if judgments <= in_a_set:
        return 0.0
    if unit == "annotator":
        return 1 - in_a_set / judgments
    counted = set_size * (systems - 1) / 2
    if judgments >= pairs:
        return 1 - counted / judgments
    return (1 - in_a_set / judgments) * (pairs - counted) / (pairs - in_a_set)


def set_inflation(set_size: int) -> float:
    """How many of a set's pairs are worth one alone. Two that share a candidate correlate by a third."""
    return 1 + (set_size - 2) / 3


def power_and_error(
    noise: Noise,
    gap: float,
    significance: float,
    allowance: Allowance,
    *,
    systems: int,
    scenarios: int,
    annotators: int,
    judgments: float,
    set_size: int,
    repeats: float,
) -> tuple[float, float]:
    """The chance that the gap is significant at this level, and its standard error.

    The variances that a board reports are themselves estimates, so this averages over how they may come out.
    `repeats` is how many more other judgments a judgment's pair has than if they were dealt evenly.
    """
    scenarios = max(2, min(scenarios, int(judgments / math.comb(set_size, 2))))
    single = noise.judgment * set_inflation(set_size) * (systems - 1) / judgments
    shared = _shared_within("scenario", judgments / scenarios, systems, set_size)
    by_scenario = single + noise.scenario * shared / scenarios
    by_scenario += noise.scenario * repeats * set_size / 2 * (systems - 1) / judgments
    excess = (
        noise.annotator * _shared_within("annotator", judgments / annotators, systems, set_size) / annotators
    )
    estimates = np.meshgrid(
        *(
            variance * scipy.special.gammaincinv((groups - 1) / 2, _QUANTILES) * 2 / (groups - 1)
            for variance, groups in ((by_scenario, scenarios), (single + excess, annotators))
        )
    )
    spread = crossed(Spread(estimates[0], scenarios - 1), Spread(estimates[1], annotators - 1), single)
    spread = replace(spread, allowance=allowance)
    error = math.sqrt(by_scenario + excess)
    return float(scipy.special.ndtr((gap - spread.margin(significance)) / error).mean()), error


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
        """The power with three judgments a pair."""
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
