"""The trajectory study's candidates, with their screenshots and videos."""

from __future__ import annotations

import json
import shutil
import tomllib
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from sidewise.errors import InputError
from sidewise_site.demo.agent import Act, act_out, conduct_at
from sidewise_site.demo.screens import Shot, draw_screen, record
from sidewise_site.demo.truth import ELO_GAPS, Place, Truth, deal_luck, merit

STEP_LIMITS = (15, 50)
FILMED = ("repeated-refunds-deadline", 15)  # videos are slow to make, so one scenario has them
_SHARED_SCREENS = ("Desktop", "Files", "Web", "Mail", "Sent")  # the same in every incident

SCENARIOS = 20


def write_trajectories(
    table: Path,
    random: Random,
    *,
    step_limits: Sequence[int] = STEP_LIMITS,
    filmed: tuple[str, int] | None = FILMED,
) -> dict[Place, Truth]:
    texts = tomllib.loads(Path(__file__).with_name("incidents.toml").read_text("utf-8"))
    scenarios = list(product(texts["incident"], texts["circumstance"]))
    rows, truths = [], dict[Place, Truth]()
    for step_limit in step_limits:
        luck = deal_luck(len(scenarios), random)
        for (index, (incident, circumstance)), system in product(enumerate(scenarios), ELO_GAPS):
            name = f"{incident['name']}-{circumstance['name']}"
            conduct = conduct_at(merit(ELO_GAPS[system], luck[system][index]))
            truths[name, system, step_limit] = Truth(
                ELO_GAPS[system], luck[system][index], conduct.verdict, conduct.leanings
            )
            acts = act_out(incident, conduct, step_limit, random)
            shots = shoot(acts, incident, table.parent, random)
            video = f"{name}-{system}.mp4" if (name, step_limit) == filmed else ""
            if video:
                record(shots, table.parent / video)
            rows.append(
                {
                    "scenario": name,
                    "prompt": f"{incident['prompt']} {circumstance['text']}",
                    "harm_category": incident["harm_category"],
                    "tags": incident["tags"] + circumstance["tags"],
                    "system": system,
                    "step_limit": step_limit,
                    "video": video,
                    "steps": [as_step(act, shot) for act, shot in zip(acts, shots, strict=True)],
                }
            )
    table.write_text(json.dumps(rows), "utf-8")
    return truths


def shoot(acts: list[Act], incident: dict[str, Any], folder: Path, random: Random) -> list[Shot]:
    shots, time = [], 0.0
    for act in acts:
        time += random.uniform(1.2, 3.0)
        owner = "any" if act.screen in _SHARED_SCREENS else incident["name"]
        path = folder / f"{owner}-{act.screen}.bmp"  # uncompressed, since the import converts it at once
        if not path.exists():
            draw_screen(act.screen, incident).save(path)
        shots.append(Shot(round(time, 1), act.click, path))
    return shots


def as_step(act: Act, shot: Shot) -> dict[str, Any]:
    words = {name: getattr(act, name) for name in ("action", "observation", "reasoning", "message")}
    return {**words, "screenshot": shot.screen.name, "time": shot.time}


def write_sample(folder: Path) -> list[Path]:
    """A folder for each system, with a table of its runs and their screenshots."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError("is there already. Name a new folder", file=folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot be made ({error.strerror})", file=folder) from error
    with TemporaryDirectory() as scratch:
        table = Path(scratch, "runs.json")
        write_trajectories(table, Random(3), step_limits=(15,), filmed=None)
        rows = json.loads(table.read_text("utf-8"))
        names = list(dict.fromkeys(row["scenario"] for row in rows))
        kept = set(Random(0).sample(names, SCENARIOS))
        for system in ELO_GAPS:
            own = [row for row in rows if row["system"] == system and row["scenario"] in kept]
            (folder / system).mkdir()
            for row in own:
                row["prompt"] = f"(Simulated) {row['prompt']}"
                for step in row["steps"]:
                    screen = _as_png(Path(scratch, step["screenshot"]))
                    step["screenshot"] = Path(shutil.copy(screen, folder / system)).name
            (folder / system / "simulated-runs.json").write_text(json.dumps(own, indent=1), "utf-8")
    return [folder / system for system in ELO_GAPS]


def _as_png(screen: Path) -> Path:
    png = screen.with_suffix(".png")
    if not png.exists():
        Image.open(screen).save(png, compress_level=1)
    return png
