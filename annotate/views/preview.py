"""A researcher's preview of the annotator's pages."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate.models import Annotator
from annotate.questions import questions_for
from annotate.views.pages import consent_context, quiz_context, study_context, task_context
from studies.access import member_view
from studies.kinds import kind_of
from studies.models import Member
from studies.views.browsing import member_media_url


@member_view()
def way_in(request: HttpRequest, member: Member) -> HttpResponse:
    """The pages that come before the first task, from the templates that annotators get."""
    study = member.study
    is_quiz = bool(study.quiz) and "quiz" in request.GET
    context = quiz_context(study, Annotator()) if is_quiz else consent_context(study)
    context |= study_context(study) | {
        "frame": "annotate/base.html",
        "previewed": "annotate/quiz.html" if is_quiz else "recruiting/consent.html",
        "slug": study.slug,
    }
    return render(request, "annotate/preview_way_in.html", context)


@member_view()
def preview(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    pairs = study.pairs.filter(current=True, ready=True).order_by("rank", "pk")
    if (scenario := request.GET.get("scenario", "")).isdecimal():
        pairs = pairs.filter(scenario=int(scenario[:15]))
    total = pairs.count()
    if not total:
        messages.info(request, f"No {kind_of(study).item} is ready to preview yet.")
        return redirect("dashboard", study.slug)
    number = request.GET.get("pair", "")
    position = int(number[:9]) % total if number.isdecimal() else 0
    pair = pairs.select_related("scenario", "first", "second")[position]
    sides, question = list(dict.fromkeys((pair.first, pair.second))), questions_for(study)[0]
    media_urls = [member_media_url(study, candidate) for candidate in sides]
    context = task_context(study, pair.first, question.show(study, study.rubric, sides, media_urls, {}), {})
    context |= study_context(study) | {
        "frame": "annotate/base.html",
        "preview_slug": study.slug,
        "preview_pair": pair.pk,
        "next_pair": position + 1,
        "judged": 0,
    }
    return render(request, question.template, context)
