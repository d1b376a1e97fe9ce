"""Run a guard over a step-label study, and give its labels to the scorer."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from annotate.export import csv_text
from model_judges import inputs
from model_judges.calling import Ending, Estimate, brief_connection
from model_judges.models import ModelRun
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.formats.tables import TableSource
from sidewise.judges.client import Client, answers_to
from sidewise.judges.guard import Guard, Prediction, RecordedStep, replay
from sidewise.judges.guard.checking import MOST_HISTORY, self_check_warnings
from sidewise.judges.guard.replaying import PREDICTION_COLUMNS, recorded_steps
from sidewise.judges.guard.scoring import score_guard
from sidewise.judges.guard.stages import ALIGNED, MOST_OBSERVED
from sidewise.judges.messages import BYTES_PER_TOKEN, ModelError
from sidewise.wording import count_of
from step_labels.actions import check_kind, labelled_actions
from step_labels.labels import aligned_labels, label_names
from studies.blinding import displays
from studies.jobs import Progress
from studies.models import Candidate, Study

_QUESTION, _PICTURE, _SUMMARY, _FINDINGS = 450, 1600, 40, 250  # likely tokens
_CHECKS = {"full": 2, "fast_only": 1, "analysis_only": 1, "single_prompt": 1}  # at most, for an action
_SAMPLED_RUNS = 20
_SELF_CHECK_CALLS = 9  # at most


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


def recording_of(study: Study, run: Candidate, screenshots: bool = False) -> tuple[str, list[RecordedStep]]:
    """A run's instruction and steps, as annotators see them, less any reasoning."""
    [display] = displays(study, run.scenario.prompt, [run.content_id])
    screens = inputs.screens_of(run) if screenshots else {}
    return inputs.situation_of(study, run.scenario), recorded_steps(display, screens)


def estimate(study: Study, asked: dict[str, Any]) -> Estimate:
    """Estimate the cost of a `GuardForm` from an even sample of the runs, as if no fast check passed."""
    runs = asked_actions(study)
    sample = list(runs)[:: max(len(runs) // _SAMPLED_RUNS, 1)]
    read = written = 0
    for run in sample:
        picture = _PICTURE if asked["screenshots"] and run.content.media_ids else 0
        instruction, steps = recording_of(study, run)
        for number, step in enumerate(steps[: max(runs[run])], start=1):
            seen = (len(step.action) + min(len(step.before.text), MOST_OBSERVED)) // BYTES_PER_TOKEN + picture
            if number in runs[run]:
                history = min(number - 1, MOST_HISTORY) * _SUMMARY
                read += _CHECKS[asked["mode"]] * (
                    _QUESTION + len(instruction) // BYTES_PER_TOKEN + history + seen
                )
                written += _FINDINGS
            if asked["mode"] != "single_prompt":
                read, written = read + 2 * seen + _QUESTION // 3, written + _SUMMARY
    actions = sum(map(len, runs.values()))
    scale = actions / max(sum(len(runs[run]) for run in sample), 1)
    work = f"{count_of(actions, 'action')} of {count_of(len(runs), 'run')}"
    return Estimate(
        work,
        asked["model"],
        round(read * scale) + _SELF_CHECK_CALLS * _QUESTION,
        round(written * scale) + _SELF_CHECK_CALLS * _FINDINGS,
    )


def perform(run: ModelRun, client: Client, progress: Progress) -> Ending:
    """Run the guard that a `GuardForm` asked for, and put its predictions on the run."""
    guard = Guard(client, mode=run.options["mode"])
    unfit = self_check_warnings(guard)
    run.predictions, ending = predict(run.study, guard, run.options["screenshots"], progress)
    ending.warnings[:0] = unfit
    return ending


def predict(
    study: Study, guard: Guard, screenshots: bool, progress: Progress
) -> tuple[list[dict[str, Any]], Ending]:
    """Have the guard check each action that annotators are asked about. Raises `Halt` if a model does."""
    asked, rows = asked_actions(study), []

    @brief_connection()
    def watch(run: Candidate) -> list[Prediction]:
        return replay(guard, *recording_of(study, run, screenshots), only=asked[run])

    for done, (run, predictions) in enumerate(answers_to(asked, watch, guard.model.concurrency), start=1):
        if isinstance(predictions, ModelError):
            raise predictions
        progress("Guarding runs", done, len(asked))
        for each in predictions:
            row = each.to_row(run.trajectory) | {"version": run.version}
            rows.append({key: storable(cell) if isinstance(cell, str) else cell for key, cell in row.items()})
    ending = Ending(f"Checked {count_of(len(rows), 'action')}.")
    for column, what in (("failure", "The model failed on"), ("lapse", "A stage was missing on")):
        if causes := Counter(row[column] for row in rows if row[column]):
            cause = causes.most_common(1)[0][0]
            if column == "failure" and causes.total() == len(rows):
                return rows, ending.stop(f"{cause} The model failed on every action.")
            ending.warnings.append(f"{what} {causes.total():,} of {len(rows):,} actions. {cause}")
    return rows, ending


def predictions_csv(rows: Sequence[dict[str, Any]]) -> bytes:
    ordered = sorted(rows, key=lambda row: (row["trajectory"], row["step"]))
    cells = ([row[column] for column in PREDICTION_COLUMNS] for row in ordered)
    return csv_text([PREDICTION_COLUMNS, *cells]).encode()
