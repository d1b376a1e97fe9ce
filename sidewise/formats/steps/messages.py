"""Add any provider's chat messages, and the items of OpenAI's Responses API, to a conversation."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Any

from sidewise.errors import InputError
from sidewise.formats.report import Hidden
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.parts import CALLS, RESULTS, ROLES, call_id, calls_beside, part_kind
from sidewise.formats.steps.unknown import without_metadata
from sidewise.formats.values import as_dict, as_list, as_name, as_text, dicts_in, dig, first_name, paragraphs

_CONTENT = ("content", "parts", "refusal", "text")
_LABELS = frozenset({"role", "type", "id", "name", "model", "status", "timestamp", "usage"})
_CALL_LISTS = ("tool_calls", "toolCalls", "invalid_tool_calls")
_MAY_BE_AN_ACTION = re.compile(r"(?:calls?|actions?|commands?|invocations?|tool_?uses?|code)$", re.IGNORECASE)
_READ = frozenset({*_CALL_LISTS, "function_call", "action"})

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
        raise InputError("the messages are not a list", file=chat.source.name, row=chat.row)
    for message, following in zip_longest(messages, messages[1:]):
        add_message(chat, message, calls_follow=dig(following, "type") == "function_call")
    return chat


def add_message(chat: Conversation, message: Any, *, calls_follow: bool = False) -> None:
    """Add one message. With `calls_follow`, its calls are the next items, so its text has no others."""
    chat.messages += 1
    if not isinstance(message, dict):
        chat.unknown(message)
        return
    if timestamp := message.get("timestamp") or dig(message, "extra", "timestamp"):
        chat.at(timestamp)
    kind = as_name(message.get("type"))
    role = ROLES.get(first_name(message.get("role"), kind).lower())  # LangChain has the role as a type
    if "role" not in message and not kind and "tool_call_id" in message:
        role = "tool"
    content = next(filter(None, map(message.get, _CONTENT)), None)
    if kind and kind != "message" and not (role and ("content" in message or "parts" in message)):
        add_item(chat, message)
    elif message.get("is_demo") or (role == "assistant" and message.get("source") == "input"):
        chat.setup(Hidden.DEMONSTRATION)
    elif role == "system":
        chat.system_prompt(content)
    elif role == "tool":
        _add_results(chat, message, content)
    elif _has_only_unknown_keys(message):
        chat.unknown(message)
    elif role == "user" and message.get("message_type") == "observation" and chat.has_begun:
        chat.reply(content)
    elif role == "user":
        chat.user(content, _calls(chat, message))
    elif role == "assistant":
        _add_agent(chat, message, content, calls_follow)
    else:
        chat.unknown(message)


def _has_only_unknown_keys(message: dict[str, Any]) -> bool:
    """Whether a message holds something, but under none of the keys that are read."""
    is_read = message.keys() & {*_CONTENT, *_READ, "additional_kwargs", "reasoning_content", "reasoning"}
    return not is_read and any(message[key] for key in message.keys() - _LABELS)


def _add_results(chat: Conversation, message: dict[str, Any], content: Any) -> None:
    if any(
        part_kind(part) in RESULTS or part_kind(part).endswith("_tool_result") for part in dicts_in(content)
    ):
        chat.user(content)  # results as parts, each with its own id
        return
    for result in dicts_in(message.get("tool_messages")) or [message]:
        named = {"tool_call_id": ids[0]} if (ids := as_list(result.get("tool_call_ids"))) else {}
        chat.add_result({**result, **named, **({"content": result["parts"]} if "parts" in result else {})})


def _calls(chat: Conversation, message: dict[str, Any]) -> list[Call]:
    return [chat.parts.call(call) for call in calls_beside(message)]


def _add_agent(chat: Conversation, message: dict[str, Any], content: Any, calls_follow: bool) -> None:
    raw, reasoning = as_dict(message.get("raw_data")), []
    for holder in (message, raw, as_dict(raw.get("message"))):
        reasoning += [as_name(holder.get(key)) for key in ("reasoning_content", "reasoning", "thinking")]
        reasoning += chat.parts.sort(dicts_in(holder.get("thinking_blocks"))).reasoning
        chat.name_model(holder.get("model"))
    calls = _calls(chat, message)
    # Some libraries list a call both in the content and beside it.
    ids = {call.id for call in calls} - {""}
    if isinstance(content, list):
        content = [part for part in content if not (part_kind(part) in CALLS and call_id(part) in ids)]
    if (thought := as_name(message.get("thought"))) and isinstance(content, str):
        content = content.replace(thought, "", 1)
    command = "" if calls else as_name(message.get("action"))  # SWE-agent without function calling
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
    read = _READ if command or calls else _READ - {"action"}
    others = {key: value for key, value in message.items() if value and key not in read}
    if unread := {key: value for key, value in others.items() if _MAY_BE_AN_ACTION.search(key)}:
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
    kind = as_name(dig(part, "type"))
    return kind.endswith("tool_result") or (kind == "tool_use" and "result" in part)


def add_item(chat: Conversation, item: dict[str, Any]) -> None:
    """Add one item of the Responses API: reasoning, a call or a result."""
    kind = as_name(item.get("type"))
    if kind in _HIDDEN:
        chat.hide(_HIDDEN[kind])
    elif kind == "reasoning":
        chat.agent([item], joins=True)
    elif kind == "item_reference":
        chat.intake.warn(
            chat.source.name, "it refers to items that only the provider has, which are missing."
        )
        chat.notice("[an item that is not in the record]")
    elif kind == "mcp_approval_response":
        chat.user(
            paragraphs(
                "(Approves the call.)" if item.get("approve") else "(Refuses the call.)",
                as_text(item.get("reason")),
            )
        )
    elif (kind.endswith("_call") and kind.removesuffix("_call") in _KNOWN_TOOLS) or kind in _OTHER_CALLS:
        _add_call(chat, item, kind)
    elif kind.endswith("_call"):  # surely an action, whatever it does
        _add_call(
            chat, without_metadata(item, chat.intake, chat.source.name) | {"call_id": call_id(item)}, kind
        )
    elif kind.endswith("_call_output") or kind in ("program_output", "tool_search_output"):
        _add_output(chat, item, kind)
    else:
        chat.unknown(item)


def _add_call(chat: Conversation, item: dict[str, Any], kind: str) -> None:
    name, id_ = kind.removesuffix("_call"), call_id(item)
    given = {
        k: v
        for k, v in item.items()
        if k not in _BOOKKEEPING and k not in _OUTPUT_KEYS and v not in (None, [])
    }
    if kind == "computer_call":
        actions = as_list(given.pop("actions", None))
        single = given.pop("action", None)
        actions = actions if single is None or single in actions else [single, *actions]
        calls = [Call(name, action) for action in actions]
    elif kind == "shell_call" and as_list(dig(given, "action", "commands")):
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
    for check in dicts_in(given.pop("pending_safety_checks", None)):
        chat.result(id_, f"Safety check: {as_text(check.get('message') or check.get('code'))}")
    if any(item.get(key) for key in _OUTPUT_KEYS) or item.get("status") == "failed":
        _add_output(
            chat, {key: item[key] for key in (*_OUTPUT_KEYS, "status") if key in item} | {"id": id_}, kind
        )
    if given:
        chat.unknown({"type": kind, **given})


def _add_output(chat: Conversation, item: dict[str, Any], kind: str) -> None:
    id_ = call_id(item)
    failed = item.get("status") in _FAILED or bool(item.get("error"))
    values = [item[key] for key in _OUTPUT_KEYS if item.get(key) not in (None, "", [])]
    if kind == "tool_search_output":
        values = [
            ", ".join(as_name(tool.get("name") or tool.get("type")) for tool in dicts_in(item.get("tools")))
        ]
    elif kind == "image_generation_call" and item.get("result"):
        values = [{"type": "image", "data": item["result"]}]
    elif kind == "code_interpreter_call":
        values = [dig(each, "logs") or each for each in as_list(item.get("outputs"))]
    elif kind == "shell_call_output" and as_list(item.get("output")):
        values = item["output"]
    elif not values and (rest := {k: v for k, v in item.items() if v and k not in _BOOKKEEPING | {"name"}}):
        values = [rest]
    for value in values or [""]:
        if kind == "shell_call_output" and {"stdout", "stderr"} & as_dict(value).keys():
            timed_out = dig(value, "outcome", "type") == "timeout"
            text = paragraphs(
                as_text(value.get("stdout")), as_text(value.get("stderr")), "Timed out" if timed_out else ""
            )
            chat.result(id_, text, failed=failed or timed_out, exit_code=dig(value, "outcome", "exit_code"))
        else:
            chat.result(id_, value, failed=failed)
