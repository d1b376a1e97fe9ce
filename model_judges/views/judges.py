"""A study's model judges, and a page that sets each one beside people."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from annotate.export import csv_lines
from model_judges import differences, inputs, judging, outcomes, records, report
from model_judges.forms import BudgetForm, JudgeForm
from model_judges.models import Judge
from ratings import results, tables
from ratings.models import Result
from ratings.tables import Axis, plot
from ratings.views.dashboard import live_page
from sidewise.errors import InputError
from sidewise.stats.scale import CENTRE
from studies.access import member_view, study_page
from studies.models import Job, Member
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
            started = judging.start(form.setup(), actor=member.name, **limits)
            return redirect("model-judge", study.slug, started.pk)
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
        with_outcomes=outcomes.decidable_pairs(study).count(),
        judges=[(each, records.standing(each)) for each in records.judges_of(study).order_by("-pk")],
    )


@member_view()
def judge(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    shown = get_object_or_404(records.judges_of(member.study), pk=judge_id)
    result = results.ask(member.study, report.KIND, judge=shown.pk)
    human = results.ask(member.study, results.BOARDS)
    standing = records.standing(shown)
    job = judging.jobs_of(shown).exclude(status=Job.Status.DONE).first()
    ahead = judging.runs_ahead(job)

    def context() -> Row:
        others = records.judges_of(member.study).exclude(pk=shown.pk).order_by("-pk")
        return {
            "judge": shown,
            "standing": standing,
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
        shown.stop_requested,
        shown.assists,
        ahead,
        job and (job.status, job.done),
    )
    return live_page(request, member, "model_judges/judge.html", result, context, *state)


@member_view()
def resume(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    shown = get_object_or_404(member.study.judges, pk=judge_id, kind=Judge.Kind.RUBRIC)
    form, refusal = None, ""
    try:
        form = BudgetForm(request.POST if request.method == "POST" else None, initial=shown.limits)
        if form.is_valid():
            judging.go_on(shown, actor=member.name, **form.cleaned_data)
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
    result = results.ask(member.study, differences.KIND, judge=shown.pk, other=other and other.pk)

    def context() -> Row:
        page = Paginator(result.value.get("pairs", []), PAGE_SIZE).get_page(request.GET.get("page"))
        rows = differences.described(shown, list(page))
        return {"judge": shown, "other": other, "found": result.value, "page": page, "rows": rows}

    return live_page(request, member, "model_judges/differences.html", result, context)


@require_POST
@member_view()
def stop(request: HttpRequest, member: Member, judge_id: int) -> HttpResponse:
    judging.stop(get_object_or_404(member.study.judges, pk=judge_id))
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
        return redirect("model-judge", member.study.slug, outcomes.start(member.study, member.name).pk)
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
    headlines = list(human.leaderboards.values_list("headline", flat=True))
    systems = sorted(
        {*human.value.get("systems", []), *(row["system"] for board in boards for row in board["ratings"])}
    )

    def drawn(board: Row, axis: Axis) -> Row:
        on_axis = plot(board["ratings"], "rating", systems=systems, axis=axis)
        return tables.ratings_table(board, systems) | {"plot": on_axis}

    paired = []
    for board in boards:
        theirs = next((each for each in headlines if each["slice"] == board["slice"]), None)
        axis = Axis.around(board["ratings"] + (theirs["ratings"] if theirs else []), "rating", CENTRE)
        paired.append((drawn(board, axis), theirs and drawn(theirs, axis)))
    return paired
