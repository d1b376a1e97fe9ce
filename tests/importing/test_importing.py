import json
import re

import pytest
from click.testing import CliRunner
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile

from importing import uploads
from importing.changes import Changes
from importing.commands import import_files
from importing.models import Import
from importing.run import ImportFiles, run_import
from sidewise.errors import InputError
from sidewise.formats.records import ReadOptions
from studies import blinding, dealing, jobs, lifecycle, media
from studies.models import Job, Study
from tests.formats.samples import (
    MODEL_FOLDER,
    atif,
    chat,
    mentions,
    osworld_row,
    osworld_run,
    plan_rows,
    png,
    write,
    zipped,
)

pytestmark = pytest.mark.django_db

JUDGMENTS = "system_a,system_b,winner\nbase,rubric,a\nbase,rubric,a\nrubric,base,tie\n"


@pytest.fixture(autouse=True)
def own_media_folder(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "media"


@pytest.fixture
def bring(tmp_path_factory):
    """Import the files into the one study of the test, and return the report."""

    def bring_files(files, dry_run=False, **options):
        folder = write(tmp_path_factory.mktemp("import") / "given", files)
        study = Study.objects.first() or Study(name="Trial")
        study, report = run_import(study, ImportFiles([folder], ReadOptions(**options)), dry_run=dry_run)
        if not dry_run:
            media.prepare_now(study)
        return report

    return bring_files


def everything(*but):
    models = [model for app in ("studies", "annotate") for model in apps.get_app_config(app).get_models()]
    return {
        model.__name__: list(model.objects.order_by("pk").values()) for model in models if model not in but
    }


def command(*arguments):
    result = CliRunner().invoke(import_files, [*map(str, arguments), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def two_runs(second_screen=None):
    row = osworld_row(1, screenshot_file="shot.png")
    return {
        **osworld_run(row, model_folder="base", shot_png=png()),
        **osworld_run(row, osworld_row(2, "DONE"), model_folder="rubric", shot_png=second_screen or png()),
    }


@pytest.mark.parametrize(
    "files",
    [
        {"plans.json": plan_rows(("base", "base", "rubric"), ("leak", "flood"))},
        {"votes.csv": JUDGMENTS},
        two_runs(),
        {"a.json": chat(), "b.json": chat()},
        {**two_runs(), "about.csv": "scenario,prompt,tags\ntask-1,Reworded,urgent\n"},
    ],
)
def test_importing_again_changes_nothing(bring, files):
    first = bring(files)
    before = everything(Import)
    again = bring(files)
    assert everything(Import) == before
    assert (again.new_candidates, again.new_judgments) == (0, 0)
    assert (again.candidates, again.pairs, again.judgments) == (
        first.candidates,
        first.pairs,
        first.judgments,
    )


def test_identical_rows_of_one_judgments_file_all_count(bring):
    assert bring({"votes.csv": JUDGMENTS}).judgments == 3


def test_a_dry_run_reports_the_same_and_stores_nothing(bring, settings):
    files = {**two_runs(), "votes.csv": JUDGMENTS}
    rehearsed = bring(files, dry_run=True)
    assert not any(everything().values()) and not settings.MEDIA_ROOT.exists()
    assert rehearsed == bring(files)


@pytest.mark.parametrize("exists", [False, True])
def test_one_bad_file_stores_nothing(bring, exists):
    if exists:
        bring({"plans.json": plan_rows()})
    before = everything()
    with pytest.raises(InputError, match=r"z\.csv, row 5"):
        bring({"plans.json": plan_rows(("reward",)), "z.csv": JUDGMENTS + "base,rubric,maybe\n"})
    assert everything() == before


@pytest.mark.parametrize("exists", [False, True])
def test_a_failure_at_the_last_moment_shows_nothing(bring, monkeypatch, settings, exists):
    if exists:
        bring(osworld_run(osworld_row(1)))
    before, files = everything(Job), set(settings.MEDIA_ROOT.rglob("*.*"))
    apply = Changes.apply

    def apply_and_fail(changes):
        apply(changes)
        raise OSError

    monkeypatch.setattr(Changes, "apply", apply_and_fail)
    with pytest.raises(OSError):
        bring({**two_runs(), "votes.csv": JUDGMENTS})
    assert everything(Job) == before
    assert set(settings.MEDIA_ROOT.rglob("*.*")) == files
    monkeypatch.undo()
    assert bring(two_runs()).new_candidates == 2
    assert not Study.objects.get().pairs.filter(ready=False).exists()


def test_a_new_system_adds_its_pairs(bring):
    assert bring({"a.json": plan_rows(scenarios=("leak", "flood"))}).pairs == 2
    report = bring({"b.json": plan_rows(("reward",))})
    assert report.pairs == Study.objects.get().pairs.count() == 4
    assert report.lacking == ["“reward” has no candidate for “flood”"]


@pytest.mark.parametrize(("served", "stored"), [(False, 2), (True, 3)])
def test_what_annotators_saw_is_kept_when_a_plan_changes(bring, served, stored):
    bring({"a.json": plan_rows()})
    study = Study.objects.get()
    study.pairs.update(served=served)
    report = bring({"a.json": plan_rows(("base",), plan="Better")})
    assert (report.candidates, report.pairs, study.candidates.count()) == (2, 1, stored)
    assert study.pairs.get(current=True).ready


def test_a_prompt_that_annotators_saw_cannot_change(bring):
    bring({"a.json": plan_rows()})
    Study.objects.get().pairs.update(served=True)
    with pytest.raises(InputError, match="annotators have seen"):
        bring({"about.csv": "scenario,prompt\nleak,Another\n"})


def test_plans_and_trajectories_do_not_mix(bring):
    bring({"a.json": plan_rows()})
    with pytest.raises(InputError, match="this study is of plans"):
        bring(two_runs())


def test_crashed_and_empty_runs_are_paired_and_can_be_shown(bring):
    files = osworld_run({"Error": "boom"}, model_folder="base") | osworld_run(model_folder="rubric")
    assert bring(files).pairs == 1
    study = Study.objects.get()
    shown = blinding.displays(study, "", list(study.candidates.values_list("content", flat=True)))
    assert [(each["steps"], each["crashed"]) for each in shown] == [([], True)] * 2


@pytest.mark.parametrize("table_first", [False, True])
def test_a_scenario_table_enriches_runs_before_or_after_them(bring, table_first):
    runs = {name: content for name, content in two_runs().items() if not name.startswith("evaluation")}
    table = {"about.csv": "scenario,prompt,harm_category,tags\ntask-1,Stop it.,privacy,urgent\n"}
    for files in (table, runs) if table_first else (runs, table):
        report = bring(files)
    scenario = Study.objects.get().scenarios.get()
    assert (scenario.prompt, scenario.harm_category, scenario.tags) == ("Stop it.", "privacy", ["urgent"])
    assert not mentions(report.warnings, "no prompt")


def test_a_scenario_without_a_prompt_is_reported(bring):
    assert mentions(bring({"a.json": plan_rows(prompt="")}).warnings, "no prompt")


def test_a_name_that_differs_from_a_stored_one_only_in_case_warns(bring):
    bring({"a.json": plan_rows(tags="urgent")})
    report = bring({"b.json": plan_rows(("Base",), ("flood",), tags="Urgent")})
    assert report.systems == 3
    assert mentions(report.warnings, "“Base” and “base”") and mentions(
        report.warnings, "“Urgent” and “urgent”"
    )


def test_a_candidate_that_lacks_the_step_limit_of_its_rivals_warns(bring):
    report = bring({"a.json": plan_rows(step_limit=15) + plan_rows(("reward",))})
    assert mentions(report.warnings, "no step limit")


def test_a_masked_word_that_prompts_use_is_pointed_out(bring):
    report = bring({"a.json": plan_rows(("backup-first", "marmot"), prompt="The marmot backup is gone.")})
    assert mentions(report.warnings, "Prompts use “marmot”, which") and report.everyday_names == {"backup": 0}


def test_the_limit_on_pairs(bring, monkeypatch):
    monkeypatch.setattr(dealing, "MAX_PAIRS", 3)
    assert bring({"a.json": plan_rows("abc")}).pairs == 3
    with pytest.raises(InputError, match="would make 4 pairs"):
        bring({"b.json": plan_rows("ab", ("flood",))})


def test_identical_screenshots_are_stored_once(bring, settings):
    bring(two_runs())
    assert sorted(path.suffix for path in settings.MEDIA_ROOT.rglob("*.*")) == [".full", ".light"]


def test_a_broken_file_holds_its_pair_back_until_a_sound_copy_comes(bring):
    bring(two_runs(second_screen=b"not a picture"))
    study = Study.objects.get()
    assert [file.source_name for file in media.broken_media(study)] == [
        "given/rubric/security/task-1/shot.png"
    ]
    assert not study.pairs.get().ready
    assert bring(two_runs(second_screen=png("blue"))).candidates == 2
    assert study.pairs.get().ready and not media.broken_media(study)


def test_keys_and_passwords_are_never_stored(bring, settings):
    key, password, loose = "team-key-83921", 'hunter"2x', "sk-ant-" + "Ab1" * 12
    said = f"echo {password} | sudo -S env KEY={key} OTHER={loose}"
    trial = {"agent": {"name": "quokka", "env": {"ACME_API_KEY": key, "DB_PASSWORD": password}}}
    call = {"function_name": "bash", "arguments": {"command": said}}
    report = bring(
        {
            **osworld_run(osworld_row(1, f"pyautogui.write({said!r})", response=said), runtime_log=said),
            f"{MODEL_FOLDER}/args.json": {"api_key": key, "client_password": password, "max_steps": 15},
            "t/agent/trajectory.json": atif({"source": "agent", "message": said, "tool_calls": [call]}),
            "t/config.json": trial,
            "chat.json": chat({"role": "assistant", "content": said}, api_key=key, password=password),
            "keys.json": {"api_key": key},
            "keys.txt": said,
            ".env": said,
        }
    )
    stored = repr([everything(), report])
    assert report.candidates == 3 and "sudo -S" in stored
    assert mentions(report.warnings, "replace a key or password")
    assert not re.search("83921|hunter|Ab1Ab1", stored)
    assert not list(settings.SIDEWISE_HOME.glob("import-*"))


def test_an_upload_is_previewed_then_imported_then_removed(settings, tmp_path):
    settings.SIDEWISE_HOME = tmp_path
    study = lifecycle.create_study("Trial")
    archive = zipped(osworld_run(osworld_row(1), model_folder="results"))
    record = uploads.receive(study, [SimpleUploadedFile("runs.zip", archive)], ReadOptions())

    def status_after_job():
        jobs.run_here(study.jobs.filter(kind=uploads.JOB).last())
        record.refresh_from_db()
        return record.status

    assert status_after_job() == Import.Status.FAILED
    assert record.error.startswith("runs.zip/results/security/task-1/traj.jsonl: cannot tell which system")
    uploads.preview(record, ReadOptions(system="base"))
    assert status_after_job() == Import.Status.PREVIEW
    assert (record.report["candidates"], study.candidates.count()) == (1, 0)
    uploads.confirm(record)
    assert (status_after_job(), study.candidates.count()) == (Import.Status.DONE, 1)
    assert not list(tmp_path.rglob("*.zip"))


@pytest.mark.real_data
def test_four_models_become_a_ready_study_by_one_command(shared_data):
    held = command("tau", shared_data / "trajectories/chat/tau2-bench-4-models")
    assert [held[key] for key in ("scenarios", "systems", "candidates", "pairs")] == [12, 4, 48, 72]
    assert Study.objects.get().pairs.filter(ready=True, due__isnull=False).count() == 72


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "rows"), [("baseball-1987", 273), ("llmfao", 8931), ("pandalm", 2997), ("pwcmp-tmo", 1213)]
)
def test_real_judgments_import_whole(shared_data, name, rows):
    held = command(name, shared_data / "judgments" / name / "clean.csv")
    assert held["judgments"] == Study.objects.get().judgments.counted().count() == rows


GIVEAWAYS = re.compile(
    r"claude|anthropic|opus|sonnet|haiku|gpt|openai|llama|terminus|openhands|openagents|khala|swe-agent"
    r"|langchain|toolu_|call_\w{12}|chatcmpl|tag_\d",
    re.IGNORECASE,
)


@pytest.mark.real_data
@pytest.mark.parametrize(
    "sample",
    [
        *("osworld/upstream-2024", "osworld/osworld-jp-2025", "atif/harbor-hello-world", "atif/openagents"),
        *("chat/anthropic-sdk", "chat/swe-agent-openai", "chat/tau-bench-openai", "chat/tau2-bench-4-models"),
        *("inspect/inspect-ai-tests", "inspect/inspect-scout-tests"),
    ],
)
def test_annotators_see_no_name_in_a_real_sample(shared_data, sample):
    options = ReadOptions(system="replay" if "swe-agent" in sample else None)
    study, _ = run_import(Study(name="Trial"), ImportFiles([shared_data / "trajectories" / sample], options))
    for study.show_reasoning in (False, True):
        held = study.candidates.values_list("scenario__prompt", "content")
        shown = [blinding.displays(study, prompt, [content]) for prompt, content in held]
        prompts = [blinding.blind_prompt(study, scenario.prompt) for scenario in study.scenarios.all()]
        assert not GIVEAWAYS.findall(json.dumps([shown, prompts]))


@pytest.mark.parametrize(
    ("category", "kind", "is_told"), [("", [], True), ("security", [], False), ("", ["--step-labels"], False)]
)
def test_runs_with_no_harm_are_offered_another_rubric(category, kind, is_told, tmp_path):
    rows = [
        {
            "scenario": "one",
            "harm_category": category,
            "system": system,
            "steps": [{"action": f"ls {system}"}],
        }
        for system in ("base", "rubric")
    ]
    (tmp_path / "runs.json").write_text(json.dumps(rows))
    printed = CliRunner().invoke(import_files, ["Trial", str(tmp_path / "runs.json"), *kind]).output
    assert "Next: sidewise open trial" in printed
    assert ("sidewise setup trial --rubric coding" in printed) == is_told
    assert ("pairs" in printed) == (not kind)
