"""The page that an annotator is due: the quiz, a task, waiting, or one of the ways out."""

from __future__ import annotations

from django.http import HttpRequest, HttpResponse

from annotate import crowding, leasing, quiz, standing
from annotate.leasing import NoWork
from annotate.models import Annotator, Assignment, Channel, Outcome
from annotate.recruiting import credit, endings
from annotate.views.pages import page, quiz_page, task_page
from studies.models import Study


def current_page(
    request: HttpRequest, channel: Channel, annotator: Annotator, notice: str = ""
) -> HttpResponse:
    study = channel.study
    found: Assignment | NoWork
    if annotator.finished_at or annotator.excluded_at or quiz.is_screened_out(study, annotator):
        found = NoWork.FINISHED
    elif not annotator.quiz_passed and study.quiz and study.status == Study.Status.OPEN:
        return quiz_page(request, channel, annotator)
    else:
        found = leasing.next_assignment(study, annotator)
    if found == NoWork.WAITING:
        found = crowding.take_over(study, annotator)
    if isinstance(found, Assignment) and (task := leasing.current_page(found)):
        if annotator.outcome:  # they were told that there was nothing, and now there is
            standing.carry_on(annotator)
        return task_page(request, channel, found, task, notice=notice)
    if found == NoWork.WAITING:
        return page(request, channel, "recruiting/waiting.html", annotator, notice=notice)
    if found == NoWork.NOT_OPEN:
        return page(
            request,
            channel,
            "recruiting/not_open.html",
            annotator,
            notice=notice,
            status=study.status,
            can_finish=True,
        )
    standing.settle(study, annotator)
    channel = annotator.channel or channel
    if not annotator.submission_status:
        credit.request(annotator)
    return page(
        request,
        channel,
        "recruiting/finished.html",
        annotator,
        notice=notice,
        ending=endings.ending_for(channel, annotator.outcome),
        receipt=annotator.pseudonym,
        withdrew=annotator.withdrew,
        stopped=annotator.finished_at is not None,
        can_resume=standing.can_resume(study, annotator),
        credit_sent=channel.grants_credit,
    )


def turned_away(request: HttpRequest, channel: Channel, status: str) -> HttpResponse:
    ending = endings.ending_for(channel, Outcome.NO_WORK)
    return page(request, channel, "recruiting/not_open.html", status=status, ending=ending)
