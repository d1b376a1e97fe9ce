from __future__ import annotations

from django.contrib import messages
from django.http import HttpRequest

from importing.editing.notice import Notice


def tell(request: HttpRequest, notice: Notice) -> None:
    level = messages.SUCCESS if notice.changed else messages.INFO
    messages.add_message(request, level, " ".join([notice.news, *notice.notes]))
