"""The span that every export becomes, and what its input and output hold, in any library's shape."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

from sidewise.formats.scenarios import task_in
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.parts import (
    CALLS,
    RESULTS,
    ROLES,
    Result,
    call_id,
    calls_beside,
    part_body,
    part_kind,
    read_call,
    read_result,
)
from sidewise.formats.values import (
    Fields,
    as_dict,
    as_list,
    as_name,
    as_text,
    one_or_many,
    paragraphs,
    parse_json_text,
    parse_recorded,
)

_HOLDERS = ("messages", "contents", "choices", "candidates", "generations", "new_message", "message")
_ITEM_ENDINGS = ("_call", "_call_output", "reasoning")  # of OpenAI's Responses API
_MOST_CHOICES = 16  # more replies to one call than this are the chunks of a stream
REDACTED = ("__REDACTED__", "<redacted>", "[REDACTED]")
_OPENS_MESSAGES = re.compile(r'\[*\{(?=").{0,200}?"(?:role|messages|parts|lc)": ?["\[\d]', re.DOTALL)
_LOST_INPUT = {"content": "role"}  # what LangSmith's exporter makes of a list of messages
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
STOCK_REMINDERS = ("Now proceed and carry out this plan.",)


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


@dataclass(eq=False)
class Message:
    role: str  # "data" for a payload that is no message, and "item" for a message of another kind
    content: list[Any] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    reasoning: str = ""

    @cached_property
    def text(self) -> str:
        return "\n\n".join(part for part in self.content if isinstance(part, str)).strip()

    @property
    def words(self) -> str:
        """Its text or, if it is data, that data as JSON."""
        return as_text(self.content[0]) if self.role == "data" else self.text

    @cached_property
    def key(self) -> str:
        """Text that is the same wherever this message is repeated."""
        if self.role == "assistant" and self.text:
            return " ".join(self.text.split())
        if self.item_id:
            return f"{part_kind(self.content[0])} {self.item_id}"
        return " ".join(" ".join(map(as_text, self.content)).split())

    @property
    def attachments(self) -> list[Any]:
        return [part for part in self.content if self.role == "user" and not isinstance(part, str)]

    @property
    def item_id(self) -> str:
        return call_id(as_dict(self.content[0])) if self.role == "item" else ""

    @property
    def detail(self) -> int:
        """A count of the agent's calls, results and words in this message."""
        if self.role == "item":
            kind = part_kind(self.content[0])
            return 2 if kind.endswith("_call") else int(kind.endswith("_call_output"))
        calls = sum(1 + bool(parse_json_text(call.arguments)) for call in self.calls)
        results = sum(result.content is not None for result in self.results)
        return calls + results + (self.role == "assistant" and bool(self.text))


def is_blank(value: Any) -> bool:
    return value in (None, "", "{}", "[]", "null", {}, [], *REDACTED)


def is_cut(payload: Any) -> bool:
    """Whether JSON messages were cut off by a limit on an attribute's length."""
    if not (isinstance(payload, str) and _OPENS_MESSAGES.match(payload)):
        return False
    try:
        json.JSONDecoder().raw_decode(payload)  # words may follow JSON that a user quotes
    except (ValueError, RecursionError):
        return True
    return False


def messages_in(payload: Any, role: str) -> list[Message]:
    """List the messages in a payload. `role` is given to a message that names none."""
    parsed = parse_json_text(payload)
    if parsed in (None, "", [], {}, _LOST_INPUT):
        return []
    if not isinstance(parsed, list | dict):
        return [Message(role, [parsed if isinstance(parsed, str) else as_text(payload)])]
    if isinstance(parsed, list) and all(isinstance(item, str) for item in parsed):
        items = list(map(parse_json_text, parsed))
        if all(isinstance(item, dict) for item in items):
            parsed = items
        elif role == "assistant":  # the chunks of a stream
            return [Message(role, ["".join(parsed)])]
    found = _find(parsed, role)
    if found and len(found) > _MOST_CHOICES and all(map(_is_chunk, found)):
        return [Message(role, ["".join(part for each in found for part in each.content)])]
    return [Message("data", [parsed])] if found is None else found


def _is_chunk(message: Message) -> bool:
    has_more = message.calls or message.results or message.reasoning
    is_text = all(isinstance(part, str) for part in message.content)
    return message.role == "assistant" and is_text and not has_more


def _find(value: Any, role: str) -> list[Message] | None:
    """Search nested data for messages. Return None if it has none."""
    if isinstance(value, list):
        if value and all(
            part_kind(part) in (*CALLS, "text") and not Fields(part).get("call_id") for part in value
        ):
            return [_message({"content": value}, role)]
        found = [[Message(role, [item])] if isinstance(item, str) else _find(item, role) for item in value]
        if all(each is None for each in found):
            return None
        pairs = zip(value, found, strict=True)
        return [one for item, each in pairs for one in ([Message("item", [item])] if each is None else each)]
    fields = Fields(value)
    named = ROLES.get(fields.name("role", "type").lower().rpartition(".")[2])
    if "lc" in fields:  # LangChain's own serialisation
        name = as_name(*fields.array("id")[-1:]).partition("Message")[0]
        return _find(fields.child("kwargs") | {"type": name.lower()}, role)
    if named and fields.has_any("role", "content", "data"):
        return [_message(fields["data"] if isinstance(fields.get("data"), dict) else fields, named)]
    if part_kind(fields) in CALLS + RESULTS:
        return [_message({"content": [fields]}, "assistant" if part_kind(fields) in CALLS else "tool")]
    if fields.keys() == {"role", "content", "additional_kwargs"}:  # LangChain.js has a tool as its role
        return [_message({**fields, "name": fields["role"]}, "tool")]
    if "role" in fields or fields.name("type").endswith(_ITEM_ENDINGS):
        return [Message("item", [fields])]
    own_side = "input" if role == "user" else "output"
    for inner in fields.each(*_HOLDERS, own_side, "content", "kwargs", "inputs", "outputs"):
        if isinstance(inner, list | dict) and (messages := _find(inner, role)):
            return messages
    is_message = fields.has_any("tool_calls", "toolCalls", "parts") or fields.keys() == {"content"}
    return [_message(fields, role)] if is_message else None


def _message(given: Any, role: str) -> Message:
    fields = Fields(given)
    content = fields.first("content", "parts", "contents", "blocks", "text", "refusal")
    parts = _parts(content)
    message = Message(role, reasoning=fields.name("reasoning_content", "reasoning"))
    if role == "tool" and parts and all(part_kind(part) in CALLS for part in parts):
        message.role = "assistant"
    elif role == "tool" and not any(part_kind(part) in RESULTS for part in parts):
        if Fields(content).get("type") == "function" or "input_schema" in as_dict(content):
            return Message("system", [content])  # LangChain lists the tools on offer as messages
        message.results.append(read_result(Fields({**fields, "content": content})))
        return message
    for part in parts:
        _add_part(message, part)
    ids = {call.id for call in message.calls} - {""}  # a call may be both in the content and beside it
    message.calls += [call for call in map(read_call, calls_beside(fields)) if call.id not in ids]
    return message


def _parts(content: Any) -> list[Any]:
    if isinstance(content, str) and content.startswith("[{"):
        parsed = as_list(parse_json_text(content))
        known = (*CALLS, *RESULTS, "text", "input_text", "output_text", "image_url", "image", "thinking")
        if parsed and all(
            part_kind(part) in known or Fields(part).get("reasoningContent") for part in parsed
        ):
            return parsed
    return one_or_many(content)


def _add_part(message: Message, given: Any) -> None:
    kind, part = part_kind(given), Fields(given)
    if kind in CALLS:
        message.calls.append(read_call(part_body(part)))
    elif kind in RESULTS:
        message.results.append(read_result(part_body(part)))
    elif kind in ("text", "input_text", "output_text") and not part.get("thought"):
        message.content.append(part.text("text", "content"))
    elif part.first("reasoningContent.reasoningText") or kind.endswith("reasoning_content"):
        thought = part.at("reasoningContent.reasoningText.text", "content.text")
        message.content.append({"type": "reasoning", "text": thought})
    elif kind in ("blob", "uri"):
        form = "image" if "image" in part.name("modality", "mime_type") else "file"
        message.content.append({"type": form, "data": part.first("content", "uri")})
    else:
        message.content.append(given if kind else as_text(given))


def arguments_in(recorded: Any) -> Any:
    """Unwrap a tool's arguments from its framework's record."""
    fields = Fields(value := parse_recorded(recorded))
    if "input_str" in fields:  # OpenLLMetry's record of a LangChain tool
        return fields.first("inputs", "kwargs.inputs") or parse_recorded(fields["input_str"])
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
    fields = Fields(value)
    for message in (fields, fields.child("kwargs"), fields.child("data")):
        if "content" in message and ("tool_call_id" in message or "totalTokens" in fields):  # or a subagent's
            return message["content"], message.get("status") == "error"
    if fields.has("blocks", "raw_output"):  # LlamaIndex
        texts = (each.text("text") or as_text(each) for each in fields.children("blocks"))
        return paragraphs(*texts), bool(fields.get("is_error"))
    if fields.array("content") and fields.keys() <= _KEYS_OF_MCP:
        has_more = fields.get("structuredContent") and not Fields(fields["content"][0]).get("text")
        return recorded if has_more else fields["content"], bool(fields.first("isError", "is_error"))
    if fields.get("type") == "function_result" and "result" in fields:
        return fields["result"], bool(fields.get("exception"))
    if fields.keys() == {"type", "value"} and fields["type"] in ("text", "json", "error-text", "error-json"):
        return fields["value"], fields["type"].startswith("error")
    is_unwrapped = isinstance(value, str) or (
        as_list(value) and all(Fields(part).get("text") for part in value)
    )
    return value if is_unwrapped else recorded, fields.get("status") == "error" or bool(fields.get("error"))


def without_wrapper(text: str) -> str:
    crew = _CREW_TASK.match(text)
    return "" if text in REDACTED else task_in(crew[1] if crew else text.removeprefix("New task:\n"))


def _is_request(message: Message) -> bool:
    is_result = message.results or message.text.startswith("Observation:")
    is_scaffolds = is_result or message.text in STOCK_REMINDERS
    return message.role in ("user", "data") and bool(message.content) and not is_scaffolds


def latest_request(messages: Sequence[Message]) -> range:
    """Return the positions of the messages in which the user last spoke."""
    end = next((at + 1 for at in reversed(range(len(messages))) if _is_request(messages[at])), 0)
    start = end
    while start and (_is_request(messages[start - 1]) or messages[start - 1].role == "system"):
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
    last = messages_in(parse_recorded(span.output), "assistant")[-1:]
    return "".join(_words(each, _ANSWER_KEYS) for each in last if each.role in ("assistant", "data"))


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
