"""Whether the longer candidate wins more than its system explains, and the ratings at equal length."""

from __future__ import annotations

import numpy as np

from sidewise.reports.explanations import Part, advantage
from sidewise.stats.games import Games
from sidewise.stats.regression import MIN_JUDGMENTS, last_term, with_term
from sidewise.stats.rows import Row


def measure(part: Part) -> Row:
    """The advantage of the longer candidate.

    The effect is per `typical_difference`, the root mean square of the differences in length.
    """
    frame = part.frame
    if "a_length" not in frame or "b_length" not in frame:
        return {"reason": "The data has no lengths."}
    frame = frame[frame["a_length"].notna() & frame["b_length"].notna()]
    if len(frame) < MIN_JUDGMENTS:
        return {"reason": f"This needs at least {MIN_JUDGMENTS} judgments with both lengths."}
    games = Games.of(frame)
    differences = (frame["a_length"] - frame["b_length"]).to_numpy(float)
    typical = float(np.sqrt(np.mean(differences**2)))
    regression = with_term(games, differences / typical) if typical else None
    if regression is None:
        return {
            "reason": "Length varies only with the system, so its effect cannot be told from the system's."
        }
    effect = last_term(regression, games, part.terms.scheme(games))
    favoured = "shorter" if effect["logit"] < 0 else "longer"
    return effect | {
        "summary": advantage(
            effect, f"At a typical difference in length ({typical:,.1f}), the {favoured} candidate"
        ),
        "typical_difference": typical,
        "logit_per_unit": effect["logit"] / typical,
        "board": part.controlled_board(frame, ["length"]),
    }
