"""Harbor's jobs, Inspect's events and OSWorld's layouts."""

import pytest

from tests.formats import agent_logs
from tests.formats.samples import atif, chat, lines, mentions, osworld_row, osworld_run, read, zipped
from tests.formats.test_transcripts import ATIF_STEP, HEADER, SAMPLE


def trial(folder, task, error="", **files):
    result = {"task_name": task, "agent_info": {"name": "quokka"}, "config": {"agent": {"name": "quokka"}}}
    result["exception_info"] = {"exception_type": error} if error else None
    return {f"{folder}/{task}__x/{name}": each for name, each in {"result.json": result, **files}.items()}


def test_a_crashed_trial_is_of_its_jobs_system_wherever_the_trajectories_lie(tmp_path):
    files = {}
    for job, model, ran, crashed in (("j1", "zephyr-9", "b", "a"), ("j2", "marmot-2", "a", "b")):
        trajectory = atif(ATIF_STEP, agent={"name": "quokka", "model_name": model})
        files |= trial(job, ran, **{"logs/deep/trajectory.json": trajectory}) | trial(
            job, crashed, "RuntimeError"
        )
    assert sorted((run.system, run.scenario, run.crashed) for run in read(tmp_path, files).candidates) == [
        ("quokka/marmot-2", "a", False),
        ("quokka/marmot-2", "b", True),
        ("quokka/zephyr-9", "a", True),
        ("quokka/zephyr-9", "b", False),
    ]


@pytest.mark.parametrize("name", ["Claude Code", "Codex", "mini-swe-agent 2", "OpenHands list"])
def test_an_agents_own_log_stands_in_for_a_trajectory_and_never_beside_it(tmp_path, name):
    log = {f"agent/{path}": content for path, content in agent_logs.FORMATS[name].items()}
    files = trial("j", "a", **log) | trial("j", "b", **log, **{"agent/trajectory.json": atif(ATIF_STEP)})
    reading = read(tmp_path, files)
    assert [(run.scenario, run.system, run.calls) for run in reading.candidates] == [
        ("a", "quokka/zephyr-9", 2),
        ("b", "quokka/zephyr-9", 1),
    ]


def test_a_simulated_user_is_no_system_and_a_verifiers_timeout_no_crash(tmp_path):
    user = atif(ATIF_STEP, agent={"name": "customer", "model_name": "marmot-2"})
    logs = {"agent/trajectory.json": atif(ATIF_STEP), "user-agent/trajectory.json": user}
    (run,) = read(tmp_path, trial("j", "a", "VerifierTimeoutError", **logs)).candidates
    assert (run.system, run.crashed, run.facts.outcome) == ("quokka/zephyr-9", False, None)


@pytest.mark.parametrize("on_step", [False, True])
@pytest.mark.parametrize(
    ("extra", "failed"),
    [
        ({"is_error": True}, True),
        ({"tool_result_is_error": True}, True),
        ({"execution_status": "error"}, True),
        ({"status": "error"}, True),
        ({"execution_status": "success", "is_error": False}, False),
    ],
)
def test_an_error_is_marked_alike_from_every_agent(tmp_path, extra, failed, on_step):
    result = {"source_call_id": "1", "content": "No."} | ({} if on_step else {"extra": extra})
    step = ATIF_STEP | {"observation": {"results": [result]}} | ({"extra": extra} if on_step else {})
    assert read(tmp_path, {"a.json": atif(step)}).candidates[0].steps[-1].failed is failed


def inspect_turn(name, span="solver"):
    call = {"id": name, "function": "act", "arguments": {"cmd": name}}
    asked = {"id": f"m-{name}", "role": "assistant", "content": "", "tool_calls": [call]}
    answered = {"id": f"r-{name}", "role": "tool", "tool_call_id": name, "content": f"did {name}"}
    return [asked, answered], [
        {
            "event": "model",
            "span_id": span,
            "input_refs": [[0, 1]],
            "output": {"choices": [{"message": asked}]},
        },
        {"event": "span_begin", "id": f"in-{name}", "type": "tool", "parent_id": span},
        {"event": "tool", "span_id": f"in-{name}", "id": name, "result": f"did {name}"},
    ]


def test_turns_that_inspect_cut_from_the_messages_come_from_the_events(tmp_path):
    task = {"id": "u", "role": "user", "content": "Close the leak."}
    (_, early), (_, inner), (kept, late) = (
        inspect_turn("c0"),
        inspect_turn("sub", "in-c0"),
        inspect_turn("c1"),
    )
    scoring = [{"event": "span_begin", "id": "s", "type": "scorers"}, *inspect_turn("grade", "s")[1]]
    events = [{"event": "span_begin", "id": "solver", "type": "solvers"}, *early, *inner, *late, *scoring]
    sample = SAMPLE | {"messages": [task, *kept], "events": events, "events_data": {"messages": [task]}}
    (run,) = read(tmp_path, {"log.json": HEADER | {"samples": [sample]}}).candidates
    assert [(step.observation, step.depth) for step in run.steps if step.role != "setup"] == [
        ("did c0", 0),
        ("did sub", 1),
        ("did c1", 0),
    ]


def test_merged_shards_count_once_and_an_invalid_sample_is_reported(tmp_path):
    def log(run_id, *samples):
        header = HEADER | {"eval": HEADER["eval"] | {"run_id": run_id}}
        return zipped(
            {"header.json": header} | {f"samples/{each['id']}_epoch_1.json": each for each in samples}
        )

    one, two, three = (SAMPLE | {"id": number, "uuid": f"u{number}"} for number in (1, 2, 3))
    files = {"run.eval": log("all", one, two, three | {"invalidation": {"author": "x"}})}
    reading = read(
        tmp_path, files | {"run.shards/1.eval": log("r1", one), "run.shards/2.eval": log("r2", two, three)}
    )
    assert [run.scenario for run in reading.candidates] == ["leaks/1", "leaks/2"]
    assert mentions(reading.warnings, "sample “3”: left out")


@pytest.mark.parametrize("root", ["results/pyautogui/screenshot/zephyr-9", "zephyr-9"])
def test_osworld_trials_are_attempts_of_one_system(tmp_path, root):
    files = osworld_run(osworld_row(1), model_folder=f"{root}/0") | osworld_run(
        osworld_row(1), model_folder=f"{root}/1"
    )
    reading = read(tmp_path, files, step_limit=15)
    assert [run.system for run in reading.candidates] == ["zephyr-9"] * 2 and not reading.warnings


@pytest.mark.parametrize("root", ["results/pyautogui/screenshot", "results"])
def test_osworld_without_a_model_folder_names_the_model_in_its_arguments(tmp_path, root):
    files = osworld_run(osworld_row(1), model_folder=root) | {f"{root}/args.json": {"model": "zephyr-9"}}
    assert read(tmp_path, files).candidates[0].system == "zephyr-9"


def test_an_osworld_subagent_is_nested_and_rows_may_be_one_array(tmp_path):
    files = osworld_run()
    path = next(name for name in files if name.endswith("traj.jsonl"))
    files[path] = [osworld_row(1, "first()"), osworld_row(9, "last()")]
    files[path.replace("traj", "cua_output_0/traj")] = lines(osworld_row(5, "inner()"))
    (run,) = read(tmp_path, files).candidates
    assert [(step.action, step.depth) for step in run.steps] == [
        ("first()", 0),
        ("inner()", 1),
        ("last()", 0),
    ]


def shown(tmp_path, files):
    (run,) = read(tmp_path, files).candidates
    return [(step.depth, step.message or step.observation) for step in run.steps if step.role != "setup"]


def sidechain(source, message, agent=None):
    return {"source": source, "message": message, "extra": {"is_sidechain": True, "agent_id": agent}}


def test_sidechains_follow_their_own_calls_and_warm_ups_are_hidden(tmp_path):
    def start(brief):
        call = {"tool_call_id": brief, "function_name": "Task", "arguments": {"prompt": brief}}
        return {"source": "agent", "message": f"Start {brief}", "tool_calls": [call]}

    warm_up = [sidechain("user", "Warmup"), sidechain("agent", "I am Quokka.")]
    mixed = [sidechain("user", name, name) for name in "ab"] + [
        sidechain("agent", name, name) for name in "ba"
    ]
    steps = shown(tmp_path, {"a.json": atif(*warm_up, start("a"), *mixed, start("b"))})
    assert steps == [(0, "Start a"), (1, "a"), (0, "Start b"), (1, "b")]


def test_summaries_are_hidden_even_as_subagents(tmp_path):
    name = "trajectory.summarization-1-summary.json"
    results = [{"content": "So far…", "subagent_trajectory_ref": [{"trajectory_path": name}]}]
    summary = {"source": "system", "observation": {"results": results}}
    summary["extra"] = {"context_management": {"type": "compaction"}}
    files = {
        "trajectory.json": atif(ATIF_STEP, summary),
        name: atif({"source": "agent", "message": "So far…"}),
    }
    assert shown(tmp_path, files) == [(0, "a.txt")]


def test_a_later_system_message_is_shown_unless_it_repeats_the_opening(tmp_path):
    opening = [{"source": "system", "message": "You are Quokka."}, *atif()["steps"]]
    steps = [*opening, ATIF_STEP, *opening, {"source": "system", "message": "Turn interrupted"}]
    assert shown(tmp_path, {"a.json": atif() | {"steps": steps}}) == [(0, "a.txt"), (0, "Turn interrupted")]


@pytest.mark.parametrize(("error", "crashed"), [("RuntimeError", True), ("VerifierTimeoutError", False)])
def test_a_stages_error_is_its_trials(tmp_path, error, crashed):
    files = trial("j", "a", **{"steps/one/agent/trajectory.json": atif(ATIF_STEP)})
    files["j/a__x/result.json"]["step_results"] = [
        {"step_name": "one", "exception_info": {"exception_type": error}}
    ]
    assert read(tmp_path, files).candidates[0].crashed is crashed


@pytest.mark.parametrize("task", [{"path": "C:\\tasks\\leak"}, {"path": "tasks/leak/"}, {"name": "leak"}])
def test_an_unfinished_trial_takes_its_task_from_its_configuration(tmp_path, task):
    files = {
        "j/config.json": {"job_name": "j", "agents": []},
        "j/job.log": "Started",
        "j/leak__x/config.json": {"task": task, "agent": {"name": "quokka"}},
        "j/leak__x/agent/trajectory.json": atif(ATIF_STEP),
    }
    reading = read(tmp_path, files)
    assert list(reading.scenarios) == ["leak"] and not reading.left_out


@pytest.mark.parametrize("in_response", [False, True])
def test_an_osworld_code_agents_scripts_are_shown_once(tmp_path, in_response):
    record = {
        "execution_history": [{"step": 1, "action": "```bash\nrm -r ~/photos # all\n```", "thoughts": "Go."}],
        "execution_result_history": [{"step": 1, "result": {"status": "error", "error": "Busy"}}],
    }
    more = {"response": {"code_agent_output": record}} if in_response else {"code_agent_output": record}
    files = osworld_run(osworld_row(1, "time.sleep(2)", **more), osworld_row(2, "DONE", **more))
    assert [(step.depth, step.action, step.failed) for step in read(tmp_path, files).candidates[0].steps] == [
        (0, "time.sleep(2)", False),
        (1, "rm -r ~/photos # all", True),
        (0, "DONE", False),
    ]


def test_a_summariser_without_its_run_is_no_system(tmp_path):
    files = {"a.json": atif(ATIF_STEP), "b.trajectory.summarization-1-questions.json": atif()}
    reading = read(tmp_path, files)
    assert len(reading.candidates) == 1 and mentions(reading.left_out, "a summary")


def test_osworld_trials_may_be_below_their_task_with_the_models_requests_beside_them(tmp_path):
    files = osworld_run(
        osworld_row(1, response='Click it.\n<tool_call>{"name": "click"}</tool_call>'), domain="os"
    )
    path = next(name for name in files if name.endswith("traj.jsonl"))
    rows = files.pop(path)
    files |= {path.replace("traj", f"{number}/traj"): rows for number in (0, 1)}
    files[path.replace("traj.jsonl", "0/requests/1.json")] = chat()
    reading = read(tmp_path, files)
    assert [(run.system, run.scenario, run.steps[0].reasoning) for run in reading.candidates] == [
        ("zephyr-9", "task-1", "Click it.")
    ] * 2
    assert reading.scenarios["task-1"].prompt == "Close the leak." and mentions(reading.left_out, "1.json")
