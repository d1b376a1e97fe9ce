"""Store and convert a study's media, and release pairs when their files are ready."""

from __future__ import annotations

import io
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from django.conf import settings
from django.db.models import QuerySet

from sidewise.errors import InputError
from studies import dealing, jobs, storage
from studies.jobs import Progress
from studies.locking import study_lock
from studies.models import Job, Media, Study
from studies.storage import delete_upload, store

JOB = "prepare media"
REMOVE_JOB = "remove files"
VARIANTS = ("source", "full", "light")
RELEASE_EVERY_SECONDS = 3


def open_media(media: Media, variant: str) -> IO[bytes]:
    return store("media").open(media.storage_name(variant))


def read_media(media: Media, variant: str) -> bytes:
    with open_media(media, variant) as file:
        return file.read()


def read_as_webp(screenshot: Media) -> bytes:
    if not screenshot.is_jpeg:
        return read_media(screenshot, "full")
    from PIL import Image  # slow to import

    with open_media(screenshot, "full") as file, Image.open(file) as picture:
        picture.save(converted := io.BytesIO(), "WEBP", quality=88, method=0)
    return converted.getvalue()


def save_media(media: Media, variant: str, content: IO[bytes]) -> None:
    store("media").save(media.storage_name(variant), content)


def store_source(media: Media, source: Path) -> None:
    with source.open("rb") as file:
        save_media(media, "source", file)


def prepare_pending(study: Study, progress: Progress) -> None:
    """Convert what is waiting, on every core, releasing pairs as their files are done."""
    pending = study.media.filter(status=Media.Status.PENDING)
    waiting = _in_order_of_pairs(study, list(pending.order_by("pk").values_list("pk", flat=True)))
    workers = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    running: deque[tuple[Media, Future[dict[str, object]]]] = deque()
    released_at = time.monotonic()
    # The codecs release the interpreter's lock. Only this thread uses the database.
    with ThreadPoolExecutor(workers) as pool:
        for started, media_id in enumerate(waiting):
            progress("Converting videos and screenshots", started - len(running), len(waiting))
            if media := pending.filter(pk=media_id).first():  # unless another worker got there first
                running.append((media, pool.submit(_convert_stored, media)))
            while running and (running[0][1].done() or len(running) > 2 * workers):
                _record(*running.popleft())
            if time.monotonic() - released_at > RELEASE_EVERY_SECONDS:
                release_ready(study)
                released_at = time.monotonic()
        for media, converting in running:
            _record(media, converting)
    release_ready(study)


def _in_order_of_pairs(study: Study, media_ids: list[int]) -> list[int]:
    """Order media by scenario, so that the first pairs are ready long before the last."""
    held = study.candidates.filter(ready=False).order_by("scenario", "step_limit", "pk")
    needed = [pk for listed in held.values_list("content__media_ids", flat=True) for pk in listed]
    pending = set(media_ids)
    return [pk for pk in dict.fromkeys([*needed, *media_ids]) if pk in pending]


def prepare_now(study: Study, progress: Progress = jobs.no_progress) -> None:
    """Convert all waiting media for a command, also where an earlier job failed. Raises JobFailed."""
    ours = study.jobs.filter(kind=JOB)
    if ours.filter(status=Job.Status.FAILED).delete()[0]:
        jobs.enqueue(study, JOB)
    while job := ours.filter(status__in=jobs.UNFINISHED).order_by("pk").first():
        jobs.run_here(job, progress)


def _convert_stored(media: Media) -> dict[str, object]:
    folder, name = media.storage_name("source").split("/")
    with store("media").on_disk(folder, [name]) as local:
        return _convert(media, local / name)


def _record(media: Media, converting: Future[dict[str, object]]) -> None:
    """Wait for a conversion, and mark the file as ready or broken."""
    still_pending = Media.objects.filter(pk=media.pk, status=Media.Status.PENDING)
    try:
        facts = converting.result()
    except InputError as error:
        still_pending.update(status=Media.Status.BROKEN, error=error.cause)
    except FileNotFoundError:
        still_pending.update(status=Media.Status.BROKEN, error="the stored file is missing")
    else:
        still_pending.update(status=Media.Status.READY, **facts)
        store("media").delete(media.storage_name("source"))
        if not Media.objects.filter(pk=media.pk).exists():  # its import was undone meanwhile
            remove_files(None, jobs.no_progress, [media.key])


def _convert(media: Media, source: Path) -> dict[str, object]:
    # Here, so that a web process that converts nothing never loads FFmpeg.
    from sidewise.media.screenshot import prepare_screenshot
    from sidewise.media.video import prepare_video

    facts: dict[str, object]
    storage.check_room(source.stat().st_size)  # a guess at the result, which FFmpeg writes unwatched
    with TemporaryDirectory(prefix="converting-", dir=settings.SIDEWISE_HOME) as scratch:
        full, light = Path(scratch, "full"), Path(scratch, "light")
        if media.kind == Media.Kind.VIDEO:
            video = prepare_video(source, full)
            facts = {"width": video.width, "height": video.height, "activity": video.activity}
        else:
            picture = prepare_screenshot(source, full, light)
            facts = {"width": picture.width, "height": picture.height, "is_jpeg": True}
        for made in filter(Path.exists, (full, light)):
            with made.open("rb") as file:
                save_media(media, made.name, file)
    return facts


def unready_ids(study: Study) -> set[int]:
    unready = study.media.filter(status__in=[Media.Status.PENDING, Media.Status.BROKEN])
    return set(unready.values_list("pk", flat=True))


def release_ready(study: Study) -> None:
    """Mark the candidates whose media is converted, and their pairs, as ready."""
    with study_lock(study.pk):
        unready = unready_ids(study)
        held = study.candidates.filter(ready=False).values_list("pk", "content__media_ids")
        ready = [candidate for candidate, media_ids in held if unready.isdisjoint(media_ids)]
        for start in range(0, len(ready), 5000):
            study.candidates.filter(pk__in=ready[start : start + 5000]).update(ready=True)
        dealing.sync_readiness(study)


def broken_media(study: Study) -> QuerySet[Media]:
    """Return the broken files that hold a candidate back."""
    broken = study.media.filter(status=Media.Status.BROKEN).order_by("source_name")
    if not broken.exists():
        return broken.none()
    held = dealing.in_play(study).filter(ready=False).values_list("content__media_ids", flat=True)
    in_use = {media_id for media_ids in held for media_id in media_ids}
    return broken.filter(pk__in=in_use.intersection(broken.values_list("pk", flat=True)))


def broken_candidate_ids(study: Study) -> set[int]:
    broken = set(study.media.filter(status=Media.Status.BROKEN).values_list("pk", flat=True))
    held = study.candidates.filter(ready=False).values_list("pk", "content__media_ids") if broken else ()
    return {candidate for candidate, media_ids in held if not broken.isdisjoint(media_ids)}


def remove_later(media_keys: Iterable[str] = (), upload_keys: Iterable[str] = ()) -> None:
    """Queue the removal of files. Call it in the transaction that deletes their rows."""
    media, uploads = list(media_keys), list(filter(None, upload_keys))
    if media or uploads:
        jobs.enqueue(None, REMOVE_JOB, media_keys=media, upload_keys=uploads)


def remove_now() -> list[str]:
    """Run the removals that are queued. Returns a note for the user if one failed."""
    jobs.run_cleanups(REMOVE_JOB)
    failed = Job.objects.filter(kind=REMOVE_JOB, status=Job.Status.QUEUED).exclude(last_error="").last()
    if failed is None:
        return []
    return [f"Some files could not be removed yet. That will be tried again. {failed.last_error}"]


def removed_unless_kept(
    media_keys: Sequence[str] = (), upload_keys: Sequence[str] = ()
) -> AbstractContextManager[Callable[[], None]]:
    """Guard a block that writes files before their rows: they are removed unless it keeps them."""
    return jobs.cleanup_job(None, REMOVE_JOB, media_keys=media_keys, upload_keys=upload_keys)


def remove_files(
    study: None, progress: Progress, media_keys: Sequence[str], upload_keys: Sequence[str] = ()
) -> None:
    for key in upload_keys:
        delete_upload(key)
    for key in media_keys:
        for variant in VARIANTS:
            store("media").delete(Media(key=key).storage_name(variant))


def stored_files(media: Media) -> Iterator[tuple[str, IO[bytes]]]:
    for variant in VARIANTS:
        with suppress(FileNotFoundError):
            yield variant, open_media(media, variant)


def go_on_without_broken(study: Study) -> None:
    study.media.filter(status=Media.Status.BROKEN).update(status=Media.Status.DROPPED)
    release_ready(study)


jobs.register(JOB, prepare_pending, queue="media")
jobs.register(REMOVE_JOB, remove_files, queue="media")
