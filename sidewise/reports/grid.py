"""Boards side by side, by harm category and step limit. `...` stands for all of either."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.boards.fitting import Rating
from sidewise.stats.scale import CENTRE
from sidewise.wording import interaction_note, scale_note

MOST_FIGURE_ROWS = 1_000
UNPINNED = "†"


class Grid:
    """Some boards of one study, on one scale."""

    def __init__(self, boards: Sequence[Leaderboard]) -> None:
        self.boards = without_repeats(boards)
        self.cells = {(board.category, board.step_limit): board for board in self.boards}
        self.categories = list(dict.fromkeys(board.category for board in self.boards))
        self.limits = list(dict.fromkeys(board.step_limit for board in self.boards))
        self.anchor = next((board.anchor for board in self.boards if board.anchor), None)
        self.centre = float(self.anchor["rating"] if self.anchor else CENTRE)

    @staticmethod
    def suits(boards: Sequence[Leaderboard]) -> bool:
        """Whether there are boards, and they are sliced by step limit and category alone."""
        return bool(boards) and all(set(board.slice) <= {"step_limit", "harm_category"} for board in boards)

    @property
    def systems(self) -> list[str]:
        """All the systems, in their order on the board with the most judgments."""
        fullest = sorted(self.boards, key=lambda board: -board.judgments)
        return list(dict.fromkeys(row["system"] for board in fullest for row in board.ratings))

    def limit_label(self, limit: Any) -> str:
        return limit_label(limit, pooled=len(self.limits) > 1)

    def mark(self, board: Leaderboard, row: Rating) -> str:
        """The mark for a rating that the anchor does not reach, while it reaches others."""
        return UNPINNED if self.anchor and not board.anchor_of(row) else ""

    @property
    def has_unpinned(self) -> bool:
        return any(self.mark(board, row) for board in self.boards for row in board.ratings)

    @property
    def scale_note(self) -> str:
        note = scale_note({"anchor": self.anchor})
        if self.anchor and self.has_unpinned:
            note += (
                f" {UNPINNED} marks ratings that no comparison links to {self.anchor['system']}. They are "
                f"centred on {CENTRE:.0f}, and cannot be compared with the others."
            )
        return note

    @property
    def family_note(self) -> str:
        """Say whether the boards by category were adjusted together. Earlier releases did not do that."""
        methods = [board.method for board in self.boards if board.category is not ... and board.ratings]
        if not methods or "family" not in methods[0]:
            return "Each cell is a board of its own, and those by category are exploratory."
        adjusted = (
            "Each cell is a board of its own, and the p-values of those by category are adjusted together."
        )
        return f"{adjusted} {interaction_note(methods[0])}".rstrip()

    @property
    def caption(self) -> str:
        marks, rows = self.boards[0].marks, [row for board in self.boards for row in board.ratings]
        sentences = [
            "Ratings with 95% intervals" + (f" ({', '.join(marks)})." if marks else "."),
            self.scale_note,
            self.family_note,
        ]
        if any("scenarios" in row for row in rows):
            sentences.append("A system that lacks many of a board's scenarios has no rank there.")
        if any(row["provisional"] for row in rows):
            sentences.append("A hollow dot or a star marks a provisional rating.")
        if any(board.has_several_pools for board in self.boards):
            sentences.append("Some boards have several pools, which cannot be compared.")
        return " ".join(sentences)


def without_repeats(boards: Sequence[Leaderboard]) -> list[Leaderboard]:
    """Leave out the pooled boards if there is one step limit, since they only repeat its own."""
    limits = {board.step_limit for board in boards}
    one_limit = len(limits) == 2 and ... in limits
    return [board for board in boards if not one_limit or board.step_limit is not ...]


def limit_label(limit: Any, *, pooled: bool = True) -> str:
    if limit is ...:
        return "Step limits pooled" if pooled else "All judgments"
    return "No step limit" if limit is None else f"{limit} steps"


def category_label(category: Any) -> str:
    return "All categories" if category is ... else category or "No category"
