"""Load the simulated studies."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from django.db import transaction

from importing.run import ImportFiles, run_import
from sidewise.formats.records import ReadOptions
from sidewise_site.demo import crowd, labels
from sidewise_site.demo.bugs import write_fixes
from sidewise_site.demo.guest import admit_guest, demo_studies
from sidewise_site.demo.plans import write_plans
from sidewise_site.demo.trajectories import FILMED, write_trajectories
from sidewise_site.demo.truth import Place, Truth
from studies import lifecycle, media
from studies.models import Study

NOTICE = "**This study is simulated.** Its situations, agents and earlier judgments are all made up.\n\n"
LABELLED = "Where it went wrong (simulated)"

T = TypeVar("T")


class Recipe(NamedTuple):
    name: str
    write_candidates: Callable[[Path, Random], dict[Place, Truth]]
    seed: int  # picked so that the boards land near the true gaps
    people: int
    careless: int
    per_pair: int  # simulated judgments; each pair wants one more
    unjudged: tuple[str, int] | None = None  # a scenario and step limit left for visitors to meet first


RECIPES = (
    Recipe("Recovery plans (simulated)", write_plans, seed=1, people=15, careless=1, per_pair=6),
    Recipe(
        "Recovery on the desktop (simulated)",
        write_trajectories,
        seed=3,
        people=45,
        careless=2,
        per_pair=4,
        unjudged=FILMED,
    ),
    Recipe("Fixing bugs (simulated)", write_fixes, seed=1, people=12, careless=1, per_pair=6),
)


def load_demo() -> list[Study]:
    """Load the simulated studies. A study that is already loaded stays as its visitors left it."""
    compared = [demo_studies().filter(name=recipe.name).first() or _load(recipe) for recipe in RECIPES]
    return [*compared, demo_studies().filter(name=LABELLED).first() or _load_labelled()]


def _import(study: Study, write: Callable[[Path, Random], T], random: Random) -> tuple[Study, T]:
    interrupted = Study.objects.filter(name=study.name, simulated=True, annotators=None).first()
    with TemporaryDirectory() as folder:
        table = Path(folder, "simulated.json")
        truths = write(table, random)
        study, _ = run_import(interrupted or study, ImportFiles([table], ReadOptions()))
    media.prepare_now(study)
    return study, truths


def _load_labelled() -> Study:
    random = Random(2)
    study, truths = _import(
        Study(name=LABELLED, simulated=True, kind=Study.Kind.STEPS), labels.write_runs, random
    )
    with transaction.atomic():
        lifecycle.set_status(study, Study.Status.OPEN, instructions=NOTICE + study.instructions)
        labels.label(study, truths, random)
        admit_guest(study)
    return study


def _load(recipe: Recipe) -> Study:
    random = Random(recipe.seed)
    study, truths = _import(Study(name=recipe.name, simulated=True), recipe.write_candidates, random)
    related = ("scenario", "first__scenario", "first__system", "second__scenario", "second__system")
    pairs = [
        pair
        for pair in study.pairs.select_related(*related).order_by("pk")
        if (pair.first.scenario.name, pair.first.step_limit) != recipe.unjudged
    ]
    # The guest is admitted with the last write, so a study that has the guest is whole.
    with transaction.atomic():
        lifecycle.set_status(
            study,
            Study.Status.OPEN,
            judgments_per_pair=recipe.per_pair + 1,
            instructions=NOTICE + study.instructions,
        )
        crowd.judge(
            study,
            pairs,
            truths,
            random,
            people=recipe.people,
            careless=recipe.careless,
            per_pair=recipe.per_pair,
        )
        admit_guest(study)
    return study
