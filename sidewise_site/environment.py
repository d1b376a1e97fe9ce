"""The settings that an operator gives as environment variables. A mistyped one stops the start, by name."""

from __future__ import annotations

import os
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, unquote, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock
from platformdirs import user_data_path
from pydantic import (
    AnyUrl,
    BaseModel,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    UrlConstraints,
    ValidationError,
)

_LOWER = BeforeValidator(str.lower)
_HOST = r"^https?://[^/?#@\s]+?(:\d{1,5})?"
_MAIL_PORTS = {"smtp": 587, "smtps": 465, "smtp+plain": 25}


def _like(example: str, pattern: str) -> Any:
    return Field(default="", pattern=pattern, description=example)


class Environment(BaseModel):
    """The environment variables, which docs/reference/settings.md describes."""

    SIDEWISE_HOME: Path = Field(default_factory=lambda: user_data_path("sidewise"))
    SIDEWISE_SECRET_KEY: str = ""
    SIDEWISE_URL: str = _like(
        "https://study.example.org or https://example.org/study", _HOST + r"(/\.*[^/?#.][^/?#]*)*/*$"
    )
    SIDEWISE_PROXIES: NonNegativeInt | None = None
    DATABASE_URL: str = _like("postgresql://user@host/name. Unset it to use SQLite", "^postgres(ql)?://")
    REDIS_URL: str = _like("redis://host or rediss://host", "^rediss?://")
    SIDEWISE_S3_BUCKET: str = ""
    SIDEWISE_S3_ENDPOINT: str = _like("https://s3.example.org", _HOST + "/*$")
    SIDEWISE_S3_REGION: str = ""
    SIDEWISE_S3_LINK_SECONDS: PositiveInt = 1800
    SIDEWISE_SMTP_URL: (
        Annotated[AnyUrl, UrlConstraints(allowed_schemes=list(_MAIL_PORTS), host_required=True)] | None
    ) = None
    SIDEWISE_MAIL_FROM: str = ""
    SIDEWISE_MAX_UPLOAD_MB: PositiveInt = 2048
    SIDEWISE_JOINS_PER_ADDRESS: PositiveInt = 2000
    SIDEWISE_API_REQUESTS_PER_MINUTE: PositiveInt = 600
    SIDEWISE_JOB_LEASE_SECONDS: PositiveInt = 45
    SIDEWISE_LOG_FORMAT: Annotated[Literal["text", "json"], _LOWER] = "text"
    SIDEWISE_LOG_LEVEL: Annotated[Literal["warning", "info", "error"], _LOWER] = "warning"
    PROLIFIC_API_URL: str = "https://api.prolific.com/api/v1/"
    SONA_SITES: str = "https://*.sona-systems.com"

    @classmethod
    def read(cls) -> Environment:
        given = {name: value for name, value in os.environ.items() if value.strip()}
        try:
            return cls.model_validate(
                {name: value if name.endswith("_KEY") else value.strip() for name, value in given.items()}
            )
        except ValidationError as error:
            # The value is not repeated, since an address may hold a password.
            name, problem = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
            example = cls.model_fields[name].description
            raise ImproperlyConfigured(
                f"{name} must look like {example}" if example else f"{name}: {problem}"
            ) from None

    def home(self) -> Path:
        path = self.SIDEWISE_HOME.expanduser().resolve()
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise ImproperlyConfigured(f"SIDEWISE_HOME: cannot use {path}: {error.strerror}") from error
        return path

    def secret_key(self) -> str:
        """The one that is given, or else one that is generated once and kept in the home folder."""
        if self.SIDEWISE_SECRET_KEY:
            return self.SIDEWISE_SECRET_KEY
        path = self.home() / "secret_key"
        with FileLock(path.with_suffix(".lock")):
            if not path.exists() or not path.stat().st_size:
                path.touch(mode=0o600)
                path.write_text(secrets.token_urlsafe(50))
            return path.read_text().strip()

    def public_address(self) -> tuple[str, str]:
        """SIDEWISE_URL as its origin and its path. The path is empty, or starts with a slash."""
        try:
            parts = urlsplit(self.SIDEWISE_URL.rstrip("/"))
            _ = parts.port
        except ValueError as error:
            raise ImproperlyConfigured("SIDEWISE_URL has a host or port that cannot be read") from error
        return parts.scheme and f"{parts.scheme}://{parts.netloc.lower()}", unquote(parts.path)

    def redis_url(self) -> str:
        """REDIS_URL with the check of certificates turned on, since Celery would otherwise trust any."""
        url, _, query = self.REDIS_URL.partition("?")
        if url.startswith("rediss:") and "ssl_cert_reqs" not in parse_qs(query):
            query = "&".join(filter(None, [query, "ssl_cert_reqs=required", "ssl_check_hostname=true"]))
        return f"{url}?{query}" if query else url

    def storage(self, name: str, **local: Path) -> dict[str, Any]:
        """An entry of STORAGES. `name` starts its keys in a bucket."""
        if not self.SIDEWISE_S3_BUCKET:
            if self.SIDEWISE_S3_ENDPOINT:
                raise ImproperlyConfigured("SIDEWISE_S3_ENDPOINT is set, but SIDEWISE_S3_BUCKET is not")
            return {"BACKEND": "studies.storage.Folder", "OPTIONS": {"allow_overwrite": True, **local}}
        if not find_spec("storages"):
            raise ImproperlyConfigured(
                "SIDEWISE_S3_BUCKET needs the s3 extra. In a checkout: pip install '.[s3]'"
            )
        options = {
            "bucket_name": self.SIDEWISE_S3_BUCKET,
            "location": name,
            "endpoint_url": self.SIDEWISE_S3_ENDPOINT.rstrip("/") or None,
            # With None, boto3 looks in AWS_DEFAULT_REGION and the AWS profile.
            "region_name": self.SIDEWISE_S3_REGION or os.environ.get("AWS_REGION") or None,
            "object_parameters": {"ContentType": "application/octet-stream"},  # not what an upload claims
        }
        return {"BACKEND": "studies.bucket.Bucket", "OPTIONS": options}

    def mail_server(self) -> tuple[str, str, int, str, str]:
        """The scheme, host, port, user and password."""
        if not (url := self.SIDEWISE_SMTP_URL):
            return "", "", 0, "", ""
        port = url.port or _MAIL_PORTS[url.scheme]
        return url.scheme, url.host or "", port, unquote(url.username or ""), unquote(url.password or "")

    def database(self) -> dict[str, Any]:
        if self.DATABASE_URL:
            try:
                parsed = dj_database_url.parse(self.DATABASE_URL, conn_max_age=600, conn_health_checks=True)
            except ValueError as error:
                raise ImproperlyConfigured(f"DATABASE_URL: {error}") from error
            return {**parsed, "OPTIONS": {"connect_timeout": 10, **(parsed.get("OPTIONS") or {})}}
        return {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": self.home() / "sidewise.sqlite3",
            "CONN_MAX_AGE": None,
            "OPTIONS": {
                # Deferred transactions fail at once when two upgrade to writing; immediate ones queue.
                "transaction_mode": "IMMEDIATE",
                "timeout": 20,
                # With less than FULL, a power cut can lose an acknowledged judgment.
                "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
            },
        }
