"""What the pages say in each kind and state of study."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone

from annotate.recruiting import channels
from studies import lifecycle
from studies.models import Study
from tests.support.pages import soup
from tests.support.studies import (
    SYSTEMS,
    import_rows,
    open_study,
    plan_rows,
    run_rows,
    settled_page,
    signed_in,
)
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


@pytest.fixture
def steps(tmp_path):
    study = import_rows(Study(name="Steps", kind=Study.Kind.STEPS), run_rows(tmp_path, steps=2), tmp_path)
    lifecycle.set_status(study, Study.Status.OPEN)
    return study


def test_a_step_label_study_never_speaks_of_pairs(steps):
    paid, owner = channels.create_channel(steps, "prolific", "Prolific"), signed_in(steps)
    visitor = Visitor(f"/j/{paid.token}/?PROLIFIC_PID=one").start().send("form#judgment")
    pages = {"labelling": visitor.page, "stopped": visitor.stop().page}
    for address in [
        *[
            "./",
            "settings/",
            "screening/",
            "recruiting/",
            "imports/",
            "annotators/",
            "publishing/",
            "preview/",
            "rubric/",
        ],
        f"recruiting/{paid.pk}/",
        f"imports/{steps.imports.get().pk}/",
        f"annotators/{steps.annotators.get().pseudonym}/",
    ]:
        pages[address] = soup(settled_page(owner, f"/studies/steps/{address.removeprefix('./')}"))
    out_of_place = re.compile(r"\b(?:pairs?|judgments?|ties?|winner|planner|both are bad|two AI)\b", re.I)
    found = {address: out_of_place.findall(page.get_text(" ")) for address, page in pages.items()}
    assert {address: words for address, words in found.items() if words} == {}


def test_settings_that_a_step_label_study_does_not_offer_keep_their_values(steps):
    kept = {"allow_ties": True, "offer_both_bad": True, "same_system_pairs": True, "minimum_seen_percent": 40}
    lifecycle.configure(steps, **kept)
    sent = {"judgments_per_pair": 5, "overlap_percent": 20, "lease_minutes": 15}
    assert signed_in(steps).post("/studies/steps/settings/", sent).status_code == 302
    assert Study.objects.filter(judgments_per_pair=5, **kept).exists()


def test_pages_about_pairs_lead_elsewhere_in_a_step_label_study(steps):
    owner = signed_in(steps)
    places = {
        "why/": "",
        "agreement/": "",
        "judges/": "",
        "agreement/pair/": "runs/",
        "planner/": "settings/",
    }
    for address, instead in places.items():
        response = owner.get(f"/studies/steps/{address}", follow=True)
        assert response.redirect_chain == [(f"/studies/steps/{instead}", 302)]
        assert "step-label study" in soup(response).select_one(".note.info").text


def test_the_dashboard_says_who_holds_the_last_pair_and_for_how_long():
    study = open_study(plan_rows(1, SYSTEMS[:2]), judgments_per_pair=2)
    owner, link = signed_in(study), channels.join_path(study)

    def next_step():
        return " ".join(soup(owner.get(f"/studies/{study.slug}/")).select_one(".next-step").text.split())

    slow = Visitor(link).start()
    assert "Nearly done" not in next_step()
    Visitor(link).start().judge()
    assert "to 1 annotator. If they stay idle for 15 more minutes" in next_step()
    study.assignments.update(expires_at=timezone.now() - timedelta(minutes=1))
    assert "1 annotator left without answering" in next_step()
    slow.judge()
    assert next_step().startswith("All the work is done")
