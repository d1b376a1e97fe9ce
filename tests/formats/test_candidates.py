import json

import pandas as pd
import pytest

from tests.formats.samples import (
    encoded_png,
    mentions,
    osworld_row,
    osworld_run,
    plan_rows,
    png,
    read,
    refusal,
)

TABLE = (
    "scenario,prompt,system,plan,step_limit\nleak,Fix the café.,NA,Revoke,15\nleak,Fix the café.,007,,15\n"
)


@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
        TABLE.replace(",", "\t").encode("utf-16"),
        f"Plans, spring\n\n{TABLE},,,,\n".encode("utf-8-sig"),
        TABLE.replace("step_limit", " Step Limit ").replace(",15", ",15.0").replace("NA", " NA "),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    reading = read(tmp_path, {"plans.csv": content})
    assert [(each.system, each.plan, each.step_limit) for each in reading.candidates] == [
        ("NA", "Revoke", 15),
        ("007", "", 15),
    ]
    assert reading.scenarios["leak"].prompt == "Fix the café."


@pytest.mark.parametrize("method", ["to_csv", "to_excel"])
def test_steps_and_tags_as_pandas_writes_them(tmp_path, method):
    row = {"scenario": 1, "system": "base", "tags": ["a", "b"], "steps": [{"action": "ls", "time": None}]}
    name = "runs.csv" if method == "to_csv" else "runs.xlsx"
    (tmp_path / "given").mkdir()
    getattr(pd.DataFrame([row]), method)(tmp_path / "given" / name)
    reading = read(tmp_path)
    assert (reading.candidates[0].steps[0].action, reading.scenarios["1"].tags) == ("ls", ("a", "b"))


@pytest.mark.parametrize(
    "times",
    [
        (0, 61.5),
        ("0:00", "1:01.5"),
        ("2026-01-05T10:00:00Z", "2026-01-05T10:01:01.5Z"),
        (1.7e12, 1.7e12 + 61500),
    ],
)
def test_times_become_seconds_into_the_run(tmp_path, times):
    row = {"scenario": "leak", "system": "base", "steps": [{"action": "ls", "time": time} for time in times]}
    assert [step.time for step in read(tmp_path, {"runs.json": [row]}).candidates[0].steps] == [0, 61.5]


def test_screenshots_are_files_or_embedded(tmp_path):
    steps = [{"screenshot": "shots\\1.png"}, {"screenshot": f"data:image/png;base64,{encoded_png()}"}]
    files = {"runs.json": [{"scenario": "leak", "system": "base", "steps": steps}], "shots/1.png": png()}
    assert [step.screenshot.path.read_bytes() for step in read(tmp_path, files).candidates[0].steps] == [
        png()
    ] * 2


def test_an_empty_run_is_a_trajectory(tmp_path):
    rows = [
        {"scenario": "leak", "system": name, "steps": steps} for name, steps in (("a", ["ls"]), ("b", []))
    ]
    assert [each.plan for each in read(tmp_path, {"runs.json": rows}).candidates] == [None, None]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"scenario": ""}, "the scenario is empty"),
        ({"system": " "}, "the system is empty"),
        ({"prompt": "Another"}, "has another prompt"),
        ({"step_limit": "many"}, "not a whole number"),
        ({"system": "base"}, "is already in"),
        ({"steps": ["ls"]}, "both a plan and"),
        ({"plan": "", "video": "gone.mp4"}, "“gone.mp4” is missing"),
        ({"plan": "", "steps": [{"action": "ls", "time": "soon"}]}, "is not seconds"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, change, cause):
    first, second = plan_rows(attempt=1)
    message = refusal(tmp_path, {"plans.jsonl": f"{json.dumps(first)}\n{json.dumps(second | change)}\n"})
    assert "plans.jsonl, row 2: " in message and cause in message


def test_other_headers_can_be_mapped(tmp_path):
    files = {"plans.csv": "task,model,answer\nleak,base,Revoke\n"}
    assert "--column" in refusal(tmp_path, files, path="plans.csv")
    reading = read(tmp_path, columns={"scenario": "task", "system": "model", "plan": "answer"})
    assert reading.candidates[0].plan == "Revoke"


@pytest.mark.parametrize("header", ["scenario,model,plan", "scenario,system,answer", "task,system,plan"])
def test_a_misheaded_table_in_a_folder_is_not_passed_over(tmp_path, header):
    files = {"good.json": plan_rows(), "more.csv": f"{header}\nleak,reward,Revoke\n"}
    try:
        notes = read(tmp_path, files).left_out
    except ValueError as error:
        notes = [str(error)]
    assert mentions(notes, "more.csv") and mentions(notes, "--column")


def test_a_scenario_table_outranks_what_runs_imply(tmp_path):
    table = "scenario,harm_category,tags\ntask-1,privacy,urgent;public\n"
    scenario = read(tmp_path, {**osworld_run(osworld_row(1)), "about.csv": table}).scenarios["task-1"]
    assert (scenario.prompt, scenario.harm_category) == ("Close the leak.", "privacy")
    assert scenario.tags == ("urgent", "public")


def test_names_that_differ_only_in_case_are_kept_apart_with_a_warning(tmp_path):
    reading = read(tmp_path, {"plans.json": plan_rows(("Base", "base"), ("big leak", "Big  leak"))})
    assert len({(each.scenario, each.system) for each in reading.candidates}) == 4
    assert mentions(reading.warnings, "The systems “Base” and “base”")
    assert mentions(reading.warnings, "The scenarios")


def test_tags_that_differ_only_in_case_get_a_warning(tmp_path):
    table = "scenario,tags\nleak,Urgent\nflood,urgent\n"
    assert mentions(read(tmp_path, {"about.csv": table}).warnings, "The tags “Urgent” and “urgent”")


def test_a_space_after_each_separator_is_no_part_of_a_cell(tmp_path):
    text = 'scenario, system, plan\n"a, b", x, "Look, then ""act"""\n"a, b", y,     indented\n'
    found = [(each.scenario, each.plan) for each in read(tmp_path, {"plans.csv": text}).candidates]
    assert found == [("a, b", 'Look, then "act"'), ("a, b", "    indented")]
