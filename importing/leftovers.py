"""Content and media that no candidate uses, because their import was undone, failed or was killed."""

from __future__ import annotations

from django.db.models import QuerySet
from django.utils import timezone

from annotate.models import Import
from studies import jobs, media
from studies.locking import study_lock
from studies.models import Job, Study

JOB = "store import"  # held by an import while it stores, and run if that import does not finish
_CHUNK = 5000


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
