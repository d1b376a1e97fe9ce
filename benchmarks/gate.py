"""How often `compare --gate` passes a simulated version, when it is run after every judgment.

python benchmarks/gate.py [--studies N]
"""

import harness  # isort: skip

import argparse

import numpy as np

from tests.stats.gate import ever_passes, version_behind_by

# Scenarios, annotators, the annotators' spread, the share of ties, judgments, and the margin.
DESIGNS = (
    (50, 15, 0.3, 0.0, 300, 35),
    (50, 5, 0.6, 0.0, 300, 35),
    (20, 10, 0.3, 0.6, 60, 70),
    (100, 20, 0.3, 0.2, 400, 70),
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=400)
    studies = parser.parse_args().studies
    harness.print_setting()
    harness.print_header(
        "Scenarios",
        "Annotators",
        "Spread",
        "Ties",
        "Judgments",
        "Margin",
        "Passed at the margin",
        "Passed if equal",
    )
    for seed, design in enumerate(DESIGNS):
        scenarios, annotators, spread, ties, judgments, margin = design
        rng, shares = np.random.default_rng(seed), []
        for behind, count in ((margin, studies), (0, studies // 10)):
            population = version_behind_by(behind, spread, ties)
            frames = (
                population.study(rng, scenarios=scenarios, annotators=annotators, judgments=judgments)
                for _ in range(count)
            )
            shares.append(
                np.mean([ever_passes(frame.sample(frac=1, random_state=rng), margin) for frame in frames])
            )
        harness.print_row([*design, *(f"{share:.1%}" for share in shares)])


if __name__ == "__main__":
    main()
