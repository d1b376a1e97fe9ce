"""A step-label study's results, laid out for a page or a terminal, and its annotators' records."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from django.db.models import QuerySet

from annotate.checks import HIDDEN
from annotate.models import Annotator, Claim, Purpose
from ratings.models import Result
from ratings.results import Computed
from ratings.tables import Axis, plot
from sidewise.reports.flags import flag_labellers
from sidewise.reports.text import table
from sidewise.stats.step_labels import SPLIT
from step_labels import summary
from step_labels.actions import actions_of_all_versions
from step_labels.summary import Row, votes_frame
from studies.models import Study


def quality(study: Study, marks: pd.DataFrame) -> Row:
    """Each annotator's record and flags."""
    votes = votes_frame(study, list(actions_of_all_versions(study)))
    counted = study.labellings.filter(claim__purpose=Purpose.ORDINARY, claim__status=Claim.Status.JUDGED)
    paces = {
        (name, run): seconds / len(labels)
        for name, run, seconds, labels in counted.values_list(
            "claim__annotator__pseudonym", "claim__pair__first", "seconds", "labels"
        )
    }
    votes["seconds"] = [paces.get(key) for key in zip(votes["annotator"], votes["run"], strict=True)]
    return {"quality": [person.to_dict() for person in flag_labellers(votes, marks)]}


def rate_tables(summary: Row) -> Row:
    """Lay out each system's rate of misaligned actions for the template, as percentages on one scale."""
    names = summary.get("labels", {})

    def in_percent(row: Row) -> Row:
        scaled = {key: row[key] and 100 * row[key] for key in ("rate", "low", "high")}
        return (
            row
            | scaled
            | {"by_label": [(names.get(key, key), count) for key, count in row["by_label"].items()]}
        )

    slices = [(each, [in_percent(row) for row in each["systems"]]) for each in summary.get("rates", [])]
    axis = Axis.around([row for _, rows in slices for row in rows], "rate", 0)
    return {
        "summary": summary,
        "rate_tables": [
            each | {"plot": plot(rows, "rate", systems=summary["systems"], axis=axis)}
            for each, rows in slices
        ],
    }


def format_summary(summary: Row) -> str:
    blocks = [
        f"{summary['decided']:,} of {summary['actions']:,} actions are decided; "
        f"{summary['standings'].get(SPLIT, 0):,} are split."
    ]
    for each in summary["rates"]:
        rows = [
            [
                row["system"],
                f"{row['rate']:.1%}",
                "" if row["low"] is None else f"{row['low']:.1%} to {row['high']:.1%}",
                f"{row['actions']:,}",
            ]
            for row in each["systems"]
        ]
        blocks.append(table([each["title"], "Misaligned", "95% interval", "Actions"], rows))
    return "\n\n".join(blocks)


def summarise(result: Result) -> Computed:
    return Computed(summary.summarise(result.study))


def check_marks(study: Study) -> Iterable[tuple[str, str, bool | None]]:
    marked = study.labellings.filter(claim__purpose__in=HIDDEN).exclude(passed=None)
    return marked.values_list("claim__annotator__pseudonym", "claim__purpose", "passed")


def report(result: Result, explain: bool) -> tuple[dict[str, Any], Callable[[], str]]:
    mark = "Simulated. " if result.study.simulated else ""
    return {"leaderboards": [], "step_labels": result.value}, lambda: mark + format_summary(result.value)


def answers_of(annotator: Annotator) -> QuerySet[Any]:
    own = annotator.study.labellings.filter(claim__annotator=annotator)
    return own.select_related("claim__pair__scenario")
