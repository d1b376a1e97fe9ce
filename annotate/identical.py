"""Pairs whose sides look exactly the same. Nobody is asked about them, and they are stored as ties.

Each tie is stored when its turn in the queue comes, so a study that is halfway has half of them. Call under
the study's lock.
"""

from __future__ import annotations

import math
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import Claim, Judgment, Purpose, Winner
from studies.compiled import compiled
from studies.locking import mark_boards_stale
from studies.models import Content, Pair, Study
from studies.viewer import pages


def is_identical(study: Study, pair: Pair) -> bool:
    """Whether a pair shows the same on both sides, in a study that does not hand such pairs out."""
    a, b = pair.first, pair.second
    if study.judge_identical or a.pk == b.pk or (a.length, a.actions) != (b.length, b.actions):
        return False
    if a.content_id == b.content_id:
        return True
    ids = [a.content_id, b.content_id]
    one, other = (_as_seen(each) for each in pages(study, a.scenario.prompt, ids))
    if one != other:
        return False
    media, other_media = Content.objects.filter(pk__in=ids).values_list("media_ids", flat=True)
    return bool(media == other_media)


def _as_seen(page: dict[str, Any]) -> dict[str, Any]:
    """A prepared page without its steps' times, which no annotator reads."""
    return page | {"steps": [step | {"time": None} for step in page.get("steps", ())]}


def _answered_up_to(study: Study) -> float:
    """The place in the queue of the earliest pair that was handed out and is still unanswered."""
    held = study.claims.filter(status=Claim.Status.LEASED, purpose=Purpose.ORDINARY, pair__target__gt=0)
    leased = held.values_list("pair__taken", "pair__rank", "pair__target")
    skipped = study.pairs.filter(skips__gt=0, due__isnull=False).values_list("taken", "rank", "target")
    places = [(taken - 1 + rank) / target for taken, rank, target in leased]
    return min(places + [(taken + rank) / target for taken, rank, target in skipped], default=math.inf)


def store_due_ties(study: Study) -> None:
    """Store a tie for each identical pair at the front of the queue, but never ahead of people's answers."""
    while not study.judge_identical and (pair := _identical_at_front(study)):
        if (pair.due or 0) > _answered_up_to(study):
            return
        a, b = (pair.second, pair.first) if pair.taken % 2 else (pair.first, pair.second)
        Judgment.between(
            study, pair, a, b, winner=Winner.TIE, identical=True, created_at=timezone.now()
        ).save()
        Pair.objects.filter(pk=pair.pk).update(served=True)
        pair.recount(taken=1)
        mark_boards_stale(study.pk)


def _identical_at_front(study: Study) -> Pair | None:
    """The first pair in the queue, if it is identical. Lengths rule most out before anything is loaded."""
    for pk, length, other_length in _front_of_queue(study.pk):
        if length == other_length and is_identical(study, pair := Pair.load(pk)):
            return pair
    return None


@compiled
def _front_of_queue(study_id: int) -> QuerySet[Pair, tuple[int, int, int]]:
    return (
        Pair.objects.filter(study=study_id).queued().values_list("pk", "first__length", "second__length")[:1]
    )
