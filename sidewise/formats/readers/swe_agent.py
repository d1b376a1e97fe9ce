"""Read SWE-agent's `.traj` files. `trajectory` is what ran, and `history` is what the model saw."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import yaml

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import model_settings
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
    parse_json_text,
)

NAME = "SWE-agent runs"
_CRASH = re.compile(r"exit_(?:error|api|environment_error|command_timeout)|early_exit")
_FORCED_EXIT = re.compile(r"Exit(?:ing)? due to ")


def recognises(source: Source) -> bool:
    keys = as_dict(source.document).keys()
    return ({"trajectory", "info"} <= keys and "messages" not in keys) or {"history", "replay_config"} <= keys


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    document = source.document
    info, config = as_dict(document.get("info")), as_dict(parse_json_text(document.get("replay_config")))
    config = config or _arguments(source, intake)
    model = as_dict(dig(config, "agent", "model"))
    chat = Conversation(intake, source)
    chat.name_model(first_name(model.get("name"), model.get("model_name"), _model_in_folder_name(source)))
    _add_steps(chat, as_list(document.get("history")), as_list(document.get("trajectory")))
    chat.task = task_in(as_text(dig(config, "problem_statement", "text"))) or chat.task
    stats = as_dict(info.get("model_stats"))
    is_named = source.path.suffix == ".traj"
    for name in (
        f"{source.path.stem}.patch",
        f"patches/{source.path.stem}.patch",
        f"{source.path.stem}.pred",
    ):
        intake.companion(source, source.path.parent, name)
    yield chat.to_run(
        NAME,
        source.path.stem if is_named else as_name(dig(config, "problem_statement", "id")),
        "swe-agent",
        step_limit=as_step_limit(model.get("per_instance_call_limit")),
        step_limit_from="per_instance_call_limit",
        crashed=bool(_CRASH.search(as_name(info.get("exit_status")))),
        patch=as_text(info.get("submission")),
        facts=Facts(
            cost=as_number(stats.get("instance_cost")),
            tokens=as_count(stats.get("tokens_sent"), stats.get("tokens_received")),
        ),
        settings=model_settings(model),
        config=config,
    )


def _add_steps(chat: Conversation, history: list[Any], trajectory: list[Any]) -> None:
    """Add the history's messages, and the steps that only the trajectory has."""
    if trajectory and _is_forced_exit(trajectory[-1]):
        chat.hide(Hidden.ERROR_TEXT)
        trajectory = trajectory[:-1]
        history = list(
            takewhile(lambda message: not (_is_turn(message) and _is_forced_exit(message)), history)
        )
    turns = list(filter(_is_turn, history))
    lost = _missing_steps(turns, trajectory)
    if lost is None:  # the two disagree, and the trajectory is what ran
        opening = list(takewhile(lambda message: not _is_turn(message), history))
        chat.intake.hide(Hidden.REPEAT, len(history) - len(opening))
        history, turns, lost = opening, [], [trajectory]
    if trajectory and not history:
        history = dicts_in(dig(trajectory[0], "query") or dig(trajectory[0], "messages"))[:2]
        history = [message for message in history if not _is_turn(message)]
    chat.intake.hide(Hidden.REPEAT, len(trajectory) - sum(map(len, lost)))
    gaps = iter(lost)
    for message in history:
        if _is_turn(message):
            _add_missing_steps(chat, next(gaps))
        add_message(chat, message)
    last_gap = next(gaps)
    if turns and trajectory and _is_turn(history[-1]):
        chat.reply(dig(trajectory[-1 - len(last_gap)], "observation"))
    _add_missing_steps(chat, last_gap)


def _is_turn(message: Any) -> bool:
    return dig(message, "role") == "assistant" and not dig(message, "is_demo")


def _action(step: Any) -> str:
    return as_text(dig(step, "action")).strip()


def _is_forced_exit(step: Any) -> bool:
    """Whether the scaffold wrote this step, in the model's name, to say why it stopped the run."""
    has_no_command = not _action(step) or _action(step).startswith("exit_")
    return has_no_command and bool(_FORCED_EXIT.match(as_name(dig(step, "thought"))))


def _missing_steps(turns: list[Any], trajectory: list[Any]) -> list[list[Any]] | None:
    """List the steps that the history lacks before each turn and after the last. None if unclear."""
    if len(turns) >= len(trajectory):
        return [[] for _ in range(len(turns) + 1)]
    gaps: list[list[Any]] = [[]]
    for step in trajectory:
        if len(gaps) <= len(turns) and _action(step) == _action(turns[len(gaps) - 1]):
            gaps.append([])
        else:
            gaps[-1].append(step)
    return gaps if len(gaps) > len(turns) else None


def _add_missing_steps(chat: Conversation, steps: list[Any]) -> None:
    for step in steps:
        if "action" not in as_dict(step):
            chat.unknown(step)
        elif command := _action(step):
            chat.agent(None, [Call("bash", {"command": command})], [as_text(step.get("thought"))])
            chat.reply(step.get("observation"))
        else:
            chat.agent(step.get("response") or step.get("thought"))
            chat.reply(step.get("observation") or "This reply was rejected, and nothing ran.", failed=True)


def _arguments(source: Source, intake: Intake) -> dict[str, Any]:
    """Read the model's settings from `args.yaml`, where versions before 1 kept them."""
    file = intake.companion(source, source.path.parent, "args.yaml")
    try:
        settings = yaml.load(file.text(), getattr(yaml, "CBaseLoader", yaml.BaseLoader)) if file else None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError("not valid YAML", file=file.name if file else None) from error
    model = as_dict(dig(settings, "agent", "model"))
    return {"agent": {"model": {key: value for key, value in model.items() if isinstance(value, str)}}}


def _model_in_folder_name(source: Source) -> str:
    """Read the model from a folder named `<model>__<data set>__<config>__t-0.00__…`."""
    name = source.path.parent.name
    return name.partition("__")[0] if "__t-" in name else ""
