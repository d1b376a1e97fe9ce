import pytest
from django.db import transaction
from django.db.models import Count, F

from annotate import judging, leasing
from annotate.export import csv_lines
from annotate.questions.pair import ANSWER_COLUMNS
from annotate.recruiting.admission import Entrant, enrol
from annotate.recruiting.channels import join_path, open_link
from sidewise import rate
from sidewise_site.demo import crowd, load
from sidewise_site.demo.guest import demo_studies
from sidewise_site.demo.load import load_demo
from studies.models import Media, Study
from studies.viewer import viewer_sides
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


@pytest.fixture(scope="module")
def studies(django_db_setup, django_db_blocker):
    """Loaded once, in a transaction that is rolled back."""
    with django_db_blocker.unblock(), transaction.atomic():
        yield load_demo()
        transaction.set_rollback(True)


def test_the_demo_is_shaped_like_backbench_and_labelled(studies):
    plans, runs, _, labelled = studies
    assert labelled.kind == "steps" and labelled.labellings.count() == 51
    assert list(demo_studies()) == studies
    assert all(study.status == "open" and "simulated" in study.name for study in studies)
    assert (plans.kind, plans.scenarios.count(), plans.candidates.count()) == ("plans", 12, 36)
    assert (runs.kind, runs.scenarios.count(), runs.pairs.filter(ready=True).count()) == (
        "trajectories",
        50,
        300,
    )
    assert runs.scenarios.values("harm_category").distinct().count() == 5
    assert not runs.candidates.filter(length__gt=F("step_limit")).exists()
    assert set(runs.media.values_list("status", flat=True)) == {Media.Status.READY}
    assert not any(study.imports.get().report["warnings"] for study in studies)


def test_its_coding_runs_have_patches_edits_and_tests_and_say_that_they_are_simulated(studies):
    visitor = Visitor(join_path(studies[2])).start()
    assert len(visitor.page.select("[data-result]:has(ins):has(del)")) == 2
    assert all(map(visitor.has, (".fold", ".step.edit", ".step.test", ".more", ".badge.simulated")))
    assert "(Simulated)" in visitor.text(".situation")


def test_the_pairs_counts_match_their_judgments(studies):
    for study in studies[:3]:
        assert not study.pairs.annotate(judged=Count("claims__judgment")).exclude(taken=F("judged")).exists()


def test_the_boards_recover_the_simulated_gaps(studies, tmp_path):
    path = tmp_path / "judgments.csv"
    path.write_text("".join(csv_lines(studies[1])), "utf-8")
    boards = rate(path, resamples=100).to_dict()["leaderboards"]
    assert [board["slice"] for board in boards] == [{"step_limit": 15}, {"step_limit": 50}]
    for board in boards:
        ratings = {row["system"]: row["rating"] for row in board["ratings"]}
        assert ratings["rubric"] - ratings["base"] == pytest.approx(75, abs=25)
        assert ratings["reward"] - ratings["base"] == pytest.approx(120, abs=25)


def test_a_visitor_can_judge_at_once_and_a_restart_keeps_it(studies):
    for study in studies[:3]:
        before = study.judgments.counted().count()
        assignment = leasing.next_assignment(
            study, enrol(open_link(study), Entrant("browser:visitor"), "1", "")
        )
        sides = viewer_sides(
            study, assignment.candidates[0].scenario, assignment.candidates, ["/a/", "/b/"], True
        )
        assert all(side.get("video_url") or side["result"] for side in sides)
        answer = dict.fromkeys(ANSWER_COLUMNS) | {
            "winner": "a",
            "both_bad": False,
            "scores": {},
            "reason": "",
        }
        assert judging.submit(assignment, 0, answer) is judging.Receipt.SAVED
        assert load_demo() == studies
        assert study.judgments.counted().count() == before + 1


def test_an_interrupted_load_is_finished_by_the_next(studies, monkeypatch):
    monkeypatch.setattr(load, "RECIPES", [load.RECIPES[0]._replace(name="Interrupted")])
    with monkeypatch.context() as patch:
        patch.setattr(crowd, "judge", lambda *arguments, **options: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            load_demo()
    assert load_demo()[:1] == list(Study.objects.filter(name="Interrupted", status="open"))
