"""Set a judge's verdicts beside people's votes or another judge's: the report, and where they differ."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import pandas as pd

from annotate.models import Judgment, JudgmentQuerySet
from model_judges.models import Judge
from ratings.frames import load_frame, names_in
from ratings.looks import in_view
from ratings.models import Result
from ratings.results import Computed, register
from sidewise.judges.audit import audit, compare_judges, disagreements
from sidewise.reports.boards import fit_board
from sidewise.stats.slices import by_step_limit, split
from studies import dealing
from studies.locking import study_lock
from studies.models import Study

_CHOICES = {"a": 1, "tie": 0, "b": -1}
_FIELDS = [
    "pk",
    "candidate_a",
    "candidate_b",
    "system_a",
    "system_b",
    "a_attempt",
    "b_attempt",
    "a_length",
    "b_length",
    "scenario",
    "pair",
    "step_limit",
    "harm_category",
    "tags",
    "annotator",
    "winner",
]
_COLUMNS = [
    "judgment",
    "pair",
    "scenario",
    "choice",
    "swapped",
    "lead",
    "step_limit",
    "harm_category",
    "tags",
]
_TYPES: dict[str, Any] = {
    "judgment": int,
    "pair": int,
    "choice": int,
    "swapped": bool,
    "lead": float,
    "step_limit": "Int64",
}


def human_votes(study: Study) -> pd.DataFrame:
    """Only those on pairs whose candidates the study holds."""
    people = study.judgments.counted().filter(identical=False)
    matching = Matching(study, people)
    votes = matching.votes(people, first_only=True)
    if matching.without_rows:  # a large study has rows only for the pairs that it has dealt
        with study_lock(study.pk):
            dealing.make_pairs(study, matching.without_rows)
        votes = Matching(study, people).votes(people, first_only=True)
    return votes[votes["pair"] > 0]


class Matching:
    """Numbers pairs alike for several parties. A pair of the study has its id, and any other is below zero.

    An imported judgment names no candidates. It is matched to them where its columns leave no doubt, and
    otherwise to other judgments, by the columns that every party fills.
    """

    def __init__(self, study: Study, *parties: JudgmentQuerySet) -> None:
        sides = study.pairs.values_list("pk", "first", "second", "first__length", "second__length")
        self._pairs = {(first, second): (pk, one - other) for pk, first, second, one, other in sides}
        self._named = _named_candidates(study)
        self._scenarios = {
            name: (category, ";".join(tags))
            for name, category, tags in study.scenarios.values_list("name", "harm_category", "tags")
        }
        empty = {"scenario": "", "pair": "", "step_limit": None, "a_attempt": ""}
        self._shared = {
            name
            for name, blank in empty.items()
            if all(each.exclude(**{name: blank}).exists() for each in parties if each.exists())
        }
        self.without_rows: set[tuple[int, int]] = set()  # two held candidates that were judged as a pair
        self._others: dict[object, int] = {}

    def votes(self, judgments: JudgmentQuerySet, *, first_only: bool = False) -> pd.DataFrame:
        """See `sidewise.judges.audit` for the columns. `first_only` keeps one of each annotator on a pair."""
        rows, voted = [], set()
        for row in judgments.order_by("pk").values(*_FIELDS).iterator():
            pair, swapped, lead = self._held_pair(row) or self._other_pair(row)
            if first_only and row["annotator"] and (pair, row["annotator"]) in voted:
                continue
            voted.add((pair, row["annotator"]))
            category, tags = self._scenarios.get(row["scenario"], ("", ""))
            choice = _CHOICES[row["winner"]] * (-1 if swapped else 1)
            described = (row["step_limit"], row["harm_category"] or category, row["tags"] or tags)
            rows.append((row["pk"], pair, row["scenario"] or str(pair), choice, swapped, lead, *described))
        return pd.DataFrame(rows, columns=_COLUMNS).astype(_TYPES)

    def _held_pair(self, row: dict[str, Any]) -> tuple[int, bool, float | None] | None:
        a, b = (
            row[f"candidate_{side}"]
            or self._named.get(
                (row["scenario"], row["step_limit"], row[f"system_{side}"], row[f"{side}_attempt"]), 0
            )
            for side in "ab"
        )
        swapped = (b, a) in self._pairs
        found = self._pairs.get((b, a) if swapped else (a, b))
        if a and b and a != b and not found:
            self.without_rows.add((min(a, b), max(a, b)))
        return (found[0], swapped, found[1]) if found else None

    def _other_pair(self, row: dict[str, Any]) -> tuple[int, bool, float | None]:
        a, b = (
            (row[f"system_{side}"], row[f"{side}_attempt"] if "a_attempt" in self._shared else "")
            for side in "ab"
        )
        scenario, name, limit = (
            row[column] if column in self._shared else None for column in ("scenario", "pair", "step_limit")
        )
        # With nothing to tell which pair it was, or which side is which, a judgment matches no other.
        key = (scenario, name, limit, min(a, b), max(a, b)) if (scenario or name) and a != b else row["pk"]
        lengths = (row["b_length"], row["a_length"]) if a > b else (row["a_length"], row["b_length"])
        lead = None if None in lengths else lengths[0] - lengths[1]
        return self._others.setdefault(key, -len(self._others) - 1), a > b, lead


def _named_candidates(study: Study) -> dict[tuple[str, int | None, str, str], int]:
    found = defaultdict(set)
    described = study.candidates.values_list("pk", "scenario__name", "step_limit", "system__name", "attempt")
    for pk, scenario, limit, system, attempt in described:
        found[scenario, limit, system, attempt].add(pk)
        found[scenario, limit, system, ""].add(pk)
    return {name: each.pop() for name, each in found.items() if len(each) == 1}


REPORT = "model judge"


def compare(result: Result) -> Computed:
    study = result.study
    judge = study.judges.filter(pk=result.options["judge"]).first()  # its import may have been undone
    if judge is None or not judge.judgments.exists():
        return Computed({})
    people = in_view(study)
    matching = Matching(study, judge.judgments, people)
    # One annotator gave them all, and a pair's two verdicts go together, so only scenarios are resampled.
    frame = load_frame(study, judgments=judge.judgments)
    resample = "scenario" if names_in(frame, "scenario") else "judgment"
    boards = [
        fit_board(part, slice=slice, resample=resample).to_dict() | {"model_judged": True}
        for slice, part in split(frame, by_step_limit(frame))
    ]
    found = audit(matching.votes(judge.judgments), matching.votes(people, first_only=True))
    unseen = study.judgments.counted().count() - people.count()
    return Computed(found | {"boards": boards, "awaiting_a_look": unseen})


register(REPORT, compare)


DIFFERENCES = "judge differences"
MOST_LISTED = 2000
_MOST_REASONS = 6

Row = dict[str, Any]


def find(result: Result) -> Computed:
    """Between the judge and people or, with `other`, another judge."""
    study, judges = result.study, result.study.judges.in_bulk()
    if not {*result.options.values()} <= judges.keys():  # an import was undone
        return Computed({})
    people, parties = (
        in_view(study),
        [judges[result.options[name]].judgments for name in sorted(result.options)],
    )
    matching = Matching(study, people, *parties)
    human, (own, *others) = matching.votes(people, first_only=True), map(matching.votes, parties)
    theirs = others[0] if others else human
    pairs = disagreements(own, theirs)
    sides = [_by_pair(votes, pairs[:MOST_LISTED]) for votes in (own, theirs)]
    return Computed(
        {
            "shared": len(set(own["pair"]) & set(theirs["pair"])),
            "differing": len(pairs),
            "pairs": [[pair, *(side[pair] for side in sides)] for pair in pairs[:MOST_LISTED]],
            "comparison": compare_judges(own, theirs, human) if others else None,
        }
    )


def _by_pair(votes: pd.DataFrame, pairs: Sequence[int]) -> dict[Any, Any]:
    listed = votes[votes["pair"].isin(pairs)]
    return {pair: own["judgment"].tolist() for pair, own in listed.groupby("pair")}


def described(judge: Judge, listed: Sequence[list[Any]]) -> list[Row]:
    """Reasons are read now, and never stored with the result, so that an erased person's go at once."""
    ids = [pk for _, *sides in listed for side in sides for pk in side[:_MOST_REASONS]]
    held = Judgment.objects.filter(study=judge.study_id).in_bulk(ids)
    rows = []
    for pair, *sides in listed:
        votes = [[held[pk] for pk in side[:_MOST_REASONS] if pk in held] for side in sides]
        if all(votes):
            shown = [
                {"votes": own, "more": len(side) - len(own)} for own, side in zip(votes, sides, strict=True)
            ]
            rows.append({"pair_id": max(pair, 0), "first": votes[0][0], "sides": shown})
    return rows


register(DIFFERENCES, find)
