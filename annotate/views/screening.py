"""A researcher's pages for the quiz and the checks, and their preview of the annotator's pages."""

from __future__ import annotations

from copy import copy
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotate import quiz
from annotate.models import Annotator
from annotate.questions import questions_for
from annotate.quiz import parse_quiz
from annotate.views.pages import consent_context, quiz_context, study_context, task_context
from studies import lifecycle, prose
from studies.access import member_view, study_page
from studies.forms import Merging, refusal_as_field_error
from studies.kinds import kind_of
from studies.models import Member, Study
from studies.views.browsing import member_media_url


class OnboardingForm(Merging, forms.ModelForm):
    class Meta:
        model = Study
        fields = [
            "quiz",
            "quiz_pass_percent",
            "quiz_attempts",
            "gold_per_annotator",
            "attention_checks",
            "repeats",
        ]
        widgets = {"quiz": forms.Textarea({"rows": 12, "class": "source"})}
        labels = {
            "quiz": "Questions",
            "quiz_pass_percent": "Pass mark (%)",
            "quiz_attempts": "Attempts",
            "gold_per_annotator": "Gold pairs for each annotator",
            "attention_checks": "Attention checks for each annotator",
            "repeats": "Repeats for each annotator",
        }
        help_texts = {
            "quiz": "Leave empty for no quiz. Write a question in Markdown, then its choices, one to a line: "
            "[ ] for a wrong one and [x] for the right one.",
            "gold_per_annotator": "At most as many as you have set aside below.",
            "attention_checks": "An ordinary pair whose situation ends by saying which side to choose.",
            "repeats": "A pair that they have judged, again, with the sides swapped.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        kind_of(self.instance).adapt(self)

    def clean_quiz(self) -> str:
        text: str = self.cleaned_data["quiz"]
        with refusal_as_field_error():
            parse_quiz(text)
        return text


@member_view()
def screening(request: HttpRequest, member: Member) -> HttpResponse:
    """The page on which a researcher sets up the quiz and the checks."""
    study = member.study
    sent, wants_example = request.POST.copy(), "example" in request.POST
    if wants_example:
        sent["quiz"] = f"{sent.get('quiz', '')}\n\n{quiz.programming_quiz()}".strip()
    form = OnboardingForm(sent or None, instance=copy(study))
    if form.is_valid() and not wants_example:
        lifecycle.configure(study, actor=member.name, **form.changes())
        messages.success(request, "The quiz and the checks are saved.")
        return redirect("screening", study.slug)
    known = study.known_pairs.select_related("pair__scenario", "pair__first__system", "pair__second__system")
    return study_page(
        request,
        member,
        "annotate/screening.html",
        form=form,
        is_unsaved=wants_example,
        naming=prose.naming_warning(study, study.quiz),
        known_pairs=known.order_by("-purpose", "pk"),
    )


@member_view()
def way_in(request: HttpRequest, member: Member) -> HttpResponse:
    """Preview the consent page and the quiz."""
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
