"""Write tool calls, screen actions and their output in one form, whichever scaffold made them."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sidewise.formats.values import Fields, as_number, as_text, paragraphs, parse_json_text

_WRITTEN_CALL = re.compile(r"([^(]+)\((\{.*\})\)")
_THINKING_TOOLS = frozenset({"think", "thinking", "sequentialthinking", "sequential_thinking"})
_THINKING_ARGUMENTS = frozenset(
    {"thought", "thoughts", "thinking", "reasoning", "reflection", "summary", "text", "content", "input"}
    | {"branchId", "security_risk"}
)
_SHELL_TOOLS = frozenset(
    {"bash", "bash_command", "execute_bash", "terminal", "shell", "shell_command", "run_shell_command"}
    | {"exec_command", "local_shell"}
)
_COMMAND_ARGUMENTS = ("command", "cmd", "keystrokes")
# How long a shell waits and how much it prints. Where and with what rights it runs is part of the action.
_SHELL_SETTINGS = frozenset(
    {
        "timeout",
        "timeout_ms",
        "duration",
        "yield_time_ms",
        "max_output_tokens",
        "max_output_length",
        "blocking",
    }
)

_FRAMES = tuple(
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"(?:<exception>(?P<lead>.*?)</exception>\s*)?+"
        r"<returncode>(?P<code>-?\d{1,9})</returncode>\s*<output>\n?(?P<text>.*)</output>\s*",
        r"<returncode>(?P<code>-?\d{1,9})</returncode>\n(?P<text>.*)",
        r"Exit code: (?P<code>-?\d{1,9})\nWall time: [^\n]*\n"
        r"(?:Total output lines: \d+\n)?Output:\n?(?P<text>.*)",
        r"(?:Command: [^\n]*\n)?(?:Chunk ID: \w+\n)?Wall time: [^\n]*\nProcess exited with code "
        r"(?P<code>-?\d{1,9})\n(?:Original token count: \d+\n)?Output:\n?(?P<text>.*)",
        r"(?:Chunk ID: \w+\n)?Wall time: [^\n]*\n(?P<lead>Process running with session ID \d+\n)"
        r"(?:Original token count: \d+\n)?Output:\n?(?P<text>.*)",
        r"(?:Script completed\n|(?P<lead>Script (?:failed|terminated|running with cell ID \w+)\n))"
        r"Wall time [^\n]*\nOutput:\n*(?P<text>.*)",
        r"Exit code (?P<code>-?\d{1,9})(?:\n|\Z)(?P<text>.*)",
        r"(?P<text>.*)\[Command finished with exit code (?P<code>-?\d{1,9})\]\s*",
        r"<tool_use_error>(?P<text>.*)</tool_use_error>",
        r"(?:OBSERVATION|EXECUTION RESULT of \[\w+\]):\n(?P<text>.*)",
        r"Observation: (?P<text>.*<response clipped>.*)",
        r"Your (?:last )?command ran successfully and did not produce any output\.(?P<text>.*)",
    )
)
_STOCK_LINE = re.compile(
    r"\n(?:New Terminal Output:|Current [Tt]erminal (?:state|Screen):|bash-\$"
    r"|\((?:Open file|Current directory): .*\)"
    r"|\[(?:Python interpreter|Current working directory): .*\]"
    r"|\[The command completed with exit code -?\d+\.\]"
    r"|Are you sure you want to mark the task as complete\?.*)\r?(?=\n|\Z)"
)
_CODEXS_METADATA = {"exit_code", "duration_seconds"}
_KEYS_OF_CUT_OUTPUT = {"output_head", "output_tail", "elided_chars", "warning"}
_COMPLETED = re.compile(r"\[The command completed with exit code (-?\d{1,9})\.\]")
_JSON_FRAME = re.compile(r'\{\s*"(?:output|returncode)":')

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


@dataclass(slots=True)
class Call:
    name: str
    arguments: Any = None
    id: str = ""


@dataclass(slots=True)
class WrittenCall:
    line: str = ""  # empty for a call that only thinks aloud
    reasoning: list[str] = field(default_factory=list)
    settings_left_out: int = 0


def format_call(name: str, arguments: Any) -> str:
    """Write a call as `name({"argument": ...})`, on one line."""
    written = json.dumps(_as_arguments(arguments), ensure_ascii=False, default=str)
    return f"{re.sub(r'[^A-Za-z0-9_.-]+', '_', name) if name.isascii() else name.strip()}({written})"


def read_calls(action: str) -> list[Call] | None:
    """Parse the calls that `format_call` wrote. Return None for any other action, such as code."""
    found = [_WRITTEN_CALL.fullmatch(line) for line in action.split("\n")]
    calls = [Call(each[1], parse_json_text(each[2])) for each in found if each]
    return calls if all(found) and all(isinstance(call.arguments, dict) for call in calls) else None


def count_calls(action: str) -> int:
    return len(read_calls(action) or ()) or bool(action.strip())


def write_call(call: Call) -> WrittenCall:
    """Write a call under its common name, and set apart its reasoning and its settings."""
    name, arguments = call.name or "tool", dict(_as_arguments(call.arguments))
    texts = {key: value for key, value in arguments.items() if isinstance(value, str)}
    if name.lower().rpartition("__")[2] in _THINKING_TOOLS and texts.keys() <= _THINKING_ARGUMENTS:
        return WrittenCall(reasoning=[text for key, text in texts.items() if key != "security_risk"])
    private, settings = ["thought", "reasoning"], {"security_risk"}
    key = next((key for key in _COMMAND_ARGUMENTS if key in arguments), "")
    if arguments.get("keystrokes") == "" and "duration" in arguments:  # how Terminus waits for output
        name, arguments = "wait", {"duration": arguments["duration"]}
    elif name.lower() in _SHELL_TOOLS and (command := _command_line(arguments.get(key))) is not None:
        del arguments[key]
        others = {each: value for each, value in arguments.items() if value not in (None, "", [], {})}
        name, arguments = "bash", {"command": command.removesuffix("\n"), **others}
        private += ["description", "summary"]
        settings |= _SHELL_SETTINGS
    elif name == "mark_task_complete":
        name = "finish"
    reasoning = [arguments.pop(each) for each in private if isinstance(arguments.get(each), str)]
    kept = {each: value for each, value in arguments.items() if each not in settings}
    return WrittenCall(format_call(name, kept), reasoning, len(arguments) - len(kept))


def _command_line(command: Any) -> str | None:
    """Return a shell command as one string, whether it came as text or as a list of words."""
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        is_script = len(command) == 3 and command[0].endswith("sh") and command[1] in ("-c", "-lc")
        return command[2] if is_script else shlex.join(command)
    return command if isinstance(command, str) else None


def _as_arguments(arguments: Any) -> dict[str, Any]:
    if isinstance(parsed := parse_json_text(arguments), dict):
        return parsed
    return {} if arguments in (None, "", []) else {"input": arguments}


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    failed: bool
    was_framed: bool


def read_output(framed: str, exit_code: object = None) -> Output:
    """Return the output without its framing, and whether it reports a failure."""
    text, code = framed, as_number(exit_code)
    if unwrapped := _from_json(text):
        text, code = unwrapped
    for frame in _FRAMES:
        if found := frame.fullmatch(text):
            groups = found.groupdict()
            text = paragraphs(groups["lead"], found["text"]) if groups.get("lead") else found["text"]
            code = as_number(groups.get("code")) if code is None else code
    if code is None and (completed := _COMPLETED.search(text)):
        code = as_number(completed[1])
    text = _STOCK_LINE.sub("", f"\n{text}").removeprefix("\n")
    says_so = text.startswith(("Error:", "ERROR:\n")) or framed.startswith("Script failed\n")
    failed = says_so if code is None else bool(code)
    return Output(paragraphs(text, f"Exit code {code:.0f}" if code else ""), failed, text != framed)


def _from_json(text: str) -> tuple[str, float | None] | None:
    """Unwrap the output and exit code from Codex's or mini-swe-agent's JSON, or return None."""
    wrapped = Fields(parse_json_text(text) if _JSON_FRAME.match(text) else None)
    keys = wrapped.keys() - {"returncode", "exception_info"}
    if wrapped.keys() == {"output", "metadata"} and wrapped.child("metadata").keys() == _CODEXS_METADATA:
        return wrapped.text("output"), wrapped.number("metadata.exit_code")
    if "returncode" not in wrapped or keys not in ({"output"}, _KEYS_OF_CUT_OUTPUT):
        return None
    if "elided_chars" in keys:
        wrapped["output"] = f"[{wrapped.text('elided_chars')} characters were not shown to the agent]"
    pieces = map(wrapped.text, ("output_head", "output", "output_tail", "exception_info"))
    return paragraphs(*pieces), wrapped.number("returncode")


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
