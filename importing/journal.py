"""What an import changed, kept so that it can be undone.

It names rows by id, so it lives on the import's record, which a study archive leaves behind.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from annotate.models import Batch
from importing.changes import SCENARIO_TEXTS, Changes
from importing.contents import Incoming
from importing.models import Import
from sidewise.formats.decoding import storable
from step_labels.models import Ruling
from studies.models import Study

NAME_LISTS = tuple(each.name for each in Study._meta.fields if each.name.endswith("_names"))

Row = dict[str, Any]


@dataclass
class Journal:
    position: int = 0  # among the study's imports, in the order in which they took effect

    # The ids of what it added.
    scenarios: list[int] = field(default_factory=list)
    candidates: list[int] = field(default_factory=list)
    batches: list[int] = field(default_factory=list)
    contents: list[int] = field(default_factory=list)
    names: dict[str, list[str]] = field(default_factory=dict)  # by the study's list that they joined

    # What it changed.
    superseded: list[int] = field(default_factory=list)  # candidates that it gave a new version
    overwritten: list[Row] = field(default_factory=list)  # unseen candidates, as they were before
    scenario_edits: list[list[Any]] = field(default_factory=list)  # scenario, column, before and after
    labels: list[list[Any]] = field(default_factory=list)  # candidate, action, before or None, and after
    fact_edits: list[list[Any]] = field(default_factory=list)  # candidate, before and after
    set_kind: bool = False
    set_simulated: bool = False

    # What its files brought too, but the study held already.
    known_scenarios: list[int] = field(default_factory=list)
    known_candidates: list[int] = field(default_factory=list)
    aliases: list[str] = field(default_factory=list)  # all that its runs need masked, new or not

    @property
    def changed_candidates(self) -> set[int]:
        return {*self.candidates, *(row["id"] for row in self.overwritten)}

    @property
    def is_empty(self) -> bool:
        return not (
            self.scenarios
            or self.changed_candidates
            or self.batches
            or self.scenario_edits
            or self.labels
            or self.fact_edits
        )

    def to_dict(self) -> dict[str, Any]:
        return dict(vars(self))


class Recorder:
    """Builds an import's journal. Make it before the changes, and finish it under the same lock."""

    def __init__(self, changes: Changes, incoming: Sequence[Incoming], scenarios: Iterable[str]) -> None:
        self._study = study = changes.study
        self._settings = Study.objects.values("kind", "simulated", *NAME_LISTS).get(pk=study.pk)
        self._scenarios = self._scenario_rows()
        self._labels = self._imported_step_labels()
        self._last_candidate = study.candidates.order_by("pk").values_list("pk", flat=True).last() or 0
        self._replaced = [
            {each.attname: getattr(earlier, each.attname) for each in earlier._meta.concrete_fields}
            for _, earlier in changes.matches.replaced
        ]
        brought = {(*each.place, each.digest) for each in incoming}
        systems = {each.record.system for each in incoming}
        held = study.candidates.filter(current=True, system__name__in=systems).values_list(
            "pk", "scenario__name", "system__name", "step_limit", "content__digest"
        )
        named = {*scenarios, *(each.record.scenario for each in incoming)}
        self._journal = Journal(
            position=study.imports.filter(status__in=Import.FINISHED).count() + 1,
            contents=sorted({each.content_id for each in changes.to_store}),
            fact_edits=_fact_edits(changes),
            known_scenarios=[pk for pk, row in self._scenarios.items() if row["name"] in named],
            known_candidates=[row[0] for row in held if row[1:] in brought],
            aliases=sorted({storable(alias) for each in incoming for alias in each.record.aliases}),
        )

    def finish(self, batches: Sequence[Batch]) -> Journal:
        study, journal, before = self._study, self._journal, self._settings
        journal.batches = [batch.pk for batch in batches]
        journal.set_kind = study.kind != before["kind"]
        journal.set_simulated = study.simulated != before["simulated"]
        for column in NAME_LISTS:
            earlier = set(before[column])
            journal.names[column] = [name for name in getattr(study, column) if name not in earlier]
        for pk, row in self._scenario_rows().items():
            if was := self._scenarios.get(pk):
                journal.scenario_edits += [
                    [pk, column, was[column], row[column]]
                    for column in SCENARIO_TEXTS
                    if was[column] != row[column]
                ]
            else:
                journal.scenarios.append(pk)
        journal.candidates = list(
            study.candidates.filter(pk__gt=self._last_candidate).values_list("pk", flat=True)
        )
        retired = set(study.candidates.filter(current=False).values_list("pk", flat=True))
        journal.superseded = [row["id"] for row in self._replaced if row["id"] in retired]
        journal.overwritten = [row for row in self._replaced if row["id"] not in retired]
        journal.labels = [
            [*action, self._labels.get(action), label]
            for action, label in self._imported_step_labels().items()
            if self._labels.get(action) != label
        ]
        return journal

    def _scenario_rows(self) -> dict[int, Row]:
        return {row["id"]: dict(row) for row in self._study.scenarios.values()}

    def _imported_step_labels(self) -> dict[tuple[int, int], str]:
        """The imported label of each action, by the run's id and the action's number."""
        rulings = self._study.rulings.filter(actor=Ruling.IMPORTED)
        return {
            (run, action): label for run, action, label in rulings.values_list("candidate", "action", "label")
        }


def _fact_edits(changes: Changes) -> list[list[Any]]:
    held = changes.study.candidates.values_list("facts", flat=True)
    edits = [[each.pk, held.get(pk=each.pk), each.facts] for each in changes.matches.with_new_facts]
    return [edit for edit in edits if edit[1] != edit[2]]
