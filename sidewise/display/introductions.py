"""Mask an agent's introduction of itself and its scaffold's files, whatever its system is called."""

from __future__ import annotations

import re
from collections.abc import Collection

from sidewise.display.names import WELL_KNOWN_NAMES

HIDDEN = "[hidden]"

_KNOWN = "|".join(sorted(map(re.escape, WELL_KNOWN_NAMES), key=len, reverse=True))
_PROPER = r"[A-Z][\w+]*(?:[-.]\w+)*(?: (?!AI\b|I\b)(?:[A-Z]\w*|\d[\w.]*\w|\d)(?:-\w+)*){0,3}"
_KNOWN_NAME = rf"(?=(?:{_KNOWN})(?![a-z]))"
_A_MODEL = r"(?:AI|LLM|(?:language|AI) model|chatbot|(?:AI|coding|virtual|helpful) (?:assistant|agent))\b"
_MADE = r"(?:made|built|created|developed|trained|designed|powered)"
_I_AM = r"(?:I am|I['’]m|[Mm]y name is|[Cc]all me|Je suis|Ich bin|Soy)"
# Where a sentence about the writer starts. It ends with the sentence.
_INTRODUCTION = re.compile(
    rf"\b(?:{_I_AM}[ *]+"
    rf"(?:{_KNOWN_NAME}|(?:{_PROPER}[*,]* )?(?:an?|the|your) (?:[\w'’-]+ ){{0,4}}?{_A_MODEL})"
    rf"|(?:I am|I['’]m|I was) (?:{_MADE} by|based on) |As {_KNOWN_NAME}(?={_PROPER}, I\b)"
    rf"|{_KNOWN_NAME}(?={_PROPER} here[.,!:])"
    rf"|As an? (?:[\w-]+ ){{0,3}}?{_A_MODEL}"
    rf"|(?i:co-authored-by): {_KNOWN_NAME}|Generated (?:with|by) \[{_KNOWN_NAME})"
    r"(?:[^.!?\n\\]|\.(?=\w)){0,200}"
)
_NAME_IN_IT = re.compile(
    rf"(?P<lead>\A{_I_AM}[ *]+"
    rf"|\b(?:{_MADE} (?:by|at)|based on|(?:model|assistant|AI) (?:from|by|called|named))[ *]+)"
    rf"[a-z]?{_PROPER}|(?<![A-Za-z]){_KNOWN_NAME}{_PROPER}|(?<=[/@])(?i:{_KNOWN})(?:-code)?\b"
)
_SIGNS = (
    "I am",
    "I'm",
    "I’m",
    "I was",
    "name is",
    "all me",
    "As ",
    "uthored-",
    "Generated ",
    " here",
    "Je suis",
    "Ich bin",
    "Soy ",
)

# Each scaffold reads its instructions from a file of its own, and keeps its state in a folder of its own.
_SCAFFOLDS_FILE = re.compile(
    r"(?:(?<![\w-])|(?<=\\[nt]))"
    r"(?:(?:CLAUDE|AGENTS?|GEMINI|QWEN|CRUSH|copilot-instructions)(?:\.local|\.override)?\.md"
    r"|\.(?:cursor|cline|windsurf)rules|\.(?:claude|codex|gemini|qwen|openhands|opencode|cline)(?![\w.(]))"
)
_SIGNS_OF_A_FILE = re.compile(r"\.(?:md|c[luo]|gemini|qwen|open|wind)")


def mask_introductions(text: str) -> str:
    """Hide the names in a sentence such as “I am Claude, made by Anthropic”."""
    if not any(sign in text for sign in _SIGNS):
        return text
    return _INTRODUCTION.sub(
        lambda sentence: _NAME_IN_IT.sub(lambda name: (name["lead"] or "") + HIDDEN, sentence[0]), text
    )


def scaffold_files_in(text: str) -> tuple[str, ...]:
    return tuple(sorted(set(_SCAFFOLDS_FILE.findall(text))))


def mask_scaffold_files(text: str, spared: Collection[str] = ()) -> str:
    """Give `CLAUDE.md` and `AGENTS.md` one name, and likewise `.claude` and `.codex`."""

    def masked(found: re.Match[str]) -> str:
        if found[0] in spared:
            return found[0]
        return f"{HIDDEN}.md" if found[0].endswith((".md", "rules")) else f".{HIDDEN}"

    return _SCAFFOLDS_FILE.sub(masked, text) if _SIGNS_OF_A_FILE.search(text) else text
