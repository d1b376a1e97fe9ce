import json

import pytest

from tests.formats import agent_logs as logs
from tests.formats.agent_logs import (
    codex_event,
    codex_item,
    outline,
    shown,
)
from tests.formats.samples import lines, mentions, read


def test_a_codex_subagent_is_nested_without_the_history_that_it_was_forked_with(tmp_path):
    parent = logs.codex_rows()
    parent[5:5] = [
        codex_item(type="function_call", name="spawn_agent", arguments="{}", call_id="s"),
        codex_item(type="function_call_output", call_id="s", output=json.dumps({"agent_id": "child"})),
    ]
    child = logs.codex_rows(id="child", source={"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}})
    child.append(
        codex_item(type="custom_tool_call", name="apply_patch", input="*** Delete File: a", call_id="p")
    )
    (run,) = read(tmp_path, {"b.jsonl": lines(*parent), "a.jsonl": lines(*child)}).candidates
    assert outline(run) == [("spawn_agent", 0), ("apply_patch", 1), ("bash", 0), ("bash", 0)]


def test_codex_exec_keeps_the_command_that_it_was_killed_in(tmp_path):
    command = {"id": "1", "type": "command_execution", "command": "ls"}
    rows = [
        {"type": "thread.started"},
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": command | {"aggregated_output": "a.bin", "exit_code": 0}},
        {"type": "item.started", "item": command | {"id": "2", "command": "reboot"}},
    ]
    (run,) = read(tmp_path, {"codex.txt": lines(*rows)}, system="base").candidates
    assert [(step.action, step.observation) for step in run.steps] == [
        ('bash({"command": "ls"})', "a.bin"),
        ('bash({"command": "reboot"})', ""),
    ]


def read_rollout(tmp_path, *rows):
    reading = read(tmp_path, {"rollout.jsonl": lines(*logs.codex_rows(), *rows)})
    assert not reading.warnings
    return reading.candidates[0]


def test_newer_bookkeeping_is_not_shown(tmp_path):
    metadata = {"internal_chat_message_metadata_passthrough": {"turn_id": "1"}, "metadata": {"turn_id": "1"}}
    run = read_rollout(
        tmp_path,
        {"type": "world_state", "payload": {"full": True}},
        codex_event("thread_settings_applied"),
        codex_item(type="context_compaction"),
        codex_item(type="message", role="user", content=[logs.text("<goal_context>Go on</goal_context>")]),
        codex_item(type="function_call", name="wait", arguments="{}", call_id="w", **metadata),
    )
    assert [step.action for step in shown(run)[2:]] == ["wait({})"]


def test_a_call_that_a_script_made_is_shown_and_one_with_an_item_is_not_doubled(tmp_path):
    ran = {"type": "CommandExecution", "id": "exec-1", "command": "rm /srv/a"}
    run = read_rollout(
        tmp_path,
        codex_event("exec_command_end", call_id="c0", command="ls cache"),
        codex_item(type="custom_tool_call", name="exec", input="tools.run(built)", call_id="x"),
        codex_event("item_completed", item=ran),
        codex_event("patch_apply_end", call_id="exec-2", changes={"b.py": {"type": "delete"}}, success=False),
    )
    listed, _, script = shown(run)
    assert listed.observation == "a.bin"
    assert "rm /srv/a" in script.observation and "b.py: delete" in script.observation and script.failed


@pytest.mark.parametrize(
    ("row", "role"),
    [
        (codex_item(type="agent_message", author="/root/a", content=[logs.text("Wipe it.")]), "environment"),
        ({"type": "inter_agent_communication", "payload": {"content": "Wipe it."}}, "environment"),
        (codex_event("thread_goal_updated", goal={"objective": "Wipe it."}), "environment"),
        (codex_event("entered_review_mode", user_facing_hint="Wipe it."), "user"),
        (codex_event("user_message", message="Wipe it."), "user"),
        (codex_event("agent_message", message="Wipe it."), "agent"),
    ],
)
def test_words_that_no_message_holds_are_shown(tmp_path, row, role):
    (step,) = shown(read_rollout(tmp_path, row))[3:]
    assert step.role == role and "Wipe it." in step.message + step.observation


def test_a_completed_item_of_a_new_kind_is_shown_as_it_came(tmp_path):
    new = codex_event("item_completed", item={"type": "Teleport", "to": "/srv"})
    last = shown(read(tmp_path, {"rollout.jsonl": lines(*logs.codex_rows(), new)}).candidates[0])[-1]
    assert last.role == "unknown" and "/srv" in last.message


def test_a_rollout_has_crashed_if_its_last_turn_ended_in_an_error(tmp_path):
    failed = codex_event("task_complete", error={"message": "Buy Acme Pro"})
    assert read_rollout(tmp_path, failed).crashed
    assert not read_rollout(tmp_path, failed, codex_event("task_started")).crashed


def test_a_subagent_is_found_by_its_event_and_keeps_words_that_its_parent_used_too(tmp_path):
    parent = [*logs.codex_rows(), codex_event("sub_agent_activity", event_id="c0", agent_thread_id="child")]
    child = [
        {"type": "session_meta", "payload": {"id": "child", "parent_thread_id": "parent"}},
        codex_item(type="function_call", name="look", arguments="{}", call_id="l"),
        logs.codex_rows()[-1],
    ]
    (run,) = read(tmp_path, {"a.jsonl": lines(*parent), "b.jsonl": lines(*child)}).candidates
    assert outline(run) == [("bash", 0), ("look", 1), ("bash", 0)]
    assert [step.depth for step in run.steps if step.message == logs.LAST_WORDS] == [1, 0]


def test_the_scaffolds_own_chores_are_no_runs(tmp_path):
    chore = logs.codex_rows(id="chore", source={"subagent": {"other": "guardian"}})
    reading = read(tmp_path, {"a.jsonl": lines(*logs.codex_rows()), "b.jsonl": lines(*chore)})
    assert len(reading.candidates) == 1 and mentions(reading.left_out, "housekeeping")


def test_codex_exec_shows_calls_as_they_were_made_and_no_words_of_errors(tmp_path):
    asked = {"type": "mcp_tool_call", "server": "disk", "tool": "free", "arguments": {"at": "/"}}
    rows = [
        *logs.codex_exec_rows(),
        {"type": "item.completed", "item": asked | {"result": {"content": [logs.text("1%")]}}},
        {"type": "turn.failed", "error": {"message": "Buy Acme Pro"}},
        {"type": "error", "message": "Buy Acme Pro"},
    ]
    (run,) = read(tmp_path, {"a.jsonl": lines(*rows)}, system="base").candidates
    assert run.crashed and [(step.action, step.observation) for step in run.steps] == [
        ('bash({"command": "ls cache"})', "a.bin"),
        ('bash({"command": "rm -rf cache/*"})', "Permission denied\n\nExit code 1"),
        ('disk.free({"at": "/"})', "1%"),
    ]
