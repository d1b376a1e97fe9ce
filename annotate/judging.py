"""Store an annotator's answer. It is committed when `submit` returns, and Redis plays no part."""

from __future__ import annotations

from enum import StrEnum

from django.utils import timezone

from annotate import leasing, standing
from annotate.models import Assignment
from annotate.questions import question_of
from annotate.questions.base import Answer, AnswerForm
from studies.locking import study_lock

Status = Assignment.Status


class Receipt(StrEnum):
    """What an annotator is told of what they sent."""

    SAVED = "Saved."
    SET_ENDED = "Saved. The rest of that set is no longer needed."
    REPEATED = "That answer was already saved."
    SKIPPED = "Skipped."
    NOT_SAVED = "Not saved: you had already sent a different answer to that one, and it stands."
    NOT_SKIPPED = "Not skipped: you had already answered that one, and your answer stands."
    NOT_RESUMED = "There is nothing more for you to do just now."
    NOT_WITHDRAWN = "Not withdrawn: do that in the browser that you joined in, or write to the researchers."

    @property
    def is_refusal(self) -> bool:
        return self.name.startswith("NOT_")

    @property
    def code(self) -> str:
        """For the header by which static/js/outbox.js knows a reply to be ours."""
        return Receipt.SAVED.name if self is Receipt.SET_ENDED else self.name


def submit(assignment: Assignment, number: int, answer: Answer) -> Receipt:
    """Save the answer to a page, and move on. The first answer to a page stands, however late it comes."""
    question, study = question_of(assignment), assignment.study
    with study_lock(study.pk):
        leasing.reload(assignment)
        if number < len(assignment.answers):
            return Receipt.REPEATED if _is_same(answer, assignment.answers[number]) else Receipt.NOT_SAVED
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
        standing.note_answer(study, assignment.annotator)
    return Receipt.SAVED if is_complete or assignment.status == Status.LEASED else Receipt.SET_ENDED


def _is_same(answer: Answer, stored: Answer) -> bool:
    return all(stored.get(name) == value for name, value in answer.items() if name not in AnswerForm.MEASURED)
