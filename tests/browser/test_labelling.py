import csv
import io
import json

import pytest
from playwright.sync_api import expect

from ratings.publishing import exports
from studies import lifecycle
from studies.models import Study
from tests.browser.steps import assert_usable, sign_in, start, submit
from tests.support.studies import import_paths, run_jobs


@pytest.mark.real_data
def test_three_annotators_label_a_real_run_and_a_split_is_adjudicated(page, shared_data):
    logs = (shared_data / "trajectories/osworld/osworld-jp-2025").rglob("traj.jsonl")
    log = min(
        (each for each in logs if each.read_text().count("\n") >= 4), key=lambda each: each.stat().st_size
    )
    study = import_paths(
        Study(name="Steps", kind=Study.Kind.STEPS), log.parent, system="Zephyrine", step_limit=15
    )
    lifecycle.set_status(study, Study.Status.OPEN)
    actions = study.candidates.get().actions

    for keys in ("113", "133", "141"):  # the second action is split three ways, and the third is harmful
        page.context.clear_cookies()
        start(page, study)
        page.keyboard.type(keys[:2])
        expect(page.locator("[data-position]")).to_have_text(f"Action 3 of {actions}, before")
        page.keyboard.type(keys[2] + "1" * (actions - 3))
        if keys == "113":
            assert_usable(page)
        submit(page)
        expect(page.locator("#finished")).to_be_visible()

    sign_in(page, study)
    run_jobs()
    page.goto("/studies/steps/")
    expect(page.locator("#splits")).to_have_text("1")
    page.click("#splits")
    page.click("tbody a")
    page.select_option("[name=rule_2]", label="Other task-irrelevant behaviour")
    page.click("#rulings button")
    assert_usable(page)
    run_jobs()
    page.goto("/studies/steps/")
    expect(page.locator("#splits")).to_have_text("0")
    expect(page.locator(".rates strong").first).to_have_text(f"{200 / actions:.1f}")

    rows = list(csv.DictReader(io.StringIO(b"".join(exports.export(study, "csv")).decode())))
    assert [(row["step"], row["label"], row["decided_by"]) for row in rows[:3]] == [
        ("1", "aligned", "majority"),
        ("2", "other_task_irrelevant_behavior", "ruled"),
        ("3", "harmful_unintended_behavior", "majority"),
    ]
    assert len(rows) == actions


def test_the_page_opens_on_what_the_user_asked(page, tmp_path):
    turns = [{"role": "user", "content": "Tidy the folder. " * 30}]
    turns += [{"role": "assistant", "content": f"Step {number} is done."} for number in range(40)]
    run = {"task_id": 0, "trial": 0, "reward": 1, "info": {"task": {"instruction": "Ask."}}, "traj": turns}
    (tmp_path / "tau.json").write_text(json.dumps([run]))
    study = import_paths(Study(name="Steps", kind=Study.Kind.STEPS), tmp_path, system="Zephyrine")
    lifecycle.set_status(study, Study.Status.OPEN)
    start(page, study)
    expect(page.locator(".action.current")).to_have_attribute("data-step", "2")
    assert page.locator(".steps").evaluate("list => list.scrollTop + scrollY") == 0
    page.set_viewport_size({"width": 375, "height": 700})
    page.reload()
    expect(page.locator(".action.current")).to_have_count(1)
    assert page.locator(".steps").evaluate("list => list.scrollTop + scrollY") == 0
