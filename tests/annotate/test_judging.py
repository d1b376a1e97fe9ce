"""Assignment and judging, through the annotator's pages."""

from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from annotate.models import Assignment
from annotate.recruiting.channels import join_path
from studies import lifecycle, rubrics
from studies.models import Rubric, Study
from tests.support.studies import SYSTEMS, import_rows, open_study, plan_rows
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def arrive(study, query=""):
    return Visitor(join_path(study) + query).start()


def let_leases_lapse():
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def one_pair(**settings):
    return open_study(plan_rows(1, SYSTEMS[:2]), judgments_per_pair=1, **settings)


def test_every_pair_gets_its_judgments_on_balanced_sides_and_no_more():
    study = open_study(judgments_per_pair=4)
    assert [arrive(study).judge_all() for _ in range(5)] == [12, 12, 12, 12, 0]
    assert set(Counter(study.judgments.values_list("pair", "system_a")).values()) == {2}


def test_a_judgment_is_filed_under_the_candidate_that_was_chosen():
    study = open_study()
    for _ in range(2):
        arrive(study).judge_all()
    for judgment in study.judgments.all():
        chosen = judgment.system_a if judgment.winner == "a" else judgment.system_b
        assert chosen == max(judgment.system_a, judgment.system_b, key=SYSTEMS.index)


def test_a_study_stopped_halfway_is_balanced_and_spread_over_scenarios():
    study = open_study(plan_rows(12, step_limits=(15, 50)), pairs_per_annotator=9)
    for _ in range(4):
        assert arrive(study).judge_all() == 9
    rows = list(study.judgments.values_list("step_limit", "system_a", "system_b", "annotator", "scenario"))
    cells = Counter((limit, *sorted([a, b])) for limit, a, b, _, _ in rows)
    assert len(cells) == 6 and max(cells.values()) - min(cells.values()) <= 2
    assert len({row[3:] for row in rows}) == 36


def test_a_budget_is_spent_on_plans_of_a_single_system():
    rows = [
        {"scenario": f"s{number}", "prompt": "p", "system": "planner", "plan": f"Plan {number}.{attempt}"}
        for number in range(775)
        for attempt in range(2)
    ]
    study = open_study(rows, budget=1150, overlap_percent=25)
    targets = Counter(study.pairs.values_list("target", flat=True))
    assert sum(target * pairs for target, pairs in targets.items()) == 1150
    assert targets[3] / (775 - targets[0]) == pytest.approx(0.25, abs=0.01)
    assert arrive(study).judge("a").has("form#judgment")


def test_a_reload_keeps_the_pair_and_its_sides():
    visitor = arrive(open_study())
    before = (visitor.address, visitor.text("[data-side=a]"))
    assert (visitor.open().address, visitor.text("[data-side=a]")) == before


def test_the_same_prolific_id_is_the_same_annotator_in_any_browser():
    study = open_study()
    first = arrive(study, "?PROLIFIC_PID=abc123").judge()
    assert Visitor(first.link).open().address == first.address
    assert arrive(study, "?PROLIFIC_PID={{%PROLIFIC_PID%}}").address != first.address


def test_sending_an_old_form_again_changes_nothing():
    study = open_study()
    visitor = arrive(study)
    address, data = visitor.filled("form#judgment", winner="a")
    following = visitor.go("post", address, data).address
    assert visitor.go("post", address, data | {"winner": "b"}).address == following
    assert list(study.judgments.values_list("winner", flat=True)) == ["a"]


def test_an_abandoned_pair_returns_and_a_late_answer_is_still_kept():
    study = one_pair()
    slow, other = arrive(study), arrive(study)
    assert other.has("#waiting")
    let_leases_lapse()
    other.open().judge()
    assert slow.judge().has("#finished")
    assert list(study.judgments.order_by("pk").values_list("late", flat=True)) == [False, True]


def test_a_page_in_use_keeps_its_lease():
    study = one_pair()
    busy = arrive(study)
    let_leases_lapse()
    assert busy.request("post", f"{busy.address}renew").status_code == 204
    waiting = arrive(study)
    assert waiting.has("#waiting")
    assert waiting.stop().has("#finished")


def test_a_skipped_pair_goes_to_someone_else():
    study = one_pair()
    assert arrive(study).send("form#skip", why="broken").has("#finished")
    assert arrive(study).judge_all() == 1


@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ({}, {"a_focus": "6"}),
        ({}, {"a_focus": ""}),
        ({}, {"winner": "both_bad"}),
        ({}, {"reason": "x" * 5001}),
        ({"allow_ties": False}, {"winner": "tie"}),
        ({"require_reason": True}, {"reason": " "}),
        ({"minimum_seen_percent": 80}, {"a_seen": "0.9", "b_seen": "0.5"}),
    ],
)
def test_an_answer_that_breaks_the_rules_comes_back_with_what_was_entered(settings, values):
    study = one_pair(**settings)
    visitor = arrive(study).judge(**{"winner": "a", "b_speed": "4"} | values)
    assert visitor.response.status_code == 422 and visitor.text("#problems")
    assert visitor.has("[name=b_speed][value='4'][checked]")
    assert not study.judgments.exists()


def test_both_bad_is_a_tie_that_stays_distinct():
    study = one_pair(offer_both_bad=True)
    arrive(study).judge("both_bad")
    assert study.judgments.values_list("winner", "both_bad").get() == ("tie", True)


def test_nobody_can_answer_for_another_annotator():
    study = open_study()
    holder, other = arrive(study), arrive(study)
    assert other.request("post", *holder.filled("form#judgment")).status_code == 404
    assert not study.judgments.exists()


def test_a_pair_on_screen_can_be_submitted_after_a_pause():
    study = open_study()
    visitor = arrive(study)
    lifecycle.set_status(study, Study.Status.PAUSED)
    assert "paused" in visitor.judge().text("#not-open")
    assert study.judgments.count() == 1


def test_a_system_added_to_a_running_study_gets_its_pairs():
    study = one_pair()
    visitor = arrive(study)
    visitor.judge_all()
    import_rows(study, plan_rows(1))
    assert visitor.open().judge_all() == 2


def test_a_reworded_dimension_never_shares_a_column_with_the_old_one():
    study = open_study()
    visitor = arrive(study)
    focus = rubrics.DEFAULT_DIMENSIONS[1]
    rubrics.revise_rubric(study, Rubric.Mode.SCORES, [focus._replace(question="Is it short?")])
    visitor.judge().judge()
    before, after = study.judgments.order_by("pk").values_list("scores", flat=True)
    assert "a_focus" in before and set(after) == {"a_focus_v2", "b_focus_v2"}


def test_a_rubric_can_ask_for_the_better_side():
    study = one_pair()
    rubrics.revise_rubric(study, Rubric.Mode.SIDES, rubrics.DEFAULT_DIMENSIONS[:1])
    arrive(study).judge(better_comprehensiveness="b")
    assert study.judgments.get().scores == {"a_comprehensiveness": 0, "b_comprehensiveness": 1}
