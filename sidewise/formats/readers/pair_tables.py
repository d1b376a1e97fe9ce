"""Read tables that hold several answers in a row: both sides of a pair, or a column for each system."""

from __future__ import annotations

import hashlib
import re
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from sidewise.errors import InputError
from sidewise.formats.cells import normalise_header, parse_step_limit, parse_tags, quote, trim
from sidewise.formats.intake import Intake
from sidewise.formats.judgments.columns import chosen_for, match_columns
from sidewise.formats.judgments.layouts import (
    LAYOUT_COLUMNS,
    Rewritten,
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
from sidewise.formats.tables import Table
from sidewise.formats.tables.typed_columns import Column
from sidewise.formats.values import as_list, as_text, dicts_in, paragraphs, parse_json_text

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
            if normalise_header(header) not in table.headers:
                raise InputError(
                    f"there is no column {quote(header)}, which the mapping names", file=table.name
                )
        return [Side(normalise_header(header)) for header in intake.mapping.systems]
    if intake.options.model_judge or "system" in table.headers:
        return []
    if table.headers.keys() >= set(_PREFERRED):
        named = {
            side: [each for each in (f"{side}_model", f"model_{side}") if each in table.headers]
            for side in _PREFERRED
        }
        return [Side(side, *named[side][:1]) for side in _PREFERRED]
    matched = match_columns(table, intake.options.columns)
    a, b = next((pair for pair in _SIDES if table.headers.keys() >= set(pair)), ("", ""))
    if a.startswith("a_") and Column(table, a, str).is_mostly_numbers():
        return []  # the scores of a rubric's dimension
    is_named = a and {"system_a", "system_b"} <= matched.keys()
    return [Side(a, matched["system_a"]), Side(b, matched["system_b"])] if is_named else []


def read_answers(table: Table, sides: list[Side], source: Source, intake: Intake) -> None:
    """Add each distinct answer as a candidate and, if the table says who won, the judgments of them."""
    options = intake.options
    matched = match_columns(table, chosen_for(table, options.columns))
    prompts = next(
        (
            each
            for each in (normalise_header(options.columns.get("prompt", "")), *_PROMPTS)
            if each in table.headers
        ),
        "",
    )
    if matched.get("scenario") == prompts:
        del matched["scenario"]
    rows = dict(zip(table.frame.index.tolist(), table.frame.to_dict("records"), strict=True))
    for cells in rows.values() if prompts == "instruction" and "input" in table.headers else ():
        cells[prompts] = paragraphs(as_text(cells[prompts]), as_text(cells["input"]))  # Alpaca's two parts
    dialogues = {
        row: [_messages(cells.get(prompts), cells[side.answers]) for side in sides]
        for row, cells in rows.items()
    }
    are_plans = all(_is_one_answer(messages) for pair in dialogues.values() for messages in pair)
    added: set[tuple[Any, ...]] = set()
    names: dict[int, dict[str, str]] = {}  # by row: what ties a judgment to its candidates
    for row, cells in rows.items():
        given = {ours: as_text(cells[theirs]) for ours, theirs in matched.items()}
        prompt = next(
            (as_text(each.get("content")) for each in dialogues[row][0] if each.get("role") == "user"), ""
        )
        if not (prompt or trim(given.get("scenario", ""))):
            raise InputError(
                "it has no prompt. Name that column with --column prompt=HEADER", file=table.name, row=row
            )
        scenario = scenario_for(prompt, trim(given.get("scenario", ""))).name
        category, tags = trim(given.get("harm_category", "")), parse_tags(given.get("tags"))
        intake.add_scenario(
            ScenarioRecord(scenario, prompt, category, tags, table.name, row, from_table=True)
        )
        step_limit = options.step_limit or parse_step_limit(
            given.get("step_limit", ""), file=table.name, row=row
        )
        names[row] = {"scenario": scenario}
        for position, (side, messages) in enumerate(zip(sides, dialogues[row], strict=True)):
            system = trim(as_text(cells[side.systems])) if side.systems else table.headers[side.answers]
            if not system:
                raise InputError(f"{table.headers[side.systems]} is empty", file=table.name, row=row)
            # Named by its text, so that one answer in many rows or files is one candidate.
            attempt = hashlib.sha256(ascii(messages).encode()).hexdigest()[:8]
            names[row]["b_attempt" if position else "a_attempt"] = attempt
            if (key := (scenario, system, step_limit, attempt)) not in added:
                added.add(key)
                candidate = CandidateRecord(*key, file=table.name, row=row, path=source.path)
                _add_candidate(candidate, messages, are_plans, Conversation(intake, source, row))
        intake.progress(f"Reading {table.name}", len(names), len(rows))
    read = {
        prompts,
        *matched.values(),
        *(column for side in sides for column in (side.answers, side.systems)),
    }
    read |= {"id", *LAYOUT_COLUMNS, "input" if prompts == "instruction" else ""}
    if unread := [quote(header) for column, header in table.headers.items() if column not in read]:
        intake.warn(table.name, f"these columns were not read: {', '.join(unread[:10])}.")
    intake.count("Tables of answers", row=len(rows), candidate=len(added))
    if intake.mapping.systems is None:
        if not all(side.systems for side in sides):
            intake.warn(table.name, "it names no systems, so they are named after the columns of answers.")
        _add_judgments(table, sides, pd.DataFrame.from_dict(names, orient="index"), intake)


def _add_candidate(
    candidate: CandidateRecord, messages: list[dict[str, Any]], is_plan: bool, chat: Conversation
) -> None:
    if is_plan:
        candidate.plan = as_text(messages[-1].get("content"))
    else:
        run = add_messages(chat, messages).to_run("")
        candidate.steps, candidate.calls = run.steps, run.calls or 0
    chat.intake.add_candidate(candidate, trial=candidate.attempt or "")


def _add_judgments(table: Table, sides: list[Side], names: pd.DataFrame, intake: Intake) -> None:
    """Add the table's judgments, if it has any, under the `names` of their scenarios and attempts."""
    pairs = Rewritten(table, intake.options)
    for ours, side in zip(("system_a", "system_b"), sides, strict=True):
        header = table.headers[side.systems or side.answers]
        if side.answers in _PREFERRED:
            pairs.set_column(
                ours,
                table.frame[side.systems].to_numpy() if side.systems else np.full(len(names), header, object),
                header,
            )
    if sides[0].answers in _PREFERRED:
        pairs.set_winners(np.zeros(len(names), int), table.headers[sides[0].answers])
    has_winner = "winner" in match_columns(pairs.table, pairs.options.columns)
    if has_winner or any(
        matches(table, intake.options) for matches in (is_one_hot, is_alpaca_eval, is_fastchat)
    ):
        pairs.drop_columns(
            [side.answers for side in sides]
            + [
                each
                for each in _PROMPTS
                if each in table.frame and not all(isinstance(cell, str) for cell in table.frame[each])
            ]
        )
        found, warnings = read_judgments(pairs.table, pairs.options)
        tied = {str(name): pd.Categorical(column[found.frame.index]) for name, column in names.items()}
        intake.reading.judgments.append(replace(found, frame=found.frame.assign(**tied)))
        intake.count("Judgments", judgment=len(found.frame))
        intake.reading.warnings += warnings
    else:
        intake.warn(
            table.name,
            "no column says who won, so no judgments were read. Name one with --column winner=HEADER.",
        )


def _messages(prompt: Any, answer: Any) -> list[dict[str, Any]]:
    """Join a prompt and an answer into messages. Each may be text, messages or a list of turns."""
    asked, answered = _turns(prompt, "user"), _turns(answer, "assistant")
    if any(message.get("role") == "user" for message in answered):
        return answered
    if len(answered) > 1 and {message.get("role") for message in asked} == {"user"}:
        return [message for turn in zip_longest(asked, answered) for message in turn if message]
    return asked + (answered or [{"role": "assistant", "content": ""}])


def _turns(cell: Any, role: str) -> list[dict[str, Any]]:
    """Parse a cell into messages. Plain text gets `role`."""
    if isinstance(cell, str) and _SPEAKER.match(cell):
        pieces = _SPEAKER.split(cell)
        cell = [
            {"from": who.lower(), "value": text} for who, text in zip(pieces[1::2], pieces[2::2], strict=True)
        ]
    parsed = parse_json_text(cell)
    listed = [parsed] if isinstance(parsed, dict) else as_list(parsed)
    if (
        listed
        and all("role" in each or "from" in each for each in dicts_in(listed))
        and len(dicts_in(listed)) == len(listed)
    ):
        roles = {"human": "user", "gpt": "assistant"}
        return [
            each
            if "role" in each
            else {"role": roles.get(as_text(each["from"]), each["from"]), "content": each.get("value")}
            for each in listed
        ]
    is_list_of_turns = listed and all(each is None or isinstance(each, str) for each in listed)
    return [
        {"role": role, "content": as_text(text)}
        for text in (listed if is_list_of_turns else [cell] if cell else [])
    ]


def _is_one_answer(messages: list[dict[str, Any]]) -> bool:
    """Whether the messages are one plain answer, to at most one plain prompt."""
    roles = [message.get("role") for message in messages if message.get("role") != "system"]
    is_plain = all(
        isinstance(message.get("content"), str) and not message.get("tool_calls") for message in messages
    )
    return is_plain and roles in (["user", "assistant"], ["assistant"])
