"""Tables saved as JSON or JSON Lines."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Any, TextIO

import numpy as np

from sidewise.formats.cells import normalise_header, quote, trim
from sidewise.formats.decoding import load_json
from sidewise.formats.tables.grids import Table
from sidewise.formats.values import as_list, as_text, objects_in


class _Number(str):
    """A bare number as it was written, so that a system called 1.10 does not become 1.1."""


_DECODER = json.JSONDecoder(parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None)


def read_json(table: Table, text: TextIO) -> None:
    columns: dict[str, list[Any]] = {}
    column_of = cache(normalise_header)
    shared: dict[str, str] = {}  # equal cells share one string, which keeps a million rows small
    numbers: list[int] = []
    for number, record in _records(text, table):
        if not isinstance(record, dict):
            raise table.error("each row must be a JSON object, with names", number)
        for key, value in record.items():
            if (column := column_of(key)) not in table.headers:
                table.headers[column] = trim(key)
            if table.keep is not None and column not in table.keep:
                continue
            cells = columns.setdefault(column, [])
            if len(cells) <= len(numbers):
                cell = _cell(value)
                cells.extend([""] * (len(numbers) - len(cells)))
                if isinstance(cell, str):
                    cell = shared.setdefault(cell, table.check_cell(cell, number))
                cells.append(cell)
            elif column in table.known:
                raise table.error(f"two fields are called {quote(column)}", number)
        numbers += [number] if record else []
        table.check_size(len(numbers), len(columns))
    for cells in columns.values():
        cells.extend([""] * (len(numbers) - len(cells)))
    table.set_frame({name: np.fromiter(cells, object) for name, cells in columns.items()}, numbers)


def _records(text: TextIO, table: Table) -> Iterator[tuple[int, Any]]:
    """Yield each row's number and value."""
    ends = [line[0] + line[-1] for _, line in islice(_lines(text), 2)]
    if len(ends) == 2 and ends[0] == "{}" and ends[1][0] not in ",]}":  # JSON Lines
        for number, line in _lines(text):
            yield number, load_json(line, table.name, number, _DECODER.decode)
    else:
        text.seek(0)
        document = load_json(text.read(), table.name, None, _DECODER.decode)
        yield from enumerate(_unwrap(document, table), start=1)


def _lines(text: TextIO) -> Iterator[tuple[int, str]]:
    """Yield the numbered lines that are not blank, one at a time, since a row may hold a whole run."""
    text.seek(0)
    for number, line in enumerate(text, start=1):
        if line := line.removeprefix("\ufeff").strip():  # files that were joined keep their marks
            yield number, line


def _unwrap(value: Any, table: Table) -> list[Any]:
    """Find the list of rows in a JSON document, bare or under the key that fits best."""

    def count_known(record: dict[str, Any]) -> int:
        return sum(normalise_header(key) in table.known for key in record)

    if isinstance(value, list):
        return value
    if not isinstance(value, dict):
        raise table.error("a JSON table is a list of objects")
    matches = {
        key: count_known(first) for key, item in value.items() for first in objects_in(as_list(item)[:1])
    }
    best = [key for key, count in matches.items() if count == max(matches.values())]
    if not best or count_known(value) >= max(2, matches[best[0]]):
        return [] if list(value.values()) == [[]] else [value]
    if len(best) > 1:
        raise table.error(f"the rows could be under {' or '.join(map(quote, best[:5]))}. Keep one")
    return as_list(value[best[0]])


def _cell(value: Any) -> Any:
    """Convert a JSON value to a cell: text, a list or a dict."""
    if isinstance(value, str):
        return str(value)
    return _with_numbers(value) if isinstance(value, list | dict) else as_text(value)


def _with_numbers(value: Any) -> Any:
    """Turn the numbers inside a list or an object back from text into numbers."""
    if isinstance(value, _Number):
        return int(value) if len(value) < 100 and value.lstrip("-").isdigit() else float(value)
    if isinstance(value, list):
        return [_with_numbers(item) for item in value]
    if isinstance(value, dict):
        return {key: _with_numbers(item) for key, item in value.items()}
    return value
