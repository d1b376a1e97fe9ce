"""Compare two systems on the judgments between them, and write the result as text or Markdown."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
import scipy

from sidewise.errors import InputError
from sidewise.formats.judgments.columns import find_dimensions
from sidewise.reports import tables, text
from sidewise.reports.boards import draft_board
from sidewise.reports.claims import BETTER, NO_WORSE, UNDECIDED, WORSE, Terms, settle, settle_match
from sidewise.reports.explanations.dimension_boards import judged_on
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.games import Labels
from sidewise.stats.rows import Row
from sidewise.stats.scale import POINTS_PER_LOGIT, SIGNIFICANCE
from sidewise.stats.slices import split
from sidewise.wording import annotators_at_hand, count_of, method_note

GATE_STATUSES = {BETTER: 0, NO_WORSE: 0, WORSE: 1, UNDECIDED: 3}
MOST_SCENARIOS = 10  # in a printed report
_LONGEST_REASON = 200


def win_rate_at(points: float) -> float:
    """How often a system wins that leads by so many rating points."""
    return float(scipy.special.expit(points / POINTS_PER_LOGIT))


def judge_match(
    frame: pd.DataFrame, new: str, old: str, terms: Terms, *, margin: float = 0, matchups: int = 1
) -> Row:
    """The win rate and the verdict. `frame` holds the judgments between these two systems, and no others.

    `margin` is in rating points. `matchups` is how many comparisons a reader could have picked this one from.
    """
    if not 0 <= margin < math.inf:
        raise InputError(f"The margin is in rating points, from 0 up. It cannot be {margin:g}.")
    draft = draft_board(frame, {}, replace(terms, partial=frozenset(), anchor=None))
    board, claim = settle_match(draft, new, margin, matchups)
    found: Row = {"new": new, "old": old, "margin": margin, "matchups": matchups, **claim}
    found |= _record(board, new, claim["gap_low"], claim["gap_high"])
    found |= {
        name: getattr(board, name) for name in ("judgments", "annotators", "pooled", "simulated", "method")
    }
    found["warnings"] = board.warnings if board.ratings else []
    return found | {"summary": _summary(found)}


def what_moved(frame: pd.DataFrame, new: str, terms: Terms, matchups: int = 1) -> dict[str, list[Row]]:
    """The win rate on each dimension and in each category, the worst first. Each list is one family."""
    terms = replace(terms, partial=frozenset(), anchor=None)
    has_categories = len(Labels.of(frame, "harm_category").names) > 1
    families = {
        "dimensions": [({"dimension": key}, judged_on(frame, key)) for key in find_dimensions(frame.columns)],
        "categories": list(split(frame, ["harm_category"])) if has_categories else [],
    }
    found = {}
    for family, slices in families.items():
        drafts = [draft_board(part, slice, terms) for slice, part in slices if len(part)]
        rows = [_slice_row(board, new) for board in settle(drafts, copies=lambda _: matchups)]
        found[family] = sorted(rows, key=lambda row: row["win_rate"])
    return found


def _slice_row(board: Leaderboard, new: str) -> Row:
    (gap,), (name,) = board.gaps, board.slice.values()
    is_ahead = gap["a"] == new
    low, high = (gap["low"], gap["high"]) if is_ahead else (-gap["high"], -gap["low"])
    verdict = UNDECIDED if gap["p_adjusted"] >= SIGNIFICANCE else BETTER if is_ahead else WORSE
    return {"name": name or "", "verdict": verdict, "p_adjusted": gap["p_adjusted"]} | _record(
        board, new, low, high
    )


def _record(board: Leaderboard, new: str, low: float | None, high: float | None) -> Row:
    """The system's wins, ties and losses, and its share of them with the interval of a gap."""
    if low is None or high is None:
        return {"wins": 0, "ties": 0, "losses": 0, "win_rate": None, "low": None, "high": None}
    own = next(row for row in board.ratings if row["system"] == new)
    rate = (own["wins"] + own["ties"] / 2) / board.judgments
    # An unbeaten system's gap is held back by the prior, and its share is not.
    interval = {"low": min(win_rate_at(low), rate), "high": max(win_rate_at(high), rate)}
    return {name: own[name] for name in ("wins", "ties", "losses")} | {"win_rate": rate} | interval


def _summary(found: Row) -> str:
    new, old = found["new"], found["old"]
    if found["win_rate"] is None:
        return f"There are no judgments between {new} and {old} to go by yet."
    allowed = f"{found['margin']:g} points (a win rate of {win_rate_at(-found['margin']):.0%})"
    claim = {
        BETTER: f"{new} is better than {old}",
        WORSE: f"{new} is worse than {old}",
        NO_WORSE: f"{new} is behind {old}, but by less than {allowed}"
        if found["gap_high"] < 0
        else f"{new} is no worse than {old}, within {allowed}",
        UNDECIDED: f"{new} cannot be told apart from {old} yet",
    }[found["verdict"]]
    if whose := annotators_at_hand(found["method"].get("annotators_at_hand", 0)):
        claim = f"For {whose}, {claim}"
    pooled = ", with step limits pooled" if found["pooled"] else ""
    return (
        f"{claim}. Its win rate is {_share(found)} over {count_of(found['judgments'], 'judgment')}{pooled}."
    )


def method_of(found: Row) -> str:
    """How the interval was made, in a sentence or two."""
    if found["win_rate"] is None:
        return ""
    note = f"A tie counts half. {method_note(found['method'])}."
    if found["matchups"] > 1:
        note += f" The win rate's interval also allows for being one of {found['matchups']:,} matchups."
    return note


def _share(row: Mapping[str, Any]) -> str:
    return f"{row['win_rate']:.0%} ({row['low']:.0%} to {row['high']:.0%})"


def _tables(found: Row) -> list[tables.Table]:
    def record(row: Row) -> str:
        return f"{row['wins']}-{row['ties']}-{row['losses']}"

    def outcome(row: Row) -> str:
        return f"{row['old_outcome']:.2g} to {row['new_outcome']:.2g}" if row["outcome_change"] else ""

    def reason(row: Row) -> str:
        words = next((each["text"] for each in row["reasons"] if each["result"] == "lost"), "")
        return words if len(words) <= _LONGEST_REASON else f"{words[:_LONGEST_REASON]}…"

    moved = [
        [row["name"] or "No category", row["verdict"], _share(row), record(row)]
        for row in (*found["dimensions"], *found["categories"])
        if row["verdict"] != UNDECIDED
    ]
    worse = [row for row in found["scenarios"] if row["got_worse"]]
    listed = [[row["scenario"], reason(row), record(row), outcome(row)] for row in worse[:MOST_SCENARIOS]]
    worst = f"The worst {len(listed)} of " if len(listed) < len(worse) else ""
    made = [
        tables.Table(
            [["Dimension or category", "Is", "Win rate", "Won-tied-lost"], *moved],
            "These moved by more than chance.",
        ),
        tables.Table(
            [["Scenario", "A reason for a loss", "Won-tied-lost", "Outcome"], *listed],
            f"{worst}{count_of(len(worse), 'scenario')} with more losses than wins, or a lower outcome. "
            "Any one of them may be chance.",
        ),
    ]
    return [table for table in made if table.rows[1:]]


def _heading(found: Row) -> str:
    marks = [mark for mark in ("interim", "simulated") if found[mark]]
    return found["verdict"].replace("_", " ").capitalize() + (f" ({', '.join(marks)})" if marks else "")


def as_text(found: Row) -> str:
    blocks = [text.paragraph(f"{_heading(found)}: {found['summary']}")]
    for table in _tables(found):
        blocks += [text.paragraph(table.caption), text.table(table.rows[0], table.rows[1:], text_columns=2)]
    notes = [method_of(found), *(f"Warning: {each}" for each in found["warnings"]), found["url"]]
    return "\n\n".join(blocks + [text.paragraph(note) for note in notes if note])


def as_markdown(found: Row) -> str:
    notes = [method_of(found), *(f"Warning: {each}" for each in found["warnings"])]
    return "\n\n".join(
        [
            f"### {_heading(found)}",
            tables.markdown_text(found["summary"]),
            *(tables.markdown(table).rstrip() for table in _tables(found)),
            *(tables.markdown_text(note) for note in notes if note),
            f"[See the runs](<{found['url']}>)",
        ]
    )
