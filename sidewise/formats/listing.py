"""List every file under the paths of an import, unpacking archives on the way."""

from __future__ import annotations

import os
import re
import zipfile
from functools import partial
from pathlib import Path

from sidewise.errors import InputError
from sidewise.formats import archives, limits
from sidewise.formats.intake import Intake
from sidewise.formats.sources import Origin, Source
from sidewise.wording import encodable

# Other dot folders are read, since agents keep their logs there.
_CLUTTER = re.compile(
    r"__MACOSX|__pycache__|node_modules|Thumbs\.db|desktop\.ini|~\$.*"
    r"|\.(?:git|hg|svn|venv|tox|idea|vscode|Trash.*|\w*cache|ipynb_checkpoints)"
)
_WORKBOOK_MEMBER = "[Content_Types].xml"


class Listing:
    def __init__(self, intake: Intake, root: Path | None) -> None:
        self.files: dict[str, Origin] = {}  # by resolved path, so that a file reached twice is listed once
        self.explicit: set[str] = set()
        self._intake = intake
        self._root = root.resolve() if root else None
        self._archives: set[Path] = set()
        self._unpacked_bytes = 0

    def add(self, given: Path) -> None:
        """List the files at a path that the user gave."""
        try:
            path = given.resolve(strict=True)
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError("no such file or folder", file=given.name if self._root else given) from error
        if self._root and not path.is_relative_to(self._root):
            raise InputError("this lies outside the upload", file=given.name)
        if self._root:
            origin = Origin(self._root, "", self._root)
        else:
            origin = Origin(path, path.name, None) if path.is_dir() else Origin(path.parent, "", None)
        if path.is_dir():
            self._add_folder(path, path, origin, archive_depth=0)
        elif not path.is_file():
            raise InputError("this is neither a file nor a folder", file=origin.name_of(path))
        elif not self._add_archive(path, origin, archive_depth=1):
            self.files.setdefault(str(path), origin)
            self.explicit.add(str(path))

    def _add_folder(self, folder: Path, top: Path, origin: Origin, archive_depth: int) -> None:
        if len(folder.parts) - len(top.parts) > limits.MAX_FOLDER_DEPTH:
            cause = f"folders are nested more than {limits.MAX_FOLDER_DEPTH} deep"
            raise InputError(cause, file=origin.name_of(top))
        try:
            with os.scandir(folder) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", file=origin.name_of(folder)) from error
        for entry in entries:
            if _CLUTTER.fullmatch(entry.name) or (entry.name.startswith(".") and not entry.is_dir()):
                continue
            if entry.is_symlink():
                # What a link leads to inside the folder is listed under its own name.
                if not Path(os.path.realpath(entry.path)).is_relative_to(top):
                    self._intake.leave_out(origin.name_of(entry.path), "a link that leads outside the folder")
            elif entry.is_dir():
                if Path(entry.path) != self._intake.scratch:
                    self._add_folder(Path(entry.path), top, origin, archive_depth)
            elif entry.is_file():
                is_zip = entry.name.lower().endswith(".zip")
                if not (is_zip and self._add_archive(Path(entry.path), origin, archive_depth + 1)):
                    self.files.setdefault(entry.path, origin)
        if len(self.files) > limits.MAX_FILES:
            raise InputError(f"more than {limits.MAX_FILES:,} files", file=origin.name_of(top))

    def _add_archive(self, path: Path, origin: Origin, archive_depth: int) -> bool:
        """Unpack and list the file if it is a zip of other files. Return whether it was."""
        with self._intake.noting_bad_file(Source(path, origin, self._intake)):
            return self._unpack(path, origin, archive_depth)
        return True

    def _unpack(self, path: Path, origin: Origin, archive_depth: int) -> bool:
        if path in self._archives:
            return True
        suffix, name = path.suffix.lower(), origin.name_of(path)
        if suffix != ".zip" and (suffix in (".eval", ".xlsx") or not zipfile.is_zipfile(path)):
            return False
        with archives.open_archive(path, name) as archive:
            if _WORKBOOK_MEMBER in archive.namelist() or archives.is_inspect_log(archive):
                return False
            if archive_depth > limits.MAX_ARCHIVE_DEPTH:
                cause = f"archives are nested more than {limits.MAX_ARCHIVE_DEPTH} deep"
                raise InputError(cause, file=name)
            self._archives.add(path)
            unpacked = self._unpacked_bytes + archives.unpacked_size(archive)
            if unpacked > limits.MAX_UNPACKED_BYTES:
                limit = limits.MAX_UNPACKED_BYTES // 1024**3
                raise InputError(f"unpacked, this import would pass the limit of {limit} GB", file=name)
            self._unpacked_bytes = unpacked
            # Named after the archive, since a zip of a model's folder often carries the model's name.
            boundary = self._intake.new_scratch_folder()
            folder = boundary / (encodable(path.stem).strip(".") or "archive")
            folder.mkdir()
            links = archives.unpack(
                archive, name, folder, partial(self._intake.progress, f"Unpacking {name}")
            )
        for link in links:
            self._intake.leave_out(f"{name}/{link}", "a link inside an archive")
        self._add_folder(folder, folder, Origin(folder, name, boundary), archive_depth)
        return True
