"""Choose a reward model by validation, and measure that whole procedure by cross-validation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sidewise.judges.reward import heads
from sidewise.judges.reward.evaluation import FINE_TUNED, best_of_n, evaluate
from sidewise.judges.reward.features import Embedder, Text, features_of
from sidewise.judges.reward.heads import PENALTIES, Head, Pairs
from sidewise.judges.reward.network import Network
from sidewise.judges.reward.preferences import FOLDS, Preference, Settings, check_enough, folds_of, texts_of

_INNER_FOLDS, _VALIDATION_FOLDS = 4, 8
_CLEAR_GAIN = 1.645  # standard errors: a one-sided test at 5%

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True, slots=True)
class Chosen:
    name: str
    model: Head | Network
    rivals: dict[str, Head]  # each kind of head, at its best penalty
    fine_tuning: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Trained:
    model: Head | Network  # which learned from every scenario
    embedder: Embedder
    held_out_scores: dict[Text, float]  # each by the fold that had not seen its scenario
    report: dict[str, Any]


def train(
    preferences: Sequence[Preference],
    settings: Settings,
    rubric_scores: Mapping[Text, Sequence[float]] | None = None,
    progress: Progress = lambda *_: None,
) -> Trained:
    check_enough(preferences)
    progress("Reading the candidates", 0, 1)
    data = _Data(preferences, settings, rubric_scores, progress)
    folds = folds_of(preferences, FOLDS, settings.seed)
    scores, choices = np.zeros(len(data.texts)), Counter[str]()
    rivals: dict[str, np.ndarray] = {}
    for fold in range(FOLDS):
        progress("Cross-validating", fold, FOLDS + 1)
        chosen, held_out = data.choose(np.flatnonzero(folds != fold)), data.pairs[folds == fold]
        rows = np.union1d(held_out.first, held_out.second)
        scores[rows] = data.score(chosen.model, rows)
        choices[chosen.name] += 1
        for name, head in chosen.rivals.items():
            rivals.setdefault(name, np.zeros(len(scores)))[rows] = data.score(head, rows)
    progress("Fitting on every scenario", FOLDS, FOLDS + 1)
    final = data.choose(np.arange(len(preferences)))
    by_text = dict(zip(data.texts, scores.tolist(), strict=True))
    report = asdict(settings) | {
        "chosen": final.name,
        "chosen_in_folds": dict(choices),
        "held_out": evaluate(preferences, _margins(scores, data.pairs)),
        "candidates": {
            name: evaluate(preferences, _margins(each, data.pairs))["accuracy"]
            for name, each in rivals.items()
        },
        "best_of_n": best_of_n(preferences, by_text),
        "texts_cut_for_embedding": data.embedder.texts_cut,
        **final.fine_tuning,
    }
    return Trained(final.model, data.embedder, by_text, report)


class _Data:
    def __init__(
        self,
        preferences: Sequence[Preference],
        settings: Settings,
        rubric_scores: Mapping[Text, Sequence[float]] | None,
        progress: Progress,
    ) -> None:
        self.preferences, self.settings, self.progress = preferences, settings, progress
        self.texts, self.embedder = texts_of(preferences), Embedder(settings.embedding_model)
        rubric = np.array([rubric_scores[text] for text in self.texts]) if rubric_scores else None
        self.features = features_of(self.texts, self.embedder, rubric)
        row = {text: number for number, text in enumerate(self.texts)}
        columns = [
            (row[each.prompt, each.first], row[each.prompt, each.second], each.first_share, each.votes)
            for each in preferences
        ]
        self.pairs = Pairs(*map(np.array, zip(*columns, strict=True)))

    def score(self, model: Head | Network, rows: np.ndarray) -> np.ndarray:
        if isinstance(model, Head):
            return model.score(self.features)[rows]
        return model.score_encoded([model.encode(*self.texts[row]) for row in rows])

    def choose(self, rows: np.ndarray) -> Chosen:
        """Choose the simplest candidate that no other clearly beats, on these preferences alone."""
        pairs, own = self.pairs[rows], [self.preferences[row] for row in rows]
        inner = folds_of(own, _INNER_FOLDS, self.settings.seed)
        fitted, losses = {}, {}
        for recipe in heads.recipes(self.features):
            loss = np.zeros((len(PENALTIES), len(own)))
            for fold in range(_INNER_FOLDS):
                tried = heads.fit(recipe, self.features, pairs[inner != fold], PENALTIES)
                loss[:, inner == fold] = [self._losses(head, pairs[inner == fold]) for head in tried]
            penalty = loss.sum(axis=1).argmin()
            [fitted[recipe.name]] = heads.fit(recipe, self.features, pairs, (PENALTIES[penalty],))
            losses[recipe.name] = loss[penalty]
        best = simplest_unbeaten(losses, own)
        if not self.settings.fine_tune:
            return Chosen(best, fitted[best], fitted, {})

        from sidewise.judges.reward.training import fine_tune

        # Cross-validating this model is too expensive, so compare it with the best linear one on one split.
        validating = folds_of(own, _VALIDATION_FOLDS, self.settings.seed) == 0
        training, validation = (
            [own[row] for row in np.flatnonzero(part)] for part in (~validating, validating)
        )
        network, _, report = fine_tune(training, validation, self.settings, self.progress)
        recipe = fitted[best].recipe
        [rival] = heads.fit(recipe, self.features, pairs[~validating], (recipe.penalty,))
        gains = self._losses(rival, pairs[validating]) - self._losses(network, pairs[validating])
        if is_clear_gain(gains, validation):
            return Chosen(FINE_TUNED, network, fitted, report)
        return Chosen(best, fitted[best], fitted, report)

    def _losses(self, model: Head | Network, pairs: Pairs) -> np.ndarray:
        scores, rows = np.zeros(len(self.texts)), np.union1d(pairs.first, pairs.second)
        scores[rows] = self.score(model, rows)
        return pairs.losses(_margins(scores, pairs))


def simplest_unbeaten(losses: Mapping[str, np.ndarray], preferences: Sequence[Preference]) -> str:
    """The first candidate that no other clearly beats. The lowest loss alone may be too noisy to beat any.

    The very first, length, is only the baseline, so it gives way as soon as the second does better.
    """
    baseline, second, *_ = losses.values()
    eligible = list(losses.items())[int(second.sum() < baseline.sum()) :]
    return next(
        name
        for name, own in eligible
        if not any(is_clear_gain(own - other, preferences) for _, other in eligible)
    )


def is_clear_gain(gains: np.ndarray, preferences: Sequence[Preference]) -> bool:
    """Whether a fall in each pair's loss is more than the spread between scenarios would give by chance."""
    _, scenario = np.unique([each.group for each in preferences], return_inverse=True)
    totals = np.bincount(scenario, gains)
    return len(totals) > 1 and bool(totals.mean() > _CLEAR_GAIN * totals.std(ddof=1) / np.sqrt(len(totals)))


def _margins(scores: np.ndarray, pairs: Pairs) -> np.ndarray:
    return scores[pairs.first] - scores[pairs.second]
