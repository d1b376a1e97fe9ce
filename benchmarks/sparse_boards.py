"""The CPU of `leaderboard` and `publish` with many systems, beside another release. The study is simulated.

python benchmarks/sparse_boards.py CHECKOUT_OF_THE_OTHER_RELEASE [--systems 100 300]
"""

import harness  # isort: skip

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from many_systems import write_judgments

JUDGMENTS = {100: 10_000, 300: 60_000}


def run(checkout, home, *arguments):
    """The command's CPU seconds, and what it printed."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = os.environ | {"PYTHONPATH": str(checkout), "SIDEWISE_HOME": str(home)}
    command = [sys.executable, "-m", "sidewise_site", *arguments]
    done = subprocess.run(command, env=environment, cwd=home.parent, capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, done.stdout


def fitted(checkout, home):
    """The CPU seconds of `leaderboard`, and the ends of every rating's interval."""
    run(checkout, home, "export", "study")  # so that upgrading the database is not timed
    seconds, printed = run(checkout, home, "leaderboard", "study", "--json")
    boards = json.loads(printed)["leaderboards"]
    return seconds, [row[end] for board in boards for row in board["ratings"] for end in ("low", "high")]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path)
    parser.add_argument("--systems", type=int, nargs="+", choices=JUDGMENTS, default=list(JUDGMENTS))
    options, here = parser.parse_args(), Path(__file__).resolve().parents[1]
    harness.print_header(
        *("Systems", "Judgments", "`leaderboard`, other release", "This one", "Ratio"),
        *("Then `publish`", "Largest change in an interval"),
    )
    for systems in options.systems:
        with tempfile.TemporaryDirectory() as folder:
            write_judgments(Path(folder, "judgments.csv"), systems, JUDGMENTS[systems])
            run(options.other.resolve(), Path(folder, "other"), "import", "study", "judgments.csv")
            shutil.copytree(Path(folder, "other"), Path(folder, "this"))  # the same pseudonyms and resamples
            now, ends = fitted(here, Path(folder, "this"))
            publishing, _ = run(here, Path(folder, "this"), "publish", "study")
            before, earlier_ends = fitted(options.other.resolve(), Path(folder, "other"))
        change = max(abs(one - other) for one, other in zip(ends, earlier_ends, strict=True))
        times = [f"{before:.1f}", f"{now:.1f}", f"{now / before:.2f}", f"{publishing:.1f}"]
        harness.print_row([systems, f"{JUDGMENTS[systems]:,}", *times, f"{change:.2f}"])


if __name__ == "__main__":
    main()
