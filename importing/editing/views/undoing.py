"""The page that says what undoing an import would take back, and does it."""

from __future__ import annotations

from contextlib import suppress

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from annotate.models import Import
from importing.editing import withdrawing
from importing.editing.notice import Notice
from importing.editing.undoing.plan import UndoPlan
from importing.editing.undoing.undo import undo
from importing.editing.views.shared import tell
from sidewise.errors import InputError
from studies.access import member_view, study_page
from studies.models import Member, Role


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
        tell(request, Notice(news, notes=plan.notes))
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
