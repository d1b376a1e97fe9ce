"""Identity and pay at the edges: made-up ids, leaving, closing, erasure, and changed terms."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate import exclusions
from annotate.models import Annotator, Channel, Payment
from annotate.recruiting import channels, prolific_study
from annotate.recruiting.prolific_submissions import follow
from importing.editing.studies import obstacles
from studies import lifecycle
from tests.importing.editing.helpers import invoke
from tests.recruiting.helpers import account, from_prolific, make_channel, owners_page, person
from tests.support.studies import open_study, plan_rows
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

PAID_BOTH = "#note-paid button"


@pytest.fixture
def by_hand(study):
    return make_channel(study, "prolific", reward_cents=150, minutes=10)


def check_export(channel, text, name="export.csv"):
    return owners_page(channel).press("#check-export button", export=SimpleUploadedFile(name, text.encode()))


@pytest.mark.parametrize("kind", ["open", "prolific"])
def test_an_id_alone_does_not_open_someone_who_joined_with_a_submission(study, kind):
    channel = make_channel(study, kind)
    from_prolific(channel, "p1").start().judge()
    assert Visitor(f"/j/{channel.token}/?PROLIFIC_PID=p1").open().response.status_code == 403
    assert from_prolific(channel, "p1", "guessed").open().response.status_code == 403
    assert from_prolific(channel, "p1").open().stop().stop(withdraw=1) and person("p1").withdrew


@pytest.mark.parametrize("kind", ["open", "prolific"])
def test_without_a_submission_a_new_browser_may_judge_but_not_withdraw(study, kind):
    link = f"/j/{make_channel(study, kind).token}/?PROLIFIC_PID=p1"
    first = Visitor(link).start().judge()
    second = Visitor(link).open().judge().open()
    assert "Not withdrawn" in second.stop(withdraw=1).text() and study.judgments.counted().count() == 2
    first.open().stop(withdraw=1)
    assert not study.judgments.counted().exists()


def test_an_id_admitted_during_an_outage_stops_counting_when_prolific_denies_it(study, channel, fake):
    fake.faults.append(("submissions/sub-made-up", 429))
    from_prolific(channel, "made-up").start().judge_all()
    assert study.judgments.counted().count() == 2
    follow(channel)
    owed = account(channel, "made-up")
    assert not (study.judgments.counted().exists() or owed.is_due_reward or owed.suggested_cents)
    fake.add_submission("made-up", "AWAITING REVIEW")
    follow(channel)
    assert study.judgments.counted().count() == 2 and account(channel, "made-up").is_ticked


@pytest.mark.parametrize("separator", ",;\t")
def test_prolifics_export_finds_made_up_ids_and_returns(study, by_hand, separator):
    for name in ("real", "made-up", "gone"):
        from_prolific(by_hand, name).start().judge_all()
    rows = (
        "Submission id,Participant id,Status,Age\nsub-real,real,AWAITING REVIEW,31\nsub-gone,gone,RETURNED,\n"
    )
    assert "3 IDs not checked" in owners_page(by_hand).text("#check-export")
    assert "1 annotator joined too lately" in check_export(by_hand, rows).text()
    lifecycle.set_status(study, "closed")
    page = check_export(by_hand, rows.replace(",", separator))
    assert "It lacks 1" in page.text() and page.text("#approve-list") == "real"
    assert "made-up" not in page.text("#bonus-list")
    assert set(study.judgments.counted().values_list("annotator", flat=True)) == {person("real").pk}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "Submission id,Participant id,Status\ns,stranger,APPROVED\n",
            "export.csv: nobody in it came through",
        ),
        ("Submission id,Participant id,Status\ns,p1,APPROVED\nt,,ACTIVE\n", "export.csv, row 3"),
        ("a,b\n1,2\n", "export.csv"),
    ],
)
def test_a_wrong_export_changes_nothing(by_hand, text, cause):
    from_prolific(by_hand, "p1").start().judge_all()
    assert cause in check_export(by_hand, text).text("[role=alert]")
    assert not person("p1").submission_status


@pytest.mark.parametrize("ending", ["closed", "paused", "filled", "excluded", "old tab"])
def test_someone_who_left_is_not_finished_by_what_happens_later(clock, ending):
    study = open_study(plan_rows(2), pairs_per_annotator=6, judgments_per_pair=1)
    channel = make_channel(study, "prolific", reward_cents=600, minutes=30)
    leaver = from_prolific(channel, "p1").start().judge()
    clock.move(hours=3)
    if ending == "filled":
        from_prolific(channel, "p2").start().judge_all()
    elif ending == "excluded":
        exclusions.exclude(person("p1"), "Too quick", "owner")
    else:
        lifecycle.set_status(study, ending.replace("old tab", "closed"))
    if ending == "old tab":
        leaver.request("post", f"{leaver.address}renew")
        leaver.judge()
    if leaver.open().has("#not-open"):
        leaver.stop()
    assert leaver.text("#code") == channel.codes["partial"] and not account(channel, "p1").is_due_reward


def test_someone_who_is_at_work_when_the_study_closes_has_finished():
    study = open_study(pairs_per_annotator=6)
    channel = make_channel(study, "prolific", reward_cents=600, minutes=30)
    worker, leaver = (from_prolific(channel, name).start().judge() for name in ("p1", "p2"))
    lifecycle.set_status(study, "closed")
    assert worker.judge().text("#code") == channel.codes["complete"]
    assert leaver.open().text("#code") == channel.codes["partial"]


@pytest.mark.parametrize("way", ["command", "page", "channel", "missed"])
def test_prolific_is_paused_when_people_would_be_turned_away(study, channel, fake, way):
    prolific_study.transition(channel, "PUBLISH", "owner", confirmed_cents=channel.remote["cost_cents"])
    page = owners_page(channel)
    if way == "command":
        assert invoke("close", study.slug).exit_code == 0
    elif way == "page":
        page.client.post(f"/studies/{study.slug}/status/", {"status": "paused"})
    elif way == "channel":
        page.save(admitting=None)
    else:
        lifecycle.set_status(study, "closed")
        follow(channel)
    assert fake.study["status"] == "PAUSED"


def test_without_a_token_closing_says_to_stop_recruiting(study, by_hand):
    from_prolific(by_hand, "p1").start()
    assert "on Prolific too" in invoke("close", study.slug).stderr


def test_a_payment_keeps_its_amount_and_currency(by_hand):
    from_prolific(by_hand, "p1").start().judge_all()
    stale = owners_page(by_hand)
    owners_page(by_hand).save(reward="9.00")
    stale.press(PAID_BOTH)  # what was pasted was for the reward that this page showed
    page = owners_page(by_hand).save(currency="USD")
    assert "currency can no longer change" in page.text()
    assert account(by_hand, "p1").suggested_cents == 0
    Channel.objects.update(currency="USD")  # as Prolific may say, once the channel is linked
    assert "£1.50" in owners_page(by_hand).text("[data-account=p1]")
    assert account(by_hand, "p1").suggested_cents == 0


def test_underpayment_shows_once_the_reward_is_known(study):
    channel = make_channel(study, "prolific")
    from_prolific(channel, "p1").start().judge_all()
    Annotator.objects.update(seconds_worked=3600)
    page = owners_page(channel).press(PAID_BOTH).save(reward="1.00")
    assert page.has("#underpaid") and account(channel, "p1").suggested_cents == 500


def test_an_erased_worker_stays_paid_and_cannot_be_paid_again(by_hand):
    from_prolific(by_hand, "p1").start().judge_all()
    owners_page(by_hand).press(PAID_BOTH)
    exclusions.erase(person("p1"), "owner")
    assert "£1.50 reward" in owners_page(by_hand).text("#paid-to-the-erased")
    assert "p1" not in repr(list(Payment.objects.values()))
    for channel in (by_hand, channels.create_channel(by_hand.study, "prolific", "Second wave")):
        assert "already joined" in from_prolific(channel, "p1").open().text()


def test_the_list_of_returns_stays_until_they_are_returned(by_hand):
    from_prolific(by_hand, "p1").start().judge().stop()
    assert "p1" in owners_page(by_hand).press(PAID_BOTH).text("#should-return")
    page = check_export(by_hand, "Submission id,Participant id,Status\nsub-p1,p1,RETURNED\n")
    assert not page.has("#should-return") and by_hand.study.judgments.counted().exists()


@pytest.mark.parametrize("button", ["button[name=paid]", "button:not([name])"])
def test_an_approval_can_be_settled_after_the_token_is_gone(study, channel, worker, fake, button):
    fake.is_slow, fake.submissions["sub-p1"]["status"] = True, "AWAITING REVIEW"
    follow(channel)
    page = owners_page(channel).press("[name=approve]").save(forget_secret="on")
    assert obstacles(study)
    page.press(f"[action$='settle-bonus/'] {button}")
    assert not obstacles(study) and account(channel, "p1").is_due_reward == ("not" in button)


def test_on_connect_only_those_who_worked_get_the_paid_exit(study):
    channel = make_channel(study, "connect", partial_url="https://connect.example/partial", exit_cents=50)
    link = f"/j/{channel.token}/?assignmentId=a&participantId="
    for _ in range(2):
        declined = Visitor(f"{link}p1").open().send("#consent", decline=1)
    assert not declined.has("#completion") and declined.has("#give-back")
    assert "Declined consent: 1." in owners_page(channel).text("#declined")
    assert Visitor(f"{link}p2").start().judge().stop().has("#completion")
    lifecycle.set_status(study, "closed")
    assert not Visitor(f"{link}p3").open().has("#completion")


def test_an_overturned_rejection_is_paid_and_an_older_export_does_not_undo_that(study, by_hand):
    from_prolific(by_hand, "p1").start().judge_all()
    for status in ("REJECTED", "AWAITING REVIEW", "APPROVED", "REJECTED"):
        check_export(by_hand, f"Submission id,Participant id,Status\nsub-p1,p1,{status}\n")
        assert person("p1").submission_status != "AWAITING REVIEW"
    assert person("p1").submission_status == "APPROVED"
    assert [each.kind for each in person("p1").payments.all()] == ["reward"]
    assert not account(by_hand, "p1").suggested_cents


def test_an_export_from_the_middle_of_a_study_leaves_later_arrivals_alone(study, by_hand):
    for name in ("early", "late"):
        from_prolific(by_hand, name).start().judge_all()
    lifecycle.set_status(study, "closed")
    page = check_export(by_hand, "Submission id,Participant id,Status\nsub-early,early,ACTIVE\n")
    assert page.text("#approve-list") == "early late"
