"""Prediction-powered ratings (Angelopoulos and others, 2023): the people's own gaps, with less noise.

A judge's verdict on a pair, less its mean over all the pairs of those two systems, says whether the people
happened to get an easy pair for one of them. As much of the people's surprise as that predicts is taken out.
The centring leaves nothing of the judge's own view of the systems, so its bias does no harm.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from sidewise.stats.boards.pools import Pool, groups_behind, rating_and_gap_variances
from sidewise.stats.boards.solver import Fit
from sidewise.stats.games import Games, Labels, number_combinations, ranks
from sidewise.stats.uncertainty import Spread

_SIDES = ("system_a", "system_b")
PAIR_COLUMNS = ("scenario", "pair", "step_limit", "a_attempt", "b_attempt")

MIN_MATCHED = 30
_UNLIKELY = 0.001


def shared_columns(frames: Sequence[pd.DataFrame]) -> list[str]:
    """What all of them have to name a pair by. Two files may number their pairs differently."""
    shared = [name for name in PAIR_COLUMNS if all(len(Labels.of(each, name).names) for each in frames)]
    if {"pair", "scenario"} <= set(shared):
        own, *others = (set(Labels.of(each, "pair").names) for each in frames)
        if any(own.isdisjoint(names) for names in others):
            shared.remove("pair")
    return shared


def match_verdicts(people: pd.DataFrame, judges: Sequence[pd.DataFrame]) -> Verdicts:
    """Match models' verdicts to people's judgments by pair, whichever side each candidate was on.

    `people` has only judgments between different systems. A judge's verdicts on a pair are averaged.
    """
    systems = Games.of(people).systems
    frames = [people]
    for judge in judges:
        left, right = (judge[side].astype(object) for side in _SIDES)
        frames.append(judge[left.isin(systems) & right.isin(systems) & (left != right)])
    shared = shared_columns([people, *judges])
    rows = pd.concat(
        [each[[*_SIDES, "winner", *shared]].astype(object) for each in frames], ignore_index=True
    )
    games = Games.of(rows)
    swapped = games.left > games.right
    first, second = np.minimum(games.left, games.right), np.maximum(games.left, games.right)
    scenario, named, step_limit = (Labels.of(rows, name).codes for name in PAIR_COLUMNS[:3])
    attempts = Labels.of(rows.reindex(columns=PAIR_COLUMNS[3:]).melt(), "value").codes.reshape(2, -1)
    stratum = number_combinations([first, second, step_limit])
    unnamed = np.where((scenario < 0) & (named < 0), np.arange(len(rows)), -1)  # these match nothing
    pair = number_combinations(
        [stratum, scenario, named, *np.where(swapped, attempts[::-1], attempts), unnamed]
    )

    points = np.where(swapped, 2 - games.half_points, games.half_points) / 2
    of_game, *of_judges = np.split(np.arange(len(rows)), np.cumsum([len(each) for each in frames])[:-1])
    one = np.unique(pair, return_index=True)[1]
    with np.errstate(invalid="ignore"):
        means = [
            np.bincount(pair[own], points[own], len(one)) / np.bincount(pair[own], minlength=len(one))
            for own in of_judges
        ]
    groups = ranks(np.where(scenario < 0, scenario.max() + 1 + pair, scenario)[one])
    return Verdicts(first[one], second[one], stratum[one], groups, np.transpose(means), pair[of_game])


@dataclass(frozen=True, slots=True)
class Verdicts:
    """What the judges said of each pair. Systems are numbered as in the board's games, the lower first."""

    first: np.ndarray
    second: np.ndarray
    stratum: np.ndarray  # its two systems and its step limit
    scenario: np.ndarray  # a pair without one has a number of its own
    points: np.ndarray  # the first system's, in a column for each judge; NaN where it gave none
    of_game: np.ndarray  # the pair of each of the people's judgments

    def of_pool(self, games: Games, pool: Games) -> Verdicts:
        """Pairs outside the pool lose their verdicts."""
        inside = np.isin(games.systems, pool.systems)
        number = np.maximum(np.cumsum(inside) - 1, 0)
        points = np.where((inside[self.first] & inside[self.second])[:, None], self.points, np.nan)
        of_game = self.of_game[inside[games.left]]
        return replace(
            self, first=number[self.first], second=number[self.second], points=points, of_game=of_game
        )


@dataclass(frozen=True, slots=True)
class Assistance:
    matched: int  # the people's judgments that have a verdict
    plain_variance: float = 1.0  # summed over the gaps
    assisted_variance: float = 1.0
    is_unlike: bool = False  # the people's pairs are no random sample of the judged ones


def assist(pool: Pool, fit: Fit, verdicts: Verdicts) -> tuple[Pool, Assistance]:
    games = pool.games
    matched = ~np.isnan(verdicts.points[verdicts.of_game]).all(axis=1)
    size = len(pool.systems)
    plain = float(pool.spread.variance[size:].sum())
    if pool.provisional or matched.sum() < MIN_MATCHED:
        return pool, Assistance(int(matched.sum()), plain, plain)
    first, second = np.minimum(games.left, games.right), np.maximum(games.left, games.right)
    points = np.where(games.left < games.right, games.half_points, 2 - games.half_points) / 2
    surprise = points - scipy.special.expit(pool.strengths[first] - pool.strengths[second])
    residuals, sampled = _centred(verdicts)
    weights = _weights(residuals[verdicts.of_game][matched], surprise[matched])

    # Each pair also has a part in its stratum's mean. Where people judged it, that goes with their judgments.
    own_part = (residuals * sampled) @ weights
    judged = np.bincount(verdicts.of_game, minlength=len(own_part))
    correction = (own_part / np.maximum(judged, 1) - residuals @ weights)[verdicts.of_game]
    others = np.flatnonzero((judged == 0) & (own_part != 0))
    terms = _Terms(
        np.append(first, verdicts.first[others]),
        np.append(second, verdicts.second[others]),
        verdicts.scenario[np.append(verdicts.of_game, others)],
        games,
        pool,
        fit.covariance(0.0),
    )
    surprise, correction = np.pad(surprise, (0, len(others))), np.append(correction, own_part[others])
    shift = terms.inverse @ terms.totals(correction, np.zeros(len(correction), dtype=int)).toarray()[0]
    before, after = terms.spread(surprise).variance, terms.spread(surprise + correction).variance
    # The plain board's own variances are scaled, so that all its safeguards carry over.
    variance = pool.spread.variance * np.divide(after, before, out=np.ones_like(after), where=before > 1e-20)
    by_chance = np.sqrt(np.maximum(terms.variance(correction, "scenario")[:size], 1e-20))
    is_unlike = bool((2 * size * scipy.special.ndtr(-np.abs(shift) / by_chance)).min() < _UNLIKELY)
    assisted = replace(pool, strengths=pool.strengths + shift, spread=replace(pool.spread, variance=variance))
    return assisted, Assistance(int(matched.sum()), plain, float(variance[size:].sum()), is_unlike)


def _centred(verdicts: Verdicts) -> tuple[np.ndarray, np.ndarray]:
    """Each verdict less its stratum's mean, and the people's judgments to each of its judged pairs."""
    known = ~np.isnan(verdicts.points)
    points, strata = np.nan_to_num(verdicts.points), verdicts.stratum
    judged = np.bincount(verdicts.of_game, minlength=len(strata))[:, None]

    def mean(values: np.ndarray) -> np.ndarray:
        sums = [np.bincount(strata, column) for column in np.hstack([values * known, known]).T]
        totals, counts = np.split(np.transpose(sums), 2, axis=1)
        return (totals / np.maximum(counts, 1))[strata]

    return (points - mean(points)) * known, mean(judged)


def _weights(residuals: np.ndarray, surprise: np.ndarray) -> np.ndarray:
    """Least squares, shrunk as James and Stein do, so that a useless judge mostly gets no weight at all."""
    weights, _, judges, _ = np.linalg.lstsq(residuals, surprise, rcond=1e-6)
    explained = float(np.sum((residuals @ weights) ** 2))
    by_chance = judges * float(np.mean(surprise**2))
    return weights * (1 - by_chance / explained if explained > by_chance else 0.0)


@dataclass(frozen=True, slots=True)
class _Terms:
    """The score equation's terms: the people's judgments, and then the pairs that only judges saw."""

    first: np.ndarray
    second: np.ndarray
    scenario: np.ndarray
    games: Games
    pool: Pool
    inverse: np.ndarray

    def totals(self, values: np.ndarray, groups: np.ndarray) -> scipy.sparse.csr_array:
        cells = (np.tile(groups, 2), np.append(self.first, self.second))
        return scipy.sparse.csr_array(
            (np.append(values, -values), cells), (groups.max() + 1, len(self.inverse))
        )

    def variance(self, values: np.ndarray, unit: str) -> np.ndarray:
        groups = np.arange(len(values))
        if unit == "scenario":
            groups = self.scenario
        elif unit != "judgment":
            own = self.games.units[unit].group_codes()
            groups = np.append(own, own.max() + 1 + groups[len(own) :] - len(own))
        totals = self.totals(values, groups)
        return rating_and_gap_variances(self.inverse @ (totals.T @ totals).toarray() @ self.inverse)

    def spread(self, values: np.ndarray) -> Spread:
        return self.pool.scheme.spread(lambda unit: self.variance(values, unit), groups_behind(self.games))
