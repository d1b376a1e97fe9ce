"""A set of four by keyboard, from the join link to a publication."""

import re

from playwright.sync_api import expect

from tests.annotate.test_sets import of_sets, winners
from tests.browser.steps import assert_usable, start, submit
from tests.publishing.test_publishing import numbers, publish
from tests.ratings.test_looks import reproduced


def test_a_set_of_four_is_ranked_by_keyboard_and_its_publication_can_be_reproduced(
    page, tmp_path, monkeypatch
):
    study = of_sets(4, judgments_per_pair=1)
    start(page, study)
    read = set()
    while not page.locator("#ranking").count():
        a, b = (int(re.search(r"quality (\d)", page.inner_text(f"[data-side={side}]"))[1]) for side in "ab")
        page.keyboard.type("".join(str(each + 1) for each in (a, b) if each not in read) * 8)
        page.keyboard.type("a" if a > b else "b")
        read |= {a, b}
        assert_usable(page)
        submit(page)
    assert_usable(page)

    page.keyboard.type("t")  # the last answer is folded away, and no key changes it unseen
    page.locator("#ranking input").nth(1).focus()
    page.keyboard.press("ArrowDown")
    page.get_by_role("link", name="Look again").first.click()
    assert_usable(page)
    page.get_by_role("link", name="Back to your ranking").click()
    expect(page.locator("#ranking input").nth(1)).to_have_value("1")
    submit(page)
    expect(page.locator("#finished")).to_be_visible()
    assert sorted(winners(study), key=bool) == [None, *[True] * 5]
    assert {each.scores["a_focus"] for each in study.judgments.all()} <= {1, 2, 3, 4}

    version = publish(study)
    assert reproduced(version, "#command", tmp_path, monkeypatch) == numbers(version.findings["leaderboards"])
    assert "1 set of candidates" in version.findings["methods"]
