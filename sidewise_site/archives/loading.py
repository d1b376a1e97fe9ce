"""Load a table from a backup or an archive, checking that each value is one that its column can hold."""

from __future__ import annotations

import base64
import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

from django.db import DataError, IntegrityError, connection, models

from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_JSON_DEPTH
from sidewise_site.archives.zipped_tables import Row, ZippedTables, brief

# Beyond these, adding a day or changing the time zone may overflow.
_YEARS = range(2, 9999)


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
    """Raises a ValueError that names the column. Django's own `to_python` would take almost anything."""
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
