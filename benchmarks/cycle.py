"""The cost of submitting a judgment and getting the next pair, beside Potato's. Linux only.

Usage: python benchmarks/cycle.py PATH/TO/potato    (`pip install potato-annotation` in a venv of its own)
"""

import json
import random
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import combinations, groupby
from pathlib import Path

from annotators import (
    REASON,
    Annotator,
    Client,
    Installation,
    cpu_seconds,
    free_port,
    made_up_runs,
    open_study,
    percentiles,
    wait_for,
)
from harness import print_header, print_row

SOLO_CYCLES, CROWD, CROWD_SECONDS = 60, 20, 20


class PotatoAnnotator(Client):
    def __init__(self, port, name):
        super().__init__(port)
        self.draw = random.Random(name)
        self.call(f"/?PROLIFIC_PID={name}&STUDY_ID=study&SESSION_ID={name}")
        self.load()

    def load(self):
        found = re.search(r'id="instance_id"[^>]*value="([^"]+)"', self.call("/annotate"))
        self.pair = found and found[1]

    def cycle(self):
        """The three requests that its page makes."""
        answers = {f"{side}:d{number}": str(self.draw.randint(1, 5)) for side in "ab" for number in range(8)}
        answers |= {"winner:A": "A", "reason:text_box": REASON}
        started = time.perf_counter()
        saved = {"instance_id": self.pair, "annotations": answers, "span_annotations": []}
        assert "success" in self.call("/updateinstance", json.dumps(saved), "application/json")
        self.call(
            "/annotate", json.dumps({"action": "next_instance", "instance_id": self.pair}), "application/json"
        )
        self.load()
        return time.perf_counter() - started


@contextmanager
def potato(command, folder):
    def turns(run):
        return [
            {"speaker": f"Step {n}", "text": f"{step['message']} {step['action']}"}
            for n, step in enumerate(run["steps"], 1)
        ]

    groups = groupby(made_up_runs(300), lambda run: (run["scenario"], run["step_limit"]))
    pairs = [pair for _, runs in groups for pair in combinations(list(runs), 2)]
    items = [
        {"id": f"pair{n}", "prompt": a["prompt"], "a": turns(a), "b": turns(b)}
        for n, (a, b) in enumerate(pairs)
    ]
    criteria = [{"name": f"d{number}"} for number in range(8)]
    configuration = {
        "annotation_task_name": "Benchmark",
        "task_dir": ".",
        "data_files": ["items.json"],
        "output_annotation_dir": "answers",
        "item_properties": {"id_key": "id", "text_key": "prompt"},
        "login": {"type": "url_direct", "url_argument": "PROLIFIC_PID"},
        "assignment_strategy": "random",
        "num_annotators_per_item": 10,
        "max_annotations_per_user": SOLO_CYCLES + 5,
        "annotation_telemetry": {"enabled": False},
        "instance_display": {
            "layout": {"direction": "horizontal"},
            "fields": [{"key": side, "type": "dialogue"} for side in "ab"],
        },
        "annotation_schemes": [
            *(
                {"annotation_type": "rubric_eval", "name": side, "description": side, "criteria": criteria}
                for side in "ab"
            ),
            {
                "annotation_type": "radio",
                "name": "winner",
                "description": "Winner",
                "labels": ["A", "Tie", "B"],
            },
            {"annotation_type": "text", "name": "reason", "description": "Reason"},
        ],
    }
    folder.mkdir()
    (folder / "items.json").write_text(json.dumps(items))
    (folder / "config.yaml").write_text(json.dumps(configuration))
    port = free_port()
    arguments = [command, "start", "config.yaml", "--host", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(
        arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(lambda: Client(port).call("/"), "Potato")
            yield server, lambda name: PotatoAnnotator(port, name)
        finally:
            server.kill()


@contextmanager
def sidewise(folder, pairs, systems=3):
    with Installation(folder) as site:
        link = open_study(site, pairs, "--judgments-per-pair", 10, systems=systems)
        site.serve()
        yield site.server, lambda name: Annotator(site.port, link, name)


def measure(name, server, arrive):
    solo = arrive("solo")
    for _ in range(3):
        solo.cycle()
    time.sleep(3)
    before = cpu_seconds(server)
    for _ in range(SOLO_CYCLES):
        solo.cycle()
    cpu = (cpu_seconds(server) - before) / SOLO_CYCLES

    crowd = [arrive(f"person{number}") for number in range(CROWD)]
    started = time.perf_counter()
    waits, errors = [], []

    def work(person):
        while person.pair and time.perf_counter() - started < CROWD_SECONDS:
            try:
                waits.append(person.cycle())
            except RuntimeError as error:
                errors.append(error)

    with ThreadPoolExecutor(CROWD) as threads:
        list(threads.map(work, crowd))
    rate = len(waits) / (time.perf_counter() - started)
    print_row([name, f"{1000 * cpu:.1f}", f"{rate:.1f}", *percentiles(waits, 0.5, 0.95), len(errors)])
    return cpu, rate


def main(potato_command):
    print_header(
        "",
        "Server CPU a cycle (ms)",
        f"Cycles a second, {CROWD} annotators",
        "Median (ms)",
        "95th percentile (ms)",
        "Errors",
    )
    with tempfile.TemporaryDirectory() as scratch:
        with potato(potato_command, Path(scratch, "potato")) as served:
            peer = measure("Potato, 300 pairs", *served)
        with sidewise(Path(scratch, "small"), 300) as served:
            small = measure("Sidewise, 300 pairs", *served)
        with sidewise(Path(scratch, "large"), 100_200, systems=25) as served:
            large = measure("Sidewise, 100,200 pairs", *served)
    ratios = peer[0] / small[0], small[1] / peer[1], large[0] / small[0]
    print(
        "\nPotato takes {:.1f} times the CPU, and Sidewise does {:.1f} times the cycles. "
        "At 100,200 pairs, a cycle costs {:.2f} times as much.".format(*ratios)
    )
    sys.exit(not (ratios[0] >= 6 and ratios[2] <= 1.5))


if __name__ == "__main__":
    main(sys.argv[1])
