"""Turn a column of text into names, numbers, flags or times. Each distinct value is parsed once."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import is_missing, quote, trim
from sidewise.formats.tables.grids import Table, categorical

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
