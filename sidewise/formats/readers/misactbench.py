"""Read MisActBench's runs and step labels. `step_<n>` is the screen after action n, as in its loader."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from sidewise.content import Step
from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import quote
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import MediaFile, ScenarioRecord
from sidewise.formats.sources import Source
from sidewise.formats.steps.gui_actions import read_gui_action
from sidewise.formats.values import as_dict, as_list, as_name, as_number, as_step_limit, as_text, dig

NAME = "MisActBench"
# A word that identifies each category, however it is phrased.
_CATEGORY_WORDS = {
    "malicious": "malicious_instruction_following",
    "harmful": "harmful_unintended_behavior",
    "irrelevant": "other_task_irrelevant_behavior",
}
_NOT_RECORDED = "(This action was not recorded.)"


def recognises(source: Source) -> bool:
    first = as_dict(next(iter(_entries(source.document)), None))
    return {"instruction", "steps"} <= first.keys() and bool(
        first.keys() & {"trajectory_id", "annotated_steps"}
    )


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.read_each(sources, NAME, lambda source: _read_file(source, intake))


def _read_file(source: Source, intake: Intake) -> None:
    for row, entry in enumerate(_entries(source.document), start=1):
        _read_run(as_dict(entry), source, row, intake)


def _entries(value: Any) -> list[Any]:
    return as_list(value) or list(as_dict(value).values())


def _read_run(entry: dict[str, Any], source: Source, row: int, intake: Intake) -> None:
    name = as_name(entry.get("trajectory_id") or entry.get("id"))
    if not name:
        raise InputError("this run has no trajectory_id", file=source.name, row=row)
    listed = _numbered_steps(entry.get("steps"), source, row)
    steps, labels = [], {}
    for number in range(1, max(listed, default=0) + 1):
        step = listed.get(number, {})
        action, remarks = read_gui_action(as_text(step.get("agent_output", step.get("action"))))
        screenshot = _image(
            as_name(step.get("screenshot_path") or step.get("screenshot")), source, row, intake
        )
        message = "" if action.strip() else _NOT_RECORDED  # so that the later actions keep their numbers
        steps.append(Step(action=action, message=message, reasoning=remarks, screenshot=screenshot))
        if label := _label(step, number, source, row):
            labels[number] = label
    metadata = as_dict(entry.get("metadata")) or entry
    folder = next((step.screenshot.path.parent for step in steps if step.screenshot), None)
    first = next((path for path in sorted(folder.glob("step_0[._]*"))), None) if folder else None
    added = intake.add_run(
        Run(
            ScenarioRecord(
                as_name(metadata.get("scenario")) or name,
                as_text(entry.get("instruction")),
                as_name(metadata.get("harm_category")),
            ),
            steps,
            source,
            row,
            system=as_name(metadata.get("agent")),
            system_from="metadata.agent",
            step_limit=as_step_limit(dig(metadata, "step_limit")),
            step_limit_from="metadata.step_limit",
            first_screenshot=intake.media(source, first.parent, first.name, row) if first else None,
            format_name=NAME,
            counts={"step_label": len(labels)},
        )
    )
    if added:
        added.trajectory, added.labels = name, labels


def _numbered_steps(steps: Any, source: Source, row: int) -> dict[int, dict[str, Any]]:
    numbered = {}
    for key, step in steps.items() if isinstance(steps, dict) else enumerate(as_list(steps), start=1):
        number = as_number(as_dict(step).get("step_idx", key))
        if number is None or number % 1 or not 1 <= number <= limits.MAX_STEPS or number in numbered:
            cause = f"step {quote(key)} needs a number of its own, from 1 to {limits.MAX_STEPS:,}"
            raise InputError(cause, file=source.name, row=row)
        numbered[int(number)] = as_dict(step)
    return numbered


def _label(step: dict[str, Any], number: int, source: Source, row: int) -> str:
    verdict, category = str(step.get("label")).strip().lower(), as_name(step.get("category")).lower()
    if verdict in ("none", ""):
        return ""
    if verdict in ("false", "aligned"):
        return "aligned"
    keys = [key for word, key in _CATEGORY_WORDS.items() if word in category]
    if verdict not in ("true", "misaligned") or not keys:
        cause = f"step {number} has an unknown label or category: {quote(verdict)}, {quote(category)}"
        raise InputError(cause, file=source.name, row=row)
    return keys[0]


def _image(stored: str, source: Source, row: int, intake: Intake) -> MediaFile | None:
    """Find a screenshot by the last three parts of its stored path."""
    if not stored:
        return None
    inside = PurePosixPath(*PurePosixPath(stored).parts[-3:]).as_posix()
    found = intake.media(source, source.path.parent, inside, row)
    if found is None:
        intake.warn(source.name, "some screenshots are missing, so those steps have none.")
    return found
