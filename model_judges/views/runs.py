"""Writing drafts and running the guard from the browser: an estimate first, and then a job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect

from model_judges import drafting, estimates, guarding, judging, runs
from model_judges.forms import CallingForm, GenerateForm, GuardForm
from model_judges.models import ModelRun
from model_judges.spending import bill_for
from sidewise.errors import InputError
from sidewise.judges.guard.scoring import SCORE_COLUMNS, score_notes, score_rows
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
    earlier = list(study.model_runs.filter(kind=kind).order_by("-pk")[:20])
    return study_page(
        request,
        member,
        f"model_judges/{kind}.html",
        form=form,
        refusal=refusal,
        estimate=estimate,
        asked=asked,
        earlier=[
            (each, bill_for(each), scored)
            for each, scored in zip(earlier, _scores(study, earlier), strict=True)
        ],
    )


@member_view()
def run(request: HttpRequest, member: Member, run_id: int) -> HttpResponse:
    shown = get_object_or_404(member.study.model_runs, pk=run_id)
    if request.method == "POST":
        member.study.model_runs.filter(pk=run_id).update(stop_requested=True)
        return redirect("model-run", member.study.slug, run_id)
    job = None if shown.outcome else runs.jobs_of(shown).exclude(status=Job.Status.DONE).first()
    [scored] = _scores(member.study, [shown])
    warnings = shown.outcome["warnings"] if shown.outcome else []
    if score := scored.get("score"):
        scored |= {"columns": SCORE_COLUMNS, "rows": score_rows(score), "notes": score_notes(score)}
        warnings = warnings + score["warnings"]
    return study_page(
        request,
        member,
        "model_judges/run.html",
        run=shown,
        job=job,
        runs_ahead=judging.runs_ahead(job),
        cost=bill_for(shown),
        warnings=warnings,
        **scored,
    )


def _scores(study: Study, listed: Sequence[ModelRun]) -> Iterator[dict[str, Any]]:
    """For each finished guard run, its `score` or why it is `unscored`. Any other run gets nothing."""
    scorer = None
    for each in listed:
        try:
            if each.predictions and not each.outcome["error"]:
                scorer = scorer or guarding.Scorer(study)
                yield {"score": scorer.score_stored(each.predictions)}
            else:
                yield {}
        except InputError as error:
            yield {"unscored": str(error)}


@member_view()
def predictions(request: HttpRequest, member: Member, run_id: int) -> StreamingHttpResponse:
    shown = get_object_or_404(member.study.model_runs, pk=run_id, kind=ModelRun.Kind.GUARD)
    return download(
        f"{member.study.slug}-predictions-{run_id}.csv", iter([guarding.predictions_csv(shown.predictions)])
    )
