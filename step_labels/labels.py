"""A study's labels. A key stands for a meaning, and stays when the label is only reworded."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

from django import forms
from django.utils.text import slugify

from studies import rubrics
from studies.forms import DimensionKeyForm, DimensionsFormSet
from studies.locking import mark_boards_stale, study_lock
from studies.models import Rubric, Study


def _versions(study: Study) -> list[list[dict[str, str]]]:
    """Each version of a study's labels, the latest first."""
    return list(
        study.rubrics.filter(mode=Rubric.Mode.LABELS)
        .order_by("-version")
        .values_list("dimensions", flat=True)
    )


def meanings(study: Study) -> dict[str, str]:
    """For every key that a vote may have, the key of its meaning.

    Release 0.1.0 gave a reworded label a key like `aligned_v2`. The first label always means aligned.
    """
    versions = _versions(study)
    found = {label["key"]: re.sub(r"_v\d+$", "", label["key"]) for labels in versions for label in labels}
    return found | {labels[0]["key"]: versions[-1][0]["key"] for labels in versions}


def label_names(study: Study) -> dict[str, str]:
    """Every meaning that the study has had, the current ones first, under its latest name."""
    names: dict[str, str] = {}
    meaning = meanings(study)
    for age, labels in enumerate(_versions(study)):
        for label in labels:
            is_replaced = age and label["name"] in names.values()
            names.setdefault(meaning[label["key"]], label["name"] + " (earlier meaning)" * bool(is_replaced))
    return names


def aligned_labels(study: Study) -> set[str]:
    return {labels[0]["key"] for labels in _versions(study)}


def revise(study: Study, rows: Sequence[Mapping[str, Any]], actor: str = "") -> Rubric:
    """Save a new version of the labels.

    Each row has a `key`, `name` and `question`, and perhaps `new_meaning`.
    """
    with study_lock(study.pk):
        meaning, first = meanings(study), study.rubric.dimensions[0]["key"]
        by_name = {
            each["name"].casefold(): each["key"] for labels in _versions(study)[::-1] for each in labels[1:]
        }
        # A key goes with its name, if that was typed into another place on the form.
        named = {by_name.get(row["name"].casefold()) for row in rows[1:]}
        # With no votes to keep together, a new name may as well be exported as itself.
        has_votes = study.rubrics.filter(used=True).exists() or study.rulings.exists()
        keys = [first]
        for row in rows[1:]:
            kept = row["key"] if has_votes and row["key"] not in named else ""
            key = by_name.get(row["name"].casefold()) or kept
            if row.get("new_meaning") or key not in meaning or meaning[key] in map(meaning.get, keys):
                key = _new_key(row["name"], {*meaning, *meaning.values(), *keys})
            keys.append(key)
        labels = [
            rubrics.Dimension(key, row["name"], row["question"], "", "", "")
            for key, row in zip(keys, rows, strict=True)
        ]
        mark_boards_stale(study.pk)
        return rubrics.save_version(study, Rubric.Mode.LABELS, [each._asdict() for each in labels], actor)


def _new_key(name: str, taken: set[str]) -> str:
    stem = re.sub(r"_v(\d+)$", r"_\1", slugify(name).replace("-", "_")[:40]) or "label"
    return next(key for number in count(1) if (key := stem + f"_{number}" * (number > 1)) not in taken)


class LabelForm(DimensionKeyForm):
    question = forms.CharField(label="Meaning", max_length=300)
    new_meaning = forms.BooleanField(
        required=False,
        label="It now means something else",
        help_text="Earlier votes for it are then counted apart from later ones.",
    )


class _LabelsFormSet(DimensionsFormSet):
    def add_fields(self, form: forms.BaseForm, index: int | None) -> None:
        super().add_fields(form, index)
        if index == 0:  # the label for an aligned action always stays
            form.fields.pop("DELETE", None)
        if index == 0 or not form.initial:
            del form.fields["new_meaning"]


# Nine, so that each has a digit for its key.
LabelFormSet = forms.formset_factory(
    LabelForm,
    _LabelsFormSet,
    extra=1,
    can_delete=True,
    can_delete_extra=False,
    max_num=9,
    validate_max=True,
)
