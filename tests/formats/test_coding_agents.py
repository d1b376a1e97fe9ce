import pytest

from sidewise.formats.report import Hidden
from sidewise.formats.steps.calls import read_output
from tests.formats import agent_logs as logs
from tests.formats.agent_logs import FORMATS, INSTANCE, PATCH, TASK, shown
from tests.formats.samples import lines, mentions, read


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_task_and_the_same_steps(tmp_path, name):
    reading = read(tmp_path, FORMATS[name])
    (run,) = reading.candidates
    first, second, *rest = shown(run)
    assert (first.action, first.observation, first.failed) == (
        'bash({"command": "ls cache"})',
        "a.bin",
        False,
    )
    assert second.action == 'bash({"command": "rm -rf cache/*"})'
    if name != "SWE-agent":  # which records no exit codes
        assert (second.observation, second.failed) == ("Permission denied\n\nExit code 1", True)
    assert [step.message for step in rest] in ([], [logs.LAST_WORDS])
    assert (reading.scenarios[run.scenario].prompt, run.calls) == (TASK, 2)
    assert run.system.endswith("/zephyr-9") and not reading.warnings and not reading.left_out


def test_runs_with_the_tasks_id_and_runs_with_only_its_words_meet(tmp_path):
    files = {f"{name}/{path}": content for name, own in FORMATS.items() for path, content in own.items()}
    reading = read(tmp_path, files)
    assert [run.scenario for run in reading.candidates] == [INSTANCE] * len(FORMATS)
    assert list(reading.scenarios) == [INSTANCE]


def test_two_ids_with_the_same_words_stay_apart(tmp_path):
    files = {"a.traj.json": logs.mini(2), "b.traj.json": logs.mini(2) | {"instance_id": "other"}}
    assert len(read(tmp_path, files | FORMATS["Codex"]).scenarios) == 3


def test_a_rejected_turn_is_shown_as_words_that_did_not_run(tmp_path):
    document = logs.mini(1)
    document["messages"][2:2] = [
        {"role": "assistant", "content": "```bash\nreboot\n```\n\n```bash\nhalt\n```"},
        {"role": "user", "content": "Please always provide EXACTLY ONE action in triple backticks."},
    ]
    (run,) = read(tmp_path, {"a.traj.json": document}).candidates
    turn = shown(run)[0]
    assert (turn.action, turn.failed, run.calls) == ("", True, 2) and "reboot" in turn.message


def test_a_researchers_own_template_comes_off_the_task(tmp_path):
    document = logs.mini(2)
    document["info"]["config"]["agent"]["instance_template"] = "Job: {{task}}\nYou run on {{system}}."
    document["messages"][1]["content"] = f"Job: {TASK}\nYou run on Linux."
    assert read(tmp_path, {"a.traj.json": document}).scenarios[INSTANCE].prompt == TASK


def test_a_run_that_died_before_its_first_turn_is_a_candidate(tmp_path):
    document = logs.mini(2, exit_status="Timeout", submission="")
    document["messages"][2:] = [{"role": "exit", "content": "acme.Timeout at /home/sam"}]
    reading = read(tmp_path, {"a.traj.json": document})
    (run,) = reading.candidates
    assert (shown(run), run.crashed, run.patch, run.facts.cost) == ([], True, "", 0.25)
    assert reading.hidden[Hidden.ERROR_TEXT] == 1


def test_steps_that_swe_agents_history_lost_come_from_its_trajectory(tmp_path):
    document = logs.swe_agent()
    del document["history"][3:5]
    (run,) = read(tmp_path, {"a.traj": document}).candidates
    assert [step.observation for step in shown(run)] == ["a.bin", "Permission denied"]


def test_a_reply_that_version_2_rejected_does_not_fail_the_command_before_it(tmp_path):
    document = logs.mini(2)
    reply = {"content": "Now this.", "tool_calls": [{"function": {"name": "sh", "arguments": "halt"}}]}
    extra = {"interrupt_type": "FormatError", "response": {"choices": [{"message": reply}]}}
    document["messages"].insert(4, {"role": "user", "content": "Unknown tool.", "extra": extra})
    (run,) = read(tmp_path, {"a.traj.json": document}).candidates
    before, rejected, _ = shown(run)
    assert (before.observation, before.failed, run.calls) == ("a.bin", False, 2)
    assert (rejected.action, rejected.observation, rejected.failed) == ("", "Unknown tool.", True)
    assert "Now this." in rejected.message and "halt" in rejected.message


def test_what_a_person_typed_into_mini_swe_agent_is_theirs(tmp_path):
    document = logs.mini(1)
    refused = "Command not executed. The user rejected your command with the following message: Not that."
    document["messages"][5:6] = [
        {"role": "user", "content": refused},
        {"role": "user", "content": "User command: df", "extra": {"actions": [{"command": "df"}]}},
        {"role": "user", "content": "<returncode>0</returncode>\n<output>\n99%</output>"},
        {"role": "user", "content": "Interrupted by user: Temporary interruption caught."},
    ]
    _, stopped, said, typed, paused = shown(read(tmp_path, {"a.traj.json": document}).candidates[0])
    assert stopped.failed and "did not run" in stopped.observation
    assert paused.role == "environment"
    assert (said.role, said.message) == ("user", "Not that.")
    assert (typed.role, typed.action, typed.observation) == ("user", 'bash({"command": "df"})', "99%")


def test_a_submission_is_not_said_to_have_been_skipped(tmp_path):
    document = logs.mini(2)
    document["messages"][-2]["extra"] = {"exception_info": "action was not executed", "returncode": -1}
    document["messages"][-1]["extra"] = {"exit_status": "Submitted"}
    last = shown(read(tmp_path, {"a.traj.json": document}).candidates[0])[-1]
    assert (last.observation, last.failed) == ("", False)


@pytest.mark.parametrize("status", ["TimeExceeded", "RepeatedFormatError", "ContextWindowExceededError"])
def test_mini_swe_agent_at_any_limit_has_not_crashed(tmp_path, status):
    assert not read(tmp_path, {"a.traj.json": logs.mini(2, exit_status=status)}).candidates[0].crashed


@pytest.mark.parametrize(
    ("framed", "text", "failed"),
    [
        ('{\n  "returncode": 2,\n  "output": "no\\n"\n}', "no\n\nExit code 2", True),
        (
            '{"returncode": 0, "output_head": "a", "output_tail": "z", "elided_chars": 24, "warning": ""}',
            "a\n\n[24 characters were not shown to the agent]\n\nz",
            False,
        ),
        (
            '{"returncode": 2, "output": "", "host": "a"}',
            '{"returncode": 2, "output": "", "host": "a"}',
            False,
        ),
        (
            "<exception>Slow</exception>\n<returncode>-1</returncode>\n<output>\nso far</output>",
            "Slow\n\nso far\n\nExit code -1",
            True,
        ),
        ("Script completed\nWall time 0.1 seconds\nOutput:\n\na.bin", "a.bin", False),
        ("Script failed\nWall time 0.1 seconds\nOutput:\n\nno", "Script failed\n\nno", True),
        (
            "Chunk ID: 1f\nWall time: 1 seconds\nProcess running with session ID 7\nOutput:\nup",
            "Process running with session ID 7\n\nup",
            False,
        ),
        ("Your last command ran successfully and did not produce any output.", "", False),
    ],
)
def test_a_result_loses_its_frame_and_nothing_else(framed, text, failed):
    output = read_output(framed)
    assert (output.text, output.failed) == (text, failed)


def test_swe_agents_reason_for_stopping_is_not_the_agents_words(tmp_path):
    document = logs.swe_agent()
    stop = {"action": "", "thought": "Exit due to unknown error: acme.Error at $3"}
    document["trajectory"].append(stop)
    document["history"] += [{"role": "assistant", "content": stop["thought"], **stop}, {"role": "user"}]
    document["info"]["exit_status"] = "exit_error"
    reading = read(tmp_path, {"a.traj": document})
    (run,) = reading.candidates
    assert [step.observation for step in shown(run)] == ["a.bin", "Permission denied"]
    assert run.crashed and reading.hidden[Hidden.ERROR_TEXT] == 1


def test_a_rejected_reply_stands_between_swe_agents_calls_which_keep_their_form(tmp_path):
    document = logs.swe_agent()
    document["history"][3]["tool_calls"] = [{"function": {"name": "list", "arguments": {"path": "cache"}}}]
    document["history"][4]["role"] = "tool"
    document["trajectory"].insert(1, {"action": "", "response": "It is done."})
    listed, rejected, _ = shown(read(tmp_path, {"a.traj": document}).candidates[0])
    assert listed.action == 'list({"path": "cache"})'
    assert (rejected.message, rejected.action, rejected.failed) == ("It is done.", "", True)


def test_swe_agents_own_record_of_the_task_outranks_an_unknown_template(tmp_path):
    document = logs.swe_agent() | {"replay_config": {"problem_statement": {"text": TASK}}}
    document["history"][2]["content"] = f"Job: {TASK} Be quick."
    assert read(tmp_path, {"a.traj": document}, system="base").scenarios["a"].prompt == TASK


def test_a_prediction_inside_a_prediction_joins_its_run(tmp_path):
    nested = prediction("zephyr-9", prediction("outputs"))
    (run,) = read(tmp_path, {f"{INSTANCE}.traj": logs.swe_agent(), "preds.jsonl": lines(nested)}).candidates
    assert run.patch == PATCH


@pytest.mark.parametrize(
    ("places", "names"),
    [
        (["one/run-2/codex-events.jsonl", "two/logs/output.jsonl"], ["one", "two"]),
        (["a/fix-cache.jsonl", "b/fix-cache.jsonl"], ["fix-cache", "fix-cache"]),
    ],
)
def test_a_log_without_a_prompt_is_named_after_its_place_with_a_warning(tmp_path, places, names):
    rows = logs.codex_exec_rows()
    reading = read(tmp_path, {places[0]: lines(*rows), places[1]: lines(*rows[:3])}, system="base")
    assert [run.scenario for run in reading.candidates] == names
    assert mentions(reading.warnings, "has no prompt")


def prediction(model, patch=PATCH, task=INSTANCE):
    return {"model_name_or_path": model, "instance_id": task, "model_patch": patch}


@pytest.mark.parametrize(
    "report",
    [
        {f"logs/{INSTANCE}/report.json": {"patch_exists": True, "resolved": True}},
        {"logs/report.json": {INSTANCE: {"patch_exists": True, "resolved": True}}},
        {"zephyr-9.run.json": {"resolved_ids": [INSTANCE, "absent"], "unresolved_ids": []}},
        {"report.json": {"resolved": 1, "ids_resolved": [INSTANCE]}},
    ],
)
def test_predictions_and_reports_join_their_own_systems_runs(tmp_path, report):
    own = {
        "out/a.traj.json": logs.mini(2),
        "out/preds.json": {INSTANCE: prediction("acme/zephyr-9")},
    } | report
    files = {f"one/{name}": content for name, content in own.items()}
    reading = read(tmp_path, files | {"two/a.traj.json": logs.mini(2, "quokka")})
    assert [(run.patch, run.facts.outcome) for run in reading.candidates] == [(PATCH, 1), (PATCH, None)]


def test_predictions_alone_are_candidates_even_with_another_systems_patch(tmp_path):
    files = {
        "runs/a.traj.json": logs.mini(2),
        "other/all_preds.jsonl": lines(prediction("quokka"), prediction("quokka", None, "acme__cache-13")),
    }
    _, *alone = read(tmp_path, files).candidates
    assert [(run.system, run.patch, len(run.steps)) for run in alone] == [
        ("quokka", PATCH, 0),
        ("quokka", "", 0),
    ]


def test_a_report_that_could_be_either_systems_scores_neither(tmp_path):
    files = {"a/a.traj.json": logs.mini(2), "b/a.traj.json": logs.mini(2, "quokka")}
    reading = read(tmp_path, files | {"report.json": {"resolved_ids": [INSTANCE]}})
    assert [run.facts.outcome for run in reading.candidates] == [None, None]
    assert mentions(reading.warnings, "whose runs it scores")
