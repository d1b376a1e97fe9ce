"""What each annotator is owed, from their standing and their payments. Flags and exclusions play no part."""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from annotate import services, standing
from annotate.models import Annotator, Channel, Completion, Payment
from annotate.sona import CREDIT_GRANTED
from sidewise.wording import money

MINIMUM_HOURLY_CENTS = {"GBP": 600, "USD": 800}  # Prolific's
AWAITING_REVIEW = "AWAITING REVIEW"
UNDER_WAY = ("", "RESERVED", "ACTIVE")
GIVEN_UP = ("RETURNED", "REJECTED")
NOT_APPROVABLE = (*GIVEN_UP, services.TIMED_OUT, services.NOT_FOUND)

Kind = Payment.Kind


def whole_units(cents: int) -> str:
    """Format cents as 1.50, as Prolific takes bonuses."""
    return f"{cents // 100}.{cents % 100:02}"


@dataclass
class Account:
    annotator: Annotator
    payments: list[Payment]  # those that count
    suggested_cents: int = 0

    @classmethod
    def of(cls, annotator: Annotator) -> Account:
        return cls(annotator, list(annotator.payments.counted()))

    @property
    def minutes(self) -> float:
        return (self.annotator.seconds_worked or 0) / 60

    @property
    def worked(self) -> bool:
        person = self.annotator
        if person.submission_status == services.NOT_FOUND:
            return False
        if person.outcome:
            return person.outcome in standing.WORKED
        return bool(person.seconds_worked or person.answers)

    @property
    def paid_cents(self) -> int:
        return sum(each.cents or 0 for each in self.payments)

    @property
    def for_submission(self) -> Payment | None:
        return next((each for each in self.payments if each.kind != Kind.BONUS), None)

    @property
    def is_paid_by_bonus(self) -> bool:
        return any(each.replaces_reward for each in self.payments)

    @property
    def is_due_reward(self) -> bool:
        """Whether they have earned the full reward.

        Anyone else who worked is paid for their time, by a bonus.
        """
        person = self.annotator
        is_approvable = (
            person.outcome == Completion.COMPLETE and person.submission_status not in NOT_APPROVABLE
        )
        return is_approvable and not (self.for_submission or self.is_paid_by_bonus)

    @property
    def gets_reward(self) -> bool:
        return self.is_due_reward or any(each.kind == Kind.REWARD for each in self.payments)

    @property
    def may_be_approved(self) -> bool:
        """Whether their submission can be approved. Approving twice does no harm."""
        is_unpaid = self.for_submission is None or self.for_submission.status != Payment.Status.PAID
        return self.annotator.submission_status == AWAITING_REVIEW and is_unpaid and not self.is_paid_by_bonus

    @property
    def is_ticked(self) -> bool:
        """Whether they are selected for approval by default."""
        was_lost = self.for_submission is not None and self.for_submission.status == Payment.Status.INTENDED
        return self.may_be_approved and (self.is_due_reward or was_lost)

    def should_return(self, channel: Channel) -> bool:
        """Whether to ask them to return their submission, which Prolific would in time approve and pay."""
        # Without a token, any submission that is not known to have ended may be awaiting review.
        waiting = (AWAITING_REVIEW,) if channel.is_linked else (AWAITING_REVIEW, *UNDER_WAY)
        is_waiting = channel.kind == services.PROLIFIC and self.annotator.submission_status in waiting
        return self.is_paid_by_bonus and is_waiting

    @property
    def is_owed(self) -> bool:
        is_credited = self.annotator.submission_status == CREDIT_GRANTED
        is_unpaid = self.worked and not (self.payments or is_credited)
        return bool(self.suggested_cents) or is_unpaid or (self.is_due_reward and not is_credited)

    @property
    def fingerprint(self) -> str:
        """A digest of their pay, which a form sends back so that it cannot pay twice."""
        others = sorted(each.pk for each in self.payments if each.kind != Kind.REWARD)
        state = (self.annotator.pseudonym, self.gets_reward, others)
        return hashlib.sha256(repr(state).encode()).hexdigest()[:16]

    @property
    def suggested(self) -> str:
        return whole_units(self.suggested_cents) if self.suggested_cents else ""


@dataclass
class Payroll:
    accounts: list[Account]
    median_minutes: float | None
    hourly_cents: float | None = None
    warning: str = ""

    @property
    def approve_list(self) -> str:
        return "\n".join(each.annotator.platform_id for each in self.accounts if each.is_due_reward)

    @property
    def bonus_list(self) -> str:
        return "\n".join(
            f"{each.annotator.platform_id},{each.suggested}" for each in self.accounts if each.suggested
        )


def payroll(channel: Channel) -> Payroll:
    """Every annotator's account on a channel, with the totals."""
    accounts = [] if channel.kind == services.OPEN else _accounts(channel)
    finished = [each for each in accounts if each.annotator.outcome == Completion.COMPLETE]
    # Those who were cut short would make the work look quicker, and so better paid, than it is.
    whole = [each for each in finished if each.annotator.answers >= (channel.study.pairs_per_annotator or 0)]
    typical = median(each.minutes for each in whole or finished) if finished else None
    owed = Payroll(accounts, typical)
    if not channel.service.pays_money:
        return owed
    reward, minutes = channel.reward_cents or 0, typical or channel.minutes
    minimum = rate = float(MINIMUM_HOURLY_CENTS.get(channel.currency, 0))
    minimum_cents = 0  # for the whole of the work
    if reward and minutes:
        owed.hourly_cents = 60 * reward / minutes
        minimum_cents = _rounded_up(minimum * minutes / 60)
        rate = max(minimum, 60 * reward / (channel.minutes or minutes))
    for each in accounts:
        each.suggested_cents = _suggestion(channel, each, minimum_cents, rate)
    top_up = max(0, minimum_cents - reward)
    if top_up and (not finished or any(each.suggested_cents for each in finished)):
        owed.warning = (
            f"At the {'median' if typical else 'estimated'} time of {minutes:.0f} minutes, "
            f"the reward comes to {money(owed.hourly_cents or 0, channel.currency)} an hour, "
            f"under the minimum of {money(minimum, channel.currency)}. "
            f"Another {money(top_up, channel.currency)} each makes it up."
        )
    return owed


def _suggestion(channel: Channel, account: Account, minimum_cents: int, hourly_cents: float) -> int:
    """What they have earned, less what they have had and what the service is still to pay."""
    person, reward = account.annotator, channel.reward_cents or 0
    is_over = person.outcome or person.submission_status not in UNDER_WAY or not channel.study.is_collecting
    is_unknown = any(each.cents is None or each.currency != channel.currency for each in account.payments)
    if not (account.worked and is_over) or is_unknown:
        return 0
    if (paid := account.for_submission) and paid.kind == Kind.REWARD:
        reward = paid.cents or 0  # theirs, whatever the reward has become since
    top_up = max(0, minimum_cents - reward) if reward else 0
    earned = max(1, _rounded_up(hourly_cents * account.minutes / 60))
    if person.outcome == Completion.COMPLETE and person.submission_status not in GIVEN_UP:
        earned = reward + top_up if reward or account.gets_reward else earned
    elif reward:
        earned = min(earned, reward + top_up)
    to_come = reward if account.is_due_reward else _exit_payment_to_come(channel, account)
    return max(0, earned - account.paid_cents - to_come)


def _exit_payment_to_come(channel: Channel, account: Account) -> int:
    person = account.annotator
    is_covered = person.outcome in channel.service.paid_exits and person.submission_status in UNDER_WAY
    return (channel.exit_cents or 0) if is_covered and not account.for_submission else 0


def _rounded_up(cents: float) -> int:
    return math.ceil(round(cents, 6))


def _accounts(channel: Channel) -> list[Account]:
    people = list(channel.annotators.order_by("pk"))
    payments = defaultdict(list)
    for payment in channel.payments.counted().order_by("pk"):
        payments[payment.annotator_id].append(payment)
    return [Account(each, payments[each.pk]) for each in people]
