"""A study's front page, and the polling by which result pages refresh themselves."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse

from annotate.recruiting.channels import join_path
from ratings import results
from ratings.boards import INTERIM
from ratings.looks import is_interim
from ratings.models import Result
from ratings.progress import last_held, measure_progress, short_of_budget
from studies import audit, dealing, jobs, lifecycle, media
from studies.access import study_page
from studies.addresses import is_local, site_address
from studies.models import Job, Member

MOST_LISTED = 20


def live_page(
    request: HttpRequest,
    member: Member,
    template: str,
    result: Result,
    context: Callable[[], dict[str, Any]],
    *state: object,
) -> HttpResponse:
    """`state` is whatever the page shows besides `result`."""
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
