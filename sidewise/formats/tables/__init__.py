"""Read a table as people save it: CSV, TSV, XLSX, JSON, JSON Lines or Parquet. Cells come back as text."""

from __future__ import annotations

import re
from collections.abc import Collection
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TextIO

import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.decoding import as_text_file, encoding_warnings, open_file
from sidewise.formats.tables.delimited import read_delimited
from sidewise.formats.tables.grids import Table
from sidewise.formats.tables.json_rows import read_json

TableSource = str | PathLike[str] | pd.DataFrame

_JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
TABLE_SUFFIXES = _JSON_SUFFIXES | {".csv", ".tsv", ".xlsx", ".parquet"}
_JSON_START = re.compile(r'\s*(?:\[\s*[{\]]|\{\s*")')
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"\x1f\x8b": "compressed with gzip",
    b"%PDF": "a PDF",
}


def read_table(
    path: str | PathLike[str],
    *,
    known: Collection[str],
    name: str | None = None,
    keep: Collection[str] | None = None,
) -> Table:
    """Read the table at `path`, calling it `name` in messages.

    `known` holds the normalised headers that the caller recognises, which tell the header from a title above
    it. With `keep`, only those columns reach the frame, perhaps as categoricals; `headers` lists them all.
    """
    path = Path(path)
    table = Table(name or path.name, pd.DataFrame(), {})
    with open_file(path, table.name) as file:
        start = file.read(8)
        file.seek(0)
        for signature, description in _OTHER_FORMATS.items():
            if start.startswith(signature):
                raise InputError(f"this is {description}. Save the table as CSV or XLSX", file=table.name)
        if start.startswith(b"PAR1"):
            if find_spec("pyarrow") is None:
                install = "In a checkout of Sidewise, run: pip install '.[parquet]'"
                raise InputError(f"Parquet needs the parquet extra. {install}", file=table.name)
            from sidewise.formats.tables.parquet import read_parquet

            read_parquet(table, file, known, keep)
        elif start.startswith(b"PK\x03\x04"):
            from sidewise.formats.tables.workbooks import read_workbook  # openpyxl is slow to import

            read_workbook(table, file, known, keep)
        else:
            with as_text_file(file, table.name) as text:
                table.warnings += [f"{table.name}: {warning}" for warning in encoding_warnings(text)]
                opening = text.read(100_000).strip()
                text.seek(0)
                if opening and (path.suffix.lower() in _JSON_SUFFIXES or _JSON_START.match(opening)):
                    read_json(table, text, known, keep)
                else:
                    read_delimited(table, _in_utf8(text), known, keep)
    return table


def _in_utf8(text: TextIO) -> bytes:
    """Return all of the text in UTF-8, with a line break at its end."""
    data = text.buffer.read() if text.encoding == "utf-8" else text.read().encode()
    return data if data.endswith((b"\n", b"\r")) else data + b"\n"
