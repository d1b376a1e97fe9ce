"""A researcher's pages with a thousand judgments stored and with a million, and the memory that rating takes.

Linux only. Usage: python benchmarks/million.py
"""

import os
import sqlite3
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from annotators import Annotator, Installation, cpu_seconds, first_account, open_study, wait_for
from harness import print_header, print_row

PEOPLE, EACH, COPIES = 20, 50, 999
PAGES = (
    *("", "why/", "agreement/", "annotators/", "judges/", "publishing/", "recruiting/", "recruiting/1/"),
    *("imports/", "scenarios/", "pairs/1/", "settings/", "screening/", "activity/"),
)


def multiply(path):
    """Copy judgments and claims in SQL, to other annotators. Judging a million would take hours."""
    database = sqlite3.connect(path)
    with database:

        def copy(table, times, **changed):
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})") if row[1] != "id"]
            values = ", ".join(changed.get(name, f'"{name}"') for name in columns)
            names = ", ".join(f'"{name}"' for name in columns)
            numbers = (
                f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {times})"
            )
            database.execute(
                f"{numbers} INSERT OR IGNORE INTO {table} ({names}) "
                f"SELECT {values} FROM copies, {table} ORDER BY n, id"
            )

        copy("annotate_annotator", 99, identity="identity || '.' || n", pseudonym="pseudonym || '-' || n")
        copy(
            "annotate_judgment",
            COPIES,
            annotator_id=f"annotator_id + {PEOPLE} * (n % 100)",
            claim_id="NULL",
            pair="pair || '-' || (n / 2)",
            scenario="scenario || '-' || (n / 100)",
        )
        [(pairs,)] = database.execute("SELECT COUNT(*) FROM studies_pair")
        copy(
            "annotate_claim",
            COPIES,
            annotator_id=f"annotator_id + {PEOPLE} * (n % 100)",
            pair_id=f"1 + (pair_id + 61 * (n / 100)) % {pairs}",
            status="'judged'",
        )
        database.execute("UPDATE studies_revision SET number = number + 1")
    database.close()


def time_pages(site, researcher):
    for route in ("leaderboards", "agreement"):
        wait_for(lambda: '"stale":false' in researcher.call(f"/api/v1/studies/study/{route}/"), route, 1500)  # noqa: B023
    wait_for(lambda: "Working it out" not in researcher.call("/studies/study/why/"), "the explanations", 1500)

    def is_idle():
        before = cpu_seconds(site.server)
        time.sleep(3)
        return cpu_seconds(site.server) - before < 0.3

    wait_for(is_idle, "the refits to end", 1500)
    times = {}
    for page in [*(f"/studies/study/{page}" for page in PAGES), "/api/v1/studies/study/judgments/"]:
        runs = []
        for _ in range(7):
            started = time.perf_counter()
            researcher.call(page)
            runs.append(time.perf_counter() - started)
        times[page] = statistics.median(runs)
    return times


def peak_megabytes(site, *arguments):
    started, process = time.monotonic(), site.start(*arguments)
    _, status, usage = os.wait4(process.pid, 0)
    site.processes.remove(process)
    assert status == 0, site.log.read_text()[-2000:]
    print(
        f"`sidewise {arguments[0]}`: {usage.ru_maxrss / 1024:.0f} MB, {time.monotonic() - started:.0f} s",
        flush=True,
    )
    return usage.ru_maxrss / 1024


def main():
    with tempfile.TemporaryDirectory() as folder, Installation(folder) as site:
        link = open_study(site, 600)
        site.serve()
        researcher = first_account(site)
        with ThreadPoolExecutor(4) as threads:
            people = [Annotator(site.port, link, f"person{number}") for number in range(PEOPLE)]
            list(threads.map(lambda person: [person.cycle() for _ in range(EACH)], people))
        with closing(sqlite3.connect(site.folder / "home" / "sidewise.sqlite3")) as database, database:
            database.execute("UPDATE annotate_channel SET kind = 'connect', reward_cents = 300, minutes = 20")
        few = time_pages(site, researcher)

        site.kill(site.server)
        multiply(site.folder / "home" / "sidewise.sqlite3")
        peaks = [
            peak_megabytes(site, "leaderboard", "study"),
            peak_megabytes(site, "export", "study", "--output", os.devnull),
        ]
        site.serve(port=site.port)
        researcher.connection.close()
        many = time_pages(site, researcher)

    print_header("Page", "A thousand (ms)", "A million (ms)", "Ratio")
    for page in few:
        print_row(
            [page, f"{1000 * few[page]:.0f}", f"{1000 * many[page]:.0f}", f"{many[page] / few[page]:.1f}"]
        )
    sys.exit(max(peaks) > 400 or any(many[page] > 10 * few[page] for page in few))


if __name__ == "__main__":
    main()
