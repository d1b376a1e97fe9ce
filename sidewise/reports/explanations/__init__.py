"""Why one system wins. Each module here is one statistic, and is found by being here.

It has `measure(part)`, whose plain values go into each slice of the analysis under the module's name. If they
are a dictionary with a `summary`, or a `reason` why there is none, that sentence is also printed.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from sidewise.formats.judgments.columns import find_dimensions
from sidewise.reports.boards import draft_controlled
from sidewise.reports.claims import USUAL_TERMS, Terms, settle
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.contrasts import compare_step_limits
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.stats.slices import by_step_limit, pools_step_limits, split

# Turns a board into plain values. Gaps grow with the square of the systems, so a caller may put them aside.
Keep = Callable[[Leaderboard], dict[str, Any]]
_CONTROLLED_BOARDS = 2  # for length, and for style


@dataclass(frozen=True, slots=True)
class Part:
    """The judgments of one step limit, and the terms on which anything may be claimed of them."""

    frame: pd.DataFrame  # in the columns that sidewise.formats.judgments describes
    slice: dict[str, Any] = field(default_factory=dict)
    terms: Terms = USUAL_TERMS
    parts: int = 1  # how many are analysed. A family of tests has its level over all of them.
    keep: Keep = Leaderboard.to_dict

    @property
    def dimensions(self) -> list[str]:
        """The dimensions that have scores."""
        return [name for name in find_dimensions(self.frame.columns) if self.frame[f"a_{name}"].notna().any()]

    def controlled_board(self, frame: pd.DataFrame, names: Sequence[str]) -> dict[str, Any] | None:
        """Fit a board that is controlled for some columns.

        Nobody planned it, so it is held to the level of one among all the boards of the analysis.
        """
        boards = self.parts * (len(set(self.dimensions) - set(names)) + _CONTROLLED_BOARDS)
        (board,) = settle([draft_controlled(frame, names, self.slice, self.terms)], copies=lambda _: boards)
        return self.keep(board) if board.ratings else None


def split_parts(
    frame: pd.DataFrame, terms: Terms, *, pool_step_limits: bool = False, keep: Keep = Leaderboard.to_dict
) -> Iterator[Part]:
    limits = [] if pool_step_limits else by_step_limit(frame)
    count = frame["step_limit"].nunique(dropna=False) if limits else 1
    for slice, rows in split(frame, limits):
        yield Part(rows, slice, replace(terms, look=terms.look_at(slice), anchor=None), count, keep)


def analyse(
    frame: pd.DataFrame, terms: Terms, *, pool_step_limits: bool = False, keep: Keep = Leaderboard.to_dict
) -> dict[str, Any]:
    """Analyse each step limit of a canonical frame. docs/reference/results.md describes the result."""
    statistics = {
        each.name: importlib.import_module(f"{__name__}.{each.name}")
        for each in pkgutil.iter_modules(__path__)
    }

    def analyse_part(part: Part) -> dict[str, Any]:
        found = {name: statistic.measure(part) for name, statistic in statistics.items()}
        return {
            "slice": part.slice,
            "pooled": pools_step_limits(part.frame),
            "judgments": len(part.frame),
            **found,
        }

    slices = list(map(analyse_part, split_parts(frame, terms, pool_step_limits=pool_step_limits, keep=keep)))
    # A context is the same at every step limit, so its test uses them all.
    whole = Part(frame, {}, terms)
    return {
        "dimensions": whole.dimensions,
        "slices": slices,
        "contrasts": slices[0]["contrasts"] if len(slices) == 1 else statistics["contrasts"].measure(whole),
        "step_limit_gaps": compare_step_limits(frame, terms.method.resample, terms.look),
    }


def advantage(effect: dict[str, Any], of_what: str) -> str:
    """A sentence on a term that was added to the ratings. `of_what` names the side that it favours."""
    low, high = sorted(round(effect[end] * (1 if effect["logit"] >= 0 else -1)) for end in ("low", "high"))
    doubt = "" if effect["p"] < SIGNIFICANCE else ", which could be chance"
    points = abs(effect["points"])
    return f"{of_what} has an advantage of {points:.0f} points, 95% interval {low} to {high}{doubt}."
