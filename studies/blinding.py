"""A study's masked names, and the displays prepared under them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from sidewise.display.names import SortedNames, sort_names
from sidewise.display.prepare import Blind, prepare_display, prepare_text
from sidewise.judges.displays import display_text
from studies import audit
from studies.compiled import compiled
from studies.locking import study_lock
from studies.models import Content, Display, Scenario, Study

_shared_blind = lru_cache(maxsize=32)(Blind)  # so that a list of names is compiled once
_for_task = lru_cache(maxsize=512)(Blind.for_task)


def blind_of(study: Study, prompt: str = "") -> Blind:
    """What a study hides from annotators, in general or for the task with this prompt."""
    blind = _shared_blind(tuple(study.masked_names), study.show_reasoning, tuple(study.everyday_names))
    return _for_task(blind, prompt) if prompt else blind


@lru_cache(maxsize=512)
def blind_html(blind: Blind, markdown: str) -> str:
    """Render and mask a researcher's feedback on a pair. Their other texts are in `studies.prose`."""
    return blind.render(markdown)


@lru_cache(maxsize=512)
def _blind_text(blind: Blind, text: str) -> dict[str, Any]:
    return prepare_text(blind.show(text))


def blind_prompt(study: Study, prompt: str) -> dict[str, Any]:
    """A scenario's prompt, masked and rendered."""
    return _blind_text(blind_of(study, prompt), prompt)


def blind_reference(study: Study, scenario: Scenario) -> dict[str, Any] | None:
    """What annotators may consult beside a scenario's prompt, masked and rendered."""
    parts = [scenario.reference] if scenario.reference else []
    if study.show_expected_answers and scenario.expected_answer:
        parts.append(f"**The expected answer**\n\n{scenario.expected_answer}")
    return _blind_text(blind_of(study, scenario.prompt), "\n\n".join(parts)) if parts else None


def with_names(study: Study, systems: Iterable[str], aliases: Iterable[str]) -> SortedNames:
    """The study's lists of names, with these added. The researcher's own choices stand."""
    new = sort_names(systems, aliases)
    decided = {name.casefold() for name in study.masked_names + study.unmasked_names}
    masked = study.masked_names + [name for name in new.masked if name.casefold() not in decided]
    listed = {name.casefold() for name in masked + study.unmasked_names + study.everyday_names}
    return SortedNames(
        masked,
        study.everyday_names + [name for name in new.everyday if name.casefold() not in listed],
        study.unmasked_names + [name for name in new.ordinary if name.casefold() not in decided],
    )


def set_masked_names(study: Study, names: Sequence[str], shown: Sequence[str], actor: str = "") -> None:
    """Apply the edit from `shown` to `names`, keeping what others changed while the form was open."""
    with study_lock(study.pk):
        study.refresh_from_db()
        struck_off = set(shown) - set(names)
        added = [name for name in names if name not in shown]
        masked = [name for name in dict.fromkeys(study.masked_names + added) if name not in struck_off]
        if actor and masked != study.masked_names:
            audit.record(study, actor, "Changed the masked names")
        kept = {name.casefold() for name in masked}
        known = dict.fromkeys(study.unmasked_names + study.masked_names)
        study.masked_names = masked
        study.unmasked_names = [name for name in known if name.casefold() not in kept]
        study.save(update_fields=["masked_names", "unmasked_names"])


def display_of(study: Study, prompt: str, content: Content) -> dict[str, Any]:
    """Prepare the masked form of one content, without storing it."""
    return prepare_display(content.value, blind_of(study, prompt))


def stored_bodies(fingerprint: str, part: str, content_ids: Sequence[int]) -> dict[int, Any]:
    """The stored displays of these contents under one blind, by content id."""
    return {pk: body for pk in content_ids for body in _stored_body(pk, fingerprint, part)}


@compiled
def _stored_body(content_id: int, fingerprint: str, part: str) -> QuerySet[Display, Any]:
    return Display.objects.filter(content=content_id, blind=fingerprint, part=part).values_list(
        "body", flat=True
    )


def displays(study: Study, prompt: str, content_ids: Sequence[int]) -> list[dict[str, Any]]:
    """The masked form of some contents, in full, as model judges read them. Each is prepared on first use."""
    fingerprint = blind_of(study, prompt).fingerprint
    bodies = stored_bodies(fingerprint, "", content_ids)
    if missing := set(content_ids) - set(bodies):
        made = [
            Display(content=content, blind=fingerprint, body=display_of(study, prompt, content))
            for content in Content.objects.filter(pk__in=missing)
        ]
        Display.objects.bulk_create(made, ignore_conflicts=True)
        bodies.update({display.content_id: display.body for display in made})
    return [bodies[content_id] for content_id in content_ids]


def candidate_text(study: Study, prompt: str, content: Content) -> str:
    """A candidate as plain text, masked as on an annotator's page."""
    return display_text(display_of(study, prompt, content))


@lru_cache(maxsize=512)
def edition_of(fingerprint: str) -> str:
    """A short code for a blind, which goes in the addresses of long texts.

    It is keyed, so it reveals no name.
    """
    return salted_hmac("edition", fingerprint, algorithm="sha256").hexdigest()[:8]
