"""The question types. Each folder here is one, and `step_labels` registers a third."""

from __future__ import annotations

from annotate.models import Assignment
from annotate.questions.base import Question
from annotate.questions.pair import PairQuestion
from annotate.questions.ranking import RankingQuestion
from studies.models import Study

# A study asks in the first way that suits it, and in the next where that has nothing to deal.
QUESTIONS: list[Question] = [RankingQuestion(), PairQuestion()]


def questions_for(study: Study) -> list[Question]:
    return [question for question in QUESTIONS if question.suits(study)]


def question_of(assignment: Assignment) -> Question:
    return next(question for question in QUESTIONS if question.name == assignment.question)
