"""A laptop's study is killed, backed up under load, and moved onto PostgreSQL and a real S3 server."""

import json
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.formats.samples import png
from tests.formats.test_media import record
from tests.support.installation import S3, Installation, wait_for
from tests.support.studies import SYSTEMS, plan_rows, run_rows
from tests.system.people import (
    EMAIL,
    PASSWORD,
    Crowd,
    Researcher,
    assert_restored,
    open_study,
    submit,
    visitor,
)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    yield server
    server.stop()


@pytest.fixture(scope="module")
def laptop(tmp_path_factory, s3):
    with Installation(tmp_path_factory.mktemp("laptop"), SIDEWISE_JOB_LEASE_SECONDS="4") as site:
        site.serve()
        site.researcher = Researcher.first(site)
        rows = run_rows(site.folder, steps=2, scenarios=2)
        record(site.folder / "run.mp4", [(0, 0), (1, 200)])
        site.runs_link = open_study(site, "runs", [rows[0] | {"video": "run.mp4"}, *rows[1:]])
        site.annotator = visitor(site.runs_link).start()
        with Crowd(open_study(site, "crowd", plan_rows(10, categories=("security",)))) as site.crowd:
            site.crowd.judges_more()
            site.kill(site.server)
            site.serve(port=site.port)
            site.crowd.judges_more()
            site.before_backup = list(site.crowd.acknowledged)
            site.run("backup", "backup.zip")
            site.crowd.judges_more()
        yield site


@pytest.fixture(scope="module")
def server(tmp_path_factory, laptop, postgres, s3):
    s3.wait()
    settings = s3.environment | {"DATABASE_URL": postgres.new_database()}
    with Installation(tmp_path_factory.mktemp("server"), **settings) as site:
        site.run("restore", laptop.folder / "backup.zip")
        site.serve()
        yield site


def test_killing_the_one_process_loses_nothing(laptop):
    stored = [row["reason"] for row in laptop.researcher.rows("crowd", "judgments")]
    assert laptop.crowd.failures and sorted(stored) == sorted(laptop.crowd.acknowledged)
    assert laptop.researcher.boards("crowd")[0]["judgments"] == len(stored)


def test_the_backup_gives_the_same_boards_on_postgresql(laptop, server):
    assert_restored(laptop, server, laptop.before_backup)


def test_an_annotator_goes_on_with_media_behind_links_that_name_nothing(laptop, server, s3):
    person, address = laptop.annotator, laptop.annotator.address
    person.link = laptop.runs_link.replace(laptop.url, server.url)
    person.client.headers["Origin"] = server.url
    assert person.open().address == address
    picture = person.request("get", f"{address}media/a/0/full", Range="bytes=0-3")
    assert (picture.status_code, picture.content) == (206, b"\xff\xd8\xff\xe0")
    assert picture.headers["Content-Type"] == "image/jpeg"
    link = urlsplit(picture.url)
    assert re.fullmatch(r"/sidewise/media/[0-9a-f]{2}/[0-9a-f]{32}\.full", link.path)
    assert not re.search("|".join(SYSTEMS), picture.url + str(picture.headers), re.IGNORECASE)
    assert parse_qs(link.query)["X-Amz-Expires"] == ["1800"]
    assert person.request("get", s3.url + link.path).status_code == 403
    assert visitor(server.url).request("get", f"{address}media/a/0/full").status_code == 404
    assert person.judge_all("a") == 2
    assert not (server.folder / "home" / "media").exists()
    assert "Files can be kept in sidewise" in server.run("doctor").stdout


def test_a_browser_may_load_the_bucket_s_video_and_pictures(laptop, server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page()
        page.goto(laptop.runs_link.replace(laptop.url, server.url))
        page.click("#consent button")
        page.wait_for_selector("form#judgment")
        pictures = "[...document.querySelectorAll('[data-side] img')].some((each) => each.naturalWidth)"
        wait_for(lambda: page.evaluate(pictures), "a screenshot")
        page.context.add_cookies(
            [{"name": name, "value": value, "url": server.url} for name, value in signed_in(server).items()]
        )
        runs = laptop.researcher.at(server.url).rows("runs", "candidates")
        for run in runs:
            page.goto(f"{server.url}/studies/runs/candidates/{run['id']}/")
            if page.query_selector("video"):
                break
        wait_for(lambda: page.evaluate("document.querySelector('video').duration > 0"), "the video")


def signed_in(site):
    return submit(visitor(site.url), "/sign-in/", username=EMAIL, password=PASSWORD).client.cookies


def test_an_upload_to_one_machine_is_imported_by_another(laptop, server, s3, tmp_path):
    settings = {name: value for name, value in server.environment.items() if name != "SIDEWISE_HOME"}
    with Installation(tmp_path, **settings) as other:
        researcher = laptop.researcher.at(other.serve(options=["--no-jobs"]))
        before = len(s3.names())
        run = {"scenario": "task-0", "system": "third", "steps": [{"action": "ls", "screenshot": "a.png"}]}
        researcher.imported(researcher.upload("runs", {"run.json": json.dumps([run]), "a.png": png()}))
        kinds = {"full", "light"}
        wait_for(
            lambda: len(s3.names()) == before + 2 and {key.split(".")[-1] for key in s3.names()} == kinds,
            "the screenshot to be converted, and the upload removed",
        )
        assert not (tmp_path / "home" / "uploads").exists()


def test_one_study_moves_into_an_installation_that_holds_others(laptop, server, s3):
    laptop.run("pack", "runs", "runs.zip", "--with-identities")
    before = len(s3.names())
    server.run("unpack", laptop.folder / "runs.zip", "--name", "moved")
    assert len(s3.names()) - before == len(list((laptop.folder / "home" / "media").glob("*/*")))
    assert server.json("backup", "again.zip")["missing_media"] == 0
    assert "never overwrites" in server.run("restore", "again.zip", status=2).stderr
