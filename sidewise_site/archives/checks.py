"""Check that an archive's rows are ones that our own forms and imports could have made."""

from __future__ import annotations

import gzip
import io
import zlib
from functools import cache
from typing import IO, Annotated, Any, Literal

from django.core.exceptions import ValidationError
from django.core.validators import MaxLengthValidator
from django.db import models
from pydantic import Field, TypeAdapter

from annotate.models import Batch
from annotate.quiz import parse_quiz
from ratings.publishing.comparisons import are_aside
from ratings.publishing.models import Attachment, Version
from ratings.publishing.site import Site
from sidewise.content import Facts, Plan, Trajectory, content_from_json, is_json_of
from sidewise.formats.limits import MAX_STEPS
from step_labels.labels import label_names
from step_labels.models import Ruling
from studies.models import Candidate, Content, ContentPart, Media, Rubric, Study
from studies.rubrics import Dimension

_WebAddress = Annotated[str, Field(pattern=r"^(?i:https?://.+)?$")]
_RemoteId = Annotated[str, Field(pattern=r"^[\w-]*$")]  # it becomes part of a service's address
_Action = Annotated[int, Field(ge=0, le=MAX_STEPS)]
_Dimension = Annotated[dict[Literal[Dimension._fields], str], Field(min_length=len(Dimension._fields))]  # type: ignore[valid-type]
_TYPES: dict[str, dict[str, Any]] = {
    "studies.study": dict.fromkeys(("masked_names", "everyday_names", "unmasked_names"), list[str]),
    "studies.rubric": {"dimensions": list[_Dimension]},
    "studies.scenario": {"tags": list[str], "before_edits": dict[str, str]},
    "studies.media": {"activity": list[list[float]]},
    "studies.content": {"media_ids": list[int]},
    "studies.candidate": {
        "actions": _Action,
        "picked_actions": list[_Action] | None,
        "before_edits": dict[str, str | int | None],
    },
    "annotate.batch": {"dimensions": list[str]},
    "annotate.channel": {
        "codes": dict[str, str],
        "complete_url": _WebAddress,
        "partial_url": _WebAddress,
        "remote_id": _RemoteId,
        "remote": dict[str, str | float | None],
    },
    "annotate.payment": {"remote_id": _RemoteId},
    "annotate.annotator": {"quiz_scores": list[float]},
    "annotate.judgment": {"scores": dict[str, float | None]},
    "step_labels.labelling": {"labels": dict[str, str]},
    "judges.judge": {"criteria": dict},
    "publishing.publication": {"address": Annotated[str, Field(pattern="^[0-9a-f]{12}$")]},
    "publishing.version": {"findings": dict, "masking": dict[str, bool | list[str]]},
}
_adapter = cache(TypeAdapter)


def is_converted(kind: str, file: IO[bytes]) -> bool:
    """Whether it starts as an MP4 video or a JPEG or WebP screenshot does. It is not decoded."""
    start = file.read(12)
    is_picture = start.startswith(b"\xff\xd8\xff") or start[:4] + start[8:] == b"RIFFWEBP"
    return start[4:8] == b"ftyp" if kind == Media.Kind.VIDEO else is_picture


def check_type(name: str, value: Any, wanted: Any) -> None:
    try:
        _adapter(wanted).validate_python(value, strict=True)
    except ValueError as error:
        raise ValueError(f"{name} is not as Sidewise writes it") from error


def check_row(made: models.Model) -> None:
    """Check a row as our own forms would, and raise a ValueError that names the column."""
    for name, wanted in _TYPES.get(made._meta.label_lower, {}).items():
        check_type(name, getattr(made, name), wanted)
    for field in made._meta.concrete_fields:
        value = getattr(made, field.attname)
        if not field.is_relation and isinstance(value, str | int) and not (value == "" and field.blank):
            _validate(field, value)
    if isinstance(made, Study):
        parse_quiz(made.quiz)
    elif isinstance(made, Content) and not _is_content(made.body, len(made.media_ids)):
        raise ValueError("body is neither a plan nor a run")
    elif isinstance(made, ContentPart) and not _is_content(
        {"steps": made.steps}, len(made.content.media_ids)
    ):
        raise ValueError("steps are not those of a run")
    elif isinstance(made, Candidate) and not is_json_of(made.facts, Facts):
        raise ValueError("facts has another shape")
    elif isinstance(made, Batch) and len(made.row_hashes) % 8:
        raise ValueError("row_hashes is cut short")


def _validate(field: models.Field, value: str | int) -> None:
    if field.choices and value not in dict(field.flatchoices):
        raise ValueError(f"{field.name} is not one of its choices")
    try:
        for validator in field.validators:
            if not isinstance(validator, MaxLengthValidator):  # SQLite may have let a longer one in
                validator(value)
    except ValidationError as error:
        raise ValueError(f"{field.name} cannot be used: {error.messages[0]}") from error


def _is_content(body: Any, files: int) -> bool:
    if not is_json_of(body, Plan, Trajectory[int]):
        return False
    value, positions = content_from_json(body), set[int]()
    if isinstance(value, Trajectory):
        value.with_files(lambda position, kind: positions.add(position))
    return positions <= set(range(files))


def check_study(study: Study) -> None:
    """Check that a study has the rows that every study needs."""
    if not (study.rubrics.exists() and study.consents.exists()):
        raise ValueError("lacks the study’s rubric or its consent text")
    if study.rubrics.filter(mode=Rubric.Mode.LABELS, dimensions=[]).exists():
        raise ValueError("has a rubric of step labels with no labels")
    used = set(study.rulings.exclude(actor=Ruling.IMPORTED).values_list("label", flat=True))
    for labels in study.labellings.values_list("labels", flat=True).iterator():
        used.update(labels.values())
    if unknown := used - set(label_names(study)):
        raise ValueError(f"uses a step label that no rubric has: {min(unknown)}")


def check_frozen_rows(version: Version | Attachment, most_bytes: int) -> None:
    """Check that a publication's gzipped data is text of a sensible size."""
    size = 0
    try:
        with io.TextIOWrapper(gzip.GzipFile(fileobj=io.BytesIO(version.data)), "utf-8") as text:
            while chunk := text.read(2**20):
                if (size := size + len(chunk)) > most_bytes:
                    raise ValueError("data unpacks to more than the whole archive may")
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise ValueError(f"data is damaged ({error})") from error


def check_findings(version: Version) -> None:
    """Check a publication's findings, by rendering its front page and a system's page."""
    if version.status not in (Version.Status.BUILDING, Version.Status.FAILED):
        try:
            site = Site(version, "")
            # A large board's comparisons are read from the archive after its version.
            tried = {"index.html"} if are_aside(version.findings) else {"index.html", "system-1.html"}
            for name in tried.intersection(site.fixed_names):
                site.read(name)
        except Exception as error:
            raise ValueError(f"findings cannot be shown ({type(error).__name__}: {error})") from error
