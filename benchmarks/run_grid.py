"""The CPU time of one page of the grid, for 100 simulated systems by 500 scenarios.

python benchmarks/run_grid.py
"""

import harness  # isort: skip

import os
import time
from random import Random
from tempfile import TemporaryDirectory

from sidewise_site import startup

SYSTEMS, SCENARIOS, JUDGMENTS = 100, 500, 50_000


def fill():
    from annotate.models import Judgment
    from studies import lifecycle
    from studies.models import Candidate, Content, Scenario, System

    study, random = lifecycle.create_study("Grid", simulated=True), Random(0)
    content = Content.objects.create(study=study, digest="0", body={"plan": "A plan."})
    systems = System.objects.bulk_create(System(study=study, name=f"system-{n}") for n in range(SYSTEMS))
    scenarios = Scenario.objects.bulk_create(
        Scenario(study=study, name=f"task-{n}") for n in range(SCENARIOS)
    )
    Candidate.objects.bulk_create(
        Candidate(
            study=study, scenario=task, system=system, content=content, length=2, outcome=random.randint(0, 1)
        )
        for task in scenarios
        for system in systems
    )
    Judgment.objects.bulk_create(
        Judgment(
            study=study,
            scenario=random.choice(scenarios).name,
            system_a=a.name,
            system_b=b.name,
            winner=random.choice("ab"),
        )
        for a, b in (random.sample(systems, 2) for _ in range(JUDGMENTS))
    )
    return study


def main():
    startup.load_django()
    startup.migrate()
    from tests.support.studies import signed_in

    client = signed_in(study := fill())
    harness.print_header("Page", "Seconds of CPU, the median of five")
    for query in ("", "page=10", "sort=system-7", "differ=on&q=task"):
        times = []
        for _ in range(5):
            started = time.process_time()
            assert (
                client.get(f"/studies/{study.slug}/grid/?{query}", HTTP_HOST="localhost").status_code == 200
            )
            times.append(time.process_time() - started)
        harness.print_row([f"`grid/?{query}`", f"{sorted(times)[2]:.2f}"])


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        os.environ["SIDEWISE_HOME"] = home
        main()
