"""How the API pages its lists and writes JSON."""

from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from rest_framework import exceptions
from rest_framework.pagination import CursorPagination
from rest_framework.renderers import JSONRenderer
from rest_framework.request import Request

from sidewise.lazy_json import is_lazy, json_pieces


class LazyJSONRenderer(JSONRenderer):
    def render(self, data: Any, *arguments: Any, **options: Any) -> bytes:
        render = super().render
        if not is_lazy(data):
            return bytes(render(data, *arguments, **options))
        pieces = json_pieces(data, lambda value: render(value).decode() or "null")
        return b"".join(piece.encode() for piece in pieces)


class Pages(CursorPagination):
    """Pagination by cursor, so that rows which arrive meanwhile are neither missed nor repeated."""

    ordering = "pk"
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000

    def encode_cursor(self, cursor: Any) -> str:
        """Link to a page at the site's own address, since a proxy may have put its own in the request."""
        link = urlsplit(super().encode_cursor(cursor))
        return f"{settings.SIDEWISE_URL}{link.path}?{link.query}" if settings.SIDEWISE_URL else link.geturl()

    def decode_cursor(self, request: Request) -> Any:
        cursor = super().decode_cursor(request)
        if (
            cursor
            and cursor.position is not None
            and not (str(cursor.position).isdecimal() and len(str(cursor.position)) < 16)
        ):
            raise exceptions.NotFound(self.invalid_cursor_message)
        return cursor
