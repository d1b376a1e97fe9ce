"""Read runs as a mapping says: the user's own, or a preset."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.mappings import STEP_PATHS, FormatMapping
from sidewise.formats.records import MediaFile, ReadStep, add_reasoning
from sidewise.formats.report import Hidden
from sidewise.formats.sources import MEDIA_SUFFIXES, MISSING_SCREENSHOTS, Source
from sidewise.formats.steps.calls import Call, read_gui_action
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.messages import add_messages
from sidewise.formats.steps.parts import read_call
from sidewise.formats.values import Fields, as_dict, as_name, as_outcome, as_text, one_or_many, paragraphs

_EMPTY: tuple[Any, ...] = (None, "", [], {})
_LABELS = {"role", "name", "type"}
_NO_MODEL = "no model is named, so the system is named after its format. Name it with --system."
_UNEVEN = "the mapping’s lists differ in length. Check that each result stands with its action."
_LONGEST_PATH = 1000  # a longer value is a picture in base64


class MappedReader:
    def __init__(self, mapping: FormatMapping, is_preset: bool = True) -> None:
        self.mapping, self._is_preset = mapping, is_preset
        self._found = {"when"}  # the keys that have found something

    def recognises(self, source: Source) -> bool:
        return self.mapping.matches(source)

    def read(self, sources: Sequence[Source], intake: Intake) -> None:
        intake.confirmed.update(() if self._is_preset else (source.path for source in sources))
        runs_in = partial(self._runs_in, is_named=bool(intake.options.system))
        intake.add_runs(sources, self.mapping.name, runs_in)
        keys = [*self.mapping.paths, *(key for key in ("screenshots", "video") if getattr(self.mapping, key))]
        missing = " or ".join(f"“{key}”" for key in keys if key not in self._found)
        if missing and not (self._is_preset or intake.bad_files):
            raise sources[0].error(
                f"nothing was found for the mapping’s {missing}, here or in any other file"
            )

    def _runs_in(self, source: Source, is_named: bool) -> Iterator[Run]:
        records = source.records()
        if self.mapping.file_is_one_run:
            records = iter([(source, [record for _, record in records])])
        for row, record in records:
            runs = self._find_list("runs", record, row) if "runs" in self.mapping.paths else [record]
            for each in runs:
                for run in self._read_run(each, row):
                    if self.mapping.scaffold and not (run.system or is_named):
                        run.system = self.mapping.scaffold
                        source.warn(_NO_MODEL)
                    yield run

    def _find(self, key: str, value: Any, source: Source) -> Any:
        found = self.mapping.find(key, value, source)
        if found not in _EMPTY:
            self._found.add(key)
        return found

    def _find_list(self, key: str, value: Any, source: Source) -> list[Any]:
        """Find a list. Anything else is refused, since the actions in it would be lost."""
        if (found := self._find(key, value, source)) and not isinstance(found, list):
            advice = "For an object’s values, end the path with .*, and for one value, put it in [ ]"
            raise source.error(f"the mapping’s “{key}” must find a list. {advice}")
        return found or []

    def _read_run(self, record: Any, source: Source) -> Iterator[Run]:
        mapping, chat = self.mapping, Conversation(source)
        keys = ("task", "scenario", "system", "answer", "outcome")
        task, scenario, system, answer, outcome = (self._find(key, record, source) for key in keys)
        chat.name_model(system)
        pictures: dict[int, MediaFile] = {}
        if "messages" in mapping.paths:
            add_messages(chat, self._find_list("messages", record, source))
            steps = [step for step in chat.steps if step.action]
        else:
            steps, pictures = self._add_steps(record, chat)
        _attach_pictures(chat, steps, pictures or self._numbered_pictures(source), mapping.screenshot_is)
        chat.task, chat.answer = as_text(task).strip() or chat.task, as_text(answer) or chat.answer
        if not (chat.steps or chat.answer or chat.task):
            source.warn("left out, since the mapping finds no task, steps or answer in it.")
            return
        if not chat.steps and (not chat.answer or mapping.paths.keys() & {"messages", "action", "message"}):
            source.warn("the mapping finds no steps, so the run is shown without any.")
        source.hide(Hidden.UNMAPPED)
        run = chat.to_run(
            mapping.name,
            as_name(scenario),
            mapping.scaffold,
            system_from=f"the mapping’s {mapping.paths['system'].expression}" if system else "the files",
            video=next(iter(self._files("video", source)), None),
            facts=Facts(outcome=as_outcome(outcome)),
            clicks=mapping.clicks,
            may_lack_prompt=True,
        )
        run.counts["screenshot"] = len(run.screenshots)
        yield run

    def _add_steps(self, record: Any, chat: Conversation) -> tuple[list[ReadStep], dict[int, MediaFile]]:
        """Add a run's steps. Return them, and their pictures by step number from 1."""
        keys = [key for key in STEP_PATHS if key in self.mapping.paths]
        if "steps" in self.mapping.paths:
            items = self._find_list("steps", record, chat.source)
            rows = [{key: self._find(key, item, chat.source) for key in keys} for item in items]
        else:  # each path gives a list, with an entry for each step
            lists = [self._find_list(key, record, chat.source) for key in keys]
            if len(set(map(len, filter(None, lists)))) > 1 and not self._is_preset:
                chat.source.warn(_UNEVEN)
            items = rows = [dict(zip(keys, row, strict=True)) for row in zip_longest(*lists)]
        steps, pictures = [], {}
        for number, (item, row) in enumerate(zip(items, map(Fields, rows), strict=True), start=1):
            row |= {key: "0" for key, value in row.items() if as_name(value) == "0"}  # or it counts as empty
            if picture := self._picture(row.name("screenshot"), chat.source):
                pictures[number] = picture
            chat.at(row.get("time"))
            unread = _unread(item, [row.get("reasoning")])
            is_only_reasoning = row.get("reasoning") and not _holds_more(unread)
            if "action" in keys and row.get("result") not in _EMPTY and not row["action"]:
                self._show_missed_action(chat, item, row)
            has_content = any(each not in _EMPTY for each in row.each("action", "message", "result"))
            if has_content or is_only_reasoning:
                steps.append(_add_step(chat, row))
            elif not (picture and number == len(rows)):  # the last may be only the final screen
                chat.unknown(unread)
                add_reasoning(chat.steps[-1], row.text("reasoning"))
                steps.append(chat.steps[-1])
        return steps, pictures

    def _show_missed_action(self, chat: Conversation, item: Any, row: Fields) -> None:
        """Show what no key took from a step with a result but no action, since the action may be in it."""
        if not row.get("message"):
            chat.source.warn("some steps have a result but no action. Check the mapping’s path for `action`.")
        unread = _unread(item, [row.get("reasoning"), *row.values()])
        if not self._is_preset and _holds_more(unread):
            chat.unknown(unread)

    def _picture(self, written: str, source: Source) -> MediaFile | None:
        """Find a step's picture: base64, or a path whose start may be another machine's."""
        if not written:
            return None
        if written.startswith("data:") or len(written) > _LONGEST_PATH:
            return source.inline_image(written)
        parts = re.split(r"[/\\]", written)
        for start in range(len(parts)):
            relative = "/".join(filter(None, (self.mapping.screenshot_folder, *parts[start:])))
            if file := source.find(relative):
                return file.as_media()
        source.warn(MISSING_SCREENSHOTS)
        return None

    def _files(self, key: str, source: Source) -> list[MediaFile]:
        """List the media files that match the mapping's pattern for `screenshots` or `video`."""
        pattern, folder = getattr(self.mapping, key), source.path.parent
        matches = folder.glob(pattern) if pattern else ()
        paths = [path for path in matches if path.suffix.lower() in MEDIA_SUFFIXES]
        self._found |= {key} if paths else set()
        return [file for path in sorted(paths) if (file := source.media(path.relative_to(folder).as_posix()))]

    def _numbered_pictures(self, source: Source) -> dict[int, MediaFile]:
        """Map step numbers to the files of `screenshots`, by the number in which their names differ."""
        files = self._files("screenshots", source)
        numbers = [[int(digits) for digits in re.findall(r"\d{1,18}", file.path.stem)] for file in files]
        columns = [column for column in zip(*numbers, strict=False) if len(set(column)) == len(files)]
        if files and not columns:
            raise source.error(
                "the files of the mapping’s “screenshots” need a number each. Narrow the pattern"
            )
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
    name, arguments = next(iter(given.items()), ("", None))
    if len(given) == 1 and name != "function" and isinstance(arguments, dict):
        return Call(name, {key: value for key, value in arguments.items() if value is not None})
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


def _unread(value: Any, taken: list[Any]) -> Any:
    """Copy a step's data without the values `taken`. The first, its reasoning, goes from texts too."""
    if isinstance(value, dict):
        rest = {key: _unread(each, taken) for key, each in value.items() if each not in taken}
        return {key: each for key, each in rest.items() if each not in _EMPTY}
    if isinstance(value, list):
        return [_unread(each, taken) for each in value]
    return value.replace(as_text(taken[0]), "") if isinstance(value, str) else value


def _holds_more(unread: Any) -> bool:
    """Whether what is left of a step is more than a label such as its role."""
    return bool(unread.keys() - _LABELS if isinstance(unread, dict) else as_text(unread).strip())
