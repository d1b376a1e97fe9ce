"""Find the spans in an export: OTLP, Tempo, Jaeger, Phoenix, MLflow, an SDK's dump, Langfuse or LangSmith."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from sidewise.formats.readers.traces.conventions import (
    KINDS,
    Attributes,
    Event,
    as_mapping,
    describe,
    untyped,
)
from sidewise.formats.readers.traces.spans import Kind, Span
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_name,
    as_number,
    as_timestamp,
    dicts_in,
    dig,
    first_name,
    parse_json_text,
)

_OTEL_CONTAINERS = (
    *("data", "result", "trace", "traces", "batches", "spans", "child_spans", "children"),
    *("resourceSpans", "scopeSpans", "instrumentationLibrarySpans"),
    *("resource_spans", "scope_spans", "instrumentation_library_spans"),
)
_SPAN_IDS = ("spanId", "spanID", "span_id", "context.span_id", "context.spanId", "spanContext.spanId")
_TRACE_IDS = ("traceId", "traceID", "trace_id", "context.trace_id", "context.traceId", "spanContext.traceId")
_PARENTS = (
    *("parentSpanId", "parentSpanID", "parent_span_id", "parent_id", "parentId"),
    *("parent.span_id", "parentSpanContext.spanId"),
)
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "startTime", "start_time", "timestamp")
_ENDS = ("endTimeUnixNano", "end_time_unix_nano", "endTime", "end_time")
_ATTRIBUTES = ("attributes", "span_attributes", "tags")
_SCOPES = ("scope", "instrumentationLibrary", "instrumentationScope", "instrumentation_scope")
_STATUSES = ("status.code", "status.status_code", "status_code", "statusCode", "status")
_DROPPED = ("droppedAttributesCount", "dropped_attributes_count", "droppedEventsCount")
_ERRORS = ("2", "ERROR", "STATUS_CODE_ERROR", "STATUSCODE.ERROR")
_LATEST_SECOND = 1e11

Logs = dict[str, list[Event]]  # by the id of their span

_LANGFUSE_CONTAINERS = ("data", "traces", "trace", "observations", "children")
_OBSERVATION_TYPES = frozenset(
    {
        "SPAN",
        "EVENT",
        "GENERATION",
        "AGENT",
        "TOOL",
        "CHAIN",
        "RETRIEVER",
        "EVALUATOR",
        "EMBEDDING",
        "GUARDRAIL",
    }
)
_KEYS_OF_A_TRACE = frozenset(
    {"observations", "htmlPath", "html_path", "bookmarked", "projectId", "project_id"}
)
_TOKENS = ("usageDetails.total", "usage_details.total", "usage.total", "totalUsage", "totalTokens")
_COSTS = (
    *("costDetails.total", "cost_details.total", "calculatedTotalCost", "calculated_total_cost"),
    *("totalCost", "total_cost"),
)
WHOLE_TRACE = "(trace)"  # the id of the span that stands for the trace's own record


@dataclass(frozen=True, slots=True)
class _Envelope:
    """The fields that an export states once for all the spans under them."""

    service: str = ""
    release: str = ""
    scope: str = ""
    trace: str = ""
    processes: dict[str, Any] = field(default_factory=dict)


def otel_spans(record: Any, logs: Logs) -> Iterator[Span]:
    for fields, envelope in _walk(record, _Envelope()):
        yield _read_span(fields, envelope, logs)


def otel_logs(record: Any) -> Iterator[tuple[str, Event]]:
    """Yield the log records in which some libraries send a span's messages, with the span's id."""
    for resource in dicts_in(dig(record, "resourceLogs")):
        for scope in dicts_in(resource.get("scopeLogs")):
            for log in dicts_in(scope.get("logRecords")):
                values = as_mapping(log.get("attributes")) | as_mapping(untyped(log.get("body")))
                name = first_name(log.get("eventName"), values.get("event.name"))
                yield as_name(log.get("spanId")), Event(name, values)


def _walk(value: Any, envelope: _Envelope) -> Iterator[tuple[Attributes, _Envelope]]:
    """Yield every span nested in a value, with the fields that it inherits."""
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, envelope)
    elif isinstance(value, dict):
        fields = Attributes(value)
        resource = Attributes(fields.get("resource.attributes", "resource", "resource_attributes"))
        envelope = replace(
            envelope,
            release=resource.name("service.version") or envelope.release,
            service=resource.name("service.name") or fields.name("service_name") or envelope.service,
            scope=fields.name(*(f"{key}.name" for key in _SCOPES), "scope_name") or envelope.scope,
            trace=fields.name(*_TRACE_IDS) or envelope.trace,
            processes=as_dict(value.get("processes")) or envelope.processes,
        )
        if _is_span(fields):
            yield fields, envelope
        for key in _OTEL_CONTAINERS:
            yield from _walk(value.get(key), envelope)


def _is_span(fields: Attributes) -> bool:
    """Whether an object is a span, and not just a table's row with a span id."""
    has_id = fields.name(*_SPAN_IDS) or (fields.name("id") and fields.name(*_TRACE_IDS))
    has_attributes = any(key.partition(".")[0] in _ATTRIBUTES[:2] for key in fields.values)
    return bool(has_id) and (has_attributes or bool(fields.values.keys() & {"operationName", *_STARTS[:2]}))


def _read_span(fields: Attributes, envelope: _Envelope, logs: Logs) -> Span:
    columns = {key[11:]: value for key, value in fields.values.items() if key.startswith("attributes.")}
    attributes = Attributes(as_mapping(fields.get(*_ATTRIBUTES)) | columns)
    for key in [key for key in attributes.values if key.startswith("mlflow.")]:
        attributes.values[key] = _decoded(attributes.values[key])
    if kind := fields.name("span_kind", "spanKind"):  # Phoenix moves it out of the attributes
        attributes.values["phoenix.span.kind"] = kind
    own_id = fields.name(*_SPAN_IDS, "id")
    events = [*map(_read_event, dicts_in(fields.get("events", "span_events", "logs"))), *logs.pop(own_id, ())]
    parents = [each.get("spanID") for each in dicts_in(fields.get("references"))]
    process = fields.get("process") or envelope.processes.get(fields.name("processID"))
    status = fields.name(*_STATUSES) or attributes.name("otel.status_code")
    exceptions = [event.values.get("exception.message") for event in events]
    span = Span(
        trace=envelope.trace,
        id=own_id,
        parent=first_name(fields.name(*_PARENTS), *parents),
        name=fields.name("name", "operationName", "span_name"),
        start=_seconds(fields.get(*_STARTS)),
        end=_seconds(fields.get(*_ENDS)),
        failed=status.upper() in _ERRORS or attributes.get("error") in (True, "true"),
        error=first_name(
            fields.name("status.message", "status.description", "status_message", "statusMessage"),
            attributes.name("otel.status_description", "error.message"),
            *exceptions,
            attributes.name("error.type"),
        ),
        has_lost_attributes=bool(as_number(fields.get(*_DROPPED))),
        service=first_name(dig(process, "serviceName"), envelope.service),
        scope=attributes.name("otel.scope.name", "otel.library.name") or envelope.scope,
    )
    if span.start and not span.end and (microseconds := as_number(fields.name("duration"))):
        span.end = span.start + microseconds / 1e6
    describe(span, attributes, events)
    return span


def _read_event(event: dict[str, Any]) -> Event:
    values = as_mapping(event.get("attributes") or event.get("fields"))
    return Event(
        first_name(event.get("name"), event.get("event_name"), values.get("event"), values.get("event.name")),
        values,
    )


def _seconds(time: Any) -> float | None:
    """Read a time from ISO 8601, seconds and nanoseconds, or a number in any unit."""
    if isinstance(time, list) and len(time) == 2:
        time = (as_number(time[0]) or 0) + (as_number(time[1]) or 0) / 1e9
    number = as_number(time)
    if number is None:
        return as_timestamp(as_name(time))
    while abs(number) >= _LATEST_SECOND:
        number /= 1000
    return number


def langfuse_spans(record: Any, trace: str = "") -> Iterator[Span]:
    if isinstance(record, list):
        for item in record:
            yield from langfuse_spans(item, trace)
    elif isinstance(record, dict):
        fields = Attributes(record)
        trace = fields.name("traceId", "trace_id", "trace.id") or trace
        if _is_observation(fields):
            yield _read_observation(fields, trace)
        elif _is_trace(fields):
            trace = fields.name("id")
            yield _read_trace_record(fields)
        for key in _LANGFUSE_CONTAINERS:
            yield from langfuse_spans(record.get(key), trace)


def _is_observation(fields: Attributes) -> bool:
    has_place = fields.values.keys() & {"startTime", "start_time", "parentObservationId", "traceId"}
    return bool(fields.name("type") in _OBSERVATION_TYPES and fields.name("id") and has_place)


def _is_trace(fields: Attributes) -> bool:
    keys = fields.values.keys()
    if any(_is_observation(Attributes(each)) for each in _first_observations(fields)):
        return bool(fields.name("id"))
    return {"id", "timestamp", "input", "output"} <= keys and bool(keys & _KEYS_OF_A_TRACE)


def _first_observations(fields: Attributes) -> list[Any]:
    listed = fields.get("observations")
    return listed[:1] if isinstance(listed, list) else []


def _read_trace_record(fields: Attributes) -> Span:
    return Span(
        fields.name("id"),
        WHOLE_TRACE,
        name=fields.name("name"),
        kind=Kind.PLUMBING,
        release=fields.name("release", "version"),
        input=_decoded(fields.get("input")),
        output=_decoded(fields.get("output")),
    )


def _read_observation(fields: Attributes, trace: str) -> Span:
    metadata = Attributes(_decoded(fields.get("metadata")))
    span = Span(
        trace,
        fields.name("id"),
        parent=fields.name("parentObservationId", "parent_observation_id") or WHOLE_TRACE,
        name=fields.name("name"),
        start=as_timestamp(fields.get("startTime", "start_time")),
        end=as_timestamp(fields.get("endTime", "end_time")),
        failed=fields.name("level") == "ERROR",
        error=fields.name("statusMessage", "status_message"),
        kind=KINDS.get(fields.name("type").lower(), Kind.UNKNOWN),
        input=_decoded(fields.get("input")),
        output=_decoded(fields.get("output")),
        model=fields.name("model", "providedModelName", "provided_model_name"),
        service=Attributes(metadata.get("resourceAttributes")).name("service.name"),
        release=fields.name("release"),
        scope="langgraph" if metadata.get("langgraph_node") else metadata.name("scope.name"),
        tokens=as_count(fields.get(*_TOKENS)),
        cost=as_number(fields.get(*_COSTS)),
        config=as_mapping(fields.get("modelParameters", "model_parameters")),
    )
    # What came in over OpenTelemetry keeps its attributes, which say more than Langfuse took from them.
    describe(span, Attributes(metadata.get("attributes")))
    return span


def langsmith_spans(record: Any, trace: str = "", parent: str = "") -> Iterator[Span]:
    """Yield a span for each of LangSmith's runs, whether they are listed flat or under their parents."""
    for run in dicts_in(record if isinstance(record, list) else [record]):
        fields = Attributes(run)
        own_id = fields.name("id", "run_id")
        own_trace = fields.name("trace_id") or trace or own_id
        if own_id and fields.name("run_type") and "inputs" in run:
            yield Span(
                own_trace,
                own_id,
                parent=fields.name("parent_run_id") or parent,
                name=fields.name("name"),
                tool=fields.name("name"),
                start=_seconds(run.get("start_time")),
                end=_seconds(run.get("end_time")),
                failed=bool(run.get("error")),
                error=fields.name("error"),
                kind=KINDS.get(fields.name("run_type"), Kind.UNKNOWN),
                input=_without_wrapper(run["inputs"], "input"),
                output=_without_wrapper(run.get("outputs"), "output"),
                model=fields.name(
                    "extra.metadata.ls_model_name", "extra.invocation_params.model", "inputs.model"
                ),
                tokens=as_count(run.get("total_tokens")),
                cost=as_number(run.get("total_cost")),
                config=[fields.get("extra.invocation_params")],
            )
            yield from langsmith_spans(run.get("child_runs"), own_trace, own_id)
        else:
            yield from langsmith_spans(run.get("runs"), trace)


def _without_wrapper(value: Any, key: str) -> Any:
    """Unwrap `{"output": …}`, which LangSmith puts around a value that is not an object."""
    return value[key] if as_dict(value).keys() == {key} else value


def _decoded(value: Any) -> Any:
    """Undo the extra layer of JSON quoting that Langfuse and MLflow add to text."""
    parsed = parse_json_text(value) if isinstance(value, str) and value.startswith('"') else value
    return parsed if isinstance(parsed, str) else value
