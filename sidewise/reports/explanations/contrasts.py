"""Which dimensions count for more in one tag or harm category than elsewhere."""

from __future__ import annotations

import numpy as np

from sidewise.reports.claims import MOST_CONTEXTS
from sidewise.reports.explanations import Part
from sidewise.reports.explanations.importance import enough_for, score_differences
from sidewise.stats.contrasts import weight_differences
from sidewise.stats.games import Games
from sidewise.stats.regression import with_adjusted_p
from sidewise.stats.rows import Row
from sidewise.stats.slices import split


def measure(part: Part) -> list[Row]:
    differences = score_differences(part.frame, part.dimensions)
    complete = differences.notna().all(axis=1).to_numpy()
    if differences.empty or not complete.any():
        return []
    games, values = Games.of(part.frame).select(complete), differences.to_numpy(float)[complete]
    described = part.frame.filter(["harm_category", "tags"]).assign(row=np.arange(len(complete)))
    contexts = [
        (kind, name, np.isin(np.flatnonzero(complete), rows["row"]))
        for column in ("tags", "harm_category")
        for slice, rows in split(described, [column])
        for kind, name in slice.items()
        if name is not None
    ]
    needed = enough_for(differences.shape[1])
    contexts = [each for each in contexts if needed <= each[2].sum() <= len(values) - needed]
    contexts = sorted(contexts, key=lambda each: -each[2].sum())[:MOST_CONTEXTS]
    tests: dict[bytes, list[Row]] = {}
    for *_, inside in contexts:
        if (key := _division(inside)) not in tests:
            tests[key] = weight_differences(values, inside == inside[0], games, part.terms.scheme(games))
    adjusted = iter(with_adjusted_p([row for own in tests.values() for row in own]))
    tests = {key: [next(adjusted) for _ in own] for key, own in tests.items()}
    rows = [
        {"context": name, "kind": kind, "dimension": dimension, "judgments": int(inside.sum())}
        | (row if inside[0] else _from_outside(row))
        for kind, name, inside in contexts
        for dimension, row in zip(differences.columns, tests[_division(inside)], strict=False)
    ]
    return sorted(rows, key=lambda row: (row["p"], -row["difference"]))


def _division(inside: np.ndarray) -> bytes:
    """Urgent against routine and routine against urgent are one test, which is adjusted for once."""
    return np.packbits(inside == inside[0]).tobytes()


def _from_outside(row: Row) -> Row:
    return row | {"difference": -row["difference"], "low": -row["high"], "high": -row["low"]}
