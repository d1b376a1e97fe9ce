"""Redact the studies that were stored before the rules found all that they find now.

A migration cannot do it, since it must never change and the rules do.
"""

from __future__ import annotations

import logging
import pickle
from collections.abc import Iterator
from dataclasses import replace
from tempfile import TemporaryFile
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db.models import QuerySet

from importing.contents import digest_of
from sidewise.content import Plan, Trajectory, content_to_json
from sidewise.formats.records import add_reasoning
from sidewise.formats.redaction import RULES_VERSION, Redactor, redact_name
from sidewise.formats.steps.agent_text import split_rest_of_thought
from sidewise.wording import count_of
from studies import audit, blinding
from studies.locking import mark_boards_stale, study_lock
from studies.models import Content, Display, Event, Study

logger = logging.getLogger(__name__)

# The other columns that can quote a run: a model, its way to the study, and its column.
_QUOTING = (
    ("annotate.Judgment", "study", "reason"),
    ("step_labels.Labelling", "study", "reason"),
    ("annotate.Assignment", "study", "skip_note"),
    ("annotate.Assignment", "study", "answers"),
    ("annotate.KnownPair", "study", "feedback"),
    ("importing.Import", "study", "report"),
    ("importing.Import", "study", "journal"),
    ("judges.ModelRun", "study", "predictions"),
    ("publishing.PublishedReason", "version__publication__study", "text"),
    ("publishing.Version", "publication__study", "findings"),
)


def redact_stored_studies() -> None:
    for study in Study.objects.filter(redaction_version__lt=RULES_VERSION):
        redact_study(study)


def redact_study(study: Study) -> None:
    """Rewrite a study in one transaction, and tell its owners what was found."""
    redactor = _scan(study)
    # The slow part is done outside the transaction, so that other studies' annotators can go on.
    with TemporaryFile(dir=settings.SIDEWISE_HOME) as spool:
        changed = repaired = 0
        for *row, is_repaired in _changed_contents(study, redactor):
            pickle.dump(row, spool)
            changed, repaired = changed + 1, repaired + is_repaired
        spool.seek(0)
        with study_lock(study.pk):
            outdated = Study.objects.filter(pk=study.pk, redaction_version__lt=RULES_VERSION)
            if not outdated.update(redaction_version=RULES_VERSION):
                return
            for _ in range(changed):
                _store(study, *pickle.load(spool))
            _redact_scenarios(study, redactor)
            if redactor:
                _redact_the_rest(study, redactor)
            _mask_new_names(study)
            _tell_owners(study, redactor.summary(), repaired)


def _scan(study: Study) -> Redactor:
    redactor = Redactor().scan(*study.scenarios.values_list("prompt", flat=True))
    for content in _contents(study):
        redactor.scan_content(content.value)
    for columns in study.candidates.values_list("facts__columns", flat=True):
        redactor.scan_columns(columns or {})
    for texts in study.judgments.exclude(batch=None).values_list("scenario", "reason").distinct().iterator():
        redactor.scan(*texts)
    return redactor


def _contents(study: Study) -> Iterator[Content]:
    return (Content.objects.get(pk=pk) for pk in list(study.contents.values_list("pk", flat=True)))


def _changed_contents(study: Study, redactor: Redactor) -> Iterator[tuple[int, dict[str, Any], str, bool]]:
    """Yield each content that changes: its id, new body, digest, and whether its thoughts were repaired."""
    prompts = dict(study.candidates.values_list("content", "scenario__prompt"))
    media = {pk: (kind, digest) for pk, kind, digest in study.media.values_list("pk", "kind", "digest")}
    for content in _contents(study):
        stored = content.value
        whole = _with_whole_thoughts(stored)
        redacted = redactor.redact_content(whole, prompts.get(content.pk, ""))
        if redacted != stored:
            # With the digest of today's reading, importing the same file again changes nothing.
            files = [media[pk] for pk in content.media_ids]
            digest = content.digest if whole == stored else digest_of(whole, files)[0]
            yield content.pk, content_to_json(redacted), digest, whole != stored


def _with_whole_thoughts(content: Plan | Trajectory[int]) -> Plan | Trajectory[int]:
    """Rejoin the thoughts that earlier readers cut at a code fence, taking the rest for the message."""
    if isinstance(content, Plan):
        return content
    thinking = [step for step in content.steps if step.role == "agent" and step.reasoning]
    # An agent that labels its thoughts says nothing else beside a call.
    if any(step.action and step.message and not step.message.startswith("```") for step in thinking):
        return content
    steps = [replace(step) for step in content.steps]
    for step in steps:
        if step.role == "agent" and step.reasoning and any(each.action for each in thinking):
            more, message = split_rest_of_thought(step.message, has_calls=bool(step.action))
            add_reasoning(step, more)
            step.message = message
    return replace(content, steps=steps)


def _store(study: Study, content_id: int, body: dict[str, Any], digest: str) -> None:
    content = Content.objects.get(pk=content_id)
    for part in content.parts.order_by("-start"):
        body["steps"], part.steps = body["steps"][: part.start], body["steps"][part.start :]
        part.save()
    content.body = body
    if not study.contents.filter(digest=digest).exists():
        content.digest = digest
    content.save()
    Display.objects.filter(content=content).delete()


def _redact_scenarios(study: Study, redactor: Redactor) -> None:
    for scenario in study.scenarios.all():
        redacted = {"name": redact_name(scenario.name), "prompt": redactor.redact(scenario.prompt)}
        if redacted != {"name": scenario.name, "prompt": scenario.prompt}:
            study.scenarios.filter(pk=scenario.pk).update(**redacted)
    for name in list(study.judgments.values_list("scenario", flat=True).distinct()):
        if (redacted_name := redact_name(name)) != name:
            study.judgments.filter(scenario=name).update(scenario=redacted_name)
            mark_boards_stale(study.pk)


def _redact_the_rest(study: Study, redactor: Redactor) -> None:
    for pk, facts in list(study.candidates.filter(facts__has_key="columns").values_list("pk", "facts")):
        columns = redactor.redact_columns(facts["columns"])
        if columns != facts["columns"]:
            study.candidates.filter(pk=pk).update(facts=facts | {"columns": columns})
    for model, way, column in _QUOTING:
        rows: QuerySet[Any] = apps.get_model(model).objects.filter(**{way: study})
        values = rows.values_list("pk", column).iterator()
        for pk, new in [(pk, new) for pk, old in values if (new := _redacted(old, redactor)) != old]:
            rows.filter(pk=pk).update(**{column: new})


def _redacted(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        # A publication's descriptions of its systems were written to be read.
        return {key: each if key == "details" else _redacted(each, redactor) for key, each in value.items()}
    if isinstance(value, list):
        return [_redacted(each, redactor) for each in value]
    return redactor.redact(value) if isinstance(value, str) else value


def _mask_new_names(study: Study) -> None:
    systems = sorted(study.systems.values_list("name", flat=True))
    masked, everyday, unmasked = blinding.with_names(study, systems, [])
    names = {"masked_names": masked, "everyday_names": everyday, "unmasked_names": unmasked}
    Study.objects.filter(pk=study.pk).update(**names)


def _tell_owners(study: Study, replaced: str, repaired: int) -> None:
    if replaced:
        text = (
            f"This study held {replaced}. Placeholders now replace them. Annotators, model judges and "
            "earlier exports may have seen them, so revoke any key or password that is real."
        )
        audit.record(study, audit.UPGRADE, text, Event.Kind.REDACTION)
        logger.warning("%s: %s", study.name, text)
    if repaired:
        text = f"In {count_of(repaired, 'run')}, part of the private reasoning had been shown as a message."
        audit.record(study, audit.UPGRADE, f"{text} It now counts as reasoning.", Event.Kind.REDACTION)
