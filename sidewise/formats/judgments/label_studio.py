"""Label Studio's exports: JSON, with a task to a row, and CSV or JSON-MIN, with an annotation to a row."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from sidewise.errors import InputError
from sidewise.formats.cells import normalise_header, quote
from sidewise.formats.judgments.columns import LABEL_STUDIO_TASK
from sidewise.formats.judgments.layouts import Rewritten
from sidewise.formats.records import ReadOptions
from sidewise.formats.tables.grids import Table, as_cell, check_size
from sidewise.formats.tables.typed_columns import Column

_SELECTED = re.compile(r"""\[?\{["']selected["']: ?["'](left|right|none)["']\}\]?""")
_ANSWER_KEYS = ("choices", "rating", "number", "text")


def is_flat(table: Table) -> bool:
    """Whether this is a CSV or JSON-MIN export, where the project names the verdict's column."""
    return {"annotation_id", "lead_time"} <= table.headers.keys()


def is_label_studio(table: Table, options: ReadOptions) -> bool:
    if is_flat(table):
        return bool(_pairwise_columns(table))
    if not {"data", "annotations"} <= table.headers.keys():
        return False
    results = [
        result
        for annotations in table.frame["annotations"]
        for annotation in _objects(annotations)
        for result in _objects(annotation.get("result"))
    ]
    # A choice of a, b or tie is how projects allow ties, which the Pairwise control does not.
    return any(
        result.get("type") == "pairwise" or _control(result) == _asked(options, "winner")
        for result in results
    )


def rewrite_label_studio(table: Table, options: ReadOptions) -> Rewritten:
    result = Rewritten(table, options)
    controls = [] if is_flat(table) else _flatten(result)
    pairwise = _pairwise_columns(result.table)
    for name in pairwise:
        column = Column(result.table, name, str)
        result.set_column(name, np.asarray(column.as_text(_side)), column.header)
    verdict = _asked(options, "winner" if "winner" in controls + pairwise or not pairwise else pairwise[0])
    if len(pairwise) > 1 and verdict != "winner" and "winner" not in options.columns:
        names = " or ".join(quote(result.table.headers[name]) for name in pairwise[:10])
        cause = f"it has several pairwise questions. Choose {names} with --column winner=NAME"
        raise InputError(cause, file=table.name)
    if verdict in result.table.frame:
        result.options = replace(options, columns={**options.columns, "winner": verdict})
        unanswered = [cell == "" for cell in result.table.frame[verdict]]
        result.leave_out(
            unanswered, "annotation", f"with no answer to {quote(result.table.headers[verdict])}"
        )
    if "seconds" not in result.table.headers:
        result.set_column("seconds", result.table.frame["lead_time"].to_numpy(), "lead_time")
    if "id" in result.table.frame:
        result.set_column(LABEL_STUDIO_TASK, result.table.frame["id"].to_numpy(), result.table.headers["id"])
    if verdict in pairwise:
        result.note("an export does not record which system was on the left. Check that it was system_a.")
    return result


def _flatten(result: Rewritten) -> list[str]:
    """Give each annotation a row, with its task's data. Return the columns that hold answers."""
    result.leave_out(
        [not _objects(cell) for cell in result.table.frame["annotations"]], "task", "with no annotation"
    )
    tasks = result.table.frame
    found = [(at, each) for at, cell in enumerate(tasks["annotations"]) for each in _objects(cell)]
    annotations = [annotation for _, annotation in found]
    result.take_rows([position for position, _ in found])
    data = [cell if isinstance(cell, dict) else {} for cell in result.table.frame["data"]]
    answers = [
        {str(answer.get("from_name")): _answer(answer) for answer in _objects(annotation.get("result"))}
        for annotation in annotations
    ]
    result.drop_columns([name for name in result.table.headers if name != "id"])
    for records in (data, list(map(_facts, annotations)), answers):
        headers = dict.fromkeys(header for record in records for header in record)
        check_size(len(records), len(headers), result.table.name)
        result.set_columns(
            {
                header: np.fromiter((as_cell(record.get(header)) for record in records), object)
                for header in headers
            }
        )
    result.leave_out([each.get("was_cancelled") for each in annotations], "annotation", "marked as skipped")
    return [normalise_header(name) for name in dict.fromkeys(name for each in answers for name in each)]


def _facts(annotation: dict[str, Any]) -> dict[str, Any]:
    """Return an annotation's annotator, time and duration."""
    person = annotation.get("completed_by")
    facts = {
        "annotator": person.get("id", person.get("email")) if isinstance(person, dict) else person,
        "created_at": annotation.get("created_at"),
    }
    given = {name: value for name, value in facts.items() if value is not None}
    return {**given, "lead_time": annotation.get("lead_time")}


def _answer(result: dict[str, Any]) -> Any:
    """Convert one control's answer to the form that flat exports use."""
    value = result.get("value")
    if isinstance(value, dict) and "selected" in value:
        return {"selected": value["selected"] or "none"}
    answer = next((value[key] for key in _ANSWER_KEYS if isinstance(value, dict) and key in value), None)
    return "; ".join(map(str, answer)) if isinstance(answer, list) else answer


def _pairwise_columns(table: Table) -> list[str]:
    firsts = {name: next((cell for cell in cells if cell), "") for name, cells in table.frame.items()}
    return [str(name) for name, first in firsts.items() if _SELECTED.fullmatch(str(first).strip())]


def _side(cell: str) -> str:
    """Reduce `{"selected": "left"}` to `left`."""
    selected = _SELECTED.fullmatch(cell.strip())
    return selected[1].replace("none", "") if selected else cell


def _asked(options: ReadOptions, default: str) -> str:
    """Return the name of the column or control that holds the winner."""
    return normalise_header(options.columns.get("winner", default))


def _control(result: dict[str, Any]) -> str:
    """Return the name of the control that gave an answer."""
    return normalise_header(str(result.get("from_name")))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list | np.ndarray) else []
