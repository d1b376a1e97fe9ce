"""Taking scenarios and candidates out of what is handed out, and putting them back.

Nothing is deleted and no lease is touched, so whoever has a withdrawn pair on screen can still answer it.
"""

from __future__ import annotations

from collections.abc import Sequence

from django.utils import timezone

from annotate.models import Claim
from importing.editing.candidates import describe
from importing.editing.common import Notice, in_chunks, pair_again
from importing.models import Import
from importing.undoing import UNRECORDED, journal_of
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.wording import count_of, list_of
from studies import audit
from studies.locking import study_lock
from studies.models import Candidate, Scenario, Study


def candidates_of(record: Import) -> list[Candidate]:
    """The current candidates that an import added or replaced."""
    if record.status == Import.Status.DONE and record.journal is None:
        raise InputError(UNRECORDED)
    current = record.study.candidates.filter(current=True)
    found = [each for some in in_chunks(current, journal_of(record).changed_candidates) for each in some]
    if not found:
        raise InputError(f"The study has no current candidate from import {record.pk}.")
    return found


def set_withdrawn(
    study: Study,
    withdrawn: bool,
    actor: str,
    *,
    scenarios: Sequence[Scenario] = (),
    candidates: Sequence[Candidate] = (),
) -> Notice:
    with study_lock(study.pk):
        ids = {each.pk for each in candidates}
        if replaced := ids.intersection(study.candidates.filter(current=False).values_list("pk", flat=True)):
            raise InputError(f"A later version has replaced candidate {min(replaced)}. Choose that one.")
        found_scenarios: list[Scenario] = []
        found_candidates: list[Candidate] = []
        for some in in_chunks(study.scenarios.exclude(withdrawn=withdrawn), {each.pk for each in scenarios}):
            found_scenarios += some.all()
            some.update(withdrawn=withdrawn)
        for others in in_chunks(study.candidates.exclude(withdrawn=withdrawn), ids):
            found_candidates += others.select_related("scenario", "system")
            others.update(withdrawn=withdrawn)

        notes = []
        if not withdrawn and (held := _in_withdrawn_scenarios(study, ids)):
            notes.append(
                f"Still not handed out, since the scenario is withdrawn: {count_of(held, 'candidate')}."
            )
        if not (found_scenarios or found_candidates):
            news = "That was withdrawn already." if withdrawn else "That was not withdrawn."
            return Notice(news, changed=False, notes=notes)
        checks = study.known_pairs.filter(pair__current=True)
        checks_before = checks.count()
        pair_again(study)
        if withdrawn:
            notes += _consequences(study, checks_before - checks.count())
        news = f"{'Withdrew' if withdrawn else 'Reinstated'} {_list(found_scenarios, found_candidates)}"
        audit.record(study, actor, news)
    return Notice(f"{news}.", notes=notes)


def _in_withdrawn_scenarios(study: Study, ids: set[int]) -> int:
    return len(
        ids.intersection(study.candidates.filter(scenario__withdrawn=True).values_list("pk", flat=True))
    )


def _consequences(study: Study, checks_lost: int) -> list[str]:
    """Notes on what a withdrawal means for answers, leases and checks."""
    notes = []
    retired = study.claims.filter(pair__current=False)
    if retired.filter(status=Claim.Status.JUDGED).exists():
        notes.append("The answers that were given still count.")
    leased = retired.filter(
        status=Claim.Status.LEASED, pair__served=True, assignment__expires_at__gt=timezone.now()
    )
    if holding := leased.values("annotator").distinct().count():
        notes.append(f"{count_of(holding, 'annotator')} can still finish what they have on screen.")
    if checks_lost:
        notes.append(f"That takes {count_of(checks_lost, 'practice or gold check')} out of use.")
    if study.is_collecting and not study.pairs.filter(target__gt=0).exists():
        notes.append("The study has nothing left to hand out.")
    return notes


def _list(scenarios: Sequence[Scenario], candidates: Sequence[Candidate]) -> str:
    named = [f"scenario {quote(each.name)}" for each in scenarios] + [describe(each) for each in candidates]
    return list_of(named, 5)
