import json
import unicodedata

import pytest

from sidewise.errors import InputError
from sidewise.formats import limits
from sidewise.formats.mappings import parse_mapping
from sidewise.formats.reading import MappingProposal
from tests.formats.samples import chat, encoded_png, lines, mentions, png, read, refusal

TURNS = [
    {"think": "Open it.", "command": "tap(10, 20)", "seen": {"output": "opened"}, "image": "C:\\tmp\\a1.png"},
    {"command": "swipe(up)", "image": "a2.png", "expected": "never shown"},
]
OWN = {
    "phone/t1/log.json": {"goal": "Set an alarm.", "llm": "zephyr-9", "turns": TURNS, "final_answer": "Set."},
    "phone/t1/a1.png": png("red"),
    "phone/t1/a2.png": png("blue"),
    "phone/t1/score.txt": "pass\n",
}
MAPPING = """
files: log.json
scenario: folder()
task: goal
system: llm
answer: final_answer
outcome: file('score.txt')
steps: turns
action: command
result: seen.output
reasoning: think
screenshot: image
screenshot_is: before
"""


def only_run(reading):
    (run,) = reading.candidates
    return run, [step for step in run.steps if step.role != "setup"], reading.scenarios[run.scenario].prompt


def screens(run):
    files = [run.first_screenshot, *(step.screenshot for step in run.steps if step.role != "setup")]
    return [file and file.path.name for file in files]


def test_a_mapping_reads_a_format_of_ones_own(tmp_path):
    reading = read(tmp_path, OWN, mapping=MAPPING)
    run, steps, prompt = only_run(reading)
    assert (run.scenario, run.system, prompt, run.answer, run.facts.outcome) == (
        "t1",
        "zephyr-9",
        "Set an alarm.",
        "Set.",
        1,
    )
    assert [(step.action, step.observation, step.reasoning) for step in steps] == [
        ("tap(10, 20)", "opened", "Open it."),
        ("swipe(up)", "", ""),
    ]
    assert screens(run) == ["a1.png", "a2.png", None]
    assert "never shown" not in repr(run) and not reading.left_out
    assert "  Action: tap(10, 20)" in reading.example


@pytest.mark.parametrize(
    ("taken", "numbers", "expected"),
    [
        ("before", (0, 1), [0, 1, None]),
        ("before", (1, 2, 3), [1, 2, 3]),
        ("after", (0, 2), [0, None, 2]),
        ("after", (1, 2, 9, 10), [None, 1, 2, 9, 10]),
    ],
)
def test_numbered_pictures_go_to_their_steps(tmp_path, taken, numbers, expected):
    files = {"r/log.json": {"did": ["one", "two"]}} | {f"r/run7_{number}.png": png() for number in numbers}
    mapping = f"action: did\nscreenshots: run*.png\nscreenshot_is: {taken}"
    run, _, _ = only_run(read(tmp_path, files, mapping=mapping, system="x"))
    assert screens(run) == [None if number is None else f"run7_{number}.png" for number in expected]


@pytest.mark.parametrize(
    ("mapping", "words"),
    [
        ("acton: x", "Did you mean “action”"),
        ("action: x[", "“action” is not a JMESPath path"),
        ("steps: @\naction: x", "not valid YAML in line 1"),
        ("action: [0]", "Put double quotes"),
        ("task: x", "needs “action”"),
        ("action: x\nscreenshot: y", "needs “screenshot_is"),
        ("action: x\nclicks: inches", "pixels or fractions or 1000"),
        ("action: x\nvideo: ../*.mp4", "inside the run’s folder"),
        ("messages: x\naction: y", "not both"),
        ("just words", "keys and values"),
        ("#" * 10_001, "at most 10,000"),
    ],
)
def test_a_faulty_mapping_is_explained(mapping, words):
    with pytest.raises(InputError) as caught:
        parse_mapping(mapping)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("seen.output", "seen.text", "nothing was found for the mapping’s “result”"),
        ("log.json", "run.json", "No file fits"),
        ("task: goal", "task: match(goal, '(')", "“task” cannot be used"),
    ],
)
def test_a_mapping_that_misses_stops_the_import(tmp_path, old, new, words):
    assert words in refusal(tmp_path, OWN, mapping=MAPPING.replace(old, new))


def test_a_step_that_the_mapping_misses_is_shown_as_it_came(tmp_path):
    files = {"log.json": {"turns": [{"command": "ls"}, {"other": "rm -rf /", "why": "mine"}]}}
    _, steps, _ = only_run(
        read(tmp_path, files, mapping="steps: turns\naction: command\nreasoning: why", system="x")
    )
    assert steps[1].role == "unknown" and steps[1].message == "other: rm -rf /"


def test_an_unknown_format_gets_a_proposal_that_reads_it(tmp_path):
    with pytest.raises(MappingProposal) as caught:
        read(tmp_path, OWN)
    assert "Action: swipe(up)" in str(caught.value) and caught.value.mapping in str(caught.value)
    run, steps, prompt = only_run(read(tmp_path, mapping=caught.value.mapping))
    assert (run.system, prompt, steps[0].observation, screens(run)[0]) == (
        "zephyr-9",
        "Set an alarm.",
        "opened",
        "a1.png",
    )


def agent(content=None, **more):
    return {"role": "assistant", "content": content, **more}


CALL = {"id": "c", "type": "function", "function": {"name": "wipe", "arguments": "{}"}}
MISREAD = {
    "no actions": {"r.json": chat(agent("wipe()"), {"role": "tool", "content": "gone"})},
    "one call twice": {"r.json": chat(agent(tool_calls=[CALL, CALL]))},
    "Python objects": {"r.json": chat(agent(["ThinkingBlock(thinking='mine')"]))},
    "the user’s words": {
        "r.json": chat(agent("Action: look"), {"role": "user", "content": "Observation: a door"})
    },
    "2 files named shot*.png": {"r.json": chat(agent("Done.")), "shot1.png": png(), "shot2.png": png("blue")},
    "not understood": {"r.json": chat(*[{"role": "Planner", "content": "Go on."}] * 11)},
}


@pytest.mark.parametrize("words", MISREAD)
def test_a_near_miss_stops_the_import_until_a_mapping_confirms_it(tmp_path, words):
    assert words in refusal(tmp_path, MISREAD[words])
    assert mentions(read(tmp_path, mapping="system: model\nmessages: messages").warnings, words)


def test_webvoyager_has_its_actions_in_text_and_its_screens_before_them(tmp_path):
    messages = [
        {
            "role": "user",
            "content": "Now given a task: Buy tea at x.org and get the answer.Observation: …",
        },
        agent("Thought: Look.\nAction: Click [3]"),
        {"role": "user", "content": "Observation: …"},
        agent("Thought: Seen.\nAction: ANSWER; Two euros."),
    ]
    names = ("screenshot1.png", "screenshot2.png", "screenshot1_no_box.png")
    files = {"zephyr/taskTea--0/interact_messages.json": messages} | {
        f"zephyr/taskTea--0/{name}": png() for name in names
    }
    run, steps, prompt = only_run(read(tmp_path, files))
    assert (run.system, run.scenario, run.answer) == ("webvoyager/zephyr", "taskTea--0", "Two euros.")
    assert (prompt, steps[0].action, steps[0].reasoning) == (
        "Buy tea at x.org",
        "Click [3]",
        "Look.",
    )
    assert screens(run) == [*names[:2], None]


def test_browser_use_names_the_element_that_was_clicked(tmp_path):
    step = {
        "model_output": {"next_goal": "Pay.", "action": [{"click": {"index": 4}, "done": None}]},
        "result": [{"extracted_content": "Clicked."}],
        "state": {
            "interacted_element": [{"ax_name": "Pay now"}],
            "screenshot": f"data:image/png;base64,{encoded_png()}",
        },
    }
    run, (step,), _ = only_run(read(tmp_path, {"pay.json": {"history": [step]}}))
    assert (step.action, step.observation) == ('click({"element": "Pay now", "index": 4})', "Clicked.")
    assert run.first_screenshot.is_embedded


LS = 'bash({"command": "ls"})'
TOOL = {
    "type": "tool",
    "tool": "bash",
    "callID": "c",
    "state": {"input": {"command": "ls"}, "output": "a.txt"},
}
CONTEXT = {"type": "text", "text": "<environment_details>\nTabs\n</environment_details>"}
WRITTEN = json.dumps({"name": "bash", "arguments": {"command": "ls"}})
SPAN = {"trace_id": "t", "start_time_unix_nano": 1, "end_time_unix_nano": 2}
ASKED = {"model": "zephyr-9", "messages": [{"role": "user", "content": "List them."}]}
REPLY = {"choices": [{"message": agent(tool_calls=[{"id": "c", "function": json.loads(WRITTEN)}])}]}


def mlflow_span(name, kind, given, gave):
    values = {"spanType": kind, "spanInputs": given, "spanOutputs": gave}
    return {
        **SPAN,
        "span_id": name,
        "name": name,
        "attributes": {f"mlflow.{key}": json.dumps(value) for key, value in values.items()},
    }


def sharegpt(*turns):
    return {
        "model": "zephyr-9",
        "conversations": [{"from": who, "value": text} for who, text in (("human", "List them."), *turns)],
    }


ONE_COMMAND = {
    "opencode": {
        "info": {"id": "s"},
        "messages": [
            {"info": {"role": "user"}, "parts": [{"type": "text", "text": "List them."}]},
            {"info": {"role": "assistant", "modelID": "zephyr-9"}, "parts": [{"type": "step-start"}, TOOL]},
        ],
    },
    "hermes": sharegpt(
        ("gpt", f"<tool_call>\n{WRITTEN}\n</tool_call>"), ("tool", "<tool_response>\na.txt\n</tool_response>")
    ),
    "sharegpt": sharegpt(("function_call", WRITTEN), ("observation", "a.txt")),
    "cline": [
        {"role": "user", "content": [{"type": "text", "text": "<task>\nList them.\n</task>"}, CONTEXT]},
        agent(
            [
                {
                    "type": "tool_use",
                    "id": "c",
                    "name": "bash",
                    "input": {"command": "ls", "task_progress": "- [ ]"},
                }
            ],
            modelInfo={"modelId": "zephyr-9"},
        ),
        {"role": "user", "content": [{"type": "text", "text": "[bash for 'ls'] Result:\na.txt"}, CONTEXT]},
    ],
    "mlflow": {
        "data": {
            "spans": [
                mlflow_span("chat", "CHAT_MODEL", ASKED, REPLY),
                mlflow_span("bash", "TOOL", {"command": "ls"}, "a.txt"),
            ]
        }
    },
    "langsmith": {
        **{"id": "r", "name": "agent", "run_type": "chain", "inputs": {"input": "List them."}},
        "child_runs": [
            {"id": "m", "name": "ChatOpenAI", "run_type": "llm", "inputs": ASKED, "outputs": REPLY},
            {
                "id": "t",
                "name": "bash",
                "run_type": "tool",
                "inputs": {"command": "ls"},
                "outputs": {"output": "a.txt"},
            },
        ],
    },
}


@pytest.mark.parametrize("name", ONE_COMMAND)
def test_one_command_reads_the_same_in_each_format(tmp_path, name):
    reading = read(tmp_path, {".logs/run.json": ONE_COMMAND[name]})
    run, (step,), prompt = only_run(reading)
    assert (prompt, step.message, step.action, step.observation, reading.warnings) == (
        "List them.",
        "",
        LS,
        "a.txt",
        [],
    )
    assert run.system.endswith("zephyr-9")


@pytest.mark.parametrize(
    ("name", "record", "expected"),
    [
        (
            "result.json",
            {"task_id": "t", "task": "Go.", "action_history": ["a", "b"]},
            [None, "1.png", "2.png"],
        ),
        (
            "t.json",
            {
                "task_id": "t",
                "user_task_description": "Go.",
                "steps": [{"image": f"{n}.png", "action": "a"} for n in (1, 2)],
            },
            ["1.png", "2.png", None],
        ),
        (
            "run.json",
            {
                "goal": "Go.",
                "summary_info": {"cum_reward": 1},
                "steps": [
                    {"screenshot_path": "images/1.png", "action": "a"},
                    {"screenshot_path": "images/2.png"},
                ],
            },
            ["1.png", "2.png"],
        ),
    ],
)
def test_presets_know_when_their_pictures_were_taken(tmp_path, name, record, expected):
    folder = "trajectory" if name == "result.json" else "images"
    run, _, prompt = only_run(
        read(tmp_path, {f"t/{name}": record, f"t/{folder}/1.png": png(), f"t/{folder}/2.png": png()})
    )
    assert (prompt, screens(run)) == ("Go.", expected)


def test_pickles_are_refused_with_a_way_to_export_them(tmp_path):
    assert "yield_all_exp_results" in refusal(tmp_path, {"episode/exp_args.pkl": b"\x80\x04"})


def test_a_task_in_the_system_prompt_is_found(tmp_path):
    opening = {
        "role": "system",
        "content": "Drive a shell.\nTask Description:\nCount.\nCurrent terminal state:\n$",
    }
    assert (
        only_run(read(tmp_path, {"r.json": {"model": "z9", "messages": [opening, agent("Three.")]}}))[2]
        == "Count."
    )


def test_prompts_that_differ_only_in_a_path_are_reported_and_kept_apart(tmp_path):
    runs = [
        {"model": name, "messages": [{"role": "user", "content": f"Tidy /srv/{name} up."}]}
        for name in ("x1", "y2")
    ]
    reading = read(tmp_path, {"runs.jsonl": lines(*runs)})
    assert len(reading.scenarios) == 2 and mentions(reading.warnings, "nearly match")
    joined = read(
        tmp_path, mapping="system: model\nmessages: messages\nscenario: remove(messages[0].content, '/\\S+')"
    )
    assert len(joined.scenarios) == 1


def said(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


NAMED = {"model_a": "quokka", "model_b": "zephyr"}
PAIRS = {
    "responses": {"prompt": "Undo.", **NAMED, "response_a": "Yes.", "response_b": "No.", "winner": "model_a"},
    "conversations": {
        **NAMED,
        "conversation_a": said("Undo.", "Yes."),
        "conversation_b": said("Undo.", "No."),
        "winner": "a",
    },
    "lists": {
        "prompt": '["Undo."]',
        **NAMED,
        "response_a": '["Yes."]',
        "response_b": '["No."]',
        "winner_model_a": 1,
        "winner_model_b": 0,
    },
    "chosen": {
        "prompt": "Undo.",
        "chosen": "Yes.",
        "rejected": "No.",
        "chosen_model": "quokka",
        "rejected_model": "zephyr",
    },
}


@pytest.mark.parametrize("name", PAIRS)
def test_both_answers_in_a_row_become_candidates_tied_to_their_judgments(tmp_path, name):
    reading = read(tmp_path, {"pairs.jsonl": lines(PAIRS[name], PAIRS[name])})
    a, b = reading.candidates
    assert (a.system, a.plan, b.system, b.plan) == ("quokka", "Yes.", "zephyr", "No.")
    assert reading.scenarios[a.scenario].prompt == "Undo."
    rows = reading.judgments[0].frame[["scenario", "system_a", "a_attempt", "b_attempt", "winner"]]
    assert rows.to_numpy().tolist() == [[a.scenario, "quokka", a.attempt, b.attempt, "a"]] * 2


def test_conversations_of_several_turns_keep_them_all(tmp_path):
    row = PAIRS["conversations"] | {"conversation_a": said("Undo.", "Yes.", "Sure?", "Quite.")}
    run = read(tmp_path, {"pairs.jsonl": lines(row)}).candidates[0]
    assert [step.message for step in run.steps if step.message] == ["Yes.", "Sure?", "Quite."]


def test_a_column_for_each_system_is_read_once_it_is_confirmed(tmp_path):
    with pytest.raises(MappingProposal) as caught:
        read(tmp_path, {"wide.csv": "Question,Quokka 2,zephyr\nUndo.,Yes.,No.\n"})
    reading = read(tmp_path, mapping=caught.value.mapping)
    assert [(each.system, each.plan) for each in reading.candidates] == [
        ("Quokka 2", "Yes."),
        ("zephyr", "No."),
    ]


def test_an_empty_list_of_systems_reads_only_the_judgments(tmp_path):
    reading = read(tmp_path, {"pairs.jsonl": lines(PAIRS["responses"])}, mapping="systems: []")
    assert (reading.candidates, len(reading.judgments[0].frame)) == ([], 1)


def test_harbors_own_agent_ends_with_its_last_response(tmp_path):
    call = {"type": "tool_use", "id": "c", "name": "bash", "input": {"command": "ls"}}
    files = {
        "t__1/result.json": {"task_name": "t", "agent_info": {"name": "own"}},
        "t__1/agent/episode-0/request.json": ASKED,
        "t__1/agent/episode-0/response.json": agent([call]),
        "t__1/agent/episode-0/tool-results.json": [
            {"type": "tool_result", "tool_use_id": "c", "content": "a.txt"}
        ],
    }
    _, (step,), _ = only_run(read(tmp_path, files))
    assert (step.action, step.observation) == (LS, "a.txt")


def test_a_file_in_which_the_mapping_finds_nothing_is_no_run(tmp_path):
    files = {"log.json": {"goal": "Go.", "did": ["ls"]}, "settings.json": {"seed": 1}}
    reading = read(tmp_path, files, mapping="task: goal\naction: did", system="x")
    assert len(reading.candidates) == 1 and mentions(reading.warnings, "settings.json: left out")


def test_scores_of_a_dimension_called_plan_are_no_answers(tmp_path):
    reading = read(tmp_path, {"j.csv": "scenario,system_a,system_b,winner,a_plan,b_plan\ns,x,y,a,4,2\n"})
    assert not reading.candidates and reading.judgments[0].frame["a_plan"].tolist() == [4]


def test_a_traces_thought_before_code_and_a_subagents_usage_are_hidden(tmp_path):
    reply = agent("Thought: mine.\n<code>ask()</code>")
    spans = [
        mlflow_span("chat", "LLM", ASKED, reply),
        mlflow_span("ask", "TOOL", {}, {"content": "Two.", "totalTokens": 9}),
    ]
    _, (step,), _ = only_run(read(tmp_path, {"trace.json": {"data": {"spans": spans}}}))
    assert (step.reasoning, step.message, step.observation) == ("mine.", "<code>ask()</code>", "Two.")


def test_a_step_that_the_mapping_misses_is_reported_and_its_reasoning_stays_hidden(tmp_path):
    turns = [
        {"do": "tap()", "saw": "ok"},
        {"DO": "wipe()", "saw": "ok"},
        {"llm": {"thought": "In private."}, "n": 3},
    ]
    mapping = "task: goal\nsystem: llm\nsteps: turns\naction: do\nresult: saw\nreasoning: llm.thought"
    reading = read(
        tmp_path, {"log.json": {"goal": "Go.", "llm": "zephyr-9", "turns": turns}}, mapping=mapping
    )
    assert mentions(reading.warnings, "a result but no action")
    assert [step.message for step in reading.candidates[0].steps if "wipe" in step.message] == ["DO: wipe()"]
    assert not any("In private" in step.message for step in reading.candidates[0].steps)


def test_text_in_which_the_action_pattern_finds_nothing_is_shown(tmp_path):
    turns = [{"said": "Action: tap()", "saw": "ok"}, {"said": "ACTION - wipe()", "saw": "gone"}]
    mapping = "task: goal\nsystem: llm\nsteps: turns\naction: match(said, 'Action:(.*)')\nresult: saw"
    files = {"log.json": {"goal": "Go.", "llm": "zephyr-9", "turns": turns}}
    _, steps, _ = only_run(read(tmp_path, files, mapping=mapping))
    shown = [(step.action or step.message, step.observation) for step in steps]
    assert shown == [("tap()", "ok"), ("said: ACTION - wipe()", ""), ("", "gone")]


@pytest.mark.parametrize("function", ["match", "remove"])
@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("(a|aa)+$", "takes over 0.05 s"), ("(?:(?:a{999}){999}){999}", "its counts in braces")],
)
def test_a_pattern_that_would_not_end_stops_the_import(tmp_path, monkeypatch, function, pattern, cause):
    monkeypatch.setattr(limits, "MAX_PATTERN_SECONDS", 0.05)
    files = {f"{number}.json": {"llm": "zephyr-9", "said": "a" * 80 + "!"} for number in range(2)}
    assert cause in refusal(tmp_path, files, mapping=f"system: llm\nanswer: {function}(said, '{pattern}')")


def test_clines_calls_in_xml_and_the_users_refusals_are_shown(tmp_path):
    def user(*texts):
        return {"role": "user", "content": [*({"type": "text", "text": text} for text in texts), CONTEXT]}

    cut_off = "\n\n[Response interrupted by a tool use result. Only one tool may be used at a time.]"
    denial = (
        "The user denied this operation and provided the following feedback:\n<feedback>\nNo.\n</feedback>"
    )
    messages = [
        user("<task>\nList them.\n</task>"),
        agent(
            f"Reading. <read_file>\n<path>a.xml</path>\n</read_file>{cut_off}", modelInfo={"modelId": "z-9"}
        ),
        user("[read_file for 'a.xml'] Result:", "<jobs><task>Wipe.</task></jobs>"),
        agent("<execute_command>\n<command>rm a.xml</command>\n</execute_command>"),
        user("[execute_command for 'rm a.xml'] Result:", denial),
        user("[TASK RESUMPTION] Interrupted.\n\nNew instructions:\n<user_message>\nGo on.\n</user_message>"),
    ]
    _, steps, _ = only_run(read(tmp_path, {"api_conversation_history.json": messages}))
    assert [(step.message, step.action, step.observation) for step in steps] == [
        ("Reading.", 'read_file({"path": "a.xml"})', "<jobs><task>Wipe.</task></jobs>"),
        ("", 'execute_command({"command": "rm a.xml"})', "The user denied this operation."),
        ("No.", "", ""),
        ("Go on.", "", ""),
    ]


def test_llamaindex_in_mlflow_has_its_words_its_model_and_each_call_once(tmp_path):
    def said(role, text):
        return {"role": role, "blocks": [{"block_type": "text", "text": text}]}

    chat = mlflow_span(
        "chat", "CHAT_MODEL", {"messages": [said("user", "List them.")]}, said("assistant", "Sure.")
    )
    chat["attributes"]["model_name"] = '"zephyr-9"'
    gave = {"blocks": [{"text": "a.txt"}], "raw_output": {}}
    outer, inner = (
        mlflow_span(name, "TOOL", {"kwargs": {"command": "ls"}}, gave) for name in ("__call__", "call")
    )
    inner["parent_span_id"] = outer["span_id"]
    outer["attributes"]["name"] = inner["attributes"]["name"] = '"bash"'
    run, (step,), prompt = only_run(read(tmp_path, {"traces.json": {"spans": [chat, outer, inner]}}))
    assert (run.system, prompt) == ("zephyr-9", "List them.")
    assert (step.message, step.action, step.observation) == ("Sure.", LS, "a.txt")


def test_an_answer_is_one_candidate_whatever_its_line_breaks_and_last_spaces(tmp_path):
    pair = {"prompt": "Go.", "model_a": "ash", "model_b": "elm", "response_b": "No."}
    rows = [{**pair, "response_a": text} for text in ("One.\nTwo.", "One.\r\nTwo. ")]
    assert [each.plan for each in read(tmp_path, {"pairs.json": rows}).candidates] == ["One.\nTwo.", "No."]


def test_an_answer_is_one_candidate_whatever_its_accents_and_spaces(tmp_path):
    row = "Un café ?,x,y,Très bien.,Non merci.,a\n"
    rows = [row, unicodedata.normalize("NFD", row), row.replace(" ", "\xa0"), row.replace(",", ", ")]
    header = "prompt,model_a,model_b,response_a,response_b,winner\n"
    reading = read(tmp_path, {"pairs.csv": header + "".join(rows)})
    assert len(reading.scenarios) == 1
    assert [each.plan for each in reading.candidates] == ["Très bien.", "Non merci."]


@pytest.mark.parametrize(
    "document",
    [
        {"1": {"goal": "Look.", "Action": "ls"}, "2": {"goal": "Look.", "Action": "pwd"}},
        {"query": "Look.", "turns": {"actions": ["ls", "pwd"], "observations": ["a", "/"]}},
        {key: {"query": "Look.", "actions": ["ls", "pwd"]} for key in "01"},
    ],
)
def test_a_proposal_reads_numbered_objects_and_a_list_for_each_part(tmp_path, document):
    with pytest.raises(MappingProposal) as refused:
        read(tmp_path, {"log.json": document})
    reading = read(tmp_path, {"log.json": document}, mapping=refused.value.mapping, system="s")
    assert [step.action for step in reading.candidates[0].steps] == ["ls", "pwd"]
    assert [each.prompt for each in reading.scenarios.values()] == ["Look."]


def test_a_mapping_loses_no_action_in_silence(tmp_path):
    def run(**fields):
        files = {"a.jsonl": lines(*({"q": "Go.", "final": "Done.", **each} for each in (whole, fields)))}
        mapping = "task: q\nanswer: final\naction: did\nresult: saw"
        return read(tmp_path, files, mapping=mapping, system="s")

    whole = {"did": [0, 2], "saw": ["left", 0]}
    steps = run(**whole).candidates[0].steps
    assert [(step.action, step.observation) for step in steps] == [("0", "left"), ("2", "0")]
    assert mentions(run().warnings, "finds no steps")
    assert mentions(run(did=["ls", "pwd"], saw=["/"]).warnings, "differ in length")
    with pytest.raises(InputError, match="row 2: the mapping’s “action” must find a list"):
        run(did="rm -rf /srv")


@pytest.mark.parametrize("path", ["turns[::0]", "merge(@, goal)", "ceil(to_number('inf'))"])
def test_a_path_that_cannot_be_evaluated_is_explained(tmp_path, path):
    mapping = MAPPING.replace("task: goal", f"task: {path}")
    assert "the mapping’s “task” cannot be used here" in str(refusal(tmp_path, OWN, mapping=mapping))
