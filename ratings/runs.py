"""The runs behind the numbers: which pairs of them were judged, and how each run fared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db.models import Count, QuerySet

from annotate.checks import SWAPPED
from annotate.models import JudgmentQuerySet
from studies.models import Candidate, Study

RunPair = tuple[int, int]  # two candidates' ids, the lower first
Line = tuple[str, int | None]  # a row of the grid: a scenario and a step limit


class Vote(NamedTuple):
    judgment: int
    winner: str  # with the pair's first run as A
    swapped: bool  # its annotator saw the runs the other way round


@dataclass(slots=True)
class Cell:
    """How one system did in one scenario, over all its attempts."""

    wins: int = 0
    ties: int = 0
    losses: int = 0
    outcomes: list[float] = field(default_factory=list)
    run: int | None = None  # the attempt to open
    link: str = ""

    def count(self, side: str, winner: str, times: int = 1) -> None:
        """Count votes in which this system was on `side`."""
        if winner == "tie":
            self.ties += times
        elif winner == side:
            self.wins += times
        else:
            self.losses += times

    @property
    def share(self) -> float | None:
        votes = self.wins + self.ties + self.losses
        return (self.wins + self.ties / 2) / votes if votes else None

    @property
    def outcome(self) -> float | None:
        return sum(self.outcomes) / len(self.outcomes) if self.outcomes else None

    @property
    def standing(self) -> tuple[float, float]:
        """A key that sorts the worst first: by the votes, and then by the benchmark's score."""
        share, outcome = self.share, self.outcome
        return 0.5 if share is None else share, float("inf") if outcome is None else outcome


Grid = dict[Line, dict[str, Cell]]


def empty_grid() -> Grid:
    """A grid that makes each row and cell when it is first used."""
    return defaultdict(lambda: defaultdict(Cell))


def grid_of(candidates: QuerySet[Candidate], judgments: JudgmentQuerySet) -> Grid:
    grid = empty_grid()
    columns = "pk", "scenario__name", "step_limit", "system__name", "outcome"
    for pk, scenario, step_limit, system, outcome in candidates.order_by().values_list(*columns):
        cell = grid[scenario, step_limit][system]
        if cell.run is None or (outcome is not None and outcome < min(cell.outcomes, default=outcome + 1)):
            cell.run = pk
        if outcome is not None:
            cell.outcomes.append(outcome)
    matches = judgments.order_by().values_list("scenario", "step_limit", "system_a", "system_b", "winner")
    for scenario, step_limit, one, other, winner, times in matches.annotate(Count("pk")):
        if one != other:
            cells = grid[scenario, step_limit]
            cells[one].count("a", winner, times)
            cells[other].count("b", winner, times)
    return grid


def outcomes_differ(cells: Iterable[Cell]) -> bool:
    return len({cell.outcome for cell in cells if cell.outcomes}) > 1


def judged_pairs(study: Study, judgments: JudgmentQuerySet) -> dict[RunPair, list[Vote]]:
    """The votes on each pair of runs.

    An imported judgment only names its runs. It is left out unless each name fits exactly one.
    """
    named: dict[tuple[object, ...], list[int]] = defaultdict(list)
    imported = judgments.filter(candidate_a=None).values("scenario")
    runs = study.candidates.filter(scenario__name__in=imported)
    for pk, *place, attempt in runs.values_list(
        "pk", "scenario__name", "step_limit", "system__name", "attempt"
    ):
        for given in {attempt, ""}:
            named[(*place, given)].append(pk)

    pairs = defaultdict(list)
    columns = [f"{name}_{side}" for name in ("candidate", "system") for side in "ab"]
    rows = judgments.order_by("pk").values(
        "pk", "winner", "scenario", "step_limit", "a_attempt", "b_attempt", *columns
    )
    for row in rows.iterator():
        ids = [
            [row[f"candidate_{side}"]]
            if row[f"candidate_{side}"]
            else named.get(
                (row["scenario"], row["step_limit"], row[f"system_{side}"], row[f"{side}_attempt"]), []
            )
            for side in "ab"
        ]
        if all(len(each) == 1 for each in ids) and ids[0] != ids[1]:
            (a,), (b,) = ids
            winner = SWAPPED[row["winner"]] if b < a else row["winner"]
            pairs[min(a, b), max(a, b)].append(Vote(row["pk"], winner, b < a))
    return pairs


def records_of(run: int, pairs: Iterable[tuple[RunPair, Iterable[Vote]]]) -> dict[int, Cell]:
    """A run's record against each rival that it met, the worst first."""
    records: dict[int, Cell] = defaultdict(Cell)
    for (first, second), votes in pairs:
        for vote in votes if run in (first, second) else ():
            records[second if run == first else first].count("a" if run == first else "b", vote.winner)
    return dict(sorted(records.items(), key=lambda item: item[1].wins - item[1].losses))
