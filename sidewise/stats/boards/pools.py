"""The estimates for one pool of connected systems: each rating and each gap, with its uncertainty."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import scipy

from sidewise.stats.boards.resampling import Bootstrap
from sidewise.stats.boards.solver import Refitter
from sidewise.stats.games import Games
from sidewise.stats.looks import Look
from sidewise.stats.scale import PRIOR_PRECISION
from sidewise.stats.uncertainty import Scheme, Spread, check_method, effective_groups

# Resamples that the prior had to hold say little about a system, so past this share none is trusted alone.
_TOO_MANY_PENALISED = 0.02


@dataclass(frozen=True, slots=True)
class Method:
    """How intervals are made."""

    resample: str = "both"
    resamples: int = 1000
    seed: int = 0
    memory: Memory | None = None

    def __post_init__(self) -> None:
        check_method(self.resample, self.resamples, self.seed)


@dataclass(frozen=True, slots=True)
class Memory:
    """Bootstraps as text, by their judgments and method, so that a later fit need not repeat them."""

    earlier: Mapping[str, str] = field(default_factory=dict)
    used: dict[str, str] = field(default_factory=dict)

    def recall(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        text = (
            self.used.get(key)
            or self.earlier.get(key)
            or base64.b64encode(compute().astype("<f8").tobytes()).decode()
        )
        self.used[key] = text
        return np.frombuffer(base64.b64decode(text), "<f8")


@dataclass(frozen=True, slots=True)
class Pool:
    """The estimates for systems that comparisons connect, in logits.

    `spread` covers the strengths, and then the gaps in the order of `numpy.triu_indices`.
    """

    games: Games
    results: np.ndarray
    strengths: np.ndarray
    spread: Spread
    provisional: bool
    scheme: Scheme
    penalised: float = 0.0
    # For gaps that are stated on only some scenarios: how many those are, or else 0, and the gap there.
    shared: tuple[np.ndarray, np.ndarray] | None = None

    @property
    def systems(self) -> np.ndarray:
        return self.games.systems

    @property
    def gaps(self) -> np.ndarray:
        first, second = np.triu_indices(len(self.systems), 1)
        gaps = self.strengths[first] - self.strengths[second]
        return gaps if self.shared is None else np.where(*self.shared, gaps)

    def p_values(self) -> np.ndarray:
        """The p-value of each gap."""
        return self.spread.p_values(np.append(self.strengths, self.gaps))[len(self.systems) :]


def bootstrap_pool(games: Games, results: np.ndarray, refit: Refitter, method: Method, look: Look) -> Pool:
    """Resample a fitted pool, for the uncertainty of each rating and gap."""
    fit = refit.fit
    scheme = Scheme(method.resample, games.units, look.allowance(games))

    def resample() -> np.ndarray:
        """The share of resamples that needed the prior, then the variances, then their degrees of freedom."""
        bootstrap = Bootstrap(games, refit, method.resamples, method.seed)
        penalised = 0.0

        def variance_by(unit: str) -> np.ndarray:
            nonlocal penalised
            resampled = bootstrap.by(unit)
            penalised = max(penalised, resampled.penalised)
            return rating_and_gap_variances(resampled.covariance)

        spread = scheme.spread(variance_by, groups_behind(games))
        spread = spread.at_least(
            rating_and_gap_variances(fit.covariance(PRIOR_PRECISION)),
            everywhere=fit.provisional or penalised > _TOO_MANY_PENALISED,
        )
        return np.concatenate([[penalised], *np.broadcast_arrays(spread.variance, spread.freedom)])

    if method.memory:
        found = method.memory.recall(
            f"{games.digest()} {method.resample} {method.resamples} {method.seed}", resample
        )
    else:
        found = resample()
    variance, freedom = np.split(found[1:], 2)
    spread = Spread(variance, freedom, scheme.allowance)
    return Pool(games, results, fit.strengths, spread, fit.provisional, scheme, float(found[0]))


def rating_and_gap_variances(covariance: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(len(covariance), 1)
    own = np.diag(covariance)
    return np.concatenate([own, own[first] + own[second] - 2 * covariance[first, second]])


def groups_behind(games: Games) -> Callable[[str], np.ndarray]:
    """The effective number of scenarios or annotators behind each rating, and each gap's thinner side."""
    size = len(games.systems)

    @cache
    def effective(unit: str) -> np.ndarray:
        groups = games.units[unit].group_codes()
        counts = sum(sum_by(side, groups, (size, groups.max() + 1)) for side in (games.left, games.right))
        per_system = effective_groups(counts)
        first, second = np.triu_indices(size, 1)
        return np.concatenate([per_system, np.minimum(per_system[first], per_system[second])])

    return effective


def sum_by(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: np.ndarray | None = None
) -> np.ndarray | scipy.sparse.csr_array:
    """A table of totals (or of counts), sparse only if a dense one would be large."""
    if shape[0] * shape[1] <= 4_000_000:
        return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)
    return scipy.sparse.csr_array((np.ones(len(rows)) if values is None else values, (rows, columns)), shape)
