"""Around every request: the site's path, the readiness probe, the log line and the security headers."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from urllib.parse import urljoin

from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotFound
from django.urls import reverse

from sidewise_site import views
from studies.storage import store

logger = logging.getLogger("sidewise_site.requests")

View = Callable[[HttpRequest], HttpResponseBase]

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:{bucket}; media-src 'self'{bucket}; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)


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
