"""Read Claude Code's session logs, their subagents' files, and `--output-format stream-json`."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers import with_scenario_from_path
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source, partition
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    as_text,
    dicts_in,
    dig,
    first_name,
    paragraphs,
    tokens_in,
)
from sidewise.wording import spell_out

NAME = "Claude Code logs"

_PATTERN = "agent-*.jsonl"

MAIN = ""
_REPEATED_OUTPUT = ("toolUseResult", "tool_use_result")

_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)
_SAVED_OUTPUT = re.compile(r"<persisted-output>\n[^\n]*saved to: [^\n]*[/\\]tool-results[/\\]([\w.-]+)\n")
_SUBAGENT_FOOTER = re.compile(r"agentId: \w+ \(")
_USERS_SHELL_TAGS = ("<bash-input>", "<bash-stdout>", "<bash-stderr>")

_BOOKKEEPING = frozenset(
    {"progress", "file-history-snapshot", "file-history-delta", "queue-operation", "attribution-snapshot"}
    | {"last-prompt", "permission-mode", "mode", "custom-title", "ai-title", "tag", "pr-link", "frame-link"}
    | {"agent-name", "agent-setting", "agent-color", "worktree-state", "relocated", "bridge-session"}
    | {"atis-latch", "started", "result", "rate_limit_event", "tool_progress", "tool_use_summary"}
    | {"auth_status", "keep_alive", "prompt_suggestion", "active_goal"}
    | {"control_request", "control_response", "control_cancel_request"}
)
_SYSTEM_BOOKKEEPING = frozenset(
    {"", "init", "session_start", "status", "session_state_changed", "commands_changed", "plugin_install"}
    | {"hook_started", "hook_progress", "hook_response", "stop_hook_summary", "control_request_progress"}
    | {"task_started", "task_progress", "task_updated", "background_tasks_changed", "agents_killed"}
    | {"api_error", "api_retry", "error", "api_metrics", "thinking_tokens", "turn_duration"}
    | {"local_command", "local_command_output", "notification", "informational", "bridge_status"}
    | {"files_persisted", "elicitation_complete", "mirror_error", "session_writes_lost"}
    | {"worker_shutting_down", "model_refusal_fallback", "memory_saved", "scheduled_task_fire"}
)
_HIDDEN = {
    **dict.fromkeys(("summary", "compact_boundary", "microcompact_boundary", "away_summary"), Hidden.SUMMARY),
    **dict.fromkeys(("stream_event", "permission_denied"), Hidden.REPEAT),
    "memory_recall": Hidden.CONTEXT,
}
_NOTICES = {
    **dict.fromkeys(("api_refusal", "model_refusal_no_fallback"), "The model refused to answer."),
    "conversation_reset": "The conversation was cleared.",
}
# A notification's ids, its file and what the task cost.
_TASK_DETAILS = re.compile(
    r"^(?:</?task-notification>|<(task-id|tool-use-id|output-file|usage)>.*</\1>)$\n?", re.MULTILINE
)


def recognises(source: Source) -> bool:
    return any(map(_is_claude_code_row, source.first_records))


def read(sources: Sequence[Source], intake: Intake) -> None:
    unattached, sessions = partition(sources, _is_subagent_file)
    files = SubagentFiles(intake)
    read_runs = with_scenario_from_path(partial(_runs_in, files=files))
    intake.add_runs(sessions, NAME, read_runs)
    # A subagent whose session is not here is all that there is of that run.
    intake.add_runs([source for source in unattached if str(source.path) not in intake.used], NAME, read_runs)


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    if not _is_subagent_file(source):
        yield from _runs_in(source, intake, SubagentFiles(intake))


def _is_claude_code_row(row: dict[str, Any]) -> bool:
    if row.get("type") in ("user", "assistant"):
        return isinstance(row.get("message"), dict) and bool(
            row.keys() & {"sessionId", "session_id", "uuid", "parent_tool_use_id"}
        )
    return (row.get("type"), row.get("subtype")) == ("system", "init") or row.get(
        "type"
    ) == "file-history-snapshot"


def _is_subagent_file(source: Source) -> bool:
    turns = [row for row in source.first_records if "message" in row]
    return source.path.name.startswith("agent-") and bool(turns) and turns[0].get("isSidechain") is True


def _runs_in(source: Source, intake: Intake, files: SubagentFiles) -> Iterator[Run]:
    threads = Threads(intake, source)
    if not _is_subagent_file(source):
        for file, call in files.of(source, threads.session):
            threads.add_file(file, call)
    chat = Conversation(intake, source)
    chat.adds_tagged_context = True
    reader = RowReader(source, threads.session)
    rows = threads.rows.pop(MAIN, [])
    reader.read(chat, rows)
    if not chat.has_begun and not chat.task:
        intake.leave_out(source.name, "a session in which nothing was asked")
        return
    ended_in_an_error = reader.ended_in_an_error
    _nest_subagents(chat, threads, reader)
    endings = [row for row in rows if dig(row, "type") == "result"]
    last = endings[-1] if endings else {}
    yield chat.to_run(
        NAME,
        "",
        "claude-code",
        crashed=_is_crash(last) if last else ended_in_an_error,
        facts=Facts(
            cost=as_number(last.get("total_cost_usd")),
            tokens=as_count(*reader.tokens.values()),
            seconds=(as_count(*(row.get("duration_ms") for row in endings)) or 0) / 1000 or None,
        ),
    )


def _is_crash(ending: dict[str, Any]) -> bool:
    subtype = as_name(ending.get("subtype"))
    return (ending.get("is_error") is True or subtype == "error_during_execution") and "max_" not in subtype


def _nest_subagents(chat: Conversation, threads: Threads, reader: RowReader) -> None:
    by_call = defaultdict(list)
    for thread in threads.rows:
        by_call[threads.caller_of(thread)].append(thread)
    conversations = [chat]
    for parent in conversations:  # it grows, since a subagent may start its own
        for call in parent.call_ids():
            for thread in by_call.pop(call, ()):
                conversations.append(parent.subagent(call))
                reader.read(conversations[-1], threads.rows[thread])
    for thread in (thread for unattached in by_call.values() for thread in unattached):
        if threads.has_calls(thread):
            chat.intake.warn(
                chat.source.name, "a subagent’s steps stand at the end, since its call was not found."
            )
            reader.read(chat.subagent(), threads.rows[thread])
        else:  # the scaffold's own housekeeping, such as warming up and summarising
            chat.hide(Hidden.SUMMARY if "compact" in thread else Hidden.BOOKKEEPING)


class SubagentFiles:
    """Finds a session's subagent files, in a folder named after it or beside it."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._beside: dict[Path, dict[str, list[Path]]] = {}  # by folder and session

    def of(self, source: Source, session: str) -> Iterator[tuple[Source, str]]:
        """Yield each subagent's file, with the id of the call that started it if that is known."""
        folder = source.path.parent
        paths = set(self._beside_sessions(source).get(session, ()) if session else ())
        for name in {source.path.stem, session}:
            if len(name) < 200 and name.replace("-", "").replace("_", "").isalnum():
                paths.update((folder / name / "subagents").rglob(_PATTERN))
        for path in sorted(paths - {source.path}):
            if file := self._intake.companion(source, folder, path.relative_to(folder).as_posix()):
                note = self._intake.companion(source, file.path.parent, f"{path.stem}.meta.json")
                yield file, as_name(dig(note.document, "toolUseId")) if note else ""

    def _beside_sessions(self, source: Source) -> dict[str, list[Path]]:
        """Index the subagent files in a folder by session, once, since it may hold thousands."""
        folder = source.path.parent
        if folder not in self._beside:
            self._beside[folder] = defaultdict(list)
            for path in (*folder.glob(_PATTERN), *(folder / "subagents").glob(_PATTERN)):
                if file := source.companion(folder, path.relative_to(folder).as_posix()):
                    session = first_name(*(row.get("sessionId") for row in file.first_records))
                    self._beside[folder][session].append(path)
        return self._beside[folder]


class Threads:
    """A session's rows, sorted into the main thread and each subagent's."""

    def __init__(self, intake: Intake, source: Source) -> None:
        self.rows: dict[str, list[Any]] = defaultdict(list)
        self.session = ""
        self._intake = intake
        self._thread_of: dict[str, str] = {}  # by a row's uuid
        self._callers: dict[str, str] = {}  # by thread
        self._taken: set[str] = set()  # the calls that are known to have a thread
        self._calls_by_prompt: dict[str, deque[str]] = defaultdict(deque)  # the ids of calls
        # A subagent's rows, as its parent logged them.
        self._relayed: dict[str, list[Any]] = defaultdict(list)
        for row in source.log_rows():
            self._add(row)
        if MAIN not in self.rows and self.rows:
            self.rows[MAIN] = self.rows.pop(next(iter(self.rows)))
        self.rows |= {thread: rows for thread, rows in self._relayed.items() if thread not in self.rows}

    def add_file(self, source: Source, call: str) -> None:
        thread = source.path.stem.removeprefix("agent-")
        self._link(thread, call)
        if thread in self._relayed and self.rows.get(thread) is self._relayed[thread]:
            del self.rows[thread]
        for row in source.log_rows():
            self._add(row, thread)

    def caller_of(self, thread: str) -> str:
        """Return the id of the call that started a thread, matching by prompt if no row says."""
        if thread in self._callers:
            return self._callers[thread]
        opening = next((row for row in self.rows[thread] if dig(row, "type") == "user"), None)
        content = dig(opening, "message", "content")
        prompt = as_text(first_name(*(part.get("text") for part in dicts_in(content))) or content).strip()
        calls = self._calls_by_prompt[prompt]
        while calls and thread not in self._callers:
            if (call := calls.popleft()) not in self._taken:
                self._link(thread, call)
        return self._callers.get(thread, "")

    def has_calls(self, thread: str) -> bool:
        return any(part.get("type") == "tool_use" for row in self.rows[thread] for part in _parts(row))

    def _add(self, row: Any, thread: str = MAIN) -> None:
        fields = as_dict(row)
        self.session = self.session or first_name(fields.get("sessionId"), fields.get("session_id"))
        uuid = as_name(fields.get("uuid"))
        if uuid in self._thread_of and "message" in fields:  # a resumed session logs its past again
            self._intake.hide(Hidden.REPEAT)
            return
        if call := as_name(fields.get("parent_tool_use_id")):
            thread = call
            self._link(thread, call)
        elif thread == MAIN and fields.get("isSidechain") is True:
            thread = first_name(
                fields.get("agentId"), self._thread_of.get(as_name(fields.get("parentUuid"))), uuid
            )
        if uuid:
            self._thread_of[uuid] = thread
        self._note_links(fields)
        for key in _REPEATED_OUTPUT:  # as large as the output itself
            fields.pop(key, None)
        self.rows[thread].append(row)

    def _link(self, thread: str, call: str) -> None:
        """Record the call that started a thread."""
        if call:
            self._callers.setdefault(thread, call)
            self._taken.add(call)

    def _note_links(self, row: dict[str, Any]) -> None:
        if dig(row, "data", "type") == "agent_progress" and (agent := as_name(dig(row, "data", "agentId"))):
            self._link(agent, as_name(row.get("parentToolUseID")))
            self._relayed[agent].append(dig(row, "data", "message"))
        for part in _parts(row):
            if part.get("type") == "tool_use" and (prompt := as_name(dig(part, "input", "prompt"))):
                self._calls_by_prompt[prompt].append(as_name(part.get("id")))
            elif part.get("type") == "tool_result" and (
                agent := as_name(dig(row, "toolUseResult", "agentId"))
            ):
                self._link(agent, as_name(part.get("tool_use_id")))


def _parts(row: Any) -> Iterator[dict[str, Any]]:
    return iter(dicts_in(dig(row, "message", "content")))


class RowReader:
    def __init__(self, source: Source, session: str) -> None:
        self.tokens: dict[str, int | None] = {}  # by reply, each of whose rows repeats its usage
        self.ended_in_an_error = False  # of the provider, in the thread that was read last
        self._source, self._folders = source, (source.path.stem, session)
        self._calls_read: set[str] = set()
        self._abandoned: set[int] = set()

    def read(self, chat: Conversation, rows: list[Any]) -> None:
        command = reply = ""
        self._abandoned = _abandoned_calls(rows)
        for row in rows:
            fields = as_dict(row)
            kind, message = as_name(fields.get("type")), as_dict(fields.get("message"))
            if "timestamp" in fields:
                chat.at(fields["timestamp"])
            if kind == "assistant" and message:
                if command:  # a slash command is a request only if the agent acts on it
                    chat.user(command)
                self._add_reply(
                    chat, fields, message, joins=bool(reply) and reply == as_name(message.get("id"))
                )
                command, reply = "", as_name(message.get("id"))
            elif kind == "user" and message:
                command = self._add_user(chat, fields, message.get("content"), command)
            else:
                self.ended_in_an_error |= fields.get("subtype") in ("api_error", "api_retry")
                add_side_row(chat, row)

    def _add_reply(
        self, chat: Conversation, row: dict[str, Any], message: dict[str, Any], joins: bool
    ) -> None:
        content = message.get("content")
        is_synthetic = message.get("model") == "<synthetic>"
        self.ended_in_an_error = bool(row.get("isApiErrorMessage") or (row.get("error") and is_synthetic))
        if self.ended_in_an_error:  # whose words name the provider, a plan or a price
            chat.hide(Hidden.ERROR_TEXT)
            chat.notice("The model gave no reply.", failed=True)
            return
        chat.name_model(message.get("model"))
        self.tokens[as_name(message.get("id")) or str(len(self.tokens))] = tokens_in(message.get("usage"))
        # Each call is a step of its own, so that it stands with its own result and its own subagent.
        for part in content if isinstance(content, list) else [content]:
            call = f"{as_name(message.get('id'))} {as_text(part)}" if dig(part, "type") == "tool_use" else ""
            if call in self._calls_read:
                chat.hide(Hidden.REPEAT)
                continue
            self._calls_read |= {call} - {""}
            if id(part) in self._abandoned:
                asked = spell_out({as_name(dig(part, "name")): dig(part, "input")})
                chat.notice(
                    f"A reply broke off and was asked for again. This call in it has no result:\n{asked}"
                )
            else:
                chat.agent([part], joins=joins)
            joins = True

    def _add_user(self, chat: Conversation, row: dict[str, Any], content: Any, command: str) -> str:
        """Add a user's row. Return the slash command that now waits for the agent, if any."""
        text = (
            content if isinstance(content, str) else as_name(dig(next(iter(as_list(content)), None), "text"))
        )
        results = [part for part in dicts_in(content) if part.get("type") == "tool_result"]
        if row.get("isCompactSummary"):
            chat.hide(Hidden.SUMMARY)
        elif (row.get("isMeta") or row.get("isSynthetic")) and not results:
            chat.hide(Hidden.CONTEXT)
            return command
        elif text.startswith(("<command-name>", "<command-message>")):
            chat.hide(Hidden.FRAMING)
            return " ".join(found[2].strip() for found in _COMMAND.finditer(text)).strip()
        elif text.startswith("<local-command-"):
            chat.hide(Hidden.BOOKKEEPING)
        elif text.startswith("<task-notification>") and isinstance(content, str):
            add_task_notification(chat, text)
        elif text.startswith(_USERS_SHELL_TAGS):
            chat.notice(content)
        else:
            for result in results:
                result["content"] = self._whole_output(chat, result.get("content"))
            chat.user(content)
        return ""

    def _whole_output(self, chat: Conversation, content: Any) -> Any:
        """Load a long output from its own file, and drop the footer of a subagent's answer."""
        if (
            isinstance(content, list)
            and content
            and _SUBAGENT_FOOTER.match(as_name(dig(content[-1], "text")))
        ):
            chat.hide(Hidden.FRAMING)
            return content[:-1]
        if saved := _SAVED_OUTPUT.match(content if isinstance(content, str) else ""):
            for folder in self._folders:
                place = f"{folder}/tool-results/{saved[1]}"
                if file := chat.intake.companion(self._source, self._source.path.parent, place):
                    return paragraphs(file.path.read_text("utf-8", "replace"))
        return content


def _abandoned_calls(rows: list[Any]) -> set[int]:
    """Find the calls that were never answered before a later reply reused their id."""
    abandoned = set()
    waiting: dict[str, tuple[Any, int]] = {}
    for row in rows:
        for part in dicts_in(dig(row, "message", "content")):
            if part.get("type") == "tool_result":
                waiting.pop(as_name(part.get("tool_use_id")), None)
            elif part.get("type") == "tool_use" and (call := as_name(part.get("id"))):
                reply = dig(row, "message", "id")
                if call in waiting and waiting[call][0] != reply:
                    abandoned.add(waiting[call][1])
                waiting[call] = reply, id(part)
    return abandoned


def add_side_row(chat: Conversation, row: Any) -> None:
    """Add or hide a row that is not a turn: settings, progress or a notification."""
    fields = as_dict(row)
    is_system = fields.get("type") == "system"
    kind = as_name(fields.get("subtype" if is_system else "type"))
    chat.name_model(fields.get("model") if is_system else None)
    if kind == "attachment":
        _add_attachment(chat, as_dict(fields.get("attachment")))
    elif kind in _NOTICES:
        chat.notice(_NOTICES[kind])
    elif kind == "informational" and fields.get("prevent_continuation"):
        chat.notice(fields.get("content"), failed=True)
    elif kind == "task_notification":
        # Only a task in the background ends after its call was answered.
        if chat.has_answered(as_name(fields.get("tool_use_id"))):
            status, summary = as_name(fields.get("status")), as_text(fields.get("summary"))
            chat.notice(paragraphs(f"A task in the background: {status}", summary), failed=status == "failed")
        else:
            chat.hide(Hidden.REPEAT)
    elif kind in _HIDDEN or kind in (_SYSTEM_BOOKKEEPING if is_system else _BOOKKEEPING):
        chat.hide(_HIDDEN.get(kind, Hidden.BOOKKEEPING))
    else:
        chat.unknown(row)


def add_task_notification(chat: Conversation, text: str) -> None:
    chat.hide(Hidden.FRAMING)
    chat.notice(_TASK_DETAILS.sub("", text), failed="<status>failed</status>" in text)


def _add_attachment(chat: Conversation, attachment: dict[str, Any]) -> None:
    kind, prompt = attachment.get("type"), attachment.get("prompt")
    if kind == "queued_command" and as_name(prompt).startswith("<task-notification>"):
        add_task_notification(chat, as_name(prompt))
    elif kind == "queued_command":
        chat.user(prompt)
    elif kind == "hook_blocking_error":
        error = attachment.get("blockingError")
        chat.notice(f"A hook objected: {first_name(dig(error, 'blockingError'), error)}", failed=True)
    else:
        chat.hide(Hidden.CONTEXT)
