from collections import Counter

import numpy as np
import pandas as pd
import pytest

from sidewise.errors import InputError
from sidewise.reports.flags import boards_without, flag_annotators
from tests.stats.crowds import Crowd
from tests.stats.helpers import as_json, judgments, study


def kinds(frame, checks=None):
    return {p.annotator: [flag["kind"] for flag in p.flags] for p in flag_annotators(frame, checks)}


def one_person(count=12, **columns):
    return judgments(*["x y a", "x y b"] * (count // 2), annotator="ann", **columns)


def checks_of(kind, *passed):
    return pd.DataFrame({"annotator": "ann", "kind": kind, "passed": passed})


def test_default_flags_find_the_careless_and_spare_the_honest():
    rng = np.random.default_rng(0)
    flagged, present = Counter(), Counter()
    for _ in range(25):
        frame, checks, behaviours = Crowd().study(rng)
        for person in flag_annotators(frame, checks):
            present[behaviours[person.annotator]] += 1
            flagged[behaviours[person.annotator]] += bool(person.flags)
    rates = {kind: flagged[kind] / present[kind] for kind in present}
    assert rates["rushing"] >= 0.9 and rates["one_side"] >= 0.9
    assert rates["random"] >= 0.6
    assert rates["honest"] <= 0.05


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"seconds": 60.0}, []),
        ({"seconds": 1.0}, ["rushing"]),
        ({"a_seen": 1.0, "b_seen": 0.1}, ["little_seen"]),
        ({"a_seen": 1.0, "b_seen": np.nan}, []),
        ({"winner": "b"}, ["one_side"]),
        ({"winner": "tie"}, ["always_tie"]),
        ({"a_focus": 3, "b_focus": 3, "a_speed": 3, "b_speed": 3}, ["identical_scores"]),
        ({"a_focus": 5, "b_focus": 1, "a_speed": 3, "b_speed": 3}, ["contradicts_scores"]),
        ({"a_focus": 5, "b_focus": 1, "a_speed": 2, "b_speed": 3}, []),
    ],
)
def test_each_habit_is_flagged_but_never_on_a_handful(columns, expected):
    assert kinds(one_person(**columns)) == {"ann": expected}
    assert kinds(one_person(4, **columns)) == {"ann": []}


def test_a_side_that_everybody_prefers_is_no_habit():
    frame = judgments(*(["x y a"] * 18 + ["x y b"] * 2) * 3, annotator=np.repeat(list("pqr"), 20))
    assert not any(kinds(frame).values())


@pytest.mark.parametrize(
    ("kind", "passed", "flagged"),
    [
        ("gold", [False, False, False, True], True),
        ("gold", [False, True, True, True], False),
        ("attention", [False, False], True),
        ("attention", [False], False),
        ("repeat", [False] * 4, True),
        ("repeat", [False, True], False),
    ],
)
def test_checks_flag_only_what_slips_cannot_explain(kind, passed, flagged):
    (person,) = flag_annotators(one_person(), checks_of(kind, *passed))
    assert [flag["kind"] for flag in person.flags] == [kind] * flagged
    assert (person.to_dict()[f"{kind}_passed"], person.to_dict()[f"{kind}_total"]) == (
        sum(passed),
        len(passed),
    )


def test_someone_with_only_checks_is_listed():
    (person,) = flag_annotators(judgments(annotator=""), checks_of("gold", True))
    assert (person.judgments, person.gold_total, person.median_seconds) == (0, 1, None)
    assert flag_annotators(judgments(), pd.DataFrame()) == []
    assert flag_annotators(judgments("x y a")) == []


def test_records_are_plain_json_and_skip_unnamed_rows():
    frame = study().assign(seconds=30.0)
    frame.loc[:9, "annotator"] = ""
    people = as_json([person.to_dict() for person in flag_annotators(frame)])
    assert sum(person["judgments"] for person in people) == len(frame) - 10
    assert all(
        person["agreement_low"] <= person["agreement"] <= person["agreement_high"] for person in people
    )


def test_an_unknown_kind_of_check_is_refused():
    with pytest.raises(InputError, match="gold, attention or repeat"):
        flag_annotators(one_person(), checks_of("quiz", True))


def test_boards_are_shown_with_and_without_some_annotators():
    frame = judgments(*["x y a"] * 3, "x y b", "x y b", "x y b", annotator=list("ppppqq"))
    (board,) = as_json(boards_without(frame, {"q"}))
    assert board["left_out"] == 2
    assert board["ratings"][0]["change"] == pytest.approx(200 * np.log10(3))
    assert boards_without(frame, {"nobody"}) == []


def test_no_change_is_given_once_a_system_drops_out():
    frame = judgments("x y a", "x y b", "x z a", "x z b", annotator=list("ppqq"))
    (board,) = boards_without(frame, {"q"})
    assert [row["change"] for row in board["ratings"]] == [None] * 3
