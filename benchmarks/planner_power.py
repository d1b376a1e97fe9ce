"""How often a study of the planner's size, dealt as Sidewise deals it, finds the gap. The target is 80%.

python benchmarks/planner_power.py [--studies N] [--rows 1 2 ...]
"""

import harness  # isort: skip

import argparse
from dataclasses import dataclass
from functools import cache

import numpy as np
from dealing import deal, judge

import sidewise
from sidewise.reports.boards import fit_board
from sidewise.stats.scale import SIGNIFICANCE
from tests.stats.simulation import Population

STUDIES_PER_PILOT = 10
dealt = cache(deal)


@dataclass(frozen=True)
class Setting:
    systems: int
    scenarios: int
    gap: float
    spreads: tuple[float, float] = (0.7, 0.3)
    tie_share: float = 0.0
    pairs_per_annotator: int = 20
    pilot: int = 0  # judgments; with a pilot, the planner is not told the spreads or the ties
    set_size: int = 2


SETTINGS = [
    Setting(2, 100, 80),
    Setting(3, 50, 100),
    Setting(3, 100, 60, pairs_per_annotator=5),
    Setting(3, 50, 80, (0, 0)),
    Setting(3, 50, 100, (0.7, 0.6)),
    Setting(3, 50, 100, tie_share=0.4),
    Setting(3, 20, 150),
    Setting(6, 60, 100),
    Setting(3, 100, 80, (1.0, 0.3), tie_share=0.3, pilot=300),
    Setting(3, 100, 80, (0.3, 0.3), tie_share=0.3, pilot=300),
    Setting(3, 200, 80),
    Setting(5, 200, 80),
    Setting(3, 200, 80, set_size=3),
    Setting(5, 200, 80, set_size=5),
]


def measure(setting: Setting, studies: int, rng: np.random.Generator) -> list[str]:
    population = Population.with_true_gap(setting.gap, setting.systems, *setting.spreads, setting.tie_share)
    wanted = {
        **{
            key: getattr(setting, key)
            for key in ("systems", "scenarios", "gap", "pairs_per_annotator", "set_size")
        },
        "seconds_per_pair": 60,
        "hourly_pay": 12,
    }
    if not setting.pilot:
        told = ("scenario_spread", "annotator_spread", "tie_share")
        plan = sidewise.plan(**wanted, **{key: getattr(population, key) for key in told})
    sizes, found = [], []
    for seed in range(studies):
        if setting.pilot and seed % STUDIES_PER_PILOT == 0:
            sizes_of_pilot = {"scenarios": setting.pilot // 9, "annotators": setting.pilot // 20}
            plan = sidewise.plan(
                **wanted, pilot=population.study(rng, judgments=setting.pilot, **sizes_of_pilot)
            )
        if not plan.reachable:
            continue
        sets = dealt(setting.systems, plan.judgments, scenarios=setting.scenarios, set_size=setting.set_size)
        frame = judge(population, sets, rng, setting.scenarios, setting.pairs_per_annotator)
        clear = [(g["a"], g["b"]) for g in fit_board(frame, seed=seed).gaps if g["p_adjusted"] < SIGNIFICANCE]
        found.append((population.systems[-1], population.systems[0]) in clear)
        sizes.append(plan.judgments)
    return [f"{np.median(sizes):,.0f}", f"{len(found):,}", f"{np.mean(found):.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=1000)
    parser.add_argument("--rows", type=int, nargs="+", choices=range(1, len(SETTINGS) + 1))
    options = parser.parse_args()
    harness.print_setting()
    harness.print_header(
        *("Systems", "Scenarios", "True gap", "Spreads", "Ties", "Pairs each", "Pilot", "Set size"),
        *("Planned judgments", "Studies", "Gap found"),
    )
    for position in harness.chosen(SETTINGS, options.rows):
        setting = SETTINGS[position]
        described = [setting.systems, setting.scenarios, setting.gap, "{:g}, {:g}".format(*setting.spreads)]
        described += [
            f"{setting.tie_share:.0%}",
            setting.pairs_per_annotator,
            setting.pilot or "none",
            setting.set_size,
        ]
        harness.print_row([*described, *measure(setting, options.studies, np.random.default_rng(position))])


if __name__ == "__main__":
    main()
