"""What keeps submitting a judgment, and getting the next pair, cheap."""

import pytest
from django.db import connection
from django.utils import timezone

from annotate.recruiting.channels import join_path
from studies.compiled import compiled
from studies.models import Pair
from tests.support.studies import open_study, plan_rows, run_rows
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("scenarios", [2, 60])
def test_a_cycle_takes_the_same_few_queries_at_any_size(django_assert_max_num_queries, scenarios):
    visitor = Visitor(join_path(open_study(plan_rows(scenarios), judge_identical=False))).start().judge()
    # Four of them open and close its two transactions, each of which PostgreSQL also locks.
    with django_assert_max_num_queries(36 if connection.vendor == "sqlite" else 38):
        response = visitor.request("post", *visitor.filled("form#judgment"), **{"HX-Request": "true"})
    assert 'id="judgment"' in response.text


def test_the_first_screen_comes_with_the_page(tmp_path):
    visitor = Visitor(join_path(open_study(run_rows(tmp_path, steps=2), tmp_path))).start()
    assert [each["src"][:23] for each in visitor.page.select(".stage img")] == ["data:image/jpeg;base64,"] * 2


def test_a_compiled_query_gives_what_the_plain_one_does_for_any_arguments():
    studies = [open_study(plan_rows(size), name=f"study {size}") for size in (1, 2)]

    def build(study_id, name, before):
        own = Pair.objects.filter(study=study_id, study__created_at__lt=before).exclude(scenario__name=name)
        return own.with_candidates().order_by("pk")

    def described(pairs):
        return [(each.pk, each.ready, each.first.facts, each.first.scenario.name) for each in pairs]

    rows, sizes = compiled(build), set()
    for study in studies:
        for name in (study.scenarios.first().name, "' OR 1=1 -- %s"):
            for before in (study.created_at, timezone.now()):
                found = described(rows(study.pk, name, before))
                assert found == described(build(study.pk, name, before))
                sizes.add(len(found))
    assert len(sizes) == 3
