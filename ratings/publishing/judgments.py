"""Published judgments and leaderboards. See `ratings.kinds.Publishable`."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from django.db.models import Max

import sidewise
from annotate.export import column_chunks, columns_of, csv_text, score_columns
from annotate.models import Claim, JudgmentQuerySet, Purpose
from ratings import looks
from ratings.frames import MATCHED_BY, assisting_verdicts
from ratings.kinds import Row
from ratings.publishing import history
from ratings.publishing.comparisons import put_aside
from ratings.publishing.methods import describe_data, describe_statistics, describe_work
from ratings.publishing.models import PublishedReason, Version
from ratings.publishing.public_names import PublicNames
from ratings.results import remembered
from ratings.systems import against_the_benchmark, anchor_of, details, outcomes_and_costs, run_on_only_some
from sidewise.errors import InputError
from sidewise.formats.judgments.columns import find_dimensions
from sidewise.formats.judgments.loading import load_judgments
from sidewise.judgment_columns import COLUMNS
from sidewise.reports.agreement import measure_agreement
from sidewise.reports.analysis import weighted_fits
from sidewise.reports.anchoring import Anchor
from sidewise.reports.boards import fit_slices
from sidewise.reports.claims import Terms
from sidewise.reports.explanations import Part, contrasts, importance
from sidewise.stats.boards.coverage import plainly_partial
from sidewise.stats.boards.pools import Method
from sidewise.stats.games import Games
from sidewise.stats.looks import Look
from sidewise.stats.profiles import system_profiles
from sidewise.stats.slices import by_step_limit, split, standard_slices
from studies.models import Study
from studies.rubrics import dimension_names

__all__ = [
    "DATA_NAME",
    "analyse",
    "attachments",
    "count",
    "describe_data",
    "describe_statistics",
    "describe_work",
    "front_page",
    "lines",
]

DATA_NAME = "judgments.csv"
RATE_COMMAND = "sidewise rate judgments.csv --every-slice --resample both --resamples 1000 --seed 0"
_WEIGHTS_COMMAND = "sidewise rate judgments.csv --explain --pool-step-limits"
_PUBLIC_COLUMNS = {"simulated", *(name for name, column in COLUMNS.items() if column.is_public)}
_OF_A_VERDICT = ("system_a", "system_b", "winner", "scenario", "step_limit", "harm_category", *MATCHED_BY)


def count(study: Study, public: PublicNames) -> Row | None:
    """The findings that are read from the study with the rows. None if no judgment counts."""
    if not study.judgments.counted().exists():
        return None
    view = looks.view_of(study)
    if not view.used:
        raise InputError(looks.status_line(view))
    judged = view.judgments
    names = _public_systems(judged)
    judges = _verdicts_among(assisting_verdicts(study), names)
    facts: Row = {"judges": list(judges), "looks": looks.history(view)}
    if view.look.progress < 1 or view.look.looks > 1:
        facts["look"] = {"progress": view.look.progress}
        facts["look"] |= {"looks": view.look.looks} if view.look.looks > 1 else {}
        facts["look"] |= {"looks_settle": "leader"} if view.look.for_leader else {}
    if partial := run_on_only_some(study) & names:
        facts["partial"] = sorted(partial)
    if waiting := view.counted - view.used:
        until = judged.aggregate(last=Max("claim", default=0))["last"]
        skipped = study.claims.filter(status=Claim.Status.SKIPPED, purpose=Purpose.ORDINARY)
        facts |= {"awaiting_a_look": waiting, "skips": skipped.filter(pk__lte=until).count()}
        facts["collected_here"] = judged.exclude(claim=None).count()
    facts |= {
        "details": details(study, sorted(names)),
        "facts": [row for row in outcomes_and_costs(study) if row["system"] in names],
        "against_the_benchmark": against_the_benchmark(judged),
    }
    if (anchor := anchor_of(study, names)) and anchor.system in names:
        facts["anchor"] = study.anchor
    sets = judged.exclude(set="")
    return facts | {
        "sets": sets.values("set", "annotator", "scenario").distinct().count(),
        "identical": judged.filter(identical=True, batch=None).count(),
        "implied": sets.filter(implied=True).count(),
    }


def _public_systems(judged: JudgmentQuerySet) -> set[str]:
    """The systems that people have judged. Any other may be unannounced, so nothing of it is published."""
    matchups = judged.order_by().values_list("system_a", "system_b").distinct()
    return {system for matchup in matchups for system in matchup}


def _verdicts_among(judges: dict[str, JudgmentQuerySet], names: set[str]) -> dict[str, JudgmentQuerySet]:
    among = {judge: own.filter(system_a__in=names, system_b__in=names) for judge, own in judges.items()}
    return {judge: own for judge, own in among.items() if own.exists()}


def attachments(study: Study, public: PublicNames) -> Iterator[tuple[str, Iterator[str]]]:
    if not (judges := assisting_verdicts(study)):
        return
    names = _public_systems(looks.in_view(study))
    for number, verdicts in enumerate(_verdicts_among(judges, names).values(), start=1):
        yield _verdicts_name(number), _verdict_lines(study, verdicts, public)


def _verdicts_name(number: int) -> str:
    return f"verdicts-{number}.csv"


def _verdict_lines(study: Study, verdicts: JudgmentQuerySet, public: PublicNames) -> Iterator[str]:
    yield csv_text([_OF_A_VERDICT])
    for chunk in map(
        public.rename, column_chunks(study, ("annotator", "tags", *_OF_A_VERDICT), (), verdicts)
    ):
        yield csv_text(zip(*(chunk[name] for name in _OF_A_VERDICT), strict=True))


def lines(
    study: Study, version: Version, public: PublicNames, reasons: list[PublishedReason]
) -> Iterator[str]:
    """Write the published judgments as CSV, and collect their reasons."""
    ids = dict(study.annotators.values_list("pseudonym", "pk"))
    scores = score_columns(study)
    header = [*(name for name in columns_of(study) if name in _PUBLIC_COLUMNS), *scores]
    yield csv_text([header])
    own: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for chunk in column_chunks(study, columns_of(study), scores, looks.in_view(study)):
        names, chunk = chunk["annotator"], public.rename(chunk)
        rows = zip(*(chunk[name] for name in header), strict=True)
        for name, row, reason in zip(names, rows, chunk["reason"], strict=True):
            own[name].append((csv_text([row]), reason if version.with_reasons else ""))
    # By annotator, since the order of arrival would tell who started when.
    ordered = ((name, *each) for name in sorted(own) for each in own[name])
    for number, (name, line, reason) in enumerate(ordered):
        if reason:
            reasons.append(
                PublishedReason(version=version, annotator_id=ids.get(name), row=number, text=reason)
            )
        yield line


def analyse(study: Study, version: Version, path: Path, facts: Row) -> Row:
    """Work a version's findings out from its frozen file."""
    findings = _ratings(study, path, facts)
    findings["history"] = history.before(version)
    return findings


def _ratings(study: Study, path: Path, facts: Row) -> Row:
    marks: Row = {name: True for name in ("interim", "simulated") if facts[name]}
    frame = load_judgments(path)[0].frame.reset_index(drop=True)
    plan = facts.get("look", {})
    terms = Terms(
        Method(memory=remembered(study)),
        Look(plan.get("progress", 1.0), plan.get("looks", 1), "looks_settle" in plan),
        frozenset(plainly_partial(frame).union(facts.get("partial", ()))),
        Anchor.parse(facts["anchor"], set(Games.of(frame).systems)) if "anchor" in facts else None,
    )
    boards = [
        put_aside(replace(board, **marks), path.with_name(f"comparisons-{number}.json"))
        for number, board in enumerate(fit_slices(frame, standard_slices(frame), terms), start=1)
    ]
    names = dimension_names(study)
    scored = [name for name in find_dimensions(frame.columns) if frame[f"a_{name}"].notna().any()]
    agreement = measure_agreement(frame)
    return {
        "leaderboards": boards,
        "assisted": [board | marks for board in _assisted(path, facts)],
        "systems": sorted({row["system"] for board in boards for row in board["ratings"]}),
        "judgments": len(frame),
        "annotators": len(set(frame["annotator"]) - {""}),
        "scenarios": len(set(frame["scenario"]) - {""}),
        "agreement": agreement.headline() | {"summary": agreement.summary},
        "dimensions": [[key, names.get(key, key)] for key in scored],
        "importance": importance.measure(Part(frame, terms=terms)),
        "contrasts": contrasts.measure(Part(frame, terms=terms)),
        "profiles": [
            {"slice": slice, "systems": system_profiles(part, scored, "both", terms.look)}
            for slice, part in split(frame, by_step_limit(frame))
        ],
    }


def _options(facts: Row) -> Row:
    """The options of `sidewise rate` that reproduce a version's ratings."""
    return {**facts.get("look", {}), **{name: facts[name] for name in ("partial", "anchor") if name in facts}}


def _assisted(path: Path, facts: Row) -> list[Row]:
    if not (files := [path.with_name(name) for name, _ in _verdict_files(facts)]):
        return []
    try:
        boards = sidewise.rate(path, assist=files, **_options(facts))
    except InputError:  # the models judged nothing that people did
        return []
    for board in boards:
        board.method.get("assisted", {})["by"] = facts["judges"]
    return [board.to_dict() for board in boards if board.ratings]


def _verdict_files(findings: Row) -> list[tuple[str, str]]:
    return [(_verdicts_name(number), name) for number, name in enumerate(findings.get("judges", []), start=1)]


def front_page(findings: Row) -> Row:
    """The commands that reproduce a version, for its front page."""
    look = "".join(
        f" --{name.replace('_', '-')}={shlex.quote(str(value))}"
        for name, given in _options(findings).items()
        for value in (given if isinstance(given, list) else [given])
    )
    # Earlier releases published weights that did not allow for the looks.
    weights_command = _WEIGHTS_COMMAND + (
        look if "adjusted_together" in (findings.get("importance") or ()) else ""
    )
    files = _verdict_files(findings)
    return {
        "command": RATE_COMMAND + look if findings["systems"] else "",
        "weights_command": weights_command if weighted_fits(findings) else "",
        "verdict_files": files,
        "assisted_command": f"sidewise rate {DATA_NAME}{look}"
        + "".join(f" --assist {name}" for name, _ in files),
    }
