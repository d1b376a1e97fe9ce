"""Start, perform and stop a `ModelRun`, which is how a model judges, writes or guards as a job.

A job that runs twice keeps its budget, and its answers are cached.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.db.models import Q

from model_judges import drafting, guarding, judging, records
from model_judges.calling import Ending, StoredBudget, make_client
from model_judges.models import RUN_JOB, Judge, ModelRun
from sidewise.errors import InputError
from sidewise.judges.client import THINKING_TOKENS, Client
from sidewise.judges.messages import ModelError
from studies import audit, jobs
from studies.locking import study_lock
from studies.models import Job, Study

QUEUE = "models"
_WORK: dict[str, Callable[[ModelRun, Client, jobs.Progress], Ending]] = {
    ModelRun.Kind.JUDGE: judging.perform,
    ModelRun.Kind.GENERATE: drafting.perform,
    ModelRun.Kind.GUARD: guarding.perform,
}


def start(
    study: Study,
    kind: str,
    actor: str,
    *,
    model: str,
    endpoint: str,
    budget: int | None = None,
    judge: Judge | None = None,
    queue: str = QUEUE,
    **options: Any,
) -> ModelRun:
    """Queue a run that may spend `budget` tokens. A second click or tab gets the run that is under way."""
    asked = {"kind": kind, "judge": judge, "model": model, "endpoint": endpoint, "token_ceiling": budget}
    with study_lock(study.pk):
        for alike in study.model_runs.filter(**asked, options=options, stop_requested=False):
            job = None if alike.outcome else alike.job
            if job and job.status in jobs.UNFINISHED and job.queue == queue == QUEUE:
                return alike
        if judge:  # two runs of one judge would pay for the same pairs
            judge.runs.update(stop_requested=True)
        started = study.model_runs.create(**asked, options=options)
        jobs.enqueue(study, RUN_JOB, queue=queue, run_id=started.pk)
        allowed = "no limit on tokens" if budget is None else f"a budget of {budget:,} tokens"
        what = started.get_kind_display().lower()
        audit.record(study, actor, f"Started {what} with {model} at {endpoint}, and {allowed}.")
    return started


def start_judging(judge: Judge, actor: str, **options: Any) -> ModelRun:
    """Queue a run of a rubric verifier on the pairs that it has not judged. The options are `start`'s."""
    records.check_can_go_on(judge)
    options |= {"model": judge.model, "endpoint": judge.endpoint, "effort": judge.effort}
    return start(judge.study, ModelRun.Kind.JUDGE, actor, judge=judge, **options)


def runs_ahead(job: Job | None) -> int:
    """How many runs of models, in any study, a job is waiting behind."""
    if job is None or (job.queue, job.status) != (QUEUE, Job.Status.QUEUED):
        return 0
    earlier = Q(status=Job.Status.RUNNING) | Q(status=Job.Status.QUEUED, due_at__lt=job.due_at)
    return Job.objects.filter(earlier, queue=QUEUE).count()


def perform(study: Study, progress: jobs.Progress, run_id: int) -> None:
    """Do a run's work, and store how it ended."""
    run = study.model_runs.filter(pk=run_id, outcome__isnull=True).first()
    if run is None:  # it has ended already, or its judge was removed
        return
    options = run.options
    if run.judge and run.judge.context and not options.get("max_tokens"):
        options = options | {"max_tokens": min(run.judge.context // 4, THINKING_TOKENS)}  # it has to fit too
    try:
        client = make_client(StoredBudget(run), run.model, run.endpoint, **options)
        ending = _WORK[run.kind](run, client, progress)
    except (InputError, ModelError) as error:
        ending = Ending().stop(error)
    study.model_runs.filter(pk=run_id).update(outcome=ending.to_dict(), predictions=run.predictions)


def _cancel(study: Study, cause: str, run_id: int) -> None:
    """End the run of a command that was interrupted."""
    study.model_runs.filter(pk=run_id).update(stop_requested=True, outcome=Ending().stop(cause).to_dict())


jobs.register(RUN_JOB, perform, queue=QUEUE, on_cancel=_cancel)
