"""A leaderboard as it is reported: ratings, gaps, rank ranges and a sentence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from sidewise.stats.boards.fitting import GAP_COLUMNS, RATING_COLUMNS, Gap, HeadToHead, Rating
from sidewise.stats.rows import Row
from sidewise.stats.scale import CENTRE, SIGNIFICANCE
from sidewise.wording import annotators_at_hand, count_of, list_of, method_note, scale_note, slice_title

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def html_section(title: str, summary: str, table: pd.DataFrame, notes: Sequence[str], *, digits: int) -> str:
    cells = table.to_html(
        index=False, escape=True, border=0, na_rep="", float_format=f"{{:.{digits}f}}".format
    )
    footer = "".join(f"<p><small>{escape(note)}</small></p>" for note in notes)
    return f"<section><h4>{escape(title)}</h4><p>{escape(summary)}</p>{cells}{footer}</section>"


@dataclass(slots=True, repr=False, kw_only=True)
class Leaderboard:
    """The ratings and gaps of one slice of the judgments.

    Its attributes are the keys of a board in the JSON of `sidewise rate`.
    """

    slice: dict[str, Any]
    judgments: int
    method: dict[str, Any]
    scenarios: int
    annotators: int
    pooled: bool
    exploratory: bool
    simulated: bool = False
    worth: float | None = None  # of an assisted board: the plain variance over its own
    warnings: list[str] = field(default_factory=list)
    ratings: list[Rating] = field(default_factory=list)  # pool by pool, the best first
    gaps: list[Gap] = field(default_factory=list)
    head_to_head: list[HeadToHead] = field(default_factory=list)
    summary: str = "There is nothing to rank yet."
    interim: bool | None = None  # only of a study: whether it is still collecting

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Leaderboard:
        """A board from its JSON."""
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    @property
    def title(self) -> str:
        return slice_title(
            self.slice,
            pooled=self.pooled,
            exploratory=self.exploratory and "family" not in self.method,
            assisted=self.worth is not None,
            interim=bool(self.interim),
            simulated=self.simulated,
        )

    @property
    def step_limit(self) -> Any:
        """Its step limit, or `...` if it is of them all."""
        return self.slice.get("step_limit", ...)

    @property
    def category(self) -> Any:
        """Its harm category, or `...` if it is of them all."""
        return self.slice.get("harm_category", ...)

    @property
    def marks(self) -> list[str]:
        """The words that must stand beside its numbers wherever they are shown."""
        return [mark for mark in ("simulated", "interim") if getattr(self, mark)]

    @property
    def has_several_pools(self) -> bool:
        return bool(self.ratings) and self.ratings[-1]["pool"] > 1

    @property
    def anchor(self) -> Row | None:
        """The system and the rating that its scale is pinned to."""
        anchor = self.method.get("anchor")
        return anchor and {key: anchor[key] for key in ("system", "rating")}

    @property
    def centre(self) -> float:
        """The rating that the others are measured from."""
        return float(self.anchor["rating"] if self.anchor else CENTRE)

    def anchor_of(self, row: Rating) -> Row | None:
        """The anchor that a rating is pinned to. An anchor reaches only its own pool."""
        return self.anchor if self.method.get("anchor", {}).get("pool", 1) == row["pool"] else None

    def summarise(self) -> str:
        """Say in a sentence what its gaps show."""
        unranked = [row for row in self.ratings if "scenarios" in row]
        parts = self._ranking({row["system"] for row in unranked})
        for row in unranked[:2]:
            system = row["system"]
            parts.append(
                f"{system} has only {row['scenarios']:,} of the {self.scenarios:,} scenarios, and no rank"
            )
            own = (
                gap
                for gap in self.gaps
                if system in (gap["a"], gap["b"]) and gap.get("scenarios") == row["scenarios"]
            )
            if clear := next((gap for gap in own if gap["p_adjusted"] < SIGNIFICANCE), None):
                parts.append(f"on those, {self._claim(clear)}")
        if (pools := self.ratings[-1]["pool"]) > 1:
            parts.append(f"the systems of {count_of(pools - 1, 'other pool')} cannot be compared with these")
        sentence = "; ".join(parts)
        if self._whose and self._whose not in sentence:
            sentence = f"for {self._whose}, {sentence}"
        if "dimension" in self.slice:
            sentence = f"on {str(self.slice['dimension']).replace('_', ' ')}, {sentence}"
        if "controlled_for" in self.slice:
            sentence = f"at equal {list_of(self.slice['controlled_for'].split(', '), 9)}, {sentence}"
        if self.worth is not None:
            sentence = f"with a model's assistance, {sentence}"
        if sentence.startswith(("for th", "this annotator", "these ")) or self._is_derived:  # never a name
            sentence = sentence[0].upper() + sentence[1:]
        return sentence + (" (provisional)." if self.ratings[0]["provisional"] else ".")

    def _ranking(self, unranked: set[str]) -> list[str]:
        leader = self.ratings[0]["system"]
        gaps = [gap for gap in self.gaps if gap["a"] not in unranked and gap["b"] not in unranked]
        clear = [gap for gap in gaps if gap["p_adjusted"] < SIGNIFICANCE]
        level = [gap["b"] for gap in gaps if gap["a"] == leader and gap["p_adjusted"] >= SIGNIFICANCE]
        parts = [self._claim(gap) for gap in clear[:1]]
        # Two systems may be apart, and yet both level with a leader whose interval is wide.
        level_set = set(level)
        are_all_level = not any(gap["a"] in level_set and gap["b"] in level_set for gap in clear)
        if level and are_all_level and (len(level) <= 2 or not parts):
            parts.append(f"{list_of([leader, *level])} cannot be told apart yet")
        elif level:
            parts.append(f"{leader} cannot be told apart from {list_of(level, 2)} yet")
        return parts

    @property
    def _is_derived(self) -> bool:
        return bool(self.slice.keys() & {"dimension", "controlled_for"}) or self.worth is not None

    @property
    def _whose(self) -> str:
        return annotators_at_hand(self.method.get("annotators_at_hand", 0))

    def _claim(self, gap: Gap) -> str:
        """Word a clear gap. Only a plain board that speaks for annotators at large says "beats"."""
        size = f"by {gap['gap']:.0f}, 95% interval {gap['low']:.0f} to {gap['high']:.0f}"
        if self._whose:
            verb = "prefers" if self.method["annotators_at_hand"] == 1 else "prefer"
            return f"{self._whose} {verb} {gap['a']} to {gap['b']} {size}"
        verb = "leads" if self._is_derived else "beats"
        return f"{gap['a']} {verb} {gap['b']} {size}"

    def to_dict(self) -> dict[str, Any]:
        """The board as it stands in the JSON."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def to_frame(self) -> pd.DataFrame:
        """One row for each system, best first."""
        return pd.DataFrame(self.ratings, columns=list(RATING_COLUMNS))

    def gaps_frame(self) -> pd.DataFrame:
        """One row for each two systems of one pool."""
        return pd.DataFrame(self.gaps, columns=list(GAP_COLUMNS))

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """An interval plot, as a Matplotlib figure. With a path, it is also written as SVG, PDF or PNG."""
        from sidewise.reports.figures import plot_boards  # Matplotlib is slow to import

        return plot_boards([self], path)

    def __repr__(self) -> str:
        return f"<Leaderboard: {self.title}. {self.summary}>"

    def _repr_html_(self) -> str:
        notes = [f"{method_note(self.method)}. {scale_note(self.method)}", *self.warnings]
        return html_section(self.title, self.summary, self.to_frame(), notes, digits=1)
