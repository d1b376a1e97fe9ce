"""The join link, and the page that an annotator is due: consent, the quiz, a task, or a way out."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from annotate import cookies, crowding, exclusions, leasing, quiz, services, standing
from annotate.judging import Receipt
from annotate.leasing import NoWork
from annotate.models import Annotator, Assignment, Channel, Completion
from annotate.recruiting import admission, endings, team
from annotate.recruiting.admission import Entrant, Proof
from annotate.views.pages import consent_context, find_channel, own_path, page, quiz_page, task_page
from studies import throttling
from studies.models import Study

OwnView = Callable[[HttpRequest, Channel, Annotator], HttpResponse]


def current_page(
    request: HttpRequest, channel: Channel, annotator: Annotator, notice: str = ""
) -> HttpResponse:
    """The page that an annotator is due: the quiz, a task, waiting, or the last page."""
    study = channel.study
    if channel.kind == services.TEAM:
        team.note_membership(annotator)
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
        endings.request(annotator)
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
    ending = endings.ending_for(channel, Completion.NO_WORK)
    return page(request, channel, "recruiting/not_open.html", status=status, ending=ending)


def join(request: HttpRequest, token: str) -> HttpResponse:
    channel = find_channel(token)
    entrant = admission.identify(request, channel)
    annotator = channel.study.annotators.filter(identity=entrant.identity).first()
    if annotator and channel.is_paid and annotator.channel_id != channel.pk:
        # Their code and their pay belong to the channel that they first came through.
        return turned_away(request, channel, "taken part")
    if annotator and annotator.has_joined:
        return _welcome_back(request, channel, entrant, annotator)
    if not entrant.identity or (channel.service.is_personal and not annotator):
        return _unknown(request, channel)
    if channel.is_paid and exclusions.was_paid_and_erased(channel.study, entrant.identity):
        return turned_away(request, channel, "erased")
    response = _welcome(request, channel, entrant)
    if entrant.identity.startswith(admission.BROWSER):  # so that agreeing twice makes one annotator
        cookies.remember(request, response, channel.study, Annotator(identity=entrant.identity))
    return response


def _welcome_back(
    request: HttpRequest, channel: Channel, entrant: Entrant, annotator: Annotator
) -> HttpResponse:
    study = channel.study
    is_known, proved = cookies.knows(request, study, annotator), cookies.is_proved(request, study, annotator)
    if not is_known or (entrant.submission_id and not proved):
        limit = throttling.join_limit(request, study.pk)  # a wrong try may cost a call to Prolific
        if not throttling.count_try(limit):
            return throttling.refusal(request)
        if (proof := admission.proof_of(channel, entrant, annotator)) == Proof.NONE:
            is_elsewhere = annotator.channel_id != channel.pk
            return turned_away(request, channel, "taken part") if is_elsewhere else _unknown(request, channel)
        throttling.give_back(limit)
        proved = proof == Proof.SECRET
    if annotator.channel and annotator.channel_id != channel.pk:
        channel = annotator.channel
    is_form = request.method == "POST"
    response = redirect(request.get_full_path()) if is_form else current_page(request, channel, annotator)
    cookies.remember(request, response, study, annotator, proved)
    return response


def _welcome(request: HttpRequest, channel: Channel, entrant: Entrant) -> HttpResponse:
    """Show a newcomer the consent page, and enrol them when they agree."""
    study = channel.study
    if "decline" in request.POST:
        if throttling.count_try(throttling.join_limit(request, study.pk)):
            admission.note_decline(channel, entrant)
        return page(
            request,
            channel,
            "recruiting/declined.html",
            ending=endings.ending_for(channel, Completion.DECLINED),
        )
    if study.status != Study.Status.OPEN:
        return turned_away(request, channel, study.status)
    # Before consent and the quiz, so that nobody spends time that leads to no work.
    if not channel.admitting or ((channel.is_paid or study.quiz) and not leasing.has_work(study)):
        return turned_away(request, channel, "full")
    source = crowding.source_of(request, study)
    if crowding.is_full(channel, source):
        return turned_away(request, channel, "crowded")
    if request.method != "POST":
        is_team = channel.kind == services.TEAM
        return page(request, channel, "recruiting/consent.html", is_team=is_team, **consent_context(study))
    if not throttling.count_try(throttling.join_limit(request, study.pk)):
        return throttling.refusal(request)
    if not admission.admits_newcomer(channel, entrant):
        return _unknown(request, channel)
    annotator = admission.enrol(channel, entrant, request.POST.get("version", ""), source)
    response = redirect(request.get_full_path())
    cookies.remember(request, response, study, annotator)
    return response


def _unknown(request: HttpRequest, channel: Channel) -> HttpResponse:
    response = page(
        request,
        channel,
        "recruiting/unknown.html",
        service=channel.get_kind_display() if channel.is_paid else "",
        is_open_link=channel.kind == services.OPEN,
    )
    response.status_code = 403
    return response


def _own(view: OwnView) -> Callable[..., HttpResponse]:
    """Give a view the channel and annotator that its address names, if this browser is theirs."""

    @wraps(view)
    def authorised(request: HttpRequest, token: str, pseudonym: str) -> HttpResponse:
        channel = find_channel(token)
        annotator = channel.study.annotators.filter(pseudonym=pseudonym).first()
        if annotator and annotator.has_joined and cookies.knows(request, channel.study, annotator):
            return view(request, channel, annotator)
        return _unknown(request, channel)

    return authorised


own_page = _own(current_page)


@require_POST
@_own
def answer_quiz(request: HttpRequest, channel: Channel, annotator: Annotator) -> HttpResponse:
    standing.answer_quiz(channel.study, annotator, request.POST.dict())
    return redirect(own_path(channel, annotator))


@require_POST
@_own
def finish(request: HttpRequest, channel: Channel, annotator: Annotator) -> HttpResponse:
    """Stop, resume or withdraw."""
    if "withdraw" in request.POST:
        if not cookies.is_proved(request, channel.study, annotator):
            return current_page(request, channel, annotator, Receipt.NOT_WITHDRAWN)
        exclusions.withdraw(annotator)
    elif "resume" in request.POST:
        if not standing.resume(channel.study, annotator):
            return current_page(request, channel, annotator, Receipt.NOT_RESUMED)
    else:
        standing.stop(channel.study, annotator)
    return redirect(own_path(channel, annotator))
