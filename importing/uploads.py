"""Imports from the browser: keep the files, preview them in a job, and import them when confirmed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.utils import timezone

from importing.models import Import
from importing.run import ImportFiles, run_import
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.formats.reading import MappingProposal
from sidewise.formats.records import ReadOptions
from studies import jobs, media
from studies.models import Job, Study, new_token
from studies.storage import delete_upload, store

JOB = "import"
KEEP_UNCONFIRMED = timedelta(days=2)

Status = Import.Status
UNDECIDED = (Status.READING, Status.PREVIEW, Status.FAILED)


def receive(
    study: Study,
    files: Sequence[UploadedFile],
    options: ReadOptions,
    actor: str = "",
    *,
    confirmed: bool = False,
) -> Import:
    """Store uploaded files, and queue their preview or, if `confirmed`, their import."""
    if not files:
        raise InputError("Choose at least one file.")
    if sum(file.size or 0 for file in files) > (most := settings.SIDEWISE_MAX_UPLOAD_MB) * 2**20:
        raise InputError(f"An upload may hold {most:,} MB. Split it, or run `sidewise import` on the server.")
    record = Import(study=study, upload_key=new_token(), names=[], actor=actor)
    with media.removed_unless_kept(upload_keys=[record.upload_key]) as keep:
        try:
            for file in files:
                record.names.append(_free_name(file.name or "upload", record.names))
                store("uploads").save(f"{record.upload_key}/{record.names[-1]}", file)
        except OSError as error:
            raise InputError(f"The upload could not be stored: {error.strerror}.") from error
        with transaction.atomic():
            keep()
            preview(record, options, confirmed=confirmed)
    return record


def _free_name(given: str, taken: Sequence[str]) -> str:
    name = Path(storable(given)).name
    while name.casefold() in map(str.casefold, taken):
        name = f"{Path(given).stem}_{new_token()[:7]}{Path(given).suffix}"
    return name


@transaction.atomic
def preview(record: Import, options: ReadOptions, *, confirmed: bool = False) -> None:
    if record.pk and not Import.objects.filter(pk=record.pk, status__in=UNDECIDED).update(
        status=Status.READING
    ):
        return  # it was confirmed or discarded in another tab
    record.status = Status.IMPORTING if confirmed else Status.READING
    record.options, record.error, record.report = asdict(options), "", {}
    record.save()
    jobs.enqueue(record.study, JOB, import_id=record.pk)


@transaction.atomic
def confirm(record: Import) -> None:
    if Import.objects.filter(pk=record.pk, status=Status.PREVIEW).update(status=Status.IMPORTING):
        jobs.enqueue(record.study, JOB, import_id=record.pk)


def cancel(record: Import) -> None:
    with transaction.atomic():
        deleted, _ = Import.objects.filter(pk=record.pk, status__in=[Status.PREVIEW, Status.FAILED]).delete()
        if deleted:
            media.remove_later(upload_keys=[record.upload_key])
    media.remove_now()


def job_of(record: Import) -> Job | None:
    return record.study.jobs.filter(kind=JOB, arguments={"import_id": record.pk}).order_by("pk").last()


def process(study: Study, progress: jobs.Progress, import_id: int) -> None:
    record = study.imports.filter(pk=import_id).first()
    if record is None or not record.is_working:
        return
    values = record.options["winner_values"]
    options = ReadOptions(**{**record.options, "winner_values": values and tuple(values)})
    # The user may edit the options while the files are read, and then a later job reads them again.
    unchanged = Import.objects.filter(pk=record.pk, status=record.status, options=record.options)
    dry_run = record.status == Status.READING
    try:
        with _source(record, options) as source:
            _, report = run_import(study, source, dry_run=dry_run, record=record, progress=progress)
    except MappingProposal as proposal:
        guess = "The mapping here is a guess. Check it against the run below, then choose “Read again”."
        unchanged.update(
            status=Status.FAILED,
            error=storable(f"{proposal.problem}\n\n{guess}"),
            options=record.options | {"mapping": proposal.mapping},
            report={"example": proposal.example, "mapping": proposal.mapping},
        )
    except InputError as error:
        unchanged.update(status=Status.FAILED, error=storable(str(error)))
    else:
        if dry_run:
            unchanged.update(status=Status.PREVIEW, report=report.to_dict())
        else:
            _remove_files(record)


@contextmanager
def _source(record: Import, options: ReadOptions) -> Iterator[ImportFiles]:
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(store("uploads").on_disk(record.upload_key, record.names))
        except FileNotFoundError as error:
            raise InputError("The uploaded files are no longer here. Upload them again.") from error
        # Several files are read as a folder, so that a table finds the media that came with it.
        yield ImportFiles(
            [folder / record.names[0] if len(record.names) == 1 else folder], options, root=folder
        )


def forget_unconfirmed() -> None:
    """Delete old uploads that were never confirmed, since they may hold a runner's keys."""
    for record in Import.objects.exclude(upload_key="").filter(
        created_at__lt=timezone.now() - KEEP_UNCONFIRMED
    ):
        if (job := job_of(record)) and job.status in jobs.UNFINISHED:
            continue
        _remove_files(record)
        Import.objects.filter(pk=record.pk).exclude(status__in=Import.FINISHED).delete()


def _remove_files(record: Import) -> None:
    if record.upload_key:
        delete_upload(record.upload_key)
    Import.objects.filter(pk=record.pk).update(upload_key="")


jobs.register(JOB, process, queue="imports")
jobs.periodic(forget_unconfirmed)
