"""The screening quiz: the text that a researcher writes, and marking an attempt."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from importlib.resources import files
from typing import NamedTuple

from annotate.models import Annotator
from sidewise.errors import InputError
from studies.locking import study_lock
from studies.models import Study

MAX_QUESTIONS = 50
_CHOICE = re.compile(r"\s*(?:[-*]\s*)?\[\s*([xX]?)\s*\]\s*(.*\S)\s*")


class Question(NamedTuple):
    text: str  # Markdown
    choices: list[str]
    right: int


def programming_quiz() -> str:
    return files("annotate").joinpath("programming_quiz.md").read_text("utf-8")


def parse_quiz(text: str) -> list[Question]:
    """A question in Markdown, then its choices as `[ ] wrong` and `[x] right`, one to a line."""
    blocks: list[tuple[int, list[str], list[re.Match[str]]]] = []
    fenced = False
    for number, line in enumerate(text.splitlines(), start=1):
        choice = None if fenced else _CHOICE.fullmatch(line)
        fenced ^= line.lstrip().startswith("```")
        if choice and not blocks:
            raise InputError(f"Line {number}: this choice has no question above it.")
        if choice:
            blocks[-1][2].append(choice)
        elif blocks and not blocks[-1][2]:
            blocks[-1][1].append(line)
        elif line.strip():
            blocks.append((number, [line], []))
    if len(blocks) > MAX_QUESTIONS:
        raise InputError(f"A quiz may have {MAX_QUESTIONS} questions, and this has {len(blocks)}.")
    questions = []
    for number, lines, choices in blocks:
        right = [index for index, choice in enumerate(choices) if choice[1]]
        if len(choices) < 2 or len(right) != 1:
            raise InputError(f"Line {number}: a question needs two or more choices, exactly one marked [x].")
        questions.append(Question("\n".join(lines).strip(), [choice[2] for choice in choices], right[0]))
    return questions


def attempt_key(study: Study, annotator: Annotator) -> str:
    """A key for this attempt at this quiz.

    Sent with the form, so that a double click, or a quiz that has since changed, costs no attempt.
    """
    described = f"{study.key}/{study.quiz}/{len(annotator.quiz_scores)}"
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def is_screened_out(study: Study, annotator: Annotator) -> bool:
    return not annotator.quiz_passed and len(annotator.quiz_scores) >= study.quiz_attempts


def mark(study: Study, annotator: Annotator, sent: Mapping[str, str]) -> None:
    """Mark an attempt at the quiz, and store its score."""
    questions = parse_quiz(study.quiz)
    with study_lock(study.pk):
        annotator.refresh_from_db()
        is_over = annotator.quiz_passed or is_screened_out(study, annotator)
        if is_over or not questions or sent.get("attempt") != attempt_key(study, annotator):
            return
        right = sum(sent.get(f"q{index}") == str(each.right) for index, each in enumerate(questions))
        annotator.quiz_scores.append(right / len(questions))
        annotator.quiz_passed = 100 * right >= study.quiz_pass_percent * len(questions)
        annotator.save(update_fields=["quiz_scores", "quiz_passed"])
