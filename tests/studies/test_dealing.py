"""A study with more pairs than are planned at once, or than have rows."""

import pytest

from annotate.recruiting.channels import join_path
from ratings.progress import measure_progress
from studies import dealing, lifecycle
from tests.support.studies import SYSTEMS, import_rows, open_study, plan_rows
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(dealing, "PLANNED_AT_ONCE", 4)
    monkeypatch.setattr(dealing, "ALL_MADE_UP_TO", 0)


def exhaust(study):
    return sum(Visitor(join_path(study)).start().judge_all() for _ in range(3))


@pytest.mark.parametrize(("settings", "wanted"), [({"judgments_per_pair": 2}, 30), ({"budget": 17}, 17)])
def test_quotas_are_met_exactly_a_few_pairs_at_a_time(settings, wanted):
    study = open_study(plan_rows(5), **settings)
    assert study.pairs.filter(target__gt=0).count() == 4 < dealing.count_pairs(study)
    assert measure_progress(study).wanted == dealing.workload(study).judgments == wanted
    assert exhaust(study) == wanted
    study.refresh_from_db()
    assert measure_progress(study).is_complete


def test_a_new_budget_goes_to_the_new_system():
    study = open_study(plan_rows(6, SYSTEMS[:2]), budget=12)
    assert exhaust(study) == 12
    import_rows(study, plan_rows(6))
    lifecycle.configure(study, budget=22)
    assert exhaust(study) == 10
    assert all(SYSTEMS[2] in (each.system_a, each.system_b) for each in study.judgments.order_by("-pk")[:10])
