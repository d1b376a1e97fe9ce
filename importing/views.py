"""Importing in the browser."""

from __future__ import annotations

from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect

from importing import uploads
from importing.batches import MAX_JUDGE_NAME
from importing.report import report_sections
from sidewise.errors import InputError
from sidewise.formats.judgments.columns import parse_column_options
from sidewise.formats.judgments.winners import parse_winner_values
from sidewise.formats.limits import MAX_MAPPING_CHARACTERS, MAX_STEP_LIMIT
from sidewise.formats.records import ReadOptions
from studies.access import member_view, study_page
from studies.forms import refusal_as_field_error
from studies.kinds import kind_of
from studies.models import Member, Study


class ImportOptionsForm(forms.Form):
    system = forms.CharField(
        required=False,
        empty_value=None,
        max_length=200,
        help_text="The name of the system that made these, if the files do not say.",
    )
    step_limit = forms.IntegerField(required=False, min_value=1, max_value=MAX_STEP_LIMIT)
    columns = forms.CharField(
        label="Column names",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="For a table with other headers, one to a line: plan=answer or system_a=condition_A",
    )
    mapping = forms.CharField(
        required=False,
        max_length=MAX_MAPPING_CHARACTERS,
        widget=forms.Textarea({"rows": 4, "spellcheck": "false", "class": "source"}),
        help_text="For a format that Sidewise does not know: YAML that says where each part of a run is.",
    )
    winner_values = forms.CharField(
        required=False,
        help_text="What the file writes for A, for B and perhaps for a tie, with commas between. "
        "Join several labels for one outcome with |, as in 1a|2a,1b|2b",
    )
    model_judge = forms.CharField(
        required=False,
        empty_value=None,
        max_length=MAX_JUDGE_NAME,
        help_text="If a model gave these verdicts, its name. They are then kept apart from people’s.",
    )
    skip_bad_files = forms.BooleanField(
        required=False, help_text="Go on without the files that cannot be read."
    )

    def __init__(self, study: Study, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        kind_of(study).adapt(self)

    def clean_columns(self) -> dict[str, str]:
        with refusal_as_field_error():
            return parse_column_options(
                [line for line in self.cleaned_data["columns"].splitlines() if line.strip()]
            )

    def clean_winner_values(self) -> tuple[str, ...] | None:
        text = self.cleaned_data["winner_values"]
        with refusal_as_field_error():
            return parse_winner_values(text) if text else None

    @staticmethod
    def initial_from(options: dict[str, Any]) -> dict[str, Any]:
        columns = "\n".join(f"{ours}={theirs}" for ours, theirs in options["columns"].items())
        return {**options, "columns": columns, "winner_values": ",".join(options["winner_values"] or ())}


@member_view()
def imports(request: HttpRequest, member: Member) -> HttpResponse:
    """The page that lists a study's imports, and takes an upload."""
    study = member.study
    form = ImportOptionsForm(study, request.POST if request.method == "POST" else None)
    if form.is_valid():
        files, options = request.FILES.getlist("files"), ReadOptions(**form.cleaned_data)
        try:
            return redirect("import", study.slug, uploads.receive(study, files, options, member.name).pk)
        except InputError as error:
            form.add_error(None, str(error))
    return study_page(
        request,
        member,
        "importing/imports.html",
        form=form,
        imports=study.imports.order_by("-pk")[:50],
        max_megabytes=settings.SIDEWISE_MAX_UPLOAD_MB,
    )


@member_view()
def one_import(request: HttpRequest, member: Member, import_id: int) -> HttpResponse:
    record = get_object_or_404(member.study.imports, pk=import_id)
    undecided = record.status in uploads.UNDECIDED
    form = None
    if undecided:
        initial = ImportOptionsForm.initial_from(record.options)
        form = ImportOptionsForm(
            member.study, request.POST if "again" in request.POST else None, initial=initial
        )
        if "cancel" in request.POST:
            uploads.cancel(record)
            return redirect("imports", member.study.slug)
        if "confirm" in request.POST:
            uploads.confirm(record)
        elif form.is_valid():
            uploads.preview(record, ReadOptions(**form.cleaned_data))
    if request.method == "POST" and not (form and form.errors):
        return redirect("import", member.study.slug, record.pk)
    has_mapping = undecided and bool(record.options.get("mapping") or request.POST.get("mapping"))
    if has_mapping and "unmapped" in request.GET:  # a mapping was proposed while the page waited
        return HttpResponse(headers={"HX-Refresh": "true"})
    return study_page(
        request,
        member,
        "importing/import.html",
        record=record,
        job=uploads.job_of(record),
        form=form,
        sections=report_sections(record.report | {"example": []})
        if record.report and not record.error
        else [],
        example="\n".join(record.report.get("example", [])),
        has_mapping=has_mapping,
    )
