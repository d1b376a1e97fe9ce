"""List and read all the files of one import: the entry point of this package."""

from __future__ import annotations

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from sidewise.errors import InputError, locate
from sidewise.formats import archives, limits, mappings
from sidewise.formats.cells import quote, similar_name_warnings
from sidewise.formats.cleaning import unused_numbered_files
from sidewise.formats.intake import Intake, Progress
from sidewise.formats.mappings.proposal import describe_first_run, guess_run_mapping, guess_table_mapping
from sidewise.formats.records import Held, Reading, ReadOptions
from sidewise.formats.scenarios import nearly_same_prompts, same_tasks
from sidewise.formats.sources import JSON_SUFFIXES, MEDIA_SUFFIXES, Origin, Source
from sidewise.formats.systems import key_of, name_systems
from sidewise.formats.tables import read_table
from sidewise.wording import encodable

_UNKNOWN = "not a format that Sidewise reads"
_FORMATS = (
    "Sidewise reads tables (CSV, TSV, XLSX, JSON, JSON Lines, Parquet), the runs of many agents, traces and "
    "chat transcripts, also in zips. Describe any other JSON with --mapping: see “Agent runs” in the manual"
)
_PICKLES = """These are BrowserGym’s or AgentLab’s pickles. They can run code, so they are never opened.
Export them as JSON where AgentLab is installed, and import the folder again:

import json
from agentlab.experiments.loop import yield_all_exp_results
for run in yield_all_exp_results("YOUR_FOLDER"):
    env = run.exp_args.env_args
    steps = [{"action": s.action, "reasoning": s.agent_info.get("think"),
              "screenshot_path": f"screenshot_step_{s.step}.png"} for s in run.steps_info]
    (run.exp_dir / "run.json").write_text(json.dumps({
        "task": f"{env.task_name}_{env.task_seed}", "goal": run.steps_info[0].obs["goal"],
        "agent": run.exp_args.agent_args.agent_name, "summary_info": run.summary_info, "steps": steps}))"""
_KEYS_OF_A_RUN = re.compile(
    r'"(?:schema_version|role|task_id|agent_info|eval|task_name|instruction|instance_id|exit_status|trajectory'
    r'|model_stats|sessionId|resourceSpans|spans|observations|llm_message|tool_call_id)"\s*:'
)

# Other dot folders are read, since agents keep their logs there.
_CLUTTER = re.compile(
    r"__MACOSX|__pycache__|node_modules|Thumbs\.db|desktop\.ini|~\$.*"
    r"|\.(?:git|hg|svn|venv|tox|idea|vscode|Trash.*|\w*cache|ipynb_checkpoints)"
)
_WORKBOOK_MEMBER = "[Content_Types].xml"


class Reader(Protocol):
    def recognises(self, source: Source) -> bool: ...

    def read(self, sources: Sequence[Source], intake: Intake) -> None:
        """Read all the files of an import that this format recognised, which come in a stable order."""


class MappingProposal(InputError):
    """A refusal that comes with a guessed mapping, for the user to confirm or edit."""

    def __init__(self, problem: str, mapping: str, example: list[str]) -> None:
        self.problem, self.mapping, self.example = problem, mapping, example
        run = "".join(f"  {line}\n" for line in example)
        super().__init__(
            f"{problem}\n\nThis mapping is a guess at where things are:\n\n{mapping}\n"
            f"With it, one run would be read as:\n\n{run}\n"
            "Save it as mapping.yaml, correct it, and run again with --mapping mapping.yaml --dry-run."
        )


def read_paths(
    paths: Sequence[Path],
    options: ReadOptions,
    scratch: Path,
    progress: Progress | None = None,
    root: Path | None = None,
    held: Held | None = None,
) -> Reading:
    """Read files, folders and zips.

    Archives, inline images and steps are written under `scratch`, which must outlive the result.
    With `root`, nothing outside it is read, and messages name files relative to it.
    """
    intake = Intake(options, scratch, progress)
    listing = Listing(intake, root)
    for path in paths:
        listing.add(path)
    try:
        return _read_files(listing, intake, held or Held())
    except InputError as error:
        for source in [] if options.mapping else _worth_a_mapping(intake):
            if proposal := _propose_mapping(source, intake):
                raise MappingProposal(str(error), *proposal) from error
        raise


def _read_files(listing: Listing, intake: Intake, held: Held) -> Reading:
    for reader, sources in _recognise(listing, intake).items():
        if sources := [source for source in sources if not source.is_used]:
            reader.read(sources, intake)
    if intake.mapping.reads_runs and not intake.confirmed:
        raise InputError(f"No file fits the mapping’s “files: {intake.mapping.files}”.")
    _check_run_folders(listing, intake)
    _report_unused_files(listing, intake)
    intake.apply_tables()
    _report_bad_files(intake)
    _merge_scenarios(intake, held.prompts)
    _name_systems(intake, held)
    _warn_of_names(intake)
    _warn_of_near_matches(intake, held.prompts)
    intake.redact(held.prompts)
    reading = intake.reading
    intake.write_to(reading)
    if not (reading.candidates or reading.scenarios or reading.judgments):
        seen = "; ".join(note.rstrip(".") for note in reading.found + reading.left_out + reading.warnings)
        advice = _PICKLES if any(path.endswith("exp_args.pkl") for path in listing.files) else _FORMATS
        raise InputError(
            f"Nothing could be imported. {f'Seen: {seen}' if seen else 'There are no files'}. {advice}"
        )
    reading.example = describe_first_run(reading) if intake.options.mapping else []
    return reading


def _worth_a_mapping(intake: Intake) -> list[Source]:
    """List a few of the unknown files that stopped the import, the largest first."""
    bad = {error.file for error in intake.bad_files}
    sources = [source for source in intake.unknown if not bad or source.name in bad]
    return sorted(sources, key=lambda source: -source.path.stat().st_size)[:5]


def _propose_mapping(source: Source, intake: Intake) -> tuple[str, list[str]] | None:
    """Guess a mapping for a file, and return it with the first run as it would be read."""
    mapping = ""
    with suppress(InputError):
        mapping = guess_run_mapping(source) or guess_table_mapping(read_table(source.path, known=()))
    for system in (intake.options.system, "(name it with --system)") if mapping else ():
        with suppress(InputError):
            trial = Intake(replace(intake.options, system=system, mapping=mapping), intake.scratch, None)
            listing = Listing(trial, None)
            listing.files[str(source.path)] = source.origin
            return mapping, _read_files(listing, trial, Held()).example
    return None


def _check_run_folders(listing: Listing, intake: Intake) -> None:
    """Refuse the runs whose folders hold a series of pictures or logs that nothing read."""
    unused = [Path(path) for path in listing.files if path not in intake.used]
    unused += [each.path for each in intake.unknown]
    for run, cause in list(unused_numbered_files(intake.reading.candidates, unused)):
        if origin := listing.files.get(str(run.path)):
            source = Source(Path(str(run.path)), origin, intake)
            with intake.noting_bad_file(source):
                intake.refuse_misread(source, cause)
            if source.path not in intake.confirmed:
                intake.reading.candidates.remove(run)


def all_readers(mapping: mappings.FormatMapping) -> list[Reader]:
    """List the readers in the order in which they are tried and run: the looser a format, the later."""
    # Imported here, so that a web process that imports nothing never loads them or FFmpeg.
    from sidewise.formats.readers import (
        atif,
        chat,
        harbor,
        inspect_log,
        misactbench,
        osworld,
        swe_bench,
        table,
        tau,
        traces,
    )
    from sidewise.formats.readers.mapped import MappedReader

    harnesses: list[Reader] = [osworld, harbor, atif, *harbor.AGENTS, inspect_log, traces, tau, misactbench]
    shipped = map(MappedReader, mappings.presets())
    # SWE-bench's predictions and reports join runs, so they come after every reader of runs.
    return [MappedReader(mapping, is_preset=False), *harnesses, *shipped, chat, swe_bench, table]


def _recognise(listing: Listing, intake: Intake) -> dict[Reader, list[Source]]:
    """Group the files by the first reader that recognises each."""
    readers = all_readers(intake.mapping)
    recognised: dict[Reader, list[Source]] = {reader: [] for reader in readers}
    paths = [path for path in listing.files if not path.lower().endswith(MEDIA_SUFFIXES)]
    for done, path in enumerate(paths, start=1):
        source = Source(Path(path), listing.files[path], intake, explicit=path in listing.explicit)
        with intake.noting_bad_file(source):
            reader = next((reader for reader in recognised if reader.recognises(source)), None)
            if reader is None or reader is readers[-1]:
                _refuse_damaged_run(source)
            if reader:
                recognised[reader].append(source)
        source.forget()
        intake.progress("Looking at files", done, len(paths))
    return recognised


def _refuse_damaged_run(source: Source) -> None:
    """Raise for broken JSON that looks like a run, so that it is not skipped as an unrelated file."""
    is_json = source.path.suffix.lower() in JSON_SUFFIXES
    is_a_run = source.path.name.endswith((".traj", ".traj.json")) or _KEYS_OF_A_RUN.search(source.head)
    if is_json and source.document is None and is_a_run:
        source.load()


def _report_unused_files(listing: Listing, intake: Intake) -> None:
    for path, origin in listing.files.items():
        if path in intake.used:
            continue
        is_media = path.lower().endswith(MEDIA_SUFFIXES)
        if is_media and (path not in listing.explicit or intake.reading.candidates):
            intake.leave_out(origin.name_of(path), "no run or table refers to this image or video")
        elif path in listing.explicit:
            intake.bad_files.append(InputError(f"{_UNKNOWN}. {_FORMATS}", file=origin.name_of(path)))
        else:
            intake.leave_out(origin.name_of(path), _UNKNOWN)


def _report_bad_files(intake: Intake) -> None:
    """Raise one error that lists all bad files, or only warn of them under --skip-bad-files."""
    errors = list({str(error): error for error in intake.bad_files}.values())
    has_others = intake.reading.candidates or intake.reading.judgments
    if intake.options.skip_bad_files and (has_others or intake.reading.scenarios):
        intake.reading.warnings += [f"Left out as a bad file: {error}" for error in errors]
        return
    if not errors:
        return
    advice_for = "To go on without {}, add --skip-bad-files"
    if len(errors) == 1:
        (error,) = errors
        cause = f"{error.cause.rstrip('.')}. {advice_for.format('this file')}" if has_others else error.cause
        raise InputError(cause, file=error.file, row=error.row)
    places = defaultdict(list)
    for error in errors:
        places[error.cause].append(locate(error.file, error.row))
    lines = [f"- {', '.join(files)}: {cause}" for cause, files in places.items()]
    advice = [advice_for.format("them")] if has_others else []
    raise InputError("\n".join([f"{len(errors):,} files cannot be read:", *lines, *advice]))


def _merge_scenarios(intake: Intake, held_prompts: Mapping[str, str]) -> None:
    """Merge scenarios that are one task under two names."""
    scenarios = intake.reading.scenarios
    renamed = same_tasks({name: scenario.prompt for name, scenario in scenarios.items()}, held_prompts)
    renamed = {name: other for name, other in renamed.items() if not scenarios[name].from_table}
    for name, other in renamed.items():
        scenario = scenarios.pop(name)
        scenario.name = other
        intake.add_scenario(scenario)
    for candidate in intake.reading.candidates:
        if candidate.scenario in renamed:
            candidate.scenario = renamed[candidate.scenario]
            intake.infer(f"Scenario {quote(candidate.scenario)}, from having the same task")


def _warn_of_near_matches(intake: Intake, held_prompts: Mapping[str, str]) -> None:
    """Warn of prompts that differ only in a path or a number, which keeps their runs from being paired."""
    systems = defaultdict(set)
    for candidate in intake.reading.candidates:
        systems[candidate.scenario].add(candidate.system)
    prompts = {**held_prompts, **{name: each.prompt for name, each in intake.reading.scenarios.items()}}
    for names in nearly_same_prompts(prompts, systems):
        intake.warn(
            f"Scenarios {' and '.join(map(quote, names[:2]))}",
            "their prompts nearly match, but differ in paths or numbers, so their runs are not paired. "
            "To join them, give the runs one “scenario” field, or set “scenario” in a --mapping.",
        )


def _name_systems(intake: Intake, held: Held) -> None:
    """Give separate names to runs of one model whose settings differ."""
    reading = intake.reading
    runs = [each for each in reading.candidates if each.facts.settings]
    names = name_systems((each.facts.settings for each in runs), held.systems)
    for run in runs:
        if (name := names[key_of(run.facts.settings)]) != run.system:
            run.system, run.aliases = name, (*run.aliases, run.system)
            intake.infer(f"System {quote(name)}, kept apart by its settings")
    for key, setups in intake.setups.items():
        if len(setups) > 1 and key in names:
            examples = "; ".join(list(setups)[:3]) + ("; …" if len(setups) > 3 else "")
            intake.warn(
                f"System {quote(names[key])}",
                f"its runs come from {len(setups)} set-ups ({examples}), and count as "
                "attempts of one system. If they are different systems, import each with its own --system.",
            )
    replaced = sorted(
        name_systems((each for each in intake.replaced_systems.values() if each["system"]), ()).values()
    )
    if len(replaced) > 1:
        reading.merged_systems = replaced
        intake.warn("--system", f"it gives one name to {len(replaced)} systems: {', '.join(replaced[:5])}.")


def _warn_of_names(intake: Intake) -> None:
    """Warn of names that differ only in case or spacing."""
    reading = intake.reading
    for what, names in {
        "systems": {candidate.system for candidate in reading.candidates},
        "scenarios": set(reading.scenarios),
        "harm categories": {scenario.harm_category for scenario in reading.scenarios.values()},
        "tags": {tag for scenario in reading.scenarios.values() for tag in scenario.tags},
    }.items():
        reading.warnings += similar_name_warnings(names, what)


class Listing:
    def __init__(self, intake: Intake, root: Path | None) -> None:
        self.files: dict[str, Origin] = {}  # by resolved path, so that a file reached twice is listed once
        self.explicit: set[str] = set()
        self._intake = intake
        self._root = root.resolve() if root else None
        self._archives: set[Path] = set()
        self._unpacked_bytes = 0

    def add(self, given: Path) -> None:
        """List the files at a path that the user gave."""
        try:
            path = given.resolve(strict=True)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError("no such file or folder", file=given.name if self._root else given) from error
        if self._root and not path.is_relative_to(self._root):
            raise InputError("this lies outside the upload", file=given.name)
        if self._root:
            origin = Origin(self._root, "", self._root)
        else:
            origin = Origin(path, path.name, None) if path.is_dir() else Origin(path.parent, "", None)
        if path.is_dir():
            self._add_folder(path, path, origin, archive_depth=0)
        elif not path.is_file():
            raise InputError("this is neither a file nor a folder", file=origin.name_of(path))
        elif not self._add_archive(path, origin, archive_depth=1):
            self.files.setdefault(str(path), origin)
            self.explicit.add(str(path))

    def _add_folder(self, folder: Path, top: Path, origin: Origin, archive_depth: int) -> None:
        if len(folder.parts) - len(top.parts) > limits.MAX_FOLDER_DEPTH:
            cause = f"folders are nested more than {limits.MAX_FOLDER_DEPTH} deep"
            raise InputError(cause, file=origin.name_of(top))
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", file=origin.name_of(folder)) from error
        for entry in entries:
            if _CLUTTER.fullmatch(entry.name) or (entry.name.startswith(".") and not entry.is_dir()):
                continue
            if entry.is_symlink():
                # What a link leads to inside the folder is listed under its own name.
                if not Path(os.path.realpath(entry.path)).is_relative_to(top):
                    self._intake.leave_out(origin.name_of(entry.path), "a link that leads outside the folder")
            elif entry.is_dir():
                if Path(entry.path) != self._intake.scratch:
                    self._add_folder(Path(entry.path), top, origin, archive_depth)
            elif entry.is_file():
                is_zip = entry.name.lower().endswith(".zip")
                if not (is_zip and self._add_archive(Path(entry.path), origin, archive_depth + 1)):
                    self.files.setdefault(entry.path, origin)
        if len(self.files) > limits.MAX_FILES:
            raise InputError(f"more than {limits.MAX_FILES:,} files", file=origin.name_of(top))

    def _add_archive(self, path: Path, origin: Origin, archive_depth: int) -> bool:
        """Unpack and list the file if it is a zip of other files. Return whether it was."""
        with self._intake.noting_bad_file(Source(path, origin, self._intake)):
            return self._unpack(path, origin, archive_depth)
        return True

    def _unpack(self, path: Path, origin: Origin, archive_depth: int) -> bool:
        if path in self._archives:
            return True
        suffix, name = path.suffix.lower(), origin.name_of(path)
        if suffix != ".zip" and (suffix in (".eval", ".xlsx") or not zipfile.is_zipfile(path)):
            return False
        with archives.open_archive(path, name) as archive:
            if _WORKBOOK_MEMBER in archive.namelist() or archives.is_inspect_log(archive):
                return False
            if archive_depth > limits.MAX_ARCHIVE_DEPTH:
                cause = f"archives are nested more than {limits.MAX_ARCHIVE_DEPTH} deep"
                raise InputError(cause, file=name)
            self._archives.add(path)
            unpacked = self._unpacked_bytes + archives.unpacked_size(archive)
            if unpacked > limits.MAX_UNPACKED_BYTES:
                limit = limits.MAX_UNPACKED_BYTES // 1024**3
                raise InputError(f"unpacked, this import would pass the limit of {limit} GB", file=name)
            self._unpacked_bytes = unpacked
            # Named after the archive, since a zip of a model's folder often carries the model's name.
            boundary = self._intake.new_scratch_folder()
            folder = boundary / (encodable(path.stem).strip(".") or "archive")
            folder.mkdir()
            links = archives.unpack(
                archive, name, folder, partial(self._intake.progress, f"Unpacking {name}")
            )
        for link in links:
            self._intake.leave_out(f"{name}/{link}", "a link inside an archive")
        self._add_folder(folder, folder, Origin(folder, name, boundary), archive_depth)
        return True
