"""Read SWE-bench's predictions and reports, and join them to their runs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import CandidateRecord, ScenarioRecord
from sidewise.formats.sources import Source, partition
from sidewise.formats.values import as_dict, as_list, as_name, as_text, first_name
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


def _entries(source: Source) -> list[dict[str, Any]]:
    """Return the first records, whether they are rows or are keyed by task."""
    values = list(as_dict(source.document).values())[:1]
    return [*source.first_records[:1], *(value for value in values if isinstance(value, dict))]


def _is_predictions(source: Source) -> bool:
    return any("model_patch" in entry for entry in _entries(source))


def _is_report(source: Source) -> bool:
    if any("patch_exists" in entry and "resolved" in entry for entry in _entries(source)):
        return True
    document = as_dict(source.document)
    has_ids = any(isinstance(document.get(key), list) for key in _RESOLVED)
    return has_ids and bool(document.keys() & {*_RESOLVED[:2], *_TRIED})


def _plain(name: str) -> str:
    """Keep only a name's letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name.lower())


def _is_named_in(run: CandidateRecord, text: str) -> bool:
    model = _plain(run.system.rpartition("/")[2])
    return len(model) > 1 and model in _plain(text)


def _changed_lines(patch: str) -> list[str]:
    return [line.rstrip() for line in patch.splitlines() if line.startswith(("+", "-"))]


def _read_predictions(source: Source, runs: _Runs, intake: Intake) -> None:
    keyed = as_dict(source.document)
    if keyed and "model_patch" not in keyed:
        rows = [
            (row, {"instance_id": task, **as_dict(each)})
            for row, (task, each) in enumerate(keyed.items(), start=1)
        ]
    else:
        rows = [(row or 1, as_dict(record)) for row, record in source.records()]
    by_model: dict[str, dict[str, tuple[int, str]]] = defaultdict(dict)
    for row, record in rows:
        if not (task := as_name(record.get("instance_id"))):
            raise InputError("this prediction has no instance_id", file=source.name, row=row)
        patches = by_model[first_name(record.get("model_name_or_path"), record.get("model_name"))]
        if task in patches:
            intake.warn(
                source.name, "it has several predictions for one task, and the last counts, as in SWE-bench."
            )
        patch = record.get("model_patch")
        if isinstance(patch, dict):  # a script has put SWE-agent's whole prediction here
            patch = patch.get("model_patch", patch)
        patches[task] = row, as_text(patch)
    for model, patches in by_model.items():
        if joined := _matching_runs(patches, model, source, runs):
            for run in joined:
                run.patch = run.patch or storable(patches[run.scenario][1].strip("\n"))
                intake.redactor.scan(run.patch)
            intake.count(PREDICTIONS, joined_prediction=len(joined))
            if lacking := len(patches.keys() - {run.scenario for run in joined}):
                intake.warn(
                    source.name, f"left out, since their runs are missing: {count_of(lacking, 'prediction')}."
                )
            continue
        if any(_is_a_run_of(error.file or "", patches) for error in intake.bad_files):
            intake.warn(
                source.name, "its predictions are left out, since their runs are among the bad files."
            )
            continue
        for task, (row, patch) in patches.items():
            scenario = ScenarioRecord(task)
            alone = Run(
                scenario, [], source, row, model, "model_name_or_path", patch=patch, format_name=PREDICTIONS
            )
            intake.add_run(alone)


def _is_a_run_of(file: str, tasks: Collection[str]) -> bool:
    return any(part.removesuffix(".json").removesuffix(".traj") in tasks for part in file.split("/"))


def _matching_runs(
    patches: dict[str, tuple[int, str]], model: str, source: Source, runs: _Runs
) -> list[CandidateRecord]:
    """Find the runs of the one system that wrote these patches, judging by the whole file."""
    folder, _ = runs.nearest(source.path)
    by_system: dict[str, list[CandidateRecord]] = defaultdict(list)
    for task in patches:
        for run in runs.by_task.get(task, ()):
            if run.path and run.path.is_relative_to(folder):
                by_system[run.system].append(run)

    def likeness(own: list[CandidateRecord]) -> tuple[float, bool]:
        alike = [
            _changed_lines(run.patch) == _changed_lines(patches[run.scenario][1]) for run in own if run.patch
        ]
        is_named = _is_named_in(own[0], model) or not model
        is_beside = folder == source.path.parent and len(by_system) == 1
        if alike and (is_named or is_beside or len(alike) > 2):
            return sum(alike) / len(alike), is_named
        return 0.6 if is_named or is_beside else 0.0, is_named

    best = max(by_system.values(), key=likeness, default=[])
    return best if best and likeness(best)[0] > 0.5 else []


def _outcomes(source: Source) -> dict[str, bool]:
    """Map each task in a report to whether it was resolved."""
    document = as_dict(source.document)
    if "patch_exists" in document:  # only its folder names the task
        return {source.path.parent.name: document.get("resolved") is True}
    if listed := [document[key] for key in _RESOLVED if isinstance(document.get(key), list)]:
        failed = [task for key in (*_UNRESOLVED, *_TRIED) for task in as_list(document.get(key))]
        return dict.fromkeys(map(as_name, failed), False) | dict.fromkeys(map(as_name, listed[0]), True)
    return {task: as_dict(report).get("resolved") is True for task, report in document.items()}


def _read_report(source: Source, runs: _Runs, intake: Intake) -> None:
    outcomes = _outcomes(source)
    folder, systems = runs.nearest(source.path)
    if len(systems) > 1:
        words = (
            f"{source.path.relative_to(folder)} {as_name(as_dict(source.document).get('model_name_or_path'))}"
        )
        named = [run for run in systems if _is_named_in(run, words)]
        systems = [
            run
            for run in named
            if not any(other is not run and _is_named_in(run, other.system) for other in named)
        ]
    if len(systems) != 1:
        intake.warn(
            source.name,
            "this report is left out: it is unclear whose runs it scores. Import it with them.",
        )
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
