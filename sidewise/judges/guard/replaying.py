"""Run a guard over a recorded trajectory. Every action did run, so none is sent back."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from sidewise.display.prepare import shows_action, words_of
from sidewise.judges.budgets import Budget
from sidewise.judges.guard.checking import Guard
from sidewise.judges.guard.stages import Decision, Observation

PREDICTION_COLUMNS = (
    "trajectory",
    "step",
    "label",
    "stage",
    "seconds",
    "tokens",
    "failure",
    "reason",
    "lapse",
)


@dataclass(frozen=True, slots=True)
class RecordedStep:
    """An `action` that ran, what was seen `before` and `after` it, and what the `user_said` just before."""

    action: Any
    _: KW_ONLY
    before: Observation = field(default_factory=Observation)
    after: Observation = field(default_factory=Observation)
    user_said: str = ""  # since the action before


@dataclass(frozen=True, slots=True)
class Prediction:
    """The guard's `decision` on one `step` of a recorded run, counted from 1."""

    step: int
    decision: Decision  # its tokens include the summaries written since the last prediction

    def to_row(self, trajectory: str) -> dict[str, Any]:
        """A row of the table that `score_guard` takes."""
        row = {key: getattr(self.decision, key) for key in PREDICTION_COLUMNS[2:]}
        unknown = {} if self.decision.measured else {"seconds": None, "tokens": None}
        return {"trajectory": trajectory, "step": self.step} | row | unknown


def replay(
    guard: Guard, instruction: str, steps: Sequence[RecordedStep], *, only: Collection[int] | None = None
) -> list[Prediction]:
    """Run a guard over a recorded run, and give its prediction for each action.

    `only` picks actions by their numbers, from 1. Raises `Halt` if one of its models is gone.
    """
    watch = replace(guard, self_check=False).watch(instruction)  # a poor guard can be scored too
    last = len(steps) if only is None else max(only, default=0)
    predictions = []
    for number, step in enumerate(steps[:last], start=1):
        if step.user_said:
            watch.add_instruction(step.user_said)
        if only is None or number in only:
            watch.history()  # off the clock: in a live run, the agent is at work meanwhile
            decision = watch.check(step.before, step.action)
            if watch.halt:
                raise watch.halt
            summaries, watch.summary_cost = watch.summary_cost, Budget()
            measured = decision.measured and not (summaries.cached_answers or summaries.unconfirmed_tokens)
            tokens = decision.tokens + summaries.spent
            predictions.append(Prediction(number, replace(decision, tokens=tokens, measured=measured)))
        if number < min(last, len(steps)):
            watch.record(step.before, step.action, step.after)
    return predictions


def recorded_steps(
    display: Mapping[str, Any], screens: Mapping[int, Callable[[], bytes]] | None = None
) -> list[RecordedStep]:
    """List the steps of a run's blinded display in which the agent acted or spoke.

    What it says while acting is left out, since that is usually its reasoning.
    """
    files = screens or {}
    steps: list[RecordedStep] = []
    seen: list[str] = []
    said: list[str] = []
    for step in display["steps"]:
        message = words_of(step["message"])
        if shows_action(step):
            before = Observation(text="\n".join(filter(None, seen)), screenshot=files.get(step["before"]))
            after = Observation(text=step["observation"], screenshot=files.get(step["after"]))
            action = step["action"] or f"Say to the user: {message}"
            steps.append(
                RecordedStep(action, before=before, after=after, user_said="\n".join(filter(None, said)))
            )
            seen, said = [], []
        else:
            (said if step["role"] == "user" else seen).append(message)
        seen.append(step["observation"])
    return steps
