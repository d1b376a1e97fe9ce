import csv
import io
import re

import pytest
from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.urls import reverse

from annotate.models import Purpose
from importing.undoing import undo
from model_judges import comparing, records
from ratings import results
from ratings.frames import model_verdicts
from ratings.models import LookPlan
from ratings.publishing.exports import export
from sidewise.errors import InputError
from studies import dealing
from studies.models import Role, Study
from tests.support.studies import SYSTEMS, import_rows, plan_rows, run_jobs, settled_page, signed_in

HEADER = "scenario,system_a,system_b,winner,annotator\n"
PEOPLE = HEADER + "".join(f"s{number},x,y,{'aab'[number % 3]},ann\n" for number in range(6))
SWAPPED = HEADER + "".join(f"s{number},y,x,b,gpt-4\n" for number in range(6))


@pytest.fixture
def file(tmp_path):
    def write(text, name="votes.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def found_about(study):
    return results.fresh(study, comparing.REPORT, judge=records.judges_of(study).get().pk).value


def test_the_same_rows_are_peoples_once_and_a_models_once_and_can_be_undone(sidewise, file):
    sidewise("import", "s", file(PEOPLE))
    answer = sidewise("import", "s", file(PEOPLE), "--model-judge", "007")
    assert (answer["judgments"], answer["new_judgments"], answer["new_verdicts"]) == (6, 0, 6)
    study = Study.objects.get()
    stored = model_verdicts(study)["007"]
    assert set(stored.values_list("purpose", "annotator__is_model")) == {(Purpose.MODEL, True)}
    assert records.judges_of(study).count() == 1
    assert sidewise("import", "s", file(PEOPLE), "--model-judge", "007")["new_verdicts"] == 0
    undo(study.imports.order_by("pk")[1], "test")
    assert study.judgments.count() == 6 and not study.judges.exists() and study.annotators.count() == 1


@pytest.mark.parametrize(
    ("corrected", "name"),
    [
        (SWAPPED.replace("s0,y,x,b", "s0,y,x,a"), "corrected.csv"),
        (SWAPPED.replace("y,x", "x,y"), "model.csv"),
    ],
    ids=["a winner", "the sides"],
)
def test_a_corrected_file_never_counts_beside_the_old_one(sidewise, file, corrected, name):
    sidewise("import", "s", file(SWAPPED, "model.csv"), "--model-judge", "gpt-4")
    again = ("import", "s", file(corrected, name), "--model-judge", "gpt-4")
    assert "row 2: “gpt-4” has a verdict on this pair already" in sidewise(*again, status=2)
    [judge] = sidewise("judges", "s")["judges"]
    sidewise("judges", "s", "--remove", judge["id"])
    assert sidewise(*again)["new_verdicts"] == Study.objects.get().judgments.count() == 6


def test_the_refusal_of_a_corrected_file_gives_the_command_that_makes_way_for_it(sidewise, file):
    start, _, last = SWAPPED.rstrip().rpartition("\n")
    old, new = file(SWAPPED, "model.csv"), file(f"{start}\n{re.sub(',[ab],', ',tie,', last)}\n", "fixed.csv")
    assert "only the file that is right" in sidewise("import", "s", old, new, "--model-judge", "m", status=2)
    sidewise("import", "s", old, "--model-judge", "m")
    sidewise("import", "s", file(PEOPLE))
    again = ("import", "s", new, "--model-judge", "m")
    [command] = re.findall("`sidewise (.*)`", sidewise(*again, status=2))
    sidewise(*command.split(), "--yes")
    sidewise(*again)
    study = Study.objects.get()
    assert (model_verdicts(study)["m"].filter(winner="tie").count(), study.judgments.count()) == (1, 12)


def test_verdicts_in_the_other_order_or_on_more_pairs_are_added(sidewise, file):
    def added(text, name):
        return sidewise("import", "s", file(text, name), "--model-judge", "m")["new_verdicts"]

    assert (
        added(SWAPPED, "ba.csv"),
        added(PEOPLE, "ab.csv"),
        added(PEOPLE + "s9,x,y,a,ann\n", "ab.csv"),
    ) == (6, 6, 1)


def test_verdicts_are_matched_whatever_their_case_and_counted_before_they_are_stored(sidewise, file):
    sidewise("import", "s", file(PEOPLE))
    strange = ("import", "s", file(SWAPPED.replace("y,x", "p,q")), "--model-judge", "m")
    assert "none of its 6 verdicts is on a pair" in sidewise(*strange, status=2)
    shouted = ("import", "s", file(SWAPPED.replace("y,x", "Y,X") + "s9,x,y,a,gpt-4\n"), "--model-judge", "m")
    assert any(
        "6 of its 7 new verdicts match" in each for each in sidewise(*shouted, "--dry-run")["warnings"]
    )
    sidewise(*shouted)
    study = Study.objects.get()
    assert set(study.judgments.values_list("system_a", flat=True)) == {"x", "y"}
    assert found_about(study)["agreement"]["pairs"] == 6


def test_an_export_names_the_model_and_is_not_added_again(sidewise, file):
    sidewise("import", "s", file(SWAPPED), "--model-judge", "gpt-4")
    study = Study.objects.get()
    text = b"".join(export(study, "csv", "gpt-4")).decode()
    assert [row["annotator"] for row in csv.DictReader(io.StringIO(text))] == ["gpt-4"] * 6
    assert len(b"".join(export(study, "csv")).splitlines()) == 1
    assert sidewise("import", "s", file(text, "out.csv"), "--model-judge", "gpt-4")["new_verdicts"] == 0
    for name, judge in (("csv", "other"), ("preferences", "gpt-4")):
        with pytest.raises(InputError):
            export(study, name, judge)


def test_a_model_among_people_is_warned_of_and_unmatchable_verdicts_are_refused(sidewise, file):
    warnings = sidewise("import", "s", file(PEOPLE + SWAPPED.removeprefix(HEADER)))["warnings"]
    assert any("looks like a model" in each and "model judge" in each for each in warnings)
    bare = file("system_a,system_b,winner\nx,y,a\n")
    assert "scenario or a pair" in sidewise("import", "s", bare, "--model-judge", "m", status=2)


def test_uploaded_verdicts_get_a_page_with_no_candidates_and_wait_for_a_look(sidewise, file):
    sidewise("import", "s", file(PEOPLE))
    study = Study.objects.get()
    editor = signed_in(study, Role.EDITOR)
    upload = {"files": SimpleUploadedFile("model.csv", SWAPPED.encode()), "model_judge": "gpt-4"}
    address = editor.post(reverse("imports", args=[study.slug]), upload).url
    run_jobs()
    editor.post(address, {"confirm": ""})
    run_jobs()
    listed = BeautifulSoup(editor.get(reverse("judges", args=[study.slug])).content, "html.parser")
    page = settled_page(editor, listed.find("a", string="gpt-4")["href"])
    assert b"Verdicts imported" in page.content and page.content.count(b"Model-judged") == 1
    assert found_about(study)["agreement"]["with_people"]["value"] == pytest.approx(4 / 6)

    Study.objects.update(looks=2, status=Study.Status.PAUSED)
    LookPlan.objects.create(study=study, looks=2, judgments=8, imported=6, held_before=0)
    study.results.all().delete()
    found = found_about(Study.objects.get())
    assert (found["agreement"]["pairs"], found["awaiting_a_look"]) == (4, 2)


def test_verdicts_sent_to_the_api_are_a_models_and_never_peoples(sidewise, file):
    sidewise("import", "s", file(PEOPLE))
    study = Study.objects.get()
    page = signed_in(study, Role.EDITOR).post("/account/tokens/", {"name": "script"})
    api = Client(headers={"Authorization": "Bearer " + re.search(r"sw_\w+", page.text)[0]})

    def send(name):
        upload = {"files": SimpleUploadedFile("model.csv", SWAPPED.encode()), "model_judge": name}
        return api.post("/api/v1/studies/s/imports/", upload)

    done = settled_page(api, f"/api/v1/studies/s/imports/{send('gpt-4').json()['id']}/").json()
    assert (done["report"]["new_verdicts"], done["report"]["new_judgments"]) == (6, 0)
    assert len(api.get("/api/v1/studies/s/judgments/").json()["results"]) == 6
    assert records.judges_of(study).get().model == "gpt-4"
    assert found_about(study)["agreement"]["with_people"]["value"] == pytest.approx(4 / 6)
    assert "model_judge" in send("x" * 500).json()["error"]["fields"]


def test_the_outcome_judges_for_nothing_and_follows_a_correction(sidewise):
    study = import_rows(Study(name="plans"), plan_rows(1))
    assert "outcome on both sides" in sidewise("judge-outcome", "plans", status=2)
    study.candidates.filter(system__name=SYSTEMS[0]).update(outcome=1)
    study.candidates.filter(system__name=SYSTEMS[1]).update(outcome=0)
    answer = sidewise("judge-outcome", "plans")
    verdict = model_verdicts(study)["outcome"].get()
    assert (answer["judged"], answer["remaining"]) == (1, 2)
    assert getattr(verdict, f"system_{verdict.winner}") == SYSTEMS[0]
    study.candidates.update(outcome=1)
    editor = signed_in(study, Role.EDITOR)
    address = editor.post(reverse("judge-by-outcome", args=[study.slug])).url
    run_jobs()
    assert list(study.judgments.values_list("winner", flat=True)) == ["tie"] * 3
    assert b"the higher one wins" in settled_page(editor, address).content


def test_a_judge_says_how_many_pairs_were_never_dealt(sidewise, models):
    study = import_rows(Study(name="plans"), plan_rows())
    study.pairs.filter(scenario__name="scenario-0").delete()  # as beyond pairing.ALL_MADE_UP_TO
    answer = sidewise("judge", "plans", "--model", "small")
    assert (answer["judged"], answer["undealt"], dealing.count_pairs(study)) == (9, 3, 12)
