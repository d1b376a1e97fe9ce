"""The rubric, and the right answer to a pair."""

from __future__ import annotations

from django import forms

from annotate.models import Purpose
from ratings.pair_kind import KIND
from sidewise.rubric import Dimension
from studies.forms import MAX_TEXT, DimensionKeyForm, DimensionsFormSet
from studies.models import Rubric

MAX_DIMENSIONS = 20


class RubricModeForm(forms.Form):
    mode = forms.ChoiceField(
        label="What to ask", choices=[each for each in Rubric.Mode.choices if each[0] in KIND.rubric_modes]
    )


class DimensionForm(DimensionKeyForm):
    question = forms.CharField(max_length=300)
    anchor_1 = forms.CharField(label="1 means", max_length=200, required=False)
    anchor_3 = forms.CharField(label="3 means", max_length=200, required=False)
    anchor_5 = forms.CharField(label="5 means", max_length=200, required=False)

    def dimension(self) -> Dimension | None:
        if not self.cleaned_data or self.cleaned_data.get("DELETE"):
            return None
        return Dimension(*(self.cleaned_data[field] for field in Dimension._fields))


DimensionFormSet = forms.formset_factory(
    DimensionForm,
    DimensionsFormSet,
    extra=1,
    can_delete=True,
    can_delete_extra=False,
    max_num=MAX_DIMENSIONS,
    validate_max=True,
)


class KnownPairForm(forms.Form):
    purpose = forms.ChoiceField(
        label="Use this pair",
        required=False,
        choices=[
            ("", "As an ordinary pair"),
            (Purpose.PRACTICE.value, "For practice, with feedback"),
            (Purpose.GOLD.value, "As a gold pair, unannounced"),
        ],
    )
    winner = forms.ChoiceField(label="The right answer", choices=[("a", "A"), ("b", "B"), ("tie", "Tie")])
    feedback = forms.CharField(
        required=False,
        max_length=MAX_TEXT,
        widget=forms.Textarea({"rows": 3}),
        help_text="Shown after a practice answer, with A and B as they are here.",
    )
