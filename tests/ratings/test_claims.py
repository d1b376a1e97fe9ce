"""No page, file or route of a study claims what its board does not."""

import html
import json
import re

import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from django.db import transaction
from hypothesis import example, given, settings
from hypothesis import strategies as st

import sidewise
from ratings import planning
from ratings.publishing import exports
from ratings.publishing.site import Site
from sidewise.stats.boards.resampling import Bootstrap
from sidewise_site.cli import main
from studies import lifecycle
from studies.models import Study
from tests.publishing.test_publishing import numbers, publish
from tests.ratings.test_looks import board, reproduced, run
from tests.support.studies import (
    SYSTEMS,
    collect,
    import_paths,
    open_study,
    plan_rows,
    settled_page,
    signed_in,
)

pytestmark = pytest.mark.django_db

NAME = f"({'|'.join(SYSTEMS)})"
CLAIM = re.compile(rf"{NAME} (?:beats|leads) {NAME} by \d+|prefers? {NAME} to {NAME} by \d+")
OF_A_DIMENSION = re.compile(r"On focus, [^.]*\.")  # a question of its own, which the sentence names


def everything_shown(study):
    """The text of each page, route, command and published file, by its name."""
    client, root, shown = signed_in(study), f"/studies/{study.slug}/", {}
    for page in (
        "",
        "why/",
        "why/?limit=pooled",
        "agreement/",
        f"?systems={SYSTEMS[0]}&systems={SYSTEMS[2]}",
    ):
        shown[page] = settled_page(client, root + page).text
    for link in BeautifulSoup(shown[""], "html.parser").select("nav.chips a"):
        shown[link["href"]] = client.get(root + link["href"]).text
    token = re.search(r"sw_\w+", client.post("/account/tokens/", {"name": "script"}).text)[0]
    for route in ("leaderboards", "analysis", "agreement"):
        response = client.get(f"/api/v1{root}{route}/", headers={"Authorization": f"Bearer {token}"})
        shown[route] = response.getvalue().decode()
    shown["command"] = CliRunner().invoke(main, ["leaderboard", study.slug, "--explain"]).stdout
    if (version := publish(study)).number:
        site = Site(version, "")
        files = [name for name in site.names if name.endswith((".html", ".json", ".md", ".csv", ".tex"))]
        shown |= {name: site.read(name).decode() for name in files}
    return {name: " ".join(html.unescape(text).split()) for name, text in shown.items()}


@settings(max_examples=4)
@given(
    judgments=st.integers(20, 108),
    upsets=st.sampled_from([0.1, 0.25, 0.5]),
    each=st.sampled_from([4, 9, 40]),
    looks=st.sampled_from([1, 3]),
    then=st.sampled_from(["open", "closed", "reopened"]),
    seed=st.integers(0, 99),
)
@example(judgments=50, upsets=0.1, each=4, looks=3, then="open", seed=0)
@example(judgments=40, upsets=0.15, each=4, looks=1, then="open", seed=0)
@example(judgments=108, upsets=0.1, each=40, looks=1, then="closed", seed=0)
def test_nothing_claims_what_the_board_does_not(judgments, upsets, each, looks, then, seed):
    with transaction.atomic():
        rows = plan_rows(40)
        for number, row in enumerate(rows):
            row["plan"] += " And **so** on." * (number * 7 % 5)
        study = open_study(rows, judgments_per_pair=1, looks=looks)
        collect(study, judgments, each=each, upsets=upsets, seed=seed)
        if then != "open":
            lifecycle.set_status(study, Study.Status.CLOSED)
        if then == "reopened":
            lifecycle.set_status(study, Study.Status.OPEN)
            collect(study, 8, upsets=upsets)
        boards = run("leaderboard", study.slug)["leaderboards"]
        shown = everything_shown(study)
        transaction.set_rollback(True)

    clear = {(gap["a"], gap["b"]) for one in boards for gap in one["gaps"] if gap["p_adjusted"] < 0.05}
    for name, text in shown.items():
        claimed = {tuple(filter(None, found)) for found in CLAIM.findall(OF_A_DIMENSION.sub("", text))}
        assert claimed <= clear, name
        assert claimed or not clear or name not in ("", "leaderboards", "command", "index.html"), name
        assert boards[0]["annotators"] >= 5 or not re.search(rf"{NAME} beats {NAME} by", text), name
    for name in {"leaderboards", "results.json"} & shown.keys():
        assert numbers(json.loads(shown[name])["leaderboards"]) == numbers(boards), name


def test_a_tags_board_is_adjusted_with_the_other_tags_as_in_a_file(tmp_path):
    rows = [row | {"tags": f"tag {number // 3 % 3}"} for number, row in enumerate(plan_rows(30))]
    study = open_study(rows, judgments_per_pair=1)
    collect(study, 90, upsets=0.1)
    (tmp_path / "all.csv").write_bytes(b"".join(exports.export(study, "csv")))
    in_the_file = sidewise.rate(tmp_path / "all.csv", by="tag")[1]
    in_the_study = run("leaderboard", study.slug, "--tag", "tag 1")["leaderboards"]
    assert in_the_study[0]["gaps"] == in_the_file.gaps and in_the_study[0]["method"]["family"]["gaps"] == 9
    assert {each["slice"]["tag"] for each in in_the_study} == {"tag 1"}


@pytest.mark.parametrize("name", ["tag", "channel"])
def test_a_misspelt_tag_or_channel_is_refused(name):
    study = open_study()
    collect(study, 6)
    done = CliRunner().invoke(main, ["leaderboard", study.slug, f"--{name}", "urgnet"])
    assert done.exit_code == 2 and f"no {name} called “urgnet”" in done.output
    assert f"no {name} called" in signed_in(study).get(f"/studies/{study.slug}/judgments/?{name}=urgnet").text


def test_a_system_run_on_half_the_scenarios_is_unranked_even_under_a_thin_budget(tmp_path, monkeypatch):
    rows = [row for number, row in enumerate(plan_rows(60)) if number < 90 or row["system"] != SYSTEMS[2]]
    study = open_study(rows, budget=60, overlap_percent=0)
    collect(study, 60)
    last = board(study)["ratings"][-1]
    assert (last["system"], last["rank_best"]) == (SYSTEMS[2], None) and last["scenarios"] <= 30
    page = BeautifulSoup(settled_page(signed_in(study), f"/studies/{study.slug}/").text, "html.parser")
    assert f"{last['scenarios']} of" in page.select_one("#board tbody tr:last-child .badge").text
    version = publish(study)
    assert reproduced(version, "#command", tmp_path, monkeypatch)[0] == numbers([board(study)])[0]
    assert all(Site(version, "").read(name) for name in Site(version, "").names if "png" not in name)


def test_publishing_reuses_the_boards_resamples(monkeypatch):
    study = open_study(plan_rows(12))
    collect(study, 48)
    boards = run("leaderboard", study.slug)["leaderboards"]
    monkeypatch.delattr(Bootstrap, "by")
    assert numbers(publish(study).findings["leaderboards"]) == numbers(boards)


def test_the_ratings_beside_flagged_annotators_are_the_anchored_boards():
    study = open_study(plan_rows(24), anchor=f"{SYSTEMS[0]}=1000")
    collect(study, 120, each=20)
    study.judgments.update(seconds=60)
    study.judgments.filter(annotator=study.annotators.first()).update(seconds=1)
    token = re.search(r"sw_\w+", signed_in(study).post("/account/tokens/", {"name": "script"}).text)[0]
    settled_page(signed_in(study), f"/studies/{study.slug}/agreement/")
    found = signed_in(study).get(
        f"/api/v1/studies/{study.slug}/agreement/", headers={"Authorization": f"Bearer {token}"}
    )
    (compared,) = json.loads(found.getvalue())["agreement"]["without_flagged"]
    assert [row["with"] for row in compared["ratings"]] == board(study)["ratings"]
    assert compared["ratings"][-1]["without"]["rating"] == 1000


def test_the_planner_starts_from_the_systems_and_scenarios_that_the_study_has(tmp_path):
    study = open_study(plan_rows(7))
    collect(study, 42)
    (tmp_path / "all.csv").write_bytes(b"".join(exports.export(study, "csv")))
    imported = import_paths(Study(name="Imported"), tmp_path / "all.csv")
    assert planning.size_now(imported) == {"systems": 3, "scenarios": 7}
    study.systems.filter(name=SYSTEMS[0]).update(retired=True)
    assert planning.size_now(study) == {"systems": 2, "scenarios": 7}
