from datetime import timedelta

import pytest
from django.utils import timezone

from annotate import checks, leasing
from annotate.recruiting import channels
from annotate.recruiting.channels import join_path
from annotate.recruiting.pay import payroll
from model_judges import records
from studies import dealing, lifecycle
from studies.models import Study
from tests.importing.editing.helpers import bring, form_at, invoke, log, refusal, run, stored, text_of, trial
from tests.support.studies import SYSTEMS, import_rows, open_study, plan_rows, run_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def opened(scenarios=1, systems=SYSTEMS[:2], **settings):
    return open_study(plan_rows(scenarios, systems), name="trial", **settings)


def exported():
    return invoke("export", "trial").stdout


def test_an_unseen_scenario_changes_in_every_part(tmp_path):
    study = opened()
    (tmp_path / "prompt.md").write_text("The disk was wiped.")
    edits = (
        "--name",
        "wipe",
        "--prompt-file",
        tmp_path / "prompt.md",
        "--harm-category",
        "",
        "--tags",
        "a; b",
    )
    scenario = run("edit", "scenario", "trial", "scenario-0", *edits)["scenario"]
    assert (scenario["name"], scenario["harm_category"], scenario["tags"]) == ("wipe", "", ["a", "b"])
    assert "its name from “scenario-0” to “wipe”" in log(study)[-1]
    assert not run("edit", "scenario", "trial", "wipe", *edits)["changed"]
    assert "The disk was wiped." in Visitor(join_path(study)).start().text()
    assert bring(plan_rows(1, SYSTEMS[:2]), command=import_as_before) == []
    assert study.scenarios.get().name == "wipe"


def import_as_before(*arguments):
    """From a file with the name that `open_study` gave its own."""
    *command, folder = arguments
    return run(*command, (folder / "plans.json").rename(folder / "candidates.json"))["warnings"]


def test_a_seen_scenario_keeps_its_name_and_prompt_but_can_be_sorted_anew():
    Visitor(join_path(opened())).start().judge()
    assert "The prompt stays" in refusal(
        "edit", "scenario", "trial", "scenario-0", "--prompt", "x", "--tags", "y"
    )
    assert "The name stays" in refusal("edit", "scenario", "trial", "scenario-0", "--name", "other")
    run("leaderboard", "trial")
    run("edit", "scenario", "trial", "scenario-0", "--harm-category", "integrity")
    assert {"harm_category": "integrity"} in [
        each["slice"] for each in run("leaderboard", "trial")["leaderboards"]
    ]


def test_a_scenario_that_imported_judgments_name_keeps_its_name():
    opened()
    bring({"votes.csv": "system_a,system_b,winner,scenario,harm_category\nx,y,a,scenario-0,security\n"})
    assert "imported judgments" in refusal("edit", "scenario", "trial", "scenario-0", "--name", "other")
    assert (
        "keep the category"
        in run("edit", "scenario", "trial", "scenario-0", "--harm-category", "x")["notes"][0]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("edit scenario trial scenario-0", "Give at least one"),
        ("edit scenario trial nowhere --tags a", "no scenario called"),
        ("edit scenario trial scenario-0 --name scenario-1", "already a scenario"),
        (f"edit scenario trial scenario-0 --name {'x' * 201}", "1 to 200 characters"),
        ("edit scenario trial scenario-0 --prompt-file missing.md", "missing.md: cannot be read"),
        ("edit scenario trial scenario-0 --prompt a --prompt-file b", "not both"),
        ("edit candidate trial 999999 --plan a", "no candidate 999999"),
        (f"edit candidate trial {10**30} --plan a", "not in the range"),
        ("withdraw trial", "Give at least one"),
        ("withdraw trial --scenario scenario-0 --system nobody", "system called “nobody”"),
    ],
)
def test_bad_input_changes_nothing(arguments, cause):
    opened(2)
    assert cause in refusal(*arguments.split())


def test_an_unseen_candidate_changes_in_place_and_is_paired_and_masked_anew():
    study = opened(systems=SYSTEMS)
    first, second, _ = (each["id"] for each in run("candidates", "trial")["candidates"])
    edits = ("--plan", "I am Wombatron, of quality 9.", "--system", "Wombatron", "--step-limit", 15)
    edited = run("edit", "candidate", "trial", first, *edits)["candidate"]
    assert (edited["id"], edited["version"], study.candidates.get(pk=first).length) == (first, 1, 6)
    assert study.pairs.count() == 1 and not study.systems.filter(name=SYSTEMS[0]).exists()
    moved = run("edit", "candidate", "trial", second, "--system", "Wombatron", "--step-limit", 15)
    assert moved["candidate"]["attempt"] == "2"
    assert list(study.pairs.values_list("first", "second")) == [(first, second)]
    page = Visitor(join_path(study)).start().text()
    assert "of quality 9" in page and "Wombatron" not in page
    assert "Wombatron" in invoke("candidates", "trial", "--scenario", "scenario-0").stdout


def test_a_seen_candidate_gets_a_new_version_and_an_answer_under_way_goes_to_the_old():
    study = opened()
    Visitor(join_path(study)).start().judge()
    halfway, before, earlier = Visitor(join_path(study)).start(), exported(), study.candidates.first()
    edited = run(
        "edit", "candidate", "trial", earlier.pk, "--plan", "Now of quality 7.", "--system", "Wombatron"
    )
    assert edited["candidate"]["version"] == 2 and exported() == before
    assert "quality 7" not in halfway.open().text() and "quality 7" in halfway.judge().text()
    late = study.judgments.latest("pk")
    assert earlier.pk in (late.candidate_a_id, late.candidate_b_id) and "Wombatron" not in exported()
    assert "later version" in refusal("edit", "candidate", "trial", earlier.pk, "--plan", "Again.")
    assert "later version" in refusal("withdraw", "trial", "--candidate", earlier.pk)


def test_a_run_has_no_text_to_edit_and_a_labelled_one_stays(tmp_path):
    study = import_rows(Study(name="trial", kind="steps"), run_rows(tmp_path, 1, SYSTEMS[:1]), tmp_path)
    edit = ("edit", "candidate", "trial", study.candidates.get().pk)
    assert "only a plan's text" in refusal(*edit, "--system", "other", "--plan", "Text.")
    assert run(*edit, "--step-limit", 5)["changed"] and run("open", "trial", "--judgments-per-pair", 1)
    Visitor(join_path(study)).start().send("form#judgment")
    assert "can be withdrawn" in refusal(*edit, "--system", "other")
    run("withdraw", "trial", "--candidate", edit[-1])
    assert ",aligned," in exported()


def test_whoever_is_halfway_through_a_withdrawn_pair_keeps_their_answer_and_pay():
    study = opened()
    paid = channels.create_channel(study, "prolific", "Prolific")
    live, lapsed = (Visitor(f"/j/{paid.token}/?PROLIFIC_PID={name}").start() for name in ("live", "lapsed"))
    study.assignments.filter(annotator__identity__endswith="lapsed").update(
        expires_at=timezone.now() - timedelta(minutes=1)
    )
    notes = run("withdraw", "trial", "--scenario", "scenario-0")["notes"]
    assert "1 annotator can still finish" in notes[0]
    assert not Visitor(join_path(study)).start().has("form#judgment")
    assert live.judge().has("#finished") and lapsed.judge().has("#finished")
    assert study.judgments.counted().count() == 2
    assert payroll(paid).approve_list.split() == ["live", "lapsed"]
    assert "Nothing to hand out" in text_of(signed_in(study).get("/studies/trial/"))

    run("reinstate", "trial", "--scenario", "scenario-0")
    assert Visitor(join_path(study)).start().judge_all() == 1  # the third of three
    assert study.pairs.get().due is None
    assert log(study)[-2:] == ["Withdrew scenario “scenario-0”", "Reinstated scenario “scenario-0”"]


def test_a_withdrawn_pair_comes_back_neither_as_a_check_nor_to_a_model_judge():
    study = opened(8, repeats=1, pairs_per_annotator=6)
    practice = study.pairs.first()
    checks.make_known(practice, "practice", "a", "", "owner")
    visitor = Visitor(join_path(study)).start()
    study.assignments.update(expires_at=timezone.now() - timedelta(minutes=1))
    leasing.release_expired(study.pk)
    assert "1 practice or gold" in run("withdraw", "trial", "--scenario", practice.scenario.name)["notes"][0]
    visitor.open().judge()
    judged = study.judgments.get()
    assert judged.purpose == "ordinary"
    run("withdraw", "trial", "--candidate", judged.candidate_a_id)
    visitor.judge_all()
    assert study.judgments.filter(purpose="repeat").count() == 1
    assert study.judgments.filter(scenario__in=[judged.scenario, practice.scenario.name]).count() == 1
    assert records.open_pairs(study).count() == 6


def test_reinstating_a_scenario_leaves_out_what_was_withdrawn_by_itself():
    opened(systems=SYSTEMS)
    run("withdraw", "trial", "--scenario", "scenario-0", "--system", SYSTEMS[0], "--system", SYSTEMS[1])
    assert not run("withdraw", "trial", "--scenario", "scenario-0")["changed"]
    assert "scenario is withdrawn" in run("reinstate", "trial", "--system", SYSTEMS[1])["notes"][0]
    assert run("reinstate", "trial", "--scenario", "scenario-0")["pairs"] == 1


def test_importing_again_never_brings_back_what_is_withdrawn_in_silence():
    rows = plan_rows(2)
    bring(rows)
    run("withdraw", "trial", "--system", SYSTEMS[0], "--scenario", "scenario-1")
    reworded = [row | {"plan": "Reworded."} for row in rows]
    for again, withdrawn in ((rows, 4), (reworded, 4), (plan_rows(2, ["Wombatron"])[1:], 1)):
        report = bring(again)
        assert any(f"still not handed out: {withdrawn} candidate" in each for each in report["warnings"])
        assert report["pairs"] == trial().pairs.filter(current=True).count() == 1
    assert (
        "withdrawn candidates have the same content"
        in bring([reworded[0] | {"system": "new"}])["warnings"][0]
    )


def test_reinstating_cannot_take_a_study_past_its_pairs(monkeypatch):
    opened(2)
    run("withdraw", "trial", "--scenario", "scenario-0")
    monkeypatch.setattr(dealing, "MAX_PAIRS", 1)
    assert "2 pairs, over" in refusal("reinstate", "trial", "--scenario", "scenario-0")


def test_a_form_saves_only_what_was_changed_and_never_over_a_later_change_unnoticed():
    bring([row | {"prompt": "One.\nTwo.", "tags": ["a, b"]} for row in plan_rows(1)])
    study, editor = trial(), signed_in(trial())
    address = f"/studies/trial/scenarios/{study.scenarios.get().pk}/edit/"
    tab, before = form_at(editor, address), stored()
    assert "like that already" in text_of(editor.post(address, tab, follow=True)) and stored() == before
    for _ in range(2):
        assert editor.post(address, tab | {"harm_category": "integrity"}).status_code == 302
    stale = editor.post(address, tab | {"name": "renamed"})
    assert "Nothing was saved" in text_of(stale) and b'value="renamed"' in stale.content
    assert study.scenarios.values_list("name", "harm_category").get() == ("scenario-0", "integrity")

    tab = form_at(editor, address)
    assert tab["shown"].encode() in stale.content
    lifecycle.set_status(study, Study.Status.OPEN)
    Visitor(join_path(study)).start()
    assert editor.post(address, tab | {"prompt": "Three."}).status_code == 200
    assert study.scenarios.get().prompt == "One.\nTwo." and len(log(study)) == 3


def test_a_second_click_makes_no_second_version_and_reverses_no_withdrawal():
    study = opened()
    Visitor(join_path(study)).start()
    editor, address = signed_in(study), f"/studies/trial/candidates/{study.candidates.first().pk}/"
    tab = form_at(editor, address + "edit/")
    for news in ("version 2", "sent that already"):
        assert news in text_of(editor.post(address + "edit/", tab | {"plan": "A\r\nB"}, follow=True))
    assert "Other words" in text_of(editor.post(address + "edit/", tab | {"plan": "Other words"}))
    latest = study.candidates.get(version__gt=1)
    assert latest.content.body["plan"] == "A\nB"
    for _ in range(2):
        page = editor.post(f"/studies/trial/candidates/{latest.pk}/withdraw/", follow=True)
        assert "This plan is withdrawn" in text_of(page)


def test_edits_survive_the_same_files_but_not_a_changed_one():
    rows = plan_rows(2)
    bring(rows)
    first, second, *_ = trial().candidates.order_by("pk").values_list("pk", flat=True)
    run("edit", "candidate", "trial", first, "--plan", "Edited.")
    run("edit", "candidate", "trial", second, "--system", "Wombatron", "--plan", "Moved and edited.")
    run("edit", "scenario", "trial", "scenario-0", "--name", "renamed", "--prompt", "Clearer.")
    run("edit", "scenario", "trial", "renamed", "--harm-category", "privacy")
    run("edit", "tags", "trial", "scenario-1", "--remove", "urgent")
    edited = stored()
    assert bring(rows)["new_candidates"] == 0 and stored() == edited

    bring([row | {"prompt": "New."} for row in rows if row["scenario"] == "scenario-0"])
    assert trial().scenarios.values_list("prompt", "harm_category").get(name="renamed") == ("New.", "privacy")


def test_an_import_counts_no_pairs_for_a_retired_system():
    study = opened(systems=SYSTEMS[:3])
    run("edit", "system", "trial", SYSTEMS[0], "--retire")
    assert bring(plan_rows(2, SYSTEMS[:3]))["pairs"] == dealing.count_pairs(study) == 2
