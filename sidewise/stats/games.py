"""A frame of judgments as arrays of codes. Codes follow sorted names, so row order changes nothing."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.stats.scale import MAX_SYSTEMS, UNITS

_LEFT_HALF_POINTS = {"a": 2, "tie": 1, "b": 0}
_LARGEST_UNMARKED_SET = 45  # the pairs of ten candidates


@dataclass(frozen=True, slots=True)
class Labels:
    """A column of names. A row without one has the code -1."""

    codes: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, column: str) -> Labels:
        if column not in frame:
            return cls(np.full(len(frame), -1, dtype=np.int32), np.array([], dtype=object))
        cells = frame[column].array
        if isinstance(cells, pd.Categorical):
            codes, values = cells.codes, cells.categories.tolist()
        else:
            codes, distinct = pd.factorize(frame[column])
            values = distinct.tolist()
        texts = list(map(str, values))
        names = sorted(set(texts) - {""})
        rank = {name: code for code, name in enumerate(names)}
        recode = np.array([*(rank.get(text, -1) for text in texts), -1], dtype=np.int32)
        return cls(recode[codes], np.array(names, dtype=object)).select(slice(None))

    def select(self, rows: np.ndarray | slice) -> Labels:
        """Keep these rows, and only the names that they use."""
        codes = self.codes[rows]
        used = np.zeros(len(self.names) + 1, dtype=bool)
        used[codes] = True
        if used[:-1].all():
            return Labels(codes, self.names)
        recode = np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)
        return Labels(recode[codes], self.names[used[:-1]])

    @property
    def unnamed(self) -> int:
        return int(np.count_nonzero(self.codes < 0))

    @property
    def groups(self) -> int:
        """How many groups there are to resample. Beside named groups, each unnamed row is its own."""
        return len(self.names) + self.unnamed if len(self.names) else 0

    def group_codes(self) -> np.ndarray:
        codes = self.codes.astype(np.int64)
        codes[self.codes < 0] = np.arange(len(self.names), len(self.names) + self.unnamed)
        return codes


@dataclass(frozen=True, slots=True)
class Games:
    systems: np.ndarray
    left: np.ndarray
    right: np.ndarray
    half_points: np.ndarray  # the left side's: 2 for a win, 1 for a tie, 0 for a loss
    units: dict[str, Labels]

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Games:
        sides = [Labels.of(frame, column) for column in ("system_a", "system_b")]
        winners = Labels.of(frame, "winner")
        if any(labels.unnamed for labels in (*sides, winners)) or set(winners.names) - set(_LEFT_HALF_POINTS):
            raise InputError("every judgment needs system_a, system_b, and a winner of a, b or tie")
        systems = np.union1d(sides[0].names, sides[1].names)
        if len(systems) > MAX_SYSTEMS:
            raise InputError(f"there are {len(systems):,} systems, and a board holds at most {MAX_SYSTEMS:,}")
        left, right = (np.searchsorted(systems, side.names).astype(np.int32)[side.codes] for side in sides)
        half_points = np.array([_LEFT_HALF_POINTS[name] for name in winners.names], np.int8)[winners.codes]
        units = {unit: Labels.of(frame, unit) for unit in UNITS}
        units["annotator"] = _with_identical_pairs(frame, units["annotator"])
        units |= {"set": _sets(frame, units), "plan_stage": Labels.of(frame, "plan_stage")}
        return cls(systems, left, right, half_points, units)

    def __len__(self) -> int:
        return len(self.left)

    def select(self, rows: np.ndarray) -> Games:
        """Keep the rows of a mask, and only the systems that they use."""
        if rows.all():
            return self
        sides = Labels(np.stack([self.left[rows], self.right[rows]]), self.systems).select(slice(None))
        units = {unit: labels.select(rows) for unit, labels in self.units.items()}
        return Games(sides.names, sides.codes[0], sides.codes[1], self.half_points[rows], units)

    def between_systems(self) -> Games:
        return self.select(self.left != self.right)

    def digest(self) -> str:
        """A digest of the judgments, the same in any order and under any names that sort alike."""
        resampled = (self.units[unit].codes for unit in (*UNITS, "set"))
        rows = pd.DataFrame(dict(enumerate([self.left, self.right, self.half_points, *resampled])), dtype=int)
        hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy()
        return hashlib.sha256(np.sort(hashes).tobytes()).hexdigest()[:32]

    def results(self) -> np.ndarray:
        """`results[i, j]` counts system i's losses, ties and wins against j, whichever side it was on."""
        size = len(self.systems)
        cells = (self.left * size + self.right) * 3 + self.half_points
        as_left = np.bincount(cells, minlength=size * size * 3).reshape(size, size, 3)
        return as_left + as_left.transpose(1, 0, 2)[:, :, ::-1]


def _with_identical_pairs(frame: pd.DataFrame, annotators: Labels) -> Labels:
    """Share the ties of identical pairs among the annotators, as the pairs would have been dealt.

    Left without a name, each would count as one more annotator.
    """
    if "identical" not in frame or not len(annotators.names):
        return annotators
    codes = annotators.codes.copy()
    ties, named = np.flatnonzero(frame["identical"].to_numpy(bool) & (codes < 0)), np.sort(codes[codes >= 0])
    codes[ties] = named[np.arange(len(ties)) * len(named) // max(1, len(ties))]
    return Labels(codes, annotators.names)


def _sets(frame: pd.DataFrame, units: dict[str, Labels]) -> Labels:
    """A set lies within one scenario and one annotator, so its name may come again in another."""
    named = Labels.of(frame, "set")
    if not len(named.names):
        return named
    in_a_set = named.codes >= 0
    numbers = number_combinations([labels.codes[in_a_set] for labels in (named, *units.values())])
    codes = np.full(len(frame), -1, dtype=np.int32)
    # Other people's files have a column of this name for “train” and “test”, whose groups are far larger.
    if "implied" not in frame and np.bincount(numbers).max() > _LARGEST_UNMARKED_SET:
        return Labels(codes, named.names[:0])
    codes[in_a_set] = numbers
    return Labels(codes, np.arange(numbers.max() + 1))


def number_combinations(columns: list[np.ndarray]) -> np.ndarray:
    """Number the distinct rows in sorted order. Codes may be -1."""
    numbers = np.zeros(len(columns[0]), dtype=np.int64)
    for codes in columns:
        base = int(codes.max(initial=0)) + 2
        if int(numbers.max(initial=0)) * base > 2**62:
            numbers = ranks(numbers)
        numbers = numbers * base + codes + 1
    return ranks(numbers)


def shown_pairs(frame: pd.DataFrame) -> pd.DataFrame:
    """The judgments that had sides: all but those implied by a ranking or by identical candidates."""
    for unshown in {"implied", "identical"} & set(frame):
        frame = frame[~frame[unshown].to_numpy(bool)]
    return frame


def ranks(numbers: np.ndarray) -> np.ndarray:
    """Renumber whole numbers from 0 without gaps, in order. None may be negative."""
    if numbers.max(initial=0) > 4 * len(numbers):
        return np.unique(numbers, return_inverse=True)[1]
    return (np.cumsum(np.bincount(numbers) > 0) - 1)[numbers]


def find_pools(results: np.ndarray) -> list[np.ndarray]:
    """The sets of systems that chains of comparisons connect, the largest first."""
    met = results.sum(axis=2) > 0
    waiting: np.ndarray = np.ones(len(met), dtype=bool)
    pools = []
    while waiting.any():
        reached = frontier = np.arange(len(met)) == waiting.argmax()
        while frontier.any():
            frontier = met[frontier].any(axis=0) & ~reached
            reached = reached | frontier
        pools.append(np.flatnonzero(reached))
        waiting &= ~reached
    return sorted(pools, key=lambda pool: (-len(pool), -results[pool].sum()))
