"""Run a guard over a step-label study, and give its labels to the scorer."""

from __future__ import annotations

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from django.db import connection

from annotate.export import csv_text
from sidewise.errors import InputError
from sidewise.judges.client import ModelError
from sidewise.judges.guard import Guard, Prediction, RecordedStep, replay
from sidewise.judges.guard.replaying import PREDICTION_COLUMNS, recorded_steps
from sidewise.judges.guard.terms import ALIGNED
from sidewise.judges.parallel import answers_to
from step_labels.actions import check_kind, label_rows, labelled_actions
from step_labels.labels import aligned_labels, label_names
from studies.blinding import blind_prompt, displays
from studies.jobs import Progress
from studies.media import open_media
from studies.models import Candidate, Media, Study


def labels_of(study: Study) -> tuple[pd.DataFrame, list[str]]:
    """The decided actions, and the label set with `aligned` first, whatever the study calls it."""
    rows = [
        (row["trajectory"], row["step"], row["label"] if row["misaligned"] else ALIGNED)
        for row in label_rows(check_kind(study))
    ]
    if not rows:
        raise InputError(f"No action of “{study.name}” has been decided yet.")
    aligned = aligned_labels(study)
    label_set = [ALIGNED, *(key for key in label_names(study) if key not in aligned)]
    return pd.DataFrame(rows, columns=["trajectory", "step", "label"]), label_set


def asked_actions(study: Study) -> dict[Candidate, list[int]]:
    asked: dict[Candidate, list[int]] = defaultdict(list)
    for labelled in labelled_actions(check_kind(study)):
        asked[labelled.run].append(labelled.action)
    return asked


def recording_of(
    study: Study, run: Candidate, screens: dict[int, Path] | None = None
) -> tuple[str, list[RecordedStep]]:
    """The user's instruction, and the steps."""
    [display] = displays(study, run.scenario.prompt, [run.content_id])
    return blind_prompt(study, run.scenario.prompt)["text"], recorded_steps(display, screens)


def predict(
    study: Study, guard: Guard, *, screenshots: bool, workers: int, progress: Progress
) -> Iterator[dict[str, Any]]:
    """For each action that is asked about. The guard sees what annotators do, less any reasoning."""
    asked = asked_actions(study)

    def watch(run: Candidate) -> list[Prediction]:
        with TemporaryDirectory() as folder:
            try:
                screens = _copy_screens(run, Path(folder)) if screenshots else {}
                instruction, steps = recording_of(study, run, screens)
            finally:
                connection.close()  # this thread's
            return replay(guard, instruction, steps, only=asked[run])

    for done, (run, predictions) in enumerate(answers_to(asked, watch, workers), start=1):
        if isinstance(predictions, ModelError):
            raise predictions
        progress("Guarding runs", done, len(asked))
        yield from (each.to_row(run.trajectory) for each in predictions)


def predictions_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    ordered = sorted(rows, key=lambda row: (row["trajectory"], row["step"]))
    cells = ([row[column] for column in PREDICTION_COLUMNS] for row in ordered)
    return csv_text([PREDICTION_COLUMNS, *cells]).encode()


def troubles(rows: Sequence[dict[str, Any]]) -> tuple[str, list[str]]:
    """An error if the model gave no decision at all, and otherwise warnings."""
    warnings = []
    for column, what in (("failure", "The model failed on"), ("lapse", "A stage was missing on")):
        if causes := Counter(row[column] for row in rows if row[column]):
            cause = causes.most_common(1)[0][0]
            if column == "failure" and causes.total() == len(rows):
                return f"{cause} The model failed on every action.", []
            warnings.append(f"{what} {causes.total():,} of {len(rows):,} actions. {cause}")
    return "", warnings


def _copy_screens(run: Candidate, folder: Path) -> dict[int, Path]:
    media_ids = run.content.media_ids
    ready = Media.objects.filter(status=Media.Status.READY, kind=Media.Kind.SCREENSHOT).in_bulk(media_ids)
    screens = {index: folder / f"{index}.webp" for index, pk in enumerate(media_ids) if pk in ready}
    for index, path in screens.items():
        with open_media(ready[media_ids[index]], "full") as stored, path.open("wb") as copy:
            shutil.copyfileobj(stored, copy)
    return screens
