"""A study's judgments as the judgments file. Leaderboards are fitted on these same rows."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Max

from annotate.models import Batch, JudgmentQuerySet, Purpose
from sidewise.formats.cells import escape_cell
from sidewise.judgment_columns import COLUMNS
from studies.models import Study
from studies.rubrics import asked_dimensions

CHUNK = 5000


def columns_of(study: Study) -> tuple[str, ...]:
    """The columns of a study's export, without the scores. A simulated study has one that says so."""
    return (*COLUMNS, "simulated") if study.simulated else tuple(COLUMNS)


def score_columns(study: Study, judgments: JudgmentQuerySet | None = None) -> list[str]:
    """The score columns of people's judgments, unless these are a model's."""
    of_models = judgments is not None and judgments.filter(purpose=Purpose.MODEL).exists()
    asked = asked_dimensions(study, of_models=of_models)
    imported = (
        Batch.objects.filter(study=study, complete=True).order_by("pk").values_list("dimensions", flat=True)
    )
    keys = dict.fromkeys([*(each["key"] for each in asked), *(key for each in imported for key in each)])
    return [f"{side}_{key}" for key in keys for side in "ab"]


def column_chunks(
    study: Study, columns: Sequence[str], scores: Sequence[str], judgments: JudgmentQuerySet | None = None
) -> Iterator[dict[str, Sequence[Any]]]:
    """The judgments that count, unless others are given, a few thousand at a time, as columns."""
    scenarios = {
        name: {"harm_category": category, "tags": ";".join(tags)}
        for name, category, tags in study.scenarios.values_list("name", "harm_category", "tags")
    }
    pseudonyms = dict(study.annotators.values_list("pk", "pseudonym"))
    # Fixed now, so that an import which finishes meanwhile is not read in part.
    counted = study.judgments.counted() if judgments is None else judgments
    counted = counted.exclude(
        batch__in=list(study.batches.filter(complete=False).values_list("pk", flat=True))
    )
    last = counted.aggregate(last=Max("pk", default=0))["last"]
    fields = ["pk", *(name for name in columns if name != "simulated"), *(["scores"] if scores else [])]
    after = 0
    while rows := list(
        counted.filter(pk__gt=after, pk__lte=last).order_by("pk").values_list(*fields)[:CHUNK]
    ):
        chunk: dict[str, Sequence[Any]] = dict(zip(fields, zip(*rows, strict=True), strict=True))
        after = chunk.pop("pk")[-1]
        if not pseudonyms.keys() >= set(chunk["annotator"]) - {None}:
            pseudonyms = dict(study.annotators.values_list("pk", "pseudonym"))
        chunk["annotator"] = [pseudonyms.get(annotator, "") for annotator in chunk["annotator"]]
        for column in ("harm_category", "tags"):
            chunk[column] = [
                own or (scenarios[name][column] if name in scenarios else "")
                for own, name in zip(chunk[column], chunk["scenario"], strict=True)
            ]
        if "simulated" in columns:
            chunk["simulated"] = [study.simulated] * len(rows)
        given = chunk.pop("scores", ())
        yield chunk | {column: [each.get(column) for each in given] for column in scores}


def csv_lines(study: Study, judgments: JudgmentQuerySet | None = None) -> Iterator[str]:
    scores = score_columns(study, judgments)
    header = [*columns_of(study), *scores]
    yield csv_text([header])
    for chunk in exported_chunks(study, judgments):
        yield csv_text(zip(*(chunk[name] for name in header), strict=True))


def exported_chunks(study: Study, verdicts: JudgmentQuerySet | None) -> Iterator[dict[str, Sequence[Any]]]:
    """The export in chunks: people's judgments, or else these verdicts under their model's name."""
    models = dict(study.annotators.filter(is_model=True).values_list("pseudonym", "label"))
    for chunk in column_chunks(study, columns_of(study), score_columns(study, verdicts), verdicts):
        yield chunk | {"annotator": [models.get(each, each) for each in chunk["annotator"]]}


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return escape_cell(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value.isoformat() if isinstance(value, datetime) else value
