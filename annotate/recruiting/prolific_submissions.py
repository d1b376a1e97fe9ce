"""A channel's submissions on Prolific: checking one, following them all, approving and asking for returns."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from annotate import exclusions, leasing, services, standing
from annotate.models import Annotator, Channel, Completion, Payment
from annotate.recruiting import payments, prolific_study
from annotate.recruiting.pay import AWAITING_REVIEW, GIVEN_UP, UNDER_WAY, Account, payroll
from annotate.recruiting.prolific_client import Prolific, ProlificError, Refused, Submission
from sidewise.errors import InputError
from studies import audit, jobs
from studies.locking import study_lock
from studies.models import Study

JOB = "follow Prolific"
FOLLOW_EVERY = timedelta(seconds=60)
FOLLOW_FOR = timedelta(days=30)  # Prolific approves whatever is left after 21
UNREVIEWED = (*UNDER_WAY, AWAITING_REVIEW, services.TIMED_OUT)
NOT_FOUND_REASON = "Prolific has no such submission"

Kind, Status = Payment.Kind, Payment.Status
# Prolific takes none of these back, so whatever says otherwise afterwards is an older answer.
PAID = {"APPROVED": Kind.REWARD, "PARTIALLY APPROVED": Kind.PART, "SCREENED OUT": Kind.SCREEN_OUT}
_UNSETTLED_APPROVAL = Q(kind=Kind.REWARD, status__in=Payment.UNSETTLED)


def is_theirs(channel: Channel, identity: str, submission_id: str) -> bool | None:
    """Whether a submission belongs to this participant and study. None when Prolific does not say."""
    try:
        found = _look_up(Prolific(channel.secret, tries=1, timeout=4), channel, identity, submission_id)
    except ProlificError:
        return None
    return found is not None


def _fetch(client: Prolific, submission_id: str) -> Submission | None:
    try:
        return client.submission(submission_id) if submission_id else None
    except Refused as refusal:
        if refusal.status in (400, 404):
            return None
        raise


def _look_up(client: Prolific, channel: Channel, identity: str, submission_id: str) -> Submission | None:
    found = _fetch(client, submission_id)
    is_ours = found and channel.remote_id in (found.study_id, found.parent_study_id)
    return found if found and is_ours and found.identity == identity else None


def enqueue_following() -> None:
    now = timezone.now()
    due = Q(synced_at=None) | Q(synced_at__lt=now - FOLLOW_EVERY)
    linked = Channel.objects.filter(due, kind=services.PROLIFIC).exclude(secret="").exclude(remote_id="")
    # Until a submission is reviewed, its participant can still return it, which is how they withdraw.
    lately = Q(created_at__gt=now - FOLLOW_FOR)
    unreviewed = Annotator.objects.filter(lately, submission_status__in=UNREVIEWED)
    approving = Payment.objects.filter(lately, _UNSETTLED_APPROVAL)
    for channel in linked.filter(
        Q(study__status__in=[Study.Status.OPEN, Study.Status.PAUSED])
        | Q(remote__status="ACTIVE")
        | Q(pk__in=unreviewed.values("channel"))
        | Q(pk__in=approving.values("channel"))
    ):
        Channel.objects.filter(pk=channel.pk).update(synced_at=now)
        jobs.enqueue(channel.study, JOB, channel_id=channel.pk)


def follow_job(study: Study, progress: jobs.Progress, channel_id: int) -> None:
    channel = study.channels.get(pk=channel_id)
    try:
        follow(channel)
    except ProlificError as error:  # shown on the channel's page; the next round tries again
        prolific_study.note(channel, error=str(error))


def catch_up(study: Study) -> None:
    """Take in late returns before a publication, where no server may have been following them."""
    for channel in study.channels.filter(annotators__submission_status__in=UNREVIEWED).distinct():
        if channel.is_linked:
            try:
                follow(channel)
            except ProlificError as error:
                raise InputError(
                    f"Prolific could not be asked whether anyone has withdrawn. {error} "
                    f"Try again, or remove the token from “{channel.name}”."
                ) from error


def follow(channel: Channel) -> None:
    """Read all of a channel's submissions from Prolific, and take each in."""
    prolific_study.pause_if_unwanted(channel, "Sidewise")
    client = Prolific(channel.secret)
    known = {each.identity: each for each in channel.annotators.all()}
    listed = _list_all(client, channel, list(known.values()))
    latest = standing_submissions(listed)
    for identity in latest.keys() & known.keys():
        annotator, submission = known[identity], latest[identity]
        if (annotator.submission_id, annotator.submission_status) != (submission.id, submission.status):
            # The list has no bonuses, and no status for a part payment.
            if submission.status not in UNDER_WAY and not annotator.payments.filter(_UNSETTLED_APPROVAL):
                submission = client.submission(submission.id)
            take_in(channel, annotator, submission)
    for annotator in (known[identity] for identity in known.keys() - latest.keys()):
        if not annotator.submission_status and _is_made_up(client, annotator):  # let in during an outage
            note_not_found(annotator)
    strangers = [
        name for name, each in latest.items() if name not in known and each.status == AWAITING_REVIEW
    ]
    paid = sum(exclusions.was_paid_and_erased(channel.study, identity) for identity in strangers)
    prolific_study.note(channel, strangers_waiting=len(strangers), strangers_paid=paid)
    Channel.objects.filter(pk=channel.pk).update(synced_at=timezone.now())


def standing_submissions(listed: Iterable[Submission]) -> dict[str, Submission]:
    """Each participant's submission. Of two, it is the one that is paid or has not been given up."""
    given_up = ("RETURNED", services.TIMED_OUT)
    ranked = sorted(listed, key=lambda each: (each.status in PAID, each.status not in given_up))
    return {each.identity: each for each in ranked}


def _is_made_up(client: Prolific, annotator: Annotator) -> bool:
    found = _fetch(client, annotator.submission_id)
    return found is None or found.identity != annotator.identity


def note_not_found(annotator: Annotator) -> None:
    """Leave someone whom Prolific does not know out of the results and the lists to pay, until it does."""
    with study_lock(annotator.study_id):
        unchecked = Annotator.objects.filter(pk=annotator.pk, submission_status="")
        if unchecked.update(submission_status=services.NOT_FOUND):
            exclusions.exclude(annotator, NOT_FOUND_REASON, "Prolific")


def _list_all(client: Prolific, channel: Channel, annotators: Sequence[Annotator]) -> list[Submission]:
    """All of a study's submissions.

    A quota or representative sample keeps its submissions in child studies, which only they name.
    """
    listed = {each.id: each for each in client.submissions(channel.remote_id)}
    for annotator in annotators:
        if annotator.submission_id not in listed and (
            found := _look_up(client, channel, annotator.identity, annotator.submission_id)
        ):
            listed |= {found.id: found} | {each.id: each for each in client.submissions(found.study_id)}
    return list(listed.values())


def look_for_bonuses(channel: Channel) -> None:
    """The list of submissions leaves bonuses out, so ask about each person for whom one is suggested."""
    client = Prolific(channel.secret)
    for annotator in (each.annotator for each in payroll(channel).accounts if each.suggested_cents):
        if found := _look_up(client, channel, annotator.identity, annotator.submission_id):
            take_in(channel, annotator, found)


def take_in(channel: Channel, annotator: Annotator, submission: Submission) -> None:
    """Update an annotator's standing and payments from their submission on Prolific."""
    with study_lock(channel.study_id):
        if not (person := channel.annotators.filter(pk=annotator.pk).first()):  # erased meanwhile
            return
        payments.note_bonuses_found(channel, person, submission.bonuses)
        before, status = person.submission_status, submission.status
        if before in PAID or (person.submission_id, before) == (submission.id, status):
            return
        channel.annotators.filter(pk=person.pk).update(submission_id=submission.id, submission_status=status)
        if person.exclusion_reason == NOT_FOUND_REASON and not person.withdrew:
            exclusions.include(person, "Prolific")
        if kind := PAID.get(status):
            cents = {Kind.REWARD: channel.reward_cents, Kind.SCREEN_OUT: channel.exit_cents}.get(kind)
            payments.note_submission_paid(channel, person, kind, cents)
        elif status == services.TIMED_OUT:  # they may still finish, so what they have done stays
            leasing.release(person)
        elif status in GIVEN_UP:
            person.payments.filter(_UNSETTLED_APPROVAL).delete()
            standing.end(person)
            # The work of someone who is paid by bonus in place of the reward stays.
            if status == "RETURNED" and not person.payments.counted().exists():
                exclusions.exclude(person, "Returned their submission on Prolific", "Prolific")


def approve(channel: Channel, annotators: Sequence[Annotator], actor: str) -> int:
    with study_lock(channel.study_id):
        accounts = [Account.of(each) for each in channel.annotators.filter(pk__in=[a.pk for a in annotators])]
        if paid := [each.annotator.platform_id for each in accounts if each.is_paid_by_bonus]:
            raise InputError(
                f"Nobody was approved: a bonus has taken the place of the reward for {', '.join(paid)}."
            )
        waiting = [each for each in accounts if each.may_be_approved]
        if not waiting:
            raise InputError("None of those submissions is awaiting review.")
        new = [
            payments.add(channel, each.annotator, kind=Kind.REWARD, cents=channel.reward_cents).pk
            for each in waiting
            if not each.for_submission
        ]
        people = [each.annotator for each in waiting]
        names = ", ".join(each.pseudonym for each in people)
        audit.record(channel.study, actor, f"Asked Prolific to approve {names}")
    approvals = channel.payments.filter(_UNSETTLED_APPROVAL, annotator__in=people)
    try:
        Prolific(channel.secret).approve([each.submission_id for each in people])
    except Refused as refusal:
        approvals.filter(pk__in=new).delete()
        audit.record(channel.study, "Prolific", f"Did not approve {names}. {refusal}")
        raise
    except ProlificError as error:
        approvals.update(note=f"{error} Approve them again: Prolific pays a submission only once.")
        raise
    approvals.update(status=Status.SENDING, note="")
    return len(people)


def request_returns(channel: Channel, annotators: Sequence[Annotator], reason: str, actor: str) -> None:
    if not reason.strip():
        raise InputError("Say why you are asking for a return. The annotator will read it.")
    # Those who are due the reward are ticked in advance, for approval.
    if len(annotators) > 1 and any(
        each.outcome == Completion.COMPLETE and not Account.of(each).is_paid_by_bonus for each in annotators
    ):
        raise InputError(
            "Nobody was asked, because some of the ticked finished the study. "
            "Untick them, or ask them one at a time."
        )
    for annotator in annotators:
        Prolific(channel.secret).request_return(annotator.submission_id, reason)
        audit.record(channel.study, actor, f"Asked {annotator.pseudonym} to return their submission")


jobs.register(JOB, follow_job, queue="services")
jobs.periodic(enqueue_following)
