"""Parse the parts of any provider's message: text, images, reasoning, calls and results.

What no reader understands is shown raw, since it may be the action that matters.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sidewise.content import Step
from sidewise.formats.cells import quote
from sidewise.formats.records import MediaFile, ReadStep
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.values import (
    Fields,
    as_dict,
    as_name,
    as_text,
    one_or_many,
    paragraphs,
    parse_json_text,
    snake_case,
    without_keys,
)
from sidewise.wording import spell_out

MISSING_PICTURE = "[a picture, not available]"

_TEXT = ("text", "tool_output", "input_text", "output_text", "summary_text", "reasoning_text", "refusal")
_IMAGE = ("image", "image_url", "input_image", "computer_screenshot")
_REASONING = ("thinking", "reasoning", "redacted_thinking")
CALLS = (
    *("tool_use", "server_tool_use", "mcp_tool_use"),
    *("tool_call", "server_tool_call", "custom_tool_call", "function_call"),
)
RESULTS = (
    *("tool_result", "tool_call_response", "server_tool_call_response", "tool_return"),
    *("function_response", "function_call_output", "custom_tool_call_output"),
)
ROLES = {
    **dict.fromkeys(("user", "human", "tool-response"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "chatbot", "tool-call"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "ipython"), "tool"),
}
_NAME_KEYS = ("name", "toolName", "tool.name", "tool_name", "function_name")
_ARGUMENT_KEYS = ("arguments", "input", "args", "tool.args", "parameters", "server_tool_call")
_RESULT_KEYS = ("content", "output", "response", "result", "server_tool_call_response")
_IMAGE_DATA = ("source.data", "source.bytes", "image_url.url", "image_url", "image", "data", "url")
_KINDS_AS_KEYS = (*CALLS, *RESULTS, "inline_data", "image", "cache_point", "text")
_KEYS_OF_TEXT = (
    *("type", "text", "annotations", "cache_control", "cache_prompt", "citations", "internal"),
    "enable_truncation",  # OpenHands
)
_ATTACHMENT = ("audio", "input_audio", "video", "document", "file", "input_file", "container_upload")
_HIDDEN = {
    "compaction": Hidden.SUMMARY,
    "fallback": Hidden.BOOKKEEPING,
    "mcp_tool_listing": Hidden.BOOKKEEPING,
    "cache_point": Hidden.BOOKKEEPING,
}
_ID_KEYS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")
_PROVIDERS_KEYS = frozenset({"type", "tool_use_id", "signature", "encrypted_content", "encrypted_index"})

# Settings, costs and scores, in the item itself or in its metadata. Deeper down they may be the action's own.
_NEVER_SHOWN = re.compile(
    r"(?:parent)?uuid|(?:call|session|request|response|parenttooluse|turn|thread)id|timestamp|model(?:name)?"
    r"|provider|config|(?:total)?cost(?:usd)?|\w*tokens|duration(?:api)?(?:ms|seconds)|rewards?|resolved|scores?"
)
_OF_EVERY_ROW = re.compile(r"cwd|version|gitbranch|usertype|issidechain|slug|entrypoint")  # of a session
_METADATA = ("metadata", "meta", "extra", "extras")
_PROVIDER_METADATA = re.compile(r"encrypted\w*|llmmetrics|llmconfig|totalcostusd|modelresponse")
_OPAQUE = re.compile(r"[a-z]{1,10}_[A-Za-z\d]+|[\da-f-]{32,}|[\w+/=-]{60,}")
_THOUGHTS = ("reasoning", "reasoning_content", "thought", "thinking")


@dataclass(slots=True)
class Result:
    id: str  # of the call
    name: str  # of the tool
    content: Any
    failed: bool = False


@dataclass(slots=True)
class Parts:
    texts: list[str] = field(default_factory=list)
    images: list[MediaFile] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    results: list[Fields] = field(default_factory=list)
    unknown: list[Any] = field(default_factory=list)

    @property
    def text(self) -> str:
        return paragraphs(*self.texts)


class PartSorter:
    """Sorts content into `Parts`. `resolve` turns a reference, as to an attachment, into its text."""

    def __init__(self, source: Source, resolve: Callable[[str], str] = str) -> None:
        self._source, self.resolve = source, resolve

    def sort(self, content: Any, *, is_output: bool = False) -> Parts:
        """Sort content by kind. With `is_output` it is a tool's, so data of no known kind is text."""
        if isinstance(content, str):
            content = self.resolve(content)
            if content.startswith(("{", "[")) and '"image' in content:
                parsed = parse_json_text(content)
                listed = parsed if isinstance(parsed, list) else [parsed]
                content = listed if all(part_kind(part) in _TEXT + _IMAGE for part in listed) else content
        parts = Parts()
        listed = content if isinstance(content, list) else [content]
        if is_output and not any(isinstance(part, MediaFile) or _is_shown_part(part) for part in listed):
            return Parts([as_text(content)])
        for part in listed:
            if isinstance(part, str):
                parts.texts.append(self.resolve(part))
            elif isinstance(part, MediaFile):
                parts.images.append(part)
            elif is_output and not _is_shown_part(part):
                parts.texts.append(as_text(part))
            elif part not in (None, {}):
                self._add(part, parts)
        return parts

    def call(self, part: Any) -> Call:
        """Read a tool call, with the references in its arguments resolved."""
        call = read_call(part)
        if isinstance(call.arguments, dict):
            call.arguments = {
                k: self.resolve(v) if isinstance(v, str) else v for k, v in call.arguments.items()
            }
        return call

    def _add(self, given: Any, parts: Parts) -> None:
        kind, part = part_kind(given), part_body(given)
        if kind in _TEXT and (part.has_any("text", "refusal", "content") or part.keys() <= {"type"}):
            text = self.resolve(as_text(part.first("text", "refusal", "content")))
            (parts.reasoning if part.get("thought") is True else parts.texts).append(text)
        elif kind in _IMAGE or (
            kind == "inline_data" and "image" in as_text(part)[:60] + as_text(part)[-60:]
        ):
            image = self._source.inline_image(self.resolve(part.name(*_IMAGE_DATA)))
            parts.images += [image] if image else []
            parts.texts += [] if image else [MISSING_PICTURE]
        elif kind in _REASONING:
            keys = () if part.get("redacted") else ("thinking", "reasoning", "text", "content")
            parts.reasoning.append(self.sort(part.first(*keys, "summary"), is_output=True).text)
            self._source.hide(Hidden.ENCRYPTED, not parts.reasoning[-1])
        elif kind in CALLS:
            parts.calls.append(self.call(part))
            if "result" in part:  # Inspect keeps a provider's own tool and its result in one part
                result = _without_providers_keys(parse_json_text(self.resolve(part.text("result"))))
                fields = Fields({"id": call_id(part), "content": result, "error": part.get("error")})
                parts.results.append(fields)
        elif kind in RESULTS:
            parts.results.append(part)
        elif kind.endswith("_tool_result"):
            parts.results.append(_providers_result(part, kind))
        elif kind in _ATTACHMENT or kind == "inline_data":
            is_text = part.at("source.type") == "text"
            parts.texts.append(part.text("source.data") if is_text else "[an attachment, not shown]")
            self._source.hide(Hidden.ATTACHMENT, not is_text)
        elif kind in _HIDDEN or (kind == "data" and "compaction" in as_text(part)[:80]):
            self._source.hide(_HIDDEN.get(kind, Hidden.SUMMARY))
        else:
            parts.unknown.append(part or given)


def call_id(item: Any) -> str:
    return Fields(item).name(*_ID_KEYS)


def part_kind(part: Any) -> str:
    """Return a part's type in snake case, or "" if it has none."""
    fields = as_dict(part)
    is_call = fields.get("type") == "function" and "arguments" in as_dict(fields.get("function"))
    if is_call or "tool.name" in fields or ("toolName" in fields and "type" not in fields):
        return "tool_call"
    if "type" in fields:
        return snake_case(as_name(fields["type"]))
    named = (snake_case(key) for key, value in fields.items() if value is not None)
    return next((key for key in named if key in _KINDS_AS_KEYS), "")


def part_body(part: Any) -> Fields:
    """Return a part's fields. Gemini and Bedrock put them under the name of the part's type."""
    fields = Fields(part)
    if "type" in fields:
        return fields
    kind = part_kind(part)
    return fields.child(*(key for key in fields if snake_case(key) == kind)) or fields


def read_call(written: Any) -> Call:
    """Read a tool call in any provider's shape. One in an unknown shape keeps all that it holds."""
    fields = Fields(parse_json_text(written))
    details = fields.child("function", "custom") or fields
    labels = (*_NAME_KEYS, *_ID_KEYS, "type", "index", "status")
    rest = {key: value for key, value in details.items() if value is not None and key not in labels}
    arguments = next((details[key] for key in _ARGUMENT_KEYS if key in details), rest if fields else written)
    return Call(details.name(*_NAME_KEYS) or fields.name("function", "type"), arguments, call_id(fields))


def calls_beside(message: Fields) -> list[Any]:
    """List the calls that a message keeps beside its content."""
    listed = parse_json_text(message.first("tool_calls", "toolCalls", "additional_kwargs.tool_calls"))
    single = message.first("function_call", "additional_kwargs.function_call")
    return [*one_or_many(listed), *one_or_many(message.get("invalid_tool_calls"))] or one_or_many(single)


def read_result(fields: Fields) -> Result:
    """Read a tool's result in any provider's shape."""
    content = next((fields[key] for key in _RESULT_KEYS if fields.get(key) is not None), None)
    failed = bool(fields.first("is_error", "isError")) or fields.get("status") == "error"
    return Result(call_id(fields), fields.name("name", "toolName"), content, failed)


def _is_shown_part(part: Any) -> bool:
    """Whether this is a text or media part, and not a tool's own data with similar keys."""
    kind, fields = part_kind(part), Fields(part)
    if kind in _TEXT:
        return isinstance(fields.get("text"), str) and not any(fields.without(*_KEYS_OF_TEXT).values())
    has_data = fields.has_any("source", "image", "image_url", "data", "file_id", "audio", "video", "document")
    return kind in _IMAGE + _ATTACHMENT and "type" in fields and has_data


def _providers_result(part: Fields, kind: str) -> Fields:
    """Rewrite the result of a tool that the provider ran, so that it looks like any other."""
    content = (
        part.get("content") if kind == "mcp_tool_result" else _without_providers_keys(part.get("content"))
    )
    if kind != "mcp_tool_result" and "stdout" in (result := Fields(content)):
        others = result.without("stdout", "stderr", "return_code")
        rest = {key: value for key, value in others.items() if value}
        content = paragraphs(result.text("stdout"), result.text("stderr"), as_text(rest or None))
    failed = part.get("is_error") or part.name("content.type").endswith("_error")
    code = part.at("content.return_code")
    return Fields({"id": call_id(part), "content": content, "is_error": failed, "exit_code": code})


def _without_providers_keys(value: Any) -> Any:
    """Remove the keys that would reveal the provider."""
    return without_keys(value, lambda key, _: key in _PROVIDERS_KEYS)


def unknown_step(item: Any, source: Source) -> ReadStep:
    """Make a step that shows an unknown item, with its reasoning set apart."""
    thoughts = [key for key, text in as_dict(item).items() if key in _THOUGHTS and isinstance(text, str)]
    shown = without_metadata(Fields(item).without(*thoughts) if thoughts else item, source)
    return Step("unknown", message=spell_out(shown), reasoning="\n\n".join(item[key] for key in thoughts))


def without_metadata(item: Any, source: Source) -> Any:
    """Remove settings, costs and scores from an unknown item, and warn that it will be shown."""
    kind = Fields(item).name("type", "kind", "role", "action", "observation", "source")
    what = f"an item of the unknown kind {quote(kind)}" if kind else "an item of no known kind"
    source.warn(f"{what} is shown as it came. Check that it does not reveal its system.")
    shown = without_keys(_allowed(item) if isinstance(item, dict) else item, _is_provider_metadata)
    source.hide(Hidden.BOOKKEEPING, shown != item)
    source.workspace.redactor.scan_settings(shown)
    return shown


def _plain(key: str) -> str:
    """Normalise a key's case and underscores."""
    return key.lower().replace("_", "")


def _allowed(fields: dict[str, Any]) -> dict[str, Any]:
    """Keep the fields that annotators may see."""
    is_a_row = bool(fields.keys() & {"uuid", "sessionId", "session_id"})
    return {
        key: _allowed(value) if key in _METADATA and isinstance(value, dict) else value
        for key, value in fields.items()
        if not _NEVER_SHOWN.fullmatch(_plain(key))
        and not (is_a_row and _OF_EVERY_ROW.fullmatch(_plain(key)))
        and not (key == "id" and _OPAQUE.fullmatch(as_name(value)))
    }


def _is_provider_metadata(key: str, value: Any) -> bool:
    if key == "signature":
        return bool(_OPAQUE.fullmatch(as_name(value)))
    return bool(_PROVIDER_METADATA.fullmatch(_plain(key))) or (key == "usage" and isinstance(value, dict))
