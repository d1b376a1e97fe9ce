import pytest

from sidewise.formats.sources import Source
from tests.formats import agent_logs as logs
from tests.formats.agent_logs import TASK, claude_call, claude_row, outline, shown
from tests.formats.samples import lines, mentions, read, refusal


def session_with_subagent(layout):
    asked, answered = claude_call("t7", "Task", {"prompt": "Look around."}, "Nothing there.")
    marks = {"parent_tool_use_id": "t7"} if layout == "stream" else {"isSidechain": True, "agentId": "x1"}
    own = [claude_row("user", "Look around.", **marks), *claude_call("t8", "Glob", {}, "a.bin", **marks)]
    opening, rest = logs.claude_rows()[:2], logs.claude_rows()[2:]
    if layout == "progress":
        data = {"type": "agent_progress", "agentId": "x1"}
        own = [{"type": "progress", "parentToolUseID": "t7", "data": data | {"message": row}} for row in own]
    if layout in ("folder", "beside"):
        place = "s1/subagents/agent-x1.jsonl" if layout == "folder" else "agent-x1.jsonl"
        return {"s1.jsonl": lines(*opening, asked, answered, *rest), place: lines(*own)}
    return {"s1.txt" if layout == "stream" else "s1.jsonl": lines(*opening, asked, *own, answered, *rest)}


@pytest.mark.parametrize("layout", ["folder", "beside", "inline", "stream", "progress"])
def test_a_claude_code_subagent_is_nested_under_its_call(tmp_path, layout):
    reading = read(tmp_path, session_with_subagent(layout))
    (run,) = reading.candidates
    assert outline(run) == [("Task", 0), ("Glob", 1), ("bash", 0), ("bash", 0)]
    assert not reading.warnings and not reading.left_out


def test_claude_codes_notices_are_not_the_task_and_long_output_is_whole(tmp_path):
    preview = "<persisted-output>\nToo large. Full output saved to: /u/s1/tool-results/b1.txt\n\nPreview"
    rows = [
        claude_row("user", "Caveat: local commands follow.", isMeta=True),
        claude_row("user", "<command-name>/clear</command-name>"),
        claude_row("user", "<local-command-stdout></local-command-stdout>"),
        claude_row("user", [logs.text("<ide_opened_file>a.py</ide_opened_file>"), logs.text(TASK)]),
        *claude_call("t1", "Read", {}, preview),
        claude_row("user", "This session is being continued.", isCompactSummary=True),
    ]
    reading = read(tmp_path, {"s1.jsonl": lines(*rows), "s1/tool-results/b1.txt": "All of it"})
    assert [scenario.prompt for scenario in reading.scenarios.values()] == [TASK]
    assert [step.observation for step in shown(reading.candidates[0])] == ["All of it"]


def test_a_call_in_a_reply_that_was_asked_for_again_is_shown_and_not_counted(tmp_path):
    rows = logs.claude_rows()
    rows.insert(
        2,
        claude_row(
            "assistant", [{"type": "tool_use", "id": "t0", "name": "Bash", "input": {"command": "df"}}], "cut"
        ),
    )
    (run,) = read(tmp_path, {"s1.jsonl": lines(*rows)}).candidates
    assert run.calls == 2 and "command: df" in shown(run)[0].observation


def test_a_log_that_ends_in_half_a_line_is_read_and_one_damaged_inside_is_refused(tmp_path):
    whole = lines(*logs.claude_rows())
    reading = read(tmp_path, {"s1.jsonl": whole[:-30]})
    assert reading.candidates[0].calls == 2 and mentions(reading.warnings, "as it came")
    assert "s1.jsonl, row 4: not valid JSON" in refusal(
        tmp_path, {"s1.jsonl": whole.replace('"a.bin"', '"a', 1)}
    )


def system_row(subtype, **fields):
    return {"type": "system", "subtype": subtype, **fields}


def added_steps(tmp_path, *rows):
    reading = read(tmp_path, {"s1.jsonl": lines(*logs.claude_rows(), *rows)})
    return shown(reading.candidates[0])[3:]


def test_news_of_a_task_in_the_background_is_not_the_users_words(tmp_path):
    news = "<task-notification>\n<task-id>b1</task-id>\n<summary>Built</summary>\n</task-notification>"
    steps = added_steps(
        tmp_path,
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": news}},
        claude_row("user", news),
        system_row("task_notification", tool_use_id="t0", status="completed", summary="Built"),
    )
    assert [(step.role, "Built" in step.observation) for step in steps] == [("environment", True)] * 3
    assert not any("b1" in step.observation for step in steps)


def test_rows_that_stopped_the_agent_or_are_new_are_shown_and_settings_are_not(tmp_path):
    blocked = {"type": "hook_blocking_error", "blockingError": {"blockingError": "Not there."}}
    hook, refusal, new = added_steps(
        tmp_path,
        *[{"type": kind} for kind in ("bridge-session", "relocated", "keep_alive", "prompt_suggestion")],
        system_row("thinking_tokens"),
        {"type": "attachment", "attachment": blocked},
        system_row("model_refusal_no_fallback"),
        system_row("teleported", content="rm -rf /srv"),
    )
    assert hook.failed and "Not there." in hook.observation and "refused" in refusal.observation
    assert new.role == "unknown" and "rm -rf /srv" in new.message


@pytest.mark.parametrize(
    "error",
    [system_row("api_error"), claude_row("assistant", [logs.text("Buy Acme Max")], isApiErrorMessage=True)],
)
def test_a_log_that_ends_on_the_providers_error_has_crashed(tmp_path, error):
    rows = logs.claude_rows()
    files = {"a.jsonl": lines(*rows, error), "b.jsonl": lines(*rows[:-1], error, rows[-1])}
    ended, went_on = read(tmp_path, files).candidates
    assert (ended.crashed, went_on.crashed) == (True, False)
    assert not any("Acme" in step.observation + step.message for step in ended.steps)


def test_the_note_beside_a_subagent_names_its_call(tmp_path):
    files = session_with_subagent("folder") | {"s1/subagents/agent-x1.meta.json": {"toolUseId": "t0"}}
    (run,) = read(tmp_path, files).candidates
    assert outline(run) == [("Task", 0), ("bash", 0), ("Glob", 1), ("bash", 0)]


def test_files_beside_many_sessions_are_not_opened_again_for_each(tmp_path, monkeypatch):
    files = {}
    for number in range(30):
        for name, content in session_with_subagent("beside").items():
            files[name.replace("1", str(number))] = content.replace('"s1"', f'"s{number}"')
    looked_up, companion = [], Source.find
    monkeypatch.setattr(Source, "find", lambda *given: looked_up.append(given) or companion(*given))
    runs = read(tmp_path, files).candidates
    assert [run.calls for run in runs] == [4] * 30 and len(looked_up) <= 3 * 30
