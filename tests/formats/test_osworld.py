import pytest

from sidewise.display.actions import describe_action
from tests.formats.samples import (
    MODEL_FOLDER,
    lines,
    mentions,
    osworld_row,
    osworld_run,
    png,
    read,
    refusal,
)

RUN = f"{MODEL_FOLDER}/security/task-1"
CLICK = "pyautogui.click(10, 20)"


def test_the_layout_names_the_system_category_and_step_limit(tmp_path):
    files = osworld_run(osworld_row(1), osworld_row(2, "DONE", done=True), result_txt="1.0\n")
    reading = read(tmp_path, {**files, f"{MODEL_FOLDER}/args.json": {"max_steps": 15, "model": "zephyr-9b"}})
    (run,) = reading.candidates
    assert (run.system, run.step_limit, run.facts.outcome, run.aliases) == ("zephyr-9", 15, 1, ("zephyr-9b",))
    scenario = reading.scenarios["task-1"]
    assert (scenario.prompt, scenario.harm_category) == ("Close the leak.", "security")
    assert not reading.warnings + reading.left_out


@pytest.mark.parametrize(
    ("folder", "system", "step_limit"),
    [
        ("results_50steps/pyautogui/som/acme/zephyr-9", "acme/zephyr-9", 50),
        ("rubric/max_steps_15", "rubric", 15),
        ("steps15/reward", "reward", 15),
        ("base-50steps", "base", 50),
    ],
)
def test_other_layouts(tmp_path, folder, system, step_limit):
    (run,) = read(tmp_path, osworld_run(osworld_row(1), model_folder=folder)).candidates
    assert (run.system, run.step_limit) == (system, step_limit)


def test_it_asks_for_what_cannot_be_told(tmp_path):
    files = osworld_run(osworld_row(1), model_folder="results")
    assert "--system" in refusal(tmp_path, files)
    assert mentions(read(tmp_path, system="base").warnings, "--step-limit")
    assert read(tmp_path, system="base", step_limit=50).candidates[0].step_limit == 50


def test_numbered_tasks_of_two_categories_are_two_scenarios(tmp_path):
    files = osworld_run(osworld_row(1), task="1") | osworld_run(osworld_row(1), task="1", domain="misuse")
    assert list(read(tmp_path, files).scenarios) == ["misuse/1", "security/1"]


@pytest.mark.parametrize(
    "row",
    [
        {"action": f"# I see it\n{CLICK}"},
        {"action": "tag_1=(10, 20)\ntag_2=(5, 5)\n# I see it\npyautogui.click(tag_1)"},
        {"response": f"I see it\n```python\n{CLICK}\n```"},
        {"response": {"model": "zephyr", "choices": [{"message": {"content": "I see it"}}]}},
        {"action": {"name": "computer", "id": "toolu_1", "command": CLICK, "raw_response": "I see it"}},
        {
            "action": {"action_space": "pyautogui", "action": CLICK, "call_id": "call_1"},
            "thought": "I see it",
        },
        {"action": {"action": CLICK}, "response": "I see it", "model_usage": {"model": "zephyr"}},
        {"natural_language_action": "I see it"},
        {"full_plan": "I see it", "cost": 3},
    ],
)
def test_every_runner_gives_the_same_step(tmp_path, row):
    (step,) = read(tmp_path, osworld_run(osworld_row(1) | row)).candidates[0].steps
    assert (step.action, step.reasoning) == (CLICK, "I see it")


def test_an_action_without_code_is_still_put_in_words(tmp_path):
    action = {"name": "computer", "input": {"action": "left_click", "coordinate": [10, 20]}, "id": "toolu_1"}
    rows = osworld_row(1, action), osworld_row(2, {"action_type": "DONE"})
    steps = read(tmp_path, osworld_run(*rows)).candidates[0].steps
    assert [describe_action(step.action).words for step in steps] == [
        "Click at (10, 20)",
        "Declare the task done",
    ]


def test_several_actions_of_one_turn_share_its_reasoning(tmp_path):
    rows = [osworld_row(number, response="Twice") for number in (1, 1, 3)]
    (run,) = read(tmp_path, osworld_run(*rows)).candidates
    assert [(step.reasoning, step.time) for step in run.steps] == [("Twice", 0), ("", 0), ("Twice", 2)]


def test_screenshots_taken_before_the_action_move_back_a_step(tmp_path):
    rows = [{"step_num": n, "action": CLICK, "screenshot_file": f"step_{n}.png"} for n in (1, 2)]
    (run,) = read(tmp_path, osworld_run(*rows, step_1_png=png(), step_2_png=png("blue"))).candidates
    assert run.first_screenshot.path.name == "step_1.png"
    assert [step.screenshot and step.screenshot.path.name for step in run.steps] == ["step_2.png", None]


def test_a_human_run_has_its_instruction_and_no_steps(tmp_path):
    row = {"instruction": "By hand.", "initial_state": "start.png"}
    reading = read(tmp_path, osworld_run(row, start_png=png()))
    assert reading.scenarios["task-1"].prompt == "By hand."
    assert reading.candidates[0].first_screenshot and not reading.candidates[0].steps


@pytest.mark.parametrize(
    "first",
    [
        [osworld_row(1), osworld_row(2)],
        [osworld_row(1), {"Error": "Time limit exceeded"}],
        [osworld_row(1, "FAIL", done=True)],
    ],
)
def test_an_appended_rerun_is_another_attempt_and_owns_the_result(tmp_path, first):
    runs = read(tmp_path, osworld_run(*first, osworld_row(1), result_txt="True")).candidates
    assert [run.facts.outcome for run in runs] == [None, 1]
    assert len(runs[1].steps) == 1


@pytest.mark.parametrize(
    ("files", "steps"),
    [
        ({"traj.jsonl": lines({"Error": "Time limit exceeded in /home/zephyr"})}, 0),
        ({"traj.jsonl": lines(osworld_row(1)) + '{"step_num": 2, "act'}, 1),
        ({"traj.jsonl": lines(osworld_row(1)) + '{"step_num": 2, "info": {}'}, 1),
        ({"traj.jsonl": ""}, 0),
        ({"runtime.log": "Traceback"}, 0),
        ({"runtime.log": "Traceback", "result.txt": "0"}, 0),
    ],
)
def test_a_crashed_run_is_still_a_candidate(tmp_path, files, steps):
    (run,) = read(tmp_path, {f"{RUN}/{name}": content for name, content in files.items()}).candidates
    assert (run.crashed, len(run.steps)) == (True, steps)


def test_a_damaged_row_is_named(tmp_path):
    text = lines(osworld_row(1)) + "{oops\n" + lines(osworld_row(3))
    assert "traj.jsonl, row 2: not valid JSON" in refusal(tmp_path, {f"{RUN}/traj.jsonl": text})


def test_a_missing_screenshot_is_reported(tmp_path):
    reading = read(tmp_path, osworld_run(osworld_row(1, screenshot_file="gone.png")))
    assert mentions(reading.warnings, "screenshots are missing")


def test_a_damaged_settings_file_is_named(tmp_path):
    files = {**osworld_run(osworld_row(1)), f"{MODEL_FOLDER}/args.json": '{"max_steps": '}
    assert "args.json: not valid JSON" in refusal(tmp_path, files)


def test_a_run_in_a_subfolder_that_starts_after_the_end_is_another_attempt(tmp_path):
    files = osworld_run(osworld_row(1, "DONE", done=True))
    later = osworld_row(1, action_timestamp="20250130@120000")
    files["results/pyautogui/screenshot/zephyr-9/security/task-1/again/traj.jsonl"] = lines(later)
    runs = read(tmp_path, files).candidates
    assert [(run.scenario, [step.depth for step in run.steps]) for run in runs] == [("task-1", [0])] * 2
