from __future__ import annotations

import hashlib
import json
from typing import Any

from django import forms
from django.http import QueryDict

from importing.editing import candidates, scenarios
from importing.editing.common import with_plain_line_ends
from sidewise.errors import InputError
from sidewise.formats.cells import parse_tags
from sidewise.formats.limits import MAX_STEP_LIMIT
from studies.models import Candidate, Scenario, Study


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class LongText(forms.CharField):
    def __init__(self, rows: int, help_text: str = "Markdown.") -> None:
        widget = forms.Textarea({"rows": rows, "class": "source", "dir": "auto"})
        super().__init__(required=False, strip=False, widget=widget, help_text=help_text)

    def to_python(self, value: Any) -> str:
        return with_plain_line_ends(super().to_python(value) or "")

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(with_plain_line_ends(initial or ""), data)


class EditForm(forms.Form):
    """A form that remembers what it showed, so that a stale tab cannot put old values back unnoticed."""

    shown = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, values: dict[str, Any], auto_id: str = "id_%s") -> None:
        super().__init__(data, initial=values | {"shown": fingerprint(values)}, auto_id=auto_id)

    def edits(self) -> dict[str, Any]:
        edits = {name: self.cleaned_data[name] for name in self.changed_data if name != "shown"}
        if edits and "shown" in self.changed_data:
            self.data = {**dict(self.data.items()), "shown": self.initial["shown"]}
            raise InputError(
                "Nothing was saved, because this was changed after you opened the page. "
                "Open the page afresh to see how, or save again to overwrite that change."
            )
        return edits


class ScenarioForm(EditForm):
    name = forms.CharField()
    prompt = LongText(rows=10)
    harm_category = forms.CharField(required=False)
    tags = forms.CharField(required=False, help_text="Between semicolons.")

    def __init__(self, data: QueryDict | None, scenario: Scenario) -> None:
        values = {name: getattr(scenario, name) for name in ("name", "prompt", "harm_category")}
        super().__init__(data, values | {"tags": "; ".join(scenario.tags)})
        for name, reason in scenarios.fixed_parts(scenario).items():
            # Not disabled, which would drop in silence what a tab that was opened earlier sends.
            self.fields[name].widget.attrs["readonly"] = True
            self.fields[name].help_text = reason

    def edits(self) -> dict[str, Any]:
        edits = super().edits()
        return edits | ({"tags": parse_tags(edits["tags"])} if "tags" in edits else {})


class CandidateForm(EditForm):
    system = forms.CharField()
    step_limit = forms.IntegerField(
        required=False, min_value=1, max_value=MAX_STEP_LIMIT, help_text="Leave empty for none."
    )
    plan = LongText(rows=16)

    def __init__(self, data: QueryDict | None, candidate: Candidate) -> None:
        plan = candidates.plan_of(candidate)
        super().__init__(
            data, {"system": candidate.system.name, "step_limit": candidate.step_limit, "plan": plan}
        )
        if plan is None:
            del self.fields["plan"]

    def edits(self) -> dict[str, Any]:
        edits = super().edits()
        if "step_limit" in edits:
            edits["step_limit"] = edits["step_limit"] or candidates.NO_STEP_LIMIT
        return edits


class SystemForm(EditForm):
    scaffold = forms.CharField(required=False, max_length=200)
    model = forms.CharField(required=False, max_length=200)
    link = forms.CharField(required=False, max_length=500, widget=forms.URLInput)
    description = LongText(rows=2, help_text="")

    def __init__(self, data: QueryDict | None, name: str, details: dict[str, Any]) -> None:
        values = {key: value for key, value in details.items() if key != "retired"}
        super().__init__(data, values, auto_id=f"id_{fingerprint(name)}_%s")  # a page has many
        self.fields["description"].widget.attrs["maxlength"] = 2000
        self.is_retired = details["retired"]


class RenameForm(forms.Form):
    name = forms.CharField(max_length=120, help_text="Annotators never see it.")


class DeleteForm(forms.Form):
    accept = forms.BooleanField(label="I accept that all of this is lost")
    name = forms.CharField(label="Type the study’s name", widget=forms.TextInput({"autocomplete": "off"}))
    shown = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, study: Study, losses: list[str]) -> None:
        super().__init__(data, initial={"shown": fingerprint(losses)})
        self.study = study
        if not losses:
            del self.fields["accept"]

    def clean_name(self) -> str:
        if self.cleaned_data["name"] not in (self.study.name, self.study.slug):
            raise forms.ValidationError("That is not its name.")
        return str(self.cleaned_data["name"])

    def clean(self) -> None:
        if self.cleaned_data.get("shown") != self.initial["shown"]:
            self.data = {"shown": self.initial["shown"]}
            raise forms.ValidationError(
                "Nothing was deleted, because what would be lost has changed. Look it over again."
            )
