"""Results as text for a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from sidewise.stats.scale import SIGNIFICANCE
from sidewise.wording import (
    FINDINGS,
    count_of,
    interaction_note,
    method_note,
    printable,
    scale_note,
)

if TYPE_CHECKING:  # they import pandas, and every command imports this module
    from sidewise.reports.leaderboard import Leaderboard
    from sidewise.stats.boards.fitting import Gap

_WIDTH = 100
_MOST_GAPS_SHOWN = 15


def format_boards(boards: Iterable[Leaderboard], *, warnings: bool = True) -> str:
    """Write boards as tables. Pass `warnings=False` to report those elsewhere."""
    tables, notes, tests = [], [], []
    for board in boards:
        tests.append(paragraph(interaction_note(board.method)))
        tables.append(format_board(board, warnings=warnings))
        notes.append(paragraph(scale_note(board.method)))
    are_alike = len(set(notes)) == 1
    blocks = [*tables, notes[0]] if are_alike else chain.from_iterable(zip(tables, notes, strict=True))
    return "\n\n".join([*blocks, *filter(None, dict.fromkeys(tests))]) or "There are no leaderboards yet."


def format_board(board: Leaderboard, *, warnings: bool = True) -> str:
    counts = [count_of(board.judgments, "judgment")]
    units = {"scenario": board.scenarios, "annotator": board.annotators}
    counts += [count_of(count, unit) for unit, count in units.items() if count]
    blocks = [paragraph(f"{board.title}: {', '.join(counts)}") + "\n" + paragraph(board.summary)]
    if board.ratings:
        header, *rows = rating_cells(board, dash="-", thousands=",")
        blocks += [table(header, rows, text_columns=2), _gaps_table(board.gaps)]
        blocks.append(paragraph(f"{method_note(board.method)}."))
    if (look := board.method.get("look")) and not board.exploratory:
        when = f"Look {look['number']} of {look['looks']}" if "looks" in look else "So far"
        blocks.append(f"{when}, on this board: {FINDINGS[look['finding']]}.")
    if warnings and board.warnings:
        blocks.append("\n".join(paragraph(f"Warning: {warning}") for warning in board.warnings))
    return "\n\n".join(blocks)


def rating_cells(board: Leaderboard, *, dash: str, thousands: str) -> list[list[str]]:
    """A board's table, with its header first."""
    counts = ["wins", "ties", "losses", *(["pool"] if board.has_several_pools else [])]
    ratings: Sequence[Mapping[str, Any]] = board.ratings
    rows = [
        [
            dash.join(map(str, sorted({row["rank_best"], row["rank_worst"]})))
            if row["rank_best"]
            else "none",
            system_label(row),
            f"{row['rating']:.0f}",
            interval(row),
            *(format(row[key], thousands) for key in counts),
        ]
        for row in ratings
    ]
    return [["Rank", "System", "Rating", "95% interval", *map(str.capitalize, counts)], *rows]


def system_label(row: Mapping[str, Any]) -> str:
    marks = ["provisional"] if row["provisional"] else []
    marks += [f"only {count_of(row['scenarios'], 'scenario')}"] if "scenarios" in row else []
    return printable(row["system"]) + (f" ({', '.join(marks)})" if marks else "")


def _gaps_table(gaps: list[Gap]) -> str:
    if len(gaps) > _MOST_GAPS_SHOWN:
        clear = sum(gap["p_adjusted"] < SIGNIFICANCE for gap in gaps)
        return (
            f"{clear:,} of {len(gaps):,} gaps are significant after Holm's adjustment. --json lists them all."
        )
    rows = [
        [
            f"{gap['a']} over {gap['b']}"
            + (f", on {gap['scenarios']:,} scenarios" if "scenarios" in gap else ""),
            *(f"{gap['gap']:.0f}", interval(gap), p_value(gap["p_adjusted"])),
        ]
        for gap in gaps
    ]
    return table(["Gap", "Points", "95% interval", "Adjusted p"], rows)


def format_plan(plan: dict[str, Any]) -> str:
    blocks = list(map(paragraph, [plan["summary"], " ".join(plan["advice"]), " ".join(plan["assumptions"])]))
    rows = [
        [
            row["name"].capitalize(),
            *(f"{row['judgments']:,}", f"{row['cost']:,.2f}"),
            *(f"{row['expected_hours']:,.1f}", f"{row['expected_cost']:,.2f}"),
        ]
        for row in plan["designs"]
    ]
    if rows:
        blocks.insert(
            2, table(["Design", "Judgments at most", "Cost at most", "Hours expected", "Cost expected"], rows)
        )
    return "\n\n".join(blocks)


def interval(row: Mapping[str, Any], digits: int = 0) -> str:
    return "" if row["low"] is None else f"{row['low']:z.{digits}f} to {row['high']:z.{digits}f}"


def percentage(estimate: Mapping[str, Any]) -> str:
    if estimate["value"] is None:
        return "not known"
    if estimate["low"] is None:
        return f"{estimate['value']:z.1%}"
    return f"{estimate['value']:z.1%} ({estimate['low']:z.1%} to {estimate['high']:z.1%})"


def p_value(p: float) -> str:
    """Format a p-value. One that is significant is never rounded up to the threshold."""
    return "<0.001" if p < 0.001 else "<0.050" if 0.0495 <= p < SIGNIFICANCE else f"{p:.3f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1) -> str:
    """Align the first `text_columns` to the left, and the numbers after them to the right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )


def paragraph(text: str) -> str:
    return textwrap.fill(printable(text), _WIDTH, break_on_hyphens=False, break_long_words=False)
