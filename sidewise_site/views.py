from __future__ import annotations

from datetime import timedelta

from django.conf import settings
from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone

from sidewise_site.archives.packing import pack
from sidewise_site.demo import guest
from studies import storage
from studies.access import member_view
from studies.models import Member, Role, Tally
from studies.responses import download, spooled

WRITE_EVERY = timedelta(seconds=5)


def home(request: HttpRequest) -> HttpResponse:
    return guest.welcome(request) if settings.SIDEWISE_DEMO else redirect("studies")


def refused_form(request: HttpRequest, reason: str) -> HttpResponse:
    """The page for a failed CSRF check. Behind a proxy that Sidewise was not told of, every form fails it."""
    return render(request, "403_csrf.html", {"is_from_elsewhere": reason.startswith("Origin")}, status=403)


def health(request: HttpRequest) -> HttpResponse:
    """The readiness probe: whether a judgment could be stored."""
    trouble = ""
    try:
        if connection.vendor == "sqlite" and not storage.has_room_to_judge():
            trouble = "The database's disk is full."
        else:
            _try_a_write()
    except Error:
        trouble = "The database is not answering, or takes no writes."
    headers = {"Content-Type": "text/plain", "Cache-Control": "no-store"}
    return HttpResponse(trouble or "ok", status=503 if trouble else 200, headers=headers)


def _try_a_write() -> None:
    """Test that the database can be written, at most once in a while."""
    now = timezone.now()
    if not Tally.objects.filter(key="health", expires_at__gt=now).exists():
        Tally.objects.update_or_create(key="health", defaults={"expires_at": now + WRITE_EVERY})


@member_view(read=Role.OWNER, write=Role.OWNER)
def study_archive(request: HttpRequest, member: Member) -> StreamingHttpResponse:
    return download(f"{member.study.slug}.sidewise.zip", spooled(lambda file: pack(member.study, file)))
