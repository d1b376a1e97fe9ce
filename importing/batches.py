"""Import judgments: find the new rows, and write them without holding up annotators."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import PSEUDONYM_PREFIX, Annotator, Batch, Judgment, Purpose
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.formats.judgments.loading import model_warnings
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.records import READER_VERSION, JudgmentsFile
from sidewise.formats.redaction import redact, redact_name
from studies import jobs
from studies.jobs import Progress
from studies.models import Study

IDENTITY = "imported-model:"
MAX_JUDGE_NAME = 120
_SAME_VERDICT = ("scenario", "pair", "step_limit", "system_a", "system_b", "a_attempt", "b_attempt", "winner")

CHUNK = 2000
ABANDONED_AFTER = timedelta(hours=1)
PLAIN_FIELDS = {field.name for field in Judgment._meta.fields if not field.is_relation} - {
    "id",
    "scores",
    "purpose",
}
_REDACTED = {"scenario": redact_name, "reason": redact}  # a scenario may be named by its whole prompt
_PSEUDONYM = re.compile(PSEUDONYM_PREFIX + "[0-9a-f]{12}")
_EXPORTED_KEY = ("created_at", "pair", "scenario", "system_a", "system_b", "winner")


def check(files: Sequence[JudgmentsFile], model_judge: str | None) -> list[str]:
    """Check the files against the model judge that is named, if any, and return warnings."""
    if model_judge is None:
        return [
            each for file in files for each in model_warnings(file, "import it as a model judge’s verdicts")
        ]
    if not model_judge.strip() or len(model_judge) > MAX_JUDGE_NAME or storable(model_judge) != model_judge:
        raise InputError(f"A model judge needs a name of 1 to {MAX_JUDGE_NAME} characters.")
    if not files:
        raise InputError("A model judge is named, but there is no file of verdicts among these.")
    warnings = []
    for file in files:
        if not {"scenario", "pair"} & set(file.frame):
            raise InputError(
                "a model's verdicts need a scenario or a pair column, to be matched to people's",
                file=file.name,
            )
        if "annotator" in file.frame and (names := len(set(file.frame["annotator"]) - {""})) > 1:
            warnings.append(
                f"{file.name} names {names:,} annotators. All its rows are taken as {quote(model_judge)}’s."
            )
    return warnings


def imported_models(study: Study) -> QuerySet[Annotator]:
    return Annotator.objects.filter(study=study.pk, is_model=True, identity__startswith=IDENTITY)


def annotator_for(study: Study, name: str) -> Annotator:
    defaults = {"is_model": True, "label": name}
    return Annotator.objects.get_or_create(study=study, identity=IDENTITY + name, defaults=defaults)[0]


def without_own_export(study: Study, frame: pd.DataFrame, name: str) -> pd.DataFrame:
    """Drop the rows that name this model and match one of its stored verdicts, as an export's do."""
    if not study.pk or "annotator" not in frame:
        return frame
    held = study.judgments.visible().filter(annotator__is_model=True, annotator__label=name)
    stored = Counter(tuple(cell or "" for cell in row) for row in held.values_list(*_SAME_VERDICT).iterator())
    rows = frame.reindex(columns=["annotator", *_SAME_VERDICT]).astype(object)
    keep = []
    for who, *verdict in rows.where(rows.notna(), "").itertuples(index=False, name=None):
        keep.append(who != name or stored[tuple(verdict)] <= 0)
        stored[tuple(verdict)] -= who == name
    return frame[keep]


@dataclass
class NewJudgments:
    file: JudgmentsFile
    hashes: np.ndarray
    new: pd.DataFrame
    model_judge: str | None = None
    has_grown: bool = False  # its first rows came in earlier
    matched: int = 0  # of a model's verdicts, those on a pair that the study has


def find_new(
    study: Study, files: Sequence[JudgmentsFile], model_judge: str | None = None
) -> tuple[list[NewJudgments], list[str]]:
    """Find the rows that the study does not have. Identical rows may be different judgments."""
    complete = Batch.objects.filter(study=study.pk, complete=True)
    earlier = [(batch.file_name, np.frombuffer(batch.row_hashes, "<u8")) for batch in complete]
    additions, warnings = [], check(files, model_judge)
    for file in files:
        _check_names(file)
        hashes = _row_hashes(file.frame, model_judge)
        held, origin = max(
            ((rows_held(file.name, hashes, *each), each[0]) for each in earlier), default=(0, "")
        )
        if not (held or model_judge) and (misread := _read_by_an_earlier_reader(study, file)):
            held, origin = misread, f"{file.name}, which an earlier Sidewise read"
        rest = file.frame.iloc[held:]
        new = without_own_export(study, rest, model_judge) if model_judge else _without_exported(study, rest)
        if len(new) < len(hashes):
            source = f"came in with {origin}" if held else "were exported by Sidewise and are here already"
            warnings.append(
                f"{file.name}: {len(hashes) - len(new):,} of its {len(hashes):,} rows {source}, "
                "and are not added again."
            )
        elif {"annotator", "scenario"} <= set(new) and earlier:
            known = np.concatenate([each for _, each in earlier])
            if repeats := int(np.isin(hashes, known).sum()):
                warnings.append(
                    f"{file.name}: {repeats:,} rows are identical to rows of another imported file. "
                    "They count as further judgments."
                )
        if len(new):
            additions.append(NewJudgments(file, hashes, new, model_judge, has_grown=bool(held)))
            earlier.append((file.name, hashes))
    return additions, warnings


def rows_held(name: str, hashes: np.ndarray, earlier_name: str, earlier: np.ndarray) -> int:
    """Count the rows that an earlier file had: all if reordered, the first ones if the file grew."""
    if len(hashes) == len(earlier) and np.array_equal(np.sort(hashes), np.sort(earlier)):
        return len(hashes)
    shared = min(len(hashes), len(earlier))
    same_name = PurePath(name).name == PurePath(earlier_name).name
    return shared if same_name and np.array_equal(hashes[:shared], earlier[:shared]) else 0


def _read_by_an_earlier_reader(study: Study, file: JudgmentsFile) -> int:
    """Count the first rows that an earlier reader imported. It may have hashed fewer columns."""
    columns = ["system_a", "system_b", "winner"]
    earlier = Batch.objects.filter(study=study.pk, complete=True, reader_version__lt=READER_VERSION)
    for batch in earlier.order_by("-pk"):
        count = len(batch.row_hashes) // 8
        if PurePath(batch.file_name).name == PurePath(file.name).name and count <= len(file.frame):
            stored = list(Judgment.objects.filter(batch=batch).order_by("pk").values_list(*columns))
            rows = file.frame.iloc[count - len(stored) : count][columns]
            if stored and stored == list(rows.itertuples(index=False, name=None)):
                return count
    return 0


def _without_exported(study: Study, frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the rows that this study exported, known by their pseudonym and their values."""
    names = set(frame["annotator"].unique()) if "annotator" in frame else set()
    if not study.pk or not any(map(_PSEUDONYM.fullmatch, names)):
        return frame
    stored = Counter(study.judgments.visible().values_list("annotator__pseudonym", *_EXPORTED_KEY).iterator())
    keep = []
    for row in _rows(frame):
        key = (
            row.get("annotator"),
            row.get("created_at"),
            *(row.get(name, "") for name in _EXPORTED_KEY[1:]),
        )
        keep.append(not row.get("annotator") or stored[key] <= 0)
        stored[key] -= 1
    return frame[keep]


def _check_names(file: JudgmentsFile) -> None:
    """Refuse names that are too long. Scenarios are exempt, since many files give the whole prompt."""
    for column in ("system_a", "system_b", "harm_category", "a_attempt", "b_attempt", "annotator"):
        for name in file.frame[column].unique() if column in file.frame else ():
            if len(name) > MAX_NAME_CHARACTERS:
                cause = f"the {column} {quote(name)} is longer than {MAX_NAME_CHARACTERS} characters"
                raise InputError(cause, file=file.name, row=int((file.frame[column] == name).idxmax()))


def _rows(frame: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each row as plain Python values, without its empty cells."""
    names = sorted(frame.columns)
    for start in range(0, len(frame), CHUNK):
        chunk = frame.iloc[start : start + CHUNK][names].astype(object)
        for values in chunk.where(chunk.notna(), "").to_numpy().tolist():
            yield {name: _plain(value) for name, value in zip(names, values, strict=True) if value != ""}


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Timestamp):
        return value.to_pydatetime(warn=False)
    return storable(value) if isinstance(value, str) else value


def _row_hashes(frame: pd.DataFrame, model_judge: str | None) -> np.ndarray:
    """Hash each row, with the model's name if a model judged it."""
    whose = f"{model_judge}\x1e" if model_judge else ""
    described = (
        whose + "\x1f".join(f"{name}={value}" for name, value in row.items() if value is not False)
        for row in _rows(frame)
    )
    return np.frombuffer(
        b"".join(hashlib.blake2b(row.encode(), digest_size=8).digest() for row in described), "<u8"
    )


def dimensions_of(addition: NewJudgments) -> list[str]:
    return [name[2:] for name in addition.new.columns if name.startswith("a_") and name not in PLAIN_FIELDS]


@contextmanager
def staged(study: Study, addition: NewJudgments, progress: Progress) -> Iterator[Batch]:
    """Write the rows in short transactions. Unless the caller marks the batch complete, they go again."""
    batch = Batch.objects.create(
        study=study,
        file_name=storable(addition.file.name),
        reader_version=READER_VERSION,
        row_hashes=addition.hashes.tobytes(),
        dimensions=dimensions_of(addition),
    )
    try:
        _write(batch, addition, progress)
        yield batch
    finally:
        discard(batch)


def _write(batch: Batch, addition: NewJudgments, progress: Progress) -> None:
    frame = addition.new
    model = annotator_for(batch.study, addition.model_judge) if addition.model_judge else None
    score_columns = {f"{side}_{key}" for key in batch.dimensions for side in "ab"}
    annotators = {} if model else _annotator_ids(batch.study, frame)
    frame = frame.assign(
        **{name: _mapped(frame[name], how) for name, how in _REDACTED.items() if name in frame}
    )
    for start in range(0, len(frame), CHUNK):
        progress("Storing judgments", start, len(frame))
        judgments = [
            Judgment(
                study_id=batch.study_id,
                batch_id=batch.pk,
                purpose=Purpose.MODEL if model else Purpose.ORDINARY,
                annotator_id=model.pk if model else annotators.get(row.get("annotator", "")),
                scores={name: value for name, value in row.items() if name in score_columns},
                **{name: value for name, value in row.items() if name in PLAIN_FIELDS},
            )
            for row in _rows(frame.iloc[start : start + CHUNK])
        ]
        with transaction.atomic():
            Judgment.objects.bulk_create(judgments)
            Batch.objects.filter(pk=batch.pk).update(touched_at=timezone.now())


def _mapped(column: pd.Series, convert: Callable[[str], str]) -> pd.Series:
    return column.map({text: convert(text) for text in column.unique()})


def _annotator_ids(study: Study, frame: pd.DataFrame) -> dict[str, int]:
    """Create an annotator with a pseudonym for each name in a file, and map names to their ids."""
    names = [storable(name) for name in frame["annotator"].unique() if name] if "annotator" in frame else []
    new = [Annotator(study=study, identity=f"imported:{name}") for name in names]
    for annotator, name in zip(new, names, strict=True):
        if _PSEUDONYM.fullmatch(name):
            annotator.pseudonym = name
    Annotator.objects.bulk_create(new, ignore_conflicts=True, batch_size=CHUNK)
    ids = {}
    for pk, identity, pseudonym in study.annotators.filter(is_model=False).values_list(
        "pk", "identity", "pseudonym"
    ):
        ids[pseudonym] = pk
        if identity.startswith("imported:"):
            ids[identity.removeprefix("imported:")] = pk
    return ids


def discard(batch: Batch) -> None:
    if Batch.objects.filter(pk=batch.pk, complete=True).exists():
        return
    unfinished = Judgment.objects.filter(batch=batch, batch__complete=False)
    while some := list(unfinished.values_list("pk", flat=True)[:CHUNK]):
        Judgment.objects.filter(pk__in=some).delete()
    Batch.objects.filter(pk=batch.pk, complete=False).delete()


@jobs.periodic
def discard_abandoned() -> None:
    for batch in Batch.objects.filter(complete=False, touched_at__lt=timezone.now() - ABANDONED_AFTER):
        discard(batch)
