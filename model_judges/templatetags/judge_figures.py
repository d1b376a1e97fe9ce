from __future__ import annotations

from django import template

register = template.Library()


@register.filter
def points(share: float) -> str:
    """To a tenth, or the ends of a narrow interval would be the same."""
    return f"{100 * share:z.1f}"
