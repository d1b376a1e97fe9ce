"""Read tau-bench and tau2-bench. Their users are simulated, so runs are paired by task id."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts, Step
from sidewise.formats.intake import Intake, Run
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import Fields, as_step_limit, paragraphs

_DOMAIN = re.compile(r"[-_.]?(airline|retail)")
_RUN_SUFFIX = re.compile(r"-\d+\.\d+_range_.*")  # the temperature, the tasks, the user's model and the date
_GENERIC_STEMS = frozenset(
    {"result", "results", "run", "runs", "output", "data", "trajectories", "tau-bench"}
)
_NOT_GRADED = "infrastructure_error"  # tau2 leaves these out of its own scores
_GREETING = "Hi! How can I help you today?"
_SIGNALS = {
    "###STOP###": "(Ends the conversation.)",
    "###TRANSFER###": "(Is transferred.)",
    "###OUT-OF-SCOPE###": "(Cannot go on.)",
}
_BRIEF = {
    "reason_for_call": "Reason for the call",
    "known_info": "What the user knows",
    "unknown_info": "What the user does not know",
    "task_instructions": "How the user behaves",
}


def recognises(source: Source) -> bool:
    is_tau = isinstance(source.document, list) and source.first_record.has("task_id", "traj")
    return is_tau or source.fields.has("info", "simulations")


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(
        sources, "tau-bench results", lambda source: (_read_tau2 if source.fields else _read_tau)(source)
    )


def _read_tau(source: Source) -> Iterator[Run]:
    domain = _DOMAIN.search(source.path.stem)
    system = _DOMAIN.sub("", _RUN_SUFFIX.sub("", source.path.stem)).strip("-_. ")
    is_named = bool(domain or _RUN_SUFFIX.search(source.path.stem)) and system.lower() not in _GENERIC_STEMS
    for row, given in source.records():
        record = Fields(given)
        task = _scenario("tau", domain[1] if domain else "", record, row)
        task.prompt = record.name("info.task.instruction")
        yield _read_dialogue(record.get("traj"), row).to_run(
            "tau-bench results",
            task=task,
            system=system if is_named else "",
            system_from="the file’s name",
            crashed=bool(record.at("info.error")),
            facts=Facts(outcome=record.number("reward")),
        )


def _read_tau2(source: Source) -> Iterator[Run]:
    info, simulations = source.fields.child("info"), source.fields.array("simulations")
    briefs = {task.name("id"): _brief(task) for task in source.fields.children("tasks")}
    scaffold = info.name("agent_info.implementation")
    if not simulations:
        source.warn("it holds no simulations.")
    for row, record in source.numbered(map(Fields, simulations)):
        task = _scenario("tau2", info.name("environment_info.domain_name"), record, row)
        task.prompt = briefs.get(record.name("task_id"), "")
        task.reference = record.text("policy") or info.text("environment_info.policy")
        if record.get("ticks") and not record.get("messages"):
            raise row.error("full-duplex voice simulations are not supported")
        chat = _read_dialogue(record.get("messages") or [], row)
        if chat.steps and chat.steps[0].message == _GREETING and not chat.steps[0].action:
            chat.steps[0] = Step("setup")
            chat.hide(Hidden.FRAMING)
        ending = record.name("termination_reason")
        yield chat.to_run(
            "tau2-bench results",
            task=task,
            system=info.name("agent_info.llm"),
            system_from="agent_info.llm",
            settings=as_settings({"scaffold": scaffold}) | model_settings(info.at("agent_info.llm_args")),
            step_limit=as_step_limit(info.get("max_steps")),
            step_limit_from="info.max_steps",
            expects_step_limit=True,
            crashed="error" in ending and ending not in ("user_error", _NOT_GRADED),
            facts=Facts(
                outcome=record.number("reward_info.reward"),
                cost=record.number("agent_cost"),
                seconds=record.number("duration"),
                not_run=ending if ending == _NOT_GRADED else None,
            ),
            aliases=["" if scaffold == "llm_agent" else scaffold],
            config=[info.get("agent_info"), info.get("user_info")],
        )


def _scenario(benchmark: str, domain: str, record: Fields, source: Source) -> ScenarioRecord:
    if not record.name("task_id"):
        raise source.error("this run has no task_id")
    name = "/".join(filter(None, (benchmark, domain, record.name("task_id"))))
    if len(name) > MAX_NAME_CHARACTERS:  # the telecom domain's ids list every fault of the task
        name = f"{name[: MAX_NAME_CHARACTERS - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return ScenarioRecord(name, tags=(domain,) if domain else ())


def _brief(task: Fields) -> str:
    """Write the simulated user's instructions as the prompt."""
    brief = task.child("user_scenario.instructions")
    parts = [f"{label}: {brief.name(key)}" for key, label in _BRIEF.items() if brief.name(key)]
    return paragraphs(*parts) or task.name("user_scenario.instructions", "ticket")


def _read_dialogue(messages: Any, source: Source) -> Conversation:
    chat = add_messages(Conversation(source, opens_with_task=False), messages)
    for step in chat.steps:
        if step.role == "user":
            for signal, words in _SIGNALS.items():
                step.message = step.message.replace(signal, words)
    return chat
