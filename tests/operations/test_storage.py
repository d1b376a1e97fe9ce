"""What Sidewise adds to Django's storages. tests/system/test_moving.py uses a real S3 server."""

import errno
import io
import multiprocessing
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from sidewise_site import doctor
from sidewise_site.environment import Environment
from studies import jobs, storage
from studies.bucket import Bucket
from studies.storage import store
from tests.support.installation import free_port

REGIONS = ("SIDEWISE_S3_REGION", "AWS_REGION", "AWS_DEFAULT_REGION")


@pytest.fixture
def bucket(monkeypatch):
    def make(**variables):
        given = {"SIDEWISE_S3_BUCKET": "ours", "SIDEWISE_S3_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
        keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
        local = {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
        for name, value in (given | keys | local | variables).items():
            monkeypatch.setenv(name, value)
        return Bucket(**Environment.read().storage("media")["OPTIONS"])

    for name in REGIONS:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    return make


@pytest.fixture
def server():
    """Gives `server.answer`, a status and a body, to every request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = self.server.answer
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("unset", range(4))
def test_a_link_is_signed_for_the_first_region_that_is_set(bucket, unset):
    regions = ["eu-west-1", "eu-central-1", "ap-south-1", "us-east-1"]
    link = urlsplit(bucket(**dict(zip(REGIONS[unset:], regions[unset:], strict=False))).url("ab/c.full"))
    assert link.path == "/ours/media/ab/c.full"
    assert parse_qs(link.query)["X-Amz-Credential"][0].split("/")[2] == regions[unset]


@pytest.mark.parametrize("call", ["open", "save", "delete", "exists", "listdir"])
def test_a_bucket_out_of_reach_makes_a_job_wait(bucket, call):
    with pytest.raises(OSError) as raised:
        getattr(bucket(), call)("a", *([io.BytesIO(b"a")] if call == "save" else []))
    assert raised.value.errno in jobs.OUTAGES


@pytest.mark.parametrize(
    ("status", "code", "number"),
    [(404, "NoSuchKey", errno.ENOENT), (404, "NoSuchBucket", errno.EIO), (503, "Down", errno.EHOSTUNREACH)],
)
def test_only_a_missing_key_is_a_missing_file(bucket, server, status, code, number):
    server.answer = status, f"<Error><Code>{code}</Code></Error>".encode()
    with pytest.raises(OSError) as raised:
        bucket(SIDEWISE_S3_ENDPOINT=server.url).open("a")
    assert raised.value.errno == number


def test_a_download_stops_short_of_the_reserve(bucket, server, monkeypatch):
    server.answer = 200, b"whole"
    media = bucket(SIDEWISE_S3_ENDPOINT=server.url)
    with media.open("a") as file:
        assert file.read() == b"whole"
    monkeypatch.setattr(storage, "RESERVED_BYTES", 2**60)
    with pytest.raises(OSError, match="kept for judgments"):
        media.open("a")


def test_a_forked_worker_connects_anew(bucket):
    media = bucket()
    parents = media.bucket.meta.client
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(media.bucket.meta.client is parents)
    )
    child.start()
    child.join()
    assert child.exitcode == 0 and media.bucket.meta.client is parents


def test_a_file_in_a_folder_is_replaced_whole_or_not_at_all(settings, tmp_path, monkeypatch):
    settings.SIDEWISE_HOME = settings.MEDIA_ROOT = tmp_path
    for content in (b"first", b"second"):
        store("media").save("ab/c.full", io.BytesIO(content))
    monkeypatch.setattr(storage, "RESERVED_BYTES", 2**60)
    with pytest.raises(OSError, match="kept for judgments"):
        store("media").save("ab/c.full", io.BytesIO(b"third"))
    assert {each.name: each.read_bytes() for each in (tmp_path / "ab").iterdir()} == {"c.full": b"second"}


def test_links_are_signed_for_the_region_of_the_aws_profile(bucket, tmp_path):
    (tmp_path / "config").write_text("[profile lab]\nregion = eu-west-2\n")
    link = bucket(AWS_CONFIG_FILE=str(tmp_path / "config"), AWS_PROFILE="lab").url("a")
    assert "/eu-west-2/s3/" in parse_qs(urlsplit(link).query)["X-Amz-Credential"][0]


def test_doctor_opens_a_signed_link_as_a_browser_would(bucket, server, settings, monkeypatch):
    ours = bucket(SIDEWISE_S3_ENDPOINT=f"http://127.0.0.1:{server.server_port}")
    for name, result in (("save", "probe"), ("open", io.BytesIO()), ("delete", None)):
        monkeypatch.setattr(ours, name, lambda *_, result=result: result)
    monkeypatch.setattr(doctor, "store", lambda _: ours)
    settings.SIDEWISE_S3_BUCKET = "ours"
    server.answer = 400, b"<Error><Code>AuthorizationQueryParametersError</Code></Error>"
    level, advice = doctor._media()
    assert level == "problem" and "SIDEWISE_S3_REGION" in advice
    server.answer = 200, b"ok"
    assert doctor._media()[0] == "ok"
