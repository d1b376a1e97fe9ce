"""Upgrades, backups that are damaged or too new, and set-ups that are wrong."""

import io
import json
import logging
import shutil
import socket
import sqlite3
import sys
import zipfile
from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from annotate.models import Judgment, Payment
from annotate.recruiting import channels
from sidewise.errors import InputError
from sidewise_site import logs
from sidewise_site.archives import backup
from sidewise_site.archives.restore import restore
from sidewise_site.environment import Environment
from studies import media
from studies.models import Media, Study
from tests.support.installation import Installation
from tests.support.studies import open_study, run_rows
from tests.support.visitor import Visitor


def sql(site, script):
    with closing(sqlite3.connect(site.folder / "home" / "sidewise.sqlite3")) as database, database:
        return database.execute(script).fetchall()


def django(site, *arguments):
    site.command, command = sys.executable, site.command
    done = site.run("-m", "django", *arguments, "--settings", "sidewise_site.settings")
    site.command = command
    return done


def test_an_upgrade_is_backed_up_once_and_newer_data_is_refused(tmp_path):
    with Installation(tmp_path / "old") as old, Installation(tmp_path / "new") as new:
        (old.folder / "votes.csv").write_text("system_a,system_b,winner\nx,y,a\n")
        old.run("import", "kept", "votes.csv")
        assert not (old.folder / "home" / "backups").exists()
        django(old, "migrate", "api", "zero")
        assert [each.wait() for each in [old.start("export", "kept") for _ in range(2)]] == [0, 0]
        (saved,) = (old.folder / "home" / "backups").iterdir()
        assert saved.stat().st_mode & 0o777 == 0o600
        assert "tables/api_token.jsonl" not in zipfile.ZipFile(saved).namelist()

        shutil.copytree(old.folder / "home", new.folder / "home")
        sql(new, "DELETE FROM studies_study")  # tables of a later version than the backup's
        assert new.json("restore", saved)["judgments"] == 1
        assert sql(new, "SELECT name FROM studies_study") == [("kept",)]
        assert sql(new, "SELECT * FROM api_token") == []

        sql(
            old,
            "INSERT INTO django_migrations (app, name, applied) VALUES ('studies', '0999_x', '2030-01-01')",
        )
        assert "newer Sidewise" in old.run("serve", "--port", 0, status=2).stderr


@pytest.fixture
def saved(transactional_db, settings, tmp_path):
    """A backup of an installation that has since been emptied."""
    settings.SIDEWISE_HOME, settings.MEDIA_ROOT = tmp_path, tmp_path / "media"
    study = open_study(run_rows(tmp_path, steps=1), tmp_path)
    Visitor(channels.join_path(study)).start().judge("a")
    Payment.objects.create(channel=channels.open_link(study), cents=100)
    # As the snapshot sees a file that is converted while the backup runs.
    Media.objects.filter(pk=Media.objects.first().pk).update(status=Media.Status.PENDING)
    assert backup.back_up(tmp_path / "backup.zip")["missing_media"] == 0
    Judgment.objects.all().delete()
    study.delete()
    shutil.rmtree(settings.MEDIA_ROOT)
    return tmp_path / "backup.zip"


def test_a_restore_brings_media_and_key_and_pays_nobody_twice(saved, settings):
    restore(saved)
    assert (settings.SIDEWISE_HOME / "secret_key").read_text() == settings.SECRET_KEY
    assert Payment.objects.get().status == Payment.Status.SENDING
    media.prepare_pending(Study.objects.get(), lambda *_: None)
    assert [media.read_media(each, "light")[6:10] for each in Media.objects.all()] == [b"JFIF"] * 2


def test_a_backup_that_cannot_be_trusted_stores_nothing(saved, settings):
    whole = saved.read_bytes()
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])

    def changed(name, content):
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for member, data in (members | {name: content}).items():
                archive.writestr(member, data)
        return buffer.getvalue()

    newer = manifest | {"migrations": [*manifest["migrations"], ["studies", "0999_x"]]}
    for content, cause in [
        (whole[: len(whole) // 2], "cut short"),
        (whole.replace(b"JFIF", b"FIFJ"), "is damaged"),
        (changed("manifest.json", "[]"), "not a backup"),
        (changed("manifest.json", json.dumps(newer)), "newer Sidewise"),
        (changed("tables/annotate_judgment.jsonl", ""), "lacks rows"),
    ]:
        saved.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            restore(saved)
        assert not Study.objects.exists() and not settings.MEDIA_ROOT.exists()


def test_deployment_checks_pass_with_an_https_address(tmp_path):
    with Installation(tmp_path, SIDEWISE_URL="https://study.example.org") as site:
        assert "no issues (0 silenced)" in django(site, "check", "--deploy", "--fail-level", "WARNING").stdout


def test_the_doctor_names_each_thing_that_is_wrong(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{deaf.getsockname()[1]}"
        site = Installation(
            tmp_path,
            DATABASE_URL=f"postgresql://sidewise:hunter2@{place}/sidewise",
            REDIS_URL=f"redis://:hunter2@{place}/0",
            SIDEWISE_SMTP_URL=f"smtp://me:hunter2@{place}",
            SIDEWISE_URL="https://study.example.org",
            SIDEWISE_SECRET_KEY="hunter2",
        )
        report = site.run("doctor", "--json", status=1).stdout
    problems = {each["check"] for each in json.loads(report)["checks"] if each["level"] == "problem"}
    assert (
        problems == {"database", "media files", "redis", "jobs", "address", "mail"}
        and "hunter2" not in report
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("REDIS_URL", "localhost:6379"),
        ("SIDEWISE_SMTP_URL", "smtp://mail.example.org:port"),
        ("SIDEWISE_S3_ENDPOINT", "https://s3.example.org"),
        ("SIDEWISE_URL", "study.example.org"),
        ("SIDEWISE_LOG_FORMAT", "xml"),
    ],
)
def test_a_mistyped_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=name):
        Environment.read().storage("media")


@pytest.mark.django_db
def test_a_request_is_logged_without_its_token_and_a_probe_needs_no_host_name(caplog):
    link = channels.join_path(open_study())
    with caplog.at_level(logging.INFO, "sidewise_site"):
        Client().get(f"{link}?PROLIFIC_PID=someone")
        assert Client().get("/healthz", headers={"Host": "192.0.2.7"}).status_code == 200
    (line,) = [logs.JsonFormatter().format(each) for each in caplog.records]
    assert json.loads(line).items() >= {"route": "join", "status": 200, "method": "GET"}.items()
    assert link not in line and "someone" not in line
