"""What sets and stopping early would save, priced side by side."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from sidewise.stats.planner import Design
from sidewise.stats.power import set_inflation
from sidewise.stats.rows import Row
from sidewise.stats.scale import MAX_SET_SIZE

_WORTH_THE_TROUBLE = 0.95  # of the cost without it

Price = Callable[[float], tuple[float, float]]  # from candidates read, to hours and money


def set_saving(set_size: int) -> float:
    """How many times fewer candidates are read than in pairs, for equal certainty on the same scenarios."""
    return (set_size - 1) / set_inflation(set_size)


def compare_designs(asked: Design, power: float, price: Price) -> list[Row]:
    """The simplest first. One is `recommended`: the cheapest on average, unless a simpler one is close."""
    rows: list[Row] = []
    for set_size in sorted({2, asked.set_size, min(asked.systems, MAX_SET_SIZE)}):
        design = replace(asked, set_size=set_size)
        if not (judgments := design.judgments_for(power)):
            continue
        for stops in (False, True):
            readings = design.readings(design.expected_judgments(judgments) if stops else judgments)
            rows.append(
                {"set_size": set_size, "stops": stops, "looks": asked.looks if stops else 1}
                | {"judgments": judgments, "expected_readings": readings}
                | dict(zip(("hours", "cost"), price(design.readings(judgments)), strict=True))
                | dict(zip(("expected_hours", "expected_cost"), price(readings), strict=True))
            )
    best = rows[0] if rows else {}
    for row in rows:
        if row["expected_readings"] < _WORTH_THE_TROUBLE * best["expected_readings"]:
            best = row
    return [
        row | {"name": design_name(row["set_size"], row["looks"], row["stops"]), "recommended": row is best}
        for row in rows
    ]


def design_name(set_size: int, looks: int, stops: bool) -> str:
    dealt = "pairs" if set_size == 2 else f"sets of {set_size}"
    return (
        f"{dealt}, with {looks} looks" if looks > 1 else f"{dealt}, stopping when decided" if stops else dealt
    )


def recommendation(designs: list[Row], set_size: int, looks: int) -> list[str]:
    best = next((row for row in designs if row["recommended"]), None)
    if best is None or (best["set_size"], best["stops"]) == (set_size, looks > 1):
        return []
    at_most = f" on average, and at most {best['cost']:,.2f}" if best["stops"] else ""
    return [f"Recommended: {best['name']}, which would cost {best['expected_cost']:,.2f}{at_most}."]
