"""The pages for editing, withdrawing and undoing, and for renaming or deleting a study."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from importing.editing import candidates, scenarios, setup_file, studies, withdrawing
from importing.editing.common import Notice, show_notice
from importing.editing.forms import CandidateForm, DeleteForm, RenameForm, ScenarioForm, SystemForm
from importing.editing.setup_file import PRESETS
from importing.editing.systems import edit_system, set_anchor
from importing.models import Import
from importing.undoing import UndoPlan, undo
from ratings.systems import details, system_names
from sidewise.errors import InputError
from sidewise.formats.cells import parse_tags, quote
from studies.access import View, member_view, study_page
from studies.models import Member, Role

PAGE_SIZE = 50


def edit_action(page: str) -> Callable[[Callable[..., Notice]], View]:
    """Make a view that applies an editor's change, says how it went, and redirects to `page`."""

    def decorate(change: Callable[..., Notice]) -> View:
        @require_POST
        @member_view()
        @wraps(change)
        def view(request: HttpRequest, member: Member, **arguments: int) -> HttpResponse:
            try:
                show_notice(request, change(request, member, **arguments))
            except InputError as error:
                messages.error(request, str(error))
            ids = [value for name, value in arguments.items() if name.endswith("_id")]
            return redirect(page, member.study.slug, *ids)

        return view

    return decorate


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


@edit_action("scenario")
def withdraw_scenario(request: HttpRequest, member: Member, scenario_id: int) -> Notice:
    scenario = get_object_or_404(member.study.scenarios, pk=scenario_id)
    return _set_withdrawn(request, member, scenarios=[scenario])


@edit_action("candidate")
def withdraw_candidate(request: HttpRequest, member: Member, candidate_id: int) -> Notice:
    candidate = get_object_or_404(member.study.candidates, pk=candidate_id)
    return _set_withdrawn(request, member, candidates=[candidate])


@edit_action("undo-import")
def withdraw_import(request: HttpRequest, member: Member, import_id: int) -> Notice:
    record = get_object_or_404(member.study.imports, pk=import_id)
    return _set_withdrawn(request, member, candidates=withdrawing.candidates_of(record))


def _set_withdrawn(request: HttpRequest, member: Member, **chosen: Any) -> Notice:
    """Withdraw or reinstate. The button says which way, so a second click does not turn it back."""
    return withdrawing.set_withdrawn(member.study, "reinstate" not in request.POST, member.name, **chosen)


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


@edit_action("scenarios")
def tag_many(request: HttpRequest, member: Member) -> Notice:
    study = member.study
    ticked = [int(each[:15]) for each in request.POST.getlist("scenario") if each.isdecimal()]
    tags = parse_tags(request.POST.get("tags", ""))
    add, remove = ((), tags) if "remove" in request.POST else (tags, ())
    if not (ticked and tags):
        raise InputError("Tick some scenarios, and name a tag.")
    chosen = list(study.scenarios.filter(pk__in=ticked))
    return scenarios.tag_scenarios(study, chosen, member.name, add, remove)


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


@member_view(read=Role.OWNER, write=Role.OWNER)
def delete(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    losses = studies.losses(study)
    form = DeleteForm(request.POST or None, study, losses)
    if form.is_valid():
        try:
            show_notice(request, studies.delete_study(study, member.name, accepted=losses))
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


@edit_action("rubric")
def apply_preset(request: HttpRequest, member: Member) -> Notice:
    if (name := request.POST.get("preset", "")) not in PRESETS:
        raise InputError("There is no such rubric.")
    setup_file.apply_preset(member.study, name, member.name)
    warning = "a" if member.study.content_warning else "no"
    news = f"The rubric is now “{PRESETS[name][0]}”, with {warning} warning about content."
    return Notice(news, notes=["To go back, see “Earlier versions” below."])


@edit_action("rubric")
def restore_rubric(request: HttpRequest, member: Member, version: int) -> Notice:
    setup_file.restore_rubric(member.study, version, member.name)
    return Notice(f"The rubric is again as it was in version {version}.")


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
