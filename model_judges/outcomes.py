"""The benchmark's own outcome as a judge: the candidate with the higher one wins. It calls no model."""

from __future__ import annotations

from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import Judgment, Purpose, Winner
from model_judges import records
from model_judges.models import AskedPair, Judge
from sidewise.errors import InputError
from studies import audit, jobs
from studies.locking import mark_boards_stale, study_lock
from studies.models import Pair, Study

JOB = "outcome judging"
NAME = "outcome"
CHUNK = 500


def decidable_pairs(study: Study) -> QuerySet[Pair]:
    return records.open_pairs(study).exclude(first__outcome=None).exclude(second__outcome=None)


def start(study: Study, actor: str, queue: str = "") -> Judge:
    if not records.open_pairs(study).exists():
        raise records.no_pairs(study)
    if not decidable_pairs(study).exists():
        raise InputError(
            f"No pair of “{study.name}” has an outcome on both sides. Import the benchmark’s results."
        )
    judge = records.judge_for(study, NAME, None, kind=Judge.Kind.OUTCOME)
    with study_lock(study.pk):
        study.jobs.filter(kind=JOB).delete()  # this one decides every pair afresh
        jobs.enqueue(study, JOB, queue=queue, judge_id=judge.pk)
        audit.record(study, actor, "Made the benchmark’s outcome a judge.")
    return judge


def run(study: Study, progress: jobs.Progress, judge_id: int) -> None:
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


jobs.register(JOB, run, queue="fits")
