"""Store candidates' content and media in batches. None of it shows until a candidate refers to it."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from importing.models import Import
from sidewise.content import Plan, Trajectory, content_to_json
from sidewise.display.outline import prepare_page
from sidewise.display.prepare import Blind, is_action, prepare_display
from sidewise.errors import InputError, locate
from sidewise.formats.decoding import storable
from sidewise.formats.records import CandidateRecord, MediaFile
from studies import jobs, media, viewer
from studies.jobs import Progress
from studies.locking import study_lock
from studies.models import Content, ContentPart, Display, Job, Media, Study

BATCH, BATCH_CHARACTERS = 25, 10_000_000
ROW_CHARACTERS = 5_000_000

_MAY_BE_ZERO = ("screenshot", "first_screenshot", "video", "time")

MediaKey = tuple[str, str]  # kind and digest
Place = tuple[str, str, int | None]  # scenario, system and step limit

JOB = "store import"  # held by an import while it stores, and run if that import does not finish
_CHUNK = 5000


@dataclass(slots=True)
class Incoming:
    record: CandidateRecord
    digest: str
    length: int  # the agent's steps, or a plan's words
    actions: int = 0
    size: int = 0  # in characters
    content_id: int = 0  # set once stored
    media_ids: Sequence[int] = ()

    @property
    def source(self) -> str:
        return storable(locate(self.record.file, self.record.row))

    @property
    def place(self) -> Place:
        return self.record.scenario, self.record.system, self.record.step_limit


class ContentStore:
    """Stores content with its prepared page. `prompts` are by scenario."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._file_digests: dict[str, str] = {}  # by path, as text, which takes far less memory

    def identify(self, records: Sequence[CandidateRecord]) -> list[Incoming]:
        """Compute each candidate's digest, length and size."""
        identified = []
        for done, record in enumerate(records):
            self._progress("Checking candidates", done, len(records))
            identified.append(self._identify(record))
        return identified

    def preview(self, incoming: Sequence[Incoming], blind: Blind, prompts: Mapping[str, str]) -> None:
        """Prepare displays and store nothing, so that a preview can say what would be masked."""
        for batch in self._batches(incoming):
            for each in batch:
                prepare_display(self._content(each.record)[0], blind.for_task(prompts[each.record.scenario]))

    def store(
        self,
        study: Study,
        incoming: Sequence[Incoming],
        blind: Blind,
        prompts: Mapping[str, str] | None = None,
    ) -> None:
        for batch in self._batches(incoming):
            self._store_batch(study, batch, blind, prompts or {})

    def restore_lost_media(self, study: Study, incoming: Sequence[Incoming]) -> None:
        """Store again the media that these runs have lost. Under release 0.2.0, an undo could delete it."""
        records = {each.digest: each.record for each in incoming}
        if not self._file_digests:
            return
        present = set(study.media.values_list("pk", flat=True))
        for pk, digest, media_ids in study.contents.values_list("pk", "digest", "media_ids"):
            if digest in records and not present.issuperset(media_ids):
                _, files = self._content(records[digest])
                stored = _store_media(study, files)
                study.contents.filter(pk=pk).update(media_ids=[stored[key] for key in files])
                jobs.enqueue(study, media.JOB)

    def _store_batch(
        self, study: Study, batch: list[Incoming], blind: Blind, prompts: Mapping[str, str]
    ) -> None:
        values = {each.digest: self._content(each.record) for each in batch}
        media_ids = _store_media(
            study, {key: file for _, named in values.values() for key, file in named.items()}
        )
        own_media = {digest: [media_ids[key] for key in named] for digest, (_, named) in values.items()}
        bodies = {digest: _split(content_to_json(value)) for digest, (value, _) in values.items()}
        new = [
            Content(study=study, digest=digest, body=body, media_ids=own_media[digest])
            for digest, (body, _) in bodies.items()
        ]
        Content.objects.bulk_create(new, ignore_conflicts=True)
        stored = dict(study.contents.filter(digest__in=values).values_list("digest", "pk"))
        displays: list[Display] = []
        for each in batch:
            each.content_id = stored[each.digest]
            each.media_ids, parts = own_media[each.digest], bodies[each.digest][1]
            for start, steps in parts.items():
                part = ContentPart(content_id=each.content_id, start=start, steps=steps)
                ContentPart.objects.bulk_create([part], ignore_conflicts=True)
            task = blind.for_task(prompts.get(each.record.scenario, ""))
            page = prepare_page(values[each.digest][0], task)  # which counts the names for the report
            displays += viewer.rows_of(each.content_id, task.fingerprint, page)
        viewer.store(displays)

    def _batches(self, incoming: Sequence[Incoming]) -> Iterator[list[Incoming]]:
        batch: list[Incoming] = []
        for done, each in enumerate(incoming):
            if len(batch) == BATCH or (
                batch and sum(other.size for other in batch) + each.size > BATCH_CHARACTERS
            ):
                yield batch
                batch = []
            if not batch:
                self._progress("Preparing candidates", done, len(incoming))
            batch.append(each)
        if batch:
            yield batch

    def _identify(self, record: CandidateRecord) -> Incoming:
        content, files = self._content(record.as_read or record)
        digest, size = digest_of(content, list(files))
        if isinstance(content, Plan):
            return Incoming(record, digest, len(content.plan.split()), size=size)
        length = sum(step.role == "agent" for step in content.steps)
        return Incoming(record, digest, length, sum(map(is_action, content.steps)), size)

    def _content(self, record: CandidateRecord) -> tuple[Plan | Trajectory[int], dict[MediaKey, MediaFile]]:
        content = record.content
        if isinstance(content, Plan):
            return Plan(storable(content.plan)), {}
        files: dict[MediaKey, MediaFile] = {}
        positions: dict[MediaKey, int] = {}

        def position(file: MediaFile, kind: str) -> int:
            key = (kind, self._digest(file))
            files.setdefault(key, file)
            return positions.setdefault(key, len(positions))

        return content.with_files(position), files

    def _digest(self, file: MediaFile) -> str:
        path = str(file.path)
        if path not in self._file_digests:
            try:
                with file.path.open("rb") as stream:
                    self._file_digests[path] = hashlib.file_digest(stream, "sha256").hexdigest()
            except OSError as error:
                raise InputError(f"cannot be read ({error.strerror})", file=file.name) from error
        return self._file_digests[path]


def digest_of(content: Plan | Trajectory[int], files: Sequence[MediaKey]) -> tuple[str, int]:
    """Return the digest that identifies content, and its size in characters."""
    body = _filled(content_to_json(content))
    if "steps" in body:
        body["steps"] = list(map(_filled, body["steps"]))
    hashed, size = hashlib.sha256(), 0
    for piece in json.JSONEncoder(sort_keys=True).iterencode([body, files]):
        hashed.update(piece.encode())
        size += len(piece)
    return hashed.hexdigest(), size


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    """Drop the empty fields. For a file's position or a time, 0 is not empty."""
    return {name: value for name, value in fields.items() if value or (value == 0 and name in _MAY_BE_ZERO)}


def _split(body: dict[str, Any]) -> tuple[dict[str, Any], dict[int, list[Any]]]:
    """Split a long run into a body that fits one row, and further parts by their first step."""
    parts: dict[int, list[Any]] = {0: []}
    start = size = 0
    for position, step in enumerate(body.get("steps", ())):
        if size > ROW_CHARACTERS:
            start, size = position, 0
        parts.setdefault(start, []).append(step)
        size += sum(len(text) for text in step.values() if isinstance(text, str))
    first = parts.pop(0)
    return body | {"steps": first} if parts else body, parts


def _store_media(study: Study, files: dict[MediaKey, MediaFile]) -> dict[MediaKey, int]:
    if not files:
        return {}
    rows = study.media.filter(digest__in={digest for _, digest in files})
    known = set(rows.values_list("kind", "digest"))
    new = {
        key: Media(study=study, kind=key[0], digest=key[1], source_name=storable(file.name))
        for key, file in files.items()
        if key not in known
    }
    if new:
        keys = [each.key for each in new.values()]
        with media.removed_unless_kept(keys) as keep:
            for key, each in new.items():
                media.store_source(each, files[key].path)  # before its row, which says that it is there
            with transaction.atomic():
                keep()
                Media.objects.bulk_create(new.values(), ignore_conflicts=True)
                # Another import may have stored some of them first.
                media.remove_later(set(keys).difference(rows.values_list("key", flat=True)))
    return {(kind, digest): pk for kind, digest, pk in rows.values_list("kind", "digest", "pk")}


def is_storing(study: Study) -> bool:
    """Whether an import, in any process, has stored content that no candidate refers to yet."""
    return _held(study).filter(due_at__gt=timezone.now()).exists()


def _held(study: Study) -> QuerySet[Job]:
    return study.jobs.filter(kind=JOB, status=Job.Status.RUNNING, attempts=0)


def delete_unused(study: Study, progress: jobs.Progress = jobs.no_progress) -> None:
    """Delete the unused content and media of a study, and queue the removal of the files."""
    with study_lock(study.pk):
        if is_storing(study):
            return
        _held(study).delete()  # an import that has only stalled will now refuse to finish
        journals = study.imports.filter(status=Import.Status.DONE).values_list("journal", flat=True)
        # Undoing an import brings back the candidates that it overwrote.
        used = {row["content_id"] for journal in journals if journal for row in journal["overwritten"]}
        used.update(study.candidates.values_list("content", flat=True))
        contents, files = [], dict(study.media.values_list("pk", "key"))
        for content, media_ids in study.contents.values_list("pk", "media_ids"):
            if content in used:
                for media_id in media_ids:
                    files.pop(media_id, None)
            else:
                contents.append(content)
        for rows, ids in ((study.contents, contents), (study.media, list(files))):
            for start in range(0, len(ids), _CHUNK):
                rows.filter(pk__in=ids[start : start + _CHUNK]).only("pk").delete()
        media.remove_later(files.values())


jobs.register(JOB, delete_unused, queue="imports")
