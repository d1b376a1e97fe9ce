"""A study's channels, and their links."""

from __future__ import annotations

import secrets

from django.db import IntegrityError, transaction
from django.urls import reverse

from annotate import services
from annotate.models import Annotator, Channel, Completion
from sidewise.errors import InputError
from studies.models import Study, new_token

OPEN_LINK = "Open link"


def create_channel(study: Study, kind: str, name: str) -> Channel:
    service = services.all_services()[kind]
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
    identity = f"{channel.service.prefix}:{new_token()}"
    return Annotator.objects.create(study=channel.study, channel=channel, identity=identity, label=label)


def invitation_path(channel: Channel, annotator: Annotator) -> str:
    _, _, token = annotator.identity.partition(":")
    return f"{link_path(channel)}?{channel.service.id_parameter}={token}"
