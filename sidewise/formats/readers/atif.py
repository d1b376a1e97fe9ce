"""Read Harbor's Agent Trajectory Interchange Format (ATIF), with continuations and subagents."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidewise.content import Facts
from sidewise.errors import InputError
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import MediaFile
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import Conversation
from sidewise.formats.steps.parts import MISSING_PICTURE
from sidewise.formats.systems import model_settings
from sidewise.formats.values import (
    as_count,
    as_dict,
    as_list,
    as_name,
    as_text,
    dicts_in,
    dig,
    total,
)

NAME = "ATIF trajectories"

_KNOWN_KEYS = frozenset({"content", "subagent_trajectory_ref", "source_call_id"})

_WARM_UP = "Warmup"  # sent to each kind of subagent at the start, to fill the provider's cache

_LOOSE_RESULT = re.compile(r"Tool result for (\S+)")
_STOCK_MESSAGE = re.compile(r"Executed \S+ \S+|\(tool use\)|Tool call|Tool calls: \[\{'name': .*\}\]")
_SUMMARIES = (
    "You are picking up work from a previous AI agent",
    "Here are the answers the other agent",
    "This session is being continued from a previous conversation",
    "Performed context summarization",
    "Context compacted",
)
_ID_KEYS = ("trajectory_id", "session_id")


def recognises(source: Source) -> bool:
    return {"schema_version", "agent", "steps"} <= as_dict(source.document).keys()


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(starts_among(sources), NAME, runs_in)
    for source in sources:
        if str(source.path) not in intake.used:
            intake.use(source.path)
            intake.leave_out(source.name, "another trajectory names it as a subagent or a continuation")


def starts_among(sources: Sequence[Source]) -> list[Source]:
    """Keep the files that start a run, leaving out continuations and subagents."""
    parts = {part.path for source in sources for part in parts_of(source)}
    return [source for source in sources if source.path not in parts]


def runs_in(source: Source, intake: Intake) -> Iterator[Run]:
    if dig(source.document, "agent", "extra", "continuation_index"):
        intake.warn(source.name, "left out: it continues a trajectory that is not in this import.")
    elif _is_summariser_file(source):
        intake.leave_out(source.name, "a summary that was written during a run, and no run itself")
    else:
        yield read_run([source], intake)


def read_run(stages: Sequence[Source], intake: Intake) -> Run:
    """Read the trajectories of a trial's stages as one run."""
    chat = Conversation(intake, stages[0])
    chat.adds_tagged_context = dig(stages[0].document, "agent", "name") in ("claude-code", "codex")
    steps = AtifSteps(chat)
    for stage in stages:
        steps.read_file(stage)
    scaffold = as_name(steps.agent.get("name"))
    run = chat.to_run(
        NAME,
        "",
        scaffold,
        expects_step_limit=True,
        video=steps.media.video,
        facts=Facts(
            cost=total(*(each.get("total_cost_usd") for each in steps.metrics)),
            tokens=as_count(
                *(
                    each.get(f"total_{kind}_tokens")
                    for each in steps.metrics
                    for kind in ("prompt", "completion")
                )
            ),
        ),
        aliases=[as_name(steps.agent.get("provider"))],
        settings=model_settings(steps.agent.get("extra")),
        config=steps.agent.get("extra"),
    )
    run.system = run.system or scaffold
    run.counts = {
        "step": len(run.steps),
        "tool_call": run.calls or 0,
        **steps.media.counts,
        "absent_subagent_file": steps.absent_subagents,
        "subagent": run.counts["subagent"],
    }
    return run


def referred(source: Source, reference: str) -> Source | None:
    """Find the file that a reference names, which may have been given this file's prefix."""
    name = re.split(r"[/\\]", reference)[-1]
    prefix = source.path.name.rpartition("trajectory")[0]
    return _first_found(source, [prefix + name, reference, name] if name else [])


def _is_summariser_file(source: Source) -> bool:
    """Whether the file is one of Terminus's requests for a summary."""
    return bool(re.search(r"\.summarization-\d+-\w+\.json$", source.path.name))


def media_at(source: Source, path: str) -> Source | None:
    """Find a media file. Of an absolute path from another machine, try the last parts."""
    parts = re.split(r"[/\\]", path)
    is_absolute = "://" not in path and (not parts[0] or parts[0].endswith(":"))
    return _first_found(
        source, ["/".join(parts[-length:]) for length in (3, 2, 1)] if is_absolute else [path]
    )


def parts_of(source: Source) -> list[Source]:
    """List the continuation and subagent files that a trajectory refers to."""
    document = source.document
    source.forget()
    references = [as_name(dig(document, "continued_trajectory_ref")), *_subagent_paths(document)]
    return [part for name in references if (part := referred(source, name)) and part.path != source.path]


def _subagent_paths(document: Any) -> Iterator[str]:
    for step in dicts_in(dig(document, "steps")):
        for result in dicts_in(dig(step, "observation", "results")):
            for reference in dicts_in(result.get("subagent_trajectory_ref")):
                yield as_name(reference.get("trajectory_path"))


def _first_found(source: Source, places: list[str]) -> Source | None:
    return next(filter(None, (source.companion(source.path.parent, place) for place in places)), None)


class AtifMedia:
    def __init__(self, intake: Intake) -> None:
        self.video: MediaFile | None = None
        self.counts = Counter(screenshot=0, video=0)
        self._intake = intake

    def with_pictures(self, content: Any, source: Source) -> Any:
        """Replace each image's path in the content with its file."""
        return (
            [self._with_picture(part, source) for part in content] if isinstance(content, list) else content
        )

    def add_artifacts(self, chat: Conversation, artifacts: dict[str, Any], source: Source) -> None:
        """Attach the video and screenshots that are listed apart from the steps."""
        if video := as_name(artifacts.get("video")):
            self.video = self._find(video, source, "video")
        paths = as_list(artifacts.get("screenshots"))
        if not paths:
            return
        # Nothing says which step took a screenshot: they go to the steps that asked for one, then the last.
        acting = [step for step in chat.steps if step.role == "agent" and not step.screenshot]
        takers = iter([step for step in acting if step.action.startswith("screenshot(")] or acting[-1:])
        for path in paths:
            picture = self._find(as_name(path), source, "screenshot")
            if taker := next(takers, None):
                taker.screenshot = picture
            elif picture:
                chat.notice([picture])

    def _with_picture(self, part: Any, source: Source) -> Any:
        path = as_name(dig(part, "source", "path"))
        if not path or part.get("type") != "image":
            return part
        return self._find(path, source, "screenshot") or {
            "type": "text",
            "text": MISSING_PICTURE,
        }

    def _find(self, path: str, source: Source, kind: str) -> MediaFile | None:
        if path.startswith("data:"):
            media = self._intake.inline_image(path, source.name)
        elif found := media_at(source, path):
            self._intake.use(found.path)
            media = MediaFile(found.path, found.name)
        else:
            media = None
            problem = f"a {kind} is missing, outside the trajectory’s folder or a URL, so it is not shown."
            self._intake.warn(source.name, problem)
        self.counts[kind] += media is not None
        return media


@dataclass(frozen=True, slots=True)
class StepResult:
    call: str
    content: Any
    failed: bool
    subagents: list[dict[str, Any]]  # references to their trajectories


def results_in(entry: dict[str, Any]) -> list[StepResult]:
    observation = entry.get("observation")
    given = as_dict(observation).get("results", observation)
    if not isinstance(given, list):
        given = [given] if given else []
    # What a step says of its result can only be meant for a single one.
    return [_result(each, entry if len(given) == 1 else {}) for each in given]


def has_failed(record: dict[str, Any]) -> bool:
    """Whether a record reports an error, in any of the words that Harbor's agents use."""
    for holder in (record, as_dict(record.get("extra"))):
        if holder.get("is_error") is True or holder.get("tool_result_is_error") is True:
            return True
        if holder.get("execution_status") not in (None, "success"):
            return True
        if as_name(holder.get("status")).lower() in ("error", "failed"):
            return True
    return dig(record, "result", "success") is False


def _result(given: Any, entry: dict[str, Any]) -> StepResult:
    result = given if as_dict(given).keys() & _KNOWN_KEYS else {"content": given}
    original = _original(result) or _original(entry)
    return StepResult(
        call=as_name(result.get("source_call_id")),
        content=original.get("content") or result.get("content"),
        failed=any(map(has_failed, (result, original, entry))),
        subagents=dicts_in(result.get("subagent_trajectory_ref")),
    )


def _original(record: dict[str, Any]) -> dict[str, Any]:
    """Return Claude Code's own result, which Harbor keeps beside its rewrite."""
    return as_dict(dig(record, "extra", "tool_result_metadata", "raw_tool_result"))


@dataclass(slots=True)
class Sidechain:
    prompt: str
    call: str  # that started it, if one has the same brief
    entries: list[Any] = field(default_factory=list)

    @property
    def is_idle_warm_up(self) -> bool:
        return self.prompt == _WARM_UP and not any(entry.get("tool_calls") for entry in self.entries)


def gather_sidechains(entries: list[Any]) -> list[Any]:
    """Group the steps of each Claude Code subagent, which Harbor interleaves, into one `Sidechain`."""
    calls_by_prompt = {
        as_name(dig(call, "arguments", "prompt")): as_name(call.get("tool_call_id"))
        for entry in entries
        for call in dicts_in(dig(entry, "tool_calls"))
    }
    gathered: list[Any] = []
    by_agent: dict[str, Sidechain] = {}
    for entry in entries:
        if dig(entry, "extra", "is_sidechain") is not True:
            gathered.append(entry)
            continue
        agent, is_prompt = as_name(dig(entry, "extra", "agent_id")), entry.get("source") == "user"
        # Early versions do not say whose step it is, so there each brief starts another subagent.
        if agent not in by_agent or (is_prompt and not agent):
            prompt = as_name(entry.get("message")) if is_prompt else ""
            by_agent[agent] = Sidechain(prompt, calls_by_prompt.get(prompt, "") if prompt else "")
            gathered.append(by_agent[agent])
        by_agent[agent].entries.append(entry)
    return gathered


@dataclass(slots=True)
class _Document:
    """What the steps of one trajectory share."""

    source: Source
    embedded: list[dict[str, Any]]  # subagents' trajectories that no step has referred to yet
    continues: bool  # what it copied from an earlier trajectory is shown there
    system_texts: set[str] = field(default_factory=set)
    has_agent_step: bool = False
    repeats_opening: bool = False  # the step before was its system prompt, again


class AtifSteps:
    def __init__(self, chat: Conversation) -> None:
        self.agent: dict[str, Any] = {}
        self.metrics: list[dict[str, Any]] = []
        self.media = AtifMedia(chat.intake)
        self.absent_subagents = 0
        self._main, self._intake = chat, chat.intake
        self._files_read: set[Path] = set()

    def read_file(self, start: Source, chat: Conversation | None = None) -> None:
        """Read a trajectory file and its continuations."""
        source: Source | None = start
        while source and source.path not in self._files_read:
            self._files_read.add(source.path)
            self._intake.use(source.path)
            trajectory = as_dict(source.document or source.load())
            if chat is None:
                self.agent = self.agent or as_dict(trajectory.get("agent"))
                self.metrics.append(as_dict(trajectory.get("final_metrics")))
            self._read(chat or self._main, trajectory, source)
            reference = as_name(trajectory.get("continued_trajectory_ref"))
            following = referred(source, reference)
            if reference and not following:
                self._intake.warn(source.name, "its continuation is missing, so the run is shown cut short.")
            source = following

    def _read(self, chat: Conversation, trajectory: dict[str, Any], source: Source) -> None:
        if not isinstance(trajectory.get("steps"), list):
            raise InputError("“steps” must be a list", file=source.name)
        if chat is self._main and not as_name(trajectory.get("schema_version")).startswith("ATIF-v1."):
            self._intake.warn(
                source.name, "its schema_version is not ATIF-v1.x. Check how its steps were read."
            )
        chat.name_model(dig(trajectory, "agent", "model_name"), dig(trajectory, "agent", "model"))
        embedded = dicts_in(trajectory.get("subagent_trajectories"))
        document = _Document(source, embedded, continues=bool(chat.steps) or chat is not self._main)
        entries = trajectory["steps"]
        self._read_entries(chat, gather_sidechains(entries) if chat is self._main else entries, document)
        for unclaimed in embedded:
            self._intake.warn(
                source.name, "a subagent’s steps stand at the end, since its call was not found."
            )
            self._read(chat.subagent(), unclaimed, source)
        self.media.add_artifacts(self._main, as_dict(dig(trajectory, "extra", "artifacts")), source)

    def _read_entries(self, chat: Conversation, entries: list[Any], document: _Document) -> None:
        called = {
            chat.parts.call(call).id for entry in entries for call in dicts_in(dig(entry, "tool_calls"))
        }
        # Both of these may be logged before their call, so they wait until the end.
        loose_results: list[tuple[str, StepResult]] = []
        sidechains: list[Sidechain] = []
        for entry in entries:
            loose = _LOOSE_RESULT.fullmatch(as_name(dig(entry, "message")))
            if isinstance(entry, Sidechain) and entry.call:
                sidechains.append(entry)
            elif isinstance(entry, Sidechain):
                self._read_sidechain(chat, entry, document)
            elif dig(entry, "source") not in ("system", "user", "agent"):
                chat.unknown(entry)
            elif entry.get("is_copied_context") and document.continues:
                chat.hide(Hidden.REPEAT)
            elif loose and entry["source"] == "system" and loose[1] in called:
                chat.setup(Hidden.FRAMING)
                loose_results += [(loose[1], result) for result in results_in(entry)]
            else:
                self._read_step(chat, entry, document)
        for call, result in loose_results:
            chat.result(call, self.media.with_pictures(result.content, document.source), failed=result.failed)
        for sidechain in sidechains:
            self._read_sidechain(chat, sidechain, document)

    def _read_sidechain(self, chat: Conversation, sidechain: Sidechain, document: _Document) -> None:
        if sidechain.is_idle_warm_up:
            self._intake.hide(Hidden.BOOKKEEPING, len(sidechain.entries))
        else:
            own = _Document(document.source, document.embedded, document.continues)
            self._read_entries(chat.subagent(sidechain.call), sidechain.entries, own)

    def _read_step(self, chat: Conversation, entry: dict[str, Any], document: _Document) -> None:
        chat.at(entry.get("timestamp"))
        content, results = self.media.with_pictures(entry.get("message"), document.source), results_in(entry)
        calls = [chat.parts.call(call) for call in as_list(entry.get("tool_calls"))]
        follows_repeat, document.repeats_opening = document.repeats_opening, False
        is_summary = as_text(content).startswith(_SUMMARIES) or dig(entry, "extra", "context_management")
        if entry["source"] == "agent":
            document.has_agent_step = True
            _add_turn(chat, entry, content, calls, results)
        elif is_summary and not calls:
            chat.setup(Hidden.SUMMARY)
        elif entry["source"] == "user" and follows_repeat and task_in(as_text(content)) == chat.task:
            chat.setup(Hidden.REPEAT)
        elif entry["source"] == "user":
            chat.user(task_in(content) if chat.has_begun and isinstance(content, str) else content, calls)
        elif calls:
            chat.agent(None, calls).role = "environment"
        else:
            _add_system_message(chat, entry, content, results, document)
        for result in results:
            output = self.media.with_pictures(result.content, document.source)
            if entry["source"] == "system" and not calls:
                if output and not is_summary:
                    chat.notice(output, failed=result.failed)
            elif chat.has_called(result.call):
                chat.result(result.call, output, failed=result.failed)
            else:
                chat.reply(output, failed=result.failed)
            for reference in result.subagents:
                self._read_subagent(chat, result.call, reference, document)

    def _read_subagent(
        self, chat: Conversation, call: str, reference: dict[str, Any], document: _Document
    ) -> None:
        source = document.source
        for key in filter(reference.get, _ID_KEYS):
            for position, trajectory in enumerate(document.embedded):
                if trajectory.get(key) == reference[key]:
                    self._read(chat.subagent(call), document.embedded.pop(position), source)
                    return
        file = referred(source, as_name(reference.get("trajectory_path")))
        if file is None:
            self.absent_subagents += 1
            self._intake.warn(source.name, "a subagent’s file is missing, so only what it returned is shown.")
        elif _is_summariser_file(file):
            self._intake.use(file.path)
            chat.hide(Hidden.SUMMARY)
        else:
            self.read_file(file, chat.subagent(call, file))


def _add_turn(
    chat: Conversation, entry: dict[str, Any], content: Any, calls: list[Call], results: list[StepResult]
) -> None:
    chat.name_model(entry.get("model_name"))
    if calls and isinstance(content, str) and _STOCK_MESSAGE.fullmatch(content):
        chat.hide(Hidden.FRAMING)
        content = ""
    # Calls that each start a subagent get a step each, so that every subagent follows its own.
    together = 1 if sum(bool(result.subagents) for result in results) > 1 else len(calls)
    chat.agent(content, calls[:together], [as_text(entry.get("reasoning_content"))])
    for further in calls[together:]:
        chat.agent(None, [further])


def _add_system_message(
    chat: Conversation, entry: dict[str, Any], content: Any, results: list[StepResult], document: _Document
) -> None:
    """Hide a system prompt, or show a new system message once the agent has begun."""
    text = as_text(content)
    document.repeats_opening = text in document.system_texts
    if any(result.content for result in results):
        chat.hide(Hidden.SYSTEM_PROMPT)
    elif content and document.has_agent_step and not document.repeats_opening:
        chat.notice(content, failed=has_failed(entry))
    else:
        document.system_texts.add(text)
        chat.system_prompt(content)
