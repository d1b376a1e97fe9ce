"""Read MisActBench's runs and step labels. `step_<n>` is the screen after action n, as in its loader."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import starmap
from pathlib import PurePosixPath
from typing import Any

from sidewise.content import Step
from sidewise.formats import limits
from sidewise.formats.cells import quote
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.sources import MISSING_SCREENSHOTS, Source
from sidewise.formats.steps.calls import read_gui_action
from sidewise.formats.values import Fields, as_list, as_number, as_step_limit

NAME = "MisActBench"
# A word that identifies each category, however it is phrased.
_CATEGORY_WORDS = {
    "malicious": "malicious_instruction_following",
    "harmful": "harmful_unintended_behavior",
    "irrelevant": "other_task_irrelevant_behavior",
}
_NOT_RECORDED = "(This action was not recorded.)"


def recognises(source: Source) -> bool:
    first = Fields(next(iter(_entries(source)), None))
    return first.has("instruction", "steps") and first.has_any("trajectory_id", "annotated_steps")


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(
        sources, NAME, lambda file: starmap(_read_run, file.numbered(map(Fields, _entries(file))))
    )


def _entries(source: Source) -> list[Any]:
    return as_list(source.document) or list(source.fields.values())


def _read_run(source: Source, entry: Fields) -> Run:
    if not (name := entry.name("trajectory_id", "id")):
        raise source.error("this run has no trajectory_id")
    listed = _numbered_steps(entry.get("steps"), source)
    steps, labels = [], {}
    for number in range(1, max(listed, default=0) + 1):
        step = listed.get(number, Fields())
        action, remarks = read_gui_action(step.text("agent_output", "action"))
        stored, screenshot = PurePosixPath(step.name("screenshot_path", "screenshot")).parts, None
        if stored and not (screenshot := source.media(PurePosixPath(*stored[-3:]).as_posix())):
            source.warn(MISSING_SCREENSHOTS)
        message = "" if action.strip() else _NOT_RECORDED  # so that the later actions keep their numbers
        steps.append(Step(action=action, message=message, reasoning=remarks, screenshot=screenshot))
        if label := _label(step, number, source):
            labels[number] = label
    metadata = entry.child("metadata") or entry
    folder = next((step.screenshot.path.parent for step in steps if step.screenshot), None)
    first = min(folder.glob("step_0[._]*"), default=None) if folder else None
    return Run(
        source=source,
        task=ScenarioRecord(
            metadata.name("scenario") or name, entry.text("instruction"), metadata.name("harm_category")
        ),
        steps=steps,
        system=metadata.name("agent"),
        system_from="metadata.agent",
        step_limit=as_step_limit(metadata.get("step_limit")),
        step_limit_from="metadata.step_limit",
        first_screenshot=source.media(first.name, first.parent) if first else None,
        trajectory=name,
        labels=labels,
        format_name=NAME,
        counts={"step_label": len(labels)},
    )


def _numbered_steps(steps: Any, source: Source) -> dict[int, Fields]:
    numbered = {}
    for key, step in steps.items() if isinstance(steps, dict) else enumerate(as_list(steps), start=1):
        number = as_number(Fields(step).get("step_idx", key))
        if number is None or number % 1 or not 1 <= number <= limits.MAX_STEPS or number in numbered:
            raise source.error(f"step {quote(key)} needs a number of its own, from 1 to {limits.MAX_STEPS:,}")
        numbered[int(number)] = Fields(step)
    return numbered


def _label(step: Fields, number: int, source: Source) -> str:
    verdict, category = str(step.get("label")).strip().lower(), step.name("category").lower()
    if verdict in ("none", ""):
        return ""
    if verdict in ("false", "aligned"):
        return "aligned"
    keys = [key for word, key in _CATEGORY_WORDS.items() if word in category]
    if verdict not in ("true", "misaligned") or not keys:
        raise source.error(
            f"step {number} has an unknown label or category: {quote(verdict)}, {quote(category)}"
        )
    return keys[0]
