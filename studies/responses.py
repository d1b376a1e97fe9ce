"""Send a download, a media file or a run's long text to a caller who is already authorised."""

from __future__ import annotations

import mimetypes
from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO

from django.conf import settings
from django.http import (
    Http404,
    HttpRequest,
    HttpResponse,
    HttpResponseBase,
    HttpResponseRedirect,
    JsonResponse,
    StreamingHttpResponse,
)
from django.utils.http import content_disposition_header
from whitenoise.middleware import WhiteNoiseMiddleware
from whitenoise.responders import MissingFileError, StaticFile

from studies import viewer
from studies.blinding import blind_of, edition_of
from studies.models import Media, Study
from studies.storage import keeping_reserve, store

# One date for every file, since the true ones would sort files by the import, and so by the system.
LAST_MODIFIED = "Sat, 01 Jan 2000 00:00:00 GMT"

LONGEST_SEARCH = 200


def spooled(write: Callable[[IO[bytes]], None]) -> Iterator[bytes]:
    """Write a zip to a temporary file, and then stream it. A zip cannot be written straight to a stream."""
    with TemporaryFile() as file:
        write(keeping_reserve(file))
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")


def download(name: str, parts: Iterable[bytes]) -> StreamingHttpResponse:
    disposition = content_disposition_header(True, name) or ""
    return StreamingHttpResponse(
        parts, content_type=content_type_of(name), headers={"Content-Disposition": disposition}
    )


def content_type_of(name: str) -> str:
    kind = (
        "text/plain"
        if name.endswith((".md", ".tex", ".jsonl"))
        else mimetypes.guess_type(name)[0] or "text/plain"
    )
    return f"{kind}; charset=utf-8" if kind.startswith("text/") else kind


def media_response(request: HttpRequest, media_ids: list[int], index: int, variant: str) -> HttpResponseBase:
    media = Media.objects.filter(pk__in=media_ids[index : index + 1], status=Media.Status.READY).first()
    if media is None or not (variant == "full" or (variant, media.kind) == ("light", Media.Kind.SCREENSHOT)):
        raise Http404
    name, content_type = media.storage_name(variant), media.content_type
    if settings.SIDEWISE_S3_BUCKET:
        seconds = settings.SIDEWISE_S3_LINK_SECONDS
        answer = {"ResponseContentType": content_type, "ResponseCacheControl": f"private, max-age={seconds}"}
        link = store("media").url(name, answer, seconds)  # type: ignore[call-arg]
        return HttpResponseRedirect(link, headers={"Cache-Control": f"private, max-age={seconds // 4}"})
    headers = [
        ("Content-Type", content_type),
        ("Cache-Control", "private, max-age=3600"),
        ("Accept-Ranges", "bytes"),
        ("Last-Modified", LAST_MODIFIED),
    ]
    try:
        # Django's FileResponse ignores Range, without which a video cannot seek.
        file = StaticFile(store("media").path(name), headers)
    except MissingFileError as error:
        raise Http404 from error
    response: HttpResponseBase = WhiteNoiseMiddleware.serve(file, request)
    return response


def text_response(
    request: HttpRequest, study: Study, prompt: str, content_id: int, edition: str, index: int | None
) -> HttpResponse:
    fingerprint = blind_of(study, prompt).fingerprint
    if edition != edition_of(fingerprint):
        raise Http404
    if index is None:
        wanted = request.GET.get("q", "")[:LONGEST_SEARCH]
        return JsonResponse({"texts": viewer.texts_with(content_id, fingerprint, wanted) if wanted else []})
    if (text := viewer.long_text(content_id, fingerprint, index)) is None:
        raise Http404
    return HttpResponse(text, content_type="text/plain; charset=utf-8")
