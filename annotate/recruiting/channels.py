"""A study's channels, and their links."""

from __future__ import annotations

import secrets

from django.db import IntegrityError, transaction
from django.urls import reverse

from annotate import leasing, services
from annotate.models import Annotator, Channel, Completion
from annotate.models.people import REVOKED
from sidewise.errors import InputError
from studies import audit
from studies.locking import study_lock
from studies.models import Study, new_token

OPEN_LINK = "Open link"


def create_channel(study: Study, kind: str, name: str) -> Channel:
    service = services.SERVICES[kind]
    codes = {outcome: secrets.token_hex(4).upper() for outcome in Completion.values if service.completion_url}
    open_link(study)  # so that its name is taken
    try:
        with transaction.atomic():
            return Channel.objects.create(
                study=study, kind=kind, name=name, codes=codes, currency=service.currency
            )
    except IntegrityError as error:
        raise InputError(f"There is already a channel called “{name}”.") from error


def open_link(study: Study) -> Channel:
    return Channel.objects.get_or_create(study=study, name=OPEN_LINK)[0]


def join_path(study: Study) -> str:
    return link_path(open_link(study))


def link_path(channel: Channel) -> str:
    return reverse("join", args=[channel.token]) + channel.service.placeholders


def invite(channel: Channel, label: str) -> Annotator:
    """Give someone a personal link. Inviting a name again keeps one annotator, and renews a revoked link."""
    identity = f"{channel.service.prefix}:{new_token()}"
    with study_lock(channel.study_id):
        person = channel.annotators.filter(label=label).first()
        if person is None:
            return Annotator.objects.create(
                study=channel.study, channel=channel, identity=identity, label=label
            )
        if person.is_revoked:
            person.identity = identity
            person.save(update_fields=["identity"])
        return person


def revoke(annotator: Annotator, actor: str) -> None:
    """End a personal link, and with it every browser that has used it."""
    with study_lock(annotator.study_id):
        leasing.release(annotator)
        Annotator.objects.filter(pk=annotator.pk).update(identity=REVOKED + new_token())
        audit.record(annotator.study, actor, f"Revoked the link of {annotator.pseudonym}")


def invitation_path(channel: Channel, annotator: Annotator) -> str:
    _, _, token = annotator.identity.partition(":")
    return f"{link_path(channel)}?{channel.service.id_parameter}={token}"
