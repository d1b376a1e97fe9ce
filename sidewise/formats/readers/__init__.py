"""One module for each format. To add one, write a `Reader` and list it in `reading.all_readers`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from sidewise.formats.intake import Intake, Run, RunsIn
from sidewise.formats.scenarios import scenario_for
from sidewise.formats.sources import Source

_ATTEMPT = re.compile(r"\b(?:run|attempt|trial)[-_]?\d+")
_WORDS_FOR_ANY_LOG = frozenset(
    {"claude", "code", "codex", "openhands", "agent", "exec", "run", "session", "rollout", "stream", "json"}
    | {"event", "events", "log", "logs", "output", "stdout", "trajectory", "transcript"}
)


class Reader(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, sources: Sequence[Source], intake: Intake) -> None:
        """Read all the files of an import that this format recognised, which come in a stable order."""


def named_by_place(runs_in: RunsIn) -> RunsIn:
    def named_runs_in(source: Source, intake: Intake) -> Iterator[Run]:
        for run in runs_in(source, intake):
            if run.scenario.name == scenario_for("").name:
                run.scenario.name = _name_of_place(source)
                intake.warn(
                    source.name,
                    "the log has no prompt, so its scenario is named after its file or folder. Check that "
                    "runs which share a name had the same task, and give the prompt in a table of scenarios.",
                )
            yield run

    return named_runs_in


def _name_of_place(source: Source) -> str:
    """`fix-cache.jsonl` names a task, and so does the folder in `fix-cache/codex-events.jsonl`."""
    folders = [folder.name for folder in source.folders_above() if folder != source.origin.boundary]
    for name in (source.path.stem, *folders):
        words = re.findall(r"[^\W_]+", _ATTEMPT.sub("", name.lower()))
        if not _WORDS_FOR_ANY_LOG.issuperset(words):
            return name
    return source.path.stem
