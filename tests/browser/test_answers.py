"""An answer is stored as it was submitted, once, whatever the network and the tabs do."""

import re
from random import Random

import pytest
from playwright.sync_api import expect

from annotate import quiz
from annotate.recruiting.channels import join_path
from studies import lifecycle, rubrics
from studies.models import Rubric, Study
from tests.browser.conftest import accept
from tests.browser.steps import answer, start, submit
from tests.support.installation import wait_for
from tests.support.studies import SYSTEMS, open_study, plan_rows

# In one go, since the page may move on by itself between a look at it and a key.
SUBMIT_IF_ABLE = """() => {
  const form = document.getElementById("judgment");
  if (!form || form.elements.reason.disabled || !form.checkValidity()) return null;
  const submitted = [form.elements.winner.value, form.elements.reason.value.trim()];
  form.requestSubmit();
  return submitted;
}"""
SAID = """["[data-notice]", "#connection"].map((each) => document.querySelector(each)?.textContent ?? "")"""


def second_tab(page, link=None):
    tab = page.context.new_page()
    tab.goto(link or page.url)
    return tab


def wait_until_stored(page, study):
    wait_for(lambda: page.wait_for_timeout(50) or study.judgments.exists(), "the answer", seconds=40)
    return study.judgments.values_list("winner", "reason").get()


def test_a_draft_survives_a_reload_and_an_idle_tab_that_closes(page):
    start(page, open_study())
    idle = second_tab(page)
    page.bring_to_front()
    page.keyboard.type("53trHalf a thought")
    idle.goto("about:blank")
    page.reload()
    expect(page.locator("#reason")).to_have_value("Half a thought")
    chosen = page.locator("#judgment :checked").evaluate_all("all => all.map(each => each.value)")
    assert chosen == ["5", "3", "tie"]


@pytest.mark.parametrize("trouble", ["down", "portal"])
def test_what_is_typed_after_an_offline_submit_is_neither_sent_nor_taken_for_the_next_answer(
    page, network, trouble
):
    study = open_study()
    start(page, study)
    answer(page)
    submit(page)
    expect(page.locator("[data-notice]")).to_have_text("Saved.")
    study.judgments.all().delete()
    answer(page, "b")
    page.keyboard.type("rWhole")
    network.state = trouble
    page.keyboard.press("Control+Enter")
    expect(page.locator("#connection")).to_contain_text("kept on this device")
    expect(page.locator("[data-notice]")).to_have_count(0)
    network.state = "up"
    while page.inner_text("[data-count]") != "2 done":
        page.keyboard.type("at 12 ", delay=10)
    page.keyboard.type("a bit 345")
    assert wait_until_stored(page, study) == ("b", "Whole")
    expect(page.locator("#connection")).to_be_hidden()
    expect(page.locator("#judgment :checked")).to_have_count(0)


@pytest.mark.parametrize("status", [Study.Status.OPEN, Study.Status.CLOSED])
def test_an_unsent_answer_outlives_its_page_and_an_idle_tab(page, network, status):
    study = open_study()
    start(page, study)
    link, idle = page.url, second_tab(page)
    page.bring_to_front()
    answer(page, "b")
    network.state = "down"
    page.keyboard.press("Control+Enter")
    expect(idle.locator("#reason")).to_be_disabled()
    for tab in (page, idle):
        tab.goto("about:blank")
    network.state = "up"
    lifecycle.set_status(study, status)
    page.goto(link)
    assert wait_until_stored(page, study) == ("b", "")


def test_a_second_tab_is_told_that_its_other_answer_and_its_skip_did_not_count(page):
    study = open_study()
    start(page, study)
    answering, skipping = second_tab(page), second_tab(page)
    page.bring_to_front()
    answer(page, "a")
    submit(page)
    for tab in (answering, skipping):
        expect(tab.locator("#connection")).to_contain_text("answered this in another tab")
    answering.bring_to_front()
    answering.check("[name=winner][value=b]")
    submit(answering)
    expect(answering.locator("[data-notice]")).to_contain_text("Not saved")
    skipping.bring_to_front()
    skipping.click(".skip summary")
    skipping.check("[name=why][value=broken]")
    skipping.click("#skip button")
    expect(skipping.locator("[data-notice]")).to_contain_text("Not skipped")
    assert study.judgments.get().winner == "a"


@pytest.mark.parametrize("seed", range(3))
def test_random_reloads_tabs_lost_replies_and_outages_store_what_was_submitted_once(page, network, seed):
    study, random = open_study(plan_rows(1, SYSTEMS[:2])), Random(seed)
    rubrics.revise_rubric(study, Rubric.Mode.WINNER, [])
    start(page, study)
    link, submitted = page.url, []
    tabs = {page: None, second_tab(page): None}  # with what each has submitted since it loaded
    network.state = random.choice(["down", "losing replies"])

    def check():
        said = {tab: tab.evaluate(SAID) for tab in tabs}
        stored = [list(row) for row in study.judgments.values_list("winner", "reason")]
        assert stored in ([], submitted[:1])
        for tab, (notice, banner) in said.items():
            if re.search("^Saved|already saved", notice):
                assert stored and tabs[tab] in (None, stored[0])
            if "Not saved" in notice:
                assert stored and tabs[tab] != stored[0]
            if re.search("is (now )?saved|answered this", banner):
                assert stored

    moves = ["edit"] * 4 + ["submit"] * 3 + ["reload", "open", "close", "network", "network"]
    for number, move in enumerate(["edit", *random.choices(moves, k=24), "edit", "submit"]):
        tab = random.choice(list(tabs))
        tab.bring_to_front()
        if move == "edit":
            tab.keyboard.press("Escape")
            tab.keyboard.type(f"{random.choice('abt')}rword{number} ")
        elif move == "submit" and (sent := tab.evaluate(SUBMIT_IF_ABLE)):
            submitted.append(sent)
            tabs[tab] = sent
        elif move == "reload":
            tab.reload()
            tabs[tab] = None
        elif move == "open" and len(tabs) < 3:
            tabs[second_tab(page, link)] = None
        elif move == "close" and tab != page:
            del tabs[tab]
            tab.close()
        elif move == "network":
            network.state = random.choice(["up", "down", "losing replies", "portal"])
        page.wait_for_timeout(40)
        check()

    network.state = "up"
    page.reload()
    tabs[page] = None
    assert list(wait_until_stored(page, study)) == submitted[0]
    expect(page.locator("#finished")).to_be_visible()
    check()


def test_a_quiz_survives_a_reload_and_leaving_it_asks_first(page):
    study = open_study(quiz=quiz.programming_quiz().replace("Only notes.txt", "Only `notes.txt`"))
    page.goto(join_path(study))
    page.click("#consent button >> nth=0")
    expect(page.locator("#quiz label code").first).to_be_visible()
    assert "`" not in page.inner_text("#quiz")
    page.check("#quiz fieldset:nth-of-type(2) label:nth-of-type(3) input")
    page.reload()
    expect(page.locator("#quiz fieldset:nth-of-type(2) label:nth-of-type(3) input")).to_be_checked()
    page.remove_listener("dialog", accept)  # so the question is answered with no
    page.click("text=Leave the study")
    page.reload()
    expect(page.locator("#quiz")).to_be_visible()
    assert study.annotators.get().finished_at is None
