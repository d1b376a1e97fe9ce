"""A browser remembers the annotators who have proved themselves in it, in a signed cookie for each study."""

from __future__ import annotations

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from annotate.models import Annotator
from studies.models import Study

COOKIE_LIFE_SECONDS = 365 * 24 * 3600
MOST_REMEMBERED = 10
_UNPROVED = "#unproved"


def remembered(request: HttpRequest, study: Study) -> list[str]:
    """The identities that this browser has used, the latest first. Only `knows` shows a right to one."""
    return [entry.partition("#")[0] for entry in _entries(request, study)]


def knows(request: HttpRequest, study: Study, annotator: Annotator) -> bool:
    """Whether this browser may judge as this annotator."""
    return bool({_entry(annotator), _entry(annotator) + _UNPROVED} & set(_entries(request, study)))


def is_proved(request: HttpRequest, study: Study, annotator: Annotator) -> bool:
    """Whether this browser joined as this annotator or showed a secret of theirs, and so may withdraw."""
    return _entry(annotator) in _entries(request, study)


def remember(
    request: HttpRequest, response: HttpResponseBase, study: Study, annotator: Annotator, proved: bool = True
) -> None:
    """Add an annotator to the browser's signed cookie."""
    entry = _entry(annotator) + ("" if proved else _UNPROVED)
    entries = list(dict.fromkeys([entry, *_entries(request, study)]))
    response.set_signed_cookie(
        _cookie_name(study),
        " ".join(entries[:MOST_REMEMBERED]),
        max_age=COOKIE_LIFE_SECONDS,
        httponly=True,
        samesite="Lax",
        secure=settings.SESSION_COOKIE_SECURE,
    )


def _entry(annotator: Annotator) -> str:
    """What the cookie stores for an annotator.

    A service's id is no secret, so having claimed one must not open a later annotator who has it.
    """
    return f"{annotator.identity}#{annotator.pseudonym}" if annotator.platform_id else annotator.identity


def _entries(request: HttpRequest, study: Study) -> list[str]:
    return (request.get_signed_cookie(_cookie_name(study), default="") or "").split()


def _cookie_name(study: Study) -> str:
    return f"sidewise_{study.key[:12]}"
