"""Things break while a crowd judges over HTTPS, on the set-up of docker-compose.yml."""

import http.client
import json
import shutil
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
import redis

from studies import jobs
from tests.formats.samples import png
from tests.support.installation import Installation, Redis, wait_for
from tests.support.studies import plan_rows
from tests.system.people import Crowd, Researcher, assert_restored, open_study, visitor
from tests.system.stack import OURS, Stack, compose_config

RUNS = [
    {
        "scenario": "s",
        "prompt": "Tidy up.",
        "system": name,
        "steps": [{"action": "ls", "screenshot": f"{name}.png"}],
    }
    for name in ("red", "blue")
]


@pytest.fixture(scope="module")
def broker():
    server = Redis()
    yield server
    server.stop()


@pytest.fixture(scope="module")
def stack(tmp_path_factory, postgres, broker):
    with Stack(tmp_path_factory.mktemp("stack"), postgres.new_database(), broker.url) as stack:
        stack.up(*OURS, "proxy")  # together, on an empty database, so they race to migrate it
        for name in OURS:
            stack.wait_until_healthy(name)
        stack.researcher = Researcher.first(stack, stack.certificate)
        stack.link = open_study(stack, "crowd", plan_rows(10, categories=("security",)))
        yield stack


@contextmanager
def load(stack):
    """Afterwards each acknowledged judgment must be there once, and on the boards."""
    before = [row["reason"] for row in stack.researcher.rows("crowd", "judgments")]
    with Crowd(stack.link, stack.certificate) as crowd:
        crowd.judges_more()
        yield crowd
        crowd.judges_more()
    stored = [row["reason"] for row in stack.researcher.rows("crowd", "judgments")]
    assert sorted(stored) == sorted(before + crowd.acknowledged)
    assert stack.researcher.boards("crowd")[0]["judgments"] == len(stored)


def query(stack, sql):
    with psycopg.connect(stack.environment["DATABASE_URL"]) as connection:
        return connection.execute(sql).fetchone()[0]


@contextmanager
def held_at(stack, lock):
    """Take a lock that a job needs half-way through. Yields a way to wait until the job is there."""
    with psycopg.connect(stack.environment["DATABASE_URL"]) as connection:
        connection.execute(lock)
        holder = connection.info.backend_pid
        blocked = f"SELECT count(*) FROM pg_stat_activity WHERE {holder} = ANY(pg_blocking_pids(pid))"
        yield lambda: wait_for(lambda: query(stack, blocked), "the job to be half done")


def health(stack):
    return visitor(stack.url, stack.certificate).request("get", "/healthz").status_code


def test_compose_has_no_default_secret_and_exposes_only_the_proxy(tmp_path):
    assert "POSTGRES_PASSWORD" in compose_config(tmp_path).stderr
    services = json.loads(compose_config(tmp_path, POSTGRES_PASSWORD="given").stdout)["services"]
    assert all("healthcheck" in each for each in services.values())
    assert [name for name, each in services.items() if "ports" in each] == ["proxy"]
    assert services["web"]["environment"]["SIDEWISE_URL"] == ""
    assert services["proxy"]["environment"]["SITE"] == ":8000"
    assert all(services[name]["environment"] == services["web"]["environment"] for name in OURS)
    quick, slow = (set(services[name]["command"][3].split(",")) for name in ("worker", "media-worker"))
    assert quick | slow == jobs.queues() and "fits" in quick - slow and "media" in slow - quick


def test_the_site_is_on_https_and_the_doctor_is_content(stack):
    response = visitor(stack.link, stack.certificate).open().response
    assert "max-age" in response.headers["Strict-Transport-Security"]
    assert all(cookie.secure for cookie in response.cookies)
    assert visitor(f"http://127.0.0.1:{stack.health_port}/").open().response.ok
    assert {each["level"] for each in stack.json("doctor")["checks"] if each["check"] != "disk"} == {"ok"}


def test_the_web_server_is_killed(stack):
    with load(stack):
        stack.crash("web")
        stack.up("web")
        stack.wait_until_healthy("web")


def test_a_worker_is_killed_in_the_middle_of_a_fit_and_redis_is_flushed(stack, broker):
    client = redis.Redis.from_url(broker.url)
    with load(stack) as crowd:
        with held_at(stack, "LOCK ratings_storedboard IN EXCLUSIVE MODE") as wait_for_job:
            wait_for_job()
            stack.crash("worker")
        wait_for(lambda: client.llen("fits"), "the fit to be announced again")
        client.flushall()
        stack.up("worker")
    assert not crowd.failures


def test_a_worker_is_killed_in_the_middle_of_an_import(stack):
    researcher = stack.researcher
    researcher.api("", "post", json={"name": "votes"})
    study = query(stack, "SELECT id FROM studies_study WHERE name = 'votes'")
    files = {"votes.csv": "system_a,system_b,winner\n" + "x,y,a\ny,x,a\nx,y,tie\n" * 100}
    files["plans.json"] = json.dumps(plan_rows(2))
    with load(stack) as crowd:
        with held_at(stack, "LOCK studies_scenario IN SHARE MODE") as wait_for_job:
            record = researcher.upload("votes", files)
            wait_for_job()
            stack.crash("media-worker")
        assert query(stack, f"SELECT count(*) FROM annotate_judgment WHERE study_id = {study}") == 300
        assert researcher.rows("votes", "judgments") == researcher.rows("votes", "candidates") == []
        stack.up("media-worker")
        researcher.imported(record)
    assert [len(researcher.rows("votes", table)) for table in ("judgments", "candidates")] == [300, 6]
    assert researcher.boards("votes")[0]["judgments"] == 300 and not crowd.failures


def test_redis_is_stopped(stack, broker):
    with load(stack) as crowd:
        broker.stop()
        crowd.judges_more(12)
        wait_for(lambda: "Redis is not answering" in stack.log.read_text(), "the scheduler to notice")
        assert health(stack) == 200
        broker.start()
    assert not crowd.failures


def test_postgresql_crashes_and_restarts(stack, postgres):
    with load(stack) as crowd:
        postgres.stop()
        try:
            wait_for(lambda: crowd.failures, "an answer to be refused")
            assert health(stack) == 503
        finally:
            postgres.start()
    assert health(stack) == 200
    logged = [json.loads(line) for line in stack.log.read_text().splitlines() if line.startswith('{"time"')]
    assert any(
        line["level"] == "ERROR" and "OperationalError" in line.get("exception", "") for line in logged
    )
    assert stack.link.split("/")[-2] not in stack.log.read_text()


@contextmanager
def small_disk(mount_point):
    """A real file system of 1 MB. It is mounted in a namespace of its own, and so needs no root."""
    script = 'mount -t tmpfs -o size=1m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount_point]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline(), "This test needs Linux's user namespaces."
        yield Path(f"/proc/{holder.pid}/root{mount_point}")


def test_the_media_disk_fills(stack, tmp_path):
    researcher, media = stack.researcher, stack.folder / "home" / "media"
    researcher.api("", "post", json={"name": "runs"})
    files = {"runs.json": json.dumps(RUNS), "red.png": png("red"), "blue.png": png("blue")}
    with small_disk(tmp_path) as disk, load(stack) as crowd:
        if media.exists():
            media.rmdir()
        media.symlink_to(disk)
        with pytest.raises(OSError, match="No space"):
            (disk / "filler").write_bytes(bytes(2**21))
        record = researcher.upload("runs", files)
        tries = "SELECT max(attempts) FROM studies_job WHERE last_error LIKE '%No space%'"
        wait_for(lambda: (query(stack, tries) or 0) > jobs.MAX_ATTEMPTS, "the import to outlast its tries")
        assert researcher.rows("runs", "candidates") == []
        (disk / "filler").unlink()
        researcher.imported(record)
        ready = "SELECT count(*) FROM studies_media WHERE status = 'ready'"
        wait_for(lambda: query(stack, ready) == 2 and len(list(disk.glob("*/*"))) == 4, "the screenshots")
        media.unlink()
        shutil.copytree(disk, media)  # the disk goes, and a later backup must find its files
    assert len(researcher.rows("runs", "candidates")) == 2 and not crowd.failures


def test_a_backup_under_load_restores_with_the_same_boards(stack, tmp_path):
    with load(stack) as crowd:
        earlier = list(crowd.acknowledged)
        stack.run("backup", tmp_path / "backup.zip")
    assert not crowd.failures
    with Installation(tmp_path / "laptop") as laptop:
        laptop.run("restore", tmp_path / "backup.zip")
        assert_restored(stack, laptop, earlier)


def test_only_an_editor_may_send_a_large_body(stack):
    def status(path, size, **headers):
        """From the headers alone: a refusal must not wait for the body."""
        connection = http.client.HTTPConnection("127.0.0.1", stack.web_port, timeout=60)
        with closing(connection):
            connection.request("POST", path, headers={"Content-Length": size, **headers})
            return connection.getresponse().status

    token = {"Authorization": f"Bearer {stack.researcher.token}"}
    assert status("/sign-in/", 2 * 2**20 + 1) == 413
    assert status("/studies/crowd/imports/", 2 * 2**20 + 1, Cookie="sidewise_session=madeup12345") == 413
    assert status("/api/v1/studies/crowd/", 2 * 2**20 + 1, **token) == 413
    assert status("/api/v1/studies/crowd/imports/", 2049 * 2**20 + 1, **token) == 413

    large = {"large.txt": bytes(3 * 2**20)}
    assert stack.researcher.upload("crowd", large)
    session = stack.researcher.session
    form = {"csrfmiddlewaretoken": session.cookies["sidewise_csrf"]}
    sent = session.post(f"{stack.url}/studies/crowd/imports/", form, files={"files": large.popitem()})
    assert sent.ok and sent.history
