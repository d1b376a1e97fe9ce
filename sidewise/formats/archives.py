"""Read zip archives within limits, and without letting them reach outside their folder."""

from __future__ import annotations

import errno
import math
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO

import zstandard

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import quote

_ZSTANDARD = 93  # zipfile reads this method only from Python 3.14
# zipfile puts no bound on what one block of bzip2 or LZMA expands to.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD)
_CHUNK = 1024**2
_DAMAGE = (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error)


@contextmanager
def _explaining_damage(name: str) -> Iterator[None]:
    """Report the errors of a damaged zip as bad input."""
    try:
        yield
    except InputError:
        raise
    except NotImplementedError as error:
        raise InputError(f"the archive cannot be unpacked ({error}). Zip it again", file=name) from error
    except (*_DAMAGE, EOFError, OSError, ValueError, OverflowError) as error:
        raise InputError(f"the archive is damaged or cut short ({error})", file=name) from error


def open_archive(
    file: Path | BinaryIO,
    name: str,
    *,
    max_bytes: float = math.inf,
    max_ratio: int | None = None,
    ratio_from: int | None = None,
    advice: str = "",
) -> zipfile.ZipFile:
    """Open a zip, and refuse one that is damaged, locked or too large.

    It may unpack to `max_bytes`, and once past `ratio_from` bytes to `max_ratio` times its size (by default,
    an import's limits). Declared sizes can be trusted, since no more than that is ever read. `advice` ends a
    refusal for size.
    """
    max_ratio = limits.MAX_COMPRESSION_RATIO if max_ratio is None else max_ratio
    ratio_from = limits.RATIO_APPLIES_FROM_BYTES if ratio_from is None else ratio_from
    with _explaining_damage(name):
        # Its true size, since members may overlap, and may claim any packed size.
        packed = file.stat().st_size if isinstance(file, Path) else file.seek(0, os.SEEK_END)
        archive = zipfile.ZipFile(file)
    members, size = archive.infolist(), unpacked_size(archive)
    if len(members) > limits.MAX_ARCHIVE_FILES:
        cause = f"holds more than {limits.MAX_ARCHIVE_FILES:,} files"
    elif size > max_bytes:
        cause = f"unpacks to more than {max_bytes // 1024**2:,} MB{advice}"
    elif size > max(ratio_from, packed * max_ratio):
        cause = f"unpacks to over {max_ratio:,} times its size{advice}"
    elif any(member.flag_bits & 1 for member in members):
        cause = "is protected by a password. Zip it again without one"
    elif any(member.compress_type not in _METHODS for member in members):
        cause = "is not packed with deflate or zstd. Zip it again"
    elif any(not 0 <= member.header_offset < packed for member in members):
        cause = "is damaged or cut short"
    else:
        return archive
    archive.close()
    raise InputError(f"the archive {cause}", file=name)


def is_inspect_log(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    has_samples = any(name.startswith("samples/") and "_epoch_" in name for name in names)
    return "_journal/start.json" in names or ("header.json" in names and has_samples)


def unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(member.file_size for member in archive.infolist())


def member_chunks(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Iterator[bytes]:
    """Yield the unpacked bytes of one file in a zip, a chunk at a time."""
    with _explaining_damage(name):
        if member.compress_type == _ZSTANDARD:
            yield from _zstandard_chunks(Path(str(archive.filename)), member)
        else:
            with archive.open(member) as content:
                yield from iter(lambda: content.read(_CHUNK), b"")


def _zstandard_chunks(path: Path, member: zipfile.ZipInfo) -> Iterator[bytes]:
    with path.open("rb") as file:
        file.seek(member.header_offset + 26)
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)  # past the name and the extra field
        content = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        left, checksum = member.file_size, 0
        while left and (chunk := content.read(min(left, _CHUNK))):
            left, checksum = left - len(chunk), zlib.crc32(chunk, checksum)
            yield chunk
    if left or checksum != member.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {member.filename}")


def unpack(
    archive: zipfile.ZipFile, name: str, folder: Path, progress: Callable[[int, int], None]
) -> list[str]:
    """Write the archive's files under `folder`. Skip links, and return their names."""
    links = []
    members = archive.infolist()
    for done, member in enumerate(members, start=1):
        inner = PurePosixPath(member.filename.replace("\\", "/"))
        if inner.is_absolute() or ".." in inner.parts or PureWindowsPath(member.filename).drive:
            raise InputError(f"{quote(member.filename)} points outside the archive", file=name)
        if len(inner.parent.parts) > limits.MAX_FOLDER_DEPTH:
            raise InputError(f"folders are nested more than {limits.MAX_FOLDER_DEPTH} deep", file=name)
        if stat.S_ISLNK(member.external_attr >> 16):
            links.append(str(inner))
        elif inner.parts and not member.filename.endswith(("/", "\\")):
            _write_member(archive, member, name, folder / inner)
        progress(done, len(members))
    return links


def _write_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.writelines(member_chunks(archive, member, name))
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise InputError("there is not enough disk space to unpack it", file=name) from error
        raise InputError(
            f"{quote(member.filename)} cannot be unpacked ({error.strerror})", file=name
        ) from error
