"""Keep a study's pairs in step with its candidates. Call under the study's lock."""

from __future__ import annotations

from math import comb

from django.db.models import Count, Q

from studies import dealing
from studies.dealing import in_play
from studies.kinds import kind_of
from studies.models import Study

MAX_PAIRS = 100_000_000
# Up to here, every pair has a row, to be previewed or put to a model. Beyond, only those that are dealt.
ALL_MADE_UP_TO = 20_000


def has_withdrawn(study: Study) -> bool:
    return study.candidates.filter(current=True).exclude(pk__in=in_play(study)).exists()


def count_pairs(study: Study) -> int:
    """Those that its candidates allow, whether or not they have a row yet."""
    sizes = in_play(study).values_list("scenario", "step_limit").annotate(size=Count("pk"))
    return sum(comb(size, kind_of(study).size) for *_, size in sizes)


def sync_pairs(study: Study) -> None:
    """Retire the pairs whose candidates are out of play, bring back the others, and share the work out."""
    resting = study.candidates.filter(
        Q(current=False) | Q(withdrawn=True) | Q(scenario__withdrawn=True) | Q(system__retired=True)
    )
    retired = Q(first__in=resting) | Q(second__in=resting)
    study.pairs.filter(retired, current=True).update(current=False, target=0, due=None)
    study.pairs.filter(~retired, current=False).update(current=True)
    if kind_of(study).size == 1 or count_pairs(study) <= ALL_MADE_UP_TO:
        dealing.make_every_pair(study)
    sync_readiness(study)
    dealing.share_out(study)


def sync_readiness(study: Study) -> None:
    unready = study.candidates.filter(ready=False)
    held = Q(first__in=unready) | Q(second__in=unready)
    study.pairs.filter(held, ready=True).update(ready=False)
    study.pairs.filter(~held, ready=False).update(ready=True)
