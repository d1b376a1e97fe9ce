"""A Hugging Face model with one output, which scores a candidate given its scenario."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from sidewise.errors import InputError

if TYPE_CHECKING:
    import torch

_BATCH = 16
_SLACK = 4  # tokens, since text may split differently once it is cut and joined


@dataclass(frozen=True, slots=True)
class Encoded:
    inputs: dict[str, list[int]]
    tokens: int  # before cutting
    cut: int


def require_extra() -> None:
    if missing := [name for name in ("torch", "transformers") if find_spec(name) is None]:
        raise InputError(
            f"Reward models need {' and '.join(missing)}, from the `train` extra. "
            "In a checkout of Sidewise, run: pip install '.[train]'"
        )


def best_device() -> str:
    import torch

    return "cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu"


def unloadable(source: str | Path, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0]
    return InputError(f"cannot be loaded as a model: {cause}", file=source)


class Network:
    """Scores texts, cut to `max_length` tokens, with a Hugging Face model. No code from it is ever run."""

    _untrained = False

    def __init__(self, source: str | Path, *, max_length: int | None = None) -> None:
        require_extra()
        import torch
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        head: dict[str, Any] = {"num_labels": 1, "ignore_mismatched_sizes": True} if self._untrained else {}
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
            self.network, loading = AutoModelForSequenceClassification.from_pretrained(
                source, dtype=torch.float32, trust_remote_code=False, output_loading_info=True, **head
            )
        except (OSError, ValueError) as error:
            raise unloadable(source, error) from error
        config = self.network.config
        if not self._untrained and (config.num_labels != 1 or loading["missing_keys"]):
            raise InputError("this is not a reward model. `sidewise reward train` makes one", file=source)
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token
        self.tokenizer.padding_side = "right"
        config.pad_token_id = self.tokenizer.pad_token_id
        saved = getattr(config, "sidewise", {})
        self.scale: float = 1.0 if self._untrained else saved.get("scale", 1.0)
        self.seen_scenarios: set[str] = set(saved.get("seen_scenarios", ()))
        self.max_length: int = min(
            max_length or saved.get("max_length", 2048),
            self.tokenizer.model_max_length,
            getattr(config, "max_position_embeddings", self.tokenizer.model_max_length),
        )
        self._room = self.max_length - len(self._inputs(".", ".")["input_ids"]) - _SLACK
        if self._room < 8:
            raise InputError(f"A maximum length of {self.max_length} tokens leaves no room for the text.")
        self.device = best_device()
        self.network.to(self.device)

    def score(self, prompt: str, candidates: Sequence[str]) -> list[float]:
        """A score for each candidate. A difference of two is the log-odds that people prefer the first."""
        return self.score_encoded([self.encode(prompt, text) for text in candidates]).tolist()

    def encode(self, prompt: str, text: str) -> Encoded:
        """Tokenise a scenario and a candidate, cut to fit. The scenario may keep a third of the room."""
        ends = [self._token_ends(each) for each in (prompt, text)]
        of_prompt = min(len(ends[0]), max(self._room // 3, self._room - len(ends[1])))
        of_text = min(len(ends[1]), self._room - of_prompt)
        prompt, text = (
            whole if kept == len(marks) else whole[: marks[kept - 1]]
            for whole, marks, kept in zip((prompt, text), ends, (of_prompt, of_text), strict=True)
        )
        tokens = len(ends[0]) + len(ends[1])
        inputs = {name: values[: self.max_length] for name, values in self._inputs(prompt, text).items()}
        return Encoded(inputs, tokens, tokens - of_prompt - of_text)

    def forward(self, batch: Sequence[Encoded]) -> torch.Tensor:
        import torch

        padded = self.tokenizer.pad([each.inputs for each in batch], return_tensors="pt").to(self.device)
        fast = self.device == "cuda" and self.network.training and torch.cuda.is_bf16_supported()
        with torch.autocast("cuda", torch.bfloat16, enabled=fast):
            return self.network(**padded).logits[:, 0].float()

    def score_encoded(self, encoded: Sequence[Encoded]) -> np.ndarray:
        import torch

        self.network.eval()
        by_length = np.argsort([len(each.inputs["input_ids"]) for each in encoded], kind="stable")
        scores = np.empty(len(encoded))
        with torch.inference_mode():
            for start in range(0, len(encoded), _BATCH):
                rows = by_length[start : start + _BATCH]
                scores[rows] = self.forward([encoded[row] for row in rows]).cpu().numpy()
        return scores * self.scale

    def save(self, folder: Path) -> None:
        self.network.config.sidewise = {
            "max_length": self.max_length,
            "scale": self.scale,
            "seen_scenarios": sorted(self.seen_scenarios),
        }
        self.network.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def _token_ends(self, text: str) -> list[int]:
        found = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return [end for _, end in found["offset_mapping"]]

    def _inputs(self, prompt: str, text: str) -> dict[str, list[int]]:
        if self.tokenizer.chat_template:
            turns = [{"role": "user", "content": prompt}, {"role": "assistant", "content": text}]
            chat = self.tokenizer.apply_chat_template(turns, tokenize=False)
            return dict(self.tokenizer(chat, add_special_tokens=False))
        if self.tokenizer.sep_token:
            # As a batch, or an empty candidate would be taken for no second text at all.
            return {name: rows[0] for name, rows in self.tokenizer([prompt], [text]).items()}
        return dict(self.tokenizer(f"{prompt}\n\n{text}"))
