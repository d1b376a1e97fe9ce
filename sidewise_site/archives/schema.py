"""Which version of Sidewise the database belongs to, and the lock under which that changes."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction
from django.db.backends.sqlite3.base import DatabaseWrapper
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

from sidewise.errors import InputError
from sidewise_site.archives.zipped_tables import brief

Migration = tuple[str, str]  # app and name
Model = type[models.Model]

ADVISORY_LOCK = int.from_bytes(b"sidewise")


def applied() -> set[Migration]:
    return set(MigrationRecorder(connection).applied_migrations())


def refuse_newer(migrations: Collection[Migration], what: str = "The database") -> None:
    loader = MigrationLoader(None)
    replaced = {key for each in loader.disk_migrations.values() for key in each.replaces}
    if unknown := sorted(set(migrations) - set(loader.disk_migrations) - replaced):
        raise InputError(
            f"{what} was written by a newer Sidewise (it has the migration {brief('.'.join(unknown[0]))}). "
            "Upgrade this one to open it."
        )


def is_behind() -> bool:
    loader = MigrationLoader(connection)
    refuse_newer(loader.applied_migrations)
    return not set(loader.graph.nodes) <= set(loader.applied_migrations)


def with_ancestors(migrations: Collection[Migration]) -> set[Migration]:
    """These migrations, and all that they depend on."""
    graph = MigrationLoader(None).graph
    return {each for key in set(migrations) & set(graph.nodes) for each in graph.forwards_plan(key)}


def migrate() -> None:
    """Bring the database up to date, in one transaction: a kill leaves it as it was."""

    def after_each(action: str, *_: object) -> None:
        if action == "apply_success" and connection.vendor == "postgresql":
            connection.check_constraints()  # it cannot alter a table while checks of its rows are put off

    executor = MigrationExecutor(connection, after_each)
    graph = executor.loader.graph
    if not executor.loader.applied_migrations:
        create_tables(set(graph.nodes))
        return
    with connection.constraint_checks_disabled(), transaction.atomic():  # SQLite needs them in this order
        executor.migrate(graph.leaf_nodes())


def create_tables(migrations: Collection[Migration]) -> None:
    """Give an empty database the tables that these migrations lead to, which is quicker than running them."""
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in tables(migrations).values():
            if not model._meta.auto_created:
                editor.create_model(model)
        recorder.migration_qs.bulk_create(
            recorder.Migration(app=app, name=name) for app, name in sorted(migrations)
        )


@contextmanager
def scratch_database(path: Path, migrations: Collection[Migration]) -> Iterator[str]:
    """A new SQLite database with the tables of these migrations. Gives its alias."""
    alias, options = "scratch", {"init_command": "PRAGMA synchronous=OFF"}
    described = {DEFAULT_DB_ALIAS: {"ENGINE": "django.db.backends.sqlite3", "NAME": path, "OPTIONS": options}}
    connections[alias] = DatabaseWrapper(connections.configure_settings(described)[DEFAULT_DB_ALIAS])
    try:
        with as_default(alias):
            create_tables(migrations)
        yield alias
    finally:
        connections[alias].close()
        del connections[alias]


@contextmanager
def as_default(alias: str) -> Iterator[None]:
    """Send all of this thread's queries to another database, so no migration can touch the real one."""
    real = connections[DEFAULT_DB_ALIAS]
    connections[DEFAULT_DB_ALIAS] = connections[alias]
    try:
        yield
    finally:
        connections[DEFAULT_DB_ALIAS] = real


def tables(migrations: Collection[Migration]) -> dict[str, Model]:
    """The models as these migrations leave them, which before an upgrade are not those in the code."""
    return dict(_tables(frozenset(migrations))) if migrations else {}


@cache
def _tables(migrations: frozenset[Migration]) -> dict[str, Model]:
    graph = MigrationLoader(None).graph
    apps = graph.make_state(sorted(set(migrations) & set(graph.nodes))).apps
    return {model._meta.db_table: model for model in apps.get_models(include_auto_created=True)}


@contextmanager
def lock() -> Iterator[None]:
    """Lock the schema against other processes, on any machine. A process that dies lets go of it."""
    if connection.vendor == "sqlite":
        with FileLock(settings.SIDEWISE_HOME / "migrate.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [ADVISORY_LOCK])
    try:
        yield
    finally:
        connection.close()
