"""Credentials reach no table, page, model, export or publication, in a new study or a stored one."""

import json
import random
import zipfile

import pytest
from django.apps import apps

from annotate.recruiting.channels import join_path
from importing.stored_studies import redact_stored_studies
from ratings.publishing import exports
from ratings.publishing.site import Site
from sidewise.formats import intake
from sidewise.formats.steps import agent_text
from sidewise_site.archives import packing
from studies import lifecycle
from studies.models import Study
from tests.formats.samples import write
from tests.formats.test_redaction import transcript
from tests.publishing.test_publishing import publish
from tests.support.credentials import FORMS, plant, unnumbered
from tests.support.studies import import_paths, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db(transaction=True)
PLACES = ("prompt", "command", "output", "message", "reasoning", "user")


def planted_runs(rng):
    """Two systems' runs of three tasks, as files; what their texts should become; and the credentials."""
    forms, files, expected, values = rng.sample(FORMS, len(FORMS)), {}, [], []

    def text(place):
        planted, redacted, own = plant(forms[len(expected) % len(forms)], rng)
        expected.append((place, f"Above it.\n{redacted}\nBelow it."))
        values.extend(own)
        return f"Above it.\n{planted}\nBelow it."

    for task in range(3):
        prompt = text("prompt")
        for quality, system in enumerate(("quillon", "marrow")):
            calls = [(text("command"), text("output")) for _ in range(4)]
            run = transcript(system, prompt, *calls, scenario=f"task-{task}")
            run["messages"] += [
                {"role": "assistant", "content": text("message"), "reasoning_content": text("reasoning")},
                {"role": "user", "content": text("user")},
                {"role": "assistant", "content": f"Of quality {quality}, with {rng.choice(values[-6:])}"},
            ]
            files[f"{system}/{task}.json"] = run
    return files, expected, values


def stored_texts(study):
    yield from study.scenarios.values_list("prompt", flat=True)
    for content in study.contents.all():
        for step in content.value.steps:
            command = json.loads(step.action[5:-1])["command"] if step.action else ""
            yield from (command, step.observation, step.message, step.reasoning)


def everything_given_out(study, models, sidewise, tmp_path):
    lifecycle.set_status(study, Study.Status.OPEN, show_reasoning=True)
    annotator = Visitor(join_path(study)).start()
    for _ in range(3):
        yield annotator.response.content.decode()
        annotator.judge("a")
    sidewise("judge", study.slug, "--model", "small")
    assert models.requests
    yield json.dumps(models.requests)
    owner = signed_in(study)
    for candidate in study.candidates.all():
        page = owner.get(f"/studies/{study.slug}/candidates/{candidate.pk}/")
        assert page.status_code == 200
        yield page.content.decode()
    for name in exports.formats_of(study):
        yield b"".join(exports.export(study, name)).decode()
    site = Site(publish(study, with_prompts=True, with_runs=True, with_reasons=True), "")
    yield from (site.read(name).decode() for name in site.names if name.endswith((".html", ".csv", ".json")))
    with (tmp_path / "packed.zip").open("wb") as file:
        packing.pack(study, file)
    with zipfile.ZipFile(tmp_path / "packed.zip") as packed:
        yield from (packed.read(name).decode() for name in packed.namelist())
    yield from (repr(list(model.objects.values_list())) for model in apps.get_models())


def import_unredacted(folder, monkeypatch):
    """As an earlier release stored it."""
    with monkeypatch.context() as patch:
        patch.setattr(intake.Intake, "redact", lambda *_: None)
        patch.setattr(agent_text, "split_rest_of_thought", lambda rest, has_calls: ("", rest))
        study = import_paths(Study(name="leaky"), folder)
    Study.objects.update(redaction_version=0)
    return study


@pytest.mark.parametrize(("seed", "is_stored"), [(0, False), (1, False), (2, True)])
def test_no_planted_credential_gets_out(seed, is_stored, models, sidewise, tmp_path, monkeypatch):
    files, expected, values = planted_runs(random.Random(seed))
    assert {place for place, _ in expected} == set(PLACES) and len(expected) >= len(FORMS)
    folder = write(tmp_path / "runs", files)
    if is_stored:
        study = import_unredacted(folder, monkeypatch)
        assert any(value in text for value in values for text in stored_texts(study))
        redact_stored_studies()
        study.refresh_from_db()
        assert b"revoke any key" in signed_in(study).get(f"/studies/{study.slug}/").content
    else:
        study = import_paths(Study(name="leaky"), folder)
    assert {text for _, text in expected} <= set(map(unnumbered, stored_texts(study)))
    given_out = "\n".join(everything_given_out(study, models, sidewise, tmp_path))
    assert "[secret 2]" in given_out and not [value for value in values if value in given_out]
    assert import_paths(study, folder / "marrow").candidates.count() == 6, "the same runs are known again"


def test_a_stored_thought_is_made_whole_and_its_file_is_known_again(tmp_path, monkeypatch):
    run = transcript("quillon", "Fix it.", ("ls", "a.py"))
    run["messages"][1]["content"] = "THOUGHT: See:\n```python\nx = 1\n```\nSo x is private."
    study = import_unredacted(write(tmp_path, {"run.json": run}), monkeypatch)
    assert "private" in study.contents.get().value.steps[1].message
    redact_stored_studies()
    step = study.contents.get().value.steps[1]
    assert not step.message and step.reasoning.endswith("So x is private.")
    assert study.events.filter(kind="redaction").count() == 1
    assert import_paths(study, tmp_path).contents.count() == 1
