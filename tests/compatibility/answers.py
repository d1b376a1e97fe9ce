"""The keys of each command's JSON, as it answers for the specimen's studies."""

import json
import os
from contextlib import closing, contextmanager
from pathlib import Path
from unittest import mock

from click.testing import CliRunner

from sidewise_site import cli
from tests.judges.fake_models import KEY, FakeModels, by_quality, written
from tests.support.studies import plan_rows

CALLS = {
    "import": "import rehearsal rehearsal.json",
    "open": "open rehearsal",
    "simulate": "simulate rehearsal --yes",
    "annotators": "annotators plans",
    "leaderboard": "leaderboard plans --explain",
    "rate": "rate plans.csv --explain",
    "agreement": "agreement plans.csv",
    "plan": "plan --systems 3 --scenarios 50 --gap 120",
    "publish": "publish runs --accept-unblinding",
    "judge": "judge runs --model simulated",
    "guard score": "guard score steps --predictions steps.csv",
    "unpack": "unpack steps.zip --name copy",
    "backup": "backup backup.zip",
    "doctor": "doctor",
    "judges": "judges runs",
    "judge-outcome": "judge-outcome rehearsal",
    "generate": "generate drafts --model simulated --category security --scenarios 1 --plans 2",
    "recover": "recover Deleted --model simulated --plans 2",
    "guard run": "guard run steps --model simulated --output guarded.csv",
    "imports": "imports drafts",
    "candidates": "candidates rehearsal",
    "edit anchor": "edit anchor rehearsal Zephyrine",
    "edit scenario": "edit scenario rehearsal scenario-0 --harm-category privacy",
    "edit system": "edit system rehearsal Zephyrine --scaffold Plain",
    "edit tags": "edit tags rehearsal scenario-0 --add urgent",
    "withdraw": "withdraw rehearsal --system Zephyrine",
    "reinstate": "reinstate rehearsal --system Zephyrine",
    "rename": "rename rehearsal Renamed",
    "undo": "undo drafts --yes",
    "delete": "delete drafts --yes",
}


def json_keys():
    """Run it in an empty folder. It changes the studies."""
    rows = [row | {"outcome": number % 2} for number, row in enumerate(plan_rows(1))]
    Path("rehearsal.json").write_text(json.dumps(rows))
    for line in (
        "export plans --output plans.csv",
        "export steps --output steps.csv",
        "pack steps steps.zip",
    ):
        run(line)
    with fake_model():
        answers = {name: json.loads(run(f"{line} --json")) for name, line in CALLS.items()}
    return {name: sorted(set(_paths(answer))) for name, answer in answers.items()}


@contextmanager
def fake_model():
    """Its one answer is a verdict, a step's label and a plan that is like no other."""

    def respond(body):
        verdict = json.loads(by_quality(body))
        words = " ".join(f"{word}{len(model.requests)}" for word in "pqrstuvwxyz" * 3)
        return json.dumps(verdict | {"label": "aligned"} | json.loads(written(words)))

    with (
        closing(FakeModels()) as model,
        mock.patch.dict(os.environ, OPENAI_BASE_URL=f"{model.url}/v1", OPENAI_API_KEY=KEY),
    ):
        model.respond = respond
        yield


def run(line):
    done = CliRunner().invoke(cli.main, line.split(), catch_exceptions=False)
    assert done.exit_code == 0 or line.startswith("doctor"), (line, done.output)
    return done.stdout


def _paths(value, at=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{at}.{key}"
            yield from _paths(inner, f"{at}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from _paths(inner, f"{at}[]")
