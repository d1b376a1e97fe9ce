"""Watched boards, planned looks and assisted boards in a study, as far as its publication."""

import json
import shlex

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from annotate import exclusions
from annotate.models import Annotator, Judgment, Purpose
from annotate.recruiting.channels import join_path
from ratings import results
from ratings.publishing import exports
from ratings.publishing.models import Version
from sidewise_site.archives import packing
from sidewise_site.cli import main
from studies import lifecycle
from studies.locking import mark_boards_stale
from studies.models import Study
from tests.publishing.test_publishing import numbers, public, publish
from tests.support.studies import (
    SYSTEMS,
    collect,
    import_paths,
    import_rows,
    open_study,
    plan_rows,
    settled_page,
    signed_in,
)
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def run(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def work(study, judgments, winner=None):
    """By annotators who judge four pairs each."""
    for _ in range(judgments // 4):
        visitor = Visitor(join_path(study)).start()
        for _ in range(4):
            visitor.judge(winner)


def board(study):
    return run("leaderboard", study.slug)["leaderboards"][0]


def note(study):
    page = settled_page(signed_in(study), f"/studies/{study.slug}/")
    return " ".join(BeautifulSoup(page.content, "html.parser").select_one("#looks").text.split())


def reproduced(version, command, folder, monkeypatch):
    page = BeautifulSoup(public(version).content, "html.parser")
    for link in page.select("#data a[download]"):
        (folder / link["href"]).write_bytes(public(version, link["href"]).content)
    monkeypatch.chdir(folder)
    return numbers(run(*shlex.split(page.select_one(command).text)[1:])["leaderboards"])


def test_a_board_changes_only_at_its_looks_and_a_decision_pauses_the_study(tmp_path, monkeypatch):
    rows = plan_rows(144, SYSTEMS[:2])
    for row in rows[::16]:
        row["plan"] = row["plan"].replace("quality 0", "quality 2")
    study = open_study(rows, judgments_per_pair=1, pairs_per_annotator=4)
    run("open", study.slug, "--looks", 2, "--pause-at-looks")
    study.refresh_from_db()
    work(study, 8)
    assert board(study)["ratings"] == [] and "first of 2 planned looks comes at 72" in note(study)
    assert "first of 2 planned looks" in publish(study).error

    work(study, 68)
    at_the_look = board(study)
    study.refresh_from_db()
    assert at_the_look["judgments"] == 72 and at_the_look["method"]["look"]["finding"] == "decided"
    assert study.status == Study.Status.PAUSED and "It found: decided. Another 4 will count" in note(study)

    lifecycle.set_status(study, Study.Status.OPEN)
    work(study, 8, "tie")
    assert board(study)["gaps"] == at_the_look["gaps"]
    assert Study.objects.get().status == Study.Status.OPEN  # a look pauses it once
    version = publish(study)
    assert reproduced(version, "#command", tmp_path, monkeypatch)[0] == numbers([at_the_look])[0]
    methods = version.findings["methods"]
    assert "before any had come, 2 looks were planned" in methods and "look 1, decided" in methods

    lifecycle.set_status(study, Study.Status.CLOSED)
    assert board(study)["judgments"] == 84 and "closed with 84 of 144" in note(study)


def test_closing_before_any_look_spends_the_level_and_going_on_gets_no_fresh_one(tmp_path, monkeypatch):
    study = open_study(plan_rows(16), judgments_per_pair=1, looks=2)
    collect(study, 12)
    assert "Waiting for the first look" in settled_page(signed_in(study), f"/studies/{study.slug}/why/").text
    lifecycle.set_status(study, Study.Status.CLOSED)
    assert board(study)["judgments"] == 12 and "look" not in board(study)["method"]
    assert "closed at 12 judgments (25% of the plan), before any look" in publish(study).findings["methods"]

    lifecycle.set_status(study, Study.Status.OPEN)
    assert board(study)["judgments"] == 12 and board(study)["method"]["look"]["stretch"] == 1
    collect(study, 24)
    lifecycle.set_status(study, Study.Status.CLOSED)
    assert board(study)["method"]["extended"] == {"level": 0.01}
    version = publish(study)
    assert "went on later" in version.findings["methods"] and "1.00%" in version.findings["methods"]
    assert reproduced(version, "#command", tmp_path, monkeypatch)[0] == numbers([board(study)])[0]


def test_a_live_board_is_watched_until_its_work_is_done_and_a_raise_before_then_is_free():
    study = open_study(plan_rows(16), judgments_per_pair=1, budget=24)
    collect(study, 12)
    assert board(study)["method"]["look"]["progress"] == 0.5 and "12 of 24 planned" in note(study)
    lifecycle.configure(study, budget=36)
    collect(study, 24)
    assert board(study)["method"].keys() == {"resample", "resamples", "seed"} and "final" in note(study)
    assert "ended before" in signed_in(study).get(f"/studies/{study.slug}/planner/").text

    exclusions.exclude(study.annotators.first(), "Rushed", "owner")  # their work is done again, for nothing
    assert board(study)["method"]["look"]["stretch"] > 1
    collect(study, 6)
    assert board(study)["method"].keys() == {"resample", "resamples", "seed"}
    lifecycle.configure(study, budget=48)
    collect(study, 6)
    assert board(study)["method"]["extended"] == {"level": 0.01}
    assert board(study)["method"]["look"]["stretch"] == pytest.approx(1.33 / (42 / 48) ** 0.5)


@pytest.mark.parametrize("are_imported", [False, True])
def test_finished_gaps_stay_final_while_a_newcomer_is_judged(are_imported, tmp_path, monkeypatch):
    study = open_study(plan_rows(24, SYSTEMS[:2]), judgments_per_pair=1)
    collect(study, 24)
    if are_imported:
        (tmp_path / "earlier.csv").write_bytes(b"".join(exports.export(study, "csv")))
        study = import_paths(Study(name="Second"), tmp_path / "earlier.csv")
        import_rows(study, plan_rows(24))
        lifecycle.set_status(study, Study.Status.OPEN, judgments_per_pair=1, budget=36)
    else:
        import_rows(study, plan_rows(24))
    collect(study, 12)
    now = board(study)
    widths = {frozenset((gap["a"], gap["b"])): (gap["high"] - gap["gap"]) / gap["se"] for gap in now["gaps"]}
    assert widths.pop(frozenset(SYSTEMS[:2])) < 2.6 < 4 < min(widths.values())
    assert now["method"]["look"]["final_gaps"] == 1 and "extended" not in now["method"]
    assert reproduced(publish(study), "#command", tmp_path, monkeypatch)[0] == numbers([now])[0]


def test_judgments_imported_into_an_open_study_do_not_end_it(tmp_path):
    study = open_study(plan_rows(8), judgments_per_pair=1)
    collect(study, 18)
    (tmp_path / "more.csv").write_text("system_a,system_b,winner\n" + f"{SYSTEMS[0]},{SYSTEMS[1]},a\n" * 12)
    import_paths(study, tmp_path / "more.csv")
    assert "30 of 36 planned" in note(study) and "look" in board(study)["method"]
    collect(study, 6)
    assert board(study)["method"].keys() == {"resample", "resamples", "seed"}


def test_a_look_ends_where_it_ended_whoever_is_excluded_or_erased():
    study = open_study(plan_rows(16), judgments_per_pair=1, looks=2)
    collect(study, 30)
    assert board(study)["judgments"] == 24
    first, second, *_ = study.annotators.order_by("pk")
    exclusions.exclude(first, "Rushed", "owner")
    exclusions.erase(second, "owner")
    at_the_look = board(study)
    collect(study, 12)
    assert board(study)["gaps"] == at_the_look["gaps"] and at_the_look["judgments"] == 12
    findings = publish(study).findings
    assert findings["judgments"] == 12 and "They judged 12 pairs" in findings["methods"]
    assert "The 18 judgments since the latest look are not in" in findings["methods"]


def test_a_look_of_the_last_release_keeps_its_judgments():
    study = open_study(plan_rows(16), judgments_per_pair=1, looks=2)
    collect(study, 30)
    study.look_plans.get().taken.create(number=1, finding="go on")
    assert board(study)["judgments"] == 24


def test_judgments_that_outrun_the_looks_still_pause_the_study_at_the_first_that_decides():
    study = open_study(plan_rows(240, SYSTEMS[:2]), judgments_per_pair=1, looks=4, pause_at_looks=True)
    collect(study, 186, upsets=0.05)
    assert board(study)["judgments"] == board(study)["judgments"] == 120
    assert Study.objects.get().status == Study.Status.PAUSED
    lifecycle.set_status(study, Study.Status.OPEN)
    assert board(study)["judgments"] == 180 and Study.objects.get().status == Study.Status.OPEN


def test_a_watched_study_stops_itself_when_decided_and_closing_keeps_the_boundary():
    rows = [row | {"outcome": SYSTEMS.index(row["system"])} for row in plan_rows(300, SYSTEMS[:2])]
    study = open_study(rows, judgments_per_pair=1, pairs_per_annotator=12, pause_at_looks=True)
    answers = run("simulate", study.slug, "--yes", "--careless=0")["answers"]
    assert answers < 300 and Study.objects.get().status == Study.Status.PAUSED
    assert "It paused itself" in note(study)
    decided = board(study)
    lifecycle.set_status(study, Study.Status.CLOSED)
    assert board(study)["gaps"] == decided["gaps"] and decided["gaps"][0]["p_adjusted"] < 0.05


def test_an_assisted_board_stands_beside_the_plain_one_and_can_be_reproduced(tmp_path, monkeypatch):
    rows = plan_rows(60, SYSTEMS[:2])
    for number, row in enumerate(rows):
        row["plan"] = f"A plan of quality {number * 7 % 11} for case {number}."
    study = open_study(rows, budget=40, overlap_percent=0, pairs_per_annotator=4)
    work(study, 40)
    assert CliRunner().invoke(main, ["leaderboard", study.slug, "--assist"]).exit_code == 2
    model = Annotator.objects.create(study=study, identity="model:1", is_model=True, label="simulated judge")
    for pair in study.pairs.all():
        one, other = (int(each.content.body["plan"].split()[4]) for each in (pair.first, pair.second))
        verdict = {"purpose": Purpose.MODEL, "annotator": model, "winner": "a" if one > other else "b"}
        Judgment.between(study, pair, pair.first, pair.second, **verdict).save()
    study.judges.create(annotator=model, kind="rubric", model=model.label, assists=True)
    mark_boards_stale(study.pk)

    (assisted, *_), plain = run("leaderboard", study.slug, "--assist")["leaderboards"], board(study)
    assert (
        assisted["worth"] > 1.1 and assisted["judgments"] == plain["judgments"] == 40 and "worth" not in plain
    )
    assert results.fresh(study, results.BOARDS).value["assisted"][0]["ratings"] == assisted["ratings"]
    page = BeautifulSoup(settled_page(signed_in(study), f"/studies/{study.slug}/").content, "html.parser")
    assert "model-assisted" in page.select_one(".assisted h2").text
    assert "pinned to a mean of 1500" in page.select_one(".assisted").text

    version = publish(study)
    [(_, ratings, *_)] = reproduced(version, "#assisted-command", tmp_path, monkeypatch)
    assert ratings == version.findings["assisted"][0]["ratings"]
    assert ratings[0] == pytest.approx(assisted["ratings"][0])
    with (tmp_path / "study.zip").open("wb") as file:
        packing.pack(study, file)
    run("unpack", tmp_path / "study.zip", "--name", "Copy")
    copy = Version.objects.get(publication__study__name="Copy")
    assert public(copy, "verdicts-1.csv").content == (tmp_path / "verdicts-1.csv").read_bytes()
