"""Tell a recruiting service how someone left: by a code, an address, or a call that grants credit."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import quote_plus

from annotate import standing
from annotate.models import Annotator, Channel, Completion
from annotate.sona import CREDIT_GRANTED
from studies import jobs
from studies.models import Study

JOB = "grant credit"


class Ending(NamedTuple):
    outcome: str
    code: str
    url: str
    service: str


def ending_for(channel: Channel, outcome: str) -> Ending:
    """The code or address to show someone who leaves in this way.

    Only those who finished get the way to report that, since a service may pay it in full unasked.
    """
    code = channel.codes.get(outcome, "")
    if outcome == Completion.SCREENED_OUT:
        code = code or channel.codes.get(Completion.PARTIAL, "")
    if channel.service.completion_url:
        url = channel.service.completion_url.format(code=quote_plus(code)) if code else ""
    elif outcome == Completion.COMPLETE:
        url = channel.complete_url
    else:  # the service may pay for this way out too, so it is only for those who worked
        url = channel.partial_url if outcome in standing.WORKED else ""
    return Ending(outcome, code, url, channel.get_kind_display() if channel.is_paid else "")


def can_report(channel: Channel, outcome: str) -> bool:
    ending = ending_for(channel, outcome)
    return bool(ending.code or ending.url or channel.grants_credit)


def request(annotator: Annotator) -> None:
    """Queue the job that grants an annotator their credit."""
    channel = annotator.channel
    is_due = annotator.outcome in standing.WORKED and annotator.submission_status != CREDIT_GRANTED
    if channel and channel.grants_credit and is_due:
        jobs.enqueue(channel.study, JOB, annotator_id=annotator.pk)


def grant(study: Study, progress: jobs.Progress, annotator_id: int) -> None:
    """The job that grants an annotator their credit on the service."""
    waiting = study.annotators.filter(pk=annotator_id).exclude(submission_status=CREDIT_GRANTED)
    for annotator in waiting:
        if (channel := annotator.channel) and channel.secret and channel.service.grant_credit:
            answer = channel.service.grant_credit(channel.secret, annotator.platform_id)
            waiting.update(submission_status=answer[:200])


jobs.register(JOB, grant, queue="services")
