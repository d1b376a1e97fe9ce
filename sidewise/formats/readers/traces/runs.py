"""One trace as one run."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from sidewise.content import Facts
from sidewise.formats.intake import Intake, Run
from sidewise.formats.readers.traces.langfuse import WHOLE_TRACE
from sidewise.formats.readers.traces.spans import Kind, Span
from sidewise.formats.readers.traces.story import Story
from sidewise.formats.readers.traces.task import stated_answer, stated_request
from sidewise.formats.readers.traces.telling import add_spans, tell
from sidewise.formats.readers.traces.tree import Tree, build_tree
from sidewise.formats.sources import Source
from sidewise.formats.steps.conversations import Conversation, system_name
from sidewise.formats.systems import as_settings, model_settings
from sidewise.formats.values import as_count, as_list, first_name, total

# As the name of an instrumentation has them. One that builds on another comes before it.
_FRAMEWORKS = {
    **{name: name for name in ("smolagents", "crewai", "autogen", "agno", "strands", "beeai", "haystack")},
    **{name: name for name in ("dspy", "mastra", "koog", "langgraph", "langchain")},
    **dict.fromkeys(("google-adk", "gcp-vertex-agent"), "google-adk"),
    **dict.fromkeys(("llama-index", "llamaindex"), "llamaindex"),
    **{name: name for name in ("openai-agents", "pydantic-ai", "semantic-kernel", "claude-agent-sdk")},
    "agent-framework": "microsoft-agent-framework",
}
_NO_ACTIVITY = "a trace in which no model or tool was called"
_NO_OBSERVATIONS = "a trace that was exported without its observations, which hold the steps"
_NO_CONTENT = "a trace that was recorded without its messages. Turn on content capture where it is made"


def read_trace(
    spans: Sequence[Span], name: str, source: Source, row: int | None, intake: Intake
) -> Run | None:
    tree = build_tree(spans, intake)
    chat = Conversation(intake, source, row)
    story = _read_story(tree, chat)
    acts = [span for span in tree.told if span.kind in (Kind.MODEL, Kind.TOOL)]
    is_agents = acts or any(span.agent for span in spans)
    if not (is_agents and (story.task or any(span.has_content for span in acts)) and story.turns):
        intake.leave_out(f"{source.name} (trace {spans[0].trace[:8]})", _why_empty(spans, bool(is_agents)))
        return None
    _warn_of_prompt(story, chat)
    tell(story, chat)
    answer = next(filter(None, map(stated_answer, _around_the_end(tree))), "")
    if answer and not story.ends_with(answer):
        chat.answer = answer
    chat.name_model(*(span.model for span in spans if span.kind is not Kind.EVALUATION and span.agent))
    framework, service, agent = (
        _framework(spans),
        _service(tree),
        first_name(*(each.agent for each in tree.outer)),
    )
    scaffold = service or framework or agent
    run = chat.to_run(
        name,
        "" if chat.task or chat.first_screenshot else f"trace-{spans[0].trace[:32] or source.path.stem}",
        scaffold,
        system=system_name(scaffold, next(iter(chat.models), "")),
        settings=_settings(spans, acts, framework),
        setup=", ".join(filter(None, (agent if agent != scaffold else "", _digest(story.instructions)))),
        trial=spans[0].trace,
        crashed=_has_crashed(tree, acts),
        facts=_facts(spans, tree),
        aliases=[framework, agent, *{span.model for span in spans}],
        config=[span.config for span in spans],
    )
    run.counts["span"] = sum(span.start is not None for span in spans)
    return run


def _settings(spans: Sequence[Span], acts: Sequence[Span], framework: str) -> dict[str, str]:
    """The application's release and framework, and the settings of its first call to a model."""
    settings = as_settings({"release": first_name(*(span.release for span in spans)), "framework": framework})
    for config in next((as_list(span.config) for span in acts if span.kind is Kind.MODEL), []):
        settings |= model_settings(config)
    return settings


def _has_crashed(tree: Tree, acts: Sequence[Span]) -> bool:
    """A span that failed is no crash if the run went on after it, as on a retry."""
    told = set(acts)
    around = _lasting([span for span in (*tree.roots, *tree.outer[:1]) if span not in told], tree)
    return any(span.failed for span in (*around, *acts[-1:]) if span.kind is not Kind.TOOL)


def _why_empty(spans: Sequence[Span], is_agents: bool) -> str:
    if all(span.id == WHOLE_TRACE for span in spans):
        return _NO_OBSERVATIONS
    return _NO_CONTENT if is_agents else _NO_ACTIVITY


def _read_story(tree: Tree, chat: Conversation) -> Story:
    story = Story(chat.intake, stated_request(tree.outer))
    if any(span.replies for span in tree.told if span.kind is Kind.MODEL):
        return add_spans(story, tree.told, chat)
    # Only the agent as a whole was recorded. Its calls come first, so that the tools' spans find them.
    whole = next((span.replies for span in _around_the_end(tree) if span.replies), [])
    last_call = max((at for at, message in enumerate(whole) if message.calls), default=-1)
    story.add_output([replace(message, results=[]) for message in whole[: last_call + 1]])
    add_spans(story, tree.told, chat).add_output(whole)
    return story


def _around_the_end(tree: Tree) -> list[Span]:
    """The spans that may know the answer, outermost first."""
    return _lasting(tree.outer, tree)


def _lasting(spans: Sequence[Span], tree: Tree) -> list[Span]:
    last = max((span.start or 0 for span in tree.told), default=0)
    return [span for span in spans if span.end is None or span.end >= last]


def _warn_of_prompt(story: Story, chat: Conversation) -> None:
    gaps = {
        "a trace does not record what was asked, so its scenario is named after its id.": not (
            story.task or story.pictures
        ),
        "a trace continues a conversation. Its prompt is the latest request, without the turns before.": (
            story.earlier_turns
        ),
    }
    for problem, applies in gaps.items():
        if applies:
            chat.intake.warn(chat.source.name, problem)


def _framework(spans: Sequence[Span]) -> str:
    scopes = re.sub(r"[._]", "-", " ".join({span.scope.lower() for span in spans}))
    known = next((name for word, name in _FRAMEWORKS.items() if word in scopes), "")
    return known or ("vercel-ai" if "ai" in scopes.split() else "")


def _service(tree: Tree) -> str:
    service = first_name(*(span.service for span in tree.told))
    return "" if service.startswith("unknown") else service


def _digest(instructions: str) -> str:
    """Agents that a trace does not name may still differ in their system prompts, apart from a date."""
    words = "".join(filter(str.isalpha, instructions))
    return f"system prompt {hashlib.sha256(words.encode()).hexdigest()[:6]}" if words else ""


def _facts(spans: Sequence[Span], tree: Tree) -> Facts:
    times = [time for span in spans for time in (span.start, span.end) if time]
    return Facts(
        cost=total(*(span.cost for span in tree.billed)) or None,
        tokens=as_count(*(span.tokens for span in tree.billed)),
        seconds=round(max(times) - min(times), 3) if times else None,
    )
