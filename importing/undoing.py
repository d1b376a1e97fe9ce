"""Undo an import: check that it can be, work out what would change, and take it back in one transaction."""

from __future__ import annotations

from typing import Any

import numpy as np

from importing import batches, contents
from importing.batches import rows_held
from importing.contents import is_storing
from importing.editing.common import SEEN, in_chunks, pair_again, seen_candidates
from importing.journal import NAME_LISTS, Journal
from importing.models import Import
from ratings.publishing.models import PublishedReason, Version
from ratings.publishing.versions import versions_of
from sidewise.errors import InputError
from sidewise.wording import count_of, list_of, printable
from step_labels.models import Ruling
from step_labels.question import mark_again
from studies import audit, blinding, jobs, lifecycle, media
from studies.locking import study_lock
from studies.models import Study

Facts = dict[str, Any]

UNRECORDED = (
    "This import was made by Sidewise 0.1.0, which kept no record of what an import added, "
    "so it cannot be taken back as a whole. Its scenarios and candidates can be withdrawn."
)

# An import never changes these on a candidate that it overwrites, though a researcher may have since.
_PLACE = {
    "id",
    "study_id",
    "scenario_id",
    "system_id",
    "step_limit",
    "attempt",
    "version",
    "current",
    "withdrawn",
}


def without_change(now: Facts, before: Facts, after: Facts) -> Facts:
    """Take one import's change out of a candidate's facts. What later imports have added or changed stays."""
    kept = dict(now)
    for key, value in after.items():
        if isinstance(value, dict):
            kept[key] = without_change(now.get(key, {}), before.get(key, {}), value)
        elif now.get(key) == value != before.get(key):
            kept[key] = before.get(key)
    return {key: value for key, value in kept.items() if value not in (None, {})}


def journal_of(record: Import) -> Journal:
    return Journal(**(record.journal or {}))


def title_of(record: Import) -> str:
    return f"import {record.pk} ({printable(list_of(record.names))})"


def find_import(study: Study, import_id: int | None) -> Import:
    """Find an import by its id or, with none, the latest that changed anything."""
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
    """The imports that have not been undone, in the order in which they took effect."""
    done = study.imports.filter(status=Import.Status.DONE).defer("report")
    return sorted(done, key=lambda each: (journal_of(each).position, each.pk))


def later_imports(record: Import) -> list[tuple[Import, Journal]]:
    """The imports after this one that changed anything."""
    position = journal_of(record).position
    journals = [(each, journal_of(each)) for each in in_order(record.study)]
    return [(each, own) for each, own in journals if own.position > position and not own.is_empty]


def obstacle(record: Import) -> str:
    """Why an import cannot be undone now. Empty if it can."""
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
    """Whether a later import depends on an earlier one. Adding to the same scenario does not count."""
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


class UndoPlan:
    def __init__(self, record: Import) -> None:
        if reason := obstacle(record):
            raise InputError(reason)
        self.record, self.study = record, record.study
        self.journal = journal = journal_of(record)
        self.later = later_imports(record)
        self.notes: list[str] = []

        added = set(journal.candidates)
        held = self.study.candidates.values_list("pk", "scenario", "system__name")
        staying = [row for row in held if row[0] not in added]
        self.is_emptied = not staying
        systems = {row[2] for row in staying}
        # One that only imported judgments name has a row for its description alone.
        plain = self.study.systems.filter(scaffold="", model="", link="", description="", retired=False)
        self.systems = {*(row[2] for row in held), *plain.values_list("name", flat=True)} - systems
        in_use = {row[1] for row in staying}.union(*(own.known_scenarios for _, own in self.later))
        self.scenarios = set(journal.scenarios) - in_use
        if kept := len(journal.scenarios) - len(self.scenarios):
            self.notes.append(
                f"Later imports use {count_of(kept, 'scenario')} that it added, which the study keeps."
            )
        self.scenario_edits = self._revertible_edits()
        self.labels = self._standing_labels()
        self.names = self._unneeded_names(systems)
        self.judgments = self.study.judgments.filter(batch__in=journal.batches).count()
        self._note_the_rest()

    @property
    def counts(self) -> dict[str, int]:
        journal = self.journal
        return {
            "candidates": len(journal.candidates) - len(journal.superseded),
            "scenarios": len(self.scenarios),
            "systems": len(self.systems),
            "judgments": self.judgments,
            "step_labels": len(self.labels),
            "names": sum(map(len, self.names.values())),
            "replaced_candidates": len(journal.superseded) + len(journal.overwritten),
            "facts": len(journal.fact_edits),
            "edited_scenarios": len({row[0] for row in self.scenario_edits}),
        }

    @property
    def effects(self) -> list[str]:
        """What undoing takes back, as phrases."""
        phrases = {
            "candidates": ("", self.study.candidate_noun, ""),
            "scenarios": ("", "scenario", ""),
            "systems": ("", "system", ""),
            "judgments": ("", "imported judgment", ""),
            "step_labels": ("", "imported step label", ""),
            "names": ("", "name", " on the lists for masking"),
            "replaced_candidates": ("its replacement of ", self.study.candidate_noun, ""),
            "facts": ("the facts that it gave to ", self.study.candidate_noun, ""),
            "edited_scenarios": ("its edits to ", "scenario", ""),
        }
        counts = self.counts
        return [
            f"{before}{count_of(counts[key], noun)}{after}"
            for key, (before, noun, after) in phrases.items()
            if counts[key]
        ]

    @property
    def summary(self) -> str:
        return list_of(self.effects, 8) or "nothing that still stands"

    def _revertible_edits(self) -> list[list[Any]]:
        if not self.journal.scenario_edits:
            return []
        scenarios = {each.pk: each for each in self.study.scenarios.all()}
        seen = set(self.study.pairs.filter(served=True).values_list("scenario", flat=True))
        revertible, shown, edited = [], set(), set()
        for edit in self.journal.scenario_edits:
            scenario, column, _, after = edit
            if scenario in self.scenarios:
                continue
            if getattr(scenarios[scenario], column) != after:
                edited.add(scenario)
            elif column == "prompt" and scenario in seen:
                shown.add(scenario)
            else:
                revertible.append(edit)
        if shown:
            self.notes.append(
                f"The imported prompt is kept in {count_of(len(shown), 'scenario')} already in use."
            )
        if edited:
            self.notes.append(f"Later edits to {count_of(len(edited), 'scenario')} are kept.")
        return revertible

    def _standing_labels(self) -> list[tuple[int, str | None]]:
        """Each imported ruling that no researcher has overruled, with the label that it goes back to."""
        if not self.journal.labels:
            return []
        imported = self.study.rulings.filter(actor=Ruling.IMPORTED)
        rulings = {row[1:]: row[0] for row in imported.values_list("pk", "candidate", "action", "label")}
        return [
            (rulings[run, action, after], before)
            for run, action, before, after in self.journal.labels
            if (run, action, after) in rulings
        ]

    def _unneeded_names(self, systems: set[str]) -> dict[str, list[str]]:
        """The masked names that this import added and no remaining system needs."""
        others = [journal_of(each) for each in in_order(self.study) if each.pk != self.record.pk]
        aliases = {alias for own in others if not own.is_empty for alias in own.aliases}
        lists = blinding.with_names(Study(), sorted(systems), sorted(aliases))
        needed = {name.casefold() for names in lists for name in names}
        unneeded = {}
        for column in NAME_LISTS:
            added = set(self.journal.names.get(column, ()))
            listed = getattr(self.study, column)
            unneeded[column] = [name for name in listed if name in added and name.casefold() not in needed]
        return unneeded

    def _note_the_rest(self) -> None:
        study, frozen = self.study, (Version.Status.DRAFT, Version.Status.PUBLISHED)
        versions = versions_of(study).filter(status__in=frozen, created_at__gt=self.record.created_at)
        if versions.exists():
            self.notes.append(
                "A publication or draft that was made since is frozen, and keeps whatever it took from this "
                "import. To change what is public, publish a new version and withdraw the old one."
            )
        if self.is_emptied and study.is_collecting:
            self.notes.append("The study is left with nothing to hand out.")
        if self.is_emptied and study.kind == Study.Kind.STEPS and not self.journal.set_kind:
            self.notes.append("It stays a step-label study.")


def undo(record: Import, actor: str) -> tuple[UndoPlan, str]:
    """Undo an import. Return what was done, and a sentence that says so."""
    study = record.study
    with study_lock(study.pk):
        study.refresh_from_db()
        plan = UndoPlan(find_import(study, record.pk))
        news = f"Undid {title_of(record)}, taking back {plan.summary}"
        _take_back_candidates(plan)
        _take_back_scenarios(plan)
        _take_back_labels(plan)
        study.batches.filter(pk__in=plan.journal.batches).update(complete=False)
        _take_back_settings(plan)
        _leave_to_later_imports(plan)
        study.imports.filter(pk=record.pk).update(status=Import.Status.UNDONE, journal=None)
        contents.delete_unused(study)
        pair_again(study)
        media.release_ready(study)
        audit.record(study, actor, news)
    # If the process dies here, the hidden judgments are swept up like those of an abandoned import.
    _forget_judgments(study, plan.journal)
    plan.notes += media.remove_now()
    return plan, f"{news}."


def _take_back_candidates(plan: UndoPlan) -> None:
    study, journal = plan.study, plan.journal
    for some in in_chunks(study.candidates.all(), journal.candidates):
        some.delete()
    for some in in_chunks(study.candidates.all(), journal.superseded):
        some.update(current=True)
    for row in journal.overwritten:
        study.candidates.filter(pk=row["id"]).update(**{name: row[name] for name in row.keys() - _PLACE})
    for candidate, before, after in journal.fact_edits:
        for now in study.candidates.filter(pk=candidate).values_list("facts", flat=True):
            facts = without_change(now, before, after)
            study.candidates.filter(pk=candidate).update(facts=facts, outcome=facts.get("outcome"))
    study.systems.filter(candidates=None, name__in=plan.systems).delete()


def _take_back_scenarios(plan: UndoPlan) -> None:
    for some in in_chunks(plan.study.scenarios.all(), plan.scenarios):
        some.delete()
    for scenario, column, before, _ in plan.scenario_edits:
        plan.study.scenarios.filter(pk=scenario).update(**{column: before})


def _take_back_labels(plan: UndoPlan) -> None:
    rulings = plan.study.rulings.all()
    for some in in_chunks(rulings, [ruling for ruling, before in plan.labels if before is None]):
        some.delete()
    for ruling, before in plan.labels:
        if before is not None:
            rulings.filter(pk=ruling).update(label=before)
    for run in plan.study.known_pairs.values_list("pair__first", flat=True) if plan.labels else ():
        mark_again(run)


def _take_back_settings(plan: UndoPlan) -> None:
    study, journal = plan.study, plan.journal
    for column, unneeded in plan.names.items():
        gone = set(unneeded)
        setattr(study, column, [name for name in getattr(study, column) if name not in gone])
    if journal.set_simulated and not (study.judgments.visible().exists() or study.assignments.exists()):
        study.simulated = False
    if journal.set_kind and plan.is_emptied:
        lifecycle.set_kind(study, "")
    study.save(update_fields=[*plan.names, "simulated"])


def _leave_to_later_imports(plan: UndoPlan) -> None:
    """Hand what stays to the later imports that need it, so that undoing them too leaves nothing."""
    journal, study = plan.journal, plan.study
    kept = set(journal.scenarios) - plan.scenarios
    for position, (record, later) in enumerate(plan.later):
        inherited = kept.intersection(later.known_scenarios)
        kept -= inherited
        later.scenarios += sorted(inherited)
        if position == 0:
            for column, names in journal.names.items():
                listed = set(getattr(study, column))
                later.names.setdefault(column, []).extend(name for name in names if name in listed)
        if journal.set_kind and study.kind and later.candidates:
            later.set_kind = True
        if journal.set_simulated and study.simulated and later.batches:
            later.set_simulated = True
        study.imports.filter(pk=record.pk).update(journal=later.to_dict())


def _forget_judgments(study: Study, journal: Journal) -> None:
    if not journal.batches:
        return
    for batch in study.batches.filter(pk__in=journal.batches):
        batches.discard(batch)
    with study_lock(study.pk):
        if study.batches.filter(complete=False).exists():
            return  # an import that is under way may be about to use them
        # Deleting someone whose reasons are published would take those out of a frozen version.
        quoted = PublishedReason.objects.exclude(annotator=None).values("annotator")
        imported = study.annotators.filter(identity__startswith="imported:", judgments=None)
        imported.exclude(pk__in=quoted).delete()
        batches.imported_models(study).filter(judgments=None).delete()
