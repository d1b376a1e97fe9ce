"""Settle a disagreement: read a pair's votes, discuss them, and record an agreed answer.

Nobody reads the votes on a pair and then judges it. A member who judges is not shown them until they have,
and anyone who has read them is not given the pair.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Q, QuerySet
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from annotate import checks
from annotate.models import AgreedAnswer, Claim, Comment, Judgment, VotesRead
from annotate.questions.base import clean_text
from sidewise.errors import InputError
from studies import audit
from studies.locking import study_lock
from studies.models import Member, Pair
from studies.rubrics import dimension_names

MOST_VOTES = 200
_CITATION = re.compile(r"\[([AB]) ([^\]\n]{1,300})\]")  # as static/js/side.js writes one


class Vote(NamedTuple):
    """A judgment, with A and B as the pair's page shows them."""

    judgment: Judgment
    swapped: bool  # its annotator saw the sides the other way round
    winner: str
    scores: list[tuple[str, float | None, float | None]]  # a dimension's name, and the scores of A and B
    reason: SafeString


def yet_to_judge(member: Member) -> QuerySet[Pair] | None:
    """The pairs that a member holds or may yet be given. None unless they judge in a live study."""
    study = member.study
    annotator = study.annotators.in_team().filter(label=member.name, excluded_at=None).first()
    if annotator is None or annotator.is_revoked or not study.is_collecting:
        return None
    waiting = annotator.claims.filter(status__in=[Claim.Status.LEASED, Claim.Status.EXPIRED]).values("pair")
    done = annotator.claims.filter(status__in=[*Claim.ANSWERED, Claim.Status.SKIPPED]).values("pair")
    has_room = annotator.answers < (study.pairs_per_annotator or float("inf"))
    unread = Q(due__isnull=False) & ~Q(pk__in=annotator.pairs_read()) if has_room else Q(pk__in=[])
    return study.pairs.filter(unread | Q(pk__in=waiting)).exclude(pk__in=done)


def may_read_votes(member: Member, pair: Pair) -> bool:
    """Whether a member may read a pair's votes. If so, and there are any, they will not be given the pair."""
    with study_lock(member.study_id):
        if (hidden := yet_to_judge(member)) is not None and hidden.filter(pk=pair.pk).exists():
            return False
        if pair.claims.filter(status__in=Claim.ANSWERED).exists():
            note_read(member, [pair.pk])
        return True


def note_read(member: Member, pair_ids: Iterable[int]) -> None:
    """Record that a member has been shown votes on these pairs, so that they are not given them."""
    read = [VotesRead(study=member.study, pair_id=pk, reader=member.name) for pk in set(pair_ids)]
    VotesRead.objects.bulk_create(read, ignore_conflicts=True)


def votes_on(pair: Pair) -> list[Vote]:
    sides, names = (pair.first_id, pair.second_id), dimension_names(pair.study)
    judged = Judgment.objects.visible().filter(
        study=pair.study_id, candidate_a__in=sides, candidate_b__in=sides
    )
    votes = []
    for each in judged.select_related("annotator").order_by("pk")[:MOST_VOTES]:
        swapped = each.candidate_a_id != pair.first_id
        a, b = "ba" if swapped else "ab"
        scores = [
            (names.get(key, key), each.scores.get(f"{a}_{key}"), each.scores.get(f"{b}_{key}"))
            for key in dict.fromkeys(column[2:] for column in each.scores)
        ]
        winner = checks.SWAPPED[each.winner] if swapped else each.winner
        votes.append(Vote(each, swapped, winner, scores, with_citations(each.reason, swapped)))
    return votes


def with_citations(text: str, swapped: bool = False) -> SafeString:
    """A text as HTML, in which each citation links to its place on the side that now shows it."""
    plain, *rest = _CITATION.split(text)
    html = [escape(plain)]
    for letter, place, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        side = checks.SWAPPED[letter.lower()] if swapped else letter.lower()
        link = '<a href="#side-{0}" data-cites="{0}" data-place="{1}">[{2} {1}]</a>{3}'
        html.append(format_html(link, side, place, side.upper(), after))
    return mark_safe("".join(html))


def comment(pair: Pair, text: str, actor: str) -> None:
    if not (text := clean_text(text)):
        raise InputError("Write a comment first.")
    Comment.objects.create(study=pair.study, pair=pair, actor=actor, text=text)


def agree(pair: Pair, winner: str, reason: str, actor: str) -> None:
    """Record a pair's agreed answer or, with no `winner`, take it back. Its check is corrected too."""
    study = pair.study
    with study_lock(study.pk):
        known = study.known_pairs.filter(pair=pair).first()
        if not winner:
            AgreedAnswer.objects.filter(pair=pair).delete()
            audit.record(study, actor, f"Took back the agreed answer for pair {pair.pk}")
            return
        values = {"study": study, "winner": winner, "reason": clean_text(reason), "actor": actor}
        AgreedAnswer.objects.update_or_create(pair=pair, defaults=values)
        audit.record(study, actor, f"Recorded the agreed answer for pair {pair.pk}: {winner.capitalize()}")
        if known and known.winner != winner:
            checks.make_known(pair, known.purpose, winner, known.feedback, actor)


def use_as_check(pair: Pair, purpose: str, actor: str) -> None:
    """Make a practice or gold pair of a pair's agreed answer."""
    if (agreed := AgreedAnswer.objects.filter(pair=pair).first()) is None:
        raise InputError("This pair has no agreed answer.")
    checks.make_known(pair, purpose, agreed.winner, agreed.reason, actor)
