"""Work out, and then apply, what an import changes in a study's scenarios, systems and candidates."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from math import comb

from importing.contents import Incoming, Place
from importing.matching import Matches
from sidewise.errors import InputError, locate
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.formats.limits import MAX_NAME_CHARACTERS
from sidewise.formats.records import READER_VERSION, REFERENCES, CandidateRecord, Reading, ScenarioRecord
from sidewise.wording import count_of
from studies import blinding, dealing, jobs, lifecycle, media
from studies.kinds import KINDS
from studies.models import Candidate, Pair, Scenario, Study, System

SCENARIO_TEXTS = ("prompt", "harm_category", "tags", *REFERENCES)  # the columns that an import may change


def merge_scenarios(
    held: dict[str, Scenario], records: Iterable[ScenarioRecord], incoming: Iterable[Incoming], seen: set[int]
) -> tuple[list[Scenario], list[str]]:
    """Merge imported scenarios into `held`, saving nothing. Return the stored ones it edits, and warnings."""
    edited, warnings = [], []
    for record in records:
        _check_name(record.name, "scenario", record)
        scenario = held.setdefault(record.name, Scenario(name=record.name))
        before = [getattr(scenario, name) for name in SCENARIO_TEXTS]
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
        for name in REFERENCES:
            given, stored = getattr(record, name), getattr(scenario, name)
            if given and (not stored or (record.from_table and scenario.pk not in seen)):
                setattr(scenario, name, given)
            elif given and given.split() != stored.split():
                where, what = locate(record.file, record.row), name.replace("_", " ")
                warnings.append(
                    f"{where}: the {what} of {quote(record.name)} differs. The earlier one stays."
                )
        if scenario.pk and before != [getattr(scenario, name) for name in SCENARIO_TEXTS]:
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


class Changes:
    """The changes of one import. `apply` needs them to be worked out under the study's lock."""

    def __init__(
        self, study: Study, scenarios: Iterable[ScenarioRecord], incoming: Sequence[Incoming]
    ) -> None:
        self.study = study
        self.scenarios = {each.name: each for each in Scenario.objects.filter(study=study.pk)}
        self._systems = {each.name: each for each in System.objects.filter(study=study.pk)}
        served = Pair.objects.filter(study=study.pk, served=True).values_list("scenario", "first", "second")
        self._seen_candidates = {candidate for row in served for candidate in row[1:]}

        self.kind = self._settle_kind(incoming)
        self._edited_scenarios, self.warnings = merge_scenarios(
            self.scenarios, scenarios, incoming, seen={row[0] for row in served}
        )
        self.matches = Matches(study, incoming, self.scenarios.values(), self._systems.values())
        self.system_names = set(self._systems) | {each.record.system for each in self.to_store}
        self.warnings += self.matches.warnings()
        if self.kind == Study.Kind.STEPS:
            self._check_ids()
        self.totals = self._count()
        aliases = {storable(alias) for each in incoming for alias in each.record.aliases}
        self.masked_names, self.everyday_names, self.unmasked_names = blinding.with_names(
            study, sorted(self.system_names), sorted(aliases)
        )

    @property
    def to_store(self) -> list[Incoming]:
        return [each for each, _ in self.matches.added] + [each for each, _ in self.matches.replaced]

    @property
    def only_adds(self) -> bool:
        return not (self.matches.replaced or self.matches.with_new_facts or self._edited_scenarios)

    @property
    def is_empty(self) -> bool:
        return not (self.to_store or self._edited_scenarios or self.matches.with_new_facts) and all(
            each.pk for each in self.scenarios.values()
        )

    def _settle_kind(self, incoming: Sequence[Incoming]) -> str:
        """Return the study's kind after the import, and refuse candidates of another kind."""
        settled = self.study.kind
        for record in (each.record for each in incoming):
            kind = Study.Kind.TRAJECTORIES.value if record.plan is None else Study.Kind.PLANS.value
            if record.plan is None and (
                settled == Study.Kind.STEPS or (record.labels is not None and not settled)
            ):
                kind = Study.Kind.STEPS.value
            if settled and kind != settled:
                held, brought = (Study.Kind(each).label.lower() for each in (settled, kind))
                cause = f"this study is of {held}, so {brought} need a study of their own"
                raise InputError(cause, file=record.file, row=record.row)
            settled = kind
        return settled

    def _check_ids(self) -> None:
        """Refuse two runs with one id, since labels and predictions find their run by it."""
        replaced = {earlier.pk for _, earlier in self.matches.replaced}
        taken = {
            each.given_name for held in self.matches.held.values() for each in held if each.pk not in replaced
        }
        for record in (each.record for each in self.to_store):
            if (name := storable(record.trajectory)) and name in taken:
                raise InputError(
                    f"a run with other steps, screens or system has the id {quote(name)}. "
                    "Give this one a new id, or import it into a new study",
                    file=record.file,
                    row=record.row,
                )
            taken.add(name)

    def _count(self) -> dict[str, int]:
        """Count what the study will hold, and note which scenarios lack a system."""
        groups: dict[tuple[str, int | None], list[str]] = defaultdict(list)
        in_play: Counter[Place] = Counter()
        for (scenario, system, step_limit), held in self.matches.held.items():
            groups[scenario, step_limit] += [system] * len(held)
            in_play[scenario, system, step_limit] += sum(not each.withdrawn for each in held)
        for each, _ in self.matches.added:
            groups[each.record.scenario, each.record.step_limit].append(each.record.system)
            in_play[each.place] += not each.record.facts.not_run
        for each, earlier in self.matches.replaced:
            in_play[each.place] += earlier.withdrawn - _stays_out(each, earlier)
        self.lacking = {
            system: missing
            for system in sorted(self.system_names)
            if (missing := [group for group, systems in groups.items() if system not in systems])
        }
        limited = {scenario for scenario, step_limit in groups if step_limit}
        if mixed := [scenario for scenario, step_limit in groups if not step_limit and scenario in limited]:
            self.warnings.append(
                f"In {count_of(len(mixed), 'scenario')}, such as {quote(mixed[0])}, some candidates have "
                "no step limit, so they are not paired with those that have one."
            )
        sizes: Counter[tuple[str, int | None]] = Counter()
        for (scenario, system, step_limit), number in in_play.items():
            if not (self.scenarios[scenario].withdrawn or system in self.matches.retired_systems):
                sizes[scenario, step_limit] += number
        pairs = sum(comb(size, KINDS[self.kind].size) for size in sizes.values())
        if pairs > dealing.MAX_PAIRS:
            raise InputError(
                f"these candidates would make {pairs:,} pairs, over a study's limit of "
                f"{dealing.MAX_PAIRS:,}. Import fewer systems or attempts for each scenario",
                file=self.matches.added[0][0].record.file,
            )
        steps = sum(candidate.steps for held in self.matches.held.values() for candidate in held)
        steps += sum(len(each.record.steps) for each in self.to_store)
        steps -= sum(candidate.steps for _, candidate in self.matches.replaced)
        calls = sum(candidate.calls for held in self.matches.held.values() for candidate in held)
        calls += sum(each.record.calls for each in self.to_store)
        calls -= sum(candidate.calls for _, candidate in self.matches.replaced)
        return {
            "candidates": sum(map(len, groups.values())),
            "steps": steps,
            "actions": calls,
            "pairs": pairs,
        }

    def apply(self) -> None:
        study = self.study
        study.kind, study.masked_names = self.kind, self.masked_names
        study.everyday_names, study.unmasked_names = self.everyday_names, self.unmasked_names
        study.save(update_fields=["kind", "masked_names", "everyday_names", "unmasked_names"])
        Candidate.objects.bulk_update(
            self.matches.with_new_facts, ["facts", "outcome", "reader_version"], batch_size=500
        )
        lifecycle.set_kind(study, self.kind)

        new_scenarios = [scenario for scenario in self.scenarios.values() if not scenario.pk]
        for scenario in new_scenarios:
            scenario.study = study
        Scenario.objects.bulk_create(new_scenarios)
        for scenario in self._edited_scenarios:
            scenario.save()
        for name in sorted(self.system_names - set(self._systems)):
            self._systems[name] = System.objects.create(study=study, name=name)

        unready = media.unready_ids(study)
        new = [self._candidate(each, attempt, unready) for each, attempt in self.matches.added]
        for each, earlier in self.matches.replaced:
            candidate = self._candidate(each, earlier.attempt, unready)
            candidate.withdrawn = _stays_out(each, earlier)
            if earlier.picked_actions is not None:
                candidate.picked_actions = [
                    each for each in earlier.picked_actions if each <= candidate.actions
                ]
            if earlier.pk in self._seen_candidates:
                Candidate.objects.filter(pk=earlier.pk).update(current=False)
                candidate.version = earlier.version + 1
                new.append(candidate)
            else:
                candidate.pk, candidate.version = earlier.pk, earlier.version
                candidate.save()
        Candidate.objects.bulk_create(new)
        if self.to_store or self._edited_scenarios:
            dealing.sync_pairs(study)
        if unready:
            jobs.enqueue(study, media.JOB)

    def _candidate(self, each: Incoming, attempt: str, unready: set[int]) -> Candidate:
        record = each.record
        return Candidate(
            study=self.study,
            scenario=self.scenarios[record.scenario],
            system=self._systems[record.system],
            step_limit=record.step_limit,
            attempt=attempt,
            content_id=each.content_id,
            steps=len(record.steps),
            length=each.length,
            actions=each.actions,
            given_name=storable(record.trajectory),
            calls=record.calls,
            outcome=record.facts.outcome,
            facts=record.facts.to_json(),
            reader_version=READER_VERSION,
            source=each.source,
            withdrawn=bool(record.facts.not_run),
            ready=unready.isdisjoint(each.media_ids),
        )


def _stays_out(each: Incoming, earlier: Candidate) -> bool:
    """Whether a replacement is in no pair: it never ran, or the researcher withdrew what it replaces."""
    return bool(each.record.facts.not_run) or (earlier.withdrawn and "not_run" not in earlier.facts)
