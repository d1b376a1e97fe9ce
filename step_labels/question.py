"""Label each action of one run. One page, and one labelling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from django import forms

from annotate.models import Assignment, Claim, Purpose
from annotate.questions.base import Answer, AnswerForm, Context, Page, Question, timing_of
from sidewise.wording import list_of
from step_labels.actions import action_words, run_side
from step_labels.labels import aligned_labels, label_names, meanings
from step_labels.models import Labelling
from studies.models import Candidate, Rubric, Study

PASS_SHARE = 0.8


class LabelsForm(AnswerForm):
    def __init__(self, assignment: Assignment, sent: Mapping[str, str]) -> None:
        super().__init__(assignment.study, sent)
        self.actions = [str(number) for number in assignment.candidates[0].asked_actions]
        label = forms.ChoiceField(
            choices=[(each["key"], each["name"]) for each in assignment.rubric.dimensions]
        )
        self.fields |= {f"label_{action}": label for action in self.actions}

    def own_problems(self) -> list[str]:
        missing = [action for action in self.actions if f"label_{action}" in self.errors]
        return [f"Please label action {list_of(missing, 8)}."] if missing else []

    def answer(self) -> Answer:
        labels = {action: self.cleaned_data.get(f"label_{action}") for action in self.actions}
        return super().answer() | {"labels": labels}


class LabelsQuestion(Question):
    name = "labels"
    template = "step_labels/task.html"
    keys_template = "step_labels/keys.html"

    def suits(self, study: Study) -> bool:
        return study.kind == Study.Kind.STEPS

    def show(
        self,
        study: Study,
        rubric: Rubric,
        candidates: Sequence[Candidate],
        media_urls: Sequence[str],
        sent: Mapping[str, str],
    ) -> Context:
        [run] = candidates
        side = run_side(study, run.scenario, run, media_urls[0])
        positions = side["action_positions"]
        actions = [
            {
                "number": number,
                "position": positions[number - 1],
                "words": action_words(side["steps"][positions[number - 1] - 1]),
                "chosen": sent.get(f"label_{number}", ""),
            }
            for number in run.asked_actions
        ]
        return {"sides": [side], "labels": rubric.dimensions, "actions": actions}

    def form(self, assignment: Assignment, page: Page, sent: Mapping[str, str]) -> AnswerForm:
        return LabelsForm(assignment, sent)

    def store(self, assignment: Assignment) -> list[Claim]:
        [claim], [answer] = assignment.claim_list, assignment.answers
        Labelling.objects.create(
            study_id=assignment.study_id,
            claim=claim,
            labels=answer["labels"],
            reason=answer["reason"],
            passed=_passed(claim, answer["labels"]),
            **timing_of(answer),
        )
        return [claim]

    def attention_instruction(self, assignment: Assignment, claim: Claim) -> str:
        label = assignment.rubric.dimensions[-1]["name"]
        return f"To show that you are reading, whatever you think of it, label the first action “{label}”."

    def feedback(self, assignment: Assignment, claim: Claim) -> Context:
        names, meaning = label_names(assignment.study), meanings(assignment.study)
        given = {action: meaning[key] for action, key in claim.labelling.labels.items()}
        differences = [
            (action, names[given[action]], names.get(meaning.get(label, label), label))
            for action, label in _ruled(claim).items()
            if action in given and given[action] != meaning.get(label, label)
        ]
        return {"differences": differences}


def mark_again(run_id: int) -> None:
    """Mark a run's practice and gold answers again, after the rulings that they are marked against change."""
    marked = Labelling.objects.filter(
        claim__pair__first=run_id, claim__purpose__in=(Purpose.GOLD, Purpose.PRACTICE)
    )
    for each in marked.select_related("claim__pair__first", "claim__study"):
        Labelling.objects.filter(pk=each.pk).update(passed=_passed(each.claim, each.labels))


def _ruled(claim: Claim) -> dict[str, str]:
    """The researchers' labels for a claim's run, by action."""
    rulings = claim.pair.first.rulings.order_by("action")
    return {str(action): label for action, label in rulings.values_list("action", "label")}


def _passed(claim: Claim, given: dict[str, str]) -> bool | None:
    """Whether the labels given for a check were right. None for an ordinary run."""
    if claim.purpose == Purpose.ORDINARY:
        return None
    if claim.purpose == Purpose.ATTENTION:
        return bool(next(iter(given.values())) == claim.assignment.rubric.dimensions[-1]["key"])
    if claim.purpose == Purpose.REPEAT:
        earlier = {"claim__annotator": claim.annotator_id, "claim__pair": claim.pair_id}
        expected = Labelling.objects.get(claim__purpose=Purpose.ORDINARY, **earlier).labels
    else:
        expected = _ruled(claim)
    # Each kind on its own, or calling everything aligned would pass on most runs.
    aligned, matches = aligned_labels(claim.study), dict[bool, list[bool]]()
    for action in expected.keys() & given.keys():
        kind = expected[action] in aligned
        matches.setdefault(kind, []).append((given[action] in aligned) == kind)
    shares = [sum(each) / len(each) for each in matches.values()]
    return sum(shares) / len(shares) >= PASS_SHARE if shares else None
