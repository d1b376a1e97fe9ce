"""Find the spans in an export: OTLP, Tempo, Jaeger, Phoenix, MLflow, an SDK's dump, Langfuse or LangSmith."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from sidewise.formats.readers.traces.conventions import KINDS, Event, as_mapping, describe, untyped
from sidewise.formats.readers.traces.spans import Kind, Span
from sidewise.formats.values import (
    Fields,
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    as_timestamp,
    objects_in,
    parse_json_text,
)

OTEL, LANGFUSE, LANGSMITH = "OpenTelemetry traces", "Langfuse traces", "LangSmith traces"
WHOLE_TRACE = "(trace)"  # the id of the span that stands for the trace's own record
Logs = dict[str, list[Event]]  # by the id of their span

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

_LANGFUSE_CONTAINERS = ("data", "traces", "trace", "observations", "children")
_OBSERVATION_TYPE = re.compile(
    "SPAN|EVENT|GENERATION|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL"
)
_KEYS_OF_A_TRACE = ("observations", "htmlPath", "html_path", "bookmarked", "projectId", "project_id")
_TOKENS = ("usageDetails.total", "usage_details.total", "usage.total", "totalUsage", "totalTokens")
_COSTS = (
    *("costDetails.total", "cost_details.total", "calculatedTotalCost", "calculated_total_cost"),
    *("totalCost", "total_cost"),
)


def spans_in(record: Any, logs: Logs) -> tuple[str, list[Span]]:
    """Return the name of a record's format, and its spans. Those of OpenTelemetry take their `logs`."""
    if spans := list(_langfuse_spans(record)):
        return LANGFUSE, spans
    if spans := list(_langsmith_spans(record)):
        return LANGSMITH, spans
    return OTEL, list(_otel_spans(record, Fields(), logs))


def otel_logs(record: Any) -> Iterator[tuple[str, Event]]:
    """Yield the log records in which some libraries send a span's messages, with the span's id."""
    for resource in Fields(record).children("resourceLogs"):
        for log in (log for scope in resource.children("scopeLogs") for log in scope.children("logRecords")):
            values = Fields(as_mapping(log.get("attributes")) | as_mapping(untyped(log.get("body"))))
            yield log.name("spanId"), (log.name("eventName") or values.name("event.name"), values)


def _objects(value: Any) -> Iterator[Fields]:
    """Yield an object, or the objects in lists of any depth."""
    if isinstance(value, dict):
        yield Fields(value)
    for item in as_list(value):
        yield from _objects(item)


def _otel_spans(value: Any, above: Fields, logs: Logs) -> Iterator[Span]:
    """Yield every span nested in a value. `above` has what an export states once for all the spans below."""
    for fields in _objects(value):
        resource = as_mapping(fields.at("resource.attributes", "resource", "resource_attributes"))
        stated = {
            "service": resource.name("service.name") or fields.name("service_name"),
            "scope": fields.name(*(f"{key}.name" for key in _SCOPES), "scope_name"),
            "trace": fields.name(*_TRACE_IDS),
            "processes": fields.child("processes"),
        }
        shared = Fields({key: each or above.get(key) for key, each in stated.items()})
        # A table's row may have a span's id too.
        has_id = fields.name(*_SPAN_IDS) or (fields.name("id") and stated["trace"])
        has_attributes = any(key.partition(".")[0] in _ATTRIBUTES[:2] for key in fields)
        if has_id and (has_attributes or fields.has_any("operationName", *_STARTS[:2])):
            yield _otel_span(fields, shared, logs)
        yield from _otel_spans(list(fields.each(*_OTEL_CONTAINERS)), shared, logs)


def _otel_span(fields: Fields, shared: Fields, logs: Logs) -> Span:
    attributes = as_mapping(fields.at(*_ATTRIBUTES))
    attributes |= {key[11:]: value for key, value in fields.items() if key.startswith("attributes.")}
    if any(key.startswith("mlflow.") for key in attributes):
        attributes |= {key: _decoded(value) for key, value in attributes.items()}
    if kind := fields.name("span_kind", "spanKind"):  # Phoenix moves it out of the attributes
        attributes["phoenix.span.kind"] = kind
    own_id = fields.name(*_SPAN_IDS, "id")
    events = [*map(_event, fields.children("events", "span_events", "logs")), *logs.pop(own_id, ())]
    process = fields.child("process") or shared.child("processes").child(fields.name("processID"))
    status = fields.name(*_STATUSES) or attributes.name("otel.status_code")
    span = Span(
        trace=shared.name("trace"),
        id=own_id,
        parent=as_name(
            *fields.each(*_PARENTS), *(each.get("spanID") for each in fields.children("references"))
        ),
        name=fields.name("name", "operationName", "span_name"),
        start=_seconds(fields.at(*_STARTS)),
        end=_seconds(fields.at(*_ENDS)),
        failed=status.upper() in _ERRORS or attributes.get("error") in (True, "true"),
        error=as_name(
            fields.name("status.message", "status.description", "status_message", "statusMessage"),
            attributes.name("otel.status_description", "error.message"),
            *(values.get("exception.message") for _, values in events),
            attributes.name("error.type"),
        ),
        has_lost_attributes=bool(fields.number(*_DROPPED)),
        service=process.name("serviceName") or shared.name("service"),
        scope=attributes.name("otel.scope.name", "otel.library.name") or shared.name("scope"),
    )
    if span.start and not span.end and (microseconds := as_number(fields.name("duration"))):
        span.end = span.start + microseconds / 1e6
    return describe(span, attributes, events)


def _event(event: Fields) -> Event:
    values = as_mapping(event.first("attributes", "fields"))
    return event.name("name", "event_name") or values.name("event", "event.name"), values


def _seconds(time: Any) -> float | None:
    """Read a time from ISO 8601, seconds and nanoseconds, or a number in any unit."""
    if isinstance(time, list) and len(time) == 2:
        time = (as_number(time[0]) or 0) + (as_number(time[1]) or 0) / 1e9
    return 0.0 if as_number(time) == 0 else as_timestamp(time)


def _langfuse_spans(record: Any, above: str = "") -> Iterator[Span]:
    for fields in _objects(record):
        trace = fields.name("traceId", "trace_id", "trace.id") or above
        has_observations = any(map(_is_observation, objects_in(fields.array("observations")[:1])))
        is_trace = fields.has("id", "timestamp", "input", "output") and fields.has_any(*_KEYS_OF_A_TRACE)
        if _is_observation(fields):
            yield _observation(fields, trace)
        elif is_trace or (has_observations and fields.name("id")):
            trace, name, release = fields.name("id"), fields.name("name"), fields.name("release", "version")
            given, gave = _decoded(fields.at("input")), _decoded(fields.at("output"))
            yield Span(
                trace, WHOLE_TRACE, name=name, kind=Kind.PLUMBING, release=release, input=given, output=gave
            )
        yield from _langfuse_spans(list(fields.each(*_LANGFUSE_CONTAINERS)), trace)


def _is_observation(fields: Fields) -> bool:
    has_place = fields.has_any("startTime", "start_time", "parentObservationId", "traceId")
    return bool(_OBSERVATION_TYPE.fullmatch(fields.name("type")) and fields.name("id") and has_place)


def _observation(fields: Fields, trace: str) -> Span:
    metadata = as_mapping(_decoded(fields.at("metadata")))
    span = Span(
        trace,
        fields.name("id"),
        parent=fields.name("parentObservationId", "parent_observation_id") or WHOLE_TRACE,
        name=fields.name("name"),
        start=as_timestamp(fields.at("startTime", "start_time")),
        end=as_timestamp(fields.at("endTime", "end_time")),
        failed=fields.name("level") == "ERROR",
        error=fields.name("statusMessage", "status_message"),
        kind=KINDS.get(fields.name("type").lower(), Kind.UNKNOWN),
        input=_decoded(fields.at("input")),
        output=_decoded(fields.at("output")),
        model=fields.name("model", "providedModelName", "provided_model_name"),
        service=as_mapping(metadata.get("resourceAttributes")).name("service.name"),
        release=fields.name("release"),
        scope="langgraph" if metadata.get("langgraph_node") else metadata.name("scope.name"),
        tokens=as_count(fields.at(*_TOKENS)),
        cost=as_number(fields.at(*_COSTS)),
        config=as_mapping(fields.at("modelParameters", "model_parameters")),
    )
    # What came in over OpenTelemetry keeps its attributes, which say more than Langfuse took from them.
    return describe(span, as_mapping(metadata.get("attributes")))


def _langsmith_spans(record: Any, trace: str = "", parent: str = "") -> Iterator[Span]:
    """Yield a span for each of LangSmith's runs, whether they are listed flat or under their parents."""
    for run in _objects(record):
        own_id = run.name("id", "run_id")
        if not (own_id and run.name("run_type") and "inputs" in run):
            yield from _langsmith_spans(run.get("runs"), trace)
            continue
        span = Span(
            run.name("trace_id") or trace or own_id,
            own_id,
            parent=run.name("parent_run_id") or parent,
            name=run.name("name"),
            tool=run.name("name"),
            start=_seconds(run.get("start_time")),
            end=_seconds(run.get("end_time")),
            failed=bool(run.get("error")),
            error=run.name("error"),
            kind=KINDS.get(run.name("run_type"), Kind.UNKNOWN),
            input=_without_wrapper(run["inputs"], "input"),
            output=_without_wrapper(run.get("outputs"), "output"),
            model=run.name("extra.metadata.ls_model_name", "extra.invocation_params.model", "inputs.model"),
            tokens=as_count(run.get("total_tokens")),
            cost=run.number("total_cost"),
            config=[run.at("extra.invocation_params")],
        )
        yield span
        yield from _langsmith_spans(run.get("child_runs"), span.trace, own_id)


def _without_wrapper(value: Any, key: str) -> Any:
    """Unwrap `{"output": …}`, which LangSmith puts around a value that is not an object."""
    return value[key] if as_dict(value).keys() == {key} else value


def _decoded(value: Any) -> Any:
    """Undo the extra layer of JSON quoting that Langfuse and MLflow add to text."""
    parsed = parse_json_text(value) if isinstance(value, str) and value.startswith('"') else value
    return parsed if isinstance(parsed, str) else value
