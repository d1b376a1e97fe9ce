"""Read Harbor's Agent Trajectory Interchange Format (ATIF), with continuations and subagents."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.records import MediaFile
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.calls import Call
from sidewise.formats.steps.conversations import LOOSE_SUBAGENT, Conversation
from sidewise.formats.steps.parts import MISSING_PICTURE, read_call
from sidewise.formats.systems import model_settings
from sidewise.formats.values import Fields, as_count, as_name, as_text, objects_in, one_or_many, total

NAME = "ATIF trajectories"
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
_SUMMARISER_FILE = re.compile(r"\.summarization-\d+-\w+\.json$")  # one of Terminus's requests for a summary
_ORIGINAL = "extra.tool_result_metadata.raw_tool_result"  # Claude Code's own result, beside Harbor's rewrite


def recognises(source: Source) -> bool:
    return source.fields.has("schema_version", "agent", "steps")


def read(sources: Sequence[Source], intake: Intake) -> None:
    intake.add_runs(starts_among(sources), NAME, runs_in)
    for source in sources:
        if not source.is_used:
            source.leave_out("another trajectory names it as a subagent or a continuation")


def starts_among(sources: Sequence[Source]) -> list[Source]:
    """Keep the files that start a run, leaving out continuations and subagents."""
    parts: set[Path] = set()
    for source in sources:
        results = [result for step in source.fields.children("steps") for result in _results(step)]
        names = [each.name("trajectory_path") for result in results for each in result.subagents]
        names.append(source.fields.name("continued_trajectory_ref"))
        parts |= {part.path for name in names if (part := _referred(source, name))} - {source.path}
        source.forget()
    return [source for source in sources if source.path not in parts]


def runs_in(source: Source) -> Iterator[Run]:
    if source.fields.at("agent.extra.continuation_index"):
        source.warn("left out: it continues a trajectory that is not in this import.")
    elif _SUMMARISER_FILE.search(source.path.name):
        source.leave_out("a summary that was written during a run, and no run itself")
    else:
        yield read_run([source])


def read_run(stages: Sequence[Source]) -> Run:
    """Read the trajectories of a trial's stages as one run."""
    agent, chat = stages[0].fields.child("agent"), Conversation(stages[0])
    chat.adds_tagged_context = agent.get("name") in ("claude-code", "codex")
    whole = _Whole(chat)
    for stage in stages:
        whole.read_file(stage, chat)
    tokens = [total(*each.each("total_prompt_tokens", "total_completion_tokens")) for each in whole.metrics]
    run = chat.to_run(
        NAME,
        "",
        agent.name("name"),
        expects_step_limit=True,
        video=whole.video,
        facts=Facts(
            cost=total(*(each.get("total_cost_usd") for each in whole.metrics)), tokens=as_count(*tokens)
        ),
        aliases=[agent.name("provider")],
        settings=model_settings(agent.get("extra")),
        config=agent.get("extra"),
    )
    run.system = run.system or agent.name("name")
    counts = {"step": len(run.steps), "tool_call": run.calls, **whole.counts}
    run.counts = counts | {"subagent": run.counts["subagent"]}
    return run


def _referred(source: Source, reference: str) -> Source | None:
    """Find the file that a reference names, which may have been given this file's prefix."""
    name = re.split(r"[/\\]", reference)[-1]
    prefix = source.path.name.rpartition("trajectory")[0]
    return next(filter(None, map(source.find, [prefix + name, reference, name] if name else [])), None)


@dataclass(frozen=True, slots=True)
class _Result:
    call: str
    content: Any
    failed: bool
    subagents: list[Fields]  # references to their trajectories


def _results(entry: Fields) -> Iterator[_Result]:
    listed = one_or_many(entry.child("observation").get("results", entry.get("observation")))
    step = entry if len(listed) == 1 else Fields()  # what it says of its result can only be meant for one
    for given in listed:
        is_known = Fields(given).has_any("content", "subagent_trajectory_ref", "source_call_id")
        result = Fields(given if is_known else {"content": given})
        original = result.child(_ORIGINAL) or step.child(_ORIGINAL)
        content = original.get("content") or result.get("content")
        failed = any(map(_has_failed, (result, original, step)))
        subagents = result.children("subagent_trajectory_ref")
        yield _Result(result.name("source_call_id"), content, failed, subagents)


def _has_failed(record: Fields) -> bool:
    """Whether a record reports an error, in any of the words that Harbor's agents use."""
    return record.at("result.success") is False or any(
        any(flag is True for flag in holder.each("is_error", "tool_result_is_error"))
        or holder.get("execution_status") not in (None, "success")
        or holder.name("status").lower() in ("error", "failed")
        for holder in (record, record.child("extra"))
    )


@dataclass(slots=True)
class _Sidechain:
    prompt: str
    call: str  # that started it, if one has the same brief
    entries: list[Any] = field(default_factory=list)


def _calls_in(entries: list[Any]) -> list[Fields]:
    return [call for entry in objects_in(entries) for call in entry.children("tool_calls")]


def _gather_sidechains(entries: list[Any]) -> list[Any]:
    """Group the steps of each Claude Code subagent, which Harbor interleaves, into one `_Sidechain`."""
    calls_by_prompt = {
        call.name("arguments.prompt"): call.name("tool_call_id") for call in _calls_in(entries)
    }
    gathered: list[Any] = []
    by_agent: dict[str, _Sidechain] = {}
    for entry in entries:
        if Fields(entry).at("extra.is_sidechain") is not True:
            gathered.append(entry)
            continue
        agent, is_prompt = Fields(entry).name("extra.agent_id"), entry.get("source") == "user"
        # Early versions do not say whose step it is, so there each brief starts another subagent.
        if agent not in by_agent or (is_prompt and not agent):
            prompt = as_name(entry.get("message")) if is_prompt else ""
            by_agent[agent] = _Sidechain(prompt, calls_by_prompt.get(prompt, "") if prompt else "")
            gathered.append(by_agent[agent])
        by_agent[agent].entries.append(entry)
    return gathered


class _Whole:
    """What all the trajectories of one run share."""

    def __init__(self, main: Conversation) -> None:
        self.main = main
        self.metrics: list[Fields] = []
        self.video: MediaFile | None = None
        self.counts = {"screenshot": 0, "video": 0, "absent_subagent_file": 0}
        self._files_read: set[Path] = set()

    def read_file(self, source: Source | None, chat: Conversation) -> None:
        """Read a trajectory file and its continuations."""
        while source and source.path not in self._files_read:
            self._files_read.add(source.use().path)
            trajectory = source.fields or Fields(source.load())
            self.metrics += [trajectory.child("final_metrics")] if chat is self.main else []
            self.read(chat, trajectory, source)
            reference = trajectory.name("continued_trajectory_ref")
            following = _referred(source, reference)
            if reference and not following:
                source.warn("its continuation is missing, so the run is shown cut short.")
            source = following

    def read(self, chat: Conversation, trajectory: Fields, source: Source) -> None:
        entries, is_main = trajectory.get("steps"), chat is self.main
        if not isinstance(entries, list):
            raise source.error("“steps” must be a list")
        if is_main and not trajectory.name("schema_version").startswith("ATIF-v1."):
            source.warn("its schema_version is not ATIF-v1.x. Check how its steps were read.")
        chat.name_model(*trajectory.each("agent.model_name", "agent.model"))
        embedded = trajectory.children("subagent_trajectories")
        steps = _Steps(self, chat, source, embedded, continues=bool(chat.steps) or not is_main)
        steps.read(_gather_sidechains(entries) if is_main else entries)
        for unclaimed in steps.embedded:
            source.warn(LOOSE_SUBAGENT)
            self.read(chat.subagent(), unclaimed, source)
        self._add_artifacts(trajectory.child("extra.artifacts"), source)

    def _add_artifacts(self, artifacts: Fields, source: Source) -> None:
        """Attach the video and screenshots that are listed apart from the steps."""
        if video := artifacts.name("video"):
            self.video = self.media(video, source, "video")
        if not (paths := artifacts.array("screenshots")):
            return
        # Nothing says which step took a screenshot: they go to the steps that asked for one, then the last.
        acting = [step for step in self.main.steps if step.role == "agent" and not step.screenshot]
        takers = iter([step for step in acting if step.action.startswith("screenshot(")] or acting[-1:])
        for path in paths:
            picture = self.media(as_name(path), source, "screenshot")
            if taker := next(takers, None):
                taker.screenshot = picture
            elif picture:
                self.main.notice([picture])

    def media(self, path: str, source: Source, kind: str) -> MediaFile | None:
        """Find a media file. Of an absolute path from another machine, try the last parts."""
        parts, media = re.split(r"[/\\]", path), None
        is_absolute = "://" not in path and (not parts[0] or parts[0].endswith(":"))
        places = ["/".join(parts[-length:]) for length in (3, 2, 1)] if is_absolute else [path]
        if path.startswith("data:"):
            media = source.inline_image(path)
        elif found := next(filter(None, map(source.find, places)), None):
            media = found.as_media()
        else:
            source.warn(f"a {kind} is missing, outside the trajectory’s folder or a URL, so it is not shown.")
        self.counts[kind] += media is not None
        return media


@dataclass(slots=True)
class _Steps:
    """Adds the steps of one trajectory to its conversation."""

    whole: _Whole
    chat: Conversation
    source: Source
    embedded: list[Fields]  # subagents' trajectories that no step has referred to yet
    continues: bool  # what it copied from an earlier trajectory is shown there
    system_texts: set[str] = field(default_factory=set)
    has_agent_step: bool = False
    repeats_opening: bool = False  # the step before was its system prompt, again

    def read(self, entries: list[Any]) -> None:
        chat = self.chat
        called = {read_call(call).id for call in _calls_in(entries)}
        # Both of these may be logged before their call, so they wait until the end.
        loose_results: list[tuple[str, _Result]] = []
        sidechains: list[_Sidechain] = []
        for given in entries:
            entry = Fields(given)
            loose = _LOOSE_RESULT.fullmatch(entry.name("message"))
            if isinstance(given, _Sidechain):
                (sidechains.append if given.call else self._read_sidechain)(given)
            elif entry.get("source") not in ("system", "user", "agent"):
                chat.unknown(given)
            elif entry.get("is_copied_context") and self.continues:
                chat.hide(Hidden.REPEAT)
            elif loose and entry["source"] == "system" and loose[1] in called:
                chat.setup(Hidden.FRAMING)
                loose_results += [(loose[1], result) for result in _results(entry)]
            else:
                self._read_step(entry)
        for call, result in loose_results:
            chat.result(call, self._with_pictures(result.content), failed=result.failed)
        for sidechain in sidechains:
            self._read_sidechain(sidechain)

    def _read_sidechain(self, sidechain: _Sidechain) -> None:
        if sidechain.prompt == _WARM_UP and not any(entry.get("tool_calls") for entry in sidechain.entries):
            self.chat.hide(Hidden.BOOKKEEPING, len(sidechain.entries))
        else:
            subagent = self.chat.subagent(sidechain.call)
            _Steps(self.whole, subagent, self.source, self.embedded, self.continues).read(sidechain.entries)

    def _with_pictures(self, content: Any) -> Any:
        """Replace each image's path in the content with its file."""
        if isinstance(content, list):
            return [self._with_pictures(part) if isinstance(part, dict) else part for part in content]
        if Fields(content).get("type") == "image" and (path := Fields(content).name("source.path")):
            picture = self.whole.media(path, self.source, "screenshot")
            return picture or {"type": "text", "text": MISSING_PICTURE}
        return content

    def _read_step(self, entry: Fields) -> None:
        chat = self.chat.at(entry.get("timestamp"))
        content, results = self._with_pictures(entry.get("message")), list(_results(entry))
        calls = list(map(read_call, entry.array("tool_calls")))
        follows_repeat, self.repeats_opening = self.repeats_opening, False
        is_summary = as_text(content).startswith(_SUMMARIES) or entry.first("extra.context_management")
        if entry["source"] == "agent":
            self._add_turn(entry, content, calls, results)
        elif is_summary and not calls:
            chat.setup(Hidden.SUMMARY)
        elif entry["source"] == "user" and follows_repeat and task_in(as_text(content)) == chat.task:
            chat.setup(Hidden.REPEAT)
        elif entry["source"] == "user":
            chat.user(task_in(content) if chat.has_begun and isinstance(content, str) else content, calls)
        elif calls:
            chat.agent(None, calls).role = "environment"
        else:
            self._add_system_message(entry, content, results)
        for result in results:
            output = self._with_pictures(result.content)
            if entry["source"] == "system" and not calls:
                if output and not is_summary:
                    chat.notice(output, failed=result.failed)
            elif chat.has_called(result.call):
                chat.result(result.call, output, failed=result.failed)
            else:
                chat.reply(output, failed=result.failed)
            for reference in result.subagents:
                self._read_subagent(result.call, reference)

    def _add_turn(self, entry: Fields, content: Any, calls: list[Call], results: list[_Result]) -> None:
        chat, self.has_agent_step = self.chat, True
        chat.name_model(entry.get("model_name"))
        if calls and isinstance(content, str) and _STOCK_MESSAGE.fullmatch(content):
            chat.hide(Hidden.FRAMING)
            content = ""
        # Calls that each start a subagent get a step each, so that every subagent follows its own.
        together = 1 if sum(bool(result.subagents) for result in results) > 1 else len(calls)
        chat.agent(content, calls[:together], [as_text(entry.get("reasoning_content"))])
        for further in calls[together:]:
            chat.agent(None, [further])

    def _add_system_message(self, entry: Fields, content: Any, results: list[_Result]) -> None:
        """Hide a system prompt, or show a new system message once the agent has begun."""
        self.repeats_opening = as_text(content) in self.system_texts
        if any(result.content for result in results):
            self.chat.hide(Hidden.SYSTEM_PROMPT)
        elif content and self.has_agent_step and not self.repeats_opening:
            self.chat.notice(content, failed=_has_failed(entry))
        else:
            self.system_texts.add(as_text(content))
            self.chat.system_prompt(content)

    def _read_subagent(self, call: str, reference: Fields) -> None:
        for key in filter(reference.get, ("trajectory_id", "session_id")):
            for position, trajectory in enumerate(self.embedded):
                if trajectory.get(key) == reference[key]:
                    self.whole.read(self.chat.subagent(call), self.embedded.pop(position), self.source)
                    return
        if not (file := _referred(self.source, reference.name("trajectory_path"))):
            self.whole.counts["absent_subagent_file"] += 1
            self.source.warn("a subagent’s file is missing, so only what it returned is shown.")
        elif _SUMMARISER_FILE.search(file.use().path.name):
            self.chat.hide(Hidden.SUMMARY)
        else:
            self.whole.read_file(file, self.chat.subagent(call, file))
