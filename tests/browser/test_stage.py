"""Runs with screenshots or a video."""

import json

import pytest
from playwright.sync_api import expect

from studies import lifecycle
from studies.models import Study
from tests.browser.steps import answer, assert_usable, see_it_on_the_dashboard, start, submit
from tests.support.installation import wait_for
from tests.support.studies import SYSTEMS, import_paths, open_study, run_rows

REFUSE_OVERLAPPING_SEEKS = """() => {
  const { get, set } = Object.getOwnPropertyDescriptor(HTMLMediaElement.prototype, "currentTime");
  Object.defineProperty(HTMLVideoElement.prototype, "currentTime", { get, set(time) {
    if (this.seeking) throw new Error("Seeks that overlap can stall Chromium for good.");
    set.call(this, time);
  }});
}"""


def step_on(page, times):
    for _ in range(times):
        page.keyboard.type("j")
        expect(page.locator(".stage[data-state=loading]")).to_have_count(0)


def open_twice(folder, **settings):
    study = Study(name="Recording")
    for system in SYSTEMS[:2]:
        study = import_paths(study, folder, system=system, step_limit=15)
    lifecycle.set_status(study, Study.Status.OPEN, judge_identical=True, **settings)
    return study


def test_a_run_opens_on_its_last_screen_and_a_study_can_require_that_its_steps_were_seen(page, tmp_path):
    study = open_study(run_rows(tmp_path, steps=5), tmp_path, minimum_seen_percent=80)
    start(page, study)
    expect(page.locator("[data-position]")).to_have_text(["End, the last screen"] * 2)
    step_on(page, 1)
    answer(page)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#problems")).to_contain_text("You have seen 20% of A")
    step_on(page, 3)
    expect(page.locator("#problems")).to_be_empty()
    submit(page)
    assert study.judgments.values_list("a_seen", "b_seen").get() == (0.8, 0.8)


def test_a_screenshot_that_has_not_come_is_neither_shown_nor_seen(page, network, tmp_path):
    start(page, open_study(run_rows(tmp_path, steps=10), tmp_path, result_first=False))
    expect(page.locator("[data-seen]")).to_have_text(["10% seen"] * 2)
    network.state, network.only = "slow", "/media/a/6/"
    side = page.locator("[data-side=a]")
    side.locator(".step-number").nth(7).click()
    expect(side.locator(".stage-note")).to_have_text("Loading…")
    expect(side.locator(".stage img")).to_be_hidden()
    expect(side.locator(".marks")).to_be_hidden()
    page.wait_for_timeout(600)
    assert side.locator("[data-seen]").inner_text() == "10% seen"
    network.unblocked.set()
    expect(side.locator(".stage img")).to_be_visible()
    expect(side.locator("[data-seen]")).to_have_text("20% seen")


def test_no_key_answers_from_full_screen_and_citing_there_leads_to_the_reason(page, tmp_path):
    start(page, open_study(run_rows(tmp_path, steps=3), tmp_path))
    page.click("[data-side=b] [data-do=fullScreen]")
    expect(page.locator("[data-side=b]:fullscreen")).to_be_visible()
    page.keyboard.type("a4j")
    page.click("[data-side=b] [data-do=cite]")
    page.keyboard.type("a bad start")
    expect(page.locator("#reason")).to_have_value("[B step 1] a bad start")
    expect(page.locator("#judgment :checked")).to_have_count(0)


@pytest.mark.real_data
def test_the_real_recording_seeks_steps_and_plays_together(page, shared_data):
    [folder] = {path.parent for path in (shared_data / "trajectories/osworld/upstream-2024").rglob("*.mp4")}
    study = open_twice(folder)
    start(page, study)
    videos = page.locator("video")
    wait_for(lambda: videos.evaluate_all("all => all.every(each => each.readyState >= 1)"), "the videos")
    page.evaluate(REFUSE_OVERLAPPING_SEEKS)

    def wait_until_at(*times):
        settled = "all => all.map(each => each.seeking ? -1 : each.currentTime)"
        wait_for(lambda: videos.evaluate_all(settled) == pytest.approx(times, abs=0.01), f"videos at {times}")

    times = [step["time"] for step in json.loads(page.get_attribute("[data-side=a]", "data-stage"))["steps"]]
    page.click("[data-side=a] .steps > li:nth-child(2) .step-number")
    wait_until_at(times[1], 0)
    page.keyboard.press("Escape")
    page.keyboard.type("kkjk")
    wait_until_at(times[0], times[0])
    expect(page.locator("[data-position]")).to_have_text(["Step 1 of 2"] * 2)
    expect(page.locator("[data-side=a] [data-clock]")).to_contain_text(f"0:{int(times[0]):02} / 0:")

    for key, place in (("End", "End"), ("Home", "Step 1 of 2")):
        page.press("[data-side=a] .scrubber", key)
        expect(page.locator("[data-side=a] [data-position]")).to_have_text(place)
    page.click("[data-side=a] [data-do=cite]")
    expect(page.locator("#reason")).to_have_value("[A step 1] ")

    page.select_option("[data-speed]", "8")
    page.click("[data-both=toggle]")
    expect(page.locator("[data-do=toggle]")).to_have_text(["Pause"] * 2)
    expect(page.locator(".steps > .end[aria-current]")).to_have_count(2, timeout=60_000)
    assert_usable(page)

    page.set_viewport_size({"width": 1280, "height": 625})
    heights = "all => all.map(each => each.clientHeight)"
    assert min(page.locator(".steps").evaluate_all(heights)) > 100
    assert len(set(page.locator(".stage").evaluate_all(heights))) == 1
    cut = "e => e.scrollHeight > e.clientHeight + 2 || e.scrollWidth > e.clientWidth"
    assert not any(each.evaluate(cut) for each in page.locator(".position, .questions, .dimensions").all())

    answer(page)
    submit(page)
    assert study.judgments.get().b_seen > 0.8
    see_it_on_the_dashboard(page, study, 1)


@pytest.mark.real_data
def test_steps_with_no_place_in_the_video_say_so_and_count_as_seen(page, shared_data):
    study = open_twice(shared_data / "trajectories/atif/openagents/login-trace", minimum_seen_percent=100)
    start(page, study)
    step_on(page, 3)
    expect(page.locator("[data-position]")).to_have_text(["Step 3 of 6"] * 2)
    expect(page.locator("[data-side=a] video")).to_be_hidden()
    expect(page.locator("[data-side=a] .stage-note")).to_contain_text("no place in the recording")
    step_on(page, 3)
    expect(page.locator("[data-seen]")).to_have_text(["100% seen"] * 2)
    answer(page)
    submit(page)
    assert study.judgments.exists()
