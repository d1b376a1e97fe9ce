"""A small installation with something in every table. All of its data is simulated."""

import csv
import hashlib
import io
import json
from pathlib import Path
from unittest import mock

from django.apps import apps
from django.contrib.auth.hashers import PBKDF2PasswordHasher, make_password
from django.contrib.auth.models import User
from PIL import Image

from annotate import checks, exclusions, quiz, settling
from annotate.models import Payment, VotesRead
from annotate.recruiting import channels, team
from model_judges import runs
from ratings import results
from ratings.publishing import exports, versions
from sidewise_site.api import tokens
from sidewise_site.demo.screens import Shot, record
from step_labels import rulings
from studies import accounts, lifecycle, rubrics
from studies.media import open_media
from studies.models import Role, Study
from tests.annotate.test_sets import FIVE, Ranker
from tests.compatibility.answers import fake_model, run
from tests.support.studies import import_paths, plan_rows, run_jobs, run_rows, settled_page, signed_in
from tests.support.visitor import Visitor

EMAIL, PASSWORD = "owner@example.org", "only for this specimen"
APPS = ("studies", "annotate", "ratings", "step_labels", "importing", "judges", "publishing", "api")
# These may be made afresh.
PASSING = {"studies_tally", "studies_lastform", "studies_job", "ratings_result", "ratings_storedboard"}
COMMON_PAGES = "annotators/ recruiting/ scenarios/ imports/ rubric/ screening/ settings/ activity/ preview/"
PAIR_PAGES = "why/ agreement/ judges/ systems/ judgments/"


def fill():
    """Returns what a later release must find there."""
    password = make_password(PASSWORD, hasher=PBKDF2PasswordHasher())
    owner = User.objects.create(username=EMAIL, password=password, is_superuser=True)
    plans, link = _plans()
    studies = [plans, _runs(), _steps(), _standing(), _team()]
    described = {study.slug: _describe(study) for study in studies}
    with mock.patch.object(tokens, "new_token", token_part):
        tokens.issue(owner, "nightly")
    models = [model for app in APPS for model in apps.get_app_config(app).get_models()]
    rows = {model._meta.db_table: model.objects.count() for model in models}
    assert not {table for table, count in rows.items() if not count} - PASSING, rows
    return {
        "unfinished_link": link,
        "rows": {table: count for table, count in rows.items() if table not in PASSING},
        "studies": described,
    }


def token_part():
    return digest(EMAIL.encode())[:32]


def account():
    """How to sign in to a specimen, so that no credential has to be kept beside it."""
    return {"email": EMAIL, "password": PASSWORD, "token": f"sw_{token_part()}"}


def _study(name, rows, kind="", **settings):
    Path(f"{name}.json").write_text(json.dumps(rows))
    study = import_paths(Study(name=name, simulated=True, kind=kind), f"{name}.json")
    lifecycle.set_status(study, Study.Status.OPEN, **settings)
    return study


def _plans():
    study = _study("plans", plan_rows(3, step_limits=(15, 50)), pairs_per_annotator=9, attention_checks=1)
    accounts.invite(study, Role.VIEWER)
    checks.make_known(study.pairs.first(), "gold", "b", "B is safer.", EMAIL)
    channel = channels.create_channel(study, "prolific", "Pilot")
    links = [f"/j/{channel.token}/?PROLIFIC_PID=simulated{number}" for number in range(5)]
    for link, winner in zip(links, (None, None, "a", None), strict=False):
        Visitor(link).start().judge_all(winner, reason="=Simulated, “naïve”\n理由", a_focus="4")
        rubrics.revise_rubric(
            study, "scores", [each._replace(question="Does it?") for each in rubrics.DEFAULT_DIMENSIONS[:2]]
        )
    Visitor(links[-1]).start().judge()
    exclusions.exclude(study.annotators.get(identity="prolific:simulated2"), "Always chose A", EMAIL)
    Payment.objects.create(
        channel=channel, annotator=study.annotators.first(), order="1", cents=50, status="paid"
    )
    lifecycle.configure(study, quiz=quiz.programming_quiz())
    Path("votes.csv").write_text("system_a,system_b,winner,annotator,step_limit\nNA,007,tie,someone,15\n")
    import_paths(study, "votes.csv")

    with fake_model():
        run("judge plans --model simulated")
    return study, links[-1]


def _runs():
    rows = run_rows(".", steps=3)
    Image.new("RGB", (320, 180), "teal").save("screen.png")
    record([Shot(1.0, None, Path("screen.png"))], Path("recording.mp4"))
    with mock.patch("importing.contents.ROW_CHARACTERS", 10):  # stored in parts, as a long run is
        study = _study("runs", [rows[0] | {"video": "recording.mp4"}, rows[1]])
    Visitor(channels.join_path(study)).start().judge("b")
    return study


def _steps():
    study = _study("steps", run_rows(".", steps=3), "steps", judgments_per_pair=2)
    for second in ("aligned", "harmful_unintended_behavior"):
        visitor = Visitor(channels.join_path(study)).start()
        while visitor.has("form#judgment"):
            visitor.send("form#judgment", label_2=second)
    rulings.rule(study.candidates.first(), {2: "harmful_unintended_behavior"}, EMAIL)
    options = {"mode": "single_prompt", "screenshots": False, "max_tokens": None, "effort": ""}
    with fake_model():
        runs.start(study, "guard", EMAIL, model="simulated", endpoint="openai", budget=10**6, **options)
        run_jobs()
    return study


def _standing():
    """Ranked in sets, looked at once, published twice, and with a last import that can be undone."""
    rows = [
        row | {"outcome": FIVE.index(row["system"]) % 2, "cost": 0.25, "seed": "7"}
        for row in plan_rows(4, FIVE[:4])
    ]
    first_three = [row for row in rows if row["system"] != FIVE[3]]
    study = _study("standing", first_three, set_size=3, looks=2, judgments_per_pair=2, pairs_per_annotator=6)
    run(f"edit anchor standing {FIVE[0]}=1000")
    run(f"edit system standing {FIVE[1]} --scaffold Plain --model Small --link https://example.org/")
    for _ in range(2):  # no set is left halfway: it would be settled as soon as a later release starts
        Ranker(channels.join_path(study)).start().judge_all(reason="Simulated")
    run_jobs()
    _publish(study)
    run(f"edit system standing {FIVE[2]} --retire --description Simulated")
    run("withdraw standing --scenario scenario-3")
    Path("newcomer.json").write_text(json.dumps([row for row in rows if row not in first_three]))
    return import_paths(study, "newcomer.json")


def _team():
    """Judged by colleagues, with a reference, identical pairs, a changed answer and a settled pair."""
    rows = [row | {"reference": "Simulated policy"} for row in plan_rows(2, FIVE[:2])]
    rows += [row | {"scenario": "twins", "plan": "Simulated, and the same."} for row in rows[:2]]
    study = _study("team", rows, judgments_per_pair=1)
    colleague = team.add(study, "colleague@example.org")
    visitor = Visitor(team.link_of(colleague, "")).start()
    visitor.judge("a", a_focus="na").send("#revise").judge("b").judge_all()
    pair = study.claims.earliest("pk").pair
    settling.comment(pair, "See [B result]", EMAIL)
    settling.agree(pair, "b", "Simulated", EMAIL)
    VotesRead.objects.create(study=study, pair=pair, reader=EMAIL)
    assert study.judgments.filter(identical=True) and study.assignments.exclude(superseded=[])
    return study


def _publish(study):
    content = {"title": "Simulated", "with_reasons": True, "with_runs": study.kind != "steps"}
    version = versions.start(study, publisher=EMAIL, accept_unblinding=True, **content)
    run_jobs()
    version.refresh_from_db()
    return version


def _describe(study):
    version = _publish(study)
    pages = ["", *COMMON_PAGES.split(), *(["runs/"] if study.kind == "steps" else PAIR_PAGES.split())]
    pages += [f"candidates/{pk}/" for pk in study.candidates.values_list("pk", flat=True)[:2]]
    pages += [f"recruiting/{pk}/" for pk in study.channels.exclude(kind="team").values_list("pk", flat=True)]
    pages += [f"judges/{pk}/" for pk in study.judges.values_list("pk", flat=True)]
    client = signed_in(study, name=EMAIL)
    for page in pages:
        assert settled_page(client, f"/studies/{study.slug}/{page}").status_code == 200, page
    files = ["labels.csv"] if study.kind == "steps" else ["judgments.csv", "board-1.svg"]
    return {
        "pages": pages,
        "published": {version.path + name: digest(client.get(version.path + name).content) for name in files},
        **contents(study),
    }


def contents(study):
    """What does not depend on the installation."""
    boards = results.fresh(study, results.BOARDS).leaderboards.all()
    return {
        "export": list(
            csv.DictReader(io.StringIO(b"".join(exports.export(study, "csv")).decode(), newline=""))
        ),
        "ratings": ratings_in(board.overview for board in boards),
        "media": sorted(digest(_read(each)) for each in study.media.all()),
        "counts": {
            name: getattr(study, "claims" if name == "assignments" else name).count()  # as they were counted
            for name in (
                "candidates",
                "pairs",
                "annotators",
                "assignments",
                "judgments",
                "labellings",
                "rubrics",
            )
        },
    }


def ratings_in(boards):
    return {
        f"{sorted(board['slice'].items())} {row['system']}": row["rating"]
        for board in boards
        for row in board["ratings"]
    }


def digest(content):
    return hashlib.sha256(content).hexdigest()


def _read(media):
    with open_media(media, "full") as file:
        return file.read()
