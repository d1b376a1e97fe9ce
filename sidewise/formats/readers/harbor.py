"""Read Harbor's trials. The folder gives the task, system and score, and the agent's log the steps."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path, PureWindowsPath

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
from sidewise.formats.sources import MEDIA_SUFFIXES, Source, partition
from sidewise.formats.steps.conversations import system_name
from sidewise.formats.systems import agent_settings
from sidewise.formats.values import as_count, as_number, as_step_limit, as_text, as_timestamp

NAME = "Harbor trials"
AGENTS = (mini_swe_agent, swe_agent, openhands, claude_code, codex, cline)  # whose own logs a trial may hold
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


class _Trial:
    """What a trial's `result.json` and `config.json` say."""

    def __init__(self, source: Source, jobs_with_results: set[Path]) -> None:
        self.source, self.job = source, source.path.parent.parent
        self.result = result = source.load_companion("result.json")
        self.config = config = source.load_companion("config.json") or result.child("config")
        self.scaffold = result.name("agent_info.name") or config.name("agent.name")
        self.model = config.name("agent.model_name") or result.name("agent_info.model_info.name")
        folder = PureWindowsPath(config.name("task.path")).name  # either kind of slash
        self.task = result.name("task_name") or config.name("task.name") or folder
        self.agent_in_job = self.job, as_text([self.scaffold, config.at("agent.kwargs")])
        stages = result, *result.children("step_results")
        self.errors = [each.child("exception_info") for each in stages if each.get("exception_info")]
        self._is_unfinished = not result and self.job in jobs_with_results  # so Harbor would run it again

    @property
    def has_crashed(self) -> bool:
        kinds = [error.name("exception_type") for error in self.errors]
        return any(not (_VERIFIERS_ERROR.search(kind) or _AT_A_LIMIT.fullmatch(kind)) for kind in kinds)

    def why_not_run(self, has_steps: bool) -> str | None:
        """Return why Harbor did not grade the trial, or None if it did."""
        never_started = not has_steps and self.result.get("agent_execution", True) is None
        for error in self.errors:
            kind, is_graded = error.name("exception_type"), error.at("policy_override.should_grade")
            if is_graded is False or (not is_graded and (_NOT_GRADED.fullmatch(kind) or never_started)):
                return kind[:100] or "an error"
        return "no result.json" if self._is_unfinished else None


def recognises(source: Source) -> bool:
    if source.path.name not in ("result.json", "config.json"):
        return False
    is_of_a_job = source.fields.has("n_total_trials", "stats") or source.fields.has("job_name", "agents")
    return is_of_a_job or _is_trial_file(source)


def _is_trial_file(source: Source) -> bool:
    file, has_logs = source.fields, (source.path.parent / "agent").is_dir()
    names_a_task = file.child("task").has_any("path", "name")
    is_config = isinstance(file.get("agent"), dict) and (has_logs or names_a_task)
    return is_config or ("task_name" in file and (has_logs or "agent_info" in file))


def read(sources: Sequence[Source], intake: Intake) -> None:
    trial_files, job_files = partition([source.use() for source in sources], _is_trial_file)
    for source, name in product(job_files, _JOBS_OTHER_FILES):
        source.companion(name)
    jobs_with_results = {each.path.parent.parent for each in trial_files if each.path.name == "result.json"}
    # A trial that crashed before it named its model is of the system that the rest of its job shows.
    models: dict[tuple[Path, str], Counter[str]] = defaultdict(Counter)
    waiting: dict[Path, tuple[_Trial, Run]] = {}

    def read_trial(source: Source) -> Iterator[Run]:
        trial = _Trial(source, jobs_with_results)
        run = _read_run(trial)
        if model := trial.model or run.model:
            models[trial.agent_in_job][model] += 1
            yield _with_system(run, trial, model)
        else:
            waiting[source.path] = trial, run

    def name_waiting(source: Source) -> Iterator[Run]:
        trial, run = waiting[source.path]
        model = next((model for model, _ in models[trial.agent_in_job].most_common()), "")
        if not model and any(models.values()):
            source.warn("no trial of its job names a model, so the job’s folder stands for one.")
            model = trial.job.name
        yield _with_system(run, trial, model)

    intake.add_runs(list({each.path.parent: each for each in trial_files}.values()), NAME, read_trial)
    intake.add_runs([trial.source for trial, _ in waiting.values()], NAME, name_waiting)


def _with_system(run: Run, trial: _Trial, model: str) -> Run:
    scaffold = trial.scaffold or run.system.partition("/")[0]
    run.system, run.system_from = system_name(scaffold, model), "the agent and its model"
    run.aliases += (scaffold, trial.model)
    return run


def _read_run(trial: _Trial) -> Run:
    source, result, folder = trial.source, trial.result, trial.source.path.parent.name
    run = _agents_run(trial)
    not_run = trial.why_not_run(has_steps=run is not None)
    if run is None and not not_run:
        source.warn("this trial has no trajectory and no log of a known kind, so it has no steps.")
    run = run or Run(source=source, task=ScenarioRecord(""), format_name=NAME)
    settings, rewards = trial.config.child("agent.kwargs"), result.child("verifier_result.rewards")
    limit_name = next((name for name in _LIMIT_SETTINGS if settings.get(name)), "")
    start, end = map(as_timestamp, result.child("agent_execution").each("started_at", "finished_at"))
    usage, crashed = result.child("agent_result"), trial.has_crashed and not not_run
    source.hide(Hidden.ERROR_TEXT, crashed)
    return replace(
        run,
        task=ScenarioRecord(trial.task or run.task.name or folder, run.task.prompt),
        may_lack_prompt=False,
        trial=folder,
        settings=agent_settings(settings),
        setup="",
        step_limit=as_step_limit(settings.get(limit_name)),
        step_limit_from=f"the trial’s {limit_name}",
        expects_step_limit=not trial.config,
        crashed=crashed,
        facts=replace(
            run.facts,
            outcome=as_number(next(iter(rewards.values())) if len(rewards) == 1 else rewards.get("reward")),
            cost=usage.number("cost_usd") or run.facts.cost,
            tokens=as_count(*usage.each("n_input_tokens", "n_output_tokens")) or run.facts.tokens,
            seconds=end - start if start and end else None,
            not_run=not_run,
        ),
        config=[trial.config, run.config],
        format_name=NAME,
        counts={"step": len(run.steps), "tool_call": run.calls, "crashed_run": crashed},
    )


def _agents_run(trial: _Trial) -> Run | None:
    """Read the run from its ATIF trajectory or, failing that, from the agent's fullest log."""
    trajectories, logs = [], []
    for file in list(_agents_files(trial.source)):
        if file.path.name == "trajectory.json" and file.document is None:
            file.load()  # says what is wrong with it
        if atif.recognises(file):
            trajectories.append(file)
        elif reader := next((each for each in (*AGENTS, traces, chat) if each.recognises(file)), None):
            logs.append((file, reader.runs_in))
        file.forget()
    if stages := _stages(trial, atif.starts_among(trajectories)):
        trial.source.hide(Hidden.REPEAT, len(logs))
        return atif.read_run(stages)
    # A log with the prompt in it is larger than the same run's printed output.
    logs.sort(key=lambda log: (log[0].path.suffix == ".txt", -log[0].path.stat().st_size))
    for file, runs_in in logs:
        for run in runs_in(file):
            requests = [log.path for log, _ in logs if log.path.name == file.path.name == "request.json"]
            if requests and file.path != max(requests, key=lambda path: (len(str(path)), path)):
                run.misreadings.append(
                    "its trial has later requests that do not repeat it, so steps would be missing"
                )
            return run
    return None


def _agents_files(source: Source) -> Iterator[Source]:
    """Yield the trial's files that may be the agent's logs."""
    folder = source.path.parent
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        file = None if path.suffix.lower() in MEDIA_SUFFIXES else source.companion(inside.as_posix())
        if file and _SIMULATED_USER in inside.parts:
            source.hide(Hidden.SIMULATED_USER)
        elif file and (path.name == "trajectory.json" or _NOT_THE_AGENTS.isdisjoint(inside.parts)):
            yield file


def _stages(trial: _Trial, starts: list[Source]) -> list[Source]:
    """Choose one trajectory for each of the trial's stages, in order."""
    order = {stage.name("step_name"): at for at, stage in enumerate(trial.result.children("step_results"))}
    chosen: dict[str, Source] = {}
    starts.sort(key=lambda each: (each.path.name != "trajectory.json", each.path.parent.name != "agent"))
    for start in starts:
        parts = start.path.relative_to(trial.source.path.parent).parts
        if chosen.setdefault(parts[1] if parts[0] == "steps" else "", start) is not start:
            start.warn("left out: its trial has another trajectory, which does not refer to this one.")
    return [chosen[stage] for stage in sorted(chosen, key=lambda name: (order.get(name, math.inf), name))]
