"""Hand out assignments, and end them. `Pair.taken` changes only here, under the study's lock."""

from __future__ import annotations

import math
import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from enum import Enum

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from annotate import checks, identical
from annotate.models import Annotator, Assignment, Claim, Position, Purpose
from annotate.models.assignments import pairs_met
from annotate.questions import question_of, questions_for
from annotate.questions.base import Page
from studies import dealing, jobs
from studies.compiled import compiled
from studies.locking import mark_boards_stale, study_lock
from studies.models import Media, Pair, Rubric, Study, new_token
from studies.models.candidates import PairQuerySet

WINDOW = 64  # how far down the queue to look for a scenario that is new to the annotator
TO_CORRECT_A_RANKING = timedelta(hours=2)

Status = Assignment.Status
_STILL_WANTED = Q(pair__due__isnull=False) | (~Q(purpose=Purpose.ORDINARY) & Q(pair__current=True))


class NoWork(Enum):
    FINISHED = "finished"
    WAITING = "waiting"  # what remains is held by others, or its media is being prepared
    NOT_OPEN = "not open"


def next_assignment(study: Study, annotator: Annotator) -> Assignment | NoWork:
    """The assignment that this annotator holds, or else one that lapsed and can go on, or else a new one."""
    with study_lock(study.pk):
        _release_if_stopped(study)
        history = checks.history_of(annotator)
        statuses = {each.status for each in history}
        if Claim.Status.LEASED in statuses and study.is_collecting:
            held = annotator.assignments.get(status=Status.LEASED)
            held.study = study
            if current_page(held):
                extend(held)
                return held
            end(held, Status.EXPIRED)  # an edit has taken away what it was to show
        if study.pairs_per_annotator is not None and checks.answered(history) >= study.pairs_per_annotator:
            return NoWork.FINISHED
        if study.status != Study.Status.OPEN:
            return NoWork.FINISHED if study.status == Study.Status.CLOSED else NoWork.NOT_OPEN
        release_expired(study.pk)
        if Claim.Status.EXPIRED in statuses:
            lapsed = annotator.claims.filter(_STILL_WANTED, status=Claim.Status.EXPIRED)
            if claim := lapsed.order_by("-assignment__expires_at").first():
                claim.assignment.study, claim.assignment.annotator = study, annotator
                _take_back(claim.assignment)
                return claim.assignment
        pair = _choose(study, annotator, history)
        if pair is None and _plan_further(study):
            pair = _choose(study, annotator, history)
        if pair is None:
            return NoWork.WAITING if _more_may_come(study, annotator) else NoWork.FINISHED
        # Checks go only to someone for whom there is real work too.
        first = checks.due(study, annotator, history, pair) or Claim(pair=pair, flipped=_balanced_side(pair))
        return _lease(study, annotator, first, history)


def current_page(assignment: Assignment) -> Page | None:
    return question_of(assignment).page(assignment, len(assignment.answers))


def reload(assignment: Assignment) -> None:
    """Read an assignment and its annotator again, after taking the lock."""
    [stored] = _with_annotator(assignment.pk)
    for name in ("status", "answers", "superseded", "shown_at", "expires_at"):
        setattr(assignment, name, getattr(stored, name))
    stored.annotator.channel = assignment.annotator.channel
    assignment.annotator = stored.annotator
    vars(assignment).pop("claim_list", None)


@compiled
def _with_annotator(assignment_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(pk=assignment_id).select_related("annotator")


def renew(assignment: Assignment) -> None:
    """Keep the lease of a page that is still in use. A lapsed one resumes if its pair still has room."""
    with study_lock(assignment.study_id):
        _release_if_stopped(assignment.study)
        reload(assignment)
        if assignment.status == Status.LEASED:
            extend(assignment)
        else:
            resume(assignment)


def resume(assignment: Assignment) -> None:
    """Lease a lapsed assignment again, if nothing stands in the way. The caller holds the lock."""
    annotator = assignment.annotator
    if (
        assignment.status == Status.EXPIRED
        and assignment.study.status == Study.Status.OPEN
        and not (annotator.finished_at or annotator.excluded_at)
        and assignment.claims.filter(_STILL_WANTED, status=Claim.Status.EXPIRED).exists()
        and not annotator.assignments.filter(status=Status.LEASED).exists()
    ):
        _take_back(assignment)


def extend(assignment: Assignment) -> None:
    """Start the lease afresh, and note that the current page's candidates have been seen."""
    assignment.expires_at = _expiry(assignment.study)
    if page := current_page(assignment):
        _mark_served([page.claim.pair])
        if page.is_last_step:  # so nobody else is waiting for these pairs
            assignment.expires_at = max(assignment.expires_at, timezone.now() + TO_CORRECT_A_RANKING)
    assignment.save(update_fields=["status", "answers", "shown_at", "expires_at"])


def skip(assignment: Assignment, number: int, reason: str, note: str) -> bool:
    """Skip the page with this number, and the rest of its assignment. False if it has been answered."""
    with study_lock(assignment.study_id):
        reload(assignment)
        page = current_page(assignment)
        if page is None or page.number != number or page.is_last_step:
            return False
        if assignment.status in (Status.LEASED, Status.EXPIRED):
            Assignment.objects.filter(pk=assignment.pk).update(skip_reason=reason, skip_note=note)
            end(assignment, Status.SKIPPED)
        return assignment.status == Status.SKIPPED


def release(annotator: Annotator, *, only_if_answered: bool = False) -> bool:
    """End what the annotator holds, and say whether they held anything.

    With `only_if_answered`, end it only if all that is left is to confirm their answers.
    """
    with study_lock(annotator.study_id):
        held = annotator.assignments.filter(status=Status.LEASED).first()
        page = held and current_page(held)
        if held is None or (only_if_answered and not (page and page.is_last_step)):
            return False
        end(held, Status.EXPIRED)
        return True


def release_expired(study_id: int) -> None:
    """End a study's leases that have run out. The caller holds the lock."""
    for each in _run_out(study_id, timezone.now()):
        end(each, Status.EXPIRED)


@compiled
def _run_out(study_id: int, now: datetime) -> QuerySet[Assignment]:
    return Assignment.objects.filter(study=study_id, status=Status.LEASED, expires_at__lt=now)


def _release_if_stopped(study: Study) -> None:
    """End lapsed leases while a study is not open, or whoever came back would seem never to have left."""
    if study.status != Study.Status.OPEN:
        release_expired(study.pk)


def store_unfinished(study: Study) -> None:
    """End the assignments that have some answers, as when the study closes. The caller holds the lock."""
    while begun := study.assignments.filter(status=Status.LEASED).exclude(answers=[]).first():
        end(begun, Status.EXPIRED)


@jobs.periodic
def store_lapsed() -> None:
    """Other leases lapse when someone asks for work, which may never happen again."""
    lapsed = Assignment.objects.filter(status=Status.LEASED, expires_at__lt=timezone.now()).exclude(
        answers=[]
    )
    for study_id in set(lapsed.values_list("study", flat=True)):
        with study_lock(study_id):
            release_expired(study_id)


def end(assignment: Assignment, status: str) -> None:
    """Store what was answered or follows, and give back the other claims. The caller holds the lock."""
    question = question_of(assignment)
    assignment.status = status
    assignment.save(update_fields=["status", "answers"])
    answered = question.store(assignment) if assignment.answers else []
    if answered:
        _count_answers(assignment, answered)
    # The claim on the screen stays, so that its page can still be answered. The rest go to others.
    page = None if status == Status.ANSWERED else current_page(assignment)
    unanswered = [claim for claim in assignment.claim_list if claim.status not in Claim.ANSWERED]
    unseen = [claim for claim in unanswered if not (page and claim == page.claim)]
    assignment.claim_list = [claim for claim in assignment.claim_list if claim not in unseen]
    if page and page.claim in unanswered:
        move([page.claim], Claim.Status.SKIPPED if status == Status.SKIPPED else Claim.Status.EXPIRED)
    if unseen:
        move(unseen, Claim.Status.EXPIRED)
        Claim.objects.filter(pk__in=[claim.pk for claim in unseen]).delete()


def move(claims: Iterable[Claim], status: str) -> None:
    """Change the status of claims, and their pairs' counts with it. The caller holds the lock."""
    freed_in = None
    for claim in claims:
        taken = (status in Claim.HOLDING) - (claim.status in Claim.HOLDING)
        skips = (status == Claim.Status.SKIPPED) - (claim.status == Claim.Status.SKIPPED)
        claim.status = status
        Claim.objects.filter(pk=claim.pk).update(status=status)
        if (taken or skips) and claim.purpose == Purpose.ORDINARY:
            claim.pair = Pair.objects.get(pk=claim.pair_id)
            claim.pair.recount(taken, skips)
            freed_in = claim.study_id if taken < 0 and not claim.pair.current else freed_in
    # A withdrawn pair wants no answers, so its share of the budget has to go to another.
    if freed_in and (study := Study.objects.get(pk=freed_in)).budget is not None:
        dealing.plan_afresh(study)


def has_work(study: Study) -> bool:
    """Whether a newcomer could get a pair, now or when someone else's lease runs out."""
    return has_unclaimed(study) or study.assignments.filter(status=Status.LEASED).exists()


def has_unclaimed(study: Study) -> bool:
    return study.unplanned_judgments > 0 or study.pairs.filter(due__isnull=False).exists()


def _count_answers(assignment: Assignment, answered: Sequence[Claim]) -> None:
    annotator = assignment.annotator
    new = [claim for claim in answered if claim.status not in Claim.ANSWERED]
    _mark_served(claim.pair for claim in new)
    move(new, Claim.Status.EXCLUDED if annotator.excluded_at else Claim.Status.JUDGED)
    mark_boards_stale(assignment.study_id)
    if work := sum(claim.purpose != Purpose.PRACTICE for claim in new):
        annotator.answers += work
        Annotator.objects.filter(pk=annotator.pk).update(answers=F("answers") + work)


def _plan_further(study: Study) -> bool:
    """Plan the next pairs, and go on past any that are all identical. Return whether any were left."""
    queued, has_planned = study.pairs.filter(due__isnull=False), False
    identical.store_due_ties(study)
    while dealing.plan_more(study):
        has_planned = True
        if not queued.exists():
            break
        identical.store_due_ties(study)
        if queued.exists():
            break
    return has_planned


def _choose(study: Study, annotator: Annotator, history: Sequence[checks.Past]) -> Pair | None:
    """The pair near the front of the queue whose scenario the annotator has seen least."""
    read, seen = set(annotator.pairs_read()), Counter(each.scenario for each in history)
    front = _front_of_queue(study.pk, annotator.pk)
    for pk, _ in sorted(front, key=lambda row: seen[row[1]]):
        if pk not in read and not identical.is_identical(study, pair := Pair.load(pk)):
            return pair
    if len(front) < WINDOW:
        return None
    rest = _queue_for(study.pk, annotator.pk).exclude(pk__in=[*read, *dict(front)]).with_candidates()
    return next((pair for pair in rest.iterator() if not identical.is_identical(study, pair)), None)


def _queue_for(study_id: int, annotator_id: int) -> PairQuerySet:
    """The queue without the pairs that an annotator has met."""
    return Pair.objects.filter(study=study_id).queued().exclude(pk__in=pairs_met(annotator_id))


@compiled
def _front_of_queue(study_id: int, annotator_id: int) -> QuerySet[Pair, tuple[int, int]]:
    return _queue_for(study_id, annotator_id).values_list("pk", "scenario")[:WINDOW]


def _balanced_side(pair: Pair) -> bool:
    """Whether to flip a pair, so that each order is shown equally often."""
    holding = pair.claims.filter(status__in=Claim.HOLDING, purpose=Purpose.ORDINARY) if pair.taken else None
    shown = Counter(holding.values_list("flipped", flat=True) if holding is not None else ())
    return bool(secrets.randbits(1)) if shown[True] == shown[False] else shown[True] < shown[False]


def _lease(study: Study, annotator: Annotator, first: Claim, history: Sequence[checks.Past]) -> Assignment:
    first.pair.second.scenario = first.pair.first.scenario
    room = math.inf
    if study.pairs_per_annotator is not None and study.set_size > 2:
        room = study.pairs_per_annotator - checks.answered(history) - checks.still_to_come(study, history)
        room += first.purpose in checks.HIDDEN
    question, deal = next(
        (question, deal)
        for question in questions_for(study)
        if (deal := question.deal(study, annotator, first, room))
    )
    rubric = study.rubric
    if not rubric.used:
        Rubric.objects.filter(pk=rubric.pk).update(used=True)
    assignment = Assignment.objects.create(
        study=study,
        annotator=annotator,
        question=question.name,
        set=new_token()[:16] if len(deal.candidates) > 2 else "",
        rubric=rubric,
        expires_at=_expiry(study),
    )
    Position.objects.bulk_create(
        Position(assignment=assignment, candidate=candidate, position=position)
        for position, candidate in enumerate(deal.candidates)
    )
    assignment.candidates, assignment.claim_list = list(deal.candidates), []
    _add_claims(assignment, deal.claims)
    if page := current_page(assignment):
        _mark_served([page.claim.pair])
    return assignment


def _add_claims(assignment: Assignment, claims: Sequence[Claim]) -> None:
    for claim in claims:
        claim.assignment, claim.study_id, claim.annotator_id = (
            assignment,
            assignment.study_id,
            assignment.annotator_id,
        )
        claim.save()
        if claim.purpose == Purpose.ORDINARY:
            claim.pair.recount(taken=1)
    assignment.claim_list += claims


def _take_back(assignment: Assignment) -> None:
    assignment.status = Status.LEASED
    move(
        [claim for claim in assignment.claim_list if claim.status == Claim.Status.EXPIRED],
        Claim.Status.LEASED,
    )
    more, quota = question_of(assignment).claims_to_resume(assignment), assignment.study.pairs_per_annotator
    if quota is None or assignment.annotator.answers + len(more) < quota:
        _add_claims(assignment, more)
    extend(assignment)


def _mark_served(pairs: Iterable[Pair]) -> None:
    for pair in pairs:
        if not pair.served:
            pair.served = True
            Pair.objects.filter(pk=pair.pk).update(served=True)


def _more_may_come(study: Study, annotator: Annotator) -> bool:
    held_by_others = study.claims.filter(
        status=Claim.Status.LEASED, purpose=Purpose.ORDINARY, pair__taken__lte=F("pair__target")
    )
    ruled_out = annotator.claims.exclude(purpose=Purpose.ATTENTION).exclude(status=Claim.Status.EXPIRED)
    held_by_others = held_by_others.exclude(pair__in=annotator.pairs_read())
    return held_by_others.exclude(pair__in=ruled_out.values("pair")).exists() or (
        study.media.filter(status=Media.Status.PENDING).exists()
        and study.pairs.filter(ready=False, due__isnull=False).exists()
    )


def _expiry(study: Study) -> datetime:
    return timezone.now() + timedelta(minutes=study.lease_minutes)
