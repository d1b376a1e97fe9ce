"""Channels, the ways out of a study, and paying people."""

import re
from pathlib import Path

import pytest
from bs4 import BeautifulSoup
from django.utils import timezone

from annotate import exclusions, leasing, services
from annotate.models import Annotator, Channel, Payment
from annotate.recruiting import bonuses, channels, prolific_submissions
from annotate.recruiting.pay import payroll
from annotate.recruiting.prolific_client import Prolific, ProlificError
from sidewise.errors import InputError
from studies import jobs, lifecycle
from studies.models import Role, Study
from tests.recruiting.helpers import from_prolific, make_channel, owners_page, page_of, retry_jobs
from tests.support.fake_services import TOKEN
from tests.support.studies import run_jobs, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

GUIDE = (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text()


def paid(fake):
    return fake.submissions["sub-p1"]["bonus_payments"]


def know_bonuses(channel, worker):
    prolific_submissions.take_in(channel, worker, Prolific(TOKEN).submission("sub-p1"))


def test_a_personal_invitation_admits_only_the_invited_and_resumes_anywhere(study):
    channel = make_channel(study, "invitation")
    owner = signed_in(study)
    page = owner.post(f"{page_of(channel)}invite/", {"names": "Colleague one\n\nColleague two"}, follow=True)
    links = [each["value"] for each in BeautifulSoup(page.content, "html.parser").select(".copy input")]
    link = links[0].removeprefix("http://testserver")
    first = Visitor(link).start().judge()
    assert len(links) == 2 and Visitor(link).open().address == first.address
    for wrong in (f"/j/{channel.token}/", f"/j/{channel.token}/?invitation=guess"):
        assert Visitor(wrong).open().has("#unknown")


def test_connect_sends_those_who_leave_early_to_the_partial_address(study):
    channel = make_channel(
        study, "connect", complete_url="https://example.org/done", partial_url="https://example.org/part"
    )
    whole, part = (
        Visitor(f"/j/{channel.token}/?participantId={name}&assignmentId=a{name}").start() for name in "12"
    )
    whole.judge_all()
    part.judge().stop()
    assert [each.page.select_one("#completion")["href"] for each in (whole, part)] == [
        channel.complete_url,
        channel.partial_url,
    ]


def test_sona_credit_is_granted_once_from_the_server(study, fake):
    channel, owner = make_channel(study, "sona"), signed_in(study)
    elsewhere = f"https://example.org/webstudy_credit.aspx?experiment_id=1&credit_token={TOKEN}"
    refused = owner.post(page_of(channel), {"admitting": "on", "secret": elsewhere}).text
    assert "must be on" in refused and TOKEN not in refused
    owner.post(
        page_of(channel), {"admitting": "on", "secret": elsewhere.replace("https://example.org", fake.url)}
    )
    student = Visitor(f"/j/{channel.token}/?survey_code=4711").start()
    student.judge_all()
    fake.faults.append(("WebstudyCredit", 500))
    run_jobs()
    assert TOKEN not in study.jobs.get(kind="grant credit").last_error
    retry_jobs()
    student.open()
    run_jobs()
    assert fake.credited == ["4711"]
    assert not any(TOKEN in response.text for response in [*student.responses, owner.get(page_of(channel))])


def test_one_new_entry_adds_a_kind_of_channel(study, request):
    exec(re.search(r"```python\n(SERVICES.*?)```", GUIDE, re.S)[1], vars(services))
    request.addfinalizer(lambda: services.SERVICES.pop("panel"))
    owner = signed_in(study)
    page = owner.post(f"/studies/{study.slug}/recruiting/", {"kind": "panel"}, follow=True).text
    channel = study.channels.get(name="Example Panel")
    assert "?member={MEMBER_ID}" in page and "Code: screened out" in page
    visitor = Visitor(f"/j/{channel.token}/?member=m17").start()
    visitor.judge_all()
    done = f"https://panel.example.org/done?code={channel.codes['complete']}"
    assert visitor.page.select_one("#completion")["href"] == done
    assert payroll(channel).approve_list == "m17"


@pytest.mark.parametrize("status", [Study.Status.PAUSED, Study.Status.CLOSED])
def test_someone_cut_short_by_the_study_gets_the_completion_code(study, status):
    channel = make_channel(study, "prolific")
    visitor = from_prolific(channel, "p1").start()
    lifecycle.set_status(study, status)
    visitor.judge()
    if status == Study.Status.PAUSED:
        visitor.stop()
    assert visitor.text("#code") == channel.codes["complete"]
    lifecycle.set_status(study, Study.Status.OPEN)
    assert visitor.open().has("#finished") and not visitor.has("[name=resume]")


def test_a_draft_is_published_only_at_the_confirmed_cost(study, fake):
    channel, owner = make_channel(study, "prolific"), signed_in(study)
    settings = {"admitting": "on", "reward": "1.50", "currency": "GBP", "minutes": 10, "secret": TOKEN}
    owner.post(page_of(channel), settings | {f"code_{name}": code for name, code in channel.codes.items()})
    draft = {"title": "Compare", "description": "Two agents", "places": 20}
    assert "£40.00" in owner.post(f"{page_of(channel)}prolific/draft/", draft, follow=True).text
    assert fake.study["reward"] == 150 and "SESSION_ID={{%SESSION_ID%}}" in fake.study["external_study_url"]
    actions = {each["code"]: each["actions"][0]["action"] for each in fake.study["completion_codes"]}
    assert actions[channel.codes["partial"]] == actions[channel.codes["screened_out"]] == "MANUALLY_REVIEW"

    def send(action, cents=""):
        return owner.post(
            f"{page_of(channel)}prolific/transition/",
            {"action": action, "confirmed_cents": cents},
            follow=True,
        )

    fake.study["total_available_places"] = 30
    assert "Nothing was published" in send("PUBLISH", 4000).text
    fake.faults.append(("transition", "fail"))
    for action in ("PUBLISH", "PUBLISH", "PAUSE", "START", "STOP"):
        assert TOKEN not in send(action, 6000).text
    assert fake.transitions == ["PUBLISH", "PAUSE", "START", "STOP"]


def test_only_an_owner_moves_money(study, channel):
    editor = signed_in(study, Role.EDITOR)
    assert editor.post(page_of(channel), {"secret": "mine"}).status_code == 403
    assert editor.post(f"{page_of(channel)}prolific/transition/", {"action": "PUBLISH"}).status_code == 403


def test_an_arrival_is_checked_against_its_submission(channel, fake):
    fake.add_submission("real")
    fake.add_submission("elsewhere", study_id="study2")
    assert from_prolific(channel, "real").start().has("form#judgment")
    borrowed = Visitor(f"/j/{channel.token}/?PROLIFIC_PID=other&SESSION_ID=sub-real")
    for visitor in (from_prolific(channel, "nobody"), from_prolific(channel, "elsewhere"), borrowed):
        assert visitor.start().has("#unknown")
    fake.faults.append(("submissions", 503))
    assert from_prolific(channel, "during-an-outage").start().has("form#judgment")


def test_returned_and_timed_out_submissions_free_their_pairs(study, channel, fake):
    for name, status in (("gone", "RETURNED"), ("slow", "TIMED-OUT")):
        fake.add_submission(name)
        from_prolific(channel, name).start().judge()
        fake.submissions[f"sub-{name}"]["status"] = status
    run_jobs()
    assert sum(study.pairs.values_list("taken", flat=True)) == 1
    assert study.judgments.counted().get().annotator.platform_id == "slow"
    assert from_prolific(channel, "slow").open().judge().text("#code") == channel.codes["complete"]


def test_the_client_survives_paging_rate_limits_and_server_errors(fake, impatient):
    for number in range(45):
        fake.add_submission(f"p{number}")
    fake.faults += [("submissions", 429), ("submissions", 502), ("submissions", "hang")]
    assert len(list(Prolific(TOKEN).submissions("study1"))) == 45
    fake.faults += [("submissions", 400)]
    with pytest.raises(ProlificError, match=r"Trouble with Token \[token\]"):
        Prolific(TOKEN).submission("sub-p1")


def test_an_excluded_annotator_is_still_approved_and_can_be_asked_to_return(study, channel, worker, fake):
    exclusions.exclude(worker, "Missed the gold pairs", "owner")
    fake.submissions["sub-p1"]["status"] = "AWAITING REVIEW"
    run_jobs()
    owner, review = signed_in(study), f"{page_of(channel)}prolific/review/"
    assert BeautifulSoup(owner.get(page_of(channel)).content, "html.parser").select(
        "[name=annotator][checked]"
    )
    owner.post(review, {"annotator": worker.pseudonym, "return": "", "reason": "As you asked"})
    owner.post(review, {"annotator": worker.pseudonym, "approve": ""})
    assert fake.submissions["sub-p1"]["status"] == "APPROVED"
    assert fake.return_reasons["sub-p1"] == ["As you asked"]


def test_a_bonus_is_confirmed_and_paid_once_however_often_the_form_is_sent(study, channel, worker, fake):
    owner, review = signed_in(study), f"{page_of(channel)}prolific/review/"
    form = {"bonus": "", "seen": owners_page(channel).value("seen"), f"bonus_{worker.pseudonym}": "1.05"}
    asked = owner.post(review, form)
    assert "Pay £1.05" in asked.text and not Payment.objects.exists()
    for _ in range(2):
        owner.post(review, form | {"order": asked.context["order"]})
        run_jobs()
        bonuses.pay_all(study, jobs.no_progress, channel.pk)
    assert paid(fake) == [105]
    assert study.events.filter(text__startswith="Paid: the bonus of £1.05").count() == 1


@pytest.mark.parametrize(
    "faults",
    [
        [("/pay/", "hang")],
        [("/pay/", "fail")],
        [("/pay/", 429)] * 5,
        [("submissions/bonus-payments", "fail")] * 5,
    ],
)
def test_a_bonus_is_paid_exactly_once_through_trouble(channel, worker, fake, impatient, faults):
    paid(fake).append(250)  # an earlier bonus of the same size must not pass for this one
    know_bonuses(channel, worker)
    fake.faults += faults
    bonuses.order(channel, {worker: 250}, "first", "owner")
    retry_jobs()
    assert paid(fake) == [250, 250] and Payment.objects.get(was_found=False).status == Payment.Status.PAID


def test_a_payment_of_unknown_fate_is_never_sent_again_and_blocks_the_next(
    study, channel, worker, fake, clock
):
    paid(fake).append(250)
    know_bonuses(channel, worker)
    fake.faults.append(("/pay/", 504))
    bonuses.order(channel, {worker: 250}, "first", "owner")
    for _ in range(2):
        bonuses.pay_all(study, jobs.no_progress, channel.pk)
    assert paid(fake) == [250] and "Not confirmed" in signed_in(study).get(page_of(channel)).text
    with pytest.raises(InputError, match="not settled"):
        bonuses.order(channel, {worker: 250}, "second", "owner")
    with pytest.raises(InputError, match="may yet pay"):
        bonuses.settle_by_hand(Payment.objects.get(was_found=False), paid=False, actor="owner")
    clock.move(minutes=bonuses.MINUTES_TO_APPEAR)
    bonuses.settle_by_hand(Payment.objects.get(was_found=False), paid=False, actor="owner")
    bonuses.order(channel, {worker: 250}, "second", "owner")
    run_jobs()
    assert paid(fake) == [250, 250]


def test_without_a_token_there_are_lists_to_paste_and_a_warning_of_low_pay(study):
    channel = make_channel(study, "prolific", reward_cents=150, minutes=10)
    from_prolific(channel, "whole").start().judge_all()
    from_prolific(channel, "part").start().judge().stop()
    from_prolific(channel, "looked").start().stop()
    for name, minutes in (("whole", 20), ("part", 5), ("looked", 1)):
        Annotator.objects.filter(identity=f"prolific:{name}").update(seconds_worked=60 * minutes)
    owed = payroll(channel)
    assert "£4.50 an hour, under the minimum of £6.00" in owed.warning
    assert (owed.approve_list, owed.bonus_list) == ("whole", "whole,0.50\npart,0.75\nlooked,0.15")


def test_an_old_page_cannot_order_the_same_bonuses_again(study, channel, worker, fake):
    owner, review = signed_in(study), f"{page_of(channel)}prolific/review/"

    def form_on(response, **values):
        form = BeautifulSoup(response.content, "html.parser").select_one("form:has([name=seen])")
        return {each["name"]: each["value"] for each in form.select("[type=hidden]")} | values

    old = form_on(owner.get(page_of(channel)), **{"bonus": "", f"bonus_{worker.pseudonym}": "2"})
    first, second = (form_on(owner.post(review, old), bonus="") for _ in range(2))
    owner.post(review, first)
    run_jobs()
    for stale in (second, old):
        assert "Nothing was paid" in owner.post(review, stale, follow=True).text
    run_jobs()
    assert paid(fake) == [200]


def test_stopping_after_a_lease_has_lapsed_is_not_finishing(study):
    channel = make_channel(study, "prolific")
    visitor = from_prolific(channel, "p1").start().judge()
    study.assignments.update(expires_at=timezone.now())
    leasing.release_expired(study.pk)
    assert visitor.stop().text("#code") == channel.codes["partial"]
    assert sum(study.pairs.values_list("taken", flat=True)) == 1


@pytest.mark.parametrize("first_kind", ["prolific", "open"])
def test_nobody_works_on_one_channel_for_the_code_of_another(study, first_kind):
    pilot = channels.create_channel(study, first_kind, "Pilot")
    main = make_channel(study, "prolific")
    from_prolific(pilot, "p1").start().judge()
    assert from_prolific(main, "p1").open().text("#code") == main.codes["no_work"]
    assert from_prolific(pilot, "p1").open().has("form#judgment")


def test_work_paid_by_bonus_stays_after_a_return_and_cannot_earn_the_reward_too(study, channel, fake):
    fake.add_submission("p1")
    visitor = from_prolific(channel, "p1").start().judge().stop()
    assert visitor.has("[name=resume]")
    bonuses.order(channel, {Annotator.objects.get(): 75}, "first", "owner")
    run_jobs()
    assert visitor.stop(resume="1").has("#finished") and not visitor.has("[name=resume]")
    fake.submissions["sub-p1"]["status"] = "RETURNED"
    prolific_submissions.follow(channel)
    assert study.judgments.counted().count() == 1


def test_someone_who_returned_their_submission_midway_has_not_finished(channel, fake):
    fake.add_submission("p1")
    visitor = from_prolific(channel, "p1").start().judge()
    fake.submissions["sub-p1"]["status"] = "RETURNED"
    prolific_submissions.follow(channel)
    assert visitor.open().text("#code") == channel.codes["partial"]


def test_those_ticked_for_approval_are_not_asked_to_return_by_accident(study, channel, worker, fake):
    fake.add_submission("p2")
    from_prolific(channel, "p2").start().judge().stop()
    form = {
        "annotator": [each.pseudonym for each in channel.annotators.all()],
        "return": "",
        "reason": "Paid",
    }
    answer = signed_in(study).post(f"{page_of(channel)}prolific/review/", form, follow=True)
    assert "Nobody was asked" in answer.text and not fake.return_reasons


def test_the_last_submissions_are_followed_after_the_study_closes(study, worker, fake):
    lifecycle.set_status(study, Study.Status.CLOSED)
    fake.submissions["sub-p1"]["status"] = "AWAITING REVIEW"
    run_jobs()
    assert Annotator.objects.get().submission_status == "AWAITING REVIEW"
    fake.submissions["sub-p1"]["status"] = "RETURNED"  # which is how a participant withdraws
    Channel.objects.update(synced_at=None)
    run_jobs()
    assert not study.judgments.counted().exists()
    Channel.objects.update(synced_at=None)
    prolific_submissions.enqueue_following()
    assert not jobs.due().filter(kind=prolific_submissions.JOB).exists()


def test_those_cut_short_do_not_hide_low_pay(study):
    channel = make_channel(study, "prolific", reward_cents=150, minutes=10)
    from_prolific(channel, "whole").start().judge_all()
    Annotator.objects.update(seconds_worked=20 * 60)
    late = [from_prolific(channel, name).start() for name in ("late", "later")]
    lifecycle.set_status(study, Study.Status.CLOSED)
    for each in late:
        each.judge()
    assert "under the minimum" in payroll(study.channels.get(pk=channel.pk)).warning
