"""The threads that keep jobs moving inside `sidewise serve`, and the loop of `sidewise scheduler`."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from functools import partial
from threading import Thread

from django.conf import settings
from django.db import close_old_connections
from django.urls import set_script_prefix

from sidewise_site.celery import app
from studies import jobs, tasks

logger = logging.getLogger(__name__)


def start() -> None:
    """Start the threads that keep jobs moving.

    With Redis, wake the Celery workers. Without it, run the same tasks here, a thread to a queue.
    """
    app.finalize()
    if settings.REDIS_URL:
        _repeat(tasks.tick, seconds=1)
        return
    _repeat(jobs.run_periodic, seconds=1)
    for queue in jobs.queues():
        _repeat(partial(_run_due, queue), seconds=0.3)


def _run_due(queue: str) -> None:
    for job_id in list(jobs.due().filter(queue=queue).values_list("pk", flat=True)):
        tasks.run_job.apply(args=[job_id])


def schedule(after_tick: Callable[[], object]) -> None:
    """Look for due jobs every second.

    Celery's beat is not used, since its messages would wait behind a long video.
    """

    def tick() -> None:
        tasks.tick()
        after_tick()

    app.finalize()
    _loop(tick, seconds=1)


def _repeat(work: Callable[[], object], *, seconds: float) -> None:
    Thread(target=_loop, args=(work, seconds), daemon=True).start()


def _loop(work: Callable[[], object], seconds: float) -> None:
    set_script_prefix(settings.SIDEWISE_PATH)  # each thread has its own, for the links that it makes
    while True:
        try:
            close_old_connections()
            work()
        except Exception:
            logger.exception("Background work failed, and will be tried again")
            time.sleep(2)
        time.sleep(seconds)
