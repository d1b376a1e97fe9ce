"""The table that every file becomes: its header, its limits, and its columns as names, numbers or times."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import is_missing, normalise_header, quote, trim

Value = TypeVar("Value")

_NUMBER = re.compile(r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.' \u00a0\u202f])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?")
_LARGEST_NUMBER = 1e12
_FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "x", "wahr", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "falsch", "faux"), False),
}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-]\d{2,4}\b")
_SPREADSHEET_DAY = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")  # days since 1899, for the years 1982 to 2091
_UNIX_TIME = re.compile(r"(\d{9,10})(?:\.\d+|(\d{3}))?")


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
    keep: Collection[str] | None = None  # if given, only these columns are read, perhaps as categoricals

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
        if rows > limits.MAX_ROWS:
            raise self.error(f"the table has more than {limits.MAX_ROWS:,} rows")
        if rows * columns > limits.MAX_CELLS:
            raise self.error(f"the table has more than {limits.MAX_CELLS:,} cells")
        if len(self.headers) > limits.MAX_COLUMNS:
            raise self.error(f"the table has more than {limits.MAX_COLUMNS:,} columns")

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
    categories = pd.Index(distinct, dtype=object)
    return pd.Categorical.from_codes(merged.astype(np.int32)[codes], categories, validate=False)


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


class Column:
    """One column of a table, as its distinct values and a code for each row."""

    def __init__(self, table: Table, column: str, flatten: Callable[[Any], str] | None = None) -> None:
        self.table, self.header = table, table.headers[column]
        stored = table.frame[column].array
        cells = stored if isinstance(stored, pd.Categorical) else stored.to_numpy()
        try:
            codes, values = pd.factorize(cells)
        except TypeError:  # JSON lists and objects cannot be hashed
            if flatten is None:
                nested = np.array([not isinstance(cell, str) for cell in cells])
                raise table.error_at(
                    nested, f"{self.header} holds a list or an object, where text belongs"
                ) from None
            flat: Any = np.array([flatten(cell) for cell in cells], dtype=object)
            codes, values = pd.factorize(flat)
        self.codes = codes.astype(np.int32)
        self.values: list[str] = values.tolist()

    def refuse(self, value: str, cause: str) -> InputError:
        """Make an error that names the first row holding `value`."""
        return self.table.error_at(self.codes == self.values.index(value), cause)

    def parse(self, parser: Callable[[str], Value]) -> list[Value]:
        """Parse each distinct value, and add the row to any error."""
        parsed = []
        for value in self.values:
            try:
                parsed.append(parser(value))
            except InputError as error:
                raise self.refuse(value, error.cause) from None
        return parsed

    def per_row(self, parser: Callable[[str], Any], dtype: type) -> np.ndarray:
        return np.array(self.parse(parser), dtype=dtype)[self.codes]

    def as_text(self, clean: Callable[[str], str] = trim) -> pd.Categorical:
        return categorical(self.parse(clean), self.codes)

    def as_flags(self) -> np.ndarray:
        return self.per_row(self._flag, bool)

    def as_numbers(self, *, signed: bool = True, whole: bool = False) -> np.ndarray:
        return self.per_row(lambda text: parse_number(text, self.header, signed=signed, whole=whole), float)

    def as_shares(self) -> np.ndarray:
        return self.per_row(self._share, float)

    def is_mostly_numbers(self) -> bool:
        numbers = self.per_row(lambda value: bool(_NUMBER.fullmatch(trim(value))), bool)
        return bool(numbers.sum() >= (~self.per_row(is_missing, bool)).sum() / 2)

    def as_times(self) -> pd.DatetimeIndex | None:
        """Parse UTC times. Return None if days cannot be told from months."""
        texts = np.array(["" if is_missing(value) else trim(value) for value in self.values], dtype=object)
        times = pd.Series(pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").as_unit("us"))
        others = np.flatnonzero(times.isna().to_numpy() & (texts != ""))
        dates = [(int(m[1]), int(m[2])) for text in texts[others] if (m := _DAY_AND_MONTH.match(text))]
        day_first = any(first > 12 for first, _ in dates)
        if day_first == any(second > 12 for _, second in dates) and any(a != b for a, b in dates):
            return None
        if len(others):
            parsed = [self._time(self.values[position], day_first) for position in others]
            times.iloc[others] = pd.DatetimeIndex(parsed).as_unit("us")
        return pd.DatetimeIndex(times)[self.codes]

    def _time(self, value: str, day_first: bool) -> pd.Timestamp:
        text = trim(value)
        if unix := _UNIX_TIME.fullmatch(text):
            return pd.Timestamp(float(text) / (1000 if unix[2] else 1), unit="s", tz="UTC")
        if _SPREADSHEET_DAY.fullmatch(text):
            days = pd.Timedelta(days=float(text.replace(",", "."))).round("s")
            return pd.Timestamp("1899-12-30", tz="UTC") + days
        if not _NUMBER.fullmatch(text) and len(re.findall(r"\d+", text)) >= 2:
            time = pd.to_datetime(text, format="mixed", dayfirst=day_first, utc=True, errors="coerce")
            if not pd.isna(time) and time.year >= 1900:
                return time
        raise self.refuse(value, f"{self.header} is {quote(value)}, not a time like 2026-03-31 14:05:00")

    def _flag(self, text: str) -> bool:
        flag = False if is_missing(text) else _FLAGS.get(trim(text).lower())
        if flag is None and _NUMBER.fullmatch(trim(text)):
            flag = {0.0: False, 1.0: True}.get(float(trim(text).replace(",", ".")))
        if flag is None:
            raise InputError(f"{self.header} is {quote(text)}, not true or false")
        return flag

    def _share(self, cell: str) -> float:
        """Read a share from `0.25` or `25%`."""
        text = trim(cell)
        share = parse_number(text.removesuffix("%").replace(",", "."), self.header, signed=False)
        share /= 100 if text.endswith("%") else 1
        if share > 1:
            raise InputError(f"{self.header} is {quote(cell)}, not a share from 0 to 1, or from 0% to 100%")
        return share


def parse_number(cell: str, header: str, *, signed: bool = True, whole: bool = False) -> float:
    """Read a number as people and spreadsheets write it. An empty cell is NaN."""
    if is_missing(cell):
        return math.nan
    text = trim(cell).replace("\u2212", "-")
    if grouped := _GROUPED.fullmatch(text):
        mark, decimals = grouped[1], grouped[2] or ""
        if decimals or mark not in ",." or text.count(mark) > 1 or (whole and not text.endswith(".000")):
            text = text.removesuffix(decimals).replace(mark, "") + decimals
        elif mark == ",":
            raise InputError(
                f"{header} is {quote(cell)}, where the comma could mark thousands or decimals. "
                f"Write {text.replace(',', '')} or {text.replace(',', '.')}"
            )
    if not _NUMBER.fullmatch(text) or abs(number := float(text.replace(",", "."))) > _LARGEST_NUMBER:
        raise InputError(f"{header} is {quote(cell)}, not a number that can be used")
    if number < 0 and not signed:
        raise InputError(f"{header} is {quote(cell)}, but cannot be negative")
    return number
