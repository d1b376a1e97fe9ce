"""Rank three to five candidates: one comparison after another, and then the ranking, which can be corrected.

Each comparison's answer has the positions of its sides under `shown`. The ranking's answer repeats the last
comparison, and adds each candidate's place under `places`. The set is stored as all of its pairs.
"""

from __future__ import annotations

import math
import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import permutations
from statistics import fmean
from typing import Any

from django import forms
from django.db.models import QuerySet

from annotate.identical import is_identical
from annotate.models import Annotator, Assignment, Claim, Position, Purpose
from annotate.models.assignments import pairs_met
from annotate.questions.base import Answer, AnswerForm, Context, Deal, Page, timing_of
from annotate.questions.pair import ANSWER_COLUMNS, PairForm, PairQuestion, save_judgment
from annotate.questions.ranking.insertion import Insertion, insert, lead_of
from studies.allocation import grow_set
from studies.models import Candidate, Pair, Rubric, Study

OUTDATED_REASON = "(Written before the ranking was corrected) "
_LEADS = {"a": 1, "tie": 0, "b": -1}
_WINNERS = {lead: winner for winner, lead in _LEADS.items()}

RECENT_ENTRIES = 400  # over which the order of entry is balanced


class ComparisonForm(PairForm):
    def __init__(self, assignment: Assignment, page: Page, sent: Mapping[str, str]) -> None:
        super().__init__(assignment.study, assignment.rubric, sent)
        self.shown = assignment.positions_of(page.claim)

    def answer(self) -> Answer:
        return super().answer() | {"shown": self.shown}


class RankingForm(ComparisonForm):
    def __init__(self, assignment: Assignment, page: Page, sent: Mapping[str, str]) -> None:
        super().__init__(assignment, page, sent)
        self.last, self.proposed = _comparisons(assignment)[-1], _insertion(assignment).places
        self.names = [f"place_{position + 1}" for position in range(len(self.proposed))]
        self.fields |= dict.fromkeys(self.names, forms.IntegerField(min_value=1, max_value=len(self.names)))

    def own_problems(self) -> list[str]:
        problems = super().own_problems()
        if self.errors.keys() & self.names:
            return [*problems, f"Please give each a place from 1 to {len(self.names)}."]
        (a, b), places, lead = self.shown, self._places(), self._changed_lead()
        if lead is not None and lead != lead_of(a, b, places):
            problems.append(
                f"Your changed answer on no. {a + 1} and no. {b + 1} disagrees with their places."
            )
        if not self.study.allow_ties and len(set(places.values())) < len(places):
            problems.append("This study has no ties, so please give each a place of its own.")
        return problems

    def answer(self) -> Answer:
        return super().answer() | {"places": list(self._places().values())}

    def _changed_lead(self) -> int | None:
        winner = self.cleaned_data.get("winner", "").replace("both_bad", "tie")
        return None if winner == self.last["winner"] else _LEADS.get(winner)

    def _places(self) -> dict[int, float]:
        """The places that were sent.

        If only the last answer was changed, the newer of its two moves to fit.
        """
        places = {position: float(self.cleaned_data.get(name, 0)) for position, name in enumerate(self.names)}
        (a, b), lead = self.shown, self._changed_lead()
        if lead is not None and places == self.proposed:
            places[max(a, b)] = places[min(a, b)] + (-lead if a > b else lead) / 2
        return places


class RankingQuestion(PairQuestion):
    name = "ranking"
    template = "ranking/task.html"
    settings = frozenset({"set_size"})

    def suits(self, study: Study) -> bool:
        return super().suits(study) and study.set_size > 2

    def deal(self, study: Study, annotator: Annotator, claim: Claim, room: float) -> Deal | None:
        # The other checks would put a dictated or a known answer into a real ranking.
        is_real = claim.purpose in (Purpose.ORDINARY, Purpose.GOLD)
        return deal_set(study, annotator, claim, room) if is_real else None

    def page(self, assignment: Assignment, number: int) -> Page | None:
        comparisons = _comparisons(assignment)
        asks = _insertion(assignment).asks
        if number > len(comparisons):
            return None
        is_ranking = number == len(comparisons) and not asks
        shown = asks if asks and number == len(comparisons) else comparisons[number - is_ranking]["shown"]
        if not (claim := assignment.claim_on(*shown)):
            return None
        sides = [assignment.candidates[position] for position in assignment.positions_of(claim)]
        return Page(number, claim, sides, is_last_step=is_ranking)

    def claims_to_resume(self, assignment: Assignment) -> Sequence[Claim]:
        ids = [each.pk for each in assignment.candidates]
        pairs = open_pairs(assignment.annotator, assignment.candidates[0].scenario_id)
        missing = [new_claim(pair) for pair in pairs.filter(first__in=ids, second__in=ids)]
        return missing if len(missing) + len(assignment.claim_list) == math.comb(len(ids), 2) else ()

    def turn_page(self, assignment: Assignment) -> Page | None:
        asks = _insertion(assignment).asks
        if asks and not _has_every_claim(assignment):
            return None
        if claim := asks and assignment.claim_on(*asks):
            # Whichever of the two is on the screen stays on its side.
            before, after = assignment.answers[-1]["shown"], assignment.positions_of(claim)
            if before[0] == after[1] or before[1] == after[0]:
                claim.flipped = not claim.flipped
                claim.save(update_fields=["flipped"])
        return self.page(assignment, len(assignment.answers))

    def is_complete(self, assignment: Assignment) -> bool:
        return any("places" in answer for answer in assignment.answers)

    def show_page(
        self, assignment: Assignment, page: Page, media_urls: Sequence[str], sent: Mapping[str, str]
    ) -> Context:
        comparisons, scores = _comparisons(assignment), _scores(assignment)
        shown = dict(zip("ab", assignment.positions_of(page.claim), strict=True))
        values = {
            f"{side}_{key}": f"{score:g}"
            for side, position in shown.items()
            for key, score in scores.get(position, {}).items()
        }
        values |= self.as_sent(assignment, comparisons[-1]) if page.is_last_step else {}
        context = super().show_page(assignment, page, media_urls, sent or values)
        if not comparisons:  # the first page is like any pair's, or annotators could tell the checks by it
            return context
        asked = len(assignment.rubric.asked)
        read = {position for answer in comparisons for position in answer["shown"]}
        for side, position in zip(context["sides"], shown.values(), strict=True):
            side["caption"] = f"no. {position + 1}, {'read' if position in read else 'new'}"
        context["reason"] = (sent or values).get("reason", "")
        context["set"] = {
            "size": len(assignment.candidates),
            "kept": [side for side, position in shown.items() if len(scores.get(position, ())) == asked > 0],
            "ends_here": not _has_every_claim(assignment),
            "ranking": _ranking_rows(assignment, shown, sent) if page.is_last_step else [],
        }
        return context

    def as_sent(self, assignment: Assignment, answer: Answer) -> dict[str, str]:
        places = answer.get("places", [])
        numbered = {
            f"place_{at + 1}": str(sorted(set(places)).index(place) + 1) for at, place in enumerate(places)
        }
        return super().as_sent(assignment, answer) | numbered

    def form(self, assignment: Assignment, page: Page, sent: Mapping[str, str]) -> AnswerForm:
        return (RankingForm if page.is_last_step else ComparisonForm)(assignment, page, sent)

    def store(self, assignment: Assignment) -> list[Claim]:
        places: Mapping[int, float] = _insertion(assignment).places
        if self.is_complete(assignment):
            places = dict(enumerate(assignment.answers[-1]["places"]))
        answered = []
        for claim in _in_order_of_entry(assignment):
            if columns := _columns(assignment, claim, places):
                answered.append(claim)
                save_judgment(assignment, claim, set=assignment.set, **columns)
        return answered


def _comparisons(assignment: Assignment) -> list[Answer]:
    return [answer for answer in assignment.answers if "places" not in answer]


def _insertion(assignment: Assignment) -> Insertion:
    leads: dict[tuple[int, int], int] = {}
    for answer in _comparisons(assignment):
        (a, b), lead = answer["shown"], _LEADS[answer["winner"]]
        leads |= {(a, b): lead, (b, a): -lead}
    return insert(len(assignment.candidates), leads, assignment.set)


def _scores(assignment: Assignment) -> dict[int, dict[str, float]]:
    """The latest scores that each candidate was given, by its position."""
    if assignment.rubric.mode != Rubric.Mode.SCORES:
        return {}
    return {
        position: {name[2:]: score for name, score in answer["scores"].items() if name[0] == side}
        for answer in assignment.answers
        for side, position in zip("ab", answer["shown"], strict=True)
    }


def _in_order_of_entry(assignment: Assignment) -> list[Claim]:
    ids = {each.pk for each in assignment.candidates}
    claims = [claim for claim in assignment.claim_list if ids.issuperset(claim.side_ids)]
    return sorted(claims, key=lambda claim: sorted(assignment.positions_of(claim), reverse=True))


def _has_every_claim(assignment: Assignment) -> bool:
    """Whether a set still holds all its pairs. Others can take some, and a candidate can be withdrawn."""
    in_play = [claim for claim in _in_order_of_entry(assignment) if claim.pair.current]
    return len(in_play) == math.comb(len(assignment.candidates), 2)


def _columns(assignment: Assignment, claim: Claim, places: Mapping[int, float]) -> dict[str, Any] | None:
    """The columns of a claim's judgment. None if it was neither shown nor follows from the places."""
    a, b = assignment.positions_of(claim)
    own = [answer for answer in assignment.answers if answer["shown"] == [a, b]]
    is_placed = a in places and b in places
    if not (own or is_placed):
        return None
    if own:
        columns = {name: own[-1][name] for name in ANSWER_COLUMNS} | timing_of(own[-1])
        columns |= {"seconds": sum(each["seconds"] for each in own), "newer": "a" if a > b else "b"}
    else:
        at = datetime.fromisoformat(assignment.answers[-1]["at"])
        columns = {"implied": True, "created_at": at, "both_bad": False, "scores": {}, "reason": ""}
    if is_placed:
        columns["winner"] = _WINNERS[lead_of(a, b, places)]
        columns["both_bad"] &= columns["winner"] == "tie"
    if own and columns["reason"] == own[0]["reason"] != "" and columns["winner"] != own[0]["winner"]:
        columns["reason"] = OUTDATED_REASON + columns["reason"]
    if (scores := _scores(assignment)).keys() >= {a, b}:
        columns["scores"] = {
            f"{side}_{key}": score
            for side, each in (("a", a), ("b", b))
            for key, score in scores[each].items()
            if key in scores[a] and key in scores[b]
        }
    return columns


def _ranking_rows(assignment: Assignment, shown: dict[str, int], sent: Mapping[str, str]) -> list[Context]:
    comparisons, scores = _comparisons(assignment), _scores(assignment)
    sides = {position: side for side, position in shown.items()}
    return [
        {
            "number": position + 1,
            "place": sent.get(f"place_{position + 1}", place),
            "side": sides.get(position),
            "score": fmean(scores[position].values()) if scores.get(position) else None,
            "page": next(number for number, each in enumerate(comparisons) if position in each["shown"]),
        }
        for position, place in _insertion(assignment).places.items()
    ]


def deal_set(study: Study, annotator: Annotator, first: Claim, room: float) -> Deal | None:
    """Grow a set around a first pair, from pairs that the study wants. None if no third candidate fits."""
    size = max(each for each in range(2, study.set_size + 1) if each == 2 or math.comb(each, 2) <= room)
    pairs = open_pairs(annotator, first.pair.scenario_id).select_related("first", "second")
    wanted = {(each.first_id, each.second_id): each for each in pairs if not is_identical(study, each)}
    opening = first.pair.first_id, first.pair.second_id
    chosen = grow_set(opening, {item: each.due or 0 for item, each in wanted.items()}, size)
    if len(chosen) == 2:
        return None
    others = [
        new_claim(pair) for item, pair in wanted.items() if item != opening and set(item) <= set(chosen)
    ]
    candidates = list(study.candidates.filter(pk__in=chosen).select_related("system", "scenario"))
    # A gold pair has to be shown, not implied, and the first two to enter always meet.
    leading = set(opening) if first.purpose == Purpose.GOLD else set()
    return Deal(_order_of_entry(study, candidates, leading), [first, *others])


def open_pairs(annotator: Annotator, scenario_id: int) -> QuerySet[Pair]:
    """The pairs of a scenario that want an answer, and that this annotator may give one."""
    wanted = Pair.objects.filter(scenario=scenario_id, due__isnull=False, ready=True)
    return wanted.exclude(pk__in=pairs_met(annotator.pk)).exclude(pk__in=annotator.pairs_read())


def new_claim(pair: Pair) -> Claim:
    return Claim(pair=pair, flipped=bool(secrets.randbits(1)))


def _order_of_entry(study: Study, candidates: list[Candidate], leading: set[int]) -> tuple[Candidate, ...]:
    """The order in which their systems have lately entered least."""
    recent = Position.objects.filter(assignment__study=study).exclude(assignment__set="").order_by("-pk")
    times = Counter(recent.values_list("candidate__system", "position")[:RECENT_ENTRIES])
    return min(
        (order for order in permutations(candidates) if leading <= {order[0].pk, order[1].pk}),
        key=lambda order: (
            sum(times[each.system_id, position] for position, each in enumerate(order)),
            secrets.randbits(32),
        ),
    )
