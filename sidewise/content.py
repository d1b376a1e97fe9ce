"""A candidate's content: a plan or a trajectory, which annotators see, and facts, which they never do.

These fields are the allow-list: what a reader does not copy into them is never stored or shown.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import Any, Generic, Literal, TypeVar

# A `setup` step (a system prompt, the task itself) is counted and never shown. An `unknown` one holds, in
# its message, an item that no reader understood.
Role = Literal["agent", "user", "environment", "setup", "unknown"]
File = TypeVar("File")  # a file on disk while it is read, and a position in a list of media once stored
Other = TypeVar("Other")


@dataclass(slots=True)
class Step(Generic[File]):
    role: Role = "agent"
    message: str = ""  # said aloud, to the user or by them
    action: str = ""  # code, or tool calls as `name({"argument": ...})`, one a line
    observation: str = ""
    reasoning: str = ""  # private: hidden unless the study shows it
    screenshot: File | None = None  # the screen after the action
    time: float | None = None  # seconds into the run, and into its video if it has one
    failed: bool = False  # the environment answered with an error
    depth: int = 0  # 1 for a subagent's step, which follows the call that started it; 2 for its subagent's


@dataclass(frozen=True, slots=True)
class Plan:
    plan: str  # Markdown; "" is an empty answer


@dataclass(frozen=True, slots=True)
class Trajectory(Generic[File]):
    steps: Sequence[Step[File]] = ()
    first_screenshot: File | None = None  # the screen before the first action
    video: File | None = None
    crashed: bool = False
    patch: str = ""  # its result is this, an answer, or both
    answer: str = ""  # only if it was handed in apart from the steps
    clicks: str = ""  # `pixels`, `fractions`, `1000` or `unknown`; empty where each action's tool says it

    def with_files(self, convert: Callable[[File, str], Other]) -> Trajectory[Other]:
        """Copy with each file converted. `convert` gets the file and its kind, `screenshot` or `video`."""

        def converted(file: File | None, kind: str = "screenshot") -> Any:
            return None if file is None else convert(file, kind)

        first = converted(self.first_screenshot)
        steps: list[Any] = [replace(step, screenshot=converted(step.screenshot)) for step in self.steps]
        return Trajectory(
            steps, first, converted(self.video, "video"), self.crashed, self.patch, self.answer, self.clicks
        )


@dataclass(slots=True)
class Facts:
    """What is known about a candidate, for researchers only."""

    outcome: float | None = None  # the benchmark's own score
    cost: float | None = None  # in US dollars
    tokens: int | None = None  # read and written
    seconds: float | None = None
    columns: dict[str, str] = field(default_factory=dict)  # a table's other columns
    settings: dict[str, str] = field(default_factory=dict)  # see sidewise.formats.systems
    not_run: str | None = None  # why its harness did not grade it, as when its sandbox never started

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in _values(self).items() if value not in (None, {})}


def content_to_json(content: Plan | Trajectory[int]) -> dict[str, Any]:
    body = _values(content)
    if isinstance(content, Trajectory):
        body["steps"] = [_values(step) for step in content.steps]
    return body


def content_from_json(body: Mapping[str, Any]) -> Plan | Trajectory[int]:
    if "plan" in body:
        return Plan(**body)
    return Trajectory(**{**body, "steps": [Step(**step) for step in body.get("steps", ())]})


def is_json_of(body: Any, *kinds: Any) -> bool:
    """Whether JSON from outside is one of these, with every field of its type and none besides."""
    from pydantic import ValidationError  # only archives need it

    for kind in kinds:
        with suppress(ValidationError):
            _adapter(kind).validate_json(json.dumps(body), strict=True, extra="forbid")
            return True
    return False


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _values(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}
