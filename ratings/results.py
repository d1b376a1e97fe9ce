"""Keep stored results up with the judgments. A page only asks for one; a job computes it."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import pandas as pd
from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from annotate import crowding
from ratings import looks
from ratings.kinds import results_of
from ratings.models import Result, StoredBoard, this_release
from sidewise.stats.boards.pools import Memory
from studies import jobs
from studies.locking import current_revision
from studies.models import Job, Study

JOB = "refit"
BOARDS = "boards"
RESAMPLES = "resamples"  # no answer to a question: the bootstraps of the latest boards, which never go stale
WATCHED_FOR = timedelta(seconds=90)
KEEP_UNWATCHED = timedelta(days=1)
RETRY_FAILED_AFTER = timedelta(minutes=5)
REST_FACTOR = 4
UNWATCHED_REST = timedelta(seconds=30)  # with nobody looking, the annotators get the time


KIND = "agreement"


class Computed(NamedTuple):
    value: dict[str, Any]
    leaderboards: Sequence[StoredBoard] = ()
    rows: bytes = b""


_kinds: dict[str, Callable[[Result], Computed]] = {
    BOARDS: lambda result: results_of(result.study).summarise(result)
}


def register(kind: str, compute: Callable[[Result], Computed]) -> None:
    _kinds[kind] = compute


def ask(study: Study, kind: str, **options: Any) -> Result:
    """Return a stored result, which may be empty as yet. It is kept fresh while someone keeps asking."""
    options = {
        name: value for name, value in options.items() if value is not False and value not in (None, "", [])
    }
    key = hashlib.sha256(json.dumps(options, sort_keys=True).encode()).hexdigest()[:32] if options else ""
    question: dict[str, Any] = {"study": study, "kind": kind, "key": key, "defaults": {"options": options}}
    result, _ = Result.objects.get_or_create(**question)
    if result.release != this_release():  # an upgrade may correct a result, or change its shape
        result.delete()
        result, _ = Result.objects.get_or_create(**question)
    if result.asked_at < timezone.now() - WATCHED_FOR / 2:
        Result.objects.filter(pk=result.pk).update(asked_at=timezone.now())
    return result


def fresh(study: Study, kind: str, **options: Any) -> Result:
    """Compute a result now if it is stale, and return it. For commands and jobs, which can wait."""
    result = ask(study, kind, **options)
    refresh(study, jobs.no_progress, result.pk)
    result.refresh_from_db()
    return result


def remembered(study: Study) -> Memory:
    """The bootstraps of a study's latest boards, which a fit of the same judgments can reuse."""
    stored = study.results.filter(kind=RESAMPLES, release=this_release())
    return Memory(stored.values_list("value", flat=True).first() or {})


def remember(study: Study, memory: Memory) -> None:
    if memory.used.keys() != memory.earlier.keys():
        Result.objects.filter(pk=ask(study, RESAMPLES).pk).update(value=memory.used)


def is_stale(result: Result) -> bool:
    return result.revision < current_revision(result.study_id)


def refresh(study: Study, progress: jobs.Progress, result_id: int) -> None:
    """Compute a stored result again if it is stale.

    It first takes the looks that are due, which can pause the study and its recruiting.
    """
    if study.results.filter(pk=result_id, revision__lt=current_revision(study.pk)).exists():
        looks.take_due(study)
    revision = current_revision(study.pk)  # read first: what arrives during the fit leaves it stale
    outdated = study.results.filter(pk=result_id, revision__lt=revision)
    if (result := outdated.first()) is None:
        return
    started = time.monotonic()
    if result.kind not in _kinds:
        jobs.load_all()
    computed = _kinds[result.kind](result)
    rest = timedelta(seconds=min(REST_FACTOR * (time.monotonic() - started), 120))
    now = timezone.now()
    with transaction.atomic():
        # Conditional, so that a slow fit never replaces a newer one.
        if outdated.update(
            value=computed.value,
            rows=computed.rows,
            revision=revision,
            computed_at=now,
            rests_until=now + rest,
        ):
            result.leaderboards.all().delete()
            # A statement copies its values several times over, and a board can take megabytes.
            StoredBoard.objects.bulk_create(computed.leaderboards, batch_size=1)
            _jobs_of(result).filter(status=Job.Status.FAILED).delete()


def enqueue_stale() -> None:
    """Queue a refit for each stale result that someone is watching, and for each study's main boards."""
    now = timezone.now()
    standard = Q(kind=BOARDS, key="")
    unfitted = Study.objects.filter(revision__number__gt=0).exclude(
        pk__in=Result.objects.filter(standard).values("study")
    )
    for study in unfitted:
        long_ago = dict.fromkeys(("asked_at", "rests_until"), now - WATCHED_FOR)
        Result.objects.get_or_create(study=study, kind=BOARDS, key="", defaults=long_ago)
    stale = Result.objects.filter(
        Q(asked_at__gt=now - WATCHED_FOR, rests_until__lte=now)
        | (standard & Q(rests_until__lte=now - UNWATCHED_REST))
        | (standard & Q(rests_until__lte=now, study__pause_at_looks=True)),
        revision__lt=F("study__revision__number"),
    ).exclude(kind=RESAMPLES)
    blocking = Q(status__in=jobs.UNFINISHED) | Q(
        status=Job.Status.FAILED, finished_at__gt=now - RETRY_FAILED_AFTER
    )
    for result in stale.select_related("study").defer("value", "rows"):
        if not _jobs_of(result).filter(blocking).exists():
            _jobs_of(result).delete()
            jobs.enqueue(result.study, JOB, result_id=result.pk)


def forget_unwatched() -> None:
    old = Result.objects.exclude(key="").filter(asked_at__lt=timezone.now() - KEEP_UNWATCHED)
    if old.exists():
        old.delete()


def failure_of(result: Result) -> str:
    failed = _jobs_of(result).filter(status=Job.Status.FAILED).first()
    return failed.last_error if failed else ""


def _jobs_of(result: Result) -> Any:
    return Job.objects.filter(study=result.study_id, kind=JOB, arguments={"result_id": result.pk})


jobs.register(JOB, refresh, queue="fits")
jobs.periodic(enqueue_stale)
jobs.periodic(forget_unwatched)


def monitor(result: Result) -> Computed:
    """Work out a study's agreement, and the flags on its annotators."""
    study, part = result.study, results_of(result.study)
    marks = pd.DataFrame(list(part.check_marks(study)), columns=["annotator", "kind", "passed"])
    excluded = set(study.annotators.exclude(excluded_at=None).values_list("pseudonym", flat=True))
    found, shared = part.quality(study, marks[~marks["annotator"].isin(excluded)]), crowding.flags(study)
    for record in found["quality"]:
        if flag := shared.get(record["annotator"]):
            record["flags"] = [*record["flags"], flag]
    return Computed(found)


register(KIND, monitor)
