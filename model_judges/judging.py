"""Give verdicts on a study's pairs: by the rubric verifier, or by the benchmark's own outcome."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import Judgment, Purpose, Winner
from model_judges import inputs, records
from model_judges.calling import Ending, brief_connection
from model_judges.models import AskedPair, Judge, ModelRun
from sidewise.errors import InputError
from sidewise.judges.client import STOPPED, Client, answers_to
from sidewise.judges.messages import ModelError
from sidewise.judges.rubric import Verdict, room_for_each, verifier_from
from sidewise.wording import count_of
from studies import audit, jobs
from studies.locking import mark_boards_stale, study_lock
from studies.models import Job, Pair, Study

OUTCOME_JOB = "outcome judging"
OUTCOME_NAME = "outcome"
CHUNK = 500


def perform(run: ModelRun, client: Client, progress: jobs.Progress) -> Ending:
    """Put a judge's remaining pairs to the rubric verifier. Each is committed as it finishes."""
    study, judge = run.study, run.study.judges.get(runs=run)
    # Pairs that failed before go last, or a small budget would be spent on the same ones each time.
    failed = set(judge.asked_pairs.exclude(failure="").values_list("pair", flat=True))
    waiting = sorted(records.unjudged_pairs(judge).values_list("pk", flat=True), key=failed.__contains__)
    verifier, ending = verifier_from(client, judge.criteria), Ending()

    def pairs() -> Iterator[Pair]:
        for pair_id in waiting:
            if client.budget.is_stopped():  # before a pair is frozen, and even if its answers are cached
                ending.stop(STOPPED)
                return
            if pair := records.freeze_pair(study, pair_id):
                yield pair

    @brief_connection()
    def ask(pair: Pair) -> tuple[tuple[Verdict, Verdict], str]:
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

    failures: list[str] = []
    done = 0
    for done, (pair, verdicts) in enumerate(answers_to(pairs(), ask, client.concurrency), start=1):
        if isinstance(verdicts, ModelError):
            failures.append(str(verdicts))
            records.store_failure(judge, pair, failures[-1])
        else:
            records.store_verdicts(judge, pair, *verdicts)
        progress("Judging pairs", done, len(waiting))
    if failures and len(failures) == done:
        ending.stop(f"{Counter(failures).most_common(1)[0][0]} Every pair of this run failed.")
    return ending


def decidable_pairs(study: Study) -> QuerySet[Pair]:
    return records.open_pairs(study).exclude(first__outcome=None).exclude(second__outcome=None)


def start_by_outcome(study: Study, actor: str, queue: str = "") -> Judge:
    """Queue the job that makes the benchmark's outcome a judge: the higher one wins. It calls no model."""
    records.check_has_pairs(study)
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
    """Decide every pair afresh, since a later import may have corrected an outcome."""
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


def job_of(judge: Judge) -> Job | None:
    """The job in which a judge is at work, or has failed."""
    if judge.kind == Judge.Kind.OUTCOME:
        return judge.study.jobs.filter(kind=OUTCOME_JOB).exclude(status=Job.Status.DONE).first()
    return run.job if (run := judge.latest_run) else None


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
        runs = list(judge.runs.all())
        unfinished = list(filter(None, (job_of(judge), *(run.job for run in runs))))
        if any(job.status == Job.Status.RUNNING for job in unfinished):
            raise InputError(f"{judge.model} is still judging. Stop it first.")
        news = f"Removed the judge {judge.model}, with {count_of(judge.judgments.count(), 'verdict')}."
        study.jobs.filter(pk__in=[job.pk for job in unfinished]).delete()
        # Its files go too, or importing one again would add nothing.
        study.batches.filter(pk__in=list(judge.judgments.values_list("batch", flat=True).distinct())).delete()
        judge.annotator.judgments.all().delete()
        judge.annotator.delete()
        spent = sum(run.input_tokens + run.output_tokens for run in runs)
        audit.record(study, actor, news + f" It had used {spent:,} tokens." * bool(spent))
        mark_boards_stale(study.pk)
    return news


jobs.register(OUTCOME_JOB, judge_by_outcome, queue="fits")
