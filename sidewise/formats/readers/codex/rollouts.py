"""One thread of a Codex session, as its rollout file has it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sidewise.formats.readers.codex.events import TOOL_EVENTS, add_event, add_tool_event, hidden_as
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_name,
    as_text,
    dicts_in,
    dig,
    first_name,
    paragraphs,
    parse_json_text,
    tokens_in,
)

Children = Mapping[str, Mapping[str, Source]]  # by the parent's id, and then by their own

_ITEM_METADATA = ("metadata", "internal_chat_message_metadata_passthrough")
_ADDED_CONTEXT = ("<turn_aborted>", "<codex_internal_context ", "<goal_context>")
_SPEAKERS = {"user_message": "user", "agent_message": "assistant"}
_OPENING = 40  # enough characters to know a message again, whose end the interface may have cut


class Rollout:
    def __init__(self, chat: Conversation, children: Children, parent: Rollout | None = None) -> None:
        self.tokens: int | None = None
        self.crashed = False
        self._chat, self._children, self._parent = chat, children, parent
        self._is_in_parents_past = parent is not None  # with which a forked subagent's file starts
        self._id = self._goal = ""
        self._digests: set[int] = set()
        self._calls: set[str] = set()
        self._openings: set[tuple[str, str]] = set()  # of the messages, with their roles
        self._started_by: dict[str, str] = {}  # a subagent's id, and the call's

    def read(self) -> None:
        chat = self._chat
        for row in chat.source.log_rows():  # an event may come before the item that it repeats
            self._note(as_dict(dig(row, "payload")))
        for row in chat.source.log_rows():
            self._add_row(row)
        for child, source in self._children.get(self._id, {}).items():
            chat.intake.use(source.path)
            subagent = Rollout(chat.subagent(self._started_by.get(child, ""), source), self._children, self)
            subagent.read()
            source.forget()
            self.tokens = as_count(self.tokens, subagent.tokens)

    def _note(self, payload: dict[str, Any]) -> None:
        kind, call = as_name(payload.get("type")), as_name(payload.get("call_id"))
        if kind.endswith("_call") and kind not in TOOL_EVENTS:
            self._calls |= {call, as_name(payload.get("id"))}
        elif kind == "message":
            role = as_name(payload.get("role"))
            self._openings |= {(role, text[:_OPENING]) for text in _texts(payload)}
        output = as_text(payload.get("output"))
        announced = dig(parse_json_text(output), "agent_id") if '"agent_id"' in output else None
        event = as_dict(payload.get("item")) or payload
        if child := first_name(announced, event.get("new_thread_id"), event.get("agent_thread_id")):
            self._started_by.setdefault(child, first_name(call, event.get("event_id"), event.get("id")))

    def _add_row(self, row: Any) -> None:
        chat, fields = self._chat, as_dict(row)
        chat.at(fields.get("timestamp"))
        outer, payload = as_name(fields.get("type")), as_dict(fields.get("payload", fields))
        if not payload:
            chat.unknown(row)
        elif "record_type" in fields or (not outer and {"id", "timestamp"} <= fields.keys()):
            chat.hide(Hidden.BOOKKEEPING)
        elif outer in ("session_meta", "turn_context"):
            self._id = self._id or as_name(payload.get("id"))
            chat.name_model(payload.get("model"))
            chat.settings = model_settings(payload) | chat.settings
            chat.hide(Hidden.BOOKKEEPING)
        elif self._is_inherited(payload):
            chat.hide(Hidden.REPEAT)
        elif outer == "event_msg":
            self._add_event(payload)
        elif outer == "response_item" or "payload" not in fields:  # early files have bare items
            self._add_item({key: value for key, value in payload.items() if key not in _ITEM_METADATA})
        elif outer == "inter_agent_communication":
            self._add_agents_message(payload)
        else:
            add_event(chat, outer, fields)

    def _is_inherited(self, payload: dict[str, Any]) -> bool:
        digest = hash(as_text(payload))
        self._digests.add(digest)
        if not (self._parent and self._is_in_parents_past):
            return False
        if digest in self._parent._digests:
            return True
        kind = as_name(payload.get("type"))
        if payload.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            self._is_in_parents_past = False
        return False

    def _add_item(self, item: dict[str, Any]) -> None:
        chat, kind = self._chat, as_name(item.get("type"))
        text = paragraphs(*_texts(item)) if item.get("role") == "user" else ""
        if kind == "agent_message":  # as an item, it is from another agent
            self._add_agents_message(item)
        elif hidden := hidden_as(kind):
            chat.hide(hidden)
        elif text.startswith(_ADDED_CONTEXT):
            chat.hide(Hidden.CONTEXT)
        elif text.startswith(("<subagent_notification>", "<user_shell_command>")):
            chat.notice(text)
        else:
            add_message(chat, item)

    def _add_agents_message(self, message: dict[str, Any]) -> None:
        chat, content = self._chat, message.get("content")
        text = content if isinstance(content, str) else paragraphs(*_texts(message))
        is_encrypted = any(each.get("encrypted_content") for each in (message, *dicts_in(content)))
        chat.intake.hide(Hidden.ENCRYPTED, is_encrypted)
        sealed = "[encrypted, and not available]" if is_encrypted else ""
        chat.notice(paragraphs("A message from another agent:", text, sealed))

    def _add_event(self, event: dict[str, Any]) -> None:
        chat = self._chat
        self.tokens = tokens_in(dig(event, "info", "total_token_usage")) or self.tokens
        if event.get("type") == "item_completed":
            event = as_dict(event.get("item")) or event
        kind, words = as_name(event.get("type")), as_name(event.get("message"))
        if kind in ("task_started", "turn_started"):
            self.crashed = False
        if kind == "error" or (kind in ("task_complete", "turn_complete") and event.get("error")):
            self.crashed = True
            chat.hide(Hidden.ERROR_TEXT)
        elif kind in _SPEAKERS and words and (_SPEAKERS[kind], words[:_OPENING]) not in self._openings:
            add_message(chat, {"role": _SPEAKERS[kind], "content": words})
        elif kind == "thread_goal_updated":
            self._add_goal(as_name(dig(event, "goal", "objective")))
        elif kind in TOOL_EVENTS:
            add_tool_event(chat, event, self._calls)
        else:
            add_event(chat, kind, event)

    def _add_goal(self, goal: str) -> None:
        """It is logged again at every change in its usage."""
        if goal in ("", self._goal):
            self._chat.hide(Hidden.BOOKKEEPING)
        elif self._chat.has_begun:  # when the agent may have set it too
            self._chat.notice(f"The goal is now: {goal}")
        else:
            self._chat.user(goal)
        self._goal = goal


def _texts(message: dict[str, Any]) -> list[str]:
    return [as_name(part.get("text")) for part in dicts_in(message.get("content"))]
