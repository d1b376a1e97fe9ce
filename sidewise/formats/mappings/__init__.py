"""Mappings: short YAML files that say where a format keeps each part of a run. They run no code.

Paths are JMESPath. `presets/` has the formats that are recognised with no flag.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import jmespath
import regex
import yaml
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.cells import quote
from sidewise.formats.sources import Source
from sidewise.formats.values import as_text, parse_json_text

RUN_PATHS = ("when", "runs", "task", "scenario", "system", "answer", "outcome", "messages", "steps")
STEP_PATHS = ("action", "element", "result", "reasoning", "message", "screenshot", "time")
_CHOICES = {"screenshot_is": ("before", "after"), "clicks": ("pixels", "fractions", "1000")}
_TEXTS = ("name", "scaffold", "files", "screenshots", "screenshot_folder", "video", *_CHOICES)
_COLLECTIONS: dict[str, tuple[Any, str]] = {
    "columns": (dict, "pairs such as {plan: answer}"),
    "systems": (list, "a list of columns"),
}
_KEYS = (*_TEXTS, *RUN_PATHS, *STEP_PATHS, *_COLLECTIONS)
_MOST_REPEATS = 100_000
_ANY: dict[str, Any] = {"types": []}
_TEXT = {"types": ["string"]}


@dataclass
class FormatMapping:
    paths: dict[str, Any] = field(default_factory=dict)  # compiled, by key
    name: str = "Mapped runs"
    scaffold: str = ""
    files: str = "*.json*"
    screenshots: str = ""  # a pattern for numbered files, beside the run's file
    screenshot_folder: str = ""
    screenshot_is: str = ""
    video: str = ""
    clicks: str = ""
    columns: dict[str, str] = field(default_factory=dict)  # of a table, as with --column
    systems: list[str] | None = None  # a table's columns that each hold one system's answers

    @property
    def reads_runs(self) -> bool:
        return bool(self.paths)

    @property
    def file_is_one_run(self) -> bool:
        """Whether the file is itself the list of steps or messages, as in `steps: "@"`."""
        path = self.paths.get("steps") or self.paths.get("messages")
        return "runs" not in self.paths and path is not None and path.expression.startswith(("@", "["))

    def matches(self, source: Source) -> bool:
        if not (self.reads_runs and PurePath(str(source.path).lower()).match(self.files.lower())):
            return False
        if "when" not in self.paths:
            return True
        first = source.document if self.file_is_one_run else source.first_record
        return bool(self.find("when", first, source))

    def find(self, key: str, value: Any, source: Source) -> Any:
        """Evaluate the path under `key` on a run or a step. Return None if the mapping has no such key."""
        if key not in self.paths:
            return None
        try:
            return self.paths[key].search(value, jmespath.Options(custom_functions=_Functions(source)))
        except InputError:  # of a file that the path reads
            raise
        except (ValueError, regex.error, TypeError, OverflowError, RecursionError) as error:
            raise source.error(f"the mapping’s “{key}” cannot be used here: {quote(error)}") from error
        except TimeoutError as error:  # without a file, so that the import stops here and tries no others
            raise InputError(
                f"A pattern in the mapping’s “{key}” takes over {limits.MAX_PATTERN_SECONDS} s on one text "
                f"of {source.name}. Simplify it: a repeat inside a repeat, as in (a+)+, is the usual cause."
            ) from error


class _Functions(Functions):
    """The functions that paths have besides JMESPath's own."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @signature(_ANY, _TEXT)
    def _func_match(self, text: Any, pattern: str) -> str | None:
        found = _compile(pattern).search(as_text(text), timeout=limits.MAX_PATTERN_SECONDS)
        return (found[1 if found.re.groups else 0] or "").strip() if found else None

    @signature(_ANY, _TEXT)
    def _func_remove(self, text: Any, pattern: str) -> Any:
        if not isinstance(text, str):
            return text
        return _compile(pattern).sub("", text, timeout=limits.MAX_PATTERN_SECONDS).strip()

    @signature(_TEXT)
    def _func_file(self, name: str) -> Any:
        file = self._source.companion(name)
        return parse_json_text(file.text().strip()) if file else None

    @signature()
    def _func_file_name(self) -> str:
        return self._source.path.stem

    @signature()
    def _func_folder(self) -> str:
        return self._folder(0)

    @signature()
    def _func_parent_folder(self) -> str:
        return self._folder(1)

    def _folder(self, level: int) -> str:
        folders = self._source.named_folders_above()
        return folders[level].name if level < len(folders) else ""


def _compile(pattern: str) -> Any:
    """Compile a pattern with the `regex` library, whose searches can time out as those of `re` cannot."""
    # It writes out every repeat that a count such as {500} demands, and compiling has no timeout.
    counts = [regex.sub(r"\D", "", each)[:9] for each in regex.findall(r"(?<=\{)[^,{}]*", pattern)]
    if math.prod(int(count or 1) or 1 for count in counts) > _MOST_REPEATS:
        raise regex.error(f"its counts in braces multiply to more than {_MOST_REPEATS:,}")
    return regex.compile(pattern, regex.DOTALL)


def parse_mapping(text: str) -> FormatMapping:
    """Parse and check a mapping's YAML."""
    mapping = FormatMapping()
    for key, value in _load_yaml(text).items():
        if key not in _KEYS:
            close = get_close_matches(key, _KEYS, 1)
            advice = f"Did you mean “{close[0]}”?" if close else f"The keys are {', '.join(_KEYS)}."
            raise InputError(f"The mapping has the unknown key {quote(key)}. {advice}")
        _check_value(key, value)
        if key not in (*RUN_PATHS, *STEP_PATHS):
            setattr(mapping, key, value)
            continue
        try:
            mapping.paths[key] = jmespath.compile(value.strip())
        except (JMESPathError, RecursionError) as error:
            raise InputError(f"The mapping’s “{key}” is not a JMESPath path. {error}") from error
    keys = mapping.paths.keys()
    reads_tables = not keys and (mapping.columns or mapping.systems is not None)
    if not (reads_tables or keys & {"messages", "action", "message", "answer"}):
        raise InputError(
            "A mapping needs “action”, “messages” or “answer”; for a table, “columns” or “systems”."
        )
    if "messages" in keys and keys & {"steps", *STEP_PATHS}:
        raise InputError(
            "A mapping has either “messages” or the keys of steps, such as “action”, and not both."
        )
    if (mapping.screenshots or "screenshot" in keys) and not mapping.screenshot_is:
        raise InputError(
            "The mapping needs “screenshot_is: before” or “after”, for when a picture was taken."
        )
    return mapping


@cache
def presets() -> list[FormatMapping]:
    files = sorted(Path(__file__).parent.glob("presets/*.yaml"))
    return [parse_mapping(file.read_text("utf-8")) for file in files]


def _load_yaml(text: str) -> dict[str, Any]:
    if len(text) > limits.MAX_MAPPING_CHARACTERS:
        raise InputError(f"A mapping may have at most {limits.MAX_MAPPING_CHARACTERS:,} characters.")
    try:
        loaded = yaml.load(text, yaml.BaseLoader)  # which makes only text, lists and dicts
    except (yaml.YAMLError, RecursionError) as error:
        line = f" in line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        advice = "Put double quotes around a value that starts with [, @ or *, or that holds “: ”."
        raise InputError(f"The mapping is not valid YAML{line}. {advice}") from error
    if not isinstance(loaded, dict):
        raise InputError("A mapping is lines of keys and values, such as “task: instruction”.")
    return loaded


def _check_value(key: str, value: Any) -> None:
    if key in _COLLECTIONS:
        kind, wanted = _COLLECTIONS[key]
        items = value.values() if isinstance(value, dict) else value
        is_valid = isinstance(value, kind) and all(isinstance(each, str) for each in items)
    elif key in _CHOICES:
        is_valid, wanted = value in _CHOICES[key], " or ".join(_CHOICES[key])
    else:
        is_valid = isinstance(value, str) and bool(value.strip(" ."))
        wanted = "text. Put double quotes around a path that starts with ["
    if not is_valid:
        raise InputError(f"The mapping’s “{key}” must be {wanted}.")
    if key in ("screenshots", "video") and (PurePath(value).anchor or ".." in value or "**" in value):
        raise InputError(
            f"The mapping’s “{key}” must be a pattern inside the run’s folder, such as images/*.png."
        )
