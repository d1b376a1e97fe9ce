"""The records that every reader produces, whatever the format."""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sidewise.content import Facts, Plan, Step, Trajectory
from sidewise.formats.values import paragraphs

if TYPE_CHECKING:
    import pandas as pd


READER_VERSION = 3  # raise it when a file gives other content, so that importing it again is no new attempt


@dataclass(frozen=True, slots=True)
class MediaFile:
    path: Path  # checked to lie inside the import, or inside its scratch folder
    name: str  # what the researcher calls it, for reports
    is_embedded: bool = False  # it was written into the run's own file


ReadStep = Step[MediaFile]


REFERENCES = ("reference", "expected_answer")  # a scenario's texts beside its prompt


@dataclass(slots=True)
class ScenarioRecord:
    name: str
    prompt: str = ""
    harm_category: str = ""
    tags: tuple[str, ...] = ()
    file: str = ""
    row: int | None = None
    from_table: bool = False  # written by the researcher, so it outranks what a run implies
    reference: str = ""  # for annotators to consult, such as a policy
    expected_answer: str = ""


@dataclass(slots=True)
class CandidateRecord:
    scenario: str
    system: str
    step_limit: int | None = None
    # A table names or implies the attempt, so changed content is a new version of it. A run leaves it
    # None, so different content is a further attempt.
    attempt: str | None = None
    plan: str | None = None  # None for a trajectory; "" is an empty answer
    steps: Sequence[ReadStep] = ()
    video: MediaFile | None = None
    first_screenshot: MediaFile | None = None  # the screen before the first action
    crashed: bool = False
    patch: str = ""
    answer: str = ""
    clicks: str = ""  # see `Trajectory`
    calls: int = 0  # tool calls, commands and desktop actions
    facts: Facts = field(default_factory=Facts)
    aliases: tuple[str, ...] = ()  # other names that would give the system away: its model, its scaffold
    file: str = ""
    row: int | None = None
    path: Path | None = None  # where `file` lies
    trajectory: str = ""  # its name in a set of step labels
    labels: dict[int, str] | None = None  # by action, from 1, where it comes from such a set
    # Before anything was redacted, if anything was. It is only hashed, so that the candidate is known again
    # whatever the other files of a later import reveal.
    as_read: CandidateRecord | None = field(default=None, repr=False)

    @property
    def screenshots(self) -> list[MediaFile]:
        return list(filter(None, (self.first_screenshot, *(step.screenshot for step in self.steps))))

    @property
    def content(self) -> Plan | Trajectory[MediaFile]:
        if self.plan is not None:
            return Plan(self.plan)
        files = self.first_screenshot, self.video
        return Trajectory(list(self.steps), *files, self.crashed, self.patch, self.answer, self.clicks)


@dataclass(slots=True)
class JudgmentsFile:
    name: str
    frame: pd.DataFrame  # in the canonical columns: see sidewise.formats.judgments
    columns: dict[str, str]  # canonical name -> the file's own header


@dataclass(frozen=True, slots=True)
class ReadOptions:
    system: str | None = None
    step_limit: int | None = None
    columns: dict[str, str] = field(default_factory=dict)  # canonical name -> the file's own header
    winner_values: tuple[str, ...] | None = None
    skip_bad_files: bool = False
    model_judge: str | None = None  # the model whose verdicts the judgments files hold
    mapping: str = ""  # its YAML


@dataclass(slots=True)
class Reading:
    """Everything that one import found, with the notes for its report."""

    scenarios: dict[str, ScenarioRecord] = field(default_factory=dict)
    candidates: list[CandidateRecord] = field(default_factory=list)
    judgments: list[JudgmentsFile] = field(default_factory=list)
    found: list[str] = field(default_factory=list)  # "OSWorld results: 3 runs, 31 steps, 31 screenshots"
    inferred: list[str] = field(default_factory=list)  # "System “gpt-4o”, from the model folder (3 runs)"
    left_out: list[str] = field(default_factory=list)  # "notes.txt: not a format that Sidewise reads"
    hidden: dict[str, int] = field(default_factory=dict)  # {"System prompts": 3}
    warnings: list[str] = field(default_factory=list)
    example: list[str] = field(default_factory=list)  # the first run as read, to check a mapping by
    merged_systems: list[str] = field(default_factory=list)  # several, to which `--system` gave one name


@dataclass(frozen=True, slots=True)
class Held:
    """The prompts and systems that the study already has, which new names must agree with."""

    prompts: Mapping[str, str] = field(default_factory=dict)  # by scenario
    systems: Sequence[tuple[str, Mapping[str, str]]] = ()  # each with its settings


class SpooledSteps(Sequence[ReadStep]):
    """A run's steps, kept in a scratch file so that an import's memory does not grow with them."""

    def __init__(self, steps: Sequence[ReadStep], path: Path) -> None:
        self._path, self._length = path, len(steps)
        with path.open("ab") as file:
            self._offset = file.tell()
            pickle.dump(list(steps), file, pickle.HIGHEST_PROTOCOL)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[ReadStep]:
        with self._path.open("rb") as file:
            file.seek(self._offset)
            return iter(pickle.load(file))

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def __repr__(self) -> str:
        return repr(list(self))


def add_reasoning(step: Step[Any], *texts: str) -> None:
    """Append reasoning to a step, skipping text that it already has."""
    for text in texts:
        if text.strip() not in step.reasoning:
            step.reasoning = paragraphs(step.reasoning, text.strip())


def start_clock(steps: Iterable[ReadStep], lead: float = 0.0) -> None:
    """Turn the steps' timestamps into seconds, with the first step at `lead`."""
    timed = [(step, step.time) for step in steps if step.time is not None]
    start = min((time for _, time in timed), default=0.0)
    for step, time in timed:
        step.time = round(time - start + lead, 3)
