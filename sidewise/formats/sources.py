"""Read one file of an import, and find the files near it."""

from __future__ import annotations

import base64
import hashlib
import os
import re
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, TextIO

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import quote
from sidewise.formats.decoding import as_text_file, load_json, open_file
from sidewise.formats.records import MediaFile
from sidewise.formats.redaction import Redactor
from sidewise.formats.report import Hidden, Report
from sidewise.formats.values import Fields, objects_in
from sidewise.wording import encodable

JSON_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".traj"})
MEDIA_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".mp4", ".webm", ".mov", ".mkv", ".avi")
_LOG_SUFFIXES = frozenset({".txt", ".log", ".out", ".jsonl", ".ndjson"})
_LOG_ROW = re.compile(r'^\{\s?(?:"type"|"id": ?"[\w-]+", ?"timestamp"):', re.MULTILINE)
_FIRST_ROWS = 100
_FIRST_CHARACTERS = 2_000_000
_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)
MISSING_SCREENSHOTS = "some screenshots are missing, so those steps have none."


class Workspace(Report):
    """What the files of one import share: its notes, its scratch folder and the credentials found so far."""

    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch = scratch.resolve()
        self.redactor = Redactor()
        self.used: set[str] = set()  # the paths that need no line in the report

    def new_scratch_folder(self) -> Path:
        self.scratch.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.scratch))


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
    """A file of an import, or one row of it. Notes and errors made through it say where they arose."""

    path: Path  # resolved
    origin: Origin
    workspace: Workspace
    row: int | None = None
    explicit: bool = False  # named by the user, not met in a folder
    is_json_lines: bool = False  # known once `document` has been asked for
    encoding: str = ""  # known once it has been read

    @property
    def name(self) -> str:
        return self.origin.name_of(self.path)

    def at(self, row: int | None) -> Source:
        return replace(self, row=row)

    def error(self, cause: str) -> InputError:
        return InputError(cause, file=self.name, row=self.row)

    def warn(self, problem: str) -> None:
        self.workspace.warn(self.name, problem)

    def hide(self, kind: Hidden, count: int = 1) -> None:
        self.workspace.hide(kind, count)

    def use(self) -> Source:
        """Mark the file as read, so that it is not reported as unknown."""
        self.workspace.used.add(str(self.path))
        return self

    @property
    def is_used(self) -> bool:
        return str(self.path) in self.workspace.used

    def leave_out(self, reason: str) -> None:
        self.workspace.leave_out(self.use().name, reason)

    @cached_property
    def head(self) -> str:
        """The first 8 KB as ASCII, for spotting words in any encoding."""
        with open_file(self.path, self.name) as file:
            return file.read(8192).replace(b"\0", b"").decode("ascii", "ignore")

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
    def fields(self) -> Fields:
        return Fields(self.document)

    @property
    def first_records(self) -> list[Fields]:
        """The first JSON objects in the file, enough to recognise its format."""
        document = self.document
        return objects_in(document[:_FIRST_ROWS] if isinstance(document, list) else [document])

    @property
    def first_record(self) -> Fields:
        return next(iter(self.first_records), Fields())

    def _first_rows(self, may_have_noise: bool) -> list[Any]:
        """Parse the first lines as JSON Lines. With `may_have_noise`, skip lines that are not JSON."""
        rows: list[Any] = []
        size = 0
        for count, (row, line) in enumerate(self.lines()):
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
        with (
            open_file(self.path, self.name, limits.MAX_RUN_FILE_BYTES) as file,
            as_text_file(file, self.name, newline="\n") as text,
        ):
            self.encoding = text.encoding
            yield text

    def text(self) -> str:
        with self._open() as text:
            return text.read()

    def load(self) -> Any:
        """Parse the whole file as JSON, and raise if it is not."""
        return load_json(self.text(), self.name)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield the numbered lines that are not blank, without loading the whole file."""
        with self._open() as file:
            for row, line in enumerate(file, start=1):
                if not line.isspace():
                    yield row, line

    def records(self) -> Iterator[tuple[Source, Any]]:
        """Yield each row and its record, from one JSON value, a list, or JSON Lines."""
        document = self.load() if self.document is None else self.document
        if self.is_json_lines:
            del document
            self.forget()
            for row, line in self.lines():
                record = load_json(line.rstrip(), self.name, row)
                del line  # it may be as large as a whole run
                yield self.at(row), record
        elif isinstance(document, list):
            yield from self.numbered(document)
        else:
            yield self, document

    def numbered(self, records: Iterable[Any]) -> Iterator[tuple[Source, Any]]:
        """Yield each record with the row that its position gives."""
        return ((self.at(row), record) for row, record in enumerate(records, start=1))

    def log_rows(self) -> Iterator[Any]:
        """Yield the rows of a log. Lines that are not JSON, and a last line cut short, come as text."""
        if self.document is None or not self.is_json_lines:
            yield from (record for _, record in self.records())
            return
        for row, line in self.lines():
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

    def named_folders_above(self) -> list[Path]:
        """List those without an upload's own folder, whose name nobody chose."""
        return [folder for folder in self.folders_above() if folder != self.origin.boundary]

    def find(self, relative: str, folder: Path | None = None) -> Source | None:
        """Find a file under `folder`, by default this file's. Return None if it is missing or outside."""
        try:
            path = find_inside(folder or self.path.parent, relative)
        except InputError:
            return None
        return Source(path, self.origin, self.workspace) if path else None

    def companion(self, relative: str, folder: Path | None = None) -> Source | None:
        """Find a file that belongs with this one, and mark it as read."""
        found = self.find(relative, folder)
        return found.use() if found else None

    def load_companion(self, relative: str, folder: Path | None = None) -> Fields:
        found = self.companion(relative, folder)
        return Fields(found.load() if found else None)

    def as_media(self) -> MediaFile:
        return MediaFile(self.use().path, self.name)

    def media(self, relative: str, folder: Path | None = None) -> MediaFile | None:
        """Find a media file, or None if it is missing. Raise if it is outside the folder."""
        try:
            path = find_inside(folder or self.path.parent, relative)
        except InputError as error:
            raise self.error(error.cause) from error
        return Source(path, self.origin, self.workspace).as_media() if path else None

    def inline_image(self, encoded: str) -> MediaFile | None:
        """Save a base64 image or data URI to the scratch folder. Warn and return None if it is neither."""
        payload = encoded.partition(",")[2] if encoded.startswith("data:") else encoded
        content = b""
        with suppress(ValueError):
            content = base64.b64decode("".join(payload.split()), validate=True)
        if not content:
            self.warn("an image is neither embedded nor a file of the import, so it is not shown.")
            return None
        path = self.workspace.scratch / "images" / hashlib.sha256(content).hexdigest()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return MediaFile(path, f"an image in {self.name}", is_embedded=True)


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


def partition(sources: Iterable[Source], test: Callable[[Source], bool]) -> tuple[list[Source], list[Source]]:
    """Split the sources into those that pass the test and the rest."""
    passed: list[Source] = []
    others: list[Source] = []
    for source in sources:
        (passed if test(source) else others).append(source)
        source.forget()
    return passed, others
