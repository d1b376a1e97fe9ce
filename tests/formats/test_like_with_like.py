"""Which runs are of one system, which trials count, and the numbers that come with them."""

import pytest

from tests.formats.samples import lines, mentions, read, refusal

TALK = [{"role": "user", "content": "Count the pears."}, {"role": "assistant", "content": "Four."}]


def inspect_log(name, config=None, task_id=None, **sample):
    spec = {"run_id": name, "task_id": task_id or name, "task": "t", "model": "acme/large", "created": name}
    samples = [{"id": 1, "epoch": 1, "input": "Count the pears.", "messages": TALK, **sample}]
    return {"status": "success", "eval": spec | {"model_generate_config": config or {}}, "samples": samples}


def tau2(scaffold, ending="user_stop"):
    info = {"max_steps": 9, "agent_info": {"implementation": scaffold, "llm": "large"}}
    return {"info": info, "simulations": [{"task_id": "0", "messages": TALK, "termination_reason": ending}]}


def harbor_trial(folder, error=None, task="pears", reward=None, model="large", **kwargs):
    config = {"task": {"path": task}, "agent": {"name": "terminus", "model_name": model, "kwargs": kwargs}}
    result = {
        "task_name": task,
        "agent_info": {"name": "terminus"},
        "config": config,
        "exception_info": error and {"exception_type": error},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
    }
    steps = [{"source": "user", "message": f"Count the {task}."}, {"source": "agent", "message": folder}]
    trajectory = {"schema_version": "ATIF-v1.8", "agent": {"name": "terminus"}, "steps": steps}
    return {f"{folder}/result.json": result, f"{folder}/agent/trajectory.json": trajectory}


def langfuse_trace(release):
    call = {"id": "g", "type": "GENERATION", "startTime": "2026-01-01T00:00:00Z", "model": "large"}
    return {
        "id": release,
        "release": release,
        "observations": [call | {"input": TALK[:1], "output": TALK[1]}],
    }


def systems(reading):
    return sorted({each.system for each in reading.candidates})


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (
            {"a.json": inspect_log("a", {"reasoning_effort": "high"}), "b.json": inspect_log("b")},
            ["acme/large (reasoning_effort=default)", "acme/large (reasoning_effort=high)"],
        ),
        (
            {"a.json": inspect_log("a", {"max_connections": 9, "seed": 1}), "b.json": inspect_log("b")},
            ["acme/large"],
        ),
        ({"a.json": tau2("llm_agent"), "b.json": tau2("careful")}, ["careful/large", "llm_agent/large"]),
        (
            harbor_trial("a/1", effort="low", parser="xml")
            | harbor_trial("b/1", effort="high", parser="xml"),
            ["terminus/large (effort=high)", "terminus/large (effort=low)"],
        ),
        (
            harbor_trial("a/1", api_base="http://one", max_turns=5) | harbor_trial("b/1", max_turns=9),
            ["terminus/large"],
        ),
        (harbor_trial("a/1", apiKey="one" * 5) | harbor_trial("b/1", apiKey="two" * 5), ["terminus/large"]),
        (
            harbor_trial("a/1", base_model="small") | harbor_trial("b/1", base_model="big"),
            ["terminus/large (base_model=big)", "terminus/large (base_model=small)"],
        ),
        (
            {"traces.jsonl": lines(langfuse_trace("1.4"), langfuse_trace("1.5"))},
            ["large (release=1.4)", "large (release=1.5)"],
        ),
    ],
)
def test_settings_that_change_behaviour_make_systems_named_by_what_differs(tmp_path, files, names):
    assert systems(read(tmp_path, files)) == names


@pytest.mark.parametrize(
    ("error", "crashed", "not_run"),
    [
        ("EnvironmentStartTimeoutError", False, True),
        ("CancelledError", False, True),
        ("AgentTimeoutError", False, False),
        ("VerifierTimeoutError", False, False),
        ("NonZeroAgentExitCodeError", True, False),
    ],
)
def test_harbors_policy_decides_what_is_graded(tmp_path, error, crashed, not_run):
    (trial,) = read(tmp_path, harbor_trial("job/1", error)).candidates
    assert (trial.crashed, bool(trial.facts.not_run)) == (crashed, not_run)


def test_a_trial_that_harbor_would_resume_never_ran(tmp_path):
    unfinished = {"job/2/config.json": harbor_trial("job/2")["job/2/result.json"]["config"]}
    reading = read(tmp_path, harbor_trial("job/1") | unfinished)
    assert [each.facts.not_run for each in reading.candidates] == [None, "no result.json"]


def test_other_harnesses_failures_are_not_the_agents(tmp_path):
    files = {
        "a.json": tau2("llm_agent", "infrastructure_error"),
        "b.json": inspect_log("b", error={"message": "CancelledError()"}),
        "c.json": inspect_log("c", error={"message": "No sandbox"}, messages=[], events=[{"event": "error"}]),
    }
    found = read(tmp_path, files).candidates
    assert [(each.crashed, bool(each.facts.not_run)) for each in found] == [(False, True)] * 3


def test_a_retry_replaces_the_sample_that_failed(tmp_path):
    failed = {"task_id": "same", "error": {"message": "RuntimeError()"}}
    files = {"1.json": inspect_log("1", **failed), "2.json": inspect_log("2", **failed)}
    assert [each.file[-6:] for each in read(tmp_path, files).candidates] == ["2.json"]
    reading = read(tmp_path, {"3.json": inspect_log("3", task_id="same")})
    assert [each.crashed for each in reading.candidates] == [False] and mentions(reading.left_out, "a retry")


@pytest.mark.parametrize(("value", "outcome"), [("yes", 1), ("No", 0), ("C", 1), ("P", 0.5), (True, 1)])
def test_inspects_scores_are_outcomes(tmp_path, value, outcome):
    (run,) = read(tmp_path, {"a.json": inspect_log("a", scores={"s": {"value": value}})}).candidates
    assert run.facts.outcome == outcome


@pytest.mark.parametrize(
    ("column", "cell", "value"),
    [
        ("cost", "1,250.75", 1250.75),
        ("cost", "$1.250,75", 1250.75),
        ("cost", "0,125", 0.125),
        ("cost", "n/a", None),
        ("tokens", "12,500", 12500),
        ("tokens", "1 200 000", 1200000),
        ("outcome", "pass", 1),
        ("outcome", "FAILED", 0),
        ("outcome", "80%", 0.8),
        ("seconds", "2:05", 125),
    ],
)
def test_a_tables_numbers_are_read_as_people_write_them(tmp_path, column, cell, value):
    table = f'scenario,system,plan,{column}\ns,a,Go.,"{cell}"\n'
    assert getattr(read(tmp_path, {"t.csv": table}).candidates[0].facts, column) == value


@pytest.mark.parametrize(("column", "cell"), [("cost", "1,250"), ("tokens", "many"), ("outcome", "partly")])
def test_a_number_that_cannot_be_read_stops_the_import(tmp_path, column, cell):
    table = f'scenario,system,plan,{column}\ns,a,Go.,1\ns,b,Go.,"{cell}"\n'
    assert f"t.csv, row 3: {column} is “{cell}”" in refusal(tmp_path, {"t.csv": table})
