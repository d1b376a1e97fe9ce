"""Read tables that hold several answers in a row: both sides of a pair, or a column for each system."""

from __future__ import annotations

import hashlib
import re
from dataclasses import astuple, dataclass, replace
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from sidewise.formats.cells import (
    comparable,
    normalise_header,
    parse_step_limit,
    parse_tags,
    quote,
    tidy_text,
    trim,
)
from sidewise.formats.intake import Intake
from sidewise.formats.judgments.columns import chosen_for, match_columns
from sidewise.formats.judgments.layouts import (
    LAYOUT_COLUMNS,
    JudgmentTable,
    is_alpaca_eval,
    is_fastchat,
    is_one_hot,
)
from sidewise.formats.judgments.loading import read_judgments
from sidewise.formats.records import CandidateRecord, ScenarioRecord
from sidewise.formats.scenarios import scenario_for
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.tables.grids import Column, Table
from sidewise.formats.values import Fields, as_list, as_text, objects_in, paragraphs, parse_json_text

_SIDES = [
    (pattern.format(word, a), pattern.format(word, b))
    for word in ("response", "answer", "output", "completion", "conversation", "plan")
    for pattern in ("{0}_{1}", "{0}{1}", "{1}_{0}")
    for a, b in ("ab", "12")
]
_PREFERRED = ("chosen", "rejected")
_PROMPTS = ("prompt", "question", "instruction", "query", "conversations", "messages", "input")
_SPEAKER = re.compile(r"\n\n(Human|Assistant): ")  # in Anthropic's preference data
KNOWN_COLUMNS = frozenset(_PREFERRED).union(*_SIDES, ["chosen_model", "rejected_model"])


@dataclass(frozen=True, slots=True)
class Side:
    answers: str  # the column
    systems: str = ""  # the column of its systems' names; without one, its own header is the name


def find_sides(table: Table, intake: Intake) -> list[Side]:
    """Find the columns of answers in a table that has several in a row. Return [] for any other table."""
    if intake.mapping.systems is not None:
        for header in intake.mapping.systems:
            if not table.has(normalise_header(header)):
                raise table.error(f"there is no column {quote(header)}, which the mapping names")
        return [Side(normalise_header(header)) for header in intake.mapping.systems]
    if intake.options.model_judge or "system" in table.headers:
        return []
    if table.has(*_PREFERRED):
        return [Side(side, _first_column(table, f"{side}_model", f"model_{side}")) for side in _PREFERRED]
    matched = match_columns(table, intake.options.columns)
    a, b = next((pair for pair in _SIDES if table.has(*pair)), ("", ""))
    if a.startswith("a_") and Column(table, a, str).is_mostly_numbers():
        return []  # the scores of a rubric's dimension
    is_named = a and {"system_a", "system_b"} <= matched.keys()
    return [Side(a, matched["system_a"]), Side(b, matched["system_b"])] if is_named else []


def _first_column(table: Table, *columns: str) -> str:
    return next(filter(table.has, columns), "")


def read_answers(table: Table, sides: list[Side], source: Source, intake: Intake) -> None:
    """Add each distinct answer as a candidate and, if the table says who won, the judgments of them."""
    options = intake.options
    matched = match_columns(table, chosen_for(table, options.columns))
    prompts = _first_column(table, normalise_header(options.columns.get("prompt", "")), *_PROMPTS)
    if matched.get("scenario") == prompts:
        del matched["scenario"]
    rows = dict(zip(table.frame.index.tolist(), table.frame.to_dict("records"), strict=True))
    for cells in rows.values() if prompts == "instruction" and "input" in table.headers else ():
        cells[prompts] = paragraphs(as_text(cells[prompts]), as_text(cells["input"]))  # Alpaca's two parts
    dialogues = [
        [_messages(cells.get(prompts), cells[side.answers]) for side in sides] for cells in rows.values()
    ]
    are_plans = all(map(_is_one_answer, chain(*dialogues)))
    added: set[tuple[Any, ...]] = set()
    names: dict[int, dict[str, str]] = {}  # by row: what ties a judgment to its candidates
    for (row, cells), answers in zip(rows.items(), dialogues, strict=True):
        given = Fields({ours: trim(as_text(cells[theirs])) for ours, theirs in matched.items()})
        prompt = next((each.text("content") for each in answers[0] if each.get("role") == "user"), "")
        if not (prompt or given.text("scenario")):
            raise table.error("it has no prompt. Name that column with --column prompt=HEADER", row)
        scenario, tags = scenario_for(prompt, given.text("scenario")).name, parse_tags(given.get("tags"))
        category = given.text("harm_category")
        intake.add_scenario(
            ScenarioRecord(scenario, prompt, category, tags, table.name, row, from_table=True)
        )
        step_limit = options.step_limit or parse_step_limit(
            given.text("step_limit"), file=table.name, row=row
        )
        names[row] = {"scenario": scenario}
        for position, (side, messages) in enumerate(zip(sides, answers, strict=True)):
            system = trim(as_text(cells[side.systems])) if side.systems else table.headers[side.answers]
            if not system:
                raise table.error(f"{table.headers[side.systems]} is empty", row)
            # Named by its text, so that one answer in many rows or files is one candidate.
            plain = parse_json_text(comparable(as_text(messages)))
            attempt = hashlib.sha256(ascii(plain).encode()).hexdigest()[:8]
            names[row]["b_attempt" if position else "a_attempt"] = attempt
            if (key := (scenario, system, step_limit, attempt)) not in added:
                added.add(key)
                candidate = CandidateRecord(*key, plan=messages[-1].text("content") if are_plans else None)
                if not are_plans:
                    run = add_messages(Conversation(source.at(row)), messages).to_run("")
                    candidate.steps, candidate.calls = run.steps, run.calls
                intake.add_candidate(candidate, source.at(row), trial=attempt)
        intake.progress(f"Reading {table.name}", len(names), len(rows))
    read = {prompts, *matched.values(), *chain(*map(astuple, sides)), "id", *LAYOUT_COLUMNS}
    read |= {"input"} if prompts == "instruction" else set()
    if unread := [quote(header) for column, header in table.headers.items() if column not in read]:
        intake.warn(table.name, f"these columns were not read: {', '.join(unread[:10])}.")
    intake.count("Tables of answers", row=len(rows), candidate=len(added))
    if intake.mapping.systems is None:
        if not all(side.systems for side in sides):
            intake.warn(table.name, "it names no systems, so they are named after the columns of answers.")
        ties = pd.DataFrame.from_dict(names, orient="index")
        _add_judgments(JudgmentTable(table, options), sides, ties, intake)


def _add_judgments(table: JudgmentTable, sides: list[Side], names: pd.DataFrame, intake: Intake) -> None:
    """Add the table's judgments, if it has any, under the `names` of their scenarios and attempts."""
    if sides[0].answers in _PREFERRED:
        for ours, side in zip(("system_a", "system_b"), sides, strict=True):
            header = table.headers[side.systems or side.answers]
            systems = table.frame[side.systems] if side.systems else [header] * len(names)
            table.set_column(ours, systems, header)
        table.set_winners(np.zeros(len(names), int), table.headers[sides[0].answers])
    has_layout = any(matches(table) for matches in (is_one_hot, is_alpaca_eval, is_fastchat))
    if not (has_layout or "winner" in match_columns(table, table.chosen)):
        advice = "Name one with --column winner=HEADER."
        intake.warn(table.name, f"no column says who won, so no judgments were read. {advice}")
        return
    nested = [
        each for each in _PROMPTS if not all(isinstance(cell, str) for cell in table.frame.get(each, ()))
    ]
    table.drop_columns(*nested, *(side.answers for side in sides))
    found = read_judgments(table)
    tied = {str(name): pd.Categorical(column[found.frame.index]) for name, column in names.items()}
    intake.add_judgments(replace(found, frame=found.frame.assign(**tied)))


def _messages(prompt: Any, answer: Any) -> list[Fields]:
    """Join a prompt and an answer into messages. Each may be text, messages or a list of turns."""
    asked, answered = _turns(prompt, "user"), _turns(answer, "assistant")
    if any(message.get("role") == "user" for message in answered):
        return answered
    if len(answered) > 1 and {message.get("role") for message in asked} == {"user"}:
        return [message for turn in zip_longest(asked, answered) for message in turn if message]
    return asked + (answered or [Fields({"role": "assistant", "content": ""})])


def _turns(cell: Any, role: str) -> list[Fields]:
    """Parse a cell into messages. Plain text gets `role`."""
    parsed = parse_json_text(cell)
    listed = [parsed] if isinstance(parsed, dict) else as_list(parsed)
    if isinstance(cell, str) and _SPEAKER.match(cell):
        pieces = _SPEAKER.split(cell)
        turns = zip(pieces[1::2], pieces[2::2], strict=True)
        listed = [{"from": who.lower(), "value": text} for who, text in turns]
    if listed and all(Fields(each).has_any("role", "from") for each in listed):
        return [each if "role" in each else _from_sharegpt(each) for each in objects_in(listed)]
    is_list_of_turns = listed and all(each is None or isinstance(each, str) for each in listed)
    texts = listed if is_list_of_turns else [cell] if cell else []
    return [Fields({"role": role, "content": tidy_text(as_text(text))}) for text in texts]


def _from_sharegpt(turn: Fields) -> Fields:
    role = {"human": "user", "gpt": "assistant"}.get(turn.text("from"), turn["from"])
    return Fields({"role": role, "content": turn.get("value")})


def _is_one_answer(messages: list[Fields]) -> bool:
    """Whether the messages are one plain answer, to at most one plain prompt."""
    roles = [message.get("role") for message in messages if message.get("role") != "system"]
    is_plain = all(isinstance(each.get("content"), str) and not each.get("tool_calls") for each in messages)
    return is_plain and roles in (["user", "assistant"], ["assistant"])
