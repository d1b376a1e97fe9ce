"""A candidate's blinded display, which is all that people see of it, as a model's input."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sidewise.display.prepare import words_of
from sidewise.judges.messages import BYTES_PER_TOKEN, Image, Part
from sidewise.wording import shorten

MOST_PER_FIELD = 4000  # characters of one step's output or reasoning
_NOTE = 60  # bytes, to say what is left out
_IMAGE = 1600 * BYTES_PER_TOKEN


@dataclass(frozen=True, slots=True)
class Fitted:
    parts: list[Part]
    left_out: str = ""  # to fit the context


def display_parts(display: Mapping[str, Any], screens: Mapping[int, Image], most: int) -> list[Part]:
    """A display as text, with up to `most` screenshots, evenly spread and always with the last."""
    if "plan" in display:
        return [words_of(display["plan"]).strip() or "(The answer is empty.)"]
    return [*_steps(display["steps"], screens, most, MOST_PER_FIELD), *_ending(display)]


def fitted_parts(display: Mapping[str, Any], screens: Mapping[int, Image], most: int, room: int) -> Fitted:
    """Shorten a display to `room` bytes. Screenshots and outputs go first, then actions, then the result."""
    whole = display_parts(display, screens, most)
    if _size(whole) <= room:
        return Fitted(whole)
    steps = display.get("steps", [])
    ending = whole if "plan" in display else _ending(display)
    if steps and _size(ending) + _NOTE <= room:
        for pictures, per_field in ((most, 1000), (min(most, 1), 1000), (0, 1000), (0, 200), (0, 0)):
            if _size(parts := [*_steps(steps, screens, pictures, per_field), *ending]) <= room:
                lost = [f"outputs beyond {per_field:,} characters" if per_field else "all outputs"]
                return Fitted(parts, " and ".join(lost + ["screenshots"] * bool(screens and pictures < most)))
        return _without_the_middle(steps, ending, room)
    text = "\n".join(map(str, ending))
    kept = max((room - 2 * _NOTE) * len(text) // _size([text]), 2)
    while kept > 2 and _size([shorten(text, kept)]) + _NOTE > room:
        kept = max(kept * 9 // 10, 2)
    note = [f"[… all {len(steps):,} steps left out …]"] if steps else []
    return Fitted(
        [*note, shorten(text, kept)], f"{'every step and ' if steps else ''}the middle of the result"
    )


def _without_the_middle(steps: Sequence[Mapping[str, Any]], ending: list[Part], room: int) -> Fitted:
    """Keep as many steps as fit, from both ends and the last first."""
    waiting, spare = deque(_steps(steps, {}, 0, 0)), room - _size(ending) - _NOTE
    start: list[Part] = []
    end: list[Part] = []
    while waiting:
        from_end = len(end) <= len(start)
        if (spare := spare - _size([waiting[-1 if from_end else 0]])) < 0:
            break
        (end if from_end else start).append(waiting.pop() if from_end else waiting.popleft())
    note = f"[… {len(waiting):,} steps left out …]"
    return Fitted([*start, note, *end[::-1], *ending], "all outputs and the middle steps")


def _size(parts: Sequence[Part]) -> int:
    return sum(len(each.encode(errors="replace")) + 1 if isinstance(each, str) else _IMAGE for each in parts)


def _steps(
    steps: Sequence[Mapping[str, Any]], screens: Mapping[int, Image], most: int, per_field: int
) -> list[Part]:
    pictured = [step["number"] for step in steps if step["after"] in screens]
    spread = np.linspace(len(pictured) - 1, 0, min(most, len(pictured)))
    chosen = {pictured[round(position)] for position in spread}
    parts: list[Part] = []
    for step in steps:
        parts.append("\n".join(_step_lines(step, per_field)))
        if step["number"] in chosen:
            parts += [f"The screen after step {step['number']}:", screens[step["after"]]]
    return parts


def _ending(display: Mapping[str, Any]) -> list[Part]:
    results = {"Final answer": words_of(display["answer"]), "Final patch": display["patch"]}
    parts = [f"{label}:\n{text}" for label, text in results.items() if text]
    ending = "The run ends here." if parts or display["steps"] else "No steps and no result are recorded."
    return [*parts, "The run stopped with an error." if display["crashed"] else ending]


def display_text(display: Mapping[str, Any]) -> str:
    if "plan" in display:
        return words_of(display["plan"])
    return "\n".join(map(str, display_parts(display, {}, 0)))


def is_video_only(display: Mapping[str, Any]) -> bool:
    return display.get("video") is not None and not (
        display["steps"] or display["patch"] or display["answer"]
    )


def _step_lines(step: Mapping[str, Any], per_field: int) -> Iterator[str]:
    def cut(text: str) -> str:
        return shorten(text, per_field) if per_field else text and "[… left out …]"

    role = f"{step['role']}, in a subagent" if step["depth"] else step["role"]
    yield f"Step {step['number']} ({role}){', which failed' if step['failed'] else ''}"
    for label, text in (
        ("Thinks", cut(step["reasoning"])),
        ("The record has" if step["role"] == "unknown" else "Says", words_of(step["message"])),
        ("Does", step["action"]),
        ("Result", cut(step["observation"])),
    ):
        if text:
            yield f"{label}: {text}"
