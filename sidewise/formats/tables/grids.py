"""Turn rows of cells into a table: find the header, name the columns and check the size."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import normalise_header, quote, trim


@dataclass(slots=True)
class Table:
    name: str
    frame: pd.DataFrame  # normalised headers, text cells, and the file's row numbers as the index
    headers: dict[str, str]  # normalised -> as written
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Header:
    position: int  # among the rows, from 0
    cells: Sequence[str]
    recognised: int


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> Header | None:
    """Find the row with the most known names or, if none has two, the first that is not a title."""
    recognised = [len({normalise_header(cell[:200]) for cell in row}.intersection(known)) for row in rows]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        return None
    if max(recognised) >= 2:
        position = recognised.index(max(recognised))
    else:
        position = next(index for index, cells in enumerate(filled) if cells > max(filled) / 2)
    return Header(position, rows[position], recognised[position])


def name_columns(
    table: Table,
    cells: Sequence[str],
    known: Collection[str],
    keep: Collection[str] | None,
    row: int | None = None,
) -> dict[str, int]:
    """Fill in `table.headers`, and return the position of each column to keep."""
    positions: dict[str, int] = {}
    for position, cell in enumerate(cells):
        column = normalise_header(cell)
        if column in positions:
            if column in known:
                cause = f"two columns are called {quote(trim(cell))}. Rename or remove one"
                raise InputError(cause, file=table.name, row=row)
            table.warnings.append(f"{table.name}: a second column called {quote(trim(cell))} was left out.")
        elif column:
            positions[column] = position
            table.headers[column] = trim(cell)
    if len(positions) > limits.MAX_COLUMNS:
        raise InputError(f"the table has more than {limits.MAX_COLUMNS:,} columns", file=table.name, row=row)
    return {column: position for column, position in positions.items() if keep is None or column in keep}


def check_size(rows: int, columns: int, name: str) -> None:
    if rows > limits.MAX_ROWS:
        raise InputError(f"the table has more than {limits.MAX_ROWS:,} rows", file=name)
    if rows * columns > limits.MAX_CELLS:
        raise InputError(f"the table has more than {limits.MAX_CELLS:,} cells", file=name)


def check_cell(text: str, name: str, row: int | None = None) -> str:
    if len(text) > limits.MAX_CELL_CHARACTERS:
        cause = f"a cell has more than {limits.MAX_CELL_CHARACTERS:,} characters"
        raise InputError(cause, file=name, row=row)
    return text


def has_content(rows: pd.DataFrame) -> np.ndarray:
    """Return, for each row, whether any cell is not blank. Columns hold categories or first bytes."""
    found = np.zeros(len(rows), bool)
    for _, column in rows.items():
        if isinstance(cells := column.array, pd.Categorical):
            found |= np.array([bool(cell.strip()) for cell in cells.categories.tolist()], bool)[cells.codes]
        else:
            found |= column.to_numpy() > b" "
    return found


def fill_table(
    table: Table,
    header: Header,
    rows: pd.DataFrame,
    positions: dict[str, int],
    keep: Collection[str] | None,
    clean: Callable[[str], str] = str,
) -> None:
    """Put the rows below the header into `table`, without empty rows and further header rows.

    `rows` is indexed by position in the file. Its columns are categorical, which keeps a million rows small.
    """
    is_header = np.full(len(rows), bool(positions))  # files that were joined repeat theirs
    for position in positions.values():
        is_header &= (rows[position] == header.cells[position]).to_numpy()
    for count, (_, cells) in enumerate(rows.head(2).iterrows(), start=1):
        # Qualtrics adds a row of question texts, and then one of ids.
        is_header[:count] |= any(str(cell).startswith('{"ImportId"') for cell in cells)
    rows = rows[has_content(rows) & ~is_header]
    columns = {}
    for column, position in positions.items():
        cells = rows[position].cat
        texts = [clean(check_cell(cell, table.name)) for cell in cells.categories.tolist()]
        codes, distinct = pd.factorize(np.array(texts, dtype=object))
        columns[column] = pd.Categorical.from_codes(
            codes.astype(np.int32)[cells.codes], pd.Index(distinct, dtype=object)
        )
    table.frame = pd.DataFrame(columns, np.asarray(rows.index + 1), dtype=object if keep is None else None)


def text_frame(columns: dict[str, Any], numbers: Any) -> pd.DataFrame:
    """Make a frame of text columns, indexed by row number."""
    index = pd.Index(numbers, dtype="int64")
    series = {name: pd.Series(cells, index, dtype=object, copy=False) for name, cells in columns.items()}
    return pd.DataFrame(series, index=index, copy=False)


def read_frame(frame: pd.DataFrame, known: Collection[str], keep: Collection[str] | None) -> Table:
    """Read a pandas DataFrame as a table."""
    table = Table("the DataFrame", pd.DataFrame(), {})
    positions = name_columns(table, [str(header) for header in frame.columns], known, keep)
    cells = {column: _as_text(frame.iloc[:, position]) for column, position in positions.items()}
    table.frame = text_frame(cells, frame.index if frame.index.dtype.kind == "i" else range(len(frame)))
    return table


def _as_text(column: pd.Series) -> np.ndarray:
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # lists, such as tags
        return np.fromiter(map(as_cell, column), object)
    return np.fromiter([*map(as_cell, values), ""], object)[codes]


def as_cell(value: object) -> object:
    """Convert a Python value to a cell: text, a list or a dict."""
    if isinstance(value, list | tuple | set | np.ndarray):
        return list(value)
    if isinstance(value, dict):
        return value
    if isinstance(value, float):  # one missing value turns a column of whole numbers into floats
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
