"""Read Inspect AI's logs: one JSON object, or an `.eval` zip with a file for each sample."""

from __future__ import annotations

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from operator import itemgetter
from string import ascii_uppercase
from typing import Any

from sidewise.content import Facts
from sidewise.formats import archives, limits
from sidewise.formats.cells import quote
from sidewise.formats.decoding import as_text_file, check_file_size, load_json
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import agent_settings, as_settings, model_settings
from sidewise.formats.values import (
    Fields,
    as_count,
    as_list,
    as_name,
    as_outcome,
    as_step_limit,
    as_text,
    objects_in,
    paragraphs,
    tokens_in,
    total,
)

NAME = "Inspect logs"
_HEADERS = ("header.json", "_journal/start.json")  # the first is written only when the run ends
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json")
_CHUNKED_SAMPLE = re.compile(r"samples/.+_epoch_\d+/sample\.json")
_RETRIED = "samples that failed, and that a retry ran again"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
# What Inspect's own agents say in the user's name to keep a model going.
_STOCK_REMINDER = re.compile(
    r"Please proceed to the next step using your best judgement\."
    r"(?: If you believe you have completed the task, please call the `\w+\(\)` tool[\w ]*\.)?"
    r"|The [\w./-]+ agent has completed its work\."
)
_SCORING = ("scorer", "scorers")
_SHOWN_EVENTS = ("model", "tool", "compaction")
_REMOVED_CALL = "(parameters and results removed from history)"


def recognises(source: Source) -> bool:
    suffix = source.path.suffix.lower()
    if suffix == ".eval":
        return True
    may_be_a_zip = (suffix == ".zip" or source.explicit) and source.head.startswith("PK\3\4")
    if may_be_a_zip and zipfile.is_zipfile(source.path):
        with archives.open_archive(source.path, source.name) as archive:
            return archives.is_inspect_log(archive)
    return source.fields.child("eval").has("task", "model")


def read(sources: Sequence[Source], intake: Intake) -> None:
    logs = _Logs(intake)
    intake.read_each(sources, NAME, logs.read_file)
    for sample, tries in logs.failed.items():
        *earlier, (_, last) = sorted(tries, key=itemgetter(0))
        for _, run in tries if sample in logs.finished else earlier:
            run.source.leave_out(_RETRIED)
        if sample not in logs.finished:
            with intake.noting_bad_file(last.source):
                intake.add_run(last)


class _Logs:
    """Reads the logs of one import, so that each sample counts once."""

    def __init__(self, intake: Intake) -> None:
        # A retry keeps its task's id. Samples that failed wait here, since a later log may run them again.
        self.failed: dict[tuple[str, ...], list[tuple[str, Run]]] = defaultdict(list)  # with their dates
        self.finished: set[tuple[str, ...]] = set()
        self._seen: set[tuple[str, ...]] = set()
        self._intake = intake

    def read_file(self, source: Source) -> None:
        if source.fields:
            self._read_log(source.fields, source.fields.array("samples"), source)
            return
        with archives.open_archive(source.path, source.name, max_bytes=limits.MAX_UNPACKED_BYTES) as archive:
            members = set(archive.namelist())
            if not (header := next((name for name in _HEADERS if name in members), None)):
                raise source.error("this Inspect log has no header.json")
            if any(map(_CHUNKED_SAMPLE.fullmatch, members)):
                raise source.error(
                    "its samples are stored in chunks, which is not supported. Convert the log to JSON"
                )
            samples = (_load(archive, name, source) for name in sorted(members) if _SAMPLE.fullmatch(name))
            self._read_log(Fields(_load(archive, header, source)), samples, source)

    def _read_log(self, header: Fields, samples: Iterable[Any], source: Source) -> None:
        if header.get("status") != "success":
            source.warn("the evaluation did not finish, so samples may be missing.")
        run_id, task_id, model = map(header.child("eval").name, ("run_id", "task_id", "model"))
        runs = []
        read_here: set[tuple[str, ...]] = set()
        for sample in map(Fields, samples):
            sample_id, epoch, uuid = map(sample.name, ("id", "epoch", "uuid"))
            if not sample_id:
                raise source.error("a sample has no id")
            # A sample keeps its uuid in a merge of shards and in a retry, which are new runs of the task.
            identities: set[tuple[str, ...]] = {(run_id or source.name, task_id, model, sample_id, epoch)}
            identities |= {(uuid, model, sample_id, epoch)} if uuid else set()
            if not self._seen.isdisjoint(identities):
                source.leave_out("samples that were already read from another form of the same log")
            elif sample.get("invalidation"):
                name = f"{source.name}, sample {quote(sample_id)}"
                self._intake.warn(name, "left out, since it is marked as invalid.")
            else:
                run = _read_sample(sample, header, source)
                runs.append((sample_id, epoch, run, task_id and sample.get("error")))
            read_here |= identities
        if not read_here:
            source.warn("the log holds no samples.")
        # Natural order, so that both forms of a log give the same list.
        runs.sort(key=lambda each: (len(each[0]), each[0], len(each[1]), each[1]))
        for _, _, run, error in runs:
            if not error:
                self._intake.add_run(run)
        for sample_id, epoch, run, error in runs:  # only now is the file known to be good
            if error:
                self.failed[task_id, model, sample_id, epoch].append((header.name("eval.created"), run))
            else:
                self.finished.add((task_id, model, sample_id, epoch))
        self._seen |= read_here


def _load(archive: zipfile.ZipFile, name: str, source: Source) -> Any:
    member, label = archive.getinfo(name), f"{source.name}/{name}"  # of two with one name, the last
    check_file_size(member.file_size, limits.MAX_RUN_FILE_BYTES, label)
    with as_text_file(io.BytesIO(b"".join(archives.member_chunks(archive, member, label))), label) as text:
        return load_json(text.read(), label)


def _read_sample(sample: Fields, header: Fields, source: Source) -> Run:
    spec, attachments = header.child("eval"), sample.child("attachments") | sample.child("transcript.content")

    def resolve(text: str) -> str:
        if text.startswith(("attachment://", "tc://")):
            return as_name(attachments.get(text.partition("://")[2])) or "[a missing attachment]"
        return text

    chat = Conversation(source, resolve=resolve)
    _add_turns(chat, sample)
    not_run = _why_not_run(sample, chat)
    crashed = bool(sample.get("error")) and not (not_run or _failed_in_scoring(sample.children("events")))
    source.hide(Hidden.ERROR_TEXT, crashed)
    if sample.get("error_retries"):
        source.warn("some samples were run again after an error, and only the last try is shown.")
    limit = "config.turn_limit" if spec.first("config.turn_limit") else "config.message_limit"
    solvers = [step.name("solver") for step in header.children("plan.steps")]
    solvers = [solver for solver in solvers if re.search(r"claude|codex|gemini|swe|hands", solver)]
    usage = sample.child("model_usage")
    task = ScenarioRecord(f"{spec.name('task')}/{sample.name('id')}", _prompt(sample, chat))
    task.expected_answer = "\n".join(map(as_text, sample.array("target") or [sample.get("target")]))
    return chat.to_run(
        NAME,
        task=task,
        system=spec.name("model"),
        system_from="eval.model",
        settings=_settings(spec, header.child("plan.config")),
        step_limit=as_step_limit(spec.at(limit)),
        step_limit_from=f"eval.{limit}",
        crashed=crashed,
        facts=Facts(
            outcome=_score(sample, source),
            not_run=not_run,
            cost=total(*(Fields(each).get("total_cost") for each in usage.values())),
            tokens=as_count(*map(tokens_in, usage.values())),
            seconds=sample.number("total_time"),
        ),
        aliases=[sample.name("output.model"), *usage, *solvers],
        config=list(spec.each("model_args", "task_args", "solver_args")),
    )


def _prompt(sample: Fields, chat: Conversation) -> str:
    """Return the sample's input with its choices, without any solver's template."""
    given = sample.get("input")
    inputs = [{"content": given}] if isinstance(given, str) else objects_in(given)
    texts = [chat.parts.sort(each.get("content")).text for each in inputs if each.get("role") != "system"]
    prompt = task_in(paragraphs(*texts))
    is_only_a_key = len(prompt.split()) == 1 and prompt not in chat.task  # by which the solver found the task
    if not prompt or (is_only_a_key and chat.task):
        return chat.task
    choices = list(map(as_name, sample.array("choices")))
    if len(choices) > len(ascii_uppercase) or all(choice in prompt for choice in choices):
        return prompt
    lettered = [f"{letter}) {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False)]
    # An answer is often a bare letter, so the letters must be those that the model saw.
    return paragraphs(prompt, "\n".join(lettered)) if all(each in chat.task for each in lettered) else prompt


def _settings(spec: Fields, plan: Fields) -> dict[str, str]:
    """Return the settings chosen for the evaluation, and not those that belong to the task."""
    solver, generating = spec.name("solver").rpartition("/")[2], spec.child("model_generate_config")
    return {
        **{key: value for key, value in model_settings(plan).items() if key.startswith("reasoning")},
        **model_settings(generating),
        **model_settings(spec.get("model_args")),
        **agent_settings(spec.get("solver_args")),
        **as_settings({"scaffold": solver, "system_message": generating.get("system_message")}),
    }


def _why_not_run(sample: Fields, chat: Conversation) -> str | None:
    if sample.name("error.message").startswith("CancelledError"):
        return "cancelled"
    kinds = {event.name("event") for event in sample.children("events")}
    has_begun = "model" in kinds or not kinds or any(step.role == "agent" for step in chat.steps)
    return "an error before the model was called" if sample.get("error") and not has_begun else None


def _failed_in_scoring(events: list[Fields]) -> bool:
    """Whether scoring had begun by the time of the first error."""
    before = takewhile(lambda event: event.get("event") != "error", events)
    begun = [event.get("type") for event in before if event.get("event") in ("span_begin", "step")]
    return any(kind in _SCORING for kind in begun)


def _score(sample: Fields, source: Source) -> float | None:
    scores = objects_in([*sample.child("scores").values(), sample.get("score")])
    for score in scores:
        value = score.get("value")
        if isinstance(value, dict) and len(value) == 1:
            (value,) = value.values()
        if (number := _GRADES.get(as_name(value), as_outcome(value))) is not None:
            return number
    if scores:
        source.warn("some samples’ scores are not one number, so they have no outcome.")
    return None


def _add_turns(chat: Conversation, sample: Fields) -> None:
    """Add a sample's messages or, where truncation or handoffs changed those, its events."""
    messages = sample.array("messages")
    events = list(_events_by_tool_run(sample.children("events", "transcript.events")))
    if _events_hold_more(events, list(map(Fields, messages))):
        _EventReader(chat, sample).read(events)
    else:
        for message in messages:
            _add_message(chat, message)


def _add_message(chat: Conversation, message: Any) -> None:
    if Fields(message).at("metadata.summary") is True:
        chat.hide(Hidden.SUMMARY)
    elif Fields(message).get("role") == "user" and _STOCK_REMINDER.fullmatch(_text_of(message, chat)):
        chat.messages += 1
        chat.setup(Hidden.CONTEXT)
    else:
        add_message(chat, message)


def _text_of(message: dict[str, Any], chat: Conversation) -> str:
    texts = [message.get("content"), *(part.get("text") for part in objects_in(message.get("content")))]
    return "\n".join(chat.parts.resolve(text) for text in texts if isinstance(text, str)).strip()


def _call_ids(message: Fields) -> list[str]:
    return [name for call in message.children("tool_calls") if (name := call.name("id"))]


def _reply_in(event: Fields) -> Fields:
    """Return a model call's reply, which is empty if the call failed or its input was too long."""
    choice = next(iter(event.children("output.choices")), Fields())
    has_failed = event.get("error") or choice.get("stop_reason") == "model_length"
    return Fields() if has_failed else choice.child("message")


@dataclass(eq=False, slots=True)
class ToolRun:
    """One run of a tool, in which a subagent may work. Call ids repeat, so they cannot identify it."""

    call: str = ""


_Placed = tuple[Fields, ToolRun | None]  # an event, and the tool run that it happened in


def _events_by_tool_run(events: list[Fields]) -> Iterator[_Placed]:
    """Yield the model calls, tool runs and compactions outside scorers, each with its tool run."""
    tool_runs: dict[str, ToolRun | None] = {}  # by span: the nearest around it
    scoring_spans: set[str] = set()
    latest: ToolRun | None = None
    for event in events:
        kind, span = event.get("event"), event.name("span_id")
        if kind == "step" and event.get("type") == "scorer":
            return  # early logs have steps in place of spans, and scoring comes last
        if kind == "span_begin" and (begun := event.name("id")):
            parent = event.name("parent_id")
            if event.get("type") in _SCORING or parent in scoring_spans:
                scoring_spans.add(begun)
            elif event.get("type") == "tool":
                latest = tool_runs[begun] = ToolRun()
            else:
                tool_runs[begun] = tool_runs.get(parent)
        elif kind in _SHOWN_EVENTS and span not in scoring_spans:
            # A tool's event follows the start of its span, but may name the span around that as its own.
            if kind == "tool" and latest and not latest.call:
                latest.call = event.name("id")
            yield from _with_nested(event, tool_runs.get(span))


def _with_nested(event: Fields, inside: ToolRun | None) -> Iterator[_Placed]:
    """Yield an event and those nested in it, as early logs store them."""
    yield event, inside
    run = ToolRun(event.name("id"))
    for nested in event.children("events"):
        if nested.get("event") in _SHOWN_EVENTS:
            yield from _with_nested(nested, run)


def _events_hold_more(events: list[_Placed], messages: list[Fields]) -> bool:
    """Whether the events hold turns that the messages lack."""
    replies = [_reply_in(event) for event, _ in events if event["event"] == "model"]
    is_compacted = any(event["event"] == "compaction" for event, _ in events)
    has_subagents = any(inside and event["event"] == "model" for event, inside in events)
    made, kept = ([call for each in listed for call in _call_ids(each)] for listed in (replies, messages))
    lacks_calls = not messages or len(made) > len(kept) or not set(made) <= set(kept)
    return any(replies) and (is_compacted or has_subagents or lacks_calls)


class _EventReader:
    """Takes replies and results from their own events, and what else was said from each model's input."""

    def __init__(self, chat: Conversation, sample: Fields) -> None:
        self._main, self._messages = chat, sample.children("messages")
        self._pool = sample.array("events_data.messages", "message_pool")
        inputs = sample.children("input") or [Fields({"content": sample.get("input")})]
        self._task_texts = {_text_of(each, chat) for each in inputs}
        self._subagents: dict[ToolRun, Conversation] = {}
        self._callers: dict[str, Conversation] = {}  # by the id of the call
        self._unanswered: set[str] = set()
        self._seen: set[str] = set()
        self._reply_texts: set[str] = set()
        self._latest_result = ""
        self._handed_off: set[Conversation] = set()  # until their next reply

    def read(self, events: list[_Placed]) -> None:
        for (event, inside), following in zip_longest(events, (event["event"] for event, _ in events[1:])):
            if event["event"] == "model":
                self._add_model_call(self._conversation_in(inside), event, following == "compaction")
            elif event["event"] == "tool":
                self._add_tool_run(event, inside)
        ending, _ = self._new_messages(self._main, reversed(list(enumerate(self._messages))))
        self._add_messages(self._main, ending)

    def _inputs_newest_first(self, event: Fields) -> Iterator[tuple[int, Fields]]:
        """Yield the messages that a model was sent, with their positions."""
        for bounds in reversed(event.array("input_refs")):
            if [type(each) for each in as_list(bounds)] == [int, int]:
                for position in reversed(range(len(self._pool))[bounds[0] : bounds[1]]):
                    yield position, Fields(self._pool[position])
        yield from reversed(list(enumerate(event.children("input"))))

    def _add_model_call(self, chat: Conversation, event: Fields, precedes_compaction: bool) -> None:
        reply = _reply_in(event)
        said, continues = self._new_messages(chat, self._inputs_newest_first(event))
        is_only_a_question = chat.calls > 0 and not event.get("tools") and not _call_ids(reply)
        if is_only_a_question and (precedes_compaction or not continues):
            chat.hide(Hidden.SUMMARY if precedes_compaction else Hidden.SIDE_QUESTION)
            # The question is the last message. What led up to it belongs to the conversation.
            self._add_messages(chat, said[:-1] if continues else [])
            return
        self._add_messages(chat, said)
        if reply:
            self._reply_texts.add(_text_of(reply, chat))
            self._handed_off.discard(chat)
            self._add(chat, reply)

    def _add_tool_run(self, event: Fields, inside: ToolRun | None) -> None:
        call = event.name("id")
        if call not in self._callers:  # a solver may run a tool that no model asked for
            asked = {key: event.get(key) for key in ("id", "function", "arguments")}
            caller = self._conversation_in(inside if inside and inside.call != call else None)
            self._add(caller, Fields({"role": "assistant", "tool_calls": [asked]}))
        result = {"tool_call_id": call, "content": event.get("result"), "error": event.get("error")}
        chat = self._callers.get(call, self._main)
        self._add(chat, Fields({"role": "tool", **result}))
        self._latest_result = _text_of(result, chat)
        if event.get("agent"):
            self._handed_off.add(chat)

    def _conversation_in(self, run: ToolRun | None) -> Conversation:
        if run is None:
            return self._main
        if run not in self._subagents:
            self._subagents[run] = self._callers.get(run.call, self._main).subagent(run.call)
        return self._subagents[run]

    def _new_messages(
        self, chat: Conversation, last_first: Iterable[tuple[int, Fields]]
    ) -> tuple[list[Fields], bool]:
        """Return the messages after the last known one, and whether any was known."""
        new: list[Fields] = []
        for position, message in last_first:
            identity = message.name("id") or f"{position} {message}"
            if identity in self._seen or self._repeats_a_reply(chat, message):
                return new[::-1], True
            new.append(Fields({**message, "id": identity}))
        return new[::-1], False

    def _repeats_a_reply(self, chat: Conversation, message: Fields) -> bool:
        """Whether a message is a known reply that Inspect rewrote under a new id."""
        if message.get("role") != "assistant":
            return False
        if calls := _call_ids(message):
            return calls[0] in self._callers
        text = _text_of(message, chat)
        if message.get("source") != "generate":
            return text in self._reply_texts
        ends_with_submission = bool(self._latest_result) and text.endswith(self._latest_result)
        is_shortened = _REMOVED_CALL in text
        return text in self._reply_texts or ends_with_submission or is_shortened or chat in self._handed_off

    def _add_messages(self, chat: Conversation, messages: list[Fields]) -> None:
        for message in messages:
            self._seen.add(message["id"])
            call = message.name("tool_call_id")
            if message.get("role") == "tool" and call in self._callers and call not in self._unanswered:
                continue
            is_task = message.get("role") == "user" and _text_of(message, chat) in self._task_texts
            if is_task and chat.has_begun and message.get("source") == "input":
                chat.hide(Hidden.REPEAT)
            else:
                self._add(chat, message)

    def _add(self, chat: Conversation, message: Fields) -> None:
        self._seen.add(message.name("id"))
        self._callers.update(dict.fromkeys(_call_ids(message), chat))
        self._unanswered.update(_call_ids(message))
        self._unanswered.discard(message.name("tool_call_id"))
        _add_message(chat, message)
