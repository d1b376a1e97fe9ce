"""Leaderboards as figures for a paper."""

from __future__ import annotations

import io
import textwrap
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from sidewise.errors import InputError
from sidewise.reports.grid import MOST_FIGURE_ROWS, UNPINNED, Grid, category_label
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.boards.fitting import Rating
from sidewise.wording import count_of, printable

FORMATS = ("svg", "pdf", "png")
INK = "#24508f"
# A dollar sign in a name is not mathematics, journals want TrueType, and equal boards give equal files.
_STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "sidewise", "font.size": 9}
_BASE_FONT = "DejaVu Sans"
# As on the pages, where they stay apart for colour-blind readers.
COLOURS = ("#3b6fe0", "#d9781a", "#129a74", "#c45fa0", "#3aa5d6", "#a39212", "#d6503c", "#7f889b")
_fallback_fonts: list[str] = []  # the families that have been needed so far
_LABEL_WIDTH = 40
_STYLE_LOCK = threading.Lock()  # Matplotlib's settings are global, and a server draws in several threads
_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def plot_boards(boards: Sequence[Leaderboard], path: str | PathLike[str] | None) -> Figure:
    return written(draw_boards(boards), path)


def written(figure: Figure, path: str | PathLike[str] | None) -> Figure:
    """Write a figure to `path`, if there is one, and return it."""
    if path is not None:
        content = render(figure, Path(path).suffix.lower().removeprefix("."))
        try:
            Path(path).write_bytes(content)
        except OSError as error:
            raise InputError(f"cannot be written ({error.strerror})", file=path) from error
    return figure


def render(figure: Figure, format: str) -> bytes:
    if format not in FORMATS:
        raise InputError("a plot's name must end in .svg, .pdf or .png")
    with styled():
        figure.savefig(buffer := io.BytesIO(), format=format, dpi=200, metadata=_UNDATED[format])
    return buffer.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE | {"font.family": [_BASE_FONT]}):
        yield


class ShownFigure(Figure):
    def draw(self, renderer: Any) -> None:
        """A panel's texts are made before their words are known, so they get any fallback fonts now."""
        for text in self.findobj(Text) if _fallback_fonts else ():
            text.set_fontfamily([_BASE_FONT, *_fallback_fonts])
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        """A notebook shows a figure by itself only once pyplot has been used."""
        return render(self, "png")


def drawable(text: str) -> str:
    """Find a font for each character. One that no installed font has is given by its number."""
    shown = []
    for character in printable(text):
        family = _family_with(character)
        if family not in (None, _BASE_FONT, *_fallback_fonts):
            _fallback_fonts.append(str(family))
        shown.append(character if family else f"[U+{ord(character):X}]")
    return "".join(shown)


@cache
def _family_with(character: str) -> str | None:
    """An installed family of fonts that has this character."""

    def has_it(path: str) -> bool:
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps, or one that has been removed
            return bool(font_manager.get_font(path).get_char_index(ord(character)))
        return False

    if has_it(font_manager.findfont(_BASE_FONT)):
        return _BASE_FONT
    return next((font.name for font in _upright_fonts() if has_it(font.fname)), None)


@cache
def _upright_fonts() -> list[font_manager.FontEntry]:
    """Sans serif first. Matplotlib's list dates from its first run, so fonts installed since are added."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):
            manager.addfont(path)
    # Matplotlib's own last resort has every character, as a box.
    fonts = [
        font
        for font in manager.ttflist
        if font.style == "normal" and not font.name.startswith((".", "Last Resort"))
    ]
    return sorted(
        fonts, key=lambda font: (font.weight not in (400, "normal"), "Sans" not in font.name, font.name)
    )


def colours_of(systems: Iterable[str]) -> dict[str, str]:
    """Give each system a colour, by the order of the names as on the pages. Past eight, they repeat."""
    return {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(sorted(set(systems)))}


def labels_of(names: Iterable[str]) -> dict[str, str]:
    """Make names fit to draw. Long ones are wrapped and not cut, since they may differ anywhere."""
    return {name: textwrap.fill(drawable(name), _LABEL_WIDTH, break_on_hyphens=False) for name in names}


def draw_boards(boards: Sequence[Leaderboard]) -> Figure:
    """Draw boards as a grid if they are by step limit and harm category, or else as a stack."""
    boards = [board for board in boards if board.ratings]
    if not boards:
        raise InputError("there are no ratings to plot")
    rows = [len(board.ratings) for board in boards]
    if sum(rows) + 5 * len(rows) > MOST_FIGURE_ROWS:
        raise InputError(
            f"{count_of(len(boards), 'board')} with {sum(rows):,} ratings do not fit in one plot"
        )
    with styled():
        if Grid.suits(boards) and len((grid := Grid(boards)).categories) > 1:
            return _draw_grid(grid)
        labels = labels_of(row["system"] for board in boards for row in board.ratings)
        height = row_height(labels) * sum(rows) + 1.1 * len(rows)
        figure = ShownFigure(figsize=(7, height), layout="constrained")
        panels = figure.subplots(len(boards), squeeze=False, sharex=True, height_ratios=rows)
        for axes, board in zip(panels[:, 0], boards, strict=True):
            _draw(axes, board, labels, colours_of(labels))
        return figure


def row_height(labels: dict[str, str]) -> float:
    return 0.12 + 0.14 * max(label.count("\n") + 1 for label in labels.values())


def draw_interval(
    axes: Axes, position: int, row: Mapping[str, Any], value: str, *, is_filled: bool, colour: str = INK
) -> None:
    axes.plot([row["low"], row["high"]], [position, position], color=colour, linewidth=1.5)
    axes.plot(row[value], position, "o", color=colour, markerfacecolor=colour if is_filled else "white")


def dress(axes: Axes, labels: list[str], reference: float) -> None:
    """Give a panel its row labels, its grid and a line at the reference value."""
    axes.axvline(reference, color="0.6", linewidth=0.8, zorder=1.9)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(left=False)
    axes.grid(axis="x", color="0.92")
    axes.spines[["top", "right", "left"]].set_visible(False)


def caveats(board: Leaderboard, row: Rating) -> str:
    """What follows a system's name."""
    notes = ["provisional"] if row["provisional"] else []
    if "scenarios" in row:
        notes.append(f"only {count_of(row['scenarios'], 'scenario')}")
    if board.has_several_pools:
        notes.append(f"pool {row['pool']}")
    return f" ({', '.join(notes)})" if notes else ""


def _draw_grid(grid: Grid) -> Figure:
    systems, shape = grid.systems, (len(grid.categories), len(grid.limits))
    labels = labels_of(systems)
    size = (2 + 2.4 * shape[1], 0.6 + shape[0] * (0.3 + 0.75 * row_height(labels) * len(labels)))
    colours = colours_of(labels)
    figure = ShownFigure(figsize=size, layout="constrained")
    panels = figure.subplots(*shape, squeeze=False, sharex=True, sharey=True)
    for line, category in zip(panels, grid.categories, strict=True):
        for axes, limit in zip(line, grid.limits, strict=True):
            board = grid.cells.get((category, limit), replace(grid.boards[0], ratings=[]))
            for row in board.ratings:
                position = systems.index(row["system"])
                draw_interval(
                    axes,
                    position,
                    row,
                    "rating",
                    is_filled=not row["provisional"],
                    colour=colours[row["system"]],
                )
                pool = f"pool {row['pool']}" if board.has_several_pools else ""
                if note := grid.mark(board, row) + pool:
                    axes.annotate(
                        note, (row["high"], position), (3, -2), textcoords="offset points", fontsize=7
                    )
            dress(axes, list(labels.values()), board.centre)
            title = f"{category_label(category)}, {grid.limit_label(limit).lower()}"
            axes.set_title(textwrap.fill(drawable(title), 38), loc="left", fontsize=8)
    marks = "".join(f" ({mark})" for mark in grid.boards[0].marks)
    if grid.has_unpinned:
        marks += f". {UNPINNED} Not linked to the anchor"
    figure.supxlabel(f"Rating, with its 95% interval{marks}", fontsize=9)
    return figure


def _draw(axes: Axes, board: Leaderboard, names: dict[str, str], colours: dict[str, str]) -> None:
    ratings = board.ratings
    for position, row in enumerate(ratings):
        draw_interval(
            axes, position, row, "rating", is_filled=not row["provisional"], colour=colours[row["system"]]
        )
    labels = [names[row["system"]] + caveats(board, row) for row in ratings]
    dress(axes, labels, board.centre)
    title = f"{drawable(board.title)}: {count_of(board.judgments, 'judgment')}"
    # Long names narrow the panel, and the title starts at its left edge.
    width = 80 - max(len(line) for label in labels for line in label.splitlines()) * 9 // 10
    axes.set_title(textwrap.fill(title, width), loc="left", fontsize=10)
    axes.set_xlabel("Rating, with its 95% interval")
    axes.tick_params(labelbottom=True, labeltop=len(ratings) > 25)
