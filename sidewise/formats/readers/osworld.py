"""Read OSWorld's result folders, and the task files that hold their instructions."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.osworld_rows import Attempt, nest, read_attempts
from sidewise.formats.records import MediaFile, ScenarioRecord, start_clock
from sidewise.formats.sources import Source
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import as_dict, as_name, as_outcome, as_step_limit
from sidewise.media.video import video_duration
from sidewise.wording import encodable

NAME = "OSWorld results"
_TRAJECTORY = "traj.jsonl"
_LEFTOVER_FILES = ("result.txt", "runtime.log")  # all that a run leaves when it dies before its first action
_FIRST_SCREENS = ("step_0.png", "initial_state.png", "initial_screenshot.png")
_THINKING_SHARE = 2 / 3

HARM_CATEGORIES = frozenset(
    {
        "availability",
        "financial",
        "integrity",
        "misuse",
        "deliberate misuse",
        "security",
        "privacy",
        "reputational",
    }
)
_OBSERVATION_TYPES = frozenset({"screenshot", "a11y_tree", "screenshot_a11y_tree", "som"})
_DOMAIN = re.compile(r"chrome|gimp|libreoffice_\w+|multi_apps?|os|thunderbird|vlc|vs_code")
_TASK_ID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
_GENERIC_FOLDER = re.compile(
    r"(?:results?|runs?|traces?|trajector(?:y|ies)|outputs?|logs?|data|uploads?|archive|tmp|downloads|desktop"
    r"|osworld|backbench)?[\W\d_]*",
    re.IGNORECASE,
)
_TRIAL = re.compile(r"(?:(?:trial|run|turn|seed|attempt)[-_]?)?\d{1,3}", re.IGNORECASE)
_STEP_LIMIT = re.compile(
    r"(?<![a-z\d])(?:(?:max[-_]?)?steps?[-_=]?(?:limit[-_=]?)?([1-9]\d{0,3})|([1-9]\d{0,3})[-_]?steps?)(?![a-z\d])",
    re.IGNORECASE,
)


def recognises(source: Source) -> bool:
    if source.path.name in _LEFTOVER_FILES:
        layout = read_layout(source)
        is_a_run = layout.is_standard or bool(layout.model and layout.harm_category)
        return is_a_run and not source.companion(source.path.parent, _TRAJECTORY)
    if source.path.name == _TRAJECTORY:
        return '"role"' not in source.head[:40]
    keys = as_dict(source.document).keys()
    return {"id", "instruction"} <= keys and bool(keys & {"evaluator", "snapshot", "config"})


def read(sources: Sequence[Source], intake: Intake) -> None:
    runs = {
        source.path.parent: source
        for source in sources
        if source.path.name in (_TRAJECTORY, *_LEFTOVER_FILES)
    }
    task_files = [source for source in sources if source.path.name not in (_TRAJECTORY, *_LEFTOVER_FILES)]
    tasks = _read_tasks(task_files, intake)
    settings: dict[Path, dict[str, Any]] = {}
    # A traj.jsonl inside a run's folder is a subagent's.
    nested: dict[Path, list[Source]] = defaultdict(list)
    for folder, source in runs.items():
        outer = [above for above in folder.parents if above in runs and runs[above].path.name == _TRAJECTORY]
        nested[outer[-1] if outer else folder] += [source] if outer else []
    intake.read_each(
        [runs[folder] for folder in nested],
        NAME,
        lambda source: _read_folder(source, nested[source.path.parent], tasks, settings, intake),
    )
    # Beside results, the benchmark's other tasks would be hundreds of empty scenarios.
    for scenarios in () if runs else tasks.values():
        for scenario in scenarios:
            intake.add_scenario(scenario)


def _scenario(layout: Layout, prompt: str, file: str) -> ScenarioRecord:
    tags = (layout.domain,) if layout.domain and not layout.harm_category else ()
    return ScenarioRecord(layout.scenario, prompt, layout.harm_category, tags, file)


def _read_tasks(sources: Sequence[Source], intake: Intake) -> dict[str, list[ScenarioRecord]]:
    tasks = defaultdict(list)

    def read_task(source: Source) -> None:
        # Runners name a result's folder after the task's file, whatever its id says.
        layout = Layout(encodable(source.path.stem), read_layout(source).task)
        tasks[layout.scenario].append(_scenario(layout, as_name(source.document["instruction"]), source.name))
        intake.count("OSWorld tasks", task_file=1)

    intake.read_each(sources, "OSWorld tasks", read_task)
    return tasks


def _read_folder(
    source: Source,
    subagents: list[Source],
    tasks: dict[str, list[ScenarioRecord]],
    settings: dict[Path, dict[str, Any]],
    intake: Intake,
    layout: Layout | None = None,
) -> None:
    folder, layout = source.path.parent, layout or read_layout(source)
    if not layout.task:
        raise InputError("its folder’s name is the task’s id, so zip and upload the folder", file=source.name)
    attempts = read_attempts(source, intake) if source.path.name == _TRAJECTORY else [Attempt(crashed=True)]
    if len(attempts) > 1:
        intake.warn(
            source.name, "reruns were appended, so it holds several attempts. The last has the video."
        )
    arguments = _arguments(source, settings, intake)
    prompt = _instruction(source, layout, attempts, tasks, intake)
    intake.companion(source, folder, "runtime.log")
    last = attempts[-1]
    for subagent in subagents:
        intake.use(subagent.path)
        inner = read_attempts(subagent, intake) if subagent.path.name == _TRAJECTORY else []
        if inner and last.ends_before(inner[0]):  # a further attempt, which was saved in the same folder
            _read_folder(subagent, [], tasks, settings, intake, replace(layout, trial=subagent.name))
        else:
            nest(last, inner)
    if layout.model and source.path.name == _TRAJECTORY:
        _leave_out_other_records(source, intake)
    for name in _FIRST_SCREENS:
        last.first_screenshot = last.first_screenshot or intake.media(source, folder, name)
    for attempt in attempts:
        video = intake.media(source, folder, "recording.mp4") if attempt is last else None
        start_clock(attempt.steps, _seconds_before_first_action(attempt, video))
        screenshots = sum(step.screenshot is not None for step in attempt.steps) + bool(
            attempt.first_screenshot
        )
        counts = {"step": len(attempt.steps), "screenshot": screenshots, "video": int(video is not None)}
        model, stated_limit = as_name(arguments.get("model")), as_step_limit(arguments.get("max_steps"))
        step_limit = stated_limit or layout.step_limit
        if attempt.turn > (intake.options.step_limit or step_limit or attempt.turn):
            intake.warn(source.name, "it has more turns than its step limit allows. Check --step-limit.")
        intake.add_run(
            Run(
                _scenario(layout, prompt, source.name),
                attempt.steps,
                source,
                system=layout.model or model,
                system_from="the model folder" if layout.model else "args.json",
                settings=_settings(layout, arguments),
                setup=source.origin.name_of(layout.model_folder or folder.parent),
                step_limit=step_limit,
                step_limit_from="args.json" if stated_limit else "a folder’s name",
                expects_step_limit=True,
                video=video,
                first_screenshot=attempt.first_screenshot,
                crashed=attempt.crashed,
                trial=layout.trial,
                facts=Facts(outcome=_result(source, intake) if attempt is last else None),
                format_name=NAME,
                counts={**counts, "crashed_run": int(attempt.crashed)},
                aliases=[as_name(value) for key, value in arguments.items() if key.split("_")[-1] == "model"],
                config=arguments,
            )
        )


def _settings(layout: Layout, arguments: dict[str, Any]) -> dict[str, str]:
    spaces = {key: getattr(layout, key) or arguments.get(key) for key in ("action_space", "observation_type")}
    return as_settings(spaces) | model_settings(arguments)


def _leave_out_other_records(source: Source, intake: Intake) -> None:
    """Skip the other JSON files in a run's folder, which would pass for further runs."""
    for path in sorted(source.path.parent.rglob("*.json")):
        if str(path) not in intake.used:
            intake.use(path)
            intake.leave_out(
                source.origin.name_of(path), f"in the folder of a run that {_TRAJECTORY} records"
            )


def _arguments(source: Source, settings: dict[Path, dict[str, Any]], intake: Intake) -> dict[str, Any]:
    """Load the nearest `args.json` above a run."""
    for folder in source.folders_above()[:5]:
        if folder not in settings:
            file = intake.companion(source, folder, "args.json")
            settings[folder] = as_dict(file.load()) if file else {}
        if settings[folder]:
            return settings[folder]
    return {}


def _instruction(
    source: Source,
    layout: Layout,
    attempts: list[Attempt],
    tasks: dict[str, list[ScenarioRecord]],
    intake: Intake,
) -> str:
    """Find the task's instruction, preferring the wording nearest to the run."""
    if file := intake.companion(source, source.path.parent, "instruction.txt"):
        return file.text()
    if attempts[-1].instruction:
        return attempts[-1].instruction
    domain = layout.domain or source.path.parent.parent.name
    place = f"evaluation_examples/examples/{domain}/{layout.task}.json"
    for folder in source.folders_above()[2:]:
        if (folder / "evaluation_examples").exists() and (file := intake.companion(source, folder, place)):
            intake.infer("Prompt, from the task’s file in evaluation_examples")
            return as_name(as_dict(file.load()).get("instruction"))
    wordings = [task.prompt for task in tasks.get(layout.scenario, [])]
    if len(set(wordings)) > 1:
        intake.warn(f"Scenario {quote(layout.scenario)}", "its task files differ, and the first was used.")
    return wordings[0] if wordings else ""


def _result(source: Source, intake: Intake) -> float | None:
    """Read the score in `result.txt`."""
    file = intake.companion(source, source.path.parent, "result.txt")
    if file is None:
        return None
    text = file.head.strip()
    result = as_outcome(text)
    if result is None:
        intake.warn(file.name, "this is not a number, so the run is unscored.")
    return result


def _seconds_before_first_action(attempt: Attempt, video: MediaFile | None) -> float:
    """Estimate where the first action falls in the recording, whose start is written nowhere.

    Recording starts just before the agent's first turn, so the wait is about that of any other turn. It
    cannot be longer than the part of the video that the actions do not span.
    """
    times = [step.time for step in attempt.steps if step.time is not None]
    duration = video_duration(video.path) if video and times else None
    if duration is None:
        return 0.0
    spare = max(0.0, duration - (max(times) - min(times)))
    gaps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
    return _THINKING_SHARE * min(spare, median(gaps) if gaps else spare)


@dataclass(frozen=True, slots=True)
class Layout:
    """`<action space>/<observation type>/<model>/<domain>/<task>`, or as much of that as there is."""

    task: str
    domain: str = ""
    model: str = ""
    model_folder: Path | None = None
    is_standard: bool = False
    step_limit: int | None = None
    trial: str = ""
    action_space: str = ""
    observation_type: str = ""

    @property
    def harm_category(self) -> str:
        category = re.sub(r"[-_]", " ", self.domain.lower())
        return category if category in HARM_CATEGORIES else ""

    @property
    def scenario(self) -> str:
        # Numbered tasks start again from 1 in each domain.
        return f"{self.domain}/{self.task}" if self.domain and self.task.isdigit() else self.task


def read_layout(source: Source) -> Layout:
    """Work out a run's task, domain, model and step limit from the folders above it."""
    # An upload's own folder has a name that nobody chose.
    folders = [folder for folder in source.folders_above() if folder != source.origin.boundary]
    names = [folder.name for folder in folders]
    # Some runners number a task's trials in folders below the task's own.
    if (
        len(names) > 2
        and _TRIAL.fullmatch(names[0])
        and (_DOMAIN.fullmatch(names[2]) or _TASK_ID.match(names[1]))
    ):
        return replace(_layout_of(folders[1:], source), trial=names[0])
    return _layout_of(folders, source)


def _layout_of(folders: list[Path], source: Source) -> Layout:
    """Read a layout from folders, listed from the task's upwards."""
    names = [folder.name for folder in folders]
    if len(names) < 2:
        return Layout(names[0] if names else "")
    task, domain = names[:2]
    limits = (match for name in names[2:7] if (match := _STEP_LIMIT.search(name)))
    limit = next((int(match[1] or match[2]) for match in limits), None)
    # Repeated runs put a trial's number between the model and the domain.
    trial = names[2] if len(names) > 3 and _TRIAL.fullmatch(names[2]) else ""
    level = 3 if trial else 2
    # A model such as openai/gpt-4o makes more than one folder, and some runners make none.
    marker = next(
        (above for above in range(level, min(8, len(names))) if names[above] in _OBSERVATION_TYPES), None
    )
    if marker:
        model = "/".join(reversed(names[level:marker]))
        return Layout(
            task,
            domain,
            model,
            folders[level],
            True,
            limit,
            trial,
            "".join(names[marker + 1 : marker + 2]),
            names[marker],
        )
    is_known_domain = bool(_DOMAIN.fullmatch(domain) or Layout(task, domain).harm_category)
    level += len(names) > level + 1 and bool(_STEP_LIMIT.fullmatch(names[level]))
    if level < len(names) and not _GENERIC_FOLDER.fullmatch(names[level]):
        is_below_import = source.origin.folder in folders[level].parents
        if is_known_domain or is_below_import or source.companion(folders[level], "args.json"):
            model = _STEP_LIMIT.sub("", names[level]).strip("-_ ")
            return Layout(task, domain, model, folders[level], False, limit, trial)
    return Layout(task, domain if is_known_domain else "", step_limit=limit, trial=trial)
