"""The rows of one leaderboard: ratings, gaps and head-to-head results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from sidewise.stats.boards.pools import Pool
from sidewise.stats.games import Games, find_pools
from sidewise.stats.rows import rows_of
from sidewise.stats.scale import CENTRE, POINTS_PER_LOGIT, SIGNIFICANCE


class Rating(TypedDict):
    """A system's row on a board. `low` and `high` are its 95% interval."""

    system: str
    rating: float
    se: float
    low: float
    high: float
    rank_best: int | None  # None if it is not ranked
    rank_worst: int | None
    wins: int
    ties: int
    losses: int
    provisional: bool
    pool: int
    scenarios: NotRequired[int]  # how many it has, if those are too few for a rank


class Gap(TypedDict):
    """The lead of system `a` over `b`."""

    a: str
    b: str
    gap: float
    se: float
    low: float
    high: float
    p: float
    p_adjusted: float
    scenarios: NotRequired[int]  # how many it is stated on, if one of the two lacks many


class HeadToHead(TypedDict):
    """The results of system `a` against `b`."""

    a: str
    b: str
    losses: int
    ties: int
    wins: int


RATING_COLUMNS, GAP_COLUMNS = (
    tuple(name for name in row.__annotations__ if name != "scenarios") for row in (Rating, Gap)
)


class PoolRows(NamedTuple):
    ratings: list[Rating]
    gaps: list[Gap]
    head_to_head: list[HeadToHead]
    stretches: np.ndarray  # of each gap's margin; 1 for a gap that is final


def split_pools(games: Games) -> list[tuple[Games, np.ndarray]]:
    """Each pool's games, with its table of results."""
    results = games.results()
    pools = find_pools(results)
    if len(pools) == 1:
        return [(games, results)]
    return [(games.select(np.isin(games.left, pool)), results[np.ix_(pool, pool)]) for pool in pools]


def pool_rows(
    pool: Pool, number: int, p: np.ndarray, p_adjusted: np.ndarray, coverage: Mapping[str, int]
) -> PoolRows:
    """The rows of one pool, the best first.

    The systems in `coverage` have only so many scenarios, and come last.
    """
    size = len(pool.systems)
    ratings = CENTRE + POINTS_PER_LOGIT * pool.strengths
    se, margin = POINTS_PER_LOGIT * pool.spread.se, POINTS_PER_LOGIT * pool.spread.margin()
    is_short = np.array([system in coverage for system in pool.systems])
    order = np.lexsort([-ratings.round(6), is_short])

    first, second = np.triu_indices(size, 1)
    position, leads = np.zeros((size, size), dtype=int), np.zeros((size, size))
    position[first, second] = position[second, first] = np.arange(len(first))
    leads[first, second] = POINTS_PER_LOGIT * pool.gaps
    leads -= leads.T
    a, b = order[first], order[second]
    is_behind = (is_short[a] | is_short[b]) & (leads[a, b] < 0)
    a, b = np.where(is_behind, b, a), np.where(is_behind, a, b)
    at = position[a, b]

    ranked = int((~is_short).sum())
    clear = (p_adjusted[at] < SIGNIFICANCE) & ~is_short[a] & ~is_short[b]
    ranks = [1 + np.bincount(b[clear], minlength=size), ranked - np.bincount(a[clear], minlength=size)]
    losses, ties, wins = pool.results.sum(axis=1).T
    rating_rows = rows_of(
        RATING_COLUMNS,
        [
            *(pool.systems, ratings, se[:size], ratings - margin[:size], ratings + margin[:size], *ranks),
            *(wins, ties, losses, np.full(size, pool.provisional), np.full(size, number)),
        ],
        order,
    )
    for row in rating_rows:
        if row["system"] in coverage:
            row["scenarios"] = coverage[row["system"]]
        if row["system"] in coverage or ranked < 2:  # alone, the other would be first whatever it did
            row["rank_best"] = row["rank_worst"] = None

    names, gaps, margins = [pool.systems[a], pool.systems[b]], leads[a, b], margin[size:][at]
    gap_rows = rows_of(
        GAP_COLUMNS, [*names, gaps, se[size:][at], gaps - margins, gaps + margins, p[at], p_adjusted[at]]
    )
    if pool.shared is not None:
        for index in np.flatnonzero(shared := pool.shared[0][at]):
            gap_rows[index]["scenarios"] = int(shared[index])
    met = pool.results[a, b]
    head_to_head = rows_of(("a", "b", "losses", "ties", "wins"), [*names, *met.T], met.any(axis=1))
    stretches = np.broadcast_to(pool.spread.allowance.stretch, len(se))[size:][at]
    return PoolRows(rating_rows, gap_rows, head_to_head, stretches)
