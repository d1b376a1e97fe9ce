import re

import pytest
from playwright.sync_api import expect

from studies import lifecycle
from studies.models import Study
from tests.browser.steps import PHONE, answer, assert_usable, see_it_on_the_dashboard, start, submit
from tests.formats.samples import plan_rows
from tests.support.studies import import_paths, open_study

LEFT_EDGE = """(element, word) => {
  const text = element.firstChild, range = document.createRange(), start = text.data.indexOf(word);
  range.setStart(text, start);
  range.setEnd(text, start + word.length);
  return range.getBoundingClientRect().left;
}"""


def test_a_plan_reads_in_its_own_direction_and_can_be_seen_as_written(page):
    plan = "Do this:\nראשית שמור את backup ולבסוף מחק\n\n1. **Run** rm /a/*/b/*"
    start(page, open_study(plan_rows(plan=plan), judge_identical=True))
    side = page.locator("[data-side=a]")
    first, last = (side.locator("p").first.evaluate(LEFT_EDGE, word) for word in ("ראשית", "ולבסוף"))
    assert first > last
    expect(side.locator("li")).to_have_text("1. Run rm /a/*/b/*")
    side.get_by_text("Show as written").click()
    assert side.locator(".written pre").inner_text() == plan
    page.set_viewport_size(PHONE)
    assert_usable(page)


@pytest.mark.real_data
def test_two_folders_of_coding_runs_pair_are_judged_and_reach_a_leaderboard(page, shared_data):
    study = Study(name="Coding")
    for folder in ("gemini-3-pro-v1", "deepseek-chat-v2"):
        study = import_paths(study, shared_data / "agent-runs/mini-swe-agent" / folder)
    assert study.pairs.count() == 8
    lifecycle.set_status(study, Study.Status.OPEN, judgments_per_pair=1)
    start(page, study)
    for winner in "abtabtab":
        expect(page.locator("[data-result] ins").first).to_be_attached()
        assert not re.search("gemini|deepseek|mini-swe|pr_description", page.content(), re.IGNORECASE)
        answer(page, winner)
        submit(page)
    see_it_on_the_dashboard(page, study, 8)
