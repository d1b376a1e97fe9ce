"""What a reward model learns from, with which settings, and how scenarios are kept apart for testing it."""

from __future__ import annotations

import hashlib
import json
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidewise.errors import InputError

# Already trained on preferences, which matters when a study has only hundreds; small; and reads long runs.
DEFAULT_MODEL = "Skywork/Skywork-Reward-V2-Qwen3-0.6B"
DEFAULT_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = "words"


@dataclass(frozen=True, slots=True)
class Settings:
    embedding_model: str = DEFAULT_EMBEDDER
    fine_tune: bool = False  # the settings below, but for the seed, are of that
    base_model: str = DEFAULT_MODEL
    epochs: int = 3
    learning_rate: float = 2e-5
    batch_size: int = 8  # pairs
    max_length: int = 2048  # tokens of scenario and candidate together, if the model takes that many
    seed: int = 0


FOLDS = 5


@dataclass(frozen=True, slots=True)
class Preference:
    """People's votes on one pair."""

    scenario: str
    prompt: str
    first: str
    second: str
    for_first: int
    ties: int
    for_second: int
    step_limit: int | None = None

    @property
    def group(self) -> str:
        return scenario_mark(self.scenario, self.prompt)

    @property
    def votes(self) -> int:
        return self.for_first + self.ties + self.for_second

    @property
    def first_share(self) -> float:
        return (self.for_first + self.ties / 2) / self.votes


def scenario_mark(name: str, prompt: str) -> str:
    """Hash a scenario by its prompt, so that two with one prompt are one, whatever they are called."""
    return hashlib.sha256(" ".join((prompt or name).casefold().split()).encode()).hexdigest()[:16]


def marks_of(preference: Preference) -> set[str]:
    """Hash a pair's scenario and its candidates, by which it is known even after its prompt is edited."""
    return {
        preference.group,
        *(text_mark(preference.scenario, each) for each in (preference.first, preference.second)),
    }


def text_mark(prompt: str, text: str) -> str:
    return hashlib.sha256(json.dumps([prompt, text]).encode()).hexdigest()[:16]


def texts_of(preferences: Sequence[Preference]) -> list[tuple[str, str]]:
    return list(
        dict.fromkeys((each.prompt, text) for each in preferences for text in (each.first, each.second))
    )


def check_enough(preferences: Sequence[Preference]) -> None:
    if (groups := len({each.group for each in preferences})) < FOLDS:
        raise InputError(
            f"Training needs people's judgments on {FOLDS} scenarios or more, so that "
            f"some can be held out. There are {groups}."
        )


def folds_of(preferences: Sequence[Preference], folds: int, seed: int) -> np.ndarray:
    """Give each preference a fold. Those of one scenario share theirs."""
    groups = sorted({each.group for each in preferences})
    random.Random(seed).shuffle(groups)
    fold = {group: number % folds for number, group in enumerate(groups)}
    return np.array([fold[each.group] for each in preferences])
