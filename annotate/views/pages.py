"""The quiz and the task, in the frame that every annotator's page has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.middleware.gzip import GZipMiddleware
from django.shortcuts import render
from django.urls import reverse
from django.utils.crypto import salted_hmac

from annotate import judging, quiz
from annotate.models import Annotator, Assignment, Channel, Claim, Purpose
from annotate.questions import question_of, questions_for
from annotate.questions.base import MAX_REASON, Page
from studies import prose
from studies.blinding import blind_html, blind_of, blind_prompt, blind_reference
from studies.compiled import compiled
from studies.kinds import kind_of
from studies.models import Candidate, Study
from studies.viewer import SIDES, toolbar_context

COMPRESS_FROM_BYTES = 100_000  # a small page is not worth the CPU


def find_channel(token: str) -> Channel:
    """The channel of a join link, or a 404."""
    for channel in _channels_with(token):
        return channel
    raise Http404


@compiled
def _channels_with(token: str) -> QuerySet[Channel]:
    return Channel.objects.filter(token=token).select_related("study")


def own_path(channel: Channel, annotator: Annotator) -> str:
    """The address of an annotator's own page. It names them, since one browser may hold several."""
    return reverse("own-page", args=[channel.token, annotator.pseudonym])


def consent_context(study: Study) -> dict[str, Any]:
    consent = study.consent
    return {
        "title": kind_of(study).title(study),
        "warning_html": prose.as_html(study.content_warning),
        "consent_html": prose.as_html(consent.text),
        "consent_version": consent.version,
        "has_quiz": bool(study.quiz),
    }


def quiz_context(study: Study, annotator: Annotator) -> dict[str, Any]:
    return {
        "questions": [
            (prose.as_html(each.text), [prose.as_inline_html(choice) for choice in each.choices])
            for each in quiz.parse_quiz(study.quiz)
        ],
        "attempt": quiz.attempt_key(study, annotator),
        "failed_before": bool(annotator.quiz_scores),
        "attempts_left": study.quiz_attempts - len(annotator.quiz_scores),
        "pass_percent": study.quiz_pass_percent,
    }


def quiz_page(request: HttpRequest, channel: Channel, annotator: Annotator) -> HttpResponse:
    return page(request, channel, "annotate/quiz.html", annotator, **quiz_context(channel.study, annotator))


def task_context(
    study: Study, candidate: Candidate, shown: dict[str, Any], sent: Mapping[str, str]
) -> dict[str, Any]:
    """What every question's page needs, around what its question type shows."""
    return {
        **toolbar_context(shown["sides"]),
        "prompt": blind_prompt(study, candidate.scenario.prompt),
        "reference": blind_reference(study, candidate.scenario),
        "step_limit": candidate.step_limit,
        "reason": sent.get("reason", ""),
        "require_reason": study.require_reason,
        "max_reason": MAX_REASON,
        "minimum_seen": study.minimum_seen_percent,
        "skip_reasons": Assignment.SkipReason.choices,
        **shown,
    }


def task_page(
    request: HttpRequest,
    channel: Channel,
    assignment: Assignment,
    task: Page,
    *,
    notice: str = "",
    sent: Mapping[str, str] | None = None,
    problems: Sequence[str] = (),
    version: int = 0,
) -> HttpResponse:
    """A page of an assignment. `sent` fills its form, and with a `version` it changes the last answer."""
    study, question, claim = channel.study, question_of(assignment), task.claim
    start = reverse("judge", args=[channel.token, assignment.token])
    address = f"{start}{task.number}/" if task.number else start
    shown = question.show_page(assignment, task, [f"{address}media/{each}/" for each in SIDES], sent or {})
    for side, candidate in zip(shown["sides"], task.candidates, strict=True):
        side["token"] = _side_token(assignment.token, candidate)
    is_practice, is_answered = claim.purpose == Purpose.PRACTICE, task.number < len(assignment.answers)
    response = page(
        request,
        channel,
        question.template,
        assignment.annotator,
        address=f"{start}{task.number}/change/{version}/" if version else address,
        renew_address=f"{address}renew",
        is_revising=bool(version),
        start_address=start,
        notice=notice,
        problems=problems,
        is_practice=is_practice,
        is_last_step=task.is_last_step and not version,
        is_looking_back=is_answered and not (is_practice or version),
        feedback=_feedback(assignment, claim) if is_practice and is_answered else None,
        instruction=question.attention_instruction(assignment, claim)
        if claim.purpose == Purpose.ATTENTION
        else "",
        **task_context(study, task.candidates[0], shown, sent or {}),
    )
    if len(response.content) > COMPRESS_FROM_BYTES:
        GZipMiddleware(lambda _: response)(request)
    return response


def _side_token(sitting: str, candidate: Candidate) -> str:
    """The key under which the browser keeps a side's scroll position and seen share.

    It is new in each sitting, or it would tell that a candidate has come round again, as in a repeat check.
    """
    return salted_hmac("side", f"{sitting} {candidate.pk}", algorithm="sha256").hexdigest()[:20]


def _feedback(assignment: Assignment, claim: Claim) -> dict[str, Any]:
    known = assignment.study.known_pairs.filter(pair=claim.pair_id).first()
    html = blind_html(blind_of(assignment.study), known.feedback) if known else ""
    return {"html": html, **question_of(assignment).feedback(assignment, claim)}


def study_context(study: Study) -> dict[str, Any]:
    """What annotators' pages may know of a study. Its name could give systems away."""
    return {
        "noun": study.candidate_noun,
        "kind": kind_of(study),
        "keys_template": questions_for(study)[0].keys_template,
        "simulated": study.simulated,
        "goal": study.pairs_per_annotator,
        "instructions_html": prose.as_html(study.instructions),
    }


def page(
    request: HttpRequest, channel: Channel, template: str, annotator: Annotator | None = None, **context: Any
) -> HttpResponse:
    """Render a page in the annotators' frame."""
    context |= study_context(channel.study) | {
        "frame": "annotate/swap.html" if request.headers.get("HX-Request") else "annotate/base.html",
        "join_path": own_path(channel, annotator) if annotator else reverse("join", args=[channel.token]),
        "judged": annotator.answers if annotator else 0,
        "demo_slug": channel.study.slug if channel.study.simulated and settings.SIDEWISE_DEMO else "",
    }
    if annotator and not context.get("is_revising"):
        revisable, lapsed = judging.recent_work(channel.study, annotator)
        if revisable:
            last_page = [channel.token, revisable.token, len(revisable.answers) - 1]
            context["revise_address"] = reverse("revise", args=last_page)
        if lapsed and (address := reverse("judge", args=[channel.token, lapsed.token])) != context.get(
            "address"
        ):
            context["lapsed_address"] = address
    return render(request, template, context)
