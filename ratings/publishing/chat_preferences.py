"""Preferences in TRL's conversational form: one row for each pair with a winner, with tool calls as calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from ratings.runs import judged_pairs
from sidewise.content import Plan, Step, Trajectory
from sidewise.display.prepare import Blind
from sidewise.formats.steps.calls import read_calls
from studies.blinding import blind_of
from studies.models import Candidate, Study

Message = dict[str, Any]
_CALL_HEADING = re.compile(r"(?:\A|\n\n)\[Call (\d+)(?:, failed)?\][\n ]")


def chat_preference_rows(study: Study) -> Iterator[dict[str, Any]]:
    """A pair's winner is its agreed answer, or else the answer that more people gave than any other."""

    @lru_cache(maxsize=64)
    def read(run_id: int) -> tuple[Candidate, list[Message], list[Message]]:
        """A run, the messages before its agent's first turn, and the rest."""
        run = study.candidates.select_related("scenario", "system", "content").get(pk=run_id)
        prompt = run.scenario.prompt
        messages = messages_of(run.content.value, prompt, blind_of(study, prompt))
        start = [message["role"] for message in messages].index("assistant")
        return run, messages[:start], messages[start:]

    votes = judged_pairs(study, study.judgments.counted())
    agreed = {
        (first, second): winner
        for first, second, winner in study.agreed_answers.values_list("pair__first", "pair__second", "winner")
    }
    for pair in sorted(votes.keys() | agreed.keys()):
        counts = Counter(vote.winner for vote in votes.get(pair, ()))
        leaders = [answer for answer, count in counts.items() if count == max(counts.values())]
        winner = agreed.get(pair) or (leaders[0] if len(leaders) == 1 else "tie")
        if winner == "tie":
            continue
        (chosen, prompt, said), (rejected, other_prompt, other) = map(
            read, pair if winner == "a" else pair[::-1]
        )
        if said == other:  # as with two videos that have no steps
            continue
        yield {
            "prompt": prompt,
            "chosen": said,
            "rejected": other,
            "same_prompt": prompt == other_prompt,
            "scenario": chosen.scenario.name,
            "chosen_id": chosen.pk,
            "rejected_id": rejected.pk,
            "chosen_system": chosen.system.name,
            "rejected_system": rejected.system.name,
            "decided_by": "agreed answer" if pair in agreed else "majority",
            "votes_for": counts[winner],
            "votes": counts.total(),
        } | ({"simulated": True} if study.simulated else {})


def messages_of(content: Plan | Trajectory[int], prompt: str, blind: Blind) -> list[Message]:
    """A run as a conversation, masked as for annotators. A subagent's steps are left out."""
    mask = blind.masker.mask
    task: Message = {"role": "user", "content": mask(prompt)}
    if isinstance(content, Plan):
        return [task, {"role": "assistant", "content": mask(content.plan)}]
    steps = [step for step in content.steps if step.role not in ("setup", "unknown") and not step.depth]
    messages = [message for step in steps for message in _turns(step, blind)]
    # Where a user speaks first, the scenario's prompt may be that user's brief, which the agent never saw.
    if not (messages and steps[0].role == "user"):
        messages.insert(0, task)
    last_words = next((step.message for step in reversed(steps) if step.message), "")
    result = ["" if content.answer.strip() == last_words.strip() else content.answer, content.patch]
    if any(result) or all(message["role"] != "assistant" for message in messages):
        messages.append({"role": "assistant", "content": mask("\n\n".join(filter(None, result)))})
    return messages


def _turns(step: Step[int], blind: Blind) -> Iterator[Message]:
    mask = blind.masker.mask
    if step.role != "agent":
        if words := "\n\n".join(filter(None, [step.message, step.action, step.observation])):
            yield {"role": "user", "content": mask(words)}
        return
    action = step.action.strip()
    calls = read_calls(action) if action else None
    said = [step.message, "" if calls else action]  # code that was no tool call stays as it was written
    turn: Message = {"role": "assistant", "content": mask("\n\n".join(filter(None, said)))}
    if blind.show_reasoning and step.reasoning:
        turn["reasoning_content"] = mask(step.reasoning)
    if calls:
        turn["tool_calls"] = [
            {
                "type": "function",
                "function": {"name": mask(call.name), "arguments": _masked(call.arguments, mask)},
            }
            for call in calls
        ]
    if turn["content"] or len(turn) > 2:
        yield turn
    if calls:
        yield from (
            {"role": "tool", "content": mask(text)} for text in _results(step.observation, len(calls))
        )
    elif step.observation:
        yield {"role": "user", "content": mask(step.observation)}


def _results(observation: str, calls: int) -> list[str]:
    """One for each call, where the reader kept them apart under headings such as `[Call 2]`."""
    before, *parts = _CALL_HEADING.split(observation)
    is_apart = not before and parts[::2] == [str(number) for number in range(1, calls + 1)]
    return parts[1::2] if is_apart else [observation] if observation else []


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {mask(key): _masked(each, mask) for key, each in value.items()}
    if isinstance(value, list):
        return [_masked(each, mask) for each in value]
    return mask(value) if isinstance(value, str) else value
