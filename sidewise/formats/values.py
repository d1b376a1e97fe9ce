"""Read values of an expected type out of JSON that may have any shape."""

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


def one_or_many(value: Any) -> list[Any]:
    """Return a list as it is, an empty value as [], and any other value as a list of one."""
    return value if isinstance(value, list) else [value] if value else []


def dicts_in(value: Any) -> list[dict[str, Any]]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def dig(value: Any, *keys: str) -> Any:
    """Follow keys into nested objects. Return None where one is missing."""
    for key in keys:
        value = as_dict(value).get(key)
    return value


def as_name(value: Any) -> str:
    """Return a string or a number as trimmed text, and anything else as ""."""
    return str(value).strip() if type(value) in (str, int, float) else ""


def first_name(*values: Any) -> str:
    """Return the first value that is a non-empty string or a number, as text."""
    return next(filter(None, map(as_name, values)), "")


def as_text(value: Any) -> str:
    """Return a string as it is, None as "", and anything else as JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)


def parse_json_text(value: Any) -> Any:
    """Parse a string that holds JSON. Return any other value unchanged."""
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
    """Read a benchmark's score from a number or from a word such as `pass` or `no`."""
    return _OUTCOMES.get(as_name(value).lower(), as_number(value))


def total(*values: Any) -> float | None:
    """Sum the values that are numbers. Return None if none is."""
    numbers = [number for number in map(as_number, values) if number is not None]
    return as_number(sum(numbers)) if numbers else None


def as_count(*values: Any) -> int | None:
    """Sum the values as an integer. Return None for 0, which runners write for "not counted"."""
    return int(total(*values) or 0) or None


def tokens_in(usage: Any) -> int | None:
    """Count the input and output tokens in any provider's usage record."""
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
    """Read seconds since 1970 from a number, ISO 8601 or OSWorld's `20250130@092257[123456]`."""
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
    """Join the texts that are not blank, with blank lines between them."""
    return "\n\n".join(text.strip("\r\n").rstrip() for text in texts if text and not text.isspace())


def without_keys(value: Any, is_unwanted: Callable[[str, Any], bool]) -> Any:
    """Copy a value without the keys, at any depth, for which `is_unwanted(key, value)` is true."""
    if isinstance(value, dict):
        return {k: without_keys(v, is_unwanted) for k, v in value.items() if not is_unwanted(k, v)}
    return [without_keys(item, is_unwanted) for item in value] if isinstance(value, list) else value
