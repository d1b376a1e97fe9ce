"""Match the records of one call: the model's request, the tool's span, and later histories."""

from __future__ import annotations

import json
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from sidewise.formats.readers.traces.spans import Span, arguments_in
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.parts import Result
from sidewise.formats.values import as_dict, parse_json_text, parse_recorded

_MOST_COMPARED = 50


@dataclass(eq=False, slots=True)
class Action:
    call: Call
    span: Span | None = None  # of the tool that ran it
    result: Result | None = None  # as the model saw it
    in_history: bool = False  # whether a history has held it
    is_requested: bool = True  # whether a model's message is known to hold it
    reply: int = 0  # the number of the model's reply that holds it

    @property
    def is_open(self) -> bool:
        """Whether the call has neither a span nor a result yet."""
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
        self.reply = 0  # the number of the model's latest reply
        self._not_in_history: dict[str, deque[Action]] = defaultdict(deque)  # by name and arguments
        self._unrequested: dict[str, deque[Action]] = defaultdict(deque)

    def add_requests(self, calls: Sequence[Call]) -> list[Action]:
        """Record the calls that a model requested. Return those not already known from a tool's span."""
        actions = []
        for call in calls:
            if (ran := self.with_id(call.id)) and not ran.is_requested:
                self._attach_request(ran, call)
                continue
            actions.append(action := Action(call, reply=self.reply))
            for key in (call.name, *_keys(call)):
                if not (self._latest.get(key) and self._latest[key][-1].reply == self.reply):
                    self._latest[key] = deque()
                self._latest[key].append(action)
            self._not_in_history[signature(call)].append(action)
            for key in _keys(call):
                self._known[key].append(action)
                self._open[key].append(action)
        return actions

    def add_tool_span(self, span: Span) -> Action | None:
        """Attach a tool's span to its call. Return a new action if no request for it is known."""
        call = Call(span.tool, arguments_in(span.input), span.call_id)
        if action := self._request_for(call):
            action.span = span
            action.call = _merge_arguments(action.call, call)
            if call.id and call.id != action.call.id:
                self._known[f"#{call.id}"].append(action)
            return None
        action = Action(call, span, is_requested=False)
        self._unrequested[call.name].append(action)
        for key in _keys(call):
            self._known[key].append(action)
        return action

    def with_id(self, call_id: str) -> Action | None:
        known = self._known.get(f"#{call_id}")
        return known[-1] if known else None

    def match_history(self, calls: Sequence[Call]) -> list[Action | None]:
        """Return the known action for each call in a history, or None for a new call."""
        keys = [next(_keys(call)) for call in calls]
        # Ids and arguments repeat, and a history may have lost its start: like calls line up from the end.
        positions = {key: max(0, len(self._known[key]) - count) for key, count in Counter(keys).items()}
        actions = []
        for call, key in zip(calls, keys, strict=True):
            known, position = self._known[key], positions[key]
            positions[key] += 1
            action = known[position] if position < len(known) else self._match_by_content(call)
            if action and position >= len(known) and call.id:
                known.append(action)
            if action and not action.in_history:
                action.in_history = True
                self._attach_request(action, call)
            actions.append(action)
        return actions

    def _match_by_content(self, call: Call) -> Action | None:
        """Find a call whose id changed, by its name and arguments or by an unrequested tool span."""
        alike = self._not_in_history[signature(call)]
        while alike:
            if not (action := alike.popleft()).in_history:
                return action
        waiting = self._unrequested[call.name]
        while waiting and waiting[0].is_requested:
            waiting.popleft()
        return waiting.popleft() if waiting else None

    def _attach_request(self, action: Action, asked: Call) -> None:
        if not action.is_requested:
            action.is_requested = True
            action.call = _merge_arguments(asked, action.call)
        if asked.id and not self.with_id(asked.id):
            self._known[f"#{asked.id}"].append(action)

    def _request_for(self, call: Call) -> Action | None:
        """Find the open request that a tool's span carried out."""
        for key in _keys(call):
            # A like call that is still open from an earlier reply was most likely never run.
            if waiting := _still_open(self._latest.get(key)) or _still_open(self._open.get(key)):
                return waiting.popleft()
        latest = islice(_still_open(self._latest.get(call.name)), _MOST_COMPARED)
        named = [each for each in latest if each.is_open]
        agreeing = (each for each in named if _arguments_agree(each.call, call))
        return next(agreeing, None) or next((each for each in named if not (each.call.id and call.id)), None)


class UnansweredCalls:
    """The calls of one turn in a history, which the results after it answer."""

    def __init__(self, actions: Sequence[Action], answered: Collection[str] = ()) -> None:
        """`answered` has the ids of the history's results. A call with such an id takes no other."""
        self._answered = answered
        self._queues: dict[str, deque[Action]] = {}
        self.matched: set[Action] = set()
        self.extend(actions)

    def extend(self, actions: Sequence[Action]) -> None:
        for action in actions:
            others = () if action.call.id in self._answered else (f"={action.call.name}", "")
            for key in (f"#{action.call.id}", *others):
                self._queues.setdefault(key, deque()).append(action)

    def has(self, result: Result) -> bool:
        """Whether one of the calls has this result's id."""
        return f"#{result.id}" in self._queues

    def pop_match(self, result: Result) -> Action | None:
        """Remove and return the call that a result answers, by id, by name or by order."""
        keys = (f"#{result.id}", f"={result.name}") if result.id else (f"={result.name}",)
        queue = self._queues.get(next((key for key in keys if key in self._queues), ""))
        while queue:
            if (action := queue.popleft()) not in self.matched:
                self.matched.add(action)
                return action
        return None


def _still_open(actions: deque[Action] | None) -> deque[Action]:
    while actions and not actions[0].is_open:
        actions.popleft()
    return actions or deque()


def signature(call: Call) -> str:
    """Return a key that is equal for two records of one call."""
    return f"={call.name} {json.dumps(parse_recorded(call.arguments) or {}, sort_keys=True, default=str)}"


def _keys(call: Call) -> Iterator[str]:
    """Yield the keys that a call is indexed under: its id, and its name with its arguments."""
    if call.id:
        yield f"#{call.id}"
    yield signature(call)


def _arguments_agree(asked: Call, ran: Call) -> bool:
    wanted, given = as_dict(parse_json_text(asked.arguments)), ran.arguments
    if isinstance(given, dict) and "args" not in given:
        return all(given.get(key, value) == value for key, value in wanted.items())
    values = as_dict(given).get("args", [given])
    return not given or list(wanted.values()) == values


def _merge_arguments(asked: Call, ran: Call) -> Call:
    """Combine the arguments that the model requested with those that the span recorded."""
    wanted, given = parse_json_text(asked.arguments), as_dict(ran.arguments)
    if not wanted:
        return replace(asked, arguments=ran.arguments or wanted)
    return replace(asked, arguments=wanted | given) if as_dict(wanted).keys() & given.keys() else asked
