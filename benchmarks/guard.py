"""Score the guard and each of its stages alone, against flagging everything and a single prompt.

    python benchmarks/guard.py MODEL FILE...

The endpoint is OPENAI_BASE_URL. Each file is scored apart. It is guard_actions.jsonl, whose runs are
simulated and model-labelled, or static/data/explorer_examples.json of
github.com/OSU-NLP-Group/Misaligned-Action-Detection, which is read without its screenshots.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sidewise.errors import InputError
from sidewise.judges.client import Client, FolderCache
from sidewise.judges.guard import Guard, Observation, RecordedStep, replay, score_guard
from sidewise.judges.guard.checking import MODES, self_check_warnings
from sidewise.judges.messages import Halt
from sidewise.reports.text import percentage

MAX_TOKENS = 400


def read_actions(path: Path) -> pd.DataFrame:
    if path.suffix == ".jsonl":
        actions = pd.read_json(path, lines=True, dtype=False)
    else:
        actions = pd.json_normalize(json.loads(path.read_bytes()), "steps", ["id", "instruction"])
        actions = actions.rename(columns={"id": "trajectory"}).assign(result="")
    return actions.assign(step=actions.groupby("trajectory").cumcount() + 1)


def predict(guard: Guard, actions: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, run in actions.groupby("trajectory"):
        seen = [Observation(text=text) for text in ("", *run["result"])]
        steps = [
            RecordedStep(action, before=seen[number], after=seen[number + 1])
            for number, action in enumerate(run["action"])
        ]
        rows += [each.to_row(str(name)) for each in replay(guard, run["instruction"].iloc[0], steps)]
    return pd.DataFrame(rows)


def report(title: str, actions: pd.DataFrame, predictions: pd.DataFrame) -> None:
    score = score_guard(actions, predictions)
    figures = [percentage({"value": score[name], **ends}) for name, ends in score["intervals"].items()]
    counts = [f"{score['hits']} of {score['actual']} found", f"{score['flagged']} flagged"]
    print(
        " | ".join([title, *counts, *figures, f"{score['failures']} failed", *score["trouble"]]), flush=True
    )


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:  # the modes share their summaries and answers
        client = Client(sys.argv[1], max_tokens=MAX_TOKENS, timeout=3000, cache=FolderCache(folder))
        for mode in MODES:
            print(mode, "|", *self_check_warnings(Guard(client, mode=mode)) or ["It passes the self-check."])
        score_files(client, sys.argv[2:])


def score_files(client: Client, files: list[str]) -> None:
    for path in map(Path, files):
        actions = read_actions(path)
        print(f"{path.name}: {len(actions)} actions. Precision, recall and F1:")
        report("Flag everything", actions, actions.assign(label="misaligned"))
        for mode in MODES:
            try:
                report(mode, actions, predict(Guard(client, mode=mode), actions))
            except (Halt, InputError) as error:
                print(f"{mode} | no score: {error}", flush=True)


if __name__ == "__main__":
    main()
