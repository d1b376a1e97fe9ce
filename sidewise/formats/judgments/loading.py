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
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import (
    normalise_header,
    parse_step_limit,
    parse_tags,
    quote,
    similar_name_warnings,
    trim,
)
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
from sidewise.formats.judgments.layouts import JudgmentTable
from sidewise.formats.judgments.winners import parse_winner_values, read_winners
from sidewise.formats.records import JudgmentsFile, ReadOptions
from sidewise.formats.tables import TableSource, read_table
from sidewise.formats.tables.grids import Column, Table, categorical
from sidewise.judgment_columns import COLUMNS, Type
from sidewise.model_names import looks_like_a_model
from sidewise.wording import list_of

# FastChat lists a judge with its prompt, which changes with the turn and the subject. It is still one judge.
_JUDGE_AND_PROMPT = re.compile(r"""\[["']([^"']+)["'],? ?["'](?:pair|single)[\w.-]*["']\]""")
_MAY_BE_LISTS = ("scenario", "annotator", "turn")  # in JSON: the turns of a prompt, or what makes up a judge
_SIDES = ("system_a", "system_b")
_KINDS_OF_NAME = {**dict.fromkeys(_SIDES, "systems"), "scenario": "scenarios", "annotator": "annotators"}

Columns = Mapping[str, str] | Sequence[str] | None
WinnerValues = str | Sequence[object] | None


def load_judgments(
    source: TableSource,
    *,
    columns: Columns = None,
    winner_values: WinnerValues = None,
    only: Collection[str] | None = None,
    extra: Sequence[str] = (),
) -> tuple[JudgmentsFile, list[str]]:
    """Return the judgments and all warnings. `only` names the canonical columns that are worth reading."""
    if isinstance(columns, Mapping):
        columns = [f"{name}={header}" for name, header in columns.items()]
    chosen = parse_column_options([columns] if isinstance(columns, str) else columns or (), candidates=False)
    values = None if winner_values is None else parse_winner_values(winner_values)
    options = ReadOptions(columns=chosen, winner_values=values)
    named = {normalise_header(header) for header in (*options.columns.values(), *extra)}
    spellings = (OTHER_SPELLINGS.get(name, ()) for name in (*(only or ()), *extra))
    keep = None if only is None else named.union(only, layouts.LAYOUT_COLUMNS, *spellings)
    name = None if isinstance(source, pd.DataFrame) else str(source)
    table = read_table(source, known=KNOWN_COLUMNS | named, name=name, keep=keep)
    if keep and layouts.is_flat_label_studio(table):  # whose project names the verdict's column
        table = read_table(source, known=table.known, name=name)
    return read_judgments(JudgmentTable(table, options), extra=extra), table.warnings


def is_judgments(table: JudgmentTable) -> bool:
    """Whether the table is meant as judgments, even if `read_judgments` will find a column missing."""
    matched = match_columns(table, table.chosen)
    # The other layouts have columns for the systems. Without those, a file holds something else.
    without_sides = layouts.is_arena_hard, layouts.is_label_studio, layouts.is_rankings
    if matched.keys() >= set(_SIDES) or any(matches(table) for matches in without_sides):
        return True
    return not table.has("system") and any(name in matched for name in REQUIRED_COLUMNS)


def read_judgments(table: JudgmentTable, *, extra: Sequence[str] = ()) -> JudgmentsFile:
    """Read the judgments, adding to the table's warnings. `extra` names more columns to keep."""
    if rewrite := next((rewrite for matches, rewrite in layouts.LAYOUTS.items() if matches(table)), None):
        rewrite(table)
    table.chosen = chosen_for(table, table.chosen)
    matched = match_columns(table, table.chosen)
    check_columns(table, table.chosen, matched)
    matched = {name: column for name, column in matched.items() if column in table.frame}
    for name in extra:
        if normalise_header(name) in table.frame:
            matched.setdefault(name, normalise_header(name))
    frame = pd.DataFrame(_Reader(table, matched).read(), index=table.frame.index, copy=False)
    headers = {name: table.headers[column] for name, column in matched.items() if name in frame}
    _warn_of_conflicts(frame, table)
    if "turn" in frame and ("scenario" in frame or "pair" in frame):  # each turn is a pair of its own
        turns = zip(frame.get("pair", [""] * len(frame)), frame["turn"], strict=True)
        names = [f"{pair} turn {turn}".lstrip() if turn else pair for pair, turn in turns]
        frame["pair"] = categorical(names, slice(None))
    return JudgmentsFile(table.name, frame, headers)


def _warn_of_conflicts(frame: pd.DataFrame, table: Table) -> None:
    """Warn of scenarios that have more than one harm category."""
    unit = next((name for name in ("scenario", "pair") if name in frame), None)
    if unit is None or "harm_category" not in frame:
        return
    named = frame[[unit, "harm_category"]].drop_duplicates()
    named = named[(named != "").all(axis="columns").to_numpy()]
    conflicts = named[named.duplicated(unit, keep=False).to_numpy()]
    if conflicts.empty:
        return
    name = conflicts[unit].iloc[0]
    first = conflicts.iloc[np.flatnonzero(conflicts[unit] == name)[:2]]["harm_category"]
    values = " and ".join(f"{quote(category)} in row {row}" for row, category in first.items())
    count = conflicts[unit].nunique()
    others = f" {count:,} {unit}s have more than one." if count > 1 else ""
    table.warn(
        f"{unit} {quote(name)} has the harm category {values}.{others} "
        "Each judgment counts under its own row's category."
    )


def _side(cell: str) -> str:
    """Read `a` or `b`, and anything else as ""."""
    side = trim(cell).lower()
    return side if side in ("a", "b") else ""


def _annotator_name(cell: str) -> str:
    judge = _JUDGE_AND_PROMPT.fullmatch(trim(cell))
    return judge[1] if judge else trim(cell)


def _joined_tags(value: object) -> str:
    return ";".join(parse_tags(value))


class _Reader:
    """Parses a table's matched columns into typed ones."""

    def __init__(self, table: JudgmentTable, matched: dict[str, str]) -> None:
        self.table, self.matched = table, matched
        self.dimensions = find_dimensions(matched)
        self.spellings: dict[str, set[str]] = defaultdict(set)

    def read(self) -> dict[str, Any]:
        table, systems = self.table, list(map(self._systems, _SIDES))
        columns: dict[str, Any] = dict(zip(_SIDES, systems, strict=True))
        headers = [self.matched[side] for side in _SIDES]
        winners = self._column("winner")
        columns["winner"], both_bad = read_winners(winners, systems, headers, table.winner_values)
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
            raise table.error_at(wrong, "both_bad is true, but the winner is not a tie")
        if table.step_limit and "step_limit" not in columns:
            columns["step_limit"] = pd.array([table.step_limit] * len(both_bad), dtype="Int64")
        self._warn_of_spellings()
        return columns

    def _column(self, name: str) -> Column:
        flatten = _joined_tags if name == "tags" else str if name in _MAY_BE_LISTS else None
        column = Column(self.table, self.matched[name], flatten)
        if name in _KINDS_OF_NAME:
            self.spellings[_KINDS_OF_NAME[name]].update(column.values)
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
            self.table.warn(f"{name} was left out, since the other side has no scores.")
            return None
        column = self._column(name)
        match COLUMNS[name].type if name in COLUMNS else Type.FLAG if name == "simulated" else Type.NAME:
            case Type.STEP_LIMIT:
                steps = [limit or self.table.step_limit for limit in column.parse(parse_step_limit)]
                return pd.array(steps, dtype="Int64")[column.codes]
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
                return self._harm_categories(column)
            case "tags":
                tags = column.as_text(_joined_tags)
                self.spellings["tags"] = {tag for joined in tags.categories for tag in joined.split(";")}
                return tags
        return column.as_text()

    def _harm_categories(self, column: Column) -> pd.Categorical:
        """Read harm categories, with one spelling for those that differ only in case or spacing."""
        spellings = defaultdict(set)
        for name in map(trim, column.values):
            spellings[_key(name)].add(name)
        merged = sorted(sorted(names) for names in spellings.values() if len(names) > 1)
        for *others, kept in merged[:10]:
            self.table.warn(
                f"the harm category {' or '.join(map(quote, others[:5]))} was read as {quote(kept)}."
            )
        if merged[10:]:
            self.table.warn(f"{len(merged) - 10:,} more harm categories had several spellings.")
        categories = column.as_text(lambda name: max(spellings[_key(name)]))
        self.table.warnings += similar_name_warnings(categories.categories, "harm categories")
        return categories

    def _scores(self, name: str) -> Any:
        if name[2:] in DEFAULT_KEYS or name in self.table.chosen:
            return self._column(name).as_numbers()
        # Any other a_/b_ pair is a custom dimension only if it holds numbers: a_response is not one.
        column = Column(self.table, self.matched[name], str)
        return column.as_numbers() if column.is_mostly_numbers() else None

    def _times(self, column: Column) -> Any:
        if (times := column.as_times()) is None:
            advice = "Write dates as 2026-03-31."
            self.table.warn(
                f"{column.header} was left out, since its days cannot be told from its months. {advice}"
            )
        return times

    def _warn_of_spellings(self) -> None:
        for kind, spellings in self.spellings.items():
            names = Counter(map(trim, spellings))
            if merged := sorted(name for name, count in names.items() if name and count > 1):
                listed = ", ".join(map(quote, merged[:5])) + (", and more" if merged[5:] else "")
                self.table.warn(
                    f"{kind} written with and without surrounding spaces were taken as the same: {listed}."
                )
            self.table.warnings += similar_name_warnings(names, kind)


def _key(name: str) -> str:
    """Normalise a name's case and spacing."""
    return " ".join(trim(name).casefold().split())


def read_verdicts(
    sources: Sequence[TableSource], people: JudgmentsFile, columns: Columns, winner_values: WinnerValues
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return each model's verdicts under its name, and the warnings."""
    judges, warnings = dict[str, pd.DataFrame](), list[str]()
    for number, source in enumerate(sources, start=1):
        found, notes = _load(source, columns, winner_values)
        _check(found, people)
        names = _names(found.frame, "annotator")
        name = names[0] if len(names) == 1 else f"judge {number}" if isinstance(source, pd.DataFrame) else ""
        name = name or Path(found.name).stem
        judges[f"{name} ({number})" if name in judges else name] = found.frame
        warnings += notes
    return judges, warnings


def _load(
    source: TableSource, columns: Columns, winner_values: WinnerValues
) -> tuple[JudgmentsFile, list[str]]:
    """Load verdicts with the options given for the people's file or, if those do not fit, with none."""
    try:
        return load_judgments(source, columns=columns, winner_values=winner_values)
    except InputError as error:
        try:
            return load_judgments(source)
        except InputError:
            raise error from None


def _check(verdicts: JudgmentsFile, people: JudgmentsFile) -> None:
    """Raise if the verdicts cannot be matched to the people's judgments."""
    ours, theirs = partial(_names, verdicts.frame), partial(_names, people.frame)
    shared = [name for name in ("scenario", "pair") if ours(name) and theirs(name)]
    if not shared:
        need = "Both files need a scenario column, or both a pair column"
        cause = f"its verdicts cannot be matched to the judgments of {people.name}. {need}"
    elif all(set(ours(name)).isdisjoint(theirs(name)) for name in shared):
        cause = f"it has no {shared[0]} in common with {people.name}"
    elif len(theirs("step_limit")) > 1 and not ours("step_limit") and "pair" not in shared:
        cause = f"it needs a step_limit column, since {people.name} has several"
    else:
        return
    raise InputError(cause, file=verdicts.name)


def _names(frame: pd.DataFrame, column: str) -> list[str]:
    """List a column's distinct non-empty values."""
    return [str(name) for name in frame[column].dropna().unique() if name != ""] if column in frame else []


def model_warnings(judgments: JudgmentsFile, remedy: str = "give them with --assist") -> list[str]:
    """Warn if some annotators have a model's name, or the name of a system that they judge."""
    frame = judgments.frame
    systems = {*_names(frame, "system_a"), *_names(frame, "system_b")}
    annotators = _names(frame, "annotator")
    models = [name for name in annotators if looks_like_a_model(name) or (name in systems and len(name) > 3)]
    if not models:
        return []
    rows = int(frame["annotator"].isin(models).sum())
    one = len(models) == 1
    said = (
        f"{judgments.name}: the annotator{'' if one else 's'} {list_of([quote(name) for name in models])} "
        f"{'looks like a model' if one else 'look like models'}, with {rows:,} of {len(frame):,} judgments."
    )
    if len(models) == len(annotators) and rows == len(frame):
        return [f"{said} The ratings are then a model's view, and not people's."]
    return [
        f"{said} Rated together with people's, a model's verdicts pull the gaps to its own view, and no "
        f"resampling mends that. Put them in a file of their own, and {remedy}."
    ]
