"""Reference material, identical pairs, changing the last answer, and a question that does not apply."""

import csv
import io
import json
from random import Random

import pytest

from annotate.models import Annotator
from annotate.recruiting.channels import join_path
from model_judges.inputs import briefing_of
from ratings import looks, results
from ratings.frames import load_frame
from ratings.planning import seconds_per_pair
from sidewise.stats.games import Games
from studies import lifecycle
from studies.models import Study
from tests.annotate.test_sets import Ranker, of_sets, ranker, winners
from tests.formats.test_like_with_like import inspect_log, tau2
from tests.importing.editing.helpers import invoke
from tests.support.studies import SYSTEMS, import_paths, import_rows, open_study, plan_rows
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def exported(study):
    return list(csv.DictReader(io.StringIO(invoke("export", study.slug).stdout)))


def test_a_tables_reference_is_masked_and_reaches_annotators_and_judges():
    study = open_study([row | {"reference": f"No refunds, {SYSTEMS[0]}."} for row in plan_rows(1)])
    assert "No refunds, [hidden]." in Visitor(join_path(study)).start().text("#reference")
    assert "No refunds, [hidden]." in briefing_of(study, study.scenarios.get())


def test_a_policy_is_shown_and_an_expected_answer_only_on_request(tmp_path):
    files = {name: tau2(name) for name in ("careful", "hasty")}
    for name, document in files.items():
        document["info"]["environment_info"] = {"policy": "No refunds."}
        (tmp_path / f"{name}.json").write_text(json.dumps(document))
    (tmp_path / "log.json").write_text(json.dumps(inspect_log("a", target=["41 pears"])))
    study = import_paths(Study(name="Both"), tmp_path)

    def shown():
        return " ".join(briefing_of(study, each) for each in study.scenarios.all())

    assert "No refunds." in shown() and "41 pears" not in shown()
    lifecycle.configure(study, show_expected_answers=True)
    assert "41 pears" in shown()


def half_identical():
    rows = plan_rows(8, SYSTEMS[:2])
    return [
        row | ({"plan": f"I am {row['system']}. The same."} if at < 8 else {}) for at, row in enumerate(rows)
    ]


def test_identical_pairs_become_ties_in_step_with_the_others():
    study = open_study(half_identical(), judge_identical=False, judgments_per_pair=3)
    assert Visitor(join_path(study)).start().judge_all() == 4
    assert 3 <= study.judgments.filter(identical=True).count() <= 5
    for _ in range(2):
        assert Visitor(join_path(study)).start().judge_all() == 4
    ties = [row for row in exported(study) if row["identical"] == "true"]
    assert [(row["winner"], row["annotator"]) for row in ties] == [("tie", "")] * 12
    assert results.fresh(study, results.KIND).value["pairs"] == 4
    assert Games.of(load_frame(study)).units["annotator"].groups == 3


def test_identical_pairs_are_handed_out_on_request():
    study = import_rows(Study(name="Same"), half_identical())
    invoke("open", study.slug, "--judge-identical", "--judgments-per-pair", 1)
    assert Visitor(join_path(study)).start().judge_all("a") == 8


def test_only_the_last_answer_can_be_changed_and_the_earlier_one_is_kept():
    study = open_study(pairs_per_annotator=3)
    visitor = Ranker(join_path(study)).start()
    assert not visitor.has("#revise")
    following = visitor.judge("a", reason="A slip", a_focus=4).address
    old_button = visitor.filled("#revise")
    visitor.send("#revise")
    assert visitor.text("#reason") == "A slip" and visitor.has("[name=a_focus][value='4'][checked]")
    assert visitor.judge("b").address == following
    assert [(row["winner"], row["a_focus"]) for row in exported(study)] == [("b", "4")]
    assert [each["winner"] for each in study.assignments.get(status="answered").superseded] == ["a"]
    assert Annotator.objects.get().answers == 1 and sum(study.pairs.values_list("taken", flat=True)) == 2
    late_change = visitor.send("#revise").filled("#judgment", winner="tie")
    visitor.open().judge("a")
    assert "Not changed" in visitor.go("post", *old_button).text()
    assert "Not changed" in visitor.go("post", *late_change).text()
    assert [row["winner"] for row in exported(study)] == ["b", "a"]


def test_a_ranking_can_be_changed():
    study = of_sets(3, scenarios=2)
    visitor = ranker(study).until_ranking().judge().send("#revise")
    places = {each["name"]: 4 - int(each["value"]) for each in visitor.page.select("#ranking input")}
    visitor.judge(**places)
    assert winners(study) == [False] * 3


@pytest.mark.parametrize("seed", range(4))
def test_whatever_is_resent_the_last_answer_that_was_saved_counts(seed):
    study, random = open_study(judgments_per_pair=1, attention_checks=1), Random(seed)
    tabs, sent, last = [Visitor(join_path(study)).start()], [], {}
    tabs.append(Visitor(join_path(study)))
    tabs[1].client = tabs[0].client
    tabs[1].open()
    for turn in range(30):
        tab, move = (
            random.choice(tabs),
            random.choice(["answer", "lose the reply", "change", "change", "reload", "resend"]),
        )
        if move == "change" and tab.has("#revise"):
            tab.send("#revise")
        if move == "resend" and sent:
            reply = tab.request("post", *random.choice(sent), **{"X-Sidewise-Outbox": "1"})
            assert reply["X-Sidewise-Receipt"] != "SAVED"
        elif move == "reload" or not tab.has("form#judgment"):
            tab.open()
        else:
            sent.append(tab.filled("form#judgment", reason=f"turn {turn}"))
            if tab.request("post", *sent[-1], **{"X-Sidewise-Outbox": "1"})["X-Sidewise-Receipt"] == "SAVED":
                last[sent[-1][0].split("/")[4]] = f"turn {turn}"
            if move != "lose the reply":
                tab.open()
        assert dict(study.judgments.values_list("claim__assignment__token", "reason")) == last
    assert study.assignments.exclude(superseded=[]).exists()


def test_a_dimension_that_does_not_apply_has_no_score():
    study = open_study()
    visitor = Ranker(join_path(study)).start().judge(a_focus="na")
    [row] = exported(study)
    assert (row["a_focus"], row["b_focus"], row["a_autonomy"]) == ("", "", "1")
    assert visitor.send("#revise").has("[name=a_focus][value=na][checked]")


def test_the_planners_time_grows_with_the_words():
    short = open_study(plan_rows(2))
    long = open_study([row | {"plan": row["plan"] + " word" * 600} for row in plan_rows(2)], name="Long")
    assert seconds_per_pair(long) - seconds_per_pair(short) == 300


def test_ties_never_run_ahead_of_peoples_answers_and_are_part_of_the_plan():
    study = open_study(half_identical(), judge_identical=False, judgments_per_pair=1)
    holders = [Visitor(join_path(study)).start() for _ in range(5)]
    assert study.judgments.count() < 4
    for holder in holders[:4]:
        holder.judge()
    assert study.judgments.count() == 8 and not looks.is_interim(Study.objects.get(pk=study.pk))
