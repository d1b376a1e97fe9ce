"""A candidates table's other columns, which researchers can see and annotators cannot."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator, Mapping

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.formats.intake import Intake
from sidewise.formats.report import Hidden
from sidewise.formats.tables.grids import Table
from sidewise.formats.tables.typed_columns import parse_number
from sidewise.formats.values import as_outcome, as_text

_DOLLARS = re.compile(r"^(?:US)?\$\s*|\s*(?:\$|USD)$|^USD\s*", re.IGNORECASE)
_SECONDS = re.compile(r"\s*s(?:ec(?:ond)?s?)?$", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,4}):(\d\d(?:\.\d+)?)")


def read_facts(table: Table, taken: Collection[str], intake: Intake) -> Iterator[Facts]:
    """Read each row's facts. A number that cannot be read is an error, since the rest would be averaged."""
    others = [column for column in table.headers if column and column not in taken]
    for row, *values in zip(table.frame.index.tolist(), *(table.frame[each] for each in others), strict=True):
        given = dict(zip(others, values, strict=True))
        cells = {column: text for column, value in given.items() if (text := as_text(value).strip())}
        columns = {table.headers[column]: storable(text) for column, text in cells.items()}
        intake.redactor.scan_columns(columns)
        intake.hide(Hidden.COLUMN, len(cells))
        try:
            yield _facts(cells, columns)
        except InputError as error:
            cause = f"{error.cause}. To keep the column as text, give it another name"
            raise InputError(cause, file=table.name, row=row) from None


def _facts(cells: Mapping[str, str], columns: dict[str, str]) -> Facts:
    tokens = _number(cells.get("tokens", ""), "tokens", whole=True)
    timed = "seconds" if "seconds" in cells else "duration"
    return Facts(
        outcome=_outcome(cells.get("outcome", "")),
        cost=_number(_DOLLARS.sub("", cells.get("cost", "")), "cost"),
        tokens=int(tokens) if tokens else None,
        seconds=_seconds(cells.get(timed, ""), timed),
        columns=columns,
    )


def _outcome(cell: str) -> float | None:
    if (outcome := as_outcome(cell)) is not None:
        return outcome
    number = _number(cell.removesuffix("%"), "outcome")
    return number / 100 if number and cell.endswith("%") else number


def _seconds(cell: str, header: str) -> float | None:
    if clock := _CLOCK.fullmatch(cell):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3])
    return _number(_SECONDS.sub("", cell), header)


def _number(cell: str, header: str, whole: bool = False) -> float | None:
    number = parse_number(cell, header, whole=whole)
    return None if math.isnan(number) else number
