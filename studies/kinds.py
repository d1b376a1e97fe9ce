"""What a kind of study decides. Leasing, onboarding, checks and pay are the same for every kind."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.db.models import QuerySet

from sidewise.formats.records import CandidateRecord
from sidewise.rubric import Dimension
from studies.allocation import Item, Matchup
from studies.models import Pair, Study


class Kind(ABC):
    """What differs between a study of pairs and a study of step labels."""

    templates: str  # the folder of its own templates

    item: str  # what an annotator is dealt
    candidate: str
    answer: str  # what they give for one item
    vote_on: str  # what agreement is counted over
    votes: str
    work: str  # all that one person has given
    verb: str
    doing: str
    importable: str
    tables: str  # ends the list of what the import page reads
    invitation: str  # for a recruiting service's listing

    size: int  # how many candidates are in an item
    takes_judgments: bool  # as a file gives them, or a simulated crowd
    revises_seen_candidates: bool
    instructions: str
    rubric_modes: Sequence[str]  # the first is the default
    dimensions: Sequence[Dimension]
    settings_behind_results: frozenset[str] = frozenset()

    pages: Mapping[str, Sequence[Sequence[str]]]  # its own tabs, by section. See studies.navigation.
    lacks_pages: Mapping[str, tuple[str, str]] = {}  # by route: where to go instead, and why
    own_fields: frozenset[str] = frozenset()  # the settings and options that no other kind has
    labels: Mapping[str, str] = {}
    help_texts: Mapping[str, str] = {}

    def has_field(self, name: str) -> bool:
        return name in self.own_fields or not any(name in other.own_fields for other in KINDS.values())

    def adapt(self, form: forms.BaseForm) -> None:
        """Take other kinds' fields out of a form, and word the rest for this kind."""
        form.fields = {name: field for name, field in form.fields.items() if self.has_field(name)}
        for name, field in form.fields.items():
            field.label = self.labels.get(name, field.label)
            field.help_text = self.help_texts.get(name, field.help_text)

    @abstractmethod
    def title(self, study: Study) -> str:
        """What annotators are told that they will do."""

    def not_dealt(self, study: Study) -> set[Item]:
        """The pairs or runs that are in play but should not be handed out."""
        return set()

    def judged_elsewhere(self, study: Study) -> dict[Matchup, int]:
        """How many imported judgments each two systems have, which dealing takes into account."""
        return {}

    def after_planning(self, study: Study) -> None:  # noqa: B027
        """Called under the lock after a study's size, status or looks may have changed."""

    @abstractmethod
    def rated(self, items: QuerySet[Pair]) -> QuerySet[Pair]:
        """Keep the pairs that bear on a system's result."""

    @abstractmethod
    def data(self, study: Study) -> QuerySet[Any]:
        """The rows that a publication would hold. Without any, there is nothing to publish."""

    def check_settings(self, study: Study, changed: set[str]) -> None:  # noqa: B027
        """Raises an InputError if the study cannot go on with these new values."""

    def after_import(self, study: Study, records: Sequence[CandidateRecord]) -> None:  # noqa: B027
        """Called under the lock after an import, with the candidates that it read."""


KINDS: dict[str, Kind] = {}  # by `Study.kind`. The apps that define them add them when Django starts.


def kind_of(study: Study) -> Kind:
    return KINDS[study.kind]
