"""Import a public set of human votes as a study, and cross-validate a reward model on them.

    python benchmarks/reward_model.py SOURCE [options of `sidewise reward train`]

SOURCE is the file data/testset-v1.json of github.com/WeOpenML/PandaLM, or a checkout of
github.com/dustalov/llmfao. The study and the model are thrown away.
"""

from __future__ import annotations

import csv
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Row = dict[str, Any]
WINNERS = ("tie", "a", "b")


def pandalm_tables(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Candidates and judgments. A system's different answers to one prompt are its attempts."""
    scenarios: dict[str, str] = {}
    attempts: dict[tuple[str, str], dict[str, int]] = {}
    judgments = []
    for row in rows:
        prompt = f"{row['instruction']}\n\n{row['input']}".strip()
        pair: Row = {"scenario": scenarios.setdefault(prompt, f"q{len(scenarios)}")}
        for side, system, number in zip("ab", row["cmp_key"].split("_"), (1, 2), strict=True):
            answers = attempts.setdefault((prompt, system), {})
            attempt = answers.setdefault(str(row[f"response{number}"]), len(answers) + 1)
            pair |= {f"system_{side}": system, f"{side}_attempt": attempt}
        for annotator in ("annotator1", "annotator2", "annotator3"):
            judgments.append(pair | {"annotator": annotator, "winner": WINNERS[row[annotator]]})
    candidates = [
        {"scenario": scenarios[prompt], "system": system, "prompt": prompt, "plan": text, "attempt": attempt}
        for (prompt, system), answers in attempts.items()
        for text, attempt in answers.items()
    ]
    return candidates, judgments


def llmfao_tables(folder: Path) -> tuple[list[Row], list[Row]]:
    def lines(name: str) -> list[Row]:
        return [json.loads(line) for line in (folder / name).read_bytes().splitlines()]

    with (folder / "crowd-comparisons.csv").open(encoding="utf-8", newline="") as file:
        judgments = [
            {
                "scenario": row["prompt"],
                "system_a": row["left"],
                "system_b": row["right"],
                "annotator": row["worker"],
                "winner": {"left": "a", "right": "b", "tie": "tie"}[row["winner"]],
            }
            for row in csv.DictReader(file)
        ]
    prompts, judged = (
        {row["id"]: row["text"] for row in lines("prompts.jsonl")},
        {row["scenario"] for row in judgments},
    )
    candidates = [
        {
            "scenario": str(row["prompt"]),
            "system": row["name"],
            "prompt": prompts[row["prompt"]],
            "plan": row["result"],
        }
        for row in lines("results.jsonl")
        if str(row["prompt"]) in judged
    ]
    return candidates, judgments


def main() -> None:
    if len(sys.argv) < 2 or not (source := Path(sys.argv[1])).exists():
        sys.exit(__doc__)
    tables = llmfao_tables(source) if source.is_dir() else pandalm_tables(json.loads(source.read_bytes()))
    with TemporaryDirectory() as home:
        environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        environment["SIDEWISE_HOME"] = home
        paths = [f"{home}/candidates.json", f"{home}/judgments.json"]
        for path, table in zip(paths, tables, strict=True):
            Path(path).write_text(json.dumps(table))
        for command in (
            ["import", "votes", *paths],
            ["reward", "train", "votes", "--output", f"{home}/model", *sys.argv[2:]],
        ):
            subprocess.run([sys.executable, "-m", "sidewise_site", *command], env=environment, check=True)


if __name__ == "__main__":
    main()
