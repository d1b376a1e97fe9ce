"""The rows of a study's export as the frame that the statistics take, a few bytes to a cell."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from annotate.export import column_chunks, score_columns
from annotate.models import JudgmentQuerySet
from sidewise.judgment_columns import COLUMNS, Type
from studies.models import Study

RATED = (
    "system_a",
    "system_b",
    "winner",
    "scenario",
    "annotator",
    "set",
    "implied",
    "identical",
    "step_limit",
)
MATCHED_BY = ("pair", "a_attempt", "b_attempt")
SLICED = (*RATED, "plan_stage", "harm_category", "tags", "channel")
_NUMBERS = {"candidate_a", "candidate_b", *(name for name, column in COLUMNS.items() if not column.is_text)}
_FLAGS = {name for name, column in COLUMNS.items() if column.type is Type.FLAG}


def load_frame(
    study: Study,
    extra: Sequence[str] = (),
    *,
    scores: bool = False,
    judgments: JudgmentQuerySet | None = None,
) -> pd.DataFrame:
    """The judgments that count, unless others are given."""
    columns = [*SLICED, *extra]
    scored = score_columns(study, judgments) if scores else []
    codes: dict[str, dict[str, int]] = {
        name: defaultdict(count().__next__) for name in columns if name not in _NUMBERS
    }
    parts: dict[str, list[np.ndarray]] = {name: [] for name in (*columns, *scored)}
    for chunk in column_chunks(study, columns, scored, judgments):
        for name, values in chunk.items():
            parts[name].append(
                np.fromiter(map(codes[name].__getitem__, values), np.int32)
                if name in codes
                else _numbers(name, values, np.float32 if name in scored else np.float64)
            )
    return pd.DataFrame(
        {name: _column(name, parts.pop(name), codes.get(name)) for name in list(parts)}, copy=False
    )


def model_verdicts(study: Study) -> dict[str, JudgmentQuerySet]:
    """Each model's, under its name. One that was asked in several ways is numbered."""
    found: dict[str, JudgmentQuerySet] = {}
    for judge in study.annotators.filter(is_model=True).order_by("pk"):
        if (verdicts := study.judgments.visible().filter(annotator=judge)).exists():
            found[f"{judge.label} ({len(found) + 1})" if judge.label in found else judge.label] = verdicts
    return found


def assisting_verdicts(study: Study) -> dict[str, JudgmentQuerySet]:
    """The verdicts of the judges that were chosen for the assisted board."""
    chosen = study.annotators.filter(judge__assists=True)
    if not chosen.exists():
        return {}
    return {
        name: own for name, own in model_verdicts(study).items() if own.filter(annotator__in=chosen).exists()
    }


def verdict_frames(study: Study, *, or_else_all: bool = False) -> dict[str, pd.DataFrame]:
    judges = assisting_verdicts(study) or (model_verdicts(study) if or_else_all else {})
    return {name: load_frame(study, MATCHED_BY, judgments=own) for name, own in judges.items()}


def _numbers(name: str, values: Iterable[Any], dtype: type) -> np.ndarray:
    if name == "created_at":
        values = [value and value.timestamp() for value in values]
    return np.array(values, dtype=dtype)


def _column(name: str, parts: list[np.ndarray], codes: dict[str, int] | None) -> Any:
    values = np.concatenate(parts) if parts else np.array([], dtype=float if codes is None else np.int32)
    if codes is not None:
        return pd.Categorical.from_codes(values, pd.Index(list(codes), dtype=object))
    if name == "created_at":
        return pd.to_datetime(values, unit="s", utc=True)
    if name in _FLAGS:
        return values.astype(bool)
    return pd.array(values, dtype="Int64") if name == "step_limit" else values


def fingerprint(frame: pd.DataFrame) -> str:
    """A digest of some judgments, whatever their order."""
    rows = pd.util.hash_pandas_object(frame[list(RATED)], index=False).to_numpy()
    return hashlib.sha256(np.sort(rows).tobytes()).hexdigest()[:32]


def names_in(frame: pd.DataFrame, *columns: str) -> list[str]:
    return sorted({name for column in columns for name in frame[column].unique()} - {""})
