"""Which of two candidates is better? One page, and one judgment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms

from annotate.models import Assignment, Claim, Judgment
from annotate.questions.base import Answer, AnswerForm, Context, Measurement, Page, Question, timing_of
from studies.models import Candidate, Rubric, Study
from studies.viewer import viewer_sides

WINNER_LABELS = {"a": "A is better", "tie": "Tie", "b": "B is better", "both_bad": "Both are bad"}
WINNER_KEYS = {"a": "a", "tie": "t", "b": "b", "both_bad": "n"}
SIDE_SCORES = {"a": (1, 0), "tie": (0.5, 0.5), "b": (0, 1)}
# The keys of an answer that are columns of its judgment.
ANSWER_COLUMNS = ("winner", "both_bad", "scores", "reason", "a_seen", "b_seen")
_BETTER = {scores[0]: side for side, scores in SIDE_SCORES.items()}
DOES_NOT_APPLY = "na"  # sent in place of a dimension's first answer
_SCALE = [(score, score) for score in range(1, 6)]


class PairForm(AnswerForm):
    def __init__(self, study: Study, rubric: Rubric, sent: Mapping[str, str]) -> None:
        super().__init__(study, sent)
        self.rubric = rubric
        self.fields["winner"] = forms.ChoiceField(choices=[(each, each) for each in winner_choices(study)])
        self.fields |= {"a_seen": Measurement(1), "b_seen": Measurement(1)}
        # Validating leaves a field as it was, so one serves for every dimension.
        score: forms.Field = forms.TypedChoiceField(choices=_SCALE, coerce=int)
        if rubric.mode == Rubric.Mode.SIDES:
            score = forms.ChoiceField(choices=[(side, side) for side in SIDE_SCORES])
        for names in (_field_names(rubric, each["key"]) for each in rubric.asked):
            if sent.get(names[0]) != DOES_NOT_APPLY:
                self.fields |= dict.fromkeys(names, score)

    def own_problems(self) -> list[str]:
        problems, rubric, least = [], self.rubric, self.study.minimum_seen_percent
        unanswered = [
            each["name"] for each in rubric.asked if self.errors.keys() & _field_names(rubric, each["key"])
        ]
        if unanswered:
            problems.append(f"Please answer for: {', '.join(unanswered)}.")
        if "winner" in self.errors:
            problems.append("Please choose which is better overall.")
        for letter in "AB":
            seen = self.cleaned_data[f"{letter.lower()}_seen"]
            if seen is not None and round(seen * 100) < least:
                problems.append(f"You have seen {seen:.0%} of {letter}. Please go through at least {least}%.")
        return problems

    def answer(self) -> Answer:
        data, scores = self.cleaned_data, dict[str, float]()
        for key in (each["key"] for each in self.rubric.asked):
            given = SIDE_SCORES.get(
                data.get(f"better_{key}", ""), (data.get(f"a_{key}"), data.get(f"b_{key}"))
            )
            scores |= {
                f"{side}_{key}": score for side, score in zip("ab", given, strict=True) if score is not None
            }
        both_bad = data.get("winner") == "both_bad"
        chosen = {"winner": "tie" if both_bad else data.get("winner"), "both_bad": both_bad, "scores": scores}
        return super().answer() | chosen | {"a_seen": data["a_seen"], "b_seen": data["b_seen"]}


class PairQuestion(Question):
    name = "pair"
    template = "pair/task.html"
    keys_template = "pair/keys.html"
    is_revisable = True
    settings = frozenset({"allow_ties", "offer_both_bad", "minimum_seen_percent", "result_first"})

    def suits(self, study: Study) -> bool:
        return study.kind != Study.Kind.STEPS

    def show(
        self,
        study: Study,
        rubric: Rubric,
        candidates: Sequence[Candidate],
        media_urls: Sequence[str],
        sent: Mapping[str, str],
    ) -> Context:
        def groups(key: str) -> list[dict[str, str]]:
            names = _field_names(rubric, key)
            return [
                {"side": name.partition("_")[0], "name": name, "chosen": sent.get(name, "")} for name in names
            ]

        return {
            "sides": viewer_sides(study, candidates[0].scenario, candidates, media_urls, study.result_first),
            "rubric_mode": rubric.mode,
            "dimensions": [{**each, "groups": groups(each["key"])} for each in rubric.asked],
            "winners": [(value, WINNER_LABELS[value], WINNER_KEYS[value]) for value in winner_choices(study)],
            "allows_ties": study.allow_ties,
            "winner": sent.get("winner", ""),
        }

    def form(self, assignment: Assignment, page: Page, sent: Mapping[str, str]) -> AnswerForm:
        return PairForm(assignment.study, assignment.rubric, sent)

    def as_sent(self, assignment: Assignment, answer: Answer) -> dict[str, str]:
        values = {
            "winner": "both_bad" if answer["both_bad"] else answer["winner"],
            "reason": answer["reason"],
        }
        for key in (each["key"] for each in assignment.rubric.asked):
            names, scores = _field_names(assignment.rubric, key), answer["scores"]
            if f"a_{key}" not in scores:
                values[names[0]] = DOES_NOT_APPLY
            elif assignment.rubric.mode == Rubric.Mode.SIDES:
                values[names[0]] = _BETTER[scores[f"a_{key}"]]
            else:
                values |= {name: f"{scores[name]:g}" for name in names}
        return values

    def store(self, assignment: Assignment) -> list[Claim]:
        [claim], [answer] = assignment.claim_list, assignment.answers
        save_judgment(
            assignment, claim, **{name: answer[name] for name in ANSWER_COLUMNS}, **timing_of(answer)
        )
        return [claim]

    def attention_instruction(self, assignment: Assignment, claim: Claim) -> str:
        return (
            "To show that you are reading, whatever you think of these two, "
            f"choose “{claim.expected.upper()} is better” overall."
        )

    def feedback(self, assignment: Assignment, claim: Claim) -> Context:
        return {"given": WINNER_LABELS[claim.judgment.winner], "expected": WINNER_LABELS[claim.expected]}


def winner_choices(study: Study) -> list[str]:
    return ["a", *(["tie"] if study.allow_ties else []), "b", *(["both_bad"] if study.offer_both_bad else [])]


def save_judgment(assignment: Assignment, claim: Claim, **answer: Any) -> None:
    """Store the judgment of a claim, or correct it in place, so that it keeps its stage and its look.

    The answers that it replaces stay in the assignment.
    """
    if claim.status in Claim.ANSWERED:
        Judgment.objects.filter(claim=claim).update(**{"implied": False} | answer)
        return
    a, b = (assignment.candidates[position] for position in assignment.positions_of(claim))
    channel = assignment.annotator.channel
    Judgment.between(
        assignment.study,
        claim.pair,
        a,
        b,
        annotator_id=assignment.annotator_id,
        claim=claim,
        purpose=claim.purpose,
        channel=channel.name if channel else "",
        **answer,
    ).save()


def _field_names(rubric: Rubric, key: str) -> list[str]:
    return [f"better_{key}"] if rubric.mode == Rubric.Mode.SIDES else [f"a_{key}", f"b_{key}"]
