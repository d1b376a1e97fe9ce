"""Count and limit the tokens that models spend, and price them."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition
from typing import Any

from sidewise.errors import InputError
from sidewise.judges.messages import OverBudget

TOKEN_COUNTS = ("input_tokens", "output_tokens", "unconfirmed_tokens")
_PRICE = re.compile(r"\s*(\S.*?)\s*=\s*(\d*\.?\d+)\s*/\s*(\d*\.?\d+)\s*")


@dataclass(kw_only=True)
class Budget:
    """A limit on the tokens that clients may spend, and a count of what they have.

    `spent` is the sum of `input_tokens`, `output_tokens` and `unconfirmed_tokens`.
    With no `limit`, it only counts. `cached_answers` cost nothing.
    """

    limit: int | None = None
    input_tokens: int = field(default=0, init=False)
    output_tokens: int = field(default=0, init=False)
    unconfirmed_tokens: int = field(default=0, init=False)
    cached_answers: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self._by_model: dict[str, Counter[str]] = defaultdict(Counter)
        self._changed, self._calls_out = Condition(), 0

    @property
    def spent(self) -> int:
        return self.input_tokens + self.output_tokens + self.unconfirmed_tokens

    def add(self, model: str, **counts: int) -> None:
        """Add to the counts that are named."""
        with self._changed:
            self._by_model[model].update(counts)
            for name, count in counts.items():
                setattr(self, name, getattr(self, name) + count)

    @contextmanager
    def reserving(self, model: str, most: int) -> Iterator[None]:
        """Charge the most that a call could cost, as unconfirmed, before the block makes it.

        The block corrects that once the cost is known. A call that times out, or whose process dies, stays
        charged, since it may have been billed.
        """
        with self._changed:
            while not self._reserve(model, most):
                if not self._calls_out:
                    raise OverBudget(
                        f"The budget cannot cover the next call, which may take {most:,} tokens."
                    )
                self._changed.wait()  # the calls that are out will hand back most of what they reserved
            self._calls_out += 1
        try:
            yield
        finally:
            with self._changed:
                self._calls_out -= 1
                self._changed.notify_all()

    def _reserve(self, model: str, most: int) -> bool:
        if is_covered := self.limit is None or self.spent + most <= self.limit:
            self.add(model, unconfirmed_tokens=most)
        return is_covered

    def is_stopped(self) -> bool:
        """Whether someone has asked for the spending to end, which only the site's members can."""
        return False

    def bill(self) -> dict[str, Any]:
        """What has been spent, in tokens and money, and how many answers were cached."""
        return bill(self._by_model, prices()) | {"cached_answers": self.cached_answers}


def prices() -> dict[str, tuple[float, float]]:
    """Dollars for a million tokens in and out. One mistyped entry is an error, whichever model is asked."""
    found = {}
    for entry in filter(str.strip, os.environ.get("SIDEWISE_MODEL_PRICES", "").split(",")):
        if not (match := _PRICE.fullmatch(entry)):
            raise InputError(
                f"SIDEWISE_MODEL_PRICES has “{entry.strip()}”. It lists dollars per million tokens, "
                "as in small=0.1/0.4,big=2/8"
            )
        found[match[1]] = float(match[2]), float(match[3])
    return found


def dollars(model: str, input_tokens: int, output_tokens: int) -> float | None:
    price = prices().get(model)
    return price and (input_tokens * price[0] + output_tokens * price[1]) / 1e6


def bill(spent: Mapping[str, Mapping[str, int]], listed: Mapping[str, tuple[float, float]]) -> dict[str, Any]:
    """Total each model's TOKEN_COUNTS, and price them as `listed`.

    `dollars` is None if the sum is unknown, `most_dollars` bounds it, and `money` says it in words.
    """
    used = {model: counts for model, counts in spent.items() if any(counts[name] for name in TOKEN_COUNTS)}
    totals = {name: sum(counts[name] for counts in used.values()) for name in TOKEN_COUNTS}
    if not listed or not used.keys() <= listed.keys():
        return totals | {"dollars": None, "most_dollars": None, "money": ""}
    known = sum(
        dollars(model, each["input_tokens"], each["output_tokens"]) or 0 for model, each in used.items()
    )
    unsure = sum(each["unconfirmed_tokens"] * max(listed[model]) for model, each in used.items()) / 1e6
    most = known + unsure
    money = "under $0.01" if 0 < most < 0.01 else f"{'at most ' if unsure else ''}${most:,.2f}"
    return totals | {"dollars": None if unsure else known, "most_dollars": most, "money": money}
