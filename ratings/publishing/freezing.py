"""Freeze a study's rows, and work its findings out from those very rows, as a reader would."""

from __future__ import annotations

import csv
import gzip
import io
import json
from importlib.metadata import version as installed_version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.db.models import Count, Q

from annotate.models import Claim, Purpose
from ratings.kinds import publication_of
from ratings.looks import take_due
from ratings.publishing.methods import describe_collection, describe_methods
from ratings.publishing.models import Attachment, PublishedReason, PublishedRun, Version
from ratings.publishing.public_names import SCENARIOS_NAME, PublicNames
from ratings.publishing.runs import INDEX_NAME, freeze_runs, measure_runs
from sidewise.errors import InputError
from sidewise.formats.cells import escape_cell
from studies.kinds import KINDS
from studies.locking import snapshot
from studies.models import Study

Row = dict[str, Any]


def freeze(
    study: Study, version: Version
) -> tuple[list[PublishedReason], list[Attachment], list[PublishedRun]]:
    """Fill in the version's data and findings. The caller saves it, with the rows that are returned."""
    reasons: list[PublishedReason] = []
    runs: list[PublishedRun] = []
    part = publication_of(study.kind)
    take_due(study)
    with TemporaryDirectory() as folder:
        path = Path(folder, part.DATA_NAME)
        with snapshot(), path.open("w", encoding="utf-8", newline="") as file:
            public = PublicNames(study, version.with_prompts)
            if (counted := part.count(study, public)) is None:
                raise InputError("There is nothing to publish yet.")
            file.writelines(part.lines(study, version, public, reasons))
            prompts = [(SCENARIOS_NAME, public.scenario_lines())] if version.with_prompts else []
            for name, lines in (*part.attachments(study, public), *prompts):
                Path(folder, name).write_bytes("".join(lines).encode())
            findings = _facts(study) | counted
            if version.with_runs:
                index, runs = freeze_runs(study, version, public)
                Path(folder, INDEX_NAME).write_text(json.dumps(index), encoding="ascii")
                findings["runs"] = measure_runs(study, index, runs)
            collection = describe_collection(study, findings)
        findings |= part.analyse(study, version, path, findings)
        files = {each.name: gzip.compress(each.read_bytes(), 6, mtime=0) for each in Path(folder).iterdir()}
    version.data = files.pop(part.DATA_NAME)
    version.findings = findings | {"methods": describe_methods(study, findings, collection)}
    return reasons, [Attachment(version=version, name=name, data=files[name]) for name in sorted(files)], runs


def _facts(study: Study) -> Row:
    answers = Count(
        "claims",
        filter=Q(claims__purpose=Purpose.ORDINARY, claims__status=Claim.Status.EXCLUDED),
    )
    excluded = study.annotators.exclude(excluded_at=None)
    imported = study.judgments.visible().filter(claim=None, purpose=Purpose.ORDINARY, annotator__in=excluded)
    return {
        "software": installed_version("sidewise"),
        "interim": study.is_collecting,
        "simulated": study.simulated,
        "exclusions": {
            "by_researchers": excluded.filter(withdrew=False).count(),
            "withdrew": excluded.filter(withdrew=True).count(),
            "answers": excluded.aggregate(answers=answers)["answers"] + imported.count(),
            "screened_out": study.annotators.filter(outcome="screened_out").count(),
        },
        "skips": study.claims.filter(status=Claim.Status.SKIPPED, purpose=Purpose.ORDINARY).count(),
        "collected_here": study.claims.filter(status=Claim.Status.JUDGED, purpose=Purpose.ORDINARY).count(),
    }


def published_rows(version: Version) -> bytes:
    frozen = gzip.decompress(version.data)
    if not (version.with_reasons and KINDS[version.kind].takes_judgments):
        return frozen
    still_given = version.reasons.exclude(annotator__withdrew=True)
    reasons = dict(still_given.values_list("row", "text")) | {-1: "reason"}
    text = io.StringIO()
    # Cells that are frozen are escaped already.
    rows = enumerate(csv.reader(io.StringIO(frozen.decode(), newline="")), start=-1)
    csv.writer(text).writerows([*row, escape_cell(reasons.get(number, ""))] for number, row in rows)
    return text.getvalue().encode()
