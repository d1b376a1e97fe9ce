"""Remove a scaffold's framing from a tool's output, and state its exit code one way for all agents."""

from __future__ import annotations

import re
from dataclasses import dataclass

from sidewise.formats.values import as_dict, as_number, as_text, dig, paragraphs, parse_json_text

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
_COMPLETED = re.compile(r"\[The command completed with exit code (-?\d{1,9})\.\]")
_JSON_FRAME = re.compile(r'\{\s*"(?:output|returncode)":')


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    failed: bool
    was_framed: bool


def read_output(framed: str, exit_code: object = None) -> Output:
    """Return the output without its framing, and whether it reports a failure."""
    text, code = framed, as_number(exit_code)
    if text.startswith("{") and (unwrapped := _from_json(text)):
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
    if not _JSON_FRAME.match(text):
        return None
    wrapped = as_dict(parse_json_text(text))
    if wrapped.keys() == {"output", "metadata"} and as_dict(wrapped["metadata"]).keys() == _CODEXS_METADATA:
        return as_text(wrapped["output"]), as_number(dig(wrapped, "metadata", "exit_code"))
    keys = wrapped.keys() - {"returncode", "exception_info"}
    if keys == {"output"}:
        pieces = [wrapped["output"]]
    elif keys == {"output_head", "output_tail", "elided_chars", "warning"}:
        gap = f"[{as_text(wrapped['elided_chars'])} characters were not shown to the agent]"
        pieces = [wrapped["output_head"], gap, wrapped["output_tail"]]
    else:
        return None
    if "returncode" not in wrapped:
        return None
    return paragraphs(*map(as_text, [*pieces, wrapped.get("exception_info")])), as_number(
        wrapped["returncode"]
    )
