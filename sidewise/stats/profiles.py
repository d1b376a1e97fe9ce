"""How each system scores on each dimension of the rubric."""

from __future__ import annotations

import numpy as np
import pandas as pd

from sidewise.stats.games import Games
from sidewise.stats.looks import FINISHED, Look
from sidewise.stats.rows import Row
from sidewise.stats.uncertainty import Scheme

_MIN_SCORES = 5


def system_profiles(
    frame: pd.DataFrame, dimensions: list[str], resample: str, look: Look = FINISHED
) -> list[Row]:
    """Each system's mean score on each dimension, with its interval."""
    games = Games.of(frame)
    allowance = look.allowance(games).strictest()
    scores = {name: frame[[f"a_{name}", f"b_{name}"]].to_numpy(float) for name in dimensions}
    profiles = []
    for code, system in enumerate(games.systems):
        rows = np.flatnonzero((games.left == code) | (games.right == code))
        own = np.stack([games.left[rows] == code, games.right[rows] == code], axis=1)
        means = []
        for name in dimensions:
            given = np.where(own, scores[name][rows], np.nan)
            scored = ~np.isnan(given).all(axis=1)
            if scored.any():
                units = {unit: labels.select(rows[scored]) for unit, labels in games.units.items()}
                means.append({"dimension": name, **_mean(given[scored], Scheme(resample, units, allowance))})
        if means:
            profiles.append({"system": system, "scores": means})
    return profiles


def _mean(scores: np.ndarray, scheme: Scheme) -> Row:
    """A mean score with its interval.

    `scores` has a row for each judgment, which holds two scores where the system stood on both sides.
    """
    count = int((~np.isnan(scores)).sum())
    mean = float(np.nanmean(scores))
    influence = np.nansum(scores - mean, axis=1) / count

    def variance_by(unit: str) -> np.ndarray:
        totals = (
            np.bincount(scheme.units[unit].group_codes(), influence) if unit in scheme.units else influence
        )
        return np.array([totals @ totals])

    if len(scores) < _MIN_SCORES or not variance_by("judgment")[0] > 1e-20:
        return {"mean": mean, "low": None, "high": None, "count": count}
    spread = scheme.spread(variance_by).at_least(variance_by("judgment"), everywhere=False)
    margin = float(spread.with_freedom_at_most(len(scores) - 1).margin()[0])
    return {"mean": mean, "low": mean - margin, "high": mean + margin, "count": count}
