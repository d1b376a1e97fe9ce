"""Read mini-swe-agent's runs. Version 1 writes each command in a fence, and version 2 makes calls."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import Fields, as_count, as_step_limit, objects_in, paragraphs, tokens_in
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
    run = source.fields
    has_its_keys = "messages" in run and run.child("info").has("exit_status", "submission")
    return has_its_keys or run.name("trajectory_format").startswith("mini-swe-agent")


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source) -> Iterator[Run]:
    info, messages = source.fields.child("info"), source.fields.get("messages")
    if not isinstance(messages, list):
        raise source.error("the messages are not a list")
    config, status = info.child("config"), info.name("exit_status")
    submission = info.text("submission") if status == "Submitted" else ""
    responses = [message.child("extra.response") or message for message in objects_in(messages)]
    chat = Conversation(source)
    chat.name_model(config.at("model.model_name"), *(response.get("model") for response in responses))
    _add_turns(chat, messages, info)
    chat.task = _without_template(messages, config.text("agent.instance_template")) or chat.task
    is_patch = bool(re.search(r"^(?:diff --git |--- \S.*\n\+\+\+ )", submission, re.MULTILINE))
    stem = source.path.name.removesuffix(".traj.json")
    has_failed = status not in ("", "Submitted", *_AT_A_LIMIT)
    # The agent writes its prompt first of all, so a run without messages failed while its sandbox started.
    not_run = status[:100] if status == "KeyboardInterrupt" or (has_failed and not messages) else None
    yield chat.to_run(
        NAME,
        source.fields.name("instance_id") or (stem if stem == source.path.parent.name else ""),
        "mini-swe-agent",
        step_limit=as_step_limit(config.at("agent.step_limit")),
        step_limit_from="config.agent.step_limit",
        settings=as_settings({"version": info.get("mini_version")}) | model_settings(config.get("model")),
        crashed=has_failed and not not_run,
        patch=submission if is_patch else "",
        answer="" if is_patch else submission.strip(),
        facts=Facts(
            cost=info.number("model_stats.instance_cost"),
            tokens=as_count(*(tokens_in(response.get("usage")) for response in responses)),
            not_run=not_run,
        ),
        aliases=["mswea", "minisweagent"],
        config=config,
    )


def _without_template(messages: list[Any], template: str) -> str:
    """Recover the task by removing the run's own prompt template from its first message."""
    before, *after = re.split(r"\{\{\s*task\s*\}\}", template, maxsplit=1)
    text = next((each.get("content") for each in objects_in(messages) if each.get("role") == "user"), None)
    closing = re.split(r"\{[{%]", after[0])[0].strip()[:200] if after else ""
    if not (isinstance(text, str) and closing and text.startswith(before)):
        return ""
    return task_in(text.removeprefix(before).rpartition(closing)[0])


def _add_turns(chat: Conversation, messages: list[Any], info: Fields) -> None:
    status = info.name("exit_status")
    padded = [Fields(), *map(Fields, messages), Fields()]
    for given, previous, message, following in zip(messages, padded, padded[1:], padded[2:], strict=False):
        role = message.get("role")
        is_last = following is padded[-1]
        repeats_submission = is_last and status and message.get("content") == info.get("submission")
        # A false note follows the submitting call.
        was_not_executed = message.at("extra.exception_info") == "action was not executed"
        if role == "exit" or (role == "user" and repeats_submission):
            chat.hide(Hidden.REPEAT if status == "Submitted" else Hidden.ERROR_TEXT)
        elif was_not_executed and following.at("extra.exit_status") == "Submitted":
            chat.hide(Hidden.FRAMING)
        elif role == "assistant" and not message.get("tool_calls"):
            _add_written_turn(chat, message, following)
        elif role == "user" and (chat.has_begun or _calls(message) or _is_rejection(message)):
            _add_users_turn(chat, message, previous)
        else:
            for item in message.array("output") if message.get("object") == "response" else [given]:
                add_message(chat, item)


def _add_users_turn(chat: Conversation, message: Fields, previous: Fields) -> None:
    """Add a message with the user's role: a result, the scaffold's complaint or a person's words."""
    parts = chat.parts.sort(message.get("content"))
    said = _FROM_A_PERSON.match(parts.text)
    if calls := _calls(message):
        chat.user(None, calls)
    elif _is_rejection(message):
        if previous.get("role") != "assistant":  # version 2 does not log a rejected reply as a turn
            reply = _raw_reply(message)
            attempts = [spell_out(call.get("function")) for call in reply.children("tool_calls")]
            words = paragraphs(reply.text("content") or message.text("extra.model_response"), *attempts)
            chat.agent(words, reasoning=[reply.name("reasoning_content")])
        chat.reply(parts.text, failed=True)
    elif parts.text == "Interrupted by user: Temporary interruption caught.":  # they typed nothing
        chat.notice("The turn was interrupted.")
    elif said or message.name("extra.interrupt_type").startswith("User"):
        if said and said["refusal"]:
            chat.reply("The user refused this command, and it did not run.", failed=True)
        chat.awaits_result_as_message = False
        chat.hide(Hidden.FRAMING, bool(said))
        chat.user([parts.text[said.end() if said else 0 :], *parts.images, *parts.unknown])
    else:
        chat.reply(message.get("content"), failed=bool(_TIMED_OUT.match(parts.text)))


def _calls(message: Fields) -> list[Call]:
    return [Call("bash", {"command": action.text("command")}) for action in message.children("extra.actions")]


def _raw_reply(message: Fields) -> Fields:
    return next((each.child("message") for each in message.children("extra.response.choices")), Fields())


def _is_rejection(message: Fields) -> bool:
    opening = message.text("content")[:200]
    is_result = opening.startswith("<returncode>")  # which may quote those words
    return message.name("extra.interrupt_type") == "FormatError" or (_REJECTION in opening and not is_result)


def _add_written_turn(chat: Conversation, message: Fields, following: Fields) -> None:
    """Add a turn whose command is in its text. One with no command or several is shown as words."""
    chat.messages += 1
    chat.at(message.first("timestamp", "extra.timestamp"))
    parts = chat.parts.sort(message.get("content"))
    text, calls = parts.text, _calls(message)
    found = [each for each in _COMMAND.finditer(text) if each["cut"] is None and each["open"] is None]
    if len(found) == 1 and (calls or not _is_rejection(following)):
        calls = calls or [Call("bash", {"command": (found[0][1] or found[0][4] or "").strip()})]
        text = text[: found[0].start()] + text[found[0].end() :]
    reply = _raw_reply(message)
    reasoning = [each.name(key) for each in (message, reply) for key in ("reasoning_content", "reasoning")]
    chat.agent([text, *parts.images, *parts.unknown], [*parts.calls, *calls], [*reasoning, *parts.reasoning])
