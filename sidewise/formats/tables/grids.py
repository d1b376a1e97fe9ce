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


@dataclass(frozen=True, slots=True)
class Header:
    position: int  # among the rows, from 0
    cells: Sequence[str]
    recognised: int


@dataclass
class Table:
    name: str
    # Normalised headers, text cells, and the file's row numbers as the index.
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)
    headers: dict[str, str] = field(default_factory=dict)  # normalised -> as written
    warnings: list[str] = field(default_factory=list)
    known: Collection[str] = ()  # the normalised headers that tell the header from a title above it
    keep: Collection[str] | None = (
        None  # if given, only these columns reach the frame, perhaps as categoricals
    )

    def error(self, cause: str, row: int | None = None) -> InputError:
        return InputError(cause, file=self.name, row=row)

    def error_at(self, is_wrong: Any, cause: str) -> InputError:
        """Make an error about the first row that is marked."""
        return self.error(cause, int(self.frame.index[int(is_wrong.argmax())]))

    def warn(self, problem: str) -> None:
        self.warnings.append(f"{self.name}: {problem}")

    def has(self, *columns: str) -> bool:
        return all(column in self.headers for column in columns)

    def check_size(self, rows: int = 0, columns: int = 0) -> None:
        for count, limit, noun in (
            (rows, limits.MAX_ROWS, "rows"),
            (rows * columns, limits.MAX_CELLS, "cells"),
            (len(self.headers), limits.MAX_COLUMNS, "columns"),
        ):
            if count > limit:
                raise self.error(f"the table has more than {limit:,} {noun}")

    def check_cell(self, text: str, row: int | None = None) -> str:
        if len(text) > limits.MAX_CELL_CHARACTERS:
            raise self.error(f"a cell has more than {limits.MAX_CELL_CHARACTERS:,} characters", row)
        return text

    def find_header(self, rows: Sequence[Sequence[str]]) -> Header | None:
        """Find the row with the most known names or, if none has two, the first that is not a title."""
        recognised = [
            len({normalise_header(cell[:200]) for cell in row}.intersection(self.known)) for row in rows
        ]
        filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
        if not any(filled):
            return None
        if max(recognised) >= 2:
            position = recognised.index(max(recognised))
        else:
            position = next(index for index, cells in enumerate(filled) if cells > max(filled) / 2)
        return Header(position, rows[position], recognised[position])

    def name_columns(self, cells: Sequence[str], row: int | None = None) -> dict[str, int]:
        """Fill in `headers`, and return the position of each column to keep."""
        positions: dict[str, int] = {}
        for position, cell in enumerate(cells):
            column = normalise_header(cell)
            if column in positions and column in self.known:
                raise self.error(f"two columns are called {quote(trim(cell))}. Rename or remove one", row)
            if column in positions:
                self.warn(f"a second column called {quote(trim(cell))} was left out.")
            elif column:
                positions[column], self.headers[column] = position, trim(cell)
        self.check_size()
        return {column: at for column, at in positions.items() if self.keep is None or column in self.keep}

    def fill(
        self, header: Header, rows: pd.DataFrame, positions: dict[str, int], clean: Callable[[str], str] = str
    ) -> None:
        """Put the rows below the header into the frame, without empty rows and further header rows.

        `rows` is indexed by position in the file. Its columns are categorical.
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
            texts = [clean(self.check_cell(cell)) for cell in cells.categories.tolist()]
            columns[column] = categorical(texts, cells.codes)
        self.frame = pd.DataFrame(
            columns, np.asarray(rows.index + 1), dtype=object if self.keep is None else None
        )

    def set_frame(self, columns: dict[str, Any], numbers: Any) -> None:
        """Make the frame from columns of cells, indexed by row number."""
        index = pd.Index(numbers, dtype="int64")
        series = {name: pd.Series(cells, index, dtype=object, copy=False) for name, cells in columns.items()}
        self.frame = pd.DataFrame(series, index=index, copy=False)


def categorical(texts: list[str], codes: Any) -> pd.Categorical:
    """Make a column from texts, which may repeat, and each row's position among them."""
    merged, distinct = pd.factorize(np.array(texts, dtype=object))
    return pd.Categorical.from_codes(
        merged.astype(np.int32)[codes], pd.Index(distinct, dtype=object), validate=False
    )


def has_content(rows: pd.DataFrame) -> np.ndarray:
    """Return, for each row, whether any cell is not blank. Columns hold categories or first bytes."""
    found = np.zeros(len(rows), bool)
    for _, column in rows.items():
        if isinstance(cells := column.array, pd.Categorical):
            found |= np.array([bool(cell.strip()) for cell in cells.categories.tolist()], bool)[cells.codes]
        else:
            found |= column.to_numpy() > b" "
    return found


def as_cell(value: object) -> object:
    """Convert a Python value to a cell: text, a list or a dict."""
    if isinstance(value, list | tuple | set | np.ndarray):
        return list(value)
    if isinstance(value, dict):
        return value
    if isinstance(value, float):  # one missing value turns a column of whole numbers into floats
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None else str(value)
