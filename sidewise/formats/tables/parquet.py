"""Parquet files, which need the `parquet` extra."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.decoding import storable
from sidewise.formats.tables.grids import Table, as_cell, check_cell, check_size, name_columns, text_frame


def read_parquet(table: Table, file: BinaryIO, known: Collection[str], keep: Collection[str] | None) -> None:
    try:
        _read(table, file, known, keep)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError("the Parquet file is damaged or cut short", file=table.name) from error


def _read(table: Table, file: Any, known: Collection[str], keep: Collection[str] | None) -> None:
    outline = pq.ParquetFile(file)
    names, metadata = outline.schema_arrow.names, outline.metadata
    positions = name_columns(table, names, known, keep)
    check_size(metadata.num_rows, len(names), table.name)
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if unpacked > limits.MAX_TABLE_BYTES:
        cause = f"the file unpacks to more than {limits.MAX_TABLE_BYTES // 1024**2:,} MB"
        raise InputError(cause, file=table.name)
    # As dictionaries, a text that is stored once for many rows is held once too.
    flat = [field.name for field in outline.schema_arrow if not pa.types.is_nested(field.type)]
    source = pq.ParquetFile(file, metadata=metadata, read_dictionary=flat)
    columns = {
        column: _cells(source.read([names[position]], use_threads=False).column(0), table.name)
        for column, position in positions.items()
    }
    table.frame = text_frame(columns, range(1, metadata.num_rows + 1))


def _cells(column: Any, name: str) -> np.ndarray:
    """Convert one Parquet column to an array of cells."""
    parts = [np.empty(0, object)]
    for chunk in column.chunks:
        is_coded = pa.types.is_dictionary(chunk.type)
        values = (chunk.dictionary if is_coded else chunk).to_pylist()
        cells = np.fromiter((_cell(value, name) for value in [*values, None]), object)
        parts.append(cells[chunk.indices.cast("int64").fill_null(-1).to_numpy()] if is_coded else cells[:-1])
    return np.concatenate(parts)


def _cell(value: object, name: str) -> object:
    # Some writers do not mark their text as text.
    cell = as_cell(value.decode(errors="replace") if isinstance(value, bytes) else value)
    return storable(check_cell(cell, name)) if isinstance(cell, str) else cell
