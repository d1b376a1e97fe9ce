"""Record payments: those ordered here, those found on the service, and those an owner made by hand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from annotate import standing
from annotate.models import Annotator, Channel, Payment
from annotate.recruiting.pay import Account, Payroll
from sidewise.wording import money
from studies import audit
from studies.locking import study_lock

Kind, Status = Payment.Kind, Payment.Status


class Line(NamedTuple):
    """One person's part of the lists to paste, as a page showed it."""

    pseudonym: str
    fingerprint: str
    is_approved: bool
    bonus_cents: int
    replaces_reward: bool
    reward_cents: int | None
    currency: str


def add(channel: Channel, annotator: Annotator, **values: Any) -> Payment:
    """Record a payment, under the lock.

    It ends the annotator's part, or they could also earn the reward for paid work.
    """
    standing.end(annotator)
    return Payment.objects.create(
        channel=channel, annotator=annotator, **{"currency": channel.currency} | values
    )


def describe(payment: Payment) -> str:
    amount = "" if payment.cents is None else f" of {money(payment.cents, payment.currency)}"
    who = payment.annotator.pseudonym if payment.annotator else "an erased annotator"
    return f"the {payment.get_kind_display().lower()}{amount} for {who}"


def note_submission_paid(channel: Channel, annotator: Annotator, kind: str, cents: int | None) -> None:
    """Record that the service reports a submission as paid."""
    payment = annotator.payments.exclude(kind=Kind.BONUS).first()
    if payment is None:
        payment = add(channel, annotator, kind=kind, cents=cents, was_found=True)
    if payment.status != Status.PAID:
        if payment.kind != kind or payment.cents is None:  # or else it keeps the amount that was approved
            payment.kind, payment.cents = kind, cents
        payment.status, payment.note = Status.PAID, ""
        payment.save()
        audit.record(channel.study, channel.get_kind_display(), f"Paid: {describe(payment)}.")


def note_bonuses_found(channel: Channel, annotator: Annotator, amounts: Sequence[int]) -> None:
    """Record the bonuses that the service shows and we lack. `amounts` are all that it shows."""
    sent = annotator.payments.filter(kind=Kind.BONUS, status__in=[Status.SENDING, Status.PAID])
    for cents in (Counter(amounts) - Counter(each.cents or 0 for each in sent)).elements():
        values = {"cents": cents, "status": Status.PAID, "was_found": True}
        payment = add(channel, annotator, replaces_reward=not Account.of(annotator).gets_reward, **values)
        audit.record(channel.study, channel.get_kind_display(), f"Found paid: {describe(payment)}.")


def lines_of(channel: Channel, owed: Payroll) -> list[Line]:
    return [
        Line(
            each.annotator.pseudonym,
            each.fingerprint,
            each.is_due_reward,
            each.suggested_cents,
            not each.gets_reward,
            channel.reward_cents,
            channel.currency,
        )
        for each in owed.accounts
        if each.is_due_reward or each.suggested_cents
    ]


def note_paid_by_hand(channel: Channel, lines: Sequence[Line], actor: str) -> int:
    """Record that what was on the lists has been paid. Doing so twice adds nothing."""
    added: list[Payment] = []
    for line in lines:
        with study_lock(channel.study_id):
            if (annotator := channel.annotators.filter(pseudonym=line.pseudonym).first()) is None:
                continue
            wanted: list[dict[str, Any]] = []
            if line.is_approved and not Account.of(annotator).for_submission:
                wanted.append({"kind": Kind.REWARD, "cents": line.reward_cents or channel.reward_cents})
            if line.bonus_cents and not annotator.payments.filter(order=line.fingerprint).exists():
                wanted.append(
                    {
                        "cents": line.bonus_cents,
                        "order": line.fingerprint,
                        "replaces_reward": line.replaces_reward,
                    }
                )
            for values in wanted:
                added.append(add(channel, annotator, status=Status.PAID, currency=line.currency, **values))
                audit.record(channel.study, actor, f"Paid by hand: {describe(added[-1])}.")
    return len(added)


def fill_in_amounts(channel: Channel) -> None:
    """Give an amount to payments that were recorded before the channel stated one."""
    for kind, cents in ((Kind.REWARD, channel.reward_cents), (Kind.SCREEN_OUT, channel.exit_cents)):
        if cents:
            channel.payments.filter(kind=kind, cents=None).update(cents=cents, currency=channel.currency)


def settle_unfollowed(payment: Payment, *, paid: bool, actor: str) -> None:
    """Record what became of a payment that Sidewise can no longer ask Prolific about."""
    with study_lock(payment.channel.study_id):
        unsettled = Payment.objects.filter(pk=payment.pk, status__in=Payment.UNSETTLED)
        status = Status.PAID if paid else Status.NOT_PAID
        if unsettled.update(status=status, note="Checked on Prolific."):
            audit.record(payment.channel.study, actor, f"{status.label}: {describe(payment)}.")
            if not paid and payment.kind != Kind.BONUS:  # so that the submission can still be paid
                payment.delete()


def needing_attention(channel: Channel, owed: Payroll) -> list[Payment]:
    """The payments that are under way or in doubt, and the failures that no later payment has made good."""
    still_owed = {each.annotator.pk for each in owed.accounts if each.suggested_cents}
    latest, open_ones = {}, []
    for payment in channel.payments.select_related("annotator").order_by("pk"):
        if not (payment.was_found and payment.annotator_id in still_owed):
            latest[payment.annotator_id] = payment
        if payment.status in Payment.UNSETTLED and (
            payment.kind == Kind.BONUS or payment.note or not channel.is_linked
        ):
            open_ones.append(payment)
    return open_ones + [each for each in latest.values() if each.status == Status.NOT_PAID and each.annotator]
