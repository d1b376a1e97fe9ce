"""Signs that a reader took a file for a format that it only resembles. They stop the import."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from sidewise.formats.records import CandidateRecord, ReadStep
from sidewise.formats.sources import JSON_SUFFIXES, MEDIA_SUFFIXES

NO_ACTIONS = "it has tool results but no actions, so its calls were not understood"
CALL_TWICE = "it records one call twice under the same id, so an action would be shown twice"
PYTHON_OBJECTS = (
    "its messages hold Python objects printed as text, which would show private reasoning and hide actions. "
    "Record them as JSON, such as with model_dump()"
)
_RESULTS_AS_USER = "its tools’ results would be shown as the user’s words"
_PYTHON_OBJECT = re.compile(
    r"(?:\A|\n\n)\[?[A-Z]\w*(?:Block|Part|Message|Call|Response|Completion|Item)\(\w+="
)
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_LIKE_A_RESULT = re.compile(
    r"\s*(?:observation\b[^\n:]{0,20}:|<(?:tool|function)_(?:response|results?|output)>"
    r"|\[[^\n]{1,300}\] Result:"
    r"|(?:tool|execution|command|function) (?:result|output|response)\b[^\n:]{0,60}:)",
    re.IGNORECASE,
)
_ALONE = "If they are no part of the run, import its file without the folder"
_FEW_UNKNOWN = 10  # so many are shown raw, with a warning
_NUMBER = re.compile(r"\d+")


def misreadings(steps: Sequence[ReadStep]) -> Iterator[str]:
    """Yield what is wrong with a run's steps, as causes for an error."""
    if any(
        step.role == "agent" and _PYTHON_OBJECT.search(_CODE_BLOCK.sub("", step.message)) for step in steps
    ):
        yield PYTHON_OBJECTS
    if sum(step.role == "unknown" for step in steps) > max(_FEW_UNKNOWN, len(steps) / 2):
        yield "most of its items were not understood"
    unanswered = [
        (turn, reply)
        for turn, reply in pairwise(steps)
        if turn.role == "agent" and reply.role == "user" and not (turn.observation or turn.screenshot)
    ]
    has_no_results = not any(step.observation for step in steps)
    if any(_LIKE_A_RESULT.match(reply.message) for _, reply in unanswered) or (
        has_no_results and sum(bool(turn.action) for turn, _ in unanswered) > 1
    ):
        yield _RESULTS_AS_USER


def unused_numbered_files(
    runs: Iterable[CandidateRecord], unused: Iterable[Path]
) -> Iterator[tuple[CandidateRecord, str]]:
    """Yield each run that has a folder to itself, in which nothing read a series of pictures or logs."""
    by_folder = defaultdict(list)
    for run in runs:
        if run.path and run.attempt is None:  # a table names its own files
            by_folder[run.path.parent].append(run)
    series = Counter(
        (folder, _NUMBER.sub("*", path.relative_to(folder).as_posix()))
        for path in unused
        if path.suffix.lower() in (*MEDIA_SUFFIXES, *JSON_SUFFIXES)
        if (folder := next((each for each in path.parents[:2] if each in by_folder), None))
    )
    for (folder, pattern), count in series.items():
        run, *others = by_folder[folder]
        if count > 1 and not others and all(picture.is_embedded for picture in run.screenshots):
            yield run, f"its folder has {count:,} files named {pattern}, which nothing read. {_ALONE}"
