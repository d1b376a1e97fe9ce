"""A marker is planted in every field that a user can import or type. Only the allowed ones are published."""

import csv
import io
import re

import pytest
from django.db import models

from annotate import exclusions
from annotate.models import Channel
from annotate.recruiting.channels import join_path
from ratings.publishing.site import Site
from sidewise.judgment_columns import COLUMNS
from step_labels.models import Ruling
from studies import lifecycle
from studies.models import Study
from tests.formats.samples import lines, write
from tests.publishing.test_publishing import publish
from tests.support.studies import import_paths, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

SYSTEMS = "zqsystemone", "zqsystemtwo"
ABOUT_A_SYSTEM = "scaffold", "model", "link", "description"
ALLOWED = {*SYSTEMS, "zqcategory", "zqtag", *(f"zqsystem{name}" for name in ABOUT_A_SYSTEM)}


def runs():
    step = {name: f"zq{name}" for name in ("action", "observation", "message", "reasoning")}
    return [
        {
            "scenario": f"zqscenario {task}",
            "prompt": f"zqprompt {task}",
            "harm_category": "zqcategory",
            "tags": "zqtag",
            "system": system,
            "attempt": "zqattempt",
            "steps": [step | {"message": f"zqmessage {system}"}],
            "final_answer": "zqanswer",
            "zqheader": "zqcell",
            "cost": 2,
        }
        for task in range(3)
        for system in (*SYSTEMS, "zqunannounced")
    ]


def imported_judgments():
    """With a marker in each column of the export that takes text, so that a new column gets one too."""
    given = {"system_a": SYSTEMS[0], "system_b": SYSTEMS[1], "harm_category": "zqcategory", "tags": "zqtag"}
    typed = {"winner": "a", "both_bad": "", "seconds": 9, "created_at": "2026-01-01", "step_limit": ""}
    typed |= dict.fromkeys(("late", "implied", "newer", "a_length", "b_length", "a_seen", "b_seen"), "")
    typed["plan_stage"] = typed["identical"] = ""
    return [
        {name: f"zqimported{name.replace('_', '')} {row}" for name in COLUMNS}
        | given
        | typed
        | {"zqmore": "zqx"}
        for row in range(4)
    ]


def type_into_every_field(row, prefix, spared=()):
    for field in row._meta.concrete_fields:
        is_free_text = isinstance(field, models.TextField | models.CharField) and not field.choices
        if is_free_text and not field.unique and field.name not in spared:
            marker = f"zq{prefix}{field.name.replace('_', '')}"[: field.max_length]
            setattr(row, field.name, f"https://example.org/{marker}" if field.name == "link" else marker)
    row.save()


def marked_study(tmp_path, kind=""):
    study = import_paths(
        Study(name="zqstudy", kind=kind), write(tmp_path / "zqfolder", {"zqfile.jsonl": lines(*runs())})
    )
    signed_in(study, name="zqowner@example.org")
    study.systems.filter(name="zqunannounced").update(retired=True)
    study.pairs.filter(second__system__retired=True).delete()
    return study


def published_markers(study, **options):
    for system in study.systems.filter(retired=False):
        type_into_every_field(system, "system", spared=["name"])
    for row in (
        *Channel.objects.filter(study=study),
        *study.annotators.filter(is_model=False),
        *study.events.all(),
    ):
        type_into_every_field(row, row._meta.model_name, spared=["kind", "identity", "pseudonym", "currency"])
    type_into_every_field(study, "study", spared=["anchor"])
    type_into_every_field(study.consent, "consent")
    site = Site(publish(study, **options), "")
    texts = {name: site.read(name).decode() for name in site.names if not name.endswith((".png", ".pdf"))}
    return set(re.findall(r"zq[a-z]+", "\n".join(texts.values()))), texts


def judged_study(tmp_path):
    study = marked_study(tmp_path)
    import_paths(study, write(tmp_path / "votes", {"zqvotes.jsonl": lines(*imported_judgments())}))
    import_paths(study, tmp_path / "votes", model_judge="zqjudge")
    study.pairs.filter(second__system__retired=True).delete()
    lifecycle.set_status(study, Study.Status.OPEN)
    for name in ("zqworker", "zqexcluded"):
        Visitor(f"{join_path(study)}?PROLIFIC_PID={name}").start().judge_all("a", reason="zqreason")
    exclusions.exclude(study.annotators.latest("pk"), "zqactor", "zqwhy")
    return study


def test_a_default_publication_holds_only_what_is_allowed(tmp_path):
    found, texts = published_markers(judged_study(tmp_path))
    assert found == set(ALLOWED)  # nor a judge that nobody chose
    rows = list(csv.DictReader(io.StringIO(texts["judgments.csv"])))
    assert [len({row[name] for row in rows} - {""}) for name in ("scenario", "pair", "set")] == [7, 7, 4]


def test_prompts_and_names_are_published_together_when_asked(tmp_path):
    found, texts = published_markers(judged_study(tmp_path), with_prompts=True)
    assert found == {*ALLOWED, "zqscenario", "zqimportedscenario", "zqprompt"}
    assert "zqscenario 1,zqprompt 1" in texts["scenarios.csv"] and "scenarios.csv" in texts["index.html"]


def test_step_labels_are_published_under_the_same_rule(tmp_path):
    study = marked_study(tmp_path, Study.Kind.STEPS)
    for run in study.candidates.filter(system__retired=False):
        study.candidates.filter(pk=run.pk).update(given_name=f"zqrun {run.pk}")
        label = study.rubric.dimensions[0]["key"]
        Ruling.objects.create(study=study, candidate=run, action=1, label=label, actor="zqactor")
    assert published_markers(study)[0] == {*SYSTEMS, "zqcategory"}
