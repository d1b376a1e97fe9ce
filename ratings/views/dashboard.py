"""A study's front page: what to do next, progress, and its kind's findings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse

from annotate.recruiting.channels import join_path
from ratings import results
from ratings.boards import INTERIM
from ratings.models import Result
from ratings.progress import last_held, measure_progress, short_of_budget
from ratings.views.live import live_page
from studies import audit, earlier_readings, jobs, media, pairing
from studies.addresses import is_local, site_address
from studies.models import Job, Member

MOST_LISTED = 20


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
            else earlier_readings.warnings_about(study),
            "redactions": audit.recent_redactions(study) if member.can_edit else [],
            "join_url": site_address(request) + join_path(study),
            "is_local": is_local(site_address(request)),
            "is_published": is_published,
            "short_of_budget": short_of_budget(study),
            "has_candidates": study.candidates.exists(),
            "has_withdrawn": not progress.pairs and pairing.has_withdrawn(study),
            "interim": INTERIM if study.is_collecting else "",
            "look_note": result.value.get("note"),
            **findings(),
        }

    shown = [(job.pk, job.status, job.done) for job in work]
    return live_page(request, member, template, result, context, progress, shown, len(broken), held)
