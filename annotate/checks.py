"""Practice pairs, gold pairs, attention checks and repeats: which is due, and how they were answered."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from django.db.models import QuerySet

from annotate.models import Annotator, Claim, KnownPair, Purpose, Winner
from sidewise.errors import InputError
from studies import audit, dealing
from studies.compiled import compiled
from studies.kinds import kind_of
from studies.locking import mark_boards_stale, study_lock
from studies.models import Pair, Study

HORIZON = 30  # over how many answers checks are spread when an annotator has no limit
HIDDEN = (Purpose.GOLD, Purpose.ATTENTION, Purpose.REPEAT)
_ANSWERED = frozenset(map(str, Claim.ANSWERED))
SWAPPED = {"a": "b", "b": "a", "tie": "tie", "": ""}  # only a comparison has a winner


class Past(NamedTuple):
    pair: int
    scenario: int
    status: str
    purpose: str


def history_of(annotator: Annotator) -> list[Past]:
    """All of an annotator's claims, the earliest first."""
    return list(map(Past._make, _claims_of(annotator.pk)))


@compiled
def _claims_of(annotator_id: int) -> QuerySet[Claim, tuple[int, int, str, str]]:
    claims = Claim.objects.filter(annotator=annotator_id).order_by("pk")
    return claims.values_list("pair", "pair__scenario", "status", "purpose")


def answered(history: Sequence[Past]) -> int:
    """How many answers an annotator has given, without practice.

    Hidden checks count as work, or the counter would give them away.
    """
    practice = Purpose.PRACTICE.value
    return sum(each.status in _ANSWERED and each.purpose != practice for each in history)


def still_to_come(study: Study, history: Sequence[Past]) -> int:
    """How many hidden checks the rest of someone's work has to leave room for."""
    gold = min(study.gold_per_annotator, study.known_pairs.filter(purpose=Purpose.GOLD).count())
    planned = min(gold + study.attention_checks + study.repeats, (study.pairs_per_annotator or HORIZON) // 2)
    return max(planned - sum(each.purpose in HIDDEN and each.status in _ANSWERED for each in history), 0)


def due(study: Study, annotator: Annotator, history: Sequence[Past], next_pair: Pair) -> Claim | None:
    """The unsaved claim of the check that the annotator is to get next, if one is due."""
    known = [each for each in _known_pairs(study.pk) if study.allow_ties or each.winner != Winner.TIE]
    if not (known or study.attention_checks or study.repeats):
        return None
    met = {each.pair for each in history if each.purpose != Purpose.ATTENTION}
    done = answered(history)
    for each in known:
        if each.purpose == Purpose.PRACTICE and each.pair_id not in met and not done:
            return _check(each.pair_id, Purpose.PRACTICE, False, each.winner)

    gold = [each for each in known if each.purpose == Purpose.GOLD]
    random = Random(f"{study.key}/{annotator.pk}/{len(history)}")
    for purpose in _owed(study, annotator, history, min(len(gold), study.gold_per_annotator)):
        flipped = random.random() < 0.5
        if purpose == Purpose.GOLD and (unmet := [each for each in gold if each.pair_id not in met]):
            chosen = random.choice(unmet)
            return _check(
                chosen.pair_id, purpose, flipped, SWAPPED[chosen.winner] if flipped else chosen.winner
            )
        if purpose == Purpose.ATTENTION and (carrier := _carrier(study, history, next_pair, random)):
            return _check(carrier, purpose, flipped, random.choice("ab"))
        if purpose == Purpose.REPEAT and (repeat := _repeat(study, annotator, history)):
            return repeat
    return None


@compiled
def _known_pairs(study_id: int) -> QuerySet[KnownPair]:
    return KnownPair.objects.filter(study=study_id, pair__current=True, pair__ready=True).order_by("pk")


def _check(pair_id: int, purpose: str, flipped: bool, expected: str) -> Claim:
    return Claim(pair_id=pair_id, purpose=purpose, flipped=flipped, expected=expected)


def _owed(study: Study, annotator: Annotator, history: Sequence[Past], gold: int) -> list[Purpose]:
    """The hidden checks that an annotator should have had by now.

    Each annotator has a plan of their own, with one check somewhere in each stretch of their work.
    """
    random = Random(f"{study.key}/{annotator.pk}")
    plan = [Purpose.GOLD] * gold + [Purpose.ATTENTION] * study.attention_checks
    random.shuffle(plan)
    plan += [Purpose.REPEAT] * study.repeats
    horizon = study.pairs_per_annotator or HORIZON
    plan = plan[: horizon // 2]  # at least half of anyone's work is real
    done = answered(history)
    owed = [
        purpose
        for index, purpose in enumerate(plan)
        if done >= 1 + int((index + random.random()) * (horizon - 1) / len(plan))
    ]
    for each in history:
        if each.purpose in owed and each.status in _ANSWERED:  # one that was skipped comes again
            owed.remove(Purpose(each.purpose))
    return owed


def _carrier(study: Study, history: Sequence[Past], next_pair: Pair, random: Random) -> int | None:
    """Choose the pair on which an attention check is shown.

    From the back of the queue, so that the same pair does not come again straight away.
    """
    skipped = {each.pair for each in history if each.status == Claim.Status.SKIPPED}
    last = Pair.objects.filter(study=study).queued().reverse().values_list("pk", flat=True)
    if others := [pk for pk in last[:20] if pk != next_pair.pk and pk not in skipped]:
        return random.choice(others)
    return None if next_pair.pk in skipped else next_pair.pk


def _repeat(study: Study, annotator: Annotator, history: Sequence[Past]) -> Claim | None:
    """Choose a pair that the annotator has judged, to show again with its sides swapped."""
    recent = [each.pair for each in history[-2:]]
    repeated = [each.pair for each in history if each.purpose == Purpose.REPEAT]
    earliest = (
        annotator.claims.filter(purpose=Purpose.ORDINARY, status=Claim.Status.JUDGED)
        .filter(pair__current=True)
        .exclude(judgment__implied=True)
        .exclude(pair__in=recent + repeated)
        .exclude(judgment__winner__in=[] if study.allow_ties else [Winner.TIE])
        .order_by("pk")
        .values_list("pair", "flipped", "judgment__winner")
        .first()
    )
    return earliest and _check(earliest[0], Purpose.REPEAT, not earliest[1], SWAPPED.get(earliest[2], ""))


def make_known(pair: Pair, purpose: str, winner: str, feedback: str, actor: str) -> None:
    """Set a pair aside for practice or as gold. With no purpose, give it back to the study."""
    study = pair.study
    if purpose and winner == Winner.TIE and not study.allow_ties:
        raise InputError("This study does not allow ties, so a tie cannot be the right answer.")
    with study_lock(study.pk):
        if purpose:
            values = {"study": study, "purpose": purpose, "winner": winner, "feedback": feedback}
            KnownPair.objects.update_or_create(pair=pair, defaults=values)
            # A corrected answer also corrects the marks already given.
            for flipped, expected in ((False, winner), (True, SWAPPED[winner])):
                pair.claims.filter(purpose=purpose, flipped=flipped).update(expected=expected)
        else:
            KnownPair.objects.filter(pair=pair).delete()
        Pair.objects.filter(pk=pair.pk).update(reserved=bool(purpose), served=True)
        dealing.share_out(study)
        mark_boards_stale(study.pk)
        audit.record(study, actor, f"Made {kind_of(study).item} {pair.pk} {purpose or 'ordinary'}")
