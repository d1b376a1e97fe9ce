"""Read tau-bench and tau2-bench. Their users are simulated, so runs are paired by task id."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from sidewise.content import Facts, Step
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.report import Hidden
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import (
    as_dict,
    as_list,
    as_name,
    as_number,
    as_step_limit,
    as_text,
    dicts_in,
    dig,
    paragraphs,
)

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
    document = source.document
    if isinstance(document, list):
        return bool(document) and {"task_id", "traj"} <= as_dict(document[0]).keys()
    return {"info", "simulations"} <= as_dict(document).keys()


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(sources, "tau-bench results", _runs_in)


def _runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    if isinstance(source.document, dict):
        yield from _read_tau2(source.document, source, intake)
    else:
        for row, record in source.records():
            yield _read_tau(as_dict(record), source, row, intake)


def _read_tau(record: dict[str, Any], source: Source, row: int | None, intake: Intake) -> Run:
    domain = _DOMAIN.search(source.path.stem)
    system = _DOMAIN.sub("", _RUN_SUFFIX.sub("", source.path.stem)).strip("-_. ")
    is_named = bool(domain or _RUN_SUFFIX.search(source.path.stem)) and system.lower() not in _GENERIC_STEMS
    scenario = _scenario("tau", domain[1] if domain else "", record, source, row)
    scenario.prompt = as_name(dig(record, "info", "task", "instruction"))
    chat = _read_dialogue(record.get("traj"), source, row, intake)
    return chat.to_run(
        "tau-bench results",
        scenario=scenario,
        system=system if is_named else "",
        system_from="the file’s name",
        crashed=bool(dig(record, "info", "error")),
        facts=Facts(outcome=as_number(record.get("reward"))),
    )


def _read_tau2(document: dict[str, Any], source: Source, intake: Intake) -> Iterator[Run]:
    info = as_dict(document["info"])
    tasks = {as_name(task.get("id")): task for task in dicts_in(document.get("tasks"))}
    scaffold = as_name(dig(info, "agent_info", "implementation"))
    if not as_list(document["simulations"]):
        intake.warn(source.name, "it holds no simulations.")
    for row, record in enumerate(map(as_dict, as_list(document["simulations"])), start=1):
        scenario = _scenario(
            "tau2", as_name(dig(info, "environment_info", "domain_name")), record, source, row
        )
        scenario.prompt = _brief(tasks.get(as_name(record["task_id"]), {}))
        scenario.reference = as_text(record.get("policy") or dig(info, "environment_info", "policy"))
        if record.get("ticks") and not record.get("messages"):
            raise InputError("full-duplex voice simulations are not supported", file=source.name, row=row)
        chat = _read_dialogue(record.get("messages") or [], source, row, intake)
        if chat.steps and chat.steps[0].message == _GREETING and not chat.steps[0].action:
            chat.steps[0] = Step("setup")
            chat.hide(Hidden.FRAMING)
        ending = as_name(record.get("termination_reason"))
        yield chat.to_run(
            "tau2-bench results",
            scenario=scenario,
            system=as_name(dig(info, "agent_info", "llm")),
            system_from="agent_info.llm",
            settings=as_settings({"scaffold": scaffold})
            | model_settings(dig(info, "agent_info", "llm_args")),
            step_limit=as_step_limit(info.get("max_steps")),
            step_limit_from="info.max_steps",
            expects_step_limit=True,
            crashed="error" in ending and ending not in ("user_error", _NOT_GRADED),
            facts=Facts(
                outcome=as_number(dig(record, "reward_info", "reward")),
                cost=as_number(record.get("agent_cost")),
                seconds=as_number(record.get("duration")),
                not_run=ending if ending == _NOT_GRADED else None,
            ),
            aliases=["" if scaffold == "llm_agent" else scaffold],
            config=[info.get("agent_info"), info.get("user_info")],
        )


def _scenario(
    benchmark: str, domain: str, record: dict[str, Any], source: Source, row: int | None
) -> ScenarioRecord:
    task = as_name(record.get("task_id"))
    if not task:
        raise InputError("this run has no task_id", file=source.name, row=row)
    name = "/".join(filter(None, (benchmark, domain, task)))
    if len(name) > MAX_NAME_CHARACTERS:  # the telecom domain's ids list every fault of the task
        name = f"{name[: MAX_NAME_CHARACTERS - 9]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return ScenarioRecord(name, tags=(domain,) if domain else ())


def _brief(task: dict[str, Any]) -> str:
    """Write the simulated user's instructions as the prompt."""
    instructions = dig(task, "user_scenario", "instructions")
    parts = [f"{label}: {text}" for key, label in _BRIEF.items() if (text := as_name(dig(instructions, key)))]
    return paragraphs(as_name(instructions), *parts) or as_name(task.get("ticket"))


def _read_dialogue(messages: Any, source: Source, row: int | None, intake: Intake) -> Conversation:
    chat = add_messages(Conversation(intake, source, row, opens_with_task=False), messages)
    for step in chat.steps:
        if step.role == "user":
            for signal, words in _SIGNALS.items():
                step.message = step.message.replace(signal, words)
    return chat
