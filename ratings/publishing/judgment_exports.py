"""Judgments in the shapes that other tools take."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from annotate.export import csv_lines, exported_chunks
from annotate.models import JudgmentQuerySet, Winner
from ratings.publishing.exports import Format, json_lines
from studies.blinding import blind_prompt
from studies.models import Content, Study
from studies.transcripts import candidate_text

_ARENA_WINNERS = {"a": "model_a", "b": "model_b", "tie": "tie"}
_ARENA_NAMES = {"system_a": "model_a", "system_b": "model_b", "scenario": "question_id", "annotator": "judge"}


def judgment_rows(study: Study, verdicts: JudgmentQuerySet | None = None) -> Iterator[dict[str, Any]]:
    for chunk in exported_chunks(study, verdicts):
        yield from (dict(zip(chunk, values, strict=True)) for values in zip(*chunk.values(), strict=True))


def _arena_rows(study: Study, verdicts: JudgmentQuerySet | None = None) -> Iterator[dict[str, Any]]:
    for row in judgment_rows(study, verdicts):
        row["winner"] = "tie (bothbad)" if row.pop("both_bad") else _ARENA_WINNERS[row["winner"]]
        yield {_ARENA_NAMES.get(name, name): value for name, value in row.items()}


def _preference_rows(study: Study) -> Iterator[dict[str, Any]]:
    """One row for each judgment with a winner, in the words that its annotator saw, if those differ."""

    @lru_cache(maxsize=512)
    def text_of(prompt: str, content_id: int) -> str:
        return candidate_text(study, prompt, Content.objects.get(pk=content_id))

    decided = study.judgments.counted().exclude(winner=Winner.TIE).exclude(candidate_a=None).order_by("pk")
    fields = (
        "winner",
        "candidate_a__scenario__prompt",
        "candidate_a__content",
        "candidate_b__content",
        "scenario",
    )
    for winner, prompt, a, b, scenario in decided.values_list(*fields).iterator():
        chosen, rejected = (a, b) if winner == Winner.A else (b, a)
        if text_of(prompt, chosen) == text_of(prompt, rejected):  # as with two videos that have no steps
            continue
        yield {
            "prompt": blind_prompt(study, prompt)["text"].rstrip()
            + "\n\n",  # trainers join it to each answer as it is
            "chosen": text_of(prompt, chosen),
            "rejected": text_of(prompt, rejected),
            "scenario": scenario,
        } | ({"simulated": True} if study.simulated else {})


FORMATS = {
    "csv": Format("judgments.csv", "Judgments, as `sidewise rate` reads them", csv_lines, True),
    "jsonl": Format(
        "judgments.jsonl", "The same, as JSON Lines", lambda *whose: json_lines(judgment_rows(*whose)), True
    ),
    "arena": Format(
        "arena.jsonl",
        "The same, in Chatbot Arena’s spelling",
        lambda *whose: json_lines(_arena_rows(*whose)),
        True,
    ),
    "preferences": Format(
        "preferences.jsonl",
        "Prompt, chosen and rejected, for TRL’s trainers",
        lambda study: json_lines(_preference_rows(study)),
    ),
}
