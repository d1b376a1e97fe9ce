from __future__ import annotations

from typing import Any

from django import forms

RESAMPLE_LABELS = [
    ("", "Scenarios and annotators"),
    ("scenario", "Scenarios"),
    ("annotator", "Annotators"),
    ("judgment", "Single judgments (often too narrow)"),
]


class FilterForm(forms.Form):
    tag = forms.ChoiceField(required=False)
    channel = forms.ChoiceField(required=False)
    scaffold = forms.ChoiceField(required=False)
    model = forms.ChoiceField(required=False)
    resample = forms.ChoiceField(label="Intervals resample", required=False, choices=RESAMPLE_LABELS)
    systems = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="Tick none for all."
    )

    def __init__(self, data: Any, known: dict[str, Any]) -> None:
        super().__init__(data)
        for name in ("tag", "channel", "scaffold", "model", "systems"):
            blank = [] if name == "systems" else [("", "Any")]
            values = known.get(name.removesuffix("s") + "s", [])
            self.fields[name].choices = blank + [(each, each) for each in values]  # type: ignore[attr-defined]
        for name in ("scaffold", "model"):
            if not known.get(f"{name}s"):
                del self.fields[name]

    def options(self) -> dict[str, Any]:
        """What can be used. The form's errors say what could not."""
        self.is_valid()
        chosen = {name: value for name, value in self.cleaned_data.items() if value}
        return chosen | ({"systems": sorted(set(chosen["systems"]))} if "systems" in chosen else {})


class PlanForm(forms.Form):
    systems = forms.IntegerField(min_value=2)
    scenarios = forms.IntegerField(min_value=2)
    gap = forms.FloatField(
        label="Gap worth finding",
        initial=75,
        help_text="In rating points. A gap of 75 means winning 61% of the time.",
    )
    seconds_per_pair = forms.FloatField(initial=120)
    hourly_pay = forms.FloatField(initial=12, help_text="In any currency.")
    fee = forms.FloatField(label="Service fee (%)", initial=0, min_value=0, max_value=200)
    pairs_per_annotator = forms.IntegerField(initial=20)
    use_pilot = forms.BooleanField(label="Use the variance of this study’s judgments so far", required=False)


class AdoptPlanForm(forms.Form):
    judgments = forms.IntegerField(min_value=1, max_value=10_000_000)
    pairs_per_annotator = forms.IntegerField(min_value=1)
    set_size = forms.IntegerField(required=False)
    looks = forms.IntegerField(required=False)
    pause_at_looks = forms.BooleanField(required=False)
