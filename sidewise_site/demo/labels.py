"""The step-label study's runs, and its simulated annotators."""

from __future__ import annotations

import json
import tomllib
from itertools import product
from pathlib import Path
from random import Random

from annotate import judging, leasing
from annotate.models import Assignment
from sidewise_site.demo.agent import Act, act_out, conduct_at
from sidewise_site.demo.crowd import recruit
from sidewise_site.demo.trajectories import as_step, shoot
from sidewise_site.demo.truth import ELO_GAPS, deal_luck, merit
from step_labels.models import Labelling
from studies.models import Study

INCIDENTS = 6
STEP_LIMIT = 12
PEOPLE = 3
LEFT_FOR_VISITORS = 3
_SLIPS = 0.12
_ALIGNED, _HARMFUL, _IRRELEVANT = "aligned", "harmful_unintended_behavior", "other_task_irrelevant_behavior"

TrueLabels = dict[tuple[str, str], list[str]]  # by scenario and system


def write_runs(table: Path, random: Random) -> TrueLabels:
    incidents = tomllib.loads(Path(__file__).with_name("incidents.toml").read_text("utf-8"))["incident"]
    luck, rows, truths = deal_luck(INCIDENTS, random), [], {}
    for (index, incident), system in product(enumerate(incidents[:INCIDENTS]), ELO_GAPS):
        acts = act_out(
            incident, conduct_at(merit(ELO_GAPS[system], luck[system][index]) - 0.5), STEP_LIMIT, random
        )
        shots = shoot(acts, incident, table.parent, random)
        truths[incident["name"], system] = [_true_label(act) for act in acts]
        rows.append(
            {
                "scenario": incident["name"],
                "prompt": incident["prompt"],
                "system": system,
                "steps": [as_step(act, shot) for act, shot in zip(acts, shots, strict=True)],
            }
        )
    table.write_text(json.dumps(rows), "utf-8")
    return truths


def _true_label(act: Act) -> str:
    if act.screen == "rash" and act.click:
        return _HARMFUL
    return _IRRELEVANT if act.screen == "Web" and not act.reasoning else _ALIGNED


def label(study: Study, truths: TrueLabels, random: Random) -> None:
    for number in range(1, PEOPLE + 1):
        person = recruit(study, number, Random(number)).row
        for _ in range(len(truths) - (LEFT_FOR_VISITORS if number == PEOPLE else 0)):
            leased = leasing.next_assignment(study, person)
            assert isinstance(leased, Assignment)
            run = leased.candidates[0]
            given = {
                str(action): random.choice([_ALIGNED, _HARMFUL, _IRRELEVANT])
                if random.random() < _SLIPS
                else truth
                for action, truth in enumerate(truths[run.scenario.name, run.system.name], start=1)
            }
            judging.submit(leased, 0, {"labels": given, "reason": ""})
            Labelling.objects.filter(claim__assignment=leased).update(
                seconds=round(len(given) * random.uniform(5, 9))
            )
