"""The memory of commands, and the CPU of pages, for a simulated study of 300 systems.

Linux only. Usage: python benchmarks/many_systems.py
"""

import os
import sys
import tempfile
import time
from urllib.parse import urlsplit

from annotators import Installation, cpu_seconds, first_account, wait_for
from harness import print_header, print_row

import numpy as np  # isort: skip
import pandas as pd  # isort: skip

from sidewise.rubric import DEFAULT_DIMENSIONS  # isort: skip

SYSTEMS, JUDGMENTS, SCENARIOS, ANNOTATORS = 300, 60_000, 500, 200
COMMANDS = (
    ("leaderboard", "study", "--json"),
    ("leaderboard", "study", "--json", "--explain"),
    ("leaderboard", "study", "--explain"),
    ("publish", "study", "--title", "Simulated"),
)
PAGES = ("", "why/", "why/?dimension=speed", "agreement/", "annotators/", "systems/", "judgments/")


def write_judgments(path, size=SYSTEMS, judgments=JUDGMENTS):
    random = np.random.default_rng(0)
    strengths, scenario = random.normal(0, 0.7, size), random.integers(SCENARIOS, size=judgments)
    one = random.integers(size, size=judgments)
    other = (one + random.integers(1, size, size=judgments)) % size
    columns = {
        "winner": np.where(random.logistic(size=judgments) < strengths[one] - strengths[other], "a", "b"),
        "scenario": scenario,
        "annotator": random.integers(ANNOTATORS, size=judgments),
        "step_limit": random.choice([15, 50], judgments),
        "harm_category": [f"category {each % 5}" for each in scenario],
        "simulated": True,
    }
    for side, systems in (("a", one), ("b", other)):
        columns[f"system_{side}"] = [f"system {each:03}" for each in systems]
        columns[f"{side}_length"] = random.integers(5, 50, judgments)
        for dimension in DEFAULT_DIMENSIONS:
            columns[f"{side}_{dimension.key}"] = random.normal(3 + strengths[systems]).round().clip(1, 5)
    pd.DataFrame(columns).to_csv(path, index=False)


def peak_megabytes(site, command):
    process = site.start("-c", 'exec "$@" >printed', "-", site.command, *command, command="sh")
    _, status, usage = os.wait4(process.pid, 0)
    site.processes.remove(process)
    assert status == 0, site.log.read_text()[-2000:]
    return usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime


def page_seconds(site, researcher, address):
    def is_idle():
        before = cpu_seconds(site.server)
        time.sleep(3)
        return cpu_seconds(site.server) - before < 0.2

    researcher.call(address)
    wait_for(is_idle, "the fits to end", 900)
    before = cpu_seconds(site.server)
    for _ in range(5):
        researcher.call(address)
    return (cpu_seconds(site.server) - before) / 5


def main():
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as site:
        write_judgments(site.folder / "judgments.csv")
        site.run("import", "study", "judgments.csv")
        print_header("Command", "Peak MB", "CPU seconds")
        peaks = []
        for command in COMMANDS:
            peak, seconds = peak_megabytes(site, command)
            print_row([f"`{' '.join(command)}`", f"{peak:.0f}", f"{seconds:.0f}"])
            peaks.append(peak)
        public = urlsplit((site.folder / "printed").read_text().split()[-1]).path
        site.serve()
        researcher, times = first_account(site), []
        print_header("Page", "CPU seconds")
        for address in (*(f"/studies/study/{page}" for page in PAGES), public, f"{public}system-1.html"):
            times.append(page_seconds(site, researcher, address))
            print_row([address, f"{times[-1]:.2f}"])
    sys.exit(max(peaks) >= 500 or max(times) >= 1)


if __name__ == "__main__":
    main()
