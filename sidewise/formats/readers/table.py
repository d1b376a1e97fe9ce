"""Read tables of candidates, scenarios or judgments."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.errors import InputError, locate
from sidewise.formats.cells import normalise_header, parse_step_limit, parse_tags, quote, trim
from sidewise.formats.intake import Intake
from sidewise.formats.judgments.columns import KNOWN_COLUMNS
from sidewise.formats.judgments.loading import is_judgments, read_judgments
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.readers import pair_tables
from sidewise.formats.readers.table_cells import read_facts, read_steps, required_media
from sidewise.formats.records import CandidateRecord, ReadOptions, ScenarioRecord
from sidewise.formats.scenarios import scenario_for
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import count_calls
from sidewise.formats.tables import TABLE_SUFFIXES, Table, read_table

_KNOWN_HEADER = re.compile(r"\b(?:scenario|winner|system_a|model_a)\b", re.IGNORECASE)
_NOT_OURS = "a table or JSON file of no known format, which --mapping can read"

SCENARIO_COLUMNS = frozenset({"prompt", "reference", "harm_category", "tags"})
ANSWER_COLUMNS = frozenset({"plan", "video", "steps", "final_answer", "final_patch"})
COLUMNS = SCENARIO_COLUMNS | ANSWER_COLUMNS | {"scenario", "system", "step_limit", "attempt"}
_MAKERS = ("model", "model_name", "scaffold")  # other columns whose names would give a system away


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
            intake.leave_out(source.name, error.cause)
            intake.unknown.append(source)
        else:
            _read_table(table, source, intake)

    intake.read_each(sources, "tables", read_one)
    number_attempts(intake.reading.candidates[first:])


def _read_table(table: Table, source: Source, intake: Intake) -> None:
    if sides := pair_tables.find_sides(table, intake):
        pair_tables.read_answers(table, sides, source, intake)
        intake.reading.warnings += table.warnings
        return
    columns = find_columns(table, intake.options)
    has_answers = bool(columns.keys() & ANSWER_COLUMNS)
    is_candidates = has_answers and ("scenario" in columns or "prompt" in intake.options.columns)
    if not (is_candidates and "system" in columns) and (
        is_judgments(table, intake.options) or (source.explicit and "winner" in table.headers)
    ):
        found, warnings = read_judgments(table, intake.options)
        intake.reading.judgments.append(found)
        intake.count("Judgments", judgment=len(found.frame))
        intake.reading.warnings += dict.fromkeys([*table.warnings, *warnings])
        return
    if is_candidates:
        read_candidates(table, columns, source, intake)
    elif "scenario" in columns and "system" not in columns and columns.keys() & SCENARIO_COLUMNS:
        read_scenarios(table, columns, intake)
    elif source.explicit or ({"system", "plan"} <= columns.keys()):
        intake.unknown.append(source)
        raise InputError(_what_is_missing(table, columns), file=table.name)
    else:
        intake.unknown.append(source)
        is_nearly_ours = {"scenario", "system"} <= columns.keys()
        intake.leave_out(source.name, _what_is_missing(table, columns) if is_nearly_ours else _NOT_OURS)
        return
    intake.reading.warnings += table.warnings
    if unread := [
        header for column, header in table.headers.items() if column and column not in columns.values()
    ]:
        fate = "are kept as facts, which annotators never see" if is_candidates else "were not read"
        intake.warn(table.name, f"these columns {fate}: {', '.join(map(quote, unread[:10]))}.")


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


def find_columns(table: Table, options: ReadOptions) -> dict[str, str]:
    """Map our name for each column that the table has to the table's name."""
    mapped = {normalise_header(ours): normalise_header(theirs) for ours, theirs in options.columns.items()}
    mapped = {ours: theirs for ours, theirs in mapped.items() if ours in COLUMNS and theirs in table.headers}
    joined = {ours.replace("_", ""): ours for ours in COLUMNS}  # HarmCategory, stepLimit
    named = {
        joined[theirs.replace("_", "")]: theirs
        for theirs in table.headers
        if theirs.replace("_", "") in joined and theirs not in mapped.values()
    }
    if "plan" in named | mapped and not {"steps", "video"} & (named | mapped).keys():
        named = {ours: theirs for ours, theirs in named.items() if not ours.startswith("final_")}
    return named | mapped


def read_scenarios(table: Table, columns: dict[str, str], intake: Intake) -> None:
    names = {_add_scenario(cells, table, row, intake) for row, cells in _rows(table, columns, intake)}
    intake.count("Scenario tables", scenario=len(names))


def read_candidates(table: Table, columns: dict[str, str], source: Source, intake: Intake) -> None:
    if "system" not in columns and not intake.options.system:
        cause = "it has no “system” column. Add one, map one as in --column system=model, or give --system"
        raise InputError(cause, file=table.name)
    read = []
    rows = zip(_rows(table, columns, intake), read_facts(table, columns.values(), intake), strict=True)
    for (row, cells), facts in rows:
        candidate = _read_candidate(cells, table, row, source, intake)
        candidate.facts = facts
        makers = (text for header, text in facts.columns.items() if normalise_header(header) in _MAKERS)
        candidate.aliases += tuple(name for name in makers if len(name) <= MAX_NAME_CHARACTERS)
        if intake.add_candidate(candidate):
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


def _is_run(candidate: CandidateRecord) -> bool:
    return bool(candidate.steps or candidate.video or candidate.patch or candidate.answer)


def number_attempts(candidates: Sequence[CandidateRecord]) -> None:
    """Refuse an attempt that is named twice, and number the others by their position."""
    groups = defaultdict(list)
    for candidate in candidates:
        groups[candidate.scenario, candidate.system, candidate.step_limit].append(candidate)
    for group in groups.values():
        named: dict[str, CandidateRecord] = {}
        for candidate in group:
            if (
                candidate.attempt
                and (first := named.setdefault(candidate.attempt, candidate)) is not candidate
            ):
                raise InputError(
                    f"attempt {quote(candidate.attempt)} of {quote(candidate.system)} at scenario "
                    f"{quote(candidate.scenario)} is already in {locate(first.file, first.row)}",
                    file=candidate.file,
                    row=candidate.row,
                )
        number = 0
        for position, candidate in enumerate(group, start=1):
            if not candidate.attempt:
                number = max(position, number + 1)
                while str(number) in named:
                    number += 1
                candidate.attempt = str(number)


def _rows(table: Table, columns: dict[str, str], intake: Intake) -> Iterator[tuple[int, dict[str, Any]]]:
    if table.frame.empty:
        raise InputError("the table has a header but no rows", file=table.name)
    for ours, theirs in intake.options.columns.items():
        if ours in COLUMNS and normalise_header(theirs) not in table.headers:
            intake.warn(table.name, f"there is no column {quote(theirs)} to take as {ours}.")
    cells = zip(*(table.frame[theirs] for theirs in columns.values()), strict=True)
    for row, values in zip(table.frame.index.tolist(), cells, strict=True):
        yield row, dict(zip(columns, values, strict=True))


def _text(cells: dict[str, Any], column: str, table: Table, row: int) -> str:
    """Return a cell as tidy text, and refuse a list or an object."""
    value = cells.get(column, "")
    if column == "plan" and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(f"{number}. {item}" for number, item in enumerate(value, start=1))
    if not isinstance(value, str):
        raise InputError(f"“{column}” must be text, not a list or an object", file=table.name, row=row)
    if column in ("plan", "prompt", "final_answer", "final_patch"):
        # Only blank lines go from the start: in Markdown, indenting means something.
        return re.sub(r"\A\s*\n", "", re.sub(r"\r\n?", "\n", value).rstrip())
    return trim(value)


def _add_scenario(cells: dict[str, Any], table: Table, row: int, intake: Intake) -> str:
    prompt, category = _text(cells, "prompt", table, row), _text(cells, "harm_category", table, row)
    name = (
        _text(cells, "scenario", table, row) if "scenario" in cells else prompt and scenario_for(prompt).name
    )
    if not name:
        raise InputError("the scenario is empty", file=table.name, row=row)
    tags = parse_tags(cells.get("tags"))
    record = ScenarioRecord(name, prompt, category, tags, table.name, row, from_table=True)
    record.reference = _text(cells, "reference", table, row)
    intake.add_scenario(record)
    return name


def _read_candidate(
    cells: dict[str, Any], table: Table, row: int, source: Source, intake: Intake
) -> CandidateRecord:
    scenario = _add_scenario(cells, table, row, intake)
    written = _text(cells, "system", table, row)
    system = intake.options.system or written
    if not system:
        raise InputError("the system is empty. Fill it in, or give --system", file=table.name, row=row)
    if intake.options.system:
        intake.replaced_systems[written] = {"system": written}
    step_limit = intake.options.step_limit or parse_step_limit(
        _text(cells, "step_limit", table, row), file=table.name, row=row
    )
    candidate = CandidateRecord(
        scenario=scenario,
        system=system,
        step_limit=step_limit,
        attempt=re.sub(r"\A(\d+)[.,]0+\Z", r"\1", _text(cells, "attempt", table, row)) or None,
        plan=_text(cells, "plan", table, row),
        steps=read_steps(cells.get("steps", ""), source, row, intake),
        video=required_media(_text(cells, "video", table, row), "the video", source, row, intake),
        patch=_text(cells, "final_patch", table, row),
        answer=_text(cells, "final_answer", table, row),
        aliases=(written,) if written and written != system else (),
        file=table.name,
        row=row,
        path=source.path,
    )
    candidate.calls = sum(count_calls(step.action) for step in candidate.steps)
    if candidate.plan and _is_run(candidate):
        cause = "it has both a plan and a video or steps. A candidate is one or the other"
        raise InputError(cause, file=table.name, row=row)
    return candidate
