"""Read CSV and TSV with pandas, whichever separator the file was saved with."""

from __future__ import annotations

import io
import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import InputError, locate
from sidewise.formats import limits
from sidewise.formats.cells import unescape_cell
from sidewise.formats.tables import grids
from sidewise.formats.tables.grids import Header, Table

_SEPARATOR_LINE = re.compile(rb'"?sep=([\t !#-/:-@|~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_HEADER_BYTES = 1_000_000


def read_delimited(table: Table, data: bytes, known: Collection[str], keep: Collection[str] | None) -> None:
    """Fill `table` from delimited text in UTF-8 that ends with a line break."""
    if b"\0" in data:
        raise InputError("this is not a text file: it holds NUL characters", file=table.name)
    separator, header = _find_layout(data[:_HEADER_BYTES], known)
    ends, widths, has_bad_quote = _measure_rows(data, separator)
    if has_bad_quote:
        cause = 'a quote that opens here is not closed at the end of its cell. Inside quotes, write " as ""'
        raise InputError(cause, file=table.name, row=len(ends) + 1)
    if header is None:
        raise InputError("the file is empty", file=table.name)
    positions = grids.name_columns(table, header.cells, known, keep, header.position + 1)
    grids.check_size(len(widths) - header.position - 1, int(widths.max()), table.name)
    named = max(index + 1 for index, cell in enumerate(header.cells) if cell.strip())
    # Of a column that is not kept, one byte is enough to tell whether the row is empty.
    kinds = {
        at: "S1" if at < named and at not in positions.values() else "category" for at in range(widths.max())
    }
    rows = _parse(data, separator, ends, widths, kinds).iloc[header.position + 1 :]
    if (overflows := grids.has_content(rows.iloc[:, named:])).any():
        row = rows.index[int(overflows.argmax())]
        cause = f"it has {widths[row]} cells, but the header names {named}"
        advice = "Put double quotes around text that holds the separator"
        raise InputError(f"{cause}. {advice}", file=table.name, row=row + 1)
    grids.fill_table(table, header, rows, positions, keep, clean=unescape_cell)
    if len(short := table.frame.index[widths[table.frame.index - 1] < named]):
        others = f", as do {len(short) - 1:,} more rows" if len(short) > 1 else ""
        table.warnings.append(
            f"{locate(table.name, short[0])}: has fewer cells than the header{others}. "
            "The missing cells were read as empty."
        )


def _find_layout(start: bytes, known: Collection[str]) -> tuple[bytes, Header | None]:
    """Choose the separator that gives the best header. Sniffers are misled by titles and by short rows."""
    declared = _SEPARATOR_LINE.match(start)
    present = [separator for separator in (b",", b"\t", b";", b"|") if separator in start] or [b","]
    start = start[declared.end() :] if declared else start
    layouts = []
    for separator in [declared[1]] if declared else present:
        ends, widths = (
            each[: limits.MAX_ROWS_ABOVE_HEADER + 1] for each in _measure_rows(start, separator)[:2]
        )
        rows: Any = (
            _parse(start[: ends[-1] + 1], separator, ends, widths, object).to_numpy() if len(ends) else []
        )
        if header := grids.find_header(
            [row[:width].tolist() for row, width in zip(rows, widths, strict=True)], known
        ):
            layouts.append((separator, header))
    if not layouts:
        return present[0], None
    return max(layouts, key=lambda pair: (pair[1].recognised, -pair[1].position, len(pair[1].cells)))


def _measure_rows(data: bytes, separator: bytes) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return where each row ends, its number of cells, and whether a badly quoted cell follows the last.

    pandas checks none of this: it pads short rows, and a stray quote joins rows in silence.
    """
    inner = rb"[^%b\r\n]" % re.escape(separator)
    opening, closing = rb'"(?<!%b")' % inner, rb'"(?!%b)' % inner
    simple = rb'[^"%b\r\n]*+%b' % (re.escape(separator), closing)  # holds nothing that could be miscounted
    quoted = re.compile(rb'%b(?!%b)(?:[^"]++|"")*+(%b)?' % (opening, simple, closing))
    masked = (
        quoted.sub(lambda cell: b"x" * len(cell[0]) if cell[1] else b"\0", data) if b'"' in data else data
    )
    masked, bad_quote, _ = masked.partition(b"\0")
    characters = np.frombuffer(masked.replace(b"\r\n", b"\nx").replace(b"\r", b"\n"), np.uint8)
    ends = np.flatnonzero(characters == ord("\n"))
    separators_before = np.searchsorted(np.flatnonzero(characters == ord(separator)), ends)
    return ends, np.diff(separators_before, prepend=0) + 1, bool(bad_quote)


def _parse(data: bytes, separator: bytes, ends: np.ndarray, widths: np.ndarray, kinds: Any) -> pd.DataFrame:
    """Parse every row, blank ones too, so that a row's position gives its number."""
    if (missing := widths.max() - widths).any():  # pandas can overflow its buffer when it pads rows itself
        data = np.insert(np.frombuffer(data, np.uint8), ends.repeat(missing), ord(separator)).tobytes()
    words = separator.join([b"text"] * widths.max())  # or pandas turns a column of digits into numbers
    rows = pd.read_csv(
        io.BytesIO(words + b"\n" + data),
        sep=separator.decode(),
        names=range(widths.max()),
        dtype=kinds,
        na_filter=False,
        skip_blank_lines=False,
    )
    return rows.iloc[1:].reset_index(drop=True)
