"""Handle a form once, however often a double click, a reload or a lost reply sends it.

Django masks the CSRF token anew for each page, so the same data twice in a row is one form sent twice. The
second request waits for the first, and goes where that went. Annotators' answers have their own receipts.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable

from django.contrib import messages
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from studies.models import LastForm

LONGEST_WAIT_SECONDS = 20


class HandleOnce(MiddlewareMixin):
    """Stands outside the session's middleware, so that a repeat finds the messages of the first request."""

    def process_view(
        self, request: HttpRequest, view: Callable[..., object], *_: object
    ) -> HttpResponse | None:
        if request.method != "POST" or not request.path_info.startswith("/studies/"):
            return None
        if (
            not request.user.is_authenticated
            or len(request.POST.get("csrfmiddlewaretoken", "")) != CSRF_TOKEN_LENGTH
        ):
            return None
        files = [
            (each.name, each.size, _start_of(each)) for _, listed in request.FILES.lists() for each in listed
        ]
        sent = ascii((request.path, list(request.POST.lists()), files))
        digest = salted_hmac(
            __name__, sent, algorithm="sha256"
        ).hexdigest()  # keyed, since it may hold a token
        LastForm.objects.get_or_create(user=request.user)
        last, deadline = LastForm.objects.filter(user=request.user), time.monotonic() + LONGEST_WAIT_SECONDS
        while not last.exclude(digest=digest).update(digest=digest, location=""):
            if location := last.filter(digest=digest).values_list("location", flat=True).first():
                if not messages.get_messages(request):  # the first reply was seen, with its news
                    messages.info(request, "You had sent that already, so it was not done again.")
                return redirect(location)
            if time.monotonic() > deadline:
                messages.warning(
                    request, "That was sent twice, and the first has not finished. Check how it went."
                )
                return redirect("studies")
            time.sleep(0.1)
        vars(request)["claimed_form"] = last.filter(digest=digest)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        claimed: QuerySet[LastForm] | None = vars(request).get("claimed_form")
        if claimed is not None:
            has_failed = any(each.level == messages.ERROR for each in messages.get_messages(request))
            if response.status_code == 302 and not has_failed:
                claimed.update(location=response["Location"])
            else:  # nothing was done, so it may be tried again
                claimed.update(digest="")
        return response


def _start_of(upload: UploadedFile) -> str:
    """A digest of an upload's first megabytes, which tells a corrected file from the one before it."""
    start = upload.read(8 * 2**20)
    upload.seek(0)
    return hashlib.sha256(start).hexdigest()
