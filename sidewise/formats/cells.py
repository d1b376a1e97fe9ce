"""Parse and tidy the text of a table's cell."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.wording import printable

_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r\n])")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_STEP_LIMIT = re.compile(r"\+?(\d{1,9})(?:[.,]0{1,2}|\.0{4,})?(?:\s*steps?)?", re.IGNORECASE)
_SCIENTIFIC = re.compile(r"\+?\d{1,9}(?:[.,]\d{1,20})?e[+-]?\d{1,2}", re.IGNORECASE)
_MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null", "-", "–", "—"})


def trim(text: str) -> str:
    """Remove the spaces and invisible marks that pasting leaves around a name or a label."""
    return text.strip() if text.isascii() else text.translate(_INVISIBLE).strip()


def tidy_text(text: str) -> str:
    """Trim a long text and unify its line breaks. An indent stays, since Markdown gives it meaning."""
    return re.sub(r"\A\s*\n|\A[ \xa0](?=\S)", "", re.sub(r"\r\n?", "\n", text).rstrip())


def comparable(text: str) -> str:
    """Give a text the one form of accents and spaces by which it is known again, however it was saved."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


def normalise_header(header: str) -> str:
    return re.sub(r"[\s\-]+", "_", trim(header).lower())


def is_missing(text: str) -> bool:
    """Whether a cell of numbers or dates is empty or says NA. Not for names, since NA can be one."""
    return trim(text).lower() in _MISSING


def escape_cell(text: str) -> str:
    """Keep a spreadsheet from running text as a formula. `unescape_cell` undoes it exactly."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def parse_step_limit(text: str, *, file: str | None = None, row: int | None = None) -> int | None:
    """Read `15`, `15.0` or `1.5E+01`; an empty cell is None."""
    if is_missing(text):
        return None
    plain = trim(text)
    if _SCIENTIFIC.fullmatch(plain):
        plain = f"{float(plain.replace(',', '.')):.9f}"
    match = _STEP_LIMIT.fullmatch(plain)
    if not match or not 1 <= int(match[1]) <= limits.MAX_STEP_LIMIT:
        cause = f"the step limit {quote(text)} is not a whole number from 1 to {limits.MAX_STEP_LIMIT}"
        raise InputError(cause, file=file, row=row)
    return int(match[1])


def parse_tags(value: object) -> tuple[str, ...]:
    """Read a list, a list written out as text, or tags between semicolons (failing those, commas or bars)."""
    if isinstance(value, list | tuple):
        parts = [part for item in value if item is not None for part in str(item).split(";")]
    else:
        text = trim(str(value or ""))
        if text.startswith("[") and text.endswith("]"):
            try:
                return parse_tags(json.loads(text))
            except (ValueError, RecursionError):
                parts = [part.strip(" '\"") for part in text[1:-1].split(",")]
        else:
            parts = text.split(";") if ";" in text else re.split(r"[,|]", text)
    return tuple(dict.fromkeys(tag for tag in map(trim, parts) if tag))


def similar_name_warnings(names: Iterable[str], what: str) -> list[str]:
    """Warn of names that differ only in case or spacing. `what` is a plural, such as "systems"."""
    spellings = defaultdict(set)
    for name in names:
        spellings["".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip(".")].add(name)
    groups = sorted(sorted(group) for group in spellings.values() if len(group) > 1)
    warnings = [
        f"The {what} {' and '.join(map(quote, group))} differ only in {_difference(group)}, and were kept "
        "apart. If they are the same, spell them alike."
        for group in groups[:10]
    ]
    if len(groups) > 10:
        warnings.append(f"{len(groups) - 10:,} more sets of {what} differ only in case or spacing.")
    return warnings


def _difference(names: list[str]) -> str:
    """Say how similar names differ, for a warning."""
    return "a full stop" if len({name.rstrip(".") for name in names}) == 1 else "case or spacing"


def quote(text: object) -> str:
    """Show a value in a message: short, and without control characters."""
    shown = printable(str(text)[:81])
    return f"“{shown[:80]}…”" if len(shown) > 80 else f"“{shown}”"
