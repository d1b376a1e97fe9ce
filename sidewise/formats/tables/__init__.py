"""Read a table as people save it: CSV, TSV, XLSX, JSON, JSON Lines or Parquet. Cells come back as text."""

from __future__ import annotations

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.archives import open_archive
from sidewise.formats.cells import quote
from sidewise.formats.decoding import ENCODING_WARNINGS, as_text_file, open_file, storable
from sidewise.formats.tables.delimited import read_delimited
from sidewise.formats.tables.grids import Table, as_cell
from sidewise.formats.tables.json_rows import read_json
from sidewise.formats.values import as_text

TableSource = str | PathLike[str] | pd.DataFrame

_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
TABLE_SUFFIXES = _JSON_SUFFIXES | {".csv", ".tsv", ".xlsx", ".parquet"}
_JSON_START = re.compile(r'\s*(?:\[\s*[{\]]|\{\s*")')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF",
}
_PADDED_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
# openpyxl has no error of its own for a damaged workbook; XML parse errors are SyntaxErrors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError, ValueError)


def read_table(
    source: TableSource,
    *,
    known: Collection[str],
    name: str | None = None,
    keep: Collection[str] | None = None,
) -> Table:
    """Read a file or a DataFrame, calling it `name` in messages. See `Table` for `known` and `keep`."""
    if isinstance(source, pd.DataFrame):
        return _read_frame(Table("the DataFrame", known=known, keep=keep), source)
    path = Path(source)
    table = Table(name or path.name, known=known, keep=keep)
    with open_file(path, table.name, limits.MAX_TABLE_BYTES) as file:
        start = file.read(8)
        file.seek(0)
        for signature, description in _OTHER_FORMATS.items():
            if start.startswith(signature):
                raise table.error(f"this is {description}. Save the table as CSV or XLSX")
        if start.startswith(b"PAR1"):
            _read_parquet(table, file)
        elif start.startswith(b"PK\x03\x04"):
            _read_workbook(table, file)
        else:
            _read_text(table, file, path.suffix.lower())
    return table


def _read_text(table: Table, file: BinaryIO, suffix: str) -> None:
    with as_text_file(file, table.name) as text:
        if text.encoding in ENCODING_WARNINGS:
            table.warn(ENCODING_WARNINGS[text.encoding])
        opening = text.read(100_000).strip()
        text.seek(0)
        if opening and (suffix in _JSON_SUFFIXES or _JSON_START.match(opening)):
            read_json(table, text)
        else:
            data = text.buffer.read() if text.encoding == "utf-8" else text.read().encode()
            read_delimited(table, data if data.endswith((b"\n", b"\r")) else data + b"\n")


def _read_frame(table: Table, frame: pd.DataFrame) -> Table:
    columns = {}
    for column, position in table.name_columns([str(header) for header in frame.columns]).items():
        try:
            codes, values = pd.factorize(frame.iloc[:, position])
            columns[column] = np.fromiter([*map(as_cell, values), ""], object)[codes]
        except TypeError:  # lists, such as tags
            columns[column] = np.fromiter(map(as_cell, frame.iloc[:, position]), object)
    table.set_frame(columns, frame.index if frame.index.dtype.kind == "i" else range(len(frame)))
    return table


@contextmanager
def _refusing(table: Table, cause: str, *errors: type[Exception]) -> Iterator[None]:
    """Report these errors of a library as bad input."""
    try:
        yield
    except InputError:
        raise
    except errors as error:
        raise table.error(cause) from error


def _read_parquet(table: Table, file: BinaryIO) -> None:
    if find_spec("pyarrow") is None:
        raise table.error(
            "Parquet needs the parquet extra. In a checkout of Sidewise, run: pip install '.[parquet]'"
        )
    import pyarrow as pa
    import pyarrow.parquet as pq

    damage = pa.ArrowException, OSError, ValueError, OverflowError
    with _refusing(table, "the Parquet file is damaged or cut short", *damage):
        outline = pq.ParquetFile(file)
        names, metadata = outline.schema_arrow.names, outline.metadata
        positions = table.name_columns(names)
        table.check_size(metadata.num_rows, len(names))
        unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
        if unpacked > limits.MAX_TABLE_BYTES:
            raise table.error(f"the file unpacks to more than {limits.MAX_TABLE_BYTES // 1024**2:,} MB")
        # As dictionaries, a text that is stored once for many rows is held once too.
        flat = [field.name for field in outline.schema_arrow if not pa.types.is_nested(field.type)]
        source = pq.ParquetFile(file, metadata=metadata, read_dictionary=flat)
        columns = {}
        for column, position in positions.items():
            chunks = source.read([names[position]], use_threads=False).column(0).chunks
            cells = [_parquet_cells(chunk, table) for chunk in chunks]
            columns[column] = np.concatenate([np.empty(0, object), *cells])
        table.set_frame(columns, range(1, metadata.num_rows + 1))


def _parquet_cells(chunk: Any, table: Table) -> np.ndarray:
    def convert(value: object) -> object:
        # Some writers do not mark their text as text.
        cell = as_cell(value.decode(errors="replace") if isinstance(value, bytes) else value)
        return storable(table.check_cell(cell)) if isinstance(cell, str) else cell

    if not hasattr(chunk, "dictionary"):
        return np.fromiter(map(convert, chunk.to_pylist()), object)
    cells = np.fromiter(map(convert, [*chunk.dictionary.to_pylist(), None]), object)
    return cells[chunk.indices.cast("int64").fill_null(-1).to_numpy()]


def _read_workbook(table: Table, file: BinaryIO) -> None:
    import openpyxl  # slow to import

    open_archive(
        file,
        table.name,
        max_bytes=limits.MAX_WORKBOOK_UNPACKED_BYTES,
        max_ratio=limits.MAX_WORKBOOK_RATIO,
        ratio_from=limits.WORKBOOK_RATIO_APPLIES_FROM_BYTES,
        advice=". Save the workbook as CSV",
    ).close()
    # It warns about styles and extensions that we do not read.
    with (
        _refusing(table, "not an XLSX workbook, or a damaged one", *_DAMAGE, RuntimeError),
        warnings.catch_warnings(action="ignore"),
    ):
        _read_best_sheet(table, openpyxl.load_workbook(file, read_only=True, data_only=True))


def _read_best_sheet(table: Table, workbook: Any) -> None:
    sheets = []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size
        if header := table.find_header(list(islice(_rows(sheet, table), limits.MAX_ROWS_ABOVE_HEADER + 1))):
            sheets.append((sheet, header))
    if not sheets:
        raise table.error("the workbook is empty")
    sheet, header = max(sheets, key=lambda pair: (pair[1].recognised, pair[0].sheet_state == "visible"))
    if others := [quote(other.title) for other, its in sheets if other is not sheet and its.recognised >= 2]:
        table.warn(f"only the sheet {quote(sheet.title)} was read, not {', '.join(others)}.")
    positions, width = table.name_columns(header.cells, header.position + 1), len(header.cells)
    rows = pd.DataFrame([(row + [""] * width)[:width] for row in _rows(sheet, table, width)], dtype=object)
    table.fill(header, rows.iloc[header.position + 1 :].astype("category"), positions)


def _rows(sheet: Any, table: Table, width: int = 1) -> Iterator[list[str]]:
    for number, row in enumerate(sheet.iter_rows(), start=1):
        table.check_size(number, width)
        yield [table.check_cell(_cell_text(cell), number) for cell in row[: limits.MAX_COLUMNS + 1]]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, bool):
        return as_text(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, int | float):
        # A number formatted to show as 007 or 1.10 is a name to the person who typed it.
        if padded := _PADDED_FORMAT.fullmatch(cell.number_format or ""):
            shown = f"{value:0{len(padded[0])}.{len(padded[2] or '')}f}"
            if float(shown) == value:
                return shown
        return str(value).removesuffix(".0")
    return str(value).replace("_x000D_", "\r")
