"""Whether the left side wins more than its system explains."""

from __future__ import annotations

import numpy as np

from sidewise.reports.explanations import Part, advantage
from sidewise.stats.games import Games, shown_pairs
from sidewise.stats.regression import MIN_JUDGMENTS, last_term, with_term
from sidewise.stats.rows import Row


def measure(part: Part) -> Row:
    games = Games.of(shown_pairs(part.frame))
    if len(games) < MIN_JUDGMENTS:
        which = "" if len(games) == len(part.frame) else " of pairs that were shown side by side"
        return {"reason": f"This needs at least {MIN_JUDGMENTS} judgments{which}."}
    regression = with_term(games, np.ones(len(games)))
    if regression is None:
        return {
            "reason": "The systems never changed sides, so a side's advantage cannot be told from theirs."
        }
    effect = last_term(regression, games, part.terms.scheme(games))
    return effect | {
        "summary": advantage(effect, "The right side" if effect["logit"] < 0 else "The left side")
    }
