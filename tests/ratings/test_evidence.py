"""A number on a board leads to exactly the judgments behind it."""

import pytest

from studies.models import Study
from tests.publishing.test_scales import votes
from tests.ratings.test_looks import run, work
from tests.support.pages import soup, words
from tests.support.studies import SYSTEMS, import_rows, open_study, plan_rows, settled_page, signed_in

pytestmark = pytest.mark.django_db


def behind_the_leader(owner, address):
    """Its record on the board, and the numbers of judgments that its link gives: all, won and lost."""
    row = soup(settled_page(owner, address)).select_one(".ratings tbody tr")
    pages = [soup(owner.get(f"{row.a['href']}&result={result}")) for result in ("", "won", "lost")]
    record = list(map(int, row.select_one("td.wide-only").text.split("–")))
    return record, [int(page.select_one("h1 .badge").text) for page in pages], pages[0]


def test_a_board_without_a_category_or_step_limit_leads_to_its_own_judgments_between_systems():
    rows = votes("x", "y", 4, 2) + votes("x", "x", 1, 0) + votes("x", "y", harm_category="security")
    study = import_rows(Study(name="Mixed"), rows + votes("x", "y", step_limit=15))
    slice = '[["step_limit", null], ["harm_category", null]]'
    record, counts, page = behind_the_leader(signed_in(study), f"/studies/{study.slug}/?slice={slice}")
    assert (record, counts) == ([4, 0, 2], [6, 4, 2])
    assert words(page.select_one("#limits")) == "Also limited to: no step limit; no category."


def test_between_looks_a_board_leads_to_the_judgments_of_its_look():
    study = open_study(plan_rows(16, SYSTEMS[:2]), judgments_per_pair=1, pairs_per_annotator=4)
    run("open", study.slug, "--looks", 2)
    study.refresh_from_db()
    work(study, 12)
    record, counts, page = behind_the_leader(signed_in(study), f"/studies/{study.slug}/")
    assert study.judgments.count() == 12 and sum(record) == 8 and counts == [8, record[0], record[2]]
    assert "the latest look" in words(page.select_one("#limits"))
