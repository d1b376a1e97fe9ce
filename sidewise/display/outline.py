"""A display as its page shows it: the result, a line for each step, and long texts set apart."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from sidewise.content import Plan, Step, Trajectory
from sidewise.display.actions import describe_action, is_on_screen
from sidewise.display.invisible import made_visible
from sidewise.display.marks import Mark, in_order
from sidewise.display.patches import prepare_result, split_lines
from sidewise.display.prepare import (
    Blind,
    prepare_display,
    prepare_text,
    words_of,
)
from sidewise.display.shell import Shell
from sidewise.display.tools import Act, other_call, read_call, read_command
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_SHOWN_OUTPUT
from sidewise.formats.steps.calls import format_call, read_calls
from sidewise.wording import count_of, shorten, spell_out

LINE_CHARACTERS = 110
INLINE_CHARACTERS = 400  # a longer output is fetched when it is opened
_KEPT_FIELDS = ("number", "role", "depth", "message", "words", "points", "before", "after", "time", "failed")

Shown = dict[str, Any]


class Page(NamedTuple):
    body: Shown
    long_texts: list[str]  # `body` refers to them by position


def prepare_page(content: Plan | Trajectory[int], blind: Blind) -> Page:
    display = prepare_display(content, blind)
    if isinstance(content, Plan):
        plan = display["plan"] if display["plan"]["html"] else None
        return Page({"is_run": False, "result": prepare_result(plan)}, [])
    writer = _StepWriter(blind.masker.uncounted().mask)
    steps = [writer.write(shown, content.steps[shown["position"]]) for shown in display["steps"]]
    _fold_reading(steps)
    # What a conversation produced is all of it, and not its goodbye.
    is_conversation = any(step["role"] == "user" for step in steps[1:])
    answer = display["answer"]
    if not answer and (content.answer.strip() or not is_conversation):
        answer = _closing_words(steps, is_answer=bool(content.answer.strip()))
    present = {mark for step in steps for mark in step["marks"]} - {Mark.RUN, Mark.READ}
    body = {
        "is_run": True,
        "steps": steps,
        "marks": [mark for mark in Mark if mark in present],
        "result": prepare_result(answer, display["patch"]),
        **{field: display[field] for field in ("video", "last_screen", "is_staged", "crashed")},
    }
    return Page(body, writer.long_texts)


def first_difference(one: Sequence[Shown], other: Sequence[Shown]) -> tuple[int, int] | None:
    """The numbers of the first two steps at which the agents act differently; 0 for a run that has ended."""
    field = "action" if any(step["action"] for steps in (one, other) for step in steps) else "message"
    moves = [[step for step in steps if step["role"] == "agent" and step[field]] for steps in (one, other)]
    for index in range(max(map(len, moves))):
        left, right = (steps[index] if index < len(steps) else None for steps in moves)
        if left is None or right is None or left["move"] != right["move"]:
            return (left["number"] if left else 0, right["number"] if right else 0)
    return None


def shared_opening(one: Sequence[Shown], other: Sequence[Shown]) -> int:
    """How many steps two runs start with that are the same in every word, and have no picture."""
    pairs = zip(one, other, strict=False)
    alike = (a["digest"] == b["digest"] and a["after"] is None and b["after"] is None for a, b in pairs)
    return sum(takewhile(bool, alike))


class _StepWriter:
    def __init__(self, mask: Callable[[str], str]) -> None:
        self.long_texts: list[str] = []
        self._mask = mask
        self._shell = Shell()

    def write(self, shown: Mapping[str, Any], step: Step[int]) -> Shown:
        acts = self._acts(step.action.strip(), shown) if shown["action"] else []
        action = [self._block(act) for act in acts]
        marks = {mark for act in acts for mark in act.marks}
        said = words_of(shown["message"]).strip()
        # A message that failed was meant as an action.
        is_speech = bool(said) and not (acts or shown["failed"]) and shown["role"] in ("agent", "user")
        if is_speech and shown["role"] == "agent":
            marks.add(Mark.RUN if shown["depth"] else Mark.SAY)  # a subagent speaks to its caller
        # A test run looks the same however it ended, or its mark would be a verdict.
        if shown["failed"] and Mark.TEST not in marks:
            marks.add(Mark.ERROR)
        output = self._contents(step.observation) or shown["observation"]
        line = self._safe("; ".join(act.line for act in acts)[: 8 * LINE_CHARACTERS])
        # Two scaffolds may write one gesture differently, but words that were cut short tell nothing.
        is_told = bool(acts) and all(act.is_described for act in acts) and "…" not in shown["words"]
        move = shown["words"] if is_told else action or said
        styles = {act.style for act in acts}
        return {
            **{field: shown[field] for field in _KEPT_FIELDS},
            "marks": in_order(marks),
            "line": _one_line(line or said or output or ("Reasoning" if shown["reasoning"] else "A picture")),
            "is_speech": is_speech,
            "action": action,
            # Its line says it all, and its code would only tell one scaffold from another.
            "is_gesture": is_told and len(line) <= LINE_CHARACTERS and styles == {"gesture"},
            "output": self._place(output),
            "reasoning": self._place(shown["reasoning"]),
            "move": _digest(move),
            "digest": _digest([shown["role"], said, action, output, shown["reasoning"], shown["failed"]]),
        }

    def _acts(self, action: str, shown: Mapping[str, Any]) -> list[Act]:
        if calls := read_calls(action):
            return [
                read_call(call.name, call.arguments, self._shell)
                or other_call(call.name, call.arguments, self._words(format_call(call.name, call.arguments)))
                for call in calls
            ]
        if is_on_screen(action):
            return [Act({Mark.RUN}, shown["words"], lines=[("", action)], style="gesture", is_described=True)]
        act = read_command(action, self._shell)
        act.style = "code"  # nothing says that a shell ran it
        return [act]

    def _words(self, call: str) -> str:
        return describe_action(self._mask(call)).words

    def _block(self, act: Act) -> Shown:
        lines = []
        # Neighbours are masked together, since a name may run over the end of a line.
        for tag, alike in groupby(act.lines, key=lambda line: line[0]):
            text = self._safe("".join(text for _, text in alike))
            lines += [[tag, each] for each in (split_lines(text) if act.style == "diff" else [text])]
        return {
            "style": act.style,
            "title": self._safe(act.title),
            "lines": lines,
            "rest": self._safe(act.rest),
        }

    def _safe(self, text: str) -> str:
        return self._mask(made_visible(storable(text))) if text else ""

    def _contents(self, output: str) -> str:
        """A JSON result without its escapes, and masked again, since those may have hidden a name."""
        if not output.lstrip().startswith(("{", "[")):
            return ""
        spelled = _spell_json(output) or "\n\n".join(
            _spell_json(each) or each for each in output.split("\n\n")
        )
        return "" if spelled == output else shorten(self._safe(spelled).strip(), MAX_SHOWN_OUTPUT)

    def _place(self, text: str) -> Shown | None:
        if len(text) <= INLINE_CHARACTERS:
            return {"text": text} if text else None
        self.long_texts.append(text)
        return {"index": len(self.long_texts) - 1, "size": count_of(text.count("\n") + 1, "line")}


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def _spell_json(text: str) -> str:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(whole := dict(pairs)) < len(pairs):
            raise ValueError("One of the values would be lost.")
        return whole

    try:
        value = json.loads(text, parse_float=str, object_pairs_hook=without_repeats)  # 1.10 stays 1.10
        return spell_out(value) if isinstance(value, dict | list) else ""
    except (ValueError, RecursionError):
        return ""


def _one_line(text: str) -> str:
    line = " ".join(text[: 4 * LINE_CHARACTERS].split())
    is_cut = len(line) > LINE_CHARACTERS or len(text) > 4 * LINE_CHARACTERS
    return f"{line[: LINE_CHARACTERS - 1]}…" if is_cut else line


def _fold_reading(steps: list[Shown]) -> None:
    """The first of several steps that only read says how many there are."""

    def depth_of_reading(step: Shown) -> int | None:
        return step["depth"] if step["marks"] == [Mark.READ] and step["after"] is None else None

    for depth, alike in groupby(steps, depth_of_reading):
        if depth is not None and len(reading := list(alike)) > 1:
            reading[0]["folds"], reading[-1]["ends_fold"] = len(reading), True


def _closing_words(steps: list[Shown], *, is_answer: bool) -> Shown | None:
    """The agent's last message, if it did nothing more or handed that in."""
    for step in reversed(steps):
        if step["role"] == "agent" and not step["depth"]:
            is_done = all(block["title"] == "Finish" for block in step["action"])
            if is_done and (parting := [text for block in step["action"] for _, text in block["lines"]]):
                return prepare_text("".join(parting))
            if step["message"] and (is_done or is_answer):
                return dict(step["message"])
            if not (is_done or is_answer):
                return None
    return None
