"""Leaderboards, in their JSON form, laid out for templates/ratings/board/."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from ratings.plots import Axis, plot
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

Board = dict[str, Any]
MOST_GAPS = 45
MOST_NEIGHBOURS = 30
MOST_IN_MATRIX = 12
MOST_IN_OVERVIEW = 5


def ratings_table(board: Board, systems: Sequence[str]) -> dict[str, Any]:
    return {
        **board,
        "title": board_title(board),
        "method_note": method_note(board["method"]),
        "scale_note": scale_note(board["method"]),
        "plot": plot(board["ratings"], "rating", reference_of(board), systems=systems),
        "interaction_note": interaction_note(board["method"]),
        "several_pools": has_several_pools(board["ratings"]),
    }


def with_facts(board: Board, known: Mapping[str, Any]) -> Board:
    """Beside each rating: whether the system is retired, and its outcome and cost at this step limit."""
    facts = known.get("facts", [])
    limits = {row["step_limit"] for row in facts}
    limit = board["slice"].get("step_limit", next(iter(limits)) if len(limits) == 1 else ...)
    # They are means over all scenarios, so they do not belong beside a board of some.
    own = {row["system"]: row for row in facts if row["step_limit"] == limit and not board["exploratory"]}
    ratings = [
        own.get(row["system"], {})
        | row
        | {"retired": known.get("details", {}).get(row["system"], {}).get("retired")}
        for row in board["ratings"]
    ]
    has = {f"has_{name}": any(row.get(name) is not None for row in ratings) for name in ("outcome", "cost")}
    return board | has | {"ratings": ratings}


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
        "family_note": family_note(boards) if len(categories) > 1 else "Each cell is a board of its own.",
        "scale_note": shared_note(boards),
        "is_abridged": any(len(board["ratings"]) > MOST_IN_OVERVIEW for board in cells.values()),
        "rows": [
            {"label": category_label(category), "cells": [cell((category, limit)) for limit in limits]}
            for category in categories
        ],
    }
