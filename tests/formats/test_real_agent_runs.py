"""The counts here are those of the samples' SOURCES.md, and of the failing inputs' README."""

import pytest

from sidewise.formats.reading import read_paths
from sidewise.formats.records import ReadOptions

pytestmark = pytest.mark.real_data


@pytest.fixture
def sample(shared_data, tmp_path):
    return lambda *names: read_paths([shared_data / name for name in names], ReadOptions(), tmp_path)


# For each run in the order of its file: calls, whether it has a patch, its outcome, and whether it crashed.
@pytest.mark.parametrize(
    ("folder", "calls", "patches", "outcomes", "crashes"),
    [
        ("mini-swe-agent/gemini-3-pro-v1", [46, 21, 46, 33, 45, 46, 35, 55, 39, 44], 10, "1010011111", 0),
        ("mini-swe-agent/deepseek-chat-v2", [48, 90, 103, 59, 94, 73, 85, 100], 8, "11011011", 0),
        ("mini-swe-agent/deepseek-reasoner-v2", [15, 0, 55], 1, "---", 2),
        ("swe-agent/swe-smith", [17, 22], 2, "01", 0),
        ("swe-agent/gpt4-2024", [12], 1, "-", 0),
        ("openhands/java-gpt-4o", [50, 39, 26, 50], 4, "----", 0),
        ("openhands/ponyc-llama-4", [23, 33, 49], 3, "---", 0),
        ("openhands/sdk-events", [44, 59], 0, "--", 0),
        ("claude-code/vibelens-session", [219 + 33], 0, "-", 0),
        ("claude-code/agentcmd-sessions", [5, 27, 23], 0, "---", 0),
        ("codex/vibelens-rollout", [14], 0, "-", 0),
        ("codex/agtrace-rollout", [5], 0, "-", 0),
        ("harbor/codetracer-kimi", [34, 66, 53, 84, 1, 12, 21], 0, "000101-", 0),
    ],
)
def test_counts(sample, folder, calls, patches, outcomes, crashes):
    reading = sample(f"agent-runs/{folder}")
    runs = reading.candidates
    assert [run.calls for run in runs] == calls
    assert "".join({None: "-", 0: "0", 1: "1"}[run.facts.outcome] for run in runs) == outcomes
    assert (sum(bool(run.patch) for run in runs), sum(run.crashed for run in runs)) == (patches, crashes)
    assert len({run.system for run in runs}) == 1 and not reading.left_out
    assert [each for each in reading.warnings if not each.startswith("Numbered placeholders")] == []


def test_conversations_without_a_task_id_meet_the_runs_of_the_same_issue(sample):
    reading = sample("agent-runs/openhands/sdk-events", "agent-runs/mini-swe-agent/gemini-3-pro-v1")
    own = [run.scenario for run in reading.candidates if run.system.startswith("openhands")]
    assert own == ["matplotlib__matplotlib-24570", "pytest-dev__pytest-7571"] and len(reading.scenarios) == 10
