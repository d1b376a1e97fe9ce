"""Read CSV and TSV with pandas, whichever separator the file was saved with."""

from __future__ import annotations

import io
import re
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import locate
from sidewise.formats import limits
from sidewise.formats.cells import unescape_cell
from sidewise.formats.tables.grids import Header, Table, has_content

_SEPARATOR_LINE = re.compile(rb'"?sep=([\t !#-/:-@|~])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_HEADER_BYTES = 1_000_000


def read_delimited(table: Table, data: bytes) -> None:
    """Fill `table` from delimited text in UTF-8 that ends with a line break."""
    if b"\0" in data:
        raise table.error("this is not a text file: it holds NUL characters")
    separator, header = _find_layout(data[:_HEADER_BYTES], table)
    if header and {cell[:1] for cell in header.cells[1:]} == {" "}:  # typed as in `a, "b, c"`
        spaced = rb'(?:(%b) ?|(?<![^\r\n]))("(?:[^"]++|"")*+")?' % re.escape(separator)
        data = re.sub(spaced, rb"\1\2", data)
        separator, header = _find_layout(data[:_HEADER_BYTES], table)
    masked, has_bad_quote = _mask_quoted(data, separator)
    widths = _row_widths(masked, separator)
    if has_bad_quote:
        cause = 'a quote that opens here is not closed at the end of its cell. Inside quotes, write " as ""'
        raise table.error(cause, len(widths) + 1)
    if header is None:
        raise table.error("the file is empty")
    positions = table.name_columns(header.cells, header.position + 1)
    table.check_size(len(widths) - header.position - 1, int(widths.max()))
    named = max(index + 1 for index, cell in enumerate(header.cells) if cell.strip())
    # Of a column that is not kept, one byte is enough to tell whether the row is empty.
    kinds = {
        at: "S1" if at < named and at not in positions.values() else "category" for at in range(widths.max())
    }
    rows = _parse(data, masked, separator, widths, kinds).iloc[header.position + 1 :]
    if (overflows := has_content(rows.iloc[:, named:])).any():
        row = rows.index[int(overflows.argmax())]
        cause = f"it has {widths[row]} cells, but the header names {named}"
        advice = "Put double quotes around text that holds the separator"
        raise table.error(f"{cause}. {advice}", row + 1)
    table.fill(header, rows, positions, clean=unescape_cell)
    if len(short := table.frame.index[widths[table.frame.index - 1] < named]):
        others = f", as do {len(short) - 1:,} more rows" if len(short) > 1 else ""
        table.warnings.append(
            f"{locate(table.name, short[0])}: has fewer cells than the header{others}. "
            "The missing cells were read as empty."
        )


def _find_layout(start: bytes, table: Table) -> tuple[bytes, Header | None]:
    """Choose the separator that gives the best header. Sniffers are misled by titles and by short rows."""
    declared = _SEPARATOR_LINE.match(start)
    present = [separator for separator in (b",", b"\t", b";", b"|") if separator in start] or [b","]
    start = start[declared.end() :] if declared else start
    layouts = []
    for separator in [declared[1]] if declared else present:
        masked, _ = _mask_quoted(start, separator)
        ends = _row_ends(masked)[: limits.MAX_ROWS_ABOVE_HEADER + 1]
        if not len(ends):
            continue
        widths = _row_widths(masked, separator)[: len(ends)]
        rows = _parse(start[: ends[-1] + 1], masked, separator, widths, object).to_numpy()
        cells = [row[:width].tolist() for row, width in zip(rows, widths, strict=True)]
        if header := table.find_header(cells):
            layouts.append((separator, header))
    if not layouts:
        return present[0], None
    return max(layouts, key=lambda pair: (pair[1].recognised, -pair[1].position, len(pair[1].cells)))


def _mask_quoted(data: bytes, separator: bytes) -> tuple[bytes, bool]:
    """Blank out quoted cells, so that separators and line feeds can be counted, keeping every position.

    Stop at a badly quoted cell, and return whether there was one. pandas would join rows there in silence.
    """
    if b'"' in data:
        inner = rb"[^%b\r\n]" % re.escape(separator)
        opening, closing = rb'"(?<!%b")' % inner, rb'"(?!%b)' % inner
        simple = rb'[^"%b\r\n]*+%b' % (re.escape(separator), closing)  # with nothing in it to miscount
        quoted = re.compile(rb'%b(?!%b)(?:[^"]++|"")*+(%b)?' % (opening, simple, closing))
        data = quoted.sub(lambda cell: b"x" * len(cell[0]) if cell[1] else b"\0", data)
    masked, bad_quote, _ = data.partition(b"\0")
    return masked.replace(b"\r\n", b"\nx").replace(b"\r", b"\n"), bool(bad_quote)


def _row_ends(masked: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(masked, np.uint8) == ord("\n"))


def _row_widths(masked: bytes, separator: bytes) -> np.ndarray:
    """Count each row's cells, which pandas does not report."""
    others = bytes(set(range(256)) - {ord(separator), ord("\n")})
    return np.diff(_row_ends(masked.translate(None, others)), prepend=-1)


def _parse(data: bytes, masked: bytes, separator: bytes, widths: np.ndarray, kinds: Any) -> pd.DataFrame:
    """Parse every row, blank ones too, so that a row's position gives its number."""
    if (missing := widths.max() - widths).any():  # pandas can overflow its buffer when it pads rows itself
        ends = _row_ends(masked)[: len(widths)]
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
