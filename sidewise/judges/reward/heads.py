"""Linear Bradley-Terry models on features, whose weights may depend on the scenario."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from sidewise.judges.reward.features import Features

PENALTIES = (3.0, 30.0, 300.0)
_AXES = 6  # of the prompts' embeddings, and of the candidates', that are crossed
_EMBEDDING_WEIGHT = 3.0  # the whole embedding is scaled to this many single features' spread
_CONTEXT_WEIGHT = 0.5


@dataclass(frozen=True, slots=True)
class Recipe:
    statistics: bool = False  # without these, only the length
    embedding: bool = False
    rubric: bool = False
    context: bool = False
    penalty: float = PENALTIES[0]

    @property
    def name(self) -> str:
        read = ["embeddings"] * self.embedding + ["rubric scores"] * self.rubric
        name = " and ".join(read) or ("text statistics" if self.statistics else "length")
        return f"{name}, by context" if self.context else name


@dataclass(frozen=True, slots=True)
class Pairs:
    first: np.ndarray  # rows of the features
    second: np.ndarray
    share: np.ndarray  # of the votes, for the first
    votes: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> Pairs:
        return Pairs(self.first[rows], self.second[rows], self.share[rows], self.votes[rows])

    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Each pair's loss, summed over its votes. A tie is half a win for each side."""
        return self.votes * (np.logaddexp(0, margins) - self.share * margins)


@dataclass(frozen=True, slots=True)
class Head:
    recipe: Recipe
    scales: np.ndarray
    embedding_axes: np.ndarray
    context_centre: np.ndarray
    context_axes: np.ndarray
    weights: np.ndarray

    def design(self, features: Features) -> np.ndarray:
        own = np.hstack(_blocks(self.recipe, features)) * self.scales
        if not self.recipe.context:
            return own
        plain, embedding = _blocks(self.recipe, features)
        crossed = own[:, : plain.shape[1]]
        if self.recipe.embedding:
            crossed = np.hstack([crossed, embedding @ self.embedding_axes])
        context = (features.context - self.context_centre) @ self.context_axes * _CONTEXT_WEIGHT
        return np.hstack([own, (context[:, :, None] * crossed[:, None, :]).reshape(len(own), -1)])

    def score(self, features: Features) -> np.ndarray:
        return self.design(features) @ self.weights

    def to_dict(self) -> dict[str, Any]:
        return {name: each if name == "recipe" else each.tolist() for name, each in asdict(self).items()}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Head:
        arrays = {name: np.array(each, float) for name, each in saved.items() if name != "recipe"}
        return cls(Recipe(**saved["recipe"]), **arrays)


def recipes(features: Features) -> list[Recipe]:
    """The candidates to try, the simplest first."""
    with_rubric = (False, True) if features.rubric.size else (False,)
    return [Recipe()] + [
        Recipe(True, embedding, rubric, context)
        for context, rubric, embedding in product((False, True), with_rubric, (False, True))
    ]


def fit(recipe: Recipe, features: Features, pairs: Pairs, penalties: tuple[float, ...]) -> list[Head]:
    """Fit a model for each penalty. Scales and axes come from these pairs alone."""
    plain, embedding = (block[pairs.first] - block[pairs.second] for block in _blocks(recipe, features))
    whole = _EMBEDDING_WEIGHT * _inverse(np.sqrt((embedding**2).sum(axis=1).mean(keepdims=True)))
    scales = np.concatenate(
        [_inverse(np.sqrt((plain**2).mean(axis=0))), np.repeat(whole, embedding.shape[1])]
    )
    prompts = features.context[pairs.first]
    centre = prompts.mean(axis=0)
    axes = [_main_axes(each) if recipe.context else np.empty(0) for each in (embedding, prompts - centre)]
    unfitted = Head(recipe, scales, axes[0], centre, axes[1], np.empty(0))
    design = unfitted.design(features)
    differences = design[pairs.first] - design[pairs.second]
    return [
        replace(unfitted, recipe=replace(recipe, penalty=each), weights=_weights(differences, pairs, each))
        for each in penalties
    ]


def _blocks(recipe: Recipe, features: Features) -> tuple[np.ndarray, np.ndarray]:
    plain = [features.statistics[:, : None if recipe.statistics else 1], *[features.rubric] * recipe.rubric]
    return np.hstack(plain), features.embedding[:, : None if recipe.embedding else 0]


def _inverse(spreads: np.ndarray) -> np.ndarray:
    return np.divide(1, spreads, out=np.zeros_like(spreads), where=spreads > 1e-9)


def _main_axes(rows: np.ndarray) -> np.ndarray:
    """The directions of most spread, scaled so that the first has a spread of one."""
    import scipy  # which is slow to import, and not needed to score

    size = rows.shape[1]
    if not size:
        return np.empty(0)
    variances, axes = scipy.linalg.eigh(
        rows.T @ rows / len(rows), subset_by_index=(max(size - _AXES, 0), size - 1)
    )
    return axes * _inverse(np.sqrt(np.abs(variances[-1:])))


def _weights(differences: np.ndarray, pairs: Pairs, penalty: float) -> np.ndarray:
    import scipy

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins = differences @ weights
        slope = differences.T @ (pairs.votes * (scipy.special.expit(margins) - pairs.share))
        loss = pairs.losses(margins).sum() + penalty * (weights @ weights) / 2
        return float(loss), slope + penalty * weights

    start = np.zeros(differences.shape[1])
    return scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
