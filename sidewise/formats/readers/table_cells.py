"""Parse the cells of a candidates table: its steps, its media and its facts."""

from __future__ import annotations

import ast
import json
import math
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sidewise.content import Facts, Step
from sidewise.errors import InputError
from sidewise.formats.cells import is_missing, normalise_header, quote, trim
from sidewise.formats.decoding import load_json, storable
from sidewise.formats.intake import Intake
from sidewise.formats.records import MediaFile, ReadStep, start_clock
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.gui_actions import read_gui_action
from sidewise.formats.steps.unknown import unknown_step
from sidewise.formats.tables.grids import Table
from sidewise.formats.tables.typed_columns import parse_number
from sidewise.formats.values import as_number, as_outcome, as_text, as_timestamp, paragraphs

_FIELDS = frozenset({"action", "observation", "screenshot", "reasoning", "time", "message", "role"})
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d{1,9})?)")
_EARLIEST_TIMESTAMP = 1e8  # three years: no run is that long, and none that old
_EARLIEST_IN_MILLISECONDS = 1e11

_DOLLARS = re.compile(r"^(?:US)?\$\s*|\s*(?:\$|USD)$|^USD\s*", re.IGNORECASE)
_SECONDS = re.compile(r"\s*s(?:ec(?:ond)?s?)?$", re.IGNORECASE)


def required_media(relative: str, what: str, source: Source, row: int, intake: Intake) -> MediaFile | None:
    """Find the media file that a cell names, and raise if it is missing."""
    if is_missing(relative):
        return None
    media = intake.media(source, source.path.parent, relative, row)
    if media is None:
        cause = f"{what} {quote(relative)} is missing. Paths are relative to the table"
        raise InputError(cause, file=source.name, row=row)
    return media


def read_steps(cell: Any, source: Source, row: int, intake: Intake) -> list[ReadStep]:
    if isinstance(cell, str):
        cell = [] if is_missing(cell) else _parse(trim(cell), source.name, row)
    if not isinstance(cell, list):
        raise InputError("“steps” must be a list", file=source.name, row=row)
    steps = [_read_step(item, number, source, row, intake) for number, item in enumerate(cell, start=1)]
    are_timestamps = {step.time >= _EARLIEST_TIMESTAMP for step in steps if step.time is not None}
    if len(are_timestamps) > 1:
        raise InputError("the steps' times mix seconds and timestamps", file=source.name, row=row)
    if True in are_timestamps:
        start_clock(steps)
    return steps


def _parse(text: str, name: str, row: int) -> Any:
    """Parse a cell as JSON or as a Python literal."""
    try:
        return load_json(text, name, row=row)
    except InputError as error:
        try:
            # pandas writes a list into a CSV cell as Python would.
            return load_json(json.dumps(ast.literal_eval(text)), name, row=row)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise InputError(f"in “steps”, {error.cause}", file=name, row=row) from error


def _read_step(item: Any, number: int, source: Source, row: int, intake: Intake) -> ReadStep:
    if isinstance(item, str):
        item = {"action": item}
    if not isinstance(item, dict):
        raise InputError(f"step {number} must be an object or text", file=source.name, row=row)
    fields = {normalise_header(key): value for key, value in item.items()}
    if fields and not fields.keys() & _FIELDS:
        return unknown_step(item, intake, source.name)
    for unread in sorted(fields.keys() - _FIELDS):
        intake.warn(source.name, f"the steps' field {quote(unread)} was not read.")
    action, remarks = read_gui_action(fields.get("action"), surely_code=False)
    screenshot = trim(as_text(fields.get("screenshot")))
    try:
        time = _seconds(as_text(fields.get("time")))
    except InputError as error:
        raise InputError(f"step {number}: {error.cause}", file=source.name, row=row) from error
    role = as_text(fields.get("role")).strip().lower()
    if role in ("system", "setup"):
        intake.hide(Hidden.SYSTEM_PROMPT)
        return Step("setup")
    return Step(
        role="user" if role == "user" else "environment" if role in ("environment", "tool") else "agent",
        message=as_text(fields.get("message")),
        action=action,
        observation=as_text(fields.get("observation")),
        reasoning=paragraphs(as_text(fields.get("reasoning")), remarks),
        screenshot=(
            intake.inline_image(screenshot, source.name)
            if screenshot.startswith("data:")
            else required_media(screenshot, f"step {number}’s screenshot", source, row, intake)
        ),
        time=time,
    )


def _seconds(text: str) -> float | None:
    """Read a step's time from seconds, `mm:ss` or a timestamp."""
    text = trim(text)
    if is_missing(text):
        return None
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    seconds = as_number(re.sub(r",(?=\d{1,2}\Z)", ".", text.removesuffix("s").strip()))
    if seconds is None:
        seconds = as_timestamp(text)
    if seconds is None or seconds < 0:
        raise InputError(f"the time {quote(text)} is not seconds, mm:ss or an ISO timestamp")
    return seconds / 1000 if seconds >= _EARLIEST_IN_MILLISECONDS else seconds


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
        seconds=_duration(cells.get(timed, ""), timed),
        columns=columns,
    )


def _outcome(cell: str) -> float | None:
    if (outcome := as_outcome(cell)) is not None:
        return outcome
    number = _number(cell.removesuffix("%"), "outcome")
    return number / 100 if number and cell.endswith("%") else number


def _duration(cell: str, header: str) -> float | None:
    """Read seconds from a number, `90 s` or `1:30`."""
    return _seconds(cell) if _CLOCK.fullmatch(cell) else _number(_SECONDS.sub("", cell), header)


def _number(cell: str, header: str, whole: bool = False) -> float | None:
    number = parse_number(cell, header, whole=whole)
    return None if math.isnan(number) else number
