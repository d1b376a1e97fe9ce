"""The demo's way in: a guest who belongs to the simulated studies, and only while `sidewise demo` runs."""

from __future__ import annotations

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.backends import BaseBackend
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotate.recruiting.channels import join_path
from studies.kinds import kind_of
from studies.models import Member, Role, Study

GUEST = "demo guest"  # not an email address, so nobody can register it


class GuestBackend(BaseBackend):
    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, username=GUEST).first() if settings.SIDEWISE_DEMO else None


def admit_guest(study: Study) -> None:
    guest, _ = User.objects.get_or_create(username=GUEST, defaults={"password": make_password(None)})
    Member.objects.get_or_create(study=study, user=guest, defaults={"role": Role.EDITOR})


def demo_studies() -> QuerySet[Study]:
    return Study.objects.filter(simulated=True, members__user__username=GUEST).order_by("pk")


def welcome(request: HttpRequest) -> HttpResponse:
    studies = [
        {"study": study, "kind": kind_of(study), "join_path": join_path(study)} for study in demo_studies()
    ]
    return render(request, "demo.html", {"studies": studies})


def enter(request: HttpRequest, slug: str) -> HttpResponse:
    if not settings.SIDEWISE_DEMO:
        raise Http404
    study = get_object_or_404(demo_studies(), slug=slug)
    if request.user.is_authenticated:
        Member.objects.get_or_create(study=study, user_id=request.user.pk, defaults={"role": Role.EDITOR})
    else:
        login(request, User.objects.get(username=GUEST), backend=f"{__name__}.GuestBackend")
    return redirect("dashboard", study.slug)
