"""Attribute importance and its contrasts, laid out for templates/ratings/."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ratings.plots import plot
from sidewise.reports.contexts import context_labels, context_of
from sidewise.stats.scale import SIGNIFICANCE

Row = dict[str, Any]
MOST_CONTRASTS = 12


def importance_tables(importance: Row, name_of: Callable[[str], str]) -> Row:
    def drawn(fit: Row, title: str) -> Row:
        rows = [{**row, "name": name_of(row["dimension"])} for row in marked(fit["weights"])]
        warnings = [
            re.sub(r"\b[a-z]+(_[a-z0-9]+)+", lambda key: name_of(key[0]).lower(), each)
            for each in fit.get("warnings", [])
        ]
        return {**fit, "warnings": warnings, "title": title, "plot": plot(rows, "weight", 0)}

    return {
        "overall": drawn(importance["overall"], "Overall"),
        "adjusted_together": "adjusted_together" in importance,  # earlier releases published them unadjusted
        "groups": [
            (heading, [drawn(fit, fit[key]) for fit in importance[f"by_{key}"]])
            for heading, key in (("By harm category", "harm_category"), ("By tag", "tag"))
        ],
    }


def marked(rows: list[Row]) -> list[Row]:
    return [{**row, "significant": row["p_adjusted"] < SIGNIFICANCE} for row in rows]


def contrast_rows(contrasts: list[Row], name_of: Callable[[str], str]) -> Row:
    labels = context_labels(map(context_of, contrasts))
    tests: dict[tuple[str, float], Row] = {}
    for row in contrasts:  # contexts that divide the judgments alike share a test, which is shown once
        tests.setdefault((row["dimension"], row["p"]), row)
    rows = [
        row | {"name": name_of(row["dimension"]), "context": labels[context_of(row)]}
        for row in marked(list(tests.values())[:MOST_CONTRASTS])
    ]
    return plot(rows, "difference", 0) | {"tested": len(tests)}
