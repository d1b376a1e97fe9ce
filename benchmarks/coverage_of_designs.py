"""Coverage and false claims with sets, planned looks and a model's assistance. All are simulated.

python benchmarks/coverage_of_designs.py [--studies N] [--rows 1 2 ...]
"""

import harness  # isort: skip

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sidewise.reports.boards import fit_board
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.looks import Look
from sidewise.stats.scale import SIGNIFICANCE
from tests.stats.simulation import Population

THREE = Population((0.0, 75.0, 120.0), 0.7, 0.3)
UNLIKE = replace(THREE, annotator_spread=0.6)
FIVE = Population((0.0, 30.0, 60.0, 90.0, 120.0), 0.7, 0.3)
RESAMPLES = 300


def claims(board: Leaderboard) -> bool:
    return any(gap["p_adjusted"] < SIGNIFICANCE for gap in board.gaps)


def in_sets(population, rng, annotators, *, size, without=()):
    frame = population.rankings(rng, scenarios=50, annotators=annotators, sets=150, size=size)
    return fit_board(frame.drop(columns=list(without)), resamples=RESAMPLES)


def with_looks(population, rng, annotators, *, looks):
    """The board at the first look that makes a claim, or else at the last."""
    frame = population.study(rng, scenarios=50, annotators=annotators, judgments=450).sample(
        frac=1, random_state=rng
    )
    for number in range(1, looks + 1):
        board = fit_board(
            frame[: 450 * number // looks], resamples=RESAMPLES, look=Look(number / looks, looks)
        )
        if claims(board):
            break
    return board


def assisted(population, rng, annotators, **judge):
    people, verdicts = population.with_a_judge(
        rng, scenarios=500, annotators=annotators, judgments=300, **judge
    )
    return fit_board(people, resamples=RESAMPLES, judges={"simulated": verdicts})


ROWS: list[tuple[str, Population, int, Callable[..., Leaderboard]]] = [
    ("Sets of 3", THREE, 10, partial(in_sets, size=3)),
    ("Sets of 3", UNLIKE, 5, partial(in_sets, size=3)),
    ("Sets of 5", FIVE, 10, partial(in_sets, size=5)),
    ("Sets of 5", FIVE, 5, partial(in_sets, size=5)),
    (
        "Sets of 5, scenarios not named",
        replace(FIVE, scenario_spread=0.0),
        10,
        partial(in_sets, size=5, without=["scenario"]),
    ),
    ("Five looks", THREE, 10, partial(with_looks, looks=5)),
    ("Five looks", UNLIKE, 5, partial(with_looks, looks=5)),
    ("Ten looks", THREE, 30, partial(with_looks, looks=10)),
    ("A good judge", THREE, 30, partial(assisted, insight=1)),
    ("A good judge", UNLIKE, 5, partial(assisted, insight=1)),
    ("A useless judge", THREE, 10, partial(assisted, insight=0)),
    ("A judge that favours the worst system", THREE, 10, partial(assisted, insight=1, favour=2)),
]


def measure(
    population: Population, annotators: int, fit: Callable[..., Leaderboard], studies: int, seed: int
):
    rng = np.random.default_rng(seed)
    truth = dict(zip(population.systems, population.true_ratings(), strict=True))
    null = replace(population, planted=(0.0,) * len(population.planted))
    boards = [fit(population, rng, annotators) for _ in range(studies)]
    held = [
        gap["low"] <= truth[gap["a"]] - truth[gap["b"]] <= gap["high"] for each in boards for gap in each.gaps
    ]
    false = [claims(fit(null, rng, annotators)) for _ in range(studies)]
    worth = f"{np.mean([each.worth for each in boards]):.2f}×" if boards[0].worth else ""
    return [f"{np.mean(held):.1%}", f"{np.mean(false):.1%}", worth]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", choices=range(1, len(ROWS) + 1))
    options = parser.parse_args()
    harness.print_setting()
    harness.print_header("Design", "Annotators", "Spreads", "Holds", "False claims", "Stated worth")
    for position in harness.chosen(ROWS, options.rows):
        name, population, annotators, fit = ROWS[position]
        spreads = f"{population.scenario_spread:g}, {population.annotator_spread:g}"
        harness.print_row(
            [name, annotators, spreads, *measure(population, annotators, fit, options.studies, position)]
        )


if __name__ == "__main__":
    main()
