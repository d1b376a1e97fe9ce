"""Estimate how long a pair takes, from the words that its page opens with."""

from __future__ import annotations

from statistics import median
from typing import Any

from django.utils.html import strip_tags

from studies import viewer
from studies.models import Study

WORDS_PER_MINUTE = 240  # adults reading non-fiction in silence (Brysbaert 2019)
SECONDS_PER_ANSWER = 3
SECONDS_PER_SCREEN = 1.5  # as the player shows them
SAMPLED_PAIRS = 15


def seconds_per_pair(study: Study) -> int | None:
    """The median time of a sample of a study's pairs. None if it has no pair."""
    pairs = (
        study.pairs.filter(current=True).select_related("scenario", "first", "second").order_by("rank", "pk")
    )
    answers = 1 + 2 * len(study.rubric.asked)
    times = []
    for pair in pairs[:SAMPLED_PAIRS]:
        pages = viewer.pages(study, pair.scenario.prompt, [pair.first.content_id, pair.second.content_id])
        words = len(pair.scenario.prompt.split()) + sum(map(_words_on_show, pages))
        screens = sum(len(page["steps"]) for page in pages if page.get("is_staged"))
        times.append(
            60 * words / WORDS_PER_MINUTE + SECONDS_PER_SCREEN * screens + SECONDS_PER_ANSWER * answers
        )
    return round(median(times)) if times else None


def _words_on_show(page: dict[str, Any]) -> int:
    """The words of a candidate's result or, if it has none, of its steps."""
    if not (result := page["result"]):
        texts = [
            each["message"]["text"] if each["is_speech"] else each["line"] for each in page.get("steps", ())
        ]
        return len(" ".join(texts).split())
    lines = [html for file in result["files"] if file["is_open"] for _, _, html in file["lines"]]
    return len(
        " ".join([*map(strip_tags, lines), result["words"]["text"] if result["words"] else ""]).split()
    )
