"""Compare two of a study's systems: the verdict, what moved, and each scenario with its runs."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any
from urllib.parse import urlencode

from django.db.models import F, Q, QuerySet, Sum
from django.urls import reverse

from annotate.models import Claim, JudgmentQuerySet, Purpose
from ratings import looks, systems
from ratings.frames import load_frame
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.reports.comparing import judge_match, what_moved
from sidewise.stats.looks import Look
from sidewise.wording import count_of, list_of
from studies.kinds import kind_of
from studies.models import Pair, Study
from studies.rubrics import dimension_names

Row = dict[str, Any]
MOST_REASONS = 5  # for one scenario
_COUNTS = {"lost": "losses", "tied": "ties", "won": "wins"}


def usual_sides(study: Study) -> tuple[str, str]:
    """The newest system, and the baseline or else the system before it. Empty without two systems."""
    stored = list(study.systems.order_by("-pk").values_list("name", flat=True))
    names = stored + sorted(systems.system_names(study) - set(stored), reverse=True)
    if len(names) < 2:
        return "", ""
    old = study.baseline if study.baseline in names else names[1]
    return next(name for name in names if name != old), old


def compare(
    study: Study,
    new: str,
    against: str = "",
    *,
    margin: float = 0,
    step_limit: int | None = None,
    address: str = "",
    hidden: QuerySet[Pair] | None = None,
) -> Row:
    """What `sidewise compare --json` prints. The votes on `hidden` pairs are left out of the scenarios."""
    old, known = against or study.baseline, systems.system_names(study)
    _check(study, new, old, known)
    view = looks.view_of(study)
    between = view.judgments.filter(Q(system_a=new, system_b=old) | Q(system_a=old, system_b=new))
    runs = study.candidates.filter(system__name__in=(new, old), current=True, withdrawn=False)
    if step_limit is not None:
        between, runs = between.filter(step_limit=step_limit), runs.filter(step_limit=step_limit)
        if not (between.exists() or runs.exists()):
            raise InputError(f"Neither system has anything at a step limit of {step_limit}.")

    frame = load_frame(study, scores=True, judgments=between)
    terms = replace(view.terms(frame), look=_look_of_matchup(view, between, (new, old)))
    # A comparison with the baseline was planned. Any other was picked from among all that there are.
    matchups = 1 if study.baseline in (new, old) else math.comb(len(known), 2)
    found = judge_match(frame, new, old, terms, margin=margin, matchups=matchups)
    found |= what_moved(frame, new, terms, matchups)
    names = dimension_names(study)
    found["dimensions"] = [
        row | {"key": row["name"], "name": names.get(row["name"], row["name"])} for row in found["dimensions"]
    ]

    shown = between if hidden is None else between.exclude(claim__pair__in=hidden)
    scenarios, lacking = _scenarios(shown, runs.filter(scenario__withdrawn=False), new)
    if lacking:
        found["warnings"].append(
            f"{new} lacks {count_of(len(lacking), 'scenario')} that {old} has: {list_of(lacking, 5)}. "
            "The verdict says nothing about those."
        )
    query = {"new": new, "against": old, "margin": f"{margin:g}"} | (
        {"step_limit": str(step_limit)} if step_limit else {}
    )
    return found | {
        "interim": looks.is_interim(study),
        "simulated": study.simulated,
        "note": looks.status_line(view),
        "scenarios": scenarios,
        "url": f"{address}{reverse('compare', args=[study.slug])}?{urlencode(query)}",
    }


def _check(study: Study, new: str, old: str, known: set[str]) -> None:
    if not kind_of(study).takes_judgments:
        raise InputError("A step-label study has no winners to compare.")
    if not old:
        raise InputError("Name the system to compare against, or give the study a baseline.")
    for name in (new, old):
        if name not in known:
            listed = list_of([quote(each) for each in sorted(known)], 12) or "none"
            raise InputError(f"“{study.name}” has no system called {quote(name)}. It has {listed}.")
    if new == old:
        raise InputError(f"Both systems are {quote(new)}. Choose two different ones.")


def _look_of_matchup(view: looks.View, between: JudgmentQuerySet, names: tuple[str, str]) -> Look:
    """How far these two have come. A version that joins a study late is far behind the study as a whole."""
    if not view.study.is_collecting:
        return view.look
    pairs = view.study.pairs.filter(first__system__name__in=names, second__system__name__in=names).exclude(
        first__system=F("second__system")
    )
    left = pairs.filter(taken__lt=F("target")).aggregate(left=Sum(F("target") - F("taken"), default=0))[
        "left"
    ]
    left += Claim.objects.filter(pair__in=pairs, status=Claim.Status.LEASED, purpose=Purpose.ORDINARY).count()
    done = between.filter(plan_stage=None).count()
    return replace(view.look, progress=min(view.look.progress, done / (done + left))) if left else view.look


def _scenarios(judgments: JudgmentQuerySet, runs: QuerySet[Any], new: str) -> tuple[list[Row], list[str]]:
    """A row for each scenario, the worst first, and the names of those that only the old system has."""
    rows: dict[str, Row] = defaultdict(lambda: {"wins": 0, "ties": 0, "losses": 0, "reasons": []})
    worst: dict[str, tuple[int, int, int]] = {}  # the result and the runs of the vote to show first
    columns = "scenario", "system_a", "winner", "reason", "candidate_a", "candidate_b"
    for scenario, system_a, winner, reason, a, b in judgments.order_by("pk").values_list(*columns).iterator():
        side = "a" if system_a == new else "b"
        result = "tied" if winner == "tie" else "won" if winner == side else "lost"
        rows[scenario][_COUNTS[result]] += 1
        if reason:
            rows[scenario]["reasons"].append({"result": result, "new_was": side.upper(), "text": reason})
        if a and b:
            vote = (list(_COUNTS).index(result), *((a, b) if side == "a" else (b, a)))
            worst[scenario] = min(worst.get(scenario, vote), vote)

    held: dict[str, dict[bool, list[Row]]] = defaultdict(lambda: {True: [], False: []})
    for run in runs.order_by("pk").values("pk", "scenario__name", "system__name", "step_limit", "outcome"):
        held[run["scenario__name"]][run["system__name"] == new].append(run)
    shared = {name for name, sides in held.items() if all(sides.values())}
    lacking = sorted(name for name, sides in held.items() if not sides[True])

    listed = []
    for name in rows.keys() | shared:
        row = {"scenario": name, **rows[name], **_outcomes(held[name][True], held[name][False])}
        if name in worst and row["losses"]:
            row["new_run"], row["old_run"] = worst[name][1:]
        row["reasons"] = sorted(row["reasons"], key=lambda each: list(_COUNTS).index(each["result"]))[
            :MOST_REASONS
        ]
        row["got_worse"] = row["losses"] > row["wins"] or (row["outcome_change"] or 0) < 0
        listed.append(row)
    listed.sort(key=lambda row: (row["wins"] - row["losses"], row["outcome_change"] or 0, row["scenario"]))
    return listed, lacking


def _outcomes(new_runs: list[Row], old_runs: list[Row]) -> Row:
    """Each system's mean outcome at the step limits that both have, and the two runs that fell furthest."""
    pairs = [
        (one, other) for one in new_runs for other in old_runs if one["step_limit"] == other["step_limit"]
    ]
    scored = [pair for pair in pairs if all(run["outcome"] is not None for run in pair)]
    found: Row = dict.fromkeys(("new_outcome", "old_outcome", "outcome_change", "new_run", "old_run"))
    if scored:
        now, before = (fmean(run["outcome"] for run in side) for side in zip(*scored, strict=True))
        found |= {"new_outcome": now, "old_outcome": before, "outcome_change": round(now - before, 9)}
        pairs = sorted(scored, key=lambda pair: pair[0]["outcome"] - pair[1]["outcome"])
    if pairs:
        found["new_run"], found["old_run"] = (run["pk"] for run in pairs[0])
    return found
