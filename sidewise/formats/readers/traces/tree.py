"""Choose the spans of a trace to show: each model or tool call once, in order of time."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from sidewise.formats.readers.traces.spans import Kind, Span, arguments_in, is_blank
from sidewise.formats.report import Hidden, Report
from sidewise.formats.values import as_dict, as_text

_LIBRARY_SPAN = re.compile(
    r"Runnable|Channel(?:Write|Read)|__start__|Branch\b|\w*(?:Prompt(?:Template)?|Parser)\Z|_write\Z"
    r"|should_continue\Z|tools_condition\Z"
)

_MAX_RUNNING_TOOLS = 16  # tools that a subagent's span is compared with


@dataclass(slots=True)
class Tree:
    roots: list[Span]
    outer: list[Span]  # those around the run, outermost first: they know its request and its answer
    shown: list[Span]
    billed: list[Span]  # each model call once

    def open_until_the_end(self, spans: Sequence[Span]) -> list[Span]:
        last = max((span.start or 0 for span in self.shown), default=0)
        only_root = self.roots if len(self.roots) == 1 else []  # it holds all, whatever its clock says
        return [span for span in spans if span.end is None or span.end >= last or span in only_root]


@dataclass(frozen=True, slots=True)
class _Place:
    shown: list[Span]
    tool: Span | None = None
    is_evaluation: bool = False
    caller: Span | None = None  # the model span that the spans here are a part of


def build_tree(spans: Sequence[Span], report: Report) -> Tree:
    children = _children(spans)
    ordered = _top_down(children)
    _find_tools(ordered)
    _keep_fuller_records(ordered, children)
    holds_reply: set[Span] = set()
    holds_action: set[Span] = set()
    handovers: set[Span] = set()
    for span in reversed(ordered):
        for child in children[span]:
            if child in holds_action or child.kind in (Kind.MODEL, Kind.TOOL):
                holds_action.add(span)
            if child.kind is not Kind.TOOL and (child in holds_reply or _has_reply(child)):
                holds_reply.add(span)
        if span in holds_reply and _hands_over(span, children[span]):
            handovers.add(span)
    tree = Tree(children[None], [], [], [])
    places = dict.fromkeys(tree.roots, _Place(tree.shown))
    for span in ordered:
        place, caller = places[span], places[span].caller
        if place.is_evaluation or span.kind is Kind.EVALUATION:
            report.hide(Hidden.PLUMBING)
            place = _Place(place.shown, is_evaluation=True)
        elif span.kind is Kind.MODEL:
            is_wrapper = span in holds_reply and span not in handovers
            if is_wrapper or (caller and not _has_reply(span) and caller not in holds_reply):
                report.hide(Hidden.REPEAT)
                tree.outer += [] if place.tool or caller else [span]
            else:
                _inherit(span, caller)
                place.shown.append(span)
                tree.billed.append(span)
            place = replace(place, caller=None if span in handovers else span)
        elif span.kind is Kind.TOOL and place.tool and _is_same_call(span, place.tool):
            report.hide(Hidden.REPEAT)
            _complete(place.tool, span)
        elif span.kind is Kind.TOOL:
            place.shown.append(span)
            place = _Place(span.inside, span)
        elif not place.tool and span not in holds_action and _may_be_an_action(span, children):
            place.shown.append(span)
            place = _Place(span.inside, span, caller=caller) if span.kind is Kind.RETRIEVAL else place
        else:
            report.hide(Hidden.PLUMBING)
            is_around = span in holds_action or span.agent or not span.parent
            tree.outer += [span] if is_around and not place.tool else []
        places |= dict.fromkeys(children[span], place)
    for shown in (tree.shown, *(span.inside for span in ordered)):
        if all(span.start is not None for span in shown):
            shown.sort(key=attrgetter("interval"))
    tree.shown = _nest_subagent_spans(tree.shown)
    return tree


def _children(spans: Sequence[Span]) -> dict[Span | None, list[Span]]:
    """Map each span to its children, and None to the roots."""
    by_id = {span.id: span for span in spans}
    parents = {span: by_id.get(span.parent) for span in spans}
    visited: dict[Span, Span] = {}
    for first in spans:  # a loop of parents is cut, so that all of it hangs from a root
        span: Span | None = first
        while span and span not in visited:
            visited[span] = first
            span = parents[span]
        if span and visited[span] is first:
            parents[span] = None
    children = defaultdict(list)
    for each in sorted(spans, key=attrgetter("interval")):
        children[parents[each]].append(each)
    return children


def _top_down(children: dict[Span | None, list[Span]]) -> list[Span]:
    ordered, waiting = [], children[None][::-1]
    while waiting:
        ordered.append(waiting.pop())
        waiting += children[ordered[-1]][::-1]
    return ordered


def _find_tools(spans: Sequence[Span]) -> None:
    """Mark a span of no kind as a tool's if a model called a tool of its name."""
    replies = [reply for span in spans if span.kind is Kind.MODEL for reply in span.replies]
    called = {call.name for reply in replies for call in reply.calls}
    called -= {span.tool for span in spans if span.kind is Kind.TOOL}
    for span in spans[1:]:
        if span.kind in (Kind.UNKNOWN, Kind.PLUMBING, Kind.RETRIEVAL) and span.tool in called:
            span.kind = Kind.TOOL


def _hands_over(span: Span, children: Sequence[Span]) -> bool:
    """Whether a model's span contains the work of an agent that it handed over to."""
    has_calls = span.kind is Kind.MODEL and any(reply.calls for reply in span.replies)
    return has_calls and not any(child.kind is Kind.MODEL for child in children)


def _keep_fuller_records(spans: Sequence[Span], children: dict[Span | None, list[Span]]) -> None:
    """Of two nested spans of one model call, blank the inner if it has fewer messages."""
    for span in filter(_has_reply, spans):
        inner = [child for child in children[span] if child.kind is Kind.MODEL]
        if len(inner) == 1 and len(inner[0].sent) < len(span.sent):
            inner[0].output = None


def _has_reply(span: Span) -> bool:
    return span.kind is Kind.MODEL and not is_blank(span.output)


def _is_same_call(span: Span, outer: Span) -> bool:
    """Whether nested tool spans record one call, as a framework and an MCP client both do."""
    if span.call_id and outer.call_id:
        return span.call_id == outer.call_id
    ours, theirs = arguments_in(span.input), arguments_in(outer.input)  # either may be incomplete
    if isinstance(ours, dict) and isinstance(theirs, dict):
        conflict = any(as_text(ours[key]) != as_text(theirs[key]) for key in ours.keys() & theirs.keys())
    else:
        conflict = all(isinstance(each, str) and each for each in (ours, theirs)) and ours != theirs
    is_only_work = not any(each.kind is Kind.MODEL for each in outer.inside[:1])
    return is_only_work and span.tool == outer.tool and not conflict


def _may_be_an_action(span: Span, children: dict[Span | None, list[Span]]) -> bool:
    if span.kind is Kind.RETRIEVAL:
        return span.has_content
    is_libraries = span.scope == "langgraph" or _LIBRARY_SPAN.match(span.name[:100])
    is_leaf = not any(child.has_content for child in children[span])
    return span.kind is Kind.UNKNOWN and span.has_content and is_leaf and not is_libraries


def _inherit(span: Span, outer: Span | None) -> None:
    """Fill in a model span's missing input and usage from the span around it."""
    if outer:
        span.model = outer.model or span.model
        if is_blank(span.input):
            span.input, outer.input = outer.input, None
        if not (span.tokens or span.cost):
            span.tokens, span.cost, outer.tokens, outer.cost = outer.tokens, outer.cost, None, None


def _complete(span: Span, inner: Span) -> None:
    """Fill in a tool span's missing input, output and error from the span inside it."""
    span.input = inner.input if is_blank(span.input) else span.input
    span.output = inner.output if is_blank(span.output) else span.output
    span.failed |= inner.failed
    span.error = span.error or inner.error


def _nest_subagent_spans(shown: Sequence[Span]) -> list[Span]:
    """Attach subagent spans to the tool call that started them, matching by time and prompt."""
    kept: list[Span] = []
    tools: deque[tuple[Span, set[str]]] = deque(maxlen=_MAX_RUNNING_TOOLS)
    parents: dict[str, Span] = {}  # by the id of the subagent's span
    for span in shown:
        running = [(tool, texts) for tool, texts in tools if _is_during(span, tool)]
        if running and span.kind is Kind.MODEL:
            prompt = next((message.text for message in span.sent if message.role == "user"), "")
            if callers := [tool for tool, texts in running if prompt and prompt in texts]:
                parents[span.parent] = callers[-1]
        if (parent_tool := parents.get(span.parent)) and _is_during(span, parent_tool):
            parent_tool.inside.append(span)
            continue
        kept.append(span)
        if span.kind is Kind.TOOL:
            given = arguments_in(span.input)
            texts = {each.strip() for each in (given, *as_dict(given).values()) if isinstance(each, str)}
            tools.append((span, texts))
    return kept


def _is_during(span: Span, outer: Span) -> bool:
    (start, end), (opened, closed) = span.interval, outer.interval
    return opened <= start < closed and end <= closed
