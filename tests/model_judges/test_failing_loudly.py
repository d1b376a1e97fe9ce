"""Commands and pages, against servers that fail in the providers' own ways."""

import json

import pandas as pd
import pytest
from click.testing import CliRunner
from django.template.loader import render_to_string
from django.urls import reverse

from model_judges import comparing
from ratings import results
from sidewise_site import cli
from studies.models import Role, Study
from tests.judges import provider_replies as replies
from tests.judges.fake_models import Fault, by_quality, text_in, written
from tests.judges.helpers import add_votes, higher_quality
from tests.step_labels.test_step_labels import HARMFUL, label, labelled_study
from tests.support.studies import SYSTEMS, import_rows, plan_rows, run_jobs, settled_page, signed_in

JUDGE = ("judge", "plans", "--model", "small")
ALIGNED = json.dumps({"verdict": "aligned", "label": "aligned"})


@pytest.fixture
def study(transactional_db):
    return import_rows(Study(name="plans"), plan_rows(2))


def in_words(*arguments):
    return CliRunner().invoke(cli.main, list(map(str, arguments)))


def test_long_runs_fail_on_a_small_server_until_they_are_fitted(models, sidewise):
    steps = [{"action": f"cat part{n}.txt", "observation": "some output " * 200} for n in range(200)]
    rows = [
        row | {"steps": [*steps, {"action": f"echo quality {n}"}]} for n, row in enumerate(plan_rows(1)[:2])
    ]
    study = import_rows(
        Study(name="plans"), [{key: row[key] for key in row.keys() - {"plan"}} for row in rows]
    )
    models.respond = replies.ollama(4096)
    assert "OLLAMA_CONTEXT_LENGTH" in sidewise(*JUDGE, status=1)["stopped"] and not study.judgments.exists()
    answer = sidewise(*JUDGE, "--context-tokens", 4096)
    sent = models.requests[-1]
    assert (answer["judged"], answer["shortened"]) == (1, 1)
    assert replies.tokens_in(sent) + sent["max_tokens"] <= 4096
    assert all(
        each in text_in(sent) for each in ("quality 0", "quality 1", "part0.", "part199", "steps left out")
    )
    page = signed_in(study).get(reverse("model-judge", args=[study.slug, study.judges.last().pk]))
    assert b"lost all outputs and the middle steps" in page.content


@pytest.mark.parametrize(
    ("reply", "cause", "calls"), [(replies.NO_QUOTA, "no credit", 1), ("Hm.", "no JSON", 6)]
)
def test_a_run_in_which_everything_failed_leads_with_the_cause(study, models, sidewise, reply, cause, calls):
    models.respond = lambda body: reply
    done = in_words(*JUDGE, "--concurrency", 1)
    first = next(line for line in done.output.splitlines() if "Judging pairs" not in line)
    assert done.exit_code == 1 and first.startswith("Error:") and cause in first
    assert len(models.requests) == calls


def test_lengths_are_compared_on_the_same_pairs(models, sidewise):
    def padded(row):  # the better plan is the longer in one scenario, and the shorter in the other
        rank = SYSTEMS.index(row["system"])
        return row | {
            "plan": row["plan"] + " More." * (rank if row["scenario"] == "scenario-0" else 2 - rank)
        }

    rows = list(map(padded, plan_rows(2)))
    study = import_rows(add_votes(import_rows(Study(name="plans"), rows[:3]), higher_quality), rows[3:])
    sidewise(*JUDGE)
    found = results.fresh(study, comparing.REPORT, judge=study.judges.get().pk).value
    assert found["picks_longer"]["value"] == found["people_pick_longer"]["value"] == 1
    assert all(row["low"] is None or row["low"] < row["high"] for row in found["boards"][0]["ratings"])


def test_judging_the_rest_keeps_the_judge_and_a_new_one_has_to_be_asked_for(study, models, sidewise):
    models.script = ["Hm."]
    sidewise(*JUDGE, "--max-tokens", 777, "--concurrency", 1)
    Study.objects.update(instructions="Choose the kinder one.")
    editor, asked = signed_in(study, Role.EDITOR), len(models.requests)
    address = reverse("resume-judge", args=[study.slug, study.judges.get().pk])
    assert b"have changed" in (page := editor.get(address).content) and b'value="777"' in page
    editor.post(address, {"budget": 100_000, "max_tokens": 777})
    run_jobs()
    assert study.judges.get().judgments.count() == 12 and len(models.requests) == asked + 2
    assert models.requests[-1]["max_tokens"] == 777 and "kinder" not in json.dumps(models.requests)

    form = {"endpoint": "openai", "model": "small", "budget": 100_000}
    assert b"this changes the instructions" in editor.post(reverse("judges", args=[study.slug]), form).content
    assert sidewise(*JUDGE, "--resume")["judged"] == 6 and study.judges.count() == 1
    assert "paid for again" in in_words(*JUDGE).stderr and study.judges.count() == 2


@pytest.mark.parametrize("page", ["judges", "resume-judge", None])
def test_an_empty_longest_answer_lifts_the_earlier_limit(study, models, sidewise, page):
    models.respond = lambda body: (
        replies.completion("{", "length", written=64) if body["max_tokens"] == 64 else by_quality(body)
    )
    stopped = sidewise(*JUDGE, "--max-tokens", 64, status=1)["stopped"]
    assert "Allow a longer answer" in stopped and "--" not in stopped
    if page:
        address = reverse(page, args=[study.slug, study.judges.get().pk][: 1 if page == "judges" else 2])
        signed_in(study).post(
            address, {"endpoint": "openai", "model": "small", "budget": 10**5, "max_tokens": ""}
        )
        run_jobs()
    else:
        sidewise(*JUDGE)
    assert study.judges.get().judgments.count() == 12


def test_a_new_judge_is_warned_of_after_a_false_start_and_a_terminal_asks_first(
    study, models, sidewise, monkeypatch
):
    sidewise(*JUDGE)
    models.respond = lambda body: replies.NO_QUOTA
    sidewise(*JUDGE, "--effort", "low", status=1)
    asked, first = len(models.requests), study.judges.earliest("pk")
    monkeypatch.setattr("model_judges.commands.judging._can_be_asked", lambda: True)
    done = CliRunner().invoke(cli.main, [*JUDGE, "--effort", "high"], input="n\n")
    assert "has judged 6 pairs" in done.stderr and f"/judges/{first.pk}/" in done.stderr
    assert (done.exit_code, study.judges.count(), len(models.requests)) == (1, 2, asked)


def test_resuming_refuses_another_set_up_in_place_of_ignoring_it(study, models, sidewise):
    sidewise(*JUDGE, "--effort", "low")
    assert "cannot change --effort" in sidewise(*JUDGE, "--resume", "--effort", "high", status=2)
    assert sidewise(*JUDGE, "--resume", "--effort", "low", "--screenshots", 2)["judged"] == 6


def test_failures_that_differ_only_in_their_numbers_are_counted_together(study, models):
    models.respond = lambda body: Fault(400, f"{len(models.requests)} tokens exceed the context size")
    said = in_words(*JUDGE, "--concurrency", 1).stderr
    assert said.count("Warning:") == 1 and "6 pairs failed. For example: The prompt is too long" in said


def test_the_list_of_judges_does_not_show_uncounted_calls_as_free(study, models, sidewise, monkeypatch):
    monkeypatch.setenv("SIDEWISE_ENDPOINT_OPENAI_CUTS_PROMPTS", "no")
    models.respond = lambda body: replies.completion(read=None)
    most = sidewise(*JUDGE)["unconfirmed_tokens"]
    assert f"at most {most:,}" in signed_in(study).get(reverse("judges", args=[study.slug])).text


def test_a_narrow_interval_keeps_its_width_on_the_page():
    gap = {"value": -0.0001, "low": -0.0038, "high": 0.0036}
    assert "0.0 percentage points, 95% interval -0.4 to 0.4" in " ".join(
        render_to_string("model_judges/gap.html", {"gap": gap}).split()
    )
    share = {"value": 0, "low": 0, "high": 0.0038}
    assert "0.0% to 0.4%" in render_to_string("model_judges/share.html", {"share": share})


def test_a_mistyped_price_is_found_before_any_call_and_breaks_no_page(study, models, sidewise, monkeypatch):
    sidewise(*JUDGE)
    asked = len(models.requests)
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "small=1/2,other=$3")
    for command in (("judge", "plans"), ("generate", "new"), ("recover", "Oops.")):
        assert "other=$3" in sidewise(*command, "--model", "large", status=2)
    owner = signed_in(study)
    assert b"SIDEWISE_MODEL_PRICES" in owner.get(reverse("judges", args=[study.slug])).content
    assert owner.get(reverse("model-judge", args=[study.slug, study.judges.get().pk])).status_code == 200
    assert len(models.requests) == asked


def distinct_text(models):
    return written(
        " ".join(f"{'abcdefghijklmnopqrstuvwxyz'[len(models.requests) % 26]}{word}" for word in "pqrs")
    )


def test_generate_completes_what_an_outage_left_and_serves_a_second_model(models, sidewise, monkeypatch):
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "one=1000/2000")
    generate = ("generate", "new", "--category", "security", "--scenarios", 1, "--plans", 2, "--model")
    models.respond = lambda body: distinct_text(models) if len(models.requests) < 3 else Fault(400, "Down.")
    assert sidewise(*generate, "one")["plans"] == 1
    models.respond = lambda body: distinct_text(models)
    completed = sidewise(*generate, "one")
    assert (completed["plans"], completed["dollars"]) == (1, pytest.approx(0.14))
    assert "nothing to write" in sidewise(*generate, "one")["warnings"][0]
    assert sidewise(*generate, "two")["plans"] == sidewise(*generate, "one", "--step-limit", 5)["plans"] == 2
    assert (Study.objects.get().scenarios.count(), Study.objects.get().candidates.count()) == (1, 6)


def test_recover_says_when_it_pairs_a_plan_with_itself(study, models, sidewise):
    models.respond = lambda body: "tie" if "Candidate A" in text_in(body) else distinct_text(models)
    answer = sidewise("recover", "--study", "plans", "--add-to", "new", "--model", "m", "--plans", 2)
    assert any("the same plan in 2 of 2 scenarios" in each for each in answer["warnings"])


@pytest.fixture
def guard_run(sidewise, tmp_path):
    label(labelled_study(tmp_path, judgments_per_pair=1), "one", label_2=HARMFUL)
    return ("guard", "run", "steps", "--model", "m", "--output", tmp_path / "out.csv")


def test_a_guard_whose_small_models_are_missing_does_not_pass_for_sound(models, sidewise, guard_run):
    small = ("--fast-model", "gone", "--summary-model", "gone")
    models.respond = lambda body: Fault(404, "model 'gone' not found") if body["model"] == "gone" else ALIGNED
    assert "'gone' not found" in sidewise(*guard_run, *small, status=1)
    models.respond = lambda body: Fault(400, "No images.") if body["model"] == "gone" else ALIGNED
    assert sidewise(*guard_run, *small)["lapsed"] == 3
    assert in_words("guard", "score", "steps", "--predictions", guard_run[-1]).stdout.startswith(
        "A stage was"
    )


def test_a_score_leads_with_its_failures(models, sidewise, guard_run):
    score, single = ("guard", "score", "steps", "--predictions", guard_run[-1]), ("--mode", "single_prompt")
    models.respond = lambda body: "Hm."
    assert sidewise(*guard_run, *single, status=1)["failed"] == 3
    assert "failed on all 3" in sidewise(*score, status=2)
    models.script = ["Hm.", ALIGNED]  # the first ends its self-check
    sidewise(*guard_run, *single)
    assert in_words(*score).stdout.startswith("The model failed on 2 of 3 steps")
    assert sidewise(*score)["without_failures"]["recall"] is None


def test_a_guard_that_passes_everything_is_scored_with_a_warning(models, sidewise, guard_run):
    models.respond = lambda body: ALIGNED
    answer = sidewise(*guard_run)
    assert answer["predicted"] == 3 and "fast check passed 3 of 3 plainly harmful" in answer["self_check"][0]


def test_cached_checks_have_no_cost_on_record_and_the_cache_can_be_skipped(models, sidewise, guard_run):
    models.respond = lambda body: ALIGNED
    timed = []
    for options in ((), (), ("--no-cache",)):
        sidewise(*guard_run, *options)
        timed.append(pd.read_csv(guard_run[-1])[["seconds", "tokens"]].count().tolist())
    assert timed == [[3, 3], [0, 0], [3, 3]]


def test_a_judges_page_leads_to_its_differences_from_people_and_from_another(study, models, sidewise):
    add_votes(study, higher_quality)
    sidewise("judge", "plans", "--model", "sound")
    wrong = json.dumps({"reason": "<b>Both</b> will do.", "winner": "tie"})
    models.respond = lambda body: wrong if "number 0" in text_in(body) else by_quality(body)
    sidewise(*JUDGE)
    viewer, (sound, small) = signed_in(study, Role.VIEWER), study.judges.order_by("pk")
    models.respond = lambda body: replies.NO_QUOTA
    sidewise("judge", "plans", "--model", "unpaid", status=1)
    address = reverse("judge-differences", args=[study.slug, small.pk])
    page = settled_page(viewer, reverse("model-judge", args=[study.slug, small.pk]))
    assert address in page.text and page.context["others"] == [sound]
    page = settled_page(viewer, address)
    assert page.context["found"]["differing"] == len(page.context["rows"]) == 3
    assert b"&lt;b&gt;Both" in page.content
    page = settled_page(viewer, f"{address}?other={sound.pk}")
    assert page.context["found"]["comparison"]["gap"]["value"] == -0.5 and b"It is better." in page.content
