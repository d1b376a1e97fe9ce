"""The pages of model judges, and of writing drafts and running the guard."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate.export import csv_lines
from model_judges import comparing, drafting, guarding, inputs, judging, records, runs
from model_judges.calling import Estimate, bill_for
from model_judges.forms import BudgetForm, CallingForm, GenerateForm, GuardForm, JudgeForm
from model_judges.models import Judge, ModelRun
from ratings import results, tables
from ratings.models import Result
from ratings.tables import Axis
from ratings.views.dashboard import live_page
from sidewise.errors import InputError
from sidewise.judges.guard.scoring import SCORE_COLUMNS, score_notes, score_rows
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.scale import CENTRE
from step_labels.actions import check_kind
from studies.access import member_view, study_page
from studies.models import Member, Study
from studies.responses import download

PAGE_SIZE = 20

Row = dict[str, Any]


@member_view()
def judges(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form, misconfigured = None, ""
    try:
        form = JudgeForm(
            study, request.POST if request.method == "POST" else None, initial=request.GET.dict()
        )
    except InputError as error:
        misconfigured = str(error)
    if form is not None and form.is_valid():
        try:
            limits = {name: form.cleaned_data[name] for name in ("budget", "max_tokens")}
            started = runs.start_judging(form.setup().judge(), member.name, **limits)
            return redirect("model-judge", study.slug, started.judge_id)
        except InputError as error:
            form.add_error(None, str(error))
    return study_page(
        request,
        member,
        "model_judges/list.html",
        form=form,
        misconfigured=misconfigured,
        pairs=records.open_pairs(study).count(),
        undealt=records.undealt_pairs(study),
        with_outcomes=judging.decidable_pairs(study).count(),
        judges=[
            (each, records.standing(each), judging.job_of(each))
            for each in records.judges_of(study).order_by("-pk")
        ],
    )


@member_view()
def judge(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    shown = get_object_or_404(records.judges_of(member.study), pk=judge_id)
    result = results.ask(member.study, comparing.REPORT, judge=shown.pk)
    human = results.ask(member.study, results.BOARDS)
    standing = records.standing(shown)
    run, job = shown.latest_run, judging.job_of(shown)
    ahead = runs.runs_ahead(job)

    def context() -> Row:
        others = records.judges_of(member.study).exclude(pk=shown.pk).order_by("-pk")
        return {
            "judge": shown,
            "standing": standing,
            "run": run,
            "job": job,
            "runs_ahead": ahead,
            "failures": records.common_failures(shown),
            "shortenings": records.shortenings(shown),
            "others": [each for each in others if each.judgments.exists()],
            "found": result.value,
            "boards": _side_by_side(result.value.get("boards", []), human),
        }

    state = (
        standing,
        human.computed_at,
        run and run.stop_requested,
        shown.assists,
        ahead,
        job and (job.status, job.done),
    )
    return live_page(request, member, "model_judges/judge.html", result, context, *state)


@member_view()
def resume(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    shown = get_object_or_404(member.study.judges, pk=judge_id, kind=Judge.Kind.RUBRIC)
    form, refusal, earlier = None, "", run.options if (run := shown.latest_run) else {}
    try:
        form = BudgetForm(request.POST if request.method == "POST" else None, initial=earlier)
        if form.is_valid():
            runs.start_judging(shown, member.name, **earlier | form.cleaned_data)
            return redirect("model-judge", member.study.slug, shown.pk)
    except InputError as error:
        refusal = str(error)
    standing = records.standing(shown)
    return study_page(
        request,
        member,
        "model_judges/resume.html",
        judge=shown,
        form=form,
        refusal=refusal,
        left=standing["remaining"] + standing["failed"],
        is_dated=shown.criteria != inputs.criteria_of(member.study),
    )


@member_view()
def differing(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    known, other_id = records.judges_of(member.study), request.GET.get("other", "")
    if other_id and not (other_id.isdecimal() and len(other_id) < 18):
        raise Http404
    shown, other = (
        get_object_or_404(known, pk=judge_id),
        get_object_or_404(known, pk=other_id) if other_id else None,
    )
    result = results.ask(member.study, comparing.DIFFERENCES, judge=shown.pk, other=other and other.pk)

    def context() -> Row:
        page = Paginator(result.value.get("pairs", []), PAGE_SIZE).get_page(request.GET.get("page"))
        rows = comparing.described(shown, list(page))
        return {"judge": shown, "other": other, "found": result.value, "page": page, "rows": rows}

    return live_page(request, member, "model_judges/differences.html", result, context)


@require_POST
@member_view()
def stop(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    get_object_or_404(member.study.judges, pk=judge_id).runs.update(stop_requested=True)
    return redirect("model-judge", member.study.slug, judge_id)


@require_POST
@member_view()
def change(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    """Remove a judge, or choose whether it assists the leaderboards."""
    shown = get_object_or_404(member.study.judges, pk=judge_id)
    if "assists" in request.POST:
        judging.choose_to_assist(shown, request.POST["assists"] == "yes", member.name)
    elif "remove" in request.POST:
        try:
            messages.success(request, judging.remove(shown, member.name))
            return redirect("judges", member.study.slug)
        except InputError as error:
            messages.error(request, str(error))
    return redirect("model-judge", member.study.slug, judge_id)


@require_POST
@member_view()
def judge_by_outcome(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        return redirect(
            "model-judge", member.study.slug, judging.start_by_outcome(member.study, member.name).pk
        )
    except InputError as error:
        messages.error(request, str(error))
        return redirect("judges", member.study.slug)


@member_view()
def export(request: HttpRequest, member: Member, judge_id: int) -> StreamingHttpResponse:
    shown = get_object_or_404(records.judges_of(member.study), pk=judge_id)
    lines = csv_lines(member.study, shown.judgments)
    return download(f"{member.study.slug}-verdicts-{shown.pk}.csv", (line.encode() for line in lines))


def _side_by_side(boards: list[Row], human: Result) -> list[tuple[Row, Row | None]]:
    """Each of the model's boards, with people's board of the same slice, on one scale."""
    own, people = list(map(Leaderboard.from_dict, boards)), human.overviews()
    systems = sorted(
        {*human.value.get("systems", []), *(row["system"] for board in own for row in board.ratings)}
    )
    paired = []
    for board in own:
        theirs = next((each for each in people if each.slice == board.slice), None)
        axis = Axis.around(board.ratings + (theirs.ratings if theirs else []), "rating", CENTRE)
        drawn = partial(tables.ratings_table, systems=systems, axis=axis)
        paired.append((drawn(board), drawn(theirs) if theirs else None))
    return paired


@member_view()
def generate(request: HttpRequest, member: Member) -> HttpResponse:
    return _estimate_then_start(
        request, member, ModelRun.Kind.GENERATE, GenerateForm, drafting.check_draft, drafting.estimate
    )


@member_view()
def guard(request: HttpRequest, member: Member) -> HttpResponse:
    return _estimate_then_start(
        request, member, ModelRun.Kind.GUARD, GuardForm, check_kind, guarding.estimate
    )


def _estimate_then_start(
    request: HttpRequest,
    member: Member,
    kind: str,
    form_class: type[CallingForm],
    check: Callable[[Study], Study],
    estimate_of: Callable[[Study, dict[str, Any]], Estimate],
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
            (each, bill_for(each.model, [each]), scored)
            for each, scored in zip(earlier, _scores(study, earlier), strict=True)
        ],
    )


@member_view()
def model_run(request: HttpRequest, member: Member, run_id: int) -> HttpResponse:
    shown = get_object_or_404(member.study.model_runs, pk=run_id, judge=None)
    if request.method == "POST":
        member.study.model_runs.filter(pk=run_id).update(stop_requested=True)
        return redirect("model-run", member.study.slug, run_id)
    job = None if shown.outcome else shown.job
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
        runs_ahead=runs.runs_ahead(job),
        cost=bill_for(shown.model, [shown]),
        warnings=warnings,
        **scored,
    )


def _scores(study: Study, listed: Sequence[ModelRun]) -> Iterator[dict[str, Any]]:
    """For each finished guard run, its `score` or why it is `unscored`. Any other run gets nothing."""
    scorer = None
    for each in listed:
        try:
            if each.predictions and not each.outcome["stopped"]:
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
