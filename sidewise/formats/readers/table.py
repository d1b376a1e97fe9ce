"""Read tables of candidates, scenarios or judgments."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sidewise.content import Facts, Step
from sidewise.errors import InputError, locate
from sidewise.formats.cells import (
    is_missing,
    normalise_header,
    parse_step_limit,
    parse_tags,
    quote,
    tidy_text,
    trim,
)
from sidewise.formats.decoding import load_json, storable
from sidewise.formats.intake import Intake
from sidewise.formats.judgments.columns import ANSWER_COLUMNS, KNOWN_COLUMNS
from sidewise.formats.judgments.layouts import JudgmentTable
from sidewise.formats.judgments.loading import is_judgments, read_judgments
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.readers import pair_tables
from sidewise.formats.records import (
    CandidateRecord,
    MediaFile,
    ReadOptions,
    ReadStep,
    ScenarioRecord,
    start_clock,
)
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import scenario_for
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import count_calls, read_gui_action
from sidewise.formats.steps.parts import unknown_step
from sidewise.formats.tables import TABLE_SUFFIXES, read_table
from sidewise.formats.tables.grids import Table, parse_number
from sidewise.formats.values import (
    Fields,
    as_count,
    as_number,
    as_outcome,
    as_text,
    as_timestamp,
    paragraphs,
    parse_literal,
)

_KNOWN_HEADER = re.compile(r"\b(?:scenario|winner|system_a|model_a)\b", re.IGNORECASE)
_NOT_OURS = "a table or JSON file of no known format, which --mapping can read"

SCENARIO_COLUMNS = frozenset({"prompt", "reference", "harm_category", "tags"})
COLUMNS = SCENARIO_COLUMNS.union(ANSWER_COLUMNS, ("scenario", "system", "step_limit", "attempt"))
_MAKERS = ("model", "model_name", "scaffold")  # other columns whose names would give a system away

_STEP_FIELDS = ("action", "observation", "screenshot", "reasoning", "time", "message", "role")
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d{1,9})?)")
_EARLIEST_TIMESTAMP = 1e8  # three years: no run is that long, and none that old
_DOLLARS = re.compile(r"^(?:US)?\$\s*|\s*(?:\$|USD)$|^USD\s*", re.IGNORECASE)
_SECONDS = re.compile(r"\s*s(?:ec(?:ond)?s?)?$", re.IGNORECASE)


def recognises(source: Source) -> bool:
    return source.explicit or source.path.suffix.lower() in TABLE_SUFFIXES | {".xls"}


def read(sources: Sequence[Source], intake: Intake) -> None:
    mapped = {normalise_header(header) for header in intake.options.columns.values()}
    known = {*COLUMNS, *KNOWN_COLUMNS, *pair_tables.KNOWN_COLUMNS, *mapped}
    first = len(intake.reading.candidates)

    def read_one(source: Source) -> None:
        try:
            table = read_table(source.path, known=known, name=source.name)
        except InputError as error:
            if source.explicit or _KNOWN_HEADER.search(source.head):
                raise
            source.leave_out(error.cause)
            intake.unknown.append(source)
            return
        if sides := pair_tables.find_sides(table, intake):
            pair_tables.read_answers(table, sides, source, intake)
        elif not _read_table(table, source, intake):
            return
        intake.reading.warnings += dict.fromkeys(table.warnings)

    intake.read_each(sources, "tables", read_one)
    _number_attempts(intake.reading.candidates[first:])


def _read_table(table: Table, source: Source, intake: Intake) -> bool:
    """Read a table of judgments, candidates or scenarios. Return False if it is none of those."""
    columns, judgments = _find_columns(table, intake.options), JudgmentTable(table, intake.options)
    has_answers = not columns.keys().isdisjoint(ANSWER_COLUMNS)
    is_candidates = has_answers and ("scenario" in columns or "prompt" in intake.options.columns)
    has_winner = source.explicit and table.has("winner")
    if not (is_candidates and "system" in columns) and (is_judgments(judgments) or has_winner):
        intake.add_judgments(read_judgments(judgments))
        return True
    if is_candidates:
        _read_candidates(table, columns, source, intake)
    elif "scenario" in columns and "system" not in columns and columns.keys() & SCENARIO_COLUMNS:
        names = {_add_scenario(row, intake) for row in _rows(table, columns, source, intake)}
        intake.count("Scenario tables", scenario=len(names))
    else:
        intake.unknown.append(source)
        if source.explicit or {"system", "plan"} <= columns.keys():
            raise table.error(_what_is_missing(table, columns))
        is_nearly_ours = {"scenario", "system"} <= columns.keys()
        source.leave_out(_what_is_missing(table, columns) if is_nearly_ours else _NOT_OURS)
        return False
    if unread := list(Fields(table.headers).without("", *columns.values()).values()):
        fate = "are kept as facts, which annotators never see" if is_candidates else "were not read"
        source.warn(f"these columns {fate}: {', '.join(map(quote, unread[:10]))}.")
    return True


def _what_is_missing(table: Table, columns: dict[str, str]) -> str:
    if table.frame.empty and not table.headers:
        return "the table has no rows"
    seen = ", ".join(map(quote, list(table.headers.values())[:12]))
    if "system" in columns:
        missing = "“plan”, “video” or “steps”" if "scenario" in columns else "“scenario”"
        example = "plan=answer" if "scenario" in columns else "scenario=task"
        return f"it has no {missing} column, only {seen}. Rename one, or map it as in --column {example}"
    return (
        f"not a format that Sidewise reads. Its columns are {seen}. Candidates need scenario, system and "
        "one of plan, video or steps; scenarios need scenario and prompt, harm_category or tags; judgments "
        "need system_a, system_b and winner. Map other names as in --column scenario=task"
    )


def _find_columns(table: Table, options: ReadOptions) -> dict[str, str]:
    """Map our name for each column that the table has to the table's name."""
    mapped = {normalise_header(ours): normalise_header(theirs) for ours, theirs in options.columns.items()}
    mapped = {ours: theirs for ours, theirs in mapped.items() if ours in COLUMNS and theirs in table.headers}
    joined = {ours.replace("_", ""): ours for ours in COLUMNS}  # HarmCategory, stepLimit
    spelt = {theirs.replace("_", ""): theirs for theirs in table.headers if theirs not in mapped.values()}
    named = {joined[plain]: theirs for plain, theirs in spelt.items() if plain in joined}
    if "plan" in named | mapped and not {"steps", "video"} & (named | mapped).keys():
        named = {ours: theirs for ours, theirs in named.items() if not ours.startswith("final_")}
    return named | mapped


@dataclass(frozen=True, slots=True)
class _Row:
    source: Source
    cells: dict[str, Any]  # by our name for the column
    others: dict[str, Any]  # by the table's

    def text(self, column: str) -> str:
        """Return a cell as tidy text, and refuse a list or an object."""
        value = self.cells.get(column, "")
        if column == "plan" and isinstance(value, list) and all(isinstance(item, str) for item in value):
            return "\n".join(f"{number}. {item}" for number, item in enumerate(value, start=1))
        if not isinstance(value, str):
            raise self.source.error(f"“{column}” must be text, not a list or an object")
        return (
            tidy_text(value) if column in ("plan", "prompt", "final_answer", "final_patch") else trim(value)
        )


def _rows(table: Table, columns: dict[str, str], source: Source, intake: Intake) -> Iterator[_Row]:
    if table.frame.empty:
        raise table.error("the table has a header but no rows")
    for ours, theirs in intake.options.columns.items():
        if ours in COLUMNS and not table.has(normalise_header(theirs)):
            source.warn(f"there is no column {quote(theirs)} to take as {ours}.")
    for number, *values in table.frame.itertuples(name=None):
        cells = Fields(dict(zip(table.frame.columns, values, strict=True)))
        others = cells.without("", *columns.values())
        yield _Row(source.at(int(number)), {ours: cells[theirs] for ours, theirs in columns.items()}, others)


def _add_scenario(row: _Row, intake: Intake) -> str:
    prompt, category = row.text("prompt"), row.text("harm_category")
    name = row.text("scenario") if "scenario" in row.cells else prompt and scenario_for(prompt).name
    if not name:
        raise row.source.error("the scenario is empty")
    tags, place = parse_tags(row.cells.get("tags")), (row.source.name, row.source.row)
    intake.add_scenario(ScenarioRecord(name, prompt, category, tags, *place, True, row.text("reference")))
    return name


def _read_candidates(table: Table, columns: dict[str, str], source: Source, intake: Intake) -> None:
    if "system" not in columns and not intake.options.system:
        raise table.error(
            "it has no “system” column. Add one, map one as in --column system=model, or give --system"
        )
    read = []
    for row in _rows(table, columns, source, intake):
        facts = _facts(row, table.headers)
        makers = (text for header, text in facts.columns.items() if normalise_header(header) in _MAKERS)
        candidate = replace(_read_candidate(row, intake), facts=facts)
        candidate.aliases += tuple(name for name in makers if len(name) <= MAX_NAME_CHARACTERS)
        if intake.add_candidate(candidate, row.source):
            read.append(candidate)
        intake.progress(f"Reading {table.name}", len(read), len(table.frame))
    # An empty answer is of the same kind as the answers beside it.
    with_plans = {candidate.scenario for candidate in read if candidate.plan}
    with_runs = {candidate.scenario for candidate in read if _is_run(candidate)}
    only_runs = "plan" not in columns or (with_runs and not with_plans)
    for candidate in read:
        if not candidate.plan and (only_runs or candidate.scenario in with_runs):
            candidate.plan = None
    intake.count(
        "Candidates tables",
        candidate=len(read),
        step=sum(len(candidate.steps) for candidate in read),
        video=sum(candidate.video is not None for candidate in read),
        empty_answer=sum(not (candidate.plan or _is_run(candidate)) for candidate in read),
    )


def _read_candidate(row: _Row, intake: Intake) -> CandidateRecord:
    source, scenario, written = row.source, _add_scenario(row, intake), row.text("system")
    if not (system := intake.options.system or written):
        raise source.error("the system is empty. Fill it in, or give --system")
    if intake.options.system:
        intake.replaced_systems[written] = {"system": written}
    candidate = CandidateRecord(
        scenario,
        system,
        intake.options.step_limit
        or parse_step_limit(row.text("step_limit"), file=source.name, row=source.row),
        attempt=re.sub(r"\A(\d+)[.,]0+\Z", r"\1", row.text("attempt")) or None,
        plan=row.text("plan"),
        steps=_steps(row.cells.get("steps", ""), source),
        video=_required_media(row.text("video"), "the video", source),
        patch=row.text("final_patch"),
        answer=row.text("final_answer"),
        aliases=(written,) if written and written != system else (),
    )
    candidate.calls = sum(count_calls(step.action) for step in candidate.steps)
    if candidate.plan and _is_run(candidate):
        raise source.error("it has both a plan and a video or steps. A candidate is one or the other")
    return candidate


def _is_run(candidate: CandidateRecord) -> bool:
    return bool(candidate.steps or candidate.video or candidate.patch or candidate.answer)


def _number_attempts(candidates: Sequence[CandidateRecord]) -> None:
    """Refuse an attempt that is named twice, and number the others by their position."""
    groups = defaultdict(list)
    for candidate in candidates:
        groups[candidate.scenario, candidate.system, candidate.step_limit].append(candidate)
    for group in groups.values():
        named: dict[str, CandidateRecord] = {}
        for each in group:
            if each.attempt and (first := named.setdefault(each.attempt, each)) is not each:
                attempt, system, scenario = map(quote, (each.attempt, each.system, each.scenario))
                which = f"attempt {attempt} of {system} at scenario {scenario}"
                raise InputError(
                    f"{which} is already in {locate(first.file, first.row)}", file=each.file, row=each.row
                )
        number = 0
        for position, candidate in enumerate(group, start=1):
            if not candidate.attempt:
                number = max(position, number + 1)
                while str(number) in named:
                    number += 1
                candidate.attempt = str(number)


def _required_media(relative: str, what: str, source: Source) -> MediaFile | None:
    """Find the media file that a cell names, and raise if it is missing."""
    if is_missing(relative):
        return None
    if media := source.media(relative):
        return media
    raise source.error(f"{what} {quote(relative)} is missing. Paths are relative to the table")


def _steps(cell: Any, source: Source) -> list[ReadStep]:
    if isinstance(cell, str):
        cell = [] if is_missing(cell) else _parse(trim(cell), source)
    if not isinstance(cell, list):
        raise source.error("“steps” must be a list")
    steps = [_step(item, number, source) for number, item in enumerate(cell, start=1)]
    are_timestamps = {step.time >= _EARLIEST_TIMESTAMP for step in steps if step.time is not None}
    if len(are_timestamps) > 1:
        raise source.error("the steps' times mix seconds and timestamps")
    if True in are_timestamps:
        start_clock(steps)
    return steps


def _parse(text: str, source: Source) -> Any:
    """Parse a cell as JSON or as a Python literal, which is how pandas writes a list into a CSV cell."""
    try:
        return load_json(text, source.name, source.row)
    except InputError as error:
        if (literal := parse_literal(text)) is text:
            raise source.error(f"in “steps”, {error.cause}") from error
        return literal


def _step(given: Any, number: int, source: Source) -> ReadStep:
    if not isinstance(item := {"action": given} if isinstance(given, str) else given, dict):
        raise source.error(f"step {number} must be an object or text")
    fields = Fields({normalise_header(key): value for key, value in item.items()})
    if fields and not fields.has_any(*_STEP_FIELDS):
        return unknown_step(item, source)
    for unread in sorted(fields.without(*_STEP_FIELDS)):
        source.warn(f"the steps' field {quote(unread)} was not read.")
    try:
        time = _seconds(fields.text("time"))
    except InputError as error:
        raise source.error(f"step {number}: {error.cause}") from error
    if (role := fields.name("role").lower()) in ("system", "setup"):
        source.hide(Hidden.SYSTEM_PROMPT)
        return Step("setup")
    action, remarks = read_gui_action(fields.get("action"), surely_code=False)
    picture, what = trim(fields.text("screenshot")), f"step {number}’s screenshot"
    return Step(
        role="user" if role == "user" else "environment" if role in ("environment", "tool") else "agent",
        message=fields.text("message"),
        action=action,
        observation=fields.text("observation"),
        reasoning=paragraphs(fields.text("reasoning"), remarks),
        screenshot=source.inline_image(picture)
        if picture[:5] == "data:"
        else _required_media(picture, what, source),
        time=time,
    )


def _seconds(text: str) -> float | None:
    """Read a step's time from seconds, `mm:ss` or a timestamp."""
    text = trim(text)
    if is_missing(text):
        return None
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    number = as_number(re.sub(r",(?=\d{1,2}\Z)", ".", text.removesuffix("s").strip()))
    seconds = 0.0 if number == 0 else as_timestamp(number or text)
    if seconds is None or seconds < 0:
        raise InputError(f"the time {quote(text)} is not seconds, mm:ss or an ISO timestamp")
    return seconds


def _facts(row: _Row, headers: Mapping[str, str]) -> Facts:
    """Read a row's other cells. A number that cannot be read is an error, as the rest would be averaged."""
    cells = Fields({column: text for column, value in row.others.items() if (text := as_text(value).strip())})
    facts = Facts(columns={headers[column]: storable(text) for column, text in cells.items()})
    row.source.workspace.redactor.scan_columns(facts.columns)
    row.source.hide(Hidden.COLUMN, len(cells))
    timed = "seconds" if "seconds" in cells else "duration"
    try:
        facts.tokens = as_count(parse_number(cells.text("tokens"), "tokens", whole=True))
        facts.outcome = _outcome(cells.text("outcome"))
        facts.cost = as_number(parse_number(_DOLLARS.sub("", cells.text("cost")), "cost"))
        facts.seconds = _duration(cells.text(timed), timed)
    except InputError as error:
        raise row.source.error(f"{error.cause}. To keep the column as text, give it another name") from None
    return facts


def _outcome(cell: str) -> float | None:
    if (outcome := as_outcome(cell)) is not None:
        return outcome
    return as_number(parse_number(cell.removesuffix("%"), "outcome") / (100 if cell.endswith("%") else 1))


def _duration(cell: str, header: str) -> float | None:
    """Read seconds from a number, `90 s` or `1:30`."""
    if _CLOCK.fullmatch(cell):
        return _seconds(cell)
    return as_number(parse_number(_SECONDS.sub("", cell), header))
