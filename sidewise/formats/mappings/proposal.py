"""Guess a mapping for a file that no reader knows. The user confirms it: nothing is imported on a guess."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import product
from statistics import mode
from typing import Any

import yaml

from sidewise.formats.records import MediaFile, Reading
from sidewise.formats.sources import MEDIA_SUFFIXES, Source
from sidewise.formats.steps.parts import ROLES
from sidewise.formats.tables import Table
from sidewise.formats.values import as_list, as_name, as_text, objects_in

# For each key of a mapping, the names that formats give to that field, the likeliest first.
_RUN_FIELDS = {
    "task": "task_question instruction task goal question query intent prompt objective task_description",
    "scenario": "scenario task_id instance_id episode_id question_id",
    "system": "model model_name agent agent_name llm",
    "answer": "final_answer answer final_response final_result final_output",
    "outcome": "reward score success passed resolved win",
}
_STEP_FIELDS = {
    "action": "action actions tool_calls tool_call command code action_desc",
    "result": "observation result output tool_output",
    "reasoning": "thought thinking reasoning think rationale",
    "message": "message content text",
    "screenshot": "screenshot screenshot_path screenshot_file image image_path",
}
# Of a run that has a list for each part of its steps.
_COLUMNS = {key: re.sub(r"\S+", r"\g<0>s", names) for key, names in _STEP_FIELDS.items()}
_TOO_COMMON = "(?:code|text|content|agent|model)$"  # to mean anything after a prefix, as in status_code
_ACTION_IN_TEXT = re.compile(r"^Action:", re.MULTILINE)
_VIDEOS = (".mp4", ".webm", ".mov", ".mkv", ".avi", ".gif")
_SHOWN_STEPS, _SHOWN_CHARACTERS = 5, 100


def guess_run_mapping(source: Source) -> str:
    """Return a mapping for a JSON file of runs, or "" if no steps are found in it."""
    records, whole = source.first_records, "@"
    if len(source.fields) > 1 and all(map(str.isdecimal, source.fields)):  # a list, written as an object
        records, whole = objects_in(list(source.fields.values())), "*"
    of_file = {"runs": whole} if whole == "*" else {}
    fields = _fields(records[:1])
    lists = {path: value for path, value in fields.items() if objects_in(value)}
    scalars = [path for path, value in fields.items() if not isinstance(value, list | dict)]
    columns = _pick(_COLUMNS, [path for path in fields if as_list(fields[path]) and path not in lists])
    of_run = _pick(_RUN_FIELDS, scalars)
    best = max(lists, key=lambda path: _likelihood(path, lists[path]), default="")
    if (steps := _guess_steps(best, lists[best]) if best else {}) and "role" not in records[0]:
        found = of_file | of_run | steps
    elif "action" in columns and "task" in of_run:
        found = of_file | of_run | columns
    elif steps := _guess_steps(whole, records):
        first = "[0]." if whole == "@" else "* | [0]."
        found = {key: first + of_run[key] for key in ("task", "scenario", "system") if key in of_run} | steps
    else:
        return ""
    has_siblings = len(list(source.path.parent.glob(f"*{source.path.suffix}"))) > 3
    is_named_by_run = has_siblings or re.search(r"\d", source.path.stem)
    files = f"*{source.path.suffix}" if is_named_by_run else source.path.name
    items = objects_in(lists.get(found.get("steps", ""), records if found.get("steps") == whole else []))
    used = {path.partition(".")[0] for path in found.values()}
    unread = [path for path in _fields(items[:50]) if "." not in path and path not in used]
    note = f"# The steps' other fields: {', '.join(unread[:12])}\n" if unread else ""
    return _as_yaml({"files": files} | found | _guess_media(source, found)) + note


def guess_table_mapping(table: Table) -> str:
    """Return a mapping for a table of answers, or "" if it has no column of prompts."""
    wanted = {**_RUN_FIELDS, "answer": "response answer output completion", "system": "system model agent"}
    found = _pick(wanted, table.headers)
    names = {"task": "prompt", "scenario": "scenario", "system": "system", "answer": "plan"}
    chosen = {ours: table.headers[found[key]] for key, ours in names.items() if key in found}
    others = [each for each in table.headers.values() if each not in chosen.values() and each.lower() != "id"]
    if not chosen.keys() & {"prompt", "scenario"} or not ("plan" in chosen or len(others) > 1):
        return ""
    return _as_yaml({"columns": chosen} | ({} if "plan" in chosen else {"systems": others}))


def describe_first_run(reading: Reading) -> list[str]:
    """Write out the first candidate's start, so that the user can check a mapping."""
    if not reading.candidates:
        return []
    run = reading.candidates[0]
    steps = [step for step in run.steps if step.role != "setup"]
    task = reading.scenarios[run.scenario].prompt or "(none)"
    lines = _labelled(system=run.system, scenario=run.scenario, task=task)
    lines += _labelled(first_screen=run.first_screenshot, video=run.video)
    for number, step in enumerate(steps[:_SHOWN_STEPS], start=1):
        parts = _labelled(reasoning=step.reasoning, message=step.message, action=step.action)
        parts += _labelled(result=step.observation, screen_after=step.screenshot)
        lines += [f"Step {number} of {len(steps)} ({step.role}):", *(f"  {part}" for part in parts)]
    return lines + _labelled(answer=run.plan or run.answer, outcome=run.facts.outcome)


def _labelled(**values: Any) -> list[str]:
    """Format each value that is not empty as one short "Label: text" line."""
    lines, half = [], _SHOWN_CHARACTERS // 2
    for key, value in values.items():
        if text := " ".join(as_text(value.name if isinstance(value, MediaFile) else value).split()):
            short = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} … {text[-half:]}"
            lines.append(f"{key.replace('_', ' ').capitalize()}: {short}")
    return lines


def _fields(records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Map each path in the records, three levels deep, to its first value. Shallower paths come first."""

    def walk(record: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
        for key, value in record.items():
            path = (*above, key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key))
            if isinstance(value, list) and value and isinstance(value[-1], list):
                path, value = (*above, f"{path[-1]}[-1]"), value[-1]  # a history for each turn
            if value not in (None, "", [], {}):
                yield path, value
            if isinstance(value, dict) and len(path) < 3:
                yield from walk(value, path)

    fields: dict[str, Any] = {}
    found = [each for record in records for each in walk(record, ())]
    for path, value in sorted(found, key=lambda each: len(each[0])):
        fields.setdefault(".".join(path), value)
    return fields


def _pick(wanted: dict[str, str], paths: Collection[str]) -> dict[str, str]:
    """Choose a path for each wanted key: one that ends in a usual name, exactly or after a prefix."""
    found: dict[str, str] = {}
    for start, (key, names) in product((r"(?:^|\.)", f"_(?!{_TOO_COMMON})"), wanted.items()):
        for name, path in product(names.split(), paths):
            if path not in found.values() and re.search(f"{start}{name}$", path, re.I):
                found.setdefault(key, path)
    return {key: found[key] for key in wanted if key in found}


def _likelihood(path: str, listed: list[Any]) -> tuple[bool, int, int]:
    """Rank a list as the run's steps: chat messages first, then by the keys found and by length."""
    guessed = _guess_steps(path, listed)
    return guessed.get("messages") == path, len(guessed), len(listed)


def _guess_steps(path: str, listed: list[Any]) -> dict[str, str]:
    """Return the keys that read a list as messages or as steps, or {} if it is neither."""
    items = objects_in(listed[:50])
    replies = [as_text(item.get("content")) for item in items if item.get("role") == "assistant"]
    if any(map(_ACTION_IN_TEXT.search, replies)):
        return {
            "task": f"{path}[?role=='user'] | [0].content[0].text || [0].content",
            "steps": f"{path}[?role=='assistant']",
            "reasoning": "match(content, '(.*?)Action:')",
            "action": "match(content, 'Action:(.*)')",
        }
    if items and all(as_name(item.get("role")).lower() in ROLES for item in items):
        return {"messages": path}
    speaker = next((key for key in ("role", "source", "speaker", "sender") if items and key in items[0]), "")
    found = _pick(_STEP_FIELDS, _fields(items))
    if speaker and "message" in found and "action" not in found:
        role = f"contains(['user', 'human'], {speaker}) && 'user' || 'assistant'"
        return {"messages": f"{path}[].{{role: {role}, content: {found['message']}}}"}
    return {"steps": path} | found if "action" in found else {}


def _guess_media(source: Source, found: dict[str, str]) -> dict[str, str]:
    """Return the keys for the pictures and the video that lie beside a run's file."""
    folder = source.path.parent
    beside = [path.relative_to(folder) for path in (*folder.glob("*"), *folder.glob("*/*"))]
    files = [path for path in beside if path.suffix.lower() in MEDIA_SUFFIXES]
    videos = [path.as_posix() for path in files if path.suffix.lower() in _VIDEOS]
    media = {"video": videos[0]} if len(videos) == 1 else {}
    pictures = [path for path in files if path.suffix.lower() not in _VIDEOS and re.search(r"\d", path.stem)]
    if pictures and "screenshot" in found and pictures[0].parent.name:
        media["screenshot_folder"] = pictures[0].parent.name
    elif pictures and "screenshot" not in found:
        patterns = (re.sub(r"\d(?:.*\d)?(?=[^/]*\.\w+$)", "*", path.as_posix()) for path in pictures)
        media["screenshots"] = mode(patterns)
    return media | ({"screenshot_is": "before"} if pictures or "screenshot" in found else {})


def _as_yaml(mapping: dict[str, Any]) -> str:
    def line(key: str, value: Any) -> str:
        if isinstance(value, str):
            is_plain = re.fullmatch(r"\w[\w./*\[\]-]*", value)
            written = value if is_plain else json.dumps(value, ensure_ascii=False)
        else:
            written = yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, width=1000).strip()
        return f"{key}: {written}" + ("  # or after: check this" if key == "screenshot_is" else "")

    return "".join(f"{line(key, value)}\n" for key, value in mapping.items())
