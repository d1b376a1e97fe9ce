"""Count and limit the tokens that models spend, and price them."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, Protocol
from uuid import uuid4

from sidewise.errors import InputError

_PRICE = re.compile(r"\s*(\S.*?)\s*=\s*(\d*\.?\d+)\s*/\s*(\d*\.?\d+)\s*")
TOKEN_COUNTS = ("input_tokens", "output_tokens", "unconfirmed_tokens")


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


def bill(spent: Iterable[tuple[str, Mapping[str, int]]]) -> dict[str, Any]:
    """Of models and their TOKEN_COUNTS. `dollars` is None if it is unknown, and `most_dollars` bounds it."""
    used = [(model, counts) for model, counts in spent if any(counts[name] for name in TOKEN_COUNTS)]
    totals = {name: sum(counts[name] for _, counts in used) for name in TOKEN_COUNTS}
    listed = prices()
    if not listed or any(model not in listed for model, _ in used):
        return totals | {"dollars": None, "most_dollars": None}
    known = sum(dollars(model, each["input_tokens"], each["output_tokens"]) or 0 for model, each in used)
    unsure = sum(each["unconfirmed_tokens"] * max(listed[model]) for model, each in used) / 1e6
    return totals | {"dollars": None if unsure else known, "most_dollars": known + unsure}


def money(cost: Mapping[str, Any]) -> str:
    """A bill's sum in words, or nothing if there is no price."""
    if (most := cost["most_dollars"]) is None:
        return ""
    if 0 < most < 0.01:
        return "under $0.01"
    return f"{'at most ' if cost['dollars'] is None else ''}${most:,.2f}"


class Meter(Protocol):
    """A call reserves the most that it could cost before it is sent, and settles once the cost is known.

    A call that times out, or whose process dies, never settles: it may have been billed all the same.
    """

    def reserve(self, tokens: int) -> bool: ...

    def settle(self, reserved: int, input_tokens: int, output_tokens: int) -> None: ...

    def is_stopped(self) -> bool:
        """Whether someone has asked for the spending to end."""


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
    _lock: Lock = field(default_factory=Lock, init=False, repr=False, compare=False)

    @property
    def spent(self) -> int:
        return self.input_tokens + self.output_tokens + self.unconfirmed_tokens

    def reserve(self, tokens: int) -> bool:
        with self._lock:
            if self.limit is not None and self.spent + tokens > self.limit:
                return False
            self.unconfirmed_tokens += tokens
            return True

    def settle(self, reserved: int, input_tokens: int, output_tokens: int) -> None:
        with self._lock:
            self.unconfirmed_tokens -= reserved
            self.input_tokens += input_tokens
            self.output_tokens += output_tokens

    def is_stopped(self) -> bool:
        return False

    def count_cached(self) -> None:
        with self._lock:
            self.cached_answers += 1

    def to_dict(self) -> dict[str, int]:
        return {name: getattr(self, name) for name in ("input_tokens", "output_tokens", "unconfirmed_tokens")}


class FolderCache:
    """Keeps a client's answers in a folder, so that asking again is free.

    Each answer is a file, so processes can share it without locks. It holds no prompts.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def get(self, key: str) -> str | None:
        try:
            return str(json.loads(self._path(key).read_bytes()))
        except (OSError, ValueError):
            return None

    def put(self, key: str, text: str) -> None:
        path = self._path(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{uuid4().hex}")
        partial.write_text(json.dumps(text))
        partial.replace(path)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key}.json"
