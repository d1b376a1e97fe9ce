import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

from sidewise.reports.boards import fit_board
from sidewise.stats.uncertainty import Spread, crossed
from tests.stats.helpers import judgments, study
from tests.stats.simulation import Population


def warned(board, words):
    return any(words in warning for warning in board.warnings)


def test_the_default_holds_the_true_gap_where_the_usual_recipe_does_not():
    population, rng = Population((0, 120), 0.7, 0.6), np.random.default_rng(0)
    truth = dict(zip(population.systems, population.true_ratings(), strict=True))
    held = {"both": [], "judgment": []}
    for _ in range(100):
        frame = population.study(rng, scenarios=50, annotators=8, judgments=400)
        for resample, results in held.items():
            (gap,) = fit_board(frame, resample=resample, resamples=200).gaps
            results.append(gap["low"] <= truth[gap["a"]] - truth[gap["b"]] <= gap["high"])
    assert np.mean(held["both"]) >= 0.9 > 0.8 >= np.mean(held["judgment"])


def test_the_true_gap_is_that_of_a_very_large_study():
    population = Population((0, 75, 120), 0.7, 0.6, tie_share=0.3)
    frame = population.study(np.random.default_rng(0), scenarios=30_000, annotators=30_000, judgments=200_000)
    ratings = fit_board(frame, resample="judgment", resamples=20).to_frame().sort_values("system")["rating"]
    assert ratings.to_numpy() - 1500 == pytest.approx(population.true_ratings(), abs=3)


def test_both_adds_the_annotators_excess_to_the_scenarios_variance():
    frame = study(spreads=(0.7, 0.8))
    variance = {
        unit: fit_board(frame, resample=unit).gaps_frame()["se"].to_numpy() ** 2
        for unit in ("both", "scenario", "annotator", "judgment")
    }
    excess = np.maximum(variance["annotator"] - variance["judgment"], 0)
    assert variance["both"] == pytest.approx(variance["scenario"] + excess, rel=0.01)


def test_few_annotators_lower_the_degrees_of_freedom_even_without_an_excess():
    one = np.ones(1)
    assert crossed(Spread(2 * one, 49), Spread(one, 4), one).freedom == pytest.approx(4 / (4 / 49 + 1 / 4))


def test_p_values_are_adjusted_by_holm_and_set_the_ranks():
    board = fit_board(study(planted=(0, 10, 400, 410), judgments=900))
    gaps = board.gaps_frame()
    assert gaps["p_adjusted"].to_numpy() == pytest.approx(multipletests(gaps["p"], method="holm")[1])
    assert [(row["rank_best"], row["rank_worst"]) for row in board.ratings] == [(1, 2)] * 2 + [(3, 4)] * 2
    assert "beats" in board.summary and "cannot be told apart yet" in board.summary


@pytest.mark.parametrize(
    ("changes", "resampled", "words"),
    [
        ({"annotator": "ann"}, "scenario", "speaks only for that annotator"),
        ({"scenario": "one"}, "annotator", "speaks only for that scenario"),
        ({"scenario": "", "annotator": ""}, "judgment", "names no scenarios"),
        ({"annotator": list("pqr") * 120}, "scenario", "speaks only for them"),
        ({"annotator": ["busy"] * 300 + list("pqrstu") * 10}, "both", "account for most judgments"),
    ],
)
def test_the_board_says_what_was_really_resampled(changes, resampled, words):
    board = fit_board(study().assign(**changes))
    assert board.method["resample"] == resampled
    assert warned(board, words)


def test_many_penalised_resamples_are_reported():
    assert warned(fit_board(judgments(*["x y a"] * 9, "x y b")), "of the resamples")


def test_a_gap_that_hangs_on_one_annotator_is_called_fragile():
    level = judgments(*["x y a", "x y b"] * 40, annotator=np.repeat(list("pqrs"), 20))
    frame = pd.concat([level, judgments(*["x y a"] * 60, annotator="fan")])
    assert warned(fit_board(frame, resample="judgment"), "without the annotator “fan”")
    assert not warned(fit_board(study(planted=(0, 400))), "Fragile")


def test_a_circle_is_reported():
    assert warned(fit_board(judgments(*["x y a", "y z a", "z x a"] * 12)), "run in a circle")
    assert not warned(fit_board(study()), "circle")
