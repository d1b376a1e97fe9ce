"""Read a table of judgments, from a path or a DataFrame, into the canonical frame.

The frame's index is the file's row number, which the judgments of one row share. It always has `system_a`,
`system_b` and `winner` (a, b or tie), and whichever of these the file has:
- categorical text, "" where missing: scenario, annotator, pair, turn, harm_category, tags (joined with ";"),
  reason, channel, a_attempt, b_attempt, set, newer (the side, a or b, that entered its set later)
- step_limit (Int64), both_bad, late, implied and simulated (bool), created_at (UTC)
- floats, NaN where missing: seconds, a_length, b_length, a_seen and b_seen (0 to 1), plan_stage,
  and a_<dimension> and b_<dimension>
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import normalise_header, quote, similar_name_warnings, trim
from sidewise.formats.judgments import layouts
from sidewise.formats.judgments.columns import (
    DEFAULT_KEYS,
    KNOWN_COLUMNS,
    OTHER_SPELLINGS,
    REQUIRED_COLUMNS,
    check_columns,
    chosen_for,
    find_dimensions,
    match_columns,
    parse_column_options,
)
from sidewise.formats.judgments.label_studio import is_flat, is_label_studio, rewrite_label_studio
from sidewise.formats.judgments.rankings import is_rankings, rewrite_rankings
from sidewise.formats.judgments.winners import parse_winner_values, read_winners
from sidewise.formats.records import JudgmentsFile, ReadOptions
from sidewise.formats.tables import TableSource, read_table
from sidewise.formats.tables.grids import Table, read_frame
from sidewise.formats.tables.typed_columns import Column, join_tags
from sidewise.judgment_columns import COLUMNS, Type

# A JSON cell may hold a list: of tags, of the turns of a prompt, or of what makes up a judge.
_FLATTEN: dict[str, Callable[[Any], str]] = {
    "tags": join_tags,
    "scenario": str,
    "annotator": str,
    "turn": str,
}
# FastChat lists a judge with its prompt, which changes with the turn and the subject. It is still one judge.
_JUDGE_AND_PROMPT = re.compile(r"""\[["']([^"']+)["'],? ?["'](?:pair|single)[\w.-]*["']\]""")
# Label Studio comes first: the tasks that it shows may carry the verdicts of another layout.
_LAYOUTS = {
    is_label_studio: rewrite_label_studio,
    layouts.is_one_hot: layouts.rewrite_one_hot,
    layouts.is_alpaca_eval: layouts.rewrite_alpaca_eval,
    layouts.is_fastchat: layouts.rewrite_fastchat,
    layouts.is_arena_hard: layouts.rewrite_arena_hard,
    is_rankings: rewrite_rankings,
}
_KINDS_OF_NAME = {
    "system_a": "systems",
    "system_b": "systems",
    "scenario": "scenarios",
    "annotator": "annotators",
}

Columns = Mapping[str, str] | Sequence[str] | None
WinnerValues = str | Sequence[object] | None


def read_harm_categories(column: Column) -> tuple[pd.Categorical, list[str]]:
    """Read harm categories, with one spelling for those that differ only in case or spacing."""
    spellings = defaultdict(set)
    for name in map(trim, column.values):
        spellings[_key(name)].add(name)
    merged = sorted(sorted(names) for names in spellings.values() if len(names) > 1)
    warnings = [
        f"{column.file}: the harm category {' or '.join(map(quote, others[:5]))} was read as {quote(kept)}."
        for *others, kept in merged[:10]
    ]
    if merged[10:]:
        warnings.append(f"{column.file}: {len(merged) - 10:,} more harm categories had several spellings.")
    return column.as_text(lambda name: max(spellings[_key(name)])), warnings


def _key(name: str) -> str:
    """Normalise a name's case and spacing."""
    return " ".join(trim(name).casefold().split())


def conflict_warnings(frame: pd.DataFrame, file: str) -> list[str]:
    """Warn of scenarios that have more than one harm category."""
    unit = next((name for name in ("scenario", "pair") if name in frame), None)
    if unit is None or "harm_category" not in frame:
        return []
    named = frame[[unit, "harm_category"]].drop_duplicates()
    named = named[(named != "").all(axis="columns").to_numpy()]
    conflicts = named[named.duplicated(unit, keep=False).to_numpy()]
    if conflicts.empty:
        return []
    name = conflicts[unit].iloc[0]
    first = conflicts.iloc[np.flatnonzero(conflicts[unit] == name)[:2]]["harm_category"]
    values = " and ".join(f"{quote(category)} in row {row}" for row, category in first.items())
    count = conflicts[unit].nunique()
    others = f" {count:,} {unit}s have more than one." if count > 1 else ""
    return [
        f"{file}: {unit} {quote(name)} has the harm category {values}.{others} "
        "Each judgment counts under its own row's category."
    ]


def is_judgments(table: Table, options: ReadOptions) -> bool:
    """Whether the table is meant as judgments, even if `read_judgments` will find a column missing."""
    matched = match_columns(table, options.columns)
    if "system_a" in matched and "system_b" in matched:
        return True
    # The other layouts have columns for the systems. Without those, a file holds something else.
    if any(matches(table, options) for matches in (layouts.is_arena_hard, is_label_studio, is_rankings)):
        return True
    return "system" not in table.headers and any(name in matched for name in REQUIRED_COLUMNS)


def read_judgments(
    table: Table, options: ReadOptions, *, extra: Sequence[str] = ()
) -> tuple[JudgmentsFile, list[str]]:
    """Return the judgments, and warnings beyond the table's own. `extra` names more columns to keep."""
    notes: list[str] = []
    if rewrite := next((_LAYOUTS[matches] for matches in _LAYOUTS if matches(table, options)), None):
        rewritten = rewrite(table, options)
        table, options, notes = rewritten.table, rewritten.options, rewritten.warnings
    options = replace(options, columns=chosen_for(table, options.columns))
    matched = match_columns(table, options.columns)
    check_columns(table, options.columns, matched)
    matched = {name: column for name, column in matched.items() if column in table.frame}
    for name in extra:
        if normalise_header(name) in table.frame:
            matched.setdefault(name, normalise_header(name))
    reader = _Reader(table, options, matched)
    frame = pd.DataFrame(reader.read(), index=table.frame.index, copy=False)
    headers = {name: table.headers[column] for name, column in matched.items() if name in frame}
    notes += reader.warnings + conflict_warnings(frame, table.name)
    if "turn" in frame and ("scenario" in frame or "pair" in frame):
        frame["pair"] = _pair_of_each_turn(frame)
    return JudgmentsFile(table.name, frame, headers), notes


def _side(cell: str) -> str:
    """Read `a` or `b`, and anything else as ""."""
    side = trim(cell).lower()
    return side if side in ("a", "b") else ""


def _pair_of_each_turn(frame: pd.DataFrame) -> pd.Categorical:
    """Name a separate pair for each turn of a conversation."""
    pairs = frame["pair"] if "pair" in frame else [""] * len(frame)
    names = [
        f"{pair} turn {turn}".lstrip() if turn else pair
        for pair, turn in zip(pairs, frame["turn"], strict=True)
    ]
    return pd.Categorical(names, categories=pd.Index(dict.fromkeys(names), dtype=object))


def _annotator_name(cell: str) -> str:
    judge = _JUDGE_AND_PROMPT.fullmatch(trim(cell))
    return judge[1] if judge else trim(cell)


class _Reader:
    """Parses a table's matched columns into typed ones."""

    def __init__(self, table: Table, options: ReadOptions, matched: dict[str, str]) -> None:
        self.table = table
        self.options = options
        self.matched = matched
        self.dimensions = find_dimensions(matched)
        self.spellings: dict[str, set[str]] = {}
        self.warnings: list[str] = []

    def read(self) -> dict[str, Any]:
        columns: dict[str, Any] = {name: self._systems(name) for name in ("system_a", "system_b")}
        sides = self.matched["system_a"], self.matched["system_b"]
        columns["winner"], both_bad, warnings = read_winners(
            self._column("winner"),
            columns["system_a"],
            columns["system_b"],
            sides,
            self.options.winner_values,
        )
        self.warnings += warnings
        for name in self.matched:
            if name not in columns and (values := self._optional(name)) is not None:
                columns[name] = values
        for dimension in self.dimensions:
            if f"a_{dimension}" not in columns or f"b_{dimension}" not in columns:
                columns.pop(f"a_{dimension}", None)
                columns.pop(f"b_{dimension}", None)
        if both_bad.any():
            columns["both_bad"] = columns.get("both_bad", False) | both_bad
        if "both_bad" in columns and (wrong := columns["both_bad"] & (columns["winner"] != "tie")).any():
            row = int(self.table.frame.index[wrong.argmax()])
            raise InputError("both_bad is true, but the winner is not a tie", file=self.table.name, row=row)
        if self.options.step_limit and "step_limit" not in columns:
            columns["step_limit"] = pd.array([self.options.step_limit] * len(both_bad), dtype="Int64")
        self._warn_of_spellings()
        return columns

    def _column(self, name: str) -> Column:
        column = Column(self.table, self.matched[name], _FLATTEN.get(name))
        if name in _KINDS_OF_NAME:
            self.spellings.setdefault(_KINDS_OF_NAME[name], set()).update(column.values)
        return column

    def _systems(self, name: str) -> pd.Categorical:
        column = self._column(name)
        for value in column.values:
            if not trim(value):
                raise column.refuse(value, f"{column.header} is empty")
        return column.as_text()

    def _optional(self, name: str) -> Any:
        """Parse one optional column. Return None if it is left out."""
        if name[2:] in self.dimensions and name[:2] in ("a_", "b_"):
            return self._scores(name)
        if name[2:] in DEFAULT_KEYS and name[:2] in ("a_", "b_"):
            self.warnings.append(
                f"{self.table.name}: {name} was left out, since the other side has no scores."
            )
            return None
        column = self._column(name)
        match COLUMNS[name].type if name in COLUMNS else Type.FLAG if name == "simulated" else Type.NAME:
            case Type.STEP_LIMIT:
                return column.as_step_limits(self.options.step_limit)
            case Type.FLAG:
                return column.as_flags()
            case Type.NUMBER | Type.COUNT as kind:
                return column.as_numbers(signed=False, whole=kind is Type.COUNT)
            case Type.SHARE:
                return column.as_shares()
            case Type.TIME:
                return self._times(column)
            case Type.SIDE:
                return column.as_text(_side)
            case Type.TEXT:
                return column.as_text(str)
        match name:
            case "annotator":
                return column.as_text(_annotator_name)
            case "harm_category":
                categories, warnings = read_harm_categories(column)
                self.warnings += warnings + similar_name_warnings(categories.categories, "harm categories")
                return categories
            case "tags":
                tags = column.as_text(join_tags)
                self.spellings["tags"] = {tag for joined in tags.categories for tag in joined.split(";")}
                return tags
        return column.as_text()

    def _scores(self, name: str) -> Any:
        if name[2:] in DEFAULT_KEYS or name in self.options.columns:
            return self._column(name).as_numbers()
        # Any other a_/b_ pair is a custom dimension only if it holds numbers: a_response is not one.
        column = Column(self.table, self.matched[name], str)
        return column.as_numbers() if column.is_mostly_numbers() else None

    def _times(self, column: Column) -> Any:
        times = column.as_times()
        if times is None:
            self.warnings.append(
                f"{self.table.name}: {column.header} was left out, since its days cannot be told from its "
                "months. Write dates as 2026-03-31."
            )
        return times

    def _warn_of_spellings(self) -> None:
        for kind, spellings in self.spellings.items():
            names = Counter(map(trim, spellings))
            if merged := sorted(name for name, count in names.items() if name and count > 1):
                self.warnings.append(
                    f"{self.table.name}: {kind} written with and without surrounding spaces were taken as "
                    f"the same: {', '.join(map(quote, merged[:5]))}{', and more' if merged[5:] else ''}."
                )
            self.warnings += similar_name_warnings(names, kind)


def load_judgments(
    source: TableSource,
    *,
    columns: Columns = None,
    winner_values: WinnerValues = None,
    only: Collection[str] | None = None,
    extra: Sequence[str] = (),
) -> tuple[JudgmentsFile, list[str]]:
    """Return the judgments and all warnings. `only` names the canonical columns that are worth reading."""
    options = _read_options(columns, winner_values)
    named = {normalise_header(header) for header in (*options.columns.values(), *extra)}
    known = KNOWN_COLUMNS | named
    if only is None:
        table = _read(source, known, None)
    else:
        wanted = named.union(only, *(OTHER_SPELLINGS.get(name, ()) for name in (*only, *extra)))
        table = _read(source, known, wanted | layouts.LAYOUT_COLUMNS)
        if is_flat(table):
            table = _read(source, known, None)
    judgments, warnings = read_judgments(table, options, extra=extra)
    return judgments, table.warnings + warnings


def _read(source: TableSource, known: Collection[str], keep: Collection[str] | None) -> Table:
    if isinstance(source, pd.DataFrame):
        return read_frame(source, known, keep)
    return read_table(source, known=known, name=str(source), keep=keep)


def _read_options(columns: Columns, winner_values: WinnerValues) -> ReadOptions:
    if isinstance(columns, Mapping):
        columns = [f"{name}={header}" for name, header in columns.items()]
    mappings = [columns] if isinstance(columns, str) else columns or ()
    return ReadOptions(
        columns=parse_column_options(mappings, candidates=False),
        winner_values=None if winner_values is None else parse_winner_values(winner_values),
    )
