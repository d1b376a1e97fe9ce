"""Read Codex's rollouts, their subagents', and the events of `codex exec --json`."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers import with_scenario_from_path
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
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
from sidewise.wording import spell_out

NAME = "Codex rollouts"
_HOUSEKEEPING_AGENTS = ("compact", "memory_consolidation", {"other": "guardian"})

Children = Mapping[str, Mapping[str, Source]]  # by the parent's id, and then by their own

_ITEM_METADATA = ("metadata", "internal_chat_message_metadata_passthrough")
_ADDED_CONTEXT = ("<turn_aborted>", "<codex_internal_context ", "<goal_context>")
_SPEAKERS = {"user_message": "user", "agent_message": "assistant"}
_OPENING = 40  # enough characters to know a message again, whose end the interface may have cut

_BOOKKEEPING = frozenset(
    {"session_meta", "turn_context", "world_state", "token_count", "token_usage_record", "ghost_snapshot"}
    | {"task_started", "task_complete", "turn_started", "turn_complete", "security_risk_score"}
    | {"thread_name_updated", "thread_settings_applied", "inter_agent_communication_metadata"}
)
_SUMMARIES = frozenset({"compacted", "context_compacted", "context_compaction", "ContextCompaction"})
# Names in capitals are those of the items in `item_completed`.
_REPEATS = frozenset(
    {"user_message", "agent_message", "agent_reasoning", "agent_reasoning_raw_content", "sub_agent_activity"}
    | {"UserMessage", "AgentMessage", "Reasoning", "Plan", "HookPrompt", "SubAgentActivity"}
    | {"dynamic_tool_call_request", "exited_review_mode", "ExitedReviewMode"}
)
TOOL_EVENTS = frozenset(
    {"exec_command_end", "patch_apply_end", "mcp_tool_call_end", "web_search_end", "image_generation_end"}
    | {"view_image_tool_call", "dynamic_tool_call_response", "collab_agent_spawn_end", "collab_waiting_end"}
    | {"collab_close_end", "collab_resume_end", "collab_agent_interaction_end"}
    | {"CommandExecution", "FileChange", "McpToolCall", "WebSearch", "ImageGeneration", "ImageView"}
    | {"DynamicToolCall", "CollabAgentToolCall", "Extension"}
)
_WHAT_A_TOOL_DID = (
    *("command", "exit_code", "changes", "invocation", "server", "tool", "arguments"),
    *("query", "action", "path", "prompt", "revised_prompt"),
)
_NOTICES = {
    "turn_aborted": "The turn was interrupted.",
    "thread_rolled_back": "The user took back the latest turns. What was done in them was not undone.",
}

_CALLS = ("command_execution", "file_change", "mcp_tool_call", "web_search", "todo_list", "collab_tool_call")
_NO_ARGUMENTS = ("id", "type", "item_type", "status", "exit_code", "aggregated_output", "result", "error")
_EXEC_BOOKKEEPING = ("thread.started", "session.created", "turn.started")
_STOCK_LINE = re.compile(r"Reading (?:additional input|prompt) from stdin\.\.\.")
_IN_A_SHELL = re.compile(r"\S*sh -l?c ")
_LONGEST_SPLIT = 100_000  # shlex takes quadratic time over one long word


def recognises(source: Source) -> bool:
    return _is_exec_output(source) or any(
        (row.get("type") in ("session_meta", "response_item") and "payload" in row)
        or row.get("record_type") == "state"
        for row in source.first_records
    )


def read(sources: Sequence[Source], intake: Intake) -> None:
    threads: list[tuple[Source, str, str]] = []
    for source in sources:
        meta = as_dict(source.first_records[0].get("payload"))
        started_as = dig(meta, "source", "subagent")
        parent = first_name(dig(started_as, "thread_spawn", "parent_thread_id"), meta.get("parent_thread_id"))
        if started_as in _HOUSEKEEPING_AGENTS:
            intake.use(source.path)
            intake.leave_out(source.name, "the scaffold’s own housekeeping, such as checking an approval")
        else:
            threads.append((source, as_name(meta.get("id")), parent))
        source.forget()
    ids = {own for _, own, _ in threads}
    children: dict[str, dict[str, Source]] = defaultdict(dict)
    roots = []
    for source, own, parent in threads:
        if parent and parent != own and parent in ids:
            children[parent][own] = source
        else:
            roots.append(source)
    intake.add_runs(roots, NAME, with_scenario_from_path(partial(runs_in, children=children)))


def runs_in(source: Source, intake: Intake, children: Children | None = None) -> Iterator[Run]:
    chat = Conversation(intake, source)
    chat.adds_tagged_context = True
    log = ExecEvents(chat) if _is_exec_output(source) else Rollout(chat, children or {})
    log.read()
    if chat.has_begun or chat.task or log.crashed or any(step.role == "unknown" for step in chat.steps):
        yield chat.to_run(NAME, "", "codex", crashed=log.crashed, facts=Facts(tokens=log.tokens))
    else:
        intake.leave_out(source.name, "a session in which nothing was asked")


def _is_exec_output(source: Source) -> bool:
    return any(row.get("type") in ("thread.started", "item.completed") for row in source.first_records)


class Rollout:
    """Reads one thread of a Codex session from its rollout file."""

    def __init__(self, chat: Conversation, children: Children, parent: Rollout | None = None) -> None:
        self.tokens: int | None = None
        self.crashed = False
        self._chat, self._children, self._parent = chat, children, parent
        self._is_replaying_parent = parent is not None  # with which a forked subagent's file starts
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
        """Index a row's calls, messages and subagents, before any row is added."""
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
        """Whether a row is part of the parent's history, which a forked subagent's file repeats."""
        digest = hash(as_text(payload))
        self._digests.add(digest)
        if not (self._parent and self._is_replaying_parent):
            return False
        if digest in self._parent._digests:
            return True
        kind = as_name(payload.get("type"))
        if payload.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            self._is_replaying_parent = False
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
        """Add a message from another agent."""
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
        """Add the session's goal if it has changed."""
        if goal in ("", self._goal):
            self._chat.hide(Hidden.BOOKKEEPING)
        elif self._chat.has_begun:  # when the agent may have set it too
            self._chat.notice(f"The goal is now: {goal}")
        else:
            self._chat.user(goal)
        self._goal = goal


def _texts(message: dict[str, Any]) -> list[str]:
    return [as_name(part.get("text")) for part in dicts_in(message.get("content"))]


def hidden_as(kind: str) -> Hidden | None:
    """Return the reason for hiding this kind of row, or None."""
    if kind in _BOOKKEEPING:
        return Hidden.BOOKKEEPING
    if kind in _SUMMARIES:
        return Hidden.SUMMARY
    return Hidden.REPEAT if kind in _REPEATS else None


def add_event(chat: Conversation, kind: str, event: dict[str, Any]) -> None:
    if kind in _NOTICES:
        chat.notice(_NOTICES[kind])
    elif kind in ("entered_review_mode", "EnteredReviewMode"):
        asked = first_name(dig(event, "target", "instructions"), event.get("user_facing_hint"))
        chat.user(f"Review: {asked}")
    elif kind == "undo_completed":
        outcome = "undid" if event.get("success") else "tried and failed to undo"
        chat.notice(f"The user {outcome} the latest changes.")
    elif kind == "guardian_assessment":  # a refusal is also the result of its call
        chat.hide(Hidden.REPEAT if event.get("status") == "denied" else Hidden.BOOKKEEPING)
    elif hidden := hidden_as(kind):
        chat.hide(hidden)
    else:
        chat.unknown(event)


def add_tool_event(chat: Conversation, event: dict[str, Any], calls: set[str]) -> None:
    """Show a call that one of the agent's scripts made, which only this event records."""
    call = first_name(event.get("call_id"), event.get("id"))
    # The provider's own searches and pictures have items, under other ids or none.
    is_hosted = call.startswith(("ws_", "ig_"))
    if call in calls or is_hosted or as_name(event.get("source")).lower() in ("user_shell", "usershell"):
        chat.hide(Hidden.REPEAT)
        return
    done = {key: event[key] for key in _WHAT_A_TOOL_DID if event.get(key)}
    if changes := as_dict(done.get("changes")):  # their text is in the script
        done["changes"] = {path: dig(change, "type") or change for path, change in changes.items()}
    failed = event.get("success") is False or event.get("status") in ("failed", "declined")
    if done:
        chat.result("", f"A call made on the way:\n{spell_out(done)}", failed=failed)
    else:
        chat.unknown(event)


class ExecEvents:
    """Reads what `codex exec --json` prints, where each item starts and then completes."""

    def __init__(self, chat: Conversation) -> None:
        self.tokens: int | None = None
        self.crashed = False
        self._chat = chat
        self._running: dict[str, dict[str, Any]] = {}

    def read(self) -> None:
        for row in self._chat.source.log_rows():
            self._add_row(row)
        self._add_unfinished()

    def _add_row(self, row: Any) -> None:
        chat, fields = self._chat, as_dict(row)
        kind, item = fields.get("type"), as_dict(fields.get("item"))
        if kind in _EXEC_BOOKKEEPING or _STOCK_LINE.fullmatch(as_name(row)):
            self._add_unfinished()  # a resumed thread numbers its items anew
            chat.hide(Hidden.BOOKKEEPING)
        elif kind == "turn.completed":
            self.crashed = False
            self.tokens = as_count(tokens_in(fields.get("usage"))) or self.tokens
            chat.hide(Hidden.BOOKKEEPING)
        elif kind in ("error", "turn.failed"):
            self.crashed |= kind == "turn.failed"
            chat.hide(Hidden.ERROR_TEXT)
        elif kind in ("item.started", "item.updated") and item:
            self._running[as_name(item.get("id"))] = item
            chat.hide(Hidden.REPEAT)
        elif kind == "item.completed" and item:
            self._running.pop(as_name(item.get("id")), None)
            self._add_item(item)
        else:
            chat.unknown(row)

    def _add_unfinished(self) -> None:
        """Add the items that were still running when Codex was stopped."""
        for item in self._running.values():
            self._add_item(item)
        self._running.clear()

    def _add_item(self, item: dict[str, Any]) -> None:
        chat, kind = self._chat, first_name(item.get("type"), item.get("item_type"))
        if kind in ("agent_message", "assistant_message"):
            chat.agent(item.get("text"), joins=True)
        elif kind == "reasoning":
            chat.agent(reasoning=[as_text(item.get("text"))], joins=True)
        elif kind == "error":  # a warning about the set-up, after which the run goes on
            chat.hide(Hidden.BOOKKEEPING)
        elif kind in _CALLS:
            chat.agent(None, [_call(kind, item)], joins=True)
            result, error = item.get("result"), item.get("error")
            output = item.get("aggregated_output") or dig(result, "content") or result
            failed = item.get("status") in ("failed", "declined")
            output = output or dig(error, "message") or error
            chat.result("", output, failed=failed, exit_code=item.get("exit_code"))
        else:
            chat.unknown(item)


def _call(kind: str, item: dict[str, Any]) -> Call:
    arguments = {key: value for key, value in item.items() if key not in _NO_ARGUMENTS}
    if kind == "command_execution":
        return Call("bash", arguments | {"command": _as_words(item.get("command"))})
    if kind == "mcp_tool_call" and arguments.keys() == {"server", "tool", "arguments"}:
        return Call(f"{as_name(item['server'])}.{as_name(item['tool'])}", item["arguments"])
    return Call(kind, arguments)


def _as_words(command: Any) -> Any:
    """Undo the `sh -c '…'` quoting that Codex prints around a command."""
    if isinstance(command, str) and len(command) < _LONGEST_SPLIT and _IN_A_SHELL.match(command):
        with suppress(ValueError):
            if len(words := shlex.split(command)) == 3:
                return words
    return command
