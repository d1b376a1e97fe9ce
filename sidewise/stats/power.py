"""How likely a study of a given size is to find a gap with the default intervals."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from sidewise.stats.boards.fitting import split_pools
from sidewise.stats.boards.pools import rating_and_gap_variances
from sidewise.stats.boards.resampling import Bootstrap
from sidewise.stats.boards.solver import Refitter, fit_strengths
from sidewise.stats.games import Games
from sidewise.stats.looks import Allowance
from sidewise.stats.scale import UNITS
from sidewise.stats.uncertainty import Spread, crossed, effective_groups

_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(41)
NORMAL_NODES, NORMAL_WEIGHTS = _NODES, _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
_QUANTILES = (np.arange(32) + 0.5) / 32
_MIN_PILOT_GROUPS = 5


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
        """For a true `gap` in logits, with any other systems halfway between its two."""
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
