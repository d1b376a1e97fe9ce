"""Read OpenHands: a benchmark's `output.jsonl`, an exported list of events, or a folder of events."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.cleaning import without_codes
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers import with_scenario_from_path
from sidewise.formats.readers.openhands_events import add_event, call_id_of, is_event
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source, partition
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    as_step_limit,
    as_text,
    dicts_in,
    dig,
    first_name,
    tokens_in,
    total,
)

NAME = "OpenHands runs"
_EVENT_LISTS = ("history", "events", "trajectory", "items")
_AT_A_LIMIT = re.compile(r"max(?:imum)?[ _]?(?:iteration|budget)|stuck", re.IGNORECASE)

_STATES = ("base_state.json", "meta.json", "metadata.json")

_MODEL_IN_BANNER = re.compile(r"Agent initialized with model: (\S+)")


def recognises(source: Source) -> bool:
    first = next(iter(source.first_records), {})
    return is_event(first) or _is_run(first)


def read(sources: Sequence[Source], intake: Intake) -> None:
    single, whole = partition(sources, lambda source: is_event(source.document))
    folders = EventFolders(single, intake)
    intake.add_runs(folders.roots, NAME, partial(_runs_in_folder, folders=folders))
    intake.add_runs(whole, NAME, with_scenario_from_path(runs_in))


def _runs_in_folder(first: Source, intake: Intake, folders: EventFolders) -> Iterator[Run]:
    state = folders.state(first)
    run = _read_run(state, folders.events(first), first, None, intake, folders)
    run.trial = as_name(state.get("id")) or first.path.parent.parent.name
    yield run


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    if is_event(source.document):
        return  # one event is no run
    if is_event(source.first_records[0]):
        yield _read_run({}, source.log_rows(), source, None, intake)
        return
    for row, record in source.records():
        if not isinstance(record, dict):
            raise InputError("this row is not an object", file=source.name, row=row)
        yield _read_run(record, _events_in(record), source, row, intake)
        del record  # before the next is parsed


def _events_in(record: dict[str, Any]) -> list[Any]:
    """List a run's events, flattening the pairs that early versions wrote."""
    events: list[Any] = next((record[key] for key in _EVENT_LISTS if as_list(record.get(key))), [])
    return [event for entry in events for event in (entry if isinstance(entry, list) else [entry])]


def _is_run(record: dict[str, Any]) -> bool:
    is_output = {"instance_id", "history", "test_result"} <= record.keys()
    return is_output or any(map(is_event, _events_in(record)[:3]))


def _read_run(
    record: dict[str, Any],
    events: Iterable[Any],
    source: Source,
    row: int | None,
    intake: Intake,
    folders: EventFolders | None = None,
) -> Run:
    metadata = as_dict(record.get("metadata"))
    llm = as_dict(metadata.get("llm_config") or metadata.get("llm") or dig(record, "agent", "llm"))
    chat = Conversation(intake, source, row)
    chat.name_model(llm.get("model"), metadata.get("model_name"), record.get("llm_model"))
    history = History(chat, events)
    if folders:
        history.nest_subagents(folders)
    chat.task = as_text(dig(record, "instance", "problem_statement")).strip() or chat.task
    if not chat.task and record.get("instruction"):
        chat.task = task_in(as_text(record["instruction"]))
    error = first_name(record.get("error"), history.error)
    intake.hide(Hidden.ERROR_TEXT, bool(record.get("error")))
    # The SDK counts each model apart, the agent's own first.
    by_model = list(as_dict(dig(record.get("stats") or history.stats, "usage_to_metrics")).values())
    chat.name_model(*(dig(each, "model_name") for each in by_model if dig(each, "model_name") != "default"))
    metrics = [record["metrics"]] if record.get("metrics") else by_model
    resolved = dig(record, "report", "resolved")
    resolved = dig(record, "test_result", "report", "resolved") if resolved is None else resolved
    return chat.to_run(
        NAME,
        first_name(record.get("instance_id"), dig(record, "instance", "id")),
        "openhands",
        step_limit=as_step_limit(metadata.get("max_iterations")),
        step_limit_from="metadata.max_iterations",
        settings=as_settings({"agent": metadata.get("agent_class")}) | model_settings(llm),
        crashed=bool(error and events) and not _AT_A_LIMIT.search(error),
        patch=as_text(dig(record, "test_result", "git_patch") or record.get("git_patch")),
        facts=Facts(
            outcome=as_number(resolved),
            not_run="an error before its first event" if error and not events else None,
            cost=total(*(dig(each, "accumulated_cost") for each in metrics)),
            tokens=as_count(*(tokens_in(dig(each, "accumulated_token_usage")) for each in metrics)),
        ),
        aliases=[as_name(metadata.get("agent_class"))],
        config=[metadata, record.get("agent")],
    )


class EventFolders:
    """Groups event files by conversation, each known by its first file, and links subagents."""

    def __init__(self, sources: Sequence[Source], intake: Intake) -> None:
        self._intake = intake
        self._files: dict[Path, list[Source]] = defaultdict(list)
        for source in sorted(sources, key=_natural_order):
            self._files[source.path.parent].append(source)
        self._subagents: dict[Path, list[Source]] = defaultdict(list)
        self.roots: list[Source] = []
        for folder in sorted(self._files):
            above = folder.parent.parent
            parent = above.parent / folder.name
            is_subagent = above.name == "subagents" and parent in self._files
            (self._subagents[parent] if is_subagent else self.roots).append(self._files[folder][0])

    def subagents(self, first: Source) -> list[Source]:
        return self._subagents.get(first.path.parent, [])

    def events(self, first: Source) -> Iterator[Any]:
        files = self._files[first.path.parent]
        for file in files:
            self._intake.use(file.path)
        return (file.load() for file in files)

    def state(self, first: Source) -> dict[str, Any]:
        """Load the state and metadata files of a conversation."""
        state: dict[str, Any] = {}
        for folder in first.folders_above()[:2]:
            for name in _STATES:
                if file := self._intake.companion(first, folder, name):
                    state |= as_dict(file.load())
        return state


def _natural_order(source: Source) -> list[tuple[int, str]]:
    return [(len(piece), piece) for piece in re.findall(r"\d+", source.path.name)]


class History:
    """Adds a conversation's events, and keeps its final error and its statistics."""

    def __init__(self, chat: Conversation, events: Iterable[Any]) -> None:
        self.error = ""  # that ended the run
        self.stats: dict[str, Any] = {}
        self._chat = chat
        self._calls_by_prompt: dict[str, deque[str]] = defaultdict(deque)  # the ids of calls
        for event in events:
            if isinstance(event, str) and not event.startswith("{"):
                self._add_printed_line(event)
            else:
                add_event(chat, event)
                self._note(as_dict(event))

    def nest_subagents(self, folders: EventFolders) -> None:
        chat = self._chat
        for first in folders.subagents(chat.source):
            events = list(folders.events(first))
            calls = self._calls_by_prompt[_subagent_prompt(events)]
            if not calls:
                chat.intake.warn(
                    first.name, "a subagent’s steps stand at the end, since its call was not found."
                )
            child = chat.subagent(calls.popleft() if calls else "", first)
            child.name_model(dig(folders.state(first), "agent", "llm", "model"))
            History(child, events).nest_subagents(folders)

    def _add_printed_line(self, line: str) -> None:
        """Hide a line of `openhands --headless` that is not an event, noting the model that it names."""
        if named := _MODEL_IN_BANNER.search(without_codes(line)):
            self._chat.name_model(named[1])
        self._chat.hide(Hidden.BOOKKEEPING)

    def _note(self, event: dict[str, Any]) -> None:
        """Record what an event says about errors, statistics and subagents' prompts."""
        kind = event.get("kind")
        if kind == "ConversationErrorEvent":
            self.error = first_name(event.get("code"), kind)
        elif dig(event, "extras", "agent_state") == "error":
            self.error = first_name(dig(event, "extras", "reason"), "error")
        elif event.get("source") == "agent" and (kind in ("ActionEvent", "MessageEvent") or "args" in event):
            self.error = ""  # it went on
        if event.get("key") == "stats":
            self.stats = as_dict(event.get("value"))
        elif event.get("key") == "full_state":
            self.stats = as_dict(dig(event, "value", "stats"))
            self._chat.name_model(dig(event, "value", "agent", "llm", "model"))
        action = as_dict(event.get("action"))
        for prompt in (action.get("prompt"), *as_dict(action.get("tasks")).values()):
            if as_name(prompt):
                self._calls_by_prompt[as_name(prompt)].append(call_id_of(event))


def _subagent_prompt(events: list[Any]) -> str:
    message = next((event for event in dicts_in(events) if event.get("source") == "user"), None)
    return first_name(*(part.get("text") for part in dicts_in(dig(message, "llm_message", "content"))))
