"""Simulated studies, dealt by Sidewise's own schedule: what sets and stopping early save, and a late system.

python benchmarks/dealing.py [designs|newcomer] [--studies N]
"""

import harness  # isort: skip

import argparse
import math
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import scipy

import sidewise
from sidewise.reports.boards import fit_board
from sidewise.stats.looks import Look, stretch_at
from sidewise.stats.planner import OVERLAP_REPEATS
from sidewise.stats.scale import SIGNIFICANCE
from studies.allocation import Allocation, Group, Quotas, grow_set
from tests.stats.simulation import Population, rough_scores

SCENARIOS, GAP, PAIRS_EACH, RESAMPLES = 200, 80, 20, 300
MOMENTS = 25  # at which a watched study is looked at
STRIDE = 100  # a candidate's number is its scenario's times this, plus its system's


def deal(systems, budget, *, set_size=2, judged=None, scenarios=SCENARIOS):
    """The sets that a budget buys, in the order in which annotators get them."""
    groups = []
    for scenario in range(scenarios):
        system_of = {scenario * STRIDE + system: system for system in range(systems)}
        groups.append(
            Group(scenario, None, "", {system: [each] for each, system in system_of.items()}, system_of)
        )
    per_pair = max(OVERLAP_REPEATS, math.ceil(budget / scenarios / math.comb(systems, 2)))
    allocation = Allocation(groups, {}, judged or {}, Quotas(per_pair, 0.2, 2, set_size, True))
    allocation.spend(budget, budget)
    targets = {item: target for item, (_, target) in allocation.added.items()}
    sizes, placed, turns = Counter(targets.values()), Counter(), {}
    for item, target in targets.items():
        turns[item] = [(taken + placed[target] / sizes[target]) / target for taken in range(target)]
        placed[target] += 1
    sets = []
    while waiting := {item: own[0] for item, own in turns.items() if own}:
        front = min(waiting, key=waiting.get)
        nearby = {item: turn for item, turn in waiting.items() if item[0] // STRIDE == front[0] // STRIDE}
        sets.append(sorted(grow_set(front, nearby, set_size)))
        for item in combinations(sets[-1], 2):
            turns[item].pop(0)
    return sets


def judge(population, sets, rng, scenarios=SCENARIOS, pairs_each=PAIRS_EACH):
    """Annotators come one after another. Each ranks a set by its strengths plus Gumbel noise."""
    rows = [(number, *pair) for number, own in enumerate(sets) for pair in combinations(own, 2)]
    own, left, right = np.transpose(rows)
    annotator = np.searchsorted(own, own) // pairs_each
    by_scenario, by_annotator = population.strengths(rng, scenarios, annotator.max() + 1)
    luck = rng.gumbel(size=(len(sets), len(population.planted)))
    felt = [
        by_scenario[side // STRIDE, side % STRIDE]
        + by_annotator[annotator, side % STRIDE]
        + luck[own, side % STRIDE]
        for side in (left, right)
    ]
    # A share of the upsets, and as many of the expected wins, become ties. That leaves the mean as it is.
    lead = felt[0] - felt[1]
    chance = scipy.special.expit(lead - luck[own, left % STRIDE] + luck[own, right % STRIDE])
    tied = np.minimum(chance, 1 - chance) / np.where(lead > 0, chance, 1 - chance) * population.tie_share
    names = np.array(population.systems)
    return pd.DataFrame(
        {
            "system_a": names[left % STRIDE],
            "system_b": names[right % STRIDE],
            "winner": np.where(rng.random(len(own)) < tied, "tie", np.where(lead > 0, "a", "b")),
            "scenario": left // STRIDE,
            "annotator": annotator,
            "set": own,
        }
    ).astype("category")


def run_design(systems, judgments, set_size, studies):
    """The power in each of three ways and the share of the work used; and the candidates in all of it."""
    population, rng = Population.with_true_gap(GAP, systems, 0.7, 0.3), np.random.default_rng(systems)
    sets, wanted = deal(systems, judgments, set_size=set_size), population.systems[:: 1 - systems]

    def finds(board):
        return any([gap["a"], gap["b"]] == wanted and gap["p_adjusted"] < SIGNIFICANCE for gap in board.gaps)

    outcomes, shares = [], np.arange(1, MOMENTS + 1) / MOMENTS
    threshold = -scipy.special.ndtri(SIGNIFICANCE / 2 / math.comb(systems, 2))
    for _ in range(studies):
        frame, stop = judge(population, sets, rng), None
        unwatched = finds(fit_board(frame, resamples=RESAMPLES))
        lengths = np.ceil(len(frame) * shares).astype(int)
        for share, length, rough in zip(shares, lengths, rough_scores(frame, lengths), strict=True):
            if share < 1 and rough < 0.9 * threshold * stretch_at(share):  # too far from a claim to fit
                continue
            board = fit_board(frame[:length], resamples=RESAMPLES, look=Look(share))
            if not stop and (share == 1 or board.method["look"]["finding"] == "decided"):
                stop = finds(board), share
            if finds(board):
                break
        outcomes.append([unwatched, finds(board), *stop])
    return np.mean(outcomes, axis=0), sum(map(len, sets))


def compare_designs(studies):
    harness.print_header(
        *("Systems", "Dealt in", "Judgments at most", "Power, unwatched", "Watched", "Stopping when decided"),
        *("Work used", "The planner expected", "Candidates read", "Saving"),
    )
    for systems in (2, 3, 5):
        rows = [
            row
            for row in sidewise.plan(systems=systems, scenarios=SCENARIOS, gap=GAP).designs
            if row["stops"]
        ]
        for row in rows:
            shares, read = run_design(systems, row["judgments"], row["set_size"], studies)
            used = read * shares[-1]
            harness.print_row(
                [
                    *(systems, row["name"].partition(",")[0], f"{row['judgments']:,}"),
                    *(f"{each:.1%}" for each in (*shares, row["expected_cost"] / row["cost"])),
                    *(f"{used:,.0f}", f"{2 * rows[0]['judgments'] / used:.2f}×"),
                ]
            )


def newcomer(studies):
    """Five systems have 1,500 judgments, and a sixth joins. Even dealing ignores what the board has."""
    planted = (0.0, 40.0, 80.0, 120.0, 160.0, 100.0)
    population, null = Population(planted, 0.7, 0.3), Population((0.0,) * 6, 0.7, 0.3)
    truth = dict(zip(population.systems, population.true_ratings(), strict=True))
    new, earlier = population.systems[-1], deal(5, 1500)
    judged = Counter((None, one % STRIDE, other % STRIDE) for one, other in earlier)
    harness.print_header(
        "Dealing", "New judgments", "With the newcomer", "Width of its interval", "Holds", "False claims"
    )
    for name, known, budget in (("Even", None, 900), ("By need", judged, 360), ("By need", judged, 540)):
        later, rng = deal(6, budget, judged=known), np.random.default_rng(budget)
        boards = [
            fit_board(judge(population, earlier + later, rng), resamples=RESAMPLES) for _ in range(studies)
        ]
        nulls = (fit_board(judge(null, earlier + later, rng), resamples=RESAMPLES) for _ in range(studies))
        own = [gap for board in boards for gap in board.gaps if new in (gap["a"], gap["b"])]
        widths = [
            row["high"] - row["low"] for board in boards for row in board.ratings if row["system"] == new
        ]
        shares = [
            np.mean([other % STRIDE == 5 for _, other in later]),
            np.mean([gap["low"] <= truth[gap["a"]] - truth[gap["b"]] <= gap["high"] for gap in own]),
            np.mean([any(gap["p_adjusted"] < SIGNIFICANCE for gap in board.gaps) for board in nulls]),
        ]
        harness.print_row(
            [
                name,
                budget,
                f"{shares[0]:.0%}",
                f"{np.mean(widths):.1f}",
                *(f"{each:.1%}" for each in shares[1:]),
            ]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["designs", "newcomer"])
    parser.add_argument("--studies", type=int, default=1000)
    options = parser.parse_args()
    harness.print_setting()
    {"designs": compare_designs, "newcomer": newcomer}[options.what](options.studies)
