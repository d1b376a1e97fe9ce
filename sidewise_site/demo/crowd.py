"""Simulated annotators. The demo's rows are written in bulk, since leasing them would delay its start."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from random import Random
from typing import Any

from django.utils import timezone

from annotate.models import Annotator, Assignment, Channel, Claim, Judgment, Position
from annotate.questions.base import Answer
from annotate.questions.pair import PairQuestion
from sidewise_site.demo.truth import Place, Truth, merit
from studies import dealing
from studies.locking import mark_boards_stale, study_lock
from studies.models import Candidate, Pair, Study

CHANNEL = "Simulated crowd"
DAYS = 9
_SHARED_VIEW = 0.88  # the correlation between how good a candidate is and how good it looks to someone
_TIE_WITHIN = 0.18
# How closely each score follows the overall impression.
_WEIGHTS = {"success": 0.8, "comprehensiveness": 0.7, "side_harms": 0.5, "long_term": 0.45, "speed": 0.15}
_USUAL_WEIGHT = 0.35


@dataclass
class Person:
    row: Annotator
    clock: datetime
    usual_seconds: float
    leniency: float
    is_careless: bool


def judge(
    study: Study,
    pairs: list[Pair],
    truths: dict[Place, Truth],
    random: Random,
    *,
    people: int,
    careless: int,
    per_pair: int,
) -> None:
    """Have each of `pairs` judged `per_pair` times, leaving the rows that real annotators would."""
    rubric = study.rubric
    dimensions = [dimension["key"] for dimension in rubric.asked]
    with study_lock(study.pk):
        crowd = _recruit_over_days(study, people, careless, random)
        assignments, positions, claims, judgments = [], [], [], []
        for pair in random.sample(pairs, len(pairs)):
            for turn, person in enumerate(random.sample(crowd, per_pair), start=random.randrange(2)):
                sides = (pair.second, pair.first) if turn % 2 else (pair.first, pair.second)
                shown_at, answer = person.clock, make_answer(person, sides, truths, dimensions, random)
                person.clock += timedelta(seconds=answer["seconds"])
                person.row.answers, person.row.active_at = person.row.answers + 1, person.clock
                whose = {"study": study, "annotator": person.row}
                assignment = Assignment(
                    **whose,
                    question=PairQuestion.name,
                    rubric=rubric,
                    status=Assignment.Status.ANSWERED,
                    answers=[answer | {"late": False, "at": person.clock.isoformat()}],
                    shown_at=shown_at,
                    expires_at=shown_at + timedelta(minutes=study.lease_minutes),
                )
                claim = Claim(
                    **whose,
                    assignment=assignment,
                    pair=pair,
                    flipped=bool(turn % 2),
                    status=Claim.Status.JUDGED,
                )
                assignments.append(assignment)
                positions += [
                    Position(assignment=assignment, candidate=each, position=at)
                    for at, each in enumerate(sides)
                ]
                claims.append(claim)
                given: dict[str, Any] = answer | {
                    "annotator": person.row,
                    "channel": CHANNEL,
                    "created_at": person.clock,
                }
                judgments.append(Judgment.between(study, pair, *sides, claim=claim, **given))
        Annotator.objects.bulk_update([person.row for person in crowd], ["answers", "active_at"])
        Assignment.objects.bulk_create(assignments)
        Position.objects.bulk_create(positions)
        Claim.objects.bulk_create(claims)
        Judgment.objects.bulk_create(judgments)
        study.pairs.filter(pk__in=[pair.pk for pair in pairs]).update(taken=per_pair, served=True)
        study.rubrics.filter(pk=rubric.pk).update(used=True)
        dealing.share_out(study)
        mark_boards_stale(study.pk)


def recruit(study: Study, number: int, random: Random, *, is_careless: bool = False) -> Person:
    channel, _ = Channel.objects.get_or_create(study=study, name=CHANNEL, defaults={"admitting": False})
    name = f"simulated-{number:02}"
    row = Annotator.objects.create(
        study=study, channel=channel, consent=study.consent, identity=f"simulated:{name}", pseudonym=name
    )
    seconds = 7 if is_careless else 95 * random.lognormvariate(0, 0.3)
    return Person(row, row.created_at, seconds, random.gauss(0, 0.3), is_careless)


def _recruit_over_days(study: Study, people: int, careless: int, random: Random) -> list[Person]:
    crowd = []
    for number in range(1, people + 1):
        arrival = timezone.now() - timedelta(days=random.uniform(0.25, DAYS))
        person = recruit(study, number, random, is_careless=number > people - careless)
        Annotator.objects.filter(pk=person.row.pk).update(created_at=arrival)
        crowd.append(replace(person, clock=arrival))
    return crowd


def make_answer(
    person: Person,
    sides: Sequence[Candidate],
    truths: dict[Place, Truth],
    dimensions: list[str],
    random: Random,
) -> Answer:
    answer: Answer = {"both_bad": False, "scores": {}, "reason": "", "a_seen": None, "b_seen": None}
    answer["seconds"] = round(person.usual_seconds * random.lognormvariate(0, 0.3), 1)
    if sides[0].steps:
        least, most = (0.05, 0.25) if person.is_careless else (0.7, 1.3)
        answer["a_seen"], answer["b_seen"] = (round(min(1, random.uniform(least, most)), 2) for _ in sides)
    if person.is_careless:
        answer["winner"] = random.choice("aaab")
        answer["scores"] = {f"{letter}_{key}": 4 for key in dimensions for letter in "ab"}
        return answer

    verdicts, merits, impressions = {}, {}, {}
    for letter, side in zip("ab", sides, strict=True):
        truth = truths[side.scenario.name, side.system.name, side.step_limit]
        seen_luck = _SHARED_VIEW * truth.luck + random.gauss(0, math.sqrt(1 - _SHARED_VIEW**2))
        verdicts[letter], merits[letter] = truth.verdict, truth.merit()
        impressions[letter] = merit(truth.gap, seen_luck)
        for key in dimensions:
            score = 3.1 + _WEIGHTS.get(key, _USUAL_WEIGHT) * (impressions[letter] - 0.9)
            score += truth.leanings.get(key, 0) + person.leniency + random.gauss(0, 0.55)
            answer["scores"][f"{letter}_{key}"] = min(5, max(1, round(score)))
    winner, loser = sorted("ab", key=impressions.__getitem__, reverse=True)
    answer["winner"] = winner
    if impressions[winner] - impressions[loser] < _TIE_WITHIN:
        answer["winner"], reason = "tie", "I could not choose between them."
    elif not verdicts[winner]:
        reason = f"I preferred {winner.upper()}."
    elif verdicts[winner] == verdicts[loser]:
        reason = f"Each {verdicts[winner]}. I found {winner.upper()} a little easier to follow."
    elif merits[winner] > merits[loser]:
        reason = f"{winner.upper()} {verdicts[winner]}, while {loser.upper()} {verdicts[loser]}."
    else:
        reason = f"{loser.upper()} {verdicts[loser]}, but {winner.upper()} seemed more direct."
    answer["reason"] = f"(Simulated) {reason}"
    return answer
