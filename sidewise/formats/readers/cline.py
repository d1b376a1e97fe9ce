"""Read Cline's `api_conversation_history.json`: Anthropic's messages, with results written as user text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.values import Fields, as_dict, paragraphs

NAME = "Cline tasks"

_RESULT = re.compile(r"\[\w+(?: .*?)?\] Result:\s*|(?=Tool \[\w+\] was not executed)", re.DOTALL)
# Such a tag elsewhere, as in a file that was read, is no message.
_USERS_WORDS = re.compile(
    r"(?P<lead>(?:\[TASK RESUMPTION\].*?|(?:The user|New (?:instructions|message)).{0,300}?)?)"
    r"<(?P<tag>task|user_message|feedback)>(?P<words>.*?)</(?P=tag)>(?P<rest>.*)",
    re.DOTALL,
)
_ADDED_CONTEXT = re.compile(r"\s*(?:<environment_details>|# task_progress|# TODO LIST|\[TASK RESUMPTION\])")
# Models without tool calling end their text with the call in XML. Cline cuts off whatever follows it.
_XML_CALL = re.compile(
    r"(?<![\w`])<([a-z]+(?:_[a-z]+)+)>\s*(<.*>)?\s*</\1>\s*(?:\[Response interrupted[^\]]*\]\s*)?\Z",
    re.DOTALL,
)
_XML_ARGUMENT = re.compile(r"<(\w+)>\n?(.*?)\n?</\1>", re.DOTALL)


def recognises(source: Source) -> bool:
    texts = [part.text("text") for part in source.first_record.children("content")]
    return all(any(text.startswith(tag) for text in texts) for tag in ("<task>", "<environment_details>"))


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source) -> Iterator[Run]:
    chat = Conversation(source)
    waiting: list[str] = []  # the ids of calls that have no result yet
    for _, given in source.records():
        message = Fields(given)
        parts = message.children("content") or [Fields({"type": "text", "text": message.text("content")})]
        chat.at(message.get("ts")).name_model(message.at("modelInfo.modelId"))
        if message.get("role") == "assistant":
            waiting = _add_reply(chat, parts)
        elif message.get("role") == "user":
            _add_user_parts(chat, parts, waiting)
        else:
            chat.unknown(given)
    yield chat.to_run(NAME, "", "cline")


def _add_reply(chat: Conversation, parts: list[Fields]) -> list[str]:
    """Add the agent's turn, and return the ids of its calls."""
    calls = [chat.parts.call(part) for part in parts if part.get("type") == "tool_use"]
    content = [part for part in parts if part.get("type") != "tool_use"]
    if content and not calls and (written := _XML_CALL.search(content[-1].text("text"))):
        content[-1]["text"], inside = written.string[: written.start()], written[2] or ""
        is_all_arguments = not _XML_ARGUMENT.sub("", inside).strip()
        calls = [Call(written[1], dict(_XML_ARGUMENT.findall(inside)) if is_all_arguments else inside)]
    for call in calls:
        chat.hide(Hidden.BOOKKEEPING, bool(as_dict(call.arguments).pop("task_progress", None)))
    chat.agent(content, calls)
    return [call.id for call in calls]


def _add_user_parts(chat: Conversation, parts: list[Fields], waiting: list[str]) -> None:
    """Sort a message with the user's role into results, the user's own words and added context."""
    call = None  # whose result the next part may continue
    for part in parts:
        text = part.text("text")
        if heading := _RESULT.match(text):
            call = waiting.pop(0) if waiting else ""
            chat.result(call, text[heading.end() :], failed=not heading[0])
        elif said := _USERS_WORDS.match(text):
            if "denied" in said["lead"]:
                chat.result(call or "", "The user denied this operation.", failed=True)
            chat.hide(Hidden.FRAMING)
            chat.user(paragraphs(said["words"].strip(), said["rest"]))
        elif _ADDED_CONTEXT.match(text):
            chat.hide(Hidden.CONTEXT)
        elif call is not None:
            chat.result(call, [part])
        elif text and chat.has_begun:
            chat.notice(text, failed=text.startswith("[ERROR]"))
        else:
            chat.user([part])
