"""How large a request may be: small, unless an editor is uploading to a study.

Waitress reads a whole body to disk before Django sees any of it, so its parser has to decide from the
headers. The middleware applies the same rule under any other server.
"""

from __future__ import annotations

from copy import copy
from importlib import import_module

from django.conf import settings
from django.contrib import auth
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.core.files.uploadhandler import TemporaryFileUploadHandler
from django.db import Error, close_old_connections
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, parse_cookie
from django.template.loader import render_to_string
from django.urls import Resolver404, resolve
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.utilities import RequestEntityTooLarge

from sidewise_site.api.conventions import error_body
from sidewise_site.api.tokens import find_token, secret_in
from sidewise_site.middleware import View, without_site_path
from studies import storage
from studies.models import Member, Role

SMALL_BODY_BYTES = 2 * 2**20
FORM_OVERHEAD_BYTES = 2**20
UPLOAD_ROUTES = {"imports": "slug", "api-imports": "study"}  # and the argument that names the study
UNKNOWN_ADDRESS = (
    "If you run this site behind a tunnel or a proxy, set SIDEWISE_URL to the address that people open, "
    "such as https://study.example.org, and start it again. If you were sent here, tell the link’s sender."
)


def largest_body(path: str, cookies: str, authorization: str) -> int:
    try:
        route = resolve(path)
    except Resolver404:
        return SMALL_BODY_BYTES
    if route.url_name not in UPLOAD_ROUTES or (user_id := _caller(cookies, authorization)) is None:
        return SMALL_BODY_BYTES
    slug = route.kwargs[UPLOAD_ROUTES[route.url_name]]
    if "\x00" in slug or not Member.objects.filter(user=user_id, study__slug=slug, role__gte=Role.EDITOR):
        return SMALL_BODY_BYTES
    return max(SMALL_BODY_BYTES, storage.largest_upload() + FORM_OVERHEAD_BYTES)


def _caller(cookies: str, authorization: str) -> int | None:
    """The id of the user who sent a request.

    It only reads, since the server's one network thread must never wait for a lock.
    """
    if (secret := secret_in(authorization)) is not None:
        token = find_token(secret)
        return token.user_id if token else None
    request = HttpRequest()
    session_key = parse_cookie(cookies).get(settings.SESSION_COOKIE_NAME, "")
    if not session_key.isalnum():
        return None
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    return auth.get_user(request).pk


def limit_bodies(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        length = request.META.get("CONTENT_LENGTH") or "0"
        if str(length).isdecimal() and int(length) > SMALL_BODY_BYTES:
            cookies, authorization = (request.headers.get(name, "") for name in ("Cookie", "Authorization"))
            if int(length) > largest_body(request.path_info, cookies, authorization):
                return _refusal(request, 413, _too_large())
        return get_response(request)

    return middleware


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The page for a request that cannot be read.

    Django's own answer does not say which limit a request is over, or that its address is unknown.
    """
    if isinstance(exception, DisallowedHost):
        return _refusal(request, 400, UNKNOWN_ADDRESS, "Sidewise is not set up for this address")
    if isinstance(exception, TooManyFilesSent):
        most = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        return _refusal(request, 400, f"A request may hold {most:,} files. Put them in a zip.")
    if isinstance(exception, TooManyFieldsSent):
        return _refusal(
            request, 400, f"A request may hold {settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields."
        )
    if isinstance(exception, RequestDataTooBig):
        return _refusal(request, 413, _too_large())
    return _refusal(request, 400, "It is not one that this site understands.")


def _too_large() -> str:
    return (
        f"This request is too large, for the limit or for the disk. An editor’s upload may hold "
        f"{settings.SIDEWISE_MAX_UPLOAD_MB:,} MB, and any other request {SMALL_BODY_BYTES // 2**20} MB."
    )


def _refusal(
    request: HttpRequest, status: int, cause: str, title: str = "That request could not be read"
) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse(error_body(400, cause, {}), status=status)
    return HttpResponse(render_to_string("400.html", {"title": title, "cause": cause}), status=status)


class WatchedUpload(TemporaryFileUploadHandler):
    def receive_data_chunk(self, raw_data: bytes, start: int) -> None:
        try:
            storage.check_room_for_upload(len(raw_data))
        except OSError as error:
            self.upload_interrupted()
            raise RequestDataTooBig(error.strerror) from error
        super().receive_data_chunk(raw_data, start)


class LimitedParser(HTTPRequestParser):
    """Raise Waitress's limit for an editor's upload alone.

    Without this, anyone could fill the disk with a large request.
    """

    completed: bool

    def received(self, data: bytes) -> int:
        if self.body_bytes_received > SMALL_BODY_BYTES and not self.completed:
            try:
                storage.check_room_for_upload(len(data))
            except OSError as error:
                self.error, self.completed = RequestEntityTooLarge(str(error.strerror)), True
                return len(data)
        return int(super().received(data))

    def parse_header(self, header_plus: bytes) -> None:
        super().parse_header(header_plus)
        if self.content_length > SMALL_BODY_BYTES or self.chunked:
            path = without_site_path(self.path.encode("latin-1").decode(errors="replace"))
            try:
                close_old_connections()
                largest = largest_body(
                    path, self.headers.get("COOKIE", ""), self.headers.get("AUTHORIZATION", "")
                )
            except Error:
                return
            self.adj = copy(self.adj)  # type: ignore[has-type]
            self.adj.max_request_body_size = largest + 1


class LimitedChannel(HTTPChannel):
    parser_class = LimitedParser
