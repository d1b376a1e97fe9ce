"""Order a trace's turns, keeping only what is new in the history that each model call repeats."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sidewise.formats.readers.traces.matching import Action, CallMatcher, UnansweredCalls, signature
from sidewise.formats.readers.traces.spans import (
    REDACTED,
    STOCK_REMINDERS,
    Kind,
    Message,
    Span,
    is_cut,
    latest_request,
    result_in,
    without_wrapper,
)
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.parts import Result
from sidewise.formats.values import as_text

_CALL_AS_TEXT = ("Calling tools:", "Called Tool:")  # smolagents turns calls into text
_OBSERVATION = re.compile(r"(?:Call id: \S+\n)?(?:Observation:\s?|(?=Error:))")
_RECENT_TURNS = 8
_OPENING = 200  # characters by which a turn is known inside a scaffold's rewording

_NO_REPLY = "some calls to a model were recorded without their content, so steps may be missing."
_CUT = (
    "some spans were cut short as they were recorded, so steps may be missing or shown as raw JSON. "
    "Raise OpenTelemetry’s limits on the number and the length of attributes."
)
_REDACTED = "some messages were redacted as they were recorded."


@dataclass(eq=False, slots=True)
class Turn:
    role: Literal["agent", "user", "environment", "item", "span"]
    time: float | None
    content: list[Any] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    reasoning: str = ""
    reply: str = ""  # from the environment, to a turn without calls
    failed: bool = False
    has_result_in_span: bool = False  # it wrote its call as text, and the tool's span follows it

    @property
    def is_answered(self) -> bool:
        has_results = self.actions and all(action.result for action in self.actions)
        return bool(self.reply or has_results or self.has_result_in_span)


@dataclass(frozen=True, slots=True)
class ModelCall:
    """A summary of one model call, to detect that two libraries both recorded it."""

    span: Span
    request: str
    words: list[str]
    calls: list[Call]

    def repeats(self, earlier: ModelCall) -> bool:
        """Whether this is a second record of an earlier call, comparing what both have."""
        if self.span.interval[0] >= earlier.span.interval[1] or not (self.words or self.calls):
            return False
        ids, earlier_ids = ({call.id for call in each.calls} - {""} for each in (self, earlier))
        calls, earlier_calls = (list(map(signature, each.calls)) for each in (self, earlier))
        has_same_calls = ids == earlier_ids if ids and earlier_ids else calls == earlier_calls
        has_same_request = self.request in earlier.request or earlier.request in self.request
        return self.words == earlier.words and has_same_calls and has_same_request


class Timeline:
    def __init__(self, source: Source, request: str = "") -> None:
        self.turns: list[Turn] = []
        self.task = request
        self.pictures: list[Any] = []  # and whatever else came with the task
        self.instructions = ""
        self.earlier_turns = 0
        self.models: list[str] = []
        self._source, self._calls = source, CallMatcher()
        self._has_task = False
        self._prompt = ""  # the last that came without a history
        self._turns_by_text: dict[str, Turn] = {}
        self._recent: deque[tuple[str, Turn]] = deque(maxlen=_RECENT_TURNS)
        self._seen_messages: set[tuple[Any, ...]] = set()
        self._item_ids: set[str] = set()  # a provider's own call is an item in one record, a call in another
        self._model_calls: deque[ModelCall] = deque(maxlen=_RECENT_TURNS)
        self._last_turn: Turn | None = None
        self._time: float | None = None

    def add_spans(self, spans: Sequence[Span]) -> Timeline:
        """Add spans, warn of what they failed to record, and return self."""
        for span in spans:
            self._time = span.start
            has_cut_messages = span.kind is Kind.MODEL and (is_cut(span.input) or is_cut(span.output))
            if span.has_lost_attributes or has_cut_messages:
                self._source.warn(_CUT)
            if span.kind is Kind.MODEL:
                self.models.append(span.model)
                self._add_model_call(span)
            elif span.kind is not Kind.TOOL:
                self._add(Turn("span", span.start, [span]))
            elif action := self._calls.add_tool_span(span):
                self._add(Turn("agent", span.start, actions=[action]))
        return self

    def ends_with(self, text: str) -> bool:
        return bool(self._recent) and " ".join(text.split()) in self._recent[-1][0]

    def add_history(self, messages: Sequence[Message]) -> None:
        """Add the messages in a history that have not been seen before."""
        if not messages:
            return
        if not self._has_task:
            messages = self._open(messages)
        for message in messages:
            message.calls = [call for call in message.calls if call.id not in self._item_ids]
        matched = iter(self._calls.match_history([call for message in messages for call in message.calls]))
        replies = [at for at, each in enumerate(messages) if each.role == "assistant"] or [len(messages)]
        first, last = replies[0], replies[-1]
        turn = self._last_turn
        answered = {result.id for each in messages for result in each.results} - {""}
        verbatim = {messages[at].key for at in replies if at < len(messages)}
        # Results with no call before them answer the last turn, unless the history has only lost its start.
        has_calls = any(each.calls for each in messages)
        waiting = UnansweredCalls(turn.actions if turn and not has_calls else [], answered)
        for at, message in enumerate(messages):
            if message.role == "assistant" or message.calls:
                turn, actions = self._match_history_turn(message, matched, verbatim)
                waiting = waiting if at and messages[at - 1].calls else UnansweredCalls([], answered)
                waiting.extend(actions)
            for result in message.results:
                self._add_result(result, waiting)
            if message.role == "system":
                self._add_instructions(message)
            elif message.content and message.role != "assistant":
                # Words that were heard before are new when they answer a new turn.
                is_latest = at > last or len(messages) == 1
                self._add_input(message, turn, is_latest, is_fresh=first > at)

    def add_output(self, messages: Sequence[Message]) -> None:
        """Add an agent's output, which may be its whole conversation."""
        self._has_task |= bool(self.task) and not latest_request(messages)
        self.add_history([each for each in messages if each.role != "data"])

    def _add(self, turn: Turn) -> Turn:
        self.turns.append(turn)
        if turn.role == "agent":
            self._last_turn = turn
        return turn

    def _is_new(self, *key: Any) -> bool:
        """Record a key, and return whether it was new."""
        is_new = key not in self._seen_messages
        self._seen_messages.add(key)
        return is_new

    def _add_model_call(self, span: Span) -> None:
        sent, replies = span.sent, span.replies  # each reading parses the whole history
        if not (replies or span.failed):
            self._source.warn(_NO_REPLY)
        results = [result.content for each in sent + replies for result in each.results]
        if any(text in REDACTED for text in (*results, *(each.text for each in sent + replies))):
            self._source.warn(_REDACTED)
        asked = [sent[at].text for at in latest_request(sent) if sent[at].role == "user"]
        words = [each.key for each in replies if each.key]
        calls = [call for each in replies for call in each.calls]
        record = ModelCall(span, " ".join("".join(asked[-1:]).split()), words, calls)
        if first := next((each.span for each in self._model_calls if record.repeats(each)), None):
            first.tokens, first.cost = first.tokens or span.tokens, first.cost or span.cost
            span.tokens = span.cost = None
            self._source.hide(Hidden.REPEAT)
            return
        self._model_calls.append(record)
        self._source.hide(Hidden.SYSTEM_PROMPT, span.has_instructions)
        self.add_history(sent)
        start = _start_of_reply(replies)
        self.add_history(replies[:start])
        self._has_task |= bool(self.task and replies)
        self._add_reply(replies[start:])
        if span.failed:
            self._source.hide(Hidden.ERROR_TEXT, bool(span.error))
            self._add(Turn("environment", self._time, ["The call to the model failed."], failed=True))

    def _add_reply(self, messages: Sequence[Message]) -> None:
        self._calls.reply += 1
        turn = None
        for message in messages:
            if message.role == "item":
                self._is_new(message.key)
                self._add_item(message)
                turn = None
            elif message.results and not message.calls:
                self.add_history([message])
            else:
                actions = self._calls.add_requests(message.calls)
                if turn and message.calls and not message.content:
                    turn.actions += actions
                else:
                    turn = self._add_agent_turn(message, actions)
                waiting = UnansweredCalls(actions)
                for result in message.results:  # of a tool that the provider ran
                    self._add_result(result, waiting)

    def _add_item(self, message: Message) -> None:
        action = self._calls.with_id(message.item_id) if message.item_id else None
        if not action:
            self._item_ids |= {message.item_id} - {""}
            self._add(Turn("item", self._time, message.content))
        elif "output" in message.content[0]:
            self._add_result(Result(message.item_id, "", message.content[0]["output"]), UnansweredCalls([]))
        else:
            self._source.hide(Hidden.REPEAT)

    def _add_agent_turn(self, message: Message, actions: list[Action]) -> Turn:
        content = [message.words] if message.role == "data" else message.content
        turn = self._add(Turn("agent", self._time, content, actions, message.reasoning))
        if message.key:
            self._turns_by_text[message.key] = turn
            self._recent.append((message.key, turn))
        return turn

    def _open(self, messages: Sequence[Message]) -> list[Message]:
        """Take the task from the first messages, and return those that follow it."""
        request = latest_request(messages)
        if not request:
            return list(messages)
        self._has_task = True
        said = [messages[at] for at in request if messages[at].role != "system"]
        texts = [message.words for message in said]
        if not (self.task and any(self.task in text for text in texts)):
            self.task = "\n\n".join(filter(None, map(without_wrapper, texts)))
        self._prompt = texts[-1]
        for message, text in zip(said, texts, strict=True):
            self._source.hide(Hidden.WRAPPER if self.task in text else Hidden.CONTEXT, text not in self.task)
            self.pictures += message.attachments
        for message in messages[: request.stop]:
            self._is_new(message.key)
            if message.role == "system":
                self._add_instructions(message)
        self._hide_earlier_turns([each for each in messages[: request.start] if each.role != "system"], said)
        return list(messages[request.stop :])

    def _hide_earlier_turns(self, earlier: Sequence[Message], request: Sequence[Message]) -> None:
        """Mark turns from before the request as seen, since they belong to another trace."""
        self.earlier_turns = len(earlier)
        self._source.hide(Hidden.EARLIER_TURN, len(earlier))
        turn = None
        for message in earlier:
            for result in message.results:
                self._is_new(result.id, as_text(result.content))
            if message.role == "assistant":
                actions = self._calls.add_requests(message.calls)
                turn = self._turns_by_text[message.key] = Turn("agent", None, actions=actions)
                for action in actions:
                    action.result, action.in_history = Result("", "", None), True
        for message in request:
            self._is_new(turn, message.key)

    def _add_instructions(self, message: Message) -> None:
        self.instructions = self.instructions or message.text
        self._source.hide(Hidden.SYSTEM_PROMPT)

    def _match_history_turn(
        self, message: Message, matched: Iterator[Action | None], verbatim: set[str]
    ) -> tuple[Turn | None, list[Action]]:
        """Find the known turn and actions of a history's message, adding any that are new."""
        known = [next(matched) for _ in message.calls]
        new: list[Action] = []
        actions = []
        for call, action in zip(message.calls, known, strict=True):
            asked = [action] if action else self._calls.add_requests([call])
            actions += asked
            new += [] if action else asked
        for action in new:
            action.in_history = True
        turn = self._find_turn(message, verbatim)
        is_new_text = message.text and not turn
        if new or is_new_text:
            return self._add_agent_turn(message if is_new_text else Message("assistant"), new), actions
        self._source.hide(Hidden.REPEAT)
        return turn or self._last_turn, actions

    def _find_turn(self, message: Message, verbatim: set[str]) -> Turn | None:
        """Find the turn that a message repeats, word for word or in a scaffold's rewording."""
        key = message.key
        if key and key not in self._turns_by_text:
            unrepeated = ((said, turn) for said, turn in reversed(self._recent) if said not in verbatim)
            matches = (turn for said, turn in unrepeated if _paraphrases(key, said))
            if turn := next(matches, self._last_turn if key.startswith(_CALL_AS_TEXT) else None):
                self._turns_by_text[key] = turn
        return self._turns_by_text.get(key) if key else None

    def _add_result(self, result: Result, waiting: UnansweredCalls) -> None:
        action = waiting.pop_match(result) if not result.id or waiting.has(result) else None
        action = action or self._calls.with_id(result.id) or waiting.pop_match(result)
        if action and action.result:
            self._source.hide(Hidden.REPEAT)
            return
        is_new = self._is_new(result.id, as_text(result.content))
        if action and (is_new or action in waiting.matched):
            self._source.hide(Hidden.REPEAT, not action.is_open)
            action.result = result
        elif is_new:
            self._add(Turn("environment", self._time, [as_text(result.content)], failed=result.failed))
        else:
            self._source.hide(Hidden.REPEAT)

    def _add_input(self, message: Message, turn: Turn | None, is_latest: bool, is_fresh: bool) -> None:
        """Add a message to the model as a result, a user's turn or a new prompt, unless it repeats."""
        is_new = self._is_new(message.key)
        if is_latest and message.role == "user":
            is_new = self._is_new(turn, message.key)
        text = message.words
        observation = _OBSERVATION.match(text)
        if not is_new:
            self._source.hide(Hidden.REPEAT)
        elif message.role == "item":
            self._add_item(message)
        elif message.text in STOCK_REMINDERS:
            self._source.hide(Hidden.FRAMING)
        elif observation and turn and not turn.is_answered:
            self._observe(turn, text[observation.end() :], message)
        elif observation and turn and text.startswith("Observation:"):  # the scaffold's, and no person's
            self._add(Turn("environment", self._time, [text[observation.end() :], *message.attachments]))
        elif turn and not is_fresh:
            self._add(Turn("user", self._time, message.content))
        else:
            self._add_prompt(text, message, turn)

    def _add_prompt(self, text: str, message: Message, turn: Turn | None) -> None:
        """Add a prompt without history, which the application wrote for its next stage."""
        earlier, self._prompt = self._prompt, text
        if turn and not (turn.actions or turn.reply):
            turn.reply = _pasted_result(text, earlier, turn)
            if turn.reply:
                return
        if _quotes(text, self.task):
            self._source.hide(Hidden.WRAPPER)
        elif self._is_new("prompt", without_wrapper(text)) or text == earlier:
            self._add(Turn("environment", self._time, [without_wrapper(text), *message.attachments]))
        else:
            self._source.hide(Hidden.REPEAT)

    def _observe(self, turn: Turn, text: str, message: Message) -> None:
        """Attach an "Observation:" message to the turn that it answers."""
        unanswered = [action for action in turn.actions if not action.result]
        if any(action.has_outcome for action in turn.actions):
            unanswered = [action for action in unanswered if action.is_open]
        ran = [each.span for each in (self._last_turn or turn).actions if each.span]
        if not turn.actions and any(result_in(each.output, each.tool)[0] == text for each in ran):
            turn.has_result_in_span = True
            self._source.hide(Hidden.REPEAT)
        elif not any(action.is_requested for action in turn.actions):
            turn.reply = text  # of code, which may print more than its tools
        elif unanswered:
            unanswered[0].result = Result("", "", text)
        else:
            self._source.hide(Hidden.REPEAT)
        if message.attachments:
            self._add(Turn("user", self._time, message.attachments))


def _start_of_reply(output: Sequence[Message]) -> int:
    """Return where the reply starts in an output that holds the whole conversation."""
    roles = [message.role for message in output]
    if "assistant" not in roles or roles[0] not in ("system", "user"):
        return 0
    return next(at + 1 for at in reversed(range(len(roles))) if roles[at] not in ("assistant", "item"))


def _pasted_result(prompt: str, earlier: str, turn: Turn) -> str:
    """Return the result that a ReAct loop appended to its last prompt and the model's words."""
    words = Message("assistant", turn.content).text
    added = prompt.removeprefix(earlier).lstrip()
    if not (words and prompt.startswith(earlier) and added.startswith(words)):
        return ""
    return added.removeprefix(words).strip().removeprefix("Observation:").strip()


def _quotes(text: str, task: str) -> bool:
    """Whether the text contains the task as whole words."""
    before, found, after = text.partition(task) if 0 < len(task) <= len(text) else ("", "", "")
    return bool(found) and not (before[-1:].isalnum() or after[:1].isalnum())


def _paraphrases(text: str, said: str) -> bool:
    """Whether a text is a scaffold's rewording of what the agent said."""
    text, said = text.replace("'", '"'), said.replace("'", '"')  # LlamaIndex rewrites JSON as Python
    is_quoted = (len(said) > 40 and said[:_OPENING] in text) or (len(text) > 40 and text in said)
    return is_quoted or text.startswith(said)
