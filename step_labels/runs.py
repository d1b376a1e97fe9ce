"""A run as it is labelled. Its actions are numbered from 1, leaving out the user's and the tools' turns."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from django.utils.text import Truncator

from sidewise.display.prepare import shows_action, words_of
from sidewise.errors import InputError
from studies.models import Candidate, Scenario, Study
from studies.viewer import viewer_sides


def check_kind(study: Study) -> Study:
    if study.kind != Study.Kind.STEPS:
        raise InputError(f"“{study.name}” compares pairs, and has no step labels.")
    return study


def action_words(step: Mapping[str, Any]) -> str:
    return step["words"] or f"Says: {Truncator(words_of(step['message'])).chars(100)}"


def run_side(study: Study, scenario: Scenario, run: Candidate, media_url: str) -> dict[str, Any]:
    [side] = viewer_sides(study, scenario, [run], [media_url], result_first=False)
    if side.get("poster_url") and side.get("video_url"):  # only a screenshot is surely what the agent saw
        side |= {"video_url": "", "stage": json.dumps(json.loads(side["stage"]) | {"video": None})}
    positions = [position for position, step in enumerate(side["steps"], start=1) if shows_action(step)]
    numbers = {position: number for number, position in enumerate(positions, start=1)}
    steps = [
        step | {"number": numbers.get(position, "")} for position, step in enumerate(side["steps"], start=1)
    ]
    return side | {"steps": steps, "action_positions": positions}
