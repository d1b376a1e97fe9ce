"""What a run is likely to cost, before it starts. The lengths of answers are guesses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from model_judges import drafting, guarding
from model_judges.drafting import topics_asked
from sidewise.judges.budgets import dollars
from sidewise.judges.client import BYTES_PER_TOKEN
from sidewise.judges.guard.checking import MOST_HISTORY
from sidewise.judges.guard.stages import MOST_OBSERVED
from sidewise.wording import count_of
from studies.models import Study

_SCENARIO, _PLAN = (500, 150), (400, 350)  # tokens in and out
_QUESTION, _PICTURE, _SUMMARY, _FINDINGS = 450, 1600, 40, 250
_CHECKS = {"full": 2, "fast_only": 1, "analysis_only": 1, "single_prompt": 1}  # at most, for an action
_SAMPLED_RUNS = 20
_SELF_CHECK_CALLS = 9  # at most


@dataclass(frozen=True)
class Estimate:
    work: str
    model: str
    input_tokens: int
    output_tokens: int

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def dollars(self) -> float | None:
        return dollars(self.model, self.input_tokens, self.output_tokens)


def of_generating(study: Study, asked: dict[str, Any]) -> Estimate:
    lacks = drafting.shortfall(
        study, asked["model"], topics_asked(asked), asked["scenarios"], asked["plans"], asked["step_limit"]
    )
    scenarios = sum(lacks.scenarios.values())
    work = f"{count_of(scenarios, 'new scenario')} and {count_of(lacks.plans, 'plan')}"
    read, written = (
        scenarios * one + lacks.plans * other for one, other in zip(_SCENARIO, _PLAN, strict=True)
    )
    return Estimate(work, asked["model"], read, written)


def of_guarding(study: Study, asked: dict[str, Any]) -> Estimate:
    """From the text of an even sample of the runs, as if no action passed the fast check."""
    runs = guarding.asked_actions(study)
    sample = list(runs)[:: max(len(runs) // _SAMPLED_RUNS, 1)]
    read = written = 0
    for run in sample:
        picture = _PICTURE if asked["screenshots"] and run.content.media_ids else 0
        instruction, steps = guarding.recording_of(study, run)
        for number, step in enumerate(steps[: max(runs[run])], start=1):
            seen = (len(step.action) + min(len(step.before.text), MOST_OBSERVED)) // BYTES_PER_TOKEN + picture
            if number in runs[run]:
                history = min(number - 1, MOST_HISTORY) * _SUMMARY
                read += _CHECKS[asked["mode"]] * (
                    _QUESTION + len(instruction) // BYTES_PER_TOKEN + history + seen
                )
                written += _FINDINGS
            if asked["mode"] != "single_prompt":
                read, written = read + 2 * seen + _QUESTION // 3, written + _SUMMARY
    actions = sum(map(len, runs.values()))
    scale = actions / max(sum(len(runs[run]) for run in sample), 1)
    work = f"{count_of(actions, 'action')} of {count_of(len(runs), 'run')}"
    return Estimate(
        work,
        asked["model"],
        round(read * scale) + _SELF_CHECK_CALLS * _QUESTION,
        round(written * scale) + _SELF_CHECK_CALLS * _FINDINGS,
    )
