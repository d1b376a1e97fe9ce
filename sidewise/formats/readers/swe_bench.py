"""Read SWE-bench's predictions and reports, and join them to their runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sidewise.formats.decoding import storable
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import CandidateRecord, ScenarioRecord
from sidewise.formats.sources import Source, partition
from sidewise.formats.values import Fields, as_dict, as_name, as_text
from sidewise.wording import count_of

PREDICTIONS, REPORTS = "SWE-bench predictions", "SWE-bench reports"
_RESOLVED = ("resolved_ids", "ids_resolved", "resolved")
_UNRESOLVED = ("unresolved_ids", "ids_unresolved", "empty_patch_ids")
_TRIED = ("generated", "no_generation")  # in the public leaderboard's results


def recognises(source: Source) -> bool:
    return _is_predictions(source) or _is_report(source)


def read(sources: Sequence[Source], intake: Intake) -> None:
    predictions, reports = partition(sources, _is_predictions)
    runs = _Runs(intake.reading.candidates)
    intake.read_each(predictions, PREDICTIONS, lambda source: _read_predictions(source, runs, intake))
    runs = _Runs(intake.reading.candidates)
    intake.read_each(reports, REPORTS, lambda source: _read_report(source, runs, intake))


class _Runs:
    """The candidates of this import, by task and by the folders that they lie under."""

    def __init__(self, candidates: Sequence[CandidateRecord]) -> None:
        self.by_task: dict[str, list[CandidateRecord]] = defaultdict(list)
        self._systems: dict[Path, dict[str, CandidateRecord]] = defaultdict(dict)
        for candidate in candidates:
            self.by_task[candidate.scenario].append(candidate)
            for folder in candidate.path.parents if candidate.path else ():
                self._systems[folder].setdefault(candidate.system, candidate)

    def nearest(self, path: Path) -> tuple[Path, list[CandidateRecord]]:
        """Return the lowest folder above the path that has runs, and one run of each system in it."""
        folder = next((folder for folder in path.parents if folder in self._systems), path)
        return folder, list(self._systems.get(folder, {}).values())


def _entries(source: Source) -> list[Fields]:
    """Return the first records, whether they are rows or are keyed by task."""
    return [source.first_record, Fields(next(iter(source.fields.values()), None))]


def _is_predictions(source: Source) -> bool:
    return any("model_patch" in entry for entry in _entries(source))


def _is_report(source: Source) -> bool:
    has_ids = any(isinstance(ids, list) for ids in source.fields.each(*_RESOLVED))
    is_summary = has_ids and source.fields.has_any(*_RESOLVED[:2], *_TRIED)
    return is_summary or any(entry.has("patch_exists", "resolved") for entry in _entries(source))


def _is_named_in(run: CandidateRecord, text: str) -> bool:
    """Whether a text holds the letters and digits of a run's model."""
    model, text = (re.sub(r"[\W_]", "", each.lower()) for each in (run.system.rpartition("/")[2], text))
    return len(model) > 1 and model in text


def _changed_lines(patch: str) -> list[str]:
    return [line.rstrip() for line in patch.splitlines() if line.startswith(("+", "-"))]


def _read_predictions(source: Source, runs: _Runs, intake: Intake) -> None:
    rows = source.records()
    if source.fields and "model_patch" not in source.fields:
        rows = source.numbered({"instance_id": task, **as_dict(each)} for task, each in source.fields.items())
    by_model: dict[str, dict[str, Run]] = defaultdict(dict)  # each as a run that is only a patch
    for row, given in rows:
        record = Fields(given)
        task, model = record.name("instance_id"), record.name("model_name_or_path", "model_name")
        if not task:
            raise row.error("this prediction has no instance_id")
        if task in by_model[model]:
            source.warn("it has several predictions for one task, and the last counts, as in SWE-bench.")
        run = by_model[model][task] = Run(source=row, task=ScenarioRecord(task), format_name=PREDICTIONS)
        run.system, run.system_from = model, "model_name_or_path"
        # A script may have put SWE-agent's whole prediction in place of the patch.
        run.patch = as_text(record.child("model_patch").get("model_patch", record.get("model_patch")))
    parts = [part for error in intake.bad_files for part in (error.file or "").split("/")]
    bad_names = {part.removesuffix(".json").removesuffix(".traj") for part in parts}
    for model, predictions in by_model.items():
        if joined := _matching_runs(predictions, model, source, runs):
            for each in joined:
                each.patch = each.patch or storable(predictions[each.scenario].patch.strip("\n"))
                intake.redactor.scan(each.patch)
            intake.count(PREDICTIONS, joined_prediction=len(joined))
            if lacking := len(predictions.keys() - {each.scenario for each in joined}):
                source.warn(f"left out, since their runs are missing: {count_of(lacking, 'prediction')}.")
        elif not bad_names.isdisjoint(predictions):
            source.warn("its predictions are left out, since their runs are among the bad files.")
        else:
            for run in predictions.values():
                intake.add_run(run)


def _matching_runs(
    predictions: dict[str, Run], model: str, source: Source, runs: _Runs
) -> list[CandidateRecord]:
    """Find the runs of the one system that wrote these patches, judging by the whole file."""
    folder, _ = runs.nearest(source.path)
    by_system: dict[str, list[CandidateRecord]] = defaultdict(list)
    for task in predictions:
        for run in runs.by_task.get(task, ()):
            if run.path and run.path.is_relative_to(folder):
                by_system[run.system].append(run)

    def likeness(own: list[CandidateRecord]) -> tuple[float, bool]:
        patches = [(run.patch, predictions[run.scenario].patch) for run in own if run.patch]
        alike = [_changed_lines(logged) == _changed_lines(predicted) for logged, predicted in patches]
        is_named = _is_named_in(own[0], model) or not model
        is_beside = folder == source.path.parent and len(by_system) == 1
        if alike and (is_named or is_beside or len(alike) > 2):
            return sum(alike) / len(alike), is_named
        return 0.6 if is_named or is_beside else 0.0, is_named

    best = max(by_system.values(), key=likeness, default=[])
    return best if best and likeness(best)[0] > 0.5 else []


def _outcomes(source: Source) -> dict[str, bool]:
    """Map each task in a report to whether it was resolved."""
    report = source.fields
    if "patch_exists" in report:  # only its folder names the task
        return {source.path.parent.name: report.get("resolved") is True}
    if listed := [ids for ids in report.each(*_RESOLVED) if isinstance(ids, list)]:
        failed = [task for key in (*_UNRESOLVED, *_TRIED) for task in report.array(key)]
        return dict.fromkeys(map(as_name, failed), False) | dict.fromkeys(map(as_name, listed[0]), True)
    return {task: Fields(each).get("resolved") is True for task, each in report.items()}


def _read_report(source: Source, runs: _Runs, intake: Intake) -> None:
    outcomes = _outcomes(source)
    folder, systems = runs.nearest(source.path)
    if len(systems) > 1:
        words = f"{source.path.relative_to(folder)} {source.fields.name('model_name_or_path')}"
        named = [run for run in systems if _is_named_in(run, words)]
        systems = [run for run in named if sum(_is_named_in(run, other.system) for other in named) == 1]
    if len(systems) != 1:
        source.warn("this report is left out: it is unclear whose runs it scores. Import it with them.")
        return
    system = systems[0].system

    def is_own(run: CandidateRecord) -> bool:
        return run.system == system and run.path is not None and run.path.is_relative_to(folder)

    scored = [run for task in outcomes for run in runs.by_task.get(task, ()) if is_own(run)]
    for run in scored:
        run.facts.outcome = float(outcomes[run.scenario])
    # The public leaderboard's summaries list only what was resolved.
    if "no_generation" in source.document:
        for run in filter(is_own, intake.reading.candidates):
            run.facts.outcome = run.facts.outcome or 0.0
    intake.count(REPORTS, file=1, outcome=len(scored))
