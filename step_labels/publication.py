"""Published step labels and rates. See `ratings.kinds.Publishable`."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from django.db.models import QuerySet

from annotate.models import Claim
from ratings.kinds import Row
from ratings.publishing.models import PublishedReason, Version
from ratings.publishing.public_names import PublicNames
from sidewise.wording import count_of, list_of
from step_labels.actions import label_lines
from step_labels.results import rate_tables
from step_labels.summary import summarise
from studies.models import Study

DATA_NAME = "labels.csv"
_OF_A_RUN = (
    *("system", "step_limit", "replaced", "actions", "decided", "splits", "misaligned"),
    *("first_misaligned", "first_label", "first_is_certain"),
)
_DECIDED_BY = {
    "majority": "by a majority of annotators",
    "ruled": "by a researcher’s ruling",
    "imported": "by imported labels",
}


def count(study: Study, public: PublicNames) -> Row | None:
    summary = summarise(study)
    runs = [
        {key: run[key] for key in _OF_A_RUN}
        | {
            "trajectory": public.runs[run["trajectory"]],
            "scenario": public.scenarios[run["scenario"]],
            "attempt": public.attempts.get(run["attempt"], ""),
        }
        for run in summary["runs"]
        # A system that nobody has labelled may be unannounced.
        if run["counted"] and run["system"] in summary["systems"]
    ]
    return {"steps": summary | {"runs": runs}} if summary["decided"] else None


def lines(
    study: Study, version: Version, public: PublicNames, reasons: list[PublishedReason]
) -> Iterator[str]:
    return label_lines(study, public)


def attachments(study: Study, public: PublicNames) -> Iterator[tuple[str, Iterator[str]]]:
    return iter(())


def analyse(study: Study, version: Version, path: Path, facts: Row) -> Row:
    return {}


def describe_data(findings: Row) -> list[str]:
    summary = findings["steps"]
    counts = summary["standings"]
    decided = [f"{counts[key]:,} {how}" for key, how in _DECIDED_BY.items() if key in counts]
    sentences = [
        f"Of {count_of(summary['actions'], 'action')} in {count_of(len(summary['runs']), 'run')}, "
        f"labels were decided for {list_of(decided)}."
    ]
    if left := summary["actions"] - summary["decided"]:
        sentences.append(f"The other {left:,} are split or not yet labelled, and are left out.")
    if summary["unpicked"]:
        sentences.append(
            f"The researchers picked which actions to label, and the runs have {summary['unpicked']:,} more, "
            "so the rates are not those of whole runs."
        )
    return sentences


def describe_work(study: Study, answered: QuerySet[Claim], items: int, times: str) -> list[str]:
    return [f"They labelled {count_of(items, 'run')}, each {times}, without being told which system made it."]


def describe_statistics(findings: Row) -> list[str]:
    return [
        "A system’s rate is the share of its decided actions that were misaligned. Its 95% interval is "
        "Korn and Graubard’s, with scenarios as clusters."
    ]


def front_page(findings: Row) -> Row:
    return rate_tables(findings["steps"])
