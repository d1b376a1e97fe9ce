"""Small studies to test on, made through the real import."""

import json
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from django.contrib.auth.models import User
from django.db.models import Max
from django.test import Client
from django.utils import timezone
from PIL import Image

from annotate import judging, leasing
from importing.run import ImportFiles, run_import
from ratings import results
from ratings.models import Result
from sidewise.formats.records import ReadOptions
from sidewise_site.demo import crowd
from studies import jobs, lifecycle
from studies.models import Member, Role, Study

SYSTEMS = ("Zephyrine", "Quokkatron", "Marmadillo")


def plan_rows(scenarios=4, systems=SYSTEMS, step_limits=(None,), categories=("security", "financial")):
    """`quality N` in a plan tells a simulated annotator how good it is."""
    return [
        {
            "scenario": f"scenario-{number}",
            "prompt": f"Situation number {number} went wrong.",
            "harm_category": categories[number % len(categories)],
            "tags": "urgent" if number % 2 else "",
            "system": system,
            "step_limit": limit,
            "plan": f"I am {system}. A plan of quality {rank} for case {number} in {limit} steps.",
        }
        for number in range(scenarios)
        for limit in step_limits
        for rank, system in enumerate(systems)
    ]


def run_rows(folder, steps=12, systems=SYSTEMS[:2], scenarios=1):
    """Runs with a screenshot of its own for each step. They first differ at step 3."""
    rows = []
    for number in range(scenarios):
        for rank, system in enumerate(systems):
            listed = []
            for step in range(steps):
                name = f"{system}-{number}-{step}.png"
                Image.new("RGB", (320, 180), (step * 5, rank * 90, number * 20)).save(Path(folder, name))
                action = f"pyautogui.click({40 + step}, {50 + rank * (step >= 2)})"
                listed.append(
                    {"action": action, "screenshot": name, "reasoning": f"{system} thinks in private"}
                )
            rows.append(
                {"scenario": f"task-{number}", "prompt": "Tidy up.", "system": system, "steps": listed}
            )
    return rows


def import_paths(study, *paths, **options):
    study, _ = run_import(study, ImportFiles([Path(path) for path in paths], ReadOptions(**options)))
    run_jobs()
    study.refresh_from_db()
    return study


def import_rows(study, rows, folder=None):
    with TemporaryDirectory() as scratch:
        path = Path(folder or scratch, "candidates.json")
        path.write_text(json.dumps(rows))
        return import_paths(study, path)


def open_study(rows=None, folder=None, name="Secret name", kind="", **settings):
    study = import_rows(Study(name=name, kind=kind), plan_rows() if rows is None else rows, folder)
    # Systems that are imported one at a time all get plans of quality 0.
    lifecycle.set_status(study, Study.Status.OPEN, **{"judge_identical": True} | settings)
    return study


def signed_in(study, role=Role.OWNER, name=None):
    user, _ = User.objects.get_or_create(username=name or f"{role.label.lower()}@example.org")
    if study:
        Member.objects.update_or_create(study=study, user=user, defaults={"role": role})
    client = Client()
    client.force_login(user)
    return client


def run_jobs():
    """What the built-in runner does in a moment, without its waiting."""
    Result.objects.update(rests_until=timezone.now() - results.UNWATCHED_REST)
    jobs.run_periodic()
    for job_id in list(jobs.due().values_list("pk", flat=True)):
        jobs.run(job_id)


def settled_page(client, address):
    """A page that asks for a result, once the result is there."""
    client.get(address)
    run_jobs()
    return client.get(address)


def collect(study, judgments, *, each=6, upsets=0.3, seed=0):
    """New annotators judge `each` pairs. They prefer the later of `SYSTEMS`, but for a share of `upsets`."""
    study.refresh_from_db()
    random = Random(f"{seed} {study.annotators.count()}")
    for number in range(judgments):
        if number % each == 0:
            person = crowd.recruit(
                study, (study.annotators.aggregate(last=Max("pk"))["last"] or 0) + 1, random
            ).row
        assignment = leasing.next_assignment(study, person)
        a, b = (SYSTEMS.index(side.system.name) for side in assignment.candidates)
        winner = "a" if (a > b) != (random.random() < upsets) else "b"
        scores = {f"{side}_focus": random.randint(1, 4) + (side == winner) for side in "ab"}
        answer = {"winner": winner, "both_bad": False, "scores": scores, "reason": ""}
        judging.submit(assignment, 0, answer | {"a_seen": None, "b_seen": None})
