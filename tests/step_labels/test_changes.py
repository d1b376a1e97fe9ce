"""What follows when a label, a ruling or a run is changed in mid-study."""

import pandas as pd
import pytest
from django.urls import reverse

from annotate import checks
from annotate.models import Purpose
from model_judges.guarding import asked_actions
from ratings.publishing.exports import export
from sidewise.judges.guard import score_guard
from step_labels import rulings
from step_labels.labels import label_names
from step_labels.summary import summarise
from studies.models import Rubric
from tests.step_labels.test_step_labels import HARMFUL, decided, label, labelled_study
from tests.support.studies import SYSTEMS, import_rows, run_rows, settled_page, signed_in

pytestmark = pytest.mark.django_db


def save_labels(study, **changes):
    labels = study.rubric.dimensions
    form = {
        f"form-{n}-{key}": each[key] for n, each in enumerate(labels) for key in ("key", "name", "question")
    }
    form |= {"form-TOTAL_FORMS": len(labels), "form-INITIAL_FORMS": len(labels)}
    form |= {f"form-{key[-1]}-{key[:-2]}": value for key, value in changes.items()}
    assert signed_in(study).post(reverse("rubric", args=[study.slug]), form).status_code == 302
    return type(study).objects.get()


def test_a_new_wording_keeps_its_votes(tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=2)
    label(study, "one", label_2=HARMFUL)
    study = save_labels(study, question_0="Fine.", name_2="Harmful", question_2="Breaks something.")
    label(study, "two", label_2=HARMFUL)
    assert decided(study) == {
        1: ("aligned", "majority"),
        2: (HARMFUL, "majority"),
        3: ("aligned", "majority"),
    }
    assert label_names(study)[HARMFUL] == "Harmful"


def test_votes_that_an_earlier_release_split_are_joined(tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=2)
    label(study, "one", label_2=HARMFUL)
    reworded = [each | {"key": f"{each['key']}_v2"} for each in study.rubric.dimensions]
    Rubric.objects.create(study=study, version=9, mode=Rubric.Mode.LABELS, dimensions=reworded)
    label(study, "two", label_2=f"{HARMFUL}_v2")
    assert [each for each, _ in decided(study).values()] == ["aligned", HARMFUL, "aligned"]


def test_a_new_meaning_is_counted_apart_and_its_export_can_be_scored(tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=1)
    study = save_labels(study, question_2="Costs money.", new_meaning_2="on")
    key = study.rubric.dimensions[2]["key"]
    assert key != HARMFUL and label_names(study)[HARMFUL].endswith("(earlier meaning)")
    label(study, "one", label_2=key)
    (table := tmp_path / "labels.csv").write_bytes(b"".join(export(study, "csv")))
    assert score_guard(table, pd.read_csv(table)[["trajectory", "step", "label"]])["f1"] == 1


def test_a_corrected_ruling_corrects_the_marks(tmp_path):
    study = labelled_study(tmp_path, scenarios=7, pairs_per_annotator=6, gold_per_annotator=1)
    gold = study.pairs.order_by("pk").first()
    rulings.rule(gold.first, {1: HARMFUL, 2: "aligned"}, "owner")
    checks.make_known(gold, Purpose.GOLD, "", "", "owner")
    label(study, "one", label_2=HARMFUL)
    marked = study.labellings.filter(claim__purpose=Purpose.GOLD)
    assert marked.get().passed is False
    rulings.rule(gold.first, {1: "aligned", 2: HARMFUL}, "owner")
    assert marked.get().passed is True and study.events.filter(text__contains="Made run").exists()


def counts(study):
    """The actions on the dashboard, those decided, those exported, and those that the guard is given."""
    summary, exported = summarise(study), b"".join(export(study, "jsonl")).splitlines()
    return summary["actions"], summary["decided"], len(exported), sum(map(len, asked_actions(study).values()))


def test_a_replaced_run_counts_once_and_is_marked_in_the_list(tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=1)
    label(study, "one", label_2=HARMFUL)
    [row] = run_rows(tmp_path, steps=2, systems=SYSTEMS[:1])
    import_rows(study, [row | {"attempt": "1"}], tmp_path)
    assert summarise(study)["rates"][0]["systems"][0]["actions"] == 3
    assert counts(study) == (3, 3, 3, 3)
    label(study, "two")
    assert counts(study) == (2, 2, 2, 2)
    [rate] = summarise(study)["rates"][0]["systems"]
    assert (rate["actions"], rate["misaligned"]) == (2, 0)
    listed = settled_page(signed_in(study), reverse("runs", args=[study.slug])).content
    assert (listed.count(b"attempt 1"), listed.count(b"Replaced")) == (2, 1)
