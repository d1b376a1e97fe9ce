"""Turn a file's bytes into text, and text into JSON values."""

from __future__ import annotations

import io
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from sidewise.errors import InputError
from sidewise.formats import limits

# Windows-1252 cannot be told from other legacy encodings.
ENCODING_WARNINGS = {"cp1252": "not UTF-8, so it was read as Windows-1252. Check the accented letters."}
_SAMPLE_BYTES = 8 * 1024**2
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# Logs hold terminal codes, which chardet takes for signs of a legacy encoding or a binary file.
_CONTROLS_AS_SPACES = bytes.maketrans(bytes([*range(1, 32), 127]), b" " * 32)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ESCAPED_UNSTORABLE = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")


def check_file_size(size: int, max_bytes: float, name: str) -> None:
    if size > max_bytes:
        raise InputError(f"the file is larger than the limit of {max_bytes // 1024**2:,} MB", file=name)


@contextmanager
def open_file(path: Path, name: str, max_bytes: float = math.inf) -> Iterator[BinaryIO]:
    """Open a file for reading, and report as bad input one that is unreadable or too large."""
    try:
        check_file_size(path.stat().st_size, max_bytes, name)
        with path.open("rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", file=name) from error


@contextmanager
def as_text_file(file: BinaryIO, name: str, newline: str = "") -> Iterator[TextIO]:
    """Read an open file as text, in the encoding that chardet finds."""
    import chardet  # slow to import

    sample = file.read(_SAMPLE_BYTES).translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    encoding = "utf-8" if found["encoding"] in (None, "ascii") else found["encoding"]
    file.seek(0)
    try:
        yield io.TextIOWrapper(file, encoding, newline=newline)
    except UnicodeError as error:
        raise InputError("its text is damaged. Save the file as UTF-8", file=name) from error


def read_text(path: Path, name: str) -> str:
    with open_file(path, name, limits.MAX_TABLE_BYTES) as file, as_text_file(file, name) as text:
        return text.read()


def load_json(text: str, name: str, row: int | None = None, parse: Callable[[str], Any] = json.loads) -> Any:
    """Parse JSON with a limit on nesting, and replace characters that cannot be stored."""
    too_deep = f"the JSON is nested more than {limits.MAX_JSON_DEPTH} levels deep"
    try:
        value = parse(text)
    except json.JSONDecodeError as error:
        place = f"column {error.colno}" if row else f"line {error.lineno}, column {error.colno}"
        raise InputError(f"not valid JSON at {place}: {error.msg}", file=name, row=row) from error
    except RecursionError as error:
        raise InputError(too_deep, file=name, row=row) from error
    except ValueError as error:
        raise InputError("the JSON holds a number with too many digits", file=name, row=row) from error
    if text.count("[") + text.count("{") > limits.MAX_JSON_DEPTH and _is_too_deep(value):
        raise InputError(too_deep, file=name, row=row)
    return _storable(value) if _ESCAPED_UNSTORABLE.search(text) else value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, list | dict) else []
    for _ in range(limits.MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, list | dict)
        ]
    return bool(level)


def storable(text: str) -> str:
    """Replace NUL and half surrogate pairs, which JSON can spell and a database cannot store."""
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def _storable(value: Any) -> Any:
    if type(value) is str:
        return storable(value)
    if isinstance(value, list):
        return [_storable(item) for item in value]
    if isinstance(value, dict):
        return {_storable(key): _storable(item) for key, item in value.items()}
    return value
