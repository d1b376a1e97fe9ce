"""Find a run's task inside its scaffold's prompt, and give the task one name in every format."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sidewise.formats.cells import comparable
from sidewise.formats.records import ScenarioRecord
from sidewise.formats.redaction import redact

# What a scaffold puts before and after the task.
_WRAPPERS = (
    ("Task Description:\n", "Current terminal state:"),  # Terminus
    ("NEW TASK DESCRIPTION ---------------------", "--------------------- END OF NEW TASK"),  # OpenHands
    ("Here's the issue text:\nISSUE:\n", "\nINSTRUCTIONS:"),  # SWE-agent
    ("<pr_description>\nConsider the following PR description:", "</pr_description>"),  # mini-swe-agent
    ("Please solve this issue: ", "\nYou can execute bash commands and edit files"),
    ("<pr_description>\n", "</pr_description>"),
    ("<issue_description>\n", "</issue_description>"),
    ("\n## My request for Codex:\n", ""),
    ("Please solve the following coding issue:\n", ""),  # Inspect's SWE-bench
    ("Now begin! Here is your task:\n```\n", "\n```\nFirst in part 1"),  # smolagents
    ("submitted this task by your manager.\n---\nTask:\n", "\n---\nYou're helping your manager"),
)
# How a scaffold's own words start. Any others before a wrapper are a person's, and so part of the task.
_SCAFFOLD_OPENING = re.compile(
    r"\s*(?:\Z|You(?: are|'re) |<uploaded_files>|Consider the following|I(?:'ve| have) (?:uploaded|access to)"
    r"|Here's a running example|We're currently solving|# (?:Context from my IDE|Files mentioned)"
    r"|New task:|-{10})"
)
_NAMED_BY_PROMPT = re.compile(r"(?:[^\W\d_]{1,15}-){0,5}[\da-f]{8}")
_VARIES = re.compile(r"[/\\]|\d{4}")  # a path, a port or a date
_ATTEMPT = re.compile(r"\b(?:run|attempt|trial)[-_]?\d+")
_GENERIC_LOG_WORDS = frozenset(
    {"claude", "code", "codex", "openhands", "agent", "exec", "run", "session", "rollout", "stream", "json"}
    | {"event", "events", "log", "logs", "output", "stdout", "trajectory", "transcript", "history"}
    | {"agenthistory", "agenthistorylist"}
)
_SWE_BENCH_ID = re.compile(r"(?:.*/)?([\w.-]+__[\w.-]+-\d+)")


def task_in(message: str, is_scaffolds: bool = False) -> str:
    """Return the task in a message, without the scaffold's instructions around it.

    `is_scaffolds` says that the scaffold wrote the message, so that no words before a wrapper are a person's.
    """
    for opening, closing in _WRAPPERS:
        lead, _, rest = message.partition(opening)
        if not (is_scaffolds or _SCAFFOLD_OPENING.match(lead)):
            continue
        if task := (rest.rpartition(closing)[0] if closing else rest).strip():
            message = task  # wrappers may be inside each other
    return message.strip()


def scenario_for(prompt: str, name: str = "", picture: str = "") -> ScenarioRecord:
    """Make a scenario. Without a `name`, it is named by the prompt's first words and a digest."""
    if not name:
        plain = comparable(prompt)
        digest = hashlib.sha256((" ".join(plain.split()) + picture).encode()).hexdigest()[:8]
        name = "-".join([*re.findall(r"\b[^\W\d_]{1,15}\b", redact(plain[:200]).lower())[:5], digest])
    return ScenarioRecord(name, prompt)


def name_from_path(names: Sequence[str]) -> str:
    """Return the first name that is not generic: `fix-cache` for `codex-events` in the folder `fix-cache`."""
    for name in names:
        if not _GENERIC_LOG_WORDS.issuperset(re.findall(r"[^\W_]+", _ATTEMPT.sub("", name.lower()))):
            return name
    return names[0]


def nearly_same_prompts(prompts: Mapping[str, str], systems: Mapping[str, set[str]]) -> list[list[str]]:
    """Group the scenarios, named by their prompts, that differ only in paths and would pair other systems."""
    groups = defaultdict(list)
    for name, prompt in prompts.items():
        if prompt and _NAMED_BY_PROMPT.fullmatch(name):
            groups[" ".join("…" if _VARIES.search(word) else word for word in prompt.split())].append(name)
    return [
        names for names in groups.values() if len({frozenset(systems.get(name, ())) for name in names}) > 1
    ]


def same_tasks(arriving: Mapping[str, str], held: Mapping[str, str]) -> dict[str, str]:
    """Map each new scenario that is another one under a second name to that other's name.

    Both arguments map names to prompts. One format knows a task's id and another only its words, so a
    scenario that is named after its prompt joins the one other scenario with that prompt. Two ids never merge
    by their words.
    """
    prompts = {**arriving, **held}
    by_id, by_words = defaultdict(list), defaultdict(list)
    for name in sorted(prompts, key=lambda name: (name not in held, len(name), name)):
        if found := _SWE_BENCH_ID.fullmatch(name):
            by_id[found[1]].append(name)
    renamed = {name: names[0] for names in by_id.values() for name in names[1:] if name not in held}
    # The words of a name can change with the rules of redaction, and its digest cannot.
    by_digest = {name[-8:]: name for name in held if _NAMED_BY_PROMPT.fullmatch(name)}
    for name, prompt in arriving.items():
        if name not in held and name[-8:] in by_digest and name == scenario_for(prompt).name:
            renamed[name] = by_digest[name[-8:]]
    for name, prompt in prompts.items():
        if prompt and name not in renamed:
            by_words[scenario_for(prompt).name].append(name)
    for unnamed, names in by_words.items():
        if len(names) == 2 and unnamed in names:
            (named,) = set(names) - {unnamed}
            if unnamed not in held:
                renamed[unnamed] = named
            elif named not in held:
                renamed[named] = unnamed
    return {name: renamed.get(other, other) for name, other in renamed.items()}
