"""Collect the notes of an import, and group them so that its report stays short."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import StrEnum
from itertools import islice

from sidewise.formats.records import Reading
from sidewise.wording import count_of

_EXAMPLES = 3
_LONGEST_EXAMPLES = 120
_MOST_LINES = 30


class Hidden(StrEnum):
    """Every reason for which a part of a run is not shown."""

    SYSTEM_PROMPT = "System prompts"
    DEMONSTRATION = "Messages of a demonstration"
    WRAPPER = "A scaffold’s instructions around the task"
    CONTEXT = "Context and reminders that a scaffold added"
    FRAMING = "A scaffold’s stock phrases around a message or a result"
    REASONING = "Steps’ private reasoning, unless the study shows it"
    ENCRYPTED = "Encrypted reasoning"
    SUMMARY = "Summaries that stood in for earlier turns"
    REPEAT = "Duplicates of something that is shown"
    BOOKKEEPING = "Records of progress, usage and settings"
    PLUMBING = "Spans that are neither a model’s call nor a tool’s"
    EARLIER_TURN = "Messages from before the request that a trace records"
    CALL_SETTING = "Time limits and other settings of a call"
    BRIEF = "Subagents’ own copies of their prompts"
    SIMULATED_USER = "Logs of a simulated user"
    SIDE_QUESTION = "A harness’s own questions to a model, such as a grader’s"
    ERROR_TEXT = "The words of errors that ended a run"
    ATTACHMENT = "Audio, video and documents, which are marked in their place"
    TERMINAL_CODE = "Terminal codes and overwritten lines, by step"
    LONG_OUTPUT = "The middle of very long output, which is marked in its place"
    UNMAPPED = "Fields that a mapping does not name, by run"
    COLUMN = "Cells of a table’s other columns"


class Report:
    def __init__(self) -> None:
        self._notes: Counter[tuple[str, str, str]] = Counter()  # by section, line, and item in the line

    def count(self, format_name: str, **counts: int) -> None:
        """Add to a format's totals. Each keyword is a singular noun: `run=1, tool_call=4`."""
        self._notes.update({("found", format_name, noun): number for noun, number in counts.items()})

    def infer(self, what: str) -> None:
        """Note a fact that was inferred for one run, such as its system."""
        self._notes["inferred", what, "run"] += 1

    def hide(self, kind: Hidden, count: int = 1) -> None:
        """Count parts of a run that annotators will not see."""
        self._notes["hidden", kind, ""] += count

    def leave_out(self, name: str, reason: str) -> None:
        """Note a file that was not imported, and why."""
        self._notes["left_out", reason, name] += 1

    def warn(self, name: str, problem: str) -> None:
        self._notes["warnings", problem, name] += 1

    @contextmanager
    def tentative_notes(self) -> Iterator[None]:
        """Discard the notes made inside this block if it raises."""
        earlier, self._notes = self._notes, Counter()
        try:
            yield
            earlier.update(self._notes)
        finally:
            self._notes = earlier

    def write_to(self, reading: Reading) -> None:
        """Copy the grouped notes into the reading."""
        lines: dict[str, dict[str, dict[str, int]]] = defaultdict(dict)
        for (section, line, item), count in self._notes.items():
            lines[section].setdefault(line, {})[item] = count
        reading.found += [f"{name}: {_counts(counts)}" for name, counts in lines["found"].items()]
        reading.inferred += _shortened(
            [f"{what} ({_counts(runs)})" for what, runs in lines["inferred"].items()]
        )
        reading.hidden = {kind.value: count for kind in Hidden if (count := self._notes["hidden", kind, ""])}
        reading.left_out += _shortened(
            [f"{_examples(names)}: {why}" for why, names in lines["left_out"].items()]
        )
        reading.warnings += [f"{_examples(names)}: {problem}" for problem, names in lines["warnings"].items()]


def _counts(counts: dict[str, int]) -> str:
    """Format counts as "3 runs, 2 steps", leaving out zeros after the first."""
    return ", ".join(
        count_of(number, noun.replace("_", " "))
        for position, (noun, number) in enumerate(counts.items())
        if number or not position
    )


def _examples(names: Collection[str]) -> str:
    """List the first few names, and count the others."""
    examples = list(islice(names, _EXAMPLES))
    while len(examples) > 1 and sum(map(len, examples)) > _LONGEST_EXAMPLES:
        examples.pop()
    others = len(names) - len(examples)
    return ", ".join(examples) + (f" and {others:,} more" if others else "")


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    return [*lines[:_MOST_LINES], f"… and {len(lines) - _MOST_LINES:,} more"]
