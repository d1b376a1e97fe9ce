"""A whole installation as one zip, which either database can write and either can restore.

It holds a manifest, the secret key, a JSON Lines file for each table, and the media.
"""

from __future__ import annotations

import json
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from sidewise_site.archives import schema
from sidewise_site.archives.zipped_tables import write_file, write_table
from studies import media
from studies.locking import snapshot
from studies.models import Media
from studies.storage import writing

FORMAT, VERSION = "sidewise-backup", 1
MANIFEST, SECRET_KEY = "manifest.json", "secret_key"
LEFT_OUT = ("django_session", "studies_tally", "studies_lastform")
NEEDED = {Media.Status.READY.value: "full", Media.Status.PENDING.value: "source"}  # the file, by status


def back_up(path: Path, *, with_media: bool = True) -> dict[str, Any]:
    """Write the database as it was at one moment, while people go on judging. Returns the manifest."""
    with writing(path, private=True) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with snapshot():
            migrations = schema.applied()
            tables = {
                name: model for name, model in schema.tables(migrations).items() if name not in LEFT_OUT
            }
            rows = {name: _write_table(archive, model) for name, model in tables.items()}
            files = list(Media.objects.only("key", "status")) if with_media else []
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "sidewise": version("sidewise"),
            "created_at": timezone.now().isoformat(),
            "migrations": sorted(migrations),
            "rows": rows,
            "with_media": with_media,
            "missing_media": sum(not _write_media(archive, each) for each in files),
        }
        archive.writestr(SECRET_KEY, settings.SECRET_KEY)
        archive.writestr(MANIFEST, json.dumps(manifest))
    return manifest


def without_hidden(rows: QuerySet[Any]) -> QuerySet[Any]:
    """Leave out the rows of an import that has not finished."""
    return rows.exclude(batch__complete=False) if rows.model._meta.db_table == "annotate_judgment" else rows


def _write_table(archive: zipfile.ZipFile, model: schema.Model) -> int:
    rows = without_hidden(model._base_manager.order_by("pk")).values().iterator(chunk_size=200)
    return write_table(archive, f"tables/{model._meta.db_table}.jsonl", rows)


def _write_media(archive: zipfile.ZipFile, each: Media) -> bool:
    """Add a media row's files to the backup. Return False if the one that it needs is missing."""
    written = set()
    for variant, content in media.stored_files(each):
        if each.status == Media.Status.PENDING and variant == "full" and "source" not in written:
            variant = "source"  # converted since the snapshot; the result can be converted again
        write_file(archive, f"media/{each.storage_name(variant)}", content)
        written.add(variant)
    return each.status not in NEEDED or NEEDED[each.status] in written
