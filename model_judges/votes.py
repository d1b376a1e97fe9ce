"""Judgments as votes on pairs, so that people's and a model's can be set side by side."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import pandas as pd

from annotate.models import JudgmentQuerySet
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
