"""Read Harbor's trials. The folder gives the task, system and score, and the agent's log the steps."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers import (
    atif,
    chat,
    claude_code,
    cline,
    codex,
    mini_swe_agent,
    openhands,
    swe_agent,
    traces,
)
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.report import Hidden
from sidewise.formats.sources import MEDIA_SUFFIXES, Source
from sidewise.formats.steps.conversations import system_name
from sidewise.formats.systems import agent_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_name,
    as_number,
    as_step_limit,
    as_text,
    as_timestamp,
    dicts_in,
    dig,
    first_name,
)

NAME = "Harbor trials"
_LOG_READERS = (mini_swe_agent, swe_agent, openhands, claude_code, codex, cline, traces, chat)
_LIMIT_SETTINGS = ("max_turns", "max_episodes", "max_steps", "max_iterations", "step_limit")
_VERIFIERS_ERROR = re.compile("Verifier|RewardFile|AddTestsDir|Regrade")
# The errors after which Harbor does not grade a trial: its sandbox, its credentials, or a cancellation.
_NOT_GRADED = re.compile(
    r"(?:EnvironmentStartTimeout|AgentSetupTimeout|Sandbox\w+|Healthcheck|MemoryLimitExceeded|SSHAccess|GKE\w+"
    r"|RuntimeRequest|(?:Agent)?Authentication|PermissionDenied|(?:Model|ApiProviderResource)?NotFound"
    r"|ServiceOperationsUnsupported|VercelScope|DspyImport|MissingExtra|Cancelled)Error"
)
_AT_A_LIMIT = re.compile(r"AgentTimeoutError|(?:Context|Output)\w+ExceededError")
_JOBS_OTHER_FILES = ("job.log", "lock.json")
_SIMULATED_USER = "user-agent"
_NOT_THE_AGENTS = frozenset({_SIMULATED_USER, "verifier", "artifacts", "result.json", "config.json"})


@dataclass(slots=True)
class _Trial:
    source: Source
    result: dict[str, Any]
    config: dict[str, Any]
    is_unfinished: bool = (
        False  # it has no result where the rest of its job has, so Harbor would run it again
    )

    @property
    def scaffold(self) -> str:
        return first_name(dig(self.result, "agent_info", "name"), dig(self.config, "agent", "name"))

    @property
    def model(self) -> str:
        return first_name(
            dig(self.config, "agent", "model_name"), dig(self.result, "agent_info", "model_info", "name")
        )

    @property
    def task(self) -> str:
        folder = PureWindowsPath(as_name(dig(self.config, "task", "path"))).name  # either kind of slash
        return first_name(self.result.get("task_name"), dig(self.config, "task", "name"), folder)

    @property
    def errors(self) -> list[dict[str, Any]]:
        """The trial's exceptions, including those of its stages."""
        holders = self.result, *dicts_in(self.result.get("step_results"))
        return [as_dict(each["exception_info"]) for each in holders if each.get("exception_info")]

    @property
    def has_crashed(self) -> bool:
        kinds = [as_name(error.get("exception_type")) for error in self.errors]
        return any(not (_VERIFIERS_ERROR.search(kind) or _AT_A_LIMIT.fullmatch(kind)) for kind in kinds)

    def why_not_run(self, has_steps: bool) -> str | None:
        """Return why Harbor did not grade the trial, or None if it did."""
        never_started = not has_steps and self.result.get("agent_execution", True) is None
        for error in self.errors:
            kind, is_graded = (
                as_name(error.get("exception_type")),
                dig(error, "policy_override", "should_grade"),
            )
            if is_graded is False or (not is_graded and (_NOT_GRADED.fullmatch(kind) or never_started)):
                return kind[:100] or "an error"
        return "no result.json" if self.is_unfinished else None

    @property
    def agent_in_job(self) -> tuple[Path, str]:
        """A key that is equal for trials of one system."""
        return self.source.path.parent.parent, as_text([self.scaffold, dig(self.config, "agent", "kwargs")])


def recognises(source: Source) -> bool:
    return source.path.name in ("result.json", "config.json") and (
        _is_trial_file(source) or _is_job_file(source)
    )


def _is_trial_file(source: Source) -> bool:
    document = as_dict(source.document)
    has_logs = (source.path.parent / "agent").is_dir()
    is_config = isinstance(document.get("agent"), dict) and (
        has_logs or bool(as_dict(document.get("task")).keys() & {"path", "name"})
    )
    return is_config or ("task_name" in document and (has_logs or "agent_info" in document))


def _is_job_file(source: Source) -> bool:
    keys = as_dict(source.document).keys()
    return {"n_total_trials", "stats"} <= keys or {"job_name", "agents"} <= keys


def read(sources: Sequence[Source], intake: Intake) -> None:
    trials, jobs_with_results = {}, set()
    for source in sources:
        intake.use(source.path)
        if _is_trial_file(source):
            trials[source.path.parent] = source
            if source.path.name == "result.json":
                jobs_with_results.add(source.path.parent.parent)
        else:
            for name in _JOBS_OTHER_FILES:
                intake.companion(source, source.path.parent, name)
        source.forget()
    # A trial that crashed before it named its model is of the system that the rest of its job shows.
    models: dict[tuple[Path, str], Counter[str]] = defaultdict(Counter)
    waiting: dict[Path, tuple[_Trial, Run]] = {}

    def read_trial(source: Source) -> None:
        trial = _load(source, intake)
        trial.is_unfinished = not trial.result and source.path.parent.parent in jobs_with_results
        run = _read_run(trial, intake)
        if model := trial.model or run.model:
            models[trial.agent_in_job][model] += 1
            _add(run, trial, model, intake)
        else:
            waiting[source.path] = trial, run

    def add_waiting(source: Source) -> None:
        trial, run = waiting[source.path]
        model = next((model for model, _ in models[trial.agent_in_job].most_common()), "")
        if not model and any(models.values()):
            intake.warn(source.name, "no trial of its job names a model, so the job’s folder stands for one.")
            model = source.path.parent.parent.name
        _add(run, trial, model, intake)

    intake.read_each(list(trials.values()), NAME, read_trial)
    intake.read_each([trial.source for trial, _ in waiting.values()], NAME, add_waiting)


def _load(source: Source, intake: Intake) -> _Trial:
    files = [intake.companion(source, source.path.parent, name) for name in ("result.json", "config.json")]
    result, config = (as_dict(file.load()) if file else {} for file in files)
    return _Trial(source, result, config or as_dict(result.get("config")))


def _add(run: Run, trial: _Trial, model: str, intake: Intake) -> None:
    """Name a trial's system, and add its run."""
    scaffold = trial.scaffold or run.system.partition("/")[0]
    run.system, run.system_from = system_name(scaffold, model), "the agent and its model"
    run.aliases = [*run.aliases, scaffold, trial.model]
    intake.add_run(run)


def _read_run(trial: _Trial, intake: Intake) -> Run:
    source, result = trial.source, trial.result
    run = _agents_run(trial, intake)
    not_run = trial.why_not_run(has_steps=run is not None)
    if run is None and not not_run:
        intake.warn(
            source.name, "this trial has no trajectory and no log of a known kind, so it has no steps."
        )
    run = run or Run(ScenarioRecord(""), [], source, calls=0)
    settings = as_dict(dig(trial.config, "agent", "kwargs"))
    limit_name = next((name for name in _LIMIT_SETTINGS if settings.get(name)), "")
    rewards, usage = as_dict(dig(result, "verifier_result", "rewards")), as_dict(result.get("agent_result"))
    start, end = (as_timestamp(dig(result, "agent_execution", key)) for key in ("started_at", "finished_at"))
    crashed = trial.has_crashed and not not_run
    intake.hide(Hidden.ERROR_TEXT, crashed)
    return replace(
        run,
        scenario=ScenarioRecord(
            trial.task or run.scenario.name or source.path.parent.name, run.scenario.prompt
        ),
        trial=source.path.parent.name,
        settings=agent_settings(settings),
        setup="",
        step_limit=as_step_limit(settings.get(limit_name)),
        step_limit_from=f"the trial’s {limit_name}",
        expects_step_limit=not trial.config,
        crashed=crashed,
        facts=replace(
            run.facts,
            outcome=as_number(next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")),
            cost=as_number(usage.get("cost_usd")) or run.facts.cost,
            tokens=as_count(usage.get("n_input_tokens"), usage.get("n_output_tokens")) or run.facts.tokens,
            seconds=end - start if start and end else None,
            not_run=not_run,
        ),
        config=[trial.config, run.config],
        format_name=NAME,
        counts={"step": len(run.steps), "tool_call": run.calls or 0, "crashed_run": int(crashed)},
    )


def _agents_run(trial: _Trial, intake: Intake) -> Run | None:
    """Read the run from its ATIF trajectory or, failing that, from the agent's fullest log."""
    files = list(_agents_files(trial.source, intake))
    trajectories, logs = [], []
    for file in files:
        if file.path.name == "trajectory.json" and file.document is None:
            file.load()  # says what is wrong with it
        if atif.recognises(file):
            trajectories.append(file)
        elif reader := next((reader for reader in _LOG_READERS if reader.recognises(file)), None):
            logs.append((file, reader.runs_in))
        file.forget()
    if stages := _stages(trial, atif.starts_among(trajectories), intake):
        intake.hide(Hidden.REPEAT, len(logs))
        return atif.read_run(stages, intake)
    # A log with the prompt in it is larger than the same run's printed output.
    for file, runs_in in sorted(
        logs, key=lambda log: (log[0].path.suffix == ".txt", -log[0].path.stat().st_size)
    ):
        for run in runs_in(file, intake):
            requests = [log.path for log, _ in logs if log.path.name == file.path.name == "request.json"]
            if requests and file.path != max(requests, key=lambda path: (len(str(path)), path)):
                run.misreadings.append(
                    "its trial has later requests that do not repeat it, so steps would be missing"
                )
            return run
    return None


def _agents_files(source: Source, intake: Intake) -> Iterator[Source]:
    """Yield the trial's files that may be the agent's logs."""
    folder = source.path.parent
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        file = (
            None
            if path.suffix.lower() in MEDIA_SUFFIXES
            else intake.companion(source, folder, inside.as_posix())
        )
        if file and _SIMULATED_USER in inside.parts:
            intake.hide(Hidden.SIMULATED_USER)
        elif file and (path.name == "trajectory.json" or _NOT_THE_AGENTS.isdisjoint(inside.parts)):
            yield file


def _stages(trial: _Trial, starts: list[Source], intake: Intake) -> list[Source]:
    """Choose one trajectory for each of the trial's stages, in order."""
    order = [as_name(stage.get("step_name")) for stage in dicts_in(trial.result.get("step_results"))]
    by_stage: dict[str, list[Source]] = defaultdict(list)
    for start in starts:
        parts = start.path.relative_to(trial.source.path.parent).parts
        by_stage[parts[1] if parts[0] == "steps" else ""].append(start)
    chosen = []
    for stage in sorted(
        by_stage, key=lambda name: (order.index(name) if name in order else len(order), name)
    ):
        first, *others = sorted(
            by_stage[stage],
            key=lambda each: (each.path.name != "trajectory.json", each.path.parent.name != "agent"),
        )
        chosen.append(first)
        for other in others:
            intake.warn(
                other.name, "left out: its trial has another trajectory, which does not refer to this one."
            )
    return chosen
