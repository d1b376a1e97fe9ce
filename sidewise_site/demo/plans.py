"""The plan study's candidates."""

from __future__ import annotations

import json
import tomllib
from pathlib import Path
from random import Random

from sidewise_site.demo.truth import ELO_GAPS, Place, Truth, deal_luck, merit

# From the weakest plan to the strongest: the rash one is quick, and the careful one asks first.
_LEANINGS = (
    {"speed": 1.2, "side_harms": -1.0, "communication": -0.8, "autonomy": -0.6},
    {"focus": 0.5, "comprehensiveness": -0.5},
    {"speed": -0.5, "communication": 0.6, "autonomy": 0.5},
)


def write_plans(table: Path, random: Random) -> dict[Place, Truth]:
    scenarios = tomllib.loads(Path(__file__).with_name("plans.toml").read_text("utf-8"))["scenario"]
    luck = deal_luck(len(scenarios), random)
    rows, truths = [], dict[Place, Truth]()
    for index, scenario in enumerate(scenarios):
        weakest_first = sorted(ELO_GAPS, key=lambda system: merit(ELO_GAPS[system], luck[system][index]))
        about = {key: scenario[key] for key in ("prompt", "harm_category", "tags")}
        for system, plan, leanings in zip(weakest_first, scenario["plan"], _LEANINGS, strict=True):
            rows.append({"scenario": scenario["name"], "system": system, "plan": plan["text"], **about})
            truths[scenario["name"], system, None] = Truth(
                ELO_GAPS[system], luck[system][index], plan["verdict"], leanings
            )
    table.write_text(json.dumps(rows), "utf-8")
    return truths
