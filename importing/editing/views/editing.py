"""Editing, withdrawing and reinstating a scenario or a candidate."""

from __future__ import annotations

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from importing.editing import candidates, scenarios, withdrawing
from importing.editing.forms import CandidateForm, ScenarioForm
from importing.editing.views.shared import tell
from sidewise.errors import InputError
from studies.access import member_view, study_page
from studies.models import Member, Role


@member_view(read=Role.EDITOR)
def edit_scenario(request: HttpRequest, member: Member, scenario_id: int) -> HttpResponse:
    scenario = get_object_or_404(member.study.scenarios, pk=scenario_id)
    form = ScenarioForm(request.POST or None, scenario)
    if form.is_valid():
        try:
            tell(request, scenarios.edit_scenario(scenario, member.name, **form.edits()))
            return redirect("scenario", member.study.slug, scenario.pk)
        except InputError as error:
            form.add_error(None, str(error))
    return study_page(request, member, "importing/editing/edit_scenario.html", scenario=scenario, form=form)


@member_view(read=Role.EDITOR)
def edit_candidate(request: HttpRequest, member: Member, candidate_id: int) -> HttpResponse:
    candidate = get_object_or_404(member.study.candidates, pk=candidate_id)
    later = candidates.next_version(candidate) if request.POST else None
    if later and CandidateForm(request.POST, later).changed_data == ["shown"]:  # as after a double click
        messages.info(request, f"That is saved, as version {later.version}.")
        return redirect("candidate", member.study.slug, later.pk)
    form = CandidateForm(request.POST or None, candidate)
    if form.is_valid():
        try:
            edited, notice = candidates.edit_candidate(candidate, member.name, **form.edits())
            tell(request, notice)
            return redirect("candidate", member.study.slug, edited.pk)
        except InputError as error:
            form.add_error(None, str(error))
    return study_page(
        request,
        member,
        "importing/editing/edit_candidate.html",
        candidate=candidate,
        form=form,
        is_seen=candidates.is_seen(candidate),
        why_fixed=candidates.why_fixed(candidate),
    )


@require_POST
@member_view()
def withdraw_scenario(request: HttpRequest, member: Member, scenario_id: int) -> HttpResponse:
    _set_withdrawn(request, member, scenarios=[get_object_or_404(member.study.scenarios, pk=scenario_id)])
    return redirect("scenario", member.study.slug, scenario_id)


@require_POST
@member_view()
def withdraw_candidate(request: HttpRequest, member: Member, candidate_id: int) -> HttpResponse:
    _set_withdrawn(request, member, candidates=[get_object_or_404(member.study.candidates, pk=candidate_id)])
    return redirect("candidate", member.study.slug, candidate_id)


@require_POST
@member_view()
def withdraw_import(request: HttpRequest, member: Member, import_id: int) -> HttpResponse:
    record = get_object_or_404(member.study.imports, pk=import_id)
    try:
        _set_withdrawn(request, member, candidates=withdrawing.candidates_of(record))
    except InputError as error:
        messages.error(request, str(error))
    return redirect("undo-import", member.study.slug, import_id)


def _set_withdrawn(request: HttpRequest, member: Member, **chosen: Any) -> None:
    """The button says which way, so a second click does not turn it back."""
    try:
        tell(
            request,
            withdrawing.set_withdrawn(member.study, "reinstate" not in request.POST, member.name, **chosen),
        )
    except InputError as error:
        messages.error(request, str(error))
