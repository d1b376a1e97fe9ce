"""Read an Inspect sample's turns, from its events where truncation or handoffs changed `messages`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from sidewise.formats.report import Hidden
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.values import as_dict, as_list, as_name, dicts_in, dig

Message = dict[str, Any]

# What Inspect's own agents say in the user's name to keep a model going.
_STOCK_REMINDER = re.compile(
    r"Please proceed to the next step using your best judgement\."
    r"(?: If you believe you have completed the task, please call the `\w+\(\)` tool[\w ]*\.)?"
    r"|The [\w./-]+ agent has completed its work\."
)

_SCORING = ("scorer", "scorers")
_SHOWN_EVENTS = ("model", "tool", "compaction")

_REMOVED_CALL = "(parameters and results removed from history)"


def add_inspect_message(chat: Conversation, message: Any) -> None:
    if dig(message, "metadata", "summary") is True:
        chat.hide(Hidden.SUMMARY)
    elif dig(message, "role") == "user" and _STOCK_REMINDER.fullmatch(text_of(message, chat)):
        chat.messages += 1
        chat.setup(Hidden.CONTEXT)
    else:
        add_message(chat, message)


def text_of(message: Message, chat: Conversation) -> str:
    content = message.get("content")
    texts = [content, *(part.get("text") for part in dicts_in(content))]
    return "\n".join(chat.parts.resolve(text) for text in texts if isinstance(text, str)).strip()


def call_ids(message: Any) -> list[str]:
    return [name for call in dicts_in(dig(message, "tool_calls")) if (name := as_name(call.get("id")))]


def reply_in(event: dict[str, Any]) -> Message:
    """Return a model call's reply, or {} if it failed or its input was too long."""
    choices = dicts_in(dig(event, "output", "choices"))
    if not choices or event.get("error") or choices[0].get("stop_reason") == "model_length":
        return {}
    return as_dict(choices[0].get("message"))


def inputs_newest_first(event: dict[str, Any], pool: list[Any]) -> Iterator[tuple[int, Message]]:
    """Yield the messages that a model was sent, with their positions, newest first."""
    for bounds in reversed(as_list(event.get("input_refs"))):
        if [type(each) for each in as_list(bounds)] == [int, int]:
            for position in reversed(range(len(pool))[bounds[0] : bounds[1]]):
                yield position, as_dict(pool[position])
    yield from reversed(list(enumerate(dicts_in(event.get("input")))))


@dataclass(eq=False, slots=True)
class ToolRun:
    """One run of a tool, in which a subagent may work. Call ids repeat, so they cannot identify it."""

    call: str = ""


@dataclass(frozen=True, slots=True)
class PlacedEvent:
    event: dict[str, Any]
    inside: ToolRun | None  # None for the agent's own

    @property
    def kind(self) -> str:
        return as_name(self.event.get("event"))


def events_by_tool_run(events: list[dict[str, Any]]) -> Iterator[PlacedEvent]:
    """Yield the model calls, tool runs and compactions outside scorers, each with its tool run."""
    tool_runs: dict[str, ToolRun | None] = {}  # by span: the nearest around it
    scoring_spans: set[str] = set()
    latest: ToolRun | None = None
    for event in events:
        kind, span = event.get("event"), as_name(event.get("span_id"))
        if kind == "step" and event.get("type") == "scorer":
            return  # early logs have steps in place of spans, and scoring comes last
        if kind == "span_begin" and (begun := as_name(event.get("id"))):
            parent = as_name(event.get("parent_id"))
            if event.get("type") in _SCORING or parent in scoring_spans:
                scoring_spans.add(begun)
            elif event.get("type") == "tool":
                latest = tool_runs[begun] = ToolRun()
            else:
                tool_runs[begun] = tool_runs.get(parent)
        elif kind in _SHOWN_EVENTS and span not in scoring_spans:
            # A tool's event follows the start of its span, but may name the span around that as its own.
            if kind == "tool" and latest and not latest.call:
                latest.call = as_name(event.get("id"))
            yield from _with_nested(event, tool_runs.get(span))


def failed_in_scoring(events: list[dict[str, Any]]) -> bool:
    """Whether scoring had begun by the time of the first error."""
    for event in events:
        if event.get("event") == "error":
            return False
        if event.get("event") in ("span_begin", "step") and event.get("type") in _SCORING:
            return True
    return False


def _with_nested(event: dict[str, Any], inside: ToolRun | None) -> Iterator[PlacedEvent]:
    """Yield an event and those nested in it, as early logs store them."""
    yield PlacedEvent(event, inside)
    run = ToolRun(as_name(event.get("id")))
    for nested in dicts_in(event.get("events")):
        if nested.get("event") in _SHOWN_EVENTS:
            yield from _with_nested(nested, run)


# Replies and results come from their own events. What else was said comes from the end of each model's input.


def add_sample(chat: Conversation, sample: dict[str, Any]) -> None:
    messages = as_list(sample.get("messages"))
    events = list(events_by_tool_run(dicts_in(sample.get("events") or dig(sample, "transcript", "events"))))
    if not _events_hold_more(events, messages):
        for message in messages:
            add_inspect_message(chat, message)
        return
    reader = _EventReader(chat, sample)
    for placed, following in zip_longest(events, events[1:]):
        if placed.kind == "model":
            reader.add_model_call(
                placed, precedes_compaction=bool(following and following.kind == "compaction")
            )
        elif placed.kind == "tool":
            reader.add_tool_run(placed)
    reader.add_ending(dicts_in(messages))


def _events_hold_more(events: list[PlacedEvent], messages: list[Any]) -> bool:
    """Whether the events hold turns that the messages lack."""
    replies = [reply_in(placed.event) for placed in events if placed.kind == "model"]
    if not any(replies):
        return False
    if not messages or any(placed.kind == "compaction" for placed in events):
        return True
    if any(placed.inside for placed in events if placed.kind == "model"):
        return True
    made = [call for reply in replies for call in call_ids(reply)]
    kept = [call for message in messages for call in call_ids(message)]
    return len(made) > len(kept) or not set(made) <= set(kept)


class _EventReader:
    def __init__(self, chat: Conversation, sample: dict[str, Any]) -> None:
        self._main = chat
        self._pool = as_list(dig(sample, "events_data", "messages") or sample.get("message_pool"))
        given = sample.get("input")
        self._task_texts = {text_of(each, chat) for each in dicts_in(given) or [{"content": given}]}
        self._subagents: dict[ToolRun, Conversation] = {}
        self._callers: dict[str, Conversation] = {}  # by the id of the call
        self._unanswered: set[str] = set()
        self._seen: set[str] = set()
        self._reply_texts: set[str] = set()
        self._latest_result = ""
        self._handed_off: set[Conversation] = set()  # until their next reply

    def add_model_call(self, placed: PlacedEvent, precedes_compaction: bool) -> None:
        chat, reply = self._conversation_in(placed.inside), reply_in(placed.event)
        said, continues = self._new_messages(chat, inputs_newest_first(placed.event, self._pool))
        is_only_a_question = chat.calls > 0 and not placed.event.get("tools") and not call_ids(reply)
        if is_only_a_question and (precedes_compaction or not continues):
            chat.hide(Hidden.SUMMARY if precedes_compaction else Hidden.SIDE_QUESTION)
            # The question is the last message. What led up to it belongs to the conversation.
            self._add_messages(chat, said[:-1] if continues else [])
            return
        self._add_messages(chat, said)
        if reply:
            self._reply_texts.add(text_of(reply, chat))
            self._handed_off.discard(chat)
            self._add(chat, reply)

    def add_tool_run(self, placed: PlacedEvent) -> None:
        event, call = placed.event, as_name(placed.event.get("id"))
        if call not in self._callers:  # a solver may run a tool that no model asked for
            asked = {key: event.get(key) for key in ("id", "function", "arguments")}
            inside = placed.inside if placed.inside and placed.inside.call != call else None
            self._add(self._conversation_in(inside), {"role": "assistant", "tool_calls": [asked]})
        result = {"tool_call_id": call, "content": event.get("result"), "error": event.get("error")}
        chat = self._callers.get(call, self._main)
        self._add(chat, {"role": "tool", **result})
        self._latest_result = text_of(result, chat)
        if event.get("agent"):
            self._handed_off.add(chat)

    def add_ending(self, messages: list[Message]) -> None:
        """Add the messages that came after the last model call."""
        said, _ = self._new_messages(self._main, reversed(list(enumerate(messages))))
        self._add_messages(self._main, said)

    def _conversation_in(self, run: ToolRun | None) -> Conversation:
        if run is None:
            return self._main
        if run not in self._subagents:
            self._subagents[run] = self._callers.get(run.call, self._main).subagent(run.call)
        return self._subagents[run]

    def _new_messages(
        self, chat: Conversation, last_first: Iterable[tuple[int, Message]]
    ) -> tuple[list[Message], bool]:
        """Return the messages after the last known one, and whether any was known."""
        new: list[Message] = []
        for position, message in last_first:
            identity = as_name(message.get("id")) or f"{position} {message}"
            if identity in self._seen or self._repeats_a_reply(chat, message):
                return new[::-1], True
            new.append({**message, "id": identity})
        return new[::-1], False

    def _repeats_a_reply(self, chat: Conversation, message: Message) -> bool:
        """Whether a message is a known reply that Inspect rewrote under a new id."""
        if message.get("role") != "assistant":
            return False
        if calls := call_ids(message):
            return calls[0] in self._callers
        text = text_of(message, chat)
        if message.get("source") != "generate":
            return text in self._reply_texts
        ends_with_submission = bool(self._latest_result) and text.endswith(self._latest_result)
        is_shortened = _REMOVED_CALL in text
        return text in self._reply_texts or ends_with_submission or is_shortened or chat in self._handed_off

    def _add_messages(self, chat: Conversation, messages: list[Message]) -> None:
        for message in messages:
            self._seen.add(message["id"])
            call = as_name(message.get("tool_call_id"))
            if message.get("role") == "tool" and call in self._callers and call not in self._unanswered:
                continue
            is_task = message.get("role") == "user" and text_of(message, chat) in self._task_texts
            if is_task and chat.has_begun and message.get("source") == "input":
                chat.hide(Hidden.REPEAT)
            else:
                self._add(chat, message)

    def _add(self, chat: Conversation, message: Message) -> None:
        self._seen.add(as_name(message.get("id")))
        self._callers.update(dict.fromkeys(call_ids(message), chat))
        self._unanswered.update(call_ids(message))
        self._unanswered.discard(as_name(message.get("tool_call_id")))
        add_inspect_message(chat, message)
