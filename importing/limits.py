"""Refuse an import that is more than a study, or the disk, can hold."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from annotate.export import COLUMNS, score_columns
from annotate.models import Judgment
from importing.batches import NewJudgments, dimensions_of
from importing.contents import Incoming
from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.archives import open_archive
from sidewise.rubric import DEFAULT_DIMENSIONS
from sidewise.stats.scale import MAX_SYSTEMS
from studies.jobs import Progress
from studies.models import Study, System
from studies.storage import check_room

_OTHER_COLUMNS = len(COLUMNS) + 1  # with the mark of a simulated study
MAX_DIMENSIONS = (limits.MAX_COLUMNS - _OTHER_COLUMNS) // 2

_PACKED = (".zip", ".eval", ".xlsx")
_SPOOLED = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".traj", ".txt")


def check_import(study: Study, incoming: Sequence[Incoming], additions: Sequence[NewJudgments]) -> None:
    """Refuse an import that would take a study past its limits.

    `study` may be unsaved. One that is past a limit already may still take what does not add to it.
    """
    named = [(each.record.system, each.record.file) for each in incoming]
    for addition in additions:
        for side in ("system_a", "system_b"):
            named += [(system, addition.file.name) for system in addition.new[side].unique()]
    check_systems(study, named)
    if additions:
        _check_export(study, additions)


def check_systems(study: Study, named: Iterable[tuple[str, str | None]]) -> None:
    """Refuse too many systems, counting the withdrawn and excluded. Each name comes with its file."""
    systems = set(System.objects.filter(study=study.pk).values_list("name", flat=True))
    if not (new := {name: file for name, file in named if name not in systems}):
        return
    for side in ("system_a", "system_b"):
        systems.update(
            Judgment.objects.filter(study=study.pk).visible().values_list(side, flat=True).distinct()
        )
    files = [file for name, file in new.items() if name not in systems]
    if files and (total := len(systems) + len(files)) > MAX_SYSTEMS:
        raise InputError(
            f"the study would have {total:,} systems, and a leaderboard holds at most {MAX_SYSTEMS:,}. "
            "Check the systems' names, or use a second study",
            file=files[-1],
        )


def _check_export(study: Study, additions: Sequence[NewJudgments]) -> None:
    """Refuse judgments that would make the study's export too large to rate, and so to publish."""
    held = {each.key for each in DEFAULT_DIMENSIONS}  # which it gains if it is opened as it is
    held.update(each[2:] for each in (score_columns(study) if study.pk else ()))
    rows = Judgment.objects.filter(study=study.pk).counted().count()
    most_dimensions = max(len(held), MAX_DIMENSIONS)
    for addition in additions:
        held.update(dimensions_of(addition))
        rows += len(addition.new)
        sizes = (
            (len(held), most_dimensions, "dimensions"),
            (rows, limits.MAX_ROWS, "judgments"),
            (rows * (_OTHER_COLUMNS + 2 * len(held)), limits.MAX_CELLS, "cells of judgments and scores"),
        )
        for size, most, what in sizes:
            if size > most:
                raise InputError(
                    f"the study would have {size:,} {what}, and its export can be rated and published "
                    f"with at most {most:,}. Leave some out, or use a second study",
                    file=addition.file.name,
                )


def with_disk_checks(paths: Sequence[Path], progress: Progress) -> Progress:
    """Wrap `progress` so that it checks, between files, that the disk has room for the largest one."""
    unpacked = largest = 0
    for name, size, is_unpacked in _sizes(paths):
        unpacked += size if is_unpacked else 0
        largest = max(largest, size if name.lower().endswith(_SPOOLED) else 0)
    _check(unpacked + largest)

    def checked(activity: str, done: int, total: int) -> None:
        _check(largest)
        progress(activity, done, total)

    return checked


def _check(needed: int) -> None:
    try:
        check_room(needed)
    except OSError as error:
        raise InputError(f"{error.strerror}. Make room, or import fewer files at a time.") from error


def _sizes(paths: Sequence[Path]) -> Iterator[tuple[str, int, bool]]:
    for given in paths:
        inside = (Path(folder, name) for folder, _, names in os.walk(given) for name in names)
        for path in inside if given.is_dir() else [given]:
            if path is given or path.name.lower().endswith(_PACKED + _SPOOLED):
                with suppress(Exception):  # whatever is wrong with a file, its reader will say it better
                    if path.is_file() and (path is given or not path.is_symlink()):
                        yield path.name, path.stat().st_size, False
                        if path is given or path.name.lower().endswith(_PACKED):
                            yield from _members(path)


def _members(packed: Path | IO[bytes]) -> Iterator[tuple[str, int, bool]]:
    """List the files in a zip, and in the zips inside it. Past its limits, nothing will be unpacked."""
    with suppress(Exception), open_archive(packed, "", max_bytes=limits.MAX_UNPACKED_BYTES) as archive:  # type: ignore[arg-type]
        for member in archive.infolist():
            yield member.filename, member.file_size, True
            if isinstance(packed, Path) and member.filename.lower().endswith(_PACKED):
                with suppress(Exception), archive.open(member) as file:
                    yield from _members(file)
