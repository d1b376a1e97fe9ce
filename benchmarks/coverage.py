"""How often a 95% interval holds the true gap, and how often a board claims a gap that is not there.

python benchmarks/coverage.py [--studies N] [--rows 1 2 ...] [--others] [--plain-counts]
"""

import harness  # isort: skip

import argparse
from collections import defaultdict
from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
import pandas as pd

from sidewise.reports.agreement import measure_agreement
from sidewise.reports.boards import fit_board
from sidewise.reports.explanations import Part, length_bias, side_bias
from sidewise.reports.explanations.importance import attribute_importance
from sidewise.reports.leaderboard import Leaderboard
from sidewise.stats.contrasts import compare_step_limits
from sidewise.stats.profiles import system_profiles
from sidewise.stats.scale import MIN_ANNOTATORS, SIGNIFICANCE
from tests.stats.simulation import Population

USUAL_EVERY = 4  # the usual recipe is only there for comparison, and is fitted to every fourth study
THREE = (0.0, 75.0, 120.0)
TEN = tuple(np.linspace(0, 270, 10))


@dataclass(frozen=True)
class Setting:
    scenarios: int
    annotators: int
    population: Population
    per_pair: int = 3
    workload_skew: float = 0.0
    note: str = ""

    def study(self, rng: np.random.Generator) -> pd.DataFrame:
        size = len(self.population.planted)
        return self.population.study(
            rng,
            scenarios=self.scenarios,
            annotators=self.annotators,
            judgments=self.scenarios * self.per_pair * size * (size - 1) // 2,
            workload_skew=self.workload_skew,
        )

    def without_differences(self) -> "Setting":
        planted = (0.0,) * len(self.population.planted)
        return replace(self, population=replace(self.population, planted=planted))


SETTINGS = [
    Setting(50, 45, Population(THREE)),
    Setting(50, 45, Population(THREE, 0.7)),
    Setting(50, 10, Population(THREE, 0.7, 0.3)),
    Setting(50, 10, Population(THREE, 0.7, 0.6)),
    Setting(50, 5, Population(THREE, 0.7, 0.3)),
    Setting(50, 3, Population(THREE, 0.7, 0.3)),
    Setting(50, 3, Population(THREE, 0.7, 0.6)),
    Setting(10, 10, Population(THREE, 0.7, 0.6)),
    Setting(4, 30, Population(THREE, 0.7, 0.3), per_pair=10, note="ten judgments a pair"),
    Setting(50, 10, Population(THREE, 0.7, 0.3, tie_share=0.4), note="40% of close pairs tie"),
    Setting(20, 20, Population(TEN, 0.7, 0.3), per_pair=1, note="ten systems, one judgment a pair"),
    Setting(50, 20, Population(THREE, 0.7, 0.3), workload_skew=1.5, note="one annotator does 46%"),
    Setting(50, 20, Population(THREE, 0.7, 0.6), workload_skew=1.5, note="one annotator does 46%"),
    Setting(50, 5, Population(THREE, 0.7, 0.6)),
]


def held_and_width(board: Leaderboard, truth: dict[str, float]) -> tuple[float, float]:
    held = [gap["low"] <= truth[gap["a"]] - truth[gap["b"]] <= gap["high"] for gap in board.gaps]
    return float(np.mean(held)), float(np.mean([gap["high"] - gap["low"] for gap in board.gaps]))


def measure(setting: Setting, studies: int, rng: np.random.Generator) -> list[str]:
    truth = dict(zip(setting.population.systems, setting.population.true_ratings(), strict=True))
    own, null = setting, setting.without_differences()
    usual, default, claims = [], [], 0
    for seed in range(studies):
        if setting.annotators < MIN_ANNOTATORS:  # the board then speaks only for them
            own = replace(setting, population=setting.population.of_few(rng, setting.annotators))
            null = own.without_differences()
            truth = dict(zip(own.population.systems, own.population.true_ratings(), strict=True))
        frame = own.study(rng)
        if seed % USUAL_EVERY == 0:
            usual.append(held_and_width(fit_board(frame, resample="judgment", seed=seed), truth))
        default.append(held_and_width(fit_board(frame, seed=seed), truth))
        claims += any(gap["p_adjusted"] < SIGNIFICANCE for gap in fit_board(null.study(rng), seed=seed).gaps)
    usual_held, usual_width = np.mean(usual, axis=0)
    held, width = np.mean(default, axis=0)[0], np.mean(default[::USUAL_EVERY], axis=0)[1]
    return [f"{usual_held:.1%}", f"{held:.1%}", f"{width / usual_width:.2f}", f"{claims / studies:.1%}"]


def with_scores(setting: Setting, rng: np.random.Generator) -> pd.DataFrame:
    """Scores and lengths that follow the winner more closely in some scenarios and for some annotators."""
    frame = setting.study(rng)
    lead = 1 - frame["winner"].cat.codes.to_numpy()
    for name, weight in (("focus", 0.4), ("speed", -0.2), ("length", 0.2)):
        shifts = [frame[unit].cat.codes.to_numpy() for unit in ("scenario", "annotator")]
        level, pull = sum(rng.normal(0, 0.2, (2, codes.max() + 1))[:, codes] for codes in shifts)
        frame[f"a_{name}"] = rng.normal(5 + level + (weight + pull) * lead)
        frame[f"b_{name}"] = rng.normal(5 + level)
    return frame.assign(step_limit=rng.choice([15, 50], len(frame)))


def other_intervals(frame: pd.DataFrame, seed: int) -> dict[str, list[tuple[float, float]]]:
    def ends(rows: list[dict], scale: float = 1.0) -> list[tuple[float, float]]:
        return [(row["low"] / scale, row["high"] / scale) for row in rows]

    def by_name(ratings: list[dict]) -> list[dict]:
        return sorted(ratings, key=lambda row: row["system"])

    length = length_bias.measure(Part(frame))
    unlimited = frame[["system_a", "system_b", "winner", "scenario", "annotator"]]
    return {
        "Rating": ends(by_name(fit_board(frame, seed=seed).ratings)),
        "Mean score": ends([row["scores"][0] for row in system_profiles(frame, ["focus"], "both")]),
        "Importance": ends(attribute_importance(frame, ["focus", "speed"])["weights"]),
        "Side bias": ends([side_bias.measure(Part(frame))]),
        "Length bias": ends([length], length["typical_difference"]),
        "Length-controlled rating": ends(by_name(length["board"]["ratings"])),
        "Change with step limit": ends(compare_step_limits(frame, "both")),
        "Alpha": ends([measure_agreement(unlimited, seed=seed).headline()]),
    }


def measure_others(setting: Setting, studies: int, rng: np.random.Generator) -> dict[str, str]:
    """These have no formula for their true values, which come from one very large study."""
    # With even workloads, or the truth would carry the taste of its own busiest annotator.
    sizes = {"scenarios": 300_000 // (3 * setting.per_pair), "annotators": 10_000, "workload_skew": 0.0}
    endless = with_scores(replace(setting, **sizes), rng)
    truth = {name: np.mean(ends, axis=1) for name, ends in other_intervals(endless, 0).items()}
    truth["Side bias"] = truth["Change with step limit"] = 0
    held = defaultdict(list)
    for seed in range(studies):
        for name, ends in other_intervals(with_scores(setting, rng), seed).items():
            low, high = np.transpose(ends)
            held[name].append(np.mean((low <= truth[name]) & (truth[name] <= high)))
    return {name: f"{np.mean(shares):.1%}" for name, shares in held.items()}


def print_others(positions: list[int], studies: int) -> None:
    columns = [measure_others(SETTINGS[at], studies, np.random.default_rng(at)) for at in positions]
    harness.print_header("Interval", *(f"Row {position + 1}" for position in positions))
    for name in columns[0]:
        harness.print_row([name, *(column[name] for column in columns)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=2000)
    parser.add_argument("--rows", type=int, nargs="+", choices=range(1, len(SETTINGS) + 1))
    parser.add_argument("--others", action="store_true", help="measure the intervals that are not gaps")
    parser.add_argument("--plain-counts", action="store_true", help="count groups, not effective groups")
    options = parser.parse_args()
    harness.print_setting()
    if options.plain_counts:
        mock.patch(
            "sidewise.stats.boards.pools.effective_groups", lambda sizes: (sizes > 0).sum(axis=-1)
        ).start()
    if options.others:
        print_others(harness.chosen(SETTINGS, options.rows or [3, 5]), options.studies)
        return
    harness.print_header(
        *("Scenarios", "Annotators", "Spreads", "Other", "`judgment` holds", "`both` holds"),
        *("Width, `both` ÷ `judgment`", "False claims"),
    )
    for position in harness.chosen(SETTINGS, options.rows):
        setting = SETTINGS[position]
        spreads = f"{setting.population.scenario_spread:g}, {setting.population.annotator_spread:g}"
        results = measure(setting, options.studies, np.random.default_rng(position))
        harness.print_row([setting.scenarios, setting.annotators, spreads, setting.note, *results])


if __name__ == "__main__":
    main()
