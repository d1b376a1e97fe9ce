"""Check a channel that has no API token against the export that Prolific offers on a study's page."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from annotate import services
from annotate.models import Channel
from annotate.recruiting import prolific_submissions
from annotate.recruiting.pay import GIVEN_UP, UNDER_WAY
from annotate.recruiting.prolific_client import Submission
from sidewise.errors import InputError
from sidewise.formats.tables import read_table
from sidewise.wording import count_of
from studies import audit

COLUMNS = ("submission_id", "participant_id", "status")
NEWER_THAN_AN_EXPORT = timedelta(minutes=15)  # someone who joined this lately may have come after it was made


def read_export(path: Path, name: str, channel: Channel) -> list[Submission]:
    """Read the submissions in an export. Its demographic columns are not kept."""
    frame = read_table(path, known=COLUMNS, name=name, keep=COLUMNS).frame
    if not set(COLUMNS) <= set(frame):
        raise InputError("it needs the columns Submission id, Participant id and Status", file=name)
    submissions = []
    for row, cells in zip(frame.index, frame[list(COLUMNS)].to_numpy(), strict=True):
        submission, participant, status = (str(cell).strip()[:200] for cell in cells)
        if not (submission and participant and status):
            raise InputError("its submission id, participant id or status is empty", file=name, row=row)
        status = status.upper().replace("_", " ").replace("TIMED OUT", "TIMED-OUT")
        submissions.append(Submission(submission, f"{channel.service.prefix}:{participant}", status))
    return submissions


def check_against(channel: Channel, path: Path, name: str, actor: str) -> str:
    """Take in each annotator's status from an export, leave out those that it lacks, and report it."""
    listed = prolific_submissions.standing_submissions(read_export(path, name, channel))
    people = list(channel.annotators.all())
    found = [each for each in people if each.identity in listed]
    if not found:
        raise InputError("nobody in it came through this channel. Is it another study’s?", file=name)
    for annotator in found:
        if not _is_older(listed[annotator.identity].status, annotator.submission_status):
            prolific_submissions.take_in(channel, annotator, listed[annotator.identity])
    unchecked = [each for each in people if each.identity not in listed and not each.submission_status]
    made_at = timezone.now() - (NEWER_THAN_AN_EXPORT if channel.study.is_collecting else timedelta())
    if any(each.status in UNDER_WAY for each in listed.values()):  # it is from the middle of the study
        made_at = min(made_at, max(each.created_at for each in found))
    too_new = [each for each in unchecked if each.created_at > made_at]
    for annotator in set(unchecked) - set(too_new):
        prolific_submissions.note_not_found(annotator)
    news = f"The export has {count_of(len(found), 'annotator')} of this channel."
    if missing := len(unchecked) - len(too_new):
        news += f" It lacks {missing:,}, now left out of the results and the lists to pay."
        news += " If they joined after you downloaded it, check a new export, which brings them back."
    if too_new:
        news += f" {count_of(len(too_new), 'annotator')} joined too lately to tell: check a newer export."
    audit.record(channel.study, actor, f"Checked {channel.name} against Prolific’s export. {news}")
    return news


def _is_older(status: str, known: str) -> bool:
    """Whether an export's status came before the known one. A payment can follow even a rejection."""
    if known in GIVEN_UP:
        return status not in prolific_submissions.PAID
    return status in UNDER_WAY and known not in (*UNDER_WAY, services.NOT_FOUND)
