"""A leaderboard, in its JSON form, as a table to paste: Markdown, CSV or LaTeX."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sidewise.formats.cells import escape_cell
from sidewise.reports.analysis import Context, context_labels, context_of
from sidewise.reports.grid import Grid, category_label, limit_label
from sidewise.reports.scales import UNPINNED, anchor_for, has_several_pools
from sidewise.reports.text import board_title, interval, p_value, rating_cells
from sidewise.stats.boards.fitting import RATING_COLUMNS
from sidewise.stats.rows import Row
from sidewise.wording import count_of, method_note, printable, scale_note

Board = dict[str, Any]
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


def board_table(board: Board) -> Table:
    return Table(rating_cells(board["ratings"], dash="–", thousands=""), _caption(board))


def grid_table(grid: Grid, *, with_errors: bool = False) -> Table:
    """A row for each system in each harm category, and a column for each step limit."""
    rows = [["Category", "System", *(limit_label(each, pooled=len(grid.limits) > 1) for each in grid.limits)]]
    for category in grid.categories:
        boards = [grid.cells.get((category, limit), {"ratings": []}) for limit in grid.limits]
        cells = [
            {row["system"]: _grid_cell(row, each, with_errors) for row in each["ratings"]} for each in boards
        ]
        rows += [
            [category_label(category), system, *(own.get(system, "–") for own in cells)]
            for system in grid.systems
            if any(system in own for own in cells)
        ]
    if not with_errors:
        return Table(rows, grid.caption, label="tab:all-boards")
    caption = grid.caption.replace("with 95% intervals", "± standard errors", 1)
    methods = [board["method"] for board in grid.cells.values()]
    if any("extended" in method or method.get("look", {}).get("stretch", 1) > 1 for method in methods):
        caption += " Unlike the intervals, these do not allow for the study's being watched or extended."
    return Table(rows, caption, label="tab:all-boards-se")


def _grid_cell(row: Row, board: Board, with_errors: bool) -> str:
    rating = f"{row['rating']:z.0f}{'*' if row['provisional'] else ''}{row['mark']}"
    pool = f"pool {row['pool']}" if has_several_pools(board["ratings"]) else ""
    if with_errors:
        return f"{rating} ± {row['se']:.0f}" + (pool and f" ({pool})")
    return f"{rating} ({interval(row)}{pool and ', ' + pool})"


def grid_numbers(boards: Sequence[Board]) -> str:
    """Every rating of these boards as CSV, unrounded. A slice of all step limits or categories says `all`."""
    text = io.StringIO()
    rows = (
        [
            *(
                escape_cell(str(board["slice"].get(name, "all") or ""))
                for name in ("step_limit", "harm_category")
            ),
            *(escape_cell(row["system"]), *(row[key] for key in RATING_COLUMNS[1:]), board["judgments"]),
            escape_cell((anchor_for(board, row) or {"system": ""})["system"]),
        ]
        for board in boards
        for row in board["ratings"]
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


def _caption(board: Board) -> str:
    counted = count_of(board["judgments"], "judgment")
    return printable(
        f"{board_title(board)}: {counted}. {method_note(board['method'])}. {scale_note(board['method'])}"
    )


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


def as_csv(board: Board) -> str:
    text = io.StringIO()
    rows = (
        [escape_cell(row["system"]), *(row[key] for key in RATING_COLUMNS[1:])] for row in board["ratings"]
    )
    csv.writer(text).writerows([RATING_COLUMNS, *rows])
    return text.getvalue()


def as_markdown(board: Board) -> str:
    return markdown(board_table(board))


def as_latex(board: Board) -> str:
    return latex(board_table(board))


def comma_separated(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(
        [*map(escape_cell, row[: table.text_columns]), *row[table.text_columns :]] for row in table.rows
    )
    return text.getvalue()


TABLE_FORMATS: dict[str, Callable[[Board], str]] = {"md": as_markdown, "csv": as_csv, "tex": as_latex}
WRITERS: dict[str, Callable[[Table], str]] = {"md": markdown, "csv": comma_separated, "tex": latex}
