"""A publication's versions: freezing a draft, publishing it, and withdrawing it."""

from __future__ import annotations

import csv
import gzip
import io
import json
from importlib.metadata import version as installed_version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.db.models import Count, Max, Q, QuerySet
from django.utils import timezone

from annotate import crowding
from annotate.models import Claim, Purpose
from annotate.recruiting import prolific_submissions
from ratings.kinds import publication_of
from ratings.looks import take_due
from ratings.publishing.methods import describe_collection, describe_methods
from ratings.publishing.models import Attachment, Publication, PublishedReason, PublishedRun, Version
from ratings.publishing.public_names import SCENARIOS_NAME, PublicNames
from ratings.publishing.runs import INDEX_NAME, freeze_runs, measure_runs
from sidewise.errors import InputError
from sidewise.formats.cells import escape_cell
from studies import audit, jobs
from studies.kinds import KINDS, kind_of
from studies.locking import snapshot, study_lock
from studies.models import Event, Study

JOB = "build publication"
UNBLINDING = (
    "The study is still collecting. Its annotators could read which system leads, and match the published "
    "rows, reasons or runs to the pairs that they are judging."
)

Status = Version.Status

Row = dict[str, Any]


def versions_of(study: Study) -> QuerySet[Version]:
    return (
        Version.objects.filter(publication__study=study)
        .select_related("publication")
        .defer("data", "findings")
    )


def is_published(study: Study) -> bool:
    return versions_of(study).filter(status=Status.PUBLISHED).exists()


def withdrawn_since_publishing(study: Study) -> int:
    """How many annotators have withdrawn whose votes a public version may hold."""
    first = versions_of(study).filter(status=Status.PUBLISHED).order_by("created_at").first()
    return study.annotators.filter(withdrew=True, excluded_at__gte=first.created_at).count() if first else 0


def start(
    study: Study,
    *,
    publisher: str = "",
    accept_unblinding: bool = False,
    queue: str = "",
    address: str = "",
    **content: Any,
) -> Version:
    """Have a job build a draft in place of any earlier one. With a `publisher`, it is published unseen."""
    if publisher:
        _check_may_publish(study, accept_unblinding)
    if content.get("with_runs"):
        if not kind_of(study).has_field("with_runs"):
            raise InputError("The runs of a step-label study cannot be published.")
        content["with_prompts"] = True  # a run makes no sense without its task, and gives it away
    with study_lock(study.pk):
        publication, _ = Publication.objects.get_or_create(study=study)
        if address and address != publication.public_name:
            _choose_address(publication, address)
        publication.versions.filter(number=None).delete()
        version = Version.objects.create(publication=publication, **content)
        jobs.enqueue(study, JOB, queue=queue, version_id=version.pk, publisher=publisher)
    return version


def _choose_address(publication: Publication, name: str) -> None:
    if publication.name and publication.versions.exclude(number=None).exists():
        raise InputError(f"The address stays {publication.name}, since people may have linked to it.")
    try:
        publication.name = Publication._meta.get_field("name").clean(name, publication)
        with transaction.atomic():
            publication.save(update_fields=["name"])
    except ValidationError as error:
        raise InputError(error.messages[-1]) from error
    except IntegrityError as error:
        raise InputError(f"Another study has the address {name}. Choose another.") from error


def publish_now(study: Study, publisher: str, **options: Any) -> Version:
    """Build and publish a version in this process, for the command. If it is stopped, nothing goes out."""
    version = start(study, publisher=publisher, queue=jobs.COMMAND_QUEUE, **options)
    jobs.run_here(study.jobs.get(kind=JOB, arguments__version_id=version.pk))
    built = versions_of(study).filter(pk=version.pk).first()
    if built is None or built.number is None:
        raise InputError(built.error if built else "Someone started another draft, which replaced this one.")
    return built


def _give_up(study: Study, cause: str, version_id: int, publisher: str) -> None:
    Version.objects.filter(pk=version_id, status=Status.BUILDING).update(status=Status.FAILED, error=cause)


def build(study: Study, progress: jobs.Progress, version_id: int, publisher: str) -> None:
    """The job that freezes a draft, and publishes it if there is a `publisher`."""
    building = Version.objects.filter(pk=version_id, status=Status.BUILDING)
    try:
        prolific_submissions.catch_up(study)
    except InputError as error:
        building.update(status=Status.FAILED, error=str(error))
    building.update(created_at=timezone.now())  # it holds the study as it is from here on
    if (version := building.first()) is None:
        return
    try:
        reasons, attachments, runs = freeze(study, version)
    except InputError as error:
        building.update(status=Status.FAILED, error=str(error))
        return
    with study_lock(study.pk):
        if building.update(
            status=Status.DRAFT, findings=version.findings, data=version.data, masking=version.masking
        ):
            stored = set(study.contents.values_list("pk", flat=True))  # an import may have been undone
            PublishedRun.objects.bulk_create(
                [run for run in runs if run.content_id in stored], batch_size=2000
            )
            Attachment.objects.bulk_create(attachments)
            present = {
                None,
                *study.annotators.values_list("pk", flat=True),
            }  # someone may have been erased meanwhile
            PublishedReason.objects.bulk_create(
                [each for each in reasons if each.annotator_id in present], batch_size=2000
            )
            if publisher:
                try:
                    publish(version, publisher, accept_unblinding=True)
                except InputError as error:
                    Version.objects.filter(pk=version_id).update(status=Status.FAILED, error=str(error))


def publish(version: Version, actor: str, *, accept_unblinding: bool = False) -> None:
    """Give a draft its number and make it public, unless the study has changed in a way that outdates it."""
    study = version.publication.study
    _check_may_publish(study, accept_unblinding)
    with study_lock(study.pk):
        number = version.publication.versions.aggregate(last=Max("number", default=0))["last"] + 1
        draft = Version.objects.filter(pk=version.pk, status=Status.DRAFT)
        if draft.exists() and has_lost_annotators(study, version):
            raise InputError(
                "An annotator has withdrawn, or been excluded or erased, since this draft was made. "
                "Make a new draft."
            )
        if draft.exclude(findings__software=installed_version("sidewise")).exists():
            raise InputError("An earlier Sidewise made this draft, under other rules. Make a new draft.")
        was_interim = draft.values_list("findings__interim", flat=True).first()
        study.refresh_from_db(fields=["status"])
        if was_interim is not None and bool(was_interim) != study.is_collecting:
            change = "closed" if was_interim else "opened"
            raise InputError(
                f"The study was {change} after this draft was made, so its mark is wrong. Make a new one."
            )
        if draft.update(status=Status.PUBLISHED, number=number, published_at=timezone.now()):
            audit.record(study, actor, f"Published version {number}")
    version.refresh_from_db(fields=["status", "number", "published_at"])


def withdraw(version: Version, actor: str) -> None:
    study = version.publication.study
    with study_lock(study.pk):
        if Version.objects.filter(pk=version.pk, status=Status.PUBLISHED).update(status=Status.WITHDRAWN):
            audit.record(study, actor, f"Withdrew version {version.number}")


def _check_may_publish(study: Study, accept_unblinding: bool) -> None:
    if warning := crowding.warning(study):
        raise InputError(warning)
    if study.is_collecting and not accept_unblinding:
        raise InputError(f"{UNBLINDING} Close the study first, or confirm that you accept this.")


def has_lost_annotators(study: Study, draft: Version) -> bool:
    """Whether anyone has withdrawn, or been excluded or erased, since a draft was made."""
    excluded = study.annotators.filter(excluded_at__gte=draft.created_at)
    erased = study.events.filter(kind=Event.Kind.ERASURE, created_at__gte=draft.created_at)
    return excluded.exists() or erased.exists()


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
    """A version's data file, with the reasons of those who have not withdrawn if it has reasons."""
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


jobs.register(JOB, build, queue="fits", on_cancel=_give_up)
