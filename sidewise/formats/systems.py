"""Tell systems apart by the settings that change their behaviour, and name them by what differs."""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sidewise.formats.credentials import find_in_settings, looks_random
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.values import as_dict, snake_case

Settings = Mapping[str, str]  # with the name that the files give under "system"

_OF_A_MODEL = re.compile(
    r"(?:reasoning_)?effort|reasoning_tokens|(?:max_)?thinking_(?:budget|level|tokens)|budget_tokens"
    r"|enable_thinking|verbosity|temperature|top_p|top_k"
)
_NOT_SETTINGS = re.compile(r"tools|messages|env|environment")
# Where a run is served, logged and cut off. Step limits have boards of their own.
_OPERATIONAL = re.compile(
    r"(?:^|_)(?:url|endpoint|host|port|region|keys?|secret|password|token|headers|env|seed"
    r"|timeout|retries|concurrent|connections|log|logs|debug|verbose|cache|cost|store|record|collect|trajectory"
    r"|info|turns|episodes|steps|iterations|limit)(?:_|$)|(?:^|_)(?:base|dir|path|id)$"
)
_BEHAVIOURAL = re.compile(r"prompt|template|config_(?:path|file)|(?:skills?|model|adapter)_(?:dir|path|id)")


def model_settings(config: Any) -> dict[str, str]:
    """The sampling and reasoning settings in a model's configuration, at any depth."""
    found: dict[str, str] = {}
    for key, value in as_dict(config).items():
        name = snake_case(key).rpartition(".")[2]
        if _OF_A_MODEL.fullmatch(name):
            found |= as_settings({"reasoning_effort" if name == "effort" else name: value})
        elif not _NOT_SETTINGS.fullmatch(name):
            found = model_settings(value) | found
    return found


def agent_settings(arguments: Any) -> dict[str, str]:
    """All the arguments that an agent was given, but for those that cannot change what it does."""
    found: dict[str, str] = {}
    for key, value in as_dict(arguments).items():
        if not _OPERATIONAL.search(snake_case(key)) or _BEHAVIOURAL.search(snake_case(key)):
            found |= agent_settings(value) if isinstance(value, dict) else as_settings({key: value})
    return found


def as_settings(values: Mapping[str, Any]) -> dict[str, str]:
    """Values as short text. They become part of a public name, so a long or random one is a digest."""
    texts = {}
    for key, value in values.items():
        is_secret = not isinstance(value, list) and any(find_in_settings(value, key))
        if value not in (None, "", [], {}) and not is_secret:
            text = value if type(value) is str else json.dumps(value)
            text = f"{value:g}" if type(value) is float else text
            is_short = re.fullmatch(r"[\w.+-]{1,30}", text, re.ASCII) and not looks_random(text)
            texts[re.sub(r"\W", "_", key, flags=re.ASCII)[:40]] = text if is_short else _digest(text)
    return texts


def name_systems(arriving: Iterable[Settings], held: Iterable[tuple[str, Settings]]) -> dict[str, str]:
    """Name each set of settings, by its `key_of`. A system that the study holds keeps its name."""
    names: dict[str, str] = {}
    variants: dict[str, dict[str, Settings]] = defaultdict(dict)
    for name, settings in [*held, *(("", each) for each in arriving)]:
        variants[settings["system"]][key_of(settings)] = settings
        if name:
            names.setdefault(key_of(settings), name)
    for alike in variants.values():
        keys = {key for settings in alike.values() for key in settings}
        differing = sorted(key for key in keys if len({each.get(key) for each in alike.values()}) > 1)
        names = {key: _name(settings, differing) for key, settings in alike.items()} | names
    return names


def key_of(settings: Settings) -> str:
    return json.dumps(settings, sort_keys=True)


def _name(settings: Settings, differing: list[str]) -> str:
    name = settings["system"]
    if "scaffold" in differing and "scaffold" in settings:
        name = f"{settings['scaffold']}/{name}"
        differing = [key for key in differing if key != "scaffold"]
    if differing:
        name += f" ({', '.join(key + '=' + settings.get(key, 'default') for key in differing)})"
    if len(name) > MAX_NAME_CHARACTERS:
        name = f"{settings['system'][: MAX_NAME_CHARACTERS - 20]} (settings={_digest(key_of(settings))})"
    return name


def _digest(text: str) -> str:
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:6]
