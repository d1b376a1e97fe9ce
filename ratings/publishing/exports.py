"""Export a study's data in the formats that other tools take. Each is written as it is read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from annotate.export import csv_lines, exported_chunks
from annotate.models import JudgmentQuerySet, Winner
from ratings.frames import model_verdicts
from ratings.kinds import Format, with_results
from ratings.publishing.chat_preferences import chat_preference_rows
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from studies.blinding import blind_prompt, candidate_text
from studies.kinds import KINDS
from studies.models import Content, Study

_ARENA_WINNERS = {"a": "model_a", "b": "model_b", "tie": "tie"}
_ARENA_NAMES = {"system_a": "model_a", "system_b": "model_b", "scenario": "question_id", "annotator": "judge"}


def json_lines(rows: Iterable[dict[str, Any]]) -> Iterator[str]:
    return (json.dumps(row, default=datetime.isoformat) + "\n" for row in rows)


def format_names() -> list[str]:
    return list(dict.fromkeys(name for kind in KINDS for name in with_results(kind).formats()))


def formats_of(study: Study) -> dict[str, Format]:
    return dict(with_results(study.kind).formats())


def export(study: Study, name: str, model_judge: str | None = None) -> Iterator[bytes]:
    formats = formats_of(study)
    if name not in formats:
        raise InputError(f"This study can be exported as {', '.join(formats)}.")
    if model_judge is None:
        parts = formats[name].write(study)
    else:
        judges = model_verdicts(study)
        if model_judge not in judges:
            known = (
                f"There are those of {', '.join(map(quote, judges))}." if judges else "No model has judged."
            )
            raise InputError(f"This study has no verdicts of {quote(model_judge)}. {known}")
        if not formats[name].takes_verdicts:
            able = ", ".join(key for key, each in formats.items() if each.takes_verdicts)
            raise InputError(f"A model’s verdicts can be exported as {able}.")
        parts = formats[name].write(study, judges[model_judge])
    return (part.encode() if isinstance(part, str) else part for part in parts)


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
    "chat-preferences": Format(
        "chat-preferences.jsonl",
        "Conversations with tool calls, one row for each pair with a winner, for TRL’s trainers",
        lambda study: json_lines(chat_preference_rows(study)),
    ),
}
