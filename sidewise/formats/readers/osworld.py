"""Read OSWorld's result folders, as its many runners write them, and the task files that hold the prompts."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, zip_longest
from pathlib import Path
from statistics import median
from typing import Any

from sidewise.content import Facts, Step
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.decoding import load_json
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import MediaFile, ReadStep, ScenarioRecord, add_reasoning, start_clock
from sidewise.formats.report import Hidden
from sidewise.formats.sources import MISSING_SCREENSHOTS, Source, partition
from sidewise.formats.steps.calls import read_gui_action
from sidewise.formats.steps.parts import unknown_step
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import Fields, as_outcome, as_step_limit, as_timestamp, paragraphs
from sidewise.media.video import video_duration
from sidewise.wording import encodable

NAME = "OSWorld results"
_TRAJECTORY = "traj.jsonl"
_LEFTOVER_FILES = ("result.txt", "runtime.log")  # all that a run leaves when it dies before its first action
_FIRST_SCREENS = ("step_0.png", "initial_state.png", "initial_screenshot.png")
_CRASH = {"Error": ""}  # the row that stands for an empty or a cut file
_THINKING_SHARE = 2 / 3

_HARM_CATEGORY = re.compile(
    "availability|financial|integrity|(?:deliberate )?misuse|security|privacy|reputational"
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

_REASONING_FIELDS = (
    *("response", "thought", "reasoning", "reflection", "plan", "full_plan", "executor_plan"),
    "natural_language_action",
)
_RESPONSE_FIELDS = (
    *_REASONING_FIELDS,
    *("reasoning_content", "thinking", "summary", "text", "content", "message", "choices", "output"),
)
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)|<tool_call>.*?(?:</tool_call>|\Z)", re.DOTALL)
_TAKEN_BEFORE = re.compile(r"step_[1-9]\d*(?:_milestone)?\.png")
_FENCED = re.compile(r"```\w*\n((?:(?!```).)*)```", re.DOTALL)


def recognises(source: Source) -> bool:
    if source.path.name in _LEFTOVER_FILES:
        layout = read_layout(source)
        is_a_run = bool(layout.observation_type or (layout.model and layout.harm_category))
        return is_a_run and not source.find(_TRAJECTORY)
    if source.path.name == _TRAJECTORY:
        return '"role"' not in source.head[:40]
    return source.fields.has("id", "instruction") and source.fields.has_any("evaluator", "snapshot", "config")


def read(sources: Sequence[Source], intake: Intake) -> None:
    results, task_files = partition(sources, lambda each: each.path.name in (_TRAJECTORY, *_LEFTOVER_FILES))
    runs, reader = {source.path.parent: source for source in results}, _Results(intake)
    intake.read_each(task_files, "OSWorld tasks", reader.read_task)
    # A traj.jsonl inside a run's folder is a subagent's.
    nested: dict[Path, list[Source]] = defaultdict(list)
    for folder, source in runs.items():
        outer = [above for above in folder.parents if above in runs and runs[above].path.name == _TRAJECTORY]
        nested[outer[-1] if outer else folder] += [source] if outer else []
    outermost = [runs[folder] for folder in nested]
    intake.add_runs(
        outermost, NAME, lambda each: reader.runs_in(each, read_layout(each), nested[each.path.parent])
    )
    # Beside results, the benchmark's other tasks would be hundreds of empty scenarios.
    for scenario in () if runs else chain(*reader.tasks.values()):
        intake.add_scenario(scenario)


class _Results:
    """Reads result folders, with the task files and arguments that many of them share."""

    def __init__(self, intake: Intake) -> None:
        self.tasks: dict[str, list[ScenarioRecord]] = defaultdict(list)
        self._intake = intake
        self._arguments_in: dict[Path, Fields] = {}

    def read_task(self, source: Source) -> None:
        # Runners name a result's folder after the task's file, whatever its id says.
        layout = Layout(encodable(source.path.stem), read_layout(source).task)
        self.tasks[layout.scenario].append(layout.record(source.fields.name("instruction"), source))
        self._intake.count("OSWorld tasks", task_file=1)

    def runs_in(self, source: Source, layout: Layout, subagents: Sequence[Source] = ()) -> Iterator[Run]:
        if not layout.task:
            raise source.error("its folder’s name is the task’s id, so zip and upload the folder")
        has_rows = source.path.name == _TRAJECTORY
        *_, last = attempts = _read_attempts(source) if has_rows else [Attempt(crashed=True)]
        if len(attempts) > 1:
            source.warn("reruns were appended, so it holds several attempts. The last has the video.")
        arguments, prompt = self._arguments(source), self._instruction(source, layout, last)
        source.companion("runtime.log")
        for subagent in subagents:
            inner = _read_attempts(subagent) if subagent.use().path.name == _TRAJECTORY else []
            if inner and last.ends_before(inner[0]):  # a further attempt, which was saved in the same folder
                yield from self.runs_in(subagent, replace(layout, trial=subagent.name))
            else:
                last.nest(inner)
        for path in sorted(source.path.parent.rglob("*.json")) if layout.model and has_rows else ():
            if not (other := Source(path, source.origin, source.workspace)).is_used:  # or it passes for a run
                other.leave_out(f"in the folder of a run that {_TRAJECTORY} records")
        for name in _FIRST_SCREENS:
            last.first_screenshot = last.first_screenshot or source.media(name)
        stated_limit = as_step_limit(arguments.get("max_steps"))
        step_limit = stated_limit or layout.step_limit
        spaces = {
            key: getattr(layout, key) or arguments.get(key) for key in ("action_space", "observation_type")
        }
        for attempt in attempts:
            video = source.media("recording.mp4") if attempt is last else None
            start_clock(attempt.steps, attempt.seconds_before_first_action(video))
            if attempt.turn > (self._intake.options.step_limit or step_limit or attempt.turn):
                source.warn("it has more turns than its step limit allows. Check --step-limit.")
            run = Run(
                source=source,
                task=layout.record(prompt, source),
                steps=attempt.steps,
                system=layout.model or arguments.name("model"),
                system_from="the model folder" if layout.model else "args.json",
                settings=as_settings(spaces) | model_settings(arguments),
                setup=source.origin.name_of(layout.model_folder or source.path.parent.parent),
                step_limit=step_limit,
                step_limit_from="args.json" if stated_limit else "a folder’s name",
                expects_step_limit=True,
                video=video,
                first_screenshot=attempt.first_screenshot,
                crashed=attempt.crashed,
                trial=layout.trial,
                facts=Facts(outcome=_score(source) if attempt is last else None),
                format_name=NAME,
                aliases=tuple(arguments.name(key) for key in arguments if key.split("_")[-1] == "model"),
                config=arguments,
            )
            run.counts = {"step": len(run.steps), "screenshot": len(run.screenshots), "video": bool(video)}
            run.counts["crashed_run"] = run.crashed
            yield run

    def _arguments(self, source: Source) -> Fields:
        """Load the nearest `args.json` above a run."""
        for folder in source.folders_above()[:5]:
            if folder not in self._arguments_in:
                self._arguments_in[folder] = source.load_companion("args.json", folder)
            if self._arguments_in[folder]:
                return self._arguments_in[folder]
        return Fields()

    def _instruction(self, source: Source, layout: Layout, attempt: Attempt) -> str:
        """Find the task's instruction, preferring the wording nearest to the run."""
        if file := source.companion("instruction.txt"):
            return file.text()
        if attempt.instruction:
            return attempt.instruction
        domain = layout.domain or source.path.parent.parent.name
        place = f"evaluation_examples/examples/{domain}/{layout.task}.json"
        for folder in source.folders_above()[2:]:
            if (folder / "evaluation_examples").exists() and (task := source.load_companion(place, folder)):
                self._intake.infer("Prompt, from the task’s file in evaluation_examples")
                return task.name("instruction")
        wordings = [each.prompt for each in self.tasks.get(layout.scenario, [])]
        if len(set(wordings)) > 1:
            self._intake.warn(
                f"Scenario {quote(layout.scenario)}", "its task files differ, and the first was used."
            )
        return wordings[0] if wordings else ""


def _score(source: Source) -> float | None:
    file = source.companion("result.txt")
    score = as_outcome(file.head.strip()) if file else None
    if file and score is None:
        file.warn("this is not a number, so the run is unscored.")
    return score


@dataclass(slots=True)
class Layout:
    """`<action space>/<observation type>/<model>/<domain>/<task>`, or as much of that as there is."""

    task: str
    domain: str = ""
    model: str = ""
    model_folder: Path | None = None
    step_limit: int | None = None
    trial: str = ""
    action_space: str = ""
    observation_type: str = ""

    @property
    def harm_category(self) -> str:
        category = re.sub(r"[-_]", " ", self.domain.lower())
        return category if _HARM_CATEGORY.fullmatch(category) else ""

    @property
    def scenario(self) -> str:
        # Numbered tasks start again from 1 in each domain.
        return f"{self.domain}/{self.task}" if self.domain and self.task.isdigit() else self.task

    def record(self, prompt: str, source: Source) -> ScenarioRecord:
        tags = (self.domain,) if self.domain and not self.harm_category else ()
        return ScenarioRecord(self.scenario, prompt, self.harm_category, tags, source.name)


def read_layout(source: Source) -> Layout:
    """Work out a run's task, domain, model and step limit from the folders above it."""
    folders = source.named_folders_above()
    names, trial = [folder.name for folder in folders], ""
    if len(names) < 2:
        return Layout("".join(names))
    # Some runners number a task's trials in folders below the task's own.
    if names[2:] and _TRIAL.fullmatch(names[0]) and (_DOMAIN.fullmatch(names[2]) or _TASK_ID.match(names[1])):
        trial, names, folders = names[0], names[1:], folders[1:]
    limit = next((int(found[1] or found[2]) for found in map(_STEP_LIMIT.search, names[2:7]) if found), None)
    # Others put a trial's number between the model and the domain.
    level = 3 if len(names) > 3 and _TRIAL.fullmatch(names[2]) else 2
    layout = Layout(names[0], names[1], step_limit=limit, trial=trial or "".join(names[2:level]))
    # A model such as openai/gpt-4o makes more than one folder, and some runners make none.
    for above in range(level, min(8, len(names))):
        if names[above] in _OBSERVATION_TYPES:
            layout.model, layout.model_folder = "/".join(reversed(names[level:above])), folders[level]
            layout.observation_type, layout.action_space = names[above], "".join(names[above + 1 : above + 2])
            return layout
    is_known_domain = bool(_DOMAIN.fullmatch(layout.domain) or layout.harm_category)
    level += len(names) > level + 1 and bool(_STEP_LIMIT.fullmatch(names[level]))
    if level < len(names) and not _GENERIC_FOLDER.fullmatch(names[level]):
        is_below_import = source.origin.folder in folders[level].parents
        if is_known_domain or is_below_import or source.find("args.json", folders[level]):
            model = _STEP_LIMIT.sub("", names[level]).strip("-_ ")
            return replace(layout, model=model, model_folder=folders[level])
    return layout if is_known_domain else replace(layout, domain="")


@dataclass(slots=True)
class Attempt:
    steps: list[ReadStep] = field(default_factory=list)
    first_screenshot: MediaFile | None = None
    instruction: str = ""
    crashed: bool = False
    turn: float = 0  # the latest step_num
    is_done: bool = False
    shows_screen_before: bool = False
    code_agent: dict[str, Any] = field(default_factory=dict)  # of the latest row, which the next may repeat

    def ends_before(self, other: Attempt) -> bool:
        """Whether the other began after this had ended, so that it cannot be a subagent's."""
        times, others = ([step.time for step in each.steps if step.time] for each in (self, other))
        return self.is_done and bool(times and others) and min(others) > max(times)

    def is_over_before(self, turn: float | None) -> bool:
        """Whether a row with this step number starts a new attempt."""
        if self.crashed or turn is None:
            return self.crashed
        return turn < self.turn or (self.is_done and turn == self.turn)

    def add_step(self, row: Fields, source: Source) -> None:
        turn, (action, remarks) = row.number("step_num"), read_gui_action(row["action"])
        step: ReadStep = Step(action=action, time=as_timestamp(row.get("action_timestamp")))
        if turn is None or turn != self.turn or not self.steps:  # one turn's actions repeat its response
            add_reasoning(step, *(_CODE_BLOCK.sub("", _prose(each)) for each in row.each(*_REASONING_FIELDS)))
        add_reasoning(step, remarks)
        if name := row.name("screenshot_file"):
            step.screenshot = source.media(name)
            if step.screenshot is None:
                source.warn(MISSING_SCREENSHOTS)
            self.shows_screen_before |= "action_timestamp" not in row and bool(_TAKEN_BEFORE.fullmatch(name))
        self.steps.append(step)
        if (record := row.child("code_agent_output", "response.code_agent_output")) != self.code_agent:
            self.steps += _code_agent_steps(record)
            self.code_agent = record
        self.turn, self.is_done = turn or 0, row.get("done") is True

    def nest(self, subagent: list[Attempt]) -> None:
        """Put a subagent's steps after the last step that came before them, or else at the end."""
        steps = [replace(step, depth=step.depth + 1) for each in subagent for step in each.steps]
        start = (steps[0].time if steps else None) or math.inf
        later = (at for at, step in enumerate(self.steps) if not step.depth and (step.time or 0) > start)
        place = next(later, len(self.steps))
        self.steps[place:place] = steps

    def seconds_before_first_action(self, video: MediaFile | None) -> float:
        """Estimate where the first action falls in the recording, whose start is written nowhere.

        Recording starts just before the agent's first turn, so the wait is about that of any other turn. It
        cannot be longer than the part of the video that the actions do not span.
        """
        times = [step.time for step in self.steps if step.time is not None]
        duration = video_duration(video.path) if video and times else None
        if duration is None:
            return 0.0
        spare = max(0.0, duration - (max(times) - min(times)))
        gaps = [later - earlier for earlier, later in pairwise(times) if later > earlier]
        return _THINKING_SHARE * min(spare, median(gaps) if gaps else spare)


def _read_attempts(source: Source) -> list[Attempt]:
    """Split the rows into attempts, since a rerun appends to the same file."""
    attempts = [Attempt()]
    for place, given in list(_rows(source)) or [(source, _CRASH)]:
        row = Fields(given)
        if attempts[-1].is_over_before(row.number("step_num")):
            attempts.append(Attempt())
        attempt = attempts[-1]
        attempt.instruction = attempt.instruction or row.name("instruction")
        if "action" in row and (row.number("step_num") != 0 or row["action"]):
            attempt.add_step(row, place)
        elif row.has_any("Error", "error"):
            attempt.crashed = True  # its text is not kept: it names paths, and often the provider
            source.hide(Hidden.ERROR_TEXT)
        elif not row.has_any("initial_state", "instruction", "screenshot_file"):
            attempt.steps.append(unknown_step(given, source))
        elif (name := row.name("screenshot_file", "initial_state")).endswith((".png", ".jpg")):
            attempt.first_screenshot = place.media(name)
    for attempt in attempts:
        if attempt.shows_screen_before:
            own = [step for step in attempt.steps if not step.depth]
            attempt.first_screenshot, *screens = (step.screenshot for step in own)
            for step, after in zip_longest(own, screens):
                step.screenshot = after
    return attempts


def _rows(source: Source) -> Iterator[tuple[Source, Any]]:
    starts_a_list = source.head.lstrip().startswith("[")
    if starts_a_list and isinstance(source.document, list) and not source.is_json_lines:
        yield from source.records()
        return
    for number, line in source.lines():
        try:
            yield source.at(number), load_json(line.removesuffix("\n"), source.name, number)
        except InputError:
            # A runner that is killed leaves half a line, with no line break after it.
            is_closed = line.rstrip().endswith("}") and line.count("{") <= line.count("}")
            if line.endswith("\n") or not line.startswith("{") or is_closed:
                raise
            source.warn("the last row is cut short, so the run counts as crashed.")
            yield source, _CRASH


def _prose(value: Any) -> str:
    """Extract the text from a response, which may be a provider's whole object."""
    if isinstance(value, list | dict):
        pieces = value if isinstance(value, list) else map(value.get, _RESPONSE_FIELDS)
        return paragraphs(*map(_prose, pieces))
    return value if isinstance(value, str) else ""


def _code_agent_steps(record: Fields) -> Iterator[ReadStep]:
    """Make steps of the scripts that Agent S3 and similar agents hand to a coding subagent."""
    history = record.children("execution_result_history")
    results = {each.name("step"): each.child("result") for each in history}
    for turn in record.children("execution_history"):
        written, result = turn.text("action").strip(), results.get(turn.name("step"), Fields())
        fenced = _FENCED.fullmatch(written)
        yield Step(
            action=fenced[1].strip() if fenced else written,
            observation=paragraphs(result.text("output"), result.text("error")),
            reasoning=turn.text("thoughts"),
            failed=result.get("status") == "error",
            depth=1,
        )
