"""The state of one import while its files are read. Readers add their runs and notes to it."""

from __future__ import annotations

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sidewise.content import Plan
from sidewise.errors import InputError, locate
from sidewise.formats import limits
from sidewise.formats.cells import comparable, quote
from sidewise.formats.cleaning import PYTHON_OBJECTS, clean_steps, clean_text, misreadings
from sidewise.formats.decoding import ENCODING_WARNINGS, open_file, storable
from sidewise.formats.judgments.columns import parse_column_options
from sidewise.formats.mappings import FormatMapping, parse_mapping
from sidewise.formats.records import (
    REFERENCES,
    CandidateRecord,
    JudgmentsFile,
    Reading,
    ReadOptions,
    ScenarioRecord,
    SpooledSteps,
)
from sidewise.formats.redaction import redact, redact_name
from sidewise.formats.scenarios import name_from_path, scenario_for
from sidewise.formats.sources import Source, Workspace
from sidewise.formats.steps.calls import click_scale
from sidewise.formats.systems import Settings, key_of
from sidewise.wording import encodable

Progress = Callable[[str, int, int], None]
_TEXTS = ("prompt", *REFERENCES)
_NO_PROMPT = (
    "the log has no prompt, so its scenario is named after its file or folder. Check that "
    "runs which share a name had the same task, and give the prompt in a table of scenarios."
)


@dataclass(kw_only=True)
class Run(CandidateRecord):
    """One run as a reader found it, before the user's options are applied."""

    source: Source
    task: ScenarioRecord
    format_name: str
    scenario: str = ""  # set from `task`
    system: str = ""
    system_from: str = ""  # "the model folder"
    model: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # runs that differ in these are of two systems
    setup: str = ""  # runs of one system that differ in this may be of two, which the files do not settle
    trial: str = ""  # runs that differ in this are no copies, even if their files are alike
    step_limit_from: str = ""
    expects_step_limit: bool = False
    may_lack_prompt: bool = False  # as a log of printed output does
    config: Any = field(default=None, repr=False)  # searched for secrets, never kept
    misreadings: list[str] = field(default_factory=list)  # see `cleaning.misreadings`
    counts: dict[str, int] = field(default_factory=dict)  # for the format's line in the report


class Intake(Workspace):
    def __init__(self, options: ReadOptions, scratch: Path, progress: Progress | None) -> None:
        super().__init__(scratch)
        self.mapping = parse_mapping(options.mapping) if options.mapping.strip() else FormatMapping()
        mapped = parse_column_options(f"{ours}={theirs}" for ours, theirs in self.mapping.columns.items())
        self.options = replace(options, columns=mapped | options.columns)
        self.unknown: list[Source] = []  # files that a mapping could read
        self.confirmed: set[Path] = set()  # files that the user's own mapping read
        self.progress: Progress = progress or (lambda label, done, total: None)
        self.reading = Reading()
        self.bad_files: list[InputError] = []
        self.setups: dict[str, dict[str, None]] = defaultdict(dict)
        self.replaced_systems: dict[str, Settings] = {}  # those that `--system` renamed
        self._table_scenarios: dict[str, ScenarioRecord] = {}
        self._originals: dict[bytes, CandidateRecord] = {}  # by their file's bytes and their place in it
        self._digests: dict[Path, str] = {}  # of the latest file

    def read_each(self, sources: Sequence[Source], label: str, read: Callable[[Source], object]) -> None:
        """Call `read` on each source, with progress, keeping one file in memory at a time."""
        for done, source in enumerate(sources, start=1):
            with self.noting_bad_file(source):
                read(source.use())
                if source.encoding in ENCODING_WARNINGS:
                    source.warn(ENCODING_WARNINGS[source.encoding])
            source.forget()
            self.progress(f"Reading {label}", done, len(sources))

    def add_runs(
        self, sources: Sequence[Source], label: str, read: Callable[[Source], Iterable[Run]]
    ) -> None:
        """Add every run that `read` finds in the sources."""

        def add(source: Source) -> None:
            for run in read(source):
                self.add_run(run)
                del run  # before the next is read

        self.read_each(sources, label, add)

    @contextmanager
    def noting_bad_file(self, source: Source) -> Iterator[None]:
        """Record a file's error and undo what it added, so that the import can check the other files."""
        candidates = self.reading.candidates
        indexes: list[dict[Any, Any]] = [self.reading.scenarios, self._table_scenarios, self._originals]
        count, sizes = len(candidates), [len(each) for each in indexes]
        try:
            with self.tentative_notes():
                yield
        except InputError as error:
            if not error.file:
                raise  # not this file's fault, as when the disk is full
            source.use()
            self.bad_files.append(error.with_traceback(None))
            del candidates[count:]
            for each, size in zip(indexes, sizes, strict=True):
                while len(each) > size:
                    each.popitem()

    def refuse_misread(self, source: Source, cause: str) -> None:
        """Refuse a file that failed a check, or only warn if the user's own mapping read it."""
        if source.path in self.confirmed:
            source.warn(f"{cause}.")
            return
        self.unknown += [] if cause == PYTHON_OBJECTS else [source]
        raise source.error(cause)

    @cached_property
    def _spool(self) -> Path:
        return self.new_scratch_folder() / "steps"

    def add_run(self, run: Run) -> None:
        """Apply the user's options to a run, and add it as a candidate unless it is a copy."""
        source, task, named = run.source, run.task, encodable(run.system)
        if run.may_lack_prompt and task.name == scenario_for("").name:
            folders = [each.name for each in source.named_folders_above()]
            task.name = name_from_path([source.path.stem, *folders])
            source.warn(_NO_PROMPT)
        for cause in (*misreadings(run.steps), *run.misreadings):
            self.refuse_misread(source, cause)
        run.system = self.options.system or named
        if not run.system:
            raise source.error("cannot tell which system ran this. Name it with --system")
        if task.name == scenario_for("").name:
            raise source.error(
                "the run does not open with a user's message, and has no “scenario” to name its task"
            )
        self.redactor.scan_settings(run.config)
        run.scenario = task.name = encodable(task.name)
        task.file, task.row = source.name, source.row
        run.step_limit = self.options.step_limit or run.step_limit
        aliases = {encodable(alias)[: limits.MAX_NAME_CHARACTERS] for alias in (named, *run.aliases)}
        run.aliases = tuple(sorted(aliases - {"", run.system}))
        actions = [step.action for step in run.steps if step.action]
        run.clicks = run.clicks or click_scale(run.model or run.system, actions)
        run.calls = run.calls or len(actions)
        if run.facts.seconds is None:
            run.facts.seconds = max((step.time or 0 for step in run.steps), default=0) or None
        shared = {each.name: getattr(run, each.name) for each in fields(CandidateRecord)}
        candidate = CandidateRecord(**shared)
        if self.add_candidate(candidate, source, run.trial):
            self.add_scenario(task)
            self._note_run(run, run.settings | {"system": named})

    def _note_run(self, run: Run, settings: dict[str, str]) -> None:
        """Report a run, and record the settings by which its system will be named."""
        self.count(run.format_name, run=1, **run.counts)
        if self.options.system:
            self.replaced_systems[key_of(settings)] = settings
        else:
            run.facts.settings = settings
            self.infer(f"System {quote(run.system)}, from {run.system_from or 'the files'}")
            self.setups[key_of(settings)][run.setup] = None
        if run.facts.not_run:
            run.source.warn(f"never ran to its end ({run.facts.not_run}), so it is in no pair.")
        if run.step_limit and not self.options.step_limit:
            self.infer(f"Step limit {run.step_limit}, from {run.step_limit_from}")
        elif not run.step_limit and run.expects_step_limit:
            run.source.warn("no step limit was found, so there is none. Set it with --step-limit.")

    def add_candidate(self, candidate: CandidateRecord, source: Source, trial: str = "") -> bool:
        """Check, clean and add a candidate. Return False if it is a copy of an earlier one."""
        candidate.file, candidate.row, candidate.path = source.name, source.row, source.path
        _check_name("system", candidate.system, candidate)
        _check_name("attempt", candidate.attempt or "", candidate)
        if original := self._original_of(candidate, source.path, trial):
            source.leave_out(f"a copy of {original.file}, which counts once")
            return False
        candidate.steps = steps = list(clean_steps(candidate.steps, source))
        if len(steps) > limits.MAX_STEPS:
            raise source.error(f"it has {len(steps):,} steps, over the limit of {limits.MAX_STEPS:,}")
        candidate.plan = candidate.plan and clean_text(candidate.plan)
        candidate.patch = storable(candidate.patch.strip("\n"))
        candidate.answer = clean_text(candidate.answer)
        self.redactor.scan_content(replace(candidate, plan=candidate.plan or None).content)
        candidate.steps = SpooledSteps(steps, self._spool) if steps else ()
        self.reading.candidates.append(candidate)
        return True

    def _original_of(self, candidate: CandidateRecord, path: Path, trial: str) -> CandidateRecord | None:
        """Find the same candidate from a copy of its file. Equal rows within a file are not copies."""
        if path not in self._digests:
            self._digests = {path: _digest(path)}
        place = candidate.scenario, candidate.system, candidate.step_limit, trial, candidate.row
        key = hashlib.sha256(ascii((self._digests[path], place)).encode()).digest()
        first = self._originals.setdefault(key, candidate)
        return first if first.path != path and _media(first) == _media(candidate) else None

    def add_judgments(self, judgments: JudgmentsFile) -> None:
        self.reading.judgments.append(judgments)
        self.count("Judgments", judgment=len(judgments.frame))

    def add_scenario(self, new: ScenarioRecord) -> None:
        """Add or merge a scenario. A conflict is an error between tables, and a warning between runs."""
        _check_name("scenario", new.name, new)
        _check_name("harm category", new.harm_category, new)
        scenarios = self._table_scenarios if new.from_table else self.reading.scenarios
        known = scenarios.setdefault(new.name, new)
        for name in _TEXTS:
            setattr(new, name, text := clean_text(getattr(new, name)).strip())
            if known is new or text != getattr(known, name):
                self.redactor.scan(text)
        if known is new:
            return
        for name, tidy in (("reference", redact), ("prompt", redact), ("harm_category", _plain)):
            what, old, given = (
                name.replace("_", " "),
                *(comparable(getattr(each, name)) for each in (known, new)),
            )
            is_same = old.split() == given.split() or tidy(old).split() == tidy(given).split()
            if is_same or not (old and given):
                continue
            if new.from_table:
                cause = (
                    f"scenario {quote(new.name)} has another {what} in {locate(known.file, known.row)}: "
                    f"{quote(redact(old))} there, and {quote(redact(given))} here"
                )
                raise InputError(cause, file=new.file, row=new.row)
            self.warn(
                f"Scenario {quote(new.name)}",
                f"runs differ in their {what}, and the first was kept. Check that they had the same task.",
            )
        _fill_in(known, new)
        known.tags = tuple(dict.fromkeys(known.tags + new.tags))

    def apply_tables(self) -> None:
        """Let scenarios from the researcher's tables override those implied by runs."""
        for name, written in self._table_scenarios.items():
            _fill_in(written, self.reading.scenarios.get(name, written))
            self.reading.scenarios[name] = written

    def redact(self, held_prompts: Mapping[str, str]) -> None:
        """Replace every credential found in any file, in all scenarios and candidates."""
        reading, redactor = self.reading, self.redactor
        names = {name: redact_name(name) for name in reading.scenarios}
        arriving = {name: each.prompt for name, each in reading.scenarios.items() if each.prompt}
        prompts = {**held_prompts, **arriving}
        for done, candidate in enumerate(reading.candidates if redactor else (), start=1):
            self._redact(candidate, prompts.get(candidate.scenario, ""))
            self.progress("Replacing credentials", done, len(reading.candidates))
        for candidate in reading.candidates:
            candidate.scenario = names.get(candidate.scenario, candidate.scenario)
        for scenario in reading.scenarios.values():
            scenario.name = names[scenario.name]
            for text in _TEXTS:
                setattr(scenario, text, redactor.redact(getattr(scenario, text)))
        reading.scenarios = {scenario.name: scenario for scenario in reading.scenarios.values()}
        if found := redactor.summary():
            reading.warnings.append(
                f"Numbered placeholders, such as [secret 1] or [user 1], replace {found}."
            )

    def _redact(self, candidate: CandidateRecord, prompt: str) -> None:
        candidate.facts.columns = self.redactor.redact_columns(candidate.facts.columns)
        content = candidate.content
        redacted = self.redactor.redact_content(content, prompt)
        if redacted == content:
            return
        candidate.as_read = copy(candidate)
        if isinstance(redacted, Plan):
            candidate.plan = redacted.plan
        else:
            candidate.steps = SpooledSteps(redacted.steps, self._spool)
            candidate.patch, candidate.answer = redacted.patch, redacted.answer


def _fill_in(scenario: ScenarioRecord, other: ScenarioRecord) -> None:
    """Give a scenario whatever it lacks and the other has."""
    for name in (*_TEXTS, "harm_category", "tags"):
        setattr(scenario, name, getattr(scenario, name) or getattr(other, name))


def _media(candidate: CandidateRecord) -> set[str]:
    """Hash a candidate's media files, since equal logs in two folders may have different pictures."""
    files = filter(None, (candidate.video, *candidate.screenshots))
    return {_digest(file.path) for file in files if not file.is_embedded}


def _digest(path: Path) -> str:
    with open_file(path, path.name) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def _plain(name: str) -> str:
    """Normalise a name's case and Unicode form."""
    return unicodedata.normalize("NFKC", name).casefold()


def _check_name(what: str, name: str, record: CandidateRecord | ScenarioRecord) -> None:
    if len(name) > limits.MAX_NAME_CHARACTERS:
        cause = f"the {what} {quote(name)} is longer than {limits.MAX_NAME_CHARACTERS} characters"
        raise InputError(cause, file=record.file, row=record.row)
