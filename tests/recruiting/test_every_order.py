"""Participants, a researcher and Prolific act in any order, while replies are lost or late.

Money is counted on the stand-in, and time by the test, so neither rests on Sidewise's own records.
For a longer search, set SIDEWISE_TEST_SEEDS to a range such as 0-200.
"""

import math
import os
from collections import Counter
from random import Random

import pytest
from django.db import transaction

from annotate import exclusions
from annotate.models import Annotator, Payment
from annotate.recruiting.bonuses import MINUTES_TO_APPEAR
from annotate.recruiting.pay import payroll
from annotate.recruiting.prolific_study import ScreenOut
from studies import lifecycle
from studies.models import Study
from tests.recruiting.helpers import QUIZ, account, drafted, from_prolific, owners_page, retry_jobs
from tests.support.fake_services import TOKEN
from tests.support.studies import open_study, plan_rows

pytestmark = pytest.mark.django_db

REWARD, MINUTES, QUOTA = 300, 10, 3
SECONDS_A_STEP = 10  # so short that the reward never needs topping up
STEPS = 45


class Participant:
    def __init__(self, world, name):
        world.fake.add_submission(name)
        self.world, self.name, self.submission = world, name, world.fake.submissions[f"sub-{name}"]
        self.tab = from_prolific(world.channel, name).start()
        self.row = Annotator.objects.filter(identity=f"prolific:{name}")
        self.joined_at, self.in_flight = world.clock.moment, []
        self.acted_at = None  # the first time that they sent a quiz, an answer or a skip

    def sees(self, marker):
        return marker in self.tab.response.text

    @property
    def can_stop(self):
        return self.sees('finish"') and not (self.sees('id="finished"') or self.sees('id="quiz"'))

    def moves(self):
        in_quiz, at_work, status = (
            self.sees('id="quiz"'),
            self.sees('id="judgment"'),
            self.submission["status"],
        )
        return {
            self.pass_quiz: 12 * in_quiz,
            self.fail_quiz: 5 * in_quiz,
            self.judge: 9 * at_work,
            self.judge_unanswered: 2 * at_work,
            self.judge_slowly: 3 * at_work,
            self.skip: 2 * at_work,
            self.stop: 4 * self.can_stop,
            self.resume: 3 * self.sees('name="resume"'),
            self.withdraw: 0.3 * self.sees('name="withdraw"'),
            self.late_answer_arrives: 3 * bool(self.in_flight),
            self.enter_code: 5 * (self.sees('id="code"') and status in ("ACTIVE", "TIMED-OUT")),
            self.time_out: 0.5 * (status == "ACTIVE"),
            self.give_back: 0.3 * (status in ("ACTIVE", "AWAITING REVIEW")),
            self.reload: 1.5,
            self.come_back_after_erasure: 2 * bool(self.received),
        }

    def _send(self, selector, **values):
        self.acted_at = self.acted_at or self.world.clock.moment
        self.tab.send(selector, **values)

    def pass_quiz(self):
        self._send("#quiz", q0=1)

    def fail_quiz(self):
        self._send("#quiz", q0=0)

    def judge(self):
        self._send("form#judgment")

    def skip(self):
        self._send("form#skip")

    def judge_slowly(self):
        self.in_flight.append(self.tab.filled("form#judgment"))

    def late_answer_arrives(self):
        self.tab.request("post", *self.in_flight.pop(), **{"X-Sidewise-Outbox": "1"})

    def judge_unanswered(self):
        self.judge_slowly()
        self.late_answer_arrives()

    def stop(self):
        self.tab.stop()

    def resume(self):
        self.tab.stop(resume=1)

    def withdraw(self):
        self.tab.stop(withdraw=1)

    def reload(self):
        self.tab = from_prolific(self.world.channel, self.name).open()

    def come_back_after_erasure(self):
        """They are erased once what they were paid is known here, and then try to take part again."""
        world = self.world
        world.fake.stale_list, world.fake.faults = None, []
        world.fake.catch_up()
        world.give_token_back()
        world.refresh()
        if not self.row.get().payments.filter(status__in=Payment.UNSETTLED).exists():
            recorded = list(Payment.objects.values_list("cents", "currency").order_by("pk"))
            exclusions.erase(self.row.get(), "owner")
            world.people.remove(self)
            world.erased.append((self, self.received))
            assert list(Payment.objects.values_list("cents", "currency").order_by("pk")) == recorded
            assert not from_prolific(world.channel, self.name).start().has("#judgment, #quiz")

    def enter_code(self):
        self.world.fake.enter_code(self.submission["id"], self.tab.text("#code"))

    def time_out(self):
        self.submission["status"] = "TIMED-OUT"

    def give_back(self):
        self.submission["status"] = "RETURNED"

    @property
    def received(self):
        return self.world.fake.paid.get(self.submission["id"], 0) + sum(self.submission["bonus_payments"])


class World:
    def __init__(self, study, fake, clock, random):
        fake.submissions, fake.paid, fake.accepted, fake.faults, fake.stale_list = {}, {}, [], [], None
        fake.is_slow, fake.offers_screen_out = random.random() < 0.6, random.random() < 0.5
        self.study, self.fake, self.clock, self.random, self.people = study, fake, clock, random, []
        lifecycle.configure(study, quiz=random.choice(["", QUIZ]), attention_checks=random.randrange(2))
        self.channel = drafted(study, REWARD, screen_out=ScreenOut(5, 10))
        self.page, self.old_page = owners_page(self.channel), None
        self.old_list, self.erased = None, []

    def moves(self):
        status = self.study.status
        moves = {
            self.join: (12 if len(self.people) < 2 else 1) * (len(self.people) < 4 and status == "open"),
            self.close: 0.8 * (status != "closed"),
            self.pause: 0.5 * (status == "open"),
            self.reopen: 3 * (status != "open"),
            self.refresh: 3,
            self.run_jobs: 3,
            self.fake.catch_up: 2 * bool(self.fake.accepted),
            self.lose_a_reply: 1.5 * (not self.fake.faults),
            self.delay_a_list: 1,
            self.forget_token: 0.8,
        }
        if not self.has_token:  # only what needs no Prolific
            moves = {self.give_token_back: 8, self.change_terms: 3, self.close: 0.8, self.run_jobs: 1}
        elif self.people:
            moves |= {self.leave_a_tab_open: 1, self.approve: 3, self.approve_anyone: 1, self.pay_bonuses: 3}
        return moves | {move: weight for each in self.people for move, weight in each.moves().items()}

    def join(self):
        if (
            newcomer := Participant(self, f"p{len(self.people) + len(self.erased)}")
        ).row.exists():  # or the study was full
            self.people.append(newcomer)

    def close(self):
        lifecycle.set_status(self.study, "closed")

    def pause(self):
        lifecycle.set_status(self.study, "paused")

    def reopen(self):
        lifecycle.set_status(self.study, "open")

    @property
    def has_token(self):
        return self.study.channels.get(pk=self.channel.pk).has_api

    def forget_token(self):
        self.page.reload().save(forget_secret="on")

    def give_token_back(self):
        if not self.has_token:
            self.page.reload().save(secret=TOKEN)
            self.refresh()

    def change_terms(self):
        """Try another reward and currency, which must leave every payment as it was, and go back."""
        payments = Payment.objects.values_list("cents", "currency").order_by("pk")
        recorded = list(payments)
        if not self.has_token:
            self.page.reload().save(reward="7.00").reload().save(currency="USD")
            rewarded = [
                each
                for each in payroll(self.study.channels.get(pk=self.channel.pk)).accounts
                if each.paid_cents == REWARD
            ]
            assert not any(each.suggested_cents for each in rewarded)
            self.page.reload().save(reward=REWARD / 100, currency="GBP")
        assert list(payments.all()) == recorded

    def refresh(self):
        self.page.reload().press("#prolific button[formnovalidate]")

    def run_jobs(self):
        retry_jobs()

    def lose_a_reply(self):
        path = self.random.choice(["/pay/", "bulk-approve", "bonus-payments"])
        self.fake.faults.append((path, self.random.choice(["fail", "fail", 503, 429])))

    def delay_a_list(self):
        """The next listing shows how things stood at the previous call of this."""
        late = self.old_list
        self.fake.freeze_list()
        self.old_list, self.fake.stale_list = self.fake.stale_list, late

    def leave_a_tab_open(self):
        self.old_page = owners_page(self.channel)

    def _some_tab(self):
        tab, self.old_page = self.old_page or self.page.reload(), None
        return tab

    def approve(self):
        self._some_tab().press("[name=approve]")

    def approve_anyone(self):
        everyone = list(Annotator.objects.values_list("pseudonym", flat=True).order_by("pk"))
        self._some_tab().press("[name=approve]", annotator=self.random.choice(everyone))

    def pay_bonuses(self):
        tab = self._some_tab().press("button[name=bonus]")
        if tab.has("[name=order]"):
            confirmation = tab.soup, tab.location
            for _ in range(self.random.choice([1, 2])):  # a double click
                tab.soup, tab.location = confirmation
                tab.press("button[name=bonus]")

    def give_up_on_lost_bonuses(self):
        """At once, which may be too soon, and again when Prolific has had its time."""
        not_paid = "[action$='settle-bonus/'] button:not([name])"
        if self.page.reload().has(not_paid):
            self.page.press(not_paid)
            self.clock.move(minutes=MINUTES_TO_APPEAR)
            self.fake.catch_up()
            self.refresh()
            self.run_jobs()
            while self.page.reload().has(not_paid):
                self.page.press(not_paid)

    def check(self):
        accounts = payroll(self.study.channels.get(pk=self.channel.pk)).accounts
        for person, owed in zip(self.people, accounts, strict=True):
            self._check_person(person, owed.annotator, owed)

    def _check_person(self, person, row, owed):
        paid_for_submission = self.fake.paid.get(person.submission["id"], 0)
        bonuses = sum(person.submission["bonus_payments"])
        present = (self.clock.moment - person.joined_at).total_seconds()
        # Nobody is paid twice for the same work.
        assert not (paid_for_submission == REWARD and bonuses)
        assert person.received <= REWARD and owed.paid_cents + owed.suggested_cents <= REWARD
        if row.outcome != "complete":
            assert bonuses <= math.ceil(REWARD * present / 60 / MINUTES) + 1
        # Nobody who worked is left with nothing.
        if person.acted_at and (row.outcome or self.study.status == "closed"):
            is_to_come = row.outcome == "screened_out" and self.channel.exit_cents
            assert owed.paid_cents or owed.suggested_cents or owed.is_due_reward or is_to_come
        # The code and the status agree, and the code for the reward is never taken back.
        if person.sees(self.channel.codes["complete"]):
            assert row.outcome == "complete"
        if owed.is_due_reward:
            assert row.outcome == "complete" and not bonuses
        if row.answers >= QUOTA and not owed.payments:
            assert row.outcome == "complete"

    def check_pages(self):
        """What each would be shown on coming back is what the researcher is shown."""
        for each in self.people:
            each.reload()
            row, cells = each.row.get(), f"[data-account={each.name}]"
            assert self.page.reload().text(f"{cells} [data-outcome]") == (
                row.get_outcome_display() or "Not finished"
            )
            assert each.tab.has("#finished") == bool(row.outcome) or each.tab.has("#waiting, #not-open")
            if each.tab.has("#finished"):
                assert each.tab.text("#code") == self.channel.codes[row.outcome]

    def wind_up(self):
        """The researcher follows the page to the end, and then everyone who worked has their money."""
        self.fake.faults, self.fake.is_slow, self.fake.stale_list, self.old_page = [], False, None, None
        self.give_token_back()
        self.close()
        self.check_pages()
        for each in self.people:
            if each.can_stop:
                each.stop()
            each.enter_code()
        self.run_jobs()
        for _ in range(2):
            self.give_up_on_lost_bonuses()
            self.fake.catch_up()
            self.refresh()
            self.run_jobs()
            if self.people:
                self.approve()
                self.pay_bonuses()
            self.run_jobs()
        self.refresh()
        self.check()
        assert not Payment.objects.filter(status__in=Payment.UNSETTLED).exists()
        assert all(each.received == received for each, received in self.erased)
        for each in self.people:
            owed = account(self.channel, each.name)
            if each.submission["status"] == "RETURNED" and not owed.payments:
                assert owed.annotator.excluded_at
            assert (owed.paid_cents, owed.suggested_cents, owed.is_due_reward) == (each.received, 0, False)
            assert each.received or not each.acted_at
            if owed.annotator.outcome == "complete" and each.submission["status"] != "RETURNED":
                assert each.received == REWARD


def play(study, fake, clock, seed):
    random = Random(seed)
    world, made = World(study, fake, clock, random), []
    try:
        for _ in range(STEPS):
            moves = world.moves()
            (move,) = random.choices(list(moves), list(moves.values()))
            made.append(f"{getattr(move.__self__, 'name', '')} {move.__name__}".strip())
            clock.move(seconds=SECONDS_A_STEP)
            move()
            world.check()
        world.wind_up()
    except AssertionError as error:
        error.add_note(f"Seed {seed}: {', '.join(made)}")
        raise
    return [each.split()[-1] for each in made], list(Annotator.objects.values_list("outcome", flat=True))


def test_in_any_order_everyone_is_paid_once_and_every_page_agrees(fake, clock):
    study = open_study(plan_rows(2), pairs_per_annotator=QUOTA, quiz_attempts=1)
    seen = Counter()
    for seed in range(*map(int, os.environ.get("SIDEWISE_TEST_SEEDS", "0-8").split("-"))):
        with transaction.atomic():
            moves, outcomes = play(Study.objects.get(pk=study.pk), fake, clock, seed)
            seen.update([*moves, *outcomes, *Payment.objects.values_list("kind", flat=True)])
            transaction.set_rollback(True)
    wanted = (
        "complete partial screened_out bonus reward skip stop resume close late_answer_arrives lose_a_reply"
    )
    wanted += " give_back forget_token change_terms come_back_after_erasure"
    assert not set(wanted.split()) - set(seen)
