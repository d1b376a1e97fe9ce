"""What it costs to look at a study before its end, and to go on after it.

While a share t of the planned work is done, margins are 1.33 / sqrt(t) times the finished ones. That is
O'Brien and Fleming's boundary in continuous time, set so high that a path which crosses it nearly always
ends significant too. So it holds however often anyone looks, and the finished board needs no correction.

A study that goes on after its end has a further stage. Its first stage has spent the 5%, so the kth
extension tests the same gaps at 1% / k^2. A newcomer's gaps are new questions, and start afresh.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from sidewise.errors import InputError
from sidewise.stats.games import Games
from sidewise.stats.scale import MAX_LOOKS

WATCHING_FACTOR = 1.33
_LEAST_PROGRESS = 1e-4
_SLIGHT_GROWTH = 1.02  # a few late answers hardly give a gap a second chance


@dataclass(frozen=True, slots=True)
class Allowance:
    """How much more is asked of an estimate than of a finished study's. Each is a number or an array."""

    stretch: float | np.ndarray = 1.0  # of its standard error
    penalty: float | np.ndarray = 1.0  # what its p-value is multiplied by

    def strictest(self) -> Allowance:
        return Allowance(float(np.max(self.stretch)), float(np.max(self.penalty)))


@dataclass(frozen=True, slots=True)
class Look:
    """The moment at which a study's results are seen."""

    progress: float = 1.0  # the share of the current stage's work that is done
    looks: int = 1  # more where results are shown only at so many equal shares
    for_leader: bool = False  # the study waits for all the leader's gaps to be clear, and not for any one

    def __post_init__(self) -> None:
        if not 1 <= self.looks <= MAX_LOOKS:
            raise InputError(f"the number of looks must be from 1 to {MAX_LOOKS}, not {self.looks}")
        if not 0 <= self.progress < math.inf:
            raise InputError(f"the progress must be a share of the plan, such as 0.4, not {self.progress}")

    @property
    def number(self) -> int:
        """The nearest of the planned looks."""
        return min(max(math.floor(self.progress * self.looks + 0.5), 1), self.looks)

    def allowance(self, games: Games) -> Allowance:
        """The allowance for each rating, and then for each gap in the order of `numpy.triu_indices`."""
        labels = games.units["plan_stage"]
        if not len(labels.names):
            return Allowance(stretch_at(self.progress))
        current = len(labels.names)
        stage = np.append(np.argsort(np.argsort(labels.names.astype(float))), current)[labels.codes]
        joined = np.full(len(games.systems), current)
        for side in (games.left, games.right):
            np.minimum.at(joined, side, stage)
        # A judgment, like a gap, belongs to the stage in which the later of its two systems joined.
        counts = np.zeros((current + 1, current + 1))
        np.add.at(counts, (np.maximum(joined[games.left], joined[games.right]), stage), 1)
        stretch, penalty = np.transpose([self._after(by_stage) for by_stage in counts])
        first, second = np.triu_indices(len(joined), 1)
        own = np.append(joined, np.maximum(joined[first], joined[second]))
        return Allowance(stretch[own], penalty[own])

    def _after(self, counts: np.ndarray) -> tuple[float, float]:
        """The stretch and the penalty for gaps with so many judgments in each stage, the current one last."""
        stages, tested, has_grown = 0, 0.0, False
        for total in np.cumsum(counts):
            if has_grown := total > tested * _SLIGHT_GROWTH:
                stages, tested = stages + 1, total
        penalty = extension_penalty(stages - 1)
        if not has_grown:
            return 1.0, penalty
        to_come = counts[-1] * (1 / max(self.progress, _LEAST_PROGRESS) - 1)
        return stretch_at(tested / (tested + max(to_come, 0))), penalty


FINISHED = Look()


def stretch_at(progress: float) -> float:
    return 1.0 if progress >= 1 else WATCHING_FACTOR / math.sqrt(max(progress, _LEAST_PROGRESS))


def extension_penalty(extensions: int) -> float:
    return 5.0 * extensions**2 if extensions > 0 else 1.0
