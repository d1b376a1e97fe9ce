"""Room to read, folding what both sides share, other keyboards, and putting a slip right."""

from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from annotate.recruiting.channels import join_path
from tests.browser.steps import PHONE, answer, assert_usable, start, submit
from tests.support.studies import SYSTEMS, open_study, plan_rows
from tests.support.visitor import Visitor

LINE = "x = " + "1" * 106


@pytest.fixture
def study(transactional_db):
    def patch(number):
        shared = f"--- a/a.py\n+++ b/a.py\n@@ -1,1 +1,1 @@\n-shared\n+{LINE}\n"
        return f"{shared}@@ -9,1 +9,1 @@\n-old\n+new {number}\n"

    rows = [
        {
            "scenario": f"bug-{scenario}",
            "prompt": "\n\n".join(f"Paragraph {each} of the issue, with $x^2$." for each in range(40)),
            "reference": "Never edit the tests.",
            "system": system,
            "steps": [{"action": "cat a.py", "observation": "shared"}, {"action": f"echo {number}"}],
            "final_patch": patch(number),
        }
        for scenario in range(2)
        for number, system in enumerate(SYSTEMS[:2])
    ]
    return open_study(rows, judgments_per_pair=1)


def test_one_key_each_shows_the_whole_task_a_wide_patch_and_the_reference(page, study):
    page.set_viewport_size({"width": 1366, "height": 680})
    start(page, study)
    assert_usable(page)
    task = page.locator(".situation > .prose")
    page.keyboard.press("s")
    assert task.evaluate("each => each.scrollHeight <= each.clientHeight + 1")
    page.keyboard.press("Shift+S")
    for key, side in ((",", "a"), (".", "b")):
        page.keyboard.press(key)
        assert page.locator(f"[data-side={side}] .patch ins").first.bounding_box()["height"] < 20
    page.keyboard.press("h")
    expect(page.locator("[data-side=b] .patch ins").first).to_be_hidden()
    expect(page.locator("[data-side=b] .patch ins").last).to_be_visible()
    assert page.locator("[data-side=a] .step.shared").count() == 1
    page.keyboard.press("g")
    expect(page.locator("#reference")).to_be_visible()
    page.keyboard.press("g")
    answer(page)
    submit(page)
    expect(page.locator("[data-side=a]")).to_be_visible()
    page.reload()
    expect(page.locator("[data-layout=no-task]")).to_have_attribute("aria-pressed", "true")
    expect(task).to_be_hidden()


def test_a_missed_score_is_named_one_can_be_waived_and_a_slip_is_put_right(page, study):
    start(page, study)
    page.keyboard.type("0" + "42" * 6 + "a")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#problems")).to_have_text("Please answer for: Autonomy.")
    page.keyboard.type("42")
    expect(page.locator("#problems")).to_be_empty()
    submit(page)
    page.click("#revise button")
    expect(page.locator("[data-side=a] [data-seen]")).to_contain_text("seen")
    assert_usable(page)
    page.keyboard.press("b")
    submit(page)
    judgment = study.judgments.get()
    assert judgment.winner == "b" and len(judgment.scores) == 14
    page.reload()
    expect(page.locator("text=Changing your last answer")).to_have_count(0)


def test_keys_work_on_azerty_and_cyrillic_keyboards(page, study):
    start(page, study)
    for key, code in (("é", "Digit2"), ("и", "KeyB")):
        page.locator("body").dispatch_event("keydown", {"key": key, "code": code})
    assert page.locator("#judgment :checked").evaluate_all("all => all.map(each => each.value)") == ["2", "b"]


def test_the_side_that_was_last_clicked_is_cited(page, study):
    start(page, study)
    page.locator("[data-side=b] .strip > *").last.click()
    page.keyboard.press("c")
    expect(page.locator("#reason")).to_have_value("[B step 2] ")


def test_unfolding_from_a_result_with_nothing_folded_shows_the_steps(page, study):
    start(page, study)
    expect(page.locator("[data-side=a]")).to_have_attribute("data-view", "result")
    page.keyboard.press("u")
    expect(page.locator("[data-side=a] .output").first).to_be_visible()


def test_on_a_phone_a_first_tap_moves_nothing_and_the_ranking_comes_first(page):
    page.set_viewport_size(PHONE)
    start(page, open_study(plan_rows(1), set_size=3))
    score = page.locator("[name=a_focus][value='3']")
    top = score.evaluate("each => each.getBoundingClientRect().top + scrollY")
    score.click()
    assert score.evaluate("each => each.getBoundingClientRect().top + scrollY") == top
    assert_usable(page)
    while not page.locator("#ranking").count():
        page.locator("#judgment").evaluate(
            "form => form.querySelectorAll('.scale label:first-of-type input').forEach(each => each.click())"
        )
        submit(page)
    expect(page.locator("#ranking")).to_be_in_viewport()


def test_a_draft_whose_pair_went_to_someone_else_can_be_finished(page, study):
    start(page, study)
    answer(page)
    study.assignments.update(expires_at=timezone.now() - timedelta(minutes=1))
    other = Visitor(join_path(study)).start()
    while not study.judgments.filter(claim__pair=study.claims.first().pair).exists():
        other.judge("b")
    page.reload()
    page.click("#lapsed a")
    expect(page.locator("[name=winner][value=a]")).to_be_checked()
    submit(page)
    assert study.judgments.filter(late=True, winner="a").count() == 1
