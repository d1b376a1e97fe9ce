"""A trained reward model's folder: writing it, and scoring with it."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sidewise.errors import InputError
from sidewise.judges.client import Model
from sidewise.judges.reward.features import Embedder, asked_scores, features_of
from sidewise.judges.reward.heads import Head
from sidewise.judges.reward.network import Network
from sidewise.judges.reward.preferences import WORDS, text_mark

if TYPE_CHECKING:
    from sidewise.judges.reward.selection import Trained

FILE, ENCODER = "sidewise-reward.json", "encoder"


class RewardModel:
    """Scores candidates with a model that `sidewise reward train` made.

    `source` is a folder, or a fine-tuned model's name on the Hugging Face Hub. No code from it is ever run.
    A fine-tuned model cuts text beyond `max_length` tokens. One that reads the rubric verifier's scores
    asks `rubric_model` for them. `caution` is set if the model was no better than picking the longer one.
    """

    def __init__(
        self, source: str | Path, *, max_length: int | None = None, rubric_model: Model | None = None
    ) -> None:
        self._rubric_model = rubric_model
        try:
            saved = json.loads(Path(source, FILE).read_bytes()) if Path(source, FILE).is_file() else {}
            self._head = Head.from_dict(saved["head"]) if saved.get("head") else None
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                "this is not what `sidewise reward train` wrote", file=Path(source, FILE)
            ) from error
        self.caution: str = saved.get("caution", "")
        self.rubric: dict[str, Any] | None = saved.get("rubric")  # the verifier's `model` and `criteria`
        self.held_out_scores: dict[str, float] = saved.get("held_out_scores", {})
        self.seen_scenarios: set[str] = set(saved.get("seen_scenarios", ()))
        self._score: Callable[[str, Sequence[str]], list[float]] = self._score_with_head
        if self._head:
            self._embedder = Embedder(str(Path(source, ENCODER)) if saved.get("has_encoder") else WORDS)
        else:
            network = Network(source, max_length=max_length)
            self._score, self.seen_scenarios = network.score, self.seen_scenarios | network.seen_scenarios

    def score(self, prompt: str, candidates: Sequence[str]) -> list[float]:
        """A score for each candidate. A difference of two is the log-odds that people prefer the first."""
        return self._score(prompt, candidates) if candidates else []

    def _score_with_head(self, prompt: str, candidates: Sequence[str]) -> list[float]:
        rubric = None
        if self.rubric:
            if self._rubric_model is None:
                raise InputError(f"This reward model reads the rubric scores of {self.rubric['model']}.")
            rubric = asked_scores(self._rubric_model, self.rubric["criteria"], prompt, candidates)
        return score_given(self, prompt, candidates, rubric)


def score_given(
    model: RewardModel, prompt: str, candidates: Sequence[str], rubric: np.ndarray | None
) -> list[float]:
    """Score candidates whose rubric scores are at hand, so that no model is called for them."""
    if model._head is None:
        return model.score(prompt, candidates)
    return model._head.score(
        features_of([(prompt, text) for text in candidates], model._embedder, rubric)
    ).tolist()


def save(
    trained: Trained, folder: Path, *, seen: set[str], caution: str, rubric: dict[str, Any] | None
) -> None:
    saved: dict[str, Any] = {
        "caution": caution,
        "seen_scenarios": sorted(seen),
        "held_out_scores": {text_mark(*text): score for text, score in trained.held_out_scores.items()},
    }
    if isinstance(trained.model, Head):
        recipe = trained.model.recipe
        has_encoder = (recipe.embedding or recipe.context) and trained.embedder.source != WORDS
        saved |= {
            "head": trained.model.to_dict(),
            "has_encoder": has_encoder,
            "rubric": rubric if recipe.rubric else None,
        }
        if has_encoder:
            trained.embedder.save(folder / ENCODER)
    else:
        trained.model.seen_scenarios |= seen
        trained.model.save(folder)
    (folder / FILE).write_text(json.dumps(saved))
