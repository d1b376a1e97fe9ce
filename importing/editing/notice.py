"""What a change tells the researcher, on a page and in a terminal alike."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Notice:
    news: str
    changed: bool = True
    notes: list[str] = field(default_factory=list)
