import pytest
from django.apps import apps
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from annotate.models import Payment
from annotate.recruiting import channels
from annotate.recruiting.channels import join_path
from importing import uploads
from model_judges import records
from ratings.publishing.models import Version
from sidewise.formats.records import ReadOptions
from sidewise.judges.rubric import Verdict
from sidewise_site import logs
from studies.models import Study
from studies.storage import Folder
from tests.importing.editing.helpers import (
    bring,
    form_at,
    invoke,
    log,
    media_files,
    refusal,
    run,
    stored,
    text_of,
    trial,
)
from tests.support.studies import import_rows, open_study, plan_rows, run_jobs, run_rows, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def test_links_and_scripts_survive_a_rename():
    study = open_study(name="trial")
    visitor = Visitor(join_path(study)).start().judge()
    run("publish", "trial", "--accept-unblinding")
    address = Version.objects.get().path
    before = Client().get(address).content
    assert run("rename", "trial", "Recovery  plans")["name"] == "Recovery plans"
    assert (
        run("open", "Recovery plans")["join_url"].endswith(visitor.link) and trial().name == "Recovery plans"
    )
    assert visitor.judge().has("form#judgment") and study.annotators.get().answers == 2
    assert Client().get(address).content == before
    assert "Renamed the study from “trial” to “Recovery plans”" in log(study)


def test_a_rename_leaves_no_doubt_about_which_study_is_meant():
    bring(plan_rows(1))
    open_study(name="Other one")
    for name in ("Other one", "other-one"):
        assert "Another study" in refusal("rename", "trial", name)
    assert "1 to 120" in refusal("rename", "trial", " ")
    assert not run("rename", "trial", "trial")["changed"]


def test_deleting_removes_every_row_and_file_of_that_study_alone(tmp_path):
    rows = run_rows(tmp_path, steps=2)
    open_study(rows, tmp_path, name="Kept")
    before = stored()
    study = open_study(rows, tmp_path, name="trial")
    paid = channels.create_channel(study, "prolific", "Prolific")
    Visitor(f"/j/{paid.token}/?PROLIFIC_PID=one").start().judge("a", reason="Tidier")
    pair = records.freeze_pair(study, study.pairs.get().pk)
    verdict = Verdict(winner="a", scores={}, reason="")
    records.store_verdicts(records.judge_for(study, "model", None, kind="rubric"), pair, [verdict, verdict])
    bring({"votes.csv": "system_a,system_b,winner,annotator\nx,y,a,ann\n"})
    run("publish", "trial", "--accept-unblinding", "--with-reasons")
    upload = uploads.receive(study, [SimpleUploadedFile("waiting.csv", b"a,b")], ReadOptions())
    run_jobs()
    address = Version.objects.get().path

    refused = refusal("delete", "trial", "--yes")
    for loss in ("1 answer from 1 annotator", "2 verdicts", "no record of paying 1 annotator", address):
        assert loss in refused
    assert len(run("delete", "trial", "--yes", "--accept-losses")["lost"]) == 4
    assert stored() == before and media_files()
    assert not (settings.SIDEWISE_HOME / "uploads" / upload.upload_key).exists()
    assert not any(model.objects.exists() for model in apps.get_app_config("publishing").get_models())
    assert Client().get(address).status_code == 404


def test_deleting_asks_for_the_name(tmp_path):
    import_rows(Study(name="trial", kind="steps"), run_rows(tmp_path, steps=1), tmp_path)
    run("open", "trial")
    Visitor(join_path(trial())).start().send("form#judgment")
    invoke("close", "trial")
    assert "add --yes" in refusal("delete", "trial")
    assert "1 answer" in refusal("delete", "trial", typed="y\n")
    assert run("delete", "trial", typed="trial\n")["changed"]
    assert not Study.objects.exists() and not media_files()


def test_people_at_work_money_on_its_way_and_recruiting_all_stop_a_deletion():
    study = open_study(name="trial")
    Visitor(join_path(study)).start()
    paid = channels.create_channel(study, "prolific", "Prolific")
    study.channels.filter(pk=paid.pk).update(secret="token", remote_id="1", remote={"status": "ACTIVE"})
    Payment.objects.create(channel=paid, cents=100, status=Payment.Status.SENDING)
    refused = refusal("delete", "trial", "--yes", "--accept-losses")
    for obstacle in ("1 annotator at work", "1 payment", "Prolific may still"):
        assert obstacle in refused


def test_files_that_could_not_be_removed_are_reported(tmp_path, monkeypatch):
    open_study(run_rows(tmp_path, steps=1), tmp_path, name="trial")

    def fail(*arguments):
        raise OSError("the store is out of reach")

    monkeypatch.setattr(Folder, "delete", fail)
    assert "could not be removed yet" in run("delete", "trial", "--yes")["notes"][0]


def test_the_page_deletes_only_what_its_owner_was_shown():
    study = open_study(plan_rows(1), name="trial")
    owner, address = signed_in(study), "/studies/trial/delete/"
    tab = form_at(owner, address) | {"name": "trial"}
    Visitor(join_path(study)).start().judge_all()
    assert "has changed" in text_of(owner.post(address, tab | {"accept": "on"}))
    tab = form_at(owner, address)
    assert "required" in text_of(owner.post(address, tab | {"name": "trial"}))
    assert "not its name" in text_of(owner.post(address, tab | {"name": "other", "accept": "on"}))
    assert Study.objects.exists()
    for news in ("Deleted “trial”", "sent that already"):
        assert news in text_of(owner.post(address, tab | {"name": "trial", "accept": "on"}, follow=True))
    assert not Study.objects.exists()


def test_a_rubric_of_ones_own_comes_back_after_a_ready_made_one(tmp_path):
    bring(plan_rows(1))
    (path := tmp_path / "own.yaml").write_text(
        "rubric: {mode: sides, dimensions: [{name: Wit, question: Is it funny, anchor_5: Very}]}"
    )
    own = invoke("setup", "trial", "--apply", path).stdout
    editor = signed_in(trial())
    for preset in ("coding", "winner"):
        page = editor.post("/studies/trial/rubric/preset/", {"preset": preset}, follow=True)
    assert "2 Wit Restore" in text_of(page)
    assert "as it was in version 2" in text_of(editor.post("/studies/trial/rubric/2/restore/", follow=True))
    assert invoke("setup", "trial").stdout == own
    assert "--restore-rubric 5" in invoke("setup", "trial", "--rubric", "coding").stderr
    assert invoke("setup", "trial", "--restore-rubric", 5).stdout == own
    assert "no version 99" in refusal("setup", "trial", "--restore-rubric", 99)


def test_the_server_log_says_who_deleted_a_study(caplog):
    open_study(name="trial")
    for name, logger in logs.configuration("text", "INFO")["loggers"].items():
        if logger.get("level") == "INFO":
            caplog.set_level("INFO", name)
    run("delete", "trial", "--yes")
    assert "The study trial was deleted by" in caplog.text
