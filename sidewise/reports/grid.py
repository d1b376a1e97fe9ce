"""A study's boards by step limit and harm category. `...` stands for all of either."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sidewise.reports.scales import has_several_pools, shared_note, side_by_side
from sidewise.wording import interaction_note

Board = dict[str, Any]
MOST_FIGURE_ROWS = 1_000


@dataclass(frozen=True)
class Grid:
    cells: dict[tuple[Any, Any], Board]  # by category and step limit
    categories: list[Any]
    limits: list[Any]
    systems: list[str]

    @classmethod
    def of(cls, boards: Sequence[Board]) -> Grid | None:
        """None unless they are sliced by those two alone."""
        if not boards or any(set(board["slice"]) - {"step_limit", "harm_category"} for board in boards):
            return None
        cells = {
            (place(each, "harm_category"), place(each, "step_limit")): each
            for each in side_by_side(without_repeats(boards))
        }
        categories, limits = (list(dict.fromkeys(key[side] for key in cells)) for side in (0, 1))
        fullest = sorted(cells.values(), key=lambda board: -board["judgments"])
        systems = list(dict.fromkeys(row["system"] for board in fullest for row in board["ratings"]))
        return cls(cells, categories, limits, systems)

    @property
    def first(self) -> Board:
        return next(iter(self.cells.values()))

    @property
    def caption(self) -> str:
        marks = [mark for mark in ("simulated", "interim") if self.first.get(mark)]
        rows = [row for board in self.cells.values() for row in board["ratings"]]
        sentences = [
            "Ratings with 95% intervals" + (f" ({', '.join(marks)})." if marks else "."),
            shared_note(list(self.cells.values())),
            family_note(list(self.cells.values())),
        ]
        if any("scenarios" in row for row in rows):
            sentences.append("A system that lacks many of a board's scenarios has no rank there.")
        if any(row["provisional"] for row in rows):
            sentences.append("A hollow dot or a star marks a provisional rating.")
        if any(has_several_pools(board["ratings"]) for board in self.cells.values()):
            sentences.append("Some boards have several pools, which cannot be compared.")
        return " ".join(sentences)


def family_note(boards: Sequence[Board]) -> str:
    """On boards by category that stand side by side. Earlier releases published them unadjusted."""
    methods = [each["method"] for each in boards if "harm_category" in each["slice"] and each["ratings"]]
    if not methods or "family" not in methods[0]:
        return "Each cell is a board of its own, and those by category are exploratory."
    adjusted = "Each cell is a board of its own, and the p-values of those by category are adjusted together."
    return f"{adjusted} {interaction_note(methods[0])}".rstrip()


def without_repeats(boards: Sequence[Board]) -> list[Board]:
    """With one step limit, the pooled boards only repeat its own."""
    limits = {place(board, "step_limit") for board in boards}
    one_limit = len(limits) == 2 and ... in limits
    return [board for board in boards if not one_limit or "step_limit" in board["slice"]]


def place(board: Board, column: str) -> Any:
    return board["slice"].get(column, ...)


def limit_label(limit: Any, *, pooled: bool = True) -> str:
    if limit is ...:
        return "Step limits pooled" if pooled else "All judgments"
    return "No step limit" if limit is None else f"{limit} steps"


def category_label(category: Any) -> str:
    return "All categories" if category is ... else category or "No category"
