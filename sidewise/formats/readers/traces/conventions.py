"""Interpret a span's attributes: GenAI, OpenLLMetry, OpenInference, Google's ADK and Vercel's AI SDK."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.formats.readers.traces.spans import Kind, Span, is_blank, is_cut, messages_in, with_names
from sidewise.formats.values import (
    Fields,
    as_count,
    as_dict,
    as_list,
    as_text,
    objects_in,
    parse_json_text,
    total,
)

_SCALARS = ("stringValue", "intValue", "doubleValue", "boolValue", "bytesValue")
_OWN_WORDS = ("arguments", "content")  # below these, a dot in a key is the agent's
_DEEPEST = 12

_ROLE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}

_KIND_KEYS = (
    *("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type"),
    *("langfuse.observation.type", "langsmith.span.kind", "gen_ai.span.kind", "phoenix.span.kind"),
    "mlflow.spanType",
)
KINDS = {
    **dict.fromkeys(("llm", "chat", "completion", "text_completion", "generate_content"), Kind.MODEL),
    **dict.fromkeys(("call_llm", "generation", "responses", "chat_model"), Kind.MODEL),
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
    *("gen_ai.prompt", "ai.prompt", "llm.prompts", "gen_ai.input", "mlflow.spanInputs"),
)
_OUTPUTS = (
    *("output.value", "traceloop.entity.output", "langfuse.observation.output", "langfuse.trace.output"),
    *("gen_ai.completion", "gen_ai.output", "final_result", "mlflow.spanOutputs"),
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

Event = tuple[str, Fields]  # its name and its values


def as_mapping(written: Any) -> Fields:
    """Read attributes, which exporters write as an object, as JSON text or as typed pairs."""
    written = parse_json_text(written)
    pairs = {pair.name("key"): untyped(pair.get("value", pair)) for pair in objects_in(written)}
    return Fields(pairs or written)


def untyped(value: Any) -> Any:
    """Unwrap an OTLP value such as `{"stringValue": …}`."""
    if not isinstance(value, dict):
        return value
    for key, inner in value.items():
        kind = key.replace("_v", "V")
        if kind in _SCALARS:
            return inner
        if kind == "arrayValue":
            return [untyped(each) for each in Fields(inner).array("values")]
        if kind == "kvlistValue":
            return as_mapping(Fields(inner).array("values"))
    return value or None


def _unflattened(attributes: Fields, prefix: str) -> list[Fields]:
    """Rebuild the list that was flattened into `prefix.0.…`, `prefix.1.…`."""
    pairs = [(key, value) for key, value in attributes.items() if key.startswith(f"{prefix}.")]
    tree: dict[str, Any] = {}
    for key, value in (*pairs, *_flattened(prefix, as_list(parse_json_text(attributes.at(prefix))))):
        *path, last = key[len(prefix) + 1 :].split(".", _DEEPEST)
        branch = tree
        for part in path:
            if not isinstance(branch.get(part), dict):
                branch[part] = {}
            branch = branch[part]
        branch.setdefault(last, value)
    return _in_order(tree)


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield nested values under dotted keys."""
    if isinstance(value, list | dict) and not key.endswith(_OWN_WORDS):
        for name, inner in enumerate(value) if isinstance(value, list) else value.items():
            yield from _flattened(f"{key}.{name}", inner)
    else:
        yield key, value


def _in_order(numbered: Any) -> list[Fields]:
    """List the values of `{"0": …, "1": …}` by number."""
    numbers = sorted(filter(str.isdecimal, as_dict(numbered)), key=lambda number: (len(number), number))
    return objects_in([numbered[number] for number in numbers])


def _flat_sent(attributes: Fields) -> list[Any]:
    return _flat_messages(attributes, "llm.input_messages", "gen_ai.prompt")


def _flat_replies(attributes: Fields) -> list[Any]:
    reasoning = attributes.at("ai.response.reasoning")
    text = attributes.at("ai.response.text", "ai.response.object", "ai.result.text")
    calls = parse_json_text(attributes.at("ai.response.toolCalls", "ai.result.toolCalls"))
    if text or calls:
        return [{"role": "assistant", "content": text, "tool_calls": calls, "reasoning": reasoning}]
    return _flat_messages(attributes, "llm.output_messages", "gen_ai.completion")


def _flat_messages(attributes: Fields, openinference: str, openllmetry: str) -> list[Any]:
    """Rebuild the messages that were flattened under either convention's prefix."""
    flat = _unflattened(attributes, openinference)
    if not (flat or attributes.name(openllmetry)):
        flat = _unflattened(attributes, openllmetry)
    messages = [_rejoined(each.child("message") or each) for each in flat]
    # With roles alone, the content is in another attribute or nowhere.
    return messages if any(each["content"] or each["tool_calls"] for each in messages) else []


def _rejoined(message: Fields) -> dict[str, Any]:
    """Rebuild one message's content and calls from their numbered pieces."""
    parts = [
        {"type": "image", "url": url} if (url := part.at("image.image.url")) else {"type": "text", **part}
        for part in (each.child("message_content") for each in _in_order(message.get("contents")))
    ]
    content = message.get("content")
    if isinstance(content, dict) and all(map(str.isdecimal, content)):
        content = "\n\n".join(map(as_text, content.values()))
    if parts and content and all(part.get("text") != content for part in parts):
        parts.append({"type": "text", "text": content})
    calls = [each.get("tool_call", each) for each in _in_order(message.get("tool_calls"))]
    if name := message.get("function_call_name"):
        calls.append({"name": name, "arguments": message.get("function_call_arguments_json")})
    return {**message, "content": parts or content, "tool_calls": calls}


def _messages_of_events(attributes: Fields, events: Sequence[Event], of_tool: bool) -> tuple[Any, Any]:
    """Return the input and the output that a span's events record."""
    listed = objects_in(parse_json_text(attributes.at("events")))  # Logfire keeps them in an attribute
    sent: list[Any] = []
    replies: list[Any] = []
    for name, values in [*events, *((each.name("event.name"), each) for each in listed)]:
        values = Fields(parse_json_text(values.get("gen_ai.event.content"))) or values
        if name in _ROLE_EVENTS:
            content = values.get("content")
            sent.append(content if of_tool else {"role": _ROLE_EVENTS[name], **values})
        elif name == "gen_ai.choice":
            message = parse_json_text(values.get("message", values))
            reply = message if isinstance(message, dict) else {"content": values.get("message")}
            calls = {"tool_calls": values["tool_calls"]} if "tool_calls" in values else {}
            replies.append(message if of_tool else {"role": "assistant", **calls, **reply})
        else:
            sent += _listed(values.first("gen_ai.input.messages", "gen_ai.prompt"))
            replies += _listed(values.first("gen_ai.output.messages", "gen_ai.completion"))
    if of_tool:
        return sent[0] if len(sent) == 1 else sent, replies[0] if len(replies) == 1 else replies
    return sent, replies


def _listed(value: Any) -> list[Any]:
    """Return JSON text of a list as that list, and any other value as a list of one."""
    parsed = parse_json_text(value)
    return parsed if isinstance(parsed, list) else [value] if value else []


def describe(span: Span, attributes: Fields, events: Sequence[Event] = ()) -> Span:
    """Fill in a span's kind, names, usage and content from its attributes, and return it."""
    if span.kind is Kind.UNKNOWN:
        span.kind = _kind(span, attributes)
    named = attributes.name("name") if attributes.at("mlflow.spanType") == "TOOL" else ""  # by LlamaIndex
    span.tool = attributes.name(*_TOOL_NAMES) or named or _AROUND_A_TOOLS_NAME.sub("", span.name)
    if span.tool.startswith(_SECOND_RECORDS):
        span.kind = Kind.PLUMBING
    if attributes.name("gen_ai.system") == _ADK:  # Tempo may put every span under one scope
        span.scope = _ADK
    span.call_id = attributes.name(*_CALL_IDS)
    span.model = span.model or attributes.name(*_MODELS, "langfuse.observation.model.name")
    span.agent = attributes.name("gen_ai.agent.name", "agent.name")
    span.failed |= bool(attributes.at("error.type")) or attributes.at("gen_ai.tool.status") == "error"
    span.has_instructions = bool(attributes.at("gen_ai.system_instructions"))
    counts = (as_count(*attributes.each(*keys)) for keys in _TOKENS)
    span.tokens = span.tokens or next(filter(None, counts), None)
    parts = attributes.each("gen_ai.usage.input_cost", "gen_ai.usage.output_cost")
    whole = attributes.number("llm.cost.total", "gen_ai.usage.cost", "operation.cost")
    span.cost = span.cost or whole or total(*parts)
    requested = {key: value for key, value in attributes.items() if key.startswith("gen_ai.request.")}
    span.config = [span.config, parse_json_text(attributes.at("llm.invocation_parameters")), requested]
    span.release = span.release or attributes.name("langfuse.release")
    _find_content(span, attributes, events)
    if span.kind is Kind.MODEL and not span.model:
        request = Fields(parse_json_text(span.input))
        span.model = attributes.name("mlflow.llm.model", "model_name") or request.name("model")
    if span.kind is Kind.TOOL:
        span.input = with_names(span.input, attributes.at("tool.parameters"))
    return span


def _kind(span: Span, attributes: Fields) -> Kind:
    words = [attributes.name(key).lower() for key in _KIND_KEYS]
    if kind := next((KINDS[word] for word in words if word in KINDS), None):
        return kind
    if attributes.name(*_TOOL_NAMES) or span.name.startswith("execute_tool"):
        return Kind.TOOL
    if operation := attributes.name("ai.operationId"):
        return Kind.MODEL if operation.endswith((".doGenerate", ".doStream")) else Kind.PLUMBING
    if attributes.at("llm.prompt_template.template") and not attributes.name(*_MODELS):
        return Kind.PLUMBING
    has_messages = attributes.at(*_SENT, *_REPLIES) or _flat_sent(attributes) or _flat_replies(attributes)
    return Kind.MODEL if has_messages or attributes.name(*_MODELS) else Kind.UNKNOWN


def _find_content(span: Span, attributes: Fields, events: Sequence[Event]) -> None:
    sent, replies = _messages_of_events(attributes, events, of_tool=span.kind is Kind.TOOL)
    inputs = [*map(attributes.at, _SENT), _flat_sent(attributes)]
    outputs = [*map(attributes.at, _REPLIES), _flat_replies(attributes)]
    if span.kind is Kind.TOOL:
        inputs, outputs = [attributes.at(*_ARGUMENTS), *inputs], [attributes.at(*_RESULTS), *outputs]
    elif span.kind is Kind.RETRIEVAL:
        documents = [each.get("document", each) for each in _unflattened(attributes, "retrieval.documents")]
        outputs.append([each.get("content", each) if isinstance(each, dict) else each for each in documents])
    inputs += [span.input, sent, *map(attributes.at, _INPUTS)]
    outputs += [span.output, replies, *map(attributes.at, _OUTPUTS)]
    if span.kind is Kind.MODEL:
        span.input, span.output = _fullest(inputs, "user"), _fullest(outputs, "assistant")
    else:
        span.input, span.output = _first(inputs), _first(outputs)


def _fullest(records: Sequence[Any], role: str) -> Any:
    """Choose the record with the most detail, since SDKs keep only 128 attributes of a span."""
    filled = [record for record in records if not (is_blank(record) or is_cut(record))]
    if len(filled) < 2:
        return filled[0] if filled else _first(records)
    return max(filled, key=lambda record: sum(each.detail for each in messages_in(record, role)))


def _first(values: Sequence[Any]) -> Any:
    """Return the first value with content or, failing that, the first that was recorded."""
    recorded = [value for value in values if value not in (None, [])]
    return min(recorded, key=is_blank, default=None)
