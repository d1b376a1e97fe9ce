"""Read runs as a mapping says: the user's own, or a preset."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.mappings import STEP_PATHS, FormatMapping
from sidewise.formats.readers import with_scenario_from_path
from sidewise.formats.records import MediaFile, ReadStep, add_reasoning
from sidewise.formats.report import Hidden
from sidewise.formats.sources import MEDIA_SUFFIXES, Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.gui_actions import read_gui_action
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.steps.parts import read_call
from sidewise.formats.values import as_dict, as_list, as_name, as_outcome, as_text, one_or_many, paragraphs

_EMPTY: tuple[Any, ...] = (None, "", [], {})
_LABELS = {"role", "name", "type"}
_LONGEST_PATH = 1000  # a longer value is a picture in base64


class MappedReader:
    def __init__(self, mapping: FormatMapping, is_preset: bool = True) -> None:
        self.mapping, self._is_preset = mapping, is_preset
        self._found = {"when"}  # the keys that have found something

    def recognises(self, source: Source) -> bool:
        return self.mapping.matches(source)

    def read(self, sources: Sequence[Source], intake: Intake) -> None:
        intake.confirmed.update(() if self._is_preset else (source.path for source in sources))
        intake.add_runs(sources, self.mapping.name, with_scenario_from_path(self.runs_in))
        keys = [*self.mapping.paths, *(key for key in ("screenshots", "video") if getattr(self.mapping, key))]
        missing = " or ".join(f"“{key}”" for key in keys if key not in self._found)
        if missing and not (self._is_preset or intake.bad_files):
            raise InputError(
                f"nothing was found for the mapping’s {missing}, here or in any other file",
                file=sources[0].name,
            )

    def runs_in(self, source: Source, intake: Intake) -> Iterator[Run]:
        records = source.records()
        if self.mapping.file_is_one_run:
            records = iter([(None, [record for _, record in records])])
        for row, record in records:
            runs = as_list(self._find("runs", record, source)) if "runs" in self.mapping.paths else [record]
            for run in runs:
                if found := self._read_run(run, Conversation(intake, source, row)):
                    yield found
        for path in source.related:
            intake.use(path)

    def _find(self, key: str, value: Any, source: Source) -> Any:
        found = self.mapping.find(key, value, source)
        if found not in _EMPTY:
            self._found.add(key)
        return found

    def _read_run(self, record: Any, chat: Conversation) -> Run | None:
        mapping, source, intake = self.mapping, chat.source, chat.intake
        task, scenario, system, answer, outcome = (
            self._find(key, record, source) for key in ("task", "scenario", "system", "answer", "outcome")
        )
        chat.name_model(system)
        pictures: dict[int, MediaFile] = {}
        if "messages" in mapping.paths:
            add_messages(chat, as_list(self._find("messages", record, source)))
            steps = [step for step in chat.steps if step.action]
        else:
            steps, pictures = self._add_steps(record, chat)
        _attach_pictures(chat, steps, pictures or self._numbered_pictures(chat), mapping.screenshot_is)
        chat.task, chat.answer = as_text(task).strip() or chat.task, as_text(answer) or chat.answer
        if not (chat.steps or chat.answer or chat.task):
            intake.warn(source.name, "left out, since the mapping finds no task, steps or answer in it.")
            return None
        if not (chat.steps or chat.answer):
            intake.warn(
                source.name, "the mapping finds no steps and no answer, so the run is shown as empty."
            )
        intake.hide(Hidden.UNMAPPED)
        run = chat.to_run(
            mapping.name,
            as_name(scenario),
            mapping.scaffold,
            system_from=f"the mapping’s {mapping.paths['system'].expression}" if system else "the files",
            video=next(iter(self._files("video", chat)), None),
            facts=Facts(outcome=as_outcome(outcome)),
            clicks=mapping.clicks,
        )
        run.counts["screenshot"] = sum(bool(step.screenshot) for step in run.steps) + bool(
            run.first_screenshot
        )
        if not (run.system or intake.options.system) and mapping.scaffold:
            run.system = mapping.scaffold
            intake.warn(
                source.name,
                "no model is named, so the system is named after its format. Name it with --system.",
            )
        return run

    def _add_steps(self, record: Any, chat: Conversation) -> tuple[list[ReadStep], dict[int, MediaFile]]:
        """Add a run's steps. Return them, and their pictures by step number from 1."""
        keys = [key for key in STEP_PATHS if key in self.mapping.paths]
        if "steps" in self.mapping.paths:
            items = as_list(self._find("steps", record, chat.source))
            rows = [{key: self._find(key, item, chat.source) for key in keys} for item in items]
        else:  # each path gives a list, with an entry for each step
            lists = (as_list(self._find(key, record, chat.source)) for key in keys)
            items = rows = [dict(zip(keys, row, strict=True)) for row in zip_longest(*lists)]
        steps, pictures = [], {}
        for number, (item, row) in enumerate(zip(items, rows, strict=True), start=1):
            if picture := self._picture(as_name(row.get("screenshot")), chat):
                pictures[number] = picture
            chat.at(row.get("time"))
            rest = as_dict(_without(item, as_text(row.get("reasoning"))))
            rest = {key: value for key, value in rest.items() if value and value != row.get("reasoning")}
            if (
                "action" in keys
                and row.get("result") not in _EMPTY
                and not (row["action"] or row.get("message"))
            ):
                lost = "some steps have a result but no action. Check the mapping’s path for `action`."
                chat.intake.warn(chat.source.name, lost)
            is_only_reasoning = row.get("reasoning") and rest.keys() <= _LABELS
            if is_only_reasoning or any(
                row.get(key) not in _EMPTY for key in ("action", "message", "result")
            ):
                steps.append(_add_step(chat, row))
            elif not (picture and number == len(rows)):  # the last may be only the final screen
                chat.unknown(rest or _without(item, as_text(row.get("reasoning"))))
                add_reasoning(chat.steps[-1], as_text(row.get("reasoning")))
                steps.append(chat.steps[-1])
        return steps, pictures

    def _picture(self, written: str, chat: Conversation) -> MediaFile | None:
        """Find a step's picture: base64, or a path whose start may be another machine's."""
        if not written:
            return None
        if written.startswith("data:") or len(written) > _LONGEST_PATH:
            return chat.intake.inline_image(written, chat.source.name)
        parts = re.split(r"[/\\]", written)
        for start in range(len(parts)):
            relative = "/".join(filter(None, (self.mapping.screenshot_folder, *parts[start:])))
            if file := chat.intake.companion(chat.source, chat.source.path.parent, relative):
                return MediaFile(file.path, file.name)
        chat.intake.warn(chat.source.name, "some screenshots are missing, so those steps have none.")
        return None

    def _files(self, key: str, chat: Conversation) -> list[MediaFile]:
        """List the media files that match the mapping's pattern for `screenshots` or `video`."""
        pattern, folder = getattr(self.mapping, key), chat.source.path.parent
        paths = [
            path
            for path in sorted(folder.glob(pattern) if pattern else ())
            if path.suffix.lower() in MEDIA_SUFFIXES
        ]
        files = [
            chat.intake.media(chat.source, folder, path.relative_to(folder).as_posix()) for path in paths
        ]
        self._found |= {key} if paths else set()
        return [file for file in files if file]

    def _numbered_pictures(self, chat: Conversation) -> dict[int, MediaFile]:
        """Map step numbers to the files of `screenshots`, by the number in which their names differ."""
        files = self._files("screenshots", chat)
        numbers = [[int(digits) for digits in re.findall(r"\d{1,18}", file.path.stem)] for file in files]
        columns = [column for column in zip(*numbers, strict=False) if len(set(column)) == len(files)]
        if files and not columns:
            cause = "the files of the mapping’s “screenshots” need a number each. Narrow the pattern"
            raise InputError(cause, file=chat.source.name)
        column = min(columns, key=max, default=())  # and not a timestamp
        shift = self.mapping.screenshot_is == "before" and 0 in column
        return {number + shift: file for number, file in zip(column, files, strict=True)}


def _add_step(chat: Conversation, row: dict[str, Any]) -> ReadStep:
    actions, elements = (one_or_many(row.get(key)) for key in ("action", "element"))
    calls = [call for action in actions if (call := _as_call(action))]
    are_calls = len(calls) == len(actions)
    for call, element in zip(calls, elements, strict=False):
        if element and isinstance(call.arguments, dict):
            call.arguments = {"element": element, **call.arguments}
    reasoning = [as_text(each) for each in one_or_many(row.get("reasoning"))]
    step = chat.agent(as_text(row.get("message")), calls if are_calls else [], reasoning)
    if not are_calls:
        code, comments = read_gui_action(actions, surely_code=False)
        named = ", ".join(as_text(element) for element in elements if element)
        step.action = f"{code}  # {named}" if named else code
        add_reasoning(step, comments)
        chat.calls += len(actions)
    if result := paragraphs(*map(as_text, one_or_many(row.get("result")))):
        chat.reply(result)
    return step


def _as_call(action: Any) -> Call | None:
    """Read `{"click": {…}}` or an object with a `name` as a call. Return None for code and words."""
    given = {key: value for key, value in as_dict(action).items() if value is not None}
    if (
        len(given) == 1
        and "function" not in given
        and isinstance(arguments := next(iter(given.values())), dict)
    ):
        return Call(next(iter(given)), {key: value for key, value in arguments.items() if value is not None})
    return read_call(given) if given.keys() & {"name", "function", "tool_name"} else None


def _attach_pictures(
    chat: Conversation, steps: list[ReadStep], pictures: dict[int, MediaFile], taken: str
) -> None:
    """Store each picture as the screen after a step: the screen before step n is that after step n - 1."""
    for number, picture in sorted(pictures.items()):
        follows = number - (taken == "before")
        if follows == 0:
            chat.first_screenshot = picture
        elif follows <= len(steps):
            steps[follows - 1].screenshot = picture
        else:
            chat.notice([picture])


def _without(value: Any, reasoning: str) -> Any:
    """A step's data without its reasoning, at any depth, since that is hidden from annotators."""
    if isinstance(value, dict):
        return {key: _without(each, reasoning) for key, each in value.items()}
    if isinstance(value, list):
        return [_without(each, reasoning) for each in value]
    return value.replace(reasoning, "") if isinstance(value, str) and reasoning else value
