"""What a candidate produced, as its page shows it."""

from __future__ import annotations

from collections.abc import Mapping
from html import escape
from typing import Any

from sidewise.display.patches import PatchLine, as_patch, patch_files
from sidewise.display.syntax import coloured

UNFOLDED_LINES = 200  # files that would pass this start folded
COLOURED_LINES = 2000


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
