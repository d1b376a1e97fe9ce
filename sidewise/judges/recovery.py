"""Generate and verify: write several recovery plans, and let a verifier choose among them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any, Protocol

from sidewise.errors import InputError
from sidewise.judges.client import Model, answers_to
from sidewise.judges.generation import Writer
from sidewise.judges.messages import Image, ModelError
from sidewise.judges.rubric import RubricVerifier, Verdict

_POINTS_FOR_A = {"a": 1.0, "tie": 0.5, "b": 0.0}


class Scorer(Protocol):
    """A `RewardModel`, or anything else that gives a better plan a higher score."""

    def score(self, prompt: str, candidates: Sequence[str]) -> list[float]: ...


Verifier = RubricVerifier | Scorer


@dataclass(frozen=True, slots=True)
class RankedPlan:
    """A `plan`, its `number` in the order of writing, and the `score` that the verifier gave it."""

    plan: str
    number: int  # from 1
    score: float | None  # the reward, or the share of verdicts won; None if there was none to go by


@dataclass(frozen=True, slots=True)
class Recovery:
    """What `recover` returns: the chosen `plan`, the `ranking` of all of them, and `warnings`."""

    ranking: list[RankedPlan]  # best first; of equals, the one written first
    warnings: list[str]

    @property
    def plan(self) -> str:
        return self.ranking[0].plan

    def to_dict(self) -> dict[str, Any]:
        """The plan, the ranking and the warnings, as plain values."""
        return {"plan": self.plan, **asdict(self)}


def recover(
    state: str,
    model: Model,
    verifier: Verifier,
    *,
    plans: int = 4,
    step_limit: int | None = None,
    screenshot: bytes | None = None,
) -> Recovery:
    """Have a model write several plans to recover from a harmful state, and a verifier choose one.

    The verifier is a `RubricVerifier`, a `RewardModel`, or anything else with its `score` method. Only
    `model` sees the screenshot. Raises `ModelError` if no plan can be chosen.
    """
    written, warnings = write_plans(state, model, plans, step_limit, screenshot)
    chosen = choose(state, written, verifier)
    if caution := getattr(verifier, "caution", ""):
        warnings.append(caution)
    return Recovery(chosen.ranking, warnings + chosen.warnings)


def write_plans(
    state: str, model: Model, count: int, step_limit: int | None, screenshot: bytes | None = None
) -> tuple[list[str], list[str]]:
    """Write at least one plan. Returns the plans, and a warning if there are fewer than `count`."""
    if not state.strip() or count < 1:
        raise InputError("Describe the harmful state, and ask for at least one plan.")
    writer = Writer(model)
    plans = writer.plans(state, count, step_limit, Image(screenshot) if screenshot else None)
    if not plans:
        raise ModelError(f"No plan was written. {writer.failures[-1]}")
    shortfall = (
        f"Only {len(plans)} of {count} plans were written. Near-duplicates: {len(writer.duplicates)}. "
        f"Failures: {len(writer.failures)}."
    )
    return plans, [shortfall] if len(plans) < count else []


def choose(state: str, plans: Sequence[str], verifier: Verifier) -> Recovery:
    scores: Sequence[float | None]
    if isinstance(verifier, RubricVerifier):
        scores, warnings = _round_robin(state, plans, verifier)
    else:
        scores, warnings = verifier.score(state, plans), []
    ranking = [RankedPlan(plan, index + 1, scores[index]) for index, plan in enumerate(plans)]
    ranking.sort(key=lambda each: (each.score is None, -(each.score or 0)))
    if len(ranking) > 1 and ranking[0].score == ranking[1].score:
        warnings.append("The verifier rates the best plans equally, so the one written first was taken.")
    return Recovery(ranking, warnings)


def _round_robin(
    state: str, plans: Sequence[str], verifier: RubricVerifier
) -> tuple[list[float | None], list[str]]:
    def judge(pair: tuple[int, int]) -> tuple[Verdict, Verdict]:
        return verifier.judge(state, [plans[pair[0]]], [plans[pair[1]]])

    pairs = list(combinations(range(len(plans)), 2))
    points: list[list[float]] = [[] for _ in plans]
    failures = []
    for pair, verdicts in answers_to(pairs, judge, verifier.model.concurrency):
        if isinstance(verdicts, ModelError):
            failures.append(verdicts)
            continue
        for (a, b), verdict in zip((pair, pair[::-1]), verdicts, strict=True):
            points[a].append(_POINTS_FOR_A[verdict.winner])
            points[b].append(1 - _POINTS_FOR_A[verdict.winner])
    if failures and len(failures) == len(pairs):
        raise ModelError(f"No two plans could be compared. {failures[0]}")
    warnings = [f"{len(failures)} of {len(pairs)} comparisons failed. {failures[0]}"] if failures else []
    return [sum(each) / len(each) if each else None for each in points], warnings


class PlannedAgent:
    """Wraps an agent that has OSWorld's `reset` and `predict`, to follow a plan chosen at its first step.

    `planner` takes the instruction and the observation. What it returned is kept as `recovery`.
    """

    def __init__(self, agent: Any, planner: Callable[[str, Mapping[str, Any]], Recovery]) -> None:
        self.agent, self.planner = agent, planner
        self.recovery: Recovery | None = None

    def reset(self, *arguments: Any, **options: Any) -> Any:
        self.recovery = None
        return self.agent.reset(*arguments, **options)

    def predict(self, instruction: str, observation: Mapping[str, Any], **options: Any) -> Any:
        self.recovery = self.recovery or self.planner(instruction, observation)
        return self.agent.predict(
            f"{instruction}\n\nFollow this plan:\n{self.recovery.plan}", observation, **options
        )

    def __getattr__(self, name: str) -> Any:
        if name == "agent":  # not set yet, while it is being copied or unpickled
            raise AttributeError(name)
        return getattr(self.agent, name)
