"""How far annotators agree on which candidate won, and how each compares with the others."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import scipy

from sidewise.formats.judgments.columns import find_dimensions
from sidewise.stats.agreement import reliability
from sidewise.stats.agreement.reliability import MIN_PAIRS, chance_agreement
from sidewise.stats.agreement.votes import VOTE_COLUMNS, Votes
from sidewise.stats.games import Labels
from sidewise.stats.rows import Row, rows_of
from sidewise.stats.shares import wilson_interval
from sidewise.stats.slices import split

_MOST_DISPUTED = 10
_MOST_VOTES_LISTED = 50
_MOST_PERIODS = 8
_PAIRS_PER_PERIOD = 20
HEADLINE = ("alpha", "low", "high", "raw_agreement", "pairs", "annotators")

_ENOUGH_FOR_KAPPA = 10
_MOST_KAPPAS = 5_000


def overall(frame: pd.DataFrame, votes: Votes, seed: int) -> Row:
    """What cannot be measured is left out."""
    annotators = len(Labels.of(frame, "annotator").names)
    found: Row = {"pairs": votes.pairs, "annotators": annotators, "judgments": len(votes.rows)}
    if votes.pairs < MIN_PAIRS:
        return found
    tallies = votes.tallies()
    found["raw_agreement"] = reliability.raw_agreement(tallies)
    if (votes.choice == 1).all():
        return found
    terms = reliability.alpha_terms(tallies)
    found["alpha"] = float(reliability.nominal_alpha(terms.sum(axis=1)))
    found["fleiss_kappa"] = reliability.fleiss_kappa(tallies)
    scenarios = votes.scenario.select(votes.one_vote_of_each_pair())
    found["resampled"] = "scenario" if scenarios.groups > 1 else "pair"
    groups = scenarios.group_codes() if scenarios.groups > 1 else np.arange(votes.pairs)
    found["low"], found["high"] = reliability.alpha_interval(terms, groups, seed)
    return found


def details(frame: pd.DataFrame, votes: Votes, seed: int) -> dict[str, Any]:
    needed = frame.filter([*VOTE_COLUMNS, "harm_category", "tags", "channel"])  # each slice is a copy
    return {
        "dimensions": [_dimension(frame, votes, name) for name in find_dimensions(frame.columns)],
        "slices": [
            {"slice": slice, **_headline(part, seed)}
            for column in ("step_limit", "harm_category", "tags", "channel")
            if column in frame and frame[column].nunique(dropna=False) > 1
            for slice, part in split(needed, [column])
        ],
        "by_annotator": against_majority(votes),
        "cohen_kappas": cohen_kappas(votes),
        "disputed": _most_disputed(frame, votes),
        "over_time": _over_time(needed, votes, seed),
    }


def _headline(frame: pd.DataFrame, seed: int) -> Row:
    found = overall(frame, Votes.of(frame), seed)
    return {key: found.get(key) for key in HEADLINE}


def _dimension(frame: pd.DataFrame, votes: Votes, name: str) -> Row:
    """Ordinal alpha, where the unit is one candidate in one pair."""
    scores = np.concatenate([frame[f"{side}_{name}"].to_numpy(float)[votes.rows] for side in "ab"])
    units = np.concatenate([2 * votes.pair + votes.swapped, 2 * votes.pair + ~votes.swapped])
    units, scores = units[~np.isnan(scores)], scores[~np.isnan(scores)]
    shared = np.bincount(units)[units] > 1
    pairs = int(np.count_nonzero(np.bincount(units[shared] // 2)))
    alpha = reliability.ordinal_alpha(units[shared], scores[shared]) if pairs >= MIN_PAIRS else None
    return {"dimension": name, "alpha": alpha, "pairs": pairs}


def _over_time(frame: pd.DataFrame, votes: Votes, seed: int) -> list[Row]:
    """Agreement in periods with about equally many pairs. A pair belongs to the period of its latest vote."""
    if "created_at" not in frame:
        return []
    times = pd.to_datetime(frame["created_at"].iloc[votes.rows], utc=True)
    latest = times.groupby(votes.pair).max().dropna()
    periods = min(max(len(latest) // _PAIRS_PER_PERIOD, 1), _MOST_PERIODS)
    rows = []
    for _, ends in latest.groupby((latest.rank(method="min") - 1) * periods // len(latest)):
        part = frame.iloc[votes.rows[np.isin(votes.pair, ends.index)]]
        span = {"start": ends.min().isoformat(), "end": ends.max().isoformat()}
        rows.append(span | _headline(part, seed))
    return rows


def _most_disputed(frame: pd.DataFrame, votes: Votes) -> list[Row]:
    tallies = votes.tallies()
    agreeing = (tallies * (tallies - 1)).sum(axis=1) / (tallies.sum(axis=1) * (tallies.sum(axis=1) - 1))
    opposed = np.minimum(tallies[:, 0], tallies[:, 2])
    examples = votes.one_vote_of_each_pair()
    disputed = []
    for pair in np.lexsort((agreeing, -opposed))[: min(_MOST_DISPUTED, int((agreeing < 1).sum()))]:
        row = frame.iloc[votes.rows[examples[pair]]]
        first, second = "ba" if votes.swapped[examples[pair]] else "ab"
        limit = row.get("step_limit")
        disputed.append(
            {
                **{key: str(row.get(key, "")) for key in ("pair", "scenario")},
                "step_limit": None if pd.isna(limit) else int(limit),
                "a": str(row[f"system_{first}"]),
                "b": str(row[f"system_{second}"]),
                **dict(zip(("losses", "ties", "wins"), tallies[pair].tolist(), strict=True)),
                "votes": _votes_on(frame, votes, pair),
            }
        )
    return disputed


def _votes_on(frame: pd.DataFrame, votes: Votes, pair: int) -> list[Row]:
    """List the votes on one pair.

    `winner` is the pair's a or b. `swapped` says that this annotator saw them the other way round.
    """
    listed = []
    for vote in np.flatnonzero(votes.pair == pair)[:_MOST_VOTES_LISTED]:
        row = frame.iloc[votes.rows[vote]]
        texts = {key: "" if pd.isna(row.get(key)) else str(row[key]) for key in ("annotator", "reason")}
        listed.append(
            texts | {"winner": ("b", "tie", "a")[votes.choice[vote]], "swapped": bool(votes.swapped[vote])}
        )
    return listed


def against_majority(votes: Votes) -> list[Row]:
    """Compare each vote with the others' most common vote on that pair, where they have one."""
    others = votes.tallies()[votes.pair] - np.eye(3, dtype=int)[votes.choice]
    decided = ((others == others.max(axis=1, keepdims=True)).sum(axis=1) == 1) & (votes.annotator.codes >= 0)
    if not decided.any():
        return []
    annotators = votes.annotator.select(decided)
    compared = np.bincount(annotators.codes)
    share = np.bincount(annotators.codes, (others.argmax(axis=1) == votes.choice)[decided]) / compared
    low, high = wilson_interval(share, compared)
    return rows_of(
        ("annotator", "compared", "agreement", "low", "high"), [annotators.names, compared, share, low, high]
    )


def evidence_of_guessing(votes: Votes, trusted: np.ndarray) -> np.ndarray:
    """For each annotator, the log of how much likelier their votes are from a coin than from the crowd.

    A beta-binomial model predicts the crowd's next vote on a pair from the `trusted` annotators' votes
    on it. Ties are left out, since careful people differ in how readily they call one.
    """
    decided = votes.choice != 1
    pair, side, codes = votes.pair[decided], votes.choice[decided] // 2, votes.annotator.codes[decided]
    counted = np.append(trusted, True)[codes]
    tallies = np.bincount(pair * 2 + side, counted, votes.pairs * 2).reshape(-1, 2)
    totals = tallies.sum(axis=1)
    agreeing = (tallies * (tallies - 1)).sum() / max((totals * (totals - 1)).sum(), 1)
    # Capped, so that in a crowd that nearly always agrees a few dissents do not pass for guessing.
    correlation = np.clip(2 * agreeing - 1, 1e-6, 0.6)
    prior = (1 - correlation) / correlation
    predicted = (tallies[pair, side] - counted + prior / 2) / (totals[pair] - counted + prior)
    return np.bincount(codes + 1, np.log(0.5 / predicted), len(trusted) + 1)[1:]


def cohen_kappas(votes: Votes) -> list[Row]:
    """Cohen's kappa for each two annotators who share enough pairs, those who share most first."""
    named = votes.annotator.codes >= 0
    shape = (len(votes.annotator.names), votes.pairs)
    chose = [
        scipy.sparse.csr_array((np.ones(rows.sum()), (votes.annotator.codes[rows], votes.pair[rows])), shape)
        for rows in (named & (votes.choice == choice) for choice in range(3))
    ]
    judged = chose[0] + chose[1] + chose[2]
    overlap = scipy.sparse.triu(judged @ judged.T, k=1, format="coo")
    order = np.lexsort((overlap.col, overlap.row, -overlap.data))[:_MOST_KAPPAS]
    order = order[overlap.data[order] >= _ENOUGH_FOR_KAPPA]
    if not len(order):
        return []
    one, other, shared = overlap.row[order], overlap.col[order], overlap.data[order]
    observed = sum(choice @ choice.T for choice in chose)[one, other] / shared  # type: ignore[index]
    ties = chose[1] @ judged.T
    expected = chance_agreement(ties[one, other] / shared, ties[other, one] / shared)
    kappa = (observed - expected) / np.where(expected < 1, 1 - expected, 1)
    names = votes.annotator.names
    columns = [names[one], names[other], shared.astype(int), observed, kappa]
    return rows_of(("a", "b", "pairs", "raw_agreement", "kappa"), columns, expected < 1)
