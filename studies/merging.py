"""Forms that save only what their user changed, so that a page left open undoes nobody else's work."""

from __future__ import annotations

import hashlib
from decimal import Decimal
from typing import Any
from urllib.parse import parse_qsl, urlencode

from django import forms
from django.utils.html import format_html
from django.utils.text import Truncator


def plain(value: Any) -> str:
    """Normalise a value, so that it compares equal to itself as a browser sends it back."""
    if value is None or value is False:
        return ""
    return str(value.normalize() if isinstance(value, Decimal) else value).replace("\r\n", "\n").strip()


def _digest(value: Any) -> str:
    return hashlib.sha256(plain(value).encode()).hexdigest()[:12]


class Merging(forms.BaseForm):
    """A form that saves only the fields that its user changed.

    A template puts `form.shown` inside the form.
    """

    merged_apart: tuple[str, ...] = ()  # fields that their form merges in a way of its own

    def shown(self) -> str:
        """A digest of each value that the page started from."""
        digests = self._stored()
        if self.is_bound:
            digests |= {name: was for name, was in self._shown().items() if not self.has_error(name, "stale")}
        return format_html('<input type="hidden" name="shown" value="{}">', urlencode(digests))

    def changes(self) -> dict[str, Any]:
        stored, shown = self._stored(), self._shown()
        return {
            name: value.replace("\r\n", "\n") if isinstance(value, str) else value
            for name, value in self.cleaned_data.items()
            if name in stored and _digest(value) not in (stored[name], shown[name])
        }

    def clean(self) -> dict[str, Any]:
        super().clean()
        stored, shown = self._stored(), self._shown()
        for name in self.changes():
            if stored[name] != shown[name]:
                now = Truncator(plain(self[name].initial) or "nothing").chars(300)
                news = f"Someone has changed this meanwhile, to “{now}”. Save again to replace it."
                self.add_error(name, forms.ValidationError(news, "stale"))
        return self.cleaned_data

    def _stored(self) -> dict[str, str]:
        return {name: _digest(self[name].initial) for name in self.fields if name not in self.merged_apart}

    def _shown(self) -> dict[str, str]:
        sent = dict(parse_qsl(self.data.get("shown", "")))
        return {name: sent.get(name, digest) for name, digest in self._stored().items()}
