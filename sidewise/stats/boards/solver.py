"""Bradley-Terry by maximum likelihood: choix for one set of results, and our own solver for resamples.

Strengths are in logits and sum to zero. `wins` has a row for each direction of each pair that met (first over
second, then second over first), a tie counting half in both, and a column for each resample.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from sidewise.stats.scale import PRIOR_PRECISION

_DENSE_UP_TO_SYSTEMS = 12
_CHOIX_UP_TO_SYSTEMS = 64  # it takes a dense factorisation for each of its many steps
_MAX_NEWTON_STEPS = 500
_MAX_QUICK_STEPS = 40
_FIT_TOLERANCE = 1e-8
_RESAMPLE_TOLERANCE = 2e-4  # in logits: 0.03 rating points
_SHARE_OF_ERROR = 0.01  # or, if it is more, this share of the best known rating's standard error


class Schedule:
    """The pairs of systems that met, in one connected pool."""

    def __init__(self, met: np.ndarray) -> None:
        self.size = len(met)
        self.first, self.second = np.nonzero(np.triu(met, 1))
        self.pairs = len(self.first)
        self.winner = np.concatenate([self.first, self.second])
        self.loser = np.concatenate([self.second, self.first])
        ones = np.ones(2 * self.pairs, np.float32)
        self.won_by = self._matrix(np.arange(2 * self.pairs), ones)
        self.played_by = self.sum_by_system(ones)
        self.players = self.played_by.T.tocsr() if scipy.sparse.issparse(self.played_by) else self.played_by.T
        self._walks = []
        for source, target in ((self.winner, self.loser), (self.loser, self.winner)):
            order = np.argsort(target, kind="stable")
            self._walks.append((order, source[order], np.searchsorted(target[order], np.arange(self.size))))

    def sum_by_system(self, weights: np.ndarray) -> Any:
        """A matrix that sums each system's pairs, with a weight for each direction of each pair."""
        return self._matrix(np.tile(np.arange(self.pairs), 2), weights)

    def _matrix(self, columns: np.ndarray, weights: np.ndarray) -> Any:
        shape = (self.size, columns.max() + 1)
        if self.size > _DENSE_UP_TO_SYSTEMS:
            return scipy.sparse.csr_array((weights, (self.winner, columns)), shape)
        matrix = np.zeros(shape, weights.dtype)
        matrix[self.winner, columns] = weights
        return matrix

    def played(self, wins: np.ndarray) -> np.ndarray:
        return wins[: self.pairs] + wins[self.pairs :]

    def has_maximum(self, wins: np.ndarray) -> np.ndarray:
        """Ford's (1957) condition: each system leads to every other through wins. One bit a resample."""
        resamples = wins.shape[1]
        won = np.zeros((len(wins), resamples + -resamples % 32), dtype=bool)
        np.greater(wins, 0, out=won[:, :resamples])
        beat = np.packbits(won).view(np.uint32).reshape(len(wins), -1)
        everywhere = ~np.zeros(beat.shape[1], dtype=np.uint32)
        for order, sources, starts in self._walks:
            edges = beat.take(order, axis=0)
            reached = np.zeros((self.size, beat.shape[1]), dtype=np.uint32)
            grown = reached.copy()
            grown[0] = ~grown[0]
            while (grown != reached).any():
                reached = grown
                grown = reached | np.bitwise_or.reduceat(edges & reached.take(sources, axis=0), starts)
            everywhere &= np.bitwise_and.reduce(reached)
        return np.unpackbits(everywhere.view(np.uint8), count=resamples).astype(bool)

    def chances(self, strengths: np.ndarray) -> np.ndarray:
        return scipy.special.expit(strengths[self.first] - strengths[self.second])

    def hessians(self, weights: np.ndarray, precision: np.ndarray) -> np.ndarray:
        """One information matrix for each column. The added constant pins the strengths' sum at zero."""
        matrices = np.full((weights.shape[1], self.size, self.size), 1 / self.size)
        matrices[:, self.first, self.second] = matrices[:, self.second, self.first] = (
            1 / self.size - weights.T
        )
        diagonal = np.arange(self.size)
        matrices[:, diagonal, diagonal] += (self.played_by @ weights + precision).T
        return matrices


@dataclass(frozen=True, slots=True)
class Fit:
    schedule: Schedule
    wins: np.ndarray
    strengths: np.ndarray
    provisional: bool

    def covariance(self, precision: float) -> np.ndarray:
        """The inverse curvature of the likelihood, with a prior of this precision."""
        chances = self.schedule.chances(self.strengths)
        weights = self.schedule.played(self.wins) * chances * (1 - chances)
        inverse = np.linalg.inv(self.schedule.hessians(weights[:, None], np.array([precision]))[0])
        return inverse - inverse.mean(axis=0)


def fit_strengths(results: np.ndarray, strengths: np.ndarray | None = None) -> Fit:
    """Fit one connected pool: exactly where a finite maximum exists, and otherwise under the weak prior.

    `strengths` is the answer, if it is known from before.
    """
    schedule = Schedule(results.sum(axis=2) > 0)
    points = results[:, :, 2] + results[:, :, 1] / 2
    wins = points[schedule.winner, schedule.loser]
    provisional = not schedule.has_maximum(wins[:, None])[0]
    if strengths is None and not provisional and schedule.size <= _CHOIX_UP_TO_SYSTEMS:
        strengths = _fit_with_choix(points)
    if strengths is None:
        precision = np.array([PRIOR_PRECISION * provisional])
        strengths = _newton(schedule, wins[:, None], np.zeros(schedule.size), precision, _FIT_TOLERANCE)[:, 0]
    return Fit(schedule, wins, strengths, provisional)


def _fit_with_choix(points: np.ndarray) -> np.ndarray | None:
    """Fit strengths with choix. None where it does not settle, as on a long chain of lopsided results."""
    import choix  # it loads scipy.stats, which is slow

    try:
        with np.errstate(all="ignore"):
            return choix.ilsr_pairwise_dense(points, tol=_FIT_TOLERANCE / len(points))
    except (RuntimeError, ValueError):
        return None


class Refitter:
    """Refits batches of resamples, starting from the full fit and reusing the shape of its curvature."""

    def __init__(self, fit: Fit) -> None:
        self.fit = fit
        schedule = fit.schedule
        chances = schedule.chances(fit.strengths)
        self._curvature = chances * (1 - chances)
        precision = PRIOR_PRECISION * fit.provisional
        self.inverse = fit.covariance(precision)
        self._tolerance = max(_RESAMPLE_TOLERANCE, _SHARE_OF_ERROR * np.sqrt(self.inverse.diagonal().min()))
        # The information matrix with a diagonal of ones. Each resample scales it to a diagonal of its own.
        weights = schedule.played(fit.wins) * self._curvature
        root = np.sqrt(schedule.played_by @ weights + precision)
        information = schedule.hessians(weights[:, None], np.array([precision]))[0] - 1 / schedule.size
        shape = information / np.outer(root, root) + np.outer(root, root) / (root @ root)
        # Single precision halves the time, and serves wherever its rounding moves no strength noticeably.
        rounding = np.finfo(np.float32).eps * np.abs(self.inverse) @ (schedule.won_by @ fit.wins)
        precise_enough = rounding.max() < _RESAMPLE_TOLERANCE / 10 and np.abs(fit.strengths).max() < 20
        self._dtype = np.float32 if precise_enough else np.float64
        self._expected_wins = schedule.sum_by_system(np.append(chances, 1 - chances).astype(self._dtype))
        self._information = schedule.sum_by_system(np.tile(self._curvature, 2).astype(self._dtype))
        self._inverse_shape = np.linalg.inv(shape).astype(self._dtype)

    def __call__(self, wins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each column's strengths, and whether it needed the prior."""
        schedule = self.fit.schedule
        penalised = ~schedule.has_maximum(wins)
        precision = PRIOR_PRECISION * penalised
        with np.errstate(all="ignore"):  # a resample that runs away is left for Newton's method
            strengths, left = self._quick_steps(wins.astype(self._dtype, copy=False), precision)
        if len(left):
            strengths[:, left] = _newton(
                schedule,
                wins[:, left].astype(float),
                self.fit.strengths,
                precision[left],
                _RESAMPLE_TOLERANCE,
            )
        return strengths, penalised

    def _quick_steps(self, wins: np.ndarray, precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take quasi-Newton steps in all columns at once. Return the strengths, and the unsettled columns."""
        schedule = self.fit.schedule
        columns, precision = np.arange(wins.shape[1]), precision.astype(self._dtype)
        solved = np.repeat(self.fit.strengths[:, None], len(columns), axis=1)
        played, won = schedule.played(wins), schedule.won_by @ wins
        strengths: np.ndarray = solved.astype(self._dtype)
        expected, information = self._expected_wins @ played, self._information @ played
        last = None
        for number in range(1, _MAX_QUICK_STEPS + 1):
            scale = 1 / np.sqrt(information + precision)
            gradient = won - expected - precision * strengths
            step = scale * (self._inverse_shape @ (scale * gradient))
            step -= step.mean(axis=0)
            move = np.clip(step if last is None else _accelerated(gradient, step, *last), -1, 1)
            move -= move.mean(axis=0)
            strengths += move
            last = np.stack([gradient, step, move])
            going = ~(np.abs(step).max(axis=0) < self._tolerance)
            if going.sum() <= len(going) / 2:  # dropping columns costs a copy, so wait until it pays
                solved[:, columns] = strengths
                columns, played, won, precision, information, strengths, last, going = (
                    each.compress(going, axis=-1)
                    for each in (columns, played, won, precision, information, strengths, last, going)
                )
                if not len(columns):
                    break
            odds = np.exp(strengths)
            sums = schedule.players @ odds
            shares = played / sums
            expected = odds * (schedule.played_by @ shares)
            if number.bit_count() == 1:  # the curvature changes less with each step
                shares /= sums
                information = expected - odds * odds * (schedule.played_by @ shares)
        solved[:, columns] = strengths
        return solved, columns[going]


def _accelerated(
    gradient: np.ndarray,
    step: np.ndarray,
    last_gradient: np.ndarray,
    last_step: np.ndarray,
    moved: np.ndarray,
) -> np.ndarray:
    """Correct a step by what the last one left over (Anderson's acceleration, with a memory of one)."""
    change = step - last_step
    share = (change * gradient).sum(axis=0) / (change * (gradient - last_gradient)).sum(axis=0)
    return step - np.clip(np.nan_to_num(share), -2, 0.7) * (moved + change)


def damping(largest_change: Any) -> Any:
    """The share of a Newton step that is sure to raise a logistic likelihood (Sun and Tran-Dinh, 2019)."""
    change = np.maximum(largest_change, 1e-300)
    return np.log1p(change) / change


def _newton(
    schedule: Schedule, wins: np.ndarray, start: np.ndarray, precision: np.ndarray, tolerance: float
) -> np.ndarray:
    solved = np.repeat(start[:, None], wins.shape[1], axis=1)
    columns = np.arange(wins.shape[1])
    for _ in range(_MAX_NEWTON_STEPS):
        strengths = solved[:, columns]
        chances = schedule.chances(strengths)
        played = schedule.played(wins)
        surprise = wins[: schedule.pairs] - played * chances
        gradient = schedule.won_by @ np.concatenate([surprise, -surprise]) - precision * strengths
        hessians = schedule.hessians(played * chances * (1 - chances), precision)
        step = np.linalg.solve(hessians, gradient.T[:, :, None])[:, :, 0].T
        change = np.abs(step[schedule.first] - step[schedule.second]).max(axis=0)
        solved[:, columns] = strengths + step * damping(change)
        going = ~(change < tolerance)
        if not going.any():
            return solved - solved.mean(axis=0)
        columns, wins, precision = columns[going], wins[:, going], precision[going]
    raise ArithmeticError("The Bradley-Terry fit did not converge.")
