"""Lay out leaderboards, interval plots and attribute importance for the templates."""

from __future__ import annotations

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from ratings.systems import facts_beside, notes_on_trials
from sidewise.reports.analysis import context_labels, context_of
from sidewise.reports.grid import Grid, category_label
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.boards.fitting import HeadToHead, Rating
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.wording import interaction_note, method_note, scale_note

Row = Mapping[str, Any]
COLOURS = 8
_MARGIN = 5  # per cent, so that the outer labels fit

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
    """Place rows and their intervals on an axis.

    `systems` gives each system one colour wherever it is drawn.
    """
    axis = axis or Axis.around(rows, value, reference)
    colours = {name: index for index, name in enumerate(systems)} if len(systems) <= COLOURS else {}
    placed = [axis.place(row, value) | {"colour": colours.get(row.get("system", ""), 0)} for row in rows]
    return {"ticks": axis.ticks, "reference": axis.reference_x, "rows": placed}


def ratings_table(
    board: Leaderboard,
    systems: Sequence[str],
    *,
    known: Row | None = None,
    links: Mapping[str, str] | None = None,
    axis: Axis | None = None,
) -> dict[str, Any]:
    """What ratings/board/ratings.html needs.

    `known` may have the study's `facts` and `details`, to show beside each rating. `links` are by system.
    """
    known, links, positions = known or {}, links or {}, _positions(board.ratings)
    facts = facts_beside(board, known.get("facts", []))
    rows = [
        {
            **facts.get(row["system"], {}),
            **row,
            "position": positions.get(row["system"]),
            "link": links.get(row["system"]),
            "retired": known.get("details", {}).get(row["system"], {}).get("retired"),
        }
        for row in board.ratings
    ]
    return {
        **board.to_dict(),
        **{f"has_{name}": any(row.get(name) is not None for row in rows) for name in ("outcome", "cost")},
        "title": board.title,
        "warnings": [*board.warnings, *notes_on_trials(facts)],
        "method_note": method_note(board.method),
        "scale_note": scale_note(board.method),
        "plot": plot(rows, "rating", board.centre, systems=systems, axis=axis),
        "interaction_note": interaction_note(board.method),
        "several_pools": board.has_several_pools,
    }


def _positions(ratings: Sequence[Rating]) -> dict[str, int]:
    """Each ranked system's place by rating in its pool. Unlike its range of ranks, this claims nothing."""
    ranked = {row["system"]: (row["pool"], -round(row["rating"], 6)) for row in ratings if row["rank_best"]}
    order = sorted(ranked.values())  # equal ratings share a place
    return {
        system: 1 + bisect_left(order, key) - bisect_left(order, key[:1]) for system, key in ranked.items()
    }


def abridged(board: Leaderboard) -> Leaderboard:
    """A board with only the gaps and the head-to-head results that a page shows."""
    order = [row["system"] for row in board.ratings]
    gaps, in_matrix = board.gaps, set(order[:MOST_IN_MATRIX])
    if len(gaps) > MOST_GAPS:
        neighbours = set(pairwise(order[:MOST_NEIGHBOURS]))
        cited = next((gap for gap in gaps if gap["p_adjusted"] < SIGNIFICANCE), None)  # by the summary
        gaps = [gap for gap in gaps if gap is cited or (gap["a"], gap["b"]) in neighbours]
    met = [each for each in board.head_to_head if each["a"] in in_matrix and each["b"] in in_matrix]
    return replace(board, gaps=gaps, head_to_head=met)


def comparison_tables(board: Leaderboard) -> dict[str, Any]:
    """What ratings/board/gaps.html and matrix.html need."""
    shown, order = abridged(board), [row["system"] for row in board.ratings[:MOST_IN_MATRIX]]
    every_gap = sum(math.comb(size, 2) for size in Counter(row["pool"] for row in board.ratings).values())
    met = records(shown.head_to_head)
    return {
        "gap_plot": plot(marked(shown.gaps), "gap", 0),
        "gaps_abridged": len(shown.gaps) < every_gap,
        "neighbours_among": MOST_NEIGHBOURS if len(board.ratings) > MOST_NEIGHBOURS else None,
        "matrix": [
            {"system": one, "cells": [(other, matrix_cell(met.get((one, other)))) for other in order]}
            for one in order
        ],
        "matrix_abridged": len(board.ratings) > MOST_IN_MATRIX,
    }


def records(results: Iterable[HeadToHead]) -> dict[tuple[str, str], tuple[int, int, int]]:
    """Wins, ties and losses of each system against each other."""
    found = {}
    for met in results:
        found[met["a"], met["b"]] = (met["wins"], met["ties"], met["losses"])
        found[met["b"], met["a"]] = (met["losses"], met["ties"], met["wins"])
    return found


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


def overview(
    grid: Grid, systems: Sequence[str], link_to: Callable[[Leaderboard], str]
) -> dict[str, Any] | None:
    """Every board in small: harm categories down, step limits across, and one scale for all."""
    if len(grid.limits) * len(grid.categories) < 2 or not any(board.ratings for board in grid.boards):
        return None
    leading = [row for board in grid.boards for row in board.ratings[:MOST_IN_OVERVIEW]]
    axis = Axis.around(leading, "rating", grid.centre)

    def cell(board: Leaderboard | None) -> dict[str, Any] | None:
        if not (board and board.ratings):
            return None
        rows = [{**row, "mark": grid.mark(board, row)} for row in board.ratings[:MOST_IN_OVERVIEW]]
        drawn = plot(rows, "rating", systems=systems, axis=axis)
        return {"link": link_to(board), "judgments": board.judgments, "plot": drawn}

    return {
        "columns": list(map(grid.limit_label, grid.limits)),
        "ticks": axis.ticks,
        "family_note": grid.family_note if any("family" in board.method for board in grid.boards) else "",
        "has_categories": len(grid.categories) > 1,
        "scale_note": grid.scale_note,
        "is_abridged": any(len(board.ratings) > MOST_IN_OVERVIEW for board in grid.boards),
        "rows": [
            {
                "label": category_label(category),
                "cells": [cell(grid.cells.get((category, limit))) for limit in grid.limits],
            }
            for category in grid.categories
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


def marked(rows: Iterable[Row]) -> list[dict[str, Any]]:
    """Rows of tests, each with whether it is `significant`."""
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
