"""One module for each format. To add one, write a `Reader` and list it in `reading.all_readers`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

from sidewise.formats.intake import Intake, Run, RunsIn
from sidewise.formats.scenarios import scenario_for
from sidewise.formats.sources import Source

_ATTEMPT = re.compile(r"\b(?:run|attempt|trial)[-_]?\d+")
_GENERIC_LOG_WORDS = frozenset(
    {"claude", "code", "codex", "openhands", "agent", "exec", "run", "session", "rollout", "stream", "json"}
    | {"event", "events", "log", "logs", "output", "stdout", "trajectory", "transcript", "history"}
    | {"agenthistory", "agenthistorylist"}
)


class Reader(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, sources: Sequence[Source], intake: Intake) -> None:
        """Read all the files of an import that this format recognised, which come in a stable order."""


def with_scenario_from_path(runs_in: RunsIn) -> RunsIn:
    """Wrap a reader so that a run without a prompt is named after its file or folder."""

    def named_runs_in(source: Source, intake: Intake) -> Iterator[Run]:
        for run in runs_in(source, intake):
            if run.scenario.name == scenario_for("").name:
                run.scenario.name = _name_from_path(source)
                intake.warn(
                    source.name,
                    "the log has no prompt, so its scenario is named after its file or folder. Check that "
                    "runs which share a name had the same task, and give the prompt in a table of scenarios.",
                )
            yield run

    return named_runs_in


def _name_from_path(source: Source) -> str:
    """Return the nearest name that is not generic: `fix-cache` for `fix-cache/codex-events.jsonl`."""
    folders = [folder.name for folder in source.folders_above() if folder != source.origin.boundary]
    for name in (source.path.stem, *folders):
        words = re.findall(r"[^\W_]+", _ATTEMPT.sub("", name.lower()))
        if not _GENERIC_LOG_WORDS.issuperset(words):
            return name
    return source.path.stem
