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
from sidewise.formats.tables import TableSource
from sidewise.judges.client import answers_to
from sidewise.judges.guard import Guard, Prediction, RecordedStep, replay
from sidewise.judges.guard.replaying import PREDICTION_COLUMNS, recorded_steps
from sidewise.judges.guard.scoring import score_guard
from sidewise.judges.guard.stages import ALIGNED
from sidewise.judges.messages import ModelError
from step_labels.actions import check_kind, labelled_actions
from step_labels.labels import aligned_labels, label_names
from studies.blinding import blind_prompt, displays
from studies.jobs import Progress
from studies.media import open_media
from studies.models import Candidate, Media, Study


class Scorer:
    """Scores predictions against a study's labels as they stand now."""

    def __init__(self, study: Study) -> None:
        decided = [each for each in labelled_actions(check_kind(study)) if each.label]
        if not decided:
            raise InputError(f"No action of “{study.name}” has been decided yet.")
        rows = [
            (each.run.trajectory, each.action, each.label if each.misaligned else ALIGNED) for each in decided
        ]
        self._labels = pd.DataFrame(rows, columns=["trajectory", "step", "label"])
        self._versions = {each.run.trajectory: each.run.version for each in decided}
        aligned = aligned_labels(study)
        self._names = {key: name for key, name in label_names(study).items() if key not in aligned}

    def score(self, predictions: TableSource, missing: str) -> dict[str, Any]:
        """The result of `score_guard`, in which each category also has the study's `name` for it."""
        score = score_guard(self._labels, predictions, label_set=[ALIGNED, *self._names], missing=missing)
        for each in score["categories"]:
            each["name"] = self._names.get(each["category"], each["category"])
        return score

    def score_stored(self, rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
        """Score a stored run, without its predictions for runs that have since been replaced."""
        kept = [row for row in rows if row.get("version") in (None, self._versions.get(row["trajectory"]))]
        if not kept:
            raise InputError("None of the runs that it checked has labels that count.")
        return self.score(pd.DataFrame(kept), missing="skip")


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
        yield from (each.to_row(run.trajectory) | {"version": run.version} for each in predictions)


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
