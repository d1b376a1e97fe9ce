"""Parse the parts of any provider's message: text, images, reasoning, calls and results."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sidewise.formats.intake import Intake
from sidewise.formats.records import MediaFile
from sidewise.formats.report import Hidden
from sidewise.formats.steps.calls import Call
from sidewise.formats.values import (
    as_dict,
    as_name,
    as_text,
    dig,
    first_name,
    one_or_many,
    paragraphs,
    parse_json_text,
    without_keys,
)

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
_ATTACHMENT = ("audio", "input_audio", "video", "document", "file", "input_file", "container_upload")
_HIDDEN = {
    "compaction": Hidden.SUMMARY,
    "fallback": Hidden.BOOKKEEPING,
    "mcp_tool_listing": Hidden.BOOKKEEPING,
    "cache_point": Hidden.BOOKKEEPING,
}
_ID_KEYS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")
_PROVIDERS_KEYS = frozenset({"type", "tool_use_id", "signature", "encrypted_content", "encrypted_index"})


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
    results: list[dict[str, Any]] = field(default_factory=list)
    unknown: list[Any] = field(default_factory=list)

    @property
    def text(self) -> str:
        return paragraphs(*self.texts)


class PartSorter:
    """Sorts content into `Parts`. `resolve` turns a reference, as to an attachment, into its text."""

    def __init__(self, intake: Intake, file: str, resolve: Callable[[str], str] = str) -> None:
        self._intake, self._file, self.resolve = intake, file, resolve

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

    def _add(self, part: Any, parts: Parts) -> None:
        kind = part_kind(part)
        part = part_body(part)
        if kind in _TEXT and part.keys() - {"type"} and not part.keys() & {"text", "refusal", "content"}:
            parts.unknown.append(part)
        elif kind in _TEXT:
            text = part.get("text") or part.get("refusal") or part.get("content")
            (parts.reasoning if part.get("thought") is True else parts.texts).append(
                self.resolve(as_text(text))
            )
        elif kind in _IMAGE or (
            kind == "inline_data" and "image" in as_text(part)[:60] + as_text(part)[-60:]
        ):
            image = self._image(part)
            parts.images += [image] if image else []
            parts.texts += [] if image else [MISSING_PICTURE]
        elif kind in _REASONING:
            keys = (
                ("summary",)
                if part.get("redacted")
                else ("thinking", "reasoning", "text", "content", "summary")
            )
            readable = self.sort(next(filter(None, map(part.get, keys)), None), is_output=True).text
            parts.reasoning.append(readable)
            self._intake.hide(Hidden.ENCRYPTED, not readable)
        elif kind in CALLS:
            parts.calls.append(self.call(part))
            if "result" in part:  # Inspect keeps a provider's own tool and its result in one part
                result = _without_providers_keys(parse_json_text(self.resolve(as_text(part["result"]))))
                parts.results.append({"id": call_id(part), "content": result, "error": part.get("error")})
        elif kind in RESULTS:
            parts.results.append(part)
        elif kind.endswith("_tool_result"):
            content = part.get("content")
            failed = part.get("is_error") or as_name(dig(content, "type")).endswith("_error")
            shown = content if kind == "mcp_tool_result" else _providers_result(content)
            code = dig(content, "return_code")
            parts.results.append(
                {"id": call_id(part), "content": shown, "is_error": failed, "exit_code": code}
            )
        elif kind in _ATTACHMENT or kind == "inline_data":
            is_text = dig(part, "source", "type") == "text"
            parts.texts.append(
                as_text(dig(part, "source", "data")) if is_text else "[an attachment, not shown]"
            )
            self._intake.hide(Hidden.ATTACHMENT, not is_text)
        elif kind in _HIDDEN or (kind == "data" and "compaction" in as_text(part)[:80]):
            self._intake.hide(_HIDDEN.get(kind, Hidden.SUMMARY))
        else:
            parts.unknown.append(part)

    def _image(self, part: dict[str, Any]) -> MediaFile | None:
        places = (dig(part, "source", "data"), dig(part, "source", "bytes"), dig(part, "image_url", "url"))
        encoded = first_name(*places, *map(part.get, ("image_url", "image", "data", "url")))
        return self._intake.inline_image(self.resolve(encoded), self._file)


def call_id(item: dict[str, Any]) -> str:
    return first_name(*map(item.get, _ID_KEYS))


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def part_kind(part: Any) -> str:
    """Return a part's type in snake case, or "" if it has none."""
    fields = as_dict(part)
    is_call = fields.get("type") == "function" and "arguments" in as_dict(fields.get("function"))
    if is_call or "tool.name" in fields or ("toolName" in fields and "type" not in fields):
        return "tool_call"
    if "type" in fields:
        return _snake(as_name(fields["type"]))
    named = (_snake(key) for key, value in fields.items() if value is not None)
    return next(
        (key for key in named if key in (*CALLS, *RESULTS, "inline_data", "image", "cache_point", "text")), ""
    )


def part_body(part: Any) -> Any:
    """Return a part's fields. Gemini and Bedrock put them under the name of the part's type."""
    if not isinstance(part, dict) or "type" in part:
        return part
    kind = part_kind(part)
    return next((value for key, value in part.items() if _snake(key) == kind and as_dict(value)), part)


def read_call(written: Any) -> Call:
    """Read a tool call in any provider's shape. One in an unknown shape keeps all that it holds."""
    fields = as_dict(parse_json_text(written))
    details = as_dict(fields.get("function") or fields.get("custom")) or fields
    name = first_name(*map(details.get, _NAME_KEYS), fields.get("function"), fields.get("type"))
    labels = (*_NAME_KEYS, *_ID_KEYS, "type", "index", "status")
    rest = {key: value for key, value in details.items() if value is not None and key not in labels}
    arguments = next((details[key] for key in _ARGUMENT_KEYS if key in details), rest if fields else written)
    return Call(name, arguments, call_id(fields))


def calls_beside(message: dict[str, Any]) -> list[Any]:
    """List the calls that a message keeps beside its content."""
    extra = as_dict(message.get("additional_kwargs"))
    listed = parse_json_text(message.get("tool_calls") or message.get("toolCalls") or extra.get("tool_calls"))
    single = message.get("function_call") or extra.get("function_call")
    return [*one_or_many(listed), *one_or_many(message.get("invalid_tool_calls"))] or one_or_many(single)


def read_result(fields: dict[str, Any]) -> Result:
    """Read a tool's result in any provider's shape."""
    content = next((fields[key] for key in _RESULT_KEYS if fields.get(key) is not None), None)
    failed = fields.get("is_error") or fields.get("isError") or fields.get("status") == "error"
    return Result(
        call_id(fields), first_name(fields.get("name"), fields.get("toolName")), content, bool(failed)
    )


def _is_shown_part(part: Any) -> bool:
    """Whether this is a text or media part, and not a tool's own data with similar keys."""
    kind = part_kind(part)
    if kind in _TEXT:
        known = {"type", "text", "annotations", "cache_control", "cache_prompt", "citations", "internal"}
        known.add("enable_truncation")  # OpenHands
        return isinstance(part.get("text"), str) and all(key in known or not part[key] for key in part)
    has_data = bool(
        as_dict(part).keys()
        & {"source", "image", "image_url", "data", "file_id", "audio", "video", "document"}
    )
    return kind in _IMAGE + _ATTACHMENT and "type" in part and has_data


def _providers_result(content: Any) -> Any:
    """Format the result of a tool that the provider ran like any other shell's."""
    result = _without_providers_keys(content)
    if "stdout" not in as_dict(result):
        return result
    printed = [as_text(result.pop(key, None)) for key in ("stdout", "stderr")]
    rest = {key: value for key, value in result.items() if value and key != "return_code"}
    return paragraphs(*printed, as_text(rest or None))


def _without_providers_keys(value: Any) -> Any:
    """Remove the keys that would reveal the provider."""
    return without_keys(value, lambda key, _: key in _PROVIDERS_KEYS)
