import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

from sidewise.reports.analysis import format_analysis
from sidewise.reports.boards import fit_board
from sidewise.reports.claims import Terms
from sidewise.reports.explanations import Part, analyse, importance, length_bias, side_bias
from sidewise.reports.explanations.importance import attribute_importance
from sidewise.stats.boards.pools import Method
from sidewise.stats.contrasts import compare_step_limits
from tests.stats.helpers import as_json, judgments, study

DIMENSIONS = ["comprehensiveness", "focus", "speed"]
PLANTED = {"urgent": [-0.4, 0.6, 0.8], "calm": [0.5, 0.2, 0.0]}


def decided_by(frame, logits):
    return frame.assign(
        winner=np.where(np.random.default_rng(1).random(len(frame)) < expit(logits), "a", "b")
    )


@pytest.fixture(scope="module")
def scored():
    rng = np.random.default_rng(0)
    frame = study(scenarios=300, annotators=40, judgments=4000)
    frame["tags"] = rng.choice(list(PLANTED), len(frame))
    for name in DIMENSIONS:
        frame[[f"a_{name}", f"b_{name}"]] = rng.integers(1, 6, (len(frame), 2)).astype(float)
    return decided_by(frame, (differences(frame) * np.stack(frame["tags"].map(PLANTED))).sum(axis=1))


def differences(frame):
    return np.stack([frame[f"a_{name}"] - frame[f"b_{name}"] for name in DIMENSIONS], axis=1)


def test_importance_agrees_with_statsmodels(scored):
    groups = {"groups": pd.factorize(scored["scenario"])[0]}
    expected = sm.Logit(scored["winner"] == "a", differences(scored)).fit(
        disp=False, cov_type="cluster", cov_kwds=groups
    )
    weights = pd.DataFrame(attribute_importance(scored, DIMENSIONS, Terms(Method("scenario")))["weights"])
    assert weights["weight"].to_numpy() == pytest.approx(expected.params.to_numpy(), abs=1e-3)
    assert weights["se"].to_numpy() == pytest.approx(expected.bse.to_numpy(), rel=0.02)


def test_importance_recovers_weights_that_differ_by_tag(scored):
    by_tag = {part["tag"]: part["weights"] for part in importance.measure(Part(scored))["by_tag"]}
    for tag, planted in PLANTED.items():
        assert [row["weight"] for row in by_tag[tag]] == pytest.approx(planted, abs=0.1)
    assert by_tag["urgent"][0]["high"] < 0 < by_tag["calm"][0]["low"]


def test_importance_survives_a_score_that_decides_everything(scored):
    frame = scored[scored["a_focus"] != scored["b_focus"]][:200]
    frame = frame.assign(winner=np.where(frame["a_focus"] > frame["b_focus"], "a", "b"))
    focus = as_json(attribute_importance(frame, DIMENSIONS))["weights"][1]
    assert focus["high"] - focus["low"] > 1 and focus["weight"] > 1


def test_side_bias_is_recovered_unless_sides_never_change():
    bias = side_bias.measure(Part(decided_by(study(judgments=3000), 0.4)))
    assert bias["logit"] == pytest.approx(0.4, abs=0.1) and bias["low"] > 0
    assert "never changed sides" in side_bias.measure(Part(judgments(*["x y a", "x y b"] * 20)))["reason"]


def test_controlling_for_length_removes_a_lead_that_length_made():
    rng = np.random.default_rng(0)
    frame = study(planted=(0, 0), judgments=3000)
    for side in "ab":
        frame[f"{side}_length"] = rng.integers(1, 20, len(frame)) + 6 * (
            frame[f"system_{side}"] == "system 001"
        )
    frame = decided_by(frame, 0.1 * (frame["a_length"] - frame["b_length"]))
    bias = length_bias.measure(Part(frame))
    assert bias["logit_per_unit"] == pytest.approx(0.1, abs=0.015)
    assert fit_board(frame).gaps[0]["low"] > 0 > bias["board"]["gaps"][0]["low"]


def test_a_gap_that_grows_with_the_step_limit_is_found():
    parts = [
        study(n, (0, gap), (0, 0), judgments=900).assign(step_limit=n) for n, gap in ((15, 40), (50, 240))
    ]
    (change,) = compare_step_limits(pd.concat(parts), "both")
    assert change["gaps"] == pytest.approx([fit_board(part).gaps[0]["gap"] for part in parts])
    assert 0 < change["low"] < 200 < change["high"]


def test_profiles_are_each_systems_mean_scores(scored):
    (part,) = analyse(scored, Terms(Method(resamples=50)))["slices"]
    own = pd.concat([scored.loc[scored[f"system_{side}"] == "system 000", f"{side}_focus"] for side in "ab"])
    focus = part["profiles"][0]["scores"][1]
    assert focus["low"] < focus["mean"] == pytest.approx(own.mean())
    assert [board["slice"]["dimension"] for board in part["dimension_boards"]] == DIMENSIONS


@pytest.mark.parametrize("count", [0, 1, 3, 25, 60])
@pytest.mark.parametrize("winner", [{}, {"winner": "tie"}, {"winner": "a"}])
def test_a_young_study_can_be_analysed(scored, count, winner):
    frame = scored[:count].assign(**winner, a_length=np.arange(count), b_length=5.0, b_speed=np.nan)
    frame["step_limit"] = pd.array([15, 15, 15, 50, None] * 12, dtype="Int64")[:count]
    assert format_analysis(as_json(analyse(frame, Terms(Method(resamples=20)))))
