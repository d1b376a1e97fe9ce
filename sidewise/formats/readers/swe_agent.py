"""Read SWE-agent's `.traj` files. `trajectory` is what ran, and `history` is what the model saw."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

import yaml

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_message
from sidewise.formats.systems import model_settings
from sidewise.formats.values import Fields, as_count, as_dict, as_step_limit, as_text, parse_json_text

NAME = "SWE-agent runs"
_CRASH = re.compile(r"exit_(?:error|api|environment_error|command_timeout)|early_exit")
_FORCED_EXIT = re.compile(r"Exit(?:ing)? due to ")


def recognises(source: Source) -> bool:
    run = source.fields
    return (run.has("trajectory", "info") and "messages" not in run) or run.has("history", "replay_config")


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, NAME, runs_in)


def runs_in(source: Source) -> Iterator[Run]:
    run, stem, folder = source.fields, source.path.stem, source.path.parent.name
    config = Fields(parse_json_text(run.get("replay_config"))) or _arguments(source)
    model, stats = config.child("agent.model"), run.child("info.model_stats")
    chat = Conversation(source)
    # Early folders are named `<model>__<data set>__<config>__t-0.00__…`.
    named_by_folder = folder.partition("__")[0] if "__t-" in folder else ""
    chat.name_model(model.name("name", "model_name") or named_by_folder)
    _add_steps(chat, run.array("history"), run.array("trajectory"))
    chat.task = task_in(config.text("problem_statement.text")) or chat.task
    for name in (f"{stem}.patch", f"patches/{stem}.patch", f"{stem}.pred"):
        source.companion(name)
    yield chat.to_run(
        NAME,
        stem if source.path.suffix == ".traj" else config.name("problem_statement.id"),
        "swe-agent",
        step_limit=as_step_limit(model.get("per_instance_call_limit")),
        step_limit_from="per_instance_call_limit",
        crashed=bool(_CRASH.search(run.name("info.exit_status"))),
        patch=run.text("info.submission"),
        facts=Facts(
            cost=stats.number("instance_cost"), tokens=as_count(*stats.each("tokens_sent", "tokens_received"))
        ),
        settings=model_settings(model),
        config=config,
    )


def _add_steps(chat: Conversation, history: list[Any], trajectory: list[Any]) -> None:
    """Add the history's messages, and the steps that only the trajectory has."""
    if trajectory and _is_forced_exit(trajectory[-1]):
        chat.hide(Hidden.ERROR_TEXT)
        trajectory = trajectory[:-1]
        history = list(takewhile(lambda each: not (_is_turn(each) and _is_forced_exit(each)), history))
    turns = list(filter(_is_turn, history))
    lost = _missing_steps(turns, trajectory)
    if lost is None:  # the two disagree, and the trajectory is what ran
        opening = list(takewhile(lambda message: not _is_turn(message), history))
        chat.hide(Hidden.REPEAT, len(history) - len(opening))
        history, turns, lost = opening, [], [trajectory]
    if trajectory and not history:
        opening = Fields(trajectory[0]).children("query", "messages")[:2]
        history = [each for each in opening if not _is_turn(each)]
    chat.hide(Hidden.REPEAT, len(trajectory) - sum(map(len, lost)))
    gaps = iter(lost)
    for message in history:
        if _is_turn(message):
            _add_missing_steps(chat, next(gaps))
        add_message(chat, message)
    last_gap = next(gaps)
    if turns and trajectory and _is_turn(history[-1]):
        chat.reply(Fields(trajectory[-1 - len(last_gap)]).get("observation"))
    _add_missing_steps(chat, last_gap)


def _is_turn(message: Any) -> bool:
    return Fields(message).get("role") == "assistant" and not Fields(message).get("is_demo")


def _action(step: Any) -> str:
    return Fields(step).text("action").strip()


def _is_forced_exit(step: Any) -> bool:
    """Whether the scaffold wrote this step, in the model's name, to say why it stopped the run."""
    has_no_command = not _action(step) or _action(step).startswith("exit_")
    return has_no_command and bool(_FORCED_EXIT.match(Fields(step).name("thought")))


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


def _arguments(source: Source) -> Fields:
    """Read the model's settings from `args.yaml`, where versions before 1 kept them."""
    if not (file := source.companion("args.yaml")):
        return Fields()
    try:
        settings = Fields(yaml.load(file.text(), getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except (yaml.YAMLError, RecursionError) as error:
        raise file.error("not valid YAML") from error
    model = {key: value for key, value in settings.child("agent.model").items() if isinstance(value, str)}
    return Fields({"agent": {"model": model}})
