"""Read Cline's `api_conversation_history.json`: Anthropic's messages, with results written as user text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.values import as_dict, as_text, dicts_in, dig

NAME = "Cline tasks"

_RESULT = re.compile(r"\[\w+(?: .*?)?\] Result:\s*", re.DOTALL)
_USERS_WORDS = re.compile(r"<(task|user_message|feedback)>(.*?)</\1>", re.DOTALL)
_ADDED_CONTEXT = re.compile(r"\s*(?:<environment_details>|# task_progress|# TODO LIST|\[TASK RESUMPTION\])")
# Models without tool calling end their text with the call in XML.
_XML_CALL = re.compile(r"^<([a-z]+(?:_[a-z]+)+)>\s*(<.*>)\s*</\1>\s*\Z", re.DOTALL | re.MULTILINE)
_XML_ARGUMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)


def recognises(source: Source) -> bool:
    parts = dicts_in(dig(next(iter(source.first_records), None), "content"))
    texts = [as_text(part.get("text")) for part in parts]
    return all(any(text.startswith(tag) for text in texts) for tag in ("<task>", "<environment_details>"))


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    chat = Conversation(intake, source)
    waiting: list[str] = []  # the ids of calls that have no result yet
    for _, message in source.records():
        fields = as_dict(message)
        content = fields.get("content")
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else dicts_in(content)
        chat.at(fields.get("ts")).name_model(dig(fields, "modelInfo", "modelId"))
        if fields.get("role") == "assistant":
            waiting = _add_reply(chat, parts)
        elif fields.get("role") == "user":
            _add_user_parts(chat, parts, waiting)
        else:
            chat.unknown(message)
    yield chat.to_run(NAME, "", "cline")


def _add_reply(chat: Conversation, parts: list[dict[str, Any]]) -> list[str]:
    """Add the agent's turn, and return the ids of its calls."""
    calls = [chat.parts.call(part) for part in parts if part.get("type") == "tool_use"]
    content = [part for part in parts if part.get("type") != "tool_use"]
    if content and not calls and (written := _XML_CALL.search(text := as_text(content[-1].get("text")))):
        content[-1] = {"type": "text", "text": text[: written.start()]}
        calls = [Call(written[1], dict(_XML_ARGUMENT.findall(written[2])))]
    for call in calls:
        chat.intake.hide(Hidden.BOOKKEEPING, bool(as_dict(call.arguments).pop("task_progress", None)))
    chat.agent(content, calls)
    return [call.id for call in calls]


def _add_user_parts(chat: Conversation, parts: list[dict[str, Any]], waiting: list[str]) -> None:
    """Sort a message with the user's role into results, the user's own words and added context."""
    call = None  # whose result the next part may continue
    for part in parts:
        text = as_text(part.get("text"))
        if _ADDED_CONTEXT.match(text):
            chat.hide(Hidden.CONTEXT)
        elif heading := _RESULT.match(text):
            call = waiting.pop(0) if waiting else ""
            chat.result(call, text[heading.end() :])
        elif said := _USERS_WORDS.search(text):
            chat.hide(Hidden.FRAMING)
            chat.user(said[2].strip())
        elif call is not None:
            chat.result(call, [part])
        elif text and chat.has_begun:
            chat.notice(text, failed=text.startswith("[ERROR]"))
        else:
            chat.user([part])
