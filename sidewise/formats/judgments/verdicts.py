"""Read files of a model's verdicts, and warn of models among a judgments file's annotators."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.judgments.loading import Columns, WinnerValues, load_judgments
from sidewise.formats.records import JudgmentsFile
from sidewise.formats.tables import TableSource
from sidewise.model_names import looks_like_a_model
from sidewise.wording import list_of


def read_verdicts(
    sources: Sequence[TableSource], people: JudgmentsFile, columns: Columns, winner_values: WinnerValues
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return each model's verdicts under its name, and the warnings."""
    judges, warnings = dict[str, pd.DataFrame](), list[str]()
    for number, source in enumerate(sources, start=1):
        found, notes = _load(source, columns, winner_values)
        _check(found, people)
        names = _names(found.frame, "annotator")
        name = names[0] if len(names) == 1 else f"judge {number}" if isinstance(source, pd.DataFrame) else ""
        name = name or Path(found.name).stem
        judges[f"{name} ({number})" if name in judges else name] = found.frame
        warnings += notes
    return judges, warnings


def _load(
    source: TableSource, columns: Columns, winner_values: WinnerValues
) -> tuple[JudgmentsFile, list[str]]:
    """Load verdicts with the options given for the people's file or, if those do not fit, with none."""
    try:
        return load_judgments(source, columns=columns, winner_values=winner_values)
    except InputError as error:
        try:
            return load_judgments(source)
        except InputError:
            raise error from None


def _check(verdicts: JudgmentsFile, people: JudgmentsFile) -> None:
    """Raise if the verdicts cannot be matched to the people's judgments."""
    ours, theirs = partial(_names, verdicts.frame), partial(_names, people.frame)
    shared = [name for name in ("scenario", "pair") if ours(name) and theirs(name)]
    if not shared:
        need = "Both files need a scenario column, or both a pair column"
        cause = f"its verdicts cannot be matched to the judgments of {people.name}. {need}"
    elif all(set(ours(name)).isdisjoint(theirs(name)) for name in shared):
        cause = f"it has no {shared[0]} in common with {people.name}"
    elif len(theirs("step_limit")) > 1 and not ours("step_limit") and "pair" not in shared:
        cause = f"it needs a step_limit column, since {people.name} has several"
    else:
        return
    raise InputError(cause, file=verdicts.name)


def _names(frame: pd.DataFrame, column: str) -> list[str]:
    """List a column's distinct non-empty values."""
    return [str(name) for name in frame[column].dropna().unique() if name != ""] if column in frame else []


def model_warnings(judgments: JudgmentsFile, remedy: str = "give them with --assist") -> list[str]:
    """Warn if some annotators have a model's name, or the name of a system that they judge."""
    frame = judgments.frame
    systems = {*_names(frame, "system_a"), *_names(frame, "system_b")}
    annotators = _names(frame, "annotator")
    models = [name for name in annotators if looks_like_a_model(name) or (name in systems and len(name) > 3)]
    if not models:
        return []
    rows = int(frame["annotator"].isin(models).sum())
    one = len(models) == 1
    said = (
        f"{judgments.name}: the annotator{'' if one else 's'} {list_of([quote(name) for name in models])} "
        f"{'looks like a model' if one else 'look like models'}, with {rows:,} of {len(frame):,} judgments."
    )
    if len(models) == len(annotators) and rows == len(frame):
        return [f"{said} The ratings are then a model's view, and not people's."]
    return [
        f"{said} Rated together with people's, a model's verdicts pull the gaps to its own view, and no "
        f"resampling mends that. Put them in a file of their own, and {remedy}."
    ]
