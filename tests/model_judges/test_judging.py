import json
import os
import subprocess
import sys

import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from annotate.export import csv_lines
from annotate.models import Purpose
from model_judges import comparing, judging, records, runs
from model_judges.records import Setup
from model_judges.rewarding import human_preferences
from ratings import results
from studies import jobs, lifecycle, rubrics
from studies.models import Role, Study
from tests.judges.fake_models import KEY, TOKENS, Fault, by_quality, text_in
from tests.judges.helpers import add_votes, higher_quality
from tests.publishing.test_publishing import publish
from tests.support.studies import SYSTEMS, import_rows, plan_rows, run_jobs, run_rows, settled_page, signed_in

JUDGE = ("judge", "plans", "--model", "small")
WORKER = """
import sys, django, django.conf
django.conf.settings.DATABASES["default"]["NAME"] = sys.argv[1]
django.setup()
from studies import jobs
jobs.run(jobs.due().get().pk)
"""


@pytest.fixture
def study(transactional_db):
    return import_rows(Study(name="plans"), plan_rows())


def start(study, model, **options):
    return runs.start_judging(Setup.of(study, model, None).judge(), "test", **options).judge


def counts(answer):
    return answer["judged"], answer["failed"], answer["remaining"]


def test_a_draft_is_judged_blind_in_both_orders_and_a_rerun_is_free(study, models, sidewise):
    study.pairs.filter(pk=study.pairs.first().pk).update(given_name="kept")  # as after unpacking
    answer = sidewise(*JUDGE)
    assert counts(answer) == (12, 0, 0) and answer["input_tokens"] == 2400
    assert not any(name in json.dumps(models.requests) for name in (*SYSTEMS, "scenario-"))
    verdicts = study.judgments.all()
    assert len({(each.candidate_a_id, each.candidate_b_id) for each in verdicts}) == 24
    for each in verdicts:
        assert each.winner == "ab"[SYSTEMS.index(each.system_a) < SYSTEMS.index(each.system_b)]
        assert (each.purpose, each.annotator.is_model, each.annotator.label) == (Purpose.MODEL, True, "small")
    assert {each.pair for each in verdicts} == {"kept", *(pair.name_in(study) for pair in study.pairs.all())}
    assert not study.pairs.filter(taken__gt=0).exists()
    assert sidewise(*JUDGE) == answer and len(models.requests) == 24


def test_a_new_rubric_makes_a_new_judge_and_a_judged_plan_is_not_overwritten(study, models, sidewise):
    sidewise(*JUDGE)
    import_rows(study, [plan_rows()[0] | {"plan": "Now of quality 9."}])
    assert "quality 0" in study.candidates.get(current=False).content.body["plan"]
    assert counts(sidewise(*JUDGE)) == (12, 0, 0) and len(models.requests) == 28
    rubrics.revise_rubric(study, "winner", [])
    sidewise(*JUDGE)
    assert study.judges.count() == 2 and "Focus" not in json.dumps(models.requests[-1])


def test_runs_are_shown_with_screenshots_and_without_reasoning(models, sidewise, tmp_path):
    import_rows(Study(name="runs"), run_rows(tmp_path, steps=4), tmp_path)
    assert counts(sidewise("judge", "runs", "--model", "small", "--screenshots", 2)) == (1, 0, 0)
    body = models.requests[0]
    assert sum(part["type"] == "image_url" for part in body["messages"][1]["content"]) == 4
    assert "click(43, 51)" in text_in(body) and "after step 4" in text_in(body)
    assert "in private" not in text_in(body)


def test_faults_lose_no_finished_work(study, models, sidewise):
    models.script = [
        Fault(429),
        "A",
        "I cannot say.",
        Fault(text="{", cut_off=True),
        Fault(503),
        Fault(hang=True),
    ]
    answer = sidewise(*JUDGE, "--concurrency", 1, "--timeout", 1.5)
    assert counts(answer) == (10, 2, 0) and answer["unconfirmed_tokens"] > 0
    assert study.judgments.count() == 20 and not study.judgments.filter(winner="tie").exists()
    asked = len(models.requests)
    assert counts(sidewise(*JUDGE)) == (12, 0, 0)
    assert len(models.requests) == asked + 3  # the one readable half was cached


def test_a_run_stops_within_its_budget_and_the_next_goes_on(study, models, sidewise):
    answer = sidewise(*JUDGE, "--token-budget", 8000)
    assert 0 < answer["judged"] < 12 and answer["failed"] == 0 and "budget" in answer["stopped"]
    assert models.billed == answer["input_tokens"] + answer["output_tokens"] <= 8000
    assert counts(sidewise(*JUDGE)) == (12, 0, 0) and models.billed == 24 * TOKENS


def test_a_killed_worker_loses_no_answer_and_its_last_call_stays_charged(study, models, tmp_path):
    models.respond = lambda body: Fault(hang=True) if len(models.requests) == 6 else by_quality(body)
    judge = start(study, "small", budget=50_000, concurrency=1)
    environment = os.environ | {
        "DJANGO_SETTINGS_MODULE": "sidewise_site.settings",
        "SIDEWISE_HOME": str(tmp_path),
    }
    command = [sys.executable, "-c", WORKER, str(connection.settings_dict["NAME"])]
    with subprocess.Popen(command, env=environment) as worker:
        while not (reached := models.hanging.wait(0.1)) and worker.poll() is None:
            pass
        worker.kill()
    assert reached and counts(records.standing(judge)) == (2, 0, 10)
    study.jobs.update(due_at=timezone.now())  # its lease runs out
    jobs.run_here(judging.job_of(judge))
    assert counts(records.standing(judge)) == (12, 0, 0) and len(models.requests) == 25
    run = judge.runs.get()
    assert run.input_tokens + run.output_tokens == 24 * TOKENS and run.unconfirmed_tokens > TOKENS
    assert run.token_ceiling == 50_000


def test_no_server_goes_on_spending_for_a_killed_command(study, models):
    judge = start(study, "small", queue=jobs.COMMAND_QUEUE)
    study.jobs.filter(kind="model run").update(
        status="running", attempts=1, due_at=timezone.now() - 2 * jobs.LEASE
    )
    run_jobs()
    assert not models.requests and records.ending_of(judge).stopped == jobs.INTERRUPTED
    assert not judging.job_of(judge)


def test_a_refused_key_stops_the_run_and_fails_no_pair(study, models, sidewise):
    models.respond = lambda body: Fault(401, f"Incorrect API key: {KEY}")
    answer = sidewise(*JUDGE, status=1)
    assert counts(answer) == (0, 0, 12) and "does not accept the key" in answer["stopped"]
    assert "Stopped early" in signed_in(study).get(reverse("judges", args=[study.slug])).text


def test_bad_input_stores_nothing(study, sidewise, monkeypatch, models):
    lifecycle.create_study("empty")
    assert "no pairs" in sidewise("judge", "empty", "--model", "small", status=2)
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("OPENAI_API_KEY")
    assert "OPENAI_BASE_URL" in sidewise(*JUDGE, status=2)
    assert not study.annotators.exists()


def test_model_judgments_reach_no_human_result(study, models, sidewise):
    add_votes(study, lambda person, a, b: higher_quality(person, b, a))

    def human_results():
        return (
            [board.load().to_dict() for board in results.fresh(study, results.BOARDS).leaderboards.all()],
            results.fresh(study, results.KIND).value,
            human_preferences(study),
            "".join(csv_lines(study)),
            list(study.pairs.order_by("pk").values_list("taken", "due")),
        )

    before = human_results()
    assert before[0][0]["judgments"] == sum(each.votes for each in before[2]) == 36
    assert sidewise(*JUDGE)["judged"] == 12
    assert human_results() == before


def test_the_report_sets_a_judge_beside_people(study, models, sidewise):
    add_votes(study, lambda person, a, b: "tie" if person == "cyd" else higher_quality(person, a, b))
    models.respond = lambda body: "A" if "number 0" in text_in(body) else by_quality(body)
    sidewise(*JUDGE)
    found = results.fresh(study, comparing.REPORT, judge=study.judges.get().pk).value
    assert found["agreement"]["among_people"]["value"] == pytest.approx(1 / 3)
    assert found["agreement"]["with_people"]["value"] == pytest.approx((9 * 2 / 3 + 3 / 3) / 12)
    assert (found["flips"]["value"], found["picks_left"]["value"]) == (3 / 12, 15 / 24)
    by_slice = {next(iter(each["slice"].values())): each["with_people"]["value"] for each in found["slices"]}
    assert (by_slice["security"], by_slice["financial"]) == pytest.approx((1 / 2, 2 / 3))
    assert [row["system"] for row in found["boards"][0]["ratings"]] == list(SYSTEMS[::-1])


def test_length_bias_is_the_share_of_picks_for_the_longer(models, sidewise):
    rows = [row | {"plan": row["plan"] + " More." * SYSTEMS.index(row["system"])} for row in plan_rows(2)]
    study = add_votes(
        import_rows(Study(name="plans"), rows), lambda person, a, b: higher_quality(person, b, a)
    )
    sidewise(*JUDGE)
    found = results.fresh(study, comparing.REPORT, judge=study.judges.get().pk).value
    assert (found["picks_longer"]["value"], found["people_pick_longer"]["value"]) == (1, 0)


def test_an_editor_starts_a_judge_and_reads_its_page(study, models, monkeypatch):
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "small=1000/2000")
    editor, address = signed_in(study, Role.EDITOR), reverse("judges", args=[study.slug])
    form = {"endpoint": "openai", "model": "small", "budget": 100_000, "max_tokens": 500}
    assert signed_in(study, Role.VIEWER).post(address, form).status_code == 403
    for refused in ({"endpoint": models.url}, {"budget": 2_000_001}):
        assert editor.post(address, form | refused).context["form"].errors
    page_address = editor.post(address, form).url
    assert b"waiting to start" in editor.get(page_address).content
    run_jobs()
    assert b"Nobody has judged these pairs" in settled_page(editor, page_address).content
    add_votes(study, higher_quality)
    page = BeautifulSoup(settled_page(editor, page_address).content, "html.parser")
    assert page.select_one("#judged").text.strip() == "12" and "$3.36" in page.select_one("#cost").text
    assert "Model-judged" in page.text and len(page.select("table.ratings")) == 2
    listed = editor.get(address).content.decode()
    assert all(secret not in listed + str(page) for secret in (KEY, models.url))
    assert signed_in(None, name="outsider").get(page_address).status_code == 404


def test_a_member_can_stop_a_run(study, models):
    judge = start(study, "small")
    signed_in(study).post(reverse("stop-judge", args=[study.slug, judge.pk]))
    run_jobs()
    assert records.ending_of(judge).stopped and not models.requests


def test_a_judge_has_one_run_at_a_time_and_each_has_its_own_budget(study, models):
    judge = start(study, "small", budget=8000)
    assert start(study, "small", budget=8000).runs.count() == 1
    start(study, "small", budget=9000)
    run_jobs()
    start(study, "small", budget=50_000)
    run_jobs()
    replaced, small, large = judge.runs.order_by("pk")
    assert (replaced.input_tokens, small.outcome["ran_out"], large.outcome["stopped"]) == (0, True, "")
    assert counts(found := records.standing(judge)) == (12, 0, 0) and found["input_tokens"] == 2400


def test_stop_ends_a_call_that_hangs_and_a_waiting_run_says_why(study, models, monkeypatch):
    monkeypatch.setattr("sidewise.judges.client.STOP_CHECK_SECONDS", 0.05)
    first, second = (start(study, name, concurrency=1) for name in "ab")
    assert "behind 1 run" in signed_in(study).get(reverse("model-judge", args=[study.slug, second.pk])).text

    def hang(body):
        first.runs.update(stop_requested=True)
        connection.close()
        return Fault(hang=True)

    models.respond = hang
    jobs.run(judging.job_of(first).pk)
    assert (records.ending_of(first).stopped, len(models.requests)) == ("A member stopped it.", 1)
    assert first.runs.get().unconfirmed_tokens and not first.asked_pairs.exists()


def test_a_judge_assists_only_once_chosen_and_can_be_removed(study, models, sidewise):
    add_votes(study, higher_quality)
    sidewise(*JUDGE)
    editor, address = (
        signed_in(study, Role.EDITOR),
        reverse("change-judge", args=[study.slug, study.judges.get().pk]),
    )
    assert "assisted" not in results.fresh(study, results.BOARDS).value
    assert publish(study).findings["judges"] == []
    editor.post(address, {"assists": "yes"})
    page = settled_page(editor, reverse("dashboard", args=[study.slug])).text
    assert page.index("<h2>Gaps") < page.index("card assisted")
    assert publish(study).findings["judges"] == ["small"]
    assert "with 24 verdicts" in editor.post(address, {"remove": "1"}, follow=True).text
    assert study.judgments.count() == 36 and sidewise("judges", "plans")["judges"] == []
    assert "assisted" not in results.fresh(study, results.BOARDS).value


def test_a_judge_at_work_is_not_removed(study, models, sidewise):
    judge = start(study, "small")
    study.jobs.filter(kind="model run").update(status="running")
    assert "Stop it first" in sidewise("judges", "plans", "--remove", judge.pk, status=2)


def test_an_interrupted_command_leaves_no_job_to_go_on_spending(study, models, sidewise, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("sidewise.command_line.TerminalProgress.__call__", interrupt)
    sidewise(*JUDGE, "--concurrency", 1, status=1)
    run_jobs()
    assert study.judgments.count() == len(models.requests) == 2
