"""The one span that every envelope and convention becomes."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from sidewise.formats.readers.traces.payloads import REDACTED, Message, is_cut, messages_in


class Kind(Enum):
    MODEL = auto()
    TOOL = auto()
    RETRIEVAL = auto()
    EVALUATION = auto()  # a verdict on the run, which would sway whoever judges it
    PLUMBING = auto()  # also an agent or a chain, whose work is told by the spans inside it
    UNKNOWN = auto()


@dataclass(eq=False)
class Span:
    trace: str
    id: str
    parent: str = ""
    name: str = ""
    start: float | None = None  # seconds since 1970
    end: float | None = None
    failed: bool = False
    error: str = ""
    kind: Kind = Kind.UNKNOWN
    input: Any = None
    output: Any = None
    tool: str = ""
    call_id: str = ""
    model: str = ""
    agent: str = ""
    service: str = ""
    release: str = ""  # of the application
    scope: str = ""  # the library that recorded it
    has_instructions: bool = False  # a system prompt apart from its messages
    has_lost_attributes: bool = False
    tokens: int | None = None
    cost: float | None = None
    config: Any = None  # searched for secrets
    inside: list[Span] = field(default_factory=list)  # of a tool: what its subagent did

    # These are read anew each time: kept, the histories would fill memory a second time.
    @property
    def sent(self) -> list[Message]:
        # A history that was cut short has the system prompt and the oldest turns, and not what is new.
        return [] if is_blank(self.input) or is_cut(self.input) else messages_in(self.input, "user")

    @property
    def replies(self) -> list[Message]:
        return [] if is_blank(self.output) else messages_in(self.output, "assistant")

    @property
    def interval(self) -> tuple[float, float]:
        return self.start or 0, self.end or self.start or 0

    @property
    def has_content(self) -> bool:
        return not (is_blank(self.input) and is_blank(self.output))


def is_blank(value: Any) -> bool:
    return value in (None, "", "{}", "[]", "null", {}, [], *REDACTED)
