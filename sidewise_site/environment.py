"""Settings as the operator gives them. A mistyped one stops the start, with its name."""

from __future__ import annotations

import os
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_data_path


def home() -> Path:
    path = Path(os.environ.get("SIDEWISE_HOME") or user_data_path("sidewise")).expanduser().resolve()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(f"SIDEWISE_HOME: cannot use {path}: {error.strerror}") from error
    return path


def secret_key(folder: Path) -> str:
    if given := os.environ.get("SIDEWISE_SECRET_KEY"):
        return given
    path = folder / "secret_key"
    with FileLock(folder / "secret_key.lock"):
        if not path.exists() or not path.stat().st_size:
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text().strip()


def positive_number(name: str, default: int, *, or_zero: bool = False) -> int:
    text = os.environ.get(name, "").strip() or str(default)
    if not text.isdecimal() or not (int(text) or or_zero):
        raise ImproperlyConfigured(f"{name} must be a positive whole number, not {text!r}")
    return int(text)


def choice(name: str, *options: str) -> str:
    """The first option is the default."""
    text = os.environ.get(name, "").strip().lower() or options[0]
    if text not in options:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(options)}, not {text!r}")
    return text


def origin(name: str) -> str:
    url = os.environ.get(name, "").strip().rstrip("/")
    parts = _split(name, url)
    if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.path):
        raise ImproperlyConfigured(f"{name} must look like https://study.example.org, not {url!r}")
    return url


def public_address() -> tuple[str, str]:
    """SIDEWISE_URL as its origin and its path. The path is empty, or starts with a slash."""
    url = os.environ.get("SIDEWISE_URL", "").strip().rstrip("/")
    parts = _split("SIDEWISE_URL", url)
    is_plain = not (
        parts.query or parts.fragment or parts.username or {"", ".", ".."} & set(parts.path.split("/")[1:])
    )
    if url and not (parts.scheme in ("http", "https") and parts.hostname and is_plain):
        raise ImproperlyConfigured(
            f"SIDEWISE_URL must look like https://study.example.org or https://example.org/study, not {url!r}"
        )
    return url and f"{parts.scheme}://{parts.netloc.lower()}", unquote(parts.path)


def _split(name: str, url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} has a host or port that cannot be read") from error
    return parts


def redis_url() -> str:
    url = os.environ.get("REDIS_URL", "").strip()
    parts = _split("REDIS_URL", url)
    if url and parts.scheme not in ("redis", "rediss"):
        raise ImproperlyConfigured("REDIS_URL must start with redis:// or rediss://")
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in parse_qs(parts.query):  # Celery would trust anyone
        query = "&".join(filter(None, [parts.query, "ssl_cert_reqs=required", "ssl_check_hostname=true"]))
        return parts._replace(query=query).geturl()
    return url


def bucket() -> str:
    name = os.environ.get("SIDEWISE_S3_BUCKET", "").strip()
    if name and not find_spec("storages"):
        raise ImproperlyConfigured(
            "SIDEWISE_S3_BUCKET needs the s3 extra. In a checkout: pip install '.[s3]'"
        )
    if not name and os.environ.get("SIDEWISE_S3_ENDPOINT"):
        raise ImproperlyConfigured("SIDEWISE_S3_ENDPOINT is set, but SIDEWISE_S3_BUCKET is not")
    return name


def storage(name: str, **local: Path) -> dict[str, Any]:
    """An entry of STORAGES. `name` starts its keys in a bucket."""
    if not bucket():
        return {"BACKEND": "studies.storage.Folder", "OPTIONS": {"allow_overwrite": True, **local}}
    options = {
        "bucket_name": bucket(),
        "location": name,
        "endpoint_url": origin("SIDEWISE_S3_ENDPOINT") or None,
        # With None, boto3 looks in AWS_DEFAULT_REGION and the AWS profile.
        "region_name": os.environ.get("SIDEWISE_S3_REGION") or os.environ.get("AWS_REGION") or None,
        "object_parameters": {"ContentType": "application/octet-stream"},  # not what an upload claims
    }
    return {"BACKEND": "studies.bucket.Bucket", "OPTIONS": options}


class MailServer(NamedTuple):
    scheme: str
    host: str
    port: int
    user: str
    password: str


def mail_server() -> MailServer:
    ports = {"smtp": 587, "smtps": 465, "smtp+plain": 25}
    url = os.environ.get("SIDEWISE_SMTP_URL", "").strip()
    parts = _split("SIDEWISE_SMTP_URL", url)
    if url and (parts.scheme not in ports or not parts.hostname):
        raise ImproperlyConfigured("SIDEWISE_SMTP_URL must look like smtp://user:password@mail.example.org")
    port = parts.port or ports.get(parts.scheme, 0)
    user, password = unquote(parts.username or ""), unquote(parts.password or "")
    return MailServer(parts.scheme, parts.hostname or "", port, user, password)


def database(folder: Path) -> dict[str, Any]:
    if url := os.environ.get("DATABASE_URL"):
        if not url.startswith(("postgres://", "postgresql://")):
            raise ImproperlyConfigured("DATABASE_URL must start with postgresql://. Unset it to use SQLite.")
        try:
            parsed = dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True)
        except ValueError as error:
            raise ImproperlyConfigured(f"DATABASE_URL: {error}") from error
        return {**parsed, "OPTIONS": {"connect_timeout": 10, **(parsed.get("OPTIONS") or {})}}
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": folder / "sidewise.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # Deferred transactions fail at once when two upgrade to writing; immediate ones queue.
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            # With less than FULL, a power cut can lose an acknowledged judgment.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }
