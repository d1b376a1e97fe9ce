"""Fine-tune a reward model with the Bradley-Terry loss."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import get_linear_schedule_with_warmup

from sidewise.errors import InputError
from sidewise.judges.reward.evaluation import fit_scale
from sidewise.judges.reward.network import Encoded, Network
from sidewise.judges.reward.preferences import Preference, Settings, texts_of

_TOKENS_PER_PASS = 4096  # a batch of long pairs goes through in pieces, to bound the memory

Encode = Callable[[str, str], Encoded]


class BaseModel(Network):
    """Any model to start from. One without a single output gets a new head."""

    _untrained = True


def fine_tune(
    training: Sequence[Preference],
    validation: Sequence[Preference],
    settings: Settings,
    progress: Callable[[str, int, int], None],
) -> tuple[Network, float, dict[str, Any]]:
    """Train, and return the model of the epoch that did best in validation, its loss there, and a report."""
    torch.manual_seed(settings.seed)
    model = BaseModel(settings.base_model, max_length=settings.max_length)
    encode = cache(model.encode)
    batches = math.ceil(len(training) / settings.batch_size)
    steps = batches * settings.epochs
    optimiser = torch.optim.AdamW(model.network.parameters(), lr=settings.learning_rate)
    schedule = get_linear_schedule_with_warmup(optimiser, steps // 10, steps)
    shuffler = random.Random(settings.seed)
    best_loss, best_epoch, best_scale, best_weights = math.inf, 0, 1.0, None
    for epoch in range(settings.epochs):
        model.network.train()
        order = shuffler.sample(training, len(training))
        for number in range(batches):
            progress("Training", epoch * batches + number, steps)
            _backward(model, encode, order[number::batches])
            torch.nn.utils.clip_grad_norm_(model.network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        scale, loss = fit_scale(validation, _margins(model, encode, validation))
        if loss < best_loss:
            best_loss, best_epoch, best_scale = loss, epoch + 1, scale
            best_weights = {
                key: each.to("cpu", copy=True) for key, each in model.network.state_dict().items()
            }
    if best_weights is None:
        raise InputError("Training diverged. Try a lower learning rate.")
    model.network.load_state_dict(best_weights)
    model.scale = best_scale
    report = {
        "max_length": model.max_length,
        "device": model.device,
        "best_epoch": best_epoch,
        "training": _size(training),
        "validation": _size(validation),
        "cut_off": _cut_off(encode, [*training, *validation]),
    }
    return model, best_loss, report


def _backward(model: Network, encode: Encode, batch: Sequence[Preference]) -> None:
    """Add one batch's gradients. Each vote counts once, and a tie is half a win for each side."""
    sides = [(encode(each.prompt, each.first), encode(each.prompt, each.second)) for each in batch]
    longest = max(len(side.inputs["input_ids"]) for pair in sides for side in pair)
    size = max(_TOKENS_PER_PASS // (2 * longest), 1)
    targets = torch.tensor([each.first_share for each in batch], device=model.device)
    votes = torch.tensor([float(each.votes) for each in batch], device=model.device)
    for start in range(0, len(batch), size):
        rows = slice(start, start + size)
        scores = model.forward([side for pair in sides[rows] for side in pair])
        margins, weights = scores[0::2] - scores[1::2], votes[rows] / votes.sum()
        binary_cross_entropy_with_logits(margins, targets[rows], weights, reduction="sum").backward()


def _margins(model: Network, encode: Encode, preferences: Sequence[Preference]) -> np.ndarray:
    texts = texts_of(preferences)
    scores = dict(zip(texts, model.score_encoded([encode(*text) for text in texts]), strict=True))
    return np.array(
        [scores[each.prompt, each.first] - scores[each.prompt, each.second] for each in preferences]
    )


def _size(preferences: Sequence[Preference]) -> dict[str, int]:
    return {
        "scenarios": len({each.group for each in preferences}),
        "pairs": len(preferences),
        "votes": sum(each.votes for each in preferences),
    }


def _cut_off(encode: Encode, preferences: Sequence[Preference]) -> dict[str, Any]:
    encoded = [encode(*text) for text in texts_of(preferences)]
    return {
        "candidates": len(encoded),
        "candidates_cut": sum(each.cut > 0 for each in encoded),
        "share_of_tokens": sum(each.cut for each in encoded) / max(sum(each.tokens for each in encoded), 1),
    }
