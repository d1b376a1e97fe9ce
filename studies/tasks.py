"""The two Celery tasks, and this app's jobs. A message only names a row, so a lost one loses nothing."""

from __future__ import annotations

import logging
from datetime import timedelta

from celery import shared_task
from django.utils import timezone
from kombu.exceptions import OperationalError

from studies import jobs, storage, throttling
from studies.models import Job

logger = logging.getLogger(__name__)

ANNOUNCE_AGAIN_AFTER = jobs.LEASE / 2
KEEP_FINISHED_JOBS = timedelta(days=1)

jobs.periodic(storage.sweep)
jobs.periodic(throttling.forget_expired)


@shared_task
def run_job(job_id: int) -> None:
    jobs.run(job_id)


@shared_task
def tick() -> None:
    """Look for work, and wake a worker for each job that is due."""
    jobs.run_periodic()
    now = timezone.now()
    unannounced = jobs.due().exclude(announced_at__gt=now - ANNOUNCE_AGAIN_AFTER)
    for job_id, queue in list(unannounced.values_list("pk", "queue")):
        Job.objects.filter(pk=job_id).update(announced_at=now)
        try:
            run_job.apply_async([job_id], queue=queue, retry=False)
        except OperationalError as error:
            logger.warning("Redis is not answering, so jobs wait: %s", error)
            return


@jobs.periodic
def forget_old_jobs() -> None:
    old = Job.objects.filter(status=Job.Status.DONE, due_at__lt=timezone.now() - KEEP_FINISHED_JOBS)
    if old.exists():
        old.delete()
