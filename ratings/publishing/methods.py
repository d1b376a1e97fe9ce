"""A publication's methods paragraph, from what the study really did."""

from __future__ import annotations

from typing import Any

from django.db.models import Count

from annotate.models import Claim, Purpose
from annotate.services import all_services
from ratings.publishing.kinds import publication_of
from sidewise.wording import count_of, list_of
from studies.models import Study

_CHECKS = {
    Purpose.PRACTICE: "practice",
    Purpose.GOLD: "gold items",
    Purpose.ATTENTION: "attention checks",
    Purpose.REPEAT: "repeats",
}


def describe_methods(study: Study, findings: dict[str, Any], collection: list[str]) -> str:
    part = publication_of(study.kind)
    sentences = ["This study’s answers are simulated, wholly or in part."] if study.simulated else []
    sentences += [*part.describe_data(findings), *collection, _exclusions(findings["exclusions"])]
    sentences += part.describe_statistics(findings)
    if findings["interim"]:
        sentences.append("The study was still collecting, so these results are interim.")
    return " ".join([*sentences, f"The study ran on Sidewise {findings['software']}."])


def describe_collection(study: Study, findings: dict[str, Any]) -> list[str]:
    """Call it in the snapshot that the rows are read in, or its counts will be of a later moment."""
    if not findings["collected_here"]:
        return []
    answered = study.claims.filter(status__in=Claim.ANSWERED)
    ordinary = answered.filter(purpose=Purpose.ORDINARY, status=Claim.Status.JUDGED)
    if findings.get("awaiting_a_look"):
        ordinary = ordinary.filter(judgment__in_look=True)
    kinds = set(ordinary.values_list("annotator__channel__kind", flat=True).distinct()) - {None}
    through = [each.phrase or each.label for kind, each in all_services().items() if kind in kinds]
    times = [count for _, count in ordinary.values_list("pair").annotate(Count("pk"))]
    least, most = min(times), max(times)
    span = (
        f"{least} to {most} times" if least < most else {1: "once", 2: "twice"}.get(most, f"{most:,} times")
    )
    sentences = [f"Annotators came through {list_of(through, 5)}."] if through and not study.simulated else []
    if study.annotators.exclude(quiz_scores=[]).exists():
        sentences.append(f"A screening quiz turned away {findings['exclusions']['screened_out']:,}.")
    sentences += publication_of(study.kind).describe_work(study, ordinary, len(times), span)
    used = set(answered.values_list("purpose", flat=True).distinct())
    if checks := [name for purpose, name in _CHECKS.items() if purpose in used]:
        sentences.append(f"They were also given {list_of(checks, 4)}, which are not in the results.")
    if findings["skips"]:
        sentences.append(f"They skipped {count_of(findings['skips'], 'item')}.")
    return sentences


def _exclusions(counts: dict[str, int]) -> str:
    excluded = "who was excluded" if counts["by_researchers"] == 1 else "who were excluded"
    ways = [
        f"{count_of(counts[key], 'annotator')} {how}"
        for key, how in (("by_researchers", excluded), ("withdrew", "who withdrew"))
        if counts[key]
    ]
    return (
        f"Left out: {count_of(counts['answers'], 'answer')} from {list_of(ways)}."
        if ways
        else "Nobody was excluded."
    )
