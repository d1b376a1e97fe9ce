"""Read values of an expected type out of JSON that may have any shape."""

from __future__ import annotations

import ast
import json
import math
import re
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from sidewise.errors import InputError
from sidewise.formats.decoding import load_json
from sidewise.formats.limits import MAX_STEP_LIMIT

_LATEST_SECOND = 1e11
_LONGEST_LITERAL = 20_000
_SUCCESS = "true yes y pass passed success succeeded successful correct resolved solved ok wahr vrai"
_FAILURE = "false no n fail failed failure incorrect wrong unresolved unsolved error timeout falsch faux"
_OUTCOMES = dict.fromkeys(_SUCCESS.split(), 1.0) | dict.fromkeys(_FAILURE.split(), 0.0)


class Fields(dict[str, Any]):
    """A JSON object that may have any shape. Any other value makes an empty one.

    Getters take paths such as `info.task.id`, try them in turn, and never raise.
    """

    def __init__(self, value: Any = None) -> None:
        super().__init__(value if isinstance(value, dict) else ())

    def _value(self, path: str) -> Any:
        if "." not in path or path in self:
            return self.get(path)
        value: Any = self
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def each(self, *paths: str) -> Iterator[Any]:
        """Yield the value at each path, or None. A key that has dots itself is found too."""
        return map(self._value, paths)

    def at(self, *paths: str) -> Any:
        """Return the first value that is neither null nor ""."""
        for value in self.each(*paths):
            if value not in (None, ""):
                return value
        return None

    def first(self, *paths: str) -> Any:
        """Return the first value that is not empty, false or 0."""
        return next(filter(None, self.each(*paths)), None)

    def name(self, *paths: str) -> str:
        """Return the first string or number, as trimmed text."""
        return as_name(*self.each(*paths))

    def text(self, *paths: str) -> str:
        return as_text(self.at(*paths))

    def number(self, *paths: str) -> float | None:
        return as_number(self.at(*paths))

    def array(self, *paths: str) -> list[Any]:
        return as_list(self.first(*paths))

    def child(self, *paths: str) -> Fields:
        return Fields(self.first(*paths))

    def children(self, *paths: str) -> list[Fields]:
        return objects_in(self.first(*paths))

    def has(self, *keys: str) -> bool:
        return all(key in self for key in keys)

    def has_any(self, *keys: str) -> bool:
        return any(key in self for key in keys)

    def without(self, *keys: str) -> Fields:
        return Fields({key: value for key, value in self.items() if key not in keys})


def as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def one_or_many(value: Any) -> list[Any]:
    """Return a list as it is, an empty value as [], and any other value as a list of one."""
    return value if isinstance(value, list) else [value] if value else []


def objects_in(value: Any) -> list[Fields]:
    """List the objects in a list, as shallow copies."""
    return [Fields(item) for item in as_list(value) if isinstance(item, dict)]


def as_name(*values: Any) -> str:
    """Return the first string or number that is not blank, as trimmed text, or else ""."""
    for value in values:
        if type(value) in (str, int, float) and (name := str(value).strip()):
            return name
    return ""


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


def parse_recorded(value: Any) -> Any:
    """Parse a value that was recorded as JSON or as a Python literal."""
    value = parse_json_text(value)
    is_literal = isinstance(value, str) and value.startswith("{'") and len(value) <= _LONGEST_LITERAL
    return parse_literal(value) if is_literal else value


def parse_literal(text: str) -> Any:
    """Parse a Python literal into JSON values. Return any other text unchanged."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return load_json(json.dumps(ast.literal_eval(text), default=str, skipkeys=True), "")
    except (InputError, ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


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
    counts, keys = Fields(usage), ["input_tokens", "output_tokens", "prompt_tokens", "completion_tokens"]
    if counts.get("prompt_tokens") is None:  # only Anthropic counts cached tokens apart from the input
        keys += ["cache_read_input_tokens", "cache_creation_input_tokens"]
    return as_count(counts.get("total_tokens")) or as_count(*counts.each(*keys))


def as_step_limit(value: Any) -> int | None:
    number = as_number(value)
    return int(number) if number and 1 <= number <= MAX_STEP_LIMIT else None


def as_timestamp(value: Any) -> float | None:
    """Read seconds since 1970 from a number in any unit, ISO 8601 or OSWorld's `20250130@092257[123456]`."""
    if (seconds := as_number(text := as_name(value))) is not None:
        while abs(seconds) >= _LATEST_SECOND:
            seconds /= 1000
        return seconds or None
    if text[8:9] == "@":
        text = f"{text[:8]}T{text[9:15]}.{text[15:] or 0}"
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def paragraphs(*texts: str) -> str:
    """Join the texts that are not blank, with blank lines between them."""
    return "\n\n".join(text.strip("\r\n").rstrip() for text in texts if text and not text.isspace())


def without_keys(value: Any, is_unwanted: Callable[[str, Any], bool]) -> Any:
    """Copy a value without the keys, at any depth, for which `is_unwanted(key, value)` is true."""
    if isinstance(value, dict):
        return {k: without_keys(v, is_unwanted) for k, v in value.items() if not is_unwanted(k, v)}
    return [without_keys(item, is_unwanted) for item in value] if isinstance(value, list) else value
