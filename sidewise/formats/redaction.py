"""Replace credentials, and the names of the people who made the runs, by numbered placeholders.

Texts are first scanned, and then redacted. So a key that one run read from `.env` is also replaced where
another run printed it alone. Within a run, the same value always has the same number.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from sidewise.content import Plan, Trajectory
from sidewise.formats.credentials import (
    Credential,
    find_credentials,
    find_in_output,
    find_in_settings,
    looks_random,
)
from sidewise.wording import count_of, list_of

RULES_VERSION = 1  # raise it when the rules find more, so that stored studies are redacted again
Kind = Literal["secret", "user"]
AnyContent = TypeVar("AnyContent", bound="Plan | Trajectory[Any]")

_STEP_TEXTS = ("message", "action", "observation", "reasoning")
_PLACEHOLDER = re.compile(r"\[(secret|user) (\d{1,6})\]")
_ESCAPE = re.compile(r"\\{1,8}([nrt\"'/])")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_AFTER_AN_ESCAPE = re.compile(r"(?:\\[nrt]|%[\dA-F]{2}|\s-p)\Z")
_PREFIX = 6

_HOME = re.compile(
    r"(?:/home/|/Users/|:\\{1,4}Users\\{1,4})(\w[\w.-]{1,40}\w(?: [A-Z]\w+(?=[/\\]))?)(?![\w.-]*[(<])"
)
_NOT_A_PATH = re.compile(
    r"(?<!/mnt/[a-z])(?<!/var)(?<!/data)(?<!/export)(?<!/nfs)(?<!/scratch)(?<!/mnt)(?<!\b[ab])(?<!-[IL])(?<=[\w.~}-])/"
)
# Accounts that machines and benchmarks come with, and what a web application has under /home.
_NOBODY_NAMES = """
    all admin
    administrator agent app appuser azureuser circleci codespace coder colab computeruse daytona debian
    default demo deploy dev developer docker ec2-user example foo git github guest home index jenkins jovyan
    linuxbrew me myuser name node nonroot oai openhands opendevin page playwright postgres public pwuser root
    runner runneradmin sandbox service shared someone swe-bench test testuser travis ubuntu user user1 user2
    username users vagrant vscode worker www www-data you yourname yourusername your_username settings
"""
_NOBODY = frozenset(_NOBODY_NAMES.split())
# Where an account's name means the account, since it may be an ordinary word too.
_BEFORE_AN_ACCOUNT = re.compile(
    r"(?:(?:home|Users)(?:[/-]|\\+|%2F)|(?:USER|USERNAME|LOGNAME)=[\"']?|~|id=\d+\("
    r"|[r-][w-][xtT-][@+.]? +\d+ +(?:\S+ +)?)\Z"
)
_GIT_IDENTITY = re.compile(
    r"(?:user\.(?:name|email)[ =]|GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL)=|Git user: "
    r"|\[user\]\s+(?:name|email) = (?P<first>[^\n]{3,80})\s+(?:name|email) = |\[user\]\s+(?:name|email) = )"
    r"(?:[\"'](?P<quoted>[^\"'\n]{3,80})[\"']|(?P<bare>[\w.+-]+@[\w.-]+|\w[\w .'-]{2,60}$|\w{3,40}))"
    r"|^(?: *|[^\n]{0,8}\t)(?:Author|Commit|Committer): +"
    r"(?P<name>\w[^<>\n]{2,60}?) <(?P<address>[^<>\s]+@[^<>\s]+)>",
    re.MULTILINE,
)
_ASKS_WHO = re.compile(r"whoami|git config(?: --\w+)* user\.(?:name|email)(?! +[^&;| ])")
_SIGNS_OF_GIT = ("user.", "GIT_", "Git user", "[user]", "Author:", "Commit")


@dataclass(slots=True)
class _Entry:
    kind: Kind
    identity: str  # what is numbered: the same for all the spellings of a value
    is_random: bool = False  # so it counts even inside a longer word
    only_after: set[str] | None = field(default_factory=set)  # None if it counts anywhere


class Redactor:
    """Everything that was found in the texts of one import, or of one study."""

    def __init__(self) -> None:
        self.replaced: Counter[Kind] = Counter()
        self._entries: dict[str, _Entry] = {}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # of the entries with each prefix
        self._pattern: re.Pattern[str] | None = None

    def __bool__(self) -> bool:
        return bool(self._entries)

    def scan(self, *texts: str) -> Redactor:
        for text in filter(None, texts):
            # Tool calls are JSON, and so is much of their output.
            plain = _ESCAPE.sub(lambda found: _ESCAPED.get(found[1], found[1]), text)
            self._add_credentials(find_credentials(plain))
            self._add_people(_people_in(plain))
            if "\\Users\\" in text:  # where `\tom` is no escape
                self._add_people(_people_in(text))
        return self

    def scan_settings(self, settings: Any) -> None:
        self._add_credentials(find_in_settings(settings))

    def scan_columns(self, cells: Mapping[str, str]) -> None:
        self.scan(*(f"{name}: {text}" for name, text in cells.items())).scan_settings(cells)

    def scan_content(self, content: Plan | Trajectory[Any]) -> None:
        self.scan(*_texts_of(content))
        for step in content.steps if isinstance(content, Trajectory) else ():
            if step.action and len(step.observation) < 600:
                self._add_credentials(find_in_output(step.action, step.observation))
                if _ASKS_WHO.search(step.action.replace('"}', " ;")) and not step.failed:
                    self._add_people(
                        re.findall(r"^\w[\w.+@'-]*(?: [A-Z][\w.'-]*){0,3}$", step.observation, re.M)
                    )

    def redact(self, text: str, prompt: str = "") -> str:
        return self._replace(text, self._numbers_after(prompt, [text]))

    def redact_content(self, content: AnyContent, prompt: str = "") -> AnyContent:
        """Numbers go on from those of the prompt, as it was before it was redacted or as it is stored."""
        numbers = self._numbers_after(prompt, _texts_of(content))
        changes: dict[str, Any]
        if isinstance(content, Plan):
            changes = {"plan": self._replace(content.plan, numbers)}
        else:
            steps = [
                replace(step, **{name: self._replace(getattr(step, name), numbers) for name in _STEP_TEXTS})  # type: ignore[arg-type]
                for step in content.steps
            ]
            patch, answer = self._replace(content.patch, numbers), self._replace(content.answer, numbers)
            changes = {"steps": steps, "patch": patch, "answer": answer}
        return replace(content, **changes)

    def redact_columns(self, cells: Mapping[str, str]) -> dict[str, str]:
        """A cell is redacted behind its header, which may be all that marks it as a credential."""
        return {
            name: self.redact(f"{name}: {text}").removeprefix(f"{name}: ") for name, text in cells.items()
        }

    def summary(self) -> str:
        """What was replaced so far, as the subject of a sentence. Empty if nothing was."""
        nouns: dict[Kind, str] = {"secret": "key or password", "user": "user name or address"}
        found = [
            f"a {noun} in {count_of(self.replaced[kind], 'place')}"
            for kind, noun in nouns.items()
            if self.replaced[kind]
        ]
        return list_of(found) if found else ""

    def _add_credentials(self, credentials: Iterable[Credential]) -> None:
        for value, before, part_of in credentials:
            is_random = not before and looks_random(value)
            self._add(
                value, _Entry("secret", part_of or value, is_random), _spellings(before) if before else None
            )

    def _add_people(self, names: Iterable[str]) -> None:
        for name in names:
            words = set(re.findall(r"[^\W\d_]+", name.lower()))
            if len(name) > 2 and name.lower() not in _NOBODY and not words <= _NOBODY | {"com", "your"}:
                self._add(name, _Entry("user", name), set() if name.isalpha() else None)

    def _add(self, value: str, entry: _Entry, only_after: set[str] | None) -> None:
        for spelling in _spellings(value):
            if spelling not in self._entries:
                self._entries[spelling], self._pattern = replace(entry, only_after=set()), None
                self._lengths[spelling[:_PREFIX]].add(len(spelling))
            known = self._entries[spelling]
            if entry.kind == "secret":  # which outranks an account of the same name
                known.kind = "secret"
            anywhere = known.only_after is None or only_after is None
            known.only_after = None if anywhere else (known.only_after or set()) | (only_after or set())

    def _numbers_after(self, prompt: str, texts: Iterable[str]) -> _Numbers:
        numbers = _Numbers()
        numbers.reserve(prompt)
        for _, _, entry in self._places(prompt):
            numbers.placeholder(entry)
        for text in texts:
            numbers.reserve(text)
        return numbers

    def _replace(self, text: str, numbers: _Numbers) -> str:
        pieces, copied = [], 0
        for start, end, entry in self._places(text):
            pieces += [text[copied:start], numbers.placeholder(entry)]
            self.replaced[entry.kind] += 1
            copied = end
        return "".join([*pieces, text[copied:]]) if pieces else text

    def _places(self, text: str) -> Iterator[tuple[int, int, _Entry]]:
        if not (self._entries and text):
            return
        self._pattern = self._pattern or re.compile(_any_of(sorted(self._lengths)))
        position = 0
        while found := self._pattern.search(text, position):
            start, position = found.start(), found.start() + 1
            lengths = {
                n for size in range(2, len(found[0]) + 1) for n in self._lengths.get(found[0][:size], ())
            }
            for length in sorted(lengths, reverse=True):
                value = text[start : start + length]
                if (entry := self._entries.get(value)) and _counts_here(
                    entry, text, start, start + len(value)
                ):
                    position = start + len(value)
                    yield start, position, entry
                    break


class _Numbers:
    """The placeholders of one run."""

    def __init__(self) -> None:
        self._last: Counter[str] = Counter()
        self._given: dict[str, str] = {}

    def reserve(self, text: str) -> None:
        """Leave out the numbers that a text has already."""
        for kind, number in _PLACEHOLDER.findall(text):
            self._last[kind] = max(self._last[kind], int(number))

    def placeholder(self, entry: _Entry) -> str:
        if entry.identity not in self._given:
            self._last[entry.kind] += 1
            self._given[entry.identity] = f"[{entry.kind} {self._last[entry.kind]}]"
        return self._given[entry.identity]


def redact(text: str) -> str:
    """Redact a text that stands alone."""
    return Redactor().scan(text).redact(text)


def redact_name(name: str) -> str:
    """Redact a name that may be a whole prompt. Names that differed still differ."""
    redacted = redact(name)
    return name if redacted == name else f"{redacted} {hashlib.sha256(ascii(name).encode()).hexdigest()[:6]}"


def _texts_of(content: Plan | Trajectory[Any]) -> list[str]:
    if isinstance(content, Plan):
        return [content.plan]
    steps = [getattr(step, name) for step in content.steps for name in _STEP_TEXTS]
    return [*steps, content.patch, content.answer]


def _people_in(text: str) -> Iterator[str]:
    if "/home/" in text or "Users" in text:
        for found in _HOME.finditer(text):
            is_a_file = re.search(r"\.(?:html?|[jt]sx?|py|css|md|php|vue|txt|json|png)$", found[1])
            if not (is_a_file or found[1].isdigit() or _NOT_A_PATH.match(text, found.start())):
                yield found[1]
    if any(sign in text for sign in _SIGNS_OF_GIT):
        for found in _GIT_IDENTITY.finditer(text):
            is_code = found["bare"] and found[0].startswith("user.") and not _is_a_git_setting(text, found)
            if not is_code:
                yield from (name.strip() for name in found.groups() if name)


def _is_a_git_setting(text: str, found: re.Match[str]) -> bool:
    """`user.name` is also an attribute in many programs. Git lists it first on a line, with no spaces."""
    line = text[max(0, found.start() - 80) : found.start()].rpartition("\n")[2]
    return "git " in line or ("=" in found[0] and (not line or line.endswith("\t")))


def _spellings(value: str) -> set[str]:
    """A value as it is, inside JSON, inside JSON twice, and inside an address."""
    once = {json.dumps(value, ensure_ascii=False)[1:-1], json.dumps(value)[1:-1]}
    twice = {json.dumps(each, ensure_ascii=False)[1:-1] for each in once}
    return {value, *once, *twice, value.replace("/", "\\/"), quote(value, safe="", errors="replace")}


def _counts_here(entry: _Entry, text: str, start: int, end: int) -> bool:
    if entry.is_random:
        return True
    before, after = text[max(0, start - 200) : start], text[end : end + 2]
    if after[:1].isalnum() or (before[-1:].isalnum() and not _AFTER_AN_ESCAPE.search(before[-3:])):
        return False
    if entry.only_after is None or before.endswith(tuple(entry.only_after)):
        return True
    is_alone = len(text) < 600 and text[start:end] in text.split("\n")  # as `whoami` prints it
    is_quoted_to_git = re.search(r"(?:name[ =]+|NAME=|Author: +|Git user: )\\?[\"']?\Z", before[-20:])
    is_an_account = (
        is_alone or is_quoted_to_git or re.match(r"@\w", after) or _BEFORE_AN_ACCOUNT.search(before[-60:])
    )
    return entry.kind == "user" and bool(is_an_account)


def _any_of(words: list[str]) -> str:
    """A pattern for the longest of these sorted words. As a tree, it is as fast for thousands as for ten."""
    branches = [
        re.escape(first) + _any_of([word[1:] for word in group])
        for first, group in groupby(filter(None, words), key=lambda word: word[0])
    ]
    return f"(?:{'|'.join(branches)}){'?' if '' in words else ''}" if branches else ""
