"""Around every request: the site's path, the readiness probe, the log line, headers and repeated forms."""

from __future__ import annotations

import hashlib
import logging
import time
from collections.abc import Callable
from urllib.parse import urljoin

from django.conf import settings
from django.contrib import messages
from django.core.exceptions import MiddlewareNotUsed
from django.core.files.uploadedfile import UploadedFile
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseNotFound
from django.middleware.csrf import CSRF_TOKEN_LENGTH
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from sidewise_site import views
from studies.models import LastForm
from studies.storage import store

logger = logging.getLogger("sidewise_site.requests")

View = Callable[[HttpRequest], HttpResponseBase]

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:{bucket}; media-src 'self'{bucket}; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

LONGEST_WAIT_SECONDS = 20


def without_site_path(path: str) -> str:
    """Take the path of SIDEWISE_URL off a request's path, if the proxy has not."""
    if f"{path}/".startswith(f"{settings.SIDEWISE_PATH}/"):
        return path.removeprefix(settings.SIDEWISE_PATH) or "/"
    return path


def serve_under_path(get_response: View) -> View:
    """Route requests below the path of SIDEWISE_URL, and keep our cookies from other sites on its host."""
    if not settings.SIDEWISE_PATH:
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponseBase:
        request.path_info = without_site_path(request.path_info)
        request.path = settings.SIDEWISE_PATH + request.path_info
        response = get_response(request)
        for cookie in response.cookies.values():
            cookie["path"] = reverse("home")
        return response

    return middleware


def answer_probes(get_response: View) -> View:
    """Answer /healthz before the checks of host and scheme, since a load balancer asks by IP address."""
    return lambda request: views.health(request) if request.path_info == "/healthz" else get_response(request)


def log_requests(get_response: View) -> View:
    """Log each request by its route's name, since its address may hold a token or a participant's id."""
    if not logger.isEnabledFor(logging.INFO):
        raise MiddlewareNotUsed

    def middleware(request: HttpRequest) -> HttpResponseBase:
        started = time.monotonic()
        response = get_response(request)
        fields = {
            "method": request.method,
            "route": request.resolver_match.view_name if request.resolver_match else "",
            "status": response.status_code,
            "ms": round(1000 * (time.monotonic() - started), 1),
        }
        logger.info("%(method)s %(route)s %(status)s in %(ms)s ms", fields, extra={"fields": fields})
        return response

    return middleware


def protect_pages(get_response: View) -> View:
    """Add the content security policy, and forbid caching."""
    # The policy also applies to where a redirect leads.
    bucket = " " + urljoin(store("media").url("any"), "/").rstrip("/") if settings.SIDEWISE_S3_BUCKET else ""
    policy = CONTENT_SECURITY_POLICY.format(bucket=bucket)

    def middleware(request: HttpRequest) -> HttpResponseBase:
        # PostgreSQL cannot even compare text that holds a NUL.
        response = HttpResponseNotFound() if "\x00" in request.path else get_response(request)
        response.setdefault("Content-Security-Policy", policy)
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware


class HandleOnce(MiddlewareMixin):
    """Handle a form once, however often a double click, a reload or a lost reply sends it.

    Django masks the CSRF token anew for each page, so the same data twice in a row is one form sent twice.
    The second request waits for the first, and goes where that went. Annotators' answers have their own
    receipts. This stands outside the session's middleware, so that a repeat finds the first one's messages.
    """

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
        digest = salted_hmac(__name__, sent, algorithm="sha256").hexdigest()  # keyed: it may hold a token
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
