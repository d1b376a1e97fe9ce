"""Work out the standing and payments of annotators who came under release 0.1.0.

Apart from the new columns, since PostgreSQL cannot alter a table whose rows have just changed.
"""

from itertools import pairwise
from typing import Any

from django.db import migrations

_LONGEST_SILENCE_SECONDS = 600
_ANSWERED = ("judged", "excluded")
_PAID = {
    "APPROVED": ("reward", "paid"),
    "APPROVING": ("reward", "sending"),
    "PARTIALLY APPROVED": ("part", "paid"),
    "SCREENED OUT": ("screen_out", "paid"),
}


def update_standings(apps: Any, schema_editor: Any) -> None:
    annotators = apps.get_model("annotate", "Annotator").objects
    earlier = annotators.filter(seconds_worked=None, channel__isnull=False, consent__isnull=False)
    for annotator in list(earlier.select_related("channel")):
        _count_work(annotator)
        _record_payments(annotator)
        annotator.save()


def _count_work(annotator: Any) -> None:
    dealt = list(annotator.assignments.values_list("created_at", "status", "purpose"))
    annotator.answers = sum(status in _ANSWERED and purpose != "practice" for _, status, purpose in dealt)
    # Not `ended_at` where there is an answer: someone may fetch their code a day later.
    last = annotator.active_at or annotator.ended_at or annotator.created_at
    moments = sorted([annotator.created_at, last, *(moment for moment, _, _ in dealt)])
    gaps = ((later - sooner).total_seconds() for sooner, later in pairwise(moments))
    annotator.seconds_worked = sum(min(gap, _LONGEST_SILENCE_SECONDS) for gap in gaps)
    annotator.active_at = moments[-1]
    if annotator.outcome == "no_work" and dealt:
        annotator.outcome = "partial"


def _record_payments(annotator: Any) -> None:
    bonuses = annotator.payments.all()
    was_due_reward = annotator.submission_status not in ("RETURNED", "TIMED-OUT", "REJECTED")
    if annotator.outcome == "complete" and annotator.ended_at and was_due_reward:
        bonuses = bonuses.filter(created_at__lt=annotator.ended_at)
    bonuses.update(replaces_reward=True)
    if annotator.submission_status in _PAID:
        kind, status = _PAID[annotator.submission_status]
        cents = annotator.channel.reward_cents if kind == "reward" else None
        annotator.payments.create(channel=annotator.channel, kind=kind, status=status, cents=cents)
    if annotator.submission_status == "APPROVING":
        annotator.submission_status = "AWAITING REVIEW"
    has_left = annotator.submission_status == "RETURNED"
    if not annotator.finished_at and (has_left or annotator.payments.exclude(status="not_paid").exists()):
        annotator.outcome = annotator.outcome or "partial"
        annotator.finished_at = annotator.ended_at = annotator.ended_at or annotator.active_at


class Migration(migrations.Migration):
    dependencies = [("annotate", "0005_standing_and_payments")]

    operations = [migrations.RunPython(update_standings, migrations.RunPython.noop)]
