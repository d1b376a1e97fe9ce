"""Pin a board's scale to one system, so that ratings do not slide as others join."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.scale import CENTRE
from sidewise.wording import list_of

_FURTHEST = 100_000


class Anchor(NamedTuple):
    system: str
    rating: float = CENTRE

    @classmethod
    def parse(cls, text: str, systems: Collection[str]) -> Anchor:
        """Read SYSTEM or SYSTEM=RATING, and refuse a system that is not there."""
        if text in systems:
            return cls(text)
        system, _, rating = text.rpartition("=")
        if system not in systems:
            known = list_of([quote(name) for name in sorted(systems)], 8) or "none"
            raise InputError(f"the anchor {quote(text)} is not one of the systems, which are {known}")
        if (value := _rating(rating)) is None:
            span = f"from -{_FURTHEST:,} to {_FURTHEST:,}"
            raise InputError(f"the anchor's rating must be a number {span}, not {quote(rating)}")
        return cls(system, value)

    @classmethod
    def awaited(cls, text: str, systems: Collection[str]) -> Anchor:
        """Read an anchor whose system may have yet to come, or have gone. A board without it says so."""
        system, sign, rating = text.rpartition("=")
        value = _rating(rating) if sign and text not in systems else None
        return cls(text) if value is None else cls(system, value)


def _rating(text: str) -> float | None:
    try:
        return value if abs(value := float(text)) <= _FURTHEST else None
    except ValueError:
        return None


def pin(board: Leaderboard, anchor: Anchor | None) -> None:
    """Move a board's ratings to the anchor's scale. Each then has the interval of its gap to the anchor."""
    if anchor is None or not board.ratings:
        return
    pools = {row["system"]: row["pool"] for row in board.ratings}
    if anchor.system not in pools:
        board.warnings.append(
            f"The anchor, {anchor.system}, is not on this board, which is centred on its mean."
        )
        return
    leads = {anchor.system: (0.0, 0.0, 0.0, 0.0)}
    for gap in board.gaps:
        if gap["b"] == anchor.system:
            leads[gap["a"]] = gap["gap"], gap["low"], gap["high"], gap["se"]
        elif gap["a"] == anchor.system:
            leads[gap["b"]] = -gap["gap"], -gap["high"], -gap["low"], gap["se"]
    for row in board.ratings:
        if row["system"] in leads:
            *ends, row["se"] = leads[row["system"]]
            row["rating"], row["low"], row["high"] = (anchor.rating + each for each in ends)
    board.method["anchor"] = anchor._asdict()
    if board.has_several_pools:
        board.method["anchor"]["pool"] = pools[anchor.system]
