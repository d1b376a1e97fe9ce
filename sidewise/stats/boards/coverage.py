"""Systems that were run on only some scenarios. Those may be the easy ones, so such a system has no rank."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from sidewise.stats.boards.fitting import split_pools
from sidewise.stats.boards.pools import Method, Pool, bootstrap_pool
from sidewise.stats.boards.solver import Refitter, fit_strengths
from sidewise.stats.games import Games
from sidewise.stats.looks import FINISHED
from sidewise.stats.slices import by_step_limit, split

ENOUGH_COVERAGE = 0.8  # the share of the scenarios that a ranked system needs
_NEARLY_ALL = 0.95
_FEWEST_MISSING = 3
_MOST_REFITTED = 20


def plainly_partial(frame: pd.DataFrame) -> set[str]:
    """The systems whose judgments show that they lack scenarios, and were not just sampled thinly.

    Most systems are in nearly every scenario. These are not, yet meet as many opponents where they are.
    """
    found: set[str] = set()
    for _, part in split(frame, by_step_limit(frame)):
        games = Games.of(part).between_systems()
        scenarios, judged = len(games.units["scenario"].names), _scenarios_judged(games)
        complete = judged >= _NEARLY_ALL * scenarios
        if not scenarios or complete.sum() < max(2, len(judged) / 2):
            continue
        opponents = _meetings(games) / np.maximum(judged, 1)
        lacking = (judged < ENOUGH_COVERAGE * scenarios) & (judged <= scenarios - _FEWEST_MISSING)
        found.update(games.systems[lacking & (opponents >= ENOUGH_COVERAGE * np.median(opponents[complete]))])
    return found


def short_coverage(games: Games, partial: Collection[str]) -> dict[str, int]:
    """The `partial` systems that lack too many of these games' scenarios, with how many they have."""
    if not partial:
        return {}
    enough = ENOUGH_COVERAGE * len(games.units["scenario"].names)
    counts = zip(games.systems, _scenarios_judged(games).tolist(), strict=True)
    return {system: judged for system, judged in counts if system in partial and judged < enough}


def with_shared_gaps(pool: Pool, coverage: dict[str, int], method: Method) -> Pool:
    """Take each such system's gaps from a fit to its own scenarios alone."""
    games, size = pool.games, len(pool.systems)
    short = [system for system in coverage if system in pool.systems]
    if not 0 < len(short) <= _MOST_REFITTED:
        return pool
    scenario = games.units["scenario"].codes
    position = np.zeros((size, size), dtype=int)
    position[np.triu_indices(size, 1)] = np.arange(len(pool.gaps))
    shared, gaps = np.zeros(len(pool.gaps), dtype=int), pool.gaps
    variance, freedom = pool.spread.variance.copy(), pool.spread.freedom.copy()
    for system in sorted(short, key=lambda each: -coverage[each]):  # between two, the one with fewer decides
        code = np.searchsorted(games.systems, system)
        theirs = games.select(np.isin(scenario, scenario[(games.left == code) | (games.right == code)]))
        part, results = next(each for each in split_pools(theirs) if system in each[0].systems)
        own = bootstrap_pool(part, results, Refitter(fit_strengths(results)), method, FINISHED)
        codes = np.searchsorted(games.systems, own.systems)
        first, second = (codes[side] for side in np.triu_indices(len(codes), 1))
        taken = np.flatnonzero((first == code) | (second == code))
        at = position[first[taken], second[taken]]
        shared[at], gaps[at] = coverage[system], own.gaps[taken]
        variance[size + at] = own.spread.variance[len(codes) + taken]
        freedom[size + at] = own.spread.freedom[len(codes) + taken]
    return replace(
        pool, spread=replace(pool.spread, variance=variance, freedom=freedom), shared=(shared, gaps)
    )


def _scenarios_judged(games: Games) -> np.ndarray:
    return _distinct_for_each(games, np.tile(games.units["scenario"].codes, 2).astype(np.int64))


def _meetings(games: Games) -> np.ndarray:
    """How many different opponents each system has in each scenario, summed."""
    scenario = np.tile(games.units["scenario"].codes, 2).astype(np.int64)
    return _distinct_for_each(games, scenario * len(games.systems) + np.append(games.right, games.left))


def _distinct_for_each(games: Games, values: np.ndarray) -> np.ndarray:
    """Count the distinct values that each system has.

    `values` has one for each left side and then each right side. Negative ones are left out.
    """
    size = len(games.systems)
    cells = pd.unique((values * size + np.append(games.left, games.right))[values >= 0])
    return np.bincount(cells % size, minlength=size)
