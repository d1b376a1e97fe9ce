"""Fetch a study and authorise in one step."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from studies.kinds import kind_of
from studies.models import Member, Role, Study

View = Callable[..., HttpResponseBase]


def membership(user_id: int | None, slug: str, role: Role = Role.VIEWER) -> Member:
    """Fetch a user's membership of a study, and check its role. An outsider gets a 404."""
    member = get_object_or_404(Member.objects.select_related("study"), user_id=user_id, study__slug=slug)
    if member.role < role:
        raise PermissionDenied(f"This needs the {role.label.lower()} role in the study.")
    return member


def member_view(read: Role = Role.VIEWER, write: Role = Role.EDITOR) -> Callable[[View], View]:
    """Turn a route's `slug` into the caller's membership."""

    def decorate(view: View) -> View:
        @login_required
        @wraps(view)
        def authorised(request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
            role = read if request.method in ("GET", "HEAD") else write
            member = membership(request.user.pk, slug, role)
            route = request.resolver_match and request.resolver_match.url_name
            if instead := kind_of(member.study).lacks_pages.get(route or ""):
                messages.info(request, instead[1])
                return redirect(instead[0], slug)
            return view(request, member, **arguments)

        return authorised

    return decorate


def page_by_kind(of_pairs: View, of_steps: View) -> View:
    """A route that each kind of study answers with a view of its own."""

    @member_view()
    def view(request: HttpRequest, member: Member, **arguments: Any) -> HttpResponseBase:
        own = of_steps if member.study.kind == Study.Kind.STEPS else of_pairs
        return own(request, member, **arguments)

    return view


def study_page(request: HttpRequest, member: Member, template: str, **context: Any) -> HttpResponse:
    """Render a page in a study's frame, with its sidebar."""
    study = member.study
    return render(request, template, {"member": member, "study": study, "kind": kind_of(study), **context})
