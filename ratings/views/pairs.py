"""The dashboard, the rubric, and the page on which a pair is read with its votes or set aside as a check."""

from __future__ import annotations

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotate import checks
from annotate.models import Judgment, Purpose
from ratings.pair_kind import PairKind
from ratings.publishing.versions import is_published
from ratings.views.leaderboards import leaderboards_page
from sidewise.display.prepare import prepare_text
from sidewise.errors import InputError
from sidewise.rubric import Dimension
from studies import rubrics
from studies.access import study_page
from studies.forms import MAX_TEXT, DimensionKeyForm, DimensionsFormSet, dimensions_formset
from studies.models import Member, Pair, Rubric
from studies.viewer import toolbar_context, viewer_sides
from studies.views.browsing import member_media_url

MAX_DIMENSIONS = 20

MOST_VOTES = 200


class RubricModeForm(forms.Form):
    mode = forms.ChoiceField(
        label="What to ask",
        choices=[each for each in Rubric.Mode.choices if each[0] in PairKind.rubric_modes],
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


def dashboard(request: HttpRequest, member: Member) -> HttpResponse:
    return leaderboards_page(request, member, is_published(member.study))


def rubric(request: HttpRequest, member: Member) -> HttpResponse:
    study, current = member.study, member.study.rubric
    form = RubricModeForm(request.POST or None, initial={"mode": current.mode})
    formset = dimensions_formset(DimensionFormSet, request.POST or None, current)
    if form.is_valid() and formset.is_valid():
        mode = form.cleaned_data["mode"]
        dimensions = [dimension for each in formset if (dimension := each.dimension())]
        if dimensions or mode == Rubric.Mode.WINNER:
            saved = rubrics.revise_rubric(study, mode, dimensions, member.name)
            messages.success(request, f"The rubric is saved, as version {saved.version}.")
            return redirect("rubric", study.slug)
        form.add_error("mode", "Keep at least one dimension, or ask for the winner alone.")
    answered = study.rubrics.filter(used=True).exists()
    return study_page(
        request,
        member,
        "ratings/pairs/rubric.html",
        form=form,
        formset=formset,
        rubric=current,
        answered=answered,
    )


def item(request: HttpRequest, member: Member, pair_id: int) -> HttpResponse:
    study = member.study
    pair = get_object_or_404(
        study.pairs.select_related("scenario", "first__system", "second__system"), pk=pair_id
    )
    known = study.known_pairs.filter(pair=pair).values("purpose", "winner", "feedback").first()
    form = KnownPairForm(request.POST or None, initial=dict(known or {}))
    if form.is_valid():
        try:
            checks.make_known(pair, actor=member.name, **form.cleaned_data)
            messages.success(request, "The pair is saved.")
            return redirect("screening", study.slug)
        except InputError as error:
            form.add_error("winner", str(error))
    candidates = (pair.first, pair.second)
    sides = viewer_sides(
        study,
        pair.scenario,
        candidates,
        [member_media_url(study, each) for each in candidates],
        study.result_first,
    )
    return study_page(
        request,
        member,
        "ratings/pairs/pair.html",
        pair=pair,
        form=form,
        prompt=prepare_text(pair.scenario.prompt),
        sides=[side | {"caption": each.system.name} for side, each in zip(sides, candidates, strict=True)],
        **toolbar_context(sides),
        votes=_votes(pair),
    )


def _votes(pair: Pair) -> list[dict[str, Any]]:
    """In terms of the pair's own A and B, whichever way round each annotator saw it."""
    sides = (pair.first_id, pair.second_id)
    judged = Judgment.objects.filter(
        study=pair.study_id, scenario=pair.scenario.name, candidate_a__in=sides, candidate_b__in=sides
    )
    votes = []
    for each in judged.select_related("annotator").order_by("pk")[:MOST_VOTES]:
        swapped = each.candidate_a_id != pair.first_id
        votes.append(
            {
                "judgment": each,
                "swapped": swapped,
                "winner": checks.SWAPPED[each.winner] if swapped else each.winner,
            }
        )
    return votes
