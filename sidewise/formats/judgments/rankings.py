"""Rewrite a table of rankings, with a row for each candidate in a set, as all of each set's pairs."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import normalise_header, quote
from sidewise.formats.judgments.columns import DEFAULT_KEYS, OTHER_SPELLINGS, RANKING_COLUMNS
from sidewise.formats.judgments.layouts import Rewritten, winner_is_among
from sidewise.formats.judgments.winners import TIE, A, B
from sidewise.formats.records import ReadOptions
from sidewise.formats.tables.grids import Table, check_size
from sidewise.formats.tables.typed_columns import Column

_SPELLINGS = OTHER_SPELLINGS | {"system": ("model",)}
_OF_A_SET = ("set", "annotator", "scenario", "step_limit")
_OF_A_CANDIDATE = ("attempt", "length", "seen", *DEFAULT_KEYS)


def is_rankings(table: Table, options: ReadOptions) -> bool:
    has_signs = all(_find(table, options, name) for name in ("set", "system", "rank"))
    return has_signs and winner_is_among((), table, options.columns)


def rewrite_rankings(table: Table, options: ReadOptions) -> Rewritten:
    system, rank = (_find(table, options, name) for name in ("system", "rank"))
    _check_filled_in(table, options)
    result = Rewritten(table, options)
    result.leave_out(np.isnan(Column(table, rank).as_numbers(signed=False)), "candidate", "without a rank")
    sets = _number_sets(result.table, options)
    result.leave_out(np.bincount(sets)[sets] == 1, "candidate", "with no other in its set")

    table = result.table
    first, second = _pairs(table, options)
    ranks = Column(table, rank).as_numbers()
    own = {"system": system} | {name: _find(table, options, name) for name in _OF_A_CANDIDATE}
    result.take_rows(first)
    for name, column in own.items():
        for side, rows in (("a", first), ("b", second)) if column else ():
            sided = f"system_{side}" if name == "system" else f"{side}_{name}"
            result.set_column(sided, table.frame[column].to_numpy()[rows], table.headers[column])
    result.drop_columns([rank, *own.values()])
    chosen = {name: header for name, header in options.columns.items() if name not in RANKING_COLUMNS}
    result.options = replace(options, columns=chosen)
    lead = ranks[second] - ranks[first]
    result.set_winners(np.select([lead > 0, lead < 0], [A, B], TIE), table.headers[rank])
    result.set_column("implied", np.full(len(first), "true", dtype=object), "implied")
    return result


def _find(table: Table, options: ReadOptions, name: str) -> str:
    """Return the table's column for one of our names, or ""."""
    chosen = options.columns.get(name)
    spellings = [normalise_header(chosen)] if chosen else [name, *_SPELLINGS.get(name, ())]
    return next((column for column in spellings if column in table.frame), "")


def _texts(table: Table, options: ReadOptions, names: tuple[str, ...]) -> pd.DataFrame:
    """Read these columns as text, and refuse an empty set or system."""
    found = {name: _find(table, options, name) for name in names}
    columns = {name: Column(table, column, str) for name, column in found.items() if column}
    texts = pd.DataFrame({name: np.asarray(column.as_text()) for name, column in columns.items()})
    for name in {"set", "system"} & columns.keys():
        if (empty := texts[name] == "").any():
            row = int(table.frame.index[int(empty.argmax())])
            raise InputError(f"{columns[name].header} is empty", file=table.name, row=row)
    return texts


def _check_filled_in(table: Table, options: ReadOptions) -> None:
    """Refuse a set whose cells were merged in a spreadsheet, which saves only the first row's value."""
    keys = _texts(table, options, _OF_A_SET)
    above, sets = keys.shift(fill_value=""), _number_sets(table, options)
    is_below_lone_row = np.append(False, (np.bincount(sets)[sets] == 1)[:-1]) & (keys["set"] == above["set"])
    for name in map(str, keys):
        if (lacking := is_below_lone_row & (keys[name] == "") & (above[name] != "")).any():
            raise InputError(
                f"{table.headers[_find(table, options, name)]} is empty, though the row above has it. "
                "Fill it in on every row of a set",
                file=table.name,
                row=int(table.frame.index[int(lacking.argmax())]),
            )


def _number_sets(table: Table, options: ReadOptions) -> np.ndarray:
    """Number the sets. Sets of one name are different if their annotator or scenario is."""
    keys = _texts(table, options, _OF_A_SET)
    return keys.groupby(list(keys), sort=False).ngroup().to_numpy()


def _pairs(table: Table, options: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """Return the row positions of each pair's two sides, ordered by name so that row order is moot."""
    rows = _texts(table, options, ("system", "attempt"))
    rows.insert(0, "set", _number_sets(table, options))
    sizes = np.bincount(rows["set"])
    if (again := rows.duplicated()).any():
        raise InputError(
            f"{quote(rows['system'][again.argmax()])} is in this set already. If several people ranked the "
            "set, add an annotator column; if the system made several attempts, an attempt column",
            file=table.name,
            row=int(table.frame.index[int(again.argmax())]),
        )
    if (large := sizes[rows["set"]] > limits.MAX_RANKED).any():
        cause = f"this set has more than {limits.MAX_RANKED} candidates"
        raise InputError(cause, file=table.name, row=int(table.frame.index[int(large.argmax())]))
    check_size(int((sizes * (sizes - 1) // 2).sum()), len(table.frame.columns), f"{table.name}, as pairs")
    order = rows.sort_values(list(rows.columns)).index.to_numpy()
    later = np.repeat(np.cumsum(sizes), sizes) - np.arange(len(order)) - 1  # rows after each in its set
    first = np.repeat(np.arange(len(order)), later)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    return order[first], order[second]
