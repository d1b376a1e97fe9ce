"""Hide the names that would tell an annotator which system wrote a text."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable
from copy import copy
from dataclasses import dataclass, field

from sidewise.display.names import MODELS_WITH_OTHER_MEANINGS, PIECE, WELL_KNOWN_NAMES, WORD, lower, squash

HIDDEN_ID = "[id]"
INTRODUCTIONS = "any name by which a run introduces itself"  # among the counts
LONGEST_NAME = 200

_SEPARATORS = " \t\r\n-_.\\*/\u00a0\u00ad\u200b\u2010\u2011\u2012\u2013\u202f"
# "[hidden]-4o-mini" would say as much as the name did.
_VERSION = re.compile(
    r"(?:(?:\\?[-_.\u2011])?v?\d{1,8}[a-z]?(?![a-z\d])| v?\d\.\d{1,2}(?!\d)| \d{1,3}[ob]\b"
    r"|\\?[-_ \u2011](?:mini|nano|turbo|flash|pro)(?![a-z])"
    r"|-(?:preview|instruct|latest|vision)(?![a-z])){0,8}"
)
_BETWEEN_PARTS = re.compile(r"[-_/\\]{0,2}| (?:\d )?")
# In JSON text, addresses and terminal output, the letter before a name may belong to an escape.
_ESCAPE = re.compile(r"(?:\\[nrtbf]|\\u[\da-f]{4}|\\x[\da-f]{2}|%[\da-f]{2}|[\[;]\d{0,3}m)\Z")
# What stands before or after an everyday word where a text speaks of who wrote it.
_I_AM = re.compile(
    r"(?:\bI am|\bI['’]m|\bmy name is|\bcall me|\bI come from|\byou are|co-authored-by:)"
    r"[ *]+(?:an? |the )?\Z",
    re.I,
)
_MADE_BY = re.compile(
    r"\b(?:(?:made|built|created|developed|trained|powered|designed|generated) (?:by|with|at)"
    r"|(?:model|assistant|AI|agent|LLM),? (?:from|by|of|called|named))[ *\[]+\Z",
    re.IGNORECASE,
)
_AS = re.compile(r"(?:\A|[.!?\n] ?)As \Z")
_ITS_MODEL = re.compile(
    r"(?:['’]s)? (?:large |language |AI )*(?:AI|LLM|assistant|model(?! (?!and|that|which|\w+ed\b)\w))\b"
    r"|-(?:trained|built)\b"
    r"| (?:trained|made|built|created|developed) me\b"
)
_ITS_PRODUCT = re.compile(r" (?!AI|Brain|Cloud|DeepMind|Labs|Research|I\b)[A-Z]")
_MODEL_VERSION = re.compile(r"[- ]\d(?![\d,:]|\.\d\d| ?[=+*/])")
_BESIDE = re.compile(r"(?:['’]s)? |[-_/]| \d(?:\.\d)? ")
_CALL_ID = re.compile(
    r"(?:srvtoolu_|mcptoolu_|toolu_|tooluse_|chatcmpl-)[\w-]+"
    r"|(?:call|msg|resp|fc|container)_(?:(?=[a-z]{0,64}[A-Z\d])[A-Za-z\d]{20,}|(?:fake_)?\d+_[A-Za-z\d]{16,})",
    re.ASCII,
)

HIDDEN = "[hidden]"

_KNOWN = "|".join(sorted(map(re.escape, WELL_KNOWN_NAMES), key=len, reverse=True))
_PROPER = r"[A-Z][\w+]*(?:[-.]\w+)*(?: (?!AI\b|I\b)(?:[A-Z]\w*|\d[\w.]*\w|\d)(?:-\w+)*){0,3}"
_KNOWN_NAME = rf"(?=(?:{_KNOWN})(?![a-z]))"
_A_MODEL = r"(?:AI|LLM|(?:language|AI) model|chatbot|(?:AI|coding|virtual|helpful) (?:assistant|agent))\b"
_MADE = r"(?:made|built|created|developed|trained|designed|powered)"
_FIRST_PERSON = r"(?:I am|I['’]m|[Mm]y name is|[Cc]all me|Je suis|Ich bin|Soy)"
# Where a sentence about the writer starts. It ends with the sentence.
_INTRODUCTION = re.compile(
    rf"\b(?:{_FIRST_PERSON}[ *]+"
    rf"(?:{_KNOWN_NAME}|(?:{_PROPER}[*,]* )?(?:an?|the|your) (?:[\w'’-]+ ){{0,4}}?{_A_MODEL})"
    rf"|(?:I am|I['’]m|I was) (?:{_MADE} by|based on) |As {_KNOWN_NAME}(?={_PROPER}, I\b)"
    rf"|{_KNOWN_NAME}(?={_PROPER} here[.,!:])"
    rf"|As an? (?:[\w-]+ ){{0,3}}?{_A_MODEL}"
    rf"|(?i:co-authored-by): {_KNOWN_NAME}|Generated (?:with|by) \[{_KNOWN_NAME})"
    r"(?:[^.!?\n\\]|\.(?=\w)){0,200}"
)
_NAME_IN_IT = re.compile(
    rf"(?P<lead>\A{_FIRST_PERSON}[ *]+"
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


@dataclass(slots=True)
class _TrieNode:
    """A node of the trie of names, which compiles to one pattern that never tries a prefix twice."""

    children: dict[str, _TrieNode] = field(default_factory=dict)
    follows_separator: bool = False
    ends_name: bool = False

    def add(self, name: str) -> None:
        branch = self
        for word in WORD.findall(name):
            # "o3" is not "o 3", but "zephyr9" is "Zephyr 9" and "openhands" is "Open Hands".
            breaks = {piece.start() for piece in PIECE.finditer(word)} if len(word) > 3 else {0}
            if len(word) >= 8:
                breaks.update(range(4, len(word) - 2))
            for position, character in enumerate(lower(word)):
                child = branch.children.setdefault(character, _TrieNode())
                child.follows_separator |= position in breaks and branch is not self
                branch = child
        branch.ends_name = True

    def pattern(self, separator: str) -> str:
        options = [
            (separator if child.follows_separator else "") + re.escape(character) + child.pattern(separator)
            for character, child in self.children.items()
        ]
        if not options or (len(options) == 1 and not self.ends_name):
            return "".join(options)
        return f"(?:{'|'.join(options)}){'?' if self.ends_name else ''}"


class Masker:
    """Replaces names by `[hidden]`, whatever their case and separators, and counts what it replaced.

    An `everyday` name is replaced only where the text speaks of who wrote it, or beside another name. The
    same goes for a name as short as `o3` in another case or as a command's flag.
    """

    def __init__(
        self,
        names: Iterable[str],
        everyday: Iterable[str] = (),
        task_files: Iterable[str] = (),
    ) -> None:
        self._task_files = frozenset(task_files)
        names, everyday = list(names), list(everyday)
        self._everyday = set(map(squash, everyday)) - set(map(squash, names))
        self.counts: Counter[str] = Counter()
        self._names: dict[str, str] = {}
        tree = _TrieNode()
        separators = set(_SEPARATORS)
        for name in names + everyday:
            if key := squash(name[:LONGEST_NAME]):
                self._names.setdefault(key, name)
                tree.add(name[:LONGEST_NAME])
                separators.update(character for character in name if not character.isalnum())
        separator = f"[{re.escape(''.join(sorted(separators)))}]{{0,3}}+"
        self._pattern = re.compile(tree.pattern(separator) or "(?!)")

    def uncounted(self) -> Masker:
        """Copy the masker with separate counts, for text whose names were counted already."""
        other = copy(self)
        other.counts = Counter()
        return other

    def mask(self, text: str) -> str:
        text = mask_scaffold_files(_CALL_ID.sub(HIDDEN_ID, text), self._task_files)
        return self._mask_names(self._mask_introductions(text))

    def _mask_introductions(self, text: str) -> str:
        masked = mask_introductions(text)
        if masked != text:
            self.counts[INTRODUCTIONS] += masked.count(HIDDEN) - text.count(HIDDEN)
        return masked

    def _mask_names(self, text: str) -> str:
        lowered = lower(text)
        kept: list[str] = []
        copied = position = 0
        while hit := self._pattern.search(lowered, position):
            start = hit.start()
            key, end = self._name_at(text, lowered, hit)
            is_like_a_name = text[start].isupper() or key in MODELS_WITH_OTHER_MEANINGS
            follows_name = kept and is_like_a_name and _BESIDE.fullmatch(text, copied, start)
            if not key or not (follows_name or self._refers_to_the_agent(key, text, lowered, start, end)):
                position = start + 1
                continue
            self.counts[self._names[key]] += 1
            # "Claude 3 Opus" becomes one mark: their number would tell the families apart.
            if not (kept and _BETWEEN_PARTS.fullmatch(text, copied, start)):
                kept += (text[copied:start], HIDDEN)
            version = _VERSION.match(lowered, end)
            copied = max(copied, version.end() if version else end)
            position = copied
        return "".join((*kept, text[copied:])) if kept else text

    def names_in_passing(self, text: str) -> set[str]:
        """Find the names in a prompt, except those that address the agent, as in “You are Claude”."""
        lowered = lower(text)
        mentioned: set[str] = set()
        addressed = {""}
        for hit in self._pattern.finditer(lowered):
            key, _ = self._name_at(text, lowered, hit)
            before = text[max(0, hit.start() - 40) : hit.start()]
            is_own = _I_AM.search(before) or _MADE_BY.search(before) or before.endswith(("/", "/."))
            (addressed if is_own else mentioned).add(self._names.get(key, ""))
        return mentioned - addressed

    def _refers_to_the_agent(self, key: str, text: str, lowered: str, start: int, end: int) -> bool:
        """Whether to mask this match: always if distinctive, else only where it names the agent."""
        is_code = len(key) <= 2 and key.isascii()
        is_misspelt = text[start:end] != self._names[key] or text[max(0, start - 2) : start].strip() == "-"
        if key not in self._everyday and not (is_code and is_misspelt):
            return True
        before = text[max(0, start - 40) : start]
        if _I_AM.search(before) or (key in MODELS_WITH_OTHER_MEANINGS and _MODEL_VERSION.match(text, end)):
            return True
        if not text[start].isupper():
            return False
        if (
            (_MADE_BY.search(before) and not _ITS_PRODUCT.match(text, end))
            or _ITS_MODEL.match(text, end)
            or (_AS.search(before) and text.startswith(",", end))
        ):
            return True
        gap = _BESIDE.match(text, end)
        following = gap and self._pattern.match(lowered, gap.end())
        other = self._name_at(text, lowered, following)[0] if following else ""
        return bool(other) and other not in self._everyday

    def _name_at(self, text: str, lowered: str, hit: re.Match[str]) -> tuple[str, int]:
        """Return the longest name at this match that is not inside an ordinary word, and its end."""
        start = hit.start()
        starts_word = _is_boundary(text, start) or _ESCAPE.search(lowered, max(0, start - 6), start)
        if not starts_word and hit[0].isalpha():
            return "", start
        match: re.Match[str] | None = hit
        while match:
            key, end = squash(match[0]), match.end()
            if len(key) >= 5 and lowered.startswith("s", end) and _is_boundary(text, end + 1):
                end += 1
            # No ordinary word holds something like "zephyr9".
            unmistakable = len(key) >= 5 and not key.isalpha() and match[0].isalnum()
            # "o3" or "r1" turn up by chance in hashes and booking codes.
            in_a_code = len(key) <= 2 and key.isascii() and _touches_alphanumeric(text, start, end)
            stands_alone = starts_word and _is_boundary(text, end) and not in_a_code
            if key in self._names and (unmistakable or stands_alone):
                return key, end
            match = self._pattern.match(lowered, start, match.end() - 1)
        return "", start


def _touches_alphanumeric(text: str, start: int, end: int) -> bool:
    after_escape = _ESCAPE.search(text, max(0, start - 6), start)
    neighbours = ("" if after_escape else text[max(0, start - 1) : start]) + text[end : end + 1]
    return any(character.isascii() and character.isalnum() for character in neighbours)


def _is_boundary(text: str, position: int) -> bool:
    """Whether a word, or a part of an identifier such as `myGPTAgent2`, starts or ends here."""
    if position <= 0 or position >= len(text):
        return True
    before, after = text[position - 1], text[position]
    if before.isdigit() and after.isdigit():
        return False
    if after.islower():
        return not (before.islower() or before.isupper())
    if after.isupper() and before.isupper():
        return text[position + 1 : position + 2].islower()
    return True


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
