"""The state of one import while its files are read. Readers add their runs and notes to it."""

from __future__ import annotations

import base64
import hashlib
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from sidewise.content import Facts, Plan
from sidewise.errors import InputError, locate
from sidewise.formats import limits
from sidewise.formats.cells import quote
from sidewise.formats.checks import PYTHON_OBJECTS, misreadings
from sidewise.formats.cleaning import clean_steps, without_codes
from sidewise.formats.decoding import storable
from sidewise.formats.judgments.columns import parse_column_options
from sidewise.formats.mappings import FormatMapping, parse_mapping
from sidewise.formats.records import (
    REFERENCES,
    CandidateRecord,
    MediaFile,
    Reading,
    ReadOptions,
    ReadStep,
    ScenarioRecord,
    SpooledSteps,
)
from sidewise.formats.redaction import Redactor, redact, redact_name
from sidewise.formats.report import Report
from sidewise.formats.scenarios import scenario_for
from sidewise.formats.sources import Source, find_inside
from sidewise.formats.steps.gui_actions import click_scale
from sidewise.formats.systems import Settings, key_of
from sidewise.wording import encodable

Progress = Callable[[str, int, int], None]


class CopyFinder:
    """Finds candidates that come from two copies of one file. Equal rows within a file are not copies."""

    def __init__(self) -> None:
        self._first: dict[bytes, CandidateRecord] = {}
        self._keys: dict[int, bytes] = {}  # by the id of the candidate
        self._digests: dict[Path | None, str] = {}  # of the latest file

    def original_of(self, candidate: CandidateRecord, trial: str) -> CandidateRecord | None:
        """Return the earlier candidate that this one is a copy of, if any."""
        if candidate.path is None:
            return None
        if candidate.path not in self._digests:
            self._digests = {candidate.path: _digest(candidate.path)}
        place = candidate.scenario, candidate.system, candidate.step_limit, trial, candidate.row
        key = hashlib.sha256(ascii((self._digests[candidate.path], place)).encode()).digest()
        first = self._first.setdefault(key, candidate)
        if first is candidate:
            self._keys[id(candidate)] = key
        return first if first.path != candidate.path and _media(first) == _media(candidate) else None

    def forget(self, candidates: Iterable[CandidateRecord]) -> None:
        """Stop counting these candidates as seen, because their file turned out to be bad."""
        for candidate in candidates:
            self._first.pop(self._keys.pop(id(candidate), b""), None)


def _media(candidate: CandidateRecord) -> set[str]:
    """Hash a candidate's media files, since equal logs in two folders may have different pictures."""
    files = [candidate.video, candidate.first_screenshot, *(step.screenshot for step in candidate.steps)]
    return {_digest(file.path) for file in files if file and not file.is_embedded}


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", file=path.name) from error


@dataclass(slots=True)
class Run:
    """One run as a reader found it, before the user's options are applied."""

    scenario: ScenarioRecord
    steps: list[ReadStep]
    source: Source
    row: int | None = None
    system: str = ""
    system_from: str = ""  # "the model folder"
    model: str = ""
    settings: dict[str, str] = field(default_factory=dict)  # runs that differ in these are of two systems
    setup: str = ""  # runs of one system that differ in this may be of two, which the files do not settle
    trial: str = ""  # runs that differ in this are no copies, even if their files are alike
    step_limit: int | None = None
    step_limit_from: str = ""
    expects_step_limit: bool = False
    video: MediaFile | None = None
    first_screenshot: MediaFile | None = None
    crashed: bool = False
    patch: str = ""
    answer: str = ""
    calls: int | None = None  # None for one in each step that has an action
    facts: Facts = field(default_factory=Facts)
    aliases: Iterable[str] = ()
    config: Any = field(default=None, repr=False)  # searched for secrets, never kept
    clicks: str = ""  # see `Trajectory`
    misreadings: list[str] = field(default_factory=list)  # see `checks`
    format_name: str = ""
    counts: dict[str, int] = field(default_factory=dict)  # for the format's line in the report


RunsIn = Callable[[Source, "Intake"], Iterable[Run]]


class Intake(Report):
    def __init__(self, options: ReadOptions, scratch: Path, progress: Progress | None) -> None:
        super().__init__()
        self.mapping = parse_mapping(options.mapping) if options.mapping.strip() else FormatMapping()
        mapped = parse_column_options(f"{ours}={theirs}" for ours, theirs in self.mapping.columns.items())
        self.options = replace(options, columns=mapped | options.columns)
        self.unknown: list[Source] = []  # files that a mapping could read
        self.confirmed: set[Path] = set()  # files that the user's own mapping read
        self.scratch = scratch.resolve()
        self.progress: Progress = progress or (lambda label, done, total: None)
        self.reading = Reading()
        self.redactor = Redactor()
        self.used: set[str] = set()  # the paths that need no line in the report
        self.bad_files: list[InputError] = []
        self.setups: dict[str, dict[str, None]] = defaultdict(dict)
        self.replaced_systems: dict[str, Settings] = {}  # those that `--system` renamed
        self._table_scenarios: dict[str, ScenarioRecord] = {}
        self._copies = CopyFinder()

    def read_each(self, sources: Sequence[Source], label: str, read: Callable[[Source], object]) -> None:
        """Call `read` on each source, with progress, keeping one file in memory at a time."""
        for done, source in enumerate(sources, start=1):
            with self.noting_bad_file(source):
                self.use(source.path)
                read(source)
                for warning in source.warnings:
                    self.warn(source.name, warning)
            source.forget()
            self.progress(f"Reading {label}", done, len(sources))

    def add_runs(self, sources: Sequence[Source], label: str, runs_in: RunsIn) -> None:
        """Add every run that `runs_in` finds in the sources."""

        def add(source: Source) -> None:
            for run in runs_in(source, self):
                self.add_run(run)
                del run  # before the next is read

        self.read_each(sources, label, add)

    @contextmanager
    def noting_bad_file(self, source: Source) -> Iterator[None]:
        """Record a file's error and undo what it added, so that the import can check the other files."""
        candidates = self.reading.candidates
        scenarios = self.reading.scenarios, self._table_scenarios
        count, sizes = len(candidates), [len(each) for each in scenarios]
        try:
            with self.tentative_notes():
                yield
        except InputError as error:
            if not error.file:
                raise  # not this file's fault, as when the disk is full
            self.use(source.path)
            self.bad_files.append(error.with_traceback(None))
            self._copies.forget(candidates[count:])
            del candidates[count:]
            for each, size in zip(scenarios, sizes, strict=True):
                while len(each) > size:
                    each.popitem()

    def refuse_misread(self, source: Source, cause: str, row: int | None = None) -> None:
        """Refuse a file that failed a check, or only warn if the user's own mapping read it."""
        if source.path in self.confirmed:
            self.warn(source.name, f"{cause}.")
            return
        self.unknown += [] if cause == PYTHON_OBJECTS else [source]
        raise InputError(cause, file=source.name, row=row)

    def use(self, path: Path) -> None:
        """Mark a file as read, so that it is not reported as left out."""
        self.used.add(str(path))

    def companion(self, source: Source, folder: Path, relative: str) -> Source | None:
        """Find a related file under `folder`, and mark it as read."""
        found = source.companion(folder, relative)
        if found:
            self.use(found.path)
        return found

    def media(self, source: Source, folder: Path, relative: str, row: int | None = None) -> MediaFile | None:
        """Find the media file at `relative`, or None if it is missing. Raise if it is outside `folder`."""
        try:
            path = find_inside(folder, relative)
        except InputError as error:
            raise InputError(error.cause, file=source.name, row=row) from error
        if path is None:
            return None
        self.use(path)
        return MediaFile(path, source.origin.name_of(path))

    def inline_image(self, encoded: str, name: str) -> MediaFile | None:
        """Save a base64 image or data URI to the scratch folder. Warn and return None if it is neither."""
        payload = encoded.partition(",")[2] if encoded.startswith("data:") else encoded
        try:
            content = base64.b64decode("".join(payload.split()), validate=True)
        except ValueError:
            content = b""
        if not content:
            self.warn(name, "an image is neither embedded nor a file of the import, so it is not shown.")
            return None
        path = self.scratch / "images" / hashlib.sha256(content).hexdigest()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return MediaFile(path, f"an image in {name}", is_embedded=True)

    def new_scratch_folder(self) -> Path:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.scratch))

    @cached_property
    def _spool(self) -> Path:
        return self.new_scratch_folder() / "steps"

    def add_run(self, run: Run) -> CandidateRecord | None:
        """Turn a run into a candidate and add it. Return None if it is a copy of an earlier one."""
        file = run.source.name
        for cause in (*misreadings(run.steps), *run.misreadings):
            self.refuse_misread(run.source, cause, run.row)
        system = self.options.system or encodable(run.system)
        if not system:
            raise InputError(
                "cannot tell which system ran this. Name it with --system", file=file, row=run.row
            )
        if run.scenario.name == scenario_for("").name:
            cause = "the run does not open with a user's message, and has no “scenario” to name its task"
            raise InputError(cause, file=file, row=run.row)
        step_limit = self.options.step_limit or run.step_limit
        self.redactor.scan_settings(run.config)
        run.scenario.name = encodable(run.scenario.name)
        run.scenario.file, run.scenario.row = file, run.row
        aliases = {encodable(alias)[: limits.MAX_NAME_CHARACTERS] for alias in (run.system, *run.aliases)}
        if run.facts.seconds is None:
            run.facts.seconds = max((step.time or 0 for step in run.steps), default=0) or None
        candidate = CandidateRecord(
            scenario=run.scenario.name,
            system=system,
            step_limit=step_limit,
            steps=run.steps,
            video=run.video,
            first_screenshot=run.first_screenshot,
            crashed=run.crashed,
            patch=run.patch,
            answer=run.answer,
            clicks=run.clicks or click_scale(run.model or system, [step.action for step in run.steps]),
            calls=sum(bool(step.action) for step in run.steps) if run.calls is None else run.calls,
            facts=run.facts,
            aliases=tuple(sorted(aliases - {"", system})),
            file=file,
            row=run.row,
            path=run.source.path,
        )
        if not self.add_candidate(candidate, run.trial):
            return None
        self.add_scenario(run.scenario)
        self.count(run.format_name, run=1, **run.counts)
        settings = {**run.settings, "system": encodable(run.system)}
        if self.options.system:
            self.replaced_systems[key_of(settings)] = settings
        else:
            candidate.facts.settings = settings
            self.infer(f"System {quote(system)}, from {run.system_from or 'the files'}")
            self.setups[key_of(settings)][run.setup] = None
        if run.facts.not_run:
            self.warn(file, f"never ran to its end ({run.facts.not_run}), so it is in no pair.")
        if step_limit and not self.options.step_limit:
            self.infer(f"Step limit {step_limit}, from {run.step_limit_from}")
        elif not step_limit and run.expects_step_limit:
            self.warn(file, "no step limit was found, so there is none. Set it with --step-limit.")
        return candidate

    def add_candidate(self, candidate: CandidateRecord, trial: str = "") -> bool:
        """Check, clean and add a candidate. Return False if it is a copy of an earlier one."""
        _check_name("system", candidate.system, candidate)
        _check_name("attempt", candidate.attempt or "", candidate)
        if original := self._copies.original_of(candidate, trial):
            self.leave_out(candidate.file, f"a copy of {original.file}, which counts once")
            return False
        steps = list(clean_steps(candidate.steps, self, candidate.file))
        if len(steps) > limits.MAX_STEPS:
            cause = f"it has {len(steps):,} steps, over the limit of {limits.MAX_STEPS:,}"
            raise InputError(cause, file=candidate.file, row=candidate.row)
        candidate.steps = steps
        if candidate.plan:
            candidate.plan = storable(without_codes(candidate.plan))
        candidate.patch = storable(candidate.patch.strip("\n"))
        candidate.answer = storable(without_codes(candidate.answer))
        self.redactor.scan_content(replace(candidate, plan=candidate.plan or None).content)
        candidate.steps = SpooledSteps(steps, self._spool) if steps else ()
        self.reading.candidates.append(candidate)
        return True

    def add_scenario(self, new: ScenarioRecord) -> None:
        """Add or merge a scenario. A conflict is an error between tables, and a warning between runs."""
        _check_name("scenario", new.name, new)
        _check_name("harm category", new.harm_category, new)
        new.prompt = storable(without_codes(new.prompt).strip())
        scenarios = self._table_scenarios if new.from_table else self.reading.scenarios
        known = scenarios.setdefault(new.name, new)
        if known is new or new.prompt != known.prompt:
            self.redactor.scan(new.prompt)
        for name in REFERENCES:
            setattr(new, name, text := storable(without_codes(getattr(new, name)).strip()))
            if known is new or text != getattr(known, name):
                self.redactor.scan(text)
        if known is new:
            return
        for what, old, given in (
            ("reference", known.reference, new.reference),
            ("prompt", known.prompt, new.prompt),
            ("harm category", known.harm_category, new.harm_category),
        ):
            if not old or not given or old.split() == given.split():
                continue
            if what != "harm category" and redact(old).split() == redact(given).split():
                continue
            if what == "harm category" and _plain(old) == _plain(given):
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
        for name in ("prompt", *REFERENCES):
            setattr(known, name, getattr(known, name) or getattr(new, name))
        known.harm_category = known.harm_category or new.harm_category
        known.tags = tuple(dict.fromkeys(known.tags + new.tags))

    def apply_tables(self) -> None:
        """Let scenarios from the researcher's tables override those implied by runs."""
        for name, written in self._table_scenarios.items():
            implied = self.reading.scenarios.get(name, written)
            for text in ("prompt", *REFERENCES):
                setattr(written, text, getattr(written, text) or getattr(implied, text))
            written.harm_category = written.harm_category or implied.harm_category
            written.tags = written.tags or implied.tags
            self.reading.scenarios[name] = written

    def redact(self, held_prompts: Mapping[str, str]) -> None:
        """Replace every credential found in any file, in all scenarios and candidates."""
        reading, redactor = self.reading, self.redactor
        names = {name: redact_name(name) for name in reading.scenarios}
        prompts = {name: each.prompt for name, each in reading.scenarios.items()}
        for done, candidate in enumerate(reading.candidates if redactor else (), start=1):
            self._redact(
                candidate, prompts.get(candidate.scenario) or held_prompts.get(candidate.scenario, "")
            )
            self.progress("Replacing credentials", done, len(reading.candidates))
        for candidate in reading.candidates:
            candidate.scenario = names.get(candidate.scenario, candidate.scenario)
        for scenario in reading.scenarios.values():
            scenario.name, scenario.prompt = names[scenario.name], redactor.redact(scenario.prompt)
            for text in REFERENCES:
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


def _plain(name: str) -> str:
    """Normalise a name's case and Unicode form."""
    return unicodedata.normalize("NFKC", name).casefold()


def _check_name(what: str, name: str, record: CandidateRecord | ScenarioRecord) -> None:
    if len(name) > limits.MAX_NAME_CHARACTERS:
        cause = f"the {what} {quote(name)} is longer than {limits.MAX_NAME_CHARACTERS} characters"
        raise InputError(cause, file=record.file, row=record.row)
