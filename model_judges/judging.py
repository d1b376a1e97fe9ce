"""Give verdicts on a study's pairs: by the rubric verifier, or by the benchmark's own outcome."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from annotate.models import Judgment, Purpose, Winner
from model_judges import inputs, records
from model_judges.calling import SPENT, client_for
from model_judges.models import AskedPair, Judge
from model_judges.records import Setup, check_can_go_on
from sidewise.errors import InputError
from sidewise.judges.budgets import prices
from sidewise.judges.client import STOPPED, THINKING_TOKENS, answers_to
from sidewise.judges.messages import Halt, ModelError, OverBudget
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
    return Job.objects.filter(study=judge.study_id, kind__in=(JOB, OUTCOME_JOB), arguments__judge_id=judge.pk)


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


OUTCOME_JOB = "outcome judging"
OUTCOME_NAME = "outcome"
CHUNK = 500


def decidable_pairs(study: Study) -> QuerySet[Pair]:
    return records.open_pairs(study).exclude(first__outcome=None).exclude(second__outcome=None)


def start_by_outcome(study: Study, actor: str, queue: str = "") -> Judge:
    if not records.open_pairs(study).exists():
        raise records.no_pairs(study)
    if not decidable_pairs(study).exists():
        raise InputError(
            f"No pair of “{study.name}” has an outcome on both sides. Import the benchmark’s results."
        )
    judge = records.judge_for(study, OUTCOME_NAME, None, kind=Judge.Kind.OUTCOME)
    with study_lock(study.pk):
        study.jobs.filter(kind=OUTCOME_JOB).delete()  # this one decides every pair afresh
        jobs.enqueue(study, OUTCOME_JOB, queue=queue, judge_id=judge.pk)
        audit.record(study, actor, "Made the benchmark’s outcome a judge.")
    return judge


def judge_by_outcome(study: Study, progress: jobs.Progress, judge_id: int) -> None:
    """Every pair is decided afresh, since a later import may have corrected an outcome."""
    judge = study.judges.get(pk=judge_id)
    waiting = list(records.open_pairs(study).values_list("pk", flat=True))
    for start_at in range(0, len(waiting), CHUNK):
        progress("Comparing outcomes", start_at, len(waiting))
        with study_lock(study.pk):
            _decide(judge, waiting[start_at : start_at + CHUNK])
            mark_boards_stale(study.pk)


def _decide(judge: Judge, pair_ids: list[int]) -> None:
    study = judge.study
    judge.asked_pairs.filter(pair__in=pair_ids).delete()
    judge.judgments.filter(
        pair__in=[pair.name_in(study) for pair in study.pairs.filter(pk__in=pair_ids)]
    ).delete()
    decidable = decidable_pairs(study).filter(pk__in=pair_ids)
    pairs = list(decidable.select_related("scenario", "first__system", "second__system"))
    study.pairs.filter(pk__in=[pair.pk for pair in pairs]).update(served=True)
    AskedPair.objects.bulk_create(AskedPair(judge=judge, pair=pair) for pair in pairs)
    Judgment.objects.bulk_create(_verdict(judge, pair) for pair in pairs)


def _verdict(judge: Judge, pair: Pair) -> Judgment:
    a, b = pair.first.outcome or 0, pair.second.outcome or 0
    return Judgment.between(
        judge.study,
        pair,
        pair.first,
        pair.second,
        purpose=Purpose.MODEL,
        annotator_id=judge.annotator_id,
        winner=Winner.A if a > b else Winner.B if b > a else Winner.TIE,
        reason=f"The outcome of A is {a:g}, and that of B {b:g}.",
        created_at=timezone.now(),
    )


jobs.register(OUTCOME_JOB, judge_by_outcome, queue="fits")
