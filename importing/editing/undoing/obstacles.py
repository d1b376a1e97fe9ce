"""Whether an import can be undone."""

from __future__ import annotations

import numpy as np

from annotate.models import Import
from importing.batches import rows_held
from importing.editing.pairs import SEEN, seen_candidates
from importing.journal import Journal
from importing.leftovers import is_storing
from sidewise.errors import InputError
from sidewise.wording import list_of, printable
from studies import jobs
from studies.models import Study

UNRECORDED = (
    "This import was made by Sidewise 0.1.0, which kept no record of what an import added, "
    "so it cannot be taken back as a whole. Its scenarios and candidates can be withdrawn."
)


def journal_of(record: Import) -> Journal:
    return Journal(**(record.journal or {}))


def title_of(record: Import) -> str:
    return f"import {record.pk} ({printable(list_of(record.names))})"


def find_import(study: Study, import_id: int | None) -> Import:
    """With no id, the latest that changed anything."""
    if import_id is not None:
        if record := study.imports.filter(pk=import_id).first():
            return record
        raise InputError(
            f"“{study.name}” has no import {import_id}. `sidewise imports {study.slug}` lists them."
        )
    standing = [each for each in in_order(study) if each.journal is None or not journal_of(each).is_empty]
    if not standing:
        hint = "" if study.imports.exists() else " A study from an archive comes without its imports."
        raise InputError(f"“{study.name}” has no import to undo.{hint}")
    return standing[-1]


def in_order(study: Study) -> list[Import]:
    """Those that stand, as they took effect: an upload may be confirmed long after it was made."""
    done = study.imports.filter(status=Import.Status.DONE).defer("report")
    return sorted(done, key=lambda each: (journal_of(each).position, each.pk))


def later_imports(record: Import) -> list[tuple[Import, Journal]]:
    """One that changed nothing builds on nothing."""
    position = journal_of(record).position
    journals = [(each, journal_of(each)) for each in in_order(record.study)]
    return [(each, own) for each, own in journals if own.position > position and not own.is_empty]


def obstacle(record: Import) -> str:
    """Why it cannot be undone now. Empty if it can."""
    if record.status == Import.Status.UNDONE:
        return "This import has been undone already."
    if record.status != Import.Status.DONE:
        return "This import has stored nothing, so there is nothing to undo."
    if record.journal is None:
        return UNRECORDED
    study, journal = record.study, journal_of(record)
    if journal.is_empty:
        return "This import changed nothing, so there is nothing to undo."
    if seen := journal.changed_candidates & seen_candidates(study):
        return (
            f"This import cannot be undone, since {len(seen):,} of its candidates "
            f"{'has' if len(seen) == 1 else 'have'} been {SEEN}. You can withdraw what it brought instead."
        )
    if building := [title_of(each) for each, own in later_imports(record) if _builds_on(study, own, journal)]:
        return f"First undo what builds on this import: {list_of(building[::-1])}."
    if taken := _in_a_replaced_ones_place(study, journal):
        return f"Candidate {taken} has since been moved to the place of one that this would bring back."
    confirmed = study.imports.filter(status=Import.Status.IMPORTING).values_list("pk", flat=True)
    waiting = study.jobs.filter(status__in=jobs.UNFINISHED, arguments__import_id__in=list(confirmed))
    if waiting.exists() or is_storing(study):
        return "Another import is being stored. Try again when it has finished."
    return ""


def _in_a_replaced_ones_place(study: Study, journal: Journal) -> int | None:
    if not journal.superseded:
        return None
    rows = study.candidates.values_list("pk", "current", "scenario", "system", "step_limit", "attempt")
    returning, leaving = set(journal.superseded), set(journal.candidates)
    places = {row[2:] for row in rows if row[0] in returning}
    return next((row[0] for row in rows if row[1] and row[0] not in leaving and row[2:] in places), None)


def _builds_on(study: Study, later: Journal, journal: Journal) -> bool:
    """Only adding to the same scenario does not count: the scenario simply stays."""
    ours = journal.changed_candidates | {row[0] for row in journal.labels}
    theirs = {*later.known_candidates, *later.superseded, *later.changed_candidates}
    theirs.update(row[0] for row in later.labels)
    edited = {tuple(row[:2]) for row in journal.scenario_edits}
    if ours & theirs or any(tuple(row[:2]) in edited for row in later.scenario_edits):
        return True
    # A file that has grown added only its new rows.
    return any(
        rows_held(*grown, *first) for first in _files(study, journal) for grown in _files(study, later)
    )


def _files(study: Study, journal: Journal) -> list[tuple[str, np.ndarray]]:
    batches = study.batches.filter(pk__in=journal.batches)
    return [(each.file_name, np.frombuffer(each.row_hashes, "<u8")) for each in batches]
