"""The dashboard, the rubric, and the page on which a pair is read, settled or set aside as a check."""

from __future__ import annotations

import math
from typing import Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate import checks, settling
from annotate.models import Purpose, Winner
from ratings import runs
from ratings.pair_kind import PairKind
from ratings.publishing.versions import is_published
from ratings.views.dashboard import leaderboards_page
from sidewise.display.prepare import prepare_text
from sidewise.errors import InputError
from sidewise.rubric import Dimension
from studies import prose, rubrics
from studies.access import member_view, study_page
from studies.forms import MAX_TEXT, DimensionKeyForm, DimensionsFormSet, dimensions_formset
from studies.models import Candidate, Member, Pair, Role, Rubric
from studies.viewer import toolbar_context, viewer_sides
from studies.views.browsing import member_media_url

MAX_DIMENSIONS = 20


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


class SettleForm(forms.Form):
    text = forms.CharField(required=False, max_length=MAX_TEXT)
    winner = forms.ChoiceField(required=False, choices=Winner.choices)
    purpose = forms.ChoiceField(required=False, choices=[(name, name) for name in ("practice", "gold")])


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
        naming=prose.rubric_warning(study),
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
    is_readable = settling.may_read_votes(member, pair)
    comments = pair.comments.order_by("pk") if is_readable else []
    return study_page(
        request,
        member,
        "ratings/pairs/pair.html",
        **pair_context(member, pair, request.GET.get("run", "")),
        form=form,
        known=known,
        hides_votes=not is_readable,
        votes=settling.votes_on(pair) if is_readable else [],
        comments=[(each, settling.with_citations(each.text)) for each in comments],
        agreed=study.agreed_answers.filter(pair=pair).first(),
    )


def pair_context(member: Member, pair: Pair, run_id: str) -> dict[str, Any]:
    """What shows two runs side by side. With the id of one of them, its other rivals are offered too."""
    study, candidates = member.study, (pair.first, pair.second)
    addresses = [member_media_url(study, each) for each in candidates]
    sides = viewer_sides(study, pair.scenario, candidates, addresses, study.result_first)
    run = next((each for each in candidates if str(each.pk) == run_id), None)
    names = [each.system.name for each in candidates]
    imported = study.judgments.counted().filter(
        Q(system_a=names[0], system_b=names[1]) | Q(system_a=names[1], system_b=names[0]),
        candidate_a=None,
        scenario=pair.scenario.name,
        step_limit=pair.first.step_limit,
    )
    return {
        "pair": pair,
        "prompt": prepare_text(pair.scenario.prompt),
        "sides": [side | {"caption": name} for side, name in zip(sides, names, strict=True)],
        "run": run,
        "rivals": rivals_of(member, run) if run else [],
        "imported": imported.select_related("annotator").order_by("pk")[: settling.MOST_VOTES],
        **toolbar_context(sides),
    }


def rivals_of(member: Member, run: Candidate) -> list[tuple[Candidate, runs.Cell | None]]:
    """The runs that one can be set beside: those that it met, the worst result first, and then the others."""
    study = member.study
    judgments = study.judgments.counted().filter(scenario=run.scenario.name, step_limit=run.step_limit)
    if (hidden := settling.yet_to_judge(member)) is not None:
        judgments = judgments.exclude(claim__pair__in=hidden)
    records = runs.records_of(run.pk, runs.judged_pairs(study, judgments).items())
    others = study.candidates.filter(
        Q(current=True) | Q(pk__in=records), scenario=run.scenario_id, step_limit=run.step_limit
    )

    def order(other: Candidate) -> tuple[Any, ...]:
        record = records.get(other.pk)
        lead = record.wins - record.losses if record else math.inf
        return (
            other.system_id == run.system_id,
            lead,
            other.system.name != study.baseline,
            -(other.outcome or 0),
            other.pk,
        )

    listed = sorted(others.exclude(pk=run.pk).select_related("system"), key=order)
    return [(other, records.get(other.pk)) for other in listed]


@require_POST
@member_view(write=Role.VIEWER)
def settle(request: HttpRequest, member: Member, pair_id: int) -> HttpResponse:
    """Comment on a pair, record its agreed answer, or make a check of that."""
    study, form = member.study, SettleForm(request.POST)
    pair = get_object_or_404(study.pairs.exclude(first=F("second")), pk=pair_id)
    try:
        if not form.is_valid():
            raise InputError(f"Nothing was saved. {next(iter(form.errors.values()))[0]}")
        if not settling.may_read_votes(member, pair):
            raise InputError("Nothing was saved: judge this pair first.")
        sent, is_check = form.cleaned_data, study.known_pairs.filter(pair=pair).exists()
        if not member.can_edit and (sent["purpose"] or ("winner" in request.POST and is_check)):
            raise PermissionDenied("Only an editor or an owner changes a check.")
        if sent["purpose"]:
            settling.use_as_check(pair, sent["purpose"], member.name)
            messages.success(request, f"This is now a {sent['purpose']} pair.")
        elif "winner" in request.POST:
            settling.agree(pair, sent["winner"], sent["text"], member.name)
            messages.success(request, f"The agreed answer is {'saved' if sent['winner'] else 'taken back'}.")
        else:
            settling.comment(pair, sent["text"], member.name)
            messages.success(request, "Your comment is saved.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect("pair", study.slug, pair.pk)
