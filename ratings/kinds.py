"""What a kind of study provides for its results, its publications and its exports."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from django.db.models import QuerySet

from annotate.models import Annotator, Claim
from ratings.publishing.models import PublishedReason, Version
from studies.kinds import KINDS, Kind
from studies.models import Study

if TYPE_CHECKING:
    import pandas as pd

    from ratings.models import Result
    from ratings.publishing.public_names import PublicNames
    from ratings.results import Computed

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


class Results(Protocol):
    """The module `results` of a kind of study."""

    def summarise(self, result: Result) -> Computed:
        """What its dashboard shows."""

    def check_marks(self, study: Study) -> Iterable[tuple[str, str, bool | None]]:
        """The annotator's pseudonym, the purpose, and whether they passed, for each hidden check."""

    def quality(self, study: Study, marks: pd.DataFrame) -> dict[str, Any]:
        """The study's agreement, with a record of each annotator under `quality`."""

    def report(self, result: Result, explain: bool) -> tuple[dict[str, Any], Callable[[], str]]:
        """What `sidewise leaderboard` prints, as JSON and as text."""

    def answers_of(self, annotator: Annotator) -> QuerySet[Any]: ...


class Format(NamedTuple):
    """A format of export."""

    file_name: str
    summary: str
    write: Callable[..., Iterable[str | bytes]]  # given the study
    takes_verdicts: bool = False  # and then perhaps a model's verdicts, in place of people's judgments


class KindWithResults(Kind):
    """Each part is imported when it is asked for, so that a command which needs none starts quickly."""

    @abstractmethod
    def results(self) -> Results:
        """The module that works out and shows the results of this kind of study."""

    @abstractmethod
    def publication(self) -> Publishable: ...

    @abstractmethod
    def formats(self) -> Mapping[str, Format]: ...


def with_results(name: str) -> KindWithResults:
    kind = KINDS[name]
    assert isinstance(kind, KindWithResults)
    return kind


def results_of(study: Study) -> Results:
    return with_results(study.kind).results()


def publication_of(kind: str) -> Publishable:
    return with_results(kind).publication()
