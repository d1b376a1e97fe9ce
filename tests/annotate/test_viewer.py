"""The page of two coding runs, without JavaScript."""

import gzip
import re

import pytest
from django.db.models import F

from annotate.models import Claim, Position
from annotate.recruiting.channels import join_path
from studies import blinding, lifecycle
from studies.models import Role, Study
from tests.support.coding_runs import PATCH, coding_rows, log, step
from tests.support.studies import open_study, plan_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def arrive(rows=None, **settings):
    study = open_study(rows or coding_rows(), judge_identical=True, **settings)
    return study, Visitor(join_path(study)).start()


@pytest.mark.parametrize(
    ("result_first", "order"), [(True, ["outcome", "steps"]), (False, ["steps", "outcome"])]
)
def test_the_result_comes_first_unless_the_study_says_otherwise(result_first, order):
    _, visitor = arrive(result_first=result_first)
    assert [
        each["class"][0] for each in visitor.page.select("[data-side=a] > :is(.outcome, .steps)")
    ] == order
    assert visitor.text("[data-side=a] [data-result] del") == "- return 0"


def test_a_plan_that_is_a_patch_is_shown_as_one():
    _, visitor = arrive([row | {"plan": PATCH.format(own="x", filler="+a\n" * 40)} for row in plan_rows(1)])
    assert len(visitor.page.select("[data-side=a] [data-result] ins")) == 41


def test_long_output_is_a_plain_link_for_its_holder_and_for_members():
    study, holder = arrive()
    link, search = (
        holder.page.select(".more")[-1]["href"],
        holder.page.select("[data-texts]")[-1]["data-texts"],
    )
    text = holder.request("get", link)
    assert (text.text, text["Content-Type"]) == (log(20, "1 passed"), "text/plain; charset=utf-8")
    assert holder.request("get", search, {"q": "NEEDLE-8"}).json() == {"texts": [14]}
    assert holder.request("get", f"{search}16").status_code == 404
    other = Visitor(join_path(study)).start()
    for address in (link, search):
        assert other.request("get", address).status_code == 404
    assert holder.judge("a").request("get", link).status_code == 200  # that answer can still be changed
    lifecycle.set_status(study, "closed")
    assert holder.request("get", link).status_code == 404

    member = signed_in(study, Role.VIEWER)
    page = member.get(f"/studies/{study.slug}/candidates/{study.candidates.first().pk}/").text
    link = re.search(r'class="more" href="([^"]+)"', page)[1]
    assert "needle-1" in member.get(link).text
    assert signed_in(None, name="outsider@example.org").get(link).status_code == 404


def test_a_name_that_is_added_later_is_masked_in_long_output_too():
    study, visitor = arrive()
    stale = visitor.page.select_one(".more")["href"]
    blinding.set_masked_names(study, [*study.masked_names, "needle"], study.masked_names)
    assert visitor.request("get", stale).status_code == 404
    text = visitor.request("get", visitor.open().page.select_one(".more")["href"]).text
    assert "line 59" in text and "needle" not in text


def test_the_weight_of_a_page_does_not_grow_with_its_outputs():
    steps = [step("bash", log(800), command=f"make part{number}") for number in range(100)]
    _, visitor = arrive([row | {"steps": steps} for row in coding_rows()])
    assert len(visitor.page.select(".command")) == 200 and len(visitor.response.content) < 200 * 750
    packed = visitor.request("get", visitor.link, **{"Accept-Encoding": "gzip"})
    assert b"make part99" in gzip.decompress(packed.content)


def test_a_sides_token_lasts_for_its_assignment_and_tells_nothing_of_the_candidate():
    def tokens(visitor):
        return [side["data-token"] for side in visitor.page.select("[data-side]")]

    study, visitor = arrive()
    before = tokens(visitor)
    Position.objects.update(position=1 - F("position"))
    assert tokens(visitor.open()) == before[::-1]
    assert len({*before, *tokens(Visitor(join_path(study)).start())}) == 4


@pytest.mark.parametrize("kind", ["", Study.Kind.STEPS])
def test_a_second_answer_is_told_what_became_of_it(kind):
    study = open_study(coding_rows(2, rounds=0), kind=kind)
    visitor = Visitor(join_path(study)).start()
    address, data = visitor.filled("form#judgment")

    def told(address, **changes):
        return visitor.request("post", address, data | changes, **{"HX-Request": "true"}).text

    assert ">Saved.<" in told(address)
    assert "already saved" in told(address, seconds="99")
    assert "Not saved" in told(address, reason="On second thoughts")
    assert "Not skipped" in told(f"{address}skip")
    assert "Not saved" in visitor.go("post", address, {}).text("[data-notice]")
    assert study.claims.filter(status=Claim.Status.JUDGED).count() == 1
