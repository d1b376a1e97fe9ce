"""Read OpenHands: a benchmark's `output.jsonl`, an exported list of events, or a folder of events."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sidewise.content import Facts
from sidewise.formats.cleaning import without_codes
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source, partition
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import LOOSE_SUBAGENT, Conversation
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import (
    Fields,
    as_count,
    as_dict,
    as_list,
    as_name,
    as_step_limit,
    as_text,
    objects_in,
    paragraphs,
    parse_json_text,
    tokens_in,
    total,
)

NAME = "OpenHands runs"
_EVENT_LISTS = ("history", "events", "trajectory", "items")
_AT_A_LIMIT = re.compile(r"max(?:imum)?[ _]?(?:iteration|budget)|stuck", re.IGNORECASE)
_STATES = ("base_state.json", "meta.json", "metadata.json")
_MODEL_IN_BANNER = re.compile(r"Agent initialized with model: (\S+)")
_KINDS_BY_REASON = {
    Hidden.CONTEXT: ("recall", "context"),
    Hidden.ERROR_TEXT: ("ConversationErrorEvent",),
    Hidden.SUMMARY: (
        *("condensation", "condensation_request", "condense", "summarize"),
        *("Condensation", "CondensationRequest", "CondensationSummaryEvent"),
    ),
    Hidden.BOOKKEEPING: (
        *("null", "initialize", "start", "change_agent_state", "agent_state_changed"),
        *("ConversationStateUpdateEvent", "PauseEvent", "InterruptEvent", "TokenEvent"),
        *("LLMCompletionLogEvent", "HookExecutionEvent", "StreamingDeltaEvent"),
    ),
}
_HIDDEN = {kind: reason for reason, kinds in _KINDS_BY_REASON.items() for kind in kinds}
_CALL_IDS = ("tool_call_id", "action_id", "id")  # the model's first, which is all that errors name
_TOOLS = {"run": "bash", "run_ipython": "python"}
# What the runtime adds to the arguments that the agent gave.
_RUNTIME_ARGUMENTS = frozenset(
    {"thought", "confirmation_state", "is_confirmed", "security_risk", "impl_source", "hidden", "is_static"}
    | {"include_extra", "kernel_init_code", "keep_prompt", "translated_ipython_code", "return_axtree", "kind"}
)
# What a benchmark's runner answers in place of a person.
_STOCK_ANSWER = re.compile(
    r"Please continue (?:working on the task )?on whatever approach you think is suitable\.\n"
    r"(?:.*\n){1,3}IMPORTANT: YOU SHOULD NEVER ASK FOR HUMAN .*\s*"
)


def recognises(source: Source) -> bool:
    first = source.first_record
    is_output = first.has("instance_id", "history", "test_result")
    return is_output or any(map(_is_event, [first, *_events_in(first)[:3]]))


def read(sources: Sequence[Source], intake: Intake) -> None:
    single, whole = partition(sources, lambda source: _is_event(source.document))
    folders = defaultdict(list)
    for source in sorted(single, key=lambda each: [int(n) for n in re.findall(r"\d+", each.path.name)]):
        folders[source.path.parent].append(source)
    subagents: dict[Path | None, list[Source]] = defaultdict(list)  # first files, by the parent's folder
    for folder in sorted(folders):
        parent = folder.parent.parent.parent / folder.name
        is_subagent = folder.parent.parent.name == "subagents" and parent in folders
        subagents[parent if is_subagent else None].append(folders[folder][0])

    def events(first: Source) -> Iterator[Any]:
        return (file.load() for file in [each.use() for each in folders[first.path.parent]])

    def nest_subagents(history: History) -> History:
        for first in subagents.get(history.chat.source.path.parent, ()):
            nest_subagents(history.add_subagent(first, list(events(first))))
        return history

    def read_folder(first: Source) -> Iterator[Run]:
        state = _state(first)
        run = nest_subagents(History(Conversation(first), state, events(first))).to_run()
        yield replace(run, trial=state.name("id") or first.path.parent.parent.name, may_lack_prompt=False)

    intake.add_runs(subagents[None], NAME, read_folder)
    intake.add_runs(whole, NAME, runs_in)


def runs_in(source: Source) -> Iterator[Run]:
    if _is_event(source.document):
        return  # one event is no run
    if _is_event(source.first_record):
        yield History(Conversation(source), Fields(), source.log_rows()).to_run()
        return
    for row, record in source.records():
        if not isinstance(record, dict):
            raise row.error("this row is not an object")
        yield History(Conversation(row), Fields(record), _events_in(record)).to_run()
        del record  # before the next is parsed


def _is_event(value: Any) -> bool:
    event = Fields(value)
    has_its_kind = event.name("kind").endswith(("Event", "Condensation", "CondensationRequest"))
    is_of_sdk = has_its_kind and "source" in event
    is_action = isinstance(event.get("action"), str) and isinstance(event.get("args"), dict)
    is_observation = isinstance(event.get("observation"), str) and "extras" in event
    return is_of_sdk or ((is_action or is_observation) and event.has_any("source", "message"))


def _events_in(record: dict[str, Any]) -> list[Any]:
    """List a run's events, flattening the pairs that early versions wrote."""
    events: list[Any] = next((record[key] for key in _EVENT_LISTS if as_list(record.get(key))), [])
    return [event for entry in events for event in (entry if isinstance(entry, list) else [entry])]


def _state(first: Source) -> Fields:
    """Load the state and metadata files of a folder of events."""
    files = [first.load_companion(name, folder) for folder in first.folders_above()[:2] for name in _STATES]
    return Fields({key: value for file in files for key, value in file.items()})


class History:
    """A conversation's events, added to `chat`, with what the `record` around them says."""

    def __init__(self, chat: Conversation, record: Fields, events: Iterable[Any]) -> None:
        self.chat, self._record, self._has_events = chat, record, bool(events)
        self._llm = record.child("metadata.llm_config", "metadata.llm", "agent.llm")
        self._error = ""  # that ended the run
        self._stats = Fields()
        self._calls_by_prompt: dict[str, deque[str]] = defaultdict(deque)  # the ids of calls
        chat.name_model(self._llm.get("model"), *record.each("metadata.model_name", "llm_model"))
        for event in events:
            if isinstance(event, str) and not event.startswith("{"):  # printed by `openhands --headless`
                chat.name_model(*_MODEL_IN_BANNER.findall(without_codes(event)))
                chat.hide(Hidden.BOOKKEEPING)
            else:
                _add_event(chat, event)
                self._note(Fields(event))

    def add_subagent(self, first: Source, events: list[Any]) -> History:
        opening = next((event for event in objects_in(events) if event.get("source") == "user"), Fields())
        prompt = as_name(*(each.get("text") for each in opening.children("llm_message.content")))
        calls = self._calls_by_prompt[prompt]
        if not calls:
            first.warn(LOOSE_SUBAGENT)
        return History(self.chat.subagent(calls.popleft() if calls else "", first), _state(first), events)

    def _note(self, event: Fields) -> None:
        """Record what an event says about errors, statistics and subagents' prompts."""
        kind = event.get("kind")
        if kind == "ConversationErrorEvent":
            self._error = event.name("code", "kind")
        elif event.at("extras.agent_state") == "error":
            self._error = event.name("extras.reason") or "error"
        elif event.get("source") == "agent" and (kind in ("ActionEvent", "MessageEvent") or "args" in event):
            self._error = ""  # it went on
        if event.get("key") in ("stats", "full_state"):
            self._stats = event.child("value" if event["key"] == "stats" else "value.stats")
            self.chat.name_model(event.at("value.agent.llm.model"))
        prompts = event.at("action.prompt"), *event.child("action.tasks").values()
        for prompt in filter(None, map(as_name, prompts)):
            self._calls_by_prompt[prompt].append(event.name(*_CALL_IDS))

    def to_run(self) -> Run:
        chat, record, metadata = self.chat, self._record, self._record.child("metadata")
        stated = record.text("instance.problem_statement").strip()
        chat.task = stated or chat.task or task_in(record.text("instruction"))
        error = record.name("error") or self._error
        chat.hide(Hidden.ERROR_TEXT, bool(record.get("error")))
        # The SDK counts each model apart, the agent's own first.
        stats = record.child("stats") or self._stats
        by_model = list(map(Fields, stats.child("usage_to_metrics").values()))
        chat.name_model(*(each.get("model_name") for each in by_model if each.get("model_name") != "default"))
        metrics = [record.child("metrics")] if record.get("metrics") else by_model
        return chat.to_run(
            NAME,
            record.name("instance_id", "instance.id"),
            "openhands",
            step_limit=as_step_limit(metadata.get("max_iterations")),
            step_limit_from="metadata.max_iterations",
            settings=as_settings({"agent": metadata.get("agent_class")}) | model_settings(self._llm),
            crashed=bool(error and self._has_events) and not _AT_A_LIMIT.search(error),
            patch=record.text("test_result.git_patch", "git_patch"),
            facts=Facts(
                outcome=record.number("report.resolved", "test_result.report.resolved"),
                not_run="an error before its first event" if error and not self._has_events else None,
                cost=total(*(each.get("accumulated_cost") for each in metrics)),
                tokens=as_count(*(tokens_in(each.get("accumulated_token_usage")) for each in metrics)),
            ),
            aliases=[metadata.name("agent_class")],
            config=[metadata, record.get("agent")],
            may_lack_prompt=True,
        )


def _add_event(chat: Conversation, given: Any) -> None:
    """Add one of the SDK's events, or a classic action or observation."""
    event = Fields(given)
    kind = event.name("kind", "action", "observation")
    chat.at(event.get("timestamp"))
    if kind in ("system", "SystemPromptEvent"):
        chat.setup(Hidden.SYSTEM_PROMPT)
    elif kind in _HIDDEN:
        chat.hide(_HIDDEN[kind])
    elif kind in ("AgentErrorEvent", "UserRejectObservation"):
        chat.result(event.name(*_CALL_IDS), event.name("error", "rejection_reason"), failed=True)
    elif kind in _SDK_EVENTS:
        _SDK_EVENTS[kind](chat, event)
    elif "kind" in event or not kind:
        chat.unknown(given)
    else:
        (_add_action if "action" in event else _add_observation)(chat, event, kind)


def _add_users_message(chat: Conversation, content: Any) -> None:
    first = next(iter(as_list(content)), None)
    if chat.has_begun and _STOCK_ANSWER.fullmatch(as_name(Fields(first).get("text"), first)):
        chat.setup(Hidden.CONTEXT)
    else:
        chat.user(content)


def _add_action(chat: Conversation, event: Fields, kind: str) -> None:
    given, response = event.child("args"), event.child("tool_call_metadata.model_response")
    chat.name_model(response.get("model"))
    if kind == "message":
        content = [given.text("content"), *_images(*given.array("image_urls", "images_urls"))]
        if event.get("source") == "user":
            _add_users_message(chat, content)
        else:
            chat.agent(content)
        return
    whole_file = {("start", 0), ("start", 1), ("end", -1)}
    arguments = {
        key: value
        for key, value in given.items()
        if key not in _RUNTIME_ARGUMENTS and value not in (None, [], {}) and value is not False
        if not (type(value) is int and (key, value) in whole_file)
    }
    if kind == "edit" and not arguments.get("content") and given.get("translated_ipython_code"):
        arguments.pop("content", None)
        arguments["code"] = given["translated_ipython_code"]  # some versions keep the edit nowhere else
    if kind == "think":
        arguments["thought"] = given.pop("thought", "")
    call = Call(_TOOLS.get(kind, kind), arguments, event.name("id"))
    if event.get("source") == "user":
        chat.user(None, [call])
    else:
        reasoning = [choice.name("message.reasoning_content") for choice in response.children("choices")]
        chat.agent(given.text("thought"), [call], reasoning)


def _add_observation(chat: Conversation, event: Fields, kind: str) -> None:
    screens = _images(event.at("extras.screenshot"))
    content = [event.text("content"), *screens] if screens else event.text("content")
    failed = kind in ("error", "user_rejected") or event.at("extras.error") is True
    if kind == "error" and event.get("cause") is None:
        chat.notice(content, failed=True)
    else:
        chat.result(event.name("cause"), content, failed=failed, exit_code=_exit_code(event.child("extras")))


def _add_sdk_observation(chat: Conversation, event: Fields) -> None:
    if event.get("tool_name") == "finish" and chat.answer:
        chat.hide(Hidden.REPEAT)
        return
    call, seen = event.name(*_CALL_IDS), event.child("observation")
    is_known = seen.has_any("content", "output", "message")
    content = seen.first("content", "output") if is_known else seen.without("kind")
    if isinstance(seen.get("error"), str):
        content = paragraphs(chat.parts.sort(content, is_output=True).text, seen["error"])
    chat.result(call, content, failed=bool(seen.first("error", "is_error")), exit_code=_exit_code(seen))
    if screens := _images(seen.get("screenshot_data")):
        chat.result(call, screens)


def _add_sdk_message(chat: Conversation, event: Fields) -> None:
    message = event.child("llm_message")
    content, call_id = message.get("content"), message.name("tool_call_id")
    chat.hide(Hidden.CONTEXT, bool(event.get("extended_content")))
    if message.get("role") == "tool" and chat.has_answered(call_id):
        chat.hide(Hidden.REPEAT)
    elif message.get("role") == "tool":
        chat.result(call_id, content)
    elif event.get("source") == "agent":
        chat.agent(content, reasoning=_reasoning(chat, message))
    elif event.get("source") == "environment" and chat.has_begun:  # a nudge, or a hook's feedback
        chat.notice(content)
    else:
        _add_users_message(chat, content)


def _add_sdk_action(chat: Conversation, event: Fields) -> None:
    action = event.child("action").without(*_RUNTIME_ARGUMENTS)
    made = chat.parts.call(event.child("tool_call"))
    arguments, reasoning = parse_json_text(made.arguments) or action, _reasoning(chat, event)
    # The scaffold asks for a summary with every call. It is no argument, unless the tool takes one too.
    if action and "summary" in as_dict(arguments) and "summary" not in action:
        reasoning.append(as_text(arguments.pop("summary")))
    call = Call(event.name("tool_name") or made.name, arguments, event.name(*_CALL_IDS))
    chat.agent(event.get("thought"), [call], reasoning, joins=True)


_SDK_EVENTS = {
    "MessageEvent": _add_sdk_message,
    "ActionEvent": _add_sdk_action,
    "ObservationEvent": _add_sdk_observation,
}


def _reasoning(chat: Conversation, turn: Fields) -> list[str]:
    thinking = chat.parts.sort(turn.array("thinking_blocks")).reasoning
    summaries = map(as_text, turn.array("responses_reasoning_item.summary"))
    return [turn.name("reasoning_content"), *thinking, *summaries]


def _images(*encoded: Any) -> list[Any]:
    """Return base64 pictures as parts of a message."""
    return [{"type": "image", "data": each} for each in encoded if each]


def _exit_code(details: Fields) -> Any:
    code = details.at("exit_code", "metadata.exit_code")
    return None if code == -1 else code  # it is still running
