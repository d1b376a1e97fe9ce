"""Signs that a board should not be taken at face value: gaps that hang on one group, and circles."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from sidewise.stats.boards.pools import Pool, sum_by
from sidewise.stats.boards.solver import Refitter, fit_strengths
from sidewise.stats.games import Games
from sidewise.stats.scale import POINTS_PER_LOGIT, SIGNIFICANCE, UNITS

_LARGEST_GROUPS_SCREENED = 2_000
_GROUPS_REFITTED = 24


class FragileGap(NamedTuple):
    """A significant gap that no longer clears its margin without one scenario or annotator."""

    unit: str
    without: str
    better: str
    worse: str
    points: float
    remaining: float
    overturned: int  # how many gaps some one group of this unit overturns


def fragile_gaps(pool: Pool, significant: np.ndarray) -> Iterator[FragileGap]:
    """The worst case for each unit that has one."""
    if pool.shared is not None:  # those come from other fits
        significant = significant & (pool.shared[0] == 0)
    if not significant.any():
        return
    games, size = pool.games, len(pool.systems)
    refit = Refitter(fit_strengths(pool.results, pool.strengths))  # too large to keep for every board
    first, second = (side[significant] for side in np.triu_indices(size, 1))
    gaps = pool.gaps[significant]
    margins = pool.spread.margin()[size:][significant]
    chances = scipy.special.expit(pool.strengths[:, None] - pool.strengths)
    surprise = games.half_points / 2 - chances[games.left, games.right]
    for unit in UNITS:
        labels = games.units[unit]
        if labels.groups < 2:
            continue
        suspects = _most_influential(games, labels.codes, surprise, refit)
        strengths, _ = refit(_wins_without(games, labels.codes, suspects, refit))
        remaining = np.sign(gaps)[:, None] * (strengths[first] - strengths[second])
        standing = remaining / margins[:, None]
        if overturned := int((standing < 1).any(axis=1).sum()):
            gap, group = np.unravel_index(np.argmin(standing.round(3)), standing.shape)
            better, worse = pool.systems[[first[gap], second[gap]][:: 1 if gaps[gap] > 0 else -1]]
            points, left = abs(gaps[gap]) * POINTS_PER_LOGIT, remaining[gap, group] * POINTS_PER_LOGIT
            yield FragileGap(unit, labels.names[suspects[group]], better, worse, points, left, overturned)


def _most_influential(games: Games, groups: np.ndarray, surprise: np.ndarray, refit: Refitter) -> np.ndarray:
    """The groups whose removal moves the strengths most, to first order."""
    sizes = np.bincount(groups + 1)[1:]
    if len(sizes) <= _GROUPS_REFITTED:
        return np.arange(len(sizes))
    largest = np.argsort(-sizes, kind="stable")[:_LARGEST_GROUPS_SCREENED]
    shape = (len(sizes) + 1, len(games.systems))
    scores = sum_by(groups + 1, games.left, shape, surprise) - sum_by(
        groups + 1, games.right, shape, surprise
    )
    influence = np.ptp(scores[largest + 1] @ refit.inverse, axis=1)
    return largest[np.argsort(-influence.round(9), kind="stable")[:_GROUPS_REFITTED]]


def _wins_without(games: Games, groups: np.ndarray, left_out: np.ndarray, refit: Refitter) -> np.ndarray:
    schedule = refit.fit.schedule
    column_of = np.full(groups.max() + 2, -1, dtype=np.int32)
    column_of[left_out] = np.arange(len(left_out))
    rows = np.flatnonzero(column_of[groups] >= 0)
    direction = np.zeros((schedule.size, schedule.size), dtype=np.int32)
    direction[schedule.winner, schedule.loser] = np.arange(2 * schedule.pairs)
    left, right, points = games.left[rows], games.right[rows], games.half_points[rows] / 2
    wins = np.repeat(refit.fit.wins[:, None], len(left_out), axis=1)
    np.subtract.at(wins, (direction[left, right], column_of[groups[rows]]), points)
    np.subtract.at(wins, (direction[right, left], column_of[groups[rows]]), 1 - points)
    return wins


def find_circle(pool: Pool) -> list[tuple[int, int]]:
    """The shortest circle of leads that are each larger than chance makes likely, as winners and losers."""
    size = len(pool.systems)
    if size < 3:
        return []
    wins = pool.results[:, :, 2]
    threshold = max(1.0, -scipy.special.ndtri((SIGNIFICANCE / (2 * math.comb(size, 3))) ** (1 / 3)))
    leads = wins - wins.T > threshold * np.sqrt(wins + wins.T)
    if not (leads.any(axis=0) & leads.any(axis=1)).sum() >= 3:
        return []
    distances, previous = scipy.sparse.csgraph.shortest_path(
        leads.astype(float), unweighted=True, return_predecessors=True
    )
    lengths = np.where(leads.T, distances, np.inf)
    if not np.isfinite(lengths.min()):
        return []
    start, end = divmod(int(np.argmin(lengths)), size)
    circle = [end]
    while circle[0] != start:
        circle.insert(0, previous[start, circle[0]])
    return list(zip(circle, [*circle[1:], start], strict=True))
