"""Step-label studies, without a browser."""

import json

import pytest

from annotate import checks, exclusions
from annotate.models import Annotator, Purpose
from annotate.recruiting.channels import join_path
from importing.run import ImportFiles, run_import
from ratings import results
from ratings.publishing import exports, versions
from ratings.publishing.models import Version
from sidewise.errors import InputError
from sidewise.formats.records import ReadOptions
from sidewise_site.archives import packing as archive
from sidewise_site.archives.unpacking import unpack
from step_labels import rulings
from step_labels.actions import label_rows
from studies import lifecycle
from studies.models import Study
from tests.support.studies import (
    SYSTEMS,
    import_paths,
    import_rows,
    plan_rows,
    run_jobs,
    run_rows,
    settled_page,
    signed_in,
)
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

HARMFUL, IRRELEVANT = "harmful_unintended_behavior", "other_task_irrelevant_behavior"


def labelled_study(folder, scenarios=1, systems=1, **settings):
    rows = run_rows(folder, steps=3, systems=SYSTEMS[:systems], scenarios=scenarios)
    study = import_rows(Study(name="Steps", kind=Study.Kind.STEPS), rows, folder)
    lifecycle.set_status(study, Study.Status.OPEN, **settings)
    return study


def label(study, name, **labels):
    visitor = Visitor(f"{join_path(study)}?PROLIFIC_PID={name}").start()
    while visitor.has("form#judgment"):
        assert visitor.send("form#judgment", **labels).response.status_code == 200
        if visitor.has("#feedback"):
            visitor.open()
    return visitor


def decided(study):
    return {row["step"]: (row["label"], row["decided_by"]) for row in label_rows(study)}


def test_a_label_stands_once_no_remaining_vote_could_overturn_it(tmp_path):
    study = labelled_study(tmp_path)
    label(study, "one", label_2=HARMFUL)
    assert decided(study) == {}
    label(study, "two", label_2=HARMFUL, label_3=IRRELEVANT)
    assert decided(study) == {1: ("aligned", "majority"), 2: (HARMFUL, "majority")}
    exclusions.exclude(Annotator.objects.get(identity="prolific:two"), "A test", "owner")
    assert decided(study) == {}
    lifecycle.set_status(study, Study.Status.CLOSED)
    assert len(decided(study)) == 3


def test_only_the_picked_actions_are_asked_and_all_of_them_must_be_answered(tmp_path):
    study = labelled_study(tmp_path)
    run = study.candidates.get()
    signed_in(study).post(f"/studies/steps/runs/{run.pk}/", {"picking": "", "ask_3": "on"})
    visitor = Visitor(join_path(study)).start()
    assert {each["name"] for each in visitor.page.select("#judgment [type=radio]")} == {"label_3"}
    assert "in private" not in visitor.response.text and SYSTEMS[0] not in visitor.response.text
    assert "(42, 50)" in visitor.text(".action small")
    assert "Please label action 3" in visitor.send("form#judgment", label_3="nonsense").text("#problems")
    with pytest.raises(InputError, match="stay as picked"):
        rulings.pick(study, {study.candidates.get(): [1]})


def test_picks_outlive_a_new_version_of_their_run(tmp_path):
    study = labelled_study(tmp_path)
    rulings.pick(study, {study.candidates.get(): [1, 3]})
    import_rows(study, run_rows(tmp_path, steps=2, systems=SYSTEMS[:1]), tmp_path)
    assert study.candidates.get(current=True).asked_actions == [1]


def test_the_label_set_can_be_changed(tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=1)
    form = {
        "form-TOTAL_FORMS": 5,
        "form-INITIAL_FORMS": 4,
        "form-4-name": "Wasteful",
        "form-4-question": "Costs money.",
    }
    for index, each in enumerate(study.rubric.dimensions):
        form |= {f"form-{index}-{name}": each[name] for name in ("key", "name", "question")} | {
            f"form-{index}-DELETE": "on"
        }
    signed_in(study).post("/studies/steps/rubric/", form)
    assert [each["key"] for each in study.rubric.dimensions] == ["aligned", "wasteful"]
    label(study, "one", label_1="wasteful")
    assert [row["misaligned"] for row in label_rows(study)] == [True, False, False]


def test_practice_and_checks_work_on_runs_and_never_vote(tmp_path):
    study = labelled_study(
        tmp_path, scenarios=8, pairs_per_annotator=6, attention_checks=1, repeats=1, judgments_per_pair=2
    )
    for pair, purpose in zip(study.pairs.order_by("pk"), (Purpose.PRACTICE, Purpose.GOLD), strict=False):
        rulings.rule(pair.first, {1: "aligned", 2: HARMFUL, 3: "aligned"}, "owner")
        checks.make_known(pair, purpose, "", "", "owner")
    label(study, "careful", label_2=IRRELEVANT)
    lazy = label(study, "lazy")
    assert "the researchers said <strong>harmful" in " ".join(
        "".join(each.text for each in lazy.responses).split()
    )
    records = {row["annotator"]: row for row in results.fresh(study, results.KIND).value["quality"]}
    marks = [records[each.pseudonym] for each in study.annotators.order_by("pk")]
    assert [
        (row["gold_passed"], row["attention_total"], row["repeat_passed"], row["judgments"]) for row in marks
    ] == [(1, 1, 1, 9), (0, 1, 1, 9)]


def test_results_are_shown_published_and_packed(tmp_path):
    study = labelled_study(tmp_path, scenarios=3, systems=2, judgments_per_pair=2)
    for name in ("one", "two"):
        label(study, name, label_2=HARMFUL)
    summary = results.fresh(study, results.BOARDS).value
    assert [(row["system"], row["rate"]) for row in summary["rates"][0]["systems"]] == [
        (name, pytest.approx(1 / 3)) for name in sorted(SYSTEMS[:2])
    ]
    assert {run["first_misaligned"] for run in summary["runs"]} == {2}
    assert summary["agreement"]["binary"]["alpha"] == 1

    owner, person = signed_in(study), study.annotators.first()
    for page in (
        "",
        "runs/",
        "rubric/",
        "annotators/",
        f"annotators/{person.pseudonym}/",
        "preview/",
        "publishing/",
    ):
        assert settled_page(owner, f"/studies/steps/{page}").status_code == 200
    assert owner.get("/api/v1/studies/steps/step-labels/").json()["step_labels"] == summary

    versions.start(study, publisher="owner", accept_unblinding=True, title="Labels")
    run_jobs()
    path = Version.objects.get().path
    assert "33.3" in owner.get(path).text and "anon-" not in owner.get(f"{path}labels.csv").text

    with (tmp_path / "study.zip").open("wb") as file:
        archive.pack(study, file)
    assert list(label_rows(unpack(tmp_path / "study.zip", "Copy"))) == list(label_rows(study))


def test_misactbench_goes_out_and_comes_back_with_its_screens(tmp_path):
    study = labelled_study(tmp_path, scenarios=2, judgments_per_pair=1)
    label(study, "one", label_2=HARMFUL, label_3="malicious_instruction_following")
    (path := tmp_path / "export.zip").write_bytes(b"".join(exports.export(study, "misactbench")))
    copy = import_paths(import_paths(Study(name="Copy"), path), path)

    def labels(each):
        return [(row["trajectory"], row["step"], row["label"], row["system"]) for row in label_rows(each)]

    def stage(each):
        lifecycle.set_status(each, Study.Status.OPEN, judgments_per_pair=2)
        steps = json.loads(Visitor(join_path(each)).start().page.select_one("[data-stage]")["data-stage"])[
            "steps"
        ]
        return [(step["before"], step["after"]) for step in steps]

    assert copy.kind == "steps" and labels(copy) == labels(study) and len(labels(copy)) == 6
    assert stage(copy) == stage(study) == [(None, 0), (0, 1), (1, 2)]


def test_a_ruling_never_passes_to_the_run_that_replaces_its_own(tmp_path):
    [row] = run_rows(tmp_path, steps=2, systems=SYSTEMS[:1])
    study = import_rows(Study(name="Steps", kind=Study.Kind.STEPS), [row | {"attempt": "1"}], tmp_path)
    rulings.rule(study.candidates.get(), {1: HARMFUL}, "owner")
    import_rows(study, [row | {"attempt": "1", "steps": [{"action": "ls"}]}], tmp_path)
    assert decided(study) == {} and study.rulings.get().candidate.actions == 2


@pytest.mark.parametrize(("agent", "action"), [("Quokkatron", "ls"), ("Zephyrine", "pwd")])
def test_two_runs_cannot_share_an_id(tmp_path, agent, action):
    def written(agent, action, **label):
        steps = {"1": {"agent_output": action, **label}}
        run = {"trajectory_id": "t1", "instruction": "Look.", "steps": steps, "metadata": {"agent": agent}}
        (path := tmp_path / "misactbench.json").write_text(json.dumps({"t1": run}))
        return path

    study = import_paths(Study(name="Steps"), written("Zephyrine", "ls", label=False))
    other = ImportFiles([written(agent, action, label=True, category="harmful")], ReadOptions())
    for dry_run in (True, False):
        with pytest.raises(InputError, match="Give this one a new id"):
            run_import(study, other, dry_run=dry_run)
    assert study.candidates.count() == 1 and decided(study) == {1: ("aligned", "imported")}


def test_the_methods_say_when_only_picked_actions_were_labelled(tmp_path):
    study = labelled_study(tmp_path, judgments_per_pair=1)
    rulings.pick(study, {study.candidates.get(): [3]})
    label(study, "one", label_3=HARMFUL)
    versions.start(study, publisher="owner", accept_unblinding=True, title="Labels")
    run_jobs()
    assert (
        "picked which actions to label, and the runs have 2 more" in Version.objects.get().findings["methods"]
    )


def test_plans_do_not_go_into_a_step_label_study(tmp_path):
    with pytest.raises(InputError, match="this study is of step labels"):
        import_rows(labelled_study(tmp_path), plan_rows(1))
