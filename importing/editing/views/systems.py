"""A study's systems, and the tags of many scenarios at once."""

from __future__ import annotations

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from importing.editing.forms import SystemForm
from importing.editing.scenarios import tag_scenarios
from importing.editing.systems import edit_system, set_anchor
from importing.editing.views.shared import tell
from ratings.systems import details, system_names
from sidewise.errors import InputError
from sidewise.formats.cells import parse_tags, quote
from studies.access import member_view, study_page
from studies.models import Member

PAGE_SIZE = 50


@member_view()
def systems(request: HttpRequest, member: Member) -> HttpResponse:
    study, sent = member.study, request.POST
    name = sent.get("system", "")
    bound = SystemForm(sent, name, details(study, [name])[name]) if name else None
    if request.method == "POST":
        try:
            if bound is None:
                tell(request, set_anchor(study, sent.get("anchor", study.anchor).strip(), member.name))
            elif bound.is_valid():
                retired = {"yes": True, "no": False}.get(sent.get("retired", ""))
                tell(request, edit_system(study, name, member.name, retired=retired, **bound.edits()))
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
        tell(
            request,
            tag_scenarios(study, list(study.scenarios.filter(pk__in=ticked)), member.name, add, remove),
        )
    except InputError as error:
        messages.error(request, str(error))
    return redirect("scenarios", study.slug)
