import gzip
import json

import pytest
from playwright.sync_api import expect

from annotate.recruiting.channels import join_path
from sidewise.rubric import DEFAULT_DIMENSIONS
from tests.browser.steps import (
    PHONE,
    answer,
    assert_usable,
    see_it_on_the_dashboard,
    sign_in,
    start,
    submit,
)
from tests.support.studies import open_study, plan_rows, run_jobs, run_rows
from tests.support.visitor import Visitor


def test_a_pair_is_judged_by_keyboard_and_the_next_comes_without_a_page_load(page):
    study = open_study()
    start(page, study)
    page.evaluate("window.stayed = true")
    answer(page, "b")
    page.keyboard.type("rb is bolder, 12345")
    submit(page)
    judgment = study.judgments.get()
    assert (judgment.winner, judgment.reason, judgment.a_seen) == ("b", "b is bolder, 12345", 1)
    assert (judgment.scores["a_autonomy"], judgment.scores["b_focus"]) == (4, 2)
    assert page.evaluate("window.stayed")
    expect(page.locator("#announcer")).to_have_text("Saved. 1 done")
    expect(page.locator("#judgment :checked")).to_have_count(0)


def test_no_key_answers_from_behind_the_list_of_keys_and_the_skip_note_submits_only_the_skip(page):
    study = open_study()
    start(page, study)
    answer(page, "b")
    page.keyboard.type("?a")
    for key in ("Control+Enter", "Enter", "ArrowLeft"):
        page.keyboard.press(key)
    assert_usable(page)
    page.keyboard.press("Escape")
    expect(page.locator("[name=winner][value=b]")).to_be_checked()
    page.click(".skip summary")
    page.check("[name=why][value=unclear]")
    page.fill("[name=note]", "Which file?")
    submit(page)
    assert study.assignments.get(status="skipped").skip_note == "Which file?"
    assert not study.judgments.exists()


def test_the_question_on_show_is_the_one_being_scored_wherever_the_mouse_rests(page):
    start(page, open_study())
    first, second = (each.question for each in DEFAULT_DIMENSIONS[:2])
    page.hover(".dimension >> nth=0")
    expect(page.locator(".anchors:visible strong")).to_have_text(first)
    page.keyboard.type("44")
    expect(page.locator(".anchors:visible strong")).to_have_text(second)


def test_screenshots_load_near_the_current_step_and_scripts_are_light(page, tmp_path):
    study, responses = open_study(run_rows(tmp_path, steps=30), tmp_path), []
    page.goto("/sign-in/")
    page.on("response", lambda response: responses.append(response))
    start(page, study)
    page.wait_for_timeout(500)
    assert 2 <= len({each.url for each in responses if "/media/" in each.url}) <= 8
    scripts = page.evaluate(
        "performance.getEntriesByType('resource').map(each => each.name).filter(name => name.endsWith('.js'))"
    )
    assert len(scripts) > 5
    assert sum(len(gzip.compress(page.request.get(address).body())) for address in scripts) < 50_000

    page.keyboard.type("d")
    expect(page.locator("[data-position]")).to_have_text(["Step 3 of 30, before"] * 2)
    expect(page.locator("[data-side=a] .marks .ring")).to_have_attribute("cx", "42")
    page.keyboard.type("]jc")
    expect(page.locator("#reason")).to_have_value("[B step 4] ")
    page.click("[data-side=a] [data-do=zoom]")
    assert page.get_attribute("[data-side=a] .stage img", "src").endswith("/full")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_comparison_is_usable_on_a_laptop_and_a_phone(page, tmp_path, scheme):
    page.emulate_media(color_scheme=scheme)
    long_situation = "\n\n".join(["One more thing about it."] * 20)
    start(page, open_study([row | {"prompt": long_situation} for row in run_rows(tmp_path)], tmp_path))
    answer(page)
    expect(page.locator("#judgment button")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")
    assert_usable(page)
    page.set_viewport_size(PHONE)
    assert_usable(page)


def test_the_results_pages_are_usable(page):
    study = open_study(plan_rows(6, step_limits=(15, 50)))
    for winner in (None, None, "a"):
        Visitor(join_path(study)).start().judge_all(winner, a_focus="3")
    sign_in(page, study)
    page.set_viewport_size(PHONE)
    for name in ("", "why/", "agreement/", "annotators/", "settings/"):
        page.goto(f"/studies/{study.slug}/{name}")
        run_jobs()
        page.reload()
        assert_usable(page)


@pytest.mark.real_data
def test_real_texts_are_judged_and_reach_the_dashboard(page, shared_data):
    rows = {}
    for item in json.loads((shared_data / "judgments/pandalm/testset-v1.json").read_text()):
        prompt = f"{item['instruction']}\n\n{item['input']}".strip()
        for system, key in zip(item["cmp_key"].split("_"), ("response1", "response2"), strict=True):
            rows[prompt, system] = {"prompt": prompt, "system": system, "plan": str(item[key])}
    prompts = list(dict.fromkeys(prompt for prompt, _ in rows))
    study = open_study([row | {"scenario": f"task {prompts.index(row['prompt'])}"} for row in rows.values()])
    start(page, study)
    for winner in "abt":
        answer(page, winner)
        submit(page)
    see_it_on_the_dashboard(page, study, 3)
