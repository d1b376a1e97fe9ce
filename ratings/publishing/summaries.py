"""The tables and figures that sum a version up: all its boards in one, what people prefer, and cost."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ratings.tables import with_facts
from sidewise.reports.analysis import importance_note, weighted_fits
from sidewise.reports.contexts import Context
from sidewise.reports.grid import MOST_FIGURE_ROWS, Grid
from sidewise.reports.tables import Table, grid_table, importance_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Row = dict[str, Any]


class Summaries:
    """Matplotlib is slow to import, so each figure imports it when it is drawn."""

    def __init__(self, findings: Row, boards: list[Row]) -> None:
        self.findings, self.rated = findings, [board for board in boards if board["ratings"]]
        self.dimensions = dict(findings.get("dimensions", ()))
        self.note = importance_note(
            pooled=any(board["pooled"] for board in boards),
            marks=filter(findings.get, ("simulated", "interim")),
        )

    @cached_property
    def fits(self) -> dict[Context, Row]:
        return weighted_fits(self.findings)

    @cached_property
    def costed(self) -> list[Row]:
        return [board for each in self.rated if (board := with_facts(each, self.findings))["has_cost"]]

    @cached_property
    def tables(self) -> dict[str, Callable[[], Table]]:
        found: dict[str, Callable[[], Table]] = {}
        if len(self.rated) > 1 and (grid := Grid.of(self.rated)):
            found["all-boards"] = lambda: grid_table(grid)
        if self.fits:
            found["importance"] = lambda: importance_table(
                self.fits, self.findings["contrasts"], self.dimensions, self.note
            )
        return found

    @cached_property
    def figures(self) -> list[str]:
        rows = sum(len(board["ratings"]) + 5 for board in self.rated)
        drawn = [name for name in self.tables if name != "all-boards" or rows <= MOST_FIGURE_ROWS]
        return drawn + (["cost"] if self.costed else [])

    def draw(self, name: str) -> Figure:
        from sidewise.reports.figures import draw_boards
        from sidewise.reports.summary_figures import draw_cost, draw_importance

        if name == "importance":
            return draw_importance(self.fits, self.dimensions, self.note)
        return draw_cost(self.costed) if name == "cost" else draw_boards(self.rated)
