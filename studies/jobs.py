"""Jobs are rows, claimed by conditional update.

A job runs at least once. Its worker renews a lease while it works; if the worker dies, the lease runs
out and another takes over. So every handler must be safe to run twice.

A command that is stopped leaves a server nothing to finish, except for clearing up. See `run_here` and
`cleanup_job`.
"""

from __future__ import annotations

import errno
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from threading import Event, Thread
from typing import Any, NamedTuple

import click
from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from studies.models import Job, Study

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=settings.SIDEWISE_JOB_LEASE_SECONDS)
MAX_ATTEMPTS = 3
# A full disk or a bucket out of reach is not the job's fault, so it waits for as long as that lasts.
OUTAGES = (errno.ENOSPC, errno.EDQUOT, errno.EHOSTUNREACH)
UNFINISHED = (Job.Status.QUEUED, Job.Status.RUNNING)
COMMAND_QUEUE = "command"  # No worker serves it: each job in it is run by the command that added it.
INTERRUPTED = "It was interrupted."

Progress = Callable[[str, int, int], None]  # activity, done, total
Handler = Callable[..., None]  # (study, progress, **arguments)


class JobType(NamedTuple):
    handler: Handler
    queue: str
    on_cancel: Handler | None  # (study, cause, **arguments), when a command's job will never finish


class JobFailed(click.ClickException):
    """Work that a command waited for was not done."""


_kinds: dict[str, JobType] = {}
_periodic: list[Callable[[], None]] = []


def register(kind: str, handler: Handler, *, queue: str, on_cancel: Handler | None = None) -> None:
    """Name the function that runs jobs of this kind, and their queue."""
    _kinds[kind] = JobType(handler, queue, on_cancel)


def periodic(check: Callable[[], None]) -> Callable[[], None]:
    """Register a cheap check that runs every second or two."""
    _periodic.append(check)
    return check


@cache
def load_all() -> None:
    """Import the modules that register jobs, which `sidewise_site.tasks` lists."""
    autodiscover_modules("tasks")


def _job_type(kind: str) -> JobType:
    if kind not in _kinds:
        load_all()
    return _kinds[kind]


def queues() -> set[str]:
    load_all()
    return {kind.queue for kind in _kinds.values()}


def no_progress(activity: str, done: int, total: int) -> None:
    """A progress callback that does nothing."""


def enqueue(study: Study | None, kind: str, *, queue: str = "", **arguments: Any) -> Job:
    """Add a job, unless the same one is already waiting."""
    job = {"study": study, "kind": kind, "queue": queue or _job_type(kind).queue, "arguments": arguments}
    return Job.objects.filter(**job, status=Job.Status.QUEUED).first() or Job.objects.create(**job)


def due() -> QuerySet[Job]:
    """The jobs that a worker may take now."""
    return _claimable().exclude(queue=COMMAND_QUEUE)


def _claimable() -> QuerySet[Job]:
    return Job.objects.filter(status__in=UNFINISHED, due_at__lte=timezone.now()).order_by("due_at")


def run_periodic() -> None:
    load_all()
    for check in _periodic:
        try:
            check()
        except OSError as error:  # trouble with files must not hold back the refits
            logger.warning("%s failed, and will be tried again: %s", check.__name__, error)


def run(job_id: int, watcher: Progress = no_progress) -> None:
    """Run a job if it is due and nobody else claims it first."""
    _attempt(due().filter(pk=job_id), watcher)


def _attempt(wanted: QuerySet[Job], watcher: Progress) -> None:
    """Run a claimed job once, and record how it ended."""
    job = wanted.select_related("study").first()
    if job is None:
        return
    unclaimed = wanted.filter(attempts=job.attempts)
    if job.status == Job.Status.RUNNING and job.attempts >= MAX_ATTEMPTS and job.study:
        _finish(unclaimed, Job.Status.FAILED, "Its worker stopped, perhaps for want of memory.")
        return
    attempt = job.attempts + 1
    if not unclaimed.update(status=Job.Status.RUNNING, attempts=attempt, due_at=timezone.now() + LEASE):
        return
    ours = Job.objects.filter(pk=job.pk, attempts=attempt)  # matches nothing once another worker takes over
    fields = {"job": job.pk, "kind": job.kind, "queue": job.queue, "attempt": attempt}
    started = time.monotonic()
    try:
        with _renewing(ours):
            _job_type(job.kind).handler(job.study, _recorder(ours, watcher), **job.arguments)
    except KeyboardInterrupt:
        ours.update(status=Job.Status.QUEUED, due_at=timezone.now())  # so nobody waits for the lease
        raise
    except Exception as error:
        cause, is_bug = f"{type(error).__name__}: {error}", not isinstance(error, OSError)
        logger.error(
            "Job %s (%s) failed: %s",
            job.pk,
            job.kind,
            cause,
            exc_info=is_bug,
            extra={"fields": fields},
        )
        # A job without a study is on no page from which someone could retry it.
        if attempt >= MAX_ATTEMPTS and job.study and getattr(error, "errno", None) not in OUTAGES:
            _finish(ours, Job.Status.FAILED, cause)
        else:
            retry_at = timezone.now() + LEASE * min(attempt / 9, 1)
            ours.update(status=Job.Status.QUEUED, last_error=cause, due_at=retry_at, announced_at=None)
    else:
        _finish(ours, Job.Status.DONE, "")
        fields["ms"] = round(1000 * (time.monotonic() - started))
        logger.info("Job %s (%s) is done", job.pk, job.kind, extra={"fields": fields})


def run_here(job: Job, watcher: Progress = no_progress) -> None:
    """Run a job to its end for a command, or wait for the worker that has it.

    Raises JobFailed. A job in COMMAND_QUEUE ends with its command. It is cancelled here if it fails or is
    interrupted, and by `cancel_abandoned` if the command is killed.
    """
    row = Job.objects.filter(pk=job.pk)
    try:
        while state := row.exclude(status=Job.Status.DONE).first():
            if state.status == Job.Status.FAILED:
                raise JobFailed(f"The job “{job.kind}” failed. {state.last_error}")
            _attempt(_claimable().filter(pk=job.pk), watcher)
            if waiting := row.filter(status__in=UNFINISHED).first():
                if waiting.status == Job.Status.QUEUED and waiting.attempts >= MAX_ATTEMPTS:
                    raise JobFailed(f"The job “{job.kind}” cannot go on for now. {waiting.last_error}")
                watcher(waiting.activity or job.kind, waiting.done, waiting.total)
                time.sleep(0.3)
    except BaseException as error:
        _cancel(row, str(error) or INTERRUPTED)
        raise


@periodic
def cancel_abandoned() -> None:
    """Cancel the jobs of commands that were killed."""
    abandoned = Job.objects.filter(queue=COMMAND_QUEUE, status__in=UNFINISHED)
    _cancel(abandoned.filter(due_at__lt=timezone.now() - LEASE), INTERRUPTED)


def _cancel(jobs: QuerySet[Job], cause: str) -> None:
    jobs = jobs.filter(queue=COMMAND_QUEUE).exclude(status=Job.Status.DONE)
    for job in list(jobs):
        with transaction.atomic():
            deleted, _ = jobs.filter(pk=job.pk).delete()
            if deleted and (on_cancel := _job_type(job.kind).on_cancel):
                on_cancel(job.study, cause, **job.arguments)


@contextmanager
def cleanup_job(study: Study | None, kind: str, **arguments: Any) -> Iterator[Callable[[], None]]:
    """Have a job clear up after the block, even if this process is killed, unless the block calls it off.

    The block is given a function that calls the job off. Call it in the transaction that makes the work
    permanent: it raises JobFailed if a worker took this process for dead, and has begun to clear up.
    """
    job = Job.objects.create(
        study=study,
        kind=kind,
        queue=_job_type(kind).queue,
        arguments=arguments,
        status=Job.Status.RUNNING,
        due_at=timezone.now() + LEASE,
    )
    unstarted = Job.objects.filter(pk=job.pk, attempts=0)

    def call_off() -> None:
        if not unstarted.delete()[0]:
            raise JobFailed("This was held up for so long that its work was cleared away. Run it again.")

    try:
        with _renewing(unstarted):
            yield call_off
    finally:
        unstarted.update(status=Job.Status.QUEUED, due_at=timezone.now())
        run_cleanups(kind)


def run_cleanups(kind: str) -> None:
    """Run the due jobs of this kind, and those without a study, since there may be no server to do it."""
    tried: set[int] = set()
    while job := due().filter(Q(kind=kind) | Q(study=None)).exclude(pk__in=tried).only("pk").first():
        tried.add(job.pk)
        run(job.pk)


def retry_failed(study: Study) -> None:
    study.jobs.filter(status=Job.Status.FAILED).update(
        status=Job.Status.QUEUED, attempts=0, due_at=timezone.now(), announced_at=None, finished_at=None
    )


def _finish(job: QuerySet[Job], status: str, error: str) -> None:
    job.update(status=status, last_error=error, finished_at=timezone.now())


def _recorder(job: QuerySet[Job], watcher: Progress) -> Progress:
    """A progress callback that writes to the job's row."""
    last_written = 0.0

    def record(activity: str, done: int, total: int) -> None:
        nonlocal last_written
        watcher(activity, done, total)
        if time.monotonic() - last_written > 0.5:
            job.update(activity=activity, done=done, total=total)
            last_written = time.monotonic()

    return record


@contextmanager
def _renewing(job: QuerySet[Job]) -> Iterator[None]:
    """Keep a job's lease alive while the block runs."""
    finished = Event()

    def renew() -> None:
        while not finished.wait(LEASE.total_seconds() / 4):
            try:
                job.update(due_at=timezone.now() + LEASE)
            except Error as error:
                logger.warning("A job's lease could not be renewed: %s", error)
            finally:
                connection.close()

    thread = Thread(target=renew, daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
