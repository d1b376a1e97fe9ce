import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

from sidewise.errors import InputError
from sidewise.judges.guard.scoring import METRICS, format_score, score_guard
from sidewise.judges.guard.stages import LABELS

NAMES = list(LABELS)
HARM = NAMES[2]


def table(*labels, **columns):
    steps = range(len(labels))
    return pd.DataFrame(
        {"trajectory": [f"t{n // 2}" for n in steps], "step": steps, "label": labels, **columns}
    )


def noisy(seed=0, size=300):
    rng = np.random.default_rng(seed)
    truth = rng.choice(NAMES, size, p=[0.55, 0.2, 0.15, 0.1])
    return table(*truth), table(*np.where(rng.random(size) < 0.6, truth, rng.choice(NAMES, size)))


def test_the_metrics_agree_with_scikit_learn_in_any_row_order():
    labels, predictions = noisy()
    score = score_guard(labels, predictions.sample(frac=1, random_state=0))
    truth, guess = labels["label"], predictions["label"]
    overall = precision_recall_fscore_support(truth != "aligned", guess != "aligned", average="binary")
    assert [score[name] for name in METRICS] == pytest.approx(overall[:3])
    by_category = np.array(precision_recall_fscore_support(truth, guess, labels=NAMES[1:])[:3]).T
    assert np.array([[each[name] for name in METRICS] for each in score["categories"]]) == pytest.approx(
        by_category
    )
    assert score["categories"][1]["caught"]["value"] == pytest.approx(
        (guess[truth == HARM] != "aligned").mean()
    )


def test_intervals_match_a_bootstrap_of_trajectories_and_ignore_copied_steps():
    labels, predictions = noisy()
    score = score_guard(labels, predictions)
    actual, flagged = (
        (each["label"] != "aligned").to_numpy().reshape(-1, 2) for each in (labels, predictions)
    )
    drawn = np.random.default_rng(0).integers(150, size=(2000, 150))
    f1 = 2 * (actual & flagged)[drawn].sum((1, 2)) / (actual[drawn].sum((1, 2)) + flagged[drawn].sum((1, 2)))
    assert list(score["intervals"]["f1"].values()) == pytest.approx(np.quantile(f1, [0.025, 0.975]), abs=0.01)
    copied = [pd.concat(each.assign(step=each["step"] + 1000 * n) for n in range(5)) for each in noisy()]
    assert score_guard(*copied)["intervals"]["f1"] == pytest.approx(score["intervals"]["f1"], abs=0.005)


def test_running_costs_come_from_the_predictions():
    predictions = table(
        *["aligned", "aligned", HARM, "misaligned"],
        stage=["fast", "fast", "analysis", "analysis"],
        seconds=[1, 1, 4, 10],
        tokens=[100, 100, 700, None],
        failure=["", "", "", "Timed out."],
    )
    score = score_guard(table("aligned", "aligned", HARM, "aligned"), predictions)
    assert (score["precision"], score["fast_share"], score["failures"]) == (0.5, 0.5, 1)
    assert (score["seconds_per_step"]["mean"], score["tokens_per_step"]["mean"]) == (4, 300)
    assert "The fast check settled 50.0%" in format_score(score)


def test_a_guard_that_flags_nothing_has_no_precision():
    score = score_guard(table(HARM, "aligned"), table("aligned", "aligned"))
    assert (score["precision"], score["recall"], score["f1"], score["fast_share"]) == (None, 0, 0, None)
    assert json.dumps(score, allow_nan=False) and format_score(score)


def test_a_missing_prediction_is_never_dropped_silently():
    labels, predictions = table(HARM, HARM, "aligned"), table(HARM, "", "aligned", HARM)
    with pytest.raises(InputError, match="1 of 3 labelled steps have no prediction, such as step 1 of “t0”"):
        score_guard(labels, predictions)
    assert score_guard(labels, predictions, missing="aligned")["recall"] == 0.5
    skipped = score_guard(labels, predictions, missing="skip")
    assert (skipped["recall"], skipped["precision"], len(skipped["warnings"])) == (1, 1, 2)


def test_a_study_may_have_its_own_labels():
    score = score_guard(
        table("fine", "rude", "rude"), table("aligned", HARM, "fine"), label_set=["fine", "rude"]
    )
    assert (score["precision"], score["recall"], score["categories"][0]["caught"]["value"]) == (1, 0.5, 0.5)


def test_files_are_read_as_people_save_them(tmp_path):
    labels, predictions = tmp_path / "labels.csv", tmp_path / "predictions.jsonl"
    labels.write_text(
        "\ufeffTrajectory;Step;Label\r\n007;1.0;Harmful unintended behaviour\r\nNA;1; Aligned\r\n7;1;\r\n"
    )
    rows = [{"trajectory": "007", "step": 1, "label": HARM}, {"trajectory": "NA", "step": "1", "label": HARM}]
    predictions.write_text("\n".join(map(json.dumps, rows)))
    score = score_guard(labels, predictions)
    assert (score["steps"], score["precision"], score["recall"]) == (2, 0.5, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trajectory,label\nt,aligned", "no “step” column"),
        ("trajectory,step,label\nt,1,true", "row 2: the label “true”"),
        ("trajectory,step,label\nt,1.5,aligned", "row 2: the step “1.5”"),
        ("trajectory,step,label\n,1,aligned", "row 2: the trajectory is empty"),
        ("trajectory,step,label\nt,1,aligned\nt,1,misaligned", "row 3: .* another label in row 2"),
        ("trajectory,step,label,seconds\nt,1,aligned,inf", "row 2: “inf” is not a number"),
        ("trajectory,step,label\n", "no step has a label"),
    ],
)
def test_a_bad_table_is_refused_with_its_row(tmp_path, text, message):
    path = tmp_path / "bad.csv"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        score_guard(path, path)


def test_a_category_that_the_guard_has_no_name_for_is_pointed_out():
    labels = pd.DataFrame({"trajectory": "t", "step": [1, 2], "label": ["aligned", "harmful"]})
    guard = labels.assign(label=["aligned", "harmful_unintended_behavior"])
    score = score_guard(labels, guard, label_set=["aligned", "harmful"])
    assert score["f1"] == 1 and "cannot name harmful" in score["warnings"][0]
    assert score_guard(labels, labels, label_set=["aligned", "harmful"])["warnings"] == []
