"""What a question type provides. Nothing on an annotator's page may name a system."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from django import forms

from annotate.models import Annotator, Assignment, Claim
from sidewise.formats.decoding import storable
from studies.models import Candidate, Rubric, Study

MAX_REASON = 5000

Context = dict[str, Any]
Answer = dict[str, Any]  # what was sent for one page, as it is kept in `Assignment.answers`


class Page(NamedTuple):
    """One page of an assignment."""

    number: int  # counted from 0
    claim: Claim
    candidates: Sequence[Candidate]  # as they stand on the screen
    is_last_step: bool = False  # it only confirms earlier answers, so it cannot be skipped


class Deal(NamedTuple):
    """What a new assignment is to hold."""

    candidates: Sequence[Candidate]
    claims: Sequence[Claim]  # unsaved


class Question(ABC):
    """A way of asking. It owns its pages, its form, its stored answers, and how they become results.

    The defaults serve a question of one page.
    """

    name: str
    template: str
    keys_template: str
    is_revisable = False  # whether its last answer can be changed, which needs `as_sent`
    settings: frozenset[str] = frozenset()  # the fields of a study that other kinds of study do not offer

    @abstractmethod
    def suits(self, study: Study) -> bool:
        """Whether a study asks in this way."""

    def deal(self, study: Study, annotator: Annotator, claim: Claim, room: float) -> Deal | None:
        """Build an assignment around a first claim, with at most `room` claims. None if it cannot."""
        sides = {each.pk: each for each in (claim.pair.first, claim.pair.second)}
        return Deal([sides[pk] for pk in dict.fromkeys(claim.side_ids)], [claim])

    def page(self, assignment: Assignment, number: int) -> Page | None:
        """The page with this number, up to the first that is unanswered. None if there is no such page."""
        return Page(0, assignment.claim_list[0], assignment.candidates) if number == 0 else None

    def claims_to_resume(self, assignment: Assignment) -> Sequence[Claim]:
        """Further claims that a lapsed assignment should have, and can have, to go on. They are unsaved."""
        return ()

    def turn_page(self, assignment: Assignment) -> Page | None:
        """Prepare the page that follows the latest answer. None if the assignment can go no further."""
        return None

    def is_complete(self, assignment: Assignment) -> bool:
        """Whether every page has its answer."""
        return bool(assignment.answers)

    @abstractmethod
    def show(
        self,
        study: Study,
        rubric: Rubric,
        candidates: Sequence[Candidate],
        media_urls: Sequence[str],
        sent: Mapping[str, str],
    ) -> Context:
        """The template's `sides` and questions. `sent` holds the values to fill the form with."""

    def show_page(
        self, assignment: Assignment, page: Page, media_urls: Sequence[str], sent: Mapping[str, str]
    ) -> Context:
        """The same, for a page of an assignment as opposed to a preview."""
        return self.show(assignment.study, assignment.rubric, page.candidates, media_urls, sent)

    @abstractmethod
    def form(self, assignment: Assignment, page: Page, sent: Mapping[str, str]) -> AnswerForm:
        """The form that checks what was sent for a page."""

    def as_sent(self, assignment: Assignment, answer: Answer) -> dict[str, str]:
        """The form's values that would give an answer."""
        return {"reason": answer["reason"]}

    def simulate(
        self, page: Page, compare: Callable[[Sequence[Candidate]], dict[str, str]]
    ) -> dict[str, str]:
        """The form's values from a simulated annotator, who can `compare` any two candidates as a pair."""
        return compare(page.candidates)

    @abstractmethod
    def store(self, assignment: Assignment) -> list[Claim]:
        """Turn the answers so far into results, and return the claims that have one.

        It is called again if a late answer follows, and then replaces the results that have changed.
        """

    @abstractmethod
    def attention_instruction(self, assignment: Assignment, claim: Claim) -> str:
        """An explicit instruction, as Prolific requires of a check that can bear on pay."""

    @abstractmethod
    def feedback(self, assignment: Assignment, claim: Claim) -> Context:
        """How a practice answer compares with the researchers'."""


class Measurement(forms.FloatField):
    """A figure that the page measured. A bad one is dropped, since it is no reason to lose an answer."""

    def __init__(self, most: float = math.inf) -> None:
        super().__init__(required=False, min_value=0, max_value=most)

    def clean(self, value: Any) -> float | None:
        try:
            return super().clean(value)
        except forms.ValidationError:
            return None


class AnswerForm(forms.Form):
    """The fields of every page. A subclass adds its own in `__init__`, since they depend on the rubric."""

    MEASURED = ("seconds", "a_seen", "b_seen")

    def __init__(self, study: Study, sent: Mapping[str, str]) -> None:
        super().__init__(sent)
        self.study, self.reason = study, clean_text(sent.get("reason", ""))
        self.fields["seconds"] = Measurement()

    def problems(self) -> list[str]:
        """What the annotator has to put right before the answer can be stored."""
        self.full_clean()
        found = self.own_problems()
        if len(self.reason) > MAX_REASON:
            found.append(f"Please keep the reason under {MAX_REASON:,} characters.")
        elif self.study.require_reason and not self.reason:
            found.append("Please give a reason.")
        return found

    def own_problems(self) -> list[str]:
        return []

    def answer(self) -> Answer:
        """The answer to store. Call `problems` first."""
        return {"reason": self.reason, "seconds": self.cleaned_data["seconds"]}


def clean_text(text: str) -> str:
    return storable(text.replace("\r\n", "\n").strip())


def timing_of(answer: Answer) -> dict[str, Any]:
    """The columns of a result that say when its answer came."""
    return {
        "seconds": answer["seconds"],
        "late": answer["late"],
        "created_at": datetime.fromisoformat(answer["at"]),
    }
