import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotate import checks
from annotate.recruiting.channels import join_path
from importing import limits, uploads
from importing.contents import ContentStore
from importing.models import Import
from model_judges import records
from ratings.publishing import exports
from ratings.publishing.models import Version
from ratings.publishing.site import Site
from sidewise.formats.records import ReadOptions
from sidewise_site.archives.unpacking import unpack
from step_labels import rulings
from step_labels.actions import label_rows
from studies import lifecycle
from studies.models import Study
from tests.formats.samples import png
from tests.importing.editing.helpers import (
    bring,
    invoke,
    log,
    media_files,
    refusal,
    run,
    stored,
    text_of,
    trial,
)
from tests.support.studies import SYSTEMS, import_rows, plan_rows, run_jobs, run_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

HEADER = "system_a,system_b,winner,annotator,reason\n"
JUDGMENTS = HEADER + "base,rubric,a,ann,Shorter\nbase,rubric,a,bo,\nrubric,base,tie,ann,\n"
HARMFUL = "harmful_unintended_behavior"


def runs(system, *colours):
    steps = [{"action": "click()", "screenshot": f"{colour}.png"} for colour in colours]
    row = {"scenario": "task", "prompt": "Tidy up.", "system": system, "steps": steps}
    return {"runs.json": [row]} | {f"{colour}.png": png(colour) for colour in colours}


def import_ids():
    return [each["id"] for each in run("imports", "trial")["imports"]]


def texts():
    return sorted(each.content.body["plan"] for each in trial().candidates.filter(current=True))


@pytest.mark.parametrize(
    "files",
    [
        plan_rows(),
        runs("Zephyrine", "red", "blue"),
        {"votes.csv": JUDGMENTS},
        {"votes.csv": "system_a,system_b,winner,simulated\nbase,rubric,a,true\n"},
    ],
    ids=["plans", "runs", "judgments", "simulated"],
)
def test_an_undone_import_leaves_nothing_and_comes_again_as_the_first_time(files):
    lifecycle.create_study("trial")
    before = stored()
    first = bring(files)
    assert stored() != before
    undone = run("undo", "trial", "--yes")
    assert stored() == before
    taken_back = undone["taken_back"]
    assert (taken_back["candidates"], taken_back["judgments"]) == (first["candidates"], first["judgments"])
    assert log(trial())[-1] + "." == undone["message"]
    assert bring(files) == first


def test_undo_asks_first_and_a_dry_run_only_tells():
    bring(plan_rows())
    before = stored()
    assert "add --yes" in refusal("undo", "trial")
    assert "12 plans, 4 scenarios, 3 systems" in refusal("undo", "trial", typed="n\n")
    assert run("undo", "trial", "--dry-run")["taken_back"]["candidates"] == 12 and stored() == before
    assert run("undo", "trial", typed="y\n")["changed"] and not trial().candidates.exists()
    assert "undone already" in refusal("undo", "trial", *import_ids(), "--yes")
    assert "no import to undo" in refusal("undo", "trial", "--yes")
    assert "has no import 999" in refusal("undo", "trial", 999, "--yes")


def test_replaced_candidates_and_edited_scenarios_come_back():
    rows = plan_rows(2)
    bring(rows)
    run("open", "trial")
    Visitor(join_path(trial())).start().judge()
    before = stored()
    bring([row | {"plan": "Another plan.", "harm_category": "integrity", "tags": "new"} for row in rows])
    assert sorted(trial().candidates.values_list("version", flat=True))[-1] == 2
    taken_back = run("undo", "trial", "--yes")["taken_back"]
    assert (taken_back["candidates"], taken_back["replaced_candidates"], taken_back["edited_scenarios"]) == (
        0,
        6,
        2,
    )
    assert stored() == before


def test_what_was_edited_or_shown_since_stays():
    rows = plan_rows(1)
    bring(rows)
    bring({"scenarios.csv": "scenario,prompt,harm_category,tags\nscenario-0,Reworded.,integrity,new\n"})
    run("edit", "scenario", "trial", "scenario-0", "--tags", "mine")
    run("open", "trial")
    assert "Reworded." in Visitor(join_path(trial())).start().text()
    assert len(run("undo", "trial", "--yes")["notes"]) == 2
    scenario = trial().scenarios.get()
    assert (scenario.prompt, scenario.harm_category, scenario.tags) == ("Reworded.", "security", ["mine"])


def test_an_earlier_import_can_go_while_a_later_one_keeps_what_it_needs():
    lifecycle.create_study("trial")
    empty = stored()
    bring(runs("claude-opus-4", "red", "blue"))
    bring(runs("claude-haiku-3", "red"))
    first, second = import_ids()
    assert "1 scenario" in run("undo", "trial", first, "--yes")["notes"][0]
    study = trial()
    assert [each.system.name for each in study.candidates.all()] == ["claude-haiku-3"]
    masked = [name.lower() for name in study.masked_names]
    assert "claude" in masked and "claude-opus-4" not in masked
    assert study.scenarios.get().prompt == "Tidy up." and len(media_files()) == 2  # red, in two sizes
    run("undo", "trial", second, "--yes")
    assert stored() == empty


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (plan_rows(1), plan_rows(2)),
        (plan_rows(1), [plan_rows(1)[0] | {"plan": "Better."}]),
        ({"votes.csv": JUDGMENTS}, {"votes.csv": JUDGMENTS + "base,rubric,b,cy,\n"}),
    ],
    ids=["grown table", "replacement", "grown judgments"],
)
def test_an_import_that_builds_on_another_has_to_go_first(first, second):
    lifecycle.create_study("trial")
    empty = stored()
    bring(first), bring(second), bring(second)
    earlier, later, repeated = import_ids()
    assert f"builds on this import: import {later} " in refusal("undo", "trial", earlier, "--yes")
    assert "changed nothing" in refusal("undo", "trial", repeated, "--yes")
    assert [run("undo", "trial", "--yes")["import"] for _ in range(2)] == [later, earlier]
    assert stored() == empty


def test_imports_are_undone_in_the_order_in_which_they_took_effect():
    study = lifecycle.create_study("trial")
    row = plan_rows(1)[0]
    file = SimpleUploadedFile("late.json", json.dumps([row | {"plan": "Confirmed last."}]).encode())
    upload = uploads.receive(study, [file], ReadOptions())
    run_jobs()
    bring([row])
    uploads.confirm(upload)
    assert "being stored" in refusal("undo", "trial", "--yes")
    run_jobs()
    assert run("undo", "trial", "--yes")["import"] == upload.pk and texts() == [row["plan"]]


@pytest.mark.parametrize("use", ["lease", "model judge", "gold"])
def test_what_is_in_use_is_not_undone_but_can_be_withdrawn(use):
    bring(plan_rows(1))
    run("open", "trial")
    study = trial()
    if use == "lease":
        Visitor(join_path(study)).start()
    elif use == "gold":
        checks.make_known(study.pairs.first(), "gold", "a", "", "owner")
    else:
        records.freeze_pair(study, study.pairs.first().pk)
    assert "2 of its candidates have been shown" in refusal("undo", "trial", "--yes")
    assert run("withdraw", "trial", "--import", *import_ids())["pairs"] == 0


def test_an_import_by_the_first_release_is_said_to_have_no_record():
    bring(plan_rows(1))
    Import.objects.update(journal=None)
    assert "0.1.0, which kept no record" in refusal("undo", "trial", "--yes")
    assert "0.1.0" in refusal("withdraw", "trial", "--import", *import_ids())
    assert "0.1.0" in invoke("imports", "trial").stdout
    before = stored()
    bring(plan_rows(2))
    run("undo", "trial", "--yes")
    assert (stored()["Candidate"], stored()["Scenario"]) == (before["Candidate"], before["Scenario"])


def test_an_unpacked_study_keeps_its_withdrawals_and_has_no_import_to_undo(tmp_path):
    bring(plan_rows(2))
    run("withdraw", "trial", "--scenario", "scenario-0", "--system", SYSTEMS[0])
    invoke("pack", "trial", tmp_path / "study.zip")
    copy = unpack(tmp_path / "study.zip", "copy")
    assert "from an archive" in refusal("undo", "copy", "--yes")
    run("undo", "trial", "--yes")
    assert (copy.candidates.count(), copy.pairs.filter(current=True).count()) == (6, 1)
    assert run("reinstate", "copy", "--scenario", "scenario-0", "--system", SYSTEMS[0])["pairs"] == 6


def test_a_publication_stays_as_it_was_frozen_and_the_boards_do_not():
    bring({"votes.csv": JUDGMENTS})
    run("publish", "trial", "--with-reasons")

    def published():
        site = Site(Version.objects.get(), "")
        return site.read(site.data_name)

    before = published()
    assert b"Shorter" in before and run("leaderboard", "trial")["leaderboards"]
    assert "frozen" in run("undo", "trial", "--yes")["notes"][0]
    assert published() == before and run("leaderboard", "trial")["leaderboards"] == []
    assert bring({"votes.csv": JUDGMENTS})["judgments"] == 3


def test_imported_step_labels_go_back_and_so_does_the_kind_of_study(tmp_path):
    source = import_rows(Study(name="Source", kind="steps"), run_rows(tmp_path, 2, SYSTEMS[:1]), tmp_path)

    def labelled(labels):
        rulings.rule(source.candidates.get(), labels, "owner")
        return {"set.zip": b"".join(exports.export(source, "misactbench"))}

    def labels():
        return [(row["step"], row["label"]) for row in label_rows(trial())]

    study = lifecycle.create_study("trial")
    bring(labelled({1: "aligned"}))
    bring(labelled({1: HARMFUL, 2: HARMFUL}))
    assert labels() == [(1, HARMFUL), (2, HARMFUL)]
    assert run("undo", "trial", "--yes")["taken_back"]["step_labels"] == 2 and labels() == [(1, "aligned")]
    run("undo", "trial", "--yes")
    assert (trial().kind, trial().instructions, trial().rubric.mode) == ("", study.instructions, "scores")
    assert bring(plan_rows(1))["pairs"] == 3


def test_runs_can_come_again_for_step_labels():
    bring(runs("Zephyrine", "red"))
    run("undo", "trial", "--yes")
    bring(runs("Zephyrine", "red"), "--step-labels")
    assert trial().kind == "steps" and trial().pairs.count() == 1


@pytest.mark.parametrize("meanwhile", ["undo", "edit"])
def test_an_import_is_worked_out_again_after_a_change_that_overtakes_it(meanwhile, monkeypatch):
    bring(plan_rows(1))
    edit = ("edit", "candidate", "trial", trial().candidates.first().pk, "--plan", "Edited.")
    # An undo can come only before the import begins to store.
    owner, name = (ContentStore, "store") if meanwhile == "edit" else (limits, "check_import")
    step = getattr(owner, name)

    def be_overtaken(*arguments):
        monkeypatch.setattr(owner, name, step)
        step(*arguments)
        run(*(edit if meanwhile == "edit" else ("undo", "trial", "--yes")))

    monkeypatch.setattr(owner, name, be_overtaken)
    import_rows(trial(), plan_rows(2))
    first, *others = (row["plan"] for row in plan_rows(2))
    assert texts() == sorted(["Edited." if meanwhile == "edit" else first, *others])


def test_a_second_click_or_an_old_tab_undoes_nothing_more():
    bring(plan_rows(1))
    bring(plan_rows(1, ["Wombatron"]))
    editor, (first, second) = signed_in(trial()), import_ids()
    address = f"/studies/trial/imports/{second}/undo/"
    assert "1 plan" in text_of(editor.get(address))
    assert "Undid import" in text_of(editor.post(address, follow=True))
    assert "undone already" in text_of(editor.post(address, follow=True))
    assert "was undone" in text_of(editor.get(f"/studies/trial/imports/{second}/"))
    run("open", "trial")
    Visitor(join_path(trial())).start()
    assert "Withdraw its 3 plans" in text_of(editor.post(f"/studies/trial/imports/{first}/undo/"))
    assert trial().candidates.count() == 3
