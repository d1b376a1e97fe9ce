"""A leaderboard as a table to paste: Markdown, CSV or LaTeX."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sidewise.formats.cells import escape_cell
from sidewise.reports.analysis import Context, context_labels, context_of
from sidewise.reports.grid import UNPINNED, Grid, category_label
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.text import interval, p_value, rating_cells
from sidewise.stats.boards.fitting import RATING_COLUMNS, Rating
from sidewise.stats.rows import Row
from sidewise.wording import count_of, method_note, printable, scale_note

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after a row's \\, these would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "–": "--",
    "−": "$-$",
    UNPINNED: r"\dag{}",
}
# pdfLaTeX knows the accented Latin letters, and stops at these unless they are written as mathematics.
_SYMBOLS = dict(
    zip(
        "≥≤≠≈±×→←∞′·µ",
        ("geq", "leq", "neq", "approx", "pm", "times", "to", "gets", "infty", "prime", "cdot", "mu"),
        strict=True,
    )
)
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψω"
}
_SYMBOLS |= _GREEK | {letter: _GREEK[letter.lower()].title() for letter in "ΓΔΘΛΞΠΣΥΦΨΩ"} | {"ς": "varsigma"}
_LATEX |= {character: f"$\\{name}$" for character, name in _SYMBOLS.items()}
_LATEX |= dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΧ", "oABEZHIKMNOPTX", strict=True))
_ROWS_A_FLOAT = 32
_FLOATS_WAITING = 10  # LaTeX stops with an error when too many have yet to be placed


class Table(NamedTuple):
    rows: list[list[str]]  # the header first
    caption: str
    text_columns: int = 2
    label: str = ""  # for LaTeX's \ref


def board_table(board: Leaderboard) -> Table:
    return Table(rating_cells(board, dash="–", thousands=""), _caption(board))


def grid_table(grid: Grid, *, with_errors: bool = False) -> Table:
    """A row for each system in each harm category, and a column for each step limit."""
    rows, systems = [["Category", "System", *map(grid.limit_label, grid.limits)]], grid.systems
    for category in grid.categories:
        cells = [
            {row["system"]: _grid_cell(grid, board, row, with_errors) for row in board.ratings}
            if board
            else {}
            for board in (grid.cells.get((category, limit)) for limit in grid.limits)
        ]
        rows += [
            [category_label(category), system, *(own.get(system, "–") for own in cells)]
            for system in systems
            if any(system in own for own in cells)
        ]
    if not with_errors:
        return Table(rows, grid.caption, label="tab:all-boards")
    caption = grid.caption.replace("with 95% intervals", "± standard errors", 1)
    methods = [board.method for board in grid.boards]
    if any("extended" in method or method.get("look", {}).get("stretch", 1) > 1 for method in methods):
        caption += " Unlike the intervals, these do not allow for the study's being watched or extended."
    return Table(rows, caption, label="tab:all-boards-se")


def _grid_cell(grid: Grid, board: Leaderboard, row: Rating, with_errors: bool) -> str:
    rating = f"{row['rating']:z.0f}{'*' if row['provisional'] else ''}{grid.mark(board, row)}"
    pool = f"pool {row['pool']}" if board.has_several_pools else ""
    if with_errors:
        return f"{rating} ± {row['se']:.0f}" + (pool and f" ({pool})")
    return f"{rating} ({interval(row)}{pool and ', ' + pool})"


def grid_numbers(boards: Sequence[Leaderboard]) -> str:
    """Every rating of these boards as CSV, unrounded. A slice of all step limits or categories says `all`."""
    text = io.StringIO()
    rows = (
        [
            *(
                escape_cell(str(board.slice.get(name, "all") or ""))
                for name in ("step_limit", "harm_category")
            ),
            *_csv_cells(row),
            board.judgments,
            escape_cell((board.anchor_of(row) or {"system": ""})["system"]),
        ]
        for board in boards
        for row in board.ratings
    )
    csv.writer(text).writerows([("step_limit", "category", *RATING_COLUMNS, "judgments", "pinned_to"), *rows])
    return text.getvalue()


def importance_table(
    fits: Mapping[Context, Row], contrasts: Sequence[Row], names: Mapping[str, str], note: str
) -> Table:
    tested = {(context_of(row), row["dimension"]): row for row in contrasts}
    labels = context_labels(fits)
    rows = [["Context", "Dimension", "Weight", "95% interval", "Contrast", "95% interval", "Adjusted p"]]
    for context, fit in fits.items():
        for row in fit["weights"]:
            cells = [
                labels[context],
                names.get(row["dimension"], row["dimension"]),
                f"{row['weight']:z.2f}",
                interval(row, 2),
            ]
            if contrast := tested.get((context, row["dimension"])):
                cells += [
                    f"{contrast['difference']:+z.2f}",
                    interval(contrast, 2),
                    p_value(contrast["p_adjusted"]),
                ]
            rows.append(cells + [""] * (len(rows[0]) - len(cells)))
    contrast_note = (
        "A contrast is the weight in a context less the weight outside it, from one regression. "
        "The p-value is the contrast's, after Holm's adjustment."
    )
    return Table(rows, f"{note} {contrast_note}", label="tab:importance")


def _caption(board: Leaderboard) -> str:
    counted = count_of(board.judgments, "judgment")
    return printable(f"{board.title}: {counted}. {method_note(board.method)}. {scale_note(board.method)}")


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$!#@:]", r"\\\g<0>", printable(text))


def markdown(table: Table) -> str:
    header, *rows = ([markdown_text(cell) for cell in row] for row in table.rows)
    lines = [header, [":--"] * table.text_columns + ["--:"] * (len(header) - table.text_columns), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{markdown_text(table.caption)}\n"


def latex_text(text: str) -> str:
    # Two hyphens would be set as a dash.
    return re.sub(r"(-)(?=-)|.", lambda found: "-{}" if found[1] else _LATEX.get(found[0], found[0]), text)


def latex(table: Table) -> str:
    """A long table goes on in further floats, since `longtable` fails in a paper of two columns."""
    header, *rows = (_latex_row(row, table.text_columns) for row in table.rows)
    caption = rf"\caption{{{latex_text(printable(table.caption))}}}"
    caption += rf"\label{{{table.label}}}" if table.label else ""
    lines = [r"% Needs \usepackage{booktabs}. With graphicx too, a wide table is scaled to fit."]
    for number, start in enumerate(range(0, len(rows) or 1, _ROWS_A_FLOAT), start=1):
        lines += [
            r"\begin{table}",
            r"\centering",
            r"\addtocounter{table}{-1}\caption[]{Continued.}" if start else caption,
            r"\providecommand{\resizebox}[3]{#3}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{('l' * table.text_columns).ljust(len(table.rows[0]), 'r')}}}",
            *(r"\toprule", header, r"\midrule", *rows[start : start + _ROWS_A_FLOAT], r"\bottomrule"),
            r"\end{tabular}}",
            r"\end{table}",
        ]
        if number % _FLOATS_WAITING == 0:
            lines.append(r"\clearpage")
    return "\n".join(lines) + "\n"


def _latex_row(cells: Sequence[str], text_columns: int) -> str:
    numbers = (re.sub(r"-(?=\d)", "−", cell) for cell in cells[text_columns:])
    return " & ".join(latex_text(printable(cell)) for cell in (*cells[:text_columns], *numbers)) + r" \\"


def _csv_cells(row: Mapping[str, Any]) -> list[Any]:
    return [escape_cell(row["system"]), *(row[key] for key in RATING_COLUMNS[1:])]


def as_csv(board: Leaderboard) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([RATING_COLUMNS, *map(_csv_cells, board.ratings)])
    return text.getvalue()


def as_markdown(board: Leaderboard) -> str:
    return markdown(board_table(board))


def as_latex(board: Leaderboard) -> str:
    return latex(board_table(board))


def comma_separated(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [*map(escape_cell, row[: table.text_columns]), *row[table.text_columns :]] for row in table.rows
    )
    return text.getvalue()


TABLE_FORMATS: dict[str, Callable[[Leaderboard], str]] = {"md": as_markdown, "csv": as_csv, "tex": as_latex}
WRITERS: dict[str, Callable[[Table], str]] = {"md": markdown, "csv": comma_separated, "tex": latex}
