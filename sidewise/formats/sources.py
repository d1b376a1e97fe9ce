"""One file of an import, and what may be reached from it."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, TextIO

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import quote
from sidewise.formats.decoding import as_text_file, encoding_warnings, load_json, open_file
from sidewise.formats.values import dicts_in
from sidewise.wording import encodable

JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".traj"})
MEDIA_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".mp4", ".webm", ".mov", ".mkv", ".avi")
_LOG_SUFFIXES = frozenset({".txt", ".log", ".out", ".jsonl", ".ndjson"})
_LOG_ROW = re.compile(r'^\{\s?(?:"type"|"id": ?"[\w-]+", ?"timestamp"):', re.MULTILINE)
_FIRST_ROWS = 100
_FIRST_CHARACTERS = 2_000_000
_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Origin:
    """A path that the user named, or an archive found under one."""

    folder: Path  # resolved
    label: str  # what messages call that folder
    boundary: Path | None  # nothing above it is looked at

    def name_of(self, path: str | Path) -> str:
        inside = str(path).removeprefix(f"{self.folder}{os.sep}")
        if inside == str(path):
            inside = os.path.relpath(path, self.folder)
        name = os.path.normpath(f"{self.label or '.'}/{inside}").replace(os.sep, "/")
        return encodable(name)


@dataclass
class Source:
    path: Path  # resolved
    origin: Origin
    explicit: bool = False  # named by the user, not met in a folder
    is_json_lines: bool = False  # known once `document` has been asked for
    warnings: Sequence[str] = ()  # about its encoding, known once it has been read

    @property
    def name(self) -> str:
        return self.origin.name_of(self.path)

    @cached_property
    def head(self) -> str:
        """The start of the file, good enough for spotting ASCII words in any encoding."""
        try:
            with self.path.open("rb") as file:
                return file.read(8192).replace(b"\0", b"").decode("ascii", "ignore")
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", file=self.name) from error

    @cached_property
    def document(self) -> Any:
        """The file's JSON (of JSON Lines, a list of the first rows), or None if it has none."""
        suffix = self.path.suffix.lower()
        is_log = suffix in _LOG_SUFFIXES and _LOG_ROW.search(self.head)
        is_json = (suffix in JSON_SUFFIXES or self.explicit) and self.head.lstrip().startswith(("{", "["))
        with suppress(InputError):
            if (is_json or is_log) and (rows := self._first_rows(may_have_noise=bool(is_log))):
                return rows if self.is_json_lines else rows[0]
            if is_json:
                return self.load()
        return None

    @property
    def first_records(self) -> list[dict[str, Any]]:
        """Enough of `records` to tell the format by."""
        document = self.document
        return dicts_in(document[:_FIRST_ROWS] if isinstance(document, list) else [document])

    def _first_rows(self, may_have_noise: bool) -> list[Any]:
        rows: list[Any] = []
        size = 0
        for count, (row, line) in enumerate(self._lines()):
            self.is_json_lines = count > 0
            if count >= _FIRST_ROWS or size > _FIRST_CHARACTERS:
                break
            size += len(line)
            try:
                rows.append(load_json(line, self.name, row=row))
            except InputError:
                if not (rows or may_have_noise):
                    break
        return rows

    def forget(self) -> None:
        """Drop what was cached, so that an import holds one file's content at a time."""
        for cached in ("head", "document"):
            self.__dict__.pop(cached, None)

    @contextmanager
    def _open(self) -> Iterator[TextIO]:
        check_run_size(self.path.stat().st_size, self.name)
        with open_file(self.path, self.name) as file, as_text_file(file, self.name, newline="\n") as text:
            self.warnings = encoding_warnings(text)
            yield text

    def text(self) -> str:
        with self._open() as text:
            return text.read()

    def load(self) -> Any:
        return load_json(self.text(), self.name)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Those that are not blank, one at a time, so that a large file is never held whole."""
        with self._open() as file:
            for row, line in enumerate(file, start=1):
                if not line.isspace():
                    yield row, line

    def records(self) -> Iterator[tuple[int | None, Any]]:
        """With their rows: a file holds one record, a list of them, or one on each line."""
        document = self.load() if self.document is None else self.document
        if self.is_json_lines:
            del document
            self.forget()
            for row, line in self._lines():
                record = load_json(line.rstrip(), self.name, row=row)
                del line  # it may be as large as a whole run
                yield row, record
        elif isinstance(document, list):
            yield from enumerate(document, start=1)
        else:
            yield None, document

    def log_rows(self) -> Iterator[Any]:
        """The rows of a log that was written as things happened.

        What else the program printed comes as text, and so does the half line left when it is killed.
        """
        if self.document is None or not self.is_json_lines:
            yield from (record for _, record in self.records())
            return
        for row, line in self._lines():
            try:
                yield load_json(line.rstrip(), self.name, row=row)
            except InputError:
                if line.startswith("{") and line.endswith("\n"):
                    raise
                yield line.rstrip()

    def folders_above(self) -> list[Path]:
        """The file's folder and those above it that may be looked in, nearest first."""
        folders = list(self.path.parents)
        boundary = self.origin.boundary
        return folders if boundary is None else folders[: len(self.path.parts) - len(boundary.parts)]

    def companion(self, folder: Path, relative: str) -> Source | None:
        """A file that belongs with this one, if it exists and no link leads out of `folder`."""
        try:
            path = find_inside(folder, relative)
        except InputError:
            return None
        return Source(path, self.origin) if path else None


def find_inside(folder: Path, relative: str) -> Path | None:
    """The file at `relative` in the resolved `folder`, or None if it is missing. Leaving is an error."""
    if _URL.match(relative):
        raise InputError(f"{quote(relative)} is an address, and nothing is ever downloaded")
    outside = f"{quote(relative)} is outside the file's folder"
    if PureWindowsPath(relative).anchor:
        raise InputError(f"{outside}. Use a relative path")
    try:
        path = folder / relative.replace("\\", "/")
        # Most are plain names, which one call settles; resolving costs one for each folder.
        if path.name == relative and stat.S_ISREG(path.lstat().st_mode):
            return path
        path = path.resolve()
        is_inside, exists = path.is_relative_to(folder), path.is_file()
    except (OSError, ValueError, RuntimeError):
        return None
    if not is_inside:
        raise InputError(outside)
    return path if exists else None


def check_run_size(size: int, name: str) -> None:
    if size > limits.MAX_RUN_FILE_BYTES:
        limit = limits.MAX_RUN_FILE_BYTES // 1024**2
        raise InputError(f"the file is larger than the limit of {limit:,} MB", file=name)


def partition(sources: Iterable[Source], test: Callable[[Source], bool]) -> tuple[list[Source], list[Source]]:
    """Those that pass and the others, holding one file's content at a time."""
    passed: list[Source] = []
    others: list[Source] = []
    for source in sources:
        (passed if test(source) else others).append(source)
        source.forget()
    return passed, others
