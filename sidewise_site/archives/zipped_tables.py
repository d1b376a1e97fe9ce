"""Tables as JSON Lines in a zip, as backups and study archives hold them."""

from __future__ import annotations

import base64
import io
import json
import math
import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any, TypeVar

from django.db import DataError, IntegrityError, connection, models

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.archives import open_archive
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_JSON_DEPTH
from studies.storage import check_room

MAX_ROW_BYTES = 256 * 2**20
MAX_ROW_VALUES = 2_000_000  # or one for each byte of the zip. Parsed, an empty list takes 20 times its text.
MAX_SMALL_FILE_BYTES = 2**20
_BATCH_ROWS, _BATCH_BYTES = 1000, 4 * 2**20
# Up to the next comma or opening bracket that is outside a string. One of these comes before each value.
_TO_NEXT_VALUE = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"?|[^",\[{]++)*+(.?)', re.DOTALL)
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, UnicodeError)

Row = dict[str, Any]
Made = TypeVar("Made")


# Beyond these, adding a day or changing the time zone may overflow.
_YEARS = range(2, 9999)


def write_table(archive: zipfile.ZipFile, member: str, rows: Iterable[Row]) -> int:
    count = 0
    with archive.open(member, "w", force_zip64=True) as lines:
        for count, row in enumerate(rows, start=1):
            line = json.dumps(row, default=_as_text).encode() + b"\n"
            if len(line) > MAX_ROW_BYTES:  # better now than on the day that it is needed
                raise InputError(f"{_too_long()}, so it could not be read back", file=member, row=count)
            lines.write(line)
    return count


def write_file(archive: zipfile.ZipFile, member: str, content: IO[bytes]) -> None:
    """Add a media file to a zip, without compressing it again."""
    with content, archive.open(zipfile.ZipInfo(member), "w", force_zip64=True) as copy:
        shutil.copyfileobj(content, copy)


def _as_text(value: Any) -> str:
    return value.isoformat() if isinstance(value, datetime) else base64.b64encode(value).decode()


def _too_long() -> str:
    return f"this row is over the limit of {MAX_ROW_BYTES // 2**20} MB"


def brief(text: object) -> str:
    """Shorten any text for a message."""
    return "".join(each if each.isprintable() else "?" for each in str(text)[:200])


@contextmanager
def reading(path: Path, what: str, max_ratio: int) -> Iterator[ZippedTables]:
    """Open a zip of tables. Damage, and rows that the database refuses, become an InputError."""
    try:
        path.open("rb").close()  # a file that cannot be opened is not a damaged one
        with open_archive(path, str(path), max_ratio=max_ratio) as archive:
            yield ZippedTables(archive, path, max_ratio)
    except (*_DAMAGE, DataError, IntegrityError) as error:
        raise InputError(f"is not a whole {what} ({brief(error)})", file=path) from error
    except OSError as error:
        raise InputError(f"cannot be loaded ({error.strerror})", file=path) from error


class ZippedTables:
    def __init__(self, archive: zipfile.ZipFile, path: Path, max_ratio: int) -> None:
        self.archive, self.path, self.members = archive, path, set(archive.namelist())
        self.size = path.stat().st_size
        self.most_bytes = max(limits.RATIO_APPLIES_FROM_BYTES, max_ratio * self.size)

    def error(self, cause: str, member: str = "", row: int | None = None) -> InputError:
        return InputError(cause, file=f"{self.path}/{member}" if member else self.path, row=row)

    def open(self, member: str) -> io.BufferedReader:
        if member not in self.members:
            raise self.error(f"lacks {member}")
        return io.BufferedReader(self.archive.open(member), 2**16)  # type: ignore[arg-type]

    def small_file(self, member: str) -> bytes:
        with self.open(member) as file:
            if len(content := file.read(MAX_SMALL_FILE_BYTES + 1)) > MAX_SMALL_FILE_BYTES:
                raise self.error(f"is over the limit of {MAX_SMALL_FILE_BYTES // 2**20} MB", member)
        return content

    def manifest(self, format_name: str, version: int) -> Row | None:
        """Read the manifest. None if the zip is of another format."""
        text = self.small_file("manifest.json") if "manifest.json" in self.members else b""
        try:
            found = json.loads(text)
            if found["format"] != format_name or type(found["version"]) is not int:
                return None
        except (KeyError, TypeError, ValueError, RecursionError):
            return None
        if found["version"] > version:
            raise self.error("was written by a newer Sidewise. Upgrade this one to open it")
        return dict(found)

    def batches(self, member: str, make: Callable[[Row], Made]) -> Iterator[list[Made]]:
        """Read a table in small batches. `make` builds each row, or refuses it with a ValueError."""
        batch, size = [], 0
        with self.open(member) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_ROW_BYTES + 1), b""), start=1):
                try:
                    batch.append(make(self._parse(line)))
                except (ValueError, OverflowError, RecursionError) as error:
                    raise self.error(brief(error), member, number) from error
                size += len(line)
                if len(batch) == _BATCH_ROWS or size > _BATCH_BYTES or not file.peek(1):
                    check_room(size)
                    yield batch
                    batch, size = [], 0

    def _parse(self, line: bytes) -> Row:
        if len(line) > MAX_ROW_BYTES:
            raise ValueError(_too_long())
        most = max(MAX_ROW_VALUES, self.size)
        if _has_more_values(line, most):
            raise ValueError(f"this row is over the limit of {most:,} values")
        try:
            row = json.loads(line.decode())
        except (ValueError, RecursionError) as error:
            raise ValueError(f"this row is not JSON ({error})") from error
        if not isinstance(row, dict):
            raise ValueError("this row is not a JSON object")
        return row


def _has_more_values(line: bytes, most: int) -> bool:
    if sum(map(line.count, (b",", b"[", b"{"))) <= most:  # quick, though it also counts those in text
        return False
    return any(match[1] for match in islice(_TO_NEXT_VALUE.finditer(line), most, most + 1))


def load_table(
    archive: ZippedTables, member: str, model: type[models.Model], prepare: Callable[[Row], Row]
) -> int:
    """Insert a member's rows as they are, and count them. `prepare` gives a row by its fields' names."""
    quote = connection.ops.quote_name
    table = quote(model._meta.db_table)
    fields = {field.attname: field for field in model._meta.concrete_fields}
    columns = ", ".join(quote(str(field.column)) for field in fields.values())
    # In SQL, because the ORM would stamp each row with the present time.
    insert = f"INSERT INTO {table} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
    count = 0
    with connection.cursor() as cursor:

        def values(row: Row) -> list[Any]:
            row = prepare(row)
            if odd := row.keys() ^ fields.keys():
                raise ValueError(f"the column {min(odd)} is missing or unknown")
            return [
                field.get_db_prep_save(_column_value(field, row[name]), cursor.db)
                for name, field in fields.items()
            ]

        for batch in archive.batches(member, values):
            try:
                cursor.executemany(insert, batch)
            except (DataError, IntegrityError) as error:
                raise archive.error(f"its rows cannot be stored ({brief(error)})", member) from error
            count += len(batch)
    return count


def _column_value(field: models.Field, value: Any) -> Any:
    """Convert a JSON value to its column's type, or raise a ValueError.

    Django's `to_python` would take almost anything.
    """
    if value is None and field.null:
        return None
    try:
        return _converted(field, value)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{field.attname} cannot be used: {error}") from error


def _converted(field: models.Field, value: Any) -> Any:
    if isinstance(field, models.ForeignKey):
        return _converted(field.target_field, value)
    if isinstance(field, models.JSONField) and value is not None:
        return _plain(value)
    if isinstance(field, models.BooleanField) and type(value) is bool:
        return value
    if isinstance(field, models.IntegerField) and type(value) is int:
        return _plain(value)
    if isinstance(field, models.FloatField) and type(value) in (int, float):
        return _plain(float(value))
    if isinstance(field, models.CharField | models.TextField) and type(value) is str:
        return storable(value)
    if isinstance(field, models.BinaryField) and type(value) is str:
        return base64.b64decode(value, validate=True)
    if isinstance(field, models.DateTimeField) and type(value) is str:
        moment = datetime.fromisoformat(value)
        if moment.tzinfo is None or moment.year not in _YEARS:
            raise ValueError("the time has no zone, or is out of range")
        return moment
    raise ValueError("it is missing" if value is None else "it is of the wrong type")


def _plain(value: Any, depth: int = 1) -> Any:
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, list | dict) and depth > MAX_JSON_DEPTH:
        raise ValueError(f"it is nested more than {MAX_JSON_DEPTH} deep")
    if isinstance(value, list):
        return [_plain(each, depth + 1) for each in value]
    if isinstance(value, dict):
        return {storable(key): _plain(each, depth + 1) for key, each in value.items()}
    if not (math.isfinite(value) if isinstance(value, float) else -(2**63) <= (value or 0) < 2**63):
        raise ValueError("a number is out of range")
    return value
