"""Read chat transcripts: any provider's messages, bare or wrapped."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.systems import model_settings
from sidewise.formats.values import Fields, as_list, as_outcome, objects_in, tokens_in

NAME = "Chat transcripts"
_REQUESTS = ("request", "responses_create_params")
_PLACES = (
    "messages",
    "history",
    "request.messages",
    "request.input",
    "responses_create_params.input",
    "input",
    "contents",
)
_CONTENT = (
    "messages",
    "history",
    "trajectory",
    *_REQUESTS,
    "response",
    "input",
    "output",
    "contents",
    "tools",
)


def recognises(source: Source) -> bool:
    document = source.document
    first = document[0] if isinstance(document, list) and document else document
    is_a_table = Fields(first).has_any("winner", "plan", "video")
    return not is_a_table and (_are_messages(document) or _are_messages(_messages_in(first)))


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source) -> Iterator[Run]:
    if _are_messages(source.document):
        yield _read_run(source, [message for _, message in source.records()])
    else:
        for row, record in source.records():
            yield _read_run(row, record)
            del record  # before the next is parsed


def _are_messages(value: Any) -> bool:
    """Whether a value is a list of messages, perhaps after items of other kinds."""
    for item in objects_in(as_list(value)[:20]):
        if "role" in item and item.has_any("content", "tool_calls", "parts"):
            return True
        if "type" not in item:
            break
    return False


def _messages_in(given: Any) -> list[Any] | None:
    """Return a record's messages, followed by its response, or None if it has none."""
    if isinstance(given, list):
        return given
    record = Fields(given)
    replies = _replies(record.child("response") or record)
    for place, found in zip(_PLACES, record.each(*_PLACES), strict=True):
        if isinstance(found, list):
            return found + replies
        if isinstance(found, str) and place.endswith("input") and replies:
            return [{"role": "user", "content": found}, *replies]
    return replies if record.get("object") == "response" else None


def _replies(response: Fields) -> list[Any]:
    """Return the messages in a provider's response."""
    if choices := response.children("choices"):
        return [choices[0].get("message")]
    if "role" in response:
        return [response]
    has_items = any(item.has_any("type", "role") for item in response.children("output"))
    return response.array("output") if has_items else []


def _read_run(source: Source, given: Any) -> Run:
    record, messages = Fields(given), _messages_in(given)
    if messages is None:
        raise source.error("this conversation has no list of messages")
    if source.path.name == "request.json":  # a harness saved the reply and the results beside it
        results = source.companion("tool-results.json")
        messages = messages + _replies(source.load_companion("response.json"))
        messages += [{"role": "user", "content": results.load()}] if results else []
    request, response = record.child(*_REQUESTS), record.child("response")
    if len((response or record).array("choices")) > 1:
        source.warn("a response has several choices, and only the first is shown.")
    chat = Conversation(source)
    chat.name_model(record.get("model"), request.get("model"), response.get("model"))
    add_messages(chat, messages)
    source.hide(Hidden.SYSTEM_PROMPT, any(each.first("system", "instructions") for each in (record, request)))
    return chat.to_run(
        NAME,
        record.name("scenario", "task_id", "instance_id"),
        crashed=bool(record.first("error", "response.error")),
        facts=Facts(
            outcome=as_outcome(record.get("reward")),
            cost=record.number("cost"),
            tokens=tokens_in(record.first("usage", "response.usage")),
        ),
        settings=model_settings(request or record.without(*_CONTENT)),
        aliases=["SWE-agent"] if any("message_type" in each for each in objects_in(messages)) else [],
        config=[record.without(*_CONTENT), request.without(*_CONTENT)],
    )
