"""A study's log of who did what: exclusions, payments, publications, edits and changes of role."""

from __future__ import annotations

from datetime import timedelta

from django.utils import timezone

from studies.models import Event, Study

COMMAND_LINE = "the command line"
UPGRADE = "an upgrade"


def record(study: Study, actor: str, text: str, kind: str = Event.Kind.OTHER, pseudonym: str = "") -> None:
    """Add a line to a study's log."""
    Event.objects.create(study=study, actor=actor, text=text, kind=kind, pseudonym=pseudonym)


def recent_redactions(study: Study) -> list[str]:
    """What an upgrade found in the study, for a month after it."""
    since = timezone.now() - timedelta(days=30)
    events = study.events.filter(kind=Event.Kind.REDACTION, created_at__gte=since)
    return list(events.order_by("pk").values_list("text", flat=True))
