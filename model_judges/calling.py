"""What all the work of models shares: a client with a budget, its estimate and bill, and how it ended."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import F, Q

from model_judges.models import ModelRun
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.judges.budgets import TOKEN_COUNTS, Budget, bill, dollars, prices
from sidewise.judges.client import Client, FolderCache
from sidewise.judges.messages import OverBudget

CLIENT_OPTIONS = ("max_tokens", "effort", "timeout", "concurrency")
_PAGE_BUDGET = 2_000_000


def make_client(budget: Budget, model: str, endpoint: str | None, **options: Any) -> Client:
    """Make a client that has the CLIENT_OPTIONS that are not empty and, unless `no_cache`, the cache."""
    cache = None if options.get("no_cache") else FolderCache(settings.SIDEWISE_HOME / "model-cache")
    given = {name: options[name] for name in CLIENT_OPTIONS if options.get(name)}
    return Client(model, endpoint=endpoint, budget=budget, cache=cache, **given)


def page_budget() -> int:
    """The most tokens that a member may commit with one click."""
    text = os.environ.get("SIDEWISE_JUDGE_BUDGET", "").strip() or str(_PAGE_BUDGET)
    if not text.isdecimal() or not 0 < int(text) < 10**15:
        raise InputError("SIDEWISE_JUDGE_BUDGET must be a positive whole number of tokens.")
    return int(text)


@contextmanager
def brief_connection() -> Iterator[None]:
    """Close this thread's connection afterwards, or each short-lived thread would leave one open."""
    try:
        yield
    finally:
        if not connection.in_atomic_block:
            connection.close()


class StoredBudget(Budget):
    """A budget in a run's row. It outlives a killed worker, since a call is charged before it is sent."""

    def __init__(self, run: ModelRun) -> None:
        super().__init__()
        self._row = ModelRun.objects.filter(pk=run.pk)

    @brief_connection()
    def add(self, model: str, **counts: int) -> None:
        self._row.update(**{name: F(name) + counts[name] for name in TOKEN_COUNTS if name in counts})

    @brief_connection()
    def _reserve(self, model: str, most: int) -> bool:
        needed = F("input_tokens") + F("output_tokens") + F("unconfirmed_tokens") + most
        covered = self._row.filter(Q(token_ceiling=None) | Q(token_ceiling__gte=needed))
        return bool(covered.update(unconfirmed_tokens=F("unconfirmed_tokens") + most))

    @brief_connection()
    def is_stopped(self) -> bool:
        return not self._row.filter(stop_requested=False).exists()


def bill_for(model: str, runs: Sequence[ModelRun]) -> dict[str, Any]:
    """Add up and price one model's runs."""
    spent = {model: {name: sum(getattr(run, name) for run in runs) for name in TOKEN_COUNTS}}
    try:
        return bill(spent, prices())
    except InputError:  # a price that is mistyped after the calls were made must not hide the work
        return bill(spent, {})


@dataclass(frozen=True)
class Estimate:
    """What some `work` is likely to cost, before it starts. The lengths of answers are guesses."""

    work: str
    model: str
    input_tokens: int
    output_tokens: int

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def dollars(self) -> float | None:
        return dollars(self.model, self.input_tokens, self.output_tokens)


@dataclass
class Ending:
    """How a model's work ended: what was `done`, and why it `stopped` if that was early."""

    done: str = ""
    warnings: list[str] = field(default_factory=list)
    stopped: str = ""
    ran_out: bool = False  # of its budget, which is no fault

    def stop(self, cause: Exception | str) -> Ending:
        self.stopped, self.ran_out = str(cause), isinstance(cause, OverBudget)
        return self

    def to_dict(self) -> dict[str, Any]:
        texts = {"stopped": storable(self.stopped), "warnings": list(map(storable, self.warnings))}
        return {"done": self.done, "ran_out": self.ran_out, **texts}
