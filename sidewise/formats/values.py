"""Take values out of JSON that may have any shape."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from sidewise.errors import InputError
from sidewise.formats.decoding import load_json
from sidewise.formats.limits import MAX_STEP_LIMIT

_EARLIEST_IN_MILLISECONDS = 1e11
_SUCCESS = "true yes y pass passed success succeeded successful correct resolved solved ok wahr vrai"
_FAILURE = "false no n fail failed failure incorrect wrong unresolved unsolved error timeout falsch faux"
_OUTCOMES = dict.fromkeys(_SUCCESS.split(), 1.0) | dict.fromkeys(_FAILURE.split(), 0.0)


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def dicts_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = as_dict(value).get(key)
    return value


def as_name(value: Any) -> str:
    """A string or a number as trimmed text. Anything else is empty, so that no raw object is kept."""
    return str(value).strip() if type(value) in (str, int, float) else ""


def first_name(*values: Any) -> str:
    return next(filter(None, map(as_name, values)), "")


def as_text(value: Any) -> str:
    """Any value as text, for what a tool or an agent wrote."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def parse_json_text(value: Any) -> Any:
    """The JSON that a string holds. Anything else comes back as it is."""
    try:
        return load_json(value, "") if isinstance(value, str) else value
    except InputError:
        return value


def as_number(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def as_outcome(value: Any) -> float | None:
    """A benchmark's score, from a number or from a word such as `pass` or `no`."""
    return _OUTCOMES.get(as_name(value).lower(), as_number(value))


def total(*values: Any) -> float | None:
    """The sum of those that are numbers, if any is."""
    numbers = [number for number in map(as_number, values) if number is not None]
    return as_number(sum(numbers)) if numbers else None


def as_count(*values: Any) -> int | None:
    """Their sum. Runners write 0 for what they did not count."""
    return int(total(*values) or 0) or None


def tokens_in(usage: Any) -> int | None:
    """All that were read and written, in any provider's words."""
    keys = ("input_tokens", "output_tokens", "prompt_tokens", "completion_tokens")
    # Only Anthropic counts cached tokens apart from the input.
    cached = (
        ("cache_read_input_tokens", "cache_creation_input_tokens")
        if dig(usage, "prompt_tokens") is None
        else ()
    )
    return as_count(dig(usage, "total_tokens")) or as_count(*(dig(usage, key) for key in keys + cached))


def as_step_limit(value: Any) -> int | None:
    number = as_number(value)
    return int(number) if number and 1 <= number <= MAX_STEP_LIMIT else None


def as_timestamp(value: Any) -> float | None:
    """Seconds since 1970, from a number of them, ISO 8601 or OSWorld's `20250130@092257[123456]`."""
    if type(value) in (int, float):
        seconds = as_number(value) or 0
        return seconds / 1000 if seconds >= _EARLIEST_IN_MILLISECONDS else seconds or None
    text = as_name(value)
    if text[8:9] == "@":
        text = f"{text[:8]}T{text[9:15]}.{text[15:] or 0}"
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def paragraphs(*texts: str) -> str:
    """Join the texts that are not blank."""
    return "\n\n".join(text.strip("\r\n").rstrip() for text in texts if text and not text.isspace())


def without_keys(value: Any, is_unwanted: Callable[[str, Any], bool]) -> Any:
    """At any depth. `is_unwanted` is given each key with its value."""
    if isinstance(value, dict):
        return {k: without_keys(v, is_unwanted) for k, v in value.items() if not is_unwanted(k, v)}
    return [without_keys(item, is_unwanted) for item in value] if isinstance(value, list) else value
