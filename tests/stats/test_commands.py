import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import sidewise
from sidewise.reports.figures import draw_boards, render
from sidewise_site.cli import main
from tests.stats.helpers import judgments, study


@pytest.fixture
def frame():
    return study().assign(step_limit=[15, 50] * 180, tags=["x;y", "x", "y"] * 120)


@pytest.fixture
def path(frame, tmp_path):
    frame.to_csv(tmp_path / "judgments.csv", index=False)
    return tmp_path / "judgments.csv"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_rate_loads_only_what_it_uses(path):
    script = (
        "import sys; from sidewise_site.cli import load, main; load('rate');"
        "assert 'numpy' not in sys.modules;"
        "import sidewise.api, sidewise.stats.step_labels;"
        "assert not {'scipy.special', 'scipy.sparse'} & set(sys.modules);"
        "main(sys.argv[1:], standalone_mode=False); print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, "rate", path], check=True, capture_output=True)
    heavy = {"pandas", "matplotlib", "django", "openpyxl", "PIL", "av", "sidewise.formats.readers"}
    loaded = done.stdout.decode().splitlines()[-1].split()
    assert heavy.intersection(loaded) == {"pandas"}


@pytest.mark.parametrize(
    ("options", "slices"),
    [
        ([], [{"step_limit": 15}, {"step_limit": 50}]),
        (["--pool-step-limits"], [{}]),
        (["--pool-step-limits", "--by", "tags"], [{"tag": "x"}, {"tag": "y"}]),
    ],
)
def test_rate_splits_by_step_limit_unless_told_to_pool(path, options, slices):
    boards = json.loads(run("rate", path, "--json", *options).stdout)["leaderboards"]
    assert [board["slice"] for board in boards] == slices
    assert boards[0]["method"].items() >= {"resample": "both", "resamples": 1000, "seed": 0}.items()
    assert boards[0]["exploratory"] == ("family" in boards[0]["method"]) == ("--by" in options)


def test_a_dataframe_gives_what_its_file_gives(frame, path):
    result = sidewise.rate(frame)
    assert result.to_dict() == json.loads(run("rate", path, "--json").stdout)
    assert list(result.to_frame())[:3] == ["step_limit", "system", "rating"]
    assert len(result.gaps_frame()) == 6


def test_names_are_escaped_in_a_notebook_and_a_terminal():
    result = sidewise.rate(judgments("<script> \x1b[31m a"))
    assert "<script>" not in result._repr_html_() and "\x1b" not in result.to_text()


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_rate_prints_a_table_and_writes_a_plot(path, suffix, start):
    result = run("rate", path, "--plot", path.with_suffix(f".{suffix}"))
    assert "95% interval" in result.stdout and "in its pool" in result.stdout
    assert path.with_suffix(f".{suffix}").read_bytes().startswith(start)


def test_an_interim_board_says_so_in_its_plot():
    board = sidewise.rate(judgments("$x$ y a"))[0]
    board.interim = True
    assert b"(interim)" in render(draw_boards([board]), "svg")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--by", "colour"], "no column “colour”"),
        (["--resamples", 2], "resamples"),
        (["--plot", "x.jpg"], ".svg"),
    ],
)
def test_bad_options_exit_with_status_2(path, options, words):
    result = run("rate", path, *options)
    assert (result.exit_code, result.stdout) == (2, "") and words in result.stderr


def test_agreement_shows_the_board_without_flagged_annotators(frame, path):
    frame.loc[frame["annotator"] == "annotator 3", "winner"] = "a"
    frame.to_csv(path, index=False)
    result = json.loads(run("agreement", path, "--json").stdout)
    assert {"alpha", "low", "high", "raw_agreement", "pairs", "annotators"} <= set(result)
    assert sum(board["left_out"] for board in result["without_flagged"]) >= 30
    assert "annotator 3: Picked the left side in 30 of 30" in run("agreement", path).stdout


def test_plan_reads_a_pilot(frame, path):
    options = ["plan", "--systems", 3, "--scenarios", 100, "--gap", 100, "--pilot", path]
    found = json.loads(run(*options, "--json").stdout)
    assert found["from_pilot"]
    assert sidewise.plan(systems=3, scenarios=100, gap=100, pilot=frame).to_dict() == found
    assert "To find a gap of 100 points" in run(*options).stdout
