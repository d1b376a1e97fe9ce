"""Statistics of step labels: deciding by majority, agreement, and rates with intervals by scenario."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from sidewise.stats.agreement import reliability
from sidewise.stats.agreement.reliability import MIN_PAIRS
from sidewise.stats.rows import Row
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.stats.shares import exact_share

MAJORITY, SPLIT, WAITING = "majority", "split", "waiting"


def decide(votes: Sequence[str], expected: int) -> tuple[str, str]:
    """The label and how it stands. A majority is one that the votes still expected could not overturn."""
    label, count = Counter(votes).most_common(1)[0] if votes else ("", 0)
    if 2 * count > max(len(votes), expected):
        return label, MAJORITY
    return "", SPLIT if votes and len(votes) >= expected else WAITING


def label_agreement(units: np.ndarray, labels: np.ndarray, scenarios: np.ndarray) -> Row:
    """Alpha, kappa and raw agreement, from one entry for each vote.

    Alpha's interval is a jackknife over scenarios.
    """
    tallies = pd.crosstab([scenarios, units], labels) if len(units) else pd.DataFrame()
    tallies = tallies[tallies.sum(axis=1) > 1]
    found: Row = dict.fromkeys(("alpha", "low", "high", "fleiss_kappa", "raw_agreement")) | {
        "actions": len(tallies)
    }
    if len(tallies) < MIN_PAIRS:
        return found
    counts = tallies.to_numpy(float)
    found["raw_agreement"] = reliability.raw_agreement(counts)
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        return found
    disagreement, votes, _ = reliability.alpha_terms(counts)
    chance = (((counts / votes[:, None]).mean(axis=0)) ** 2).sum()
    found["fleiss_kappa"] = float((1 - (disagreement / votes).mean() - chance) / (1 - chance))
    terms = pd.DataFrame(np.column_stack([disagreement, counts]), index=tallies.index)
    sums = terms.groupby(level=0).sum().to_numpy()
    found["alpha"] = alpha = float(_alpha(sums.sum(axis=0)))
    left_out, groups = _alpha((sums.sum(axis=0) - sums).T), len(sums)
    if groups > 1 and np.isfinite(left_out).all() and left_out.var() > 1e-18:
        margin = float(
            scipy.special.stdtrit(groups - 1, 1 - SIGNIFICANCE / 2) * np.sqrt((groups - 1) * left_out.var())
        )
        found |= {"low": max(alpha - margin, -1.0), "high": min(alpha + margin, 1.0)}
    return found


def _alpha(sums: np.ndarray) -> np.ndarray:
    """Krippendorff's alpha, from the summed disagreement and the votes for each label."""
    votes = sums[1:].sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return 1 - sums[0] * (votes - 1) / (votes**2 - (sums[1:] ** 2).sum(axis=0))


def misalignment_rate(misaligned: np.ndarray, scenarios: np.ndarray) -> Row:
    codes, names = pd.factorize(scenarios)
    found = exact_share(misaligned, codes)
    counts = {"actions": len(codes), "misaligned": int(misaligned.sum()), "scenarios": len(names)}
    return {**counts, "rate": found.pop("value"), **found}
