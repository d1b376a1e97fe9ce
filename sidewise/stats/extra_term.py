"""Bradley-Terry with one more term, such as the side or the difference in length."""

from __future__ import annotations

from functools import partial

import numpy as np
import scipy

from sidewise.stats.boards.fitting import split_pools
from sidewise.stats.boards.pools import Pool, groups_behind, rating_and_gap_variances
from sidewise.stats.games import Games
from sidewise.stats.looks import Look
from sidewise.stats.regression import Regression, estimate_rows, strength_design
from sidewise.stats.rows import Row
from sidewise.stats.scale import POINTS_PER_LOGIT
from sidewise.stats.uncertainty import Scheme

MIN_JUDGMENTS = 20


def with_term(games: Games, term: np.ndarray) -> Regression | None:
    """Bradley-Terry with a further term for each column. None if the rest could stand in for one."""
    terms = term.reshape(len(term), -1)
    design, pins = strength_design(games)
    explained = design @ np.linalg.solve((design.T @ design).toarray() + pins, design.T @ terms)
    if np.linalg.matrix_rank(terms - explained, tol=1e-6) < terms.shape[1]:
        return None
    return Regression(
        scipy.sparse.hstack([design, scipy.sparse.csr_array(terms)]),
        games,
        pins=np.pad(pins, (0, terms.shape[1])),
    )


def last_term(regression: Regression, games: Games, scheme: Scheme) -> Row:
    spread = regression.spread(scheme, lambda covariance: covariance[-1:, -1])
    logit = float(regression.weights[-1])
    (row,) = estimate_rows("points", regression.weights[-1:], spread, POINTS_PER_LOGIT)
    return row | {
        "logit": logit,
        "win_chance": float(scipy.special.expit(logit)),
        "judgments": len(games),
        "resample": scheme.name,
        "provisional": regression.provisional,
    }


def pools_with_term(games: Games, term: np.ndarray, resample: str, look: Look) -> list[Pool]:
    """The ratings where the term is zero. Empty if in some pool the strengths could stand in for it."""
    pools = []
    for part, results in split_pools(games):
        regression = with_term(part, term[np.isin(games.systems, part.systems)[games.left]])
        if regression is None:
            return []
        scheme = Scheme(resample, part.units, look.allowance(part))
        size = len(part.systems)
        spread = regression.spread(scheme, partial(_of_strengths, size), groups_behind(part))
        pools.append(Pool(part, results, regression.weights[:size], spread, regression.provisional, scheme))
    return pools


def _of_strengths(systems: int, covariance: np.ndarray) -> np.ndarray:
    return rating_and_gap_variances(covariance[:systems, :systems])
