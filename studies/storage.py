"""Files on disk: the folders of media and uploads, writing a file whole, and keeping space for SQLite.

In both, every failure is an OSError, and a missing file a FileNotFoundError.
"""

from __future__ import annotations

import errno
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from django.conf import settings
from django.core.files import File
from django.core.files.storage import FileSystemStorage, storages

from sidewise.errors import InputError

RESERVED_BYTES = 200 * 2**20
LEAST_FREE_BYTES = 2**20
_CHECK_EVERY_BYTES = 2**20

PREFIXES = ("import-", "converting-", "fetched-", "unpacking-")
ABANDONED_AFTER_SECONDS = 2 * 24 * 3600


PARTIAL = ".sidewise.part"


def check_room(needed: int = 0) -> None:
    """Raise if writing this much under SIDEWISE_HOME would take the disk's reserve."""
    if shutil.disk_usage(settings.SIDEWISE_HOME).free - needed < RESERVED_BYTES:
        cause = f"The disk is nearly full, and its last {RESERVED_BYTES // 2**20:,} MB are kept for judgments"
        raise OSError(errno.ENOSPC, cause)


def has_room_to_judge() -> bool:
    """Whether the disk has room for more judgments.

    SQLite can still change a row in place when it cannot grow, so trying a write would not show this.
    """
    return shutil.disk_usage(settings.SIDEWISE_HOME).free >= LEAST_FREE_BYTES


def check_room_for_upload(needed: int) -> None:
    """Raise if the next part of an upload would take the disk's reserve."""
    if _uploads_share_the_disk():
        check_room(needed)


def _uploads_share_the_disk() -> bool:
    return Path(tempfile.gettempdir()).stat().st_dev == settings.SIDEWISE_HOME.stat().st_dev


def largest_upload() -> int:
    """The largest upload that is allowed and fits, in bytes. The server and Django each hold a copy of it."""
    largest = int(settings.SIDEWISE_MAX_UPLOAD_MB) * 2**20
    if not _uploads_share_the_disk():
        return largest
    return min(largest, (shutil.disk_usage(settings.SIDEWISE_HOME).free - RESERVED_BYTES) // 2)


def keeping_reserve(file: IO[bytes]) -> IO[bytes]:
    """The same file, but on the disk of SIDEWISE_HOME a write fails before it would take the reserve."""
    shares_disk = os.fstat(file.fileno()).st_dev == settings.SIDEWISE_HOME.stat().st_dev
    return cast(IO[bytes], _CheckedFile(file)) if shares_disk else file


class _CheckedFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._allowed = file, 0

    def write(self, data: bytes) -> int:
        if len(data) > self._allowed:
            wanted = max(len(data), _CHECK_EVERY_BYTES)
            check_room(wanted)
            self._allowed = wanted
        self._allowed -= len(data)
        return self._file.write(data)

    def writelines(self, parts: Iterable[bytes]) -> None:
        for part in parts:
            self.write(part)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


class Folder(FileSystemStorage):
    def _save(self, name: str, content: File) -> str:
        """Write a file whole or not at all.

        Django would write in place, so a crash or a full disk would leave half a file.
        """
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        with replacing(target) as file:
            file.writelines(content.chunks())
        return name

    @contextmanager
    def on_disk(self, folder: str, names: Sequence[str]) -> Iterator[Path]:
        """A local folder that holds these files of `folder`, for code that needs paths."""
        for name in names:
            self.size(f"{folder}/{name}")
        yield Path(self.path(folder))


def store(name: str) -> Folder:
    """The storage for `media` or `uploads`: a folder, or a bucket with the same methods."""
    return cast(Folder, storages[name])


def delete_upload(key: str) -> None:
    uploads = store("uploads")
    with suppress(FileNotFoundError):
        for name in uploads.listdir(key)[1]:
            uploads.delete(f"{key}/{name}")
        uploads.delete(key)


def sweep() -> None:
    """Delete the scratch folders and partial files of killed processes."""
    remove_abandoned(settings.SIDEWISE_HOME)
    for path in settings.SIDEWISE_HOME.iterdir():
        with suppress(FileNotFoundError):  # its owner has just finished
            is_ours = (
                path.name.startswith(PREFIXES) and len(path.name.partition("-")[2]) == 8 and path.is_dir()
            )
            if is_ours and time.time() - path.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(path, ignore_errors=True)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` only once it is complete.

    Only its owner can read a `private` file.
    """
    partial = path.with_name(f"{path.name[:50]}.{secrets.token_hex(4)}{PARTIAL}")
    partial.touch(mode=0o600 if private else 0o666, exist_ok=False)
    try:
        with partial.open("wb") as file:
            _lock(file)
            yield keeping_reserve(file)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform != "win32":  # while it is still locked
                partial.replace(path)
                return
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def writing(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Open a path that the user gave for output, writing it whole.

    A device or a pipe is written directly, unless `private`.
    """
    try:
        is_special = path.exists() and not path.is_file()
        if is_special and private:
            raise InputError("is not an ordinary file", file=path)
        remove_abandoned(path.parent)
        with path.open("wb") if is_special else replacing(path, private=private) as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror})", file=path) from error


def remove_abandoned(folder: Path) -> None:
    """Delete the partial files that killed writers left. A live writer holds its file's lock."""
    for partial in folder.glob(f"*{PARTIAL}"):
        with suppress(OSError):
            with partial.open("rb") as file:
                status = partial.stat()
                is_abandoned = (status.st_size or time.time() - status.st_mtime > 60) and _lock(file)
            if is_abandoned:
                partial.unlink()


def _lock(file: IO[bytes]) -> bool:
    """Lock a file until it is closed. Windows needs no lock, since it deletes no file that is open."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True
