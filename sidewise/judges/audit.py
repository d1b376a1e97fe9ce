"""Whether a model judge may stand in for people, from its votes and theirs on the same pairs.

Both frames have a row to a vote: `pair`, `scenario`, and `choice`, which is 1 for the pair's first candidate,
0 for a tie and -1 for its second. Each also has `swapped`, `lead` (how much longer the first is, if that
is known), and the columns to slice by.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from sidewise.stats.shares import Estimate, difference, share
from sidewise.stats.slices import split

_CHOICES = [-1, 0, 1]


def audit(model: pd.DataFrame, people: pd.DataFrame) -> dict[str, Any]:
    people = people[people["pair"].isin(model["pair"])]
    slices = [
        {"slice": slice, **_agreement(part, people)}
        for column in ("step_limit", "harm_category", "tags")
        if model[column].nunique(dropna=False) > 1
        for slice, part in split(model, [column])
    ]
    leads = pd.concat([model, people]).groupby("pair")["lead"].first()
    # People's pairs may be unlike the rest, so where there are any, both figures are of those.
    compared = model[model["pair"].isin(people["pair"])] if len(people) else model
    decided = model[model["choice"] != 0]
    return {
        "agreement": _agreement(model, people),
        "slices": [each for each in slices if each["pairs"]],
        "flips": _flips(model),
        "picks_left": _share_of((decided["choice"] == 1) != decided["swapped"], decided),
        "picks_longer": _picks_longer(compared, leads),
        "people_pick_longer": _picks_longer(people, leads),
    }


def disagreements(one: pd.DataFrame, other: pd.DataFrame) -> list[int]:
    """List the pairs on which two parties lean different ways, a tie being one, the furthest apart first."""
    leans = pd.concat(
        [each.groupby("pair")["choice"].mean() for each in (one, other)], axis=1, keys=["a", "b"]
    ).dropna()
    apart = (leans["a"] - leans["b"]).abs()[np.sign(leans["a"]) != np.sign(leans["b"])]
    return apart.sort_values(ascending=False, kind="stable").index.tolist()


def compare_judges(one: pd.DataFrame, other: pd.DataFrame, people: pd.DataFrame) -> dict[str, Any]:
    """Each judge's agreement with people, on only the pairs that all three judged."""
    people = people[people["pair"].isin(one["pair"]) & people["pair"].isin(other["pair"])]
    theirs, scenarios = _tallies(people), people.groupby("pair")["scenario"].first().to_numpy(str)
    own, rival = (_matches(_tallies(each), theirs) for each in (one, other))
    ones = np.ones(len(theirs))
    return {
        "pairs": len(theirs),
        "one": share(own, ones, scenarios),
        "other": share(rival, ones, scenarios),
        "gap": difference(own - rival, ones, scenarios),
    }


def _matches(model: pd.DataFrame, people: pd.DataFrame) -> np.ndarray:
    """For each of people's pairs, the chance that a vote from each of these tallies is the same."""
    own, theirs = model.loc[people.index].to_numpy(), people.to_numpy()
    return (own * theirs).sum(axis=1) / (own.sum(axis=1) * theirs.sum(axis=1))


def _agreement(model: pd.DataFrame, people: pd.DataFrame) -> dict[str, Any]:
    """The chance that two votes on a pair match, with each pair weighted equally.

    One of the model's two verdicts is drawn as one person's vote is, so the two figures are on one scale.
    """
    theirs = _tallies(people[people["pair"].isin(model["pair"])])
    scenarios = model.drop_duplicates("pair").set_index("pair").loc[theirs.index, "scenario"].to_numpy(str)
    tallies = theirs.to_numpy()
    votes = tallies.sum(axis=1)
    with_people = _matches(_tallies(model), theirs)
    among_people = (tallies * (tallies - 1)).sum(axis=1) / np.maximum(votes * (votes - 1), 1)
    repeated = votes > 1
    return {
        "pairs": len(votes),
        "repeated_pairs": int(repeated.sum()),
        "with_people": share(with_people, np.ones(len(votes)), scenarios),
        "among_people": share(among_people, repeated, scenarios),
        "gap": difference((with_people - among_people) * repeated, repeated, scenarios),
    }


def _tallies(votes: pd.DataFrame) -> pd.DataFrame:
    counts = pd.DataFrame({choice: votes["choice"] == choice for choice in _CHOICES}, dtype=int)
    return counts.groupby(votes["pair"]).sum()


def _flips(model: pd.DataFrame) -> Estimate:
    """The share of pairs judged in both orders whose verdict changed, to or from a tie as well."""
    pairs = model.groupby("pair").agg(
        verdicts=("choice", "nunique"), orders=("swapped", "nunique"), scenario=("scenario", "first")
    )
    pairs = pairs[pairs["orders"] > 1]
    return _share_of(pairs["verdicts"] > 1, pairs)


def _picks_longer(votes: pd.DataFrame, leads: pd.Series) -> Estimate:
    """How often the longer candidate is picked. Each pair weighs the same, however many votes it has."""
    votes = votes.assign(lead=votes["pair"].map(leads).fillna(0))
    votes = votes[(votes["choice"] != 0) & (votes["lead"] != 0)]
    pairs = votes.assign(longer=votes["choice"] * votes["lead"] > 0).groupby("pair")
    return _share_of(pairs["longer"].mean(), pairs.first())


def _share_of(hits: pd.Series, rows: pd.DataFrame) -> Estimate:
    return share(hits, np.ones(len(rows)), rows["scenario"].to_numpy(str))
