"""Try each thing that an installation depends on, and say what to do about whatever is wrong."""

from __future__ import annotations

import io
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Literal, NamedTuple

import httpx
import redis
from django.conf import settings
from django.core import checks
from django.core.mail import get_connection
from django.db import Error, connection
from django.utils import timezone

from sidewise.errors import InputError
from sidewise_site.archives import schema
from sidewise_site.archives.checks import is_converted
from sidewise_site.archives.restore import unfinished_mark
from studies import jobs, mail
from studies.media import open_media
from studies.models import Job, Media, Study, new_token
from studies.storage import RESERVED_BYTES, store

LOW_DISK_BYTES = 2 * 2**30
MEDIA_SAMPLES = 5
OVERDUE = timedelta(minutes=2)

Level = Literal["ok", "warning", "problem"]
Diagnosis = tuple[Level, str]


class Finding(NamedTuple):
    check: str
    level: Level
    message: str


def examine() -> Iterator[Finding]:
    for name, check, advice in _CHECKS:
        try:
            yield Finding(name, *check())
        except InputError as error:
            yield Finding(name, "problem", str(error))
        except (OSError, Error, redis.RedisError, httpx.HTTPError) as error:
            yield Finding(name, "problem", f"{' '.join(str(error).split()).rstrip('.')}. {advice}")


def _database() -> Diagnosis:
    if (mark := unfinished_mark()).exists():
        return "problem", f"A restore has not finished. Run it again or, to give it up, delete {mark}."
    if schema.is_behind():
        return "warning", "It is new or of an older version. The next command that needs it will migrate it."
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA quick_check")
            if (state := cursor.fetchone()[0]) != "ok":
                return "problem", f"SQLite reports damage ({state}). Restore a backup."
        else:
            cursor.execute("SELECT current_setting('fsync'), current_setting('synchronous_commit')")
            if "off" in cursor.fetchone():
                return "problem", "A crash could lose judgments. Turn on fsync and synchronous_commit."
    return "ok", f"{connection.display_name} answers, and is up to date."


def _disk() -> Diagnosis:
    free = shutil.disk_usage(settings.SIDEWISE_HOME).free
    level: Level = "problem" if free < RESERVED_BYTES else "warning" if free < LOW_DISK_BYTES else "ok"
    advice = "" if level == "ok" else " Make room before importing."
    return level, f"{free / 2**30:,.1f} GB is free in {settings.SIDEWISE_HOME}.{advice}"


def _media() -> Diagnosis:
    name = store("media").save(f"doctor-{new_token()}", io.BytesIO(b"ok"))
    try:
        store("media").open(name).close()
        # boto3 finds the right region for its own requests, but a browser gets only the link.
        answer = httpx.get(store("media").url(name)) if settings.SIDEWISE_S3_BUCKET else None
    finally:
        store("media").delete(name)
    if answer is not None and answer.content != b"ok":
        region = answer.headers.get("x-amz-bucket-region", "the bucket’s region")
        return "problem", (
            f"The bucket answers a signed link with status {answer.status_code}, so annotators would see no "
            f"media. Set SIDEWISE_S3_REGION to {region}, and check this machine’s clock."
        )
    if settings.SIDEWISE_URL.startswith("https:") and settings.SIDEWISE_S3_ENDPOINT.startswith("http:"):
        return "problem", "Browsers load no http media on an https page. Change SIDEWISE_S3_ENDPOINT."
    return "ok", f"Files can be kept in {settings.SIDEWISE_S3_BUCKET or settings.MEDIA_ROOT}."


def _stored_media() -> Diagnosis:
    if schema.is_behind():
        return "ok", "Not looked at until the database is migrated."
    ready = Media.objects.filter(status=Media.Status.READY).only("key", "kind").order_by("pk")
    if not (count := ready.count()):
        return "ok", "There are none yet."
    # From the oldest to the newest, since a volume may have been changed or copied at any time.
    places = {(count - 1) * step // (MEDIA_SAMPLES - 1) for step in range(MEDIA_SAMPLES)}
    sample = [each for place in sorted(places) for each in ready[place : place + 1]]
    where = settings.SIDEWISE_S3_BUCKET or settings.MEDIA_ROOT
    if bad := [each.storage_name("full") for each in sample if not _opens(each)]:
        return "problem", (
            f"Missing or damaged in {where}: {len(bad)} of the {len(sample)} tried, such as {bad[0]}. "
            "After a move, check that this is the right volume or bucket, and that the media was copied."
        )
    return "ok", f"Each one tried opens in {where} ({len(sample)} of {count:,})."


def check_media_is_here() -> None:
    """Refuse to serve an open study whose files are in another place, or people would judge without them."""
    for study in Study.objects.filter(status=Study.Status.OPEN):
        sample = study.media.filter(status=Media.Status.READY).order_by("pk")[:MEDIA_SAMPLES]
        with suppress(OSError):  # a bucket that is down for a while must not keep the site down
            if sample and not any(store("media").exists(each.storage_name("full")) for each in sample):
                raise InputError(
                    f"“{study.name}” is open, but its media is not in "
                    f"{settings.SIDEWISE_S3_BUCKET or settings.MEDIA_ROOT}. Check SIDEWISE_HOME and "
                    f"SIDEWISE_S3_BUCKET, copy the files there, or run: sidewise close {study.slug}"
                )


def _opens(each: Media) -> bool:
    try:
        with open_media(each, "full") as file:
            return is_converted(each.kind, file)
    except FileNotFoundError:
        return False


def _redis() -> Diagnosis:
    if not settings.REDIS_URL:
        return "ok", "Not used: `sidewise serve` runs the jobs."
    with redis.Redis.from_url(settings.REDIS_URL, socket_connect_timeout=5, socket_timeout=5) as client:
        client.ping()
    return "ok", "It answers."


def _jobs() -> Diagnosis:
    if schema.is_behind():
        return "ok", "Not looked at until the database is migrated."
    overdue = jobs.due().filter(due_at__lt=timezone.now() - OVERDUE)
    if queues := sorted(set(overdue.values_list("queue", flat=True))):
        runner = "a scheduler, and a worker for each" if settings.REDIS_URL else "`sidewise serve`"
        return "warning", f"Jobs are waiting in these queues: {', '.join(queues)}. They need {runner}."
    if failed := Job.objects.filter(status=Job.Status.FAILED).values_list("study__name", flat=True).first():
        return "warning", f"A job has failed. See the Activity page of “{failed}”."
    return "ok", "None is overdue, and none has failed."


def _address() -> Diagnosis:
    if not settings.SIDEWISE_URL:
        return "ok", "For this computer only. To invite others, set SIDEWISE_URL."
    if not settings.SIDEWISE_URL.startswith("https:"):
        return "warning", "Passwords and join links travel in the clear. Give SIDEWISE_URL an https address."
    found = checks.run_checks(include_deployment_checks=True, tags=[checks.Tags.security])
    if found := [each for each in found if not each.is_silenced()]:
        return "problem", " ".join(f"{each.id}: {each.msg}" for each in found)
    return "ok", f"{settings.SIDEWISE_URL}{settings.SIDEWISE_PATH} passes Django’s security checks."


def _secret_key() -> Diagnosis:
    if os.environ.get("SIDEWISE_SECRET_KEY"):
        return "ok", "It is given by SIDEWISE_SECRET_KEY."
    path = settings.SIDEWISE_HOME / "secret_key"
    if os.name == "posix" and path.stat().st_mode & 0o077:
        return "problem", f"Other users may read it. Run: chmod 600 {path}"
    if settings.SIDEWISE_S3_BUCKET:
        return "warning", "It is this machine’s own. With several, give each the same SIDEWISE_SECRET_KEY."
    return "ok", f"It is kept in {path}."


def _mail() -> Diagnosis:
    if not mail.is_set_up():
        return "ok", "Not used: invitations and password resets are links to hand over."
    with get_connection():
        return "ok", f"{settings.EMAIL_HOST} answers."


_CHECKS: list[tuple[str, Callable[[], Diagnosis], str]] = [
    ("database", _database, "Check DATABASE_URL, and that the server is running."),
    ("disk", _disk, "Check SIDEWISE_HOME."),
    ("media", _media, "Check the disk or, with S3, the bucket, endpoint and keys."),
    ("media files", _stored_media, "Check the database, and that the media may be read."),
    ("redis", _redis, "Check REDIS_URL. Judging goes on without Redis, but jobs wait."),
    ("jobs", _jobs, "Mend the database first."),
    ("address", _address, "Check SIDEWISE_URL."),
    ("secret key", _secret_key, "Check SIDEWISE_HOME."),
    ("mail", _mail, "Check SIDEWISE_SMTP_URL."),
]
