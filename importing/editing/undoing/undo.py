"""Undoing an import. One transaction hides all of it, and the bulky parts are then cleared away."""

from __future__ import annotations

from annotate.models import Import
from importing import batches, leftovers, verdicts
from importing.editing.pairs import pair_again
from importing.editing.rows import in_chunks
from importing.editing.undoing.facts import without_change
from importing.editing.undoing.obstacles import find_import, title_of
from importing.editing.undoing.plan import UndoPlan
from importing.journal import Journal
from ratings.publishing.models import PublishedReason
from step_labels.question import mark_again
from studies import audit, lifecycle, media
from studies.locking import study_lock
from studies.models import Study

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


def undo(record: Import, actor: str) -> tuple[UndoPlan, str]:
    """Returns what was done, and the sentence that says so."""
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
        leftovers.delete_unused(study)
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
    """What stays for the sake of later imports becomes theirs, so that undoing them too leaves nothing."""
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
        verdicts.imported_models(study).filter(judgments=None).delete()
