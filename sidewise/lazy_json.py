"""Write large JSON in pieces, so that it is never all held as objects."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Encoded(NamedTuple):
    """A value that is JSON already, and is written out without being parsed."""

    text: str


def is_lazy(value: Any) -> bool:
    """Whether a value is an iterator or is `Encoded`, or is a dictionary that holds such a value."""
    return isinstance(value, Iterator | Encoded) or (
        isinstance(value, dict) and any(map(is_lazy, value.values()))
    )


def json_pieces(value: Any, dumps: Callable[[Any], str]) -> Iterator[str]:
    """The JSON of a value, in pieces. An iterator becomes a list."""
    if not is_lazy(value):
        yield dumps(value)
    elif isinstance(value, Encoded):
        yield value.text
    elif isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}{dumps(key)}:"
            yield from json_pieces(item, dumps)
        yield "}"
    else:
        yield "["
        for position, item in enumerate(value):
            yield "," if position else ""
            yield from json_pieces(item, dumps)
        yield "]"
