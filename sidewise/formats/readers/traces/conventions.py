"""What a span's attributes mean: GenAI, OpenLLMetry, OpenInference, Google's ADK and Vercel's AI SDK."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from sidewise.formats.readers.traces.attributes import Attributes
from sidewise.formats.readers.traces.flat_messages import Event, flat_replies, flat_sent, messages_of_events
from sidewise.formats.readers.traces.payloads import is_cut, messages_in
from sidewise.formats.readers.traces.spans import Kind, Span, is_blank
from sidewise.formats.readers.traces.tool_data import with_names
from sidewise.formats.values import as_count, as_number, parse_json_text, total

_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type"),
    *("langfuse.observation.type", "langsmith.span.kind", "gen_ai.span.kind", "phoenix.span.kind"),
)
KINDS = {
    **dict.fromkeys(("llm", "chat", "completion", "text_completion", "generate_content"), Kind.MODEL),
    **dict.fromkeys(("call_llm", "generation", "responses"), Kind.MODEL),
    **dict.fromkeys(("tool", "execute_tool", "tool_call"), Kind.TOOL),
    **dict.fromkeys(("retriever", "retrieval"), Kind.RETRIEVAL),
    **dict.fromkeys(("agent", "invoke_agent", "create_agent", "workflow", "invoke_workflow"), Kind.PLUMBING),
    **dict.fromkeys(("chain", "task", "prompt", "parser", "execute_event_loop_cycle"), Kind.PLUMBING),
    **dict.fromkeys(("embedding", "embeddings", "reranker", "rerank"), Kind.PLUMBING),
    "evaluator": Kind.EVALUATION,
}
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "tool.call_id", "ai.toolCall.id")
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input"),
    *("gcp.vertex.agent.tool_call_args", "ai.toolCall.args", "ai.toolCall.input", "tool_arguments"),
)
_RESULTS = (
    *("gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output"),
    *("gcp.vertex.agent.tool_response", "ai.toolCall.result", "ai.toolCall.output", "tool_response"),
)
_SENT = ("gen_ai.input.messages", "gcp.vertex.agent.llm_request", "ai.prompt.messages")
_REPLIES = ("gen_ai.output.messages", "gcp.vertex.agent.llm_response")
_INPUTS = (
    *("input.value", "traceloop.entity.input", "langfuse.observation.input", "langfuse.trace.input"),
    *("gen_ai.prompt", "ai.prompt", "llm.prompts", "gen_ai.input"),
)
_OUTPUTS = (
    *("output.value", "traceloop.entity.output", "langfuse.observation.output", "langfuse.trace.output"),
    *("gen_ai.completion", "gen_ai.output", "final_result"),
)
_MODELS = ("gen_ai.request.model", "llm.model_name", "ai.model.id", "gen_ai.response.model")
_TOKENS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"),
    ("gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
    ("llm.token_count.prompt", "llm.token_count.completion"),
    ("llm.token_count.total",),
    ("ai.usage.promptTokens", "ai.usage.completionTokens"),
)
_AROUND_A_TOOLS_NAME = re.compile(r"\A(?:execute_tool|running tool:|tools/call|[Tt]ool:|tool\.) ?|\.tool\Z")
_ADK = "gcp.vertex.agent"
# ADK sums up parallel calls in one more span, and OpenAI's Agents SDK adds one to a call that hands over.
_SECOND_RECORDS = ("(merged", "handoff to ")


def describe(span: Span, attributes: Attributes, events: Sequence[Event] = ()) -> None:
    """Fill in what the envelope left open."""
    if span.kind is Kind.UNKNOWN:
        span.kind = _kind(span, attributes)
    span.tool = attributes.name(*_TOOL_NAMES) or _AROUND_A_TOOLS_NAME.sub("", span.name)
    if span.tool.startswith(_SECOND_RECORDS):
        span.kind = Kind.PLUMBING
    if attributes.name("gen_ai.system") == _ADK:  # Tempo may put every span under one scope
        span.scope = _ADK
    span.call_id = attributes.name(*_CALL_IDS)
    span.model = span.model or attributes.name(*_MODELS, "langfuse.observation.model.name")
    span.agent = attributes.name("gen_ai.agent.name", "agent.name")
    span.failed |= bool(attributes.get("error.type")) or attributes.get("gen_ai.tool.status") == "error"
    span.has_instructions = bool(attributes.get("gen_ai.system_instructions"))
    counts = (as_count(*map(attributes.get, keys)) for keys in _TOKENS)
    span.tokens = span.tokens or next(filter(None, counts), None)
    span.cost = span.cost or _cost(attributes)
    span.config = [span.config, parse_json_text(attributes.get("llm.invocation_parameters"))]
    span.config.append(
        {key: value for key, value in attributes.values.items() if key.startswith("gen_ai.request.")}
    )
    span.release = span.release or attributes.name("langfuse.release")
    _find_content(span, attributes, events)
    if span.kind is Kind.TOOL:
        span.input = with_names(span.input, attributes.get("tool.parameters"))


def _kind(span: Span, attributes: Attributes) -> Kind:
    words = [attributes.name(key).lower() for key in _KIND_KEYS]
    if kind := next((KINDS[word] for word in words if word in KINDS), None):
        return kind
    if attributes.name(*_TOOL_NAMES) or span.name.startswith("execute_tool"):
        return Kind.TOOL
    if operation := attributes.name("ai.operationId"):
        return Kind.MODEL if operation.endswith((".doGenerate", ".doStream")) else Kind.PLUMBING
    if attributes.get("llm.prompt_template.template") and not attributes.name(*_MODELS):
        return Kind.PLUMBING
    has_messages = attributes.get(*_SENT, *_REPLIES) or flat_sent(attributes) or flat_replies(attributes)
    return Kind.MODEL if has_messages or attributes.name(*_MODELS) else Kind.UNKNOWN


def _find_content(span: Span, attributes: Attributes, events: Sequence[Event]) -> None:
    sent, replies = messages_of_events(attributes, events, of_tool=span.kind is Kind.TOOL)
    inputs = [*map(attributes.get, _SENT), flat_sent(attributes)]
    outputs = [*map(attributes.get, _REPLIES), flat_replies(attributes)]
    if span.kind is Kind.TOOL:
        inputs, outputs = [attributes.get(*_ARGUMENTS), *inputs], [attributes.get(*_RESULTS), *outputs]
    elif span.kind is Kind.RETRIEVAL:
        documents = [each.get("document", each) for each in attributes.listed("retrieval.documents")]
        outputs.append([each.get("content", each) if isinstance(each, dict) else each for each in documents])
    inputs += [span.input, sent, *map(attributes.get, _INPUTS)]
    outputs += [span.output, replies, *map(attributes.get, _OUTPUTS)]
    if span.kind is Kind.MODEL:
        span.input, span.output = _fullest(inputs, "user"), _fullest(outputs, "assistant")
    else:
        span.input, span.output = _first(inputs), _first(outputs)


def _fullest(records: Sequence[Any], role: str) -> Any:
    """An SDK keeps 128 attributes of a span, so flattened messages may stop short of the raw request."""
    filled = [record for record in records if not (is_blank(record) or is_cut(record))]
    if len(filled) < 2:
        return filled[0] if filled else _first(records)
    return max(filled, key=lambda record: sum(each.detail for each in messages_in(record, role)))


def _first(values: Sequence[Any]) -> Any:
    return next((value for value in values if not is_blank(value)), None) or next(
        (value for value in values if value not in (None, [])), None
    )


def _cost(attributes: Attributes) -> float | None:
    whole = as_number(attributes.get("llm.cost.total", "gen_ai.usage.cost", "operation.cost"))
    return whole or total(*map(attributes.get, ("gen_ai.usage.input_cost", "gen_ai.usage.output_cost")))
