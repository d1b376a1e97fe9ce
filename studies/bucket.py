"""Files in an S3-compatible bucket. Only the settings name this module, since it needs the `s3` extra."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any

from boto3.exceptions import Boto3Error
from botocore import exceptions
from botocore.config import Config
from django.conf import settings
from django.core.files import File
from storages.backends.s3 import S3Storage

from studies.storage import keeping_reserve


@contextmanager
def _as_os_errors() -> Iterator[None]:
    try:
        yield
    except exceptions.ClientError as error:
        if error.response.get("Error", {}).get("Code") == "NoSuchKey":
            raise FileNotFoundError(errno.ENOENT, "The bucket has no such file") from error
        is_down = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0) >= 500
        raise OSError(errno.EHOSTUNREACH if is_down else errno.EIO, f"S3: {error}") from error
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise OSError(errno.EHOSTUNREACH, f"S3: {error}") from error
    except (exceptions.BotoCoreError, Boto3Error) as error:
        raise OSError(errno.EIO, f"S3: {error}") from error


class Bucket(S3Storage):
    save = _as_os_errors()(S3Storage.save)
    delete = _as_os_errors()(S3Storage.delete)
    exists = _as_os_errors()(S3Storage.exists)
    listdir = _as_os_errors()(S3Storage.listdir)
    url = _as_os_errors()(S3Storage.url)

    def __init__(self, **options: Any) -> None:
        config = Config(
            signature_version="s3v4",
            s3={"addressing_style": "path" if options["endpoint_url"] else "virtual"},
            connect_timeout=5,
            retries={"mode": "standard", "total_max_attempts": 3},
            # Not every S3-compatible server knows the checksums that boto3 would add.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        start = partial(super().__init__, client_config=config, **options)
        start()
        os.register_at_fork(after_in_child=start)  # a worker may not share its parent's connections

    def _open(self, name: str, mode: str = "rb") -> File:
        """Download a file.

        S3File would take a missing bucket for a missing file, and download past the disk's reserve.
        """
        copy = TemporaryFile(dir=settings.SIDEWISE_HOME)  # noqa: SIM115 (the caller closes it)
        try:
            self._download(name, copy)
        except OSError:
            copy.close()
            raise
        copy.seek(0)
        return File(copy, name)

    @contextmanager
    def on_disk(self, folder: str, names: Sequence[str]) -> Iterator[Path]:
        """Download some files into a temporary folder, for code that needs paths."""
        with TemporaryDirectory(prefix="fetched-", dir=settings.SIDEWISE_HOME) as scratch:
            for name in names:
                with Path(scratch, name).open("wb") as copy:
                    self._download(f"{folder}/{name}", copy)
            yield Path(scratch)

    @_as_os_errors()
    def _download(self, name: str, copy: IO[bytes]) -> None:
        body = self.bucket.Object(f"{self.location}/{name}").get()["Body"]
        keeping_reserve(copy).writelines(body.iter_chunks(2**20))
