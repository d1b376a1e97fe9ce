"""Read chat transcripts: any provider's messages, bare or wrapped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.systems import model_settings
from sidewise.formats.values import (
    as_dict,
    as_list,
    as_number,
    as_outcome,
    dicts_in,
    dig,
    first_name,
    tokens_in,
)

NAME = "Chat transcripts"
_TABLE_KEYS = frozenset({"winner", "plan", "video"})
_PLACES = (
    ("messages",),
    ("history",),
    ("request", "messages"),
    ("request", "input"),
    ("responses_create_params", "input"),
    ("input",),
    ("contents",),
)
_CONTENT = (
    "messages",
    "history",
    "trajectory",
    "request",
    "responses_create_params",
    "response",
    "input",
    "output",
    "contents",
    "tools",
)


def recognises(source: Source) -> bool:
    document = source.document
    first = document[0] if isinstance(document, list) and document else document
    if as_dict(first).keys() & _TABLE_KEYS:
        return False
    return _are_messages(document) or _are_messages(_messages_in(first))


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    if _are_messages(source.document):
        yield _read_run([message for _, message in source.records()], source, None, intake)
    else:
        for row, record in source.records():
            yield _read_run(record, source, row, intake)
            del record  # before the next is parsed


def _are_messages(value: Any) -> bool:
    """Whether a value is a list of messages, perhaps after items of other kinds."""
    for item in dicts_in(as_list(value)[:20]):
        if "role" in item and item.keys() & {"content", "tool_calls", "parts"}:
            return True
        if "type" not in item:
            break
    return False


def _messages_in(record: Any) -> list[Any] | None:
    """Return a record's messages, followed by its response, or None if it has none."""
    if isinstance(record, list):
        return record
    replies = _replies(as_dict(dig(record, "response")) or as_dict(record))
    for place in _PLACES:
        found = dig(record, *place)
        if isinstance(found, list):
            return found + replies
        if isinstance(found, str) and place[-1] == "input" and replies:
            return [{"role": "user", "content": found}, *replies]
    return replies if dig(record, "object") == "response" else None


def _replies(response: dict[str, Any]) -> list[Any]:
    """Return the messages in a provider's response."""
    if choices := dicts_in(response.get("choices")):
        return [choices[0].get("message")]
    if "role" in response:
        return [response]
    output = as_list(response.get("output"))
    return output if any(item.keys() & {"type", "role"} for item in dicts_in(output)) else []


def _turn_beside(source: Source, intake: Intake) -> list[Any]:
    """Return the reply and the results that a harness saved in files beside a `request.json`."""
    if source.path.name != "request.json":
        return []
    response, results = (
        intake.companion(source, source.path.parent, name) for name in ("response.json", "tool-results.json")
    )
    replies = _replies(as_dict(response.load())) if response else []
    return replies + ([{"role": "user", "content": results.load()}] if results else [])


def _read_run(record: Any, source: Source, row: int | None, intake: Intake) -> Run:
    messages = _messages_in(record)
    if messages is None:
        raise InputError("this conversation has no list of messages", file=source.name, row=row)
    record = as_dict(record)
    request = as_dict(record.get("request") or record.get("responses_create_params"))
    response = as_dict(record.get("response"))
    if len(as_list((response or record).get("choices"))) > 1:
        intake.warn(source.name, "a response has several choices, and only the first is shown.")
    chat = Conversation(intake, source, row)
    chat.name_model(record.get("model"), request.get("model"), response.get("model"))
    add_messages(chat, messages + _turn_beside(source, intake))
    intake.hide(
        Hidden.SYSTEM_PROMPT,
        any(holder.get(key) for holder in (record, request) for key in ("system", "instructions")),
    )
    is_swe_agent = any("message_type" in message for message in dicts_in(messages))
    return chat.to_run(
        NAME,
        first_name(*map(record.get, ("scenario", "task_id", "instance_id"))),
        crashed=bool(record.get("error") or response.get("error")),
        facts=Facts(
            outcome=as_outcome(record.get("reward")),
            cost=as_number(record.get("cost")),
            tokens=tokens_in(record.get("usage") or response.get("usage")),
        ),
        settings=model_settings(
            request or {key: value for key, value in record.items() if key not in _CONTENT}
        ),
        aliases=["SWE-agent"] if is_swe_agent else [],
        config=[
            {key: value for key, value in each.items() if key not in _CONTENT} for each in (record, request)
        ],
    )
