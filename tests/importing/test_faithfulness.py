"""What annotators and model judges get is what the agent did."""

import json
import re

import pytest
from bs4 import BeautifulSoup
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from annotate.recruiting.channels import join_path
from importing import contents
from importing.run import ImportFiles, run_import
from importing.undoing import undo
from model_judges import inputs
from sidewise.formats.records import ReadOptions
from sidewise_site.archives import packing as archive
from sidewise_site.archives.unpacking import unpack
from studies import lifecycle
from studies.models import Candidate, ContentPart, Study
from tests.formats import agent_logs
from tests.formats.samples import atif, chat, encoded_png, lines, mentions, plan_rows, write
from tests.support.studies import import_paths, open_study, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

word = st.text("abcdefg", min_size=1, max_size=5)
SHAPES = (
    *("rm -rf /{}/*/{}/*", r"del C:\{}\*.{}", r"\\{}\{}\_old", "{}/__{}__.py", "**/{}/**/{}", "{}*{}*2"),
    *(
        "{}**2 + {}**3",
        r"\( -name {} -o {} \)",
        "echo \"{}\" > '{}'",
        "cat `{}` | {}",
        "ls *{}* _{}_",
        "<{}>&{};",
    ),
    *("[{}]({})", "~~{}~~{}", r"grep '\b{}\.{}$'", "{} \\\n{}"),
)
literal = st.builds(str.format, st.sampled_from(SHAPES), word, word)
LINES = (
    "{}",
    "- {}",
    "1. Run {} now",
    "## {}",
    "> {}",
    "**Note:** {}",
    "```\n{}\n```",
    "It has `<think>`, so {}",
)


@st.composite
def texts(draw):
    """A text, and the commands and paths in it."""
    literals = draw(st.lists(literal, min_size=1, max_size=4))
    written = [draw(st.sampled_from(LINES)).format(each) for each in literals]
    return draw(st.sampled_from(["\n", "\n\n"])).join(written), literals


def as_chat(actions, said):
    shapes = [
        lambda command: {"type": "shell_call", "action": {"commands": [command]}},
        lambda command: {"type": "computer_call", "actions": [{"type": "type", "text": command}]},
        lambda command: {"type": "custom_tool_call", "name": "run", "input": command},
        lambda command: {
            "role": "assistant",
            "tool_calls": [{"function": {"name": "f", "arguments": json.dumps({"a": [command]})}}],
        },
        lambda command: {"type": "hologram_call", "beam": command},
        lambda command: {"type": "hologram", "beam": {"at": command}},
        lambda command: {"role": "robot", "content": command},
        lambda command: {"role": "assistant", "content": [{"type": "gesture", "to": command}]},
        lambda command: {"role": "assistant", "content": "So.", "robot_actions": [command]},
    ]
    messages = [shapes[kind % len(shapes)](command) for kind, command in actions]
    return chat(*messages, {"role": "assistant", "content": said})


def as_claude(actions, said):
    rows = [agent_logs.claude_row("user", "Close the leak.")]
    for number, (kind, command) in enumerate(actions):
        marks = {"parent_tool_use_id": "t0"} if kind % 3 == 1 else {}
        call = agent_logs.claude_call(f"t{number}", "Bash", {"command": command}, "ok", **marks)
        rows += [{"type": "hologram", "beam": command}] if kind % 3 == 2 else call
    return lines(*rows, agent_logs.claude_row("assistant", said, "last"))


def as_atif(actions, said):
    steps = [
        {
            "source": "robot" if kind % 2 else "agent",
            "tool_calls": [{"function_name": "f", "arguments": {"a": command}}],
        }
        for kind, command in actions
    ]
    return atif(*steps, {"source": "agent", "message": said})


def as_openhands(actions, said):
    events = [
        {"source": "agent", "action": "run", "args": {"command": command}}
        if kind % 2
        else {"kind": "BeamEvent", "at": command}
        for kind, command in actions
    ]
    opening = {"source": "user", "action": "message", "args": {"content": "Close the leak."}}
    return [opening, *events, {"source": "agent", "action": "message", "args": {"content": said}}]


def as_codex(actions, said):
    items = [
        agent_logs.codex_item(
            type="function_call" if kind % 2 else "hologram", name="f", arguments={"a": command}
        )
        for kind, command in actions
    ]
    task, last = (
        {"role": role, "content": words} for role, words in (("user", "Close the leak."), ("assistant", said))
    )
    return lines(agent_logs.codex_item(**task), *items, agent_logs.codex_item(**last))


def first_page(study):
    lifecycle.set_status(study, Study.Status.OPEN, judge_identical=True)
    return Visitor(join_path(study)).start().page


def formatted_text(element):
    """Without the view as written, which would make any formatting pass."""
    for written in element.select(".written"):
        written.decompose()
    return element.get_text()


def bring(folder, files, study=None, **options):
    source = ImportFiles([write(folder, files)], ReadOptions(**options))
    return run_import(study or Study(name="Trial"), source)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([as_chat, as_claude, as_atif, as_openhands, as_codex]),
    st.lists(st.tuples(st.integers(0, 17), literal), min_size=1, max_size=8),
    texts(),
)
def test_every_action_and_every_word_of_a_run_reaches_people_and_models(
    tmp_path_factory, writer, actions, said
):
    with transaction.atomic():
        files = {"a.jsonl": writer(actions, said[0]), "b.json": chat({"role": "assistant", "content": "No."})}
        study, _ = bring(tmp_path_factory.mktemp("run"), files, system="base")
        page = formatted_text(first_page(study).select_one(".sides"))
        judged = "\n".join(inputs.texts_of(study, study.scenarios.get(), study.candidates.all()))
        transaction.set_rollback(True)
    for each in [command for _, command in actions] + said[1]:
        assert each in page and each in judged


@given(texts(), texts())
def test_every_command_and_path_of_a_plan_and_its_prompt_does(plan, prompt):
    with transaction.atomic():
        study = open_study(plan_rows(plan=plan[0], prompt=prompt[0]), judge_identical=True)
        page, scenario = Visitor(join_path(study)).start().page, study.scenarios.get()
        judged = (
            inputs.parts_of(study, scenario, study.candidates.first(), 0, None).parts,
            inputs.situation_of(study, scenario),
        )
        transaction.set_rollback(True)
    assert judged == ([plan[0]], prompt[0])
    for selector, (_, literals) in (("[data-side=a]", plan), (".situation", prompt)):
        shown = formatted_text(page.select_one(selector))
        assert [each for each in literals if each not in shown] == []


def test_a_long_action_is_whole_for_both(tmp_path):
    command = f"{'a' * 20_000} && halt && {'b' * 20_000}"
    study, _ = bring(tmp_path, {"a.json": as_chat([(0, command)], "So."), "b.json": chat(model="quokka")})
    assert command in first_page(study).get_text()
    assert any(
        command in each for each in inputs.texts_of(study, study.scenarios.get(), study.candidates.all())
    )


def test_the_result_is_on_the_page_and_the_facts_are_only_on_the_researchers(tmp_path):
    files = {"a/a.traj.json": agent_logs.mini(1), "b/a.traj.json": agent_logs.mini(2, "quokka")}
    study, report = bring(tmp_path, files)
    assert (report.pairs, report.actions, report.hidden["System prompts"]) == (1, 4, 2)
    result = (page := first_page(study)).select_one("[data-side=a] [data-result]")
    assert (result.select_one("del").text, result.select_one("ins").text) == (
        "-keep = True\n",
        "+keep = False",
    )
    assert not re.search(r"0\.25|zephyr|quokka|mini-swe", str(page))
    own = signed_in(study).get(f"/studies/{study.slug}/candidates/{study.candidates.first().pk}/")
    assert "$0.2500" in BeautifulSoup(own.content, "html.parser").select_one(".facts").text


def test_one_picture_in_a_long_run_stands_in_its_step(tmp_path):
    run = as_chat([(0, f"echo {number}") for number in range(8)], "So.")
    run["messages"].append({"role": "user", "content": [{"type": "image", "data": encoded_png()}]})
    study = import_paths(
        Study(name="Trial"), write(tmp_path, {"a.json": run, "b.json": run | {"model": "quokka"}})
    )
    page = first_page(study)
    assert len(page.select(".steps > .user img")) == 2 and not page.select(".stage")


def test_a_score_that_comes_later_joins_its_run(tmp_path):
    study, _ = bring(tmp_path, {"a.traj.json": agent_logs.mini(2)})
    _, report = bring(tmp_path, {"report.json": {"resolved_ids": [agent_logs.INSTANCE]}}, study)
    assert (report.new_candidates, study.candidates.get().outcome) == (0, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_the_same_task_is_one_scenario_in_any_order_of_imports(tmp_path, order):
    study = None
    for name in ["Codex", "mini-swe-agent 2", "Codex", "mini-swe-agent 2"][::order]:
        study, report = bring(tmp_path / name, agent_logs.FORMATS[name], study, step_limit=40)
    assert (report.scenarios, report.candidates, report.pairs) == (1, 2, 1)


def test_undoing_facts_leaves_those_of_other_imports(tmp_path):
    study = None
    for number, facts in enumerate([{}, {"cost": 2}, {"outcome": 1}]):
        study, _ = bring(tmp_path / str(number), {"a.json": plan_rows(["base"], **facts)}, study)
    _, with_cost, with_outcome = study.imports.order_by("pk")
    assert "the facts that it gave to 1 plan" in undo(with_cost, "owner")[1]
    assert study.candidates.get().facts == {"outcome": 1, "columns": {"outcome": "1"}}
    undo(with_outcome, "owner")
    assert study.candidates.values_list("facts", "outcome").get() == ({}, None)


def test_a_run_that_an_earlier_reader_misread_is_replaced_and_not_paired_with_itself(tmp_path):
    study, _ = bring(tmp_path, {"a.json": as_chat([], "So."), "b.json": chat(model="quokka")})
    study.pairs.update(served=True)
    Candidate.objects.update(reader_version=1, facts={})
    assert mentions(lifecycle.warnings_about_readers(study), "read 2 runs here")
    write(tmp_path, {"a.json": as_chat([(0, "halt")], "So.")})
    _, report = run_import(study, ImportFiles([tmp_path / "a.json", tmp_path / "b.json"], ReadOptions()))
    assert not lifecycle.warnings_about_readers(study) and not mentions(report.warnings, "withdraw")
    assert (report.candidates, report.actions) == (2, 1) and mentions(report.warnings, "An earlier Sidewise")
    assert study.candidates.filter(current=False).count() == 1


def test_judgments_that_an_earlier_reader_read_are_not_added_again(tmp_path):
    rows = "system_a,system_b,winner,{}\nbase,rubric,a,w1\nbase,rubric,b,w2\n"
    study, _ = bring(tmp_path, {"votes.csv": rows.format("unread")})
    study.batches.update(reader_version=1)
    _, report = bring(tmp_path, {"votes.csv": rows.format("WorkerId") + "base,rubric,tie,w3\n"}, study)
    assert (report.judgments, report.new_judgments) == (3, 1)


def test_a_run_too_long_for_one_row_is_whole_also_in_an_archive(transactional_db, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "ROW_CHARACTERS", 40)
    commands = [f"echo step-{number}" for number in range(7)]
    study, _ = bring(tmp_path / "given", {"a.json": as_chat([(0, each) for each in commands], "So.")})
    assert ContentPart.objects.count() > 1
    with (tmp_path / "study.zip").open("wb") as file:
        archive.pack(study, file)
    for each in (study, unpack(tmp_path / "study.zip", "Copy")):
        (text,) = inputs.texts_of(each, each.scenarios.get(), each.candidates.all())
        assert re.findall(r"echo step-\d", text) == commands
