"""Pay bonuses at most once. A payment whose answer was lost is looked up, and never sent again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.models import Annotator, Channel, Completion, Payment
from annotate.recruiting import payments, prolific_submissions
from annotate.recruiting.pay import Account
from annotate.recruiting.prolific_client import Prolific, ProlificError, Refused, Submission
from sidewise.errors import InputError
from sidewise.wording import money
from studies import audit, jobs
from studies.locking import study_lock
from studies.models import Study

JOB = "pay bonuses"
MOST_CENTS = 100_00
MINUTES_TO_APPEAR = 15  # Prolific pays some minutes after it is asked

Kind, Status = Payment.Kind, Payment.Status
_UNSENT = (Status.INTENDED, Status.PREPARED)
_UNSETTLED = Q(kind=Kind.BONUS, status__in=Payment.UNSETTLED)


def order(
    channel: Channel,
    amounts: Mapping[Annotator, int],
    key: str,
    actor: str,
    *,
    seen: Collection[str] | None = None,
) -> None:
    """Record bonuses to be paid, and queue the job.

    `key` comes with the confirmation page, so sending that twice orders once.
    """
    with study_lock(channel.study_id):
        if Payment.objects.filter(order=key).exists():
            return
        for account, cents in zip(check(amounts, seen), amounts.values(), strict=True):
            values = {"order": key, "cents": cents, "replaces_reward": not account.gets_reward}
            bonus = payments.add(channel, account.annotator, **values)
            audit.record(channel.study, actor, f"Ordered {payments.describe(bonus)}")
        jobs.enqueue(channel.study, JOB, channel_id=channel.pk)


def check(amounts: Mapping[Annotator, int], seen: Collection[str] | None) -> list[Account]:
    """Refuse amounts that cannot be paid, or accounts that changed since the page showed them."""
    if not amounts:
        raise InputError("Enter a bonus for at least one annotator.")
    accounts = []
    for annotator, cents in amounts.items():
        annotator.refresh_from_db()
        account, name = Account.of(annotator), annotator.platform_id
        if seen is not None and account.fingerprint not in seen:
            raise InputError(
                f"Nothing was paid: {name} has finished or been paid since that page was loaded. "
                "Check what is still owed below."
            )
        if not 0 < cents <= MOST_CENTS:
            raise InputError(f"{name}: a bonus must be from 0.01 to {MOST_CENTS // 100}.")
        if not annotator.submission_id:
            raise InputError(f"{name} has no submission on Prolific to add a bonus to.")
        if annotator.payments.filter(_UNSETTLED).exists():
            raise InputError(f"{name} has an earlier bonus that is not settled yet.")
        accounts.append(account)
    return accounts


def pay_all(study: Study, progress: jobs.Progress, channel_id: int) -> None:
    """The job that sends a channel's ordered bonuses."""
    channel = study.channels.get(pk=channel_id)
    client = Prolific(channel.secret)
    unsettled = list(channel.payments.filter(_UNSETTLED).select_related("annotator").order_by("pk"))
    for done, bonus in enumerate(unsettled):
        progress("Paying bonuses", done, len(unsettled))
        assert bonus.annotator  # nobody is erased while a payment is unsettled
        if bonus.status in _UNSENT:
            _prepare(client, channel, bonus, bonus.annotator)
        if _at(bonus, Status.PREPARED).update(status=Status.SENDING, sent_at=timezone.now()):
            _send(client, bonus)
        for doubtful in _at(bonus, Status.SENDING):
            found = client.submission(bonus.annotator.submission_id)
            # A restored backup may hold one that was never prepared, and so never counted the earlier ones.
            before = max(doubtful.equal_bonuses_before, _paid_alike(bonus.annotator, doubtful))
            if found.bonuses.count(doubtful.cents) > before:
                _settle(bonus, [Status.SENDING], Status.PAID, "Found on the submission.")


def look_up_unconfirmed(channel: Channel) -> None:
    if channel.payments.filter(_UNSETTLED).exists():
        jobs.enqueue(channel.study, JOB, channel_id=channel.pk)


def settle_by_hand(bonus: Payment, *, paid: bool, actor: str) -> None:
    """Record an unconfirmed bonus as paid or failed, as its owner saw it on Prolific. Nothing is sent."""
    if not paid and bonus.sent_at and timezone.now() - bonus.sent_at < timedelta(minutes=MINUTES_TO_APPEAR):
        raise InputError(
            f"Prolific may yet pay it. Look again {MINUTES_TO_APPEAR} minutes after it was sent."
        )
    _settle(bonus, [Status.SENDING], Status.PAID if paid else Status.NOT_PAID, "Checked on Prolific.", actor)


def _prepare(client: Prolific, channel: Channel, bonus: Payment, annotator: Annotator) -> None:
    assert bonus.cents
    try:
        submission = client.submission(annotator.submission_id)
        if not (obstacle := _obstacle(channel, bonus, annotator, submission)):
            remote_id, cents = client.prepare_bonus(submission, bonus.cents)
            if cents != bonus.cents:
                obstacle = f"Prolific read the amount as {money(cents, channel.currency)}."
    except Refused as refusal:
        if refusal.status == 429:
            raise
        obstacle = str(refusal)
    if obstacle:
        _settle(bonus, _UNSENT, Status.NOT_PAID, obstacle)
        return
    # Prolific pays in its own time, so an earlier one of ours may not be on the submission yet.
    before = max(submission.bonuses.count(bonus.cents), _paid_alike(annotator, bonus))
    _at(bonus, *_UNSENT).update(status=Status.PREPARED, remote_id=remote_id, equal_bonuses_before=before)


def _paid_alike(annotator: Annotator, bonus: Payment) -> int:
    return annotator.payments.filter(kind=Kind.BONUS, cents=bonus.cents, status=Status.PAID).count()


def _obstacle(channel: Channel, bonus: Payment, annotator: Annotator, submission: Submission) -> str:
    """Why an ordered bonus should no longer be paid, as when someone has paid it on Prolific itself."""
    if submission.identity != annotator.identity:
        return "The submission that they came with is someone else’s."
    prolific_submissions.take_in(channel, annotator, submission)
    news = annotator.payments.filter(pk__gt=bonus.pk, was_found=True)
    if not bonus.replaces_reward:
        news = news.filter(kind=Kind.BONUS)
    elif annotator.outcome == Completion.SCREENED_OUT and channel.exit_cents:
        news = news.exclude(kind=Kind.SCREEN_OUT)  # the suggested bonus allowed for it
    return "Prolific shows a payment that the order did not allow for." if news.exists() else ""


def _send(client: Prolific, bonus: Payment) -> None:
    bonus.refresh_from_db(fields=["remote_id"])
    try:
        client.pay_bonus(bonus.remote_id)
    except Refused as refusal:
        if refusal.status == 429:
            _at(bonus, Status.SENDING).update(status=Status.PREPARED)
            raise
        _settle(bonus, [Status.SENDING], Status.NOT_PAID, str(refusal))
    except ProlificError as error:
        _at(bonus, Status.SENDING).update(
            note=f"{error} It may have been paid, so it will not be sent again."
        )
    else:
        _settle(bonus, [Status.SENDING], Status.PAID, "")


def _at(bonus: Payment, *statuses: str) -> QuerySet[Payment]:
    return Payment.objects.filter(pk=bonus.pk, kind=Kind.BONUS, status__in=statuses)


def _settle(
    bonus: Payment, old: Collection[str], new: Payment.Status, note: str, actor: str = "Prolific"
) -> None:
    with study_lock(bonus.channel.study_id):
        if _at(bonus, *old).update(status=new, note=note):
            audit.record(
                bonus.channel.study, actor, f"{new.label}: {payments.describe(bonus)}. {note}".strip()
            )


jobs.register(JOB, pay_all, queue="services")
