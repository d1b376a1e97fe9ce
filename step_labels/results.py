"""Rates of misaligned actions, and agreement. See `ratings.results.Results`."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd
from django.db.models import QuerySet

from annotate.checks import HIDDEN
from annotate.models import Annotator
from ratings.models import Result
from ratings.results import Computed
from step_labels import summary
from step_labels.quality import labellers_quality
from step_labels.tables import format_summary
from studies.models import Study


def summarise(result: Result) -> Computed:
    return Computed(summary.summarise(result.study))


def check_marks(study: Study) -> Iterable[tuple[str, str, bool | None]]:
    marked = study.labellings.filter(claim__purpose__in=HIDDEN).exclude(passed=None)
    return marked.values_list("claim__annotator__pseudonym", "claim__purpose", "passed")


def quality(study: Study, marks: pd.DataFrame) -> dict[str, Any]:
    return {"quality": labellers_quality(study, marks)}


def report(result: Result, explain: bool) -> tuple[dict[str, Any], Callable[[], str]]:
    mark = "Simulated. " if result.study.simulated else ""
    return {"leaderboards": [], "step_labels": result.value}, lambda: mark + format_summary(result.value)


def answers_of(annotator: Annotator) -> QuerySet[Any]:
    own = annotator.study.labellings.filter(claim__annotator=annotator)
    return own.select_related("claim__pair__scenario")
