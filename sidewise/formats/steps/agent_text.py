"""Split an agent's text into reasoning, calls written as text, and its message.

Text is taken out of the message only if it is surely reasoning or a call. A quoted tag stays.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.parts import read_call
from sidewise.formats.values import Fields, as_text, paragraphs, parse_json_text

_REASONING = "think|thinking|reasoning|scratchpad|thought"
# Code is matched only to be passed over.
_TOKEN = re.compile(
    r"^[ \t]*(?P<fence>`{3,}+|~{3,}+)[^`\n]*$"
    r"|(?<!`)(?P<ticks>`{1,3}+)(?!`)[^\n]{1,500}?(?P=ticks)"
    r"|^>.*"
    rf"|<(?P<reasoning>(?i:{_REASONING}))(?:\s[^<>]{{0,200}})?(?<!/)>"
    r"|(?<=[\w.!?)\n])(?P<closer></think>)"
    r"|<function=(?P<function>[^<>\s]+)>|<(?P<json_call>tool_call)>(?=\s*\{)",
    re.MULTILINE,
)
_JSON_CALL = "<tool_call>"  # stands for the name of a call that is written as JSON
_AFTER_A_CALL = re.compile(r'\s*(?:</?tool_call>\s*)*(?:<function=|\{\s*"|\Z)')

_PARAMETER = re.compile(r"<parameter=([^<>\s]+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)
_XML_PLAN = re.compile(r"<(analysis|plan)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_XML_KEYSTROKES = re.compile(r"<keystrokes[^<>]*>(.*?)(?:</keystrokes>|\Z)", re.DOTALL)
_LABELLED_THOUGHT = re.compile(
    r"\A\s*thought:(.*?)(?=^(?:action:|final answer:|```|<code>)|\Z)", re.I | re.S | re.M
)
_TERMINUS_KEYS = {"analysis", "plan", "commands"}
_NEXT_LABEL = re.compile(r"^(?:action|final answer):", re.I | re.M)
_FENCE = re.compile(r"(^[ \t]*```.*?(?:\n[ \t]*```+[ \t]*$|\Z))", re.S | re.M)


@dataclass(frozen=True, slots=True)
class Block:
    start: int
    end: int
    inside: str
    function: str = ""  # empty for reasoning
    lacks_a_tag: bool = False  # so it may have been meant otherwise


def find_blocks(text: str, *, with_calls: bool) -> Iterator[Block]:
    """Yield the reasoning blocks and, if asked, the calls written as tags, skipping quoted ones."""
    position = 0
    # A tag that follows nothing but other blocks is no part of a sentence.
    free = len(text) - len(text.lstrip()) if not text.startswith("    ") else 0
    closers: dict[str, re.Match[str] | None] = {}  # the next of each name, so that no text is searched twice
    has_met_a_tag = False
    while token := _TOKEN.search(text, position):
        position, block = token.end(), None
        if token["fence"]:
            closing = re.compile(rf"^[ \t]*{token['fence']}+[ \t\r]*$", re.M).search(text, position)
            position = closing.end() if closing else len(text)
        elif token["closer"] and not has_met_a_tag:
            block = _block_before_closing_tag(text, token)
        elif token["reasoning"] or ((token["function"] or token["json_call"]) and with_calls):
            name = token["reasoning"] or token["json_call"] or "function"
            closing = closers.get(name)
            if name not in closers or (closing and closing.start() < position):
                closing = closers[name] = re.compile(rf"(?<![`*])</{name}\s*>").search(text, position)
            read = _reasoning if token["reasoning"] else _call
            block = read(text, token, closing, token.start() == free)
        has_met_a_tag |= bool(token["reasoning"] or token["closer"])
        if block:
            yield block
            position = block.end
            free = next((index for index in range(position, len(text)) if not text[index].isspace()), -1)


def _block_before_closing_tag(text: str, closer: re.Match[str]) -> Block | None:
    """Take the text before a lone `</think>` as reasoning, unless a sentence only quotes the tag."""
    before, after = text[: closer.start()], text[closer.end() :].lstrip()
    is_in_a_sentence = (
        before.rstrip().endswith(":") or after[:1].islower() or after.startswith((",", ".", ";"))
    )
    return None if is_in_a_sentence else Block(0, closer.end(), before, lacks_a_tag=True)


def _reasoning(text: str, opener: re.Match[str], closer: re.Match[str] | None, is_free: bool) -> Block | None:
    """Return the block that a reasoning tag opens, or None if the tag is only mentioned."""
    start, first = opener.span()
    if closer is None:  # a reply that was cut off while it thought is still private
        is_cut_off = is_free and text[first : first + 1] not in ("", *" ,.;:")
        return Block(start, len(text), text[first:], lacks_a_tag=True) if is_cut_off else None
    before = text[start - 1 : start]
    is_in_a_line = (before in ".!?" or (before == " " and text[max(0, start - 2)] not in " \n")) and (
        text[first].isalnum() and text[closer.start() - 1] != " "
    )
    if is_free or before == "\n" or is_in_a_line:
        return Block(start, closer.end(), text[first : closer.start()])
    return None


def _call(text: str, opener: re.Match[str], closer: re.Match[str] | None, is_free: bool) -> Block | None:
    """Return the call that a `<function=…>` tag opens, or None if words follow, so that it never ran."""
    start, first = opener.span()
    if closer is None:
        is_a_call = is_free or text.startswith("<parameter", first + 1)
        return Block(start, len(text), text[first:], opener["function"] or _JSON_CALL) if is_a_call else None
    if _AFTER_A_CALL.match(text, closer.end()):
        return Block(start, closer.end(), text[first : closer.start()], opener["function"] or _JSON_CALL)
    return None


@dataclass(slots=True)
class AgentText:
    message: str = ""
    reasoning: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    is_doubtful: bool = False  # its reasoning lacked an opening or a closing tag


def split_agent_text(text: str, *, has_calls: bool) -> AgentText:
    """Split one turn's text. With `has_calls` its calls are known, so none are looked for."""
    said = _without_tags(text, finds_calls=not has_calls)
    _extract_terminus_plan(said, has_calls)
    _extract_json_thought(said)
    if thought := _LABELLED_THOUGHT.match(said.message):
        rest = said.message[thought.end() :]
        if rest or has_calls or said.calls:
            more, said.message = split_rest_of_thought(rest, has_calls=has_calls or bool(said.calls))
            said.reasoning += [thought[1], more]
    return said


def split_rest_of_thought(rest: str, *, has_calls: bool) -> tuple[str, str]:
    """Split what follows a labelled thought's first paragraphs into more reasoning and the message.

    A thought often quotes code, so a fence does not end it. Where the turn made no call, any fence may have
    been its action, so only the words between the fences are reasoning.
    """
    if not rest.startswith("```"):
        return "", rest
    label = _NEXT_LABEL.search(rest)
    thought, message = (rest[: label.start()], rest[label.start() :]) if label else (rest, "")
    if has_calls:
        return thought, message
    pieces = _FENCE.split(thought)
    return paragraphs(*pieces[:-1:2]), paragraphs(*pieces[1::2], pieces[-1] + message)


def _without_tags(text: str, finds_calls: bool) -> AgentText:
    """Move tagged reasoning and calls out of the text."""
    said, kept, copied = AgentText(), [], 0
    for block in find_blocks(text, with_calls=finds_calls):
        if block.function == _JSON_CALL:
            said.calls.append(read_call(block.inside.strip()))
        elif block.function:
            parameters = {key: value.strip("\n") for key, value in _PARAMETER.findall(block.inside)}
            said.calls.append(Call(block.function, parameters or block.inside.strip()))
        else:
            said.reasoning.append(block.inside)
        said.is_doubtful |= block.lacks_a_tag
        kept.append(text[copied : block.start])
        copied = block.end
    said.message = "".join([*kept, text[copied:]]).strip() if kept else text
    return said


def _extract_json_thought(said: AgentText) -> None:
    """Move the thought out of a message such as `{"thought": …, "reply": …}`."""
    reply = Fields(parse_json_text(said.message) if said.message.startswith("{") else None)
    key = next((key for key in ("thought", "thinking", "reasoning") if isinstance(reply.get(key), str)), "")
    if key and len(reply) == 2:
        said.reasoning.append(reply.pop(key))
        said.message = as_text(reply)


def _extract_terminus_plan(said: AgentText, has_calls: bool) -> None:
    """Turn Terminus's analysis and plan into reasoning, and its commands into calls."""
    text = said.message.strip()
    if has_calls and text.startswith("Analysis:") and "\nPlan:" in text:
        notes, commands, is_complete = [text], [], False
    elif '"analysis"' in text and '"commands"' in text:
        start, end = text.find("{"), text.rfind("}") + 1
        reply = Fields(parse_json_text(text[start:end]))
        commands = [command.get("keystrokes") for command in reply.children("commands")]
        is_plan = reply.keys() - {"task_complete"} == _TERMINUS_KEYS and not text[end:].strip("`\n ")
        if not is_plan or None in commands or (reply["commands"] and not commands):
            return
        notes = [text[:start].replace("```json", ""), reply.text("analysis"), reply.text("plan")]
        is_complete = reply.get("task_complete") is True
    elif text.startswith(("<response>", "<analysis>")) and "<analysis>" in text and "<commands" in text:
        notes = [match[2] for match in _XML_PLAN.finditer(text)]
        commands, is_complete = _XML_KEYSTROKES.findall(text), "<task_complete>true" in text
    else:
        return
    said.message = ""
    said.reasoning += notes
    if not has_calls:
        said.calls += [Call("bash", {"command": as_text(command)}) for command in commands]
        if is_complete:
            said.calls.append(Call("finish"))
