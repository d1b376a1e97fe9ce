"""Everyone is paid for the work that they did, once."""

import pytest

from annotate import checks
from annotate.models import Payment
from annotate.recruiting import bonuses, prolific_study
from annotate.recruiting.forms import ChannelForm
from annotate.recruiting.prolific_submissions import follow
from studies import lifecycle
from studies.models import Study
from tests.recruiting.helpers import (
    QUIZ,
    account,
    from_prolific,
    make_channel,
    owners_page,
    pay_suggested,
    person,
)
from tests.support.fake_services import TOKEN
from tests.support.studies import open_study, plan_rows, run_jobs
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

REFRESH = "#prolific button[formnovalidate]"


@pytest.fixture
def part(channel, fake, clock):
    """One answer of two, in five minutes, which earns 0.75."""
    fake.add_submission("p1")
    visitor = from_prolific(channel, "p1").start()
    clock.move(minutes=5)
    return visitor.judge()


def bonuses_of(fake):
    return fake.submissions["sub-p1"]["bonus_payments"]


def test_a_bonus_for_part_of_the_work_is_never_followed_by_the_reward(study, channel, part, fake):
    lifecycle.set_status(study, Study.Status.CLOSED)
    pay_suggested(owners_page(channel))
    run_jobs()
    assert part.open().text("#code") == channel.codes["partial"]
    fake.enter_code("sub-p1", channel.codes["partial"])
    page = owners_page(channel).press(REFRESH)
    assert page.has("#should-return") and not page.has("[name=annotator][checked]")
    assert "Nobody was approved" in page.press("[name=approve]", annotator=person("p1").pseudonym).text()
    assert (bonuses_of(fake), fake.paid) == ([75], {})


def test_a_bonus_from_before_they_finished_is_refused(channel, part, fake):
    part.stop()
    confirmation = owners_page(channel).press("[name=bonus]")
    part.stop(resume=1).judge()
    assert "Nothing was paid" in confirmation.press("[name=bonus]").text() and not Payment.objects.exists()


def test_lists_that_were_paid_by_hand_are_recorded_once(study, clock):
    channel = make_channel(study, "prolific", reward_cents=150, minutes=10)
    whole, part = (from_prolific(channel, name).start() for name in ("whole", "part"))
    clock.move(minutes=5)
    whole.judge_all()
    part.judge().stop()
    tabs = [owners_page(channel), owners_page(channel)]
    part.stop(resume=1).judge()  # while the owner was pasting
    assert "Recorded 2 payments" in tabs[0].press("#note-paid button").text()
    page = tabs[1].press("#note-paid button")
    assert (page.text("#approve-list"), page.text("#bonus-list")) == ("", "part,0.75")
    assert not page.press("#note-paid button").has("#bonus-list")
    assert [account(channel, name).paid_cents for name in ("whole", "part")] == [150, 150]


@pytest.mark.parametrize("status", ["PARTIALLY APPROVED", "SCREENED OUT", "APPROVED"])
def test_what_prolific_has_paid_is_not_suggested_again(channel, part, fake, status):
    part.stop()
    fake.freeze_list()
    earlier, fake.stale_list = fake.stale_list, None
    fake.submissions["sub-p1"]["status"] = status
    follow(channel)
    fake.stale_list = earlier
    follow(channel)
    assert (person("p1").submission_status, account(channel, "p1").suggested_cents) == (status, 0)
    assert not part.open().has("[name=resume]")


@pytest.mark.parametrize("looks_first", [True, False])
def test_a_bonus_paid_on_prolific_itself_counts(channel, part, fake, looks_first):
    part.stop()
    bonuses_of(fake).append(50)
    page = owners_page(channel)
    pay_suggested(page.press(REFRESH) if looks_first else page)
    run_jobs()
    if not looks_first:
        assert "did not allow for" in page.reload().text() and bonuses_of(fake) == [50]
        pay_suggested(page)
        run_jobs()
    assert bonuses_of(fake) == [50, 25] and "Not paid" not in page.reload().text()


@pytest.mark.parametrize("reply", [None, "fail"])
def test_an_approval_under_way_is_followed_until_it_is_paid(study, channel, part, fake, clock, reply):
    fake.enter_code("sub-p1", part.stop().text("#code"))
    lifecycle.set_status(study, Study.Status.CLOSED)
    clock.move(days=3)
    fake.is_slow, fake.faults = True, [("bulk-approve", reply)]
    page = owners_page(channel).press(REFRESH).press("[name=approve]", annotator=person("p1").pseudonym)
    assert page.press(REFRESH).has("[name=annotator][checked]") == (reply == "fail")
    assert not account(channel, "p1").suggested_cents
    fake.catch_up()
    clock.move(minutes=2)
    run_jobs()
    assert (Payment.objects.get().status, person("p1").submission_status) == ("paid", "APPROVED")


def test_a_refused_approval_leaves_the_reward_due(channel, worker, fake):
    fake.enter_code("sub-p1", channel.codes["complete"])
    fake.faults.append(("bulk-approve", 400))
    page = owners_page(channel).press(REFRESH).press("[name=approve]")
    assert "Prolific refused" in page.text() and page.has("[name=annotator][checked]")
    assert not Payment.objects.exists()


def test_the_reward_that_is_shown_is_the_one_that_is_published(channel, fake):
    page = owners_page(channel)
    fake.faults.append(("studies/study1", 400))
    assert "Nothing was saved" in page.save(reward="4.50").text() and "at £1.50" in page.text("#prolific")
    assert "at £4.50" in page.save().text("#prolific")
    page.press("[value=PUBLISH]", confirmed_cents=page.value("confirmed_cents"))
    assert (fake.study["status"], fake.study["reward"]) == ("ACTIVE", 450)
    assert "at £4.50" in page.save(reward="9").text("#prolific")
    assert "lacks these codes: NEW" in page.save(code_partial="NEW").press(REFRESH).text()


@pytest.mark.parametrize("is_on_the_study", [True, False])
def test_the_currency_is_prolific_s(channel, fake, is_on_the_study):
    fake.study["reward"] = 120  # 7.20 an hour
    fake.study |= {"currency_code": "USD"} if is_on_the_study else {}
    fake.currency = "GBP" if is_on_the_study else "USD"
    assert "$7.20 an hour, under the minimum of $8.00" in owners_page(channel).press(REFRESH).text()


def test_a_break_is_not_work_and_a_long_read_is(channel, part, clock):
    clock.move(hours=8)
    part.judge()
    assert (account(channel, "p1").minutes, account(channel, "p1").suggested_cents) == (15, 0)
    reader = from_prolific(make_channel(channel.study, "connect"), "")
    reader.link += "&participantId=reader"
    reader.start()
    for _ in range(5):
        clock.move(minutes=5)
        reader.request("post", f"{reader.address}renew")
    assert person("reader").seconds_worked == 25 * 60


@pytest.mark.parametrize(
    ("quiz", "attempts", "outcome"), [("", 0, "partial"), (QUIZ, 0, "partial"), (QUIZ, 2, "screened_out")]
)
def test_time_before_the_first_answer_is_paid(clock, quiz, attempts, outcome):
    channel = make_channel(open_study(quiz=quiz), "prolific", reward_cents=150, minutes=10)
    visitor = from_prolific(channel, "p1").start()
    clock.move(minutes=4)
    for _ in range(attempts):
        visitor.send("#quiz")
    if not attempts:
        address, data = visitor.filled("#quiz" if quiz else "form[action$=finish]")
        visitor.go("post", address.replace("/quiz", "/finish"), data)
    assert visitor.text("#code") == channel.codes[outcome]
    assert (person("p1").outcome, account(channel, "p1").suggested_cents) == (outcome, 60)


def test_skipping_to_the_end_is_not_finishing():
    channel = make_channel(open_study(plan_rows(2), pairs_per_annotator=4, attention_checks=1), "prolific")
    visitor = from_prolific(channel, "p1").start().judge()
    while visitor.has("form#skip"):
        visitor.send("form#skip")
    assert visitor.text("#code") == channel.codes["partial"]


def test_a_skipped_attention_check_comes_again():
    study = open_study(pairs_per_annotator=2, attention_checks=1)
    visitor = from_prolific(make_channel(study, "prolific"), "p1").start().judge().send("form#skip").judge()
    dealt = study.claims.filter(purpose="attention").order_by("pk")
    assert [each.status for each in dealt] == ["skipped", "judged"] and visitor.has("#finished")
    assert dealt[0].pair_id != dealt[1].pair_id


@pytest.mark.parametrize("settings", [{"pairs_per_annotator": 3}, {}])
def test_a_stop_that_overtakes_the_last_answer_is_still_finishing(settings):
    channel = make_channel(open_study(plan_rows(1), **settings), "prolific")
    visitor = from_prolific(channel, "p1").start().judge().judge()
    last = visitor.filled("form#judgment")
    visitor.stop().request("post", *last, **{"X-Sidewise-Outbox": "1"})
    assert account(channel, "p1").is_due_reward
    assert visitor.open().text("#code") == channel.codes["complete"]


def test_a_stop_between_two_pages_is_not_finishing(study):
    channel = make_channel(study, "prolific")
    visitor = from_prolific(channel, "p1").start()
    visitor.request("post", *visitor.filled("form#judgment"), **{"X-Sidewise-Outbox": "1"})
    assert visitor.stop().text("#code") == channel.codes["partial"]


def test_those_in_a_child_study_are_let_in_followed_and_paid(channel, fake, clock):
    fake.add_submission("p1", study_id="child", parent="study1")
    fake.add_submission("p2", study_id="child", parent="another")
    assert from_prolific(channel, "p2").start().has("#unknown")
    visitor = from_prolific(channel, "p1").start()
    clock.move(minutes=5)
    fake.enter_code("sub-p1", visitor.judge().stop().text("#code"))
    pay_suggested(owners_page(channel).press(REFRESH))
    run_jobs()
    assert (person("p1").submission_status, bonuses_of(fake)) == ("AWAITING REVIEW", [75])


@pytest.mark.parametrize("is_offered", [True, False])
def test_a_screen_out_is_paid_by_prolific_where_it_can_be(fake, clock, is_offered):
    fake.offers_screen_out = is_offered
    study = open_study(quiz=QUIZ, quiz_attempts=1, pairs_per_annotator=2)
    channel = make_channel(study, "prolific", secret=TOKEN, reward_cents=150, minutes=10)
    page = owners_page(channel).press("#prolific button", screen_out_payment="0.20", description="1 < 2 <b>")
    assert ("refused the screen-out" in page.text()) != is_offered
    assert fake.study["content_warnings"] == ["sensitive"]
    assert fake.study["description"] == "<p>1 &lt; 2 &lt;b&gt;</p>"
    fake.add_submission("p1")
    visitor = from_prolific(channel, "p1").start()
    clock.move(minutes=2)
    code = visitor.send("#quiz").text("#code")
    before = account(channel, "p1").suggested_cents
    fake.enter_code("sub-p1", code)
    page.press(REFRESH)
    assert before == account(channel, "p1").suggested_cents == 30 - fake.paid.get("sub-p1", 0)
    assert fake.paid == ({"sub-p1": 20} if is_offered else {})


def test_connect_sends_only_finishers_to_the_completion_address(clock):
    study = open_study(quiz=QUIZ, quiz_attempts=1)
    channel = make_channel(
        study, "connect", complete_url="https://x.example/done", codes={"complete": "ALL"}, reward_cents=200
    )
    visitor = Visitor(f"/j/{channel.token}/?participantId=c1&assignmentId=a1").start()
    clock.move(minutes=3)
    assert visitor.send("#quiz").has("#no-code") and not visitor.has("#completion, #code")
    page = owners_page(channel)
    assert page.has("#no-early-exit") and page.text("#bonus-list") == "c1,0.40"
    assert "may not be sent" in page.save(partial_url=channel.complete_url).text()
    page.save(partial_url="https://x.example/part", exit_payment="0.25")
    assert visitor.open().page.select_one("#completion")["href"] == "https://x.example/part"
    assert page.text("#bonus-list") == "c1,0.15"


def test_an_exit_that_connect_pays_for_is_final():
    study = open_study()
    channel = make_channel(
        study, "connect", partial_url="https://x.example/part", reward_cents=200, exit_cents=25
    )
    visitor = Visitor(f"/j/{channel.token}/?participantId=c1&assignmentId=a1").start().judge().stop()
    assert visitor.has("#completion") and not visitor.has("[name=resume]")


def test_a_restored_bonus_is_not_taken_for_an_earlier_one_of_its_size(channel, part, fake, clock):
    fake.study["reward"] = 50
    clock.move(minutes=5)
    part.judge()
    pay_suggested(owners_page(channel).press(REFRESH))
    run_jobs()
    paid = Payment.objects.get(status="paid")
    restored = Payment.objects.create(
        channel=channel, annotator=paid.annotator, cents=paid.cents, status="sending"
    )
    bonuses.look_up_unconfirmed(channel)
    run_jobs()
    restored.refresh_from_db()
    assert restored.status == "sending"


def test_a_reward_from_a_page_that_was_open_before_publishing_is_refused(channel):
    channel.remote, channel.reward_cents = {"status": "ACTIVE"}, 300
    form = ChannelForm({"reward": "4.50", "code_complete": "DONE"}, channel)
    assert "published meanwhile" in form.errors["reward"][0]


def test_warnings_go_once_the_payment_is_made(channel, part, fake, clock):
    fake.study["reward"] = 50
    clock.move(minutes=5)
    part.judge()
    fake.faults.append(("/pay/", 400))
    page = pay_suggested(owners_page(channel).press(REFRESH))
    run_jobs()
    assert "Not paid" in page.reload().text() and page.has("#underpaid")
    pay_suggested(page)
    run_jobs()
    assert "Not paid" not in page.reload().text() and not page.has("#underpaid") and bonuses_of(fake) == [50]


def test_a_failed_draft_keeps_what_was_typed(study, fake):
    page = owners_page(make_channel(study, "prolific", secret=TOKEN, reward_cents=150, minutes=10))
    fake.faults.append(("studies", 400))
    assert "Prolific refused" in page.press("#prolific button", title="My own title").text()
    assert page.press("#prolific button").has("[value=PUBLISH]") and fake.study["name"] == "My own title"


def test_practice_is_paid_as_time_and_not_counted_as_answers(study, clock):
    checks.make_known(study.pairs.first(), "practice", "a", "", "owner")
    channel = make_channel(study, "prolific")
    visitor = from_prolific(channel, "p1").start()
    clock.move(minutes=3)
    visitor.judge().open().judge()
    page = owners_page(channel)
    assert (page.text("[data-label=Answers]"), page.text("[data-label=Minutes]")) == ("1", "3.0")


def test_a_bonus_never_goes_to_someone_else_s_submission(channel, fake):
    fake.add_submission("p1")
    fake.faults.append(("submissions", 503))
    from_prolific(channel, "impostor", "sub-p1").start().stop()
    bonuses.order(channel, {person("impostor"): 50}, "first", "owner")
    run_jobs()
    assert not bonuses_of(fake) and "someone else’s" in Payment.objects.get().note


def test_pausing_recruiting_turns_newcomers_away_and_pauses_prolific(study, channel, part, fake):
    fake.study["status"] = "ACTIVE"
    lifecycle.set_status(study, "paused")
    for _ in range(2):
        prolific_study.pause_recruiting(study, "the planner")
        run_jobs()
    assert fake.transitions == ["PAUSE"] and from_prolific(channel, "p2").open().has("#not-open")


def test_carrying_on_when_no_work_is_left_does_not_earn_the_reward():
    study = open_study(plan_rows(1), pairs_per_annotator=3, judgments_per_pair=1)
    channel = make_channel(study, "prolific", reward_cents=300, minutes=30)
    leaver = from_prolific(channel, "p1").start().judge().stop()
    other = from_prolific(channel, "p2").start().judge()
    for _ in ("while the last pair is held", "once it is judged"):
        assert "nothing more for you" in leaver.stop(resume=1).text()
        assert channel.codes["partial"] in leaver.text()
        other.judge_all()
    assert [account(channel, name).is_due_reward for name in ("p1", "p2")] == [False, True]


def test_someone_who_timed_out_and_looks_in_after_the_close_is_paid_for_their_time(
    study, channel, fake, clock
):
    submission = fake.add_submission("p1")
    visitor = from_prolific(channel, "p1").start()
    clock.move(minutes=2)
    visitor.judge()
    submission["status"] = "TIMED-OUT"
    follow(channel)
    lifecycle.set_status(study, "closed")
    assert channel.codes["partial"] in visitor.open().text()
    fake.enter_code("sub-p1", channel.codes["partial"])
    follow(channel)
    assert channel.codes["partial"] in visitor.open().text()
    assert account(channel, "p1").suggested_cents == 30
