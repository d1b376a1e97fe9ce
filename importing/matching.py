"""Which of an import's candidates are new, which replace one of the study's, and which it holds already."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count

from importing.contents import Incoming, Place
from sidewise.formats.decoding import storable
from sidewise.formats.records import READER_VERSION, CandidateRecord
from sidewise.wording import count_of
from studies import media
from studies.models import Candidate, Scenario, Study, System


class Matches:
    def __init__(
        self,
        study: Study,
        incoming: Sequence[Incoming],
        scenarios: Collection[Scenario],
        systems: Collection[System],
    ) -> None:
        self.added: list[tuple[Incoming, str]] = []  # with its attempt
        self.replaced: list[tuple[Incoming, Candidate]] = []
        self.with_new_facts: list[Candidate] = []
        self.read_again = 0  # runs that an earlier reader had read
        self._incoming = incoming
        self._withdrawn_scenarios = {each.name for each in scenarios if each.withdrawn}
        self.retired_systems = {each.name for each in systems if each.retired}
        self._broken = media.broken_candidate_ids(study) if study.pk else set()

        current = Candidate.objects.filter(study=study.pk, current=True).order_by("pk")
        self._digests = dict(current.values_list("pk", "content__digest"))
        scenario, system = ({each.pk: each.name for each in rows} for rows in (scenarios, systems))
        self.held: dict[Place, list[Candidate]] = defaultdict(list)
        for row in current:
            self.held[scenario[row.scenario_id], system[row.system_id], row.step_limit].append(row)
        by_place: dict[Place, list[Incoming]] = defaultdict(list)
        for each in self._without_edited(incoming):
            by_place[each.place].append(each)
        for place, group in by_place.items():
            self._match(group, self.held.get(place, []))

    def _without_edited(self, incoming: Sequence[Incoming]) -> Iterator[Incoming]:
        """Leave out the candidates that were imported before and have been edited, so the edits stay."""
        edited: dict[tuple[object, ...], list[Candidate]] = defaultdict(list)
        for (scenario, _, _), held in self.held.items():
            for candidate in held:
                if was := candidate.before_edits:
                    edited[scenario, *map(was.get, ("system", "step_limit", "digest"))].append(candidate)
        for each in incoming:
            record = each.record
            alike = edited.get((*each.place, each.digest), [])
            if same := [one for one in alike if record.attempt in (None, one.before_edits.get("attempt"))]:
                alike.remove(same[0])
                self._keep(same[0], record)
            else:
                yield each

    def warnings(self) -> list[str]:
        warnings = []
        elsewhere = {(place[0], self._digests[each.pk]) for place, held in self.held.items() for each in held}
        twins = [
            each
            for each, _ in self.added
            if each.record.steps and (each.record.scenario, each.digest) in elsewhere
        ]
        if twins:
            warnings.append(
                f"{len(twins):,} runs, such as {twins[0].record.file}, are identical to runs that the study "
                "already holds. Check their system and step limit."
            )
        read_again = sum(
            each.record.attempt is None and earlier.pk not in self._broken for each, earlier in self.replaced
        )
        if read_again:
            warnings.append(
                f"An earlier Sidewise read {count_of(read_again, 'run')} differently. The new reading "
                "replaces the old, whose judgments still count."
            )
        if revised := sum(earlier.pk not in self._broken for _, earlier in self.replaced) - read_again:
            warnings.append(
                f"This replaces {count_of(revised, 'candidate')} of the same scenario, system, step limit "
                "and attempt. Judgments of the earlier versions still count. To keep both, give an "
                "`attempt`."
            )
        return warnings + self._withdrawal_warnings()

    def _withdrawal_warnings(self) -> list[str]:
        """Warn of candidates that will not be handed out, and of copies that will."""
        incoming = [each for each in self._incoming if not each.record.facts.not_run]
        added = [each for each, _ in self.added if not each.record.facts.not_run]
        replaced = [(each, earlier) for each, earlier in self.replaced if "not_run" not in earlier.facts]
        stored = added + [each for each, _ in replaced]
        stored_ids = set(map(id, stored))
        held = [(place, row) for place, own in self.held.items() for row in own if "not_run" not in row.facts]
        withdrawn = {
            (place, self._digests[row.pk])
            for place, row in held
            if row.withdrawn or place[0] in self._withdrawn_scenarios
        }
        withdrawn_digests = {digest for _, digest in withdrawn}
        sources = {(self._digests[row.pk], row.source) for _, row in held}

        staying_out = [each for each, earlier in replaced if earlier.withdrawn]
        known = (each for each in incoming if id(each) not in stored_ids)
        staying_out += [each for each in known if (each.place, each.digest) in withdrawn]
        staying_out += [each for each in incoming if each.record.scenario in self._withdrawn_scenarios]
        of_retired = [each for each in stored if each.record.system in self.retired_systems]
        copies, moved = [], []
        for each in added:
            if each.record.scenario in self._withdrawn_scenarios:
                continue
            if each.digest not in withdrawn_digests and (each.digest, each.source) in sources:
                moved.append(each)
            elif each.digest in withdrawn_digests and each.record.system not in self.retired_systems:
                copies.append(each)
        findings = {
            "Withdrawn here, and still not handed out: {}. Reinstate what should be.": staying_out,
            "Stored, but not handed out while their system is retired: {}.": of_retired,
            "Added and handed out, although withdrawn candidates have the same content: {}.": copies,
            "Added, although the study has them under another scenario, system or step limit: {}.": moved,
        }
        return [sentence.format(_some(found)) for sentence, found in findings.items() if found]

    def _match(self, incoming: list[Incoming], held: list[Candidate]) -> None:
        by_attempt = {candidate.attempt: candidate for candidate in held}
        unmatched: dict[str, list[Candidate]] = defaultdict(list)
        for candidate in held:
            unmatched[self._digests[candidate.pk]].append(candidate)
        named = set(by_attempt) | {each.record.attempt for each in incoming}
        free_attempts = (str(number) for number in count(1) if str(number) not in named)
        arriving = {each.digest for each in incoming}
        # A run that comes again with a sound file, or to a better reader, is no further attempt.
        mendable = [
            candidate
            for candidate in held
            if (candidate.pk in self._broken or candidate.reader_version < READER_VERSION)
            and self._digests[candidate.pk] not in arriving
        ]
        for each in incoming:
            attempt = each.record.attempt
            if attempt is None and unmatched[each.digest]:
                self._keep(unmatched[each.digest].pop(0), each.record)
            elif attempt is None and (flawed := _from_the_same_file(each, mendable)):
                mendable.remove(flawed)
                self.replaced.append((each, flawed))
                self.read_again += flawed.reader_version < READER_VERSION
            elif attempt not in by_attempt:
                self.added.append((each, storable(attempt or next(free_attempts))))
            elif self._digests[by_attempt[attempt].pk] == each.digest:
                self._keep(by_attempt[attempt], each.record)
            else:
                self.replaced.append((each, by_attempt[attempt]))

    def _keep(self, candidate: Candidate, record: CandidateRecord) -> None:
        """Keep a stored candidate's content, and take in its new facts.

        A score may come later than its run.
        """
        facts = candidate.facts | record.facts.to_json()
        if record.facts.columns:
            facts["columns"] = candidate.facts.get("columns", {}) | record.facts.columns
        is_confirmed = record.plan is None and candidate.reader_version < READER_VERSION
        self.read_again += is_confirmed
        if facts != candidate.facts or is_confirmed:
            candidate.reader_version = READER_VERSION
            candidate.facts, candidate.outcome = facts, facts.get("outcome", candidate.outcome)
            self.with_new_facts.append(candidate)


def _from_the_same_file(incoming: Incoming, candidates: Sequence[Candidate]) -> Candidate | None:
    """Find the candidate that was read from the same file, whichever folder above it was imported."""
    source = f"/{incoming.source}"
    alike = (
        each for each in candidates if source.endswith(f"/{each.source}") or each.source.endswith(source)
    )
    return next(alike, None)


def _some(found: Sequence[Incoming]) -> str:
    return f"{count_of(len(set(map(id, found))), 'candidate')}, such as {found[0].source}"
