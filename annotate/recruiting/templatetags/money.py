from __future__ import annotations

from django import template

from annotate.recruiting import pay

register = template.Library()


@register.filter
def money(cents: float | None, currency: str) -> str:
    return pay.money(cents or 0, currency)
