"""Leaving an annotator's judgments out, putting them back, and erasing a person. None of it bears on pay."""

from __future__ import annotations

from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotate import leasing, standing
from annotate.models import Annotator, Claim, Payment, VotesRead
from annotate.questions.base import clean_text
from sidewise.errors import InputError
from studies import audit, mail
from studies.locking import mark_boards_stale, study_lock
from studies.models import Event, Study

Status = Claim.Status


def exclude(annotator: Annotator, reason: str, actor: str) -> None:
    """Leave out an annotator's answers, and put their pairs back in the pool."""
    if not (reason := clean_text(reason)[:1000]):
        raise InputError("Give a reason for the exclusion. It goes in the study’s log.")
    with study_lock(annotator.study_id):
        included = Annotator.objects.filter(pk=annotator.pk, excluded_at=None)
        if included.update(excluded_at=timezone.now(), exclusion_reason=reason):
            leasing.release(annotator)
            _move_all(annotator, Status.JUDGED, Status.EXCLUDED)
            news = f"Excluded {annotator.pseudonym}: {reason}"
            audit.record(annotator.study, actor, news, Event.Kind.EXCLUSION, annotator.pseudonym)
    annotator.refresh_from_db()


def include(annotator: Annotator, actor: str) -> None:
    """Count an excluded annotator's answers again.

    Pairs that others have filled meanwhile end up with more judgments than they asked for.
    """
    with study_lock(annotator.study_id):
        annotator.refresh_from_db()
        if annotator.withdrew:
            raise InputError("This annotator withdrew, so their judgments cannot be used.")
        if annotator.excluded_at:
            annotator.excluded_at, annotator.exclusion_reason = None, ""
            annotator.save(update_fields=["excluded_at", "exclusion_reason"])
            _move_all(annotator, Status.EXCLUDED, Status.JUDGED)
            audit.record(annotator.study, actor, f"Included {annotator.pseudonym} again")


def withdraw(annotator: Annotator) -> None:
    """Leave out an annotator's answers at their own request.

    Their identifier stays, so that they can still be paid.
    """
    study, name = annotator.study, annotator.pseudonym
    news = (
        f"{name} withdrew. Their answers are left out from now on, and no publication here shows their "
        "written reasons. Votes that were published stay, and so do copies that you host elsewhere."
    )
    with study_lock(study.pk):
        if not Annotator.objects.filter(pk=annotator.pk, withdrew=False).update(withdrew=True):
            return
        standing.stop(study, annotator)
        exclude(annotator, "Withdrew", name)
        audit.record(study, name, news)
    mail.tell_owners(study, "An annotator has withdrawn", news)


def erase(annotator: Annotator, actor: str) -> None:
    """Delete an annotator, with their identity, words and judgments."""
    study = annotator.study
    with study_lock(study.pk):
        if annotator.payments.filter(status__in=Payment.UNSETTLED).exists():
            raise InputError("A payment to this annotator is not settled yet. Settle it first.")
        for status in (Status.LEASED, Status.JUDGED, Status.SKIPPED):
            _move_all(annotator, status, Status.EXPIRED)
        annotator.judgments.all().delete()
        annotator.payments.update(erased_payee=payee_hash(study, annotator.identity))
        VotesRead.objects.filter(study=study, reader=annotator.label).delete()
        # A reason for an exclusion may quote or name them.
        name = annotator.pseudonym
        study.events.filter(kind=Event.Kind.EXCLUSION, pseudonym=name).update(text=f"Excluded {name}")
        audit.record(study, actor, f"Erased {name}", Event.Kind.ERASURE, name)
        annotator.delete()


def payee_hash(study: Study, identity: str) -> str:
    """A keyed hash that stays on an erased person's payments, so that they cannot join and be paid again."""
    return salted_hmac(__name__, f"{study.key} {identity}", algorithm="sha256").hexdigest()


def was_paid_and_erased(study: Study, identity: str) -> bool:
    return (
        Payment.objects.counted()
        .filter(channel__study=study, erased_payee=payee_hash(study, identity))
        .exists()
    )


def _move_all(annotator: Annotator, old: str, new: str) -> None:
    leasing.move(list(annotator.claims.filter(status=old)), new)
    mark_boards_stale(annotator.study_id)
