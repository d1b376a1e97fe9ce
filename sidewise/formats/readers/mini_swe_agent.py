"""Read mini-swe-agent's runs. Version 1 writes each command in a fence, and version 2 makes calls."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    as_step_limit,
    as_text,
    dicts_in,
    dig,
    first_name,
    paragraphs,
    tokens_in,
)
from sidewise.wording import spell_out

NAME = "mini-swe-agent runs"
_AT_A_LIMIT = ("LimitsExceeded", "TimeExceeded", "RepeatedFormatError", "ContextWindowExceededError")

_COMMAND = re.compile(
    r"```(?:bash|mswea_bash_command)[^\S\n]*\n(.*?)(?:\n```|(?P<cut>\Z))|<(\w*bash\w*)>(.*?)(?:</\3>|(?P<open>\Z))",
    re.S,
)
_REJECTION = "Please always provide EXACTLY ONE action"
_TIMED_OUT = re.compile(r"The last command <command>.*</command> timed out", re.S)
# Version 1 does not mark what a person typed, so it is known by the words that are put before it.
_FROM_A_PERSON = re.compile(
    r"(?P<refusal>Commands? not executed\.) "
    r"(?:The user rejected your commands? with the following message: )?"
    r"|Interrupted by user: |The user added a new task: "
)


def recognises(source: Source) -> bool:
    document = as_dict(source.document)
    if as_name(document.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    return "messages" in document and {"exit_status", "submission"} <= as_dict(document.get("info")).keys()


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    document = source.document
    info, messages = as_dict(document.get("info")), document.get("messages")
    if not isinstance(messages, list):
        raise InputError("the messages are not a list", file=source.name)
    config, status = as_dict(info.get("config")), as_name(info.get("exit_status"))
    submission = as_text(info.get("submission")) if status == "Submitted" else ""
    responses = [dig(message, "extra", "response") or message for message in messages]
    chat = Conversation(intake, source)
    chat.name_model(dig(config, "model", "model_name"), *(dig(response, "model") for response in responses))
    add_turns(chat, messages, info)
    template = as_text(dig(config, "agent", "instance_template"))
    chat.task = _without_template(messages, template) or chat.task
    is_patch = bool(re.search(r"^(?:diff --git |--- \S.*\n\+\+\+ )", submission, re.MULTILINE))
    stem = source.path.name.removesuffix(".traj.json")
    has_failed = status not in ("", "Submitted", *_AT_A_LIMIT)
    # The agent writes its prompt first of all, so a run without messages failed while its sandbox started.
    not_run = status[:100] if status == "KeyboardInterrupt" or (has_failed and not messages) else None
    yield chat.to_run(
        NAME,
        first_name(document.get("instance_id"), stem if stem == source.path.parent.name else ""),
        "mini-swe-agent",
        step_limit=as_step_limit(dig(config, "agent", "step_limit")),
        step_limit_from="config.agent.step_limit",
        settings=as_settings({"version": info.get("mini_version")}) | model_settings(config.get("model")),
        crashed=has_failed and not not_run,
        patch=submission if is_patch else "",
        answer="" if is_patch else submission.strip(),
        facts=Facts(
            cost=as_number(dig(info, "model_stats", "instance_cost")),
            tokens=as_count(*(tokens_in(dig(response, "usage")) for response in responses)),
            not_run=not_run,
        ),
        aliases=["mswea", "minisweagent"],
        config=config,
    )


def _without_template(messages: list[Any], template: str) -> str:
    """Recover the task by removing the run's own prompt template from its first message."""
    before, *after = re.split(r"\{\{\s*task\s*\}\}", template, maxsplit=1)
    opening = next((message for message in dicts_in(messages) if message.get("role") == "user"), {})
    text = opening.get("content")
    closing = re.split(r"\{[{%]", after[0])[0].strip()[:200] if after else ""
    if not (isinstance(text, str) and closing and text.startswith(before)):
        return ""
    return task_in(text.removeprefix(before).rpartition(closing)[0])


def add_turns(chat: Conversation, messages: list[Any], info: dict[str, Any]) -> None:
    status = as_name(info.get("exit_status"))
    for position, message in enumerate(messages):
        role, is_last = dig(message, "role"), position == len(messages) - 1
        following = None if is_last else messages[position + 1]
        if role == "exit" or (
            is_last and role == "user" and status and dig(message, "content") == info.get("submission")
        ):
            chat.hide(Hidden.REPEAT if status == "Submitted" else Hidden.ERROR_TEXT)
        elif _is_padding_for_submission(message, following):
            chat.hide(Hidden.FRAMING)
        elif role == "assistant" and not message.get("tool_calls"):
            _add_written_turn(chat, message, following)
        elif role == "user" and (
            chat.has_begun or dig(message, "extra", "actions") or _is_rejection(message)
        ):
            _add_users_turn(chat, message, messages[position - 1])
        elif dig(message, "object") == "response":
            for item in as_list(message.get("output")):
                add_message(chat, item)
        else:
            add_message(chat, message)


def _is_padding_for_submission(message: Any, following: Any) -> bool:
    """Whether this is the false "not executed" note that follows the submitting call."""
    is_padding = dig(message, "extra", "exception_info") == "action was not executed"
    return is_padding and dig(following, "extra", "exit_status") == "Submitted"


def _add_users_turn(chat: Conversation, message: dict[str, Any], previous: Any) -> None:
    """Add a message with the user's role: a result, the scaffold's complaint or a person's words."""
    parts = chat.parts.sort(message.get("content"))
    if commands := _commands(message):
        chat.user(None, [Call("bash", {"command": command}) for command in commands])
    elif _is_rejection(message):
        if dig(previous, "role") == "assistant":
            chat.reply(parts.text, failed=True)
        else:
            _add_rejected_reply(chat, message, parts.text)
    elif parts.text == "Interrupted by user: Temporary interruption caught.":  # they typed nothing
        chat.notice("The turn was interrupted.")
    elif (said := _FROM_A_PERSON.match(parts.text)) or _interruption(message).startswith("User"):
        if said and said["refusal"]:
            chat.reply("The user refused this command, and it did not run.", failed=True)
        chat.awaits_result_as_message = False
        chat.intake.hide(Hidden.FRAMING, bool(said))
        chat.user([parts.text[said.end() if said else 0 :], *parts.images, *parts.unknown])
    else:
        chat.reply(message.get("content"), failed=bool(_TIMED_OUT.match(parts.text)))


def _add_rejected_reply(chat: Conversation, message: dict[str, Any], complaint: str) -> None:
    """Add a reply that version 2 rejected and did not log as a turn, and the complaint about it."""
    reply = _raw_reply(message)
    attempts = [spell_out(call.get("function")) for call in dicts_in(reply.get("tool_calls"))]
    words = paragraphs(as_text(reply.get("content") or dig(message, "extra", "model_response")), *attempts)
    chat.agent(words, reasoning=[as_name(reply.get("reasoning_content"))])
    chat.reply(complaint, failed=True)


def _commands(message: dict[str, Any]) -> list[str]:
    return [as_text(action.get("command")) for action in dicts_in(dig(message, "extra", "actions"))]


def _raw_reply(message: dict[str, Any]) -> dict[str, Any]:
    choices = dicts_in(dig(message, "extra", "response", "choices"))
    return as_dict(choices[0].get("message")) if choices else {}


def _interruption(message: Any) -> str:
    """Return the kind of interruption that a message records, or ""."""
    return as_name(dig(message, "extra", "interrupt_type"))


def _is_rejection(message: Any) -> bool:
    opening = as_text(dig(message, "content"))[:200]
    is_result = opening.startswith("<returncode>")  # which may quote those words
    return _interruption(message) == "FormatError" or (_REJECTION in opening and not is_result)


def _add_written_turn(chat: Conversation, message: dict[str, Any], following: Any) -> None:
    """Add a turn whose command is in its text. One with no command or several is shown as words."""
    chat.messages += 1
    chat.at(message.get("timestamp") or dig(message, "extra", "timestamp"))
    parts = chat.parts.sort(message.get("content"))
    text = parts.text
    found = [each for each in _COMMAND.finditer(text) if each["cut"] is None and each["open"] is None]
    commands = _commands(message)
    if len(found) == 1 and (commands or not _is_rejection(following)):
        commands = commands or [(found[0][1] or found[0][4] or "").strip()]
        text = text[: found[0].start()] + text[found[0].end() :]
    reply = _raw_reply(message)
    reasoning = [
        as_name(dig(holder, key)) for holder in (message, reply) for key in ("reasoning_content", "reasoning")
    ]
    calls = [Call("bash", {"command": command}) for command in commands]
    chat.agent([text, *parts.images, *parts.unknown], [*parts.calls, *calls], [*reasoning, *parts.reasoning])
