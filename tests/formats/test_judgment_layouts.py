import json
import sys

import pandas as pd
import pytest

from sidewise import InputError, agreement, rate
from sidewise.formats import limits
from sidewise.formats.judgments.loading import load_judgments
from tests.formats.other_judgments import (
    COUNTS,
    FILES,
    SYSTEMS,
    alpaca_eval,
    annotation,
    arena_hard,
    as_csv,
    battles,
    json_lines,
    one_hot,
    parquet,
    task,
)
from tests.formats.samples import mentions

ONE_HOT = ("winner_model_a", "winner_tie", "winner_model_b")


@pytest.fixture
def save(tmp_path):
    def save(content, name="votes"):
        content = json.dumps(content) if isinstance(content, list | dict) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def counts(source, system="heron", **options):
    ratings = rate(source, resamples=100, **options).to_frame().set_index("system")
    return tuple(ratings.loc[system, ["wins", "ties", "losses"]])


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_same_counts(save, name):
    content, options = FILES[name]
    path = save(content, name)
    assert counts(path, **options) == counts(path, explain=True, **options) == COUNTS
    assert agreement(path, **options).columns == rate(path, explain=True, resamples=100, **options).columns


@pytest.mark.parametrize("name", [name for name in FILES if "json" in name])
def test_a_dataframe_of_each_layout_gives_them_too(save, name):
    content, options = FILES[name]
    assert counts(pd.read_json(save(content, name), lines=name.endswith("l")), **options) == COUNTS


@pytest.mark.parametrize("values", [None, "1,2,0", "1,0"])
@pytest.mark.parametrize("column", ONE_HOT)
def test_one_column_of_a_one_hot_set_cannot_change_the_ranking(save, column, values):
    path, options = save(as_csv(one_hot(*ONE_HOT))), {"columns": {"winner": column}, "winner_values": values}
    assert counts(path, **options) == COUNTS
    assert mentions(load_judgments(path, **options)[1], "marks one outcome only")


@pytest.mark.parametrize(
    ("marks", "cause"),
    [("1,1,0", "more than one of"), ("0,0,0", "none of"), ("0.6,0.3,0.1", "chances are not judgments")],
)
def test_a_one_hot_row_must_mark_one_outcome(save, marks, cause):
    with pytest.raises(InputError, match=f"row 3: .*{cause}"):
        rate(save(f"model_a,model_b,{','.join(ONE_HOT)}\nx,y,1,0,0\nx,y,{marks}"))


def test_advice_names_the_values_and_never_their_order(save):
    with pytest.raises(InputError, match="holds “0” and “1”") as refusal:
        rate(save(as_csv(one_hot("first", "even", "second"))), columns={"winner": "first"})
    assert "--winner-values A,B[,TIE]" in refusal.value.cause and "winner_tie=HEADER" in refusal.value.cause


def test_labels_for_one_outcome_may_be_a_list(save):
    path, columns = save(FILES["mturk.csv"][0]), {"winner": "Answer.best"}
    values = [["much_a", "a_bit_a"], ("much_b", "a_bit_b"), "same"]
    assert counts(path, columns=columns, winner_values=values) == COUNTS
    with pytest.raises(InputError, match="row 3: the winner “a_bit_a” is not among"):
        rate(path, columns=columns, winner_values="much_a,much_b")
    with pytest.raises(InputError, match="different values"):
        rate(path, columns=columns, winner_values="much_a|same,much_b|SAME")


def test_a_winner_that_names_a_column_follows_that_column(save):
    swapped = {"system_a": "model_b", "system_b": "model_a"}
    assert counts(save(battles("model_a", "tie", "model_b")), columns=swapped) == COUNTS


def test_each_turn_is_its_own_pair_within_one_scenario(save):
    rows = [
        {"question_id": n, **SYSTEMS, "winner": "ab"[(n + turn) % 2], "judge": judge, "turn": turn}
        for n in range(5)
        for judge, turns in (("ann", (1, 2)), ("bo", (2, 1)))
        for turn in turns
    ]
    result = agreement(save(rows))
    assert (result.alpha, result.pairs) == (1, 10)
    boards = rate(save(rows), by="turn", resamples=100)
    assert [(board.slice["turn"], board.scenarios) for board in boards] == [("1", 5), ("2", 5)]


@pytest.mark.parametrize("saved_as", [json_lines, as_csv])
def test_a_judge_is_one_annotator_whatever_its_prompt(save, saved_as):
    judges = [["owl", "pair-v2"], ["owl", "pair-math-v1-multi-turn"], ["ann", "bo"], ["ann", "cy"]]
    frame = load_judgments(save(saved_as([{**SYSTEMS, "winner": "a", "judge": j} for j in judges])))[0].frame
    assert frame["annotator"].tolist() == ["owl", "owl", "['ann', 'bo']", "['ann', 'cy']"]


def test_preferences_on_another_scale_are_not_guessed_at(save):
    with pytest.raises(InputError, match="is a number"):
        rate(save(alpaca_eval(0, 0, 0, 0.5, 1, 1)))
    assert counts(save(alpaca_eval(0, 0, 0, 0.5, 1, 1)), winner_values="0,1,0.5") == COUNTS
    with pytest.raises(InputError, match="row 2: preference is 3, outside"):
        rate(save(alpaca_eval(1, 3)))


def test_arena_hard_reports_an_unnamed_baseline_and_failed_games(save):
    judgments, warnings = load_judgments(save(arena_hard(("A>B", "A>B"), (None, "AB"), ("A=B",))))
    assert judgments.frame[["system_a", "winner"]].reset_index().to_numpy().tolist() == [
        [1, "baseline", "a"],
        [1, "heron", "a"],
        [3, "baseline", "tie"],
    ]
    assert mentions(warnings, "does not name the baseline") and mentions(warnings, "left out 2 games")


def test_label_studio_gives_each_annotation_a_judgment_and_counts_the_rest(save):
    tasks = [
        task(7, annotation(1, pick="left"), annotation({"id": 2}, pick="right"), winner="b"),
        task(8),
        task(9, annotation(1, cancelled=True, pick="left"), annotation(2), annotation(3, pick="left")),
    ]
    judgments, warnings = load_judgments(save(tasks))
    assert judgments.frame[["scenario", "annotator", "winner", "seconds"]].to_numpy().tolist() == [
        ["7", "1", "a", 12.5],
        ["7", "2", "b", 12.5],
        ["9", "3", "a", 12.5],
    ]
    for note in (
        "1 task with no annotation (row 2)",
        "1 annotation marked as skipped",
        "no answer to “pick”",
    ):
        assert mentions(warnings, note)


def test_label_studio_annotators_are_compared_task_by_task(save):
    sides = ["left", "right"] * 3
    tasks = [task(n, annotation(1, pick=side), annotation(2, pick=side)) for n, side in enumerate(sides)]
    result = agreement(save(tasks))
    assert (result.alpha, result.pairs) == (1, 6)


def test_one_of_several_pairwise_questions_must_be_chosen(save):
    path = save([task(1, annotation(1, safer="left", faster="right"))])
    with pytest.raises(InputError, match="“safer” or “faster” with --column winner=NAME"):
        rate(path)
    assert counts(path, columns={"winner": "faster"}) == (0, 0, 1)


@pytest.mark.parametrize(("saved_as", "cell"), [(json.dumps, list), (as_csv, json.dumps)])
def test_label_studio_flat_exports(save, saved_as, cell):
    rows = [
        {"id": n, **SYSTEMS, "pick": cell([{"selected": side}]), "annotation_id": n, "lead_time": 3}
        for n, side in enumerate(["left", "left", "right"])
    ]
    assert counts(save(saved_as(rows))) == (2, 0, 1)


def test_parquet_cells_are_read_as_a_text_file_would_hold_them(save):
    rows = {
        "system_a": pd.Categorical(["007", "NA", "007"]),
        "system_b": [b"y"] * 3,
        "winner": ["a", "tie", "b"],
        "annotator": pd.array([2**60 + 1, None, 3], dtype="Int64"),
        "step_limit": [15.0, 15.0, 50.0],
        "tags": [["p", "q"], None, []],
        "created_at": pd.Timestamp("2026-03-31 12:00", tz="UTC"),
    }
    frame = load_judgments(save(parquet(rows, row_group_size=2)))[0].frame
    assert frame.loc[1].tolist() == ["007", "y", "a", str(2**60 + 1), 15, "p;q", rows["created_at"]]
    assert frame.loc[2].tolist()[:4] == ["NA", "y", "tie", ""] and frame.loc[3, "step_limit"] == 50


def test_parquet_that_cannot_be_read_says_why(save, monkeypatch):
    content = FILES["battles.parquet"][0]
    with pytest.raises(InputError, match="damaged or cut short"):
        rate(save(content[:-20]))
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    with pytest.raises(InputError, match="more than 5 rows"):
        rate(save(content))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(InputError, match=r"pip install '\.\[parquet\]'"):
        rate(save(content))


@pytest.mark.parametrize("column", ["Scenario", "Annotator"])
def test_merged_cells_cannot_take_the_winner_out_of_a_ranking(save, column):
    header = f"set,system,rank,{column}\n"
    with pytest.raises(InputError, match=f"row 3: {column} is empty"):
        rate(save(f"{header}1,x,1,q\n1,y,2,\n1,z,3,\n"))
    assert len(load_judgments(save(f"{header}1,x,1,q\n1,y,2,q\n1,x,2,\n1,y,1,\n"))[0].frame) == 2
