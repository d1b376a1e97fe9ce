"""From stored content to what an annotator may see. Only the fields named here get through."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from sidewise.content import Plan, Step, Trajectory
from sidewise.display.actions import describe_action, spell_out_action
from sidewise.display.invisible import made_visible
from sidewise.display.markdown import render_markdown
from sidewise.display.masking import Masker, scaffold_files_in
from sidewise.display.names import may_belong_to_a_task
from sidewise.display.text import is_formatted, render_text
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_SHOWN_OUTPUT
from sidewise.formats.values import as_dict, parse_json_text
from sidewise.wording import shorten

DISPLAY_VERSION = 7  # raise it when a display or its page changes, so that stored ones are made again
_WRAPPERS = ("message", "reply", "response", "answer", "final_answer", "text", "content", "output")


@dataclass(frozen=True)
class Blind:
    """What a study hides."""

    names: tuple[str, ...]
    show_reasoning: bool = False
    everyday_names: tuple[str, ...] = ()  # hidden only where a text speaks of who wrote it
    task_files: tuple[str, ...] = ()  # scaffolds' files, such as AGENTS.md, that the task is about

    @cached_property
    def fingerprint(self) -> str:
        described = [
            DISPLAY_VERSION,
            sorted(self.names),
            sorted(self.everyday_names),
            self.show_reasoning,
            *self.task_files,
        ]
        return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:32]

    @cached_property
    def masker(self) -> Masker:
        return Masker(self.names, self.everyday_names, self.task_files)

    def show(self, text: str) -> str:
        """A text as annotators may read it: with names masked, and nothing invisible."""
        visible = made_visible(masked := self.masker.mask(text))
        return masked if visible == masked else self.masker.mask(visible)  # hidden text may spell a name

    def for_task(self, prompt: str) -> Blind:
        """A maker or a family of models that the prompt is about belongs to the task."""
        used = tuple(sorted(filter(self._may_belong_to_a_task, self.masker.names_in_passing(prompt))))
        files = scaffold_files_in(prompt)
        if (key := used + files) not in self._for_tasks:
            names = tuple(name for name in self.names if name not in used)
            everyday = self.everyday_names + used
            self._for_tasks[key] = replace(self, names=names, everyday_names=everyday, task_files=files)
        return self._for_tasks[key]

    def counts(self) -> Counter[str]:
        """How often each name was replaced, in any task."""
        return sum((blind.masker.counts for blind in self._for_tasks.values()), Counter())

    @cached_property
    def _for_tasks(self) -> dict[tuple[str, ...], Blind]:
        return {(): self}

    @cached_property
    def _may_belong_to_a_task(self) -> Callable[[str], bool]:
        return cache(lambda name: name in self.names and may_belong_to_a_task(name, self.names))

    def render(self, markdown: str) -> str:
        """A researcher's own text, such as the instructions."""
        return render_markdown(self.masker.mask(markdown)) if markdown.strip() else ""


def prepare_text(text: str) -> dict[str, Any]:
    """A plan, a prompt or a message that is masked already. `formatted` offers the view of it as written."""
    html = render_text(text)
    return {"text": text, "html": html, "formatted": is_formatted(html)}


def prepare_display(content: Plan | Trajectory[int], blind: Blind) -> dict[str, Any]:
    if isinstance(content, Plan):
        return {"plan": prepare_text(blind.show(content.plan))}
    steps: list[dict[str, Any]] = []
    screen = content.first_screenshot
    for position, step in enumerate(content.steps):
        if step.role != "setup":
            shown = _prepare_step(step, blind, content.clicks)
            # A step of hidden reasoning alone would show as a telltale blank.
            fields = ("message", "action", "observation", "reasoning")
            if step.screenshot is not None or any(shown[field] for field in fields):
                steps.append({**shown, "number": len(steps) + 1, "position": position, "before": screen})
        screen = screen if step.screenshot is None else step.screenshot
    last_words = next((step.message for step in reversed(content.steps) if step.message), "")
    answer = "" if content.answer.strip() == last_words.strip() else content.answer
    return {
        "steps": steps,
        "video": content.video,
        "last_screen": screen,
        "is_staged": content.video is not None or _is_on_a_screen(steps),
        "crashed": content.crashed,
        "patch": blind.show(content.patch),
        "answer": _prepare_message(answer, blind),
    }


def _is_on_a_screen(steps: list[dict[str, Any]]) -> bool:
    """As opposed to a run with a few pictures in it, which are shown in their steps."""
    pictured = sum(step["after"] is not None for step in steps)
    return pictured >= len(steps) / 4 or any(step["points"] for step in steps)


def _prepare_step(step: Step[int], blind: Blind, clicks: str) -> dict[str, Any]:
    mask = blind.show
    action = mask(spell_out_action(step.action.strip()))
    description = describe_action(blind.masker.mask(step.action).strip(), clicks) if action else None
    # Again, because reading the action undoes escapes that may have hidden a name.
    words = mask(description.words) if description else ""
    observation = shorten(mask(step.observation).strip(), MAX_SHOWN_OUTPUT)
    return {
        "role": step.role,
        "depth": step.depth,
        "message": {"text": mask(step.message)}
        if step.role == "unknown"
        else _prepare_message(step.message, blind),
        "words": words,
        "action": action,
        "points": [list(point) for point in description.points] if description else [],
        "observation": observation,
        "reasoning": shorten(mask(step.reasoning).strip(), MAX_SHOWN_OUTPUT) if blind.show_reasoning else "",
        "after": step.screenshot,
        "time": step.time,
        "failed": step.failed,
    }


def _prepare_message(message: str, blind: Blind) -> dict[str, Any] | None:
    words = _unwrapped(message)
    return prepare_text(blind.show(words)) if words.strip() else None


def _unwrapped(message: str) -> str:
    """Some scaffolds send their words as {"message": "…"}, which would tell them from all the others."""
    value = as_dict(parse_json_text(message)) if message.lstrip().startswith("{") else {}
    key = next(iter(value), "")
    if len(value) != 1 or key.lower() not in _WRAPPERS or not isinstance(value[key], str):
        return message
    # Stored step labels number the messages that are not blank, so which ones are blank must never change.
    return storable(value[key]) if value[key].strip() or key == "message" else message


def is_action(step: Step[Any]) -> bool:
    """Whether the agent acted or spoke in a step. Step labels number only these."""
    return step.role == "agent" and bool(step.action.strip() or _unwrapped(step.message).strip())


def shows_action(step: Mapping[str, Any]) -> bool:
    """The same, of a step in a display."""
    return step["role"] == "agent" and bool(step["action"] or step["message"])


def words_of(message: Mapping[str, Any] | None) -> str:
    return message["text"] if message else ""
