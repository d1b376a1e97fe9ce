"""Names and texts as a researcher types them."""

from __future__ import annotations

from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_CELL_CHARACTERS, MAX_NAME_CHARACTERS
from sidewise.formats.redaction import redact


def clean_name(name: str, what: str) -> str:
    name = trim(name)
    if not 1 <= len(name) <= MAX_NAME_CHARACTERS or storable(name) != name:
        raise InputError(f"{what} has 1 to {MAX_NAME_CHARACTERS} characters of text, unlike {quote(name)}.")
    return name


def clean_long_text(text: str, what: str) -> str:
    if len(text) > MAX_CELL_CHARACTERS:
        raise InputError(f"{what} has at most {MAX_CELL_CHARACTERS:,} characters.")
    return redact(storable(text))


def same_text(one: str, other: str) -> bool:
    """A browser sends every line's end as CR LF, whatever it was given."""
    return with_plain_line_ends(one) == with_plain_line_ends(other)


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
