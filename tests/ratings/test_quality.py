"""The quiz, hidden checks, flags, exclusion and erasure."""

import re
from collections import Counter

import pytest
from django.core.management import call_command

from annotate import checks, exclusions, quiz
from annotate.export import csv_lines
from annotate.models import Annotator, Purpose
from annotate.recruiting.channels import join_path
from ratings import results
from ratings.pair_results import check_marks
from sidewise.errors import InputError
from tests.support.studies import open_study, plan_rows, settled_page, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

QUIZ = "Two and two?\n[ ] 3\n[x] 4\n\nPick:\n```\n[x] not a choice\n```\n- [X] this\n- [ ] that\n"


def arrive(study, name):
    return Visitor(f"{join_path(study)}?PROLIFIC_PID={name}").start()


def person(name):
    return Annotator.objects.get(identity=f"prolific:{name}")


def work(visitor, **values):
    """Carefully: follow an instruction where there is one, and otherwise pick the better plan."""
    while visitor.has("form#judgment"):
        told = re.search(r"choose “([AB]) is better”", visitor.text(".situation"))
        visitor.judge(told and told[1].lower(), **values)


def with_gold(study, count):
    for pair in study.pairs.order_by("pk")[:count]:
        first, second = (
            int(re.search(r"quality (\d)", each.content.body["plan"])[1])
            for each in (pair.first, pair.second)
        )
        checks.make_known(pair, Purpose.GOLD, "a" if first > second else "b", "", "owner")
    return study


def counted(study):
    return results.fresh(study, results.BOARDS).value["judgments"]


def test_a_quiz_is_read_from_text():
    assert [(each.choices, each.right) for each in quiz.parse_quiz(QUIZ)] == [
        (["3", "4"], 1),
        (["this", "that"], 0),
    ]
    assert len(quiz.parse_quiz(quiz.programming_quiz())) == 5


@pytest.mark.parametrize(
    ("text", "line"), [("[x] a", 1), ("Q\n[ ] a\n[ ] b", 1), (QUIZ + "\nLast?\n[x] only", 12)]
)
def test_a_faulty_quiz_names_its_line(text, line):
    with pytest.raises(InputError, match=f"Line {line}:"):
        quiz.parse_quiz(text)


def test_a_double_click_on_the_quiz_costs_one_attempt():
    visitor = arrive(open_study(quiz=QUIZ), "p")
    wrong = visitor.filled("form#quiz")
    assert "1 attempt left" in visitor.go("post", *wrong).go("post", *wrong).text()
    assert visitor.send("form#quiz", q0="1", q1="0").has("form#judgment")


def test_checks_are_all_given_are_marked_and_never_rated():
    study = with_gold(open_study(plan_rows(12), pairs_per_annotator=16, attention_checks=2, repeats=2), 5)
    for name in ("one", "two", "three"):
        work(arrive(study, name))
        assert Counter(person(name).judgments.values_list("purpose", flat=True)) == {
            "ordinary": 8,
            "gold": 4,
            "attention": 2,
            "repeat": 2,
        }
    assert all(passed for _, _, passed in check_marks(study))
    assert counted(study) == len("".join(csv_lines(study)).splitlines()) - 1 == 24
    assert sum(study.pairs.values_list("taken", flat=True)) == 24
    for repeat in study.claims.filter(purpose=Purpose.REPEAT):
        assert (
            repeat.flipped != repeat.annotator.claims.get(pair=repeat.pair, purpose=Purpose.ORDINARY).flipped
        )


def test_a_gold_pair_looks_like_any_other():
    study = with_gold(open_study(pairs_per_annotator=6), 2)
    visitor, shapes = arrive(study, "p").judge().open(), {}
    while visitor.has("form#judgment"):
        purpose = study.claims.get(status="leased").purpose
        shapes[purpose] = re.sub(r"[0-9a-f]{20,32}|value=\"\w{64}\"|\d+| checked", "", visitor.response.text)
        visitor.judge().open()
    assert shapes["gold"] == shapes["ordinary"]


def test_a_careless_annotator_is_flagged_excluded_and_included_again():
    study = with_gold(open_study(plan_rows(10), judgments_per_pair=4, gold_per_annotator=3), 3)
    for name in ("one", "two", "three"):
        work(arrive(study, name), a_focus="2", b_speed="2")
    arrive(study, "careless").judge_all("a")
    careless, owner, home = person("careless"), signed_in(study), f"/studies/{study.slug}/"
    records = results.fresh(study, results.KIND).value["quality"]
    assert [row["annotator"] for row in records if "one_side" in [flag["kind"] for flag in row["flags"]]] == [
        careless.pseudonym
    ]
    monitor = settled_page(owner, f"{home}agreement/")
    assert 'id="without-flagged"' in monitor.text
    disputed = owner.get(
        f"{home}agreement/pair/",
        {key: monitor.context["found"]["disputed"][0][key] for key in ("pair", "scenario", "a", "b")},
        follow=True,
    )
    assert careless.pseudonym in disputed.text and 'data-side="b"' in disputed.text

    address = f"{home}annotators/{careless.pseudonym}/"
    assert "Give a reason" in owner.post(address, {"reason": " "}, follow=True).text
    owner.post(address, {"reason": "Always picked A"})
    assert counted(study) == 81 and results.fresh(study, results.KIND).value["alpha"] == pytest.approx(1)
    assert study.pairs.filter(due__isnull=False).count() == 27
    owner.post(address, {"include": ""})
    assert counted(study) == 108 and not study.pairs.filter(due__isnull=False).exists()
    assert "Always picked A" in owner.get(f"{home}activity/").text


def test_an_answer_sent_after_an_exclusion_is_kept_and_left_out():
    study = open_study()
    visitor = arrive(study, "p")
    exclusions.exclude(person("p"), "A test run", "owner")
    assert visitor.judge().has("#finished")
    assert (study.judgments.count(), counted(study), sum(study.pairs.values_list("taken", flat=True))) == (
        1,
        0,
        0,
    )


def test_a_withdrawal_cannot_be_undone_by_the_researcher():
    study = open_study()
    assert "You have withdrawn" in arrive(study, "p").judge().stop().stop(withdraw="1").text()
    assert counted(study) == 0
    with pytest.raises(InputError, match="withdrew"):
        exclusions.include(person("p"), "owner")


def test_erasing_leaves_nothing_of_a_person_in_the_database(capsys):
    study = open_study()
    arrive(study, "stays").judge_all()
    arrive(study, "Wilhelmina").judge("a", reason="Wilhelmina’s view").judge("b").send(
        "form#skip", note="Wilhelmina"
    )
    for kind in (results.BOARDS, results.KIND):
        results.fresh(study, kind)
    exclusions.exclude(person("Wilhelmina"), "Wilhelmina asked", "owner")
    name = person("Wilhelmina").pseudonym
    signed_in(study).post(f"/studies/{study.slug}/annotators/{name}/", {"erase": "", "confirmation": name})
    call_command("dumpdata")
    assert "Wilhelmina" not in capsys.readouterr().out
    assert counted(study) == sum(study.pairs.values_list("taken", flat=True)) == 12
