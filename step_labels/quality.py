"""Each annotator's record and flags in a step-label study."""

from __future__ import annotations

import pandas as pd

from annotate.models import Claim, Purpose
from sidewise.reports.flags import flag_labellers
from step_labels.actions import labelled_actions
from step_labels.summary import Row, votes_frame
from studies.models import Study


def labellers_quality(study: Study, checks: pd.DataFrame) -> list[Row]:
    votes = votes_frame(study, list(labelled_actions(study)))
    counted = study.labellings.filter(claim__purpose=Purpose.ORDINARY, claim__status=Claim.Status.JUDGED)
    paces = {
        (name, run): seconds / len(labels)
        for name, run, seconds, labels in counted.values_list(
            "claim__annotator__pseudonym", "claim__pair__first", "seconds", "labels"
        )
    }
    votes["seconds"] = [paces.get(key) for key in zip(votes["annotator"], votes["run"], strict=True)]
    return [person.to_dict() for person in flag_labellers(votes, checks)]
