"""What an import has to say when it meets candidates that were withdrawn, retired or moved."""

from __future__ import annotations

from collections.abc import Sequence

from importing.contents import Incoming
from sidewise.wording import count_of
from studies.models import Candidate, Scenario, Study, System


def withdrawal_warnings(
    study: Study,
    incoming: Sequence[Incoming],
    added: Sequence[tuple[Incoming, str]],
    replaced: Sequence[tuple[Incoming, Candidate]],
) -> list[str]:
    incoming = [each for each in incoming if not each.record.facts.not_run]
    added = [row for row in added if not row[0].record.facts.not_run]
    replaced = [row for row in replaced if "not_run" not in row[1].facts]
    withdrawn_scenarios = set(
        Scenario.objects.filter(study=study.pk, withdrawn=True).values_list("name", flat=True)
    )
    held = (
        Candidate.objects.filter(study=study.pk, current=True)
        .exclude(facts__has_key="not_run")
        .values_list("scenario__name", "system__name", "step_limit", "content__digest", "source", "withdrawn")
    )
    withdrawn = {row[:4] for row in held if row[5] or row[0] in withdrawn_scenarios}
    withdrawn_digests = {row[3] for row in withdrawn}
    sources = {row[3:5] for row in held}
    stored = {id(each) for each, _ in (*added, *replaced)}

    staying_out = [each for each, earlier in replaced if earlier.withdrawn]
    staying_out += [each for each in incoming if id(each) not in stored and _identity(each) in withdrawn]
    staying_out += [each for each in incoming if each.record.scenario in withdrawn_scenarios]
    retired = set(System.objects.filter(study=study.pk, retired=True).values_list("name", flat=True))
    of_retired = [each for each, _ in (*added, *replaced) if each.record.system in retired]
    arriving = [each for each, _ in added if each.record.scenario not in withdrawn_scenarios]
    copies = [
        each for each in arriving if each.digest in withdrawn_digests and each.record.system not in retired
    ]
    moved = [
        each
        for each in arriving
        if each.digest not in withdrawn_digests and (each.digest, each.source) in sources
    ]
    findings = {
        "Withdrawn here, and still not handed out: {}. Reinstate what should be.": staying_out,
        "Stored, but not handed out while their system is retired: {}.": of_retired,
        "Added and handed out, although withdrawn candidates have the same content: {}.": copies,
        "Added, although the study has them under another scenario, system or step limit: {}.": moved,
    }
    return [sentence.format(_some(found)) for sentence, found in findings.items() if found]


def _identity(each: Incoming) -> tuple[str, str, int | None, str]:
    return each.record.scenario, each.record.system, each.record.step_limit, each.digest


def _some(found: Sequence[Incoming]) -> str:
    return f"{count_of(len(set(map(id, found))), 'candidate')}, such as {found[0].source}"
