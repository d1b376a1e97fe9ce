"""Read OpenTelemetry, MLflow, Langfuse and LangSmith traces. One trace is one run.

`exports` and `conventions` parse spans, `tree` picks those to show, and `timeline` removes what they repeat.
The remaining turns go to a `Conversation`, like any other format's.
"""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.decoding import load_json
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.traces.exports import (
    WHOLE_TRACE,
    Logs,
    langfuse_spans,
    langsmith_spans,
    otel_logs,
    otel_spans,
)
from sidewise.formats.readers.traces.matching import Action
from sidewise.formats.readers.traces.payloads import REDACTED, Message, is_cut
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
    as_text,
    first_name,
    paragraphs,
    parse_json_text,
    total,
)

OTEL, LANGFUSE, LANGSMITH = "OpenTelemetry traces", "Langfuse traces", "LangSmith traces"
_FIRST_ROWS = 100
_PRINTED_SUFFIXES = JSON_SUFFIXES | {".txt", ".log", ".out"}
_PRINTED_SPAN = re.compile(r'\{\r?\n +"name": .*\n +"context": \{\s+"trace_id"')
_PRINTED_RECORD = re.compile(rf'{_PRINTED_SPAN.pattern}|\{{\r?\n +"body": ')  # or a log's, which is reported
_PRINTED_END = re.compile(r"\n\}")

_Records = list[tuple[int | None, Any]]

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

_STRUCTURED_REPLY = "final_result"  # Pydantic AI asks for an answer in the form of a call, which never runs
_ACCEPTED = "Final result processed."
_ANSWER_TOOL = "final_output"

_NO_REPLY = "some calls to a model were recorded without their content, so steps may be missing."
_NO_ARGUMENTS = "some calls to a tool were recorded without their arguments, and are shown with none."
_NO_RESULT = "some calls have no recorded result, though the run went on."
_CUT = (
    "some spans were cut short as they were recorded, so steps may be missing or shown as raw JSON. "
    "Raise OpenTelemetry’s limits on the number and the length of attributes."
)
_REDACTED = "some messages were redacted as they were recorded."


def recognises(source: Source) -> bool:
    if source.document is None:
        return _is_printed(source)
    first = _first_rows(source.document)
    return any(langfuse_spans(first)) or any(langsmith_spans(first)) or any(otel_spans(first, {}))


def read(sources: Sequence[Source], intake: Intake) -> None:
    seen: dict[str, int] = {}
    intake.add_runs(sources, "traces", lambda source, intake: runs_in(source, intake, seen))


def runs_in(source: Source, intake: Intake, seen: dict[str, int] | None = None) -> Iterator[Run]:
    """Yield a run for each trace. `seen` has a digest of each trace's spans in earlier files."""
    seen = {} if seen is None else seen
    records = list(_printed_records(source) if source.document is None else source.records())
    for (name, trace), (row, spans) in _traces(records, source, intake).items():
        digest = hash(frozenset(spans))
        if trace and seen.setdefault(trace, digest) != digest:
            intake.warn(source.name, "part of a trace is in another file, and is read apart. Join the files.")
        if run := read_trace(list(spans.values()), name, source, row, intake):
            yield run


def _traces(
    records: _Records, source: Source, intake: Intake
) -> dict[tuple[str, str], tuple[int | None, dict[str, Span]]]:
    """Group spans by format and trace id, each group with the row on which it starts."""
    logs: Logs = defaultdict(list)
    for _, record in records:
        for span_id, event in otel_logs(record):
            logs[span_id].append(event)
    traces: dict[tuple[str, str], tuple[int | None, dict[str, Span]]] = {}
    for row, record in records:
        found = [(LANGFUSE, span) for span in langfuse_spans(record)]
        found = found or [(LANGSMITH, span) for span in langsmith_spans(record)]
        found = found or [(OTEL, span) for span in otel_spans(record, logs)]
        if not found and not any(otel_logs(record)):
            intake.leave_out(f"{source.name}, row {row}", "a row among traces that holds no span")
        for name, span in found:
            _, spans = traces.setdefault((name, span.trace), (row, {}))
            # An export may list a span twice, once without its content.
            intake.hide(Hidden.REPEAT, span.id in spans)
            if span.id not in spans or span.has_content:
                spans[span.id] = span
    intake.hide(Hidden.BOOKKEEPING, sum(map(len, logs.values())))
    return traces


def _first_rows(value: Any) -> Any:
    """Cut each list short, so that recognising a large file is quick."""
    if isinstance(value, dict):
        return {key: _first_rows(inner) for key, inner in value.items()}
    return value[:_FIRST_ROWS] if isinstance(value, list) else value


def _is_printed(source: Source) -> bool:
    """Whether the file holds spans printed by the console exporter."""
    is_text = source.explicit or source.path.suffix.lower() in _PRINTED_SUFFIXES
    return is_text and bool(_PRINTED_SPAN.search(source.head))


def _printed_records(source: Source) -> Iterator[tuple[int, Any]]:
    """Yield the console exporter's spans from among the program's other output."""
    text = source.text()
    row, at = 1, 0
    while start := _PRINTED_RECORD.search(text, at):
        row += text.count("\n", at, start.start())
        end = _PRINTED_END.search(text, start.end())
        if not end:
            raise InputError("it ends in the middle of a span", file=source.name, row=row)
        at = end.end()
        yield row, load_json(text[start.start() : at], source.name, row=row)
        row += text.count("\n", start.start(), at)


def read_trace(
    spans: Sequence[Span], name: str, source: Source, row: int | None, intake: Intake
) -> Run | None:
    tree = build_tree(spans, intake)
    chat = Conversation(intake, source, row)
    timeline = _read_timeline(tree, chat)
    acts = [span for span in tree.shown if span.kind in (Kind.MODEL, Kind.TOOL)]
    is_agents = acts or any(span.agent for span in spans)
    if not (is_agents and (timeline.task or any(span.has_content for span in acts)) and timeline.turns):
        intake.leave_out(f"{source.name} (trace {spans[0].trace[:8]})", _why_empty(spans, bool(is_agents)))
        return None
    _warn_of_prompt(timeline, chat)
    add_timeline(timeline, chat)
    answer = next(filter(None, map(stated_answer, _answer_spans(tree))), "")
    if answer and not timeline.ends_with(answer):
        chat.answer = answer
    chat.name_model(*(span.model for span in spans if span.kind is not Kind.EVALUATION and span.agent))
    framework, service, agent = (
        _framework(spans),
        _service(tree),
        first_name(*(each.agent for each in tree.outer)),
    )
    scaffold = service or framework or agent
    run = chat.to_run(
        name,
        "" if chat.task or chat.first_screenshot else f"trace-{spans[0].trace[:32] or source.path.stem}",
        scaffold,
        system=system_name(scaffold, next(iter(chat.models), "")),
        settings=_settings(spans, acts, framework),
        setup=", ".join(filter(None, (agent if agent != scaffold else "", _digest(timeline.instructions)))),
        trial=spans[0].trace,
        crashed=_has_crashed(tree, acts),
        facts=_facts(spans, tree),
        aliases=[framework, agent, *{span.model for span in spans}],
        config=[span.config for span in spans],
    )
    run.counts["span"] = sum(span.start is not None for span in spans)
    return run


def _settings(spans: Sequence[Span], acts: Sequence[Span], framework: str) -> dict[str, str]:
    """Return the application's release and framework, and the settings of its first model call."""
    settings = as_settings({"release": first_name(*(span.release for span in spans)), "framework": framework})
    for config in next((as_list(span.config) for span in acts if span.kind is Kind.MODEL), []):
        settings |= model_settings(config)
    return settings


def _has_crashed(tree: Tree, acts: Sequence[Span]) -> bool:
    """Whether the run ended on a failed span. A failure that was retried is no crash."""
    shown = set(acts)
    around = _open_until_the_end([span for span in (*tree.roots, *tree.outer[:1]) if span not in shown], tree)
    return any(span.failed for span in (*around, *acts[-1:]) if span.kind is not Kind.TOOL)


def _why_empty(spans: Sequence[Span], is_agents: bool) -> str:
    if all(span.id == WHOLE_TRACE for span in spans):
        return _NO_OBSERVATIONS
    return _NO_CONTENT if is_agents else _NO_ACTIVITY


def _read_timeline(tree: Tree, chat: Conversation) -> Timeline:
    timeline = Timeline(chat.intake, stated_request(tree.outer))
    if any(span.replies for span in tree.shown if span.kind is Kind.MODEL):
        return add_spans(timeline, tree.shown, chat)
    # Only the agent as a whole was recorded. Its calls come first, so that the tools' spans find them.
    whole = next((span.replies for span in _answer_spans(tree) if span.replies), [])
    last_call = max((at for at, message in enumerate(whole) if message.calls), default=-1)
    timeline.add_output([replace(message, results=[]) for message in whole[: last_call + 1]])
    add_spans(timeline, tree.shown, chat).add_output(whole)
    return timeline


def _answer_spans(tree: Tree) -> list[Span]:
    """List the enclosing spans that may hold the final answer, outermost first."""
    return _open_until_the_end(tree.outer, tree)


def _open_until_the_end(spans: Sequence[Span], tree: Tree) -> list[Span]:
    last = max((span.start or 0 for span in tree.shown), default=0)
    is_only_root = len(tree.roots) == 1  # which holds all the others, whatever its clock says
    return [
        span
        for span in spans
        if span.end is None or span.end >= last or (is_only_root and span in tree.roots)
    ]


def _warn_of_prompt(timeline: Timeline, chat: Conversation) -> None:
    gaps = {
        "a trace does not record what was asked, so its scenario is named after its id.": not (
            timeline.task or timeline.pictures
        ),
        "a trace continues a conversation. Its prompt is the latest request, without the turns before.": (
            timeline.earlier_turns
        ),
    }
    for problem, applies in gaps.items():
        if applies:
            chat.intake.warn(chat.source.name, problem)


def _framework(spans: Sequence[Span]) -> str:
    """Name the agent's framework from the libraries that recorded its spans."""
    scopes = re.sub(r"[._]", "-", " ".join({span.scope.lower() for span in spans}))
    known = next((name for word, name in _FRAMEWORKS.items() if word in scopes), "")
    return known or ("vercel-ai" if "ai" in scopes.split() else "")


def _service(tree: Tree) -> str:
    service = first_name(*(span.service for span in tree.shown))
    return "" if service.startswith("unknown") else service


def _digest(instructions: str) -> str:
    """Identify a system prompt by its letters, so that a date in it makes no difference."""
    words = "".join(filter(str.isalpha, instructions))
    return f"system prompt {hashlib.sha256(words.encode()).hexdigest()[:6]}" if words else ""


def _facts(spans: Sequence[Span], tree: Tree) -> Facts:
    times = [time for span in spans for time in (span.start, span.end) if time]
    return Facts(
        cost=total(*(span.cost for span in tree.billed)) or None,
        tokens=as_count(*(span.tokens for span in tree.billed)),
        seconds=round(max(times) - min(times), 3) if times else None,
    )


def add_spans(timeline: Timeline, spans: Sequence[Span], chat: Conversation) -> Timeline:
    """Add spans to a timeline, and warn of what they failed to record."""
    for span in spans:
        _warn(gaps_in_span(span), chat)
        if span.kind is Kind.MODEL:
            chat.name_model(span.model)
            sent, replies = span.sent, span.replies  # each reading parses the whole history
            timeline.add_model_call(span, sent, replies)
            _warn(gaps_in_model_call(span, sent, replies), chat)
        else:
            timeline.add_span(span)
    return timeline


def add_timeline(timeline: Timeline, chat: Conversation) -> None:
    """Add a timeline's task and turns to the conversation."""
    _warn(gaps_in_timeline(timeline), chat)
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
            has_parts = not all(isinstance(part, str) for part in turn.content)
            chat.notice(_as_parts(turn) if has_parts else paragraphs(*turn.content), failed=turn.failed)
        elif turn.role == "item":
            add_message(chat, turn.content[0])
        else:
            _add_other_span(turn.content[0], chat)


def _warn(gaps: Iterable[str], chat: Conversation) -> None:
    for gap in gaps:
        chat.intake.warn(chat.source.name, gap)


def _as_parts(turn: Turn) -> list[object]:
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in turn.content]


def _add_agent_turn(turn: Turn, chat: Conversation) -> None:
    actions, content, reply = [], list(turn.content), turn.reply
    for action in turn.actions:
        if action.call.name == _STRUCTURED_REPLY and not action.span:
            content.append(as_text(action.call.arguments))
            verdict = as_text(action.result.content) if action.result else ""
            chat.intake.hide(Hidden.FRAMING, verdict == _ACCEPTED)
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
        add_timeline(add_spans(Timeline(chat.intake), span.inside, subagent), subagent)


def _add_other_span(span: Span, chat: Conversation) -> None:
    if span.kind is Kind.RETRIEVAL:
        found = span.output if isinstance(span.output, list) else [span.output]
        text = paragraphs(f"Looked up: {as_text(span.input)}", *map(as_text, found), span.error)
        chat.notice(text, failed=span.failed)
    else:
        fields = {
            "input": parse_json_text(span.input),
            "output": parse_json_text(span.output),
            "error": span.error,
        }
        chat.unknown(
            {"type": "span", "name": span.name}
            | {key: each for key, each in fields.items() if each not in (None, "")}
        )
    _add_subagent(span, "", chat)


def gaps_in_span(span: Span) -> Iterator[str]:
    """Yield a warning if the span was cut short."""
    if span.has_lost_attributes or (span.kind is Kind.MODEL and (is_cut(span.input) or is_cut(span.output))):
        yield _CUT


def gaps_in_model_call(span: Span, sent: Sequence[Message], replies: Sequence[Message]) -> Iterator[str]:
    """Yield warnings for a missing reply or redacted messages."""
    if not (replies or span.failed):
        yield _NO_REPLY
    if any(map(_is_redacted, [*sent, *replies])):
        yield _REDACTED


def gaps_in_timeline(timeline: Timeline) -> Iterator[str]:
    """Yield warnings for calls that lack a result or arguments."""
    turns = [turn for turn in timeline.turns if turn.role == "agent"]
    if any(action.is_open for turn in turns[:-1] for action in turn.actions):
        yield _NO_RESULT
    unrequested = (action.span for turn in turns for action in turn.actions if not action.is_requested)
    if any(span and is_blank(span.input) and span.input not in ("{}", {}) for span in unrequested):
        yield _NO_ARGUMENTS


def _is_redacted(message: Message) -> bool:
    return message.text in REDACTED or any(result.content in REDACTED for result in message.results)
