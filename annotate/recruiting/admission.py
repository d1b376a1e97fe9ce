"""Identify someone who opens a join link, check their claim, and enrol them."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import NamedTuple

from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone

from annotate import cookies, services
from annotate.models import Annotator, Channel
from annotate.recruiting import prolific_submissions
from studies import throttling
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


class Proof(Enum):
    """What a new browser has shown of being a known annotator."""

    NONE = auto()
    ID = auto()  # which is no secret: it lets them go on judging, but not withdraw
    SECRET = auto()  # their personal link, or a submission of theirs


def proof_of(channel: Channel, entrant: Entrant, annotator: Annotator) -> Proof:
    """Judge a new browser's claim. Whoever joined with a submission must show it, or another of theirs."""
    if not annotator.platform_id:
        return Proof.SECRET
    if annotator.channel and annotator.channel.is_paid and annotator.channel_id != channel.pk:
        return Proof.NONE
    if annotator.submission_id and entrant.submission_id == annotator.submission_id:
        return Proof.SECRET
    if channel.is_linked:
        return Proof.SECRET if prolific_submissions.is_theirs(channel, *entrant) is True else Proof.NONE
    return Proof.NONE if annotator.submission_id else Proof.ID


def note_decline(channel: Channel, entrant: Entrant) -> None:
    """Count someone who declined consent, once however often they press the button."""
    if throttling.count_try(throttling.Limit(("decline", channel.pk, entrant.identity), 1)):
        Channel.objects.filter(pk=channel.pk).update(declined=F("declined") + 1)


def enrol(channel: Channel, entrant: Entrant, consent_version: str, source: str) -> Annotator:
    """Record that someone agreed to the version of the consent text that they were shown."""
    study = channel.study
    shown = [each for each in study.consents.all() if str(each.version) == consent_version]
    values = {
        "consent": None if channel.kind == services.TEAM else shown[0] if shown else study.consent,
        "quiz_passed": not study.quiz,
        "seconds_worked": 0,
    }
    annotator, _ = Annotator.objects.get_or_create(
        study=study,
        identity=entrant.identity,
        defaults={"channel": channel, "submission_id": entrant.submission_id, "source": source, **values},
    )
    if not annotator.has_joined:  # invited, and here for the first time
        Annotator.objects.filter(pk=annotator.pk).update(created_at=timezone.now(), **values)
        annotator.refresh_from_db()
    return annotator
