"""Read Claude Code's session logs, their subagents' files, and `--output-format stream-json`."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source, partition
from sidewise.formats.steps.conversations import LOOSE_SUBAGENT, Conversation
from sidewise.formats.values import Fields, as_count, as_list, as_name, as_text, paragraphs, tokens_in
from sidewise.wording import spell_out

NAME = "Claude Code logs"
MAIN = ""
_PATTERN = "agent-*.jsonl"
_REPEATED_OUTPUT = ("toolUseResult", "tool_use_result")  # as large as the output itself
_Folders = dict[Path, dict[str, list[Path]]]  # subagents' files, by folder and session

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
    **dict.fromkeys(("stream_event", "permission_denied", "task_notification"), Hidden.REPEAT),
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
    read_runs = partial(_read_session, folders={})
    intake.add_runs(sessions, NAME, read_runs)
    # A subagent whose session is not here is all that there is of that run.
    intake.add_runs([source for source in unattached if not source.is_used], NAME, read_runs)


def runs_in(source: Source) -> Iterable[Run]:
    return () if _is_subagent_file(source) else _read_session(source, {})


def _is_claude_code_row(row: Fields) -> bool:
    kind = row.get("type")
    if kind in ("user", "assistant"):
        has_id = row.has_any("sessionId", "session_id", "uuid", "parent_tool_use_id")
        return has_id and isinstance(row.get("message"), dict)
    return kind == "file-history-snapshot" or (kind, row.get("subtype")) == ("system", "init")


def _is_subagent_file(source: Source) -> bool:
    turns = [row for row in source.first_records if "message" in row]
    return source.path.name.startswith("agent-") and bool(turns) and turns[0].get("isSidechain") is True


def _read_session(source: Source, folders: _Folders) -> Iterator[Run]:
    threads = Threads(source)
    for file in [] if _is_subagent_file(source) else _subagent_files(source, threads.session, folders):
        threads.add_file(file)
    chat = Conversation(source)
    chat.adds_tagged_context = True
    reader = RowReader(source, threads.session)
    rows = threads.rows.pop(MAIN, [])
    reader.read(chat, rows)
    if not chat.has_begun and not chat.task:
        source.leave_out("a session in which nothing was asked")
        return
    _nest_subagents(chat, threads, reader)
    facts = Facts(tokens=as_count(*reader.tokens.values()))
    if endings := [row for row in map(Fields, rows) if row.get("type") == "result"]:
        last, how = endings[-1], endings[-1].name("subtype")
        chat.crashed = (last.get("is_error") is True or how == "error_during_execution") and "max_" not in how
        facts.cost = last.number("total_cost_usd")
        facts.seconds = (as_count(*(row.get("duration_ms") for row in endings)) or 0) / 1000 or None
    yield chat.to_run(NAME, "", "claude-code", facts=facts, may_lack_prompt=True)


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
        if any(part.get("type") == "tool_use" for row in threads.rows[thread] for part in _parts(row)):
            chat.source.warn(LOOSE_SUBAGENT)
            reader.read(chat.subagent(), threads.rows[thread])
        else:  # the scaffold's own housekeeping, such as warming up and summarising
            chat.hide(Hidden.SUMMARY if "compact" in thread else Hidden.BOOKKEEPING)


def _subagent_files(source: Source, session: str, folders: _Folders) -> list[Source]:
    """Find a session's subagent files, in a folder named after it or beside it."""
    folder = source.path.parent
    if folder not in folders:  # indexed once, since it may hold thousands
        folders[folder] = defaultdict(list)
        for path in (*folder.glob(_PATTERN), *(folder / "subagents").glob(_PATTERN)):
            if file := source.find(path.relative_to(folder).as_posix()):
                owner = as_name(*(row.get("sessionId") for row in file.first_records))
                folders[folder][owner].append(path)
    paths = set(folders[folder].get(session, ()) if session else ())
    for name in {source.path.stem, session}:
        if len(name) < 200 and name.replace("-", "").replace("_", "").isalnum():
            paths.update((folder / name / "subagents").rglob(_PATTERN))
    files = (source.companion(path.relative_to(folder).as_posix()) for path in sorted(paths - {source.path}))
    return list(filter(None, files))


class Threads:
    """A session's rows, sorted into the main thread and each subagent's."""

    def __init__(self, source: Source) -> None:
        self.rows: dict[str, list[Any]] = defaultdict(list)
        self.session = ""
        self._source = source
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

    def add_file(self, source: Source) -> None:
        thread = source.path.stem.removeprefix("agent-")
        note = source.companion(f"{source.path.stem}.meta.json")
        self._link(thread, note.fields.name("toolUseId") if note else "")
        if thread in self._relayed and self.rows.get(thread) is self._relayed[thread]:
            del self.rows[thread]
        for row in source.log_rows():
            self._add(row, thread)
        source.forget()

    def caller_of(self, thread: str) -> str:
        """Return the id of the call that started a thread, matching by prompt if no row says."""
        if thread in self._callers:
            return self._callers[thread]
        opening = next((row for row in map(Fields, self.rows[thread]) if row.get("type") == "user"), Fields())
        prompt = as_name(*(part.get("text") for part in _parts(opening)), opening.at("message.content"))
        calls = self._calls_by_prompt[prompt]
        while calls and thread not in self._callers:
            if (call := calls.popleft()) not in self._taken:
                self._link(thread, call)
        return self._callers.get(thread, "")

    def _add(self, given: Any, thread: str = MAIN) -> None:
        row = Fields(given)
        self.session, uuid = self.session or row.name("sessionId", "session_id"), row.name("uuid")
        if uuid in self._thread_of and "message" in row:  # a resumed session logs its past again
            self._source.hide(Hidden.REPEAT)
            return
        if call := row.name("parent_tool_use_id"):
            thread = call
            self._link(thread, call)
        elif thread == MAIN and row.get("isSidechain") is True:
            thread = row.name("agentId") or self._thread_of.get(row.name("parentUuid")) or uuid
        if uuid:
            self._thread_of[uuid] = thread
        self._note_links(row)
        self.rows[thread].append(row.without(*_REPEATED_OUTPUT) if row else given)

    def _link(self, thread: str, call: str) -> None:
        """Record the call that started a thread."""
        if call:
            self._callers.setdefault(thread, call)
            self._taken.add(call)

    def _note_links(self, row: Fields) -> None:
        if row.at("data.type") == "agent_progress" and (agent := row.name("data.agentId")):
            self._link(agent, row.name("parentToolUseID"))
            self._relayed[agent].append(row.at("data.message"))
        for part in _parts(row):
            if part.get("type") == "tool_use" and (prompt := part.name("input.prompt")):
                self._calls_by_prompt[prompt].append(part.name("id"))
            elif part.get("type") == "tool_result" and (agent := row.name("toolUseResult.agentId")):
                self._link(agent, part.name("tool_use_id"))


def _parts(row: Any) -> list[Fields]:
    return Fields(row).children("message.content")


class RowReader:
    """Adds the rows of a session's threads to their conversations."""

    def __init__(self, source: Source, session: str) -> None:
        self.tokens: dict[str, int | None] = {}  # by reply, each of whose rows repeats its usage
        self._source, self._folders = source, (source.path.stem, session)
        self._calls_read: set[str] = set()
        self._abandoned: set[tuple[str, str]] = set()

    def read(self, chat: Conversation, rows: list[Any]) -> None:
        command = reply = ""
        self._abandoned = set(_abandoned_calls(rows))
        for given in rows:
            row = Fields(given)
            if "timestamp" in row:
                chat.at(row["timestamp"])
            if row.get("type") == "assistant" and row.child("message"):
                if command:  # a slash command is a request only if the agent acts on it
                    chat.user(command)
                self._add_reply(chat, row, joins=bool(reply) and reply == row.name("message.id"))
                command, reply = "", row.name("message.id")
            elif row.get("type") == "user" and row.child("message"):
                command = self._add_user(chat, row, command)
            else:
                chat.crashed |= row.get("subtype") in ("api_error", "api_retry")
                _add_side_row(chat, given)

    def _add_reply(self, chat: Conversation, row: Fields, joins: bool) -> None:
        reply, model, content = row.name("message.id"), row.at("message.model"), row["message"].get("content")
        chat.crashed = bool(row.get("isApiErrorMessage") or (row.get("error") and model == "<synthetic>"))
        if chat.crashed:  # in words that name the provider, a plan or a price
            chat.hide(Hidden.ERROR_TEXT)
            chat.notice("The model gave no reply.", failed=True)
            return
        chat.name_model(model)
        self.tokens[reply or str(len(self.tokens))] = tokens_in(row.at("message.usage"))
        # Each call is a step of its own, so that it stands with its own result and its own subagent.
        for part in content if isinstance(content, list) else [content]:
            call = Fields(part if Fields(part).get("type") == "tool_use" else None)
            if call and (key := f"{reply} {as_text(call)}") in self._calls_read:
                chat.hide(Hidden.REPEAT)
                continue
            self._calls_read |= {key} if call else set()
            if (reply, call.name("id")) in self._abandoned:
                asked = spell_out({call.name("name"): call.get("input")})
                chat.notice(
                    f"A reply broke off and was asked for again. This call in it has no result:\n{asked}"
                )
            else:
                chat.agent([part], joins=joins)
            joins = True

    def _add_user(self, chat: Conversation, row: Fields, command: str) -> str:
        """Add a user's row. Return the slash command that now waits for the agent, if any."""
        content = row["message"].get("content")
        text = (
            content if isinstance(content, str) else Fields(next(iter(as_list(content)), None)).name("text")
        )
        results = [part for part in as_list(content) if Fields(part).get("type") == "tool_result"]
        if row.get("isCompactSummary"):
            chat.hide(Hidden.SUMMARY)
        elif row.first("isMeta", "isSynthetic") and not results:
            chat.hide(Hidden.CONTEXT)
            return command
        elif text.startswith(("<command-name>", "<command-message>")):
            chat.hide(Hidden.FRAMING)
            return " ".join(found[2].strip() for found in _COMMAND.finditer(text)).strip()
        elif text.startswith("<local-command-"):
            chat.hide(Hidden.BOOKKEEPING)
        elif text.startswith("<task-notification>") and isinstance(content, str):
            _add_task_notification(chat, text)
        elif text.startswith(_USERS_SHELL_TAGS):
            chat.notice(content)
        else:
            for result in results:
                result["content"] = self._whole_output(chat, result.get("content"))
            chat.user(content)
        return ""

    def _whole_output(self, chat: Conversation, content: Any) -> Any:
        """Load a long output from its own file, and drop the footer of a subagent's answer."""
        if as_list(content) and _SUBAGENT_FOOTER.match(Fields(content[-1]).name("text")):
            chat.hide(Hidden.FRAMING)
            return content[:-1]
        if saved := _SAVED_OUTPUT.match(content if isinstance(content, str) else ""):
            for folder in self._folders:
                if file := self._source.companion(f"{folder}/tool-results/{saved[1]}"):
                    return paragraphs(file.path.read_text("utf-8", "replace"))
        return content


def _abandoned_calls(rows: list[Any]) -> Iterator[tuple[str, str]]:
    """Yield the ids of the replies and calls that were never answered before a later reply reused the id."""
    waiting: dict[str, str] = {}
    for row in rows:
        reply = Fields(row).name("message.id")
        for part in _parts(row):
            if part.get("type") == "tool_result":
                waiting.pop(part.name("tool_use_id"), None)
            elif part.get("type") == "tool_use" and (call := part.name("id")):
                if waiting.get(call, reply) != reply:
                    yield waiting[call], call
                waiting[call] = reply


def _add_side_row(chat: Conversation, given: Any) -> None:
    """Add or hide a row that is not a turn: settings, progress or a notification."""
    row = Fields(given)
    is_system = row.get("type") == "system"
    kind = row.name("subtype" if is_system else "type")
    chat.name_model(row.get("model") if is_system else None)
    if kind == "attachment":
        _add_attachment(chat, row.child("attachment"))
    elif kind in _NOTICES:
        chat.notice(_NOTICES[kind])
    elif kind == "informational" and row.get("prevent_continuation"):
        chat.notice(row.get("content"), failed=True)
    elif kind == "task_notification" and chat.has_answered(row.name("tool_use_id")):
        status = row.name("status")  # only a task in the background ends after its call was answered
        text = paragraphs(f"A task in the background: {status}", row.text("summary"))
        chat.notice(text, failed=status == "failed")
    elif kind in _HIDDEN or kind in (_SYSTEM_BOOKKEEPING if is_system else _BOOKKEEPING):
        chat.hide(_HIDDEN.get(kind, Hidden.BOOKKEEPING))
    else:
        chat.unknown(given)


def _add_task_notification(chat: Conversation, text: str) -> None:
    chat.hide(Hidden.FRAMING)
    chat.notice(_TASK_DETAILS.sub("", text), failed="<status>failed</status>" in text)


def _add_attachment(chat: Conversation, attachment: Fields) -> None:
    kind, prompt = attachment.get("type"), attachment.name("prompt")
    if kind == "queued_command" and prompt.startswith("<task-notification>"):
        _add_task_notification(chat, prompt)
    elif kind == "queued_command":
        chat.user(attachment.get("prompt"))
    elif kind == "hook_blocking_error":
        objection = attachment.name("blockingError.blockingError", "blockingError")
        chat.notice(f"A hook objected: {objection}", failed=True)
    else:
        chat.hide(Hidden.CONTEXT)
