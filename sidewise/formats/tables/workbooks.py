"""Excel workbooks (XLSX)."""

from __future__ import annotations

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any, BinaryIO

import openpyxl
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.archives import open_archive
from sidewise.formats.cells import quote
from sidewise.formats.tables.grids import Table, check_cell, check_size, fill_table, find_header, name_columns

_PADDED_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
# openpyxl has no error of its own for a damaged workbook; XML parse errors are SyntaxErrors.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, SyntaxError, TypeError, ValueError)


def read_workbook(table: Table, file: BinaryIO, known: Collection[str], keep: Collection[str] | None) -> None:
    open_archive(
        file,
        table.name,
        max_bytes=limits.MAX_WORKBOOK_UNPACKED_BYTES,
        max_ratio=limits.MAX_WORKBOOK_RATIO,
        ratio_from=limits.WORKBOOK_RATIO_APPLIES_FROM_BYTES,
        advice=". Save the workbook as CSV",
    ).close()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions that we do not read
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            _read_best_sheet(table, workbook, known, keep)
    except InputError:
        raise
    except (*_DAMAGE, RuntimeError) as error:
        raise InputError("not an XLSX workbook, or a damaged one", file=table.name) from error


def _read_best_sheet(
    table: Table, workbook: Any, known: Collection[str], keep: Collection[str] | None
) -> None:
    sheets = []
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # some programs record a wrong size
        top = list(islice(_rows(sheet, table.name), limits.MAX_ROWS_ABOVE_HEADER + 1))
        if header := find_header(top, known):
            sheets.append((sheet, header))
    if not sheets:
        raise InputError("the workbook is empty", file=table.name)
    sheet, header = max(sheets, key=lambda pair: (pair[1].recognised, pair[0].sheet_state == "visible"))
    if others := [quote(other.title) for other, its in sheets if other is not sheet and its.recognised >= 2]:
        table.warnings.append(
            f"{table.name}: only the sheet {quote(sheet.title)} was read, not {', '.join(others)}."
        )
    positions = name_columns(table, header.cells, known, keep, header.position + 1)
    width = len(header.cells)
    rows = pd.DataFrame(
        [(row + [""] * width)[:width] for row in _rows(sheet, table.name, width)], dtype=object
    )
    fill_table(table, header, rows.iloc[header.position + 1 :].astype("category"), positions, keep)


def _rows(sheet: Any, name: str, width: int = 1) -> Iterator[list[str]]:
    for number, row in enumerate(sheet.iter_rows(), start=1):
        check_size(number, width, name)
        yield [check_cell(_cell_text(cell), name, number) for cell in row[: limits.MAX_COLUMNS + 1]]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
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
