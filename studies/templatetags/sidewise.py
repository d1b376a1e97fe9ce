"""The filters and tags that every template can use."""

from __future__ import annotations

import json
import re
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

from django import template
from django.utils.safestring import SafeString
from jinja2 import Environment, FileSystemLoader
from jinja2.ext import Extension

from sidewise.reports import text
from sidewise.wording import count_of, money, slice_title
from studies import navigation

register = template.Library()


register.filter("interval", text.interval)
register.filter("slice_title", slice_title)
register.filter("p_value", text.p_value)
register.filter("count_of", lambda count, noun: count_of(count or 0, noun))
register.filter("money", lambda cents, currency: money(cents or 0, currency))


@register.filter
def fixed(value: float | None, digits: int = 0) -> str:
    """Format a number to some decimal places, without a thousands separator."""
    return f"{value:z.{digits}f}" if isinstance(value, int | float) else "–"


@register.filter
def dollars(cost: float | None) -> str:
    """Format a cost, which can be a fraction of a cent."""
    if not isinstance(cost, int | float):
        return "–"
    return f"${cost:,.2f}" if abs(cost) >= 0.1 or not cost else f"${Decimal(f'{cost:#.2g}'):f}"


@register.filter
def percent(share: float | None) -> str:
    return f"{share:.0%}" if isinstance(share, int | float) else "–"


@register.filter
def points(share: float) -> str:
    """Format a share in percentage points, to a tenth, so that a narrow interval keeps its width."""
    return f"{100 * share:z.1f}"


@register.filter
def name_for(annotator: Any, member: Any) -> str:
    """An invited annotator's name for editors and owners, and otherwise their pseudonym."""
    return str((member.can_edit and annotator.label) or annotator.pseudonym)


@register.filter
def clock(seconds: float | None) -> str:
    """Format seconds as minutes and seconds."""
    return "{}:{:02}".format(*divmod(round(seconds), 60)) if isinstance(seconds, int | float) else "–"


@register.simple_tag(takes_context=True)
def study_links(context: dict[str, Any]) -> dict[str, list[navigation.Link]]:
    entries, tabs = navigation.links(context["study"], context["request"].resolver_match.url_name)
    return {"entries": entries, "tabs": tabs}


@register.filter
def pairs(mapping: dict[str, Any] | str) -> list[tuple[str, Any]]:
    """A mapping's keys and values. `mapping.items` would find a user's own key called `items`."""
    return list(mapping.items()) if isinstance(mapping, dict) else []


class _Unindent(Extension):
    """Strip a template's line breaks.

    A template's own line breaks, repeated for thousands of steps, would weigh more than the steps.
    """

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r"\n\s*", " ", re.sub(r"(?<=[>}])\n\s*(?=[<{]|\Z)", "", source))


@cache
def _environment() -> Environment:
    folders = template.engines["django"].dirs
    return Environment(
        loader=FileSystemLoader(folders), autoescape=True, auto_reload=False, extensions=[_Unindent]
    )


@register.simple_tag
def fragment(name: str, **context: Any) -> SafeString:
    """Render a Jinja template. The viewer's long loops render ten times as fast as in Django's."""
    return SafeString(_environment().get_template(name).render(context))


@register.simple_tag
def cached_fragment(name: str, **context: Any) -> SafeString:
    """Render a Jinja fragment that is the same on page after page, and cache it."""
    return _rendered(name, json.dumps(context))


@lru_cache(maxsize=64)
def _rendered(name: str, context: str) -> SafeString:
    return fragment(name, **json.loads(context))
