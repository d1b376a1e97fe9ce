"""The pages for editing, withdrawing and undoing, and for renaming or deleting a study."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from importing.editing import candidates, scenarios, setup_file, studies, withdrawing
from importing.editing.common import Notice, show_notice
from importing.editing.forms import CandidateForm, DeleteForm, RenameForm, ScenarioForm, SystemForm
from importing.editing.scenarios import tag_scenarios
from importing.editing.setup_file import PRESETS
from importing.editing.systems import edit_system, set_anchor
from importing.models import Import
from importing.undoing import UndoPlan, undo
from ratings.systems import details, system_names
from sidewise.errors import InputError
from sidewise.formats.cells import parse_tags, quote
from studies.access import member_view, study_page
from studies.models import Member, Role, Study

PAGE_SIZE = 50

_JUST_DELETED = "deleted_study"


@member_view(read=Role.EDITOR)
def edit_scenario(request: HttpRequest, member: Member, scenario_id: int) -> HttpResponse:
    scenario = get_object_or_404(member.study.scenarios, pk=scenario_id)
    form = ScenarioForm(request.POST or None, scenario)
    if form.is_valid():
        try:
            show_notice(request, scenarios.edit_scenario(scenario, member.name, **form.edits()))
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
            show_notice(request, notice)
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
    """Withdraw or reinstate. The button says which way, so a second click does not turn it back."""
    try:
        show_notice(
            request,
            withdrawing.set_withdrawn(member.study, "reinstate" not in request.POST, member.name, **chosen),
        )
    except InputError as error:
        messages.error(request, str(error))


@member_view()
def systems(request: HttpRequest, member: Member) -> HttpResponse:
    study, sent = member.study, request.POST
    name = sent.get("system", "")
    bound = SystemForm(sent, name, details(study, [name])[name]) if name else None
    if request.method == "POST":
        try:
            if bound is None:
                show_notice(request, set_anchor(study, sent.get("anchor", study.anchor).strip(), member.name))
            elif bound.is_valid():
                retired = {"yes": True, "no": False}.get(sent.get("retired", ""))
                show_notice(request, edit_system(study, name, member.name, retired=retired, **bound.edits()))
            else:
                raise InputError(f"Nothing was saved. See the form for {quote(name)}.")
            return redirect(request.get_full_path())
        except InputError as error:
            messages.error(request, str(error))
    page = Paginator(sorted(system_names(study)), PAGE_SIZE).get_page(request.GET.get("page"))
    forms = {
        each: bound if each == name else SystemForm(None, each, stored)
        for each, stored in details(study, page).items()
    }
    return study_page(request, member, "importing/editing/systems.html", page=page, systems=forms.items())


@require_POST
@member_view()
def tag_many(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    ticked = [int(each[:15]) for each in request.POST.getlist("scenario") if each.isdecimal()]
    tags = parse_tags(request.POST.get("tags", ""))
    add, remove = ((), tags) if "remove" in request.POST else (tags, ())
    try:
        if not (ticked and tags):
            raise InputError("Tick some scenarios, and name a tag.")
        show_notice(
            request,
            tag_scenarios(study, list(study.scenarios.filter(pk__in=ticked)), member.name, add, remove),
        )
    except InputError as error:
        messages.error(request, str(error))
    return redirect("scenarios", study.slug)


@member_view(read=Role.OWNER, write=Role.OWNER)
def rename(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = RenameForm(request.POST or None, initial={"name": study.name})
    if form.is_valid():
        try:
            show_notice(request, studies.rename_study(study, form.cleaned_data["name"], member.name))
            return redirect("settings", study.slug)
        except InputError as error:
            form.add_error("name", str(error))
    return study_page(request, member, "importing/editing/rename.html", form=form)


def delete(request: HttpRequest, slug: str) -> HttpResponseBase:
    # A second click finds no study, and would otherwise end on "not found".
    if request.session.get(_JUST_DELETED) == slug and not Study.objects.filter(slug=slug).exists():
        messages.info(request, "That study has been deleted.")
        return redirect("studies")
    return _delete(request, slug)


@member_view(read=Role.OWNER, write=Role.OWNER)
def _delete(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    losses = studies.losses(study)
    form = DeleteForm(request.POST or None, study, losses)
    if form.is_valid():
        try:
            show_notice(request, studies.delete_study(study, member.name, accepted=losses))
            request.session[_JUST_DELETED] = study.slug
            return redirect("studies")
        except InputError as error:
            messages.error(request, str(error))
            return redirect("delete-study", study.slug)
    return study_page(
        request,
        member,
        "importing/editing/delete.html",
        form=form,
        losses=losses,
        obstacles=studies.obstacles(study),
    )


@require_POST
@member_view()
def apply_preset(request: HttpRequest, member: Member) -> HttpResponse:
    try:
        if (name := request.POST.get("preset", "")) not in PRESETS:
            raise InputError("There is no such rubric.")
        setup_file.apply_preset(member.study, name, member.name)
        warning = "a" if member.study.content_warning else "no"
        messages.success(
            request,
            f"The rubric is now “{PRESETS[name][0]}”, with {warning} warning about content. "
            "To go back, see “Earlier versions” below.",
        )
    except InputError as error:
        messages.error(request, str(error))
    return redirect("rubric", member.study.slug)


@require_POST
@member_view()
def restore_rubric(request: HttpRequest, member: Member, version: int) -> HttpResponse:
    try:
        setup_file.restore_rubric(member.study, version, member.name)
        messages.success(request, f"The rubric is again as it was in version {version}.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect("rubric", member.study.slug)


@member_view(read=Role.EDITOR)
def undo_import(request: HttpRequest, member: Member, import_id: int) -> HttpResponse:
    study = member.study
    record = get_object_or_404(study.imports, pk=import_id)
    try:
        if request.method != "POST":
            return study_page(
                request, member, "importing/editing/undo.html", record=record, plan=UndoPlan(record)
            )
        plan, news = undo(record, member.name)
        show_notice(request, Notice(news, notes=plan.notes))
        return redirect("imports", study.slug)
    except InputError as error:
        obstacle = str(error)
    if study.imports.filter(pk=import_id, status=Import.Status.UNDONE).exists():  # as after a double click
        messages.info(request, obstacle)
        return redirect("imports", study.slug)
    withdrawn: list[bool] = []
    with suppress(InputError):
        withdrawn = [each.withdrawn for each in withdrawing.candidates_of(record)]
    return study_page(
        request,
        member,
        "importing/editing/undo.html",
        record=record,
        obstacle=obstacle,
        standing=withdrawn.count(False),
        withdrawn=withdrawn.count(True),
    )
