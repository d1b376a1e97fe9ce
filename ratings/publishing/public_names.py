"""The names under which a publication lists annotators, scenarios, pairs, sets and runs.

A scenario's own name may be its prompt, and an imported label may be a participant's id, so each is replaced
by a number. Numbers follow the order of the names, so that resamples fall as they do on the dashboard.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from annotate.export import csv_text
from studies.blinding import blind_prompt
from studies.models import Study

SCENARIOS_NAME = "scenarios.csv"


class PublicNames:
    """Make one inside the snapshot that the rows are read in."""

    def __init__(self, study: Study, with_prompts: bool) -> None:
        self._study, self._with_prompts = study, with_prompts

    @cached_property
    def annotators(self) -> dict[str, str]:
        word = "simulated" if self._study.simulated else "annotator"  # the file may travel without its page
        return _numbered(word, self._study.annotators.values_list("pseudonym", flat=True))

    @cached_property
    def scenarios(self) -> dict[str, str]:
        names = {*self._study.scenarios.values_list("name", flat=True), *self._labels("scenario")}
        return {name: name for name in names} if self._with_prompts else _numbered("scenario", names)

    @cached_property
    def runs(self) -> dict[str, str]:
        names = [run.trajectory for run in self._study.candidates.select_related("scenario", "system")]
        return {name: name for name in names} if self._with_prompts else _numbered("run", names)

    @cached_property
    def attempts(self) -> dict[str, str]:
        stored = self._study.candidates.values_list("attempt", flat=True).distinct()
        names = {*stored, *self._labels("a_attempt"), *self._labels("b_attempt")}
        counts = {name: name for name in names if name.isdigit() and len(name) <= 3}
        return _numbered("attempt", names - counts.keys()) | counts

    def rename(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
        """Some judgments, as columns, under their public names."""
        return dict(columns) | {
            column: [names.get(value, "") for value in columns[column]]
            for column, names in self._by_column.items()
            if column in columns
        }

    def scenario_lines(self) -> Iterator[str]:
        """The prompts of the scenarios that people have judged, as annotators saw them."""
        study = self._study
        judged = {
            *study.judgments.counted().values_list("scenario", flat=True).distinct(),
            *study.labellings.values_list("claim__pair__scenario__name", flat=True).distinct(),
            *study.rulings.values_list("candidate__scenario__name", flat=True).distinct(),
        }
        yield csv_text([("scenario", "prompt")])
        for name, prompt in study.scenarios.order_by("name").values_list("name", "prompt"):
            if name in judged:
                yield csv_text([(name, blind_prompt(study, prompt)["text"])])

    @cached_property
    def _by_column(self) -> dict[str, dict[str, str]]:
        return {
            "annotator": self.annotators,
            "scenario": self.scenarios,
            **dict.fromkeys(("a_attempt", "b_attempt"), self.attempts),
            **{column: _numbered(column, self._labels(column)) for column in ("pair", "set")},
        }

    def _labels(self, column: str) -> Iterable[str]:
        return self._study.judgments.visible().order_by().values_list(column, flat=True).distinct()


def _numbered(word: str, names: Iterable[str]) -> dict[str, str]:
    ordered = sorted(set(names) - {""})
    return {
        name: f"{word}-{number:0{len(str(len(ordered)))}}" for number, name in enumerate(ordered, start=1)
    }
