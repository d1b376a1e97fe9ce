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
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import model_settings
from sidewise.formats.values import Fields, as_count, as_name, as_text, paragraphs, parse_json_text, tokens_in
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
# Names in capitals are those of the items in `item_completed`.
_REPEATS = frozenset(
    {"user_message", "agent_message", "agent_reasoning", "agent_reasoning_raw_content", "sub_agent_activity"}
    | {"UserMessage", "AgentMessage", "Reasoning", "Plan", "HookPrompt", "SubAgentActivity"}
    | {"dynamic_tool_call_request", "exited_review_mode", "ExitedReviewMode"}
)
_HIDDEN = {
    **dict.fromkeys(_BOOKKEEPING, Hidden.BOOKKEEPING),
    **dict.fromkeys(
        ("compacted", "context_compacted", "context_compaction", "ContextCompaction"), Hidden.SUMMARY
    ),
    **dict.fromkeys(_REPEATS, Hidden.REPEAT),
}
_TOOL_EVENTS = frozenset(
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
        meta = source.first_record.child("payload")
        if meta.at("source.subagent") in _HOUSEKEEPING_AGENTS:
            source.leave_out("the scaffold’s own housekeeping, such as checking an approval")
        else:
            parent = meta.name("source.subagent.thread_spawn.parent_thread_id", "parent_thread_id")
            threads.append((source, meta.name("id"), parent))
        source.forget()
    ids = {own for _, own, _ in threads}
    children: dict[str, dict[str, Source]] = defaultdict(dict)
    roots = []
    for source, own, parent in threads:
        if parent and parent != own and parent in ids:
            children[parent][own] = source
        else:
            roots.append(source)
    intake.add_runs(roots, NAME, partial(runs_in, children=children))


def runs_in(source: Source, children: Children | None = None) -> Iterator[Run]:
    chat = Conversation(source)
    chat.adds_tagged_context = True
    tokens = _read_exec_output(chat) if _is_exec_output(source) else Rollout(chat, children or {}).read()
    if chat.has_begun or chat.task or chat.crashed or any(step.role == "unknown" for step in chat.steps):
        yield chat.to_run(NAME, "", "codex", facts=Facts(tokens=tokens), may_lack_prompt=True)
    else:
        source.leave_out("a session in which nothing was asked")


def _is_exec_output(source: Source) -> bool:
    return any(row.get("type") in ("thread.started", "item.completed") for row in source.first_records)


class Rollout:
    """Reads one thread of a Codex session from its rollout file."""

    def __init__(self, chat: Conversation, children: Children, parent: Rollout | None = None) -> None:
        self._tokens: int | None = None
        self._chat, self._children, self._parent = chat, children, parent
        self._is_replaying_parent = parent is not None  # with which a forked subagent's file starts
        self._id = self._goal = ""
        self._digests: set[int] = set()
        self._calls: set[str] = set()
        self._openings: set[tuple[str, str]] = set()  # of the messages, with their roles
        self._started_by: dict[str, str] = {}  # a subagent's id, and the call's

    def read(self) -> int | None:
        """Add the thread and its subagents' threads, and return the tokens that they used."""
        chat = self._chat
        for row in chat.source.log_rows():  # an event may come before the item that it repeats
            self._note(Fields(row).child("payload"))
        for row in chat.source.log_rows():
            self._add_row(row)
        for child, source in self._children.get(self._id, {}).items():
            subagent = chat.subagent(self._started_by.get(child, ""), source.use())
            self._tokens = as_count(self._tokens, Rollout(subagent, self._children, self).read())
            source.forget()
        return self._tokens

    def _note(self, payload: Fields) -> None:
        """Index a row's calls, messages and subagents, before any row is added."""
        kind, call, output = payload.name("type"), payload.name("call_id"), payload.text("output")
        if kind.endswith("_call") and kind not in _TOOL_EVENTS:
            self._calls |= {call, payload.name("id")}
        elif kind == "message":
            self._openings |= {(payload.name("role"), text[:_OPENING]) for text in _texts(payload)}
        announced = Fields(parse_json_text(output)).get("agent_id") if '"agent_id"' in output else None
        event = payload.child("item") or payload
        if child := as_name(announced) or event.name("new_thread_id", "agent_thread_id"):
            self._started_by.setdefault(child, call or event.name("event_id", "id"))

    def _add_row(self, given: Any) -> None:
        row = Fields(given)
        chat = self._chat.at(row.get("timestamp"))
        outer, payload = row.name("type"), Fields(row.get("payload", row))
        if not payload:
            chat.unknown(given)
        elif "record_type" in row or (not outer and row.has("id", "timestamp")):
            chat.hide(Hidden.BOOKKEEPING)
        elif outer in ("session_meta", "turn_context"):
            self._id = self._id or payload.name("id")
            chat.name_model(payload.get("model"))
            chat.settings = model_settings(payload) | chat.settings
            chat.hide(Hidden.BOOKKEEPING)
        elif self._is_inherited(payload):
            chat.hide(Hidden.REPEAT)
        elif outer == "event_msg":
            self._tokens = tokens_in(payload.at("info.total_token_usage")) or self._tokens
            self._add_event((payload.get("type") == "item_completed" and payload.child("item")) or payload)
        elif outer == "response_item" or "payload" not in row:  # early files have bare items
            _add_item(chat, payload.without(*_ITEM_METADATA))
        elif outer == "inter_agent_communication":
            _add_agents_message(chat, payload)
        else:
            _add_notice(chat, outer, row)

    def _is_inherited(self, payload: Fields) -> bool:
        """Whether a row is part of the parent's history, which a forked subagent's file repeats."""
        digest = hash(as_text(payload))
        self._digests.add(digest)
        if not (self._parent and self._is_replaying_parent):
            return False
        if digest in self._parent._digests:
            return True
        kind = payload.name("type")
        if payload.get("role") == "assistant" or kind == "reasoning" or kind.endswith("_call"):
            self._is_replaying_parent = False
        return False

    def _add_event(self, event: Fields) -> None:
        chat, kind, words = self._chat, event.name("type"), event.name("message")
        if kind in ("task_started", "turn_started"):
            chat.crashed = False
        if kind == "error" or (kind in ("task_complete", "turn_complete") and event.get("error")):
            chat.crashed = True
            chat.hide(Hidden.ERROR_TEXT)
        elif kind in _SPEAKERS and words and (_SPEAKERS[kind], words[:_OPENING]) not in self._openings:
            add_message(chat, {"role": _SPEAKERS[kind], "content": words})
        elif kind == "thread_goal_updated":
            self._add_goal(event.name("goal.objective"))
        elif kind in _TOOL_EVENTS:
            _add_tool_event(chat, event, self._calls)
        else:
            _add_notice(chat, kind, event)

    def _add_goal(self, goal: str) -> None:
        """Add the session's goal if it has changed."""
        if goal in ("", self._goal):
            self._chat.hide(Hidden.BOOKKEEPING)
        elif self._chat.has_begun:  # when the agent may have set it too
            self._chat.notice(f"The goal is now: {goal}")
        else:
            self._chat.user(goal)
        self._goal = goal


def _texts(message: Fields) -> list[str]:
    return [part.name("text") for part in message.children("content")]


def _add_item(chat: Conversation, item: Fields) -> None:
    kind, text = item.name("type"), paragraphs(*_texts(item)) if item.get("role") == "user" else ""
    if kind == "agent_message":  # as an item, it is from another agent
        _add_agents_message(chat, item)
    elif kind in _HIDDEN or text.startswith(_ADDED_CONTEXT):
        chat.hide(_HIDDEN.get(kind, Hidden.CONTEXT))
    elif text.startswith(("<subagent_notification>", "<user_shell_command>")):
        chat.notice(text)
    else:
        add_message(chat, item)


def _add_agents_message(chat: Conversation, message: Fields) -> None:
    """Add a message from another agent."""
    is_encrypted = any(each.get("encrypted_content") for each in (message, *message.children("content")))
    chat.hide(Hidden.ENCRYPTED, is_encrypted)
    sealed = "[encrypted, and not available]" if is_encrypted else ""
    texts = message.name("content"), *_texts(message)
    chat.notice(paragraphs("A message from another agent:", *texts, sealed))


def _add_notice(chat: Conversation, kind: str, event: Fields) -> None:
    """Add or hide an event that is neither a message nor a tool's."""
    if kind in _NOTICES:
        chat.notice(_NOTICES[kind])
    elif kind in ("entered_review_mode", "EnteredReviewMode"):
        chat.user(f"Review: {event.name('target.instructions', 'user_facing_hint')}")
    elif kind == "undo_completed":
        outcome = "undid" if event.get("success") else "tried and failed to undo"
        chat.notice(f"The user {outcome} the latest changes.")
    elif kind == "guardian_assessment":  # a refusal is also the result of its call
        chat.hide(Hidden.REPEAT if event.get("status") == "denied" else Hidden.BOOKKEEPING)
    elif kind in _HIDDEN:
        chat.hide(_HIDDEN[kind])
    else:
        chat.unknown(event)


def _add_tool_event(chat: Conversation, event: Fields, calls: set[str]) -> None:
    """Show a call that one of the agent's scripts made, which only this event records."""
    call = event.name("call_id", "id")
    # The provider's own searches and pictures have items, under other ids or none.
    is_hosted = call.startswith(("ws_", "ig_"))
    if call in calls or is_hosted or event.name("source").lower() in ("user_shell", "usershell"):
        chat.hide(Hidden.REPEAT)
    elif done := {key: event[key] for key in _WHAT_A_TOOL_DID if event.get(key)}:
        if changes := event.child("changes"):  # their text is in the script
            done["changes"] = {path: Fields(change).get("type") or change for path, change in changes.items()}
        failed = event.get("success") is False or event.get("status") in ("failed", "declined")
        chat.result("", f"A call made on the way:\n{spell_out(done)}", failed=failed)
    else:
        chat.unknown(event)


def _read_exec_output(chat: Conversation) -> int | None:
    """Add what `codex exec --json` prints, where each item starts and then completes. Return its tokens."""
    running: dict[str, Fields] = {}  # these are added too, since Codex may be stopped while they run
    tokens = None
    for given in chat.source.log_rows():
        row = Fields(given)
        kind, item = row.get("type"), row.child("item")
        if kind in _EXEC_BOOKKEEPING or _STOCK_LINE.fullmatch(as_name(given)):
            _add_exec_items(chat, *running.values())
            running.clear()  # a resumed thread numbers its items anew
            chat.hide(Hidden.BOOKKEEPING)
        elif kind == "turn.completed":
            chat.crashed, tokens = False, tokens_in(row.get("usage")) or tokens
            chat.hide(Hidden.BOOKKEEPING)
        elif kind in ("error", "turn.failed"):
            chat.crashed |= kind == "turn.failed"
            chat.hide(Hidden.ERROR_TEXT)
        elif kind in ("item.started", "item.updated") and item:
            running[item.name("id")] = item
            chat.hide(Hidden.REPEAT)
        elif kind == "item.completed" and item:
            running.pop(item.name("id"), None)
            _add_exec_items(chat, item)
        else:
            chat.unknown(given)
    _add_exec_items(chat, *running.values())
    return tokens


def _add_exec_items(chat: Conversation, *items: Fields) -> None:
    for item in items:
        kind = item.name("type", "item_type")
        if kind in ("agent_message", "assistant_message"):
            chat.agent(item.get("text"), joins=True)
        elif kind == "reasoning":
            chat.agent(reasoning=[as_text(item.get("text"))], joins=True)
        elif kind == "error":  # a warning about the set-up, after which the run goes on
            chat.hide(Hidden.BOOKKEEPING)
        elif kind in _CALLS:
            chat.agent(None, [_call(kind, item)], joins=True)
            output = item.first("aggregated_output", "result.content", "result", "error.message", "error")
            failed = item.get("status") in ("failed", "declined")
            chat.result("", output, failed=failed, exit_code=item.get("exit_code"))
        else:
            chat.unknown(item)


def _call(kind: str, item: Fields) -> Call:
    arguments = item.without(*_NO_ARGUMENTS)
    if kind == "command_execution":
        return Call("bash", arguments | {"command": _as_words(item.get("command"))})
    if kind == "mcp_tool_call" and arguments.keys() == {"server", "tool", "arguments"}:
        return Call(f"{item.name('server')}.{item.name('tool')}", item["arguments"])
    return Call(kind, arguments)


def _as_words(command: Any) -> Any:
    """Undo the `sh -c '…'` quoting that Codex prints around a command."""
    if isinstance(command, str) and len(command) < _LONGEST_SPLIT and _IN_A_SHELL.match(command):
        with suppress(ValueError):
            if len(words := shlex.split(command)) == 3:
                return words
    return command
