"""How many judgments a study needs, and what they cost."""

from __future__ import annotations

import math
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from ratings import planning, results
from ratings.looks import extensions_ahead
from ratings.planning import seconds_per_pair
from ratings.progress import measure_progress
from ratings.views.dashboard import live_page
from sidewise.errors import InputError
from sidewise.reports.planner import design_name
from sidewise.stats.planner import hours_and_cost
from sidewise.wording import count_of
from studies import dealing
from studies.access import member_view, study_page
from studies.models import Member, Study

TEMPLATE = "ratings/planner.html"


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


@member_view()
def planner(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    if request.method == "POST":
        return _adopt(request, member)
    defaults = {name: field.initial for name, field in PlanForm.base_fields.items()} | {
        **planning.size_now(study),
        "pairs_per_annotator": study.pairs_per_annotator or 20,
        **({"seconds_per_pair": seconds} if (seconds := seconds_per_pair(study)) else {}),
    }
    form = PlanForm(request.GET or defaults)
    if not form.is_valid():
        return study_page(request, member, TEMPLATE, form=form)
    options = dict(form.cleaned_data)
    use_pilot = options.pop("use_pilot")
    options |= {"overlap_percent": study.overlap_percent, "extensions": extensions_ahead(study)}
    if not use_pilot:
        return study_page(
            request, member, TEMPLATE, form=form, **_priced(study, planning.plan(options), options)
        )
    result = results.ask(study, planning.KIND, **options)
    return live_page(
        request, member, TEMPLATE, result, lambda: {"form": form} | _priced(study, result.value, options)
    )


def _priced(study: Study, plan: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    """The plan is for one board. These prices are for what the study lacks, over all its step limits."""

    def price(judgments: int, set_size: int) -> dict[str, float]:
        readings = judgments * set_size / math.comb(set_size, 2)
        hours, cost = hours_and_cost(
            readings, options["seconds_per_pair"], options["hourly_pay"], options["fee"] / 100
        )
        return {"judgments": judgments, "hours": hours, "cost": cost}

    designs = plan.get("designs", [])
    quotas = planning.quotas_for(study, [row["judgments"] for row in designs])
    rows = [
        row | {"quota": quota, "here": price(quota.lacking, row["set_size"])}
        if (quota := quotas.get(row["judgments"]))
        else row
        for row in designs
    ]
    sizes = dealing.in_play(study).values("scenario", "step_limit").annotate(size=Count("pk"))
    dealt = min(2 if study.baseline else study.set_size, max((each["size"] for each in sizes), default=2))
    return {"plan": plan, "designs": rows, "as_set_up": price(measure_progress(study).left, max(dealt, 2))}


def _adopt(request: HttpRequest, member: Member) -> HttpResponse:
    study, form = member.study, AdoptPlanForm(request.POST)
    try:
        if not form.is_valid():
            raise InputError("That plan cannot be used. Work it out again.")
        given = {name: value for name, value in form.cleaned_data.items() if value or value is False}
        planning.adopt(study, actor=member.name, **given)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("planner", study.slug)
    budget, each = count_of(study.budget or 0, "judgment"), count_of(study.pairs_per_annotator or 0, "pair")
    design = design_name(study.set_size, study.looks, study.pause_at_looks)
    messages.success(
        request, f"The study now has a budget of {budget} in all, and {each} per annotator: {design}."
    )
    return redirect("dashboard", study.slug)
