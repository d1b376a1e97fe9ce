"""Telling who has come through a link, and whether to believe it."""

from __future__ import annotations

import re
from typing import NamedTuple

from django.http import HttpRequest
from django.utils import timezone

from annotate import cookies, services
from annotate.models import Annotator, Channel
from annotate.recruiting import prolific_submissions
from studies.models import new_token

# Anything else, such as a placeholder that was never filled in, would make many people one annotator.
PLATFORM_ID = re.compile(r"\w[\w.@+-]{0,199}", re.ASCII)
BROWSER = "browser:"  # starts the identity of someone who is known by a cookie alone


class Entrant(NamedTuple):
    identity: str  # empty if the link should have said who this is, and did not
    submission_id: str = ""


def identify(request: HttpRequest, channel: Channel) -> Entrant:
    """Work out who has come: by the id in the link, else by the browser's cookie, else someone new."""
    service = channel.service
    given, submission = (
        value if PLATFORM_ID.fullmatch(value := request.GET.get(name, "").strip()) else ""
        for name in (service.id_parameter, service.submission_parameter)
    )
    if given:
        return Entrant(f"{service.prefix}:{given}", submission)
    remembered = cookies.remembered(request, channel.study)
    if channel.kind == services.OPEN:
        return Entrant(remembered[0] if remembered else BROWSER + new_token())
    return Entrant(next((each for each in remembered if each.startswith(f"{service.prefix}:")), ""))


def admits_newcomer(channel: Channel, entrant: Entrant) -> bool:
    """Whether the service confirms a newcomer. An outage turns nobody away."""
    return not channel.is_linked or prolific_submissions.is_theirs(channel, *entrant) is not False


def admits_new_browser(channel: Channel, entrant: Entrant, annotator: Annotator) -> bool:
    """Whether a new browser may act as a known annotator.

    An id is no secret, so whoever joined with a submission must show it, or another that is theirs.
    """
    own = annotator.channel
    if not (own and own.is_paid):
        return True
    if own.pk != channel.pk:
        return False
    if annotator.submission_id and entrant.submission_id == annotator.submission_id:
        return True
    if channel.is_linked:
        return prolific_submissions.is_theirs(channel, *entrant) is True
    return not annotator.submission_id


def enrol(channel: Channel, entrant: Entrant, consent_version: str, source: str) -> Annotator:
    """Record that someone agreed to the version of the consent text that they were shown."""
    study = channel.study
    shown = [each for each in study.consents.all() if str(each.version) == consent_version]
    values = {
        "consent": shown[0] if shown else study.consent,
        "quiz_passed": not study.quiz,
        "seconds_worked": 0,
    }
    annotator, _ = Annotator.objects.get_or_create(
        study=study,
        identity=entrant.identity,
        defaults={"channel": channel, "submission_id": entrant.submission_id, "source": source, **values},
    )
    if annotator.consent_id is None:  # invited, and here for the first time
        Annotator.objects.filter(pk=annotator.pk).update(created_at=timezone.now(), **values)
        annotator.refresh_from_db()
    return annotator
