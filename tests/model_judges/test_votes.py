import pytest

from model_judges.comparing import human_votes
from studies import dealing
from tests.importing.editing.helpers import bring, trial
from tests.support.studies import SYSTEMS, plan_rows


@pytest.mark.django_db
def test_imported_votes_count_in_a_study_too_large_to_have_a_row_for_each_pair(monkeypatch):
    monkeypatch.setattr(dealing, "ALL_MADE_UP_TO", 0)
    monkeypatch.setattr(dealing, "PLANNED_AT_ONCE", 1)
    bring(plan_rows(6))
    rows = "".join(f"scenario-{number},{SYSTEMS[2]},{SYSTEMS[0]},a\n" for number in range(6))
    bring({"votes.csv": f"scenario,system_a,system_b,winner\n{rows}"})
    assert len(human_votes(trial())) == 6
