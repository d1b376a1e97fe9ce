"""A board with more gaps than the findings hold."""

import io
import json
import zipfile

import pytest

import sidewise
from ratings.publishing.models import Version
from ratings.publishing.site import Site
from sidewise_site.archives import packing as archive
from sidewise_site.archives.unpacking import unpack
from studies.models import Study
from tests.publishing.test_publishing import numbers, public, publish
from tests.stats.helpers import study as simulated
from tests.support.pages import soup, words
from tests.support.studies import import_rows, settled_page, signed_in

pytestmark = pytest.mark.django_db


@pytest.fixture
def study():
    frame = simulated(planted=tuple(range(0, 460, 10)), judgments=3000)
    kinds = frame["scenario"].map(lambda name: "money" if name[-1] in "02468" else "data")
    scored = frame.assign(harm_category=kinds, a_speed=frame["winner"].eq("a") + 3, b_speed=3)
    return import_rows(Study(name="Many"), scored.to_dict("records"))


def test_a_large_publication_keeps_every_gap_and_shows_the_top(study, tmp_path):
    version = publish(study)
    assert all(len(board["gaps"]) <= 30 for board in version.findings["leaderboards"])
    (tmp_path / "judgments.csv").write_bytes(public(version, "judgments.csv").content)
    fitted = [board.to_dict() for board in sidewise.rate(tmp_path / "judgments.csv", every_slice=True)]
    results = public(version, "results.json").getvalue()
    assert numbers(json.loads(results)["leaderboards"]) == numbers(fitted) and len(fitted[0]["gaps"]) == 1035

    front = soup(public(version))
    assert [len(table.select("tbody tr")) for table in front.select("table.ratings")] == [46, 30, 30]
    assert "Only neighbours among the first 30" in words(front) and "See all 46" in words(front)
    cited = next(gap for gap in fitted[0]["gaps"] if gap["p_adjusted"] < 0.05)
    assert f"{cited['a']} over {cited['b']}" in words(front)
    rivals = words(soup(public(version, "system-1.html")))
    assert all(system in rivals for system in version.findings["systems"])

    with (tmp_path / "study.zip").open("wb") as file:
        archive.pack(study, file)
    copy = Version.objects.get(publication__study=unpack(tmp_path / "study.zip", "Copy"))
    site = Site(copy, "")
    site.names = ["results.json"]
    site.write_zip(zipped := io.BytesIO())
    assert zipfile.ZipFile(zipped).read("results.json") == results


def test_why_shows_the_top_of_each_dimension_and_leads_to_the_rest(study):
    client = signed_in(study)
    top = soup(settled_page(client, f"/studies/{study.slug}/why/"))
    assert len(top.select("#dimension-1 tbody tr")) == 20
    rest = soup(settled_page(client, f"/studies/{study.slug}/why/{top.select_one('tfoot a')['href']}"))
    assert len(rest.select("#dimension-1 tbody tr")) == 46
