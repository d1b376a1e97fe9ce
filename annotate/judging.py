"""Store an annotator's answer. It is committed when `submit` returns, and Redis plays no part."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from annotate import identical, leasing, standing
from annotate.models import Annotator, Assignment
from annotate.questions import question_of
from annotate.questions.base import Answer, AnswerForm
from studies.compiled import compiled
from studies.locking import mark_boards_stale, study_lock
from studies.models import Study

Status = Assignment.Status


class Receipt(StrEnum):
    """What an annotator is told of what they sent."""

    SAVED = "Saved."
    SET_ENDED = "Saved. The rest of that set is no longer needed."
    REPEATED = "That answer was already saved."
    SKIPPED = "Skipped."
    NOT_SAVED = "Not saved: you had already sent a different answer to that one, and it stands."
    NOT_SKIPPED = "Not skipped: you had already answered that one, and your answer stands."
    NOT_CHANGED = "Not changed: only your last answer can be, and only while the study is running."
    NOT_RESUMED = "There is nothing more for you to do just now."
    NOT_WITHDRAWN = "Not withdrawn: do that in the browser that you joined in, or write to the researchers."

    @property
    def is_refusal(self) -> bool:
        return self.name.startswith("NOT_")

    @property
    def code(self) -> str:
        """The value of the header by which static/js/outbox.js knows a reply to be ours."""
        return Receipt.SAVED.name if self is Receipt.SET_ENDED else self.name


def submit(assignment: Assignment, number: int, answer: Answer) -> Receipt:
    """Save the answer to a page, and move on. The first answer to a page stands, however late it comes."""
    question, study = question_of(assignment), assignment.study
    with study_lock(study.pk):
        leasing.reload(assignment)
        if number < len(assignment.answers):
            is_revised = assignment.superseded and number == len(assignment.answers) - 1
            first = assignment.superseded[0] if is_revised else assignment.answers[number]
            return Receipt.REPEATED if _is_same(answer, first) else Receipt.NOT_SAVED
        if number > len(assignment.answers) or assignment.status == Status.ANSWERED:
            return Receipt.NOT_SAVED
        now = timezone.now()
        late = assignment.status != Status.LEASED or assignment.expires_at < now
        # The page counts only the time that it was in view, but cannot claim more than has passed.
        elapsed = (now - assignment.shown_at).total_seconds()
        seconds = elapsed if answer.get("seconds") is None else min(answer["seconds"], elapsed)
        leasing.resume(assignment)
        assignment.answers.append(
            answer | {"seconds": round(seconds, 1), "late": late, "at": now.isoformat()}
        )
        assignment.shown_at = now
        is_complete = question.is_complete(assignment)
        can_go_on = assignment.status == Status.LEASED and study.is_collecting and not is_complete
        if can_go_on and question.turn_page(assignment):
            leasing.extend(assignment)
        else:
            leasing.end(assignment, Status.ANSWERED)
            identical.store_due_ties(study)
        standing.note_answer(study, assignment.annotator)
    return Receipt.SAVED if is_complete or assignment.status == Status.LEASED else Receipt.SET_ENDED


class Recent(NamedTuple):
    """What an annotator's page offers to go back to."""

    revisable: Assignment | None  # their last answer, if they may change it
    lapsed: Assignment | None  # a page that they left unanswered since, which they may still answer


def recent_work(study: Study, annotator: Annotator) -> Recent:
    lapsed = None
    for each in _latest_assignments(annotator.pk):
        if each.answers or each.status == Status.SKIPPED:
            each.study, each.annotator, question = study, annotator, question_of(each)
            is_open = study.is_collecting and not annotator.excluded_at and question.is_revisable
            # A practice pair has shown its right answer. It comes before any other answer.
            is_real = each.status == Status.ANSWERED and annotator.answers > 0 and question.is_complete(each)
            return Recent(each if is_open and is_real else None, lapsed)
        if each.status == Status.EXPIRED:
            lapsed = lapsed or each
    return Recent(None, lapsed)


@compiled
def _latest_assignments(annotator_id: int) -> QuerySet[Assignment]:
    return Assignment.objects.filter(annotator=annotator_id).order_by("-shown_at", "-pk")[:3]


def revise(assignment: Assignment, version: int, answer: Answer) -> Receipt:
    """Replace an annotator's last answer, and keep the earlier one as superseded.

    `version` is in the form's address, so that a copy which is sent late never undoes a newer change.
    """
    study = assignment.study
    with study_lock(study.pk):
        leasing.reload(assignment)
        if not assignment.answers:
            return Receipt.NOT_CHANGED
        current = assignment.answers[-1]
        if any(
            each.get("version") == version and _is_same(answer, each)
            for each in (*assignment.superseded, current)
        ):
            return Receipt.REPEATED
        is_newest = current.get("version", 0) <= version <= next_version(assignment)
        if not is_newest or recent_work(study, assignment.annotator).revisable != assignment:
            return Receipt.NOT_CHANGED
        measured = {
            name: current[name] for name in answer if name in AnswerForm.MEASURED and answer[name] is None
        }
        measured["seconds"] = current["seconds"]
        assignment.superseded.append(current)
        assignment.answers[-1] = current | answer | measured | {"version": version}
        assignment.save(update_fields=["answers", "superseded"])
        question_of(assignment).store(assignment)
        mark_boards_stale(study.pk)
        standing.note_activity(assignment.annotator)
    return Receipt.SAVED


def next_version(assignment: Assignment) -> int:
    """The version that a change to an assignment's last answer would have."""
    return int(assignment.answers[-1].get("version", 0)) + 1


def _is_same(answer: Answer, stored: Answer) -> bool:
    return all(stored.get(name) == value for name, value in answer.items() if name not in AnswerForm.MEASURED)
