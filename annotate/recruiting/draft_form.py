"""The listing of a study on Prolific, and what to suggest for it."""

from __future__ import annotations

import math
from typing import Any

from django import forms

from annotate.models import Channel
from annotate.quiz import parse_quiz
from annotate.recruiting import prolific_study
from annotate.recruiting.forms import in_cents, in_units, money_field
from studies.forms import MAX_TEXT
from studies.kinds import kind_of
from studies.models import Study


class DraftForm(forms.Form):
    title = forms.CharField(max_length=200)
    description = forms.CharField(
        max_length=MAX_TEXT,
        widget=forms.Textarea({"rows": 4}),
        help_text="Participants read it. Name no system.",
    )
    places = forms.IntegerField(min_value=1, max_value=100_000)
    screen_out_payment = money_field(
        label="Screen-out payment",
        help_text="Prolific pays it to those who fail the quiz, where your workspace allows that. "
        "Leave it empty to pay them by bonus.",
    )
    screen_out_slots = forms.IntegerField(
        label="Most screen-outs",
        min_value=1,
        max_value=100_000,
        required=False,
        help_text="Prolific pauses the study after this many. Empty means as many as there are places.",
    )

    def __init__(self, data: Any, channel: Channel) -> None:
        study, kind = channel.study, kind_of(channel.study)
        initial = {
            "title": kind.title(study),
            "places": _places_wanted(study),
            "description": f"{kind.invitation} {study.content_warning}",
            "screen_out_payment": in_units(_pay_for_the_quiz(channel)),
        }
        super().__init__(data, initial=initial)
        if not study.quiz:
            del self.fields["screen_out_payment"], self.fields["screen_out_slots"]

    def listing(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        cents, slots = in_cents(values.pop("screen_out_payment", None)), values.pop("screen_out_slots", None)
        return values | {"screen_out": cents and prolific_study.ScreenOut(cents, slots or values["places"])}


def _places_wanted(study: Study) -> int:
    wanted = study.unplanned_judgments + sum(
        target - taken
        for target, taken in study.pairs.filter(due__isnull=False).values_list("target", "taken")
    )
    each = study.pairs_per_annotator or 1
    checks = min(study.gold_per_annotator, study.known_pairs.filter(purpose="gold").count())
    checks = min(checks + study.attention_checks + study.repeats, each // 2)
    return max(1, math.ceil(wanted / (each - checks)))


def _pay_for_the_quiz(channel: Channel) -> int | None:
    """Half a minute for each question and attempt, at the reward's rate."""
    if not (channel.reward_cents and channel.minutes):
        return None
    minutes = len(parse_quiz(channel.study.quiz)) * channel.study.quiz_attempts / 2
    return min(math.ceil(channel.reward_cents * minutes / channel.minutes), channel.reward_cents // 2)
