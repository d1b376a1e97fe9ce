"""Logistic regression with jackknife intervals, for the questions that add terms to Bradley-Terry."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy

from sidewise.stats.boards.fitting import split_pools
from sidewise.stats.boards.pools import Pool, groups_behind, rating_and_gap_variances
from sidewise.stats.boards.solver import damping
from sidewise.stats.games import Games, Labels, find_pools
from sidewise.stats.looks import Look
from sidewise.stats.rows import Row, rows_of
from sidewise.stats.scale import POINTS_PER_LOGIT, PRIOR_PRECISION
from sidewise.stats.uncertainty import Scheme, Spread, holm

# Without a finite maximum, Newton's method takes steps of the same size for ever.
_STEPS_TO_FIND_A_MAXIMUM = 35
_MAX_STEPS = 500
GROUPS_JACKKNIFED = 200

MIN_JUDGMENTS = 20


class Regression:
    """Regress the left side's points on `design`, which may be sparse.

    `pins` is a penalty that stops a pool's strengths from shifting, and costs nothing at the solution.
    The weak prior is used always with `ridge`, and otherwise only where no finite maximum exists.
    """

    def __init__(
        self, design: Any, games: Games, *, pins: np.ndarray | None = None, ridge: bool = False
    ) -> None:
        self.design = design.tocsr() if scipy.sparse.issparse(design) else design
        self.points = games.half_points / 2
        self.units = games.units
        size = design.shape[1]
        self.pins = np.zeros((size, size)) if pins is None else pins
        self.prior = PRIOR_PRECISION * np.eye(size)
        exact = None if ridge else self._maximise(self.pins, _STEPS_TO_FIND_A_MAXIMUM)
        self.provisional = exact is None and not ridge
        self.penalty = self.pins if exact is not None else self.pins + self.prior
        found = exact if exact is not None else self._maximise(self.penalty, _MAX_STEPS)
        if found is None:
            raise ArithmeticError("The regression did not converge.")
        self.weights = found
        self.chances = scipy.special.expit(self.design @ self.weights)
        self.information = _information(self.design, self.chances)

    def _maximise(self, penalty: np.ndarray, steps: int) -> np.ndarray | None:
        weights = np.zeros(self.design.shape[1])
        for _ in range(steps):
            chances = scipy.special.expit(self.design @ weights)
            gradient = self.design.T @ (self.points - chances) - penalty @ weights
            try:
                step = np.linalg.solve(_information(self.design, chances) + penalty, gradient)
            except np.linalg.LinAlgError:
                return None
            change = np.abs(self.design @ step).max()
            weights += step * damping(change)
            if change < 1e-8:
                return weights
        return None

    def spread(
        self,
        scheme: Scheme,
        variances: Callable[[np.ndarray], np.ndarray],
        effective: Callable[[str], Any] | None = None,
        jackknifed: int = GROUPS_JACKKNIFED,
    ) -> Spread:
        """The uncertainty of the estimates whose variances `variances` takes from a covariance matrix.

        A group is left out in turn if it has at least one in `jackknifed` of the rows.
        """
        spread = scheme.spread(
            lambda unit: variances(self._covariance(self.units.get(unit), jackknifed)), effective
        )
        # Pinning hard leaves the covariance of centred strengths.
        likelihood = np.linalg.inv(self.information + self.prior + 1e6 * self.pins)
        return spread.at_least(variances(likelihood), everywhere=self.provisional)

    @cached_property
    def _scores(self) -> Any:
        return _scale_rows(self.design, self.points - self.chances)

    def _covariance(self, labels: Labels | None, jackknifed: int) -> np.ndarray:
        """The spread of the one-step fits that each leave a group out.

        That matters for large groups, where the sandwich estimate is too small. For small ones the two agree.
        """
        rows = len(self.points)
        inverse = np.linalg.inv(self.information + self.penalty)
        if labels is None and rows > jackknifed:
            return inverse @ _dense(self._scores.T @ self._scores) @ inverse * (1 - 1 / rows) ** 2
        groups = np.arange(rows) if labels is None else labels.group_codes()
        sizes = np.bincount(groups)
        members = scipy.sparse.csr_array((np.ones(rows), (groups, np.arange(rows))))
        scores = members @ self._scores
        large = np.flatnonzero(sizes * jackknifed >= rows)
        small = scores[np.flatnonzero(sizes * jackknifed < rows)]
        covariance = inverse @ _dense(small.T @ small) @ inverse
        for group in large:
            own = members.indices[members.indptr[group] : members.indptr[group + 1]]
            without = self.information - _information(self.design[own], self.chances[own])
            shift = np.linalg.solve(without + self.pins + self.prior, _dense(scores[[group]])[0])
            covariance += np.outer(shift, shift)
        # The jackknife's factor is (G-1)/G, and Scheme multiplies by G/(G-1) as it does for the bootstrap.
        return covariance * (1 - 1 / len(sizes)) ** 2


def _information(design: Any, chances: np.ndarray) -> np.ndarray:
    return _dense(design.T @ _scale_rows(design, chances * (1 - chances)))


def _scale_rows(design: Any, factors: np.ndarray) -> Any:
    if not scipy.sparse.issparse(design):
        return design * factors[:, None]
    data = design.data * np.repeat(factors, np.diff(design.indptr))
    return scipy.sparse.csr_array((data, design.indices, design.indptr), design.shape)


def _dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def strength_design(games: Games) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """The Bradley-Terry design matrix (+1 for the left system, -1 for the right), and its pins."""
    size = len(games.systems)
    rows = np.tile(np.arange(len(games)), 2)
    signs = np.repeat([1.0, -1.0], len(games))
    pins = np.zeros((size, size))
    for pool in find_pools(games.results()):
        pins[np.ix_(pool, pool)] = 1 / len(pool)
    return scipy.sparse.csr_array(
        (signs, (rows, np.append(games.left, games.right))), (len(games), size)
    ), pins


def estimate_rows(name: str, estimates: np.ndarray, spread: Spread, scale: Any = 1.0) -> list[Row]:
    margin = spread.margin()
    columns = [scale * column for column in (estimates, spread.se, estimates - margin, estimates + margin)]
    return rows_of((name, "se", "low", "high", "p"), [*columns, spread.p_values(estimates)])


def ridge_weights(design: np.ndarray, games: Games, scheme: Scheme) -> tuple[list[Row], bool]:
    """A row for each column of `design`, and whether some columns always move together."""
    regression = Regression(design, games, ridge=True)
    collinear = bool(np.linalg.matrix_rank(design.T @ design) < design.shape[1])
    regression.provisional = collinear or not (np.abs(regression.points - regression.chances) > 0.49).any()
    return with_adjusted_p(
        estimate_rows("weight", regression.weights, regression.spread(scheme, np.diag))
    ), collinear


def with_adjusted_p(rows: list[Row], copies: float = 1) -> list[Row]:
    adjusted = holm(np.array([row["p"] for row in rows]), copies).tolist()
    return [row | {"p_adjusted": p} for row, p in zip(rows, adjusted, strict=True)]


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
