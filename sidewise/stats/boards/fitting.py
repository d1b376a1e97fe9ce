"""The rows of one leaderboard: ratings, gaps and head-to-head results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from sidewise.stats.boards.pools import Pool
from sidewise.stats.games import Games, find_pools
from sidewise.stats.rows import Row, rows_of
from sidewise.stats.scale import CENTRE, POINTS_PER_LOGIT, SIGNIFICANCE

RATING_COLUMNS = (
    *("system", "rating", "se", "low", "high", "rank_best", "rank_worst"),
    *("wins", "ties", "losses", "provisional", "pool"),
)
GAP_COLUMNS = ("a", "b", "gap", "se", "low", "high", "p", "p_adjusted")


class PoolRows(NamedTuple):
    ratings: list[Row]
    gaps: list[Row]
    head_to_head: list[Row]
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
    """Best first. The systems in `coverage` were judged on only so many scenarios, and come last."""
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
