"""Lists of ids that may be longer than a query can take."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

from django.db.models import Model, QuerySet

CHUNK = 5000

M = TypeVar("M", bound=Model)


def in_chunks(rows: QuerySet[M], ids: Iterable[int]) -> Iterator[QuerySet[M]]:
    ordered = sorted(ids)
    for start in range(0, len(ordered), CHUNK):
        yield rows.filter(pk__in=ordered[start : start + CHUNK])
