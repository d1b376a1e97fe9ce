"""Tell a service, from the server, that someone has earned their credit."""

from __future__ import annotations

from annotate import standing
from annotate.models import Annotator
from annotate.services import CREDIT_GRANTED
from studies import jobs
from studies.models import Study

JOB = "grant credit"


def request(annotator: Annotator) -> None:
    channel = annotator.channel
    is_due = annotator.outcome in standing.WORKED and annotator.submission_status != CREDIT_GRANTED
    if channel and channel.grants_credit and is_due:
        jobs.enqueue(channel.study, JOB, annotator_id=annotator.pk)


def grant(study: Study, progress: jobs.Progress, annotator_id: int) -> None:
    waiting = study.annotators.filter(pk=annotator_id).exclude(submission_status=CREDIT_GRANTED)
    for annotator in waiting:
        if (channel := annotator.channel) and channel.secret and channel.service.grant_credit:
            answer = channel.service.grant_credit(channel.secret, annotator.platform_id)
            waiting.update(submission_status=answer[:200])


jobs.register(JOB, grant, queue="services")
