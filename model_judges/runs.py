"""Writing drafts and running the guard, as jobs. One that runs twice keeps its budget and answers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from model_judges import drafting, guarding
from model_judges.calling import client_for
from model_judges.drafting import topics_asked
from model_judges.judging import QUEUE
from model_judges.models import ModelRun
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.judges.client import Client
from sidewise.judges.guard import Guard
from sidewise.judges.guard.checking import self_check_warnings
from sidewise.judges.messages import ModelError
from sidewise.wording import count_of
from studies import audit, jobs
from studies.locking import study_lock
from studies.models import Job, Study

JOB = "model run"

Outcome = tuple[str, str, list[str]]  # what was done, an error, and warnings


def start(
    study: Study, kind: str, actor: str, *, model: str, endpoint: str, budget: int, **options: Any
) -> ModelRun:
    """Or give the same run, if a second click or tab finds it still under way."""
    asked = {"kind": kind, "model": model, "endpoint": endpoint, "token_ceiling": budget, "options": options}
    with study_lock(study.pk):
        for alike in study.model_runs.filter(**asked, stop_requested=False):
            if alike.outcome is None and jobs_of(alike).filter(status__in=jobs.UNFINISHED).exists():
                return alike
        started = study.model_runs.create(**asked)
        jobs.enqueue(study, JOB, run_id=started.pk)
        what = started.get_kind_display().lower()
        audit.record(
            study, actor, f"Started {what} with {model} at {endpoint}, and a budget of {budget:,} tokens."
        )
    return started


def jobs_of(run: ModelRun) -> QuerySet[Job]:
    return Job.objects.filter(study=run.study_id, kind=JOB, arguments={"run_id": run.pk})


def perform(study: Study, progress: jobs.Progress, run_id: int) -> None:
    run = study.model_runs.get(pk=run_id)
    if run.outcome is not None:
        return
    try:
        client = client_for(
            run,
            effort=run.options["effort"],
            is_cached=not run.options.get("no_cache"),
            max_tokens=run.options["max_tokens"],
        )
        done, error, warnings = _WORK[run.kind](run, client, progress)
    except (InputError, ModelError) as stop:
        done, error, warnings = "", str(stop), []
    run.outcome = {"done": done, "error": storable(error), "warnings": [storable(each) for each in warnings]}
    run.save(update_fields=["outcome", "predictions"])


def _generate(run: ModelRun, client: Client, progress: jobs.Progress) -> Outcome:
    drafting.check_draft(run.study)
    sizes = {name: run.options[name] for name in ("scenarios", "plans", "step_limit")}
    draft = drafting.generate(run.study, client, topics_asked(run.options), **sizes, progress=progress)
    written = draft.to_dict()
    done = f"Wrote {count_of(written['plans'], 'plan')} for {count_of(written['scenarios'], 'scenario')}."
    return done, str(draft.stopped or draft.error), draft.warnings


def _guard(run: ModelRun, client: Client, progress: jobs.Progress) -> Outcome:
    guard, screenshots = Guard(client, mode=run.options["mode"]), run.options["screenshots"]
    unfit = self_check_warnings(guard)
    rows = guarding.predict(
        run.study, guard, screenshots=screenshots, workers=client.concurrency, progress=progress
    )
    run.predictions = [
        {key: storable(cell) if isinstance(cell, str) else cell for key, cell in row.items()} for row in rows
    ]
    error, warnings = guarding.troubles(run.predictions)
    return f"Checked {count_of(len(run.predictions), 'action')}.", error, unfit + warnings


_WORK: dict[str, Callable[[ModelRun, Client, jobs.Progress], Outcome]] = {
    ModelRun.Kind.GENERATE: _generate,
    ModelRun.Kind.GUARD: _guard,
}

jobs.register(JOB, perform, queue=QUEUE)
