"""Anchors, contrasts, controls, headlines and figures."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

import sidewise
from ratings.tables import contrast_rows
from sidewise import InputError
from sidewise.display.style import style_of
from sidewise.reports.explanations import Part, contrasts
from sidewise.reports.leaderboard import Leaderboard
from sidewise.reports.summary_figures import draw_importance
from sidewise.reports.tables import Table, latex
from sidewise.reports.text import p_value
from tests.stats.helpers import by_system, study
from tests.support.latex import typeset


def test_an_anchor_pins_the_scale_and_leaves_the_gaps():
    frame = study()
    (plain,), (pinned,) = sidewise.rate(frame), sidewise.rate(frame, anchor="system 001=1000")
    assert pinned.gaps == plain.gaps and by_system(pinned)["system 001"] == 1000
    (gap,) = (each for each in plain.gaps if (each["a"], each["b"]) == ("system 001", "system 000"))
    assert by_system(pinned, "low")["system 000"] == pytest.approx(1000 - gap["high"])
    assert "pinned to system 001 at 1000" in sidewise.rate(frame, anchor="system 001=1000").to_text()
    for anchor, cause in (
        ("other", "not one of the systems"),
        ("system 001=nan", "must be a number"),
        ("system 001=1e300", "from -100,000 to 100,000"),
    ):
        with pytest.raises(InputError, match=cause):
            sidewise.rate(frame, anchor=anchor)


def with_contexts(seed, urgency, scenarios=40):
    """Speed's weight varies by scenario and annotator, and is `urgency` higher in a quarter of them."""
    rng = np.random.default_rng(seed)
    scenario, annotator = np.arange(scenarios).repeat(15), rng.integers(15, size=scenarios * 15)
    scores = rng.integers(1, 6, (4, len(scenario))).astype(float)
    speed = (
        0.3
        + urgency * (scenario % 4 == 0)
        + rng.normal(0, 0.2, scenarios)[scenario]
        + rng.normal(0, 0.1, 15)[annotator]
    )
    chance = scipy.special.expit(speed * (scores[0] - scores[1]) + 0.5 * (scores[2] - scores[3]))
    return pd.DataFrame(dict(zip(("a_speed", "b_speed", "a_focus", "b_focus"), scores, strict=True))).assign(
        system_a="model",
        system_b="model",
        winner=np.where(rng.random(len(chance)) < chance, "a", "b"),
        scenario=scenario,
        annotator=annotator,
        tags=np.where(scenario % 4 == 0, "urgent", ""),
        harm_category=(scenario % 3).astype(str),
    )


def test_a_planted_contrast_is_found_and_few_studies_without_one_claim_any():
    result = sidewise.rate(with_contexts(0, 1.0, scenarios=80), explain=True)
    first, second, *_ = result.analysis["contrasts"]
    assert (first["context"], first["dimension"]) == ("urgent", "speed") and first["low"] < 1 < first["high"]
    assert first["p_adjusted"] < 0.05 < second["p_adjusted"]
    assert {"urgent", "overall"} <= set(result.analysis_frames()["importance"]["context"])
    assert f"<td>{first['difference']:.3f}</td>" in result._repr_html_().partition("differs by context")[2]
    claims = [contrasts.measure(Part(with_contexts(seed, 0)))[0]["p_adjusted"] < 0.05 for seed in range(50)]
    assert np.mean(claims) <= 0.06


def test_the_importance_figure_is_drawn_from_python(tmp_path):
    frame = with_contexts(0, 1.0).assign(simulated=True)
    figure = sidewise.rate(frame, explain=True, resamples=100).plot_importance(tmp_path / "weights.pdf")
    assert "urgent: 150 judgments" in [axes.get_title("left") or axes.get_title() for axes in figure.axes]
    assert "simulated" in " ".join(text.get_text() for text in figure.findobj(Text))
    assert (tmp_path / "weights.pdf").read_bytes().startswith(b"%PDF")
    two_limits = frame.assign(step_limit=np.resize([15, 50], len(frame)))
    with pytest.raises(sidewise.InputError, match="pool_step_limits"):
        sidewise.rate(two_limits, explain=True, resamples=100).plot_importance()


def test_naming_the_opposite_context_does_not_double_the_adjusted_p():
    frame = with_contexts(0, 1.0)
    alone = contrasts.measure(Part(frame))
    both = contrasts.measure(Part(frame.replace({"tags": {"": "routine"}})))
    assert [row for row in both if row["context"] != "routine"] == alone
    urgent, routine, *_ = both
    assert (urgent["context"], routine["context"]) == ("urgent", "routine")
    assert urgent["p_adjusted"] == routine["p_adjusted"] == pytest.approx(4 * 2 * urgent["p"])
    assert (routine["difference"], routine["low"]) == (-urgent["difference"], -urgent["high"])
    assert contrast_rows(both, str)["tested"] == 8


def test_a_controlled_board_is_the_logistic_regression_with_those_terms():
    frame, rng = study(ties=0), np.random.default_rng(0)
    won = (frame["winner"] == "a").to_numpy(float)
    frame = frame.assign(
        a_bold=rng.poisson(2 + won), b_bold=2, a_lists=rng.poisson(3, 360), b_lists=rng.poisson(3, 360)
    )
    _, controlled = sidewise.rate(frame, control=["bold", "Lists"])
    sides = pd.get_dummies(frame["system_a"], dtype=float) - pd.get_dummies(frame["system_b"], dtype=float)
    design = sides.iloc[:, 1:].assign(bold=frame["a_bold"] - 2, lists=frame["a_lists"] - frame["b_lists"])
    ratings = by_system(controlled)
    assert ratings["system 002"] - ratings["system 000"] == pytest.approx(
        sm.Logit(won, design).fit(disp=0).params["system 002"] * 400 / np.log(10), abs=0.01
    )
    assert controlled.slice == {"controlled_for": "bold, lists"}
    with pytest.raises(InputError, match="a_emoji and b_emoji"):
        sidewise.rate(frame, control="emoji")
    assert style_of("# A\n- **b**\n- c") == {"headings": 1, "list_items": 2, "bold": 1, "code_blocks": 0}


@given(
    st.integers(2, 5).flatmap(
        lambda size: st.tuples(st.just(size), st.lists(st.booleans(), min_size=10, max_size=10))
    )
)
def test_a_headline_never_contradicts_its_gaps(case):
    size, clear = case
    names = "VWXYZ"[:size]
    pairs = [(a, b) for index, a in enumerate(names) for b in names[index + 1 :]]
    apart = {pair for pair, is_clear in zip(pairs, clear, strict=False) if is_clear}
    gaps = [
        {"a": a, "b": b, "gap": 9, "low": 1, "high": 17, "p_adjusted": 0.5 - 0.49 * ((a, b) in apart)}
        for a, b in pairs
    ]
    ratings = [{"system": name, "pool": 1, "provisional": False} for name in names]
    counts = dict.fromkeys(("judgments", "scenarios", "annotators", "pooled", "exploratory"), 0)
    summary = Leaderboard(slice={}, method={}, ratings=ratings, gaps=gaps, **counts).summarise()
    assert ("beats" in summary) == bool(apart)
    for part in summary.split("; "):
        named = re.findall(r"\b[V-Z]\b", part)
        if "beats" in part:
            assert tuple(named) in apart
        elif "apart from" in part:
            assert not any((named[0], other) in apart for other in named[1:])
        else:
            assert not any(set(pair) <= set(named) for pair in apart)


def test_a_significant_p_never_shows_as_the_threshold():
    assert [p_value(p) for p in (0.0494, 0.04999, 0.05)] == ["0.049", "<0.050", "0.050"]


def test_figures_keep_names_apart_and_draw_slices_as_a_grid():
    long = "a-scaffold-with-a-very-long-name-{}-and-the-same-long-ending"
    names = {"system 000": "通义千问", "system 001": long.format(1), "system 002": long.format(2)}
    frame = study().replace(names).assign(step_limit=[15, 50] * 180, harm_category=list("xyz") * 120)
    with warnings.catch_warnings(action="error"):
        figure = sidewise.rate(frame, every_slice=True, resamples=20).plot()
        assert figure._repr_png_().startswith(b"\x89PNG")
    assert len(figure.axes) == 12 and figure.get_figheight() < 8
    assert len({label.get_text() for label in figure.axes[0].get_yticklabels()}) == 3


def test_a_figure_says_when_it_leaves_contexts_out():
    fit = {"judgments": 9, "weights": [{"dimension": "x", "weight": 1, "low": 0, "high": 2, "p_adjusted": 1}]}
    figure = draw_importance({("tag", f"tag {number}"): fit for number in range(13)}, {}, "Weights.")
    assert "The first 12 of 13 contexts" in figure.get_supxlabel()


def test_each_column_of_the_importance_figure_has_its_numbers():
    fit = {"judgments": 9, "weights": [{"dimension": "x", "weight": 1, "low": 0, "high": 2, "p_adjusted": 1}]}
    figure = draw_importance({("tag", name): fit for name in "abcd"}, {}, "Weights.")
    assert [bool(axes.get_xticklabels()) for axes in figure.axes[:4]] == [False, True, True, True]


@pytest.mark.parametrize("layout", ["onecolumn", "twocolumn"])
def test_a_long_wide_table_is_typeset_within_its_pages(layout, tmp_path):
    rows = [[f"[{number}] gpt-4_a & 5% #~^\\", "*é", *["-0.25 to 1.50"] * 5] for number in range(2_000)]
    text = latex(Table(rows, "Simulated {ratings}."))
    assert text.count("$-$0.25") == 5 * (1_999 + 63) and "gpt-4" in text
    typeset(text, tmp_path, layout=layout)


def test_a_narrow_table_is_typeset_with_booktabs_alone(tmp_path):
    typeset(latex(Table([["Rank", "System", "Rating"], ["1–2", "a", "1500"]], "One.")), tmp_path, "booktabs")
