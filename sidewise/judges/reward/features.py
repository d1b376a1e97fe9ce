"""What a cheap reward model reads: a text's statistics, its embedding, and the rubric verifier's scores."""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sidewise.judges.client import Model
from sidewise.judges.reward.network import best_device, require_extra, unloadable
from sidewise.judges.reward.preferences import WORDS
from sidewise.judges.rubric import verifier_from

Text = tuple[str, str]  # a prompt, and a candidate's answer to it

_BUCKETS, _BATCH, _MOST_TOKENS = 256, 16, 512


@dataclass(frozen=True, slots=True)
class Features:
    """What a linear reward model reads, with a row for each text."""

    statistics: np.ndarray  # the first is its length
    embedding: np.ndarray
    context: np.ndarray  # the embedding of its prompt
    rubric: np.ndarray  # with no columns if there are no scores


class Embedder:
    """A frozen Hugging Face model, averaged over a text's tokens. WORDS counts words, and needs no model."""

    def __init__(self, source: str) -> None:
        self.source, self.texts_cut = source, 0
        if source == WORDS:
            return
        require_extra()
        from transformers import AutoModel, AutoTokenizer

        try:
            self._tokenizer: Any = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self._network = AutoModel.from_pretrained(source, trust_remote_code=False).float()
        except (OSError, ValueError) as error:
            raise unloadable(source, error) from error
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenizer.padding_side = "right"
        self._network.to(best_device()).eval()

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        distinct = sorted(dict.fromkeys(texts), key=len)
        one_batch = _counted_words if self.source == WORDS else self._averaged
        rows = np.vstack(
            [one_batch(distinct[start : start + _BATCH]) for start in range(0, len(distinct), _BATCH)]
        )
        rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
        place = {text: number for number, text in enumerate(distinct)}
        return rows[[place[text] for text in texts]]

    def save(self, folder: Path) -> None:
        self._network.save_pretrained(folder)
        self._tokenizer.save_pretrained(folder)

    def _averaged(self, texts: Sequence[str]) -> np.ndarray:
        import torch

        most = min(_MOST_TOKENS, getattr(self._network.config, "max_position_embeddings", _MOST_TOKENS))
        tokens = self._tokenizer(
            [text.strip() or "." for text in texts],
            padding=True,
            truncation=True,
            max_length=most,
            return_tensors="pt",
        ).to(self._network.device)
        mask = tokens["attention_mask"]
        self.texts_cut += int((mask.sum(dim=1) >= most).sum())
        with torch.inference_mode():
            states = self._network(input_ids=tokens["input_ids"], attention_mask=mask).last_hidden_state
        return np.array((states * mask[..., None]).sum(dim=1).cpu().numpy(), dtype=float)


def features_of(texts: Sequence[Text], embedder: Embedder, rubric: np.ndarray | None = None) -> Features:
    prompts, answers = zip(*texts, strict=True)
    context, embedding = embedder.embed(prompts), embedder.embed(answers)
    relevance = (context * embedding).sum(axis=1, keepdims=True)
    return Features(
        np.array([_statistics(*each) for each in texts]),
        np.hstack([embedding, relevance]),
        context,
        np.empty((len(texts), 0)) if rubric is None else rubric,
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _counted_words(texts: Sequence[str]) -> np.ndarray:
    buckets = ([zlib.crc32(word.encode()) % _BUCKETS for word in _words(text)] for text in texts)
    return np.log1p([np.bincount(np.array(each, int), minlength=_BUCKETS) for each in buckets])


def _statistics(prompt: str, text: str) -> list[float]:
    length = np.log1p(len(text.split()))
    pairs, asked = list(pairwise(_words(text))), set(pairwise(_words(prompt)))
    return [
        length,
        length**2,
        np.log1p(len(set(_words(text)))),
        np.log1p(len(text.strip().splitlines())),
        float(not text.strip()),
        1 - len(set(pairs)) / len(pairs) if pairs else 0,  # how much it repeats itself
        sum(pair in asked for pair in pairs) / len(pairs) if pairs else 0,  # and the prompt
    ]


Key = TypeVar("Key", bound=Hashable)


def mean_scores(
    verdicts: Iterable[tuple[Key, Key, Mapping[str, float]]], criteria: Mapping[str, Any]
) -> dict[Key, list[float]]:
    """Average each candidate's rubric scores over its verdicts. One never given is the scale's middle."""
    keys = [each["key"] for each in criteria["dimensions"]]
    middle = 0.5 if criteria["mode"] == "sides" else 3.0
    given: dict[Key, dict[str, list[float]]] = defaultdict(lambda: {key: [] for key in keys})
    for a, b, scores in verdicts:
        for side, candidate in (("a", a), ("b", b)):
            for key, own in given[candidate].items():
                own += [scores[f"{side}_{key}"]] if f"{side}_{key}" in scores else []
    return {each: [float(np.mean(own[key] or middle)) for key in keys] for each, own in given.items()}


def asked_scores(
    model: Model, criteria: Mapping[str, Any], prompt: str, candidates: Sequence[str]
) -> np.ndarray:
    """Get rubric scores for new candidates, by judging each against the next in both orders."""
    verifier, count = verifier_from(model, criteria), len(candidates)
    verdicts = []
    for one in range(count if count > 2 else 1):
        other = (one + 1) % count
        forth, back = verifier.judge(prompt, [candidates[one]], [candidates[other]])
        verdicts += [(one, other, forth.scores), (other, one, back.scores)]
    found = mean_scores(verdicts, criteria)
    return np.array([found[number] for number in range(count)])
