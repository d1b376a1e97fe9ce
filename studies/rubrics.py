"""Rubrics and consent texts change by new versions, so that what was answered keeps its meaning."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import count

from django.utils.text import slugify

from sidewise.rubric import DEFAULT_DIMENSIONS, Dimension
from studies import audit
from studies.forms import plain
from studies.locking import study_lock
from studies.models import Consent, Rubric, Study

RESERVED_KEYS = {"attempt", "length", "seen"}  # a_attempt and the like are other columns of an export


def revise_rubric(study: Study, mode: str, dimensions: Sequence[Dimension], actor: str = "") -> Rubric:
    """Save a new version. A dimension that was answered and now reads differently gets a new key."""
    with study_lock(study.pk):
        meanings = {
            saved["key"]: (rubric.mode, Dimension(**saved)[1:])
            for rubric in study.rubrics.filter(used=True)
            for saved in rubric.asked
        }
        keyed: list[dict[str, str]] = []
        dimensions = _keyed_by_name(study, dimensions)
        for index, dimension in enumerate(dimensions):
            unavailable = RESERVED_KEYS | {other["key"] for other in keyed}
            unavailable |= {later.key for later in dimensions[index + 1 :] if later.key != dimension.key}
            if mode != Rubric.Mode.WINNER:
                unavailable |= {key for key, meaning in meanings.items() if meaning != (mode, dimension[1:])}
            keyed.append(dimension._replace(key=_free_key(dimension, unavailable))._asdict())
        return save_version(study, mode, keyed, actor)


def save_version(study: Study, mode: str, keyed: list[dict[str, str]], actor: str) -> Rubric:
    """Save a rubric as a new version, unless nothing has changed. The caller holds the lock."""
    latest = study.rubric
    if (latest.mode, latest.dimensions) == (mode, keyed):
        return latest
    if actor:
        audit.record(study, actor, f"Saved version {latest.version + 1} of the rubric")
    return Rubric.objects.create(study=study, version=latest.version + 1, mode=mode, dimensions=keyed)


def _keyed_by_name(study: Study, dimensions: Sequence[Dimension]) -> list[Dimension]:
    """Give each dimension the key that its name had before.

    A key goes with its name, and not with the place on the form that the name was typed into.
    """
    keys = {
        each["name"].casefold(): each["key"]
        for rubric in study.rubrics.order_by("version")
        if rubric.mode != Rubric.Mode.LABELS
        for each in rubric.dimensions
    }
    earlier = {each["key"] for rubric in study.rubrics.all() for each in rubric.dimensions}
    return [
        each._replace(key=keys.get(each.name.casefold(), "")) if each.key in earlier else each
        for each in dimensions
    ]


def _free_key(dimension: Dimension, unavailable: set[str]) -> str:
    wanted = dimension.key or slugify(dimension.name).replace("-", "_")[:40] or "dimension"
    if wanted not in unavailable:
        return wanted
    stem = re.sub(r"_v\d+$", "", wanted) + "_v" if dimension.key else f"{wanted}_"  # reworded, or only alike
    return next(key for number in count(2) if (key := f"{stem}{number}") not in unavailable)


def asked_dimensions(study: Study, *, of_models: bool = True) -> list[dict[str, str]]:
    """The dimensions that annotators, and perhaps model judges, have been asked about or are about to be."""
    rubrics = list(study.rubrics.order_by("version"))
    if not (of_models and study.annotators.filter(is_model=True).exists()):
        rubrics = [each for each in rubrics if each.used or (each is rubrics[-1] and study.is_collecting)]
    return list({each["key"]: each for rubric in rubrics for each in rubric.asked}.values())


def dimension_names(study: Study) -> dict[str, str]:
    """A name for each key that the study's scores can have. A name that was reworded is numbered."""
    names, wordings = {each.key: each.name for each in DEFAULT_DIMENSIONS}, Counter[str]()
    for dimension in asked_dimensions(study):
        wordings[name := dimension["name"]] += 1
        names[dimension["key"]] = f"{name} (wording {wordings[name]})" if wordings[name] > 1 else name
    return names


def revise_consent(study: Study, text: str, actor: str = "") -> None:
    with study_lock(study.pk):
        latest = study.consent
        if plain(latest.text) != plain(text):
            Consent.objects.create(study=study, version=latest.version + 1, text=text)
            if actor:
                audit.record(study, actor, f"Saved version {latest.version + 1} of the consent text")
