"""Leaderboards and agreement. See `ratings.results.Results`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import pandas as pd
from django.db.models import QuerySet

from annotate.checks import HIDDEN
from annotate.models import Annotator
from ratings import explanations, looks, results
from ratings.boards import boards_json, fit_boards, with_notes
from ratings.frames import load_frame
from ratings.models import Result
from sidewise.reports.agreement import measure_agreement
from sidewise.reports.analysis import format_analysis
from sidewise.reports.flags import boards_without, flag_annotators
from sidewise.reports.grid import without_repeats
from sidewise.reports.text import format_boards
from sidewise.stats.boards.pools import Method
from studies.models import Study

_FOR_QUALITY = ("pair", "a_attempt", "b_attempt", "seconds", "a_seen", "b_seen", "created_at")

summarise = fit_boards


def check_marks(study: Study) -> Iterable[tuple[str, str, bool]]:
    rows = study.judgments.filter(claim__purpose__in=HIDDEN).values_list(
        "annotator__pseudonym", "purpose", "winner", "claim__expected"
    )
    return [(name, purpose, winner == expected) for name, purpose, winner, expected in rows]


def quality(study: Study, marks: pd.DataFrame) -> dict[str, Any]:
    frame = load_frame(study, _FOR_QUALITY, scores=True)
    people = flag_annotators(frame, marks)
    flagged = [person.annotator for person in people if person.flags]
    return measure_agreement(frame).to_dict() | {
        "quality": [person.to_dict() for person in people],
        "flagged": len(flagged),
        "without_flagged": _boards_without(study, flagged) if flagged else [],
    }


def _boards_without(study: Study, annotators: list[str]) -> list[dict[str, Any]]:
    view = looks.view_of(study)
    frame = load_frame(study, judgments=view.judgments)
    terms = replace(view.terms(frame), method=Method(memory=results.remembered(study)))
    return boards_without(frame, annotators, terms)


def report(result: Result, explain: bool) -> tuple[dict[str, Any], Callable[[], str]]:
    answer: dict[str, Any] = {"leaderboards": boards_json(result.study, result)}
    why = results.fresh(result.study, explanations.KIND) if explain else None
    if why:
        answer["analysis"] = explanations.analysis_json(why)

    def text() -> str:
        shown = [board.slice for board in without_repeats(result.overviews())]
        stored = (each for each in result.leaderboards.all() if each.overview["slice"] in shown)
        interim = looks.is_interim(result.study)
        boards = format_boards(with_notes(result.study, result, each.load(), interim) for each in stored)
        return (
            f"{boards}\n\n{format_analysis(explanations.analysis_json(why, for_text=True))}"
            if why
            else boards
        )

    return answer, text


def answers_of(annotator: Annotator) -> QuerySet[Any]:
    return annotator.judgments.visible().select_related("claim")
