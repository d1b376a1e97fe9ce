"""How often a simulated study, used as people use one, names a winner among systems that do not differ.

python benchmarks/false_claims.py [categories] [watching] [annotators] [--studies N]
"""

import harness  # isort: skip

import argparse
from collections import Counter
from functools import cache

import numpy as np

from sidewise.reports.boards import fit_board, fit_slices
from sidewise.reports.claims import Terms
from sidewise.stats.looks import Look
from sidewise.stats.scale import SIGNIFICANCE
from sidewise.stats.slices import standard_slices
from tests.stats.simulation import Population, rough_scores

SCENARIOS = 50
RESAMPLES_WATCHED = 300
# In twentieths of the first plan. After it, every second one.
MOMENTS = (*range(1, 21), *range(22, 61, 2))


def claims(board):
    return any(gap["p_adjusted"] < SIGNIFICANCE for gap in board.gaps)


def far_from_a_claim(frame):
    """A rough score below which no board is fitted. A claim takes 1.96, or 2.39 with three systems."""
    return 1.6 if len(frame["system_a"].cat.categories) == 2 else 1.9


def categories(studies):
    harness.print_header(
        "Annotators", "Spreads", "Studies", "A winner in any category", "The ranking differs"
    )
    for annotators, spread, count in ((45, 0.3, studies // 2), (10, 0.6, studies // 4)):
        population, rng = Population((0.0,) * 3, 0.7, spread), np.random.default_rng(annotators)
        winners = differences = 0
        for _ in range(count):
            frame = population.study(rng, scenarios=SCENARIOS, annotators=annotators, judgments=900)
            frame["step_limit"] = np.where(np.arange(900) // 3 % 2, 15, 50)
            frame["harm_category"] = (frame["scenario"].cat.codes % 5).astype(str)
            slices = (each for each in standard_slices(frame) if "harm_category" in each[0])
            boards = list(fit_slices(frame, slices, Terms()))
            winners += any(map(claims, boards))
            differences += boards[0].method["family"]["interaction_p"] < SIGNIFICANCE
        shares = [f"{each / count:.1%}" for each in (winners, differences)]
        harness.print_row([annotators, f"0.7, {spread}", f"{count:,}", *shares])


def lives(frame, step):
    """For each way to run this study, whether any board that it shows makes a claim."""

    rough = dict(zip(MOMENTS, rough_scores(frame, [moment * step for moment in MOMENTS]), strict=True))

    @cache
    def plain(moment):
        return rough[moment] > far_from_a_claim(frame) and claims(
            fit_board(frame[: moment * step], resamples=RESAMPLES_WATCHED)
        )

    def claimed(moment, end, earlier=()):
        """In a stage that is planned to `end`, after stages that ended at the moments in `earlier`."""
        if not plain(moment):  # no other board claims more
            return False
        stage = np.searchsorted(earlier, np.arange(moment * step) / step, side="right") + 1.0
        seen = frame[: moment * step].assign(plan_stage=np.where(stage > len(earlier), np.nan, stage))
        start = max(earlier, default=0)
        look = Look((moment - start) / (end - start))
        return claims(fit_board(seen, resamples=RESAMPLES_WATCHED, look=look))

    def watched(until, end, earlier=(), since=0):
        start = max((since, *earlier))
        return any(claimed(moment, end, earlier) for moment in MOMENTS if start < moment <= until)

    def closed(at, end, earlier=()):
        return watched(at, end, earlier) or claimed(at, at, earlier)

    return {
        "Watched throughout": watched(20, 20),
        "Closed at 60%": closed(12, 20),
        "Closed at 50%, reopened and finished": closed(10, 20) or watched(20, 20, (10,)),
        "Closed at 30% and at 60%, and reopened each time": closed(6, 20)
        or closed(12, 20, (6,))
        or watched(20, 20, (6, 12)),
        "Budget doubled at 90%": watched(18, 20) or watched(40, 40, since=18),
        "Budget raised at 90%, twice": watched(18, 20)
        or watched(36, 40, since=18)
        or watched(60, 60, since=36),
        "Budget raised after the end, twice": watched(20, 20)
        or watched(40, 40, (20,))
        or watched(60, 60, (20, 40)),
        "Closed the moment that a plain board would show a winner": any(map(plain, range(1, 21))),
    }


def watching(studies):
    def in_turn(rng):
        population = Population((0.0,) * 3, 0.7, 0.3)
        return population.study(rng, scenarios=SCENARIOS, annotators=69, judgments=1380, in_turn=True)

    def together(rng):
        frame = Population((0.0,) * 2, 0.7, 0.6).study(rng, scenarios=SCENARIOS, annotators=10, judgments=900)
        return frame.sample(frac=1, random_state=rng)

    columns = []
    for seed, make in enumerate((in_turn, together)):
        rng, found = np.random.default_rng(seed), Counter()
        for _ in range(studies):
            frame = make(rng)
            found.update(lives(frame, len(frame) // MOMENTS[-1]))
        columns.append(found)
    harness.print_header("The study is", "Three systems, a crowd", "Two systems, a team")
    for name in columns[0]:
        harness.print_row([name, *(f"{found[name] / studies:.1%}" for found in columns)])


def annotators(studies):
    harness.print_header("Annotators", "Studies", "False claims", "Claims about annotators at large")
    count = 3 * studies
    for few in (1, 2, 3, 4):
        rng, false, at_large = np.random.default_rng(few), 0, 0
        for _ in range(count):
            population = Population((0.0,) * 3, 0.7, 0.6).of_few(rng, few)
            frame = population.study(rng, scenarios=SCENARIOS, annotators=few, judgments=450)
            if rough_scores(frame, [450])[0] > far_from_a_claim(frame) and claims(board := fit_board(frame)):
                false += 1
                at_large += "annotator" not in board.summary
        harness.print_row([few, f"{count:,}", f"{false / count:.1%}", at_large])


def main():
    tables = {each.__name__: each for each in (categories, watching, annotators)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=[[], *tables])
    parser.add_argument("--studies", type=int, default=1000)
    options = parser.parse_args()
    harness.print_setting()
    for name in options.tables or tables:
        tables[name](options.studies)
        print()


if __name__ == "__main__":
    main()
