"""Split a patch into its files and lines, colour them, and prepare a candidate's result for its page."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from itertools import groupby
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String

_START = re.compile(r"\A\s*(?:diff --git |--- \S.*\n\+\+\+ |\*\*\* Begin Patch)")
_FENCED = re.compile(r"\s*```(?:diff|patch)?\n(.*\n)```\s*", re.DOTALL)
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_NAMED_FILE = re.compile(r"diff --git .* \"?b/(?P<git>.*?)\"?$|\*\*\* (?P<verb>\w+) File: (?P<path>.*)")
_SAID_BY_THE_HEADING = (
    *("diff --git ", "index ", "--- ", "+++ ", "new file mode 100644", "deleted file mode "),
    *("*** Begin Patch", "*** End Patch", "*** Add File", "*** Update File", "*** Delete File"),
)

_LONGEST_LINE = 300
_CLASSES = (
    (Comment, "c"),
    (String, "s"),
    (Number, "n"),
    (Keyword, "k"),
    (Operator.Word, "k"),
    (Name.Tag, "k"),
    (Name.Function, "f"),
    (Name.Class, "f"),
)


UNFOLDED_LINES = 200  # files that would pass this start folded
COLOURED_LINES = 2000


class PatchLine(NamedTuple):
    kind: str  # `ins`, `del`, `same`, `hunk`, `header`, or `note` for anything else
    text: str  # with its sign and its line break
    number: int | None = None  # in the new file or, if it was removed, in the old one


@dataclass(slots=True)
class PatchFile:
    path: str = ""
    change: str = ""  # `new` or `deleted`
    lines: list[PatchLine] = field(default_factory=list)


def split_lines(text: str) -> list[str]:
    """With their line breaks. `str.splitlines` would also break at a form feed, which no patch does."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def as_patch(text: str) -> str:
    """The patch that a whole text is, with or without a fence, or else nothing."""
    fenced = _FENCED.fullmatch(text)
    inner = fenced[1] if fenced and "\n```" not in fenced[1] else text
    return inner if _START.match(inner) else ""


def patch_lines(patch: str) -> list[tuple[str, str]]:
    """Each line with its line break, marked `ins`, `del` or not at all."""
    return [(line.kind if line.kind in ("ins", "del") else "", line.text) for line in _read_lines(patch)]


def patch_files(patch: str) -> list[PatchFile]:
    files = [PatchFile()]
    has_changes = False
    for line in _read_lines(patch):
        text = line.text.rstrip("\r\n") if line.kind == "header" else ""
        named = _NAMED_FILE.match(text[:2000])
        if (named and (files[-1].path or has_changes)) or (text.startswith("--- ") and has_changes):
            files.append(PatchFile())
            has_changes = False
        file = files[-1]
        file.lines.append(line)
        has_changes |= line.kind in ("hunk", "ins", "del")
        if named:
            file.path = named["git"] or named["path"] or ""
        elif text.startswith(("--- ", "+++ ")) and (path := text[4:].partition("\t")[0]) != "/dev/null":
            file.path = re.sub(r"\A[ab]/", "", path.strip('"'))
        if text.startswith(("new file", "--- /dev/null", "*** Add")):
            file.change = "new"
        elif text.startswith(("deleted file", "+++ /dev/null", "*** Delete")):
            file.change = "deleted"
    return files


def _read_lines(patch: str) -> Iterator[PatchLine]:
    old = new = 0
    left = 0  # of the hunk's lines, old and new together: inside it, `--- x` is a removed `-- x`
    for text in split_lines(patch):
        if hunk := _HUNK.match(text):
            old, new, left = int(hunk[1]), int(hunk[3]), int(hunk[2] or 1) + int(hunk[4] or 1)
            yield PatchLine("hunk", text)
        elif text.startswith("diff --git ") or (left <= 0 and text.startswith(_SAID_BY_THE_HEADING)):
            old = new = left = 0
            yield PatchLine("header", text)
        elif text[0] == "+":
            yield PatchLine("ins", text, new or None)
            new, left = new + bool(new), left - 1
        elif text[0] == "-":
            yield PatchLine("del", text, old or None)
            old, left = old + bool(old), left - 1
        elif text[0] in " \n":
            yield PatchLine("same", text, new if left > 0 else None)
            old, new, left = old + bool(old), new + bool(new), left - 2
        else:
            yield PatchLine("hunk" if text.startswith("@@") else "note", text)


def coloured(line: str, path: str) -> str:
    """As HTML. Each line is read alone, since a hunk may start in the middle of a string or a comment."""
    name = PurePosixPath(path)
    lexer = _lexer(f"any{name.suffix}" if name.suffix else name.name) if len(line) <= _LONGEST_LINE else None
    tokens = [(_class(kind), text) for _, kind, text in lexer.get_tokens_unprocessed(line)] if lexer else []
    if "".join(text for _, text in tokens) != line:
        return escape(line, quote=False)
    pieces = []
    for css_class, alike in groupby(tokens, key=lambda token: token[0]):
        html = escape("".join(text for _, text in alike), quote=False)
        pieces.append(f'<i class="{css_class}">{html}</i>' if css_class else html)
    return "".join(pieces)


@lru_cache(maxsize=256)
def _lexer(file_name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(file_name)
    return found() if found else None


@lru_cache(maxsize=256)
def _class(kind: tuple[str, ...]) -> str:
    return next((css_class for family, css_class in _CLASSES if kind[: len(family)] == family), "")


def prepare_result(words: Mapping[str, Any] | None, patch: str = "") -> dict[str, Any] | None:
    """From a plan or an answer, and a patch, which are masked already. Words that are a patch show as one."""
    if words and not patch and (patch := as_patch(words["text"])):
        words = None
    files = _prepare_files(patch) if patch.strip() else []
    return {"words": words, "files": files} if words or files else None


def _prepare_files(patch: str) -> list[dict[str, Any]]:
    files: list[dict[str, Any]] = []
    unfolded = passed = 0
    for file in patch_files(patch):
        kinds = [line.kind for line in file.lines]
        is_open = unfolded + len(kinds) <= UNFOLDED_LINES
        unfolded += len(kinds) if is_open else 0
        lines = [
            [line.kind, line.number, _html(line, file.path if position < COLOURED_LINES else "")]
            for position, line in enumerate(file.lines, start=passed)
        ]
        passed += len(lines)
        files.append(
            {
                "path": file.path,
                "change": file.change,
                "added": kinds.count("ins"),
                "removed": kinds.count("del"),
                "is_open": is_open,
                "lines": lines,
            }
        )
    files[0]["is_open"] |= not unfolded
    return files


def _html(line: PatchLine, path: str) -> str:
    if path and line.kind in ("ins", "del", "same"):
        return line.text[0] + coloured(line.text[1:], path)
    return escape(line.text, quote=False)
