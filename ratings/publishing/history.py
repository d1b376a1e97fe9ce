"""Each system's ratings over a publication's versions, and what the latest changed."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from ratings.publishing.comparisons import boards_of
from ratings.publishing.models import Version
from sidewise.reports.grid import without_repeats
from sidewise.wording import count_of, list_of, slice_title

Row = dict[str, Any]
_KEPT = ("system", "rating", "low", "high", "rank_best", "rank_worst", "provisional", "pool")
_MOST_MOVES = 8


def entry(findings: Row, number: int | None, date: str) -> Row:
    """What later versions keep of one: its boards by step limit."""
    boards = [each for each in without_repeats(boards_of(findings)) if not each.exploratory]
    return {
        "number": number,
        "date": date,
        "judgments": findings.get("judgments", 0),
        "retired": [name for name, own in findings.get("details", {}).items() if own["retired"]],
        "boards": [
            {
                "title": slice_title(board.slice, pooled=board.pooled),
                "ratings": [
                    {key: value for key, value in row.items() if key in _KEPT}
                    | {"anchor": board.anchor_of(row)}
                    for row in board.ratings
                ],
            }
            for board in boards
        ],
    }


def before(version: Version) -> list[Row]:
    earlier = version.publication.versions.filter(status=Version.Status.PUBLISHED).order_by("number")
    rows = earlier.values_list("findings", "number", "published_at").iterator(chunk_size=1)
    return [entry(findings, number, f"{at:%Y-%m-%d}") for findings, number, at in rows]


def standing_before(version: Version) -> list[Row]:
    """The oldest first. One that has since been withdrawn is left out."""
    published = Version.objects.filter(publication=version.publication_id, status=Version.Status.PUBLISHED)
    numbers = set(published.values_list("number", flat=True))
    return [each for each in version.findings.get("history", []) if each["number"] in numbers]


def entries_of(version: Version) -> list[Row]:
    return [
        *standing_before(version),
        entry(version.findings, version.number, f"{version.published_at or version.created_at:%Y-%m-%d}"),
    ]


def of_system(entries: list[Row], system: str) -> list[Row]:
    return [
        row | {"title": board["title"], "number": each["number"], "date": each["date"]}
        for each in entries
        for board in each["boards"]
        for row in board["ratings"]
        if row["system"] == system
    ]


def changes(last: Row, now: Row) -> list[str]:
    earlier, later = (
        {row["system"] for board in each["boards"] for row in board["ratings"]} for each in (last, now)
    )
    added = now["judgments"] - last["judgments"]
    more = count_of(abs(added), "more judgment" if added > 0 else "fewer judgment")
    sentences = [f"This version has {more if added else 'as many judgments'}."]
    retired, was_retired = set(now["retired"]), set(last["retired"])
    for names, verb in (
        (later - earlier, "Joined"),
        (earlier - later, "Gone"),
        (retired - was_retired, "Retired"),
        ((was_retired - retired) & later, "Brought back"),
    ):
        if names:
            sentences.append(f"{verb}: {list_of(sorted(names), 12)}.")
    old = {board["title"]: board for board in last["boards"]}
    return sentences + [
        f"{board['title']}: {_moves(old[board['title']], board)}."
        for board in now["boards"]
        if board["title"] in old and board["ratings"]
    ]


def _moves(old: Row, new: Row) -> str:
    was, now = _on_scales(old), _on_scales(new)
    stayed = [system for system in now if system in was]
    moves = {system: now[system][0] - was[system][0] for system in stayed if now[system][1] == was[system][1]}
    if not moves:
        return "the scale has moved, so ratings cannot be compared with the last"
    moved = sorted(filter(moves.get, moves), key=lambda system: -abs(moves[system]))
    text = ", ".join(f"{system} {moves[system]:+}" for system in moved[:_MOST_MOVES]) or "no rating moved"
    if rest := moved[_MOST_MOVES:]:
        text += f", and {len(rest):,} more by at most {abs(moves[rest[0]])}"
    if others := [system for system in stayed if system not in moves]:
        text += f". The scale of {list_of(others)} has moved, so that cannot be compared with the last"
    return text


def _on_scales(board: Row) -> dict[str, tuple[int, Any]]:
    """Each rating as it is printed, and what it is measured from: its anchor, or else its pool's systems."""
    pools: dict[int, set[str]] = defaultdict(set)
    for row in board["ratings"]:
        pools[row["pool"]].add(row["system"])
    return {
        row["system"]: (round(row["rating"]), row["anchor"] or pools[row["pool"]]) for row in board["ratings"]
    }
