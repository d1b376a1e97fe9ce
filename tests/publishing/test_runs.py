"""Published runs, the public board's addresses, and files for a paper."""

import csv
import io
import json

import pytest
from django.test import Client
from PIL import Image

from annotate import exclusions
from ratings.publishing import versions
from ratings.publishing.models import Version
from sidewise.errors import InputError
from sidewise.reports.tables import Table, latex
from sidewise_site.archives import packing
from sidewise_site.archives.unpacking import unpack
from studies import lifecycle
from tests.publishing.test_publishing import judge, judged, public, publish
from tests.support.latex import typeset
from tests.support.pages import Page, soup, words
from tests.support.studies import open_study, plan_rows, run_jobs, run_rows, signed_in

pytestmark = pytest.mark.django_db


def judged_runs(folder):
    rows = run_rows(folder, steps=2)
    for row in rows:
        row["steps"][0]["observation"] = "A long output. " * 40 + "Its end."
    study = open_study(rows, folder)
    judge(study, "first", "a", reason="said the first")
    judge(study, "second", "tie", reason="said the second")
    return study


def test_runs_and_their_screens_are_served_only_by_choice_and_until_withdrawn(tmp_path):
    study = judged_runs(tmp_path)
    plain, whole = publish(study), publish(study, with_runs=True)
    names = ("pair-1.html", "runs-1.html", "runs.json", "run-1/0/full", "scenarios.csv")
    assert {public(plain, name).status_code for name in names} == {404}
    assert {public(whole, name).status_code for name in names} == {200}
    assert {public(whole, name).status_code for name in ("pair-2.html", "run-3/0/full", "run-1/9/full")} == {
        404
    }
    page = public(whole, "pair-1.html").text
    assert "Its end." in page and "said the" not in page and "in private" not in page

    lifecycle.configure(study, show_reasoning=True)
    assert "in private" not in public(whole, "pair-1.html").text
    versions.withdraw(whole, "owner")
    assert {public(whole, name).status_code for name in names} == {410}


def test_each_reason_stands_by_its_vote_until_its_annotator_is_erased(tmp_path):
    study = judged_runs(tmp_path)
    version = publish(study, with_runs=True, with_reasons=True)
    rows = [words(row) for row in soup(public(version, "pair-1.html")).select("#votes tbody tr")]
    assert sorted(("Tie" in row, "said the second" in row) for row in rows) == [(False, False), (True, True)]
    exclusions.erase(study.annotators.get(identity="prolific:second"), "owner")
    assert "said the second" not in public(version, "pair-1.html").text


def test_published_runs_and_the_address_move_with_the_study(tmp_path):
    study = judged_runs(tmp_path)
    version = publish(study, with_runs=True, address="arena")
    with (tmp_path / "study.zip").open("wb") as file:
        packing.pack(study, file)
    copied = Version.objects.get(publication__study=unpack(tmp_path / "study.zip", "Copy"))
    assert copied.path != version.path == "/p/arena/v1/"
    assert len(soup(public(copied, "pair-1.html")).select("[data-stage]")) == 2


def test_a_draft_says_what_becomes_public_and_when_it_is_outdated(tmp_path):
    study = judged_runs(tmp_path)
    draft = versions.start(study, title="Results", with_runs=True)
    run_jobs()
    home = f"/studies/{study.slug}/publishing/"
    pages = [Page(signed_in(study), address) for address in (home, f"{home}{draft.pk}/preview/index.html")]
    for page in pages:
        assert "2 runs public" in page.text("#becomes-public") and "4 screenshots" in page.text(
            "#becomes-public"
        )
        assert not page.has("#outdated")
    exclusions.exclude(study.annotators.first(), "why", "owner")
    assert all(page.reload().has("#outdated") for page in pages)


def test_a_chosen_address_leads_to_the_latest_numbers_and_stays():
    study = judged(plan_rows(2, categories=("",)))
    first = publish(study)
    old_path = first.path
    version = publish(study, address="agent-arena")
    assert Client().get(old_path).status_code == 200
    answer = Client().get("/p/agent-arena/results.json", follow=True)
    assert (
        answer.redirect_chain[0][0] == "/p/agent-arena/v2/results.json"
        and json.loads(answer.text)["leaderboards"]
    )
    picture = soup(public(version)).select_one("[property='og:image']")["content"]
    assert Image.open(io.BytesIO(Client().get(picture).content)).size == (1200, 630)
    other = open_study(name="Other")
    for whose, address in (
        (study, "moved"),
        (other, "agent-arena"),
        (other, "a/b"),
        (other, first.publication.address),
    ):
        with pytest.raises(InputError, match="address"):
            versions.start(whose, title="Results", address=address)

    rows = list(csv.DictReader(io.StringIO(public(version, "all-boards.csv").text)))
    ratings = version.findings["leaderboards"][0]["ratings"]
    assert [float(row["se"]) for row in rows] == [row["se"] for row in ratings]
    assert f"± {ratings[0]['se']:.0f}" in public(version, "all-boards-se.md").text


def test_greek_letters_and_signs_compile_with_pdflatex(tmp_path):
    names = ["β ≥ 0.1", "λ≤1 ±2", "αγδεζηθικμνξοπρσςτυφχψω", "ΑΒΓΔΘΛΞΠΣΥΦΨΩ", "≠≈×→←∞′·µé"]
    typeset(latex(Table([["System"], *([name] for name in names)], "With β.", 1)), tmp_path)
