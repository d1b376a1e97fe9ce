"""Fill an empty installation from a backup: build the tables as they were then, load them, and upgrade."""

from __future__ import annotations

import re
from contextlib import suppress
from operator import methodcaller
from pathlib import Path
from typing import Annotated, Any

from django.conf import settings
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from annotate.models import Payment
from sidewise.errors import InputError
from sidewise_site.archives import backup, schema
from sidewise_site.archives.checks import check_type
from sidewise_site.archives.zipped_tables import Row, ZippedTables, brief, load_table, reading
from studies.media import REMOVE_JOB
from studies.models import Media
from studies.storage import replacing, store

MAX_UNPACKED_RATIO = 1100  # just over the most that deflate can do, so no true backup is refused

_MEDIA_NAME = re.compile(r"media/(\w\w/\w{2,32}\.(?:source|full|light))", re.ASCII)
# These name files and folders, which are later opened and deleted.
_FILE_NAMES = {"studies_media": "key", "importing_import": "upload_key", "annotate_import": "upload_key"}
_FileName = Annotated[str, Field(pattern="^[A-Za-z0-9_]*$")]


class _Manifest(BaseModel, strict=True):
    created_at: str = Field(pattern=r"^[\d:.+T-]{16,40}$")
    migrations: list[list[str]]
    rows: dict[str, NonNegativeInt]
    with_media: bool
    missing_media: NonNegativeInt


def restore(path: Path) -> dict[str, Any]:
    """Fill an empty installation from a backup, all of it or none, and return the backup's manifest.

    The commit comes after the media and the key, so one that is killed has stored no row or is whole.
    """
    with reading(path, "backup", MAX_UNPACKED_RATIO) as archive, schema.lock():
        manifest = _read_manifest(archive)
        migrations = _read_migrations(archive, manifest)
        secret_key = archive.small_file(backup.SECRET_KEY).decode()
        if unfinished_mark().exists() and _holds_already(archive):
            _upgrade()
        else:
            _refuse_occupied()
            if damaged := archive.archive.testzip():
                raise archive.error(f"is damaged, at {brief(damaged)}")
            if not secret_key.strip():
                raise archive.error("is empty", backup.SECRET_KEY)
            _fill(archive, manifest, migrations, secret_key)
        unfinished_mark().unlink()
    return manifest | {"same_secret_key": secret_key == settings.SECRET_KEY}


def unfinished_mark() -> Path:
    return Path(settings.SIDEWISE_HOME, "restore.unfinished")


def _fill(
    archive: ZippedTables, manifest: dict[str, Any], migrations: set[schema.Migration], secret_key: str
) -> None:
    key_path = settings.SIDEWISE_HOME / "secret_key"
    earlier_key = key_path.read_bytes() if key_path.exists() else None
    _build_tables(migrations)
    added: list[str] = []
    unfinished_mark().touch()
    try:
        with transaction.atomic():
            _load_tables(archive, schema.tables(migrations), manifest["rows"])
            _check_media(archive, schema.tables(migrations), manifest)
            _load_media(archive, added)
            with replacing(key_path, private=True) as file:
                file.write(secret_key.encode())
        _upgrade()
    except BaseException:
        _undo(added)
        if earlier_key is None:
            key_path.unlink(missing_ok=True)
        elif key_path.read_bytes() != earlier_key:
            key_path.write_bytes(earlier_key)  # in place, which needs no room
        unfinished_mark().unlink()
        raise


def _upgrade() -> None:
    if schema.is_behind():
        schema.migrate()


def _holds_already(archive: ZippedTables) -> bool:
    """Whether the studies and accounts here are the backup's, going by values that are random."""
    tables, found = schema.tables(schema.applied()), False
    for name, column in (("studies_study", "key"), ("auth_user", "password")):
        here = set(tables[name]._base_manager.values_list(column, flat=True)) if name in tables else set()
        batches = archive.batches(f"tables/{name}.jsonl", methodcaller("get", column))
        if here != {str(value) for batch in batches for value in batch}:
            return False
        found |= bool(here)
    return found


def _read_manifest(archive: ZippedTables) -> dict[str, Any]:
    manifest = archive.manifest(backup.FORMAT, backup.VERSION)
    if manifest is None:
        raise archive.error("is not a backup. For one study's archive, use `sidewise unpack`")
    try:
        _Manifest.model_validate(manifest)
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise archive.error(f"{key} is missing or damaged", backup.MANIFEST) from error
    return manifest


def _read_migrations(archive: ZippedTables, manifest: dict[str, Any]) -> set[schema.Migration]:
    """Read and check the backup's migrations, by which tables are dropped and built."""
    if all(len(each) == 2 for each in manifest["migrations"]):
        migrations = {(app, name) for app, name in manifest["migrations"]}
        schema.refuse_newer(migrations, str(archive.path))
        if schema.with_ancestors(migrations) <= migrations:
            tables = set(schema.tables(migrations)) - set(backup.LEFT_OUT)
            if tables and tables == set(manifest["rows"]):
                return migrations
    raise archive.error("its migrations and tables are not those of any Sidewise", backup.MANIFEST)


def _refuse_occupied() -> None:
    applied = schema.applied()
    schema.refuse_newer(applied)
    tables = schema.tables(applied)
    if any(name in tables and tables[name]._base_manager.exists() for name in ("studies_study", "auth_user")):
        raise InputError(
            "This installation holds studies or accounts, and a restore never overwrites them. "
            "Point SIDEWISE_HOME, or DATABASE_URL, at an empty one."
        )


def _build_tables(migrations: set[schema.Migration]) -> None:
    applied = schema.applied()
    if applied == migrations:
        return
    if applied:
        with connection.schema_editor() as editor:
            for model in schema.tables(applied).values():
                if not model._meta.auto_created:
                    editor.delete_model(model)
            MigrationRecorder(connection).flush()
    schema.create_tables(migrations)


def _load_tables(archive: ZippedTables, tables: dict[str, schema.Model], rows: dict[str, int]) -> None:
    """Load every table, in any order, since both databases put off checking foreign keys."""
    _empty(tables)
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:  # A migration drops it. Until then it refuses a long prompt.
            cursor.execute("DROP INDEX IF EXISTS judgments_by_scenario")
    for name, model in tables.items():
        if name not in backup.LEFT_OUT and (count := _load_table(archive, model)) != rows[name]:
            raise archive.error(f"{name} lacks rows, or has too many: {count:,} for {rows[name]:,}")
    connection.check_constraints()
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), list(tables.values())):
            cursor.execute(statement)
    # They may have been paid since the backup, so none is sent until someone has looked.
    if payments := tables.get(Payment._meta.db_table) or tables.get("annotate_bonus"):  # until 0.2.0
        payments._base_manager.filter(status__in=Payment.UNSETTLED).update(
            status=Payment.Status.SENDING, note="It was not settled when the backup was made."
        )


def _empty(tables: dict[str, schema.Model]) -> None:
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), list(tables)))


def _load_table(archive: ZippedTables, model: schema.Model) -> int:
    table = model._meta.db_table

    def check(row: Row) -> Row:
        if name := _FILE_NAMES.get(table):
            check_type(name, row.get(name), _FileName)
        if table == "studies_job" and row.get("kind") == REMOVE_JOB:
            check_type("arguments", row.get("arguments"), dict[str, list[_FileName]])
        return row

    return load_table(archive, f"tables/{table}.jsonl", model, check)


def _check_media(archive: ZippedTables, tables: dict[str, schema.Model], manifest: dict[str, Any]) -> None:
    if manifest["with_media"] and (model := tables.get(Media._meta.db_table)):
        rows = model._base_manager.filter(status__in=backup.NEEDED).values_list("key", "status")
        names = (Media(key=key).storage_name(backup.NEEDED[status]) for key, status in rows.iterator())
        missing = [name for name in names if f"media/{name}" not in archive.members]
        if len(missing) > manifest["missing_media"]:
            raise archive.error(f"lacks media files, such as {brief(missing[0])}")


def _load_media(archive: ZippedTables, added: list[str]) -> None:
    """Copy the backup's media files in.

    A file that is here already is not `added`: a database that was set aside may need it.
    """
    for name in sorted(archive.members):
        if match := _MEDIA_NAME.fullmatch(name):
            if not store("media").exists(match[1]):
                added.append(match[1])
            with archive.open(name) as content:
                store("media").save(match[1], content)


def _undo(added: list[str]) -> None:
    with suppress(OSError):  # the first error is the one to tell
        for name in added:
            store("media").delete(name)
    _empty(schema.tables(schema.applied()))
