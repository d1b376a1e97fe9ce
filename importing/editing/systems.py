"""Describing, retiring and anchoring a system. None of it changes a judgment."""

from __future__ import annotations

from typing import Any

from django.core.exceptions import ValidationError

from importing.editing.common import Notice, pair_again
from ratings.systems import system_names
from sidewise.errors import InputError
from sidewise.formats.cells import quote
from sidewise.formats.decoding import storable
from sidewise.reports.anchoring import Anchor
from sidewise.wording import list_of
from studies import audit
from studies.locking import mark_boards_stale, study_lock
from studies.models import Study, System


def edit_system(study: Study, name: str, actor: str, **values: Any) -> Notice:
    """Describe or retire a system. None changes nothing."""
    if name not in system_names(study):
        raise InputError(f"“{study.name}” has no system called {quote(name)}.")
    values = {
        key: storable(value).strip() if isinstance(value, str) else value for key, value in values.items()
    }
    with study_lock(study.pk):
        system = study.systems.filter(name=name).first() or System(study=study, name=name)
        changed = [
            key for key, value in values.items() if value is not None and getattr(system, key) != value
        ]
        if not changed:
            return Notice(f"{quote(name)} was like that already.", changed=False)
        for key in changed:
            setattr(system, key, values[key])
        try:
            system.clean_fields()
        except ValidationError as error:
            field, messages = next(iter(error.message_dict.items()))
            raise InputError(f"{field.capitalize()}: {messages[0]}") from error
        system.save()
        described = list_of([key for key in changed if key != "retired"], 5)
        news = f"Edited system {quote(name)}: its {described}"
        if "retired" in changed:
            pair_again(study)
            news = f"{'Retired' if system.retired else 'Brought back'} system {quote(name)}"
            news += f", and edited its {described}" if described else ""
        mark_boards_stale(study.pk)
        audit.record(study, actor, news)
    return Notice(
        f"{news}.", notes=["Its judgments still count."] if "retired" in changed and system.retired else []
    )


def set_anchor(study: Study, anchor: str, actor: str, *, may_come_later: bool = False) -> Notice:
    """Pin a study's boards to a system. With none, each board is centred on its mean."""
    read = Anchor.awaited if may_come_later else Anchor.parse
    pinned = read(anchor, system_names(study)) if anchor else None
    with study_lock(study.pk):
        Study.objects.filter(pk=study.pk).update(anchor=anchor)
        mark_boards_stale(study.pk)
        news = (
            f"Pinned the scale to {quote(pinned.system)} at {pinned.rating:g}"
            if pinned
            else "Centred the scale"
        )
        audit.record(study, actor, news)
    study.anchor = anchor
    return Notice(f"{news}.")
