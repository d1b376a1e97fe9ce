"""Two versions compared, the baseline, the grid, and preferences as conversations."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from annotate import settling
from ratings import comparing
from ratings.boards import boards_json
from ratings.publishing import exports
from ratings.publishing.chat_preferences import messages_of
from ratings.results import BOARDS, fresh
from sidewise.content import Step, Trajectory
from sidewise.display.prepare import Blind
from sidewise.errors import InputError
from sidewise.formats.steps.conversations import CallResult, in_order_of_calls
from sidewise_site import cli
from studies import dealing, lifecycle
from studies.models import Study
from tests.stats.gate import ever_passes, version_behind_by
from tests.support.pages import Page
from tests.support.studies import (
    SYSTEMS,
    collect,
    import_paths,
    import_rows,
    open_study,
    plan_rows,
    signed_in,
)

pytestmark = pytest.mark.django_db

GUIDE = Path(__file__).parents[2] / "docs" / "comparing.md"


def votes_file(folder, winners, scenarios=40):
    """Six people judge each scenario. `winners(scenario, person)` is a, for v2, or b or tie."""
    path = folder / "votes.csv"
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["system_a", "system_b", "winner", "scenario", "annotator", "harm_category", "reason"])
        for task in range(scenarios):
            for person in range(6):
                category = "refunds" if task % 2 else "bookings"
                rows.writerow(
                    ["v2", "v1", winners(task, person), f"task-{task}", f"p{person}", category, f"why {task}"]
                )
    return path


def even(task, person):
    return "ab"[(task + person) % 2]


def loses_refunds(task, person):
    return "b" if task % 2 and (task + person) % 7 else "ab"[(task // 2 + person) % 2]


def runs(scenarios=3):
    def steps(system, task):
        failed = system == "v2" and task == 1
        call = {
            "action": f'look_up({{"order": {task}, "by": "{system}"}})',
            "observation": "Found",
            "failed": failed,
        }
        return [call, {"message": "Sorry." if failed else f"Done, {len(system) + task} {system[-1] * 2}."}]

    return [
        {"scenario": f"task-{task}", "prompt": f"Refund order {task}.", "system": system}
        | {"steps": steps(system, task), "outcome": float((system, task) != ("v2", 1))}
        for system in ("v1", "v2")
        for task in range(scenarios)
    ]


@pytest.fixture
def command(monkeypatch):
    monkeypatch.setattr(cli, "_prepare_database", lambda *_: None)
    return lambda *arguments: CliRunner().invoke(cli.main, arguments, catch_exceptions=False)


@pytest.mark.parametrize(
    ("winners", "sides", "margin", "verdict", "status"),
    [
        (loses_refunds, ("v2", "v1"), "35", "worse", 1),
        (loses_refunds, ("v1", "v2"), "0", "better", 0),
        (loses_refunds, ("v2", "v1"), "400", "no_worse", 0),
        (even, ("v2", "v1"), "70", "no_worse", 0),
        (even, ("v2", "v1"), "0", "undecided", 3),
    ],
)
def test_the_gate_follows_the_verdict(command, tmp_path, winners, sides, margin, verdict, status):
    study = import_paths(Study(name="Releases"), votes_file(tmp_path, winners))
    asked = ("compare", study.slug, sides[0], "--against", sides[1], "--margin", margin, "--json")
    done = command(*asked, "--gate")
    assert (json.loads(done.stdout)["verdict"], done.exit_code, command(*asked).exit_code) == (
        verdict,
        status,
        0,
    )


def test_the_interval_is_the_boards_and_the_worst_comes_first(tmp_path):
    study = import_paths(Study(name="Releases"), votes_file(tmp_path, loses_refunds))
    found = comparing.compare(study, "v2", "v1")
    (gap,) = fresh(study, BOARDS).leaderboards.first().load().gaps
    assert (found["gap_low"], found["gap_high"]) == pytest.approx((-gap["high"], -gap["low"]))
    assert (
        found["low"] < found["win_rate"] == study.judgments.filter(winner="a").count() / 240 < found["high"]
    )
    assert [(row["name"], row["verdict"]) for row in found["categories"]] == [
        ("refunds", "worse"),
        ("bookings", "undecided"),
    ]
    worst = found["scenarios"][0]
    assert (worst["wins"], worst["losses"], worst["reasons"][0]["result"]) == (0, 6, "lost")
    answer = signed_in(study).get(f"/api/v1/studies/{study.slug}/compare/?new=v2&against=v1").json()
    assert answer["scenarios"] == found["scenarios"]


def test_wrong_names_and_margins_are_refused(command):
    study = open_study()
    one, other, _ = SYSTEMS
    for arguments, cause in (
        (("nobody", "--against", one), "no system called “nobody”"),
        ((one, "--against", one), "two different"),
        ((one,), "baseline"),
        ((one, "--against", other, "--margin", "nan"), "rating points"),
    ):
        done = command("compare", study.slug, *arguments, "--gate")
        assert done.exit_code == 2 and cause in done.stderr
    assert command("compare", study.slug, one, "--against", other, "--gate").exit_code == 3
    with pytest.raises(InputError, match="baseline must be"):
        lifecycle.configure(study, baseline="nobody")


def test_a_baseline_is_in_every_pair_and_a_late_version_is_watched_from_its_own_start():
    old, first, late = SYSTEMS
    study = open_study(plan_rows(30, (old, first)), baseline=old, judgments_per_pair=1, set_size=3)
    collect(study, 27)
    study = import_rows(study, plan_rows(30, (late,)))
    assert dealing.workload(study).judgments == 60
    collect(study, 9)
    assert all(old in names for names in study.judgments.values_list("system_a", "system_b"))
    found = comparing.compare(study, late)
    assert found["method"]["look"]["progress"] == pytest.approx(found["judgments"] / 30)
    assert (found["matchups"], comparing.compare(study, late, first)["matchups"]) == (1, 3)


def test_a_gate_run_after_every_judgment_seldom_passes_a_version_at_the_margin():
    rng = np.random.default_rng(0)

    def passes(behind, count):
        population = version_behind_by(behind, 0.3, 0.2)
        frames = (population.study(rng, scenarios=40, annotators=10, judgments=120) for _ in range(count))
        return sum(ever_passes(frame.sample(frac=1, random_state=rng), 150) for frame in frames)

    assert passes(150, 100) <= 5 and passes(0, 10) >= 6


def test_the_guides_ci_step_fails_on_a_worse_version_and_writes_its_comment(tmp_path):
    step = next(each for each in re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S) if "--gate" in each)
    votes_file(tmp_path, loses_refunds)
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "SIDEWISE_HOME": str(tmp_path / "home"),
    }
    script = f"sidewise import releases votes.csv\n{step}"
    done = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    comment = (tmp_path / "comment.md").read_text()
    assert done.returncode == 1 and comment.startswith("### Worse") and "| refunds | worse |" in comment


def test_the_grid_and_what_got_worse_are_useful_before_any_vote():
    study = import_rows(Study(name="Releases"), runs())
    client, home = signed_in(study), f"/studies/{study.slug}/"
    worse = Page(client, Page(client, home).soup.find("a", string="What got worse")["href"])
    assert worse.text("#scenarios tbody tr").startswith("task-1 0–0–0 1 → 0")

    def rows(query):
        return [
            row.get_text(" ", strip=True)
            for row in Page(client, f"{home}grid/?{query}").soup.select(".run-grid tbody tr")
        ]

    assert (
        rows("sort=v2")[0] == "task-1 Passed Failed"
        and rows("differ=on") == rows("q=ORDER+1") == rows("sort=v2")[:1]
    )
    assert rows("system=v1&q=task-2") == ["task-2 Passed"] and not rows("category=unknown")
    address = Page(client, f"{home}grid/").soup.select_one(".run-grid td a")["href"]
    assert "/pairs/" in client.get(address)["Location"]
    study.pairs.all().delete()  # as in a study too large to have a row for every pair
    assert len(Page(client, address).soup.select("[data-side]")) == 2


def test_a_member_who_judges_is_not_shown_votes_that_could_sway_them():
    study = open_study(plan_rows(2, SYSTEMS[:2]))
    collect(study, 2)
    client, home = signed_in(study), f"/studies/{study.slug}/"
    assert "%" in Page(client, f"{home}grid/").text(".run-grid")
    client.get(f"{home}judge/", follow=True)
    assert settling.yet_to_judge(study.members.get()).count() == 2
    assert "%" not in Page(client, f"{home}grid/").text(".run-grid")
    assert Page(client, f"{home}compare/").text("#scenarios tbody").count("0–0–0") == 2


def test_a_conversation_opens_with_its_user_and_each_call_has_its_result():
    results = in_order_of_calls(
        [CallResult(Step(), text="one\n\ntwo"), CallResult(Step(), text="three", failed=True)]
    )
    run = Trajectory([Step("user", "Hello"), Step(action="first({})\nsecond({})", observation=results)])
    messages = messages_of(run, "The user's secret brief.", Blind(()))
    assert [(each["role"], each["content"]) for each in messages] == [
        ("user", "Hello"),
        ("assistant", ""),
        ("tool", "one\n\ntwo"),
        ("tool", "three"),
    ]


def test_a_full_study_that_is_still_open_is_not_called_interim():
    study = open_study(plan_rows(2, SYSTEMS[:2]), judgments_per_pair=1)
    for is_interim in (True, False):
        collect(study, 1, each=1)
        board = next(boards_json(study, fresh(study, BOARDS)))
        assert (board["interim"], "final" in board["warnings"][0]) == (is_interim, not is_interim)


def test_a_pair_is_one_conversation_by_its_agreed_answer_or_its_majority(tmp_path):
    study = import_rows(Study(name="Releases"), runs(4))
    answers = ("aaaabb", "bbbbba", "aaabbb", "aaabbb")
    import_paths(study, votes_file(tmp_path, lambda task, person: answers[task][person], 4))
    settling.agree(study.pairs.get(scenario__name="task-3"), "a", "", "owner")
    rows = [json.loads(line) for line in exports.export(study, "chat-preferences")]
    assert [(row["scenario"], row["chosen_system"], row["decided_by"]) for row in rows] == [
        ("task-0", "v2", "majority"),
        ("task-1", "v1", "majority"),
        ("task-3", "v1", "agreed answer"),
    ]
    call, result, reply = rows[1]["chosen"]
    assert rows[1]["prompt"] == [{"role": "user", "content": "Refund order 1."}]
    assert call["tool_calls"][0]["function"]["name"] == "look_up"
    assert call["tool_calls"][0]["function"]["arguments"]["order"] == 1
    assert (result, reply["role"]) == ({"role": "tool", "content": "Found"}, "assistant")
    assert study.candidates.get(pk=rows[1]["rejected_id"]).outcome == 0
