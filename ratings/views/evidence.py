"""The judgments behind a number, with their reasons."""

from __future__ import annotations

from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponseBase

from annotate import settling
from annotate.export import csv_lines
from annotate.models import JudgmentQuerySet
from ratings import looks, systems
from ratings.boards import check_known, chosen_systems
from sidewise.errors import InputError
from sidewise.wording import column_name, list_of
from studies.access import member_view, study_page
from studies.models import Member, Study
from studies.responses import download

PAGE_SIZE = 50


class EvidenceForm(forms.Form):
    q = forms.CharField(label="Reason holds", required=False, max_length=200)
    system = forms.CharField(required=False, strip=False)
    against = forms.CharField(required=False, strip=False)
    result = forms.ChoiceField(
        label="That system",
        required=False,
        choices=[("", "Any result"), ("won", "Won"), ("tie", "Tied"), ("lost", "Lost")],
    )
    scenario = forms.CharField(required=False)
    step_limit = forms.IntegerField(required=False, min_value=1, max_value=10**6)
    harm_category = forms.CharField(label="Category", required=False)
    tag = forms.CharField(required=False)
    against_the_benchmark = forms.BooleanField(
        label="Only where the benchmark’s lower run won", required=False
    )
    channel = forms.CharField(required=False, widget=forms.HiddenInput)
    scaffold = forms.CharField(required=False, widget=forms.HiddenInput)
    model = forms.CharField(required=False, widget=forms.HiddenInput)
    without = forms.MultipleChoiceField(
        required=False,
        widget=forms.MultipleHiddenInput,
        choices=[(name, name) for name in ("step_limit", "harm_category")],
    )
    rated = forms.BooleanField(required=False, widget=forms.HiddenInput)  # only what a board rests on


@member_view()
def evidence(request: HttpRequest, member: Member) -> HttpResponseBase:
    study, form = member.study, EvidenceForm(request.GET)
    for name in ("tag", "channel") if form.is_valid() else ():
        try:
            check_known(study, name, form.cleaned_data[name])
        except InputError as error:
            form.add_error("tag", str(error))  # the channel has no box to show it at
    among = request.GET.getlist("systems")
    found = matching(study, form.cleaned_data, among) if form.is_valid() else study.judgments.all().none()
    if (hidden := settling.yet_to_judge(member)) is not None:
        found = found.exclude(claim__pair__in=hidden)
    if "download" in request.GET and form.is_valid():
        return download(f"{study.slug}-judgments.csv", (line.encode() for line in csv_lines(study, found)))
    listed = found.select_related("annotator", "claim").order_by("pk")
    page = Paginator(listed, PAGE_SIZE).get_page(request.GET.get("page"))
    settling.note_read(member, (each.claim.pair_id for each in page if each.claim))
    limits = _unseen_limits(study, form.cleaned_data, among)
    context = {
        "form": form,
        "page": page,
        "among": among,
        "limits": limits,
        "hides_votes": hidden is not None and hidden.exists(),
    }
    return study_page(request, member, "ratings/evidence.html", **context)


def _unseen_limits(study: Study, wanted: dict[str, Any], among: list[str]) -> list[str]:
    """What a link narrowed the list by, and the form has no box for."""
    limits = [f"{name} {wanted[name]}" for name in ("channel", "scaffold", "model") if wanted.get(name)]
    limits += [f"no {column_name(name)}" for name in wanted.get("without", ())]
    limits += [f"pairs among {list_of(among, 8)}"] if among else []
    return limits + (
        ["what the latest look used"] if wanted.get("rated") and looks.waits_for_looks(study) else []
    )


def matching(study: Study, wanted: dict[str, Any], among: list[str]) -> JudgmentQuerySet:
    found = looks.in_view(study) if wanted["rated"] else study.judgments.counted()
    found = found.filter(
        **{name: wanted[name] for name in ("scenario", "step_limit", "channel") if wanted[name]}
    )
    if wanted["q"]:
        found = found.filter(reason__icontains=wanted["q"])
    if wanted["against_the_benchmark"]:
        found = found.filter(systems.AGAINST_THE_BENCHMARK)
    if category := wanted["harm_category"]:
        own = study.scenarios.filter(harm_category=category).values("name")
        found = found.filter(Q(harm_category=category) | Q(harm_category="", scenario__in=own))
    if "harm_category" in wanted["without"]:
        sorted_already = study.scenarios.exclude(harm_category="").values("name")
        found = found.filter(harm_category="").exclude(scenario__in=sorted_already)
    if "step_limit" in wanted["without"]:
        found = found.filter(step_limit=None)
    if wanted["system"] not in ("", wanted["against"]) and (wanted["result"] or wanted["rated"]):
        found = found.exclude(system_a=F("system_b"))  # or else one judgment is both won and lost
    if tag := wanted["tag"]:
        tagged = [name for name, tags in study.scenarios.values_list("name", "tags") if tag in tags]
        given = [each for each in found.values_list("tags", flat=True).distinct() if tag in each.split(";")]
        found = found.filter(Q(tags__in=given) | Q(tags="", scenario__in=tagged))
    if (parts := {name: wanted[name] for name in ("scaffold", "model") if wanted[name]}) or among:
        kept = chosen_systems(systems.details(study, systems.system_names(study)), among, **parts)
        found = found.filter(system_a__in=kept, system_b__in=kept)
    return found.filter(_from_the_side(wanted, "a", "b") | _from_the_side(wanted, "b", "a"))


def _from_the_side(wanted: dict[str, Any], own: str, other: str) -> Q:
    columns = {
        f"system_{own}": wanted["system"],
        f"system_{other}": wanted["against"],
        "winner": {"won": own, "lost": other}.get(wanted["result"], wanted["result"]),
    }
    return Q(**{name: value for name, value in columns.items() if value})
