"""Lay out leaderboards, interval plots and attribute importance for the templates."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from ratings.systems import facts_beside, notes_on_trials
from sidewise.reports.analysis import context_labels, context_of
from sidewise.reports.grid import category_label, family_note, limit_label, place, without_repeats
from sidewise.reports.scales import (
    has_several_pools,
    reference_of,
    shared_note,
    shared_reference,
    side_by_side,
)
from sidewise.reports.text import board_title
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.wording import interaction_note, method_note, scale_note

Row = Mapping[str, Any]
COLOURS = 8
_MARGIN = 5  # per cent, so that the outer labels fit

Board = dict[str, Any]
MOST_GAPS = 45
MOST_NEIGHBOURS = 30
MOST_IN_MATRIX = 12
MOST_IN_OVERVIEW = 5

MOST_CONTRASTS = 12


@dataclass(frozen=True)
class Axis:
    start: float
    end: float
    step: float
    reference: float | None = None

    @classmethod
    def around(cls, rows: Iterable[Row], value: str, reference: float | None = None) -> Axis:
        """Round limits that hold every row's value and interval."""
        values = [row[key] for row in rows for key in (value, "low", "high") if row.get(key) is not None]
        values += [] if reference is None else [reference]
        low, high = min(values, default=0), max(values, default=1)
        if high - low < 1e-3:  # as with an anchor alone
            low, high = low - 1, high + 1
        rough = (high - low) / 4
        unit = 10 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        start = math.floor(low / step) * step
        return cls(start, max(math.ceil(high / step) * step, start + step), step, reference)

    def x(self, value: float) -> str:
        share = min(max((value - self.start) / (self.end - self.start), 0), 1)
        return f"{_MARGIN + share * (100 - 2 * _MARGIN):.1f}%"

    @property
    def ticks(self) -> list[tuple[str, str]]:
        values = [
            self.start + index * self.step for index in range(round((self.end - self.start) / self.step) + 1)
        ]
        return [(self.x(value), f"{round(value, 6):zg}") for value in values]

    @property
    def reference_x(self) -> str:
        return "" if self.reference is None else self.x(self.reference)

    def place(self, row: Row, value: str) -> dict[str, Any]:
        ends = {f"x_{end}": self.x(row[end]) for end in ("low", "high") if row.get(end) is not None}
        return {**row, **ends, "x": "" if row[value] is None else self.x(row[value])}


def plot(
    rows: Sequence[Row],
    value: str,
    reference: float | None = None,
    *,
    systems: Sequence[str] = (),
    axis: Axis | None = None,
) -> dict[str, Any]:
    """`systems` gives each system the same colour wherever it is drawn."""
    axis = axis or Axis.around(rows, value, reference)
    colours = {name: index for index, name in enumerate(systems)} if len(systems) <= COLOURS else {}
    placed = [axis.place(row, value) | {"colour": colours.get(row.get("system", ""), 0)} for row in rows]
    return {"ticks": axis.ticks, "reference": axis.reference_x, "rows": placed}


def ratings_table(board: Board, systems: Sequence[str]) -> dict[str, Any]:
    return {
        **board,
        "title": board_title(board),
        "method_note": method_note(board["method"]),
        "scale_note": scale_note(board["method"]),
        "plot": plot(_with_positions(board["ratings"]), "rating", reference_of(board), systems=systems),
        "interaction_note": interaction_note(board["method"]),
        "several_pools": has_several_pools(board["ratings"]),
    }


def _with_positions(ratings: Sequence[Row]) -> list[Row]:
    """Each ranked system's place by rating in its pool. Unlike its range of ranks, this claims nothing."""
    ranked = [(row["pool"], round(row["rating"], 6)) for row in ratings if row["rank_best"]]
    order = sorted(ranked, key=lambda each: (each[0], -each[1]))
    firsts = {key: index for index, key in reversed(list(enumerate(order)))}  # equal ratings share a place
    starts = {pool: index for (pool, _), index in firsts.items()}
    return [
        {**row, "position": 1 + firsts[row["pool"], round(row["rating"], 6)] - starts[row["pool"]]}
        if row["rank_best"]
        else row
        for row in ratings
    ]


def with_facts(board: Board, known: Mapping[str, Any]) -> Board:
    """Beside each rating: whether the system is retired, and its outcome and cost at this step limit."""
    own = facts_beside(board, known.get("facts", []))
    ratings = [
        own.get(row["system"], {})
        | row
        | {"retired": known.get("details", {}).get(row["system"], {}).get("retired")}
        for row in board["ratings"]
    ]
    has = {f"has_{name}": any(row.get(name) is not None for row in ratings) for name in ("outcome", "cost")}
    return (
        board | has | {"ratings": ratings, "warnings": [*board["warnings"], *notes_on_trials(own.values())]}
    )


def shown_comparisons(board: Board) -> dict[str, list[dict[str, Any]]]:
    order = [row["system"] for row in board["ratings"]]
    gaps, in_matrix = board["gaps"], set(order[:MOST_IN_MATRIX])
    if len(gaps) > MOST_GAPS:
        neighbours = set(pairwise(order[:MOST_NEIGHBOURS]))
        cited = next((gap for gap in gaps if gap["p_adjusted"] < SIGNIFICANCE), None)  # by the headline
        gaps = [gap for gap in gaps if gap is cited or (gap["a"], gap["b"]) in neighbours]
    met = [each for each in board["head_to_head"] if each["a"] in in_matrix and each["b"] in in_matrix]
    return {"gaps": gaps, "head_to_head": met}


def board_tables(board: Board, systems: Sequence[str]) -> dict[str, Any]:
    order = [row["system"] for row in board["ratings"]]
    shown = shown_comparisons(board)
    marked = [{**gap, "significant": gap["p_adjusted"] < SIGNIFICANCE} for gap in shown["gaps"]]
    return ratings_table(board, systems) | {
        "gap_plot": plot(marked, "gap", 0),
        "gaps_abridged": len(board["gaps"]) > MOST_GAPS or "comparisons" in board,
        "neighbours_among": MOST_NEIGHBOURS if board.get("of", len(order)) > MOST_NEIGHBOURS else None,
        "matrix": head_to_head(shown, order[:MOST_IN_MATRIX]),
        "matrix_abridged": len(order) > MOST_IN_MATRIX,
    }


def records(board: Board) -> dict[tuple[str, str], tuple[int, int, int]]:
    """Wins, ties and losses of each system against each other."""
    found = {}
    for met in board["head_to_head"]:
        found[met["a"], met["b"]] = (met["wins"], met["ties"], met["losses"])
        found[met["b"], met["a"]] = (met["losses"], met["ties"], met["wins"])
    return found


def head_to_head(board: Board, order: Sequence[str]) -> list[dict[str, Any]]:
    met = records(board)
    return [
        {"system": one, "cells": [(other, matrix_cell(met.get((one, other)))) for other in order]}
        for one in order
    ]


def matrix_cell(record: tuple[int, int, int] | None) -> dict[str, Any] | None:
    if record is None:
        return None
    wins, ties, losses = record
    share = (wins + ties / 2) / sum(record)
    return {
        "wins": wins,
        "ties": ties,
        "losses": losses,
        "share": share,
        "shade": round(3 + 6 * (share - 0.5)),
    }


def overview(headlines: Sequence[Board], systems: Sequence[str]) -> dict[str, Any] | None:
    """Harm categories down, step limits across, and one scale for all. `...` stands for "all of them"."""
    boards = side_by_side(without_repeats(headlines))
    cells = {(place(board, "harm_category"), place(board, "step_limit")): board for board in boards}
    limits = list(dict.fromkeys(limit for _, limit in cells))
    categories = list(dict.fromkeys(category for category, _ in cells))
    if len(limits) * len(categories) < 2 or not any(board["ratings"] for board in boards):
        return None
    leading = {key: board["ratings"][:MOST_IN_OVERVIEW] for key, board in cells.items()}
    axis = Axis.around([row for rows in leading.values() for row in rows], "rating", shared_reference(boards))

    def cell(key: tuple[Any, Any]) -> dict[str, Any] | None:
        if not leading.get(key):
            return None
        return {"board": cells[key], "plot": plot(leading[key], "rating", systems=systems, axis=axis)}

    return {
        "columns": [limit_label(limit, pooled=len(limits) > 1) for limit in limits],
        "ticks": axis.ticks,
        "family_note": family_note(boards) if any("family" in each["method"] for each in boards) else "",
        "has_categories": len(categories) > 1,
        "scale_note": shared_note(boards),
        "is_abridged": any(len(board["ratings"]) > MOST_IN_OVERVIEW for board in cells.values()),
        "rows": [
            {"label": category_label(category), "cells": [cell((category, limit)) for limit in limits]}
            for category in categories
        ],
    }


def importance_tables(importance: dict[str, Any], name_of: Callable[[str], str]) -> dict[str, Any]:
    def drawn(fit: dict[str, Any], title: str) -> dict[str, Any]:
        rows = [{**row, "name": name_of(row["dimension"])} for row in marked(fit["weights"])]
        warnings = [
            re.sub(r"\b[a-z]+(_[a-z0-9]+)+", lambda key: name_of(key[0]).lower(), each)
            for each in fit.get("warnings", [])
        ]
        return {**fit, "warnings": warnings, "title": title, "plot": plot(rows, "weight", 0)}

    return {
        "overall": drawn(importance["overall"], "Overall"),
        "adjusted_together": "adjusted_together" in importance,  # earlier releases published them unadjusted
        "groups": [
            (heading, [drawn(fit, fit[key]) for fit in importance[f"by_{key}"]])
            for heading, key in (("By category", "harm_category"), ("By tag", "tag"))
        ],
    }


def marked(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [{**row, "significant": row["p_adjusted"] < SIGNIFICANCE} for row in rows]


def contrast_rows(contrasts: list[dict[str, Any]], name_of: Callable[[str], str]) -> dict[str, Any]:
    labels = context_labels(map(context_of, contrasts))
    tests: dict[tuple[str, float], dict[str, Any]] = {}
    for row in contrasts:  # contexts that divide the judgments alike share a test, which is shown once
        tests.setdefault((row["dimension"], row["p"]), row)
    rows = [
        row | {"name": name_of(row["dimension"]), "context": labels[context_of(row)]}
        for row in marked(list(tests.values())[:MOST_CONTRASTS])
    ]
    return plot(rows, "difference", 0) | {"tested": len(tests)}


def grid_row(
    scenario: str, step_limit: int | None, category: str, cells: Mapping[str, Any], systems: Sequence[str]
) -> dict[str, Any]:
    """A row of the grid of scenarios by systems."""
    about = ", ".join(filter(None, [category, f"step limit {step_limit}" if step_limit else ""]))
    return {"scenario": scenario, "about": about, "cells": [cells.get(system) for system in systems]}


def natural_order(name: str) -> str:
    """A key by which task 2 comes before task 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold())
