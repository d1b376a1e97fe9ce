"""Gaps grow with the square of the systems, so a large board's are kept in a file beside the findings."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from ratings.tables import abridged
from sidewise.reports.leaderboard import Leaderboard

Row = dict[str, Any]
Read = Callable[[str], bytes]
COMPARED = ("gaps", "head_to_head")
MOST_IN_FINDINGS = 1_000


def put_aside(board: Leaderboard, path: Path) -> Row:
    """A board for the findings. A large one has what the front page shows, and names a file with all."""
    if len(board.gaps) <= MOST_IN_FINDINGS:
        return board.to_dict()
    path.write_text(json.dumps({name: getattr(board, name) for name in COMPARED}), encoding="ascii")
    return abridged(board).to_dict() | {"comparisons": path.name}


def boards_of(findings: Row, name: str = "leaderboards") -> list[Leaderboard]:
    """The boards in a version's findings, without what was put aside."""
    return list(map(Leaderboard.from_dict, findings.get(name, [])))


def file_of(findings: Row, board: Leaderboard) -> str | None:
    """The name of the file in which a board's comparisons were put aside, if they were."""
    return next(each.get("comparisons") for each in findings["leaderboards"] if each["slice"] == board.slice)


def whole(findings: Row, board: Leaderboard, read: Read) -> Leaderboard:
    name = file_of(findings, board)
    return replace(board, **json.loads(read(name))) if name else board


def are_aside(findings: Row) -> bool:
    return any("comparisons" in board for board in findings.get("leaderboards", []))


def whole_findings(findings: Row, read: Read) -> Iterator[bytes]:
    """Write the findings as JSON, with what was put aside. That is not parsed, since any visitor can ask."""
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
