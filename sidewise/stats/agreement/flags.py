"""Signs that an annotator was careless. A flag advises, and a person decides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import scipy

from sidewise.errors import InputError
from sidewise.formats.judgments.columns import find_dimensions
from sidewise.stats.agreement.measuring import against_majority, evidence_of_guessing
from sidewise.stats.agreement.votes import Votes
from sidewise.stats.games import Games, Labels

CHECK_KINDS = ("gold", "attention", "repeat")

_ENOUGH_JUDGMENTS = 5
_ENOUGH_COMPARED = 15
_RUSHED_SHARE = 1 / 3  # of the typical annotator's time
_RUSHED_SECONDS = 2.0
_LITTLE_SEEN = 0.25
_HABIT_SHARE = 0.8
_HABIT_CHANCE = 0.001
_CHECK_CHANCE = 0.011
# How often a careful annotator is taken to fail each kind of check.
_SLIP_RATES = {"gold": 0.1, "attention": 0.05, "repeat": 0.25}
# With a fifth of a pool careless, guessing is the likelier explanation from odds of four to one.
_GUESSING_ODDS = 4.0
_VISIBLY_LOWER = 0.05  # a flag must make sense beside the rates that it quotes


@dataclass(slots=True)
class AnnotatorQuality:
    annotator: str
    judgments: int = 0
    timed: int = 0
    median_seconds: float | None = None
    watched: int = 0  # judgments with a share seen
    share_seen: float | None = None  # the median, of whichever candidate was seen less
    left: int = 0
    right: int = 0
    ties: int = 0
    share_left: float | None = None  # of the judgments that were not ties
    scored: int = 0
    identical_scores: int = 0
    contradictions: int = 0
    compared: int = 0  # judgments of pairs on which the others have a majority
    agreement: float | None = None
    agreement_low: float | None = None
    agreement_high: float | None = None
    gold_passed: int = 0
    gold_total: int = 0
    attention_passed: int = 0
    attention_total: int = 0
    repeat_passed: int = 0
    repeat_total: int = 0
    flags: list[dict[str, str]] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def set_agreement(self, row: dict[str, Any]) -> None:
        self.compared, self.agreement = row["compared"], row["agreement"]
        self.agreement_low, self.agreement_high = row["low"], row["high"]

    def missed(self, kind: str) -> tuple[int, int]:
        """How many checks of this kind were failed, and how many there were."""
        total = getattr(self, f"{kind}_total")
        return total - getattr(self, f"{kind}_passed"), total


@dataclass(slots=True)
class Typical:
    """The median annotator, whom a careless minority does not move. None among fewer than three."""

    seconds: float | None
    seen: float | None
    left: float | None
    ties: float | None
    agreement: float | None = None

    @classmethod
    def of(cls, people: list[AnnotatorQuality]) -> Typical:
        def median(values: list[float | None]) -> float | None:
            known = [value for value in values if value is not None]
            return float(np.median(known)) if len(known) >= 3 else None

        return cls(
            median([person.median_seconds for person in people]),
            median([person.share_seen for person in people]),
            median([person.share_left for person in people]),
            median([person.ties / person.judgments for person in people if person.judgments]),
        )


def find_flags(frame: pd.DataFrame, checks: pd.DataFrame | None) -> tuple[list[AnnotatorQuality], Typical]:
    """One record for each annotator named in either frame, in order of name.

    `frame` holds the judgments that are rated. `checks` has a row for each gold pair, attention check
    or repeat: `annotator`, `kind` and `passed`.
    """
    people = {name: AnnotatorQuality(name, **counts) for name, counts in _measure(frame).items()}
    typical = _add_flags(people, checks)
    if len(frame):
        typical.agreement = _add_agreement(people, Votes.of(frame))
    return [people[name] for name in sorted(people)], typical


def find_labeller_flags(votes: pd.DataFrame, checks: pd.DataFrame) -> tuple[list[AnnotatorQuality], Typical]:
    """The same for step labels: a row for each `action` and `annotator`, with `misaligned` and `seconds`."""
    people = {
        str(name): AnnotatorQuality(
            str(name), len(own), int(own.count()), own.median() if own.count() else None
        )
        for name, own in votes["seconds"].astype(float).groupby(votes["annotator"])
    }
    typical = _add_flags(people, checks)
    # Most actions are aligned, so a coin is no model of a careless labeller, and none is flagged as guessing.
    for row in against_majority(Votes.of_labels(votes)) if len(votes) else []:
        people[row["annotator"]].set_agreement(row)
    return [people[name] for name in sorted(people)], typical


def _add_flags(people: dict[str, AnnotatorQuality], checks: pd.DataFrame | None) -> Typical:
    if checks is not None and len(checks):
        _add_checks(people, checks)
    typical = Typical.of(list(people.values()))
    for person in people.values():
        failed = [
            kind
            for kind, slip in _SLIP_RATES.items()
            if _chance_of(*person.missed(kind), slip) < _CHECK_CHANCE
        ]
        person.flags = [{"kind": kind} for kind in (*_habits(person, typical), *failed)]
    return typical


def _measure(frame: pd.DataFrame) -> dict[str, dict[str, Any]]:
    annotators = Labels.of(frame, "annotator")
    if not len(annotators.names):
        return {}
    points = Games.of(frame).half_points
    shown = ~frame["implied"].to_numpy(bool) if "implied" in frame else True
    rows = pd.DataFrame(
        {
            "judgments": 1,
            "left": (points == 2) & shown,
            "right": (points == 0) & shown,
            "ties": points == 1,
            **_score_signs(frame, points),
        }
    )
    seconds, seen = _numbers(frame, "seconds"), np.fmin(_numbers(frame, "a_seen"), _numbers(frame, "b_seen"))
    rows = rows.assign(timed=~np.isnan(seconds), watched=~np.isnan(seen))
    totals = rows.groupby(annotators.codes).sum()
    shares = pd.DataFrame({"median_seconds": seconds, "share_seen": seen}).groupby(annotators.codes).median()
    shares["share_left"] = totals["left"] / (totals["left"] + totals["right"])
    table = totals.join(shares).loc[0:].set_axis(annotators.names)
    return {
        str(name): {str(key): None if pd.isna(value) else value for key, value in row.items()}
        for name, row in table.to_dict("index").items()
    }


def _numbers(frame: pd.DataFrame, column: str) -> np.ndarray:
    return frame[column].astype(float).to_numpy() if column in frame else np.full(len(frame), np.nan)


def _score_signs(frame: pd.DataFrame, points: np.ndarray) -> dict[str, np.ndarray]:
    lowest = highest = least_lead = most_lead = np.full(len(frame), np.nan)
    given = np.zeros(len(frame), dtype=int)
    for name in find_dimensions(frame.columns):
        a, b = _numbers(frame, f"a_{name}"), _numbers(frame, f"b_{name}")
        lead = (a - b) * (points - 1)  # the winner's
        given += ~np.isnan(lead)
        lowest, highest = np.fmin(lowest, np.minimum(a, b)), np.fmax(highest, np.maximum(a, b))
        least_lead, most_lead = np.fmin(least_lead, lead), np.fmax(most_lead, lead)
    return {
        "scored": given > 0,
        "identical_scores": lowest == highest,
        # Not the sum of the scores: people weigh dimensions differently, and some count against a candidate.
        "contradictions": (most_lead <= 0) & (least_lead < 0),
    }


def _add_checks(people: dict[str, AnnotatorQuality], checks: pd.DataFrame) -> None:
    if not {"annotator", "kind", "passed"} <= set(checks) or not checks["kind"].isin(CHECK_KINDS).all():
        raise InputError("every check needs annotator, passed, and a kind of gold, attention or repeat")
    answered = checks.dropna(subset=["annotator", "passed"])
    for name, kind, passed in zip(answered["annotator"], answered["kind"], answered["passed"], strict=True):
        person = people.setdefault(str(name), AnnotatorQuality(str(name)))
        for key, step in ((f"{kind}_total", 1), (f"{kind}_passed", int(bool(passed)))):
            setattr(person, key, getattr(person, key) + step)


def _habits(person: AnnotatorQuality, typical: Typical) -> Iterator[str]:
    seconds, seen = person.median_seconds, person.share_seen
    rushed = max(_RUSHED_SECONDS, _RUSHED_SHARE * (typical.seconds or 0))
    if seconds is not None and person.timed >= _ENOUGH_JUDGMENTS and seconds < rushed:
        yield "rushing"
    little = _LITTLE_SEEN if typical.seen is None else min(_LITTLE_SEEN, typical.seen / 2)
    if seen is not None and person.watched >= _ENOUGH_JUDGMENTS and seen < little:
        yield "little_seen"
    decided = person.left + person.right
    left = 0.5 if typical.left is None else typical.left
    # Where a file puts the better system on one side, everybody leans that way.
    if _is_habit(person.left, decided, left) or _is_habit(person.right, decided, 1 - left):
        yield "one_side"
    if _is_habit(person.ties, person.judgments, typical.ties or 0):
        yield "always_tie"
    if person.scored >= _ENOUGH_JUDGMENTS:
        if person.identical_scores >= _HABIT_SHARE * person.scored:
            yield "identical_scores"
        is_frequent = person.contradictions >= person.scored / 4
        if is_frequent and _chance_of(person.contradictions, person.scored, 0.1) < _HABIT_CHANCE:
            yield "contradicts_scores"


def _is_habit(count: int, total: int, usual_share: float) -> bool:
    return count >= _HABIT_SHARE * total and _chance_of(count, total, max(usual_share, 0.5)) < _HABIT_CHANCE


def _chance_of(count: int, total: int, rate: float) -> float:
    """The chance of at least `count` in `total`, at this rate."""
    return float(scipy.special.bdtrc(count - 1, total, rate)) if count else 1.0


def _add_agreement(people: dict[str, AnnotatorQuality], votes: Votes) -> float | None:
    """Return the typical agreement. Neither votes nor checks alone find someone who guesses slowly."""
    rows = against_majority(votes)
    if not rows:
        return None
    names = votes.annotator.names
    from_checks = np.array([_evidence_from_checks(people[name]) for name in names])
    trusted = np.array([not people[name].flags for name in names])
    guessing = np.zeros(len(names), dtype=bool)
    for _ in range(2):  # the second round no longer holds anyone to the votes of those found in the first
        evidence = evidence_of_guessing(votes, trusted & ~guessing)
        guessing = (evidence + from_checks > np.log(_GUESSING_ODDS)) & (evidence > 0)
    suspects = set(names[guessing])
    typical = float(np.median([row["agreement"] for row in rows]))
    for row in rows:
        person = people[row["annotator"]]
        person.set_agreement(row)
        lower = person.compared >= _ENOUGH_COMPARED and row["agreement"] < typical - _VISIBLY_LOWER
        if lower and person.annotator in suspects:
            person.flags.append({"kind": "low_agreement"})
    return typical


def _evidence_from_checks(person: AnnotatorQuality) -> float:
    """The log of how much likelier these results are from a coin than from a careful annotator."""
    evidence = 0.0
    for kind, slip in _SLIP_RATES.items():
        missed, total = person.missed(kind)
        evidence += missed * np.log(0.5 / slip) + (total - missed) * np.log(0.5 / (1 - slip))
    return evidence
