"""What an annotator does on a page of an assignment.

Its address holds the assignment's unguessable token and the page's number. So a stale tab can never file an
answer under another pair, and no other site can forge a request: these views need no CSRF token, which could
expire while someone reads.
"""

from __future__ import annotations

from collections.abc import Callable

from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from annotate import cookies, judging, leasing, standing
from annotate.judging import Receipt
from annotate.models import Annotator, Assignment, Channel, Purpose
from annotate.questions import question_of
from annotate.questions.base import MAX_REASON, Page, clean_text
from annotate.views.pages import find_channel, own_path, task_page
from studies.compiled import compiled
from studies.models import Candidate, Content
from studies.responses import media_response, text_response
from studies.viewer import SIDES

NextPage = Callable[[HttpRequest, Channel, Annotator, str], HttpResponse]  # the last is a notice


def _own_page(
    request: HttpRequest, token: str, assignment_token: str, number: int
) -> tuple[Channel, Assignment, Page]:
    """Find a page of an assignment that belongs to this browser, or raise a 404."""
    channel = find_channel(token)
    for assignment in _assignments_with(channel.study_id, assignment_token):
        annotator, assignment.study = assignment.annotator, channel.study
        if annotator.channel_id == channel.pk:
            annotator.channel = channel
        if cookies.knows(request, channel.study, annotator) and (
            page := question_of(assignment).page(assignment, number)
        ):
            return channel, assignment, page
    raise Http404


@compiled
def _assignments_with(study_id: int, token: str) -> QuerySet[Assignment]:
    return Assignment.objects.filter(study=study_id, token=token).select_related("annotator", "rubric")


def _onward(
    request: HttpRequest,
    channel: Channel,
    assignment: Assignment,
    page: Page,
    receipt: Receipt,
    next_page: NextPage,
) -> HttpResponse:
    """The response to an answer or a skip: the next page, with a receipt."""
    if request.headers.get("X-Sidewise-Outbox"):  # sent from another pair's page, which wants no new one
        response = HttpResponse(status=204)
    elif page.claim.purpose == Purpose.PRACTICE and assignment.answers:
        response = task_page(request, channel, assignment, page, notice=receipt if receipt.is_refusal else "")
    elif request.headers.get("HX-Request") or receipt.is_refusal or receipt is Receipt.SET_ENDED:
        response = next_page(request, channel, assignment.annotator, receipt)
    else:
        response = redirect(own_path(channel, assignment.annotator))
    response["X-Sidewise-Receipt"] = receipt.code
    return response


def _back_to_work(request: HttpRequest, token: str, assignment_token: str, number: int) -> HttpResponse:
    """Answer a GET with an earlier page of a set, or else a redirect to the current page."""
    try:
        channel, assignment, page = _own_page(request, token, assignment_token, number)
    except Http404:
        return redirect("join", token)
    if "again" in request.GET and _is_open(assignment, page):
        return task_page(request, channel, assignment, page)
    return redirect(own_path(channel, assignment.annotator))


@csrf_exempt
def judge(
    request: HttpRequest, token: str, assignment_token: str, next_page: NextPage, number: int = 0
) -> HttpResponse:
    """Receive the answer to a page."""
    if request.method != "POST":
        return _back_to_work(request, token, assignment_token, number)
    channel, assignment, page = _own_page(request, token, assignment_token, number)
    sent = request.POST.dict()
    form = question_of(assignment).form(assignment, page, sent)
    if (problems := form.problems()) and number == len(assignment.answers):
        return _turn_down(request, channel, assignment, page, problems)
    receipt = judging.submit(assignment, number, form.answer())
    if "stop" in sent and receipt is Receipt.SAVED:
        standing.stop(channel.study, assignment.annotator)
    return _onward(request, channel, assignment, page, receipt, next_page)


@csrf_exempt
def revise(
    request: HttpRequest,
    token: str,
    assignment_token: str,
    next_page: NextPage,
    number: int,
    version: int = 0,
) -> HttpResponse:
    """Lead to the form that changes the last answer, show that form, or receive its `version`."""
    channel, assignment, page = _own_page(request, token, assignment_token, number)
    annotator, question = assignment.annotator, question_of(assignment)
    if number != len(assignment.answers) - 1:
        raise Http404
    if request.method == "POST" and version:
        form = question.form(assignment, page, request.POST.dict())
        if problems := form.problems():
            return _turn_down(request, channel, assignment, page, problems, version)
        receipt = judging.revise(assignment, version, form.answer())
        return _onward(request, channel, assignment, page, receipt, next_page)
    if version not in (0, judging.next_version(assignment)):  # a reload, after the change was sent
        return redirect(own_path(channel, annotator))
    if judging.recent_work(channel.study, annotator).revisable != assignment:
        return next_page(request, channel, annotator, Receipt.NOT_CHANGED)
    if not version:
        return redirect(f"{request.path}{judging.next_version(assignment)}/")
    sent = question.as_sent(assignment, assignment.answers[-1])
    return task_page(request, channel, assignment, page, sent=sent, version=version)


def _turn_down(
    request: HttpRequest,
    channel: Channel,
    assignment: Assignment,
    page: Page,
    problems: list[str],
    version: int = 0,
) -> HttpResponse:
    if request.headers.get("HX-Request"):
        response = render(request, "annotate/problems.html", {"problems": problems})
    else:
        sent = request.POST.dict()
        response = task_page(
            request, channel, assignment, page, sent=sent, problems=problems, version=version
        )
    response.status_code = 422
    return response


@csrf_exempt
@require_POST
def skip(
    request: HttpRequest, token: str, assignment_token: str, next_page: NextPage, number: int = 0
) -> HttpResponse:
    """Receive “I can’t judge this”."""
    channel, assignment, page = _own_page(request, token, assignment_token, number)
    reason = request.POST.get("why", "")
    reason = reason if reason in Assignment.SkipReason.values else Assignment.SkipReason.OTHER
    is_skipped = leasing.skip(
        assignment, number, reason, clean_text(request.POST.get("note", ""))[:MAX_REASON]
    )
    standing.note_activity(assignment.annotator)
    receipt = Receipt.SKIPPED if is_skipped else Receipt.NOT_SKIPPED
    return _onward(request, channel, assignment, page, receipt, next_page)


@csrf_exempt
@require_POST
def renew(request: HttpRequest, token: str, assignment_token: str, number: int = 0) -> HttpResponse:
    """Keep the lease of a page that is in use."""
    _, assignment, _ = _own_page(request, token, assignment_token, number)
    leasing.renew(assignment)
    standing.note_activity(assignment.annotator)
    return HttpResponse(status=204)


def _is_open(assignment: Assignment, page: Page) -> bool:
    """Whether a page may be shown again. A lapsed one may, because it can still be answered late."""
    is_open = assignment.status in (Assignment.Status.LEASED, Assignment.Status.EXPIRED)
    return is_open or page.claim.purpose == Purpose.PRACTICE


def _may_be_read(assignment: Assignment, page: Page) -> bool:
    """Whether a page's media and long texts may be fetched."""
    if _is_open(assignment, page):
        return True
    return judging.recent_work(assignment.study, assignment.annotator).revisable == assignment


def _on_screen(
    request: HttpRequest, token: str, assignment_token: str, number: int, side: str
) -> tuple[Assignment, Candidate]:
    _, assignment, page = _own_page(request, token, assignment_token, number)
    candidate = dict(zip(SIDES, page.candidates, strict=False)).get(side)
    if candidate is None or not _may_be_read(assignment, page):
        raise Http404
    return assignment, candidate


def media(
    request: HttpRequest,
    token: str,
    assignment_token: str,
    side: str,
    index: int,
    variant: str,
    number: int = 0,
) -> HttpResponseBase:
    """Send a picture or a video of the side that is on the screen."""
    _, candidate = _on_screen(request, token, assignment_token, number, side)
    media_ids = Content.objects.values_list("media_ids", flat=True).get(pk=candidate.content_id)
    return media_response(request, media_ids, index, variant)


def text(
    request: HttpRequest,
    token: str,
    assignment_token: str,
    side: str,
    edition: str,
    index: int | None = None,
    number: int = 0,
) -> HttpResponse:
    """Send or search the long outputs of the side that is on the screen."""
    assignment, candidate = _on_screen(request, token, assignment_token, number, side)
    prompt = candidate.scenario.prompt
    return text_response(request, assignment.study, prompt, candidate.content_id, edition, index)
