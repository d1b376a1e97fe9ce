"""Read OpenTelemetry, MLflow, Langfuse and LangSmith traces. One trace is one run.

`exports` and `conventions` parse spans, `tree` picks those to show, and `timeline` removes what they repeat.
The remaining turns go to a `Conversation`, like any other format's.
"""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from sidewise.content import Facts
from sidewise.formats.decoding import load_json
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.traces.exports import WHOLE_TRACE, Logs, otel_logs, spans_in
from sidewise.formats.readers.traces.matching import Action
from sidewise.formats.readers.traces.spans import (
    Kind,
    Span,
    is_blank,
    result_in,
    stated_answer,
    stated_request,
)
from sidewise.formats.readers.traces.timeline import Timeline, Turn
from sidewise.formats.readers.traces.tree import Tree, build_tree
from sidewise.formats.report import Hidden
from sidewise.formats.sources import JSON_SUFFIXES, Source
from sidewise.formats.steps.conversations import Conversation, system_name
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_text,
    paragraphs,
    parse_json_text,
    total,
)

_FIRST_ROWS = 100
_PRINTED_SUFFIXES = JSON_SUFFIXES | {".txt", ".log", ".out"}
_PRINTED_SPAN = re.compile(r'\{\r?\n +"name": .*\n +"context": \{\s+"trace_id"')
_PRINTED_RECORD = re.compile(rf'{_PRINTED_SPAN.pattern}|\{{\r?\n +"body": ')  # or a log's, which is reported
_PRINTED_END = re.compile(r"\n\}")

# As the name of an instrumentation has them. One that builds on another comes before it.
_FRAMEWORKS = {
    **{name: name for name in ("smolagents", "crewai", "autogen", "agno", "strands", "beeai", "haystack")},
    **{name: name for name in ("dspy", "mastra", "koog", "langgraph", "langchain")},
    **dict.fromkeys(("google-adk", "gcp-vertex-agent"), "google-adk"),
    **dict.fromkeys(("llama-index", "llamaindex"), "llamaindex"),
    **{name: name for name in ("openai-agents", "pydantic-ai", "semantic-kernel", "claude-agent-sdk")},
    "agent-framework": "microsoft-agent-framework",
}
_NO_ACTIVITY = "a trace in which no model or tool was called"
_NO_OBSERVATIONS = "a trace that was exported without its observations, which hold the steps"
_NO_CONTENT = "a trace that was recorded without its messages. Turn on content capture where it is made"
_NO_ARGUMENTS = "some calls to a tool were recorded without their arguments, and are shown with none."
_NO_RESULT = "some calls have no recorded result, though the run went on."
_NO_PROMPT = "a trace does not record what was asked, so its scenario is named after its id."
_CONTINUED = "a trace continues a conversation. Its prompt is the latest request, without the turns before."

_STRUCTURED_REPLY = "final_result"  # Pydantic AI asks for an answer in the form of a call, which never runs
_ACCEPTED = "Final result processed."
_ANSWER_TOOL = "final_output"


def recognises(source: Source) -> bool:
    if source.document is not None:
        return bool(spans_in(_first_rows(source.document), {})[1])
    is_text = source.explicit or source.path.suffix.lower() in _PRINTED_SUFFIXES
    return is_text and bool(_PRINTED_SPAN.search(source.head))


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, "traces", partial(runs_in, seen={}))


def runs_in(source: Source, seen: dict[str, int] | None = None) -> Iterator[Run]:
    """Yield a run for each trace. `seen` has a digest of each trace's spans in earlier files."""
    seen = {} if seen is None else seen
    for (name, trace), (row, spans) in _traces(source).items():
        digest = hash(frozenset(spans))
        if trace and seen.setdefault(trace, digest) != digest:
            source.warn("part of a trace is in another file, and is read apart. Join the files.")
        yield from _read_trace(list(spans.values()), name, row)


def _traces(source: Source) -> dict[tuple[str, str], tuple[Source, dict[str, Span]]]:
    """Group spans by format and trace id, each group with the row on which it starts."""
    records = list(_printed_records(source) if source.document is None else source.records())
    logs: Logs = defaultdict(list)
    for _, record in records:
        for span_id, event in otel_logs(record):
            logs[span_id].append(event)
    traces: dict[tuple[str, str], tuple[Source, dict[str, Span]]] = {}
    for row, record in records:
        name, found = spans_in(record, logs)
        if not found and not any(otel_logs(record)):
            source.workspace.leave_out(
                f"{source.name}, row {row.row}", "a row among traces that holds no span"
            )
        for span in found:
            _, spans = traces.setdefault((name, span.trace), (row, {}))
            # An export may list a span twice, once without its content.
            source.hide(Hidden.REPEAT, span.id in spans)
            if span.id not in spans or span.has_content:
                spans[span.id] = span
    source.hide(Hidden.BOOKKEEPING, sum(map(len, logs.values())))
    return traces


def _first_rows(value: Any) -> Any:
    """Cut each list short, so that recognising a large file is quick."""
    if isinstance(value, dict):
        return {key: _first_rows(inner) for key, inner in value.items()}
    return value[:_FIRST_ROWS] if isinstance(value, list) else value


def _printed_records(source: Source) -> Iterator[tuple[Source, Any]]:
    """Yield the console exporter's spans from among the program's other output."""
    text = source.text()
    row, at = 1, 0
    while start := _PRINTED_RECORD.search(text, at):
        row += text.count("\n", at, start.start())
        if not (end := _PRINTED_END.search(text, start.end())):
            raise source.at(row).error("it ends in the middle of a span")
        at = end.end()
        yield source.at(row), load_json(text[start.start() : at], source.name, row)
        row += text.count("\n", start.start(), at)


def _read_trace(spans: Sequence[Span], name: str, source: Source) -> Iterator[Run]:
    tree, chat, trace = build_tree(spans, source.workspace), Conversation(source), spans[0].trace
    timeline = _read_timeline(tree, source)
    acts = [span for span in tree.shown if span.kind in (Kind.MODEL, Kind.TOOL)]
    is_agents = acts or any(span.agent for span in spans)
    if not (is_agents and (timeline.task or any(span.has_content for span in acts)) and timeline.turns):
        is_bare = all(span.id == WHOLE_TRACE for span in spans)
        why = _NO_OBSERVATIONS if is_bare else _NO_CONTENT if is_agents else _NO_ACTIVITY
        source.workspace.leave_out(f"{source.name} (trace {trace[:8]})", why)
        return
    if not (timeline.task or timeline.pictures):
        source.warn(_NO_PROMPT)
    if timeline.earlier_turns:
        source.warn(_CONTINUED)
    _add_timeline(timeline, chat)
    answer = next(filter(None, map(stated_answer, tree.open_until_the_end(tree.outer))), "")
    if answer and not timeline.ends_with(answer):
        chat.answer = answer
    chat.name_model(*(span.model for span in spans if span.kind is not Kind.EVALUATION and span.agent))
    framework, agent = _framework(spans), as_name(*(each.agent for each in tree.outer))
    service = as_name(*(span.service for span in tree.shown))
    scaffold = as_name("" if service.startswith("unknown") else service, framework, agent)
    settings = as_settings({"release": as_name(*(span.release for span in spans)), "framework": framework})
    for config in next((as_list(span.config) for span in acts if span.kind is Kind.MODEL), []):
        settings |= model_settings(config)
    # A failure that was retried is no crash.
    shown = set(acts)
    around = [span for span in (*tree.roots, *tree.outer[:1]) if span not in shown]
    last = tree.open_until_the_end(around) + acts[-1:]
    times = [time for span in spans for time in (span.start, span.end) if time]
    run = chat.to_run(
        name,
        "" if chat.task or chat.first_screenshot else f"trace-{trace[:32] or source.path.stem}",
        scaffold,
        system=system_name(scaffold, next(iter(chat.models), "")),
        settings=settings,
        setup=", ".join(filter(None, (agent if agent != scaffold else "", _digest(timeline.instructions)))),
        trial=trace,
        crashed=any(span.failed and span.kind is not Kind.TOOL for span in last),
        facts=Facts(
            cost=total(*(span.cost for span in tree.billed)) or None,
            tokens=as_count(*(span.tokens for span in tree.billed)),
            seconds=round(max(times) - min(times), 3) if times else None,
        ),
        aliases=[framework, agent, *{span.model for span in spans}],
        config=[span.config for span in spans],
    )
    run.counts["span"] = sum(span.start is not None for span in spans)
    yield run


def _read_timeline(tree: Tree, source: Source) -> Timeline:
    timeline = Timeline(source, stated_request(tree.outer))
    if any(span.replies for span in tree.shown if span.kind is Kind.MODEL):
        return timeline.add_spans(tree.shown)
    # Only the agent as a whole was recorded. Its calls come first, so that the tools' spans find them.
    whole = next((span.replies for span in tree.open_until_the_end(tree.outer) if span.replies), [])
    last_call = max((at for at, message in enumerate(whole) if message.calls), default=-1)
    timeline.add_output([replace(message, results=[]) for message in whole[: last_call + 1]])
    timeline.add_spans(tree.shown).add_output(whole)
    return timeline


def _framework(spans: Sequence[Span]) -> str:
    """Name the agent's framework from the libraries that recorded its spans."""
    scopes = re.sub(r"[._]", "-", " ".join({span.scope.lower() for span in spans}))
    known = next((name for word, name in _FRAMEWORKS.items() if word in scopes), "")
    return known or ("vercel-ai" if "ai" in scopes.split() else "")


def _digest(instructions: str) -> str:
    """Identify a system prompt by its letters, so that a date in it makes no difference."""
    words = "".join(filter(str.isalpha, instructions))
    return f"system prompt {hashlib.sha256(words.encode()).hexdigest()[:6]}" if words else ""


def _add_timeline(timeline: Timeline, chat: Conversation) -> None:
    """Add a timeline's task and turns to the conversation."""
    turns = [turn for turn in timeline.turns if turn.role == "agent"]
    if any(action.is_open for turn in turns[:-1] for action in turn.actions):
        chat.source.warn(_NO_RESULT)
    unrequested = (action.span for turn in turns for action in turn.actions if not action.is_requested)
    if any(span and is_blank(span.input) and span.input not in ("{}", {}) for span in unrequested):
        chat.source.warn(_NO_ARGUMENTS)
    chat.name_model(*timeline.models)
    if timeline.task or timeline.pictures:
        chat.user([timeline.task, *timeline.pictures])
    chat.has_begun = True
    for turn in timeline.turns:
        chat.time = turn.time
        if turn.role == "agent":
            _add_agent_turn(turn, chat)
        elif turn.role == "user":
            chat.user(turn.content)
        elif turn.role == "environment":
            parts = [
                {"type": "text", "text": part} if isinstance(part, str) else part for part in turn.content
            ]
            has_parts = not all(isinstance(part, str) for part in turn.content)
            chat.notice(parts if has_parts else paragraphs(*turn.content), failed=turn.failed)
        elif turn.role == "item":
            add_message(chat, turn.content[0])
        else:
            _add_other_span(turn.content[0], chat)


def _add_agent_turn(turn: Turn, chat: Conversation) -> None:
    actions, content, reply = [], list(turn.content), turn.reply
    for action in turn.actions:
        if action.call.name == _STRUCTURED_REPLY and not action.span:
            content.append(as_text(action.call.arguments))
            verdict = as_text(action.result.content) if action.result else ""
            chat.hide(Hidden.FRAMING, verdict == _ACCEPTED)
            reply = paragraphs(reply, "" if verdict == _ACCEPTED else verdict)
        else:
            actions.append(action)
    if not (actions or any(content) or turn.reasoning or reply):
        chat.hide(Hidden.BOOKKEEPING)
        return
    # Ids in a trace may be missing or repeated.
    calls = [replace(action.call, id=str(chat.calls + at)) for at, action in enumerate(actions)]
    chat.agent(content, calls, [turn.reasoning], joins=True)
    for action, call in zip(actions, calls, strict=True):
        _add_result(action, call.id, chat)
        if call.name == _ANSWER_TOOL:
            chat.answer = as_text(as_dict(parse_json_text(call.arguments)).get("answer"))
    if reply:
        chat.reply(reply)


def _add_result(action: Action, call: str, chat: Conversation) -> None:
    span, shown = action.span, action.result
    if not (span or shown):
        return
    recorded = span.output if span else None
    content, failed = result_in(shown.content if shown and is_blank(recorded) else recorded, action.call.name)
    chat.result(call, content, failed=failed or bool(span and span.failed) or bool(shown and shown.failed))
    if span and span.failed and span.error not in as_text(content):
        chat.result(call, span.error)
    if span:
        _add_subagent(span, call, chat)


def _add_subagent(span: Span, call: str, chat: Conversation) -> None:
    if span.inside:
        subagent = chat.subagent(call)
        _add_timeline(Timeline(chat.source).add_spans(span.inside), subagent)


def _add_other_span(span: Span, chat: Conversation) -> None:
    if span.kind is Kind.RETRIEVAL:
        found = span.output if isinstance(span.output, list) else [span.output]
        text = paragraphs(f"Looked up: {as_text(span.input)}", *map(as_text, found), span.error)
        chat.notice(text, failed=span.failed)
    else:
        given, gave = parse_json_text(span.input), parse_json_text(span.output)
        fields = {"input": given, "output": gave, "error": span.error}
        recorded = {key: each for key, each in fields.items() if each not in (None, "")}
        chat.unknown({"type": "span", "name": span.name, **recorded})
    _add_subagent(span, "", chat)
