"""Read one file of an import, and find the files near it."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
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
    """Where files came from: a path that the user named, or an archive found under one."""

    folder: Path  # resolved
    label: str  # what messages call that folder
    boundary: Path | None  # nothing above it is looked at

    def name_of(self, path: str | Path) -> str:
        """Return the name that messages use for a path."""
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
    related: list[Path] = field(default_factory=list)  # other files that a mapping's paths have read
    warnings: Sequence[str] = ()  # about its encoding, known once it has been read

    @property
    def name(self) -> str:
        return self.origin.name_of(self.path)

    @cached_property
    def head(self) -> str:
        """The first 8 KB as ASCII, for spotting words in any encoding."""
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
        """The first JSON objects in the file, enough to recognise its format."""
        document = self.document
        return dicts_in(document[:_FIRST_ROWS] if isinstance(document, list) else [document])

    def _first_rows(self, may_have_noise: bool) -> list[Any]:
        """Parse the first lines as JSON Lines. With `may_have_noise`, skip lines that are not JSON."""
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
        """Parse the whole file as JSON, and raise if it is not."""
        return load_json(self.text(), self.name)

    def _lines(self) -> Iterator[tuple[int, str]]:
        """Yield the numbered lines that are not blank, without loading the whole file."""
        with self._open() as file:
            for row, line in enumerate(file, start=1):
                if not line.isspace():
                    yield row, line

    def records(self) -> Iterator[tuple[int | None, Any]]:
        """Yield each row number and record, from one JSON value, a list, or JSON Lines."""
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
        """Yield the rows of a log. Lines that are not JSON, and a last line cut short, come as text."""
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
        """List the file's folder and its parents that may be read, nearest first."""
        folders = list(self.path.parents)
        boundary = self.origin.boundary
        return folders if boundary is None else folders[: len(self.path.parts) - len(boundary.parts)]

    def companion(self, folder: Path, relative: str) -> Source | None:
        """Find a related file under `folder`. Return None if it is missing or a link leads outside."""
        try:
            path = find_inside(folder, relative)
        except InputError:
            return None
        return Source(path, self.origin) if path else None


def find_inside(folder: Path, relative: str) -> Path | None:
    """Resolve `relative` under `folder`. Return None if it is missing, and raise if it is outside."""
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
    """Split the sources into those that pass the test and the rest."""
    passed: list[Source] = []
    others: list[Source] = []
    for source in sources:
        (passed if test(source) else others).append(source)
        source.forget()
    return passed, others
