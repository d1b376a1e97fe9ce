"""Make a study from an archive.

The rows go into a scratch database with the tables of the release that packed them. There they are migrated
and checked. The study is then copied across in short transactions, hidden until the last one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.conf import settings
from django.db import DataError, IntegrityError, OperationalError, models, transaction
from pydantic import BaseModel, ValidationError

from annotate.models import Payment
from importing.stored_studies import redact_stored_studies
from ratings.publishing.models import Attachment, Publication, Version, new_address
from sidewise.errors import InputError
from sidewise_site.archives import checks, schema
from sidewise_site.archives import packing as layout
from sidewise_site.archives.backup import NEEDED
from sidewise_site.archives.checks import is_converted
from sidewise_site.archives.schema import Model
from sidewise_site.archives.zipped_tables import Row, ZippedTables, brief, load_table, reading
from studies import accounts, jobs, lifecycle, media
from studies.models import Content, Media, Member, Revision, Role, Study
from studies.storage import check_room

DISCARD_JOB = "discard unfinished study"
_BATCH_ROWS, _BATCH_CHARACTERS = 1000, 4 * 2**20

# Archives of format 1 do not list their migrations. These are the last ones of the releases that wrote them.
_RELEASE_0_1 = {
    ("auth", "0012_alter_user_first_name_max_length"),
    ("contenttypes", "0002_remove_content_type_name"),
    *((app, "0001_initial") for app in ("annotate", "api", "judges", "publishing", "ratings", "sessions")),
}
_RELEASE_0_2 = _RELEASE_0_1 | {
    ("annotate", "0007_pairs_of_sets"),
    ("judges", "0004_limits_and_model_runs"),
    ("publishing", "0002_sets_and_looks"),
    ("ratings", "0002_sets_and_looks"),
    ("studies", "0008_anchors_and_systems"),
}


class _Manifest(BaseModel):
    tables: list[str]
    migrations: set[schema.Migration] = set()


def unpack(path: Path, name: str | None = None) -> Study:
    """Make a study from an archive, all of it or none. An open study arrives paused, with new join links."""
    with (
        reading(path, "study archive", layout.MAX_UNPACKED_RATIO) as archive,
        TemporaryDirectory(prefix="unpacking-", dir=settings.SIDEWISE_HOME) as folder,
    ):
        migrations, tables = _read_manifest(archive)
        with schema.scratch_database(Path(folder, "study.sqlite3"), migrations) as scratch:
            with schema.as_default(scratch):
                _load(archive, tables)
                _upgrade(archive)
                study = _check(archive)
                redact_stored_studies()
                study.refresh_from_db()
            return _copy(archive, study, scratch, name or study.name)


def _read_manifest(archive: ZippedTables) -> tuple[set[schema.Migration], list[Model]]:
    """The migrations that the archive was packed under, and its tables as they were then."""
    try:
        manifest = _Manifest.model_validate(archive.manifest(layout.FORMAT, layout.VERSION))
    except ValidationError as error:
        raise archive.error("is not a study archive. For runs or judgments, use `sidewise import`") from error
    schema.refuse_newer(manifest.migrations, str(archive.path))
    release = _RELEASE_0_2 if "studies.contentpart" in manifest.tables else _RELEASE_0_1
    migrations = schema.with_ancestors(manifest.migrations or release)
    known = {layout.table_name(model): model for model in schema.tables(migrations).values()}
    if not set(manifest.tables) <= known.keys() - layout.LEFT_BEHIND:
        raise archive.error("was written by a newer Sidewise. Upgrade this one to open it")
    return migrations, [known[name] for name in manifest.tables]


def _load(archive: ZippedTables, tables: list[Model]) -> None:
    with transaction.atomic():
        for model in tables:
            fields = {str(field.column): field for field in model._meta.concrete_fields}
            withheld = list(filter(layout.is_withheld, fields.values()))
            allowed = {column: field.attname for column, field in fields.items() if field not in withheld}
            load_table(archive, layout.member_of(model), model, partial(_by_field, allowed, withheld))
        _check_references(archive, tables)


def _check_references(archive: ZippedTables, tables: list[Model]) -> None:
    for model in tables:
        rows = model._base_manager
        for column, parent in layout.parents_of(model).items():
            dangling = rows.exclude(**{column: None}).exclude(**{f"{column}__in": parent._base_manager.all()})
            if row := dangling.order_by("pk").values_list("pk").first():
                cause = f"{column} names a row that the archive does not hold"
                raise archive.error(cause, layout.member_of(model), rows.filter(pk__lte=row[0]).count())


def _by_field(allowed: dict[str, str], withheld: list[models.Field], row: Row) -> Row:
    """Name a row's values by their fields, with new tokens and keys.

    A secret is refused: SONA's is an address that we would call.
    """
    if unknown := row.keys() - allowed.keys():
        raise ValueError(f"an archive has no column {min(unknown)}")
    fresh = {field.attname: field.get_default() for field in withheld}
    return {allowed[column]: value for column, value in row.items()} | fresh


def _upgrade(archive: ZippedTables) -> None:
    try:
        schema.migrate()
    except (OSError, OperationalError):
        raise
    except Exception as error:  # a migration expects rows that Sidewise wrote, and these may be anything
        raise archive.error(f"cannot be upgraded ({type(error).__name__}: {brief(error)})") from error


def _check(archive: ZippedTables) -> Study:
    """Check every row in the scratch database, and return its one study."""
    if Study.objects.count() != 1 or Study._base_manager.count() != 1:
        raise archive.error("must hold exactly one study")
    media_ids = set(Media.objects.values_list("pk", flat=True))
    for model in layout.study_tables():
        for number, row in enumerate(model._base_manager.order_by("pk").iterator(10), start=1):
            try:
                checks.check_row(row)
                if isinstance(row, Content) and not media_ids.issuperset(row.media_ids):
                    raise ValueError("media_ids names a row that the archive does not hold")
                if isinstance(row, Version | Attachment):
                    checks.check_frozen_rows(row, archive.most_bytes)
                if isinstance(row, Version):
                    checks.check_findings(row)
            except (ValueError, OverflowError, RecursionError) as error:
                raise archive.error(brief(error), layout.member_of(model), number) from error
    study = Study.objects.get()
    try:
        checks.check_study(study)
    except ValueError as error:
        raise archive.error(brief(error)) from error
    return study


def _copy(archive: ZippedTables, packed: Study, scratch: str, name: str) -> Study:
    name = _free_name(archive, name)
    files = list(Media.objects.using(scratch).all())
    address = Publication.objects.using(scratch).values("address", "name").first()
    with media.removed_unless_kept([each.key for each in files]) as keep_files:
        for each in files:
            _copy_files(archive, each)
        with jobs.cleanup_job(None, DISCARD_JOB, study_key=packed.key) as keep_rows:
            _copy_rows(archive, scratch)
            return _reveal(packed.key, _free_name(archive, name), address, keep_files, keep_rows)


def _free_name(archive: ZippedTables, name: str) -> str:
    try:
        name = lifecycle.check_name(name)
    except InputError as error:
        raise archive.error(error.cause) from error
    if Study.objects.filter(name=name).exists():
        raise archive.error(f"there is already a study called “{name}”. Give this one another --name")
    return name


def _copy_files(archive: ZippedTables, each: Media) -> None:
    needed = NEEDED.get(each.status)
    if needed and f"media/{each.pk}.{needed}" not in archive.members:
        raise archive.error(f"lacks the file of {brief(each.source_name)}")
    for variant in media.VARIANTS:
        if (member := f"media/{each.pk}.{variant}") in archive.members:
            with archive.open(member) as content:
                if variant != "source" and not is_converted(each.kind, content):
                    raise archive.error(f"is not a converted {each.kind}", member)
                content.seek(0)
                media.save_media(each, variant, content)


def _copy_rows(archive: ZippedTables, scratch: str) -> None:
    """Copy the study's rows under new ids, parents first."""
    tables = layout.study_tables()
    referred_to = [parent for model in tables for parent in layout.parents_of(model).values()]
    new_ids: dict[Model, dict[int, int]] = {model: {} for model in referred_to}
    new_ids[Media] = {}
    # Content names its media in a list, which the order of the tables knows nothing of.
    for model in sorted(tables, key=lambda model: model not in (Study, Media)):
        parents = layout.parents_of(model)
        for batch in _batches(model._base_manager.using(scratch).order_by("pk")):
            old_ids = [row.pk for row in batch]
            for row in batch:
                row.pk = None
                for column, parent in parents.items():
                    setattr(row, column, new_ids[parent].get(getattr(row, column)))
                _adopt(row, new_ids[Media])
            try:
                _insert(model, batch)
            except (DataError, IntegrityError, OverflowError, ValueError) as error:
                cause = f"its rows cannot be stored ({brief(error)})"
                raise archive.error(cause, layout.member_of(model)) from error
            if model in new_ids:
                new_ids[model].update(zip(old_ids, (row.pk for row in batch), strict=True))


def _batches(rows: models.QuerySet) -> Iterator[list[models.Model]]:
    """Split rows into batches that are small enough to write without holding up annotators."""
    batch, size = [], 0
    for row in rows.iterator(10):
        batch.append(row)
        size += len(str(vars(row)))
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            check_room(size)
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _adopt(row: models.Model, media_ids: dict[int, int]) -> None:
    """Change what cannot stay as it was in the first installation."""
    if isinstance(row, Study):
        row.complete, row.slug = False, row.key
        row.status = Study.Status.PAUSED if row.is_collecting else row.status
    elif isinstance(row, Content):
        row.media_ids = [media_ids[each] for each in row.media_ids]
    elif isinstance(row, Payment) and row.status in Payment.UNSETTLED:
        # The first installation may yet send it, so this one never does.
        row.status, row.note = Payment.Status.SENDING, "It was not settled when the study was packed."
    elif isinstance(row, Version) and row.status == Version.Status.BUILDING:  # its job stayed behind
        row.status, row.error = Version.Status.FAILED, "It was not built when the study was packed."
    elif isinstance(row, Publication):
        row.address, row.name = new_address(), None  # which nobody knows, until the study is whole


@transaction.atomic
def _insert(model: Model, rows: list[models.Model]) -> None:
    stamped = [
        field.attname for field in model._meta.concrete_fields if getattr(field, "auto_now_add", False)
    ]
    stamps = [{name: getattr(row, name) for name in stamped} for row in rows]
    model._base_manager.bulk_create(rows)
    if stamped:  # creating the rows has set these to now
        for row, values in zip(rows, stamps, strict=True):
            vars(row).update(values)
        model._base_manager.bulk_update(rows, stamped)


@transaction.atomic
def _reveal(key: str, name: str, address: Mapping[str, Any] | None, *cleanups: Callable[[], None]) -> Study:
    """Give a copied study its name and make it visible, in one transaction."""
    for call_off in cleanups:
        call_off()
    Study._base_manager.filter(key=key).update(complete=True, name=name, slug=lifecycle.free_slug(name))
    study = Study.objects.get(key=key)
    for field, value in (address or {}).items():
        if value and not Publication.objects.filter(**{field: value}).exists():
            Publication.objects.filter(study=study).update(**{field: value})
    Revision.objects.create(study=study, number=1)
    if owner := accounts.first_account():
        Member.objects.create(study=study, user=owner, role=Role.OWNER)
    if study.media.filter(status=Media.Status.PENDING).exists():
        jobs.enqueue(study, media.JOB)
    return study


def discard(study: None, progress: jobs.Progress, study_key: str) -> None:
    """Delete the rows that an unfinished `unpack` has copied, a few at a time."""
    for unfinished in Study._base_manager.filter(key=study_key, complete=False):
        for model, way in reversed(layout.study_tables().items()):
            rows = model._base_manager.filter(**{way: unfinished.pk})
            while some := list(rows.values_list("pk", flat=True)[:_BATCH_ROWS]):
                model._base_manager.filter(pk__in=some).only("pk").delete()


jobs.register(DISCARD_JOB, discard, queue="imports")
