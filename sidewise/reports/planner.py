"""The judgments, annotators and money that a study needs to find a gap, and what other designs would save."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.judgments.columns import RATED_COLUMNS
from sidewise.formats.judgments.loading import Columns, WinnerValues, load_judgments
from sidewise.formats.tables import TableSource
from sidewise.reports.leaderboard import html_section
from sidewise.stats.looks import extension_penalty
from sidewise.stats.planner import (
    MIN_JUDGMENTS,
    MOST_PER_PAIR,
    MOST_SCENARIOS,
    Design,
    Noise,
    hours_and_cost,
    measure_noise,
    set_inflation,
)
from sidewise.stats.rows import Row
from sidewise.stats.scale import MAX_LOOKS, MAX_SET_SIZE, MAX_SYSTEMS, POINTS_PER_LOGIT, SIGNIFICANCE
from sidewise.stats.slices import by_step_limit, split
from sidewise.stats.uncertainty import check_seed
from sidewise.wording import count_of, list_of

_WORTHWHILE_SAVING = 0.8

_WORTH_THE_TROUBLE = 0.95  # of the cost without it

Price = Callable[[float], tuple[float, float]]  # from candidates read, to hours and money


@dataclass(slots=True, kw_only=True)
class StudyPlan:
    """What `plan` returns: the judgments, annotators, hours and cost of one leaderboard.

    Its attributes are the keys of the JSON of `sidewise plan`. The sizes are None where these scenarios
    cannot reach the power.
    """

    systems: int
    scenarios: int
    gap: float
    target_power: float
    pairs: int
    pairs_per_annotator: int
    power: float  # at the planned size, or the most that more judgments can give
    reachable: bool
    set_size: int = 2
    looks: int = 1
    judgments: int | None = None  # at most, where there are looks
    expected_judgments: int | None = None
    judgments_per_pair: float | None = None
    annotators: int | None = None
    hours: float | None = None
    cost: float | None = None
    scenarios_needed: int | None = None  # for three judgments a pair to be enough
    from_pilot: list[str] = field(default_factory=list)
    summary: str = ""
    advice: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    curve: list[dict[str, float]] = field(default_factory=list, repr=False)
    designs: list[dict[str, Any]] = field(default_factory=list, repr=False)
    columns: dict[str, str] = field(default_factory=dict)  # of the pilot
    warnings: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        """The JSON of `sidewise plan`."""
        return asdict(self)

    def _repr_html_(self) -> str:
        designs = pd.DataFrame(self.designs).filter(
            ["name", "judgments", "cost", "expected_hours", "expected_cost"]
        )
        return html_section(
            "A study's size", self.summary, designs, [*self.advice, *self.assumptions], digits=1
        )


def plan(
    *,
    systems: int,
    scenarios: int,
    gap: float,
    seconds_per_pair: float = 120,
    hourly_pay: float = 12,
    pilot: TableSource | None = None,
    pairs_per_annotator: int = 20,
    power: float = 0.8,
    fee: float = 0.0,
    scenario_spread: float = 0.7,
    annotator_spread: float = 0.3,
    tie_share: float = 0.0,
    set_size: int = 2,
    looks: int = 1,
    overlap_percent: float = 20,
    extensions: int = 0,
    worth: float = 1.0,
    seed: int = 0,
    columns: Columns = None,
    winner_values: WinnerValues = None,
) -> StudyPlan:
    """Work out the judgments, annotators and money that a study needs to find a gap.

    `gap` is the true one, in rating points. `fee` is the recruiter's share on top of pay, as 0.33. `pilot` is
    a judgments file or a DataFrame, read as `rate` reads one, whose noise replaces what is assumed.
    `worth` is what an assisted board has shown a model's help to be worth, as 1.1. `overlap_percent` is the
    study's. `extensions` counts how often it will have gone on after its end, which makes each gap harder.
    """
    check_seed(seed)
    _check_ranges(
        ("the number of systems", systems, 2, MAX_SYSTEMS),
        ("the number of scenarios", scenarios, 2, MOST_SCENARIOS),
        ("the gap", gap, 1, 800),
        ("the seconds per pair", seconds_per_pair, 0.1, 86_400),
        ("the hourly pay", hourly_pay, 0, 1e9),
        ("the pairs per annotator", pairs_per_annotator, 1, 1_000_000),
        ("the power", power, 0.5, 0.99),
        ("the fee", fee, 0, 2),
        ("the spread by scenario", scenario_spread, 0, 3),
        ("the spread by annotator", annotator_spread, 0, 3),
        ("the share of ties", tie_share, 0, 0.9),
        ("the size of a set", set_size, 2, max(2, min(systems, MAX_SET_SIZE))),
        ("the number of looks", looks, 1, MAX_LOOKS),
        ("the overlap", overlap_percent, 0, 100),
        ("the number of extensions", extensions, 0, 1000),
        ("the worth of assistance", worth, 1, 2),
    )
    read, warnings = None, list[str]()
    if pilot is not None:
        read, warnings = load_judgments(
            pilot, columns=columns, winner_values=winner_values, only=RATED_COLUMNS
        )
    measured, notes = _read_pilot(read.frame, seed) if read else ({}, [])

    def design_for(points: float) -> Design:
        logits = points / POINTS_PER_LOGIT
        noise = Noise.assumed(logits, systems, scenario_spread, annotator_spread, tie_share)
        noise = replace(noise, **measured)
        # More judgments of the same scenarios and annotators are all that assistance stands in for.
        noise = replace(noise, judgment=noise.judgment / worth)
        return Design(
            noise,
            logits,
            systems,
            scenarios,
            pairs_per_annotator,
            set_size,
            looks,
            overlap_percent / 100,
            extensions,
        )

    def price(readings: float) -> tuple[float, float]:
        return hours_and_cost(readings, seconds_per_pair, hourly_pay, fee)

    design = design_for(gap)
    judgments = design.judgments_for(power)
    largest = judgments or design.pairs * MOST_PER_PAIR
    result = StudyPlan(
        systems=systems,
        scenarios=scenarios,
        gap=gap,
        target_power=power,
        pairs=design.pairs,
        pairs_per_annotator=pairs_per_annotator,
        power=design.power(largest),
        reachable=bool(judgments),
        set_size=set_size,
        looks=looks,
        designs=compare_designs(design, power, price),
        scenarios_needed=design.scenarios_for(power),
        from_pilot=list(measured),
        columns=read.columns if read else {},
        warnings=warnings,
    )
    if judgments:
        result.judgments, result.annotators = judgments, design.annotators(judgments)
        result.judgments_per_pair = judgments / design.pairs
        result.hours, result.cost = price(design.readings(judgments))
        result.expected_judgments = round(design.expected_judgments(judgments)) if looks > 1 else judgments
    sizes = {max(MIN_JUDGMENTS, round((judgments or design.pairs * 10) * step / 4)) for step in range(1, 13)}
    result.curve = [{"judgments": size, "power": design.power(size)} for size in sorted(sizes)]
    result.summary, result.advice = _summary(result), _advice(result, design)
    if not judgments:
        wider = (each for each in range(25, 801, 25) if each > gap)
        if within_reach := next((each for each in wider if design_for(each).power_at_three >= power), None):
            result.advice.append(
                f"With these, three judgments a pair can find a gap of {within_reach} points."
            )
    result.advice += recommendation(result.designs, set_size, looks)
    guesses = {
        "scenario": f"strengths vary by {scenario_spread:g} logits between scenarios",
        "annotator": f"strengths vary by {annotator_spread:g} logits between annotators",
        "judgment": f"{tie_share:.0%} of close pairs tie",
    }
    if assumed := [text for unit, text in guesses.items() if unit not in measured]:
        notes.append(f"Assumed, for want of a pilot that shows it: {list_of(assumed)}.")
    if extensions:
        notes.append(
            "The study has ended before, with final results. Going on tests the same gaps again, so they "
            f"are held to {SIGNIFICANCE / extension_penalty(extensions):.2%} in place of 5%, which takes "
            "more judgments. A new study starts afresh."
        )
    result.assumptions = [
        *notes,
        "The gap is the true one, over all scenarios and annotators like yours. The plan is for one "
        "leaderboard: each step limit needs its own judgments.",
        f"A budget has {overlap_percent:g}% of the sampled pairs judged several times, to measure agreement.",
        "The cost is for time spent judging, without instructions or practice"
        + (f", and includes a fee of {fee:.0%}." if fee else ", and without a recruiting service's fee."),
        "Candidates read stand in for time: a set of K is priced as K readings, and a pair as two.",
    ]
    return result


def _check_ranges(*checks: tuple[str, float, float, float]) -> None:
    for name, value, least, most in checks:
        if not least <= value <= most:
            raise InputError(f"{name} must be from {least:,.10g} to {most:,.10g}, not {value}")


def _read_pilot(pilot: pd.DataFrame, seed: int) -> tuple[dict[str, float], list[str]]:
    slice, part = max(split(pilot, by_step_limit(pilot)), key=lambda pair: len(pair[1]))
    measured = measure_noise(part, seed)
    if not measured:
        return {}, [
            "The pilot was not used: it needs 30 judgments between systems that have each won and lost."
        ]
    limit = f" at step limit {slice['step_limit']}" if slice.get("step_limit") else ""
    return measured, [
        f"The variance by {list_of(list(measured))} comes from the pilot's "
        f"{count_of(len(part), 'judgment')}{limit}. A small pilot measures it roughly, so leave some room."
    ]


def _summary(result: StudyPlan) -> str:
    goal = f"a gap of {result.gap:g} points {result.target_power:.0%} of the time"
    if result.judgments is None or result.annotators is None:
        return f"{result.scenarios:,} scenarios cannot find {goal}: power levels off near {result.power:.0%}."
    in_sets = f" in sets of {result.set_size}" if result.set_size > 2 else ""
    early = ""
    if result.looks > 1:
        early = f" With {result.looks} looks, it can expect to stop after {result.expected_judgments:,}."
    return (
        f"To find {goal}, collect {count_of(result.judgments, 'judgment')}{in_sets} from "
        f"{count_of(result.annotators, 'annotator')}: {result.hours:,.1f} hours of judging, "
        f"costing {result.cost:,.2f}.{early}"
    )


def _advice(result: StudyPlan, design: Design) -> list[str]:
    three_each = []
    if result.scenarios_needed and result.scenarios_needed > result.scenarios:
        three_each = [f"With {result.scenarios_needed:,} scenarios, three judgments a pair would be enough."]
    if result.judgments is None or result.judgments_per_pair is None:
        return ["More scenarios would help, and more judgments of these would not.", *three_each]
    if result.judgments_per_pair < 1:
        return [
            f"That is fewer than one judgment for each of the {result.pairs:,} pairs: sample the pairs, over "
            "as many scenarios as you can, and have some judged twice so that agreement can be measured."
        ]
    advice = [f"That is {result.judgments_per_pair:.1f} judgments for each of the {result.pairs:,} pairs."]
    doubled = replace(design, scenarios=2 * result.scenarios).judgments_for(result.target_power)
    if doubled and doubled < _WORTHWHILE_SAVING * result.judgments:
        advice.append(
            f"More scenarios would help more than more judgments: with {2 * result.scenarios:,}, "
            f"{doubled:,} judgments would do."
        )
    return advice + three_each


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
