"""What each flag on an annotator says, and how the leaderboards would change without the flagged."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from sidewise.formats.judgments.columns import RATED_COLUMNS
from sidewise.reports.boards import draft_board
from sidewise.reports.claims import USUAL_TERMS, Terms, settle
from sidewise.stats.agreement.flags import AnnotatorQuality, Typical, find_flags, find_labeller_flags
from sidewise.stats.boards.fitting import Rating
from sidewise.stats.games import Labels
from sidewise.stats.rows import Row
from sidewise.stats.slices import by_step_limit, split
from sidewise.wording import count_of

_FAILED_CHECKS = {
    "gold": "Missed {} of {} gold {items}. That can justify leaving data out, but not withholding pay.",
    "attention": "Failed {} of {} attention checks.",
    "repeat": "Changed their answer on {} of {} {repeats}.",
}
_PAIRS = {
    "voted": "pairs",
    "timed": "a pair",
    "items": "pairs",
    "repeats": "pairs shown again with the sides swapped",
}
_RUNS = {"voted": "actions", "timed": "an action", "items": "runs", "repeats": "runs shown again"}


def flag_annotators(frame: pd.DataFrame, checks: pd.DataFrame | None = None) -> list[AnnotatorQuality]:
    """The records of `find_flags`, with a `text` in each flag."""
    return _with_texts(*find_flags(frame, checks), _PAIRS)


def flag_labellers(votes: pd.DataFrame, checks: pd.DataFrame) -> list[AnnotatorQuality]:
    return _with_texts(*find_labeller_flags(votes, checks), _RUNS)


def _with_texts(
    people: list[AnnotatorQuality], typical: Typical, nouns: dict[str, str]
) -> list[AnnotatorQuality]:
    for person in people:
        for flag in person.flags:
            flag["text"] = _text(flag["kind"], person, typical, nouns)
    return people


def _text(kind: str, person: AnnotatorQuality, typical: Typical, nouns: dict[str, str]) -> str:
    of_scored = f"of {person.scored:,} scored judgments."
    match kind:
        case "rushing":
            usual = f", where the typical annotator spends {typical.seconds:,.0f}" if typical.seconds else ""
            seconds = count_of(round(person.median_seconds or 0), "second")
            return f"Spends about {seconds} on {nouns['timed']}{usual}."
        case "little_seen":
            return f"Usually decides after seeing about {person.share_seen:.0%} of one of the candidates."
        case "one_side":
            count, side = max((person.left, "left"), (person.right, "right"))
            decided = person.left + person.right
            return f"Picked the {side} side in {count:,} of {decided:,} judgments with a winner."
        case "always_tie":
            return f"Called a tie in {person.ties:,} of {person.judgments:,} judgments."
        case "identical_scores":
            return (
                f"Gave both candidates the same score throughout in {person.identical_scores:,} {of_scored}"
            )
        case "contradicts_scores":
            return (
                "Picked a winner that they scored lower somewhere and higher nowhere in "
                f"{person.contradictions:,} {of_scored}"
            )
        case "low_agreement":
            missed, total = person.missed("gold")
            gold = f", and missed {missed} of {total} gold {nouns['items']}" if missed else ""
            return (
                f"Agrees with the others' majority on {person.agreement:.0%} of "
                f"{person.compared:,} {nouns['voted']}, "
                f"where {typical.agreement:.0%} is typical{gold}. "
                "That fits guessing, but so can an honest minority view: read their reasons."
            )
    return _FAILED_CHECKS[kind].format(*person.missed(kind), **nouns)


def boards_without(frame: pd.DataFrame, annotators: Collection[str], terms: Terms = USUAL_TERMS) -> list[Row]:
    """Compare every system's rating with and without some annotators, at each step limit that they judged."""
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
