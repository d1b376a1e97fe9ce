"""Know converted media by its first bytes."""

from __future__ import annotations

from typing import IO

from studies.models import Media


def is_converted(kind: str, file: IO[bytes]) -> bool:
    """Whether it starts as an MP4 video or a WebP screenshot does. It is not decoded."""
    start = file.read(12)
    return start[4:8] == b"ftyp" if kind == Media.Kind.VIDEO else start[:4] + start[8:] == b"RIFFWEBP"
