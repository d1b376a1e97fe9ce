"""Langfuse's envelopes: a trace with its observations, and lists of either."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sidewise.formats.readers.traces.attributes import Attributes, as_mapping
from sidewise.formats.readers.traces.conventions import KINDS, describe
from sidewise.formats.readers.traces.spans import Kind, Span
from sidewise.formats.values import as_count, as_number, as_timestamp, parse_json_text

_HOLDERS = ("data", "traces", "trace", "observations", "children")
_TYPES = frozenset(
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


def spans_in(record: Any, trace: str = "") -> Iterator[Span]:
    if isinstance(record, list):
        for item in record:
            yield from spans_in(item, trace)
    elif isinstance(record, dict):
        fields = Attributes(record)
        trace = fields.name("traceId", "trace_id", "trace.id") or trace
        if _is_observation(fields):
            yield _read_observation(fields, trace)
        elif _is_trace(fields):
            trace = fields.name("id")
            yield _read_trace(fields)
        for key in _HOLDERS:
            yield from spans_in(record.get(key), trace)


def _is_observation(fields: Attributes) -> bool:
    has_place = fields.values.keys() & {"startTime", "start_time", "parentObservationId", "traceId"}
    return bool(fields.name("type") in _TYPES and fields.name("id") and has_place)


def _is_trace(fields: Attributes) -> bool:
    keys = fields.values.keys()
    if any(_is_observation(Attributes(each)) for each in _first_observations(fields)):
        return bool(fields.name("id"))
    return {"id", "timestamp", "input", "output"} <= keys and bool(keys & _KEYS_OF_A_TRACE)


def _first_observations(fields: Attributes) -> list[Any]:
    listed = fields.get("observations")
    return listed[:1] if isinstance(listed, list) else []


def _read_trace(fields: Attributes) -> Span:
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


def _decoded(value: Any) -> Any:
    """Exports write a value as JSON, even one that was JSON already."""
    parsed = parse_json_text(value) if isinstance(value, str) and value.startswith('"') else value
    return parsed if isinstance(parsed, str) else value
