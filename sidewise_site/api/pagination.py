from __future__ import annotations

from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from rest_framework import exceptions
from rest_framework.pagination import CursorPagination
from rest_framework.request import Request


class Pages(CursorPagination):
    """A cursor, so that rows which arrive meanwhile are neither missed nor repeated."""

    ordering = "pk"
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000

    def encode_cursor(self, cursor: Any) -> str:
        """At the site's own address, since a proxy may have put its own in the request."""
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
