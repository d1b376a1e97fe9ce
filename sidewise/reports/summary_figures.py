"""Figures for a paper: what people prefer by context, and rating against cost."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from sidewise.reports.analysis import Context, context_labels
from sidewise.reports.figures import (
    INK,
    ShownFigure,
    caveats,
    colours_of,
    draw_interval,
    drawable,
    dress,
    labels_of,
    row_height,
    styled,
)
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.rows import Row
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.wording import count_of, list_of, scale_note

MOST_PANELS = 12
MOST_IN_PREVIEW = 8
_COLUMNS = 3
_WIDEST_LINEAR = 30  # beyond this ratio of costs, the cheap systems would lie on the axis


def draw_importance(by_context: Mapping[Context, Row], names: Mapping[str, str], note: str) -> Figure:
    fits, note = list(by_context.items())[:MOST_PANELS], note + _left_out(len(by_context), "contexts")
    titles = context_labels(by_context)
    keys = list(dict.fromkeys(row["dimension"] for _, fit in fits for row in fit["weights"]))
    labels = labels_of(names.get(key, key) for key in keys)
    shape = (math.ceil(len(fits) / _COLUMNS), min(len(fits), _COLUMNS))
    size = (2.5 + 2.2 * shape[1], 0.7 + shape[0] * (0.4 + row_height(labels) * len(keys)))
    with styled():
        figure = ShownFigure(figsize=size, layout="constrained")
        panels = figure.subplots(*shape, squeeze=False, sharex=True, sharey=True).ravel()
        for axes, (context, fit) in zip(panels, fits, strict=False):
            for row in fit["weights"]:
                draw_interval(
                    axes,
                    keys.index(row["dimension"]),
                    row,
                    "weight",
                    is_filled=row["p_adjusted"] < SIGNIFICANCE,
                )
            dress(axes, [labels[names.get(key, key)] for key in keys], 0)
            axes.set_title(
                textwrap.fill(drawable(f"{titles[context]}: {count_of(fit['judgments'], 'judgment')}"), 32),
                loc="left",
                fontsize=9,
            )
        for axes in panels[len(fits) - shape[1] : len(fits)]:  # the lowest of each column
            axes.tick_params(labelbottom=True)
        for axes in panels[len(fits) :]:
            axes.set_visible(False)
        figure.supxlabel(
            textwrap.fill(f"{note} A filled dot is significant.", int(size[0] * 17)), fontsize=7, color="0.3"
        )
    return figure


def draw_cost(boards: Sequence[tuple[Leaderboard, Mapping[str, float]]]) -> Figure:
    """Draw rating against cost. Each board comes with its systems' mean costs, where those are known."""
    boards, note = boards[:MOST_PANELS], _left_out(len(boards), "boards")
    with styled():
        figure = ShownFigure(figsize=(7, 3.6 * len(boards)), layout="constrained")
        panels = figure.subfigures(len(boards), squeeze=False)[:, 0]
        for panel, (board, costs) in zip(panels, boards, strict=True):
            axes = panel.subplots()
            rows = [row for row in board.ratings if row["system"] in costs]
            labels = labels_of(row["system"] for row in rows)
            for row in rows:
                errors = [[row["rating"] - row["low"]], [row["high"] - row["rating"]]]
                axes.errorbar(costs[row["system"]], row["rating"], errors, fmt="o", color=INK)
                axes.annotate(
                    labels[row["system"]] + caveats(board, row),
                    (costs[row["system"]], row["rating"]),
                    (6, 0),
                    textcoords="offset points",
                    fontsize=7,
                )
            axes.set(xlabel="Mean cost of a run (US dollars)", ylabel="Rating, with its 95% interval")
            _fit_costs(axes, [costs[row["system"]] for row in rows])
            notes = [scale_note(board.method)]
            if unknown := [row["system"] for row in board.ratings if row["system"] not in costs]:
                notes.append(f"No cost is known for {list_of(unknown)}.")
            axes.set_title(textwrap.fill(drawable(" ".join(notes)), 110), loc="left", fontsize=7, color="0.3")
            panel.suptitle(drawable(board.title), x=0.01, ha="left", fontsize=10)
            axes.spines[["top", "right"]].set_visible(False)
        if note:
            figure.supxlabel(note, fontsize=7, color="0.3")
    return figure


def draw_preview(title: str, board: Leaderboard) -> Figure:
    """The picture for a link to a publication, 1200 by 630 pixels: the top of its first board."""
    rows = [row for row in board.ratings if row["pool"] == 1][:MOST_IN_PREVIEW]
    with styled():
        figure = ShownFigure(figsize=(6, 3.15), layout="constrained")
        figure.get_layout_engine().set(w_pad=0.15, h_pad=0.08)  # type: ignore[union-attr, call-arg]
        axes, colours = figure.subplots(), colours_of(row["system"] for row in rows)
        for position, row in enumerate(rows):
            draw_interval(
                axes, position, row, "rating", is_filled=not row["provisional"], colour=colours[row["system"]]
            )
        dress(axes, [drawable(row["system"][-45:]) for row in rows], board.centre)
        figure.suptitle(
            textwrap.fill(drawable(title), 55, max_lines=2, placeholder="…"), fontsize=12, fontweight="bold"
        )
        axes.set_xlabel(drawable(f"{board.title}: ratings with 95% intervals"), fontsize=8, loc="right")
    return figure


def _fit_costs(axes: Axes, costs: list[float]) -> None:
    """Set the axis of costs, with room for the names on the right."""
    least, most = min(costs), max(costs)
    if least > 0 and most > _WIDEST_LINEAR * least:
        axes.set(xscale="log", xlim=(least / 2, most * (most / least) ** 0.35))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(min(0, 1.1 * least), max(0, 1.4 * most) or 1)


def _left_out(count: int, noun: str) -> str:
    return f" The first {MOST_PANELS} of {count:,} {noun} are drawn." if count > MOST_PANELS else ""
