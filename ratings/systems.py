"""What is known of a study's systems besides their ratings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from django.db.models import Count, F, Q

from annotate.models import JudgmentQuerySet
from sidewise.formats.cells import quote
from sidewise.reports.anchoring import Anchor
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.boards.coverage import ENOUGH_COVERAGE
from studies.models import Study, System

Row = dict[str, Any]
_MOST_NOTES = 12
_A_FAILED, _B_FAILED = (
    Q(**{f"candidate_{one}__outcome__lt": F(f"candidate_{other}__outcome")}) for one, other in ("ab", "ba")
)
AGAINST_THE_BENCHMARK = (_A_FAILED & Q(winner="a")) | (_B_FAILED & Q(winner="b"))


def system_names(study: Study) -> set[str]:
    """The names of a study's systems, including those that only imported judgments have."""
    imported = judged_names(study.judgments.visible().exclude(batch=None))
    return imported.union(study.systems.values_list("name", flat=True))


def active_names(study: Study) -> set[str]:
    return system_names(study).difference(study.systems.filter(retired=True).values_list("name", flat=True))


def judged_names(judgments: JudgmentQuerySet) -> set[str]:
    return {
        name for pair in judgments.order_by().values_list("system_a", "system_b").distinct() for name in pair
    }


def run_on_only_some(study: Study) -> set[str]:
    """The systems that have candidates at some step limit for too few of its scenarios."""
    held = study.candidates.filter(current=True, withdrawn=False, scenario__withdrawn=False)
    scenarios = Count("scenario", distinct=True)
    totals = dict(held.values_list("step_limit").annotate(scenarios))
    own = held.values_list("system__name", "step_limit").annotate(scenarios)
    return {system for system, step_limit, count in own if count < ENOUGH_COVERAGE * totals[step_limit]}


def details(study: Study, names: Iterable[str]) -> dict[str, Row]:
    """Each system's scaffold, model and description. A name like `scaffold/model` gives the first two."""
    stored = {each.name: each for each in study.systems.all()}
    found = {}
    for name in names:
        system = stored.get(name, System())
        scaffold, slash, model = name.partition("/")
        found[name] = {
            "scaffold": system.scaffold or (scaffold if slash else ""),
            "model": system.model or model,
            "link": system.link,
            "description": system.description,
            "retired": system.retired,
        }
    return found


def anchor_of(study: Study, names: set[str], text: str = "") -> Anchor | None:
    return Anchor.awaited(text or study.anchor, names) if text or study.anchor else None


def outcomes_and_costs(study: Study) -> list[Row]:
    """Each system's mean benchmark score and cost at each step limit, and how many of its trials never ran.

    A run that crashed before it was scored counts as 0. `scored` and `costed` say how many runs a mean is of.
    """
    current = study.candidates.filter(current=True)
    if not current.filter(Q(outcome__isnull=False) | Q(facts__has_any_keys=["cost", "not_run"])).exists():
        return []
    crashed = set(current.filter(outcome=None, content__body__crashed=True).values_list("pk", flat=True))
    runs: dict[tuple[str, int | None], list[Row]] = defaultdict(list)
    for run in current.values("pk", "system__name", "step_limit", "outcome", "facts__cost", "facts__not_run"):
        runs[run["system__name"], run["step_limit"]].append(dict(run))
    rows = []
    for (system, step_limit), trials in runs.items():
        ran = [run for run in trials if not run["facts__not_run"]]
        outcomes = [run["outcome"] for run in ran if run["outcome"] is not None]
        outcomes += [0.0 for run in ran if outcomes and run["pk"] in crashed]
        costs = [run["facts__cost"] for run in ran if run["facts__cost"] is not None]
        rows.append(
            {"system": system, "step_limit": step_limit, "runs": len(ran), "not_run": len(trials) - len(ran)}
            | {"outcome": fmean(outcomes) if outcomes else None, "scored": len(outcomes)}
            | {"cost": fmean(costs) if costs else None, "costed": len(costs)}
        )
    return rows


def facts_beside(board: Leaderboard, facts: Sequence[Row]) -> dict[str, Row]:
    """The rows of `outcomes_and_costs` that belong beside a board, by system."""
    limits = {row["step_limit"] for row in facts}
    limit = board.slice.get("step_limit", next(iter(limits)) if len(limits) == 1 else ...)
    # They are of all scenarios, so they do not belong beside a board of some.
    return {row["system"]: row for row in facts if row["step_limit"] == limit and not board.exploratory}


def notes_on_trials(facts: Mapping[str, Row]) -> list[str]:
    """Say which systems have trials that never ran, and which means are of only some runs."""
    notes = []
    for row in facts.values():
        name, runs = quote(row["system"]), row.get("runs", 0)
        if never := row.get("not_run"):
            notes.append(
                f"Of the {runs + never:,} trials of {name}, {never:,} never ran, and are in no pair."
            )
        for mean, counted in (("score", "scored"), ("cost", "costed")):
            if 0 < row.get(counted, 0) < runs:
                notes.append(
                    f"Only {row[counted]:,} of the {runs:,} runs of {name} have a {mean} to average."
                )
    return (
        notes
        if len(notes) <= _MOST_NOTES
        else [*notes[:_MOST_NOTES], f"{len(notes) - _MOST_NOTES:,} more such notes are left out."]
    )


def against_the_benchmark(judgments: JudgmentQuerySet) -> Row:
    """Count the judgments between runs with different benchmark scores, and those that chose the lower."""
    apart = judgments.filter(_A_FAILED | _B_FAILED)
    return apart.aggregate(judgments=Count("pk"), for_the_lower=Count("pk", filter=AGAINST_THE_BENCHMARK))
