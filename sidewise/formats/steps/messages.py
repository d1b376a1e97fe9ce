"""Add any provider's chat messages, and the items of OpenAI's Responses API, to a conversation."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Any

from sidewise.formats.report import Hidden
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.parts import (
    CALLS,
    RESULTS,
    ROLES,
    call_id,
    calls_beside,
    part_kind,
    without_metadata,
)
from sidewise.formats.values import Fields, as_list, as_name, objects_in, paragraphs

_CONTENT = ("content", "parts", "refusal", "text")
_LABELS = frozenset({"role", "type", "id", "name", "model", "status", "timestamp", "usage"})
_MAY_BE_AN_ACTION = re.compile(r"(?:calls?|actions?|commands?|invocations?|tool_?uses?|code)$", re.IGNORECASE)
_READ = frozenset({"tool_calls", "toolCalls", "invalid_tool_calls", "function_call", "action"})

_HIDDEN = {
    **dict.fromkeys(("compaction", "compaction_summary", "compaction_trigger"), Hidden.SUMMARY),
    **dict.fromkeys(("reasoning_deadline", "current_time_reminder"), Hidden.CONTEXT),
    **dict.fromkeys(("additional_tools", "mcp_list_tools", "configuration_update"), Hidden.BOOKKEEPING),
}
_KNOWN_TOOLS = frozenset(
    {"function", "custom_tool", "tool", "mcp", "computer", "shell", "local_shell", "apply_patch", "clock"}
    | {"web_search", "file_search", "tool_search", "code_interpreter", "image_generation"}
    | {"video_metadata", "video_read"}
)
_OTHER_CALLS = ("program", "mcp_approval_request")
_BOOKKEEPING = frozenset(
    {"type", "id", "call_id", "status", "caller", "created_by", "container_id", "fingerprint", "execution"}
    | {"approval_request_id", "async", "svg_usage", "max_output_length"}
)
_OUTPUT_KEYS = ("output", "outputs", "result", "results", "error")  # of a tool that the provider ran itself
_FAILED = ("failed", "incomplete")


def add_messages(chat: Conversation, messages: Any) -> Conversation:
    if not isinstance(messages, list):
        raise chat.source.error("the messages are not a list")
    for message, following in zip_longest(messages, messages[1:]):
        add_message(chat, message, calls_follow=Fields(following).get("type") == "function_call")
    return chat


def add_message(chat: Conversation, given: Any, *, calls_follow: bool = False) -> None:
    """Add one message. With `calls_follow`, its calls are the next items, so its text has no others."""
    chat.messages += 1
    message = Fields(given)
    if timestamp := message.first("timestamp", "extra.timestamp"):
        chat.at(timestamp)
    kind, content = message.name("type"), message.first(*_CONTENT)
    role = ROLES.get(message.name("role", "type").lower())  # LangChain has the role as a type
    if "role" not in message and not kind and "tool_call_id" in message:
        role = "tool"
    is_read = message.has_any(*_CONTENT, *_READ, "additional_kwargs", "reasoning_content", "reasoning")
    if kind and kind != "message" and not (role and message.has_any("content", "parts")):
        _add_item(chat, message, kind)
    elif message.get("is_demo") or (role == "assistant" and message.get("source") == "input"):
        chat.setup(Hidden.DEMONSTRATION)
    elif role == "system":
        chat.system_prompt(content)
    elif role == "tool":
        _add_results(chat, message, content)
    elif not role or (not is_read and any(message.without(*_LABELS).values())):
        chat.unknown(given)
    elif role == "assistant":
        _add_agent(chat, message, content, calls_follow)
    elif message.get("message_type") == "observation" and chat.has_begun:
        chat.reply(content)
    else:
        chat.user(content, list(map(chat.parts.call, calls_beside(message))))


def _add_results(chat: Conversation, message: Fields, content: Any) -> None:
    if any(kind in RESULTS or kind.endswith("_tool_result") for kind in map(part_kind, as_list(content))):
        chat.user(content)  # results as parts, each with its own id
        return
    for result in message.children("tool_messages") or [message]:
        result |= {"tool_call_id": ids[0]} if (ids := result.array("tool_call_ids")) else {}
        result |= {"content": result["parts"]} if "parts" in result else {}
        chat.add_result(result)


def _add_agent(chat: Conversation, message: Fields, content: Any, calls_follow: bool) -> None:
    reasoning: list[str] = []
    for holder in (message, message.child("raw_data"), message.child("raw_data.message")):
        reasoning += map(holder.name, ("reasoning_content", "reasoning", "thinking"))
        reasoning += chat.parts.sort(holder.children("thinking_blocks")).reasoning
        chat.name_model(holder.get("model"))
    calls = list(map(chat.parts.call, calls_beside(message)))
    # Some libraries list a call both in the content and beside it.
    ids = {call.id for call in calls} - {""}
    if isinstance(content, list):
        content = [part for part in content if not (part_kind(part) in CALLS and call_id(part) in ids)]
    if (thought := message.name("thought")) and isinstance(content, str):
        content = content.replace(thought, "", 1)
    command = "" if calls else message.name("action")  # SWE-agent without function calling
    if command:
        calls = [Call("bash", {"command": command})]
        if isinstance(content, str):
            reasoning, content = [*reasoning, "" if thought else content], ""
    first, *later = _turns_in(content)
    joins = message.get("type") == "message"
    chat.agent(first, [] if later else calls, [*reasoning, thought], joins, calls_follow)
    for turn in later:
        chat.agent(turn, calls if turn is later[-1] else [])
    chat.awaits_result_as_message |= bool(command)
    others = message.without(*(_READ if calls else _READ - {"action"}))
    if unread := {key: value for key, value in others.items() if value and _MAY_BE_AN_ACTION.search(key)}:
        chat.unknown(unread)


def _turns_in(content: Any) -> list[Any]:
    """Split content into turns, where a provider ran tools itself within one message."""
    if not isinstance(content, list):
        return [content]
    turns: list[list[Any]] = [[]]
    for part in content:
        if turns[-1] and _is_a_providers_result(turns[-1][-1]) and not _is_a_providers_result(part):
            turns.append([])
        turns[-1].append(part)
    return turns


def _is_a_providers_result(part: Any) -> bool:
    kind = Fields(part).name("type")
    return kind.endswith("tool_result") or (kind == "tool_use" and "result" in part)


def _add_item(chat: Conversation, item: Fields, kind: str) -> None:
    """Add one item of the Responses API: reasoning, a call or a result."""
    if kind in _HIDDEN:
        chat.hide(_HIDDEN[kind])
    elif kind == "reasoning":
        chat.agent([item], joins=True)
    elif kind == "item_reference":
        chat.source.warn("it refers to items that only the provider has, which are missing.")
        chat.notice("[an item that is not in the record]")
    elif kind == "mcp_approval_response":
        verdict = "(Approves the call.)" if item.get("approve") else "(Refuses the call.)"
        chat.user(paragraphs(verdict, item.text("reason")))
    elif (kind.endswith("_call") and kind.removesuffix("_call") in _KNOWN_TOOLS) or kind in _OTHER_CALLS:
        _add_call(chat, item, kind)
    elif kind.endswith("_call"):  # surely an action, whatever it does
        _add_call(chat, Fields(without_metadata(item, chat.source) | {"call_id": call_id(item)}), kind)
    elif kind.endswith("_call_output") or kind in ("program_output", "tool_search_output"):
        _add_output(chat, call_id(item), item, kind)
    else:
        chat.unknown(item)


def _add_call(chat: Conversation, item: Fields, kind: str) -> None:
    name, id_ = kind.removesuffix("_call"), call_id(item)
    given = {k: v for k, v in item.without(*_BOOKKEEPING, *_OUTPUT_KEYS).items() if v not in (None, [])}
    if kind == "computer_call":
        actions, single = as_list(given.pop("actions", None)), given.pop("action", None)
        actions = actions if single is None or single in actions else [single, *actions]
        calls = [Call(name, action) for action in actions]
    elif kind == "shell_call" and item.array("action.commands"):
        action = dict(given.pop("action"))
        calls = [Call(name, {"command": command, **action}) for command in action.pop("commands")]
        given.pop("environment", None)
    elif "name" in given and (key := next((key for key in ("arguments", "input") if key in given), "")):
        place = [as_name(given.pop(each, "")) for each in ("server_label", "namespace", "name")]
        tool = ".".join(filter(None, place))
        calls = [Call(f"ask_to_call.{tool}" if kind == "mcp_approval_request" else tool, given.pop(key))]
    else:
        only = next(iter(given.values())) if len(given) == 1 else None
        calls, given = [Call(name, only if isinstance(only, dict) else given)], {}
    calls = calls or [Call(name)]
    calls[-1].id = id_
    chat.agent(None, calls, joins=True)
    for check in objects_in(given.pop("pending_safety_checks", None)):
        chat.result(id_, f"Safety check: {check.text('message', 'code')}")
    if item.first(*_OUTPUT_KEYS) or item.get("status") == "failed":
        _add_output(chat, id_, Fields({key: item.get(key) for key in (*_OUTPUT_KEYS, "status")}), kind)
    if given:
        chat.unknown({"type": kind, **given})


def _add_output(chat: Conversation, id_: str, item: Fields, kind: str) -> None:
    failed = item.get("status") in _FAILED or bool(item.get("error"))
    values = [value for value in item.each(*_OUTPUT_KEYS) if value not in (None, "", [])]
    if kind == "tool_search_output":
        values = [", ".join(tool.name("name", "type") for tool in item.children("tools"))]
    elif kind == "image_generation_call" and item.get("result"):
        values = [{"type": "image", "data": item["result"]}]
    elif kind == "code_interpreter_call":
        values = [Fields(each).get("logs") or each for each in item.array("outputs")]
    elif kind == "shell_call_output" and item.array("output"):
        values = item["output"]
    elif not values and (rest := {k: v for k, v in item.without(*_BOOKKEEPING, "name").items() if v}):
        values = [rest]
    for value in values or [""]:
        if kind == "shell_call_output" and (ran := Fields(value)).has_any("stdout", "stderr"):
            timed_out = ran.at("outcome.type") == "timeout"
            text = paragraphs(ran.text("stdout"), ran.text("stderr"), "Timed out" if timed_out else "")
            chat.result(id_, text, failed=failed or timed_out, exit_code=ran.at("outcome.exit_code"))
        else:
            chat.result(id_, value, failed=failed)
