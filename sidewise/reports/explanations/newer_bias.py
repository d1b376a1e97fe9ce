"""Whether the candidate that entered a set later wins more than its system explains."""

from __future__ import annotations

import numpy as np

from sidewise.reports.explanations import Part, advantage
from sidewise.stats.games import Games, shown_pairs
from sidewise.stats.regression import MIN_JUDGMENTS, last_term, with_term
from sidewise.stats.rows import Row


def measure(part: Part) -> Row | None:
    """The advantage of the candidate that entered a set later. None where no set was dealt."""
    frame = shown_pairs(part.frame)
    if "newer" not in frame or (frame := frame[frame["newer"].isin(["a", "b"])]).empty:
        return None
    if len(frame) < MIN_JUDGMENTS:
        return {"reason": f"This needs at least {MIN_JUDGMENTS} pairs shown within sets."}
    games = Games.of(frame)
    regression = with_term(games, np.where(frame["newer"] == "a", 1.0, -1.0))
    if regression is None:
        return {
            "reason": "The systems always entered in one order, so its effect cannot be told from theirs."
        }
    effect = last_term(regression, games, part.terms.scheme(games))
    favoured = "earlier" if effect["logit"] < 0 else "later"
    return effect | {"summary": advantage(effect, f"The candidate that entered its set {favoured}")}
