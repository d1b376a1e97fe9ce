"""The forms of a channel, its payments, and its listing on Prolific."""

from __future__ import annotations

import math
from decimal import Decimal
from typing import Any

from django import forms
from django.core.validators import RegexValidator
from django.forms.models import model_to_dict

from annotate import services
from annotate.models import Channel, Completion
from annotate.quiz import parse_quiz
from annotate.recruiting import payments, prolific_study
from sidewise.wording import CURRENCY_SIGNS
from studies.forms import MAX_TEXT, Merging, refusal_as_field_error
from studies.kinds import kind_of
from studies.models import Study

_PLAIN = RegexValidator(r"^[!-~]*\Z", "Use plain letters, digits and punctuation, without spaces.")
_WEB = RegexValidator(r"^https?://", "The address must start with https://.")


def money_field(**options: Any) -> forms.DecimalField:
    return forms.DecimalField(
        min_value=Decimal("0.01"), max_value=10_000, decimal_places=2, required=False, **options
    )


class NewChannelForm(forms.Form):
    kind = forms.ChoiceField(
        choices=lambda: [each for each in services.kinds() if each[0] != services.TEAM],
        initial=services.PROLIFIC,
    )
    name = forms.CharField(
        max_length=80,
        required=False,
        help_text="Such as “Pilot”. It tells this channel’s annotators from the others.",
    )


def in_cents(amount: Decimal | None) -> int | None:
    return int(amount * 100) if amount else None


def in_units(cents: int | None) -> Decimal | None:
    return Decimal(cents).scaleb(-2) if cents else None


class ChannelForm(Merging, forms.Form):
    """A channel's settings. Only the fields that the channel's service uses are kept."""

    MONEY = {"reward": "reward_cents", "exit_payment": "exit_cents"}

    admitting = forms.BooleanField(label="Admit new annotators", required=False)
    most_per_address = forms.IntegerField(
        label="Most annotators from one network address",
        min_value=1,
        max_value=100_000,
        required=False,
        help_text="A lab or a campus may share one. Leave empty for no limit.",
    )
    reward = money_field(help_text="What one annotator gets for finishing.")
    currency = forms.ChoiceField(
        choices=[(code, f"{code} ({sign})") for code, sign in CURRENCY_SIGNS.items()]
    )
    minutes = forms.IntegerField(label="Estimated minutes", min_value=1, max_value=1440, required=False)
    complete_url = forms.URLField(
        label="Where to send those who finish",
        max_length=500,
        required=False,
        validators=[_WEB],
        assume_scheme="https",
    )
    partial_url = forms.URLField(
        label="Where to send those who leave early",
        max_length=500,
        required=False,
        validators=[_WEB],
        assume_scheme="https",
        help_text="Some services call this the partial completion redirect.",
    )
    exit_payment = money_field(
        label="What the service pays for an early exit",
        help_text="If you set a screen-out or partial payment there. Suggested bonuses allow for it.",
    )
    secret = forms.CharField(
        required=False,
        max_length=1000,
        validators=[_PLAIN],
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )
    forget_secret = forms.BooleanField(label="Forget the saved one", required=False)
    remote_id = forms.RegexField(
        r"^\w*\Z",
        label="Prolific study ID",
        max_length=64,
        required=False,
        help_text="Only for a study that you made on Prolific yourself.",
    )

    def __init__(self, data: Any, channel: Channel) -> None:
        initial = model_to_dict(channel, exclude=["secret"])
        initial |= {name: in_units(getattr(channel, column)) for name, column in self.MONEY.items()}
        super().__init__(data, initial=initial)
        self.channel = channel
        service = channel.service
        kept = ["admitting", *(name for name in service.settings if name != "code")]
        if service.secret:
            kept += ["secret", "forget_secret"] if channel.secret else ["secret"]
            self.fields["secret"].label = service.secret.label
            self.fields["secret"].help_text = (
                "One is saved. Leave this empty to keep it." if channel.secret else service.secret.help
            )
        self.fields = {name: self.fields[name] for name in kept}
        for outcome in Completion:
            if service.completion_url or (outcome == Completion.COMPLETE and "code" in service.settings):
                self.fields[f"code_{outcome}"] = forms.CharField(
                    label=f"Code: {outcome.label.lower()}",
                    initial=channel.codes.get(outcome, ""),
                    required=bool(service.completion_url) and outcome == Completion.COMPLETE,
                    max_length=60,
                    validators=[_PLAIN],
                )
        if channel.is_linked:
            is_draft = channel.remote.get("status") == prolific_study.DRAFT
            for name in ("currency", "exit_payment", *(() if is_draft else ("reward", "minutes"))):
                self.fields[name].disabled = True
                self.fields[name].help_text = "As Prolific has it."
        elif "currency" in self.fields and channel.payments.counted().exclude(cents=None).exists():
            self.fields["currency"].disabled = True
            self.fields["currency"].help_text = "People have been paid in it. For another, add a channel."

    def clean(self) -> dict[str, Any]:
        cleaned = super().clean()
        for name in ("reward", "minutes"):
            # A browser sends no disabled field, so this page is from before the study was published.
            field = self.fields.get(name)
            if (
                field
                and field.disabled
                and self.data.get(name)
                and field.to_python(self.data[name]) != self[name].initial
            ):
                self.add_error(name, "The study has been published meanwhile, so this can no longer change.")
        currency = self.fields.get("currency")
        if currency and currency.disabled and self.data.get("currency") not in (None, self.channel.currency):
            self.add_error("currency", "The currency can no longer change.")
        codes = [code for name, code in cleaned.items() if name.startswith("code_") and code]
        if len(set(codes)) < len(codes):
            self.add_error("code_complete", "Give each way out a code of its own, or none.")
        if cleaned.get("partial_url") and cleaned["partial_url"] == cleaned.get("complete_url"):
            self.add_error("partial_url", "Those who leave early may not be sent where finishers are.")
        return cleaned

    def clean_secret(self) -> str:
        given: str = self.cleaned_data["secret"]
        assert self.channel.service.secret
        with refusal_as_field_error():
            return given and self.channel.service.secret.clean(given)

    def save(self) -> list[str]:
        """Save the settings, and return the labels of those that changed.

        Nothing is saved if Prolific refuses a draft's new terms.
        """
        channel, changes = self.channel, self.changes()
        values = {name: value for name, value in changes.items() if not name.startswith("code_")}
        for name in self.MONEY.keys() & values.keys():
            values[self.MONEY[name]] = in_cents(values.pop(name))
        if values.pop("forget_secret", False):
            values.setdefault("secret", "")
        if "remote_id" in values:
            values |= {"remote": {}, "synced_at": None}
        elif channel.is_linked:
            terms = {name: values.pop(name) for name in prolific_study.TERMS.keys() & values.keys()}
            if given := {name: value for name, value in terms.items() if value}:
                prolific_study.change_terms(channel, given)
        codes = {
            name.removeprefix("code_"): code for name, code in changes.items() if name.startswith("code_")
        }
        Channel.objects.filter(pk=channel.pk).update(codes=channel.codes | codes, **values)
        payments.fill_in_amounts(Channel.objects.get(pk=channel.pk))
        return [str(self[name].label).lower() for name in changes]


class InviteForm(forms.Form):
    names = forms.CharField(
        label="Whom to invite",
        max_length=MAX_TEXT,
        widget=forms.Textarea({"rows": 3}),
        help_text="One name to a line. Each different name gets a link of its own, for you to send.",
    )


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
