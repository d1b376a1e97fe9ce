"""The forms that set a study up. Each saves only what its user changed, so an old tab undoes nothing."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django import forms
from django.contrib.auth import password_validation
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.utils.html import format_html
from django.utils.text import Truncator

from sidewise.errors import InputError
from studies.kinds import kind_of
from studies.models import Role, Rubric, Study

MAX_TEXT = 20_000


def plain(value: Any) -> str:
    """Normalise a value, so that it compares equal to itself as a browser sends it back."""
    if value is None or value is False:
        return ""
    return str(value.normalize() if isinstance(value, Decimal) else value).replace("\r\n", "\n").strip()


def _digest(value: Any) -> str:
    return hashlib.sha256(plain(value).encode()).hexdigest()[:12]


class Merging(forms.BaseForm):
    """A form that saves only the fields that its user changed.

    A template puts `form.shown` inside the form.
    """

    merged_apart: tuple[str, ...] = ()  # fields that their form merges in a way of its own

    def shown(self) -> str:
        """A digest of each value that the page started from."""
        digests = self._stored()
        if self.is_bound:
            digests |= {name: was for name, was in self._shown().items() if not self.has_error(name, "stale")}
        return format_html('<input type="hidden" name="shown" value="{}">', urlencode(digests))

    def changes(self) -> dict[str, Any]:
        stored, shown = self._stored(), self._shown()
        return {
            name: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for name, value in self.cleaned_data.items()
            if name in stored and _digest(value) not in (stored[name], shown[name])
        }

    def clean(self) -> dict[str, Any]:
        super().clean()
        stored, shown = self._stored(), self._shown()
        for name in self.changes():
            if stored[name] != shown[name]:
                now = Truncator(plain(self[name].initial) or "nothing").chars(300)
                news = f"Someone has changed this meanwhile, to “{now}”. Save again to replace it."
                self.add_error(name, forms.ValidationError(news, "stale"))
        return self.cleaned_data

    def _stored(self) -> dict[str, str]:
        return {name: _digest(self[name].initial) for name in self.fields if name not in self.merged_apart}

    def _shown(self) -> dict[str, str]:
        sent = dict(parse_qsl(self.data.get("shown", "")))
        return {name: sent.get(name, digest) for name, digest in self._stored().items()}


@contextmanager
def refusal_as_field_error() -> Iterator[None]:
    """Turn an InputError in the block into a form's validation error."""
    try:
        yield
    except InputError as error:
        raise forms.ValidationError(str(error)) from error


class SignInForm(AuthenticationForm):
    error_messages = {
        **AuthenticationForm.error_messages,
        "invalid_login": "That email and password do not match.",
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["username"].label = "Email"

    def clean_username(self) -> str:
        return str(self.cleaned_data["username"]).lower()


class AccountForm(forms.Form):
    email = forms.EmailField(max_length=150, widget=forms.EmailInput({"autocomplete": "username"}))
    password = forms.CharField(
        strip=False,
        help_text="At least 10 characters.",
        validators=[password_validation.validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_email(self) -> str:
        email = str(self.cleaned_data["email"]).lower()
        if User.objects.filter(username=email).exists():
            raise forms.ValidationError("This email has an account. Sign in, then open the link again.")
        return email

    def unsaved_user(self) -> User:
        user = User(username=self.cleaned_data["email"], email=self.cleaned_data["email"])
        user.set_password(self.cleaned_data["password"])
        return user


class NewStudyForm(forms.Form):
    name = forms.CharField(max_length=120, help_text="Annotators never see it.")
    kind = forms.ChoiceField(
        label="Annotators will",
        required=False,
        choices=[("", "Compare two plans or runs"), (Study.Kind.STEPS.value, "Label each action of a run")],
    )


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int, initial=Role.EDITOR)


class SettingsForm(Merging, forms.ModelForm):
    SECTIONS = {
        "How much work there is": [
            "judgments_per_pair",
            "pairs_per_annotator",
            "budget",
            "baseline",
            "overlap_percent",
            "same_system_pairs",
            "judge_identical",
            "lease_minutes",
        ],
        "Saving annotators’ time": ["set_size", "looks", "looks_settle", "pause_at_looks"],
        "What annotators are asked": [
            "allow_ties",
            "offer_both_bad",
            "require_reason",
            "result_first",
            "show_expected_answers",
            "minimum_seen_percent",
        ],
        "Blinding": ["show_reasoning", "names"],
    }

    names = forms.CharField(
        label="Masked names",
        required=False,
        max_length=MAX_TEXT * 5,
        widget=forms.Textarea({"rows": 6}),
        help_text="One to a line. Wherever one stands in a prompt, plan or run, annotators see [hidden]. "
        "Writing style and screenshots can still give a system away.",
    )
    names_shown = forms.JSONField(required=False, widget=forms.HiddenInput)
    merged_apart = ("names", "names_shown")
    _RARE = frozenset(
        {"overlap_percent", "same_system_pairs", "lease_minutes", "looks", "looks_settle"}
        | {"offer_both_bad", "minimum_seen_percent"}
    )
    _SAVINGS = ("set_size", "looks", "looks_settle")  # left empty, these stay as they are

    class Meta:
        model = Study
        fields = [
            "judgments_per_pair",
            "pairs_per_annotator",
            "budget",
            "baseline",
            "overlap_percent",
            "same_system_pairs",
            "judge_identical",
            "lease_minutes",
            "set_size",
            "looks",
            "looks_settle",
            "pause_at_looks",
            "allow_ties",
            "offer_both_bad",
            "require_reason",
            "result_first",
            "show_expected_answers",
            "minimum_seen_percent",
            "show_reasoning",
        ]
        labels = {
            "budget": "Budget of judgments",
            "overlap_percent": "Overlap under a budget (%)",
            "same_system_pairs": "Pair two attempts of the same system",
            "judge_identical": "Hand out pairs whose sides are identical",
            "show_expected_answers": "Show the benchmark’s expected answer",
            "lease_minutes": "Minutes before an idle pair goes to someone else",
            "set_size": "Candidates dealt at a time",
            "looks": "Planned looks",
            "looks_settle": "The study is decided when",
            "pause_at_looks": "Pause when it is decided, or a planned look finds the budget too small",
            "offer_both_bad": "Offer “both are bad”",
            "require_reason": "Require a written reason",
            "result_first": "Open each run on its result",
            "minimum_seen_percent": "Share of each side that must be seen (%)",
            "show_reasoning": "Show the agents’ private reasoning",
        }
        help_texts = {
            "baseline": "A system’s name. The others are then judged against this one alone, in pairs.",
            "pairs_per_annotator": "Leave empty for no limit.",
            "budget": "Leave empty to judge every pair. With a budget, a balanced sample of pairs is judged.",
            "overlap_percent": "This share of the sample gets the full judgments per pair, to measure "
            "agreement. The rest is judged once.",
            "same_system_pairs": "These count for agreement and importance, never for a leaderboard.",
            "judge_identical": "Otherwise they are stored as ties, and nobody reads them.",
            "set_size": "With 3 to 5, an annotator reads each once and ranks them. Quotas still count pairs.",
            "looks": "With 1, results are live and hold at any moment. With more, they are shown only at "
            "equal shares of the study’s size.",
            "offer_both_bad": "It rates as a tie, and stays distinct in the data.",
            "result_first": "Turn it off if your question is about how the agents went about it.",
            "minimum_seen_percent": "Measured by the page, so it does not bind a browser without JavaScript.",
        }

    def __init__(self, *args: Any, instance: Study, **kwargs: Any) -> None:
        initial = {"names": "\n".join(instance.masked_names), "names_shown": instance.masked_names}
        super().__init__(*args, instance=instance, initial=initial, **kwargs)  # type: ignore[misc]
        for name in self._SAVINGS:
            self.fields[name].required = False
        kind_of(instance).adapt(self)

    def clean(self) -> dict[str, Any]:
        left_empty = [name for name in self._SAVINGS if self.cleaned_data.get(name, True) in (None, "")]
        self.cleaned_data |= {name: self.initial[name] for name in left_empty}
        return super().clean()

    def clean_names(self) -> list[str]:
        return [name for line in self.cleaned_data["names"].splitlines() if (name := line.strip())]

    def clean_names_shown(self) -> list[str]:
        shown = self.cleaned_data["names_shown"]
        return shown if isinstance(shown, list) else []

    def sections(self) -> list[tuple[str, list[forms.BoundField], list[forms.BoundField]]]:
        """Each section's title, its usual fields, and the rare ones that are folded away."""
        shown = {
            title: [self[name] for name in names if name in self.fields]
            for title, names in self.SECTIONS.items()
        }
        return [
            (
                title,
                [field for field in fields if field.name not in self._RARE],
                [field for field in fields if field.name in self._RARE],
            )
            for title, fields in shown.items()
            if fields
        ]


class InstructionsForm(Merging, forms.Form):
    instructions = forms.CharField(
        required=False,
        max_length=MAX_TEXT,
        widget=forms.Textarea({"rows": 9}),
        help_text="Markdown. Shown before annotators start, and at hand while they work.",
    )
    content_warning = forms.CharField(
        required=False,
        max_length=2000,
        widget=forms.Textarea({"rows": 2}),
        help_text="Shown above the consent text.",
    )
    consent = forms.CharField(
        label="Consent text",
        max_length=MAX_TEXT,
        widget=forms.Textarea({"rows": 12}),
        help_text="Markdown. A change makes a new version. Each annotator’s record keeps the one they saw.",
    )


class DimensionKeyForm(forms.Form):
    key = forms.RegexField(r"^[a-z0-9_]+\Z", required=False, max_length=50, widget=forms.HiddenInput)
    name = forms.CharField(max_length=60)


class DimensionsFormSet(forms.BaseFormSet):
    """A rubric's dimensions, or a study's labels."""

    def clean(self) -> None:
        names: set[str] = set()
        for form in self.forms:
            name = " ".join(form.cleaned_data.get("name", "").casefold().split())
            if name and not form.cleaned_data.get("DELETE"):
                if name in names:
                    form.add_error("name", "Another one has this name.")
                names.add(name)


def dimensions_formset(formset: type[forms.BaseFormSet], data: Any, rubric: Rubric) -> forms.BaseFormSet:
    """The formset that edits a rubric.

    It carries the rubric's version, so a stale page undoes nobody's work.
    """
    bound = formset(data, initial=rubric.dimensions)
    if data and data.get("version", str(rubric.version)) != str(rubric.version):
        bound.non_form_errors().append(
            f"Someone has saved version {rubric.version} meanwhile. "
            "Look at it in another tab, or save again to replace it."
        )
    return bound
