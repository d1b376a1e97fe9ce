"""Other people's tables, through each way of importing."""

import json

import pytest
from click.testing import CliRunner
from django.contrib.auth.models import User
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from importing.commands import import_files
from sidewise.formats.judgments.columns import parse_column_options
from sidewise.formats.readers import table
from sidewise_site.api import tokens
from studies import lifecycle
from studies.models import Study
from tests.formats.other_judgments import COUNTS, FILES
from tests.formats.samples import write
from tests.support.studies import settled_page, signed_in

pytestmark = pytest.mark.django_db

ANSWERS = b"task,question,model,answer\nleak,What now?,heron,Rotate it\nleak,What now?,stoat,Wait\n"
MAPPINGS = ["scenario=task", "prompt=question", "system=model", "plan=answer"]


def run_command(path, columns=(), winner_values=None):
    flags = [f"--column={column}" for column in columns]
    flags += [f"--winner-values={winner_values}"] if winner_values else []
    result = CliRunner().invoke(import_files, ["Trial", str(path), *flags, "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def held_answers():
    study = Study.objects.get()
    return list(study.scenarios.values_list("name", "prompt")), study.candidates.count(), study.pairs.count()


@pytest.mark.parametrize("name", FILES)
def test_each_layout_is_imported_once(tmp_path, name):
    content, options = FILES[name]
    write(tmp_path / "given", {name: content})
    for path in (tmp_path / "given", tmp_path / "given" / name):
        assert run_command(path, **options)["judgments"] == sum(COUNTS)
    rows = Study.objects.get().judgments.values_list("system_a", "system_b", "winner")
    winners = [{"a": a, "b": b, "tie": "tie"}[winner] for a, b, winner in rows]
    assert tuple(map(winners.count, ("heron", "tie", "stoat"))) == COUNTS


def test_every_column_of_a_candidates_table_can_be_mapped():
    assert parse_column_options(f"{name}=x" for name in table.COLUMNS).keys() == table.COLUMNS


def test_candidates_are_mapped_by_command_beside_judgments(tmp_path):
    votes = "task,system_a,system_b,winner\nleak,heron,stoat,a\n"
    folder = write(tmp_path / "given", {"answers.csv": ANSWERS, "votes.csv": votes})
    assert run_command(folder, MAPPINGS)["judgments"] == 1
    assert held_answers() == ([("leak", "What now?")], 2, 1)


def test_candidates_are_mapped_in_the_browser():
    client = signed_in(lifecycle.create_study("Trial"))
    form = {"files": SimpleUploadedFile("answers.csv", ANSWERS), "columns": "\r\n".join(MAPPINGS)}
    preview = client.post("/studies/trial/imports/", form).url
    settled_page(client, preview)
    client.post(preview, {"confirm": ""})
    settled_page(client, preview)
    assert held_answers() == ([("leak", "What now?")], 2, 1)


def test_candidates_are_mapped_through_the_api():
    signed_in(lifecycle.create_study("Trial"))
    api = Client(headers={"Authorization": f"Bearer {tokens.issue(User.objects.get(), 'tests')}"})
    form = {"files": SimpleUploadedFile("answers.csv", ANSWERS), "columns": MAPPINGS}
    started = api.post("/api/v1/studies/trial/imports/", form).json()
    settled_page(api, f"/api/v1/studies/trial/imports/{started['id']}/")
    assert held_answers() == ([("leak", "What now?")], 2, 1)
