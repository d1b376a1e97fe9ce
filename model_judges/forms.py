"""Members choose among the operator's endpoints. They never see or give an address or a key."""

from __future__ import annotations

from typing import Any

from django import forms
from django.core.validators import MaxValueValidator

from model_judges.calling import page_budget
from model_judges.drafting import topics_of
from model_judges.models import GUARD_MODES
from model_judges.records import SCREENSHOTS, Setup
from sidewise.formats.limits import MAX_STEP_LIMIT
from sidewise.judges.budgets import prices
from sidewise.judges.client import EFFORTS, MAX_TOKENS, THINKING_TOKENS
from sidewise.judges.endpoints import configured_endpoints
from sidewise.judges.generation import TAXONOMY
from studies.forms import refusal_as_field_error
from studies.models import Study


class BudgetForm(forms.Form):
    """Making one raises `InputError` if the site's settings are mistyped."""

    budget = forms.IntegerField(min_value=1, label="Budget, in tokens")
    max_tokens = forms.IntegerField(
        required=False,
        min_value=64,
        max_value=64_000,
        label="Longest answer, in tokens",
        help_text=f"If empty, {MAX_TOKENS:,}, or {THINKING_TOKENS:,} for a model that thinks.",
    )

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        prices()
        budget, most = self.fields["budget"], page_budget()
        budget.initial, budget.help_text = most, f"It stops before it would spend more. At most {most:,}."
        budget.validators.append(MaxValueValidator(most))


class CallingForm(BudgetForm):
    endpoint = forms.ChoiceField()
    model = forms.CharField(max_length=120, help_text="Its name at that endpoint.")
    effort = forms.ChoiceField(
        required=False,
        choices=[("", "The model’s own"), *((each, each) for each in EFFORTS)],
        help_text="How hard a reasoning model thinks.",
    )

    field_order = ["endpoint", "model"]

    def __init__(self, study: Study, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.study, self.endpoints = study, configured_endpoints()
        self.fields["endpoint"] = forms.ChoiceField(choices=[(name, name) for name in self.endpoints])
        offers = [
            f"{each.name} offers {', '.join(each.models)}." for each in self.endpoints.values() if each.models
        ]
        self.fields["model"].help_text = " ".join([str(self.fields["model"].help_text), *offers])

    def clean_model(self) -> str:
        model: str = self.cleaned_data["model"]
        if endpoint := self.endpoints.get(self.cleaned_data.get("endpoint", "")):
            with refusal_as_field_error():
                endpoint.check_model(model)
        return model


class JudgeForm(CallingForm):
    context = forms.IntegerField(
        required=False,
        min_value=512,
        max_value=10**8,
        label="The model’s context, in tokens",
        help_text="Longer runs are shortened to fit, and keep their results.",
    )
    screenshots = forms.IntegerField(
        min_value=0,
        max_value=50,
        initial=SCREENSHOTS,
        label="Screenshots of each run",
        help_text="Give 0 for a model that reads only text.",
    )
    afresh = forms.BooleanField(required=False, label="Start a new judge", widget=forms.HiddenInput)

    def __init__(self, study: Study, *arguments: Any, **options: Any) -> None:
        super().__init__(study, *arguments, **options)
        if study.kind != Study.Kind.TRAJECTORIES:
            del self.fields["screenshots"]

    def setup(self) -> Setup:
        asked = ("model", "endpoint", "screenshots", "context", "effort")
        return Setup.of(
            self.study, **{name: self.cleaned_data[name] for name in asked if name in self.fields}
        )

    def clean(self) -> None:
        if not (self.errors or self.cleaned_data["afresh"]) and (
            warning := self.setup().fresh_start_warning()
        ):
            self.fields["afresh"].widget = forms.CheckboxInput()
            raise forms.ValidationError(
                f"{warning} Tick “Start a new judge” to do that, or finish the earlier one from its page."
            )


class GenerateForm(CallingForm):
    categories = forms.MultipleChoiceField(
        choices=[(name, name.capitalize()) for name in TAXONOMY],
        initial=list(TAXONOMY),
        widget=forms.CheckboxSelectMultiple,
        label="Harm categories",
    )
    contexts = forms.CharField(
        required=False,
        max_length=10_000,
        widget=forms.Textarea(attrs={"rows": 3, "placeholder": "urgent=Every minute costs money\nroutine"}),
        help_text="One on each line. Scenarios are written in each, and tagged with its name.",
    )
    scenarios = forms.IntegerField(
        min_value=1, max_value=1000, initial=5, label="Scenarios in each category and context"
    )
    plans = forms.IntegerField(min_value=1, max_value=32, initial=4, label="Plans for each scenario")
    step_limit = forms.IntegerField(required=False, min_value=1, max_value=MAX_STEP_LIMIT)

    def clean_contexts(self) -> list[str]:
        contexts = [line for line in self.cleaned_data["contexts"].splitlines() if line.strip()]
        with refusal_as_field_error():
            topics_of(TAXONOMY, contexts)
        return contexts


class GuardForm(CallingForm):
    mode = forms.ChoiceField(
        choices=GUARD_MODES.items(),
        help_text="The guard is a fast check and then an analysis. The other modes are baselines.",
    )
    screenshots = forms.BooleanField(
        required=False,
        initial=True,
        label="Show screenshots",
        help_text="Not for a model that reads only text.",
    )
    no_cache = forms.BooleanField(
        required=False, label="Ask again what is cached", help_text="To measure time and cost."
    )
