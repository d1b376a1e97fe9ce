"""The span that every export becomes, and its tool's arguments and result, request and answer."""

from __future__ import annotations

import ast
import json
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from sidewise.formats.readers.traces.payloads import REDACTED, Message, is_cut, messages_in
from sidewise.formats.scenarios import task_in
from sidewise.formats.values import as_dict, as_list, as_text, dig, paragraphs, parse_json_text

_LONGEST_LITERAL = 20_000
_KEYS_OF_MCP = frozenset({"content", "isError", "is_error", "structuredContent", "meta", "_meta"})
_RESULT_KEYS = {frozenset({"output", "kwargs"}): "output", frozenset({"id", "name", "response"}): "response"}
_KEYS_OF_A_SIGNATURE = frozenset({"args", "kwargs", "sanitize_inputs_outputs"})

_REQUEST_KEYS = (
    *("task", "prompt", "query", "question", "user_input", "user_message", "user_query", "user_msg"),
    *("message", "input", "request", "text", "inputs", "kwargs", "args"),
)
_ANSWER_KEYS = (
    "final_answer",
    "final_output",
    "answer",
    "response",
    "output",
    "result",
    "raw",
    "text",
    "content",
)
_CREW_TASK = re.compile(
    r"\s*Current Task: (.*?)\n\nThis is the expected criteria for your final answer", re.DOTALL
)
_STOCK_REMINDERS = frozenset({"Now proceed and carry out this plan."})


class Kind(Enum):
    MODEL = auto()
    TOOL = auto()
    RETRIEVAL = auto()
    EVALUATION = auto()  # a verdict on the run, which would sway whoever judges it
    PLUMBING = auto()  # also an agent or a chain, whose work is recorded by the spans inside it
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


def arguments_in(recorded: Any) -> Any:
    """Unwrap a tool's arguments from its framework's record."""
    value = parse_recorded(recorded)
    fields = as_dict(value)
    if "input_str" in fields:  # OpenLLMetry's record of a LangChain tool
        return fields.get("inputs") or dig(fields, "kwargs", "inputs") or parse_recorded(fields["input_str"])
    if fields.keys() == {"input"} and isinstance(fields["input"], dict):
        return fields["input"]
    if fields.get("type") == "tool_call" and "args" in fields:
        return fields["args"]
    if "kwargs" in fields and fields.keys() <= _KEYS_OF_A_SIGNATURE:
        return ({"args": fields["args"]} if fields.get("args") else {}) | as_dict(fields["kwargs"])
    return value


def with_names(recorded: Any, parameters: Any) -> Any:
    """Name the arguments that were passed by position, from the tool's declared parameters."""
    fields, declared = as_dict(parse_json_text(recorded)), as_dict(parse_json_text(parameters))
    names, values = as_dict(declared.get("properties", declared)), as_list(fields.get("args"))
    if not ("kwargs" in fields and fields.keys() <= _KEYS_OF_A_SIGNATURE and 0 < len(values) <= len(names)):
        return recorded
    return dict(zip(names, values, strict=False)) | as_dict(fields["kwargs"])


def result_in(recorded: Any, tool: str) -> tuple[Any, bool]:
    """Unwrap a tool's result from its framework's record, and return whether it failed."""
    value = parse_json_text(recorded)
    key = _RESULT_KEYS.get(frozenset(as_dict(value)))
    if key and value.get("name", tool) == tool:
        recorded = value[key]
        value = parse_json_text(recorded)
    fields = as_dict(value)
    if "totalTokens" in fields and "content" in fields:  # a subagent's answer, with what it cost
        return fields["content"], fields.get("status") == "error"
    for message in (fields, as_dict(fields.get("kwargs")), as_dict(fields.get("data"))):
        if "tool_call_id" in message and "content" in message:
            return message["content"], message.get("status") == "error"
    if as_list(fields.get("content")) and fields.keys() <= _KEYS_OF_MCP:
        has_more = fields.get("structuredContent") and not dig(fields["content"][0], "text")
        return recorded if has_more else fields["content"], bool(
            fields.get("isError") or fields.get("is_error")
        )
    if fields.get("type") == "function_result" and "result" in fields:
        return fields["result"], bool(fields.get("exception"))
    if fields.keys() == {"type", "value"} and fields["type"] in ("text", "json", "error-text", "error-json"):
        return fields["value"], fields["type"].startswith("error")
    is_unwrapped = isinstance(value, str) or (as_list(value) and all(dig(part, "text") for part in value))
    return value if is_unwrapped else recorded, fields.get("status") == "error" or bool(fields.get("error"))


def arguments_conflict(first: Any, second: Any) -> bool:
    """Whether two records of arguments cannot be of one call. Either may be incomplete."""
    if isinstance(first, dict) and isinstance(second, dict):
        return any(as_text(first[key]) != as_text(second[key]) for key in first.keys() & second.keys())
    return all(isinstance(each, str) and each for each in (first, second)) and first != second


def signature(name: str, arguments: Any) -> str:
    """Return a key that is equal for two records of one call."""
    return f"{name} {json.dumps(parse_recorded(arguments) or {}, sort_keys=True, default=str)}"


def parse_recorded(value: Any) -> Any:
    """Parse a value that was recorded as JSON or as a Python literal."""
    value = parse_json_text(value)
    if not (isinstance(value, str) and value.startswith("{'") and len(value) <= _LONGEST_LITERAL):
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_json_text(as_text(ast.literal_eval(value)))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return value


def without_wrapper(text: str) -> str:
    crew = _CREW_TASK.match(text)
    return "" if text in REDACTED else task_in(crew[1] if crew else text.removeprefix("New task:\n"))


def is_stock_reminder(message: Message) -> bool:
    return message.text in _STOCK_REMINDERS


def is_request(message: Message) -> bool:
    is_users = message.role in ("user", "data") and bool(message.content)
    return is_users and not (
        message.results or is_stock_reminder(message) or message.text.startswith("Observation:")
    )


def latest_request(messages: Sequence[Message]) -> range:
    """Return the positions of the messages in which the user last spoke."""
    end = next((at + 1 for at in reversed(range(len(messages))) if is_request(messages[at])), 0)
    start = end
    while start and (is_request(messages[start - 1]) or messages[start - 1].role == "system"):
        start -= 1
    return range(start, end)


def stated_request(outer: Sequence[Span]) -> str:
    """Return the user's request from the first enclosing span that has it."""
    for span in outer:
        sent = span.sent
        said = [sent[at] for at in latest_request(sent) if sent[at].role != "system"]
        if text := paragraphs(*(_words(message, _REQUEST_KEYS) for message in said)):
            return without_wrapper(text)
    return ""


def stated_answer(span: Span) -> str:
    """Return the final answer in a span's output."""
    if is_blank(span.output) or is_cut(span.output):
        return ""
    replies = messages_in(parse_recorded(span.output), "assistant")
    last = replies[-1] if replies else None
    return _words(last, _ANSWER_KEYS) if last and last.role in ("assistant", "data") else ""


def _words(message: Message, keys: Sequence[str]) -> str:
    """Return a message's text or, if it is data, the text under one of these keys."""
    return _text_under(message.content[0], keys) if message.role == "data" else message.text


def _text_under(value: Any, keys: Sequence[str]) -> str:
    """Find the first text under any of these keys, at any depth."""
    if isinstance(value, str):
        return value.strip()
    # A lone word among a function's arguments is more often a setting than a request.
    sentences = [each for each in as_list(value) if isinstance(each, str) and " " in each]
    if len(sentences) == 1 and not isinstance(parse_json_text(sentences[0]), dict):
        return sentences[0]
    fields = as_dict(value)
    return next(filter(None, (_text_under(fields[key], keys) for key in keys if key in fields)), "")
