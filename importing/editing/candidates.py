"""Editing a candidate: in place until it has been seen, and as a new version from then on."""

from __future__ import annotations

from copy import copy
from itertools import count

from django.db.models import Q

from importing.contents import ContentStore
from importing.editing.common import SEEN, Notice, clean_long_text, clean_name, pair_again, same_text
from importing.limits import check_systems
from sidewise.errors import InputError
from sidewise.formats.cells import quote, trim
from sidewise.formats.limits import MAX_STEP_LIMIT
from sidewise.formats.records import CandidateRecord
from sidewise.wording import list_of
from studies import audit, blinding
from studies.jobs import no_progress
from studies.kinds import kind_of
from studies.locking import study_lock
from studies.models import Candidate, Study, System

NO_STEP_LIMIT = 0


def find_candidate(study: Study, candidate_id: int) -> Candidate:
    if candidate := study.candidates.filter(pk=candidate_id).first():
        return candidate
    raise InputError(
        f"“{study.name}” has no candidate {candidate_id}. `sidewise candidates {study.slug}` lists them."
    )


def describe(candidate: Candidate) -> str:
    return f"candidate {candidate.pk} ({quote(candidate.system.name)} on {quote(candidate.scenario.name)})"


def plan_of(candidate: Candidate) -> str | None:
    return candidate.content.body["plan"] if candidate.study.kind == Study.Kind.PLANS else None


def is_seen(candidate: Candidate) -> bool:
    return candidate.study.pairs.filter(Q(first=candidate) | Q(second=candidate), served=True).exists()


def why_fixed(candidate: Candidate) -> str:
    """Why a candidate cannot be edited. Empty if it can."""
    if not candidate.current:
        return "A later version has replaced this one, which stays as it was shown."
    if not kind_of(candidate.study).revises_seen_candidates and is_seen(candidate):
        return f"This run stays as it is, since it has been {SEEN}. It can be withdrawn."
    return ""


def edit_candidate(
    candidate: Candidate,
    actor: str,
    *,
    plan: str | None = None,
    system: str | None = None,
    step_limit: int | None = None,
) -> tuple[Candidate, Notice]:
    """Change a candidate's text, system or step limit, and return its current version.

    None changes nothing.
    """
    study = candidate.study
    with study_lock(study.pk):
        study.refresh_from_db()
        earlier = find_candidate(study, candidate.pk)
        if reason := why_fixed(earlier):
            raise InputError(reason)
        edited, described, notes = copy(earlier), [], []
        if system is not None and trim(system) != earlier.system.name:
            edited.system = _system(study, clean_name(system, "A system's name"))
            described.append(f"its system to {quote(edited.system.name)}")
        if step_limit is not None and (step_limit or None) != earlier.step_limit:
            if not NO_STEP_LIMIT <= step_limit <= MAX_STEP_LIMIT:
                raise InputError(f"A step limit is a whole number from 1 to {MAX_STEP_LIMIT:,}.")
            edited.step_limit = step_limit or None
            described.append(f"its step limit from {earlier.step_limit or 'none'} to {step_limit or 'none'}")
        if described:
            edited.attempt = _free_attempt(edited)
        if edited.attempt != earlier.attempt:
            notes.append(f"It is now attempt {edited.attempt}, since there was an attempt {earlier.attempt}.")
        if plan is not None and _rewrite(edited, plan):
            described.append("its text")
        if not described:
            return earlier, Notice(f"Candidate {earlier.pk} was like that already.", changed=False)

        edited.before_edits = earlier.before_edits or {
            "system": earlier.system.name,
            "step_limit": earlier.step_limit,
            "attempt": earlier.attempt,
            "digest": study.contents.values_list("digest", flat=True).get(pk=earlier.content_id),
        }
        news = f"Edited {describe(earlier)}: {list_of(described)}"
        if is_seen(earlier):
            study.candidates.filter(pk=earlier.pk).update(current=False)
            edited.pk, edited.version = None, earlier.version + 1
            edited.save(force_insert=True)
            news += f", as version {edited.version} (candidate {edited.pk})"
            notes.append(
                "The earlier version stays as it was shown, and any judgments of it still count for "
                f"{quote(earlier.system.name)}. The new one is judged afresh."
            )
        else:
            if edited.step_limit != earlier.step_limit:
                study.pairs.filter(Q(first=earlier) | Q(second=earlier)).delete()
            edited.save()
            study.systems.filter(pk=earlier.system_id, candidates=None).delete()
        pair_again(study)
        audit.record(study, actor, news)
    return edited, Notice(f"{news}.", notes=notes)


def _system(study: Study, name: str) -> System:
    check_systems(study, [(name, None)])
    study.masked_names, study.everyday_names, study.unmasked_names = blinding.with_names(study, [name], [])
    study.save(update_fields=["masked_names", "everyday_names", "unmasked_names"])
    return System.objects.get_or_create(study=study, name=name)[0]


def _free_attempt(moved: Candidate) -> str:
    beside = moved.scenario.candidates.filter(system=moved.system, step_limit=moved.step_limit, current=True)
    taken = set(beside.values_list("attempt", flat=True))
    if moved.attempt not in taken:
        return moved.attempt
    return next(str(number) for number in count(1) if str(number) not in taken)


def _rewrite(candidate: Candidate, plan: str) -> bool:
    """Give a candidate a new plan. Return False if the text is the same."""
    if (earlier := plan_of(candidate)) is None:
        raise InputError("A run is a record of what an agent did, so only a plan's text can be edited.")
    if same_text(plan, earlier):
        return False
    text = clean_long_text(plan, "A plan")
    store = ContentStore(no_progress)
    [stored] = store.identify([CandidateRecord(candidate.scenario.name, candidate.system.name, plan=text)])
    store.store(candidate.study, [stored], blinding.blind_of(candidate.study))
    candidate.content_id, candidate.length = stored.content_id, stored.length
    return True
