"""Find the messages in a span's input or output, in whatever shape its library recorded them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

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
from sidewise.formats.values import as_dict, as_list, as_name, as_text, dig, first_name, parse_json_text

_HOLDERS = ("messages", "contents", "choices", "candidates", "generations", "new_message", "message")
_ITEM_ENDINGS = ("_call", "_call_output", "reasoning")  # of OpenAI's Responses API
_MOST_CHOICES = 16  # more replies to one call than this are the chunks of a stream
REDACTED = ("__REDACTED__", "<redacted>", "[REDACTED]")
_OPENS_MESSAGES = re.compile(r'\[*\{(?=").{0,200}?"(?:role|messages|parts|lc)": ?["\[\d]', re.DOTALL)
_LOST_INPUT = {"content": "role"}  # what LangSmith's exporter makes of a list of messages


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


def is_cut(payload: Any) -> bool:
    """Whether JSON messages were cut off by a limit on an attribute's length."""
    if not (isinstance(payload, str) and _OPENS_MESSAGES.match(payload)):
        return False
    try:
        json.JSONDecoder().raw_decode(payload)  # words may follow JSON that a user quotes
    except (ValueError, RecursionError):
        return True
    return False


def _is_chunk(message: Message) -> bool:
    is_text = all(isinstance(part, str) for part in message.content)
    return (
        message.role == "assistant"
        and is_text
        and not (message.calls or message.results or message.reasoning)
    )


def _find(value: Any, role: str) -> list[Message] | None:
    """Search nested data for messages. Return None if it has none."""
    if isinstance(value, list):
        if value and all(part_kind(part) in (*CALLS, "text") and not dig(part, "call_id") for part in value):
            return [_message({"content": value}, role)]
        found = [[Message(role, [item])] if isinstance(item, str) else _find(item, role) for item in value]
        if all(each is None for each in found):
            return None
        pairs = zip(value, found, strict=True)
        return [one for item, each in pairs for one in ([Message("item", [item])] if each is None else each)]
    fields = as_dict(value)
    if "lc" in fields:  # LangChain's own serialisation
        name = as_name((as_list(fields.get("id")) or [""])[-1]).partition("Message")[0]
        return _find({**as_dict(fields.get("kwargs")), "type": name.lower()}, role)
    if _role(fields) and isinstance(fields.get("data"), dict):
        return [_message(fields["data"], _role(fields))]
    if _role(fields):
        return [_message(fields, _role(fields))]
    if part_kind(fields) in CALLS + RESULTS:
        return [_message({"content": [fields]}, "assistant" if part_kind(fields) in CALLS else "tool")]
    if {
        "role",
        "content",
        "additional_kwargs",
    } == fields.keys():  # LangChain.js has a tool's name as its role
        return [_message({**fields, "name": fields["role"]}, "tool")]
    if "role" in fields or as_name(fields.get("type")).endswith(_ITEM_ENDINGS):
        return [Message("item", [fields])]
    for key in (*_HOLDERS, "input" if role == "user" else "output", "content", "kwargs", "inputs", "outputs"):
        inner = fields.get(key)
        if isinstance(inner, list | dict) and (messages := _find(inner, role)):
            return messages
    if fields.keys() & {"tool_calls", "toolCalls", "parts"} or fields.keys() == {"content"}:
        return [_message(fields, role)]
    return None


def _role(fields: dict[str, Any]) -> str:
    if "role" not in fields and not fields.keys() & {"content", "data"}:
        return ""
    return ROLES.get(first_name(fields.get("role"), fields.get("type")).lower().rpartition(".")[2], "")


def _message(fields: dict[str, Any], role: str) -> Message:
    content = next(filter(None, map(fields.get, ("content", "parts", "contents", "text", "refusal"))), None)
    parts = _parts(content)
    message = Message(role, reasoning=first_name(*map(fields.get, ("reasoning_content", "reasoning"))))
    if role == "tool" and parts and all(part_kind(part) in CALLS for part in parts):
        message.role = "assistant"
    elif role == "tool" and not any(part_kind(part) in RESULTS for part in parts):
        if dig(content, "type") == "function" or "input_schema" in as_dict(content):
            return Message("system", [content])  # LangChain lists the tools on offer as messages
        message.results.append(read_result({**fields, "content": content}))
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
        if parsed and all(part_kind(part) in known or dig(part, "reasoningContent") for part in parsed):
            return parsed
    return content if isinstance(content, list) else [] if content is None else [content]


def _add_part(message: Message, part: Any) -> None:
    kind = part_kind(part)
    if kind in CALLS:
        message.calls.append(read_call(part_body(part)))
    elif kind in RESULTS:
        message.results.append(read_result(part_body(part)))
    elif kind in ("text", "input_text", "output_text") and not part.get("thought"):
        message.content.append(as_text(part.get("text") or part.get("content")))
    elif thought := dig(part, "reasoningContent", "reasoningText"):
        message.content.append({"type": "reasoning", "text": dig(thought, "text")})
    elif kind.endswith("reasoning_content"):
        message.content.append({"type": "reasoning", "text": dig(part, "content", "text")})
    elif kind in ("blob", "uri"):
        form = "image" if "image" in first_name(part.get("modality"), part.get("mime_type")) else "file"
        message.content.append({"type": form, "data": part.get("content") or part.get("uri")})
    else:
        message.content.append(part if kind else as_text(part))
