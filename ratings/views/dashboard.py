"""A study's front page with its leaderboards, and the polling by which result pages refresh themselves."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from annotate.recruiting.channels import join_path
from ratings import results, tables
from ratings.boards import INTERIM
from ratings.looks import is_interim
from ratings.models import Result
from ratings.progress import last_held, measure_progress, short_of_budget, skips_by_system
from sidewise.reports.grid import Grid, category_label, limit_label
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.planner import set_saving
from sidewise.stats.scale import MAX_SET_SIZE
from studies import audit, dealing, jobs, lifecycle, media
from studies.access import study_page
from studies.addresses import is_local, site_address
from studies.models import Job, Member, Study

MOST_LISTED = 20

RESAMPLE_LABELS = [
    ("", "Scenarios and annotators"),
    ("scenario", "Scenarios"),
    ("annotator", "Annotators"),
    ("judgment", "Single judgments (often too narrow)"),
]


def live_page(
    request: HttpRequest,
    member: Member,
    template: str,
    result: Result,
    context: Callable[[], dict[str, Any]],
    *state: object,
) -> HttpResponse:
    """Render a page that polls for its result, or answer 204 if nothing on it has changed.

    `state` is whatever the page shows besides `result`.
    """
    stale, failure = results.is_stale(result), results.failure_of(result)
    described = repr([result.computed_at, stale, failure, member.study.status, *state])
    version = hashlib.sha256(described.encode()).hexdigest()[:16]
    if request.headers.get("X-Shown-Version") == version:
        return HttpResponse(status=204)
    return study_page(
        request, member, template, version=version, result=result, stale=stale, failure=failure, **context()
    )


def dashboard_page(
    request: HttpRequest,
    member: Member,
    template: str,
    result: Result,
    is_published: bool,
    findings: Callable[[], dict[str, Any]],
) -> HttpResponse:
    """Render a dashboard: the study's progress and its jobs, around the `findings` of its kind."""
    study = member.study
    progress = measure_progress(study)
    news = study.jobs.filter(status__in=[*jobs.UNFINISHED, Job.Status.FAILED]).exclude(kind=results.JOB)
    work = list(news.order_by("pk")[:MOST_LISTED])
    broken = list(media.broken_media(study)[:MOST_LISTED])
    held = last_held(study) if progress.left else None

    def context() -> dict[str, Any]:
        return {
            "progress": progress,
            "held": held,
            "jobs": work,
            "broken": broken,
            "earlier_readings": []
            if study.status == study.Status.CLOSED
            else lifecycle.warnings_about_readers(study),
            "redactions": audit.recent_redactions(study) if member.can_edit else [],
            "join_url": site_address(request) + join_path(study),
            "is_local": is_local(site_address(request)),
            "is_published": is_published,
            "short_of_budget": short_of_budget(study),
            "has_candidates": study.candidates.exists(),
            "has_withdrawn": not progress.pairs and dealing.has_withdrawn(study),
            "interim": INTERIM if is_interim(study) else "",
            "look_note": result.value.get("note"),
            **findings(),
        }

    shown = [(job.pk, job.status, job.done) for job in work]
    return live_page(request, member, template, result, context, progress, shown, len(broken), held)


class FilterForm(forms.Form):
    tag = forms.ChoiceField(required=False)
    channel = forms.ChoiceField(required=False)
    scaffold = forms.ChoiceField(required=False)
    model = forms.ChoiceField(required=False)
    resample = forms.ChoiceField(label="Intervals resample", required=False, choices=RESAMPLE_LABELS)
    systems = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="Tick none for all."
    )

    def __init__(self, data: Any, known: dict[str, Any]) -> None:
        super().__init__(data)
        for name in ("tag", "channel", "scaffold", "model", "systems"):
            blank = [] if name == "systems" else [("", "Any")]
            values = known.get(name.removesuffix("s") + "s", [])
            self.fields[name].choices = blank + [(each, each) for each in values]  # type: ignore[attr-defined]
        for name in ("scaffold", "model"):
            if not known.get(f"{name}s"):
                del self.fields[name]

    def options(self) -> dict[str, Any]:
        """What can be used. The form's errors say what could not."""
        self.is_valid()
        chosen = {name: value for name, value in self.cleaned_data.items() if value}
        return chosen | ({"systems": sorted(set(chosen["systems"]))} if "systems" in chosen else {})


def leaderboards_page(request: HttpRequest, member: Member, is_published: bool) -> HttpResponse:
    study = member.study
    standard = results.ask(study, results.BOARDS)
    filters = FilterForm(request.GET, standard.value)
    result = results.ask(study, results.BOARDS, **filters.options()) if filters.options() else standard

    def findings() -> dict[str, Any]:
        return {
            "counts": standard.value,
            "filters": filters,
            "filtered": result is not standard,
            "skips": skips_by_system(study, standard.value.get("times_judged", [])),
            "sets": _what_sets_would_save(study),
            "download_query": urlencode(_row_filters(filters.options()), doseq=True),
            **_boards(request, result, standard.value, _row_filters(filters.options())),
        }

    return dashboard_page(request, member, "ratings/dashboard.html", result, is_published, findings)


def _what_sets_would_save(study: Study) -> dict[str, float] | None:
    if study.set_size > 2 or study.baseline or study.status == Study.Status.CLOSED:
        return None
    size = min(study.systems.filter(retired=False).count(), MAX_SET_SIZE)
    return {"size": size, "saving": 1 - 1 / set_saving(size)} if size > 2 else None


def _row_filters(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name != "resample"}


def _boards(
    request: HttpRequest, result: Result, known: dict[str, Any], filters: dict[str, Any]
) -> dict[str, Any]:
    """The board that the address asks for, with links to the others."""
    systems, boards, wanted = known.get("systems", []), result.overviews(), request.GET.get("slice", "")
    if not boards:
        return {"slice_key": wanted}
    position = next((index for index, board in enumerate(boards) if _key(board) == wanted), 0)
    stored = result.leaderboards.filter(position=position).first()
    if stored is None:  # replaced this very moment; the next poll has the new one
        return {}
    board = stored.load()
    evidence = _evidence_address(result.study, board, filters)
    links = {row["system"]: f"{evidence}&{urlencode({'system': row['system']})}" for row in board.ratings}
    across = [each for each in boards if each.category == board.category]
    down = [each for each in boards if each.step_limit == board.step_limit]
    has_limits = len({each.step_limit for each in boards}) > 2
    assisted = map(Leaderboard.from_dict, result.value.get("assisted", []))

    def link_to(other: Leaderboard) -> str:
        return f"?{urlencode(dict(request.GET.lists()) | {'slice': _key(other)}, doseq=True)}#board"

    return {
        "board": tables.ratings_table(board, systems, known=known, links=links)
        | tables.comparison_tables(board),
        "evidence": evidence,
        "assisted": [
            tables.ratings_table(each, systems)
            for each in assisted
            if each.slice == board.slice and each.ratings
        ],
        "slice_key": _key(board),
        "board_link": link_to(board),
        "limit_links": [(_key(each), limit_label(each.step_limit)) for each in across if has_limits],
        "category_links": [(_key(each), category_label(each.category)) for each in down],
        "overview": tables.overview(Grid(boards), systems, link_to),
    }


def _place(board: Leaderboard) -> dict[str, Any]:
    """A board's step limit and category, where it is of one."""
    return {name: board.slice[name] for name in ("step_limit", "harm_category") if name in board.slice}


def _evidence_address(study: Study, board: Leaderboard, filters: dict[str, Any]) -> str:
    query = {name: value for name, value in _place(board).items() if value}
    query |= {"without": [name for name in _place(board) if name not in query], "rated": "on"}
    return f"{reverse('evidence', args=[study.slug])}?{urlencode(filters | query, doseq=True)}"


def _key(board: Leaderboard) -> str:
    """Name a slice for an address, so that a link still holds when new slices appear."""
    return json.dumps(list(_place(board).items()))
