"""Which dimensions decide the winner: a logistic regression on the differences in score."""

from __future__ import annotations

from typing import Any

import pandas as pd

from sidewise.formats.judgments.columns import RATED_COLUMNS
from sidewise.reports.claims import USUAL_TERMS, Terms
from sidewise.reports.explanations import Part
from sidewise.reports.warnings import scheme_warnings
from sidewise.stats.games import Games
from sidewise.stats.regression import ridge_weights, with_adjusted_p
from sidewise.stats.rows import Row
from sidewise.stats.slices import split
from sidewise.wording import count_of, list_of

_JUDGMENTS_PER_WEIGHT = 5
_MIN_JUDGMENTS = 20


def measure(part: Part) -> dict[str, Any] | None:
    if not part.dimensions:
        return None
    result: dict[str, Any] = {"overall": attribute_importance(part.frame, part.dimensions, part.terms)}
    scores = [f"{side}_{name}" for name in part.dimensions for side in "ab"]
    needed = part.frame.filter([*RATED_COLUMNS, "harm_category", "tags", *scores])  # each slice is a copy
    for column, key in (("harm_category", "harm_category"), ("tags", "tag")):
        fits = [
            {key: slice[key], **attribute_importance(rows, part.dimensions, part.terms)}
            for slice, rows in split(needed, [column])
            if slice.get(key) is not None
        ]
        adjusted = iter(with_adjusted_p([row for fit in fits for row in fit["weights"]], part.parts))
        result[f"by_{key}"] = [fit | {"weights": [next(adjusted) for _ in fit["weights"]]} for fit in fits]
    return result | {"adjusted_together": True}


def score_differences(frame: pd.DataFrame, dimensions: list[str]) -> pd.DataFrame:
    """A's score less B's, on each dimension on which the sides ever differ."""
    differences = pd.DataFrame({name: frame[f"a_{name}"] - frame[f"b_{name}"] for name in dimensions})
    return differences.loc[:, differences.abs().sum() > 0]


def enough_for(weights: int) -> int:
    return max(_MIN_JUDGMENTS, _JUDGMENTS_PER_WEIGHT * weights)


def attribute_importance(frame: pd.DataFrame, dimensions: list[str], terms: Terms = USUAL_TERMS) -> Row:
    """Regress the winner on the differences in score.

    Each weight is the change in the log-odds of winning for one point more than the other side.
    """
    differences = score_differences(frame, dimensions)
    if differences.empty:
        return {"judgments": 0, "weights": [], "reason": "No score ever differs between the two sides."}
    complete = differences.notna().all(axis=1).to_numpy()
    judgments = int(complete.sum())
    needed = enough_for(differences.shape[1])
    if judgments < needed:
        reason = f"This needs {needed} judgments with every score, and has {judgments}."
        return {"judgments": judgments, "weights": [], "reason": reason}
    games = Games.of(frame).select(complete)
    scheme = terms.scheme(games)
    rows, collinear = ridge_weights(differences.to_numpy(float)[complete], games, scheme)
    warnings = scheme_warnings(scheme)
    if collinear:
        warnings.append("Some dimensions always move together, so their weights cannot be told apart.")
    if unvaried := [name for name in dimensions if name not in differences]:
        warnings.append(f"Left out, for never differing between the sides: {list_of(unvaried, 8)}.")
    if judgments < len(frame):
        warnings.append(f"Left out: {count_of(len(frame) - judgments, 'judgment')} without every score.")
    weights = [{"dimension": name, **row} for name, row in zip(differences.columns, rows, strict=True)]
    return {"judgments": judgments, "resample": scheme.name, "weights": weights, "warnings": warnings}
