"""Coefficients of agreement. Each pair enters in both orders, so that neither names nor sides matter."""

from __future__ import annotations

import numpy as np
import pandas as pd

from sidewise.stats.boards.resampling import weight_sampler
from sidewise.stats.games import ranks
from sidewise.stats.shares import wilson_interval
from sidewise.stats.uncertainty import grouped

MIN_PAIRS = 5  # with two votes or more
_RESAMPLES = 1000


def alpha_terms(tallies: np.ndarray) -> np.ndarray:
    """For each pair: its disagreement, its votes and its ties. Alpha depends only on their sums."""
    votes = tallies.sum(axis=1)
    return np.stack([(votes**2 - (tallies**2).sum(axis=1)) / (votes - 1), votes, tallies[:, 1]])


def chance_agreement(tie_share: np.ndarray, other_tie_share: np.ndarray) -> np.ndarray:
    return tie_share * other_tie_share + (1 - tie_share) * (1 - other_tie_share) / 2


def nominal_alpha(sums: np.ndarray) -> np.ndarray:
    """Krippendorff's alpha from summed `alpha_terms`; NaN where every vote is a tie."""
    disagreement, votes, ties = sums
    with np.errstate(divide="ignore", invalid="ignore"):
        expected = (1 - chance_agreement(ties / votes, ties / votes)) * 2 * votes / (2 * votes - 1)
        return 1 - disagreement / votes / expected


def alpha_interval(terms: np.ndarray, groups: np.ndarray, seed: int) -> tuple[float, float]:
    """A 95% interval for alpha, by resampling groups of pairs.

    It is symmetric in log(1 - alpha), since alpha cannot pass 1.
    """
    totals = np.stack([np.bincount(groups, term) for term in terms])
    shortfall = 1 - float(nominal_alpha(totals.sum(axis=1)))
    count = totals.shape[1]
    # Sorting by content makes the resamples independent of every name.
    distinct, copies = np.unique(totals.round(9), axis=1, return_counts=True)
    draw = weight_sampler(copies, np.random.default_rng(seed))
    alphas = np.concatenate([nominal_alpha(distinct @ draw(100)) for _ in range(_RESAMPLES // 100)])
    margin = float(grouped(np.nanvar(alphas, ddof=1), count).margin())
    if shortfall > 0 and margin > 1e-9:
        stretch = np.exp(min(margin / shortfall, 50))
        return max(1 - shortfall * stretch, -1.0), 1 - shortfall / stretch
    # Every group agreed equally, so the resamples never varied: bound the rate of disagreement instead.
    disagreement, votes, ties = totals.sum(axis=1)
    expected = 1 - chance_agreement(ties / votes, ties / votes)
    low, high = wilson_interval(disagreement / votes, terms.shape[1])
    alpha = 1 - shortfall
    return float(min(max(1 - high / expected, -1), alpha)), float(max(1 - low / expected, alpha))


def raw_agreement(tallies: np.ndarray) -> float:
    votes = tallies.sum(axis=1)
    return float((tallies * (tallies - 1)).sum() / (votes * (votes - 1)).sum())


def fleiss_kappa(tallies: np.ndarray) -> float:
    """Fleiss's kappa, with each pair weighted equally, which allows for unequal numbers of votes."""
    votes = tallies.sum(axis=1)
    observed = ((tallies * (tallies - 1)).sum(axis=1) / (votes * (votes - 1))).mean()
    ties = (tallies[:, 1] / votes).mean()
    return float((observed - chance_agreement(ties, ties)) / (1 - chance_agreement(ties, ties)))


def ordinal_alpha(units: np.ndarray, scores: np.ndarray) -> float | None:
    """Krippendorff's ordinal alpha, whose distance is the squared difference of mid-ranks.

    Units need two scores.
    """
    levels = pd.factorize(scores, sort=True)[0]
    counts = np.bincount(levels)
    if len(counts) < 2:
        return None
    middles = (np.cumsum(counts) - counts / 2)[levels]
    units = ranks(units)
    sizes = np.bincount(units)
    within = np.bincount(units, (middles - (np.bincount(units, middles) / sizes)[units]) ** 2)
    return float(1 - (within * sizes / (sizes - 1)).sum() / len(middles) / middles.var(ddof=1))
