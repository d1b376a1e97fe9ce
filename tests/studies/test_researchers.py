"""Accounts, setting a study up in the browser, and its results pages."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.test import Client

from annotate.recruiting.channels import join_path
from ratings import boards, planning, results
from ratings.models import Result, StoredBoard
from studies import accounts, jobs, lifecycle
from studies.models import Job, Role, Study
from tests.support.pages import soup
from tests.support.studies import (
    SYSTEMS,
    import_rows,
    open_study,
    plan_rows,
    run_jobs,
    settled_page,
    signed_in,
)
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

PAGES = (
    "why/ agreement/ annotators/ recruiting/ imports/ scenarios/ planner/ "
    "rubric/ instructions/ screening/ settings/ members/ activity/"
)


def judged_study():
    study = open_study(plan_rows(6, step_limits=(15, 50)))
    for winner in (None, None, "a"):
        Visitor(join_path(study)).start().judge_all(winner, a_focus="4", b_speed="3")
    return study


def test_a_plan_becomes_the_studys_quotas():
    study = open_study(plan_rows(6, step_limits=(15, 50)) + plan_rows(12, step_limits=(50,))[18:])
    owner, address = signed_in(study), f"/studies/{study.slug}/planner/"
    asked = {"systems": 3, "scenarios": 60, "gap": 200, "seconds_per_pair": 60, "hourly_pay": 10, "fee": 50}
    page = soup(owner.get(address, asked | {"pairs_per_annotator": 7}))
    assert "162 judgments: 2.7 hours, at a cost of 41" in " ".join(page.text.split())
    form = page.select_one("form.adopt")
    planned = {field["name"]: field["value"] for field in form.select("input")}
    owner.post(address, planned)
    study.refresh_from_db()
    for step_limit in (15, 50):
        own = sum(pair.target for pair in study.pairs.filter(first__step_limit=step_limit))
        assert own == pytest.approx(int(planned["judgments"]), abs=4)
    promised = f"{study.budget} more judgments over 2 step limits would cost {study.budget / 4:.0f}"
    assert promised in " ".join(form.text.split()) and study.pairs_per_annotator == 7


def test_imported_judgments_count_towards_a_plan_and_send_the_work_elsewhere():
    study = open_study(plan_rows(20))
    import_rows(study, [{"system_a": SYSTEMS[0], "system_b": SYSTEMS[1], "winner": "a"}] * 50)
    planning.adopt(study, 90, "owner", set_size=2, looks=3)
    assert study.budget == 60 and study.look_plans.get().judgments == 110
    assert not study.pairs.filter(target__gt=0).exclude(second__system__name=SYSTEMS[2]).exists()


def test_a_smaller_plan_replaces_a_larger_one():
    study = open_study(plan_rows(12))
    for judgments in (882, 102):
        planning.adopt(study, judgments, "owner")
    assert set(study.pairs.values_list("target", flat=True)) == {2, 3} and study.budget == 102


def test_a_system_added_under_a_spent_budget_is_noticed_and_planned_for():
    study = open_study(plan_rows(4, SYSTEMS[:2]))
    planning.adopt(study, 16, "owner")
    assert sum(Visitor(join_path(study)).start().judge_all() for _ in range(5)) == 16
    import_rows(study, plan_rows(4))
    owner, address = signed_in(study), f"/studies/{study.slug}/"
    assert "get only what is left" in study.imports.last().report["warnings"][-1]
    assert f"for {SYSTEMS[2]}." in soup(owner.get(address)).select_one("#short-of-budget").text
    planning.adopt(study, 36, "owner")
    assert sorted(study.pairs.values_list("target", flat=True)) == [3] * 8 + [4] * 4
    assert not soup(owner.get(address)).select("#short-of-budget")


def test_results_that_another_release_stored_are_worked_out_again():
    study = open_study()
    Visitor(join_path(study)).start().judge()
    right = results.fresh(study, results.BOARDS).leaderboards.first().overview
    StoredBoard.objects.update(overview=right | {"ratings": []})
    Result.objects.update(release="0.0.1")
    assert results.fresh(study, results.BOARDS).leaderboards.first().overview == right


def test_the_dashboard_always_says_what_to_do_next():
    study = lifecycle.create_study("New")
    owner = signed_in(study)

    def next_step():
        return soup(owner.get("/studies/new/")).select_one(".next-step")

    def main_button():
        return next_step().select_one(".primary").text.strip()

    assert main_button() == "Import"
    import_rows(study, plan_rows(2, SYSTEMS[:1]))
    assert "Add a second system" in next_step().text
    import_rows(study, plan_rows(2, SYSTEMS[:2]))
    assert main_button() == "Open the study"
    lifecycle.set_status(study, Study.Status.OPEN, judgments_per_pair=1)
    assert "works on this computer only" in soup(owner.get("/studies/new/", SERVER_NAME="localhost")).text
    Visitor(join_path(study)).start().judge_all()
    assert main_button() == "Close"
    lifecycle.set_status(study, Study.Status.CLOSED)
    assert main_button() == "Publish"
    import_rows(study, plan_rows(2))
    assert "4 more answers would complete it" in next_step().text


def test_the_migrations_match_the_models():
    call_command("makemigrations", check=True, dry_run=True)


def test_the_first_account_comes_from_a_link_that_works_once(client):
    study = lifecycle.create_study("Made in a terminal")
    address = f"/invitation/{accounts.invite_first_account()}/"
    assert "too short" in client.post(address, {"email": "lab@example.org", "password": "short"}).text
    assert (
        study.name
        in client.post(address, {"email": "Lab@example.org", "password": "a long phrase"}, follow=True).text
    )
    assert Client().get(address).status_code == 404
    assert accounts.invite_first_account() is None
    assert (
        Client().post("/sign-in/", {"username": "LAB@example.org", "password": "a long phrase"}).status_code
        == 302
    )


def test_a_researcher_sees_only_their_own_studies():
    study, outsider = open_study(), signed_in(None)
    assert study.name not in outsider.get("/studies/").text
    assert outsider.get(f"/studies/{study.slug}/").status_code == 404


def test_the_last_owner_cannot_leave():
    study = open_study()
    owner = signed_in(study)
    response = owner.post(
        f"/studies/{study.slug}/members/{study.members.get().pk}/", {"role": 1}, follow=True
    )
    assert "needs an owner" in response.text and study.members.get().role == Role.OWNER


def test_a_study_is_made_previewed_imported_and_opened_in_the_browser():
    client = signed_in(None)
    imports = client.post("/studies/", {"name": "My study"}).url
    table = "scenario;prompt;system;plan\r\ns;Café?;x;One\r\ns;Café?;y;\r\n".encode("cp1252")
    preview = client.post(imports, {"files": SimpleUploadedFile("plans.csv", table)}).url
    assert "This is what would be imported" in settled_page(client, preview).text
    study = Study.objects.get()
    assert not study.candidates.exists()

    client.post(preview, {"confirm": ""})
    assert soup(settled_page(client, preview)).h1.text == "Imported"
    shown = client.get("/studies/my-study/preview/").text
    assert "Café?" in shown and "answer is empty" in shown
    assert join_path(study) in client.post("/studies/my-study/status/", {"status": "open"}, follow=True).text


def test_a_bad_upload_says_where_and_why():
    study = lifecycle.create_study("Empty")
    client = signed_in(study)
    file = SimpleUploadedFile("votes.csv", b"system_a,system_b,winner\nx,y,perhaps\n")
    preview = client.post(f"/studies/{study.slug}/imports/", {"files": file}).url
    assert "votes.csv, row 2" in soup(settled_page(client, preview)).select_one(".error").text


@pytest.mark.parametrize("make", [lambda: lifecycle.create_study("Empty"), open_study, judged_study])
def test_every_page_has_something_to_say_at_each_stage(make):
    study = make()
    client = signed_in(study)
    for page in ["", *PAGES.split()]:
        found = soup(settled_page(client, f"/studies/{study.slug}/{page}"))
        assert found.h1 and not found.select(".note.error, .note.working"), page


def test_boards_on_demand_use_only_the_chosen_judgments():
    study = judged_study()
    client = signed_in(study)
    settled_page(client, f"/studies/{study.slug}/")
    page = soup(
        settled_page(client, f"/studies/{study.slug}/?tag=urgent&systems={SYSTEMS[0]}&systems={SYSTEMS[2]}")
    )
    assert len(page.select(".ratings tbody tr")) == 2
    assert "9 judgments, 3 scenarios" in page.select_one("#board").text
    assert "Interim" not in page.select_one("#board h2").text  # it has all its judgments


def test_a_poll_is_answered_only_when_the_page_has_changed():
    study = open_study()
    client, address = signed_in(study), f"/studies/{study.slug}/"
    version = {"X-Shown-Version": settled_page(client, address).context["version"]}
    assert client.get(address, headers=version).status_code == 204
    Visitor(join_path(study)).start().judge().send("form#skip", why="unclear")
    run_jobs()
    page = soup(client.get(address, headers=version))
    assert page.select_one("#judgment-count").text == "1" and "The situation is unclear" in page.text


def test_a_slow_fit_never_replaces_a_newer_one(monkeypatch):
    study = open_study()
    visitor = Visitor(join_path(study)).start().judge()

    def overtaken(result):
        outcome = boards.fit_boards(result)
        monkeypatch.undo()
        visitor.judge()
        results.fresh(study, results.BOARDS)
        return outcome

    monkeypatch.setitem(results._kinds, results.BOARDS, overtaken)
    result = results.fresh(study, results.BOARDS)
    assert result.value["judgments"] == result.leaderboards.first().overview["judgments"] == 2


def test_a_fit_that_keeps_failing_is_shown_and_can_be_retried(monkeypatch):
    study = open_study()
    Visitor(join_path(study)).start().judge()
    monkeypatch.setitem(results._kinds, results.BOARDS, lambda result: 1 / 0)
    for _ in range(jobs.MAX_ATTEMPTS + 2):
        run_jobs()
        Job.objects.update(due_at=study.created_at)
    client = signed_in(study)
    assert "ZeroDivisionError" in client.get(f"/studies/{study.slug}/").text
    assert study.jobs.filter(kind=results.JOB).count() == 1

    monkeypatch.undo()
    client.post(f"/studies/{study.slug}/jobs/retry/")
    run_jobs()
    assert Result.objects.get(kind=results.BOARDS).value["judgments"] == 1


def test_the_planner_works_from_assumptions_and_from_a_pilot():
    study = judged_study()
    client = signed_in(study)
    address = f"/studies/{study.slug}/planner/?systems=3&scenarios=200"
    address += "&seconds_per_pair=60&hourly_pay=12&fee=0&pairs_per_annotator=20"
    assumed = client.get(f"{address}&gap=100").context["plan"]
    assert assumed["cost"] == pytest.approx(assumed["judgments"] / 5) and not assumed["from_pilot"]
    assert (
        settled_page(client, f"{address}&gap=100&use_pilot=on").context["plan"]["assumptions"]
        != assumed["assumptions"]
    )
    assert "The gap" in client.get(f"{address}&gap=0").text
