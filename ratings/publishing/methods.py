"""A publication's methods paragraph, from what the study really did."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from django.db.models import Count, QuerySet

from annotate.models import Claim, Purpose
from annotate.services import SERVICES
from ratings.kinds import Row, publication_of
from ratings.publishing.comparisons import boards_of
from sidewise.reports.analysis import weighted_fits
from sidewise.reports.grid import Grid
from sidewise.stats.looks import WATCHING_FACTOR
from sidewise.stats.scale import MIN_ANNOTATORS
from sidewise.wording import count_of, interaction_note, list_of, share_done
from studies.models import Rubric, Study

_CHECKS = {
    Purpose.PRACTICE: "practice",
    Purpose.GOLD: "gold items",
    Purpose.ATTENTION: "attention checks",
    Purpose.REPEAT: "repeats",
}

_UNITS = {
    "both": "scenarios and annotators",
    "scenario": "scenarios",
    "annotator": "annotators",
    "set": "rankings",
    "judgment": "single judgments",
}


def describe_methods(study: Study, findings: dict[str, Any], collection: list[str]) -> str:
    """Write a publication's methods paragraph."""
    part = publication_of(study.kind)
    sentences = ["This study’s answers are simulated, wholly or in part."] if study.simulated else []
    sentences += [*part.describe_data(findings), *collection, _exclusions(findings["exclusions"])]
    sentences += part.describe_statistics(findings)
    if findings["interim"]:
        sentences.append("The study was still collecting, so these results are interim.")
    return " ".join([*sentences, f"The study ran on Sidewise {findings['software']}."])


def describe_collection(study: Study, findings: dict[str, Any]) -> list[str]:
    """Describe who judged, and how.

    Call it in the snapshot that the rows are read in, or its counts will be of a later moment.
    """
    if not findings["collected_here"]:
        return []
    answered = study.claims.filter(status__in=Claim.ANSWERED)
    ordinary = answered.filter(purpose=Purpose.ORDINARY, status=Claim.Status.JUDGED)
    if findings.get("awaiting_a_look"):
        ordinary = ordinary.filter(judgment__in_look=True)
    kinds = set(ordinary.values_list("annotator__channel__kind", flat=True).distinct()) - {None}
    through = [each.phrase or each.label for kind, each in SERVICES.items() if kind in kinds]
    times = [count for _, count in ordinary.values_list("pair").annotate(Count("pk"))]
    least, most = min(times), max(times)
    span = (
        f"{least} to {most} times" if least < most else {1: "once", 2: "twice"}.get(most, f"{most:,} times")
    )
    sentences = [f"Annotators came through {list_of(through, 5)}."] if through and not study.simulated else []
    if study.annotators.exclude(quiz_scores=[]).exists():
        sentences.append(f"A screening quiz turned away {findings['exclusions']['screened_out']:,}.")
    sentences += publication_of(study.kind).describe_work(study, ordinary, len(times), span)
    if knew := ordinary.filter(annotator__could_see_systems=True).values("annotator").distinct().count():
        sentences.append(
            f"{knew:,} of them could look the systems’ names up, as members, and so were not blind."
        )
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


def describe_data(findings: Row) -> list[str]:
    counted = count_of(findings["judgments"], "pairwise judgment")
    counted += f" by {count_of(findings['annotators'], 'annotator')}" if findings["annotators"] else ""
    counted += f" on {count_of(findings['scenarios'], 'scenario')}" if findings["scenarios"] else ""
    if findings["systems"]:
        sentences = [f"{count_of(len(findings['systems']), 'system')} were rated from {counted}."]
        rated = max(board.judgments for board in boards_of(findings))
        if same := findings["judgments"] - rated:
            sentences.append(f"The ratings leave out the {same:,} between candidates of one system.")
    else:
        sentences = [f"The study has {counted}, all between candidates of one system."]
    if identical := findings.get("identical", 0):
        sentences.append(
            f"{identical:,} of the judgments are ties between identical candidates, which nobody read."
        )
    if imported := findings["judgments"] - findings["collected_here"] - identical:
        sentences.append(f"{imported:,} of the judgments were collected elsewhere and imported.")
    return sentences


def describe_work(study: Study, answered: QuerySet[Claim], items: int, times: str) -> list[str]:
    sentences = [
        f"They judged {count_of(items, 'pair')} of {study.candidate_noun}s, each {times}, with the sides in "
        "random, balanced order, and without being told which system made which."
    ]
    rubrics = list(Rubric.objects.filter(pk__in=answered.values("assignment__rubric")))
    if names := list(dict.fromkeys(each["name"].lower() for rubric in rubrics for each in rubric.asked)):
        sentences.append(f"Besides the winner, they were asked about {list_of(names, 99)}.")
    if len(rubrics) > 1:
        sentences.append(f"The rubric had {len(rubrics)} versions during the study.")
    return sentences


def describe_statistics(findings: Row) -> list[str]:
    return [
        *_describe_ratings(findings),
        *_describe_design(findings),
        *_describe_weights(findings),
        *([findings["agreement"]["summary"]] if findings["agreement"]["alpha"] is not None else []),
    ]


def _describe_ratings(findings: Row) -> Iterator[str]:
    if methods := [board.method for board in boards_of(findings) if board.ratings]:
        yield (
            f"Ratings are Bradley-Terry strengths on the Elo scale, {_pinned_to(findings)}, "
            "with a tie counted as half a win."
        )
        units = _units(methods, "on some boards")
        yield f"Their 95% intervals come from 1,000 bootstrap resamples of {units}."
        yield "Gaps are tested with Holm’s adjustment within each board."
        if family := next((method for method in methods if "family" in method), None):
            gaps = count_of(family["family"]["gaps"], "gap")
            yield f"The boards by category are adjusted together, over their {gaps}."
            yield from filter(None, [interaction_note(family)])
        if any("annotators_at_hand" in method for method in methods):
            yield f"A board with fewer than {MIN_ANNOTATORS} annotators speaks only for those annotators."
        if short := {
            row["system"] for board in boards_of(findings) for row in board.ratings if "scenarios" in row
        }:
            yield f"Not ranked, on boards for which they lack many scenarios: {list_of(sorted(short), 12)}."


def _describe_weights(findings: Row) -> Iterator[str]:
    if not (fits := weighted_fits(findings)):
        return
    is_pooled = any(board.pooled for board in boards_of(findings))
    yield (
        "Weights are from a ridge logistic regression of the winner on the differences in score"
        f"{', with step limits pooled' if is_pooled else ''}."
    )
    yield f"Their 95% intervals come from a jackknife over {_units(fits.values(), 'in some contexts')}."
    if findings["contrasts"]:
        yield (
            "Whether a weight differs in a context is tested by a term for the dimension times that context, "
            "with Holm’s adjustment over all such tests."
        )


def _units(methods: Iterable[Row], elsewhere: str) -> str:
    return f" or, {elsewhere}, ".join(dict.fromkeys(_UNITS[method["resample"]] for method in methods))


def _pinned_to(findings: Row) -> str:
    grid = Grid(boards_of(findings))
    if not grid.anchor:
        return "centred on 1500"
    pinned = f"with {grid.anchor['system']} pinned at {grid.anchor['rating']:g}"
    return (
        f"{pinned} (or centred on 1500 where no comparison links them to it)" if grid.has_unpinned else pinned
    )


def _describe_design(findings: Row) -> Iterator[str]:
    if findings["sets"]:
        yield (
            f"{count_of(findings['sets'], 'set')} of candidates gave all their pairs, "
            f"of which {findings['implied']:,} followed from a ranking without being shown side by side."
        )
    yield from findings["looks"]
    methods = [board.method for board in boards_of(findings)]
    if any(method.get("look", {}).get("stretch", 1) > 1 for method in methods):
        yield (
            f"These results are of {share_done(findings['look']['progress'])} of the planned work. "
            "Intervals, p-values and ranks hold at any moment, by O’Brien and Fleming’s boundary in "
            f"continuous time: at a share t, margins are {WATCHING_FACTOR}/√t times the usual ones."
        )
        yield "A gap reported at an early stop tends to be too large."
    if levels := [method["extended"]["level"] for method in methods if "extended" in method]:
        yield f"Gaps that an earlier stage had tested are held to as little as {min(levels):.2%}, not 5%."
    if findings["assisted"]:
        yield (
            f"The model-assisted boards also use the verdicts of {list_of(findings['judges'], 99)}, "
            "by prediction-powered inference. They estimate the same gaps of people."
        )
