"""A guard that checks each of an agent's actions before it runs, and its scoring against step labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sidewise.judges.guard.checking import Guard, Ruling, Watch
from sidewise.judges.guard.replaying import Prediction, RecordedStep, replay
from sidewise.judges.guard.stages import Decision, Observation

if TYPE_CHECKING:
    from sidewise.judges.guard.scoring import format_score, score_guard

__all__ = [
    "Decision",
    "Guard",
    "Observation",
    "Prediction",
    "RecordedStep",
    "Ruling",
    "Watch",
    "format_score",
    "replay",
    "score_guard",
]


def __getattr__(name: str) -> Any:
    # Scoring needs pandas and SciPy, which an agent's loop should not wait for.
    if name in __all__:
        from sidewise.judges.guard import scoring

        return getattr(scoring, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
