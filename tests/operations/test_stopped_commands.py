"""A command that fails, is interrupted or is killed leaves nothing half done, and nothing to a server."""

import json
import shutil
import signal
import sqlite3
import zipfile
from contextlib import closing
from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from importing import contents
from sidewise.media import screenshot
from sidewise_site.archives import unpacking
from studies import jobs, media
from studies.models import Job, Media, Study
from tests.compatibility import RELEASES
from tests.importing.editing.helpers import invoke, media_files, run, trial
from tests.support.installation import Installation, Postgres, wait_for
from tests.support.studies import run_jobs, run_rows

RELEASE = RELEASES / "0.2.0"


def ask(site, query):
    with closing(sqlite3.connect(site.folder / "home/sidewise.sqlite3")) as database:
        return database.execute(query).fetchall()


def files_of(site):
    return {path.name.partition(".")[0] for path in (site.folder / "home/media").glob("*/*")}


def runs_in(folder, **options):
    folder.mkdir(exist_ok=True)
    (folder / "runs.json").write_text(json.dumps(run_rows(folder, steps=2, **options)))
    return folder / "runs.json"


@pytest.fixture
def own_media(transactional_db, settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"


def test_a_server_only_clears_up_after_commands_that_were_stopped(tmp_path):
    with Installation(tmp_path, SIDEWISE_JOB_LEASE_SECONDS="2") as site:
        site.run("unpack", RELEASE / "runs.sidewise.zip", "--name", "kept")
        kept, versions = files_of(site), ask(site, "SELECT number FROM publishing_version")
        site.run("import", "undone", runs_in(tmp_path / "given"))
        site.run("import", "deleted", tmp_path / "given/runs.json")
        publish = ("ratings.publishing.versions:freeze", "publish", "kept", "--accept-unblinding")
        site.stop_at(*publish, by=signal.SIGINT)
        assert ask(site, "SELECT error FROM publishing_version WHERE number IS NULL") == [(jobs.INTERRUPTED,)]
        site.stop_at(*publish)
        site.stop_at("studies.media:remove_now", "undo", "undone", "--yes")
        site.stop_at("studies.media:remove_now", "delete", "deleted", "--yes")
        assert files_of(site) > kept
        site.stop_at("importing.run:Recorder", "import", "undone", tmp_path / "given/runs.json")
        site.stop_at(
            "sidewise_site.archives.unpacking:_reveal",
            "unpack",
            RELEASE / "runs.sidewise.zip",
            "--name",
            "half",
        )
        assert "The studies here are: kept, undone." in site.run("export", "half", status=2).stderr

        site.serve()
        unfinished = "SELECT * FROM studies_job WHERE status != 'done'"
        wait_for(lambda: files_of(site) == kept and not ask(site, unfinished), "the clearing up", seconds=40)
        assert ask(site, "SELECT name FROM studies_study ORDER BY name") == [("kept",), ("undone",)]
        assert {key for (key,) in ask(site, "SELECT key FROM studies_media")} == kept
        assert ask(site, "SELECT number FROM publishing_version WHERE status != 'failed'") == versions
        assert "Traceback" not in site.log.read_text()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_killed_upgrade_leaves_the_database_of_the_old_release(tmp_path, database):
    old = RELEASES / "0.1.0/backup.zip"
    server = Postgres() if database == "postgresql" else None
    environment = {"DATABASE_URL": server.new_database()} if server else {}

    def migrations_in(backup):
        return json.loads(zipfile.ZipFile(backup).read("manifest.json"))["migrations"]

    try:
        with Installation(tmp_path, **environment) as site:
            site.stop_at("sidewise_site.archives.restore:_upgrade", "restore", old)
            site.stop_at("studies.migrations.0004_update_earlier_rows:update_events", "export", "plans")
            shutil.rmtree(tmp_path / "home/backups")
            assert site.exported("plans")
            (newest,) = (tmp_path / "home/backups").iterdir()
            assert migrations_in(newest) == migrations_in(old)
    finally:
        if server:
            server.remove()


def test_a_backup_with_a_long_prompt_for_a_scenario_restores_into_postgresql(tmp_path):
    prompt = "".join(chr(0x4E00 + number * 7919 % 20_000) for number in range(4000))  # it does not compress
    with zipfile.ZipFile(RELEASE / "backup.zip") as old, zipfile.ZipFile(tmp_path / "b.zip", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            if name == "tables/annotate_judgment.jsonl":
                first, rest = content.split(b"\n", 1)
                content = json.dumps(json.loads(first) | {"scenario": prompt}).encode() + b"\n" + rest
            new.writestr(name, content)
    (tmp_path / "votes.csv").write_text(f"scenario,system_a,system_b,winner\n{prompt},x,y,a\n")
    server = Postgres()
    try:
        with Installation(tmp_path, DATABASE_URL=(url := server.new_database())) as site:
            site.run("restore", "b.zip")
            site.run("import", "votes", "votes.csv")
        with psycopg.connect(url) as database:
            found = database.execute("SELECT 1 FROM annotate_judgment WHERE scenario = %s", [prompt])
            assert found.rowcount == 2
    finally:
        server.remove()


def test_an_import_whose_media_job_fails_says_so_and_can_be_run_again(own_media, tmp_path, monkeypatch):
    given = runs_in(tmp_path / "given")
    with monkeypatch.context() as patched:
        patched.setattr(jobs, "LEASE", timedelta(seconds=0.5))
        patched.setattr(screenshot, "prepare_screenshot", lambda: "takes no arguments")
        done = invoke("import", "trial", given)
    assert done.exit_code == 1 and "Next" not in done.output
    assert "TypeError" in done.stderr and "4 media files could not be converted" in done.stderr
    assert "Next: sidewise open trial" in invoke("import", "trial", given).stdout
    assert trial().pairs.get().ready and not Job.objects.exclude(status=Job.Status.DONE).exists()


def test_an_import_with_a_damaged_file_does_not_suggest_opening(own_media, tmp_path):
    given = runs_in(tmp_path / "given")
    next(given.parent.glob("*.png")).write_bytes(b"not a picture")
    done = invoke("import", "trial", given)
    assert "sidewise open" not in done.output and "Next: replace 1 damaged media file" in done.stdout


def test_nothing_is_undone_or_deleted_while_an_import_stores(own_media, tmp_path, monkeypatch):
    run("import", "trial", runs_in(tmp_path / "first"))
    store_media, refusals = contents._store_media, []

    def interrupted(*arguments):
        stored = store_media(*arguments)
        refusals.extend(invoke(command, "trial", "--yes").stderr for command in ("undo", "delete"))
        return stored

    monkeypatch.setattr(contents, "_store_media", interrupted)
    run("import", "trial", runs_in(tmp_path / "second", systems=("Marmadillo",)))  # with the same pictures
    assert "Another import is being stored" in refusals[0] and "is running" in refusals[1]
    assert trial().media.count() == 4 and trial().pairs.filter(ready=True).count() == 3


def test_an_import_that_was_taken_for_dead_does_not_finish(own_media, tmp_path, monkeypatch):
    run("import", "trial", runs_in(tmp_path / "first"))
    before = media_files()

    def stalled(store, study, incoming):
        Job.objects.filter(kind=contents.JOB).update(due_at=timezone.now())
        run_jobs()

    monkeypatch.setattr(contents.ContentStore, "restore_lost_media", stalled)
    done = invoke("import", "trial", runs_in(tmp_path / "second", scenarios=2))
    assert done.exit_code == 1 and "Run it again" in done.stderr
    assert trial().candidates.count() == 2 and media_files() == before


def test_importing_again_brings_back_media_that_was_lost(own_media, tmp_path):
    run("import", "trial", given := runs_in(tmp_path / "given"))
    Media.objects.first().delete()
    run("import", "trial", given)
    listed = {each for content in trial().contents.all() for each in content.media_ids}
    assert listed == set(trial().media.filter(status="ready").values_list("pk", flat=True))
    assert len(listed) == 4


def test_unpacking_holds_no_transaction_over_a_file_or_a_whole_table(own_media, monkeypatch):
    seen = []

    def watch(module, name):
        function = getattr(module, name)

        def watched(*arguments):
            seen.append((connection.in_atomic_block, Study.objects.exists()))
            return function(*arguments)

        monkeypatch.setattr(module, name, watched)

    watch(media, "save_media")
    watch(unpacking, "_insert")
    study = unpacking.unpack(RELEASE / "runs.sidewise.zip")
    assert set(seen) == {(False, False)} and len(seen) > study.media.count() > 0


@pytest.mark.parametrize("column", ["system_b", "harm_category", "a_attempt"])
def test_names_in_a_judgments_file_keep_to_the_limit(own_media, tmp_path, column):
    row = {"system_a": "x", "system_b": "y", "winner": "a"}
    (path := tmp_path / "votes.json").write_text(json.dumps([row, row | {column: "n" * 201}]))
    done = invoke("import", "trial", path)
    assert done.exit_code == 2 and "row 2" in done.stderr and "longer than 200" in done.stderr
    path.write_text(json.dumps([row | {column: "n" * 200}]))
    assert run("import", "trial", path)["judgments"] == 1
