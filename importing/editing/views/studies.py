"""Renaming and deleting a study, which are for its owners."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from importing.editing import setup_file, studies
from importing.editing.forms import DeleteForm, RenameForm
from importing.editing.presets import PRESETS
from importing.editing.views.shared import tell
from sidewise.errors import InputError
from studies.access import member_view, study_page
from studies.models import Member, Role, Study

_JUST_DELETED = "deleted_study"


@member_view(read=Role.OWNER, write=Role.OWNER)
def rename(request: HttpRequest, member: Member) -> HttpResponse:
    study = member.study
    form = RenameForm(request.POST or None, initial={"name": study.name})
    if form.is_valid():
        try:
            tell(request, studies.rename_study(study, form.cleaned_data["name"], member.name))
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
            tell(request, studies.delete_study(study, member.name, accepted=losses))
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
