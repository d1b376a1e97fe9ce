"""Renaming a study, and deleting one."""

from __future__ import annotations

import logging
from collections.abc import Sequence

from django.db.models import Q
from django.utils import timezone

from annotate.models import Assignment, Channel, Claim, Payment, Purpose
from annotate.recruiting import pay
from importing.editing.common import Notice
from ratings import results
from ratings.publishing.models import Version
from ratings.publishing.versions import versions_of
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.wording import count_of
from step_labels.models import Ruling
from studies import audit, lifecycle, media
from studies.locking import study_lock
from studies.models import Job, Study

logger = logging.getLogger(__name__)

_RECRUITING = ("ACTIVE", "SCHEDULED", "PUBLISHING", "UNKNOWN")  # of a study on Prolific


def rename_study(study: Study, name: str, actor: str) -> Notice:
    """Rename a study. Its short name stays, and with it every address and script."""
    name = lifecycle.check_name(name)
    with study_lock(study.pk):
        study.refresh_from_db()
        if name == study.name:
            return Notice(f"The study was called “{name}” already.", changed=False)
        if Study.objects.filter(Q(name=name) | Q(slug=name)).exclude(pk=study.pk).exists():
            raise InputError(f"Another study goes by “{name}”, and commands could not tell the two apart.")
        news = f"Renamed the study from “{study.name}” to “{name}”"
        lifecycle.configure(study, name=name)
        audit.record(study, actor, news)
    return Notice(f"{news}. Its short name, {study.slug}, and all its links stay as they were.")


def obstacles(study: Study) -> list[str]:
    """What has to end before the study can be deleted, whatever its owner accepts."""
    found, now = [], timezone.now()
    working = study.assignments.filter(status=Assignment.Status.LEASED, expires_at__gt=now).count()
    if working and study.is_collecting:
        found.append(f"It has {count_of(working, 'annotator')} at work. Close it first.")
    if payments := Payment.objects.filter(channel__study=study, status__in=Payment.UNSETTLED).count():
        found.append(
            f"It has {count_of(payments, 'payment')} to settle first, on the channel’s page under Recruiting."
        )
    for channel in study.channels.exclude(remote_id="").exclude(secret=""):
        if channel.remote.get("status") in _RECRUITING:
            found.append(
                f"Prolific may still be sending people to {quote(channel.name)}. Stop it there first."
            )
    running = study.jobs.filter(status=Job.Status.RUNNING, due_at__gt=now).exclude(kind=results.JOB)
    if job := running.first():
        found.append(f"The job “{job.kind}” is running. Try again when it has finished.")
    return found


def check_deletable(study: Study) -> None:
    if found := obstacles(study):
        raise InputError(f"“{study.name}” cannot be deleted yet. {' '.join(found)}")


def losses(study: Study) -> list[str]:
    """What deleting a study would lose that importing the same files again would not bring back."""
    found = []
    answered = study.claims.filter(status__in=Claim.ANSWERED)
    begun = study.assignments.filter(status=Assignment.Status.LEASED).exclude(answers=[])
    if answers := answered.count() + sum(map(len, begun.values_list("answers", flat=True))):
        people = {*answered.values_list("annotator").distinct(), *begun.values_list("annotator")}
        found.append(f"{count_of(answers, 'answer')} from {count_of(len(people), 'annotator')}.")
    if verdicts := study.judgments.filter(purpose=Purpose.MODEL).count():
        found.append(f"{count_of(verdicts, 'verdict')} of model judges.")
    if rulings := study.rulings.exclude(actor=Ruling.IMPORTED).count():
        found.append(f"{count_of(rulings, 'ruling')} by its researchers.")
    if notes := study.comments.count() + study.agreed_answers.count():
        found.append(f"{notes:,} of its members’ comments and agreed answers.")
    found += filter(None, (_unpaid(channel) for channel in study.channels.order_by("pk") if channel.is_paid))
    published = versions_of(study).filter(status=Version.Status.PUBLISHED).order_by("number")
    found += [
        f"The public page at {version.path}, with its data. Links to it will break." for version in published
    ]
    return found


def _unpaid(channel: Channel) -> str:
    owed = [each for each in pay.payroll(channel).accounts if each.is_owed]
    if not owed:
        return ""
    return (
        f"The list of whom to pay for {quote(channel.name)}: "
        f"Sidewise has no record of paying {count_of(len(owed), 'annotator')} in full."
    )


def delete_study(study: Study, actor: str, *, accepted: Sequence[str] = ()) -> Notice:
    """Delete a study, unless more would be lost than the `accepted` losses that its owner was shown."""
    with study_lock(study.pk):
        if (found := Study.objects.filter(pk=study.pk).first()) is None:
            return Notice(f"“{study.name}” has been deleted already.", changed=False)
        check_deletable(found)
        if unaccepted := [loss for loss in losses(found) if loss not in accepted]:
            raise InputError(
                f"“{found.name}” was not deleted, since more would be lost: {' '.join(unaccepted)}"
            )
        media.remove_later(
            found.media.values_list("key", flat=True), found.imports.values_list("upload_key", flat=True)
        )
        # The largest tables first, or Django would load their rows to see what they hold on to.
        found.judgments.all().delete()
        found.labellings.all().delete()
        found.claims.only("pk").delete()
        found.assignments.only("pk").delete()
        found.pairs.only("pk").delete()
        found.delete()
    logger.info("The study %s was deleted by %s", study.slug, actor)  # its own log went with it
    return Notice(f"Deleted “{study.name}”.", notes=media.remove_now())
