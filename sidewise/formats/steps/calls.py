"""Write tool calls in one form, whichever scaffold made them."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass, field
from typing import Any

from sidewise.formats.values import parse_json_text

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
    return (
        calls
        if len(calls) == len(found) and all(isinstance(call.arguments, dict) for call in calls)
        else None
    )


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
        others = {
            each: value
            for each, value in arguments.items()
            if value not in (None, "", [], {}) and each != key
        }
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
