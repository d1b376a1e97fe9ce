"""Read Inspect AI's logs: one JSON object, or an `.eval` zip with a file for each sample."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats import archives, limits
from sidewise.formats.cells import quote
from sidewise.formats.decoding import as_text_file, load_json
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.inspect_events import add_sample, failed_in_scoring
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source, check_run_size
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.systems import agent_settings, as_settings, model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_number,
    as_outcome,
    as_step_limit,
    as_text,
    dicts_in,
    dig,
    paragraphs,
    tokens_in,
    total,
)

NAME = "Inspect logs"
_HEADERS = ("header.json", "_journal/start.json")  # the first is written only when the run ends
_SAMPLE = re.compile(r"samples/.+_epoch_\d+\.json")
_CHUNKED_SAMPLE = re.compile(r"samples/.+_epoch_\d+/sample\.json")
_RETRIED = "samples that failed, and that a retry ran again"
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}


def recognises(source: Source) -> bool:
    suffix = source.path.suffix.lower()
    if suffix == ".eval":
        return True
    if (
        (suffix == ".zip" or source.explicit)
        and source.head.startswith("PK\3\4")
        and zipfile.is_zipfile(source.path)
    ):
        with archives.open_archive(source.path, source.name) as archive:
            return archives.is_inspect_log(archive)
    return {"task", "model"} <= as_dict(dig(source.document, "eval")).keys()


@dataclass
class _Seen:
    """The samples of the logs that were read so far."""

    samples: set[tuple[str, ...]] = field(default_factory=set)
    # A retry keeps its task's id. Samples that failed wait here, since a later log may have run them again.
    failed: dict[tuple[str, ...], tuple[str, Run]] = field(default_factory=dict)
    finished: set[tuple[str, ...]] = field(default_factory=set)


def read(sources: Sequence[Source], intake: Intake) -> None:
    seen = _Seen()
    intake.read_each(sources, NAME, lambda source: _read_file(source, intake, seen))
    for sample, (_, run) in seen.failed.items():
        if sample in seen.finished:
            intake.leave_out(run.source.name, _RETRIED)
        else:
            with intake.noting_bad_file(run.source):
                intake.add_run(run)


def _read_file(source: Source, intake: Intake, seen: _Seen) -> None:
    if isinstance(source.document, dict):
        _read_log(source.document, as_list(source.document.get("samples")), source, intake, seen)
        return
    with archives.open_archive(source.path, source.name, max_bytes=limits.MAX_UNPACKED_BYTES) as archive:
        members = set(archive.namelist())
        header = next((name for name in _HEADERS if name in members), None)
        if header is None:
            raise InputError("this Inspect log has no header.json", file=source.name)
        if any(map(_CHUNKED_SAMPLE.fullmatch, members)):
            cause = "its samples are stored in chunks, which is not supported. Convert the log to JSON"
            raise InputError(cause, file=source.name)
        samples = (_load(archive, name, source) for name in sorted(members) if _SAMPLE.fullmatch(name))
        _read_log(as_dict(_load(archive, header, source)), samples, source, intake, seen)


def _load(archive: zipfile.ZipFile, name: str, source: Source) -> Any:
    member, label = archive.getinfo(name), f"{source.name}/{name}"  # of two with one name, the last
    check_run_size(member.file_size, label)
    with as_text_file(io.BytesIO(b"".join(archives.member_chunks(archive, member, label))), label) as text:
        return load_json(text.read(), label)


def _read_log(
    header: dict[str, Any], samples: Iterable[Any], source: Source, intake: Intake, seen: _Seen
) -> None:
    if header.get("status") != "success":
        intake.warn(source.name, "the evaluation did not finish, so samples may be missing.")
    run_id, task_id, model = (as_name(dig(header, "eval", key)) for key in ("run_id", "task_id", "model"))
    runs = []
    read_here: set[tuple[str, ...]] = set()
    for sample in map(as_dict, samples):
        sample_id, epoch = as_name(sample.get("id")), as_name(sample.get("epoch"))
        if not sample_id:
            raise InputError("a sample has no id", file=source.name)
        # A sample keeps its uuid in a merge of shards and in a retry, which are new runs of the task.
        identities: set[tuple[str, ...]] = {(run_id or source.name, task_id, model, sample_id, epoch)}
        identities |= {(uuid, model, sample_id, epoch)} if (uuid := as_name(sample.get("uuid"))) else set()
        if not seen.samples.isdisjoint(identities):
            intake.leave_out(source.name, "samples that were already read from another form of the same log")
        elif sample.get("invalidation"):
            intake.warn(
                f"{source.name}, sample {quote(sample_id)}", "left out, since it is marked as invalid."
            )
        else:
            run = _read_sample(sample, header, source, intake)
            runs.append((sample_id, epoch, run, bool(task_id and sample.get("error"))))
        read_here |= identities
    if not read_here:
        intake.warn(source.name, "the log holds no samples.")
    # Natural order, so that both forms of a log give the same list.
    runs.sort(key=lambda each: (len(each[0]), each[0], len(each[1]), each[1]))
    for _, _, run, has_failed in runs:
        if not has_failed:
            intake.add_run(run)
    created = as_name(dig(header, "eval", "created"))
    for sample_id, epoch, run, has_failed in runs:
        key = task_id, model, sample_id, epoch
        if not has_failed:
            seen.finished.add(key)
            continue
        *earlier, seen.failed[key] = sorted(
            filter(None, (seen.failed.get(key), (created, run))), key=lambda each: each[0]
        )
        for _, replaced in earlier:
            intake.leave_out(replaced.source.name, _RETRIED)
    seen.samples |= read_here


def _read_sample(sample: dict[str, Any], header: dict[str, Any], source: Source, intake: Intake) -> Run:
    spec = as_dict(header.get("eval"))
    attachments = as_dict(sample.get("attachments")) | as_dict(dig(sample, "transcript", "content"))

    def resolve(text: str) -> str:
        if text.startswith(("attachment://", "tc://")):
            return as_name(attachments.get(text.partition("://")[2])) or "[a missing attachment]"
        return text

    chat = Conversation(intake, source, resolve=resolve)
    add_sample(chat, sample)
    not_run = _why_not_run(sample, chat)
    crashed = bool(sample.get("error")) and not (not_run or failed_in_scoring(dicts_in(sample.get("events"))))
    intake.hide(Hidden.ERROR_TEXT, crashed)
    if sample.get("error_retries"):
        intake.warn(
            source.name, "some samples were run again after an error, and only the last try is shown."
        )
    limit_name = "turn_limit" if dig(spec, "config", "turn_limit") else "message_limit"
    solvers = [as_name(step.get("solver")) for step in dicts_in(dig(header, "plan", "steps"))]
    usage = as_dict(sample.get("model_usage"))
    return chat.to_run(
        NAME,
        scenario=ScenarioRecord(
            f"{as_name(spec.get('task'))}/{as_name(sample['id'])}",
            _prompt(sample, chat),
            expected_answer="\n".join(map(as_text, as_list(sample.get("target")) or [sample.get("target")])),
        ),
        system=as_name(spec.get("model")),
        system_from="eval.model",
        settings=_settings(header),
        step_limit=as_step_limit(dig(spec, "config", limit_name)),
        step_limit_from=f"eval.config.{limit_name}",
        crashed=crashed,
        facts=Facts(
            outcome=_score(sample, source, intake),
            not_run=not_run,
            cost=total(*(dig(each, "total_cost") for each in usage.values())),
            tokens=as_count(*map(tokens_in, usage.values())),
            seconds=as_number(sample.get("total_time")),
        ),
        aliases=[
            as_name(dig(sample, "output", "model")),
            *usage,
            *(solver for solver in solvers if re.search(r"claude|codex|gemini|swe|hands", solver)),
        ],
        config=[spec.get("model_args"), spec.get("task_args"), spec.get("solver_args")],
    )


def _prompt(sample: dict[str, Any], chat: Conversation) -> str:
    """Return the sample's input with its choices, without any solver's template."""
    given = sample.get("input")
    inputs = [{"content": given}] if isinstance(given, str) else dicts_in(given)
    texts = [chat.parts.sort(each.get("content")).text for each in inputs if each.get("role") != "system"]
    prompt = task_in(paragraphs(*texts))
    is_only_a_key = len(prompt.split()) == 1 and prompt not in chat.task  # by which the solver found the task
    if not prompt or (is_only_a_key and chat.task):
        return chat.task
    choices = [as_name(choice) for choice in as_list(sample.get("choices"))]
    if len(choices) > len(ascii_uppercase) or all(choice in prompt for choice in choices):
        return prompt
    lettered = [f"{letter}) {choice}" for letter, choice in zip(ascii_uppercase, choices, strict=False)]
    # An answer is often a bare letter, so the letters must be those that the model saw.
    return paragraphs(prompt, "\n".join(lettered)) if all(each in chat.task for each in lettered) else prompt


def _settings(header: dict[str, Any]) -> dict[str, str]:
    """Return the settings chosen for the evaluation, and not those that belong to the task."""
    spec = as_dict(header.get("eval"))
    planned = model_settings(dig(header, "plan", "config"))
    solver = as_name(spec.get("solver")).rpartition("/")[2]
    return {
        **{key: value for key, value in planned.items() if key.startswith("reasoning")},
        **model_settings(spec.get("model_generate_config")),
        **model_settings(spec.get("model_args")),
        **agent_settings(spec.get("solver_args")),
        **as_settings(
            {"scaffold": solver, "system_message": dig(spec, "model_generate_config", "system_message")}
        ),
    }


def _why_not_run(sample: dict[str, Any], chat: Conversation) -> str | None:
    if as_name(dig(sample, "error", "message")).startswith("CancelledError"):
        return "cancelled"
    kinds = {as_name(event.get("event")) for event in dicts_in(sample.get("events"))}
    has_begun = "model" in kinds or not kinds or any(step.role == "agent" for step in chat.steps)
    return "an error before the model was called" if sample.get("error") and not has_begun else None


def _score(sample: dict[str, Any], source: Source, intake: Intake) -> float | None:
    scores = dicts_in([*as_dict(sample.get("scores")).values(), sample.get("score")])
    for score in scores:
        value = score.get("value")
        if isinstance(value, dict) and len(value) == 1:
            (value,) = value.values()
        if (number := _GRADES.get(as_name(value), as_outcome(value))) is not None:
            return number
    if scores:
        intake.warn(source.name, "some samples’ scores are not one number, so they have no outcome.")
    return None
