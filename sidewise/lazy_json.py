"""JSON whose long lists are iterators, so that only some of their items are held at a time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

_AT_A_TIME = 1000


def batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    while batch := list(islice(rest, _AT_A_TIME)):
        yield batch


class Encoded(Iterator[Any]):
    """The items of some JSON lists, none of them empty. They are written out without being parsed."""

    def __init__(self, lists: Iterator[str]) -> None:
        self.lists = lists
        self._items = (item for text in lists for item in json.loads(text))

    def __next__(self) -> Any:
        return next(self._items)


def is_lazy(value: Any) -> bool:
    return isinstance(value, Iterator) or (isinstance(value, dict) and any(map(is_lazy, value.values())))


def json_pieces(value: Any, dumps: Callable[[Any], str]) -> Iterator[str]:
    """The items of one iterator are all lazy, or none is."""
    if not is_lazy(value):
        yield dumps(value)
    elif isinstance(value, dict):
        for position, (key, item) in enumerate(value.items()):
            yield f"{',' if position else '{'}{dumps(key)}:"
            yield from json_pieces(item, dumps)
        yield "}"
    elif isinstance(value, Encoded):
        yield "["
        yield from (("," if number else "") + text[1:-1] for number, text in enumerate(value.lists))
        yield "]"
    else:
        yield "["
        for number, batch in enumerate(batches(value)):
            yield "," if number else ""
            if not is_lazy(batch[0]):
                yield dumps(batch)[1:-1]
                continue
            for position, item in enumerate(batch):
                yield "," if position else ""
                yield from json_pieces(item, dumps)
        yield "]"
