"""One lock to a study keeps its quotas, on either database."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock

from django.db import connection, transaction
from django.db.models import F

from studies.models import Revision

# SQLite makes a waiting writer sleep and try again. Threads that queue here start the moment it is free.
_sqlite_turn = Lock()


@contextmanager
def study_lock(study_id: int) -> Iterator[None]:
    """A transaction that no other writer of this study overlaps. Keep it short: annotators wait on it."""
    # SQLite's transactions are IMMEDIATE here, so one already holds the only write lock.
    is_sqlite = connection.vendor == "sqlite"
    with (
        _sqlite_turn if is_sqlite and not connection.in_atomic_block else nullcontext(),
        transaction.atomic(),
    ):
        if not is_sqlite:
            list(Revision.objects.select_for_update().filter(pk=study_id).values_list("pk"))
        yield


@contextmanager
def snapshot() -> Iterator[None]:
    """Reads that all see one moment, while annotators go on writing. Write nothing inside it."""
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        is_sqlite = connection.vendor == "sqlite"
        cursor.execute("BEGIN DEFERRED" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def mark_boards_stale(study_id: int) -> None:
    Revision.objects.filter(pk=study_id).update(number=F("number") + 1)


def current_revision(study_id: int) -> int:
    return Revision.objects.get(pk=study_id).number
