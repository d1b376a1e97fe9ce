"""Shares with 95% intervals, where the rows of one group (a scenario, a trajectory) are not independent."""

from __future__ import annotations

from typing import Any, TypedDict

import numpy as np
import scipy
from numpy.typing import ArrayLike

from sidewise.stats.scale import SIGNIFICANCE

_UPPER = 1 - SIGNIFICANCE / 2


class Estimate(TypedDict):
    value: float | None
    low: float | None
    high: float | None


def share(hits: ArrayLike, trials: ArrayLike, groups: ArrayLike) -> Estimate:
    """A share with Wilson's interval, at the sample size that the spread between groups is worth."""
    value, variance, count = _ratio(hits, trials, groups)
    if value is None or count < 2:
        return {"value": value, "low": None, "high": None}
    # At 0 or 1 the groups cannot vary, so each counts as a single trial.
    worth = value * (1 - value) / max(variance, 1e-12) if 0 < value < 1 else count
    size: Any = min(
        worth * (scipy.special.ndtri(_UPPER) / scipy.special.stdtrit(count - 1, _UPPER)) ** 2,
        np.sum(np.asarray(trials)),
    )
    low, high = wilson_interval(np.asarray(value), size)
    return {"value": value, "low": float(low), "high": float(high)}


def exact_share(hits: ArrayLike, groups: ArrayLike) -> dict[str, float | None]:
    """A share of single trials with `se` and a cautious interval, for a rate that is published.

    Clopper and Pearson's interval stands in place of Wilson's, as in Korn and Graubard (1998).
    """
    trials = np.size(hits)
    value, variance, count = _ratio(hits, np.ones(trials), groups)
    if value is None or count < 2:
        return {"value": value, "se": None, "low": None, "high": None}
    # With no variation to go by, each group counts as a single trial.
    size = min(trials, value * (1 - value) / variance) if variance > 1e-18 else count
    size *= min(
        1.0, float(scipy.special.stdtrit(trials - 1, _UPPER) / scipy.special.stdtrit(count - 1, _UPPER)) ** 2
    )
    found, missed = size * value, size * (1 - value)
    return {
        "value": value,
        "se": float(np.sqrt(variance)),
        "low": float(scipy.special.betaincinv(found, missed + 1, 1 - _UPPER)) if value > 0 else 0.0,
        "high": float(scipy.special.betaincinv(found + 1, missed, _UPPER)) if value < 1 else 1.0,
    }


def difference(gains: ArrayLike, trials: ArrayLike, groups: ArrayLike) -> Estimate:
    """The difference between two shares of the same trials. `gains` is one's hits less the other's."""
    value, variance, count = _ratio(gains, trials, groups)
    if value is None or count < 2:
        return {"value": value, "low": None, "high": None}
    margin = float(scipy.special.stdtrit(count - 1, _UPPER) * np.sqrt(variance))
    # A few groups can be alike by chance. This share of all groups could be unlike them, and go unseen.
    margin = max(margin, 1 - (SIGNIFICANCE / 2) ** (1 / count))
    return {"value": value, "low": max(value - margin, -1.0), "high": min(value + margin, 1.0)}


def wilson_interval(share: np.ndarray, count: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    z = scipy.special.ndtri(_UPPER)
    centre = (share + z**2 / (2 * count)) / (1 + z**2 / count)
    margin = z * np.sqrt(share * (1 - share) / count + z**2 / (4 * count**2)) / (1 + z**2 / count)
    return np.clip(centre - margin, 0, share), np.clip(centre + margin, share, 1)


def _ratio(above: ArrayLike, below: ArrayLike, groups: ArrayLike) -> tuple[float | None, float, int]:
    """The ratio of sums, its cluster-robust variance, and how many groups bear on it."""
    codes = np.unique(np.asarray(groups), return_inverse=True)[1]
    tops, bottoms = (np.bincount(codes, np.asarray(each, dtype=float)) for each in (above, below))
    count = int((bottoms > 0).sum())
    if not count:
        return None, 0.0, 0
    value = float(tops.sum() / bottoms.sum())
    variance = ((tops - value * bottoms) ** 2).sum() / bottoms.sum() ** 2 * count / max(count - 1, 1)
    return value, float(variance), count
