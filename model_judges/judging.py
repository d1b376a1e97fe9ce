"""The rubric verifier as a job. Each pair is committed as it finishes, so a second run only does the rest."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet

from model_judges import inputs, outcomes, records
from model_judges.models import Judge
from model_judges.setups import Setup, check_can_go_on
from model_judges.spending import SPENT, client_for
from sidewise.errors import InputError
from sidewise.judges.client import STOPPED, Halt, ModelError, OverBudget
from sidewise.judges.client.calls import THINKING_TOKENS
from sidewise.judges.client.prices import prices
from sidewise.judges.parallel import answers_to
from sidewise.judges.rubric import Verdict, room_for_each, verifier_from
from sidewise.wording import count_of
from studies import audit, jobs
from studies.locking import mark_boards_stale, study_lock
from studies.models import Job, Pair, Study

JOB = "model judging"
QUEUE = "models"


def start(setup: Setup, **run: Any) -> Judge:
    """See `go_on` for the options."""
    _check_can_run(setup.study)
    return go_on(setup.judge(), **run)


def go_on(judge: Judge, *, actor: str, budget: int | None = None, queue: str = QUEUE, **limits: Any) -> Judge:
    """Queue a run that may spend `budget` more tokens.

    Of the client's `limits`, those not given stay, and None means the default.
    """
    study = judge.study
    _check_can_run(study)
    check_can_go_on(judge)
    limits = {name: value for name, value in (judge.limits | limits).items() if value is not None}
    with study_lock(study.pk):
        Judge.objects.filter(pk=judge.pk).update(
            token_ceiling=None if budget is None else SPENT + budget,
            limits=limits,
            stop_requested=False,
            stopped_because="",
            ran_out=False,
        )
        jobs_of(judge).exclude(status__in=jobs.UNFINISHED).delete()
        job = jobs_of(judge).first() or jobs.enqueue(study, JOB, queue=queue, judge_id=judge.pk)
        Job.objects.filter(pk=job.pk).update(arguments={"judge_id": judge.pk, **limits}, queue=queue)
        allowed = "no limit on tokens" if budget is None else f"a budget of {budget:,} tokens"
        audit.record(
            study, actor, f"Had {judge.model} at the endpoint {judge.endpoint} judge, with {allowed}."
        )
    return judge


def _check_can_run(study: Study) -> None:
    prices()
    if not records.open_pairs(study).exists():
        raise records.no_pairs(study)


def stop(judge: Judge) -> None:
    Judge.objects.filter(pk=judge.pk).update(stop_requested=True)


def choose_to_assist(judge: Judge, assists: bool, actor: str) -> None:
    """Put a judge's verdicts into the assisted board and later publications, or take them out."""
    with study_lock(judge.study_id):
        if Judge.objects.filter(pk=judge.pk, assists=not assists).update(assists=assists):
            change = "now assists" if assists else "no longer assists"
            audit.record(judge.study, actor, f"The judge {judge.model} {change} the leaderboards.")
            mark_boards_stale(judge.study_id)


def remove(judge: Judge, actor: str) -> str:
    """Delete a judge and its verdicts, and say what was done. A publication keeps what it took."""
    study = judge.study
    with study_lock(study.pk):
        if jobs_of(judge).filter(status=Job.Status.RUNNING).exists():
            raise InputError(f"{judge.model} is still judging. Stop it first.")
        news = f"Removed the judge {judge.model}, with {count_of(judge.judgments.count(), 'verdict')}."
        jobs_of(judge).delete()
        # Its files go too, or importing one again would add nothing.
        study.batches.filter(pk__in=list(judge.judgments.values_list("batch", flat=True).distinct())).delete()
        judge.annotator.judgments.all().delete()
        judge.annotator.delete()
        spent = judge.input_tokens + judge.output_tokens
        audit.record(study, actor, news + f" It had used {spent:,} tokens." * bool(spent))
        mark_boards_stale(study.pk)
    return news


def runs_ahead(job: Job | None) -> int:
    """How many runs of models, in any study, a job is waiting behind."""
    if job is None or (job.queue, job.status) != (QUEUE, Job.Status.QUEUED):
        return 0
    earlier = Q(status=Job.Status.RUNNING) | Q(status=Job.Status.QUEUED, due_at__lt=job.due_at)
    return Job.objects.filter(earlier, queue=QUEUE).count()


def _give_up(study: Study, cause: str, judge_id: int, **limits: Any) -> None:
    """A worker that had the job before the command did stops spending too."""
    Judge.objects.filter(pk=judge_id).update(stop_requested=True, stopped_because=cause)


def jobs_of(judge: Judge) -> QuerySet[Job]:
    return Job.objects.filter(
        study=judge.study_id, kind__in=(JOB, outcomes.JOB), arguments__judge_id=judge.pk
    )


def run(study: Study, progress: jobs.Progress, judge_id: int, **limits: Any) -> None:
    judge = study.judges.get(pk=judge_id)
    try:
        _judge_the_rest(judge, progress, limits)
    except (Halt, InputError) as error:
        Judge.objects.filter(pk=judge.pk, stopped_because="").update(
            stopped_because=str(error), ran_out=isinstance(error, OverBudget)
        )


def _judge_the_rest(judge: Judge, progress: jobs.Progress, limits: dict[str, Any]) -> None:
    # Pairs that failed before go last, or a small budget would be spent on the same ones each time.
    failed = set(judge.asked_pairs.exclude(failure="").values_list("pair", flat=True))
    waiting = sorted(records.unjudged_pairs(judge).values_list("pk", flat=True), key=failed.__contains__)
    if not waiting:
        return
    study = judge.study
    if judge.context:  # which the answer has to fit into as well
        limits = {"max_tokens": min(judge.context // 4, THINKING_TOKENS)} | limits
    client = client_for(judge, effort=judge.effort, **limits)
    verifier = verifier_from(client, judge.criteria)

    def pairs() -> Iterator[Pair]:
        for pair_id in waiting:
            if Judge.objects.filter(pk=judge.pk, stop_requested=True).exists():
                Judge.objects.filter(pk=judge.pk).update(stopped_because=STOPPED)
                return
            if pair := records.freeze_pair(study, pair_id):
                yield pair

    def hear(pair: Pair) -> tuple[tuple[Verdict, Verdict], str]:
        try:
            situation = inputs.briefing_of(study, pair.scenario)
            room = judge.context and room_for_each(verifier, situation, judge.context - client.max_tokens)
            sides = [
                inputs.parts_of(study, pair.scenario, each, judge.screenshots, room)
                for each in (pair.first, pair.second)
            ]
            left_out = "; ".join(sorted({side.left_out for side in sides} - {""}))
            return verifier.judge(situation, *(side.parts for side in sides)), left_out
        except InputError as error:
            raise ModelError(str(error)) from error
        finally:
            connection.close()  # this thread's own

    failures: list[str] = []
    done = 0
    for done, (pair, verdicts) in enumerate(answers_to(pairs(), hear, client.concurrency), start=1):
        if isinstance(verdicts, ModelError):
            failures.append(str(verdicts))
            records.store_failure(judge, pair, failures[-1])
        else:
            records.store_verdicts(judge, pair, *verdicts)
        progress(f"{judge.model} is judging", done, len(waiting))
    if failures and len(failures) == done:
        raise Halt(f"{Counter(failures).most_common(1)[0][0]} Every pair of this run failed.")


jobs.register(JOB, run, queue=QUEUE, on_cancel=_give_up)
