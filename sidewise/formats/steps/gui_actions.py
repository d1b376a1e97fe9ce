"""Read computer-use actions into one form, with their reasoning set apart."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from sidewise.formats.steps.calls import format_call
from sidewise.formats.values import Fields, as_text, paragraphs

_SIGNALS = ("DONE", "FAIL", "WAIT")
_REASONING = ("raw_response", "reasoning", "thought")
_BOOKKEEPING = ("action_type", "action_space", "id", "call_id", *_REASONING)
_TAG_DEFINITION = re.compile(r"^(tag_\d+) ?= ?\((-?[\d.]+), ?(-?[\d.]+)\)[ \r]*$\n?", re.MULTILINE)
_TRIPLE_QUOTED = r"""'''(?:\\.|[^\\])*?(?:'''|\Z)|\"\"\"(?:\\.|[^\\])*?(?:\"\"\"|\Z)"""
# Strings are matched only so that a "#" inside one is not taken for a comment. Nor is one inside a word.
_TOKEN = re.compile(
    rf"""(?P<note>^(?:{_TRIPLE_QUOTED}))
    |(?P<string>{_TRIPLE_QUOTED}|'(?:\\.|[^'\\\n])*+'?|"(?:\\.|[^"\\\n])*+"?)
    |(?<![\w/$={{])\#(?P<comment>[^\n]*)
    |(?P<imports>\bimport\ (?:pyautogui|time)(?:,\ ?(?:pyautogui|time))*(?:;\ *|(?=[ \t\r]*(?:$|\#))))
    |\b(?P<tag>tag_\d+)\b(?:\[(?P<axis>[01])\])?
    |(?P<bracket>[()\[\]])""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_POINTING_CALL = re.compile(r'[\w.]+\(\{.*"(?:x|coordinate)": ')
_QWENS_TOOLS = ("computer_use(", "mobile_use(")
# Qwen2.5-VL counts the pixels of a resized image.
_QWEN_ON_A_GRID = re.compile(r"qwen-?(?:2-vl|3)", re.IGNORECASE)
_NOT_IN_PIXELS = re.compile(r"gemini|qwen|tars|doubao|glm|internvl", re.IGNORECASE)
_FENCE = re.compile(r"\A```(?:\w+\n)?(.*)```\Z", re.DOTALL)


def click_scale(model: str, actions: Sequence[str]) -> str:
    """Return the scale of a run's clicks where it depends on the model, or "" where the tool says it."""
    pointing = [action for action in actions if _POINTING_CALL.match(action)]
    if pointing and _QWEN_ON_A_GRID.search(model) and all(each.startswith(_QWENS_TOOLS) for each in pointing):
        return "1000"
    return "unknown" if pointing and _NOT_IN_PIXELS.search(model) else ""


def read_gui_action(action: Any, *, surely_code: bool = True) -> tuple[str, str]:
    """Return an action as code, a signal such as DONE, or a call, and the reasoning written with it."""
    if isinstance(action, list):
        parts = [read_gui_action(item, surely_code=surely_code) for item in action]
        return "\n".join(part[0] for part in parts), paragraphs(*(part[1] for part in parts))
    if isinstance(action, dict):
        return _read_object(Fields(action), surely_code)
    text = as_text(action).strip()
    return _split_code(text) if surely_code or "pyautogui." in text else (text, "")


def _read_object(action: Fields, surely_code: bool) -> tuple[str, str]:
    said, kind = paragraphs(*map(action.name, _REASONING)), action.name("action_type")
    if kind.upper() in _SIGNALS:
        return kind.upper(), said
    for code in map(action.name, ("command", "action", "code")):
        if "(" in code or code in _SIGNALS:
            code, comments = read_gui_action(code, surely_code=surely_code)
            return code, paragraphs(said, comments)
    if action.has_any("input", "arguments"):
        return format_call(action.name("name") or "computer", action.at("input", "arguments")), said
    arguments = action.child("parameters") or action.without(*_BOOKKEEPING)
    return format_call(kind.lower() or "computer", arguments), said


def _split_code(code: str) -> tuple[str, str]:
    """Split pyautogui code into the code and its comments, with numbered marks as coordinates."""
    code = _FENCE.sub(r"\1", code)
    tags = {name: (x, y) for name, x, y in _TAG_DEFINITION.findall(code)}
    remarks: list[str] = []
    depth = 0

    def rewrite(token: re.Match[str]) -> str:
        nonlocal depth
        if token["bracket"]:
            depth += 1 if token[0] in "([" else -1
        elif token["tag"] in tags:
            x, y = tags[token["tag"]]
            return f"({x}, {y})" if token["axis"] is None else (x, y)[int(token["axis"])]
        elif token["comment"] is not None or (token["note"] and depth <= 0):
            remarks.append((token["comment"] or token[0]).strip("#'\" \r\n"))
            return ""
        elif token["imports"]:
            return ""
        elif "\n" in token[0]:
            return token[0].replace("\n", "\1")  # keeps a string's own blank lines from being tidied
        return token[0]

    lines = _TOKEN.sub(rewrite, _TAG_DEFINITION.sub("", code).replace("\1", "")).split("\n")
    kept = "\n".join(line.rstrip() for line in lines if line.strip()).replace("\1", "\n")
    return _unwrap_points(kept) if tags else kept, "\n".join(filter(None, remarks))


def _unwrap_points(code: str) -> str:
    """Rewrite `click((675, 486))` as `click(675, 486)`, since the form would reveal the scaffold."""
    return re.sub(r"(?<=\w)\(\((-?[\d.]+, -?[\d.]+)\)(?=[,)])", r"(\1", code)
