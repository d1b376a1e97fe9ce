"""Add OpenHands' events to a conversation: classic actions and observations, and the SDK's events."""

from __future__ import annotations

import re
from typing import Any

from sidewise.formats.report import Hidden
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.values import (
    as_dict,
    as_list,
    as_name,
    as_text,
    dig,
    first_name,
    paragraphs,
    parse_json_text,
)

_HIDDEN = {
    **dict.fromkeys(("recall", "context"), Hidden.CONTEXT),
    **dict.fromkeys(("condensation", "condensation_request", "condense", "summarize"), Hidden.SUMMARY),
    **dict.fromkeys(("Condensation", "CondensationRequest", "CondensationSummaryEvent"), Hidden.SUMMARY),
    **dict.fromkeys(
        ("null", "initialize", "start", "change_agent_state", "agent_state_changed"), Hidden.BOOKKEEPING
    ),
    **dict.fromkeys(
        ("ConversationStateUpdateEvent", "PauseEvent", "InterruptEvent", "TokenEvent"), Hidden.BOOKKEEPING
    ),
    **dict.fromkeys(
        ("LLMCompletionLogEvent", "HookExecutionEvent", "StreamingDeltaEvent"), Hidden.BOOKKEEPING
    ),
}
_TOOLS = {"run": "bash", "run_ipython": "python"}
# What the runtime adds to the arguments that the agent gave.
_RUNTIME_ARGUMENTS = frozenset(
    {"thought", "confirmation_state", "is_confirmed", "security_risk", "impl_source", "hidden", "is_static"}
    | {"include_extra", "kernel_init_code", "keep_prompt", "translated_ipython_code", "return_axtree", "kind"}
)
# What a benchmark's runner answers in place of a person.
_STOCK_ANSWER = re.compile(
    r"Please continue (?:working on the task )?on whatever approach you think is suitable\.\n"
    r"(?:.*\n){1,3}IMPORTANT: YOU SHOULD NEVER ASK FOR HUMAN .*\s*"
)


def is_event(value: Any) -> bool:
    event = as_dict(value)
    if "source" in event and as_name(event.get("kind")).endswith(
        ("Event", "Condensation", "CondensationRequest")
    ):
        return True
    is_action = isinstance(event.get("action"), str) and isinstance(event.get("args"), dict)
    is_observation = isinstance(event.get("observation"), str) and "extras" in event
    return (is_action or is_observation) and bool(event.keys() & {"source", "message"})


def add_event(chat: Conversation, event: Any) -> None:
    fields = as_dict(event)
    chat.at(fields.get("timestamp"))
    kind = first_name(fields.get("kind"), fields.get("action"), fields.get("observation"))
    if kind in ("system", "SystemPromptEvent"):
        chat.setup(Hidden.SYSTEM_PROMPT)
    elif kind == "ConversationErrorEvent":
        chat.hide(Hidden.ERROR_TEXT)
    elif kind in _HIDDEN:
        chat.hide(_HIDDEN[kind])
    elif "kind" in fields:
        _add_sdk_event(chat, fields, kind)
    elif kind and "action" in fields:
        _add_action(chat, fields, kind)
    elif kind:
        _add_observation(chat, fields, kind)
    else:
        chat.unknown(event)


def _add_users_message(chat: Conversation, content: Any) -> None:
    first = next(iter(as_list(content)), None)
    if chat.has_begun and _STOCK_ANSWER.fullmatch(first_name(dig(first, "text"), first)):
        chat.setup(Hidden.CONTEXT)
    else:
        chat.user(content)


def _add_action(chat: Conversation, event: dict[str, Any], kind: str) -> None:
    given = as_dict(event.get("args"))
    response = as_dict(dig(event, "tool_call_metadata", "model_response"))
    chat.name_model(response.get("model"))
    if kind == "message":
        images = [
            {"type": "image", "data": url}
            for url in as_list(given.get("image_urls") or given.get("images_urls"))
        ]
        content = [as_text(given.get("content")), *images]
        if event.get("source") == "user":
            _add_users_message(chat, content)
        else:
            chat.agent(content)
        return
    whole_file = {("start", 0), ("start", 1), ("end", -1)}
    arguments = {
        key: value
        for key, value in given.items()
        if key not in _RUNTIME_ARGUMENTS and value not in (None, [], {}) and value is not False
        if not (type(value) is int and (key, value) in whole_file)
    }
    if kind == "edit" and not arguments.get("content") and given.get("translated_ipython_code"):
        arguments.pop("content", None)
        arguments["code"] = given["translated_ipython_code"]  # some versions keep the edit nowhere else
    said = as_text(given.get("thought"))
    call = Call(
        _TOOLS.get(kind, kind), {"thought": said} if kind == "think" else arguments, as_name(event.get("id"))
    )
    replies = [dig(choice, "message") for choice in as_list(response.get("choices"))]
    if event.get("source") == "user":
        chat.user(None, [call])
    else:
        chat.agent(
            "" if kind == "think" else said,
            [call],
            [as_name(dig(each, "reasoning_content")) for each in replies],
        )


def _add_observation(chat: Conversation, event: dict[str, Any], kind: str) -> None:
    extras = as_dict(event.get("extras"))
    content = [as_text(event.get("content")), *_screens(extras.get("screenshot"))]
    code = extras.get("exit_code", dig(extras, "metadata", "exit_code"))
    failed = kind in ("error", "user_rejected") or extras.get("error") is True
    if kind == "error" and event.get("cause") is None:
        chat.notice(_joined(content), failed=True)
    else:
        chat.result(as_name(event.get("cause")), _joined(content), failed=failed, exit_code=_exit_code(code))


def _add_sdk_event(chat: Conversation, event: dict[str, Any], kind: str) -> None:
    call_id = call_id_of(event)
    if kind == "MessageEvent":
        _add_sdk_message(chat, event)
    elif kind == "ActionEvent":
        _add_sdk_action(chat, event)
    elif kind == "ObservationEvent" and event.get("tool_name") == "finish" and chat.answer:
        chat.hide(Hidden.REPEAT)
    elif kind == "ObservationEvent":
        seen = as_dict(event.get("observation"))
        error = seen.get("error")
        content = next(filter(None, map(seen.get, ("content", "output"))), None)
        if not seen.keys() & {"content", "output", "message"}:
            content = {key: value for key, value in seen.items() if key != "kind"}
        if isinstance(error, str):
            content = paragraphs(chat.parts.sort(content, is_output=True).text, error)
        code = _exit_code(seen.get("exit_code") or dig(seen, "metadata", "exit_code"))
        chat.result(call_id, content, failed=bool(error or seen.get("is_error")), exit_code=code)
        if screens := _screens(seen.get("screenshot_data")):
            chat.result(call_id, screens)
    elif kind in ("AgentErrorEvent", "UserRejectObservation"):
        chat.result(call_id, first_name(event.get("error"), event.get("rejection_reason")), failed=True)
    else:
        chat.unknown(event)


def call_id_of(event: dict[str, Any]) -> str:
    """Return the id of an event's call, preferring the model's, which is all that errors name."""
    return first_name(event.get("tool_call_id"), event.get("action_id"), event.get("id"))


def _add_sdk_message(chat: Conversation, event: dict[str, Any]) -> None:
    message = as_dict(event.get("llm_message"))
    content, call_id = message.get("content"), as_name(message.get("tool_call_id"))
    chat.intake.hide(Hidden.CONTEXT, bool(event.get("extended_content")))
    if message.get("role") == "tool" and chat.has_answered(call_id):
        chat.hide(Hidden.REPEAT)
    elif message.get("role") == "tool":
        chat.result(call_id, content)
    elif event.get("source") == "agent":
        chat.agent(content, reasoning=_reasoning(chat, message))
    elif event.get("source") == "environment" and chat.has_begun:  # a nudge, or a hook's feedback
        chat.notice(content)
    else:
        _add_users_message(chat, content)


def _add_sdk_action(chat: Conversation, event: dict[str, Any]) -> None:
    action = {
        key: value for key, value in as_dict(event.get("action")).items() if key not in _RUNTIME_ARGUMENTS
    }
    made = chat.parts.call(as_dict(event.get("tool_call")))
    arguments, reasoning = parse_json_text(made.arguments) or action, _reasoning(chat, event)
    # The scaffold asks for a summary with every call. It is no argument, unless the tool takes one too.
    if action and "summary" in as_dict(arguments) and "summary" not in action:
        reasoning.append(as_text(arguments.pop("summary")))
    call = Call(as_name(event.get("tool_name")) or made.name, arguments, call_id_of(event))
    chat.agent(event.get("thought"), [call], reasoning, joins=True)


def _reasoning(chat: Conversation, turn: dict[str, Any]) -> list[str]:
    thinking = chat.parts.sort(as_list(turn.get("thinking_blocks"))).reasoning
    summaries = as_list(dig(turn, "responses_reasoning_item", "summary"))
    return [as_name(turn.get("reasoning_content")), *thinking, *map(as_text, summaries)]


def _screens(encoded: Any) -> list[Any]:
    """Return a base64 screenshot as a list of image parts."""
    return [{"type": "image", "data": encoded}] if encoded else []


def _joined(content: list[Any]) -> Any:
    """Return a single part bare, and several as a list."""
    return content if len(content) > 1 else content[0]


def _exit_code(code: Any) -> Any:
    return None if code == -1 else code  # it is still running
