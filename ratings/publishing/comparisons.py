"""Gaps grow with the square of the systems, so a large board's are kept in a file beside the findings."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ratings.models import COMPARED
from ratings.tables import shown_comparisons

Row = dict[str, Any]
Read = Callable[[str], bytes]
MOST_IN_FINDINGS = 1_000


def put_aside(board: Row, path: Path) -> Row:
    """A large board keeps what the front page shows, and the name of the file with everything."""
    if len(board["gaps"]) <= MOST_IN_FINDINGS:
        return board
    path.write_text(json.dumps({name: board[name] for name in COMPARED}), encoding="ascii")
    return board | shown_comparisons(board) | {"comparisons": path.name}


def whole(board: Row, read: Read) -> Row:
    return board | json.loads(read(board["comparisons"])) if "comparisons" in board else board


def are_aside(findings: Row) -> bool:
    return any("comparisons" in board for board in findings.get("leaderboards", []))


def whole_findings(findings: Row, read: Read) -> Iterator[bytes]:
    """As JSON. The files are spliced in unparsed, since any visitor can ask for this."""
    yield b'{"leaderboards": ['
    for position, board in enumerate(findings["leaderboards"]):
        yield b", " if position else b""
        if "comparisons" in board:
            yield _without(board, *COMPARED, "comparisons")[:-1] + b", " + read(board["comparisons"])[1:]
        else:
            yield _without(board)
    yield b"], " + _without(findings, "leaderboards")[1:]


def _without(values: Row, *names: str) -> bytes:
    return json.dumps({name: value for name, value in values.items() if name not in names}).encode()
