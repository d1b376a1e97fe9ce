"""mini-swe-agent. Version 1 writes each command in a fence, and version 2 makes tool calls."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.mini_swe_agent.turns import add_turns
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_name,
    as_number,
    as_step_limit,
    as_text,
    dicts_in,
    dig,
    first_name,
    tokens_in,
)

ORDER = 25
NAME = "mini-swe-agent runs"
_AT_A_LIMIT = ("LimitsExceeded", "TimeExceeded", "RepeatedFormatError", "ContextWindowExceededError")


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
    """The run keeps the template that its task was put into, so even a researcher's own comes off."""
    before, *after = re.split(r"\{\{\s*task\s*\}\}", template, maxsplit=1)
    opening = next((message for message in dicts_in(messages) if message.get("role") == "user"), {})
    text = opening.get("content")
    closing = re.split(r"\{[{%]", after[0])[0].strip()[:200] if after else ""
    if not (isinstance(text, str) and closing and text.startswith(before)):
        return ""
    return task_in(text.removeprefix(before).rpartition(closing)[0])
