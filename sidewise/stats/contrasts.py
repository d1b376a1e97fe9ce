"""Whether a weight or a gap differs between one context and the rest. Separate fits are no such test."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from sidewise.stats.games import Games, Labels
from sidewise.stats.looks import FINISHED, Look
from sidewise.stats.regression import (
    GROUPS_JACKKNIFED,
    Regression,
    estimate_rows,
    strength_design,
    with_adjusted_p,
)
from sidewise.stats.rows import Row
from sidewise.stats.scale import POINTS_PER_LOGIT
from sidewise.stats.uncertainty import Scheme, Spread, effective_groups

MIN_GROUPS = 3  # scenarios, or annotators, on each side of a contrast
_FEW_SYSTEMS, _LARGEST_GROUPS = 30, 25


class GapChanges(NamedTuple):
    """How the gap between each two systems differs inside and outside a context, in logits."""

    a: np.ndarray
    b: np.ndarray
    gaps: np.ndarray  # a column for outside, and one for inside
    spread: Spread  # of the change
    provisional: bool

    @property
    def changes(self) -> np.ndarray:
        return self.gaps[:, 1] - self.gaps[:, 0]


def weight_differences(
    differences: np.ndarray, inside: np.ndarray, games: Games, scheme: Scheme
) -> list[Row]:
    """One regression, with a term for each dimension times the context. Empty with too few scenarios."""
    size = differences.shape[1]
    if not (freedom := _freedom(scheme, inside, "scenario")):
        return []
    regression = Regression(
        np.hstack([differences, differences * (inside[:, None] - 0.5)]), games, ridge=True
    )
    spread = regression.spread(scheme, lambda covariance: np.diag(covariance)[size:])
    return estimate_rows("difference", regression.weights[size:], spread.with_freedom_at_most(freedom))


def ranking_interaction(games: Games, contexts: Iterable[np.ndarray], scheme: Scheme) -> float | None:
    """The p-value for the ranking being the same in all contexts, or None if they are too small to test.

    It is that of the clearest change of a gap between a context and the rest, times the changes tested.
    """
    p_values = []
    # Leaving out a group costs the cube of the systems, and this test runs with every refit.
    jackknifed = GROUPS_JACKKNIFED if len(games.systems) <= _FEW_SYSTEMS else _LARGEST_GROUPS
    # One context against the other, and the other against the one, are the same test.
    for inside in {np.packbits(each == each[0]).tobytes(): each for each in contexts}.values():
        freedom = min(_freedom(scheme, inside, unit) for unit in ("scenario", "annotator"))
        if freedom and (found := _gap_changes(games, inside, scheme, jackknifed)):
            p_values.append(found.spread.with_freedom_at_most(freedom).p_values(found.changes))
    return min(float(min(map(np.min, p_values))) * sum(map(len, p_values)), 1.0) if p_values else None


def _freedom(scheme: Scheme, inside: np.ndarray, unit: str) -> float:
    """The side with fewer groups limits what is known. 0 where it has too few."""
    if unit not in scheme.usable:
        return np.inf
    sizes = [np.bincount(scheme.units[unit].group_codes()[side]) for side in (inside, ~inside)]
    return 0 if min(map(np.count_nonzero, sizes)) < MIN_GROUPS else min(map(effective_groups, sizes)) - 1


def compare_step_limits(frame: pd.DataFrame, resample: str, look: Look = FINISHED) -> list[Row]:
    """For each two limits and each two systems rated together at both: the gap at each, and its change."""
    limits = Labels.of(frame, "step_limit")
    if len(limits.names) < 2:
        return []
    games = Games.of(frame)
    values = np.array([*(int(float(name)) for name in limits.names), -1])[limits.codes]
    rows = []
    for lower, higher in combinations(np.unique(values[values >= 0]).tolist(), 2):
        chosen = np.isin(values, (lower, higher)) & (games.left != games.right)
        if not chosen.any():
            continue
        both = games.select(chosen)
        if found := _gap_changes(both, values[chosen] == higher, Scheme.of(both, resample, look)):
            changes = estimate_rows("difference", found.changes, found.spread, POINTS_PER_LOGIT)
            gaps = (found.gaps * POINTS_PER_LOGIT).tolist()
            rows += [
                {"step_limits": [lower, higher], "a": a, "b": b, "gaps": each, **change}
                | {"provisional": found.provisional}
                for a, b, each, change in zip(found.a, found.b, gaps, changes, strict=True)
            ]
    return with_adjusted_p(rows)


def _gap_changes(
    games: Games, inside: np.ndarray, scheme: Scheme, jackknifed: int = GROUPS_JACKKNIFED
) -> GapChanges | None:
    """Both sides may share scenarios and annotators, so they are fitted together."""
    size = len(games.systems)
    shift = (size * inside).astype(np.int32)
    doubled = Games(
        np.tile(games.systems, 2), games.left + shift, games.right + shift, games.half_points, games.units
    )
    design, pins = strength_design(doubled)
    first, second = np.nonzero(np.triu(pins[:size, :size] * pins[size:, size:], 1))
    if not len(first):
        return None
    regression = Regression(design, doubled, pins=pins)
    without, within = regression.weights[:size], regression.weights[size:]
    ahead = (without + within)[first] >= (without + within)[second]
    a, b = np.where(ahead, first, second), np.where(ahead, second, first)

    def variances(covariance: np.ndarray) -> np.ndarray:
        across = covariance[:size, size:]
        change = covariance[:size, :size] + covariance[size:, size:] - across - across.T
        return change[a, a] + change[b, b] - 2 * change[a, b]

    gaps = np.stack([without[a] - without[b], within[a] - within[b]], axis=1)
    spread = regression.spread(scheme, variances, jackknifed=jackknifed)
    return GapChanges(games.systems[a], games.systems[b], gaps, spread, regression.provisional)
