"""From variances by scenario, annotator and judgment to one interval and p-value."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy

from sidewise.errors import InputError
from sidewise.stats.games import Games, Labels
from sidewise.stats.looks import Allowance, Look
from sidewise.stats.scale import (
    MAX_RESAMPLES,
    MIN_ANNOTATORS,
    MIN_RESAMPLES,
    RESAMPLE_CHOICES,
    SIGNIFICANCE,
    UNITS,
)

# Below this share of the likelihood's own variance, resamples count as not having varied.
_UNVARIED = 0.05
_NO_ALLOWANCE = Allowance()


@dataclass(frozen=True, slots=True)
class Spread:
    """The variance of each of several estimates, with its degrees of freedom."""

    variance: np.ndarray
    freedom: Any
    allowance: Allowance = _NO_ALLOWANCE

    @property
    def se(self) -> np.ndarray:
        return np.sqrt(np.maximum(self.variance, 0))

    def margin(self, significance: float = SIGNIFICANCE) -> np.ndarray:
        tail = significance / self.allowance.penalty / 2
        return -scipy.special.stdtrit(self.freedom, tail) * self.se * self.allowance.stretch

    def p_values(self, estimates: np.ndarray) -> np.ndarray:
        scores = np.abs(estimates) / (self.se * self.allowance.stretch)
        return np.minimum(2 * scipy.special.stdtr(self.freedom, -scores) * self.allowance.penalty, 1)

    def with_freedom_at_most(self, freedom: float) -> Spread:
        return replace(self, freedom=np.minimum(self.freedom, freedom))

    def at_least(self, likelihood_variance: np.ndarray, *, everywhere: bool) -> Spread:
        """Widen to the penalised likelihood's variance: everywhere, or where the resamples hardly varied."""
        needed = everywhere | (self.variance < _UNVARIED * likelihood_variance)
        widened = np.maximum(self.variance, likelihood_variance)
        return replace(self, variance=np.where(needed, widened, self.variance))


@dataclass(frozen=True, slots=True)
class Scheme:
    """What was asked to be resampled, and what the data allows."""

    requested: str
    units: dict[str, Labels]
    allowance: Allowance = _NO_ALLOWANCE

    @classmethod
    def of(cls, games: Games, resample: str, look: Look) -> Scheme:
        """The scheme for estimates that rest on all the systems, and so are as unfinished as any gap."""
        return cls(resample, games.units, look.allowance(games).strictest())

    @property
    def wanted(self) -> list[str]:
        return [unit for unit in UNITS if self.requested in (unit, "both")]

    @property
    def usable(self) -> list[str]:
        fewest = {"scenario": 2, "annotator": MIN_ANNOTATORS if self.requested == "both" else 2}
        return [unit for unit in self.wanted if self.units[unit].groups >= fewest[unit]]

    @property
    def annotators_at_hand(self) -> int:
        """How many annotators the estimates speak for, or 0 if they are not limited to known ones."""
        is_limited = self.requested != "judgment" and "annotator" not in self.usable
        return self.units["annotator"].groups if is_limited else 0

    @property
    def finest(self) -> str:
        """What is drawn singly. A ranking's pairs move together, which only the usual recipe ignores."""
        has_sets = "set" in self.units and self.units["set"].groups > 1
        return "set" if has_sets and self.requested != "judgment" else "judgment"

    @property
    def name(self) -> str:
        return "both" if len(self.usable) == 2 else next(iter(self.usable), self.finest)

    def spread(
        self, variance_by: Callable[[str], np.ndarray], effective: Callable[[str], Any] | None = None
    ) -> Spread:
        """Combine the raw variances that `variance_by(unit)` gives.

        `effective(unit)` is the effective number of groups behind each estimate, where they differ.
        """
        return replace(self._combined(variance_by, effective), allowance=self.allowance)

    def _combined(
        self, variance_by: Callable[[str], np.ndarray], effective: Callable[[str], Any] | None
    ) -> Spread:
        usable = self.usable
        if not usable:
            return self._alone(variance_by(self.finest))
        if self.requested != "both" or usable == ["scenario"]:
            return grouped(variance_by(usable[0]), self.units[usable[0]].groups)
        effective = effective or (lambda unit: effective_groups(np.bincount(self.units[unit].group_codes())))
        by_judgment = variance_by(self.finest)
        by_annotator = grouped(variance_by("annotator"), effective("annotator"))
        if "scenario" not in usable:
            return crossed(self._alone(by_judgment), by_annotator, by_judgment)
        return crossed(grouped(variance_by("scenario"), effective("scenario")), by_annotator, by_judgment)

    def _alone(self, variance: np.ndarray) -> Spread:
        return (
            grouped(variance, self.units["set"].groups) if self.finest == "set" else Spread(variance, np.inf)
        )


def check_method(resample: str, resamples: int, seed: int) -> None:
    if resample not in RESAMPLE_CHOICES:
        raise InputError(f"resample must be one of {', '.join(RESAMPLE_CHOICES)}, not {resample!r}")
    if not MIN_RESAMPLES <= resamples <= MAX_RESAMPLES:
        raise InputError(f"resamples must be from {MIN_RESAMPLES} to {MAX_RESAMPLES:,}, not {resamples}")
    check_seed(seed)


def check_seed(seed: int) -> None:
    if seed < 0:
        raise InputError(f"the seed cannot be negative, and is {seed}")


def grouped(variance: np.ndarray, groups: Any) -> Spread:
    return Spread(variance * groups / (groups - 1), groups - 1)


def crossed(by_scenario: Spread, by_annotator: Spread, by_judgment: Any) -> Spread:
    """The scenarios' variance, plus what annotators add beyond the noise of single judgments."""
    excess = np.maximum(by_annotator.variance - by_judgment, 0)
    variance = by_scenario.variance + excess
    # Satterthwaite's formula, with all of the annotators' variance in doubt: an excess that comes out small
    # is no better known than a large one. Counting only the excess lets five annotators claim false gaps.
    doubt = by_scenario.variance**2 / by_scenario.freedom + by_annotator.variance**2 / by_annotator.freedom
    freedom = np.divide(variance**2, doubt, out=np.full_like(variance, np.inf), where=doubt > 0)
    freedom = np.where(variance > 1e-20, freedom, 0)
    return Spread(variance, np.maximum(freedom, np.minimum(by_scenario.freedom, by_annotator.freedom)))


def effective_groups(sizes: Any) -> Any:
    """Kish's effective number of groups, for sizes along the last axis. Never under two."""
    sizes = sizes.astype(float)
    return np.maximum(sizes.sum(axis=-1) ** 2 / (sizes * sizes).sum(axis=-1), 2.0)


def holm(p_values: np.ndarray, copies: float = 1) -> np.ndarray:
    """Holm's adjustment. With `copies`, these are one of so many like sets of tests, and the rest failed."""
    order = np.argsort(p_values, kind="stable")
    remaining = len(order) * copies - np.arange(len(order))
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * remaining), 1)
    return adjusted
