"""One import, all or nothing: read and check, store unseen, then reveal in one short transaction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.db.models import Max
from django.utils.text import Truncator

from annotate.models import Batch
from importing import batches, contents, limits, verdicts
from importing.changes import Changes, follow_renames
from importing.contents import ContentStore
from importing.journal import NAME_LISTS, Recorder
from importing.models import Import
from importing.report import ImportReport, build_report
from sidewise.display.prepare import Blind
from sidewise.errors import InputError
from sidewise.formats.decoding import storable
from sidewise.formats.reading import read_paths
from sidewise.formats.records import Held, Reading, ReadOptions
from studies import audit, jobs, lifecycle, media
from studies.jobs import Progress, no_progress
from studies.kinds import KINDS, kind_of
from studies.locking import mark_boards_stale, study_lock
from studies.models import Study


@dataclass
class ImportFiles:
    paths: Sequence[Path]
    options: ReadOptions
    root: Path | None = None  # an upload may read nothing outside this folder
    # Raises unless the user agrees to rate these systems as one. An upload's preview has asked already.
    confirm_merge: Callable[[list[str]], object] = list


def run_import(
    study: Study,
    source: ImportFiles,
    *,
    dry_run: bool = False,
    record: Import | None = None,
    progress: Progress = no_progress,
) -> tuple[Study, ImportReport]:
    """Import files into a study. An unsaved `study` is created once they have passed every check."""
    record = record or Import(names=[storable(str(path)) for path in source.paths])
    with TemporaryDirectory(prefix="import-", dir=settings.SIDEWISE_HOME) as scratch:
        checked = limits.with_disk_checks(source.paths, progress)
        reading = read_paths(source.paths, source.options, Path(scratch), checked, source.root, _held(study))
        follow_renames(study, reading)
        if reading.merged_systems and not dry_run:
            source.confirm_merge(reading.merged_systems)
        attempt = _Attempt(study, reading, source.options.model_judge, progress)
        if dry_run:
            return study, attempt.preview()
        is_new = study.pk is None
        if is_new:
            study = attempt.study = lifecycle.create_study(
                study.name, simulated=study.simulated, kind=study.kind
            )
        try:
            with jobs.cleanup_job(study, contents.JOB) as keep:
                with study_lock(study.pk):
                    pass  # An undo that is under way ends first, and any later one sees the job.
                while (report := attempt.commit(record, keep)) is None:
                    _refresh(study)
                    attempt = _Attempt(study, reading, source.options.model_judge, progress)
        except BaseException:
            if is_new and not study.imports.exists():
                with study_lock(study.pk):
                    media.remove_later(study.media.values_list("key", flat=True))
                    study.delete()
            raise
        return study, report


def _held(study: Study) -> Held:
    if not study.pk:
        return Held()
    runs = study.candidates.filter(facts__has_key="settings").order_by("pk")
    systems = list(runs.values_list("system__name", "facts__settings"))
    return Held(dict(study.scenarios.values_list("name", "prompt")), systems)


def _refresh(study: Study) -> None:
    """Reload the study, but keep the unsaved kind that this import gives it."""
    kind = study.kind
    study.refresh_from_db()
    if kind == Study.Kind.STEPS and not study.kind:
        study.kind = kind


class _Attempt:
    """One try at an import against the study as it is now. Making it checks all, and writes nothing."""

    def __init__(self, study: Study, reading: Reading, model_judge: str | None, progress: Progress) -> None:
        self.study, self.reading, self.progress = study, reading, progress
        self.imports_before = self._imports_done()
        self.set_up_before = self._set_up()
        self.contents = ContentStore(progress)
        self.incoming = self.contents.identify(reading.candidates)
        self.changes = self._changes()
        self.additions, self.warnings = batches.find_new(study, reading.judgments, model_judge)
        if self.reading.judgments and not KINDS[self.changes.kind].takes_judgments:
            cause = "this study is of step labels, so judgments of pairs need a study of their own"
            raise InputError(cause, file=self.reading.judgments[0].name)
        if model_judge and self.additions:
            self.additions, mismatches = verdicts.check(study, self.additions, reading.candidates)
            self.warnings += mismatches
        limits.check_import(study, self.incoming, self.additions)
        self.simulated = self._brings_simulated_judgments()
        self.blind = Blind(
            tuple(self.changes.masked_names), study.show_reasoning, tuple(self.changes.everyday_names)
        )
        self.prompts = {name: scenario.prompt for name, scenario in self.changes.scenarios.items()}

    def preview(self) -> ImportReport:
        self.contents.preview(self.changes.to_store, self.blind, self.prompts)
        return self._report()

    def commit(self, record: Import, keep: Callable[[], None]) -> ImportReport | None:
        """Store the import. Return None if another change came first, so that it must be tried again."""
        study = self.study
        self.contents.store(study, self.changes.to_store, self.blind, self.prompts)
        self.contents.restore_lost_media(study, self.incoming)
        with ExitStack() as stack:
            staged = [
                stack.enter_context(batches.staged(study, each, self.progress)) for each in self.additions
            ]
            report = self._report()
            with study_lock(study.pk):
                ours = Batch.objects.filter(pk__in=[batch.pk for batch in staged])
                if self._imports_done() != self.imports_before or ours.count() != len(staged):
                    return None
                _refresh(study)
                # Annotators may have seen what this replaces. Working it all out again would hold them up.
                still_holds = self.changes.only_adds and self._set_up() == self.set_up_before
                changes = self.changes if still_holds else self._changes()
                if not all(each.content_id for each in changes.to_store):
                    return None
                keep()
                recorder = Recorder(changes, self.incoming, self.reading.scenarios)
                if staged or not changes.is_empty:
                    changes.apply()
                    mark_boards_stale(study.pk)
                kind_of(study).after_import(study, self.reading.candidates)
                ours.update(complete=True)
                if self.simulated:
                    lifecycle.configure(study, simulated=True)
                record.study, record.status, record.report = study, Import.Status.DONE, report.to_dict()
                record.journal = recorder.finish(staged).to_dict()
                record.save()
                if staged or not changes.is_empty:
                    names = Truncator(", ".join(Path(name).name for name in record.names)).chars(300)
                    audit.record(study, record.actor or audit.COMMAND_LINE, f"Imported {names}")
            return report

    def _brings_simulated_judgments(self) -> bool:
        marked = [each for each in self.additions if "simulated" in each.new and each.new["simulated"].any()]
        study = self.study
        if marked and not study.simulated:
            if study.pk and (study.judgments.exists() or study.annotators.exists()):
                cause = (
                    "these judgments are simulated, and this study's are not. They need a study of their own"
                )
                raise InputError(cause, file=marked[0].file.name)
            self.warnings.append(f"{marked[0].file.name} is simulated, so the study is marked as simulated.")
        return bool(marked)

    def _changes(self) -> Changes:
        return Changes(self.study, self.reading.scenarios.values(), self.incoming)

    def _report(self) -> ImportReport:
        return build_report(self.reading, self.changes, self.additions, self.blind, self.warnings)

    def _set_up(self) -> object:
        """Return a value that changes whenever the study is edited or its masked names change."""
        study = Study.objects.filter(pk=self.study.pk).annotate(last_event=Max("events"))
        return study.values_list("last_event", "kind", *NAME_LISTS).first()

    def _imports_done(self) -> set[tuple[int, str]]:
        return set(
            Import.objects.filter(study=self.study.pk, status__in=Import.FINISHED).values_list("pk", "status")
        )
