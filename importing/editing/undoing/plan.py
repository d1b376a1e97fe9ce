"""What undoing an import would change. Working it out writes nothing."""

from __future__ import annotations

from typing import Any

from annotate.models import Import, Ruling
from importing.editing.undoing.obstacles import in_order, journal_of, later_imports, obstacle
from importing.journal import NAME_LISTS
from ratings.publishing.models import Version
from ratings.publishing.versions import versions_of
from sidewise.errors import InputError
from sidewise.wording import count_of, list_of
from studies import blinding
from studies.models import Study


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
        """Each completes "It takes back …"."""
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
                f"The prompt that it gave stays in {count_of(len(shown), 'scenario')} in use already."
            )
        if edited:
            self.notes.append(f"What was edited since stays, in {count_of(len(edited), 'scenario')}.")
        return revertible

    def _standing_labels(self) -> list[tuple[int, str | None]]:
        """Each ruling with the label that it goes back to. One that a researcher has overruled is theirs."""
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
        """A name that would give away a system that stays is still masked."""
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
