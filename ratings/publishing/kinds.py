"""What publishing asks of a kind of study."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

from django.db.models import QuerySet

from annotate.models import Claim
from ratings.publishing.models import PublishedReason, Version
from ratings.publishing.public_names import PublicNames
from studies.kinds import kind_named
from studies.models import Study

Row = dict[str, Any]


class Publishable(Protocol):
    """The module `publication` of a kind of study."""

    DATA_NAME: str

    def count(self, study: Study, public: PublicNames) -> Row | None:
        """The findings that are read with the rows. None if there is nothing to publish."""

    def lines(
        self, study: Study, version: Version, public: PublicNames, reasons: list[PublishedReason]
    ) -> Iterator[str]:
        """The data file, with `public` names. Reasons to publish are added to `reasons`."""

    def attachments(self, study: Study, public: PublicNames) -> Iterator[tuple[str, Iterator[str]]]:
        """Further files, each with its name and its lines. `analyse` finds them beside the data file."""

    def analyse(self, study: Study, version: Version, path: Path, facts: Row) -> Row:
        """The findings that are worked out from the data file. A file left beside it is attached."""

    def describe_data(self, findings: Row) -> list[str]: ...

    def describe_work(self, study: Study, answered: QuerySet[Claim], items: int, times: str) -> list[str]: ...

    def describe_statistics(self, findings: Row) -> list[str]: ...

    def front_page(self, findings: Row) -> Row: ...


def publication_of(kind: str) -> Publishable:
    part: Publishable = kind_named(kind).part("publication")
    return part
