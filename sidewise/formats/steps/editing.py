"""Small changes to steps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sidewise.content import Step
from sidewise.formats.records import ReadStep
from sidewise.formats.values import paragraphs


def add_reasoning(step: Step[Any], *texts: str) -> None:
    """Providers give the same reasoning under several keys, and it is kept once."""
    for text in texts:
        if text.strip() not in step.reasoning:
            step.reasoning = paragraphs(step.reasoning, text.strip())


def start_clock(steps: Iterable[ReadStep], lead: float = 0.0) -> None:
    """Turn the steps' timestamps into seconds since the first, which happens at `lead`."""
    timed = [(step, step.time) for step in steps if step.time is not None]
    start = min((time for _, time in timed), default=0.0)
    for step, time in timed:
        step.time = round(time - start + lead, 3)
