"""A person's standing: what they have done, for how long, and how it ended. It changes only here.

An outcome is final once they have the code for a reward, have been screened out, or have been paid anything.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime, timedelta

from django.utils import timezone

from annotate import checks, leasing, quiz, services
from annotate.models import Annotator, Assignment, Claim, Completion, Purpose
from studies.locking import study_lock
from studies.models import Study

WORKED = (Completion.COMPLETE, Completion.PARTIAL, Completion.SCREENED_OUT)
# A task's page reports every 40 seconds while it is in use. What goes beyond this is a break.
LONGEST_SILENCE = timedelta(minutes=10)


def note_activity(annotator: Annotator) -> None:
    """Count the time since an annotator's last request as working time."""
    with study_lock(annotator.study_id):
        annotator.refresh_from_db(fields=["answers", "seconds_worked", "active_at", "outcome", "finished_at"])
        if not annotator.outcome:
            _count(annotator)


def note_answer(study: Study, annotator: Annotator) -> None:
    """Count the time of an answer, which may complete the work. The annotator was read under the lock."""
    _count(annotator)
    if annotator.outcome not in ("", Completion.PARTIAL) or _is_paid_for_leaving(annotator):
        return
    if study.pairs_per_annotator and annotator.answers >= study.pairs_per_annotator:
        left_work = True  # so only the quota can make it complete
    elif annotator.outcome and _may_be_dealt(study, annotator):  # this answer was overtaken by their Stop
        left_work = _give_up_work(study, annotator)
    else:
        return
    if not _has_payment(annotator) and _outcome(study, annotator, left_work) == Completion.COMPLETE:
        _record(annotator, Completion.COMPLETE)


def answer_quiz(study: Study, annotator: Annotator, sent: Mapping[str, str]) -> None:
    with study_lock(study.pk):
        note_activity(annotator)
        quiz.mark(study, annotator, sent)
        if quiz.is_screened_out(study, annotator):
            settle(study, annotator)


def stop(study: Study, annotator: Annotator) -> None:
    """End an annotator's part because they chose to go.

    It is partial only if there was still work for them.
    """
    with study_lock(study.pk):
        annotator.refresh_from_db()
        if annotator.finished_at is None:
            if not annotator.outcome:
                _count(annotator)
            left_work = _give_up_work(study, annotator)
            _record(annotator, _outcome(study, annotator, left_work), is_over=True)


def end(annotator: Annotator) -> None:
    """End an annotator's part because they are being paid for it, or have given their place back."""
    with study_lock(annotator.study_id):
        annotator.refresh_from_db()
        if annotator.finished_at is None:
            leasing.release(annotator)
            _record(annotator, annotator.outcome or _outcome(annotator.study, annotator, True), is_over=True)


def settle(study: Study, annotator: Annotator) -> None:
    """Record how an annotator's part ended, when there is nothing more to give them."""
    with study_lock(study.pk):
        annotator.refresh_from_db()
        if not (annotator.finished_at and annotator.outcome):
            has_gone = annotator.submission_status == services.TIMED_OUT  # entering a code changes that
            _record(annotator, _outcome(study, annotator, False), is_over=has_gone)


def can_resume(study: Study, annotator: Annotator) -> bool:
    is_final = _is_final(annotator) or annotator.excluded_at or _has_payment(annotator)
    return annotator.finished_at is not None and study.status == Study.Status.OPEN and not is_final


def resume(study: Study, annotator: Annotator) -> bool:
    """Let an annotator who stopped go on. Return False if there is no work to go back to."""
    with study_lock(study.pk):
        annotator.refresh_from_db()
        if can_resume(study, annotator):
            is_paid_part = annotator.outcome == Completion.PARTIAL and _is_on_paid_channel(annotator)
            needs_work = is_paid_part and _may_be_dealt(study, annotator)
            if needs_work and not isinstance(leasing.next_assignment(study, annotator), Assignment):
                return False
            Annotator.objects.filter(pk=annotator.pk).update(finished_at=None)
            carry_on(annotator)
    return True


def carry_on(annotator: Annotator) -> None:
    """Clear the ending of an annotator who is at work again. The time between does not count as work."""
    unfinished = Annotator.objects.filter(pk=annotator.pk, finished_at=None)
    unfinished.update(outcome="", ended_at=None, active_at=timezone.now())


def _count(annotator: Annotator) -> None:
    """Add the time since the annotator was last active to their working time, up to a limit."""
    now = timezone.now()
    silence = now - (annotator.active_at or annotator.created_at)
    seconds = max(0.0, min(silence, LONGEST_SILENCE).total_seconds())
    annotator.seconds_worked, annotator.active_at = (annotator.seconds_worked or 0) + seconds, now
    Annotator.objects.filter(pk=annotator.pk).update(seconds_worked=annotator.seconds_worked, active_at=now)


def _may_be_dealt(study: Study, annotator: Annotator) -> bool:
    is_through_quiz = annotator.quiz_passed or not study.quiz
    return study.status == Study.Status.OPEN and is_through_quiz and not annotator.excluded_at


def _give_up_work(study: Study, annotator: Annotator) -> bool:
    """Release what the annotator holds, and return whether the study still had work for them."""
    leasing.release(annotator, only_if_answered=True)
    if _may_be_dealt(study, annotator):
        leasing.next_assignment(study, annotator)
    return leasing.release(annotator) and study.status == Study.Status.OPEN


def _outcome(study: Study, annotator: Annotator, left_work: bool) -> str:
    """Work out how an annotator's part ended: complete, partial, screened out or without work."""
    if quiz.is_screened_out(study, annotator):
        return Completion.SCREENED_OUT
    history = checks.history_of(annotator)
    done = checks.answered(history)
    skips = sum(each.status == Claim.Status.SKIPPED and each.purpose != Purpose.PRACTICE for each in history)
    was_cut_short = not left_work and skips <= done and not _walked_away(study, annotator)
    if done and (was_cut_short or done >= (study.pairs_per_annotator or float("inf"))):
        return Completion.COMPLETE
    met_quiz = annotator.quiz_scores or not annotator.quiz_passed
    return Completion.PARTIAL if history or met_quiz else Completion.NO_WORK


def _walked_away(study: Study, annotator: Annotator) -> bool:
    """Whether they had left their last page unanswered, and so had gone before the work ran out."""
    if annotator.submission_status == services.TIMED_OUT:
        return True
    last = annotator.assignments.order_by("expires_at", "pk").last()
    if last is None or last.status == Assignment.Status.SKIPPED:
        return False
    if last.status == Assignment.Status.ANSWERED:  # perhaps from an old tab, long after the study stopped
        answered_at = datetime.fromisoformat(last.answers[-1]["at"]) if last.answers else last.shown_at
        return study.status != Study.Status.OPEN and answered_at > last.expires_at
    return last.status == Assignment.Status.LEASED or last.expires_at < timezone.now()


def _record(annotator: Annotator, outcome: str, *, is_over: bool = False) -> None:
    """Store how an annotator's part ended."""
    if outcome != annotator.outcome:
        annotator.outcome, annotator.ended_at = outcome, timezone.now()
    if is_over or _is_final(annotator):
        annotator.finished_at = annotator.finished_at or timezone.now()
    annotator.save(update_fields=["outcome", "ended_at", "finished_at"])


def _is_final(annotator: Annotator) -> bool:
    """Whether the annotator may do no more work, since it would go unpaid."""
    is_rewarded = annotator.outcome == Completion.COMPLETE and _is_on_paid_channel(annotator)
    return is_rewarded or annotator.outcome == Completion.SCREENED_OUT or _is_paid_for_leaving(annotator)


def _is_paid_for_leaving(annotator: Annotator) -> bool:
    """Whether the service pays for the way that they left.

    A reward as well would pay for the same work twice.
    """
    channel = annotator.channel
    return bool(channel and channel.exit_cents and annotator.outcome in channel.service.paid_exits)


def _is_on_paid_channel(annotator: Annotator) -> bool:
    return annotator.channel is not None and annotator.channel.is_paid


def _has_payment(annotator: Annotator) -> bool:
    return annotator.payments.counted().exists()
