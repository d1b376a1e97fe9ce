"""How the scenarios in an import's files join those of the study."""

from __future__ import annotations

from collections.abc import Iterable

from importing.contents import Incoming
from sidewise.errors import InputError, locate
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.records import CandidateRecord, ScenarioRecord
from studies.models import Scenario


def merge_scenarios(
    held: dict[str, Scenario], records: Iterable[ScenarioRecord], incoming: Iterable[Incoming], seen: set[int]
) -> tuple[list[Scenario], list[str]]:
    """Adds to `held`, saving nothing. Returns the stored scenarios that it edited, and warnings."""
    edited, warnings = [], []
    for record in records:
        _check_name(record.name, "scenario", record)
        scenario = held.setdefault(record.name, Scenario(name=record.name))
        before = (scenario.prompt, scenario.harm_category, scenario.tags)
        prompt = storable(record.prompt)
        if not scenario.prompt:
            scenario.prompt = prompt
        elif prompt and prompt.split() != scenario.prompt.split():
            where, name = locate(record.file, record.row), quote(record.name)
            if not record.from_table:
                warnings.append(
                    f"{where}: the prompt of {name} is worded differently. The earlier one stays."
                )
            elif scenario.pk in seen:
                cause = f"annotators have seen scenario {name} with another prompt. Give this one a new name"
                raise InputError(cause, file=record.file, row=record.row)
            else:
                warnings.append(f"{where}: this prompt replaces the earlier one of {name}.")
                scenario.prompt = prompt
        if record.harm_category and (record.from_table or not scenario.harm_category):
            scenario.harm_category = storable(record.harm_category)
        if record.tags and (record.from_table or not scenario.tags):
            scenario.tags = [storable(tag) for tag in record.tags]
        if scenario.pk and before != (scenario.prompt, scenario.harm_category, scenario.tags):
            edited.append(scenario)
    for each in incoming:
        _check_name(each.record.scenario, "scenario", each.record)
        _check_name(each.record.system, "system", each.record)
        held.setdefault(each.record.scenario, Scenario(name=each.record.scenario))
    return edited, warnings


def _check_name(name: str, what: str, record: ScenarioRecord | CandidateRecord) -> None:
    if len(name) > MAX_NAME_CHARACTERS or storable(name) != name:
        cause = f"the {what}'s name {quote(name)} is not text of up to {MAX_NAME_CHARACTERS} characters"
        raise InputError(cause, file=record.file, row=record.row)
