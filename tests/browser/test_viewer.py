"""Finding one's way through two coding runs."""

import pytest
from playwright.sync_api import expect

from studies import lifecycle
from studies.models import Study
from tests.browser.steps import PHONE, assert_usable, sign_in, start
from tests.support.coding_runs import coding_rows
from tests.support.studies import import_paths, open_study

CURRENT = ".steps [aria-current] > details > summary .step-number"


def test_keys_filters_and_the_strip_lead_to_marked_steps(page):
    start(page, open_study(coding_rows()))
    side = page.locator("[data-side=a]")
    expect(side.locator("[data-result] ins").first).to_be_in_viewport()
    page.keyboard.press("Shift+X")
    expect(page.locator(CURRENT)).to_have_text(["40", "40"])
    expect(side.locator("[aria-current] .output")).to_contain_text("1 passed")
    page.keyboard.type("e]ei")
    expect(page.locator(CURRENT)).to_have_text(["4", "41"])
    expect(side.locator("[aria-current] .diff ins")).to_be_in_viewport()

    side.locator("[data-show=edit]").click()
    expect(side.locator(".step:visible")).to_have_count(8)
    side.locator(".strip > :nth-child(7)").click()
    expect(side.get_by_text("Read shop/part2.py", exact=True)).to_be_in_viewport()
    page.keyboard.type("u")
    expect(side.locator(".step > details > div:visible")).to_have_count(42)


def test_a_file_opens_on_both_sides_and_its_lines_are_cited(page):
    start(page, open_study(coding_rows()))
    page.click("[data-side=a] .files a:has-text('in both')")
    for side in "ab":
        expect(page.locator(f"[data-side={side}] [data-result] del")).to_be_in_viewport()
    page.click("[data-side=b] [data-result] del")
    page.keyboard.type("c")
    page.keyboard.press("Escape")
    page.keyboard.type("]")
    page.keyboard.press("ArrowDown")
    page.click("[data-side=b] [data-do=cite]")
    page.click("[data-side=a] [data-do=cite]")
    cited = "[B shop/basket.py:11, removed] [B shop/basket.py:11] [A result] "
    expect(page.locator("#reason")).to_have_value(cited)


def test_search_reaches_output_that_is_folded_and_not_loaded(page, network):
    start(page, open_study(coding_rows()))
    page.keyboard.type("/NEEDLE-7\n")
    expect(page.locator(".search output")).to_have_text("A: 1 of 1 · B: 1")
    found = page.locator("[data-side=a] [aria-current] .output")
    expect(found).to_contain_text("needle-7")
    expect(found).to_be_in_viewport()
    page.wait_for_function("CSS.highlights.get('found')?.size === 1")
    assert found.evaluate("output => output.scrollTop") > 0
    network.state = "down"
    page.keyboard.type("\n")
    link = page.locator("[data-side=b] [aria-current] .more")
    expect(link).to_have_attribute("data-state", "failed")
    page.fill(".search input", "sum(self")
    expect(page.locator(".search output")).to_have_text("A: 1 · B: 1 · long outputs could not be searched")
    network.state = "up"
    link.click()
    expect(page.locator("[data-side=b] [aria-current] .output")).to_contain_text("needle-7")
    page.press(".search input", "Escape")
    expect(page.locator(".search output")).to_be_empty()


def test_the_place_and_the_share_seen_survive_a_reload_and_need_nothing_unfolded(page):
    start(page, open_study(coding_rows()))
    side = page.locator("[data-side=a]")
    for view, pane in (("result", ".outcome"), ("steps", ".steps")):
        side.locator(f"[data-show={view}]").click()
        assert not side.locator("[data-seen]").inner_text().startswith("100")
        for _ in range(4):
            page.wait_for_timeout(400)
            side.locator(pane).evaluate("pane => pane.scrollBy(0, pane.clientHeight * 0.8)")
    expect(side.locator("[data-seen]")).to_have_text("100% seen")
    page.keyboard.type("[i")
    page.reload()
    expect(side.locator("[data-seen]")).to_have_text("100% seen")
    expect(side.locator(CURRENT)).to_have_text("41")
    expect(side.locator(CURRENT)).to_be_in_viewport()
    expect(page.locator("[data-side=b] [data-result]")).to_be_visible()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_coding_runs_are_usable_on_a_laptop_and_a_phone(page, scheme):
    page.emulate_media(color_scheme=scheme)
    start(page, open_study(coding_rows(rounds=1)))
    page.keyboard.type("u]x")
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert_usable(page)
    page.set_viewport_size(PHONE)
    assert_usable(page)


def test_labellers_and_researchers_have_the_same_viewer(page):
    study = open_study(coding_rows(rounds=1), kind=Study.Kind.STEPS)
    start(page, study)
    page.keyboard.type("111")
    expect(page.locator(CURRENT)).to_have_text("4")
    expect(page.locator("[aria-current] .diff ins")).to_be_in_viewport()
    assert_usable(page)
    sign_in(page, study)
    page.goto(f"/studies/{study.slug}/candidates/{study.candidates.first().pk}/")
    page.keyboard.type("/needle\n")
    expect(page.locator("[aria-current] .output")).to_contain_text("needle-1")
    assert_usable(page)


@pytest.mark.real_data
def test_each_shared_task_opens_on_its_task_and_both_patches_with_every_edit_near(page, shared_data):
    study = Study(name="Coding")
    for folder in ("gemini-3-pro-v1", "deepseek-chat-v2"):
        study = import_paths(study, shared_data / "agent-runs/mini-swe-agent" / folder)
    lifecycle.set_status(study, Study.Status.OPEN)
    sign_in(page, study)
    for number in range(8):
        page.goto(f"/studies/{study.slug}/preview/?pair={number}")
        expect(page.locator(".situation .prose")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
        for side in page.locator("[data-side]").all():
            expect(side.locator("[data-result] :is(ins, del)").first).to_be_in_viewport()
        page.keyboard.press("Shift+X")
        for side in page.locator("[data-side]").all():
            expect(side.locator(".step.test").last.locator(".command")).to_be_in_viewport()
            side.locator("[data-show=edit]").click()
            assert side.locator(".step:visible").count() == side.locator(".step.edit").count() > 0
