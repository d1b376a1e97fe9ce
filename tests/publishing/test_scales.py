"""Ratings that the anchor does not reach are never passed off as pinned."""

import pandas as pd
import pytest
from click.testing import CliRunner

import sidewise
from importing.editing.systems import edit_system, set_anchor
from sidewise_site.cli import main
from studies.models import Study
from tests.publishing.test_publishing import public, publish
from tests.ratings.test_looks import run
from tests.support.latex import typeset
from tests.support.pages import soup, words
from tests.support.studies import import_rows, open_study, plan_rows, settled_page, signed_in

pytestmark = pytest.mark.django_db


def votes(one, other, wins=10, losses=5, **columns):
    """Two to one is a gap of 120."""
    return [
        {"system_a": one, "system_b": other, "winner": winner, **columns}
        for winner in "a" * wins + "b" * losses
    ]


def anchored(rows, anchor="base=1000"):
    study = import_rows(Study(name="Standing"), rows)
    set_anchor(study, anchor, "owner")
    return study


def changes(version):
    return [words(each) for each in soup(public(version)).select("#changes li")]


def test_a_step_limit_without_the_anchor_is_marked_wherever_boards_stand_together(tmp_path):
    rows = votes("new", "base", step_limit=15) + votes("new", "other", step_limit=50)
    version = publish(study := anchored(rows))
    cells = [
        line.split(",") for line in public(version, "all-boards.csv").text.splitlines() if ",new," in line
    ]
    assert [(round(float(row[3])), row[-1]) for row in cells] == [(1120, "base"), (1560, ""), (1120, "base")]
    table = public(version, "all-boards.tex").text
    assert r"1560\dag{}" in table
    assert "no comparison links to base" in table and "pinned to a mean" not in table
    typeset(table, tmp_path)
    own, dashboard = (
        public(version, "system-2.html"),
        settled_page(signed_in(study), f"/studies/{study.slug}/"),
    )
    for page in (own, dashboard):
        assert "1560†" in soup(page).text and "no comparison links to base" in words(soup(page))
    assert "centred on 1500 where no comparison links" in version.findings["methods"]

    result = sidewise.rate(pd.DataFrame(rows).assign(harm_category="x"), every_slice=True, anchor="base=1000")
    marks = {
        axes.get_title("left"): [text.get_text() for text in axes.texts] for axes in result.plot().axes[:2]
    }
    assert marks == {"All categories, 15 steps": [], "All categories, 50 steps": ["†", "†"]}
    assert "pinned to a mean of 1500" in result.to_text().partition("Step limit 50, harm")[0]


def test_a_pool_apart_from_the_anchor_is_not_said_to_be_pinned_or_to_have_moved():
    study = anchored(votes("new", "base") + votes("x", "y", 20, 10))
    first = publish(study)
    assert "Pool 2 is pinned to base at 1000" in words(soup(public(first)))
    assert "1 of 2" in words(soup(public(first, "system-3.html")).select_one("tbody tr")).replace("–2", "")
    second = publish(import_rows(study, votes("x", "base") + votes("new", "base", 5, 0)))
    assert changes(second)[-1] == (
        "All judgments: new +71. The scale of x and y has moved, so that cannot be compared with the last."
    )
    history = soup(public(second, "system-3.html")).select("#history tbody tr td:last-child")
    assert list(map(words, history)) == ["Mean 1500", "base at 1000"]


def test_what_changed_names_the_retired_and_counts_the_moves_that_it_leaves_out():
    names = [f"s{number}" for number in range(10)]
    study = anchored([row for name in names for row in votes(name, "base")])
    publish(study)
    import_rows(study, [row for more, name in enumerate(names, 1) for row in votes(name, "base", more, 0)])
    edit_system(study, "s3", "owner", retired=True)
    count, retired, moves = changes(publish(study))
    assert (count, retired) == ("This version has 55 more judgments.", "Retired: s3.")
    assert moves.startswith("All judgments: s9 +121, s8 +112,") and moves.endswith(
        "and 2 more by at most 32."
    )


def test_a_set_up_goes_to_a_study_that_lacks_its_anchor_whose_boards_then_say_so(tmp_path):
    one = open_study(plan_rows(1, ("base", "new")), budget=7)
    set_anchor(one, "base=1000", "owner")
    other = import_rows(Study(name="Other"), votes("x", "y"))
    (path := tmp_path / "study.yaml").write_text(text := CliRunner().invoke(main, ["setup", one.slug]).stdout)
    assert CliRunner().invoke(main, ["setup", other.slug, "--apply", str(path)]).stdout == text
    (board,) = run("leaderboard", other.slug)["leaderboards"]
    assert "The anchor, base, is not on this board, which is centred on its mean." in board["warnings"]
    (board,) = run("leaderboard", import_rows(other, votes("x", "base")).slug)["leaderboards"]
    assert board["method"]["anchor"] == {"system": "base", "rating": 1000}
