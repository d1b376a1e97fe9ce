"""How the scenarios in an import's files join those of the study."""

from __future__ import annotations

from collections.abc import Iterable

from importing.contents import Incoming
from sidewise.errors import InputError, locate
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.records import CandidateRecord, Reading, ScenarioRecord
from studies.models import Scenario, Study


def merge_scenarios(
    held: dict[str, Scenario], records: Iterable[ScenarioRecord], incoming: Iterable[Incoming], seen: set[int]
) -> tuple[list[Scenario], list[str]]:
    """Adds to `held`, saving nothing. Returns the stored scenarios that it edited, and warnings."""
    edited, warnings = [], []
    for record in records:
        _check_name(record.name, "scenario", record)
        scenario = held.setdefault(record.name, Scenario(name=record.name))
        before = (scenario.prompt, scenario.harm_category, scenario.tags)
        prompt, category, tags = _news_in(record, scenario)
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
        if category and (record.from_table or not scenario.harm_category):
            scenario.harm_category = category
        if tags and (record.from_table or not scenario.tags):
            scenario.tags = tags
        if scenario.pk and before != (scenario.prompt, scenario.harm_category, scenario.tags):
            edited.append(scenario)
    for each in incoming:
        _check_name(each.record.scenario, "scenario", each.record)
        _check_name(each.record.system, "system", each.record)
        held.setdefault(each.record.scenario, Scenario(name=each.record.scenario))
    return edited, warnings


def _news_in(record: ScenarioRecord, scenario: Scenario) -> tuple[str, str, list[str]]:
    """The record's prompt, category and tags. Each is empty if it is what a researcher has edited away."""
    prompt, category = storable(record.prompt), storable(record.harm_category)
    tags = [storable(tag) for tag in record.tags]

    def is_old(column: str, value: object) -> bool:
        return column in scenario.before_edits and scenario.before_edits[column] == Scenario.digest(value)

    return (
        "" if is_old("prompt", prompt) else prompt,
        "" if is_old("harm_category", category) else category,
        [] if is_old("tags", tags) else tags,
    )


def follow_renames(study: Study, reading: Reading) -> None:
    """Give the scenarios that were renamed since they were imported their present names."""
    held = dict(Scenario.objects.filter(study=study.pk).values_list("name", "before_edits"))
    by_old_name = {was["name"]: name for name, was in held.items() if "name" in was}
    renamed = {}
    for old in reading.scenarios.keys() - held.keys():
        if (name := by_old_name.get(Scenario.digest(old))) and name not in reading.scenarios:
            reading.scenarios[name] = reading.scenarios.pop(old)
            reading.scenarios[name].name = renamed[old] = name
    for candidate in reading.candidates:
        candidate.scenario = renamed.get(candidate.scenario, candidate.scenario)


def _check_name(name: str, what: str, record: ScenarioRecord | CandidateRecord) -> None:
    if len(name) > MAX_NAME_CHARACTERS or storable(name) != name:
        cause = f"the {what}'s name {quote(name)} is not text of up to {MAX_NAME_CHARACTERS} characters"
        raise InputError(cause, file=record.file, row=record.row)
