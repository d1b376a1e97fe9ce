"""Sort what an agent wrote into its reasoning, calls written as text, and its message.

Only what is surely one of the first two is taken out of the message. What merely quotes a tag stays.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.tags import find_blocks
from sidewise.formats.values import as_dict, as_text, dicts_in, paragraphs, parse_json_text

_PARAMETER = re.compile(r"<parameter=([^<>\s]+)>(.*?)(?:</parameter>|\Z)", re.DOTALL)
_XML_PLAN = re.compile(r"<(analysis|plan)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_XML_KEYSTROKES = re.compile(r"<keystrokes[^<>]*>(.*?)(?:</keystrokes>|\Z)", re.DOTALL)
_LABELLED_THOUGHT = re.compile(r"\A\s*thought:(.*?)(?=^(?:action:|final answer:|```)|\Z)", re.I | re.S | re.M)
_NEXT_LABEL = re.compile(r"^(?:action|final answer):", re.I | re.M)
_FENCE = re.compile(r"(^[ \t]*```.*?(?:\n[ \t]*```+[ \t]*$|\Z))", re.S | re.M)


@dataclass(slots=True)
class AgentText:
    message: str = ""
    reasoning: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    is_doubtful: bool = False  # its reasoning lacked an opening or a closing tag


def sort_text(text: str, *, has_calls: bool) -> AgentText:
    """With `has_calls` the turn's calls are known, so its text is not searched for them."""
    said = _without_tags(text, finds_calls=not has_calls)
    _take_terminus_plan(said, has_calls)
    _take_thought_from_json(said)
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
    said, kept, copied = AgentText(), [], 0
    for block in find_blocks(text, with_calls=finds_calls):
        if block.function:
            parameters = {key: value.strip("\n") for key, value in _PARAMETER.findall(block.inside)}
            said.calls.append(Call(block.function, parameters or block.inside.strip()))
        else:
            said.reasoning.append(block.inside)
        said.is_doubtful |= block.lacks_a_tag
        kept.append(text[copied : block.start])
        copied = block.end
    said.message = "".join([*kept, text[copied:]]).strip() if kept else text
    return said


def _take_thought_from_json(said: AgentText) -> None:
    """From `{"thought": …, "reply": …}`. What is left is a wrapper, which comes off when it is shown."""
    reply = as_dict(parse_json_text(said.message)) if said.message.startswith("{") else {}
    key = next((key for key in ("thought", "thinking", "reasoning") if isinstance(reply.get(key), str)), "")
    if key and len(reply) == 2:
        said.reasoning.append(reply.pop(key))
        said.message = as_text(reply)


def _take_terminus_plan(said: AgentText, has_calls: bool) -> None:
    text = said.message.strip()
    if has_calls and text.startswith("Analysis:") and "\nPlan:" in text:
        notes, commands, is_complete = [text], [], False
    elif '"analysis"' in text and '"commands"' in text:
        start, end = text.find("{"), text.rfind("}") + 1
        reply = as_dict(parse_json_text(text[start:end]))
        commands = [command.get("keystrokes") for command in dicts_in(reply.get("commands"))]
        is_plan = (
            {"analysis", "plan", "commands"}
            <= reply.keys()
            <= {"analysis", "plan", "commands", "task_complete"}
        )
        if (
            not is_plan
            or None in commands
            or (reply["commands"] and not commands)
            or text[end:].strip("`\n ")
        ):
            return
        notes = [text[:start].replace("```json", ""), as_text(reply["analysis"]), as_text(reply["plan"])]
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
