"""Looking through a study's scenarios and candidates."""

from __future__ import annotations

from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404
from django.urls import reverse

from sidewise.display.prepare import prepare_text
from studies.access import member_view, study_page
from studies.models import Candidate, Member, Study
from studies.responses import media_response, text_response
from studies.viewer import toolbar_context, viewer_sides

PAGE_SIZE = 50


def member_media_url(study: Study, candidate: Candidate) -> str:
    return reverse("candidate", args=[study.slug, candidate.pk]) + "media/"


@member_view()
def scenarios(request: HttpRequest, member: Member) -> HttpResponse:
    search = request.GET.get("q", "").replace("\x00", "").strip()
    found = member.study.scenarios.order_by("pk")
    if search:
        found = found.filter(
            Q(name__icontains=search) | Q(prompt__icontains=search) | Q(harm_category__icontains=search)
        )
    standing = Q(candidates__current=True, candidates__withdrawn=False)
    counted = found.annotate(candidate_count=Count("candidates", filter=standing))
    page = Paginator(counted, PAGE_SIZE).get_page(request.GET.get("page"))
    return study_page(request, member, "studies/scenarios.html", page=page, search=search)


@member_view()
def scenario(request: HttpRequest, member: Member, scenario_id: int) -> HttpResponse:
    found = get_object_or_404(member.study.scenarios, pk=scenario_id)
    candidates = found.candidates.select_related("system").order_by("step_limit", "system__name", "pk")
    return study_page(
        request,
        member,
        "studies/scenario.html",
        scenario=found,
        prompt=prepare_text(found.prompt),
        candidates=candidates,
        votes=member.study.judgments.counted()
        .filter(scenario=found.name)
        .select_related("annotator")
        .order_by("pk")[:PAGE_SIZE],
    )


@member_view()
def candidate(request: HttpRequest, member: Member, candidate_id: int) -> HttpResponse:
    study = member.study
    found = get_object_or_404(study.candidates.select_related("system", "scenario"), pk=candidate_id)
    result_first = study.result_first and study.kind != study.Kind.STEPS
    [side] = viewer_sides(study, found.scenario, [found], [member_media_url(study, found)], result_first)
    return study_page(
        request, member, "studies/candidate.html", candidate=found, side=side, **toolbar_context([side])
    )


@member_view()
def candidate_media(
    request: HttpRequest, member: Member, candidate_id: int, index: int, variant: str
) -> HttpResponseBase:
    media_ids = member.study.candidates.filter(pk=candidate_id).values_list("content__media_ids", flat=True)
    return media_response(request, media_ids.first() or [], index, variant)


@member_view()
def candidate_text(
    request: HttpRequest, member: Member, candidate_id: int, edition: str, index: int | None = None
) -> HttpResponse:
    found = get_object_or_404(member.study.candidates.select_related("scenario"), pk=candidate_id)
    return text_response(request, member.study, found.scenario.prompt, found.content_id, edition, index)
