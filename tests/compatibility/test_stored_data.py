"""What each release stored opens, whole."""

import csv
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from functools import partial

import pytest

from ratings.publishing.site import Site
from ratings.publishing.versions import versions_of
from sidewise_site.archives.unpacking import unpack
from tests.annotate.test_sets import FIVE
from tests.compatibility import RELEASES, answers, specimen
from tests.support.installation import Installation, Postgres, wait_for
from tests.support.visitor import Visitor

# Where the rows of a table of 0.1.0 or 0.2.0 are now.
TABLES_NOW = {
    "annotate_assignment": "annotate_claim",
    "annotate_bonus": "annotate_payment",
    "annotate_import": "importing_import",
    "annotate_labelling": "step_labels_labelling",
    "annotate_ruling": "step_labels_ruling",
    "judges_hearing": "judges_askedpair",
    "judges_modelrun": "judges_modelrun WHERE judge_id IS NULL",  # each judge has gained a run
    "studies_ledger": "studies_revision",
}


@pytest.fixture(params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.fixture
def expected(release):
    return json.loads((release / "expected.json").read_text())


def assert_same_rows(found, kept):
    """A later release may add columns."""
    assert [{name: row[name] for name in kept[0]} for row in found] == kept != []


def assert_every_row_is_there(installation, expected):
    moved = {} if "annotate_claim" in expected["rows"] else TABLES_NOW
    with closing(sqlite3.connect(installation.folder / "home/sidewise.sqlite3")) as database:
        counts = {
            table: database.execute(f"SELECT COUNT(*) FROM {moved.get(table, table)}").fetchone()[0]
            for table in expected["rows"]
        }
    assert counts == expected["rows"]


def test_its_database_opens_and_its_studies_go_on(release, expected, tmp_path):
    zipfile.ZipFile(release / "home.zip").extractall(tmp_path / "home")
    account = expected.get("account") or specimen.account()
    with Installation(tmp_path) as site:
        site.serve()
        assert_every_row_is_there(site, expected)
        owner = Visitor(f"{site.url}/sign-in/").open()
        owner.send("main form", username=account["email"], password=account["password"])
        media = set()

        def fitted(slug):
            address = f"/api/v1/studies/{slug}/leaderboards/"
            answer = (
                Visitor(site.url).request("get", address, Authorization=f"Bearer {account['token']}").json()
            )
            return not answer["stale"] and answer

        for slug, study in expected["studies"].items():
            for page in study["pages"]:
                owner.go("get", f"/studies/{slug}/{page}")
                assert owner.response.status_code == 200 and not owner.response.history, page
                media |= {each["src"] for each in owner.page.select("video[src]")}
            export = owner.request("get", f"/studies/{slug}/export").content.decode()
            assert_same_rows(csv.DictReader(io.StringIO(export, newline="")), study["export"])
            for address, digest in study["published"].items():
                assert specimen.digest(owner.request("get", address).content) == digest, address
                assert owner.request("get", address.rpartition("/")[0] + "/").status_code == 200
            boards = wait_for(partial(fitted, slug), "the boards")["leaderboards"]
            assert specimen.ratings_in(boards) == pytest.approx(study["ratings"], abs=0.001)
        played = {specimen.digest(owner.request("get", address).content) for address in media}
        assert played and played <= set(expected["studies"]["runs"]["media"])

        annotator = Visitor(site.url + expected["unfinished_link"]).open()
        assert annotator.text("[data-count]") == "1 of 9 done"
        assert annotator.judge("a").text("[data-count]") == "2 of 9 done"
        if "standing" in expected["studies"]:
            assert FIVE[3] in site.run("candidates", "standing").stdout
            site.run("undo", "standing", "--yes")
            assert FIVE[3] not in site.run("candidates", "standing").stdout
        assert "Traceback" not in site.log.read_text()


def test_its_backup_restores(release, expected, tmp_path):
    with Installation(tmp_path) as site:
        site.run("restore", release / "backup.zip")
        assert_every_row_is_there(site, expected)
        assert_same_rows(site.exported("steps"), expected["studies"]["steps"]["export"])
    with zipfile.ZipFile(release / "home.zip") as home:
        media = [name for name in home.namelist() if name.startswith("media/")]
        assert media and all((tmp_path / "home" / name).read_bytes() == home.read(name) for name in media)


def test_its_backup_restores_into_postgresql(release, expected, tmp_path):
    server = Postgres()
    try:
        with Installation(tmp_path, DATABASE_URL=server.new_database()) as site:
            site.run("restore", release / "backup.zip")
            assert_same_rows(site.exported("runs"), expected["studies"]["runs"]["export"])
    finally:
        server.remove()


def test_its_study_archives_unpack_and_commands_answer_with_the_same_keys(
    release, expected, transactional_db, tmp_path, monkeypatch
):
    for slug, kept in expected["studies"].items():
        study = unpack(release / f"{slug}.sidewise.zip")
        found = specimen.contents(study)
        assert_same_rows(found["export"], kept["export"])
        assert (found["counts"], found["media"]) == (kept["counts"], kept["media"])
        assert found["ratings"] == pytest.approx(kept["ratings"], abs=0.001)
        site = Site(versions_of(study).latest("number"), "")
        assert specimen.digest(site.read(site.data_name)) in kept["published"].values()
        assert all(site.read(name) for name in site.names if name.endswith(".html"))

    monkeypatch.chdir(tmp_path)
    keys = answers.json_keys()
    assert [
        (name, key) for name, kept in expected["json"].items() for key in kept if key not in keys[name]
    ] == []


def test_a_set_that_was_left_halfway_goes_on_after_an_upgrade(tmp_path):
    """The specimen's sets are whole, so one is wound back to after its first comparison."""
    zipfile.ZipFile(RELEASES / "0.2.0/home.zip").extractall(tmp_path / "home")
    with closing(sqlite3.connect(tmp_path / "home/sidewise.sqlite3")) as database, database:
        name, study, annotator = database.execute(
            'SELECT "set", study_id, annotator_id FROM annotate_assignment WHERE "set" <> \'\' ORDER BY id'
        ).fetchone()
        own = f"\"set\" = '{name}'"
        [(pairs,)] = database.execute(f"SELECT COUNT(*) FROM annotate_assignment WHERE {own}")
        database.executescript(
            f"""
            DELETE FROM annotate_judgment WHERE {own};
            UPDATE annotate_assignment SET status = 'expired'
                WHERE status = 'leased' AND annotator_id = {annotator};
            UPDATE annotate_assignment SET status = 'held', expires_at = '2999-01-01' WHERE {own};
            UPDATE annotate_assignment SET answers = NULL WHERE {own} AND first_entered + second_entered > 1;
            UPDATE annotate_assignment SET status = 'leased'
                WHERE {own} AND first_entered * second_entered = 2;
            UPDATE annotate_annotator SET finished_at = NULL, outcome = '', identity = 'prolific:halfway',
                submission_id = '' WHERE id = {annotator};
            UPDATE studies_study SET status = 'open' WHERE id = {study};
            """
        )
        [(token,)] = database.execute(f"SELECT token FROM annotate_channel WHERE study_id = {study} LIMIT 1")
    with Installation(tmp_path) as site:
        site.serve()
        visitor = Visitor(f"{site.url}/j/{token}/?PROLIFIC_PID=halfway").start()
        assert "no. 3, new" in visitor.text()
        while not visitor.has("#ranking"):
            visitor.judge("a")
        visitor.send("form#judgment")
        assert sum(row["set"] == name for row in site.exported("standing")) == pairs


def test_a_judge_keeps_its_tokens_and_its_waiting_job_after_an_upgrade(tmp_path):
    zipfile.ZipFile(RELEASES / "0.2.0/home.zip").extractall(tmp_path / "home")
    path = tmp_path / "home/sidewise.sqlite3"
    with closing(sqlite3.connect(path)) as database, database:
        judges = database.execute(
            "SELECT id, input_tokens, output_tokens FROM judges_judge WHERE kind = 'rubric' ORDER BY id"
        ).fetchall()
        database.execute(
            "UPDATE studies_job SET kind = 'model judging', status = 'queued', arguments = ? "
            "WHERE id = (SELECT MAX(id) FROM studies_job)",
            [json.dumps({"judge_id": judges[0][0], "max_tokens": 333})],
        )
    with Installation(tmp_path) as site:
        site.run("judges", "runs")
    with closing(sqlite3.connect(path)) as database:
        runs = database.execute(
            "SELECT judge_id, input_tokens, output_tokens FROM judges_modelrun WHERE judge_id ORDER BY id"
        ).fetchall()
        waiting = database.execute(
            "SELECT judge_id, outcome, json_extract(options, '$.max_tokens') "
            "FROM judges_modelrun run JOIN studies_job job "
            "ON json_extract(arguments, '$.run_id') = run.id WHERE status = 'queued'"
        ).fetchall()
    assert runs == judges and judges[0][1] > 0 and waiting == [(judges[0][0], None, 333)]
