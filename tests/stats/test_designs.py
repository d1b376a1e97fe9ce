"""Rankings and assistance, from a file."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sidewise
from sidewise import InputError
from sidewise.reports.boards import fit_board
from sidewise_site.cli import main
from tests.stats.helpers import by_system, study, swap_sides
from tests.stats.simulation import Population

THREE = Population((0.0, 75.0, 120.0), 0.7, 0.3)


def rankings(*rows, **columns):
    """Rows are written as "set system rank"."""
    return pd.DataFrame([row.split() for row in rows], columns=["set", "system", "rank"]).assign(**columns)


def records(board):
    return {row["system"]: (row["wins"], row["ties"], row["losses"]) for row in board.ratings}


def test_a_ranking_stands_for_all_its_pairs_in_any_order_and_spelling(tmp_path):
    table = rankings("1 x 1", "1 y 2", "1 z 2", "2 z 1", "2 x 3", "3 x 1", "4 x NA", "4 y 1")
    result = sidewise.rate(table)
    assert records(result[0]) == {"x": (2, 0, 1), "y": (0, 1, 1), "z": (1, 1, 1)}
    assert "without a rank (row 6)" in result.warnings[0] and "no other in its set" in result.warnings[1]
    path = tmp_path / "ranks.csv"
    path.write_text("Pilot\n\n" + table[::-1].to_csv(sep=";", index=False, header=["Set", "Model", "Place"]))
    assert sidewise.rate(path, columns={"rank": "Place"})[0].ratings == result[0].ratings


def test_people_who_rank_a_set_of_one_name_are_kept_apart():
    table = rankings("1 x 1", "1 y 2", "1 x 2", "1 y 1")
    with pytest.raises(InputError, match=r"row 2.*“x” is in this set already.*annotator column"):
        sidewise.rate(table)
    assert records(sidewise.rate(table.assign(worker=list("aabb")))[0])["x"] == (1, 0, 1)
    assert sidewise.rate(table.assign(attempt=list("1122")))[0].judgments == 4


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (rankings("1 x 1", "1 y best"), "row 1.*best"),
        (rankings("1 x 1", "1 y -1"), "row 1"),
        (rankings("1 x 1", "1 y 2").assign(system=["x", ""]), "row 1.*system is empty"),
        (rankings(*(f"1 s{number} {number}" for number in range(51))), "more than 50 candidates"),
    ],
)
def test_a_bad_ranking_names_its_row(table, cause):
    with pytest.raises(InputError, match=cause):
        sidewise.rate(table)


def test_sets_are_resampled_whole_and_implied_pairs_have_no_sides():
    frame = Population((0.0,) * 5).rankings(
        np.random.default_rng(0), scenarios=1, annotators=1, sets=200, size=5
    )
    frame = frame.drop(columns=["scenario", "annotator"]).assign(implied=True)
    result, usual = sidewise.rate(frame, explain=True), sidewise.rate(frame, resample="judgment")
    assert result[0].method["resample"] == "set"
    # Pairs that share a candidate correlate by a third, which doubles the variance in sets of five.
    assert np.mean([gap["se"] for gap in result[0].gaps]) / usual[0].gaps[0]["se"] == pytest.approx(
        1.41, abs=0.15
    )
    assert "shown side by side" in result.analysis["slices"][0]["side_bias"]["reason"]


def test_a_column_of_train_and_test_is_no_set():
    frame = study().drop(columns=["scenario", "annotator"])
    assert (
        sidewise.rate(frame.assign(set=["train", "test"] * 180))[0].ratings == sidewise.rate(frame)[0].ratings
    )


def test_a_liking_for_the_newer_candidate_is_found_in_shown_pairs_alone():
    frame = study(planted=(0, 0, 0), ties=0)
    newer = np.where(
        np.random.default_rng(1).random(360) < 0.75,
        frame["winner"],
        frame["winner"].map({"a": "b", "b": "a"}),
    )
    implied = frame.assign(newer=frame["winner"].map({"a": "b", "b": "a"}), implied=True)
    both = pd.concat([frame.assign(newer=newer, implied=False), implied], ignore_index=True)
    found = sidewise.rate(both, explain=True).analysis["slices"][0]["newer_bias"]
    assert found["judgments"] == 360 and found["low"] < 400 * np.log10(3) < found["high"]
    assert "entered its set later" in found["summary"]


def with_a_judge(seed=0, **judge):
    sizes = {"scenarios": 500, "annotators": 30, "judgments": 300}
    return THREE.with_a_judge(np.random.default_rng(seed), **sizes, **judge)


def test_a_good_judge_narrows_a_board_whichever_side_is_first(tmp_path):
    people, verdicts = with_a_judge(insight=1)
    (board,), (plain,) = sidewise.rate(people, assist=[verdicts]), sidewise.rate(people)
    assert board.worth > 1.1 and "model-assisted" in board.title and "worth" not in plain.to_dict()
    assert board.worth == pytest.approx(
        sum(g["se"] ** 2 for g in plain.gaps) / sum(g["se"] ** 2 for g in board.gaps)
    )
    people.to_csv(tmp_path / "people.csv", index=False)
    swap_sides(verdicts.astype(str), verdicts.index[::2])[::-1].to_csv(tmp_path / "model.csv", index=False)
    arguments = ["rate", str(tmp_path / "people.csv"), "--assist", str(tmp_path / "model.csv"), "--json"]
    (printed,) = json.loads(CliRunner().invoke(main, arguments).stdout)["leaderboards"]
    assert [row["rating"] for row in printed["ratings"]] == pytest.approx(list(by_system(board).values()))
    assert printed["method"]["assisted"]["by"] == ["model"]


def test_a_biased_judge_does_not_move_the_gap():
    shifts = []
    for seed in range(30):
        people, verdicts = with_a_judge(seed, insight=1, favour=2)
        plain, helped = (fit_board(people, resamples=20, judges=each) for each in (None, {"model": verdicts}))
        shifts.append(by_system(helped)["system 000"] - by_system(plain)["system 000"])
    assert abs(np.mean(shifts)) < 3 < np.std(shifts)


def test_a_judge_of_only_the_peoples_own_pairs_adds_nothing():
    people, _ = with_a_judge(insight=1)
    (board,) = sidewise.rate(people, assist=people.drop(columns="annotator"))
    assert board.worth == pytest.approx(1) and by_system(board) == pytest.approx(
        by_system(sidewise.rate(people)[0])
    )


def test_verdicts_that_cannot_help_say_so():
    people, verdicts = with_a_judge(insight=1)
    with pytest.raises(InputError, match="need a scenario column"):
        sidewise.rate(people, assist=[verdicts.drop(columns="scenario")])
    assert "plain ratings" in sidewise.rate(people, assist=[verdicts[:30]])[0].warnings[-1]
    chosen = verdicts[(verdicts["winner"] == "a") | (verdicts.index % 5 == 0)][:300]
    assert "no random sample" in sidewise.rate(chosen, assist=[verdicts])[0].warnings[-1]


def test_a_model_among_the_annotators_is_named():
    frame = study()
    assert not sidewise.rate(frame.replace("annotator 1", "Claude Martin")).warnings
    frame.loc[60:, "annotator"] = "gpt-4o-2024"
    result = sidewise.rate(frame)
    assert "“gpt-4o-2024” looks like a model" in result.warnings[0]
    assert not any("resample by" in warning for warning in result[0].warnings)


@pytest.mark.real_data
def test_gpt_4_is_worth_a_little_on_arena_votes(shared_data):
    people = pd.read_csv(shared_data / "assisted" / "people.csv", dtype=str)
    verdicts = [shared_data / "assisted" / "gpt-4.csv"]
    worths = [
        sidewise.rate(people.sample(1000, random_state=seed), assist=verdicts)[0].worth for seed in range(6)
    ]
    assert 1.08 <= np.mean(worths) < 1.15


def test_the_planner_prices_sets_and_stopping_and_recommends_one():
    plan = sidewise.plan(systems=5, scenarios=2000, gap=100)
    cost = {(row["set_size"], row["stops"]): row["expected_cost"] for row in plan.designs}
    assert cost[2, False] == pytest.approx(plan.cost) and 1.9 < cost[2, False] / cost[5, False] < 2.3
    assert 0.85 < cost[2, True] / cost[2, False] < 0.95 and "sets of 5, stopping when" in plan.advice[-1]
    own = sidewise.plan(systems=5, scenarios=2000, gap=100, set_size=5, looks=5)
    assert own.expected_judgments < own.judgments and own.power >= 0.8
    assert sidewise.plan(systems=5, scenarios=2000, gap=100, worth=1.1).judgments < plan.judgments
    with pytest.raises(InputError, match="size of a set"):
        sidewise.plan(systems=2, scenarios=50, gap=100, set_size=3)
