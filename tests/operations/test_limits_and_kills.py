"""A full disk, uploads at the same time, commands that are killed, and a Redis that is not who it says."""

import shutil
import socket
import ssl
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from types import SimpleNamespace

import pytest
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import OperationalError, connection
from django.test import Client
from kombu import Connection
from waitress.adjustments import Adjustments

from sidewise_site import body_limits
from sidewise_site.api import tokens
from sidewise_site.archives import backup, packing
from sidewise_site.archives.unpacking import unpack
from sidewise_site.environment import Environment
from studies import lifecycle, storage
from studies.storage import writing
from tests.compatibility import RELEASES
from tests.support.installation import Installation
from tests.support.studies import open_study, plan_rows, signed_in

MB = 2**20


def set_free_space(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free()))


@pytest.mark.django_db
def test_a_site_that_cannot_store_a_judgment_is_not_ready(monkeypatch):
    def refuse_writes(execute, statement, *rest):
        if statement.startswith(("INSERT", "UPDATE")):
            raise OperationalError("could not extend file")
        return execute(statement, *rest)

    with connection.execute_wrapper(refuse_writes):
        assert Client().get("/healthz").status_code == 503
    set_free_space(monkeypatch, lambda: storage.RESERVED_BYTES // 2)
    assert Client().get("/healthz").status_code == 200
    set_free_space(monkeypatch, lambda: 0)
    assert Client().get("/healthz").status_code == (503 if connection.vendor == "sqlite" else 200)


def test_uploads_that_each_fit_stop_before_they_take_the_reserve_together(monkeypatch, settings, tmp_path):
    settings.SIDEWISE_HOME = tmp_path
    monkeypatch.setattr(body_limits, "largest_body", lambda *_: 10 * MB)
    monkeypatch.setattr(body_limits, "close_old_connections", lambda: None)
    uploads = [body_limits.LimitedParser(copy(Adjustments())) for _ in range(3)]

    def room():
        return 20 * MB - sum(each.body_bytes_received for each in uploads if not each.error)

    set_free_space(monkeypatch, lambda: storage.RESERVED_BYTES + room())
    for each in uploads:
        each.received(f"POST /up HTTP/1.1\r\nContent-Length: {9 * MB}\r\n\r\n".encode())
    for _ in range(9):
        for each in uploads:
            each.received(bytes(MB))
            assert room() >= 0
    assert sorted(each.error.code if each.error else 200 for each in uploads) == [200, 200, 413]
    for each in uploads:
        each.close()


@pytest.mark.django_db
def test_a_refused_upload_is_told_the_limit_in_its_own_format(monkeypatch, settings, tmp_path):
    settings.SIDEWISE_HOME, settings.DATA_UPLOAD_MAX_NUMBER_FILES = tmp_path, 2
    study = lifecycle.create_study("Trial")
    owner = signed_in(study)
    api = Client(headers={"Authorization": f"Bearer {tokens.issue(User.objects.get(), 'test')}"})

    def send(count, size):
        return [
            client.post(address, {"files": [SimpleUploadedFile("a.csv", bytes(size)) for _ in range(count)]})
            for client, address in (
                (owner, "/studies/trial/imports/"),
                (api, "/api/v1/studies/trial/imports/"),
            )
        ]

    page, answer = send(3, 1)
    assert (page.status_code, answer.status_code) == (400, 400)
    assert "may hold 2 files" in page.text and "may hold 2 files" in answer.json()["error"]["message"]
    monkeypatch.setattr(storage, "largest_upload", lambda: 10 * MB)  # it fitted when it began
    set_free_space(monkeypatch, lambda: storage.RESERVED_BYTES)
    page, answer = send(1, 3 * MB)
    assert (page.status_code, answer.status_code) == (413, 413) and not study.imports.exists()
    assert "for the disk" in answer.json()["error"]["message"]


def test_a_killed_restore_is_noticed_and_can_be_run_again(tmp_path):
    saved = RELEASES / "0.1.0/backup.zip"
    with Installation(tmp_path) as site:
        for before_and_after_its_commit in (
            "sidewise_site.archives.restore:_load_media",
            "sidewise_site.archives.restore:_upgrade",
        ):
            site.stop_at(before_and_after_its_commit, "restore", saved)
        assert "A restore has not finished" in site.run("doctor", status=1).stdout
        site.run("restore", saved)
        assert (tmp_path / "home/secret_key").read_bytes() == zipfile.ZipFile(saved).read("secret_key")
        assert site.exported("plans") and not (tmp_path / "home/restore.unfinished").exists()
        assert "never overwrites" in site.run("restore", saved, status=2).stderr


def test_what_a_killed_writer_left_is_removed_and_what_a_live_one_has_is_not(tmp_path):
    (tmp_path / "download.12345678.part").write_text("another program's")
    script = (
        "import os, sys, pathlib; from studies.storage import replacing\n"
        "with replacing(pathlib.Path(sys.argv[1])) as file: file.write(b'half'); file.flush(); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "monday.zip"])
    assert list(tmp_path.glob("monday.zip.*"))
    with writing(tmp_path / "tuesday.zip") as slow:
        slow.write(b"whole")
        slow.flush()
        with writing(tmp_path / "other.zip"):
            pass
    assert sorted(each.name for each in tmp_path.iterdir()) == [
        "download.12345678.part",
        "other.zip",
        "tuesday.zip",
    ]


@pytest.mark.django_db
def test_a_backup_and_an_archive_leave_out_the_rows_of_a_killed_import(tmp_path):
    study = open_study(plan_rows(1))
    for is_complete in (True, False):
        batch = study.batches.create(file_name="votes.csv", row_hashes=b"", complete=is_complete)
        study.judgments.create(batch=batch, system_a="x", system_b="y", winner="a")
    study.judgments.create(system_a="x", system_b="y", winner="b")
    assert backup.back_up(tmp_path / "all.zip")["rows"]["annotate_judgment"] == 2
    with writing(tmp_path / "study.zip") as file:
        packing.pack(study, file)
    assert unpack(tmp_path / "study.zip", "Copy").judgments.count() == 2


@pytest.mark.parametrize(
    ("is_trusted", "name", "is_accepted"),
    [(False, "IP:127.0.0.1", False), (True, "DNS:other.example", False), (True, "IP:127.0.0.1", True)],
)
def test_rediss_checks_the_certificate(tmp_path, monkeypatch, is_trusted, name, is_accepted):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    options = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName={name}".split()
    subprocess.run(
        ["openssl", *options, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    def hears_a_command(listener):
        with listener, listener.accept()[0] as plain:
            try:
                with context.wrap_socket(plain, server_side=True) as secure:
                    return bool(secure.recv(100))
            except OSError:
                return False

    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(30)
    query = f"?ssl_ca_certs={certificate}" if is_trusted else ""
    monkeypatch.setenv("REDIS_URL", f"rediss://127.0.0.1:{listener.getsockname()[1]}/0{query}")
    with ThreadPoolExecutor() as pool, Connection(Environment.read().redis_url()) as broker:
        heard = pool.submit(hears_a_command, listener)
        with pytest.raises(broker.connection_errors):  # since nothing answers as Redis would
            broker.transport.establish_connection()
        assert heard.result() == is_accepted
