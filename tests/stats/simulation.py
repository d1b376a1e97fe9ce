"""Simulated studies with a known truth, for checking intervals and plans."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from sidewise.stats.boards.solver import fit_strengths
from sidewise.stats.planner import NORMAL_NODES, NORMAL_WEIGHTS
from sidewise.stats.scale import POINTS_PER_LOGIT


@dataclass(frozen=True, slots=True)
class Population:
    """A system's strength is its planted one, plus normal draws for the scenario and for the annotator."""

    planted: tuple[float, ...]  # in rating points
    scenario_spread: float = 0.0  # standard deviations, in logits
    annotator_spread: float = 0.0
    tie_share: float = 0.0  # between equal candidates; ties leave the expected points unchanged
    tastes: np.ndarray | None = None  # what each annotator adds, where the population is just those few

    def of_few(self, rng: np.random.Generator, annotators: int) -> Population:
        """These annotators alone. Their tastes cancel, so that equal systems are equal for them together."""
        tastes = rng.normal(0, self.annotator_spread, (annotators, len(self.planted)))
        return replace(self, annotator_spread=0.0, tastes=tastes - tastes.mean(axis=0))

    @classmethod
    def with_true_gap(
        cls, gap: float, systems: int, scenario_spread: float, annotator_spread: float, tie_share: float = 0.0
    ) -> Population:
        """The last system truly leads the first by `gap`, and any others stand halfway."""
        planted = gap
        for _ in range(30):
            strengths = (0.0, *[planted / 2] * (systems - 2), planted)
            population = cls(strengths, scenario_spread, annotator_spread, tie_share)
            planted *= gap / float(np.ptp(population.true_ratings()))
        return population

    @property
    def systems(self) -> list[str]:
        return [f"system {number:03}" for number in range(len(self.planted))]

    def true_ratings(self) -> np.ndarray:
        """The centred ratings of an endless study, which lie closer together than the planted ones."""
        strengths = np.array(self.planted) / POINTS_PER_LOGIT
        noise = np.sqrt(2) * np.hypot(self.scenario_spread, self.annotator_spread) * NORMAL_NODES
        felt = strengths[None] if self.tastes is None else strengths + self.tastes
        leads = felt[:, :, None] - felt[:, None]
        wins = (scipy.special.expit(leads[..., None] + noise) @ NORMAL_WEIGHTS).mean(axis=0)
        np.fill_diagonal(wins, 0)
        return fit_strengths(np.stack([wins.T, 0 * wins, wins], axis=2)).strengths * POINTS_PER_LOGIT

    def study(
        self,
        rng: np.random.Generator,
        *,
        scenarios: int,
        annotators: int,
        judgments: int,
        workload_skew: float = 0.0,
        in_turn: bool = False,
    ) -> pd.DataFrame:
        """Spread the judgments evenly over scenarios and pairs of systems, and deal them out at random.

        With `workload_skew`, the nth annotator's share is proportional to 1 / n ** skew.
        With `in_turn`, the rows are in the order of arrival, and each annotator finishes before the next.
        """
        size = len(self.planted)
        pairs = np.stack(np.triu_indices(size, 1), axis=1)
        order = np.arange(judgments)
        scenario = order * scenarios // judgments if judgments > scenarios else order
        left, right = rng.permuted(rng.permutation(pairs)[order % len(pairs)], axis=1).T
        shares = np.cumsum(np.arange(1, annotators + 1) ** -float(workload_skew))
        annotator = rng.permutation(np.searchsorted(shares / shares[-1], (order + 0.5) / judgments))
        by_scenario, by_annotator = self.strengths(rng, scenarios, annotators)
        own, other = (by_scenario[scenario, side] + by_annotator[annotator, side] for side in (left, right))
        chance = scipy.special.expit(own - other)
        half_ties = self.tie_share * np.minimum(chance, 1 - chance)
        luck = rng.random(judgments)
        winner = (luck > chance - half_ties).astype(int) + (luck > chance + half_ties)
        frame = self._frame(left, right, winner, scenario=scenario, annotator=annotator)
        return frame.iloc[np.lexsort([rng.random(judgments), annotator])] if in_turn else frame

    def strengths(
        self, rng: np.random.Generator, scenarios: int, annotators: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """In each scenario, and what each annotator adds."""
        size, planted = len(self.planted), np.array(self.planted) / POINTS_PER_LOGIT
        by_scenario = rng.normal(planted, self.scenario_spread, (scenarios, size))
        by_annotator = rng.normal(0, self.annotator_spread, (annotators, size))
        return by_scenario, by_annotator if self.tastes is None else self.tastes

    def rankings(
        self, rng: np.random.Generator, *, scenarios: int, annotators: int, sets: int, size: int
    ) -> pd.DataFrame:
        """Each set as all of its pairs. With Gumbel noise, each pair alone is as in `study`, without ties."""
        by_scenario, by_annotator = self.strengths(rng, scenarios, annotators)
        scenario, annotator = np.arange(sets) % scenarios, rng.permutation(np.arange(sets) % annotators)
        felt = rng.gumbel(by_scenario[scenario] + by_annotator[annotator])
        dealt = rng.random(felt.shape).argsort(axis=1)[:, :size]
        left, right = (dealt[:, side].ravel() for side in np.triu_indices(size, 1))
        own = np.arange(sets).repeat(size * (size - 1) // 2)
        winner = np.where(felt[own, left] > felt[own, right], 0, 2)
        return self._frame(left, right, winner, scenario=scenario[own], annotator=annotator[own], set=own)

    def with_a_judge(
        self,
        rng: np.random.Generator,
        *,
        scenarios: int,
        annotators: int,
        judgments: int,
        insight: float,
        favour: float = 0.0,
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """People's judgments of a sample of the pairs, and a simulated model's verdicts on all of them.

        With an `insight` of 1 the model knows all that people share about a pair, and with 0 it guesses.
        It adds `favour` logits to the first system.
        """
        by_scenario, by_annotator = self.strengths(rng, scenarios, annotators)
        left, right = (np.tile(side, scenarios) for side in np.triu_indices(len(self.planted), 1))
        scenario = np.arange(scenarios).repeat(len(left) // scenarios)
        lead, shared = by_scenario[scenario, left] - by_scenario[scenario, right], rng.normal(size=len(left))
        seen = insight * (lead + 1.2 * shared) + favour * (left == 0) + rng.normal(0, 0.5, len(left))
        verdicts = self._frame(left, right, np.where(seen > 0, 0, 2), scenario=scenario)

        asked = np.resize(rng.permutation(len(left)), judgments)
        annotator = rng.permutation(np.arange(judgments) % annotators)
        left, right = left[asked], right[asked]
        chance = scipy.special.expit(
            lead[asked] + by_annotator[annotator, left] - by_annotator[annotator, right]
        )
        luck = scipy.special.ndtr((rng.normal(size=judgments) - shared[asked]) / np.sqrt(2))
        winner = np.where(luck < chance, 0, 2)
        return self._frame(left, right, winner, scenario=scenario[asked], annotator=annotator), verdicts

    def _frame(
        self, left: np.ndarray, right: np.ndarray, winner: np.ndarray, **units: np.ndarray
    ) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "system_a": _named(left, self.systems),
                "system_b": _named(right, self.systems),
                "winner": _named(winner, ["a", "tie", "b"]),
            }
            | {
                unit: _named(codes, [f"{unit} {number}" for number in range(codes.max() + 1)])
                for unit, codes in units.items()
            }
        )


def _named(codes: np.ndarray, names: list[str]) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, pd.Index(names, dtype=object), validate=False)


def rough_scores(frame: pd.DataFrame, lengths: Sequence[int]) -> np.ndarray:
    """For so many first rows: the largest lead in points of any two systems, over its error by scenario.

    It is close to the largest normal score that a board could have, and takes a hundredth of the time.
    """
    left, right = pd.factorize(frame[["system_a", "system_b"]].to_numpy().ravel())[0].reshape(-1, 2).T
    scenario = pd.factorize(frame["scenario"])[0]
    lead = (frame["winner"] == "a").to_numpy(float) - (frame["winner"] == "b").to_numpy(float)
    scores = []
    for length in lengths:
        totals = np.zeros((scenario.max() + 1, max(left.max(), right.max()) + 1))
        np.add.at(totals, (scenario[:length], left[:length]), lead[:length])
        np.add.at(totals, (scenario[:length], right[:length]), -lead[:length])
        gaps = totals[:, :, None] - totals[:, None]
        scores.append(np.max(gaps.sum(axis=0) / (gaps.std(axis=0) * np.sqrt(len(gaps)) + 1e-9)))
    return np.array(scores)
