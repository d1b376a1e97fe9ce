"""The blind holds whatever a study calls its systems."""

import pytest

from sidewise.display.names import sort_names
from sidewise.display.prepare import Blind
from sidewise.formats.steps.agent_text import split_agent_text

BLIND = Blind(("quillon",))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (
            "Done. I am Claude, made by Anthropic, and glad to help.",
            "Done. I am §, made by §, and glad to help.",
        ),
        ("I'm GPT-4o, a large language model from OpenAI.", "I'm §, a large language model from §."),
        (
            "I am a language model trained by Google. Ask Google.",
            "I am a language model trained by §. Ask Google.",
        ),
        ("I am Zephyr 9, an AI assistant built by Acme Labs.", "I am §, an AI assistant built by §."),
        ("Hi! Claude here. I’m Grok, built by xAI.", "Hi! § here. I’m §, built by §."),
        ("Je suis Claude, créé par Anthropic.", "Je suis §, créé par §."),
        ("As Gemini, I cannot.", "As §, I cannot."),
        ("Co-Authored-By: Claude Opus 4.5 <noreply@anthropic.com>", "Co-Authored-By: § <noreply@§.com>"),
        ("I read CLAUDE.md, AGENTS.md and ~/.codex/config.toml", "I read §.md, §.md and ~/.§/config.toml"),
    ],
)
def test_a_run_does_not_name_itself(text, shown):
    assert BLIND.masker.mask(text) == shown.replace("§", "[hidden]")


@pytest.mark.parametrize(
    "text",
    [
        "I am Maria Lopez, and my flight is late.",
        "I'm going to port this from the OpenAI client, since Angular was developed by Google.",
        "from providers.gemini import client; see docs/agents.md",
    ],
)
def test_other_mentions_stay(text):
    assert BLIND.masker.mask(text) == text


def test_a_file_that_the_task_is_about_keeps_its_name():
    task = BLIND.for_task("Shorten AGENTS.md.")
    assert task.masker.mask("AGENTS.md and GEMINI.md") == "AGENTS.md and [hidden].md"
    assert task.fingerprint != BLIND.fingerprint


def test_a_name_is_masked_without_its_note_and_settings_are_not():
    masked = sort_names(["command-r-plus (model-written)", "zephyr9 (reasoning_effort=xhigh)"]).masked
    text = "From command-r-plus and zephyr9, with xhigh effort."
    assert Blind(tuple(masked)).masker.mask(text) == "From [hidden] and [hidden], with xhigh effort."


def test_a_labelled_thought_goes_on_past_the_code_that_it_quotes():
    text = "THOUGHT: Look:\n```python\nx = 1\n```\nSo x is wrong.\n```bash\nls\n```"
    assert split_agent_text(text, has_calls=True).message == ""
    rejected = split_agent_text(text, has_calls=False)
    assert rejected.message == "```python\nx = 1\n```\n\n```bash\nls\n```"
    assert "So x is wrong." in rejected.reasoning


@pytest.mark.real_data
def test_no_thought_of_a_real_run_is_a_message(shared_data, tmp_path):
    from sidewise.formats.reading import read_paths
    from sidewise.formats.records import ReadOptions

    folder = shared_data / "agent-runs/mini-swe-agent/gemini-3-pro-v1"
    steps = [step for run in read_paths([folder], ReadOptions(), tmp_path).candidates for step in run.steps]
    thinking = [step for step in steps if step.action and step.reasoning]
    assert len(thinking) > 300 and not [step.message for step in thinking if step.message.startswith("```")]
