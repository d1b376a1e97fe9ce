"""What has been seen, and keeping the pairs in step with a change. Call under the study's lock."""

from __future__ import annotations

from sidewise.errors import InputError
from studies import pairing
from studies.locking import mark_boards_stale
from studies.models import Study

SEEN = "shown to an annotator or a model judge, ruled on, or used as a check"


def seen_candidates(study: Study) -> set[int]:
    return {each for pair in study.pairs.filter(served=True).values_list("first", "second") for each in pair}


def pair_again(study: Study) -> None:
    pairs = pairing.count_pairs(study)
    if pairs > pairing.MAX_PAIRS:
        raise InputError(f"That would make {pairs:,} pairs, over a study's limit of {pairing.MAX_PAIRS:,}.")
    pairing.sync_pairs(study)
    mark_boards_stale(study.pk)
