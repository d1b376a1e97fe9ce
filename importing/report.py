"""Build the report of an import."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from annotate.models import Judgment
from importing.batches import NewJudgments
from importing.changes import Changes
from sidewise.display.masking import HIDDEN, INTRODUCTIONS
from sidewise.display.prepare import Blind
from sidewise.formats.cells import quote, similar_name_warnings
from sidewise.formats.records import Reading
from studies import lifecycle

EXAMPLES = 5


@dataclass
class ImportReport:
    # What the study holds with the import in it.
    scenarios: int
    systems: int
    candidates: int
    steps: int
    actions: int
    pairs: int
    judgments: int
    warnings: list[str]

    new_candidates: int
    new_judgments: int
    new_verdicts: int  # a model's, which are not among the judgments
    found: list[str]
    example: list[str]  # the first run as a mapping read it
    inferred: list[str]
    lacking: list[str]
    left_out: list[str]
    hidden: dict[str, int]  # the parts of runs that annotators do not see, by kind
    columns: dict[str, dict[str, str]]  # for each judgments file, which column was taken for what
    masked_names: dict[str, int]  # and how often each stood in the new text
    everyday_names: dict[str, int]  # the same, of words that are masked only where a run names itself
    unmasked_names: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def build_report(
    reading: Reading,
    changes: Changes,
    additions: Sequence[NewJudgments],
    blind: Blind,
    warnings: Sequence[str],
) -> ImportReport:
    """Build the report. Call it before the changes are applied."""
    held = Judgment.objects.filter(study=changes.study.pk).counted()
    of_people = [each for each in additions if not each.model_judge]
    names = {
        "scenario": set(changes.scenarios),
        "system_a": set(changes.system_names),
        "system_b": set[str](),
    }
    for column, known in names.items():
        known.update(held.values_list(column, flat=True).distinct())
        for addition in of_people:
            known.update(addition.new[column].unique() if column in addition.new else ())
    scenarios, systems = names["scenario"] - {""}, names["system_a"] | names["system_b"]
    categories = {scenario.harm_category for scenario in changes.scenarios.values()}
    tags = {tag for scenario in changes.scenarios.values() for tag in scenario.tags}

    everything = [*reading.warnings, *changes.warnings, *warnings, *_check_prompts(reading, changes, blind)]
    kinds = {"systems": systems, "scenarios": scenarios, "harm categories": categories, "tags": tags}
    for what, spellings in kinds.items():
        everything += [
            warning
            for warning in similar_name_warnings(spellings, what)
            if not any(warning in earlier for earlier in everything)
        ]
    if changes.totals["candidates"] and not changes.totals["pairs"]:
        everything.append("There are no pairs yet: no scenario has two candidates at the same step limit.")
    if (study := changes.study).budget and changes.matches.added and study.pairs.filter(taken__gt=0).exists():
        everything.append(
            f"The study has a budget of {study.budget:,}, and the new pairs get only what is left of it. "
            "Plan it again, or raise the budget."
        )
    if study.pk and reading.candidates and (changes.matches.added or study.kind != study.Kind.PLANS):
        everything += lifecycle.warnings_about_readers(study, changes.matches.read_again)
    new_judgments = sum(len(addition.new) for addition in of_people)
    counts = blind.counts()
    return ImportReport(
        scenarios=len(scenarios),
        systems=len(systems),
        **changes.totals,
        judgments=held.count() + new_judgments,
        warnings=list(dict.fromkeys(everything)),
        new_candidates=len(changes.to_store),
        new_judgments=new_judgments,
        new_verdicts=sum(len(addition.new) for addition in additions) - new_judgments,
        found=reading.found
        + [
            f"{each.file.name}: {each.matched:,} of {len(each.new):,} new verdicts match a pair of this study"
            for each in additions
            if each.model_judge
        ],
        example=reading.example,
        inferred=reading.inferred,
        lacking=[_describe_lack(system, groups) for system, groups in changes.lacking.items()],
        left_out=reading.left_out,
        columns={file.name: file.columns for file in reading.judgments},
        hidden=reading.hidden,
        masked_names={name: counts[name] for name in changes.masked_names},
        everyday_names={name: counts[name] for name in changes.everyday_names}
        | ({INTRODUCTIONS: counts[INTRODUCTIONS]} if counts[INTRODUCTIONS] else {}),
        unmasked_names=changes.unmasked_names,
    )


def _check_prompts(reading: Reading, changes: Changes, blind: Blind) -> list[str]:
    """Warn of missing prompts and of masked names in prompts, and count those names."""
    warnings = []
    answered = dict.fromkeys(candidate.scenario for candidate in reading.candidates)
    if bare := [name for name in answered if not changes.scenarios[name].prompt]:
        named = _some([quote(name) for name in bare[:EXAMPLES]], len(bare))
        warnings.append(f"There is no prompt for {named}. Add prompts with a table of scenarios.")
    elsewhere = blind.counts()
    for name in reading.scenarios:
        prompt = changes.scenarios[name].prompt
        blind.for_task(prompt).masker.mask(prompt)
    # Every system gets the same prompt, so a word that stands there may give none of them away.
    if words := [name for name in blind.counts() - elsewhere if name.isalpha() and name in blind.names]:
        named = _some([quote(word) for word in words[:EXAMPLES]], len(words))
        warnings.append(
            f"Prompts use {named}, which annotators will see as {HIDDEN}. If that is an ordinary word here, "
            "take it off the study's masked names."
        )
    return warnings


def _some(examples: Sequence[str], total: int) -> str:
    return ", ".join(examples) + (f" and {total - len(examples):,} more" if total > len(examples) else "")


def _describe_lack(system: str, groups: Sequence[tuple[str, int | None]]) -> str:
    named = [quote(name) + (f" at {limit} steps" if limit else "") for name, limit in groups[:EXAMPLES]]
    return f"{quote(system)} has no candidate for {_some(named, len(groups))}"


def report_sections(report: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """The report's notes under their headings, for the terminal and the page alike."""
    columns = [
        f"{file}: " + ", ".join(f"{ours} from {quote(theirs)}" for ours, theirs in taken.items())
        for file, taken in report["columns"].items()
    ]
    masked, everyday = (
        [f"{name} ({times:,}×)" if times else name for name, times in report.get(key, {}).items()]
        for key in ("masked_names", "everyday_names")
    )
    sections = [
        ("Found", report["found"]),
        ("The first run, as read", report.get("example", [])),
        ("Columns", columns),
        ("Inferred", report["inferred"]),
        ("Scenarios that lack a system", report["lacking"]),
        ("Left out", report["left_out"]),
        ("Hidden on purpose", [f"{kind}: {count:,}" for kind, count in report.get("hidden", {}).items()]),
        ("Masked for annotators", [", ".join(masked)] if masked else []),
        ("Masked only where a run names itself", [", ".join(everyday)] if everyday else []),
        ("Not masked", [", ".join(report["unmasked_names"])] if report["unmasked_names"] else []),
    ]
    return [(heading, lines) for heading, lines in sections if lines]
