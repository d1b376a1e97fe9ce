"""A leaderboard for each dimension of the rubric, on which the higher score wins."""

from __future__ import annotations

import numpy as np
import pandas as pd

from sidewise.formats.judgments.columns import RATED_COLUMNS
from sidewise.reports.boards import draft_board
from sidewise.reports.claims import settle
from sidewise.reports.explanations import Part
from sidewise.stats.rows import Row


def measure(part: Part) -> list[Row]:
    drafts = [
        draft_board(judged_on(part.frame, name), part.slice | {"dimension": name}, part.terms)
        for name in part.dimensions
    ]
    return [part.keep(board) for board in settle(drafts, copies=lambda _: part.parts) if board.ratings]


def judged_on(frame: pd.DataFrame, dimension: str) -> pd.DataFrame:
    """The judgments as if the higher score on this dimension had won."""
    difference = (frame[f"a_{dimension}"] - frame[f"b_{dimension}"]).to_numpy(float)
    scored = ~np.isnan(difference)
    winners = pd.Categorical.from_codes(
        np.sign(difference[scored]).astype(int) + 1, pd.Index(["b", "tie", "a"])
    )
    return frame.filter(RATED_COLUMNS)[scored].assign(winner=winners)
