"""One call may be told three times: by the model, by its tool's span, and in every later history."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sidewise.formats.readers.traces.payloads import Message
from sidewise.formats.readers.traces.spans import Span, arguments_in, latest_request, signature
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.parts import Result
from sidewise.formats.values import as_dict, parse_json_text

_MOST_COMPARED = 50


@dataclass(eq=False, slots=True)
class Action:
    call: Call
    span: Span | None = None  # of the tool that ran it
    result: Result | None = None  # as a model was told it
    is_recalled: bool = False  # whether a history has held it
    is_asked: bool = True  # whether a model's message is known to hold it
    reply: int = 0  # the number of the model's reply that holds it

    @property
    def is_open(self) -> bool:
        return not (self.span or self.result)

    @property
    def has_outcome(self) -> bool:
        """Whether its span says what came of it."""
        return self.span is not None and bool(self.span.error or self.span.output not in (None, ""))


class CallMatcher:
    def __init__(self) -> None:
        self._known: dict[str, list[Action]] = defaultdict(list)
        self._open: dict[str, deque[Action]] = defaultdict(deque)
        self._latest: dict[str, deque[Action]] = {}  # of the last reply that had this name, id or arguments
        self._reply = 0
        self._unrecalled: dict[str, deque[Action]] = defaultdict(deque)  # by name and arguments
        self._unasked: dict[str, deque[Action]] = defaultdict(deque)

    def start_reply(self) -> None:
        self._reply += 1

    def ask(self, calls: Sequence[Call]) -> list[Action]:
        """Note a turn's calls. Returns those that no tool's span has told already."""
        actions = []
        for call in calls:
            if (ran := self.with_id(call.id)) and not ran.is_asked:
                self._claim(ran, call)
                continue
            actions.append(action := Action(call, reply=self._reply))
            for key in (call.name, *_keys(call)):
                if not (self._latest.get(key) and self._latest[key][-1].reply == self._reply):
                    self._latest[key] = deque()
                self._latest[key].append(action)
            self._unrecalled[_signature_key(call)].append(action)
            for key in _keys(call):
                self._known[key].append(action)
                self._open[key].append(action)
        return actions

    def run(self, span: Span) -> Action | None:
        """Give a tool's span to its call. Returns a new action if no model is known to have asked for it."""
        call = Call(span.tool, arguments_in(span.input), span.call_id)
        if action := self._asked_for(call):
            action.span = span
            action.call = _as_it_ran(action.call, call)
            if call.id and call.id != action.call.id:
                self._known[_id_key(call.id)].append(action)
            return None
        action = Action(call, span, is_asked=False)
        self._unasked[call.name].append(action)
        for key in _keys(call):
            self._known[key].append(action)
        return action

    def with_id(self, call_id: str) -> Action | None:
        known = self._known.get(_id_key(call_id))
        return known[-1] if known else None

    def recall(self, calls: Sequence[Call]) -> list[Action | None]:
        """The action that each call of one history stands for, or None for one that is new."""
        keys = [self._key_in_history(call) for call in calls]
        # Ids and arguments repeat, and a history may have lost its start: like calls line up from the end.
        positions = {key: max(0, len(self._known[key]) - count) for key, count in Counter(keys).items()}
        actions = []
        for call, key in zip(calls, keys, strict=True):
            known, position = self._known[key], positions[key]
            positions[key] += 1
            action = known[position] if position < len(known) else self._retold(call)
            if action and position >= len(known) and call.id:
                known.append(action)
            if action and not action.is_recalled:
                action.is_recalled = True
                self._claim(action, call)
            actions.append(action)
        return actions

    def _key_in_history(self, call: Call) -> str:
        return _id_key(call.id) if call.id else _signature_key(call)

    def _retold(self, call: Call) -> Action | None:
        """A history may give a call another id, or be the only record of what a tool's span answers."""
        alike = self._unrecalled[_signature_key(call)]
        while alike:
            if not (action := alike.popleft()).is_recalled:
                return action
        waiting = self._unasked[call.name]
        while waiting and waiting[0].is_asked:
            waiting.popleft()
        return waiting.popleft() if waiting else None

    def _claim(self, action: Action, asked: Call) -> None:
        if not action.is_asked:
            action.is_asked = True
            action.call = _as_it_ran(asked, action.call)
        if asked.id and not self.with_id(asked.id):
            self._known[_id_key(asked.id)].append(action)

    def _asked_for(self, call: Call) -> Action | None:
        for key in _keys(call):
            # A like call that is still open from an earlier reply was most likely never run.
            if waiting := _still_open(self._latest.get(key)) or _still_open(self._open.get(key)):
                return waiting.popleft()
        named = [
            each for each in islice(_still_open(self._latest.get(call.name)), _MOST_COMPARED) if each.is_open
        ]
        agreeing = (each for each in named if _agree(each.call, call))
        return next(agreeing, None) or next((each for each in named if not (each.call.id and call.id)), None)


class UnansweredCalls:
    """The calls of one turn in a history, which the results after it answer."""

    def __init__(self, actions: Sequence[Action], answered: Collection[str] = ()) -> None:
        """`answered` has the ids of the history's results. A call with one of them takes no other result."""
        self._answered = answered
        self._queues: dict[str, deque[Action]] = {}
        self._taken: set[Action] = set()
        self.extended(actions)

    def extended(self, actions: Sequence[Action]) -> UnansweredCalls:
        for action in actions:
            others = () if action.call.id in self._answered else (f"={action.call.name}", "")
            for key in (f"#{action.call.id}", *others):
                self._queues.setdefault(key, deque()).append(action)
        return self

    def has(self, result: Result) -> bool:
        return f"#{result.id}" in self._queues

    def has_given(self, action: Action) -> bool:
        return action in self._taken

    def take(self, result: Result) -> Action | None:
        keys = (f"#{result.id}", f"={result.name}") if result.id else (f"={result.name}",)
        queue = self._queues.get(next((key for key in keys if key in self._queues), ""))
        while queue:
            if (action := queue.popleft()) not in self._taken:
                self._taken.add(action)
                return action
        return None


def _still_open(actions: deque[Action] | None) -> deque[Action]:
    while actions and not actions[0].is_open:
        actions.popleft()
    return actions or deque()


def _id_key(call_id: str) -> str:
    return f"#{call_id}"


def _signature_key(call: Call) -> str:
    return f"={signature(call.name, call.arguments)}"


def _keys(call: Call) -> list[str]:
    return [_id_key(call.id), _signature_key(call)] if call.id else [_signature_key(call)]


def _agree(asked: Call, ran: Call) -> bool:
    wanted, given = as_dict(parse_json_text(asked.arguments)), ran.arguments
    if isinstance(given, dict) and "args" not in given:
        return all(given.get(key, value) == value for key, value in wanted.items())
    values = as_dict(given).get("args", [given])
    return not given or list(wanted.values()) == values


def _as_it_ran(asked: Call, ran: Call) -> Call:
    """A span may hold more than the model's record does, or the same without its names."""
    wanted, given = parse_json_text(asked.arguments), as_dict(ran.arguments)
    if not wanted:
        return replace(asked, arguments=ran.arguments or wanted)
    return replace(asked, arguments=wanted | given) if as_dict(wanted).keys() & given.keys() else asked


@dataclass(frozen=True, slots=True)
class ModelCall:
    span: Span
    request: str
    words: list[str]
    calls: list[str]
    ids: set[str]

    @classmethod
    def of(cls, span: Span, sent: Sequence[Message], replies: Sequence[Message]) -> ModelCall:
        asked = [sent[at] for at in latest_request(sent) if sent[at].role == "user"]
        calls = [call for reply in replies for call in reply.calls]
        return cls(
            span,
            " ".join(asked[-1].text.split()) if asked else "",
            [reply.key for reply in replies if reply.key],
            [signature(call.name, call.arguments) for call in calls],
            {call.id for call in calls} - {""},
        )

    def repeats(self, earlier: ModelCall) -> bool:
        """Either may lack the request or the ids, so only what both have is compared."""
        has_ids = bool(self.ids and earlier.ids)
        return (
            self.span.interval[0] < earlier.span.interval[1]
            and bool(self.words or self.calls)
            and self.words == earlier.words
            and (self.ids == earlier.ids if has_ids else self.calls == earlier.calls)
            and (self.request in earlier.request or earlier.request in self.request)
        )
