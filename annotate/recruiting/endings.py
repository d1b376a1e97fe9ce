"""The code or address that tells someone's recruiting service how they left."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote_plus

from annotate.models import Channel, Outcome


class Ending(NamedTuple):
    outcome: str
    code: str
    url: str
    service: str


def ending_for(channel: Channel, outcome: str) -> Ending:
    """Only those who finished get the way to report that, since a service may pay it in full unasked."""
    code = channel.codes.get(outcome, "")
    if outcome == Outcome.SCREENED_OUT:
        code = code or channel.codes.get(Outcome.PARTIAL, "")
    if channel.service.completion_url:
        url = channel.service.completion_url.format(code=quote_plus(code)) if code else ""
    else:
        url = channel.complete_url if outcome == Outcome.COMPLETE else channel.partial_url
    return Ending(outcome, code, url, channel.get_kind_display() if channel.is_paid else "")


def can_report(channel: Channel, outcome: str) -> bool:
    ending = ending_for(channel, outcome)
    return bool(ending.code or ending.url or channel.grants_credit)
