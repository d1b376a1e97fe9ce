"""How the leaderboards would change without some annotators."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from sidewise.formats.judgments.columns import RATED_COLUMNS
from sidewise.reports.boards import draft_board
from sidewise.reports.claims import USUAL_TERMS, Terms, settle
from sidewise.stats.boards.fitting import Rating
from sidewise.stats.games import Labels
from sidewise.stats.rows import Row
from sidewise.stats.slices import by_step_limit, split


def boards_without(frame: pd.DataFrame, annotators: Collection[str], terms: Terms = USUAL_TERMS) -> list[Row]:
    """For each step limit that they judged in: every system's rating with and without them."""
    comparisons = []
    for slice, part in split(frame.filter(RATED_COLUMNS), by_step_limit(frame)):
        labels = Labels.of(part, "annotator")
        theirs = np.append([name in annotators for name in labels.names], False).astype(bool)[labels.codes]
        if not theirs.any():
            continue
        (before,) = settle([draft_board(part, slice, terms)])
        # Trying annotators in and out must not be a way to find a winner.
        (after,) = settle([replace(draft_board(part[~theirs], slice, terms), limited_by=before)])
        remaining = {row["system"]: row for row in after.ratings}
        # Ratings are centred on their pool, so they can be subtracted only while the pools stay the same.
        same_pools = _pools(before.ratings) == _pools(after.ratings)
        ratings = []
        for row in before.ratings:
            other = remaining.get(row["system"])
            change = other["rating"] - row["rating"] if other and same_pools else None
            ratings.append({"system": row["system"], "with": row, "without": other, "change": change})
        comparisons.append(
            {
                "slice": slice,
                "judgments": before.judgments,
                "left_out": before.judgments - after.judgments,
                "summary_with": before.summary,
                "summary_without": after.summary,
                "ratings": ratings,
            }
        )
    return comparisons


def _pools(ratings: list[Rating]) -> set[frozenset[str]]:
    numbers = {row["pool"] for row in ratings}
    return {frozenset(row["system"] for row in ratings if row["pool"] == number) for number in numbers}
