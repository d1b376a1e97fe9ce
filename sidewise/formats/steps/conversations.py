"""Build a run's steps. One agent turn, with its calls and their results, makes one step."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sidewise.content import Role, Step
from sidewise.formats import limits
from sidewise.formats.cleaning import CALL_TWICE, NO_ACTIONS, extract_pictures
from sidewise.formats.intake import Run
from sidewise.formats.records import MediaFile, ReadStep, add_reasoning, start_clock
from sidewise.formats.report import Hidden
from sidewise.formats.scenarios import scenario_for, task_in
from sidewise.formats.sources import Source
from sidewise.formats.steps.agent_text import split_agent_text
from sidewise.formats.steps.calls import Call, read_output, write_call
from sidewise.formats.steps.parts import MISSING_PICTURE, Parts, PartSorter, read_result, unknown_step
from sidewise.formats.values import (
    Fields,
    as_name,
    as_text,
    as_timestamp,
    objects_in,
    paragraphs,
    parse_json_text,
)

LOOSE_SUBAGENT = "a subagent’s steps stand at the end, since its call was not found."
_ADDED_CONTEXT = re.compile(
    r"(?P<header># AGENTS\.md instructions[^\n]*\s*)?"
    r"<(?P<tag>system-reminder|environment_context|ide_opened_file|ide_selection|recommended_plugins"
    r"|(?P<common>user_instructions|INSTRUCTIONS|skill))>.*?</(?P=tag)>\s*",
    re.DOTALL,
)
_LONE_TAG = "words beside a lone reasoning tag were taken for private reasoning. Check that they are."
_REMINDER = "\n<system-reminder>", "</system-reminder>"
_STOCK_MESSAGES = frozenset(
    {"All done! What's next on the agenda?", "(no content)", "No response requested."}
)
_ANSWER_TOOLS = frozenset({"finish", "submit", "final_answer", "attempt_completion"})
_ANSWER_ARGUMENTS = ("answer", "message", "final_thought", "result")


@dataclass(slots=True)
class CallResult:
    """The result of one call, collected as its pieces arrive."""

    step: ReadStep
    is_shown: bool = True  # a call to `think` is not
    text: str | None = None  # until a result arrives
    failed: bool = False

    def add(self, text: str, failed: bool) -> None:
        self.text = paragraphs(self.text or "", text)
        self.failed |= failed


def in_order_of_calls(results: Sequence[CallResult]) -> str:
    """Join the results of a step's calls, each under its call's number."""
    return paragraphs(*(_headed(each, number) for number, each in enumerate(results, start=1)))


def _headed(result: CallResult, number: int) -> str:
    """Write a result under the heading "[Call N]"."""
    heading = f"[Call {number}{', failed' if result.failed else ''}]"
    if result.text:
        return f"{heading}\n{result.text}"
    return f"{heading} No result was recorded." if result.text is None else f"{heading} No text."


class Conversation:
    """Collects one run's steps. Readers call `user`, `agent`, `result` and the like, then `to_run`."""

    def __init__(
        self, source: Source, *, opens_with_task: bool = True, resolve: Callable[[str], str] = str
    ) -> None:
        self.source, self.hide = source, source.hide
        self.parts = PartSorter(source, resolve)
        self.steps: list[ReadStep] = []
        self.task = self.answer = ""
        self.first_screenshot: MediaFile | None = None
        self.models: dict[str, None] = {}
        self.settings: dict[str, str] = {}  # see sidewise.formats.systems
        self.messages = self.calls = 0
        self.crashed = False
        self.has_begun = not opens_with_task
        self.awaits_result_as_message = False  # its last calls were written as text
        # Claude Code and Codex do. From any other scaffold, such a tag is the user's or a tool's own text.
        self.adds_tagged_context = False
        self.time: float | None = None  # of what is being added
        # Ids repeat, so a result goes to the latest unanswered call.
        self._unanswered: dict[str, list[CallResult]] = defaultdict(list)
        self._callers: dict[str, ReadStep] = {}
        self._answered: dict[str, CallResult] = {}
        self._results: dict[int, list[CallResult]] = defaultdict(list)  # by the id of the calling step
        self._unmatched: set[int] = set()  # steps whose ids do not tell which result is whose
        self._subagents: dict[int, list[Conversation]] = defaultdict(list)  # by the id of the calling step
        self._depth = 0
        self._task_in_system_prompt = ""
        self._has_tool_results = self._has_call_twice = False

    def at(self, timestamp: Any) -> Conversation:
        """Set the time of the steps that follow."""
        self.time = as_timestamp(timestamp)
        return self

    def name_model(self, *models: Any) -> None:
        """Record the names of models that took part. The first names the system."""
        self.models.update(dict.fromkeys(name for name in map(as_name, models) if name and name[0] != "<"))

    def setup(self, kind: Hidden) -> None:
        """Add a hidden step for a message that only set the model up, such as a system prompt."""
        self.hide(kind)
        self._append(Step("setup"))

    def system_prompt(self, content: Any) -> None:
        """Hide a system prompt, but keep a task that a scaffold put there, in case no user states one."""
        text = paragraphs(*(part.text("text") for part in objects_in(content))) or as_text(content)
        if not self.has_begun and (task := task_in(text, is_scaffolds=True)) != text.strip():
            self._task_in_system_prompt = task
        self.setup(Hidden.SYSTEM_PROMPT)

    def unknown(self, *items: Any) -> None:
        """Add items that no reader understands, to be shown raw."""
        for item in items:
            self._append(unknown_step(item, self.source)).time = self.time

    def user(self, content: Any, calls: Sequence[Call] = ()) -> None:
        """Add a user's message. Before the agent's first turn it is the task."""
        parts = self.parts.sort(content)
        for result in parts.results:
            self.add_result(result)
        had_text = bool(parts.text)
        parts.texts = [self._without_added_context(text) for text in parts.texts]
        calls = [*parts.calls, *calls]
        if not (self.has_begun or parts.results or calls):
            self._open(parts)
        elif self.awaits_result_as_message and (parts.text or parts.images):
            self._observe(self._last_turn(), parts)
        elif parts.images and not parts.text and self.steps and self.steps[-1].action:
            self._add_pictures(self.steps[-1], parts.images)  # OpenAI's tool messages cannot hold an image
        elif parts.text or parts.images or calls:
            step = self._new_step("user")
            step.message = parts.text
            self._add_calls(step, calls)
            self._add_pictures(step, parts.images)
        elif had_text:
            self._append(Step("setup"))
        if any(parts.reasoning):
            add_reasoning(self._new_step("user"), *parts.reasoning)
        self.unknown(*parts.unknown)

    def agent(
        self,
        content: Any = None,
        calls: Sequence[Call] = (),
        reasoning: Sequence[str] = (),
        joins: bool = False,
        calls_follow: bool = False,
    ) -> ReadStep:
        """Add an agent's turn. With `joins`, extend the previous turn if that has not acted yet."""
        self.has_begun = True
        parts = self.parts.sort(content)
        last = self.steps[-1] if self.steps else Step("setup")
        is_open = last.role == "agent" and not (last.action or last.observation or last.screenshot)
        step = last if joins and is_open and not (last.message and parts.text) else self._new_step("agent")
        calls = [*parts.calls, *calls]
        said = split_agent_text(parts.text, has_calls=bool(calls) or calls_follow)
        add_reasoning(step, *reasoning, *parts.reasoning, *said.reasoning)
        if said.is_doubtful:
            self.source.warn(_LONE_TAG)
        if said.message.strip() in _STOCK_MESSAGES:
            self.hide(Hidden.FRAMING)
        else:
            step.message = paragraphs(step.message, said.message)
        if said.message.strip() or calls or said.calls:
            self.answer = ""
        self._add_calls(step, calls + said.calls)
        self._add_pictures(step, parts.images)
        for result in parts.results:
            self.add_result(result)
        self.awaits_result_as_message = bool(said.calls)
        self.unknown(*parts.unknown)
        return step

    def result(self, call: str, content: Any, *, failed: bool = False, exit_code: Any = None) -> None:
        """Add the result of the call with this id or, if there is none, of the previous turn."""
        waiting = self._unanswered.get(call)
        if waiting:
            self._answered[call] = waiting.pop()
            if not self._answered[call].is_shown:
                self.awaits_result_as_message = False
                self.hide(Hidden.FRAMING)
                return
        result = self._answered.get(call)
        step = result.step if result else self._last_turn()
        self._observe(step, self.parts.sort(content, is_output=True), failed, exit_code, result)

    def reply(self, content: Any, *, failed: bool = False) -> None:
        """Add the environment's answer to the previous turn, even if that made no call."""
        self.awaits_result_as_message = True
        self._observe(self._last_turn(), self.parts.sort(content, is_output=True), failed)

    def notice(self, content: Any, *, failed: bool = False) -> None:
        """Add a message from the environment that answers no turn."""
        self._observe(self._new_step("environment"), self.parts.sort(content, is_output=True), failed)

    def add_result(self, fields: Fields) -> None:
        """Add a tool's result from a message or a part, as a provider writes it."""
        self._has_tool_results = True
        result, error = read_result(fields), fields.get("error")
        exit_code = fields.at("exit_code", "extra.returncode")
        self.result(result.id, result.content, failed=result.failed or bool(error), exit_code=exit_code)
        cause = fields.name("error.message", "error")
        if cause and cause not in as_text(result.content):
            self.result(result.id, cause)

    def has_called(self, call: str) -> bool:
        return call in self._callers

    def call_ids(self) -> list[str]:
        return list(self._callers)

    def has_answered(self, call: str) -> bool:
        return self.has_called(call) and not self._unanswered.get(call)

    def subagent(self, call: str = "", source: Source | None = None) -> Conversation:
        """Start a subagent's conversation, shown after the call with this id or else the latest step."""
        child = Conversation(source or self.source, resolve=self.parts.resolve)
        child._depth, child.adds_tagged_context = self._depth + 1, self.adds_tagged_context
        if child._depth > limits.MAX_SUBAGENT_DEPTH:
            raise self.source.error(f"subagents are nested more than {limits.MAX_SUBAGENT_DEPTH} deep")
        caller = self._callers.get(call) or (self.steps[-1] if self.steps else self._append(Step("setup")))
        self._subagents[id(caller)].append(child)
        return child

    def to_run(self, format_name: str, task_id: str = "", scaffold: str = "", **more: Any) -> Run:
        """Finish as a run of the system `scaffold/model`. `more` sets further fields of the run."""
        steps = list(self._all_steps())
        start_clock(steps)
        self.task = self.task or self._task_in_system_prompt
        conversations = list(self._with_subagents())
        model = next(iter(self.models), "")
        picture = self.first_screenshot.path.name if self.first_screenshot else ""
        words = self.task.replace(MISSING_PICTURE, "").strip() or self.task
        name = scenario_for(words, task_id, picture).name
        known: dict[str, Any] = {
            "task": scenario_for(self.task, name),
            "system": system_name(scaffold, model) if model else "",
            "system_from": "the agent and its model" if scaffold else "the transcript’s model",
            "first_screenshot": self.first_screenshot,
            "answer": self.answer,
            "settings": self.settings,
            "crashed": self.crashed,
        }
        run = Run(steps=steps, source=self.source, model=model, format_name=format_name, **known | more)
        run.calls = sum(each.calls for each in conversations)
        run.aliases = (*run.aliases, scaffold, *(model for each in conversations for model in each.models))
        run.misreadings += [NO_ACTIONS] if self._has_tool_results and not run.calls else []
        run.misreadings += [CALL_TWICE] if self._has_call_twice else []
        run.counts = {"message": self.messages} if self.messages else {}
        run.counts |= {"tool_call": run.calls, "step": len(steps), "subagent": len(conversations) - 1}
        return run

    def _with_subagents(self) -> Iterator[Conversation]:
        yield self
        for children in self._subagents.values():
            for child in children:
                yield from child._with_subagents()

    def _all_steps(self) -> Iterator[ReadStep]:
        for step in self.steps:
            step.depth += self._depth
            results = self._results.get(id(step), [])
            if len(results) > 1 and step.observation and id(step) not in self._unmatched:
                step.observation = in_order_of_calls(results)
            yield step
            for child in self._subagents.get(id(step), ()):
                yield from child._all_steps()

    def _append(self, step: ReadStep) -> ReadStep:
        if len(self.steps) >= limits.MAX_STEPS:
            raise self.source.error(f"it has more steps than the limit of {limits.MAX_STEPS:,}")
        self.steps.append(step)
        return step

    def _new_step(self, role: Role) -> ReadStep:
        return self._append(Step(role, time=self.time))

    def _last_turn(self) -> ReadStep:
        """Return the step that an unmatched result belongs to, adding one if needed."""
        last = self.steps[-1] if self.steps else None
        if last and (last.action or (last.role == "agent" and self.awaits_result_as_message)):
            return last
        return self._new_step("environment")

    def _open(self, parts: Parts) -> None:
        """Take a message before the agent's first turn as the task."""
        text, pictures = extract_pictures(parts.text, self.source)
        task, pictures = task_in(text), parts.images + pictures
        if self._depth:
            self.hide(Hidden.BRIEF)
        elif task != text.strip():
            self.hide(Hidden.WRAPPER)
        self.task = paragraphs(self.task, "" if task == self.task else task)
        self._append(Step("setup"))
        if pictures and not (self.first_screenshot or self._depth):
            self.first_screenshot = pictures.pop(0)
        for picture in pictures:
            self._new_step("user").screenshot = picture

    def _without_added_context(self, text: str) -> str:
        start = 0
        while added := _ADDED_CONTEXT.match(text, start):
            if added["common"] and not (added["header"] or self.adds_tagged_context):
                break
            self.hide(Hidden.CONTEXT)
            start = added.end()
        return text[start:]

    def _add_calls(self, step: ReadStep, calls: Sequence[Call]) -> None:
        lines = [step.action] if step.action else []
        for call in calls:
            self.calls += 1
            written = write_call(call)
            self.hide(Hidden.CALL_SETTING, written.settings_left_out)
            add_reasoning(step, *written.reasoning)
            self._has_call_twice |= self._callers.get(call.id) is step and written.line in lines
            lines += [written.line] if written.line else []
            result = CallResult(step, is_shown=bool(written.line))
            if result.is_shown:
                self._results[id(step)].append(result)
                if not call.id or self._callers.get(call.id) is step:
                    self._unmatched.add(id(step))
            if call.id:
                self._unanswered[call.id].append(result)
                self._callers[call.id] = step
            if call.name in _ANSWER_TOOLS and step.role == "agent":
                self.answer = Fields(parse_json_text(call.arguments)).name(*_ANSWER_ARGUMENTS)
        step.action = "\n".join(lines)

    def _observe(
        self,
        step: ReadStep,
        parts: Parts,
        failed: bool = False,
        exit_code: Any = None,
        result: CallResult | None = None,
    ) -> None:
        """Add output and pictures to a step, without the scaffold's framing."""
        self.awaits_result_as_message = False
        text = parts.text
        if self.adds_tagged_context and text.endswith(_REMINDER[1]) and _REMINDER[0] in text:
            text = text.rpartition(_REMINDER[0])[0]
            self.hide(Hidden.CONTEXT)
        output = read_output(text, exit_code)
        self.hide(Hidden.FRAMING, output.was_framed)
        step.observation = paragraphs(step.observation, output.text)
        step.failed |= failed or output.failed
        if result and result.is_shown:
            result.add(output.text, failed or output.failed)
        else:
            self._unmatched.add(id(step))
        self._add_pictures(step, parts.images)

    def _add_pictures(self, step: ReadStep, pictures: Sequence[MediaFile]) -> None:
        """Attach pictures to a step. It holds one, so each further picture gets a step of its own."""
        for picture in pictures:
            if picture == step.screenshot:
                continue
            role: Role = "user" if step.role == "user" else "environment"
            (self._new_step(role) if step.screenshot else step).screenshot = picture


def system_name(scaffold: str, model: str) -> str:
    """Name a system `scaffold/model`, without the provider's prefix, or by its model alone."""
    return "/".join(filter(None, (scaffold, model.rpartition("/")[2]))) if scaffold else model
