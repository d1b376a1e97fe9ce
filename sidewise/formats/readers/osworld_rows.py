"""Read the rows of an OSWorld `traj.jsonl`, as its many runners write them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Any

from sidewise.content import Step
from sidewise.errors import InputError
from sidewise.formats.decoding import load_json
from sidewise.formats.intake import Intake
from sidewise.formats.records import MediaFile, ReadStep, add_reasoning
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.gui_actions import read_gui_action
from sidewise.formats.steps.unknown import unknown_step
from sidewise.formats.values import (
    as_dict,
    as_name,
    as_number,
    as_text,
    as_timestamp,
    dicts_in,
    dig,
    paragraphs,
)

_REASONING_FIELDS = (
    *("response", "thought", "reasoning", "reflection", "plan", "full_plan", "executor_plan"),
    "natural_language_action",
)
_RESPONSE_FIELDS = (
    *_REASONING_FIELDS,
    "reasoning_content",
    "thinking",
    "summary",
    "text",
    "content",
    "message",
)
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|<tool_call>.*?(?:</tool_call>|\Z)", re.DOTALL)
_TAKEN_BEFORE = re.compile(r"step_[1-9]\d*(?:_milestone)?\.png")

_FENCED = re.compile(r"```\w*\n((?:(?!```).)*)```", re.DOTALL)


@dataclass(slots=True)
class Attempt:
    steps: list[ReadStep] = field(default_factory=list)
    first_screenshot: MediaFile | None = None
    instruction: str = ""
    crashed: bool = False
    turn: float = 0  # the latest step_num
    is_done: bool = False
    shows_screen_before: bool = False
    code_agent: dict[str, Any] = field(default_factory=dict)  # of the latest row, which the next may repeat

    def ends_before(self, other: Attempt) -> bool:
        """Whether the other began after this had ended, so that it cannot be a subagent's."""
        times, others = ([step.time for step in each.steps if step.time] for each in (self, other))
        return self.is_done and bool(times and others) and min(others) > max(times)

    def is_over_before(self, turn: float | None) -> bool:
        """Whether a row with this step number starts a new attempt."""
        if self.crashed or turn is None:
            return self.crashed
        return turn < self.turn or (self.is_done and turn == self.turn)


def read_attempts(source: Source, intake: Intake) -> list[Attempt]:
    """Split the rows into attempts, since a rerun appends to the same file."""
    attempts = [Attempt()]
    for number, given in _rows(source, intake):
        row = as_dict(given)
        turn = as_number(row.get("step_num"))
        if attempts[-1].is_over_before(turn):
            attempts.append(Attempt())
        attempt = attempts[-1]
        attempt.instruction = attempt.instruction or as_name(row.get("instruction"))
        if "action" in row and (turn != 0 or row["action"]):
            _add_step(attempt, row, turn, source, number, intake)
        elif "Error" in row or "error" in row:
            attempt.crashed = True  # its text is not kept: it names paths, and often the provider
            intake.hide(Hidden.ERROR_TEXT)
        elif row.keys() & {"initial_state", "instruction", "screenshot_file"}:
            name = as_name(row.get("screenshot_file") or row.get("initial_state"))
            if name.endswith((".png", ".jpg")):
                attempt.first_screenshot = intake.media(source, source.path.parent, name, number)
        else:
            attempt.steps.append(unknown_step(given, intake, source.name))
    for attempt in attempts:
        if attempt.shows_screen_before:
            own = [step for step in attempt.steps if not step.depth]
            screens = [step.screenshot for step in own]
            attempt.first_screenshot = screens[0]
            for step, after in zip(own, [*screens[1:], None], strict=True):
                step.screenshot = after
    return attempts


def nest(attempt: Attempt, subagent: list[Attempt]) -> None:
    """Put a subagent's steps after the last step that came before them, or else at the end."""
    steps = [replace(step, depth=step.depth + 1) for each in subagent for step in each.steps]
    start = steps[0].time if steps else None
    later = (
        index
        for index, step in enumerate(attempt.steps)
        if start and not step.depth and (step.time or 0) > start
    )
    place = next(later, len(attempt.steps))
    attempt.steps[place:place] = steps


def _rows(source: Source, intake: Intake) -> list[tuple[int, Any]]:
    if (
        source.head.lstrip().startswith("[")
        and isinstance(source.document, list)
        and not source.is_json_lines
    ):
        return list(enumerate(source.document, start=1)) or [(1, {"Error": ""})]
    lines = source.text().split("\n")
    rows = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            rows.append((number, load_json(line, source.name, row=number)))
        except InputError:
            # A runner that is killed leaves half a line, with no line break after it.
            is_closed = line.rstrip().endswith("}") and line.count("{") <= line.count("}")
            if number < len(lines) or not line.startswith("{") or is_closed:
                raise
            intake.warn(source.name, "the last row is cut short, so the run counts as crashed.")
            rows.append((number, {"Error": ""}))
    return rows or [(1, {"Error": ""})]


def _add_step(
    attempt: Attempt, row: dict[str, Any], turn: float | None, source: Source, number: int, intake: Intake
) -> None:
    action, remarks = read_gui_action(row["action"])
    step: ReadStep = Step(action=action, time=as_timestamp(row.get("action_timestamp")))
    if turn is None or turn != attempt.turn or not attempt.steps:  # one turn's actions repeat its response
        add_reasoning(step, *(_CODE_BLOCK.sub("", _prose(row.get(key))) for key in _REASONING_FIELDS))
    add_reasoning(step, remarks)
    if name := as_name(row.get("screenshot_file")):
        step.screenshot = intake.media(source, source.path.parent, name, number)
        if step.screenshot is None:
            intake.warn(source.name, "some screenshots are missing, so those steps have none.")
        attempt.shows_screen_before |= "action_timestamp" not in row and bool(_TAKEN_BEFORE.fullmatch(name))
    attempt.steps.append(step)
    if (record := code_agent_record(row)) != attempt.code_agent:
        attempt.steps += code_agent_steps(record)
        attempt.code_agent = record
    attempt.turn, attempt.is_done = turn or 0, row.get("done") is True


def _prose(value: Any) -> str:
    """Extract the text from a response, which may be a provider's whole object."""
    if isinstance(value, list):
        return paragraphs(*map(_prose, value))
    if isinstance(value, dict):
        return paragraphs(*(_prose(value.get(key)) for key in (*_RESPONSE_FIELDS, "choices", "output")))
    return value if isinstance(value, str) else ""


def code_agent_record(row: dict[str, Any]) -> dict[str, Any]:
    return as_dict(row.get("code_agent_output") or dig(row, "response", "code_agent_output"))


def code_agent_steps(record: dict[str, Any]) -> list[ReadStep]:
    """Make steps of the scripts that Agent S3 and similar agents hand to a coding subagent."""
    results = {
        as_name(each.get("step")): as_dict(each.get("result"))
        for each in dicts_in(record.get("execution_result_history"))
    }
    steps: list[ReadStep] = []
    for turn in dicts_in(record.get("execution_history")):
        written, result = as_text(turn.get("action")).strip(), results.get(as_name(turn.get("step")), {})
        fenced = _FENCED.fullmatch(written)
        steps.append(
            Step(
                action=fenced[1].strip() if fenced else written,
                observation=paragraphs(as_text(result.get("output")), as_text(result.get("error"))),
                reasoning=as_text(turn.get("thoughts")),
                failed=result.get("status") == "error",
                depth=1,
            )
        )
    return steps
