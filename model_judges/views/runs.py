"""Writing drafts and running the guard from the browser: an estimate first, and then a job."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pandas as pd
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect

from model_judges import drafting, estimates, guarding, runs
from model_judges.forms import CallingForm, GenerateForm, GuardForm
from model_judges.models import ModelRun
from model_judges.spending import bill_for
from sidewise.errors import InputError
from sidewise.judges.guard.scoring import score_guard, score_notes, score_rows
from step_labels.actions import check_kind
from studies.access import member_view, study_page
from studies.models import Job, Member, Study
from studies.responses import download


@member_view()
def generate(request: HttpRequest, member: Member) -> HttpResponse:
    return _starting(
        request, member, ModelRun.Kind.GENERATE, GenerateForm, drafting.check_draft, estimates.of_generating
    )


@member_view()
def guard(request: HttpRequest, member: Member) -> HttpResponse:
    return _starting(request, member, ModelRun.Kind.GUARD, GuardForm, check_kind, estimates.of_guarding)


def _starting(
    request: HttpRequest,
    member: Member,
    kind: str,
    form_class: type[CallingForm],
    check: Callable[[Study], Study],
    estimate_of: Callable[[Study, dict[str, Any]], estimates.Estimate],
) -> HttpResponse:
    study, form, refusal, estimate, asked = member.study, None, "", None, ""
    try:
        form = form_class(check(study), request.POST if request.method == "POST" else None)
    except InputError as error:
        refusal = str(error)
    if form is not None and form.is_valid():
        # The button carries what was estimated, so a changed form is estimated again, and not started.
        asked = repr(sorted(form.cleaned_data.items()))
        if request.POST.get("start") == asked:
            return redirect(
                "model-run", study.slug, runs.start(study, kind, member.name, **form.cleaned_data).pk
            )
        estimate = estimate_of(study, form.cleaned_data)
    earlier = study.model_runs.filter(kind=kind).defer("predictions").order_by("-pk")[:20]
    return study_page(
        request,
        member,
        f"model_judges/{kind}.html",
        form=form,
        refusal=refusal,
        estimate=estimate,
        asked=asked,
        earlier=[(each, bill_for(each)) for each in earlier],
    )


@member_view()
def run(request: HttpRequest, member: Member, run_id: int) -> HttpResponse:
    shown = get_object_or_404(member.study.model_runs, pk=run_id)
    if request.method == "POST":
        member.study.model_runs.filter(pk=run_id).update(stop_requested=True)
        return redirect("model-run", member.study.slug, run_id)
    job = None if shown.outcome else runs.jobs_of(shown).exclude(status=Job.Status.DONE).first()
    scored = _scored(shown) if shown.predictions and not shown.outcome["error"] else {}
    said = {"warnings": shown.outcome["warnings"] if shown.outcome else []}
    return study_page(
        request, member, "model_judges/run.html", run=shown, job=job, cost=bill_for(shown), **said | scored
    )


def _scored(run: ModelRun) -> dict[str, Any]:
    """Against the labels as they stand now."""
    try:
        labels, label_set = guarding.labels_of(run.study)
        score = score_guard(labels, pd.DataFrame(run.predictions), label_set=label_set, missing="skip")
    except InputError as error:
        return {"unscored": str(error)}
    warnings = score["trouble"] + score["warnings"]
    return {"score": score, "rows": score_rows(score), "notes": score_notes(score), "warnings": warnings}


@member_view()
def predictions(request: HttpRequest, member: Member, run_id: int) -> StreamingHttpResponse:
    shown = get_object_or_404(member.study.model_runs, pk=run_id, kind=ModelRun.Kind.GUARD)
    return download(
        f"{member.study.slug}-predictions-{run_id}.csv", iter([guarding.predictions_csv(shown.predictions)])
    )
