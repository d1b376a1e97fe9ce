"""Warnings about what limits a leaderboard."""

from __future__ import annotations

from typing import Any

import numpy as np

from sidewise.model_names import looks_like_a_model
from sidewise.stats.boards.assisting import MIN_MATCHED, Assistance
from sidewise.stats.boards.fragility import FragileGap
from sidewise.stats.boards.pools import Pool
from sidewise.stats.scale import CENTRE, MIN_ANNOTATORS, PRIOR_POINTS, UNITS
from sidewise.stats.uncertainty import Scheme, effective_groups
from sidewise.wording import count_of, list_of, method_note

_FEW_GROUPS = MIN_ANNOTATORS
_MANY_PENALISED = 0.1


def pool_warnings(pools: list[Pool], method: dict[str, Any]) -> list[str]:
    """Say what was resampled, and what limits each pool's ratings."""
    found = []
    if len(pools) > 1:
        found.append(
            f"No chain of comparisons connects all the systems, so they form {len(pools):,} pools. "
            "Each has a scale of its own, and ratings cannot be compared between pools."
        )
    for number, pool in enumerate(pools, start=1):
        warnings = scheme_warnings(pool.scheme)
        if pool.scheme.name != method["resample"]:
            warnings.append(f"{method_note(method | {'resample': pool.scheme.name})}.")
        if pool.provisional:
            warnings.append(
                f"{_why_unbounded(pool)}, so no finite rating fits best. These ratings are provisional: "
                f"they use a weak prior (normal, mean {CENTRE:.0f}, standard deviation {PRIOR_POINTS:.0f})."
            )
        elif pool.penalised > _MANY_PENALISED:
            warnings.append(
                f"In {pool.penalised:.0%} of the resamples some system or group never won or never lost, and "
                "the weak prior was used. The intervals are rough until there are more judgments."
            )
        found += [f"Pool {number}: {warning}" if len(pools) > 1 else warning for warning in warnings]
    return found


def assistance_warnings(pools: list[Assistance]) -> list[str]:
    warnings = []
    if (matched := sum(pool.matched for pool in pools)) < MIN_MATCHED:
        warnings.append(
            f"Assistance needs verdicts on {MIN_MATCHED} of the people's judgments, and there are "
            f"{matched:,}, so these are the plain ratings."
        )
    if any(pool.is_unlike for pool in pools):
        warnings.append(
            "The judges see the people's pairs differently from the rest, so these may be no random sample. "
            "The assisted ratings then speak for all the judged pairs. Prefer the plain board."
        )
    return warnings


def _why_unbounded(pool: Pool) -> str:
    losses, ties, wins = pool.results.sum(axis=1).T
    causes = [
        f"{list_of(pool.systems[never].tolist())} never {verb}"
        for verb, never in (("lost", losses + ties == 0), ("won", wins + ties == 0))
        if never.any()
    ]
    return " and ".join(causes) or "One group of systems never lost to the rest"


def fragile_warning(gap: FragileGap) -> str:
    warning = (
        f"Fragile: without the {gap.unit} “{gap.without}”, the lead of {gap.better} over {gap.worse} goes "
        f"from {gap.points:.0f} to {round(gap.remaining)}, and is no longer clear."
    )
    if gap.overturned > 1:
        warning += f" Leaving out one {gap.unit} overturns {count_of(gap.overturned, 'gap')} in all."
    return warning


def circle_warning(pool: Pool, circle: list[tuple[int, int]]) -> str:
    names, wins = pool.systems, pool.results[:, :, 2]
    legs = [f"{names[a]} beats {names[b]} {wins[a, b]:,} to {wins[b, a]:,}" for a, b in circle]
    shown = ", ".join(legs[:6]) + (", and so on" if legs[6:] else "")
    return f"Head-to-head results run in a circle ({shown}). No single ranking describes them well."


def scheme_warnings(scheme: Scheme) -> list[str]:
    return [warning for unit in scheme.wanted for warning in _unit_warnings(scheme, unit)]


def _unit_warnings(scheme: Scheme, unit: str) -> list[str]:
    labels = scheme.units[unit]
    if not labels.groups:
        return [f"The data names no {unit}s, so the intervals cannot allow for differences between them."]
    if labels.groups == 1:
        return [f"There is one {unit}, so this speaks only for that {unit}."]
    if unit not in scheme.usable:
        return [
            f"There are {labels.groups} {unit}s, so this speaks only for them. It takes {_FEW_GROUPS} "
            f"to say what other {unit}s would prefer."
        ]
    warnings = []
    other = UNITS[1 - UNITS.index(unit)]
    narrower = ""
    # Among people, a model calls for a file of its own, which another warning says.
    if scheme.name == "both" and not (
        unit == "annotator" and any(map(looks_like_a_model, labels.names[:1000]))
    ):
        narrower = f" For the narrower question (these {unit}s, other {other}s), resample by {other}."
    if labels.groups < _FEW_GROUPS:
        warnings.append(
            f"With only {labels.groups} {unit}s, the intervals are rough, and may be too narrow.{narrower}"
        )
    elif (effective := effective_groups(np.bincount(labels.group_codes()))) < _FEW_GROUPS - 1:
        warnings.append(
            f"A few of the {labels.groups:,} {unit}s account for most judgments, so they count as about "
            f"{effective:.0f} and the intervals are rough.{narrower}"
        )
    if labels.unnamed:
        warnings.append(
            f"{labels.unnamed:,} of the judgments name no {unit}. Each was resampled on its own, which "
            f"makes the intervals too narrow if they share {unit}s."
        )
    return warnings
