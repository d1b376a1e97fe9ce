"""Tables saved as JSON or JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, TextIO

import numpy as np

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import normalise_header, quote, trim
from sidewise.formats.decoding import parse_json
from sidewise.formats.tables.grids import Table, check_cell, check_size, text_frame


class _Number(str):
    """A bare number as it was written, so that a system called 1.10 does not become 1.1."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)


def read_json(table: Table, text: TextIO, known: Collection[str], keep: Collection[str] | None) -> None:
    columns: dict[str, list[Any]] = {}
    column_of: dict[str, str] = {}
    shared: dict[str, str] = {}  # equal cells share one string, which keeps a million rows small
    numbers: list[int] = []
    for number, record in _records(text, table.name, known):
        if not isinstance(record, dict):
            raise InputError("each row must be a JSON object, with names", file=table.name, row=number)
        if not record:
            continue
        for key, value in record.items():
            if key not in column_of:
                column_of[key] = column = normalise_header(key)
                table.headers.setdefault(column, trim(key))
                if len(table.headers) > limits.MAX_COLUMNS:
                    raise InputError(
                        f"the table has more than {limits.MAX_COLUMNS:,} columns", file=table.name
                    )
            column = column_of[key]
            if keep is not None and column not in keep:
                continue
            cells = columns.setdefault(column, [])
            if len(cells) > len(numbers):
                if column in known:
                    raise InputError(f"two fields are called {quote(column)}", file=table.name, row=number)
                continue
            cell = _cell(value, table.name, number)
            cells.extend([""] * (len(numbers) - len(cells)))
            cells.append(shared.setdefault(cell, cell) if isinstance(cell, str) else cell)
        numbers.append(number)
        check_size(len(numbers), len(columns), table.name)
    for cells in columns.values():
        cells.extend([""] * (len(numbers) - len(cells)))
    table.frame = text_frame({name: np.fromiter(cells, object) for name, cells in columns.items()}, numbers)


def _records(text: TextIO, name: str, known: Collection[str]) -> Iterator[tuple[int, Any]]:
    """Yield each row's number and value."""
    if _is_json_lines(text):
        for number, line in _lines(text):
            yield number, parse_json(_DECODER.decode, line, name, number)
    else:
        text.seek(0)
        whole = parse_json(_DECODER.decode, text.read(), name, None)
        yield from enumerate(_unwrap(whole, name, known), start=1)


def _lines(text: TextIO) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that are not blank, one at a time, since a row may hold a whole run."""
    text.seek(0)
    for number, line in enumerate(text, start=1):
        if line := line.removeprefix("\ufeff").strip():  # files that were joined keep their marks
            yield number, line


def _is_json_lines(text: TextIO) -> bool:
    ends = [line[0] + line[-1] for _, line in islice(_lines(text), 2)]
    return len(ends) == 2 and ends[0] == "{}" and ends[1][0] not in ",]}"


def _unwrap(value: Any, name: str, known: Collection[str]) -> list[Any]:
    """Find the list of rows in a JSON document, bare or under the key that fits best."""
    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        raise InputError("a JSON table is a list of objects", file=name)
    lists = {
        key: item
        for key, item in value.items()
        if isinstance(item, list) and item and isinstance(item[0], dict)
    }
    matches = {key: _count_known(item[0], known) for key, item in lists.items()}
    best = [key for key, count in matches.items() if count == max(matches.values())]
    if not best or _count_known(value, known) >= max(2, matches[best[0]]):
        return [] if list(value.values()) == [[]] else [value]
    if len(best) > 1:
        raise InputError(f"the rows could be under {' or '.join(map(quote, best[:5]))}. Keep one", file=name)
    return lists[best[0]]


def _count_known(record: dict[str, Any], known: Collection[str]) -> int:
    return sum(normalise_header(key) in known for key in record)


def _cell(value: Any, name: str, row: int) -> Any:
    """Convert a JSON value to a cell: text, a list or a dict."""
    if isinstance(value, str):
        return check_cell(str(value), name, row)
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else _with_numbers(value)


def _with_numbers(value: Any) -> Any:
    """Turn the numbers inside a list or an object back from text into numbers."""
    if isinstance(value, _Number):
        return int(value) if len(value) < 100 and value.lstrip("-").isdigit() else float(value)
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    return value
