"""The site's cache of answers, and a budget that outlives a killed worker."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import F, Q, QuerySet

from model_judges.models import Judge, ModelRun
from sidewise.errors import InputError
from sidewise.judges.budgets import FolderCache, prices
from sidewise.judges.client import Client

SPENT = F("input_tokens") + F("output_tokens") + F("unconfirmed_tokens")
_PAGE_BUDGET = 2_000_000


def site_cache() -> FolderCache:
    return FolderCache(settings.SIDEWISE_HOME / "model-cache")


def page_budget() -> int:
    """The most tokens that a member may commit with one click."""
    text = os.environ.get("SIDEWISE_JUDGE_BUDGET", "").strip() or str(_PAGE_BUDGET)
    if not text.isdecimal() or not 0 < int(text) < 10**15:
        raise InputError("SIDEWISE_JUDGE_BUDGET must be a positive whole number of tokens.")
    return int(text)


def bill_for(row: Judge | ModelRun) -> dict[str, Any]:
    """With `money`, in words. A price that is mistyped after the calls were made must not hide the work."""
    counts = {name: getattr(row, name) for name in prices.TOKEN_COUNTS}
    try:
        cost = prices.bill([(row.model, counts)])
    except InputError:
        cost = counts | {"dollars": None, "most_dollars": None}
    return cost | {"money": prices.money(cost)}


def client_for(spender: Judge | ModelRun, *, effort: str, is_cached: bool = True, **limits: Any) -> Client:
    """The client of a judge or a run. It spends from that row's budget, and ends when a member stops it."""
    return Client(
        spender.model,
        endpoint=spender.endpoint,
        effort=effort or None,
        budget=StoredMeter(spender),
        cache=site_cache() if is_cached else None,
        **limits,
    )


@contextmanager
def _brief_connection() -> Iterator[None]:
    """Close the connection afterwards, or each short-lived thread that calls would leave one open."""
    try:
        yield
    finally:
        if not connection.in_atomic_block:
            connection.close()


class StoredMeter:
    """Each call's reservation is committed before the call is sent."""

    def __init__(self, spender: Judge | ModelRun) -> None:
        self._row: QuerySet[Any] = type(spender).objects.filter(pk=spender.pk)

    @_brief_connection()
    def is_stopped(self) -> bool:
        return not self._row.filter(stop_requested=False).exists()

    @_brief_connection()
    def reserve(self, tokens: int) -> bool:
        affordable = self._row.filter(Q(token_ceiling=None) | Q(token_ceiling__gte=SPENT + tokens))
        return bool(affordable.update(unconfirmed_tokens=F("unconfirmed_tokens") + tokens))

    @_brief_connection()
    def settle(self, reserved: int, input_tokens: int, output_tokens: int) -> None:
        self._row.update(
            unconfirmed_tokens=F("unconfirmed_tokens") - reserved,
            input_tokens=F("input_tokens") + input_tokens,
            output_tokens=F("output_tokens") + output_tokens,
        )
