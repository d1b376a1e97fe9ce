"""Read who won each row of a judgments file, from a side's label or a system's name."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim
from sidewise.formats.judgments.columns import ONE_HOT_ADVICE
from sidewise.formats.tables.grids import Column
from sidewise.wording import list_of

A, B, TIE, BOTH_BAD, UNKNOWN = range(5)
TIES = {
    **dict.fromkeys(("tie", "draw", "a=b", "b=a"), TIE),
    **dict.fromkeys(("tiebothbad", "bothbad"), BOTH_BAD),
}
SIDES = {
    **dict.fromkeys(("a", "modela", "systema", "left", "a>b", "a>>b", "b<a", "b<<a", "a+", "a++"), A),
    **dict.fromkeys(("b", "modelb", "systemb", "right", "b>a", "b>>a", "a<b", "a<<b", "b+", "b++"), B),
}
_TIE_WITH_NOTE = re.compile(r"(?:tie|draw)\s*\(.*\)", re.IGNORECASE)

WINNERS = ("a", "b", "tie")
BY_NAME = ("names",)
_NUMERIC_CODES = frozenset({"-1", "0", "0.5", "1", "2", "3"})


def label_key(value: str) -> str:
    """Normalise a label, so that `Model A` equals `model_a`, and `[[A > B]]` equals `a>b`."""
    return re.sub(r"[\s_()\[\]\-]", "", trim(value).casefold())


def outcome_of(value: str, labels: dict[str, int]) -> int:
    """Look up a label's outcome, or return UNKNOWN."""
    return labels.get(label_key(value), TIE if _TIE_WITH_NOTE.fullmatch(trim(value)) else UNKNOWN)


def parse_winner_values(given: str | Sequence[object]) -> tuple[str, ...]:
    """Read `--winner-values A,B[,TIE]`, or `names` for winners that are the systems' names.

    Several labels for one outcome are joined with `|`, or are a list of their own.
    """
    groups = given.split(",") if isinstance(given, str) else given
    values = tuple(
        "|".join(map(str, group)) if isinstance(group, list | tuple | set) else trim(str(group))
        for group in groups
    )
    labels = [label for value in values for label in set(map(_plain, value.split("|")))]
    if values != BY_NAME and (len(values) not in (2, 3) or len(set(labels) - {""}) < len(labels)):
        raise InputError(
            f"--winner-values {quote(','.join(values))} should be two or three different values: what the "
            "file writes when A wins, when B wins, and for a tie. Join several for one outcome with |"
        )
    return values


def read_winners(
    column: Column,
    systems: Sequence[pd.Categorical],
    side_headers: Sequence[str],
    values: tuple[str, ...] | None,
) -> tuple[pd.Categorical, np.ndarray]:
    """Return the winners, and which of the ties were "both bad". `systems` are those of sides A and B."""
    if values and values != BY_NAME:
        given = {_plain(label): at for at, value in enumerate(values) for label in (value, *value.split("|"))}
        outcomes = column.per_row(lambda value: given.get(_plain(value), outcome_of(value, TIES)), np.int8)
    else:
        # A winner may name its side's column, as model_1 does. A number stays a number.
        headers = {label_key(name): side for side, name in enumerate(side_headers) if not _is_number(name)}
        sides = {} if values == BY_NAME else SIDES | (headers if len(headers) == 2 else {})
        outcomes = _recognise(column, systems, sides)
    if (unknown := outcomes == UNKNOWN).any():
        raise column.table.error_at(unknown, _why_unknown(column, int(unknown.argmax()), systems, values))
    winners = pd.Categorical.from_codes(np.minimum(outcomes, TIE), pd.Index(WINNERS, dtype=object))
    return winners, outcomes == BOTH_BAD


def _recognise(column: Column, systems: Sequence[pd.Categorical], sides: dict[str, int]) -> np.ndarray:
    """Read each row's outcome from labels or system names, whichever explains the column."""
    names_only = not sides
    known = sides | TIES
    labels = [outcome_of(value, known) for value in column.values]
    by_label = np.array(labels, np.int8)[column.codes]
    written = {trim(value) for value in column.values}
    if UNKNOWN not in labels and all(written.isdisjoint(side.categories) for side in systems):
        return by_label
    numbers = {_plain(value) for value, label in zip(column.values, labels, strict=True) if label == UNKNOWN}
    if numbers and numbers <= _NUMERIC_CODES and not names_only:
        return by_label

    by_name = _by_name(column, systems)
    named = by_name != UNKNOWN
    conflicts = named & (by_label != UNKNOWN) & (by_name != by_label)
    labels_explain_all = UNKNOWN not in labels and not names_only
    names_explain_all = bool((named | (by_label == TIE) | (by_label == BOTH_BAD)).all())
    if names_only or not conflicts.any() or (names_explain_all and not labels_explain_all):
        return np.where(named, by_name, by_label)
    if labels_explain_all and not names_explain_all:
        return by_label
    position = int(np.argmax(conflicts))
    doubt = f"the winner {quote(column.values[column.codes[position]])} is also the name of a system"
    if written <= set(WINNERS):  # as an export spells them, whatever the systems are called
        column.table.warn(f"{doubt}. It was read as a side; --winner-values names reads it as a name.")
        return by_label
    advice = "with the labels for A and B if winners are sides, or --winner-values names if they are systems"
    raise column.table.error_at(conflicts, f"{doubt}. Pass --winner-values {advice}")


def _by_name(column: Column, systems: Sequence[pd.Categorical]) -> np.ndarray:
    """Read each row's outcome by comparing its winner with its two systems' names."""
    outcomes = np.full(len(column.codes), UNKNOWN, dtype=np.int8)
    for spell in (str.casefold, str):  # an exact match overrides one in another letter case
        winners = {spell(trim(value)): code for code, value in enumerate(column.values)}
        winner = np.array([winners[spell(trim(value))] for value in column.values], np.int32)[column.codes]
        a, b = (
            np.array([winners.get(spell(name), -1) for name in side.categories], np.int32) for side in systems
        )
        is_a, is_b = a[systems[0].codes] == winner, b[systems[1].codes] == winner
        outcomes[is_a & ~is_b] = A
        outcomes[is_b & ~is_a] = B
    return outcomes


def _why_unknown(
    column: Column, position: int, systems: Sequence[pd.Categorical], values: tuple[str, ...] | None
) -> str:
    """Say why the winner in a row cannot be read."""
    a, b = (side[position] for side in systems)
    value = trim(column.values[column.codes[position]])
    held = list_of([quote(cell) for cell in sorted({*map(trim, column.values)} - {""})], most=10)
    advice = (
        f"{column.header} holds {held}. Say which mean A, which B and which a tie with "
        "--winner-values A,B[,TIE], joining several for one outcome with |"
    )
    if not value:
        return "the winner is empty"
    if values and values != BY_NAME:
        return f"the winner {quote(value)} is not among --winner-values {','.join(values)}. {advice}"
    if value == a == b:
        return f"the winner {quote(value)} is the system on both sides. Write a or b"
    if not _is_number(value):
        return f"the winner {quote(value)} is not a, b, tie, {quote(a)} or {quote(b)}. {advice}"
    # No example of values: followed as it stands, it would be wrong for half of all files.
    advice += f". {ONE_HOT_ADVICE}" if {_plain(cell) for cell in column.values} <= {"0", "1"} else ""
    return f"the winner {quote(value)} is a number, which means A in some files and B in others. {advice}"


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[+-]?[\d.,]+", text))


def _plain(value: str) -> str:
    """Normalise a value, so that `1.0` equals `1`, and `Left` equals `left`."""
    text = trim(value).casefold()
    return f"{float(text.replace(',', '.')):.15g}" if re.fullmatch(r"[+-]?\d+(?:[.,]\d+)?", text) else text
