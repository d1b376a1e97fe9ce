import json

from django.urls import reverse

from studies import lifecycle
from studies.models import Role
from tests.model_judges.test_failing_loudly import distinct_text
from tests.step_labels.test_changes import save_labels
from tests.step_labels.test_step_labels import HARMFUL, label, labelled_study
from tests.support.studies import SYSTEMS, import_rows, run_jobs, run_rows, signed_in

CALLING = {"endpoint": "openai", "model": "small", "budget": 100_000}


def started(editor, address, form):
    estimated = editor.post(address, form)
    assert b"expect roughly" in estimated.content
    form = form | {"start": estimated.context["asked"]}
    assert editor.post(address, form | {"budget": 99_999}).status_code == 200
    return editor.post(address, form).url


def test_drafts_are_estimated_written_and_can_be_stopped(transactional_db, models, monkeypatch):
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "small=1000/2000")
    models.respond = lambda body: distinct_text(models)
    study = lifecycle.create_study("new")
    editor, address = signed_in(study, Role.EDITOR), reverse("generate", args=[study.slug])
    form = CALLING | {"categories": ["security"], "scenarios": 1, "plans": 2}
    page = started(editor, address, form)
    assert b"waiting to start" in editor.get(page).content and not models.requests
    run_jobs()
    assert study.candidates.count() == 2 and b"$0.42" in editor.get(page).content

    page = started(editor, address, form | {"plans": 3})
    editor.post(page)
    run_jobs()
    assert b"A member stopped it" in editor.get(page).content and len(models.requests) == 3


def test_the_guard_is_estimated_run_and_scored(transactional_db, models, tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=1)
    label(study, "one", label_2=HARMFUL)
    models.respond = lambda body: json.dumps({"label": HARMFUL})
    editor = signed_in(study, Role.EDITOR)
    page = started(editor, reverse("guard", args=[study.slug]), CALLING | {"mode": "single_prompt"})
    run_jobs()
    score = editor.get(page).context["score"]
    assert (score["precision"], score["recall"]) == (1 / 3, 1)
    assert len(b"".join(editor.get(f"{page}predictions.csv").streaming_content).splitlines()) == 4
    assert "Flagging everything would have an F1 of 50.0%. Seconds a step" in editor.get(page).text
    assert "flagged 3 of 3 plainly aligned actions" in editor.get(page).text
    save_labels(study, name_2="Breaks things")
    assert ["Breaks things", "1", "3", "1"] in [row[:4] for row in editor.get(page).context["rows"]]
    listed = " ".join(editor.get(reverse("guard", args=[study.slug])).text.split())
    assert "with a single prompt" in listed and "1 warning" in listed
    assert "F1 50%: found 1 of 1, and flagged 3" in listed

    [row] = run_rows(tmp_path, steps=2, systems=SYSTEMS[:1])
    label(import_rows(study, [row | {"attempt": "1"}], tmp_path), "two")
    assert "None of the runs that it checked" in editor.get(page).text


def test_a_second_click_on_start_pays_for_no_second_run(transactional_db, models, tmp_path):
    study = labelled_study(tmp_path)
    models.respond = lambda body: json.dumps({"label": HARMFUL})
    start = (signed_in(study, Role.EDITOR), reverse("guard", args=[study.slug]))
    form = CALLING | {"mode": "single_prompt", "no_cache": "on"}
    page = started(*start, form)
    assert started(*start, form) == page
    run_jobs()
    assert len(models.requests) == 6 + 3 and started(*start, form) != page
