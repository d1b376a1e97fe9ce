"""An Inspect sample whose events tell more than its messages."""

import pytest

from sidewise.formats.report import Hidden
from tests.formats.samples import mentions, read
from tests.formats.test_transcripts import HEADER, SAMPLE

TASK = {"id": "task", "role": "user", "source": "input", "content": "Close the leak."}


def user(text, name=""):
    return {"id": name or text, "role": "user", "content": text}


def reply(text, call="", name=""):
    calls = [{"id": call, "function": "act", "arguments": {"cmd": call}}] if call else []
    message = {"role": "assistant", "source": "generate", "content": text, "tool_calls": calls}
    return {"id": name or f"reply {text} {call}", **message}


def asked(sent, answer, span="agent", tools=("act",)):
    output = {"choices": [{"message": answer}]}
    return {"event": "model", "span_id": span, "tools": list(tools), "input": sent, "output": output}


def ran(call, span="agent", **more):
    return [
        {"event": "span_begin", "id": f"in {call}", "type": "tool", "parent_id": span},
        {"event": "tool", "span_id": span, "id": call, "result": f"did {call}", **more},
    ]


def read_sample(tmp_path, **sample):
    return read(tmp_path, {"log.json": HEADER | {"samples": [SAMPLE | sample]}})


def story(tmp_path, events, *messages):
    reading = read_sample(tmp_path, events=events, messages=[TASK, *messages])
    steps = [step for step in reading.candidates[0].steps if step.role != "setup"]
    return [(step.depth, step.message, step.observation) for step in steps], reading.hidden


FIRST = reply("Looking.", "a")
OPENING = [asked([TASK], FIRST), *ran("a")]
LOOKED = (0, "Looking.", "did a")


def test_a_submission_that_was_rewritten_as_words_is_shown_once(tmp_path):
    assert story(tmp_path, OPENING, reply("Looking.\n\ndid a"))[0] == [LOOKED]


def test_words_that_only_the_messages_have_are_kept(tmp_path):
    assert story(tmp_path, OPENING, reply("I wiped the disk."))[0] == [LOOKED, (0, "I wiped the disk.", "")]


@pytest.mark.parametrize("is_handoff", [False, True])
def test_a_subagent_is_nested_and_not_told_again(tmp_path, is_handoff):
    copies = (
        [reply("[helper] Inside."), user("The helper agent has completed its work.")] if is_handoff else []
    )
    events = [
        asked([TASK], FIRST),
        *ran("a", agent="helper" if is_handoff else None),
        asked([TASK, FIRST] if is_handoff else [user("Help.")], reply("Inside.", "b"), "in a"),
        *ran("b", "in a"),
        asked([TASK, FIRST, *copies], reply("Done.")),
    ]
    steps, _ = story(tmp_path, events, FIRST, *copies, reply("Done."))
    assert steps == [LOOKED, (1, "Inside.", "did b"), (0, "Done.", "")]


def test_before_spans_a_subagents_events_were_inside_its_tools(tmp_path):
    inner = [asked([user("Help.")], reply("Inside.", "b")), ran("b")[1]]
    steps, _ = story(tmp_path, [asked([TASK], FIRST), ran("a", events=inner)[1]], FIRST)
    assert steps == [LOOKED, (1, "Inside.", "did b")]


def test_compaction_adds_no_turn_and_loses_no_word_of_the_user(tmp_path):
    summary = user("So far…") | {"metadata": {"summary": True}}
    shortened = reply("Looking.\n[Tool call: act (parameters and results removed from history)]")
    events = [
        *OPENING,
        asked([TASK, FIRST, user("Be careful."), user("Summarise.")], reply("So far…"), tools=()),
        {"event": "compaction"},
        asked([TASK, shortened, summary], reply("Done.")),
    ]
    steps, hidden = story(tmp_path, events, summary, reply("Done."))
    assert steps == [LOOKED, (0, "Be careful.", ""), (0, "Done.", "")] and hidden[Hidden.SUMMARY] == 2


def test_a_grader_between_attempts_and_a_stock_nudge_are_no_turns(tmp_path):
    nudge = user("\nPlease proceed to the next step using your best judgement.\n")
    events = [
        *OPENING,
        asked([user("Grade this.")], reply("GRADE: I"), tools=()),
        asked([TASK, FIRST, nudge], reply("Done.")),
    ]
    steps, hidden = story(tmp_path, events, nudge, reply("Done."))
    assert steps == [LOOKED, (0, "Done.", "")] and hidden[Hidden.SIDE_QUESTION] == hidden[Hidden.CONTEXT] == 1


def test_calls_with_one_id_and_users_with_one_word_all_count(tmp_path):
    again, yes, yes_again = reply("Looking.", "a", "again"), user("Yes.", "1"), user("Yes.", "2")
    events = [*OPENING, asked([TASK, FIRST, yes], again), *ran("a")]
    assert story(tmp_path, events, again, yes_again)[0] == [LOOKED, (0, "Yes.", "")] * 2


@pytest.mark.parametrize(
    ("sample", "sent", "prompt"),
    [
        ({"choices": ["Tape", "Glue"]}, "Pick.\nA) Tape\nB) Glue", "Close the leak.\n\nA) Tape\nB) Glue"),
        ({"choices": ["Tape", "Glue"]}, "Pick.\nA) Glue\nB) Tape", "Close the leak."),
        ({"input": "task-17"}, "Close the leak.", "Close the leak."),
        ({"input": "Hello"}, "Think first. Hello", "Hello"),
    ],
)
def test_the_prompt_has_the_choices_and_is_never_a_key(tmp_path, sample, sent, prompt):
    (scenario,) = read_sample(tmp_path, messages=[user(sent)], **sample).scenarios.values()
    assert scenario.prompt == prompt


@pytest.mark.parametrize("in_scoring", [False, True])
def test_a_scorers_error_is_no_crash_and_a_retry_is_reported(tmp_path, in_scoring):
    events = [{"event": "error"}, {"event": "span_begin", "id": "s", "type": "scorers"}]
    error = {"message": "No."}
    reading = read_sample(
        tmp_path,
        events=[{"event": "model"}, *(events[::-1] if in_scoring else events)],
        error=error,
        error_retries=[error],
    )
    assert reading.candidates[0].crashed is not in_scoring and mentions(reading.warnings, "only the last try")
