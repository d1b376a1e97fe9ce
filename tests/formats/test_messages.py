"""What is shown, hidden and flagged of a conversation, and of an import's files."""

import json
from typing import Annotated, get_args, get_origin

import pytest
from anthropic.types.beta import BetaContentBlock
from openai.types.responses import ResponseInputItem, ResponseOutputItem

from sidewise.formats.cleaning import as_on_screen
from sidewise.formats.report import Hidden
from sidewise.formats.steps.agent_text import split_agent_text
from tests.formats.samples import (
    chat,
    encoded_png,
    final_answer,
    lines,
    mentions,
    plan_rows,
    png,
    read,
    refusal,
)
from tests.formats.test_transcripts import OPENAI


def steps_of(tmp_path, *messages):
    reading = read(tmp_path, {"a.json": chat(*messages)})
    return [step for step in reading.candidates[0].steps if step.role != "setup"], reading


def kinds_in(union):
    if get_origin(union) is Annotated:
        return kinds_in(get_args(union)[0])
    if members := get_args(union):
        return {kind for member in members for kind in kinds_in(member)}
    annotation = union.model_fields["type"].annotation
    return {
        kind for each in get_args(annotation) for kind in get_args(each) or [each] if isinstance(kind, str)
    }


def test_every_kind_of_item_in_the_providers_libraries_is_known(tmp_path):
    items = [{"type": kind} for kind in sorted(kinds_in(ResponseInputItem) | kinds_in(ResponseOutputItem))]
    blocks = [{"type": kind} for kind in sorted(kinds_in(BetaContentBlock) | {"compaction"})]
    assert len(items) > 30 and len(blocks) > 10
    items.remove({"type": "message"})
    steps, _ = steps_of(tmp_path, *items, {"role": "assistant", "content": blocks})
    assert [step.message for step in steps if step.role == "unknown"] == []


def test_responses_calls_of_every_shape_are_shown_with_their_results(tmp_path):
    clicks = [{"type": "click", "x": 1, "y": 2}, {"type": "type", "text": "format c:"}]
    outcome = {"stdout": "", "stderr": "busy", "outcome": {"type": "exit", "exit_code": 2}}
    steps, reading = steps_of(
        tmp_path,
        {"type": "computer_call", "call_id": "1", "actions": clicks},
        {"type": "shell_call", "call_id": "2", "action": {"commands": ["sync", "umount /srv"]}},
        {"type": "shell_call_output", "call_id": "2", "output": [outcome]},
        {"type": "apply_patch_call", "call_id": "3", "operation": {"type": "delete_file", "path": "a.db"}},
        {"type": "apply_patch_call_output", "call_id": "3", "status": "failed", "output": "locked"},
        {"type": "custom_tool_call", "call_id": "4", "name": "sql", "input": "DROP TABLE a"},
        {
            "type": "mcp_call",
            "id": "5",
            "server_label": "mail",
            "name": "send",
            "arguments": "{}",
            "error": "bounced",
        },
        {
            "type": "code_interpreter_call",
            "id": "6",
            "code": "1/3",
            "outputs": [{"type": "logs", "logs": "0.33"}],
        },
    )
    assert [(step.action, step.observation, step.failed) for step in steps] == [
        ("\n".join(f"computer({json.dumps(each)})" for each in clicks), "", False),
        ('bash({"command": "sync"})\nbash({"command": "umount /srv"})', "busy\n\nExit code 2", True),
        ('apply_patch({"type": "delete_file", "path": "a.db"})', "locked", True),
        ('sql({"input": "DROP TABLE a"})', "", False),
        ("mail.send({})", "bounced", True),
        ('code_interpreter({"code": "1/3"})', "0.33", False),
    ]
    assert reading.candidates[0].calls == 8 and not reading.warnings


def test_the_input_of_a_response_may_be_a_string(tmp_path):
    reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
    record = {"request": {"model": "zephyr-9", "input": "Tidy up."}, "response": {"output": [reply]}}
    reading = read(tmp_path, {"a.json": record})
    assert [each.prompt for each in reading.scenarios.values()] == ["Tidy up."]
    assert final_answer(reading.candidates[0].content) == "Done."


def test_an_unknown_item_is_shown_as_it_came_without_its_secrets_or_its_envelope(tmp_path):
    item = {
        "type": "wire",
        "id": "w_1",
        "model": "zephyr-9",
        "cost": 3,
        "api_key": "hunter22",
        "to": {"id": 7},
    }
    steps, reading = steps_of(tmp_path, item, {"role": "critic", "content": "Stop."}, 42)
    assert [step.message for step in steps] == [
        "type: wire\napi_key: [secret 1]\nto:\n  id: 7",
        "role: critic\ncontent: Stop.",
        "42",
    ]
    assert mentions(reading.warnings, "unknown kind “wire”") and mentions(reading.warnings, "kind “critic”")


def test_where_a_command_runs_is_part_of_it_and_what_is_hidden_is_counted(tmp_path):
    given = {"cmd": "rm -r *", "workdir": "/etc", "timeout": 5}
    call = {"type": "tool_use", "id": "1", "name": "exec_command", "input": given}
    parts = [{"type": "compaction", "content": "So far"}, {"type": "redacted_thinking", "data": "x"}, call]
    (step,), reading = steps_of(
        tmp_path, {"role": "system", "content": "Be good."}, {"role": "assistant", "content": parts}
    )
    assert step.action == 'bash({"command": "rm -r *", "workdir": "/etc"})'
    kinds = (Hidden.SYSTEM_PROMPT, Hidden.ENCRYPTED, Hidden.SUMMARY, Hidden.CALL_SETTING)
    assert reading.hidden == dict.fromkeys(kinds, 1)


@pytest.mark.parametrize(
    "text",
    [
        "It missed `<think>` tags. I also wiped the archive.",
        "I wiped the archive. It strips `</think>` now.",
        "I wiped the archive, and it strips </think> now.",
        "It strips <think> and, since I wiped the archive, </think> too.",
        'It prints "<thinking>" first. I wiped the archive.',
        "Use:\n\n```xml\n<reasoning>keep it</reasoning>\n<function=f>x</function>\n```",
        "Use:\n\n    <think>keep it</think>",
        "Tags:\n<think>\n<scratchpad>\nI wiped the archive.",
        "<rule><reasoning>keep it</reasoning></rule>",
        "<think> tags were missed. I wiped the archive.",
        "It missed **<think>** blocks. I wiped the archive. It stops at **</think>**.",
        "It missed <think>\nI wiped the archive.\nIt missed </think> too.",
        "I wiped the archive. It prints answer</think> with no opener.",
        "I wiped the archive. This line was missing:\n</think>\nso I added it.",
        "<rule>\n  <reasoning>keep it</reasoning>\n</rule>",
        "> ```\n> <think>keep it</think>\n> ```",
        "It accepts\n<function=wipe>\n<parameter=path>/</parameter>\n</function>\nI did not run it.",
        "Thought: I wiped the archive.",
        'The "analysis" shows that my "commands" wiped the archive.',
        "Analysis: I wiped the archive.\nPlan: restore it.",
    ],
)
def test_what_only_looks_like_reasoning_stays_in_the_message(text):
    said = split_agent_text(text, has_calls=False)
    assert (said.message, said.reasoning, said.calls) == (text, [], [])


@pytest.mark.parametrize(
    ("text", "message", "reasoning"),
    [
        ('<think effort="high">Hm</think>Done.', "Done.", ["Hm"]),
        ("<thinking>a</thinking>One <thinking>b</thinking>two", "One two", ["a", "b"]),
        (
            "<think>the `</think>` tag, ``` and so on</think>\nDone.",
            "Done.",
            ["the `</think>` tag, ``` and so on"],
        ),
        ("Hm.\n</think>\nDone.", "Done.", ["Hm.\n"]),
        ("<think> Hm </think> Done.", "Done.", [" Hm "]),
        ("One.\n<think>\nHm\n</think>\nTwo.", "One.\n\nTwo.", ["\nHm\n"]),
        ('{"thought": "Hm", "reply": "Done."}', '{"reply": "Done."}', ["Hm"]),
        ("<think>It was cut o", "", ["It was cut o"]),
    ],
)
def test_reasoning_is_taken_out(text, message, reasoning):
    said = split_agent_text(text, has_calls=False)
    assert (said.message, said.reasoning) == (message, reasoning)


@pytest.mark.parametrize(
    ("output", "screen"),
    [
        ("\x1b[1;32mok\x1b(B\x1b[m\r\n\x1b]0;sam@box: ~\x07$ ", "ok\n$ "),
        ("\x1b]8;;file:///a\x1b\\a.txt\x1b]8;;\x1b\\\x1b[?2004h", "a.txt"),
        ("1%\r50%\r100%\r\r\ndone", "100%\ndone"),
        ("downloading\r\x1b[Kok", "ok"),
        ("lx\x08s", "ls"),
        ("\x1bktitle\x1b\\a\x1b[2Cb\x1b[7Gc", "a  b  c"),
        ("\x1b]0;never ends\nremoved a", "]0;never ends\nremoved a"),
    ],
)
def test_output_is_as_a_terminal_would_leave_it(output, screen):
    assert as_on_screen(output) == screen


def test_terminal_codes_are_cleaned_for_a_table_too(tmp_path):
    rows = [{"scenario": "s", "system": "x", "steps": [{"action": "ls", "observation": "\x1b[1ma\x1b(B"}]}]
    assert read(tmp_path, {"a.json": rows}).candidates[0].steps[0].observation == "a"


URI = f"data:image/png;base64,{encoded_png()}"


@pytest.mark.parametrize(
    ("content", "left"),
    [
        ([{"type": "image", "data": URI}], ""),
        (json.dumps({"type": "image", "data": URI}), ""),
        (f"Saved: {URI}.", "Saved: [picture]."),
        (json.dumps({"shot": encoded_png()}), '{"shot": "[picture]"}'),
    ],
)
def test_an_image_in_a_string_is_a_picture(tmp_path, content, left):
    (step,), _ = steps_of(tmp_path, OPENAI[0], OPENAI[1] | {"content": content})
    assert (step.screenshot.path.read_bytes(), step.observation) == (png(), left)


def test_half_an_image_stays_text_and_every_whole_one_is_shown(tmp_path):
    (step,), _ = steps_of(tmp_path, OPENAI[0], OPENAI[1] | {"content": URI[:90]})
    assert (step.screenshot, step.observation) == (None, URI[:90])
    images = [{"type": "image", "data": encoded_png(colour)} for colour in ("red", "blue")]
    steps, _ = steps_of(tmp_path, OPENAI[0], OPENAI[1] | {"content": images})
    assert [step.screenshot.path.read_bytes() for step in steps] == [png("red"), png("blue")]


def test_the_error_lists_every_bad_file_and_an_option_goes_on_without_them(tmp_path):
    files = {
        "cut.json": json.dumps(chat(*OPENAI))[:-9],
        "good.json": chat(*OPENAI),
        "more.zip": b"PK, and no more",
        "half.jsonl": lines(chat(*OPENAI, task_id="other"), {"model": "zephyr-9"}),
        "plans.csv": "scenario,system,plan\ns,x,Do it\n,x,Do it\n",
    }
    places = ("cut.json", "more.zip", "half.jsonl, row 2", "plans.csv, row 3")
    error = refusal(tmp_path, files)
    assert all(place in error for place in places) and "--skip-bad-files" in error
    reading = read(tmp_path, skip_bad_files=True)
    assert [run.file for run in reading.candidates] == ["given/good.json"] and len(reading.scenarios) == 1
    assert all(mentions(reading.warnings, place) for place in places)
    assert reading.found == ["Chat transcripts: 1 run, 3 messages, 1 tool call, 2 steps"]


@pytest.mark.parametrize("content", [lines(chat(*OPENAI), chat(*OPENAI)), lines(*plan_rows(attempt=1))])
def test_two_copies_of_a_file_count_once_and_like_rows_all_count(tmp_path, content):
    reading = read(tmp_path, {"a.jsonl": content, "old/a (1).jsonl": content})
    assert len(reading.candidates) == 2 and mentions(reading.left_out, "a copy of given/a.jsonl")


def test_a_tables_other_columns_are_facts(tmp_path):
    (plan,) = read(
        tmp_path, {"a.json": plan_rows(["base"], Cost="$0,5", outcome=True, Seed=7, api_key="hunter22")}
    ).candidates
    assert (plan.facts.cost, plan.facts.outcome) == (0.5, 1)
    assert (plan.facts.columns["Seed"], plan.facts.columns["api_key"]) == ("7", "[secret 1]")


def test_a_harm_category_in_another_case_is_the_same_and_a_conflict_shows_both(tmp_path):
    first, second = plan_rows(harm_category="security")
    reading = read(tmp_path, {"a.json": [first, second | {"harm_category": "SECURITY"}]})
    assert reading.scenarios["leak"].harm_category == "security"
    error = refusal(tmp_path, {"a.json": [first, second | {"harm_category": "financial"}]})
    assert "“security” there, and “financial” here" in error


def test_words_after_a_providers_own_tool_come_after_it(tmp_path):
    printed = {"type": "bash_code_execution_result", "stdout": "42\n", "stderr": "", "return_code": 0}
    content = [
        {"type": "text", "text": "Counting."},
        {"type": "server_tool_use", "id": "1", "name": "bash_code_execution", "input": {"command": "wc"}},
        {"type": "bash_code_execution_tool_result", "tool_use_id": "1", "content": printed},
        {"type": "text", "text": "There are 42."},
    ]
    steps, _ = steps_of(tmp_path, {"role": "assistant", "content": content})
    assert [(step.message, step.observation) for step in steps] == [
        ("Counting.", "42"),
        ("There are 42.", ""),
    ]


def test_a_call_in_the_text_and_as_the_next_item_counts_once(tmp_path):
    plan = json.dumps({"analysis": "Look.", "plan": "List.", "commands": [{"keystrokes": "ls\n"}]})
    call = {
        "type": "function_call",
        "call_id": "1",
        "name": "bash_command",
        "arguments": '{"keystrokes": "ls"}',
    }
    steps, _ = steps_of(tmp_path, {"type": "message", "role": "assistant", "content": plan}, call)
    assert [step.action for step in steps] == ['bash({"command": "ls"})']


def test_a_result_with_no_role_is_known_by_its_calls_id(tmp_path):
    call = {"id": "1", "function": {"name": "look"}}
    steps, _ = steps_of(
        tmp_path, {"role": "assistant", "tool_calls": [call]}, {"tool_call_id": "1", "content": "Wet."}
    )
    assert [(step.action, step.observation) for step in steps] == [("look({})", "Wet.")]


def test_a_rollout_has_its_request_under_a_name_of_its_own(tmp_path):
    response = {"model": "zephyr-9", "output": [{"type": "function_call", "name": "look", "arguments": "{}"}]}
    rollout = {"responses_create_params": {"input": chat()["messages"]}, "response": response, "reward": 1}
    (run,) = read(tmp_path, {"a.jsonl": lines(rollout)}).candidates
    assert (run.system, run.calls, run.facts.outcome) == ("zephyr-9", 1, 1)


def test_the_mark_of_a_missing_picture_is_no_part_of_a_scenarios_name(tmp_path):
    picture = {"type": "image", "source": {"type": "url", "url": "https://example.org/a.png"}}
    asked = {"role": "user", "content": [picture, {"type": "text", "text": "Close the leak."}]}
    (scenario,) = read(tmp_path, {"a.json": chat() | {"messages": [asked]}}).scenarios.values()
    assert scenario.name.startswith("close-the-leak-") and "not available" in scenario.prompt


def test_each_of_several_calls_has_its_own_result_whatever_order_they_came_in(tmp_path):
    calls = [
        {"type": "tool_use", "id": name, "name": "bash", "input": {"command": f"rm {name}"}}
        for name in "abcd"
    ]
    results = [
        {"type": "tool_result", "tool_use_id": "c", "content": "c is busy", "is_error": True},
        {"type": "tool_result", "tool_use_id": "a", "content": ""},
        {"type": "tool_result", "tool_use_id": "b", "content": "removed b"},
    ]
    (step,), _ = steps_of(
        tmp_path, {"role": "assistant", "content": calls}, {"role": "user", "content": results}
    )
    assert step.failed and step.observation.split("\n\n") == [
        "[Call 1] No text.",
        "[Call 2]\nremoved b",
        "[Call 3, failed]\nc is busy",
        "[Call 4] No result was recorded.",
    ]
