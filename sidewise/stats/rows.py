"""Results are rows of plain values, ready for JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np

Row = dict[str, Any]


def rows_of(keys: Sequence[str], columns: Sequence[np.ndarray], chosen: Any = slice(None)) -> list[Any]:
    """Turn columns into rows, or only the `chosen` of them."""
    lists = [column[chosen].tolist() for column in columns]
    return [dict(zip(keys, values, strict=True)) for values in zip(*lists, strict=True)]
