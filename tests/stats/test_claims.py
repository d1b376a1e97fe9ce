"""What a board may claim: while it is watched, beside others, of few annotators, and of a partial system."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from statsmodels.stats.multitest import multipletests

import sidewise
from sidewise import InputError
from sidewise.reports.boards import fit_slices
from sidewise.reports.claims import Terms
from sidewise.stats.boards.pools import Memory, Method
from sidewise.stats.boards.resampling import Bootstrap
from sidewise.stats.planner import stopping_chances
from sidewise.stats.slices import standard_slices
from sidewise_site.cli import main
from tests.stats.helpers import as_json, by_system, study

LAST = "system 002"


def margins(board):
    return {frozenset((gap["a"], gap["b"])): gap["high"] - gap["gap"] for gap in board.gaps}


def widening(board, plain):
    """Of the gap between the first two systems, and of the last one's gap to the first."""
    pairs = [frozenset(("system 000", other)) for other in ("system 001", LAST)]
    return [round(margins(board)[pair] / margins(plain)[pair], 2) for pair in pairs]


def categorised(frame):
    number = frame["scenario"].str.split().str[1].astype(int)
    return frame.assign(harm_category=np.array(["security", "financial", "privacy"])[number % 3])


def test_a_watched_board_is_wider_until_the_plan_is_done(tmp_path):
    frame = study(planted=(0, 90, 180))
    plain, early = sidewise.rate(frame)[0], sidewise.rate(frame, planned=1440)[0]
    assert widening(early, plain) == [2.66, 2.66] and by_system(early) == by_system(plain)
    assert "beats" in plain.summary and "beats" not in early.summary
    assert set(by_system(early, "rank_best").values()) == {1} and early.method["look"]["finding"] == "go on"
    assert [sidewise.rate(frame, planned=size)[0].to_dict() for size in (360, 9)] == [plain.to_dict()] * 2
    frame.to_csv(tmp_path / "study.csv", index=False)
    printed = CliRunner().invoke(main, ["rate", str(tmp_path / "study.csv"), "--planned=1440", "--json"])
    assert json.loads(printed.stdout)["leaderboards"][0] == as_json(early.to_dict())
    as_json(sidewise.rate(frame[:4], planned=10**9, explain=True).to_dict())


def test_planned_looks_use_the_same_boundary_and_may_give_up():
    frame = study(planted=(0, 90, 180))
    assert sidewise.rate(frame, looks=5, planned=900)[0].gaps == sidewise.rate(frame, planned=900)[0].gaps
    assert sidewise.rate(frame, looks=5, planned=360)[0].method["look"]["finding"] == "decided"
    level = study(seed=3, planted=(0, 0), spreads=(0, 0))
    findings = [
        sidewise.rate(level, looks=each, progress=0.8)[0].method["look"]["finding"] for each in (5, None)
    ]
    assert findings == ["unlikely", "go on"]


@pytest.mark.parametrize("progress", [0.1, 0.6, 0.99, 1])
@pytest.mark.parametrize("stage", [None, 1])
def test_an_interval_leaves_out_zero_just_when_its_p_value_is_small(progress, stage):
    frame = study(planted=np.linspace(0, 600, 8), judgments=1680)
    frame["plan_stage"] = np.where(frame.index % 2, stage, None)
    gaps = sidewise.rate(frame, progress=progress, resamples=50)[0].gaps
    assert [gap["low"] > 0 for gap in gaps] == [gap["p"] < 0.05 for gap in gaps]


def test_the_boundary_spends_five_per_cent_in_normal_theory():
    shares = np.arange(1, 101) / 100
    errors = 1 / np.sqrt(shares)
    bounds = 1.96 * np.where(shares < 1, 1.33 * errors, 1) * errors
    assert 2 * stopping_chances(bounds, errors, 0).sum() == pytest.approx(0.051, abs=0.001)


@pytest.mark.parametrize(
    "options", [{"looks": 5}, {"planned": 9, "progress": 0.5}, {"looks": 0, "planned": 9}, {"planned": 0}]
)
def test_half_a_plan_is_refused(options):
    with pytest.raises(InputError, match=r"looks|planned"):
        sidewise.rate(study(), **options)


def test_finished_gaps_stay_final_while_a_newcomer_is_judged():
    frame = study()
    is_new = (frame[["system_a", "system_b"]] == LAST).any(axis=1)
    staged = frame.assign(plan_stage=np.where(is_new, None, 1))
    assert widening(sidewise.rate(staged, planned=120 + 960)[0], sidewise.rate(frame)[0]) == [1, 2.66]
    assert sidewise.rate(staged)[0].gaps == sidewise.rate(frame)[0].gaps


def test_going_on_after_the_end_buys_no_fresh_level():
    frame = study(planted=(0, 150, 300))
    plain = sidewise.rate(frame)[0].gaps[0]["p"]

    def penalty(stages):
        return (
            sidewise.rate(frame.assign(plan_stage=np.resize(np.repeat(stages, 3), 360)))[0].gaps[0]["p"]
            / plain
        )

    assert [penalty([1, None]), penalty([1, 2, None]), penalty([1] * 99 + [None])] == pytest.approx(
        [5, 20, 1]
    )


@pytest.mark.parametrize("limits", [[15, 50], [15]])
@pytest.mark.parametrize("options", [{"every_slice": True}, {"by": "harm_category"}])
def test_boards_by_category_are_one_family(options, limits):
    frame = categorised(study(planted=(0, 150, 300), judgments=720)).assign(step_limit=np.resize(limits, 720))
    boards = list(sidewise.rate(frame, resamples=100, **options))
    family = [board for board in boards if "harm_category" in board.slice]
    for gaps in (
        pd.concat([board.gaps_frame() for board in family]),
        *(board.gaps_frame() for board in boards if board not in family),
    ):
        assert gaps["p_adjusted"].to_numpy() == pytest.approx(multipletests(gaps["p"], method="holm")[1])
    assert "exploratory" not in family[0].title


def test_one_test_says_whether_the_ranking_differs_between_categories():
    frame = categorised(study(planted=(0, 120, 240), spreads=(0.3, 0.3), scenarios=60, judgments=900))
    assert "No difference in the ranking by category" in sidewise.rate(frame, by="harm_category").to_text()
    turned = frame["harm_category"] == "privacy"
    frame.loc[turned, "winner"] = frame.loc[turned, "winner"].map({"a": "b", "b": "a", "tie": "tie"})
    found = sidewise.rate(frame, by="harm_category")
    assert found[0].method["family"]["interaction_p"] < 0.001 and "differ by category" in found.to_text()
    assert "interaction_p" not in sidewise.rate(frame, by="scenario", resamples=20)[0].method["family"]


def test_why_one_wins_is_watched_and_adjusted_too():
    frame, rng = study(planted=(0, 150, 300)), np.random.default_rng(0)
    for name in ("focus", "speed", "length"):
        frame[f"a_{name}"] = rng.integers(1, 5, 360) + (frame["winner"] == "a")
        frame[f"b_{name}"] = rng.integers(1, 5, 360) + (frame["winner"] == "b")
    done, early = (
        sidewise.rate(frame, explain=True, progress=each).analysis["slices"][0] for each in (1, 0.25)
    )
    gaps = pd.DataFrame([gap for board in done["dimension_boards"] for gap in board["gaps"]])
    assert gaps["p_adjusted"].to_numpy() == pytest.approx(multipletests(gaps["p"], method="holm")[1])
    assert done["length_bias"]["board"]["summary"].startswith(f"At equal length, {LAST} leads")

    def widths(part):
        rows = [
            *(part["side_bias"], part["length_bias"], part["length_bias"]["board"]["gaps"][0]),
            *(part["dimension_boards"][0]["gaps"][0], part["importance"]["overall"]["weights"][0]),
            part["profiles"][0]["scores"][0],
        ]
        return np.array([row["high"] - row["low"] for row in rows])

    assert widths(early) / widths(done) == pytest.approx(2.66)


@pytest.mark.parametrize(
    ("annotators", "opening"),
    [(1, "This annotator prefers"), (2, "These 2 annotators prefer"), (4, "These 4 annotators prefer")],
)
def test_few_annotators_speak_for_themselves(annotators, opening):
    (board,) = sidewise.rate(study(planted=(0, 200, 400), annotators=annotators))
    assert board.summary.startswith(f"{opening} {LAST} to") and board.method["resample"] == "scenario"
    (level,) = sidewise.rate(study(annotators=annotators, judgments=12))
    assert "annotator" in level.summary and "cannot be told apart" in level.summary
    assert sidewise.rate(study(annotators=5))[0].method["resample"] == "both"


def on_half_the_scenarios(frame):
    shared = frame["scenario"].str.split().str[1].astype(int) < 30
    return frame[shared | (frame[["system_a", "system_b"]] != LAST).all(axis=1)], frame[shared]


def test_a_system_on_half_the_scenarios_has_no_rank_and_gaps_on_those_alone():
    frame, shared = on_half_the_scenarios(study(planted=(0, 200, 400), scenarios=60, judgments=540))
    (board,), (alone,) = sidewise.rate(frame), sidewise.rate(shared)
    assert by_system(board, "rank_worst") == {"system 001": 1, "system 000": 2, LAST: None}
    assert board.ratings[-1]["scenarios"] == 30 and "30 of the 60 scenarios" in board.summary
    own, expected = ([gap for gap in each.gaps if gap["a"] == LAST] for each in (board, alone))
    for key in ("gap", "low"):
        assert [gap[key] for gap in own] == pytest.approx([gap[key] for gap in expected])
    assert [gap.get("scenarios") for gap in board.gaps] == [None, 30, 30]
    assert "only 30 scenarios" in sidewise.rate(frame).to_text()


def test_thin_sampling_is_not_taken_for_missing_scenarios_unless_they_are_named():
    frame = study(planted=(0,) * 12, scenarios=60, judgments=400)
    assert None not in by_system(sidewise.rate(frame)[0], "rank_best").values()
    assert by_system(sidewise.rate(frame, partial=LAST)[0], "rank_best")[LAST] is None
    with pytest.raises(InputError, match="“nobody”, which is not a system"):
        sidewise.rate(frame, partial="nobody")


def test_a_bootstrap_is_remembered_under_other_names_but_not_for_other_judgments(monkeypatch):
    frame, first = categorised(study()), Memory()

    def fit(rows, memory):
        return [each.gaps for each in fit_slices(rows, standard_slices(rows), Terms(Method(memory=memory)))]

    expected = fit(frame, first)
    monkeypatch.delattr(Bootstrap, "by")
    renamed = frame.assign(annotator="public " + frame["annotator"])[::-1]
    assert fit(renamed, Memory(first.used)) == expected
    with pytest.raises(AttributeError):
        fit(frame[1:], Memory(first.used))
