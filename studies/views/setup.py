"""Making a study, deciding what it asks, and its log."""

from __future__ import annotations

from copy import copy
from typing import cast

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from sidewise.errors import InputError
from studies import blinding, dealing, jobs, lifecycle, media, prose, rubrics
from studies.access import member_view, study_page
from studies.forms import InstructionsForm, NewStudyForm, SettingsForm
from studies.models import Job, Member


@login_required
def studies(request: HttpRequest) -> HttpResponse:
    user = cast(User, request.user)
    form = NewStudyForm(request.POST or None)
    if form.is_valid():
        try:
            return redirect("imports", lifecycle.create_study(owner=user, **form.cleaned_data).slug)
        except InputError as error:
            form.add_error("name", str(error))
    memberships = Member.objects.filter(user=user).select_related("study").order_by("-study__created_at")
    return render(request, "studies/list.html", {"memberships": memberships, "form": form})


@member_view()
def settings(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = SettingsForm(request.POST or None, instance=copy(study))
    if form.is_valid():
        try:
            lifecycle.configure(study, actor=member.name, **form.changes())
        except InputError as error:
            form.add_error(None, str(error))
        else:
            names, shown = form.cleaned_data["names"], form.cleaned_data["names_shown"]
            blinding.set_masked_names(study, names, shown, member.name)
            messages.success(request, "The settings are saved.")
            return redirect("settings", study.slug)
    workload = dealing.workload(study)._asdict() | {"pairs": dealing.count_pairs(study)}
    return study_page(request, member, "studies/settings.html", form=form, workload=workload)


@member_view()
def instructions(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    initial = {
        "instructions": study.instructions,
        "consent": study.consent.text,
        "content_warning": study.content_warning,
    }
    form = InstructionsForm(request.POST or None, initial=initial)
    if form.is_valid():
        changes = form.changes()
        if consent := changes.pop("consent", ""):
            rubrics.revise_consent(study, consent, member.name)
        lifecycle.configure(study, actor=member.name, **changes)
        messages.success(request, "The instructions and consent text are saved.")
        return redirect("instructions", study.slug)
    naming = prose.naming_warning(study, *initial.values())
    return study_page(request, member, "studies/instructions.html", form=form, naming=naming)


@require_POST
@member_view()
def retry_jobs(request: HttpRequest, member: Member) -> HttpResponse:
    jobs.retry_failed(member.study)
    return redirect("dashboard", member.study.slug)


@require_POST
@member_view()
def drop_broken_media(request: HttpRequest, member: Member) -> HttpResponse:
    media.go_on_without_broken(member.study)
    messages.success(request, "Those runs are now served without their broken files.")
    return redirect("dashboard", member.study.slug)


@member_view()
def activity(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    latest = study.jobs.order_by("-pk")
    return study_page(
        request,
        member,
        "studies/activity.html",
        page=Paginator(study.events.order_by("-pk"), 50).get_page(request.GET.get("page")),
        unfinished=latest.exclude(status=Job.Status.DONE)[:50],
        finished=latest.filter(status=Job.Status.DONE)[:10],
    )
