"""Simulated annotators on a researcher's own study."""

import json

import pytest
from click.testing import CliRunner

from annotate.recruiting import channels
from ratings.publishing.models import Version
from sidewise_site import cli
from studies import rubrics
from studies.models import Study
from tests.support.studies import open_study, plan_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def run(*arguments, status=0, **options):
    done = CliRunner().invoke(cli.main, arguments, catch_exceptions=False, **options)
    assert done.exit_code == status, done.output
    return done


def test_they_finish_the_study_and_the_careless_one_is_found_and_replaced():
    study = open_study(plan_rows(12), name="trial")
    Visitor(channels.join_path(study)).start().judge().stop()
    assert json.loads(run("simulate", "trial", "--yes", "--json").stdout)["answers"] == 107
    people = json.loads(run("annotators", "trial", "--json").stdout)["annotators"]
    assert people[0]["annotator"] == "simulated-01" and len(people[0]["flags"]) >= 2

    assert "Give a reason" in run("exclude", "trial", "simulated-01", status=2).stderr
    assert "no annotator" in run("exclude", "trial", "nobody", "--reason", "x", status=2).stderr
    run("exclude", "trial", "simulated-01", "--reason", "Rushed")
    assert study.judgments.counted().count() == 88
    assert "already (Rushed)" in run("exclude", "trial", "simulated-01", "--reason", "Again").stdout
    assert "simulated-01: Rushed" in run("annotators", "trial").stdout
    assert "20 answers" in run("simulate", "trial", "--careless", "0").stdout
    assert set(study.pairs.values_list("taken", flat=True)) == {3}
    boards = json.loads(run("leaderboard", "trial", "--json").stdout)["leaderboards"]
    assert boards and all(board["simulated"] for board in boards)

    run("exclude", "trial", "simulated-01", "--undo")
    assert study.judgments.counted().count() == 128


def test_they_answer_as_the_study_asks():
    study = open_study(name="trial", allow_ties=False, attention_checks=1, pairs_per_annotator=4)
    rubrics.revise_rubric(study, "sides", rubrics.DEFAULT_DIMENSIONS[:2])
    run("simulate", "trial", "--yes", "--careless", "0")
    judgments = study.judgments.counted()
    assert {each.winner for each in judgments} == {"a", "b"}
    assert {score for each in judgments for score in each.scores.values()} == {0, 0.5, 1}
    checks = study.judgments.filter(purpose="attention")
    assert checks and all(each.winner == each.claim.expected for each in checks)


def test_a_real_study_is_not_spoiled_by_accident():
    study = open_study(name="real")
    run("simulate", "real", input="n\n", status=1)
    Visitor(f"/j/{channels.create_channel(study, 'prolific', 'P').token}/?PROLIFIC_PID=p1").start()
    assert "People were recruited" in run("simulate", "real", "--yes", status=2).stderr
    assert not Study.objects.get().simulated and not study.judgments.exists()


def test_a_study_with_nothing_left_or_with_prolifics_people_stays_real():
    study = open_study(plan_rows(1), name="real", judgments_per_pair=1)
    Visitor(channels.join_path(study)).start().judge_all()
    assert "nothing left" in run("simulate", "real", "--yes", status=2).stderr
    Visitor(f"{channels.join_path(study)}?PROLIFIC_PID=p1").start()
    assert "People were recruited" in run("simulate", "real", "--yes", status=2).stderr
    assert not Study.objects.get().simulated


def test_the_mark_travels_with_an_export_and_never_into_real_judgments(tmp_path):
    study, path = open_study(plan_rows(2), name="trial"), str(tmp_path / "judgments.csv")
    run("simulate", "trial", "--yes")
    run("export", "trial", "--output", path)
    assert "(simulated)" in run("rate", path).stdout
    for name in ("jsonl", "arena", "preferences"):
        assert (
            json.loads(run("export", "trial", "--format", name).stdout.splitlines()[0])["simulated"] is True
        )
    run("import", "copy", path)
    assert Study.objects.get(name="copy").simulated

    real = open_study(plan_rows(2), name="real")
    Visitor(channels.join_path(real)).start().judge()
    assert "a study of their own" in run("import", "real", path, status=2).stderr
    assert "simulated" not in run("export", "real").stdout
    paid = channels.create_channel(study, "prolific", "Paid")
    assert "holds simulated judgments" in signed_in(study).get(f"/studies/trial/recruiting/{paid.pk}/").text


def test_a_site_that_cannot_be_written_publishes_nothing(tmp_path):
    Visitor(channels.join_path(open_study(name="real"))).start().judge()
    run("publish", "real", "--accept-unblinding", "--site", str(tmp_path / "missing/site.zip"), status=2)
    assert not Version.objects.exists()
