"""From a Prolific link to a completion code, and down each way out."""

import pytest
from playwright.sync_api import expect

from annotate import checks, quiz
from annotate.models import Purpose
from annotate.recruiting import channels
from studies import lifecycle
from studies.models import Study
from tests.browser.steps import answer, assert_usable, sign_in, submit
from tests.support.studies import open_study


@pytest.fixture
def channel(transactional_db):
    study = open_study(quiz=quiz.programming_quiz(), pairs_per_annotator=2)
    checks.make_known(study.pairs.first(), Purpose.PRACTICE, "b", "B **tells** the user.", "owner")
    return channels.create_channel(study, "prolific", "Prolific")


def arrive(page, channel):
    page.goto(f"/j/{channel.token}/?PROLIFIC_PID=5f1&STUDY_ID=s&SESSION_ID=x")


def take_quiz(page, *, right):
    for index, question in enumerate(quiz.parse_quiz(quiz.programming_quiz())):
        page.check(f"[name=q{index}][value='{question.right if right else (question.right + 1) % 4}']")
    page.click("#quiz button >> nth=0")


def get_through_onboarding(page, channel):
    arrive(page, channel)
    expect(page.get_by_text("Content warning")).to_be_visible()
    page.click("text=I agree")
    take_quiz(page, right=True)
    expect(page.locator("header.top")).to_contain_text("Practice")
    answer(page, "a")
    submit(page)
    expect(page.locator("#feedback")).to_contain_text("The researchers said: B is better. B tells the user.")
    expect(page.locator("#feedback")).to_be_in_viewport()
    page.click("text=Continue")


def expect_code(page, channel, outcome):
    code = channel.codes[outcome]
    expect(page.locator("#code")).to_have_text(code)
    expect(page.locator("#completion")).to_have_attribute(
        "href", f"https://app.prolific.com/submissions/complete?cc={code}"
    )


def test_from_the_link_to_the_completion_code(page, channel):
    get_through_onboarding(page, channel)
    for _ in range(2):
        answer(page)
        submit(page)
    expect_code(page, channel, "complete")
    assert_usable(page)
    assert channel.study.judgments.counted().count() == 2
    assert channel.annotators.get().consent.version == 1
    page.context.clear_cookies()
    arrive(page, channel)
    expect_code(page, channel, "complete")


def test_declining_consent(page, channel):
    arrive(page, channel)
    assert_usable(page)
    page.click("text=I do not agree")
    expect_code(page, channel, "declined")
    assert not channel.annotators.exists()


def test_being_screened_out(page, channel):
    arrive(page, channel)
    page.click("text=I agree")
    assert_usable(page)
    for _ in range(2):
        take_quiz(page, right=False)
    expect_code(page, channel, "screened_out")


def test_stopping_early_and_withdrawing(page, channel):
    page.set_viewport_size({"width": 375, "height": 400})  # too short for both plans and the feedback
    get_through_onboarding(page, channel)
    answer(page)
    submit(page)
    page.get_by_role("button", name="Stop").click()
    expect_code(page, channel, "partial")
    page.click("text=Withdraw from the study")
    page.click("text=Withdraw my answers")
    expect(page.locator("h1")).to_have_text("You have withdrawn")
    expect_code(page, channel, "partial")
    assert not channel.study.judgments.counted().exists()


@pytest.mark.parametrize(
    ("state", "heading"), [("paused", "is paused"), ("closed", "has closed"), ("full", "is full")]
)
def test_finding_no_work(page, channel, state, heading):
    if state == "full":
        channel.study.pairs.update(taken=3, due=None)
    else:
        lifecycle.set_status(channel.study, Study.Status(state))
    arrive(page, channel)
    expect(page.locator("h1")).to_contain_text(heading)
    expect_code(page, channel, "no_work")


def test_enter_in_the_reason_for_a_return_pays_nobody(page, channel):
    channel.study.channels.filter(pk=channel.pk).update(secret="token", reward_cents=150, minutes=10)
    arrive(page, channel)
    page.click("text=I agree")
    page.click("text=Leave the study")
    sign_in(page, channel.study)
    page.goto(f"/studies/{channel.study.slug}/recruiting/{channel.pk}/")
    page.click("text=Ask the ticked")
    page.locator("[name=reason]").press_sequentially("One\nTwo")
    expect(page.locator("[name=reason]")).to_have_value("One\nTwo")
    assert_usable(page)
