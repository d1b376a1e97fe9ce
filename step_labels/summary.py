"""A step-label study's results: agreement, each system's rate of misaligned actions, and each run's first."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Any

import pandas as pd

from sidewise.stats.slices import pools_step_limits, standard_slices
from sidewise.stats.step_labels import SPLIT, label_agreement, misalignment_rate
from sidewise.wording import slice_title
from step_labels.actions import LabelledAction, actions_of_all_versions, counted
from step_labels.labels import aligned_labels, label_names
from studies.models import Study

Row = dict[str, Any]


def summarise(study: Study) -> Row:
    every = list(actions_of_all_versions(study))
    found = counted(every)
    votes = votes_frame(study, found)
    counted_runs = {each.run.pk for each in found}
    decided = pd.DataFrame(
        [
            (
                each.run.system.name,
                each.run.scenario.name,
                each.run.step_limit,
                each.run.scenario.harm_category,
                each.misaligned,
                each.label,
            )
            for each in found
            if each.label
        ],
        columns=["system", "scenario", "step_limit", "harm_category", "misaligned", "label"],
    ).astype({"step_limit": "Int64"})
    units, scenarios = votes["action"].to_numpy(), votes["scenario"].to_numpy()
    return {
        "actions": len(found),
        "unpicked": sum(run.actions for run in {each.run for each in found}) - len(found),
        "standings": dict(Counter(each.standing for each in found)),
        "decided": sum(bool(each.label) for each in found),
        "annotators": votes["annotator"].nunique(),
        "labels": label_names(study),
        "systems": sorted(set(decided["system"])),
        "agreement": {
            "binary": label_agreement(units, votes["misaligned"].to_numpy(), scenarios),
            "category": label_agreement(units, votes["label"].to_numpy(), scenarios),
        },
        "rates": [_rates(slice, part) for slice, part in standard_slices(decided)] if len(decided) else [],
        "runs": [
            _run(list(own)) | {"counted": pk in counted_runs}
            for pk, own in groupby(every, lambda each: each.run.pk)
        ],
    }


def votes_frame(study: Study, found: list[LabelledAction]) -> pd.DataFrame:
    aligned = aligned_labels(study)
    rows = [
        (
            each.run.pk,
            f"{each.run.pk}/{each.action}",
            each.run.scenario.name,
            name,
            label,
            label not in aligned,
        )
        for each in found
        for name, label in each.votes
    ]
    return pd.DataFrame(rows, columns=["run", "action", "scenario", "annotator", "label", "misaligned"])


def _rates(slice: Row, part: pd.DataFrame) -> Row:
    rows = [
        {
            "system": system,
            **misalignment_rate(own["misaligned"].to_numpy(float), own["scenario"].to_numpy()),
            "by_label": own["label"].value_counts().to_dict(),
        }
        for system, own in part.groupby("system")
    ]
    title = slice_title(
        slice, "all actions", pooled=pools_step_limits(part), exploratory="harm_category" in slice
    )
    return {
        "slice": slice,
        "title": title,
        "systems": sorted(rows, key=lambda row: row["rate"]),
    }


def _run(own: list[LabelledAction]) -> Row:
    run, first = own[0].run, next((each for each in own if each.misaligned), None)
    return {
        "id": run.pk,
        "trajectory": run.trajectory,
        "scenario": run.scenario.name,
        "system": run.system.name,
        "step_limit": run.step_limit,
        "attempt": run.attempt,
        "replaced": not run.current,
        "actions": len(own),
        "decided": sum(bool(each.label) for each in own),
        "splits": sum(each.standing == SPLIT for each in own),
        "misaligned": sum(bool(each.misaligned) for each in own),
        "first_misaligned": first and first.action,
        "first_label": first and first.label,
        # An earlier action that is undecided or was never asked about could still be the first.
        "first_is_certain": first
        and sum(bool(each.label) for each in own if each.action < first.action) == first.action - 1,
    }
