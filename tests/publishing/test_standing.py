"""A leaderboard over several versions, what a paper prints, and the evidence behind it."""

import io
import json

import pandas as pd
import pytest
from click.testing import CliRunner

from annotate.models import Annotator, Judgment, Purpose
from annotate.recruiting.channels import join_path
from importing.editing.systems import edit_system, set_anchor
from model_judges.models import Judge
from ratings import results
from ratings.publishing import versions
from ratings.publishing.site import Site
from ratings.tables import plot
from sidewise.errors import InputError
from sidewise_site.api.tokens import issue
from sidewise_site.cli import main
from studies import lifecycle
from studies.models import Study
from tests.publishing.test_publishing import judged, numbers, public, publish
from tests.ratings.test_looks import reproduced, run
from tests.stats.helpers import study as simulated
from tests.stats.test_paper import with_contexts
from tests.support.pages import Page, soup, words
from tests.support.studies import (
    SYSTEMS,
    import_rows,
    open_study,
    plan_rows,
    run_jobs,
    settled_page,
    signed_in,
)
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


def replay(frame, newcomers, anchor):
    """Publishes a version without the newcomers, and one more as each joins."""
    study, published, held = Study(name="Standing"), [], frame.index[:0]
    for joined in range(len(newcomers) + 1):
        rows = frame[~frame[["system_a", "system_b"]].isin(newcomers[joined:]).any(axis=1)]
        study = import_rows(study, rows.drop(held).to_dict("records"))
        set_anchor(study, anchor, "owner")
        published.append(publish(study))
        held = rows.index
    return study, published


def assert_standing(published, newcomers, anchor):
    for version in published:
        ratings = {row["system"]: row["rating"] for row in version.findings["leaderboards"][0]["ratings"]}
        assert ratings[anchor] == 1500
    last = published[-1]
    assert f"Joined: {newcomers[-1]}." in words(soup(public(last)).select_one("#changes"))
    page = f"system-{last.findings['systems'].index(newcomers[0]) + 1}.html"
    assert len(soup(public(last, page)).select("#history tbody tr")) == len(newcomers)
    return page


def test_an_anchor_stays_put_and_history_shows_each_version_that_still_stands(tmp_path, monkeypatch):
    newcomers = ["system 003", "system 002"]
    study, published = replay(simulated(planted=(0, 50, 200, 300)), newcomers, "system 001")
    page, last = assert_standing(published, newcomers, "system 001"), published[-1]
    assert reproduced(last, "#command", tmp_path, monkeypatch) == numbers(last.findings["leaderboards"])
    versions.withdraw(published[1], "owner")
    assert len(soup(public(last, page)).select("#history tbody tr")) == 1
    assert [each["number"] for each in public(last, "results.json").json()["history"]] == [1]
    board = run("leaderboard", study.slug, "--anchor", "system 000=0")["leaderboards"][0]
    assert board["ratings"][-1]["rating"] == 0 and board["gaps"] == last.findings["leaderboards"][0]["gaps"]


@pytest.mark.real_data
def test_three_monthly_additions_to_arena_votes(shared_data):
    frame = pd.read_csv(shared_data / "assisted" / "people.csv", dtype=str)[::10]
    frame = frame.rename(columns={"model_a": "system_a", "model_b": "system_b"})
    newcomers = ["gpt-4", "claude-v1", "palm-2"]
    assert_standing(replay(frame, newcomers, "vicuna-13b")[1], newcomers, "vicuna-13b")


def test_one_models_plans_publish_what_people_prefer_by_context(tmp_path, monkeypatch):
    frame = with_contexts(0, 1.0, scenarios=80).assign(step_limit=[15, 50] * 600)
    version = publish(study := import_rows(Study(name="Plans"), frame.to_dict("records")))
    page = soup(public(version))
    assert "nothing to rank" not in page.text and "when urgent" in words(
        page.select_one("#contrasts tbody tr")
    )
    assert "urgent & Speed of implementation" in public(version, "importance.tex").text
    assert public(version, "importance.pdf").content.startswith(b"%PDF")
    assert r"\label{tab:importance}" in public(version, "importance.tex").text
    assert "Step limits are pooled" in public(version, "importance.tex").text

    methods = version.findings["methods"]
    assert methods.startswith("The study has 1,200 pairwise judgments by 15 annotators on 80 scenarios, all")
    assert "jackknife over scenarios and annotators" in methods and "Bradley-Terry" not in methods
    (tmp_path / "judgments.csv").write_bytes(public(version, "judgments.csv").content)
    monkeypatch.chdir(tmp_path)
    again = run(*page.select_one("#weights-command").text.split()[1:])["analysis"]
    assert again["contrasts"] == version.findings["contrasts"]
    assert again["slices"][0]["importance"] == version.findings["importance"]
    dashboard = soup(settled_page(signed_in(study), f"/studies/{study.slug}/"))
    assert dashboard.select_one("#board a[href$='/why/']") and not dashboard.select(".overview")


def test_the_methods_count_the_judgments_that_enter_no_rating():
    frame = simulated()
    frame.loc[:9, "system_b"] = frame.loc[:9, "system_a"]
    methods = publish(import_rows(Study(name="Attempts"), frame.to_dict("records"))).findings["methods"]
    assert "The ratings leave out the 10 between candidates of one system." in methods


def test_a_tag_and_a_category_of_one_name_each_keep_their_own_contrast():
    frame = with_contexts(0, 1.0, scenarios=80).replace({"harm_category": {"1": "urgent"}})
    version = publish(import_rows(Study(name="Plans"), frame.to_dict("records")))
    table = pd.read_csv(io.BytesIO(public(version, "importance.csv").content))
    speed = table[table["Dimension"] == "Speed of implementation"].set_index("Context")["Contrast"]
    assert speed["urgent (tag)"] == pytest.approx(1, abs=0.3)
    assert speed["urgent (category)"] == pytest.approx(0, abs=0.3)
    assert "when urgent (tag)" in words(soup(public(version)).select_one("#contrasts tbody tr"))


def test_the_analysis_is_printed_as_text_with_its_length_controlled_board():
    frame = simulated().assign(a_length=[5, 9, 20] * 120, b_length=[7, 8, 30, 2] * 90)
    study = import_rows(Study(name="Lengths"), frame.to_dict("records"))
    printed = CliRunner().invoke(main, ["leaderboard", study.slug, "--explain"]).stdout
    assert "system 002 over system 000" in printed.partition("Controlled for length")[2]


def test_outcome_cost_and_all_boards_in_one_with_the_evidence_a_click_away():
    rows = plan_rows(4, step_limits=(15, 50))
    for number, row in enumerate(rows):
        rank = SYSTEMS.index(row["system"])
        row |= {
            "outcome": int(rank == 1),
            "cost": 0.5 + rank,
            "plan": row["plan"] + " **Now**" * (number**2 % 7),
        }
    study = judged(rows)
    owner, address = signed_in(study), f"/studies/{study.slug}/"
    page = soup(settled_page(owner, address))
    assert "$2.50" in words(page.select_one(".ratings"))
    against = page.select_one("#against-the-benchmark a")
    assert len(soup(owner.get(against["href"])).select("tbody tr")) == int(against.text) > 0
    cell = page.select_one(".matrix td a")
    won, _, lost = map(int, cell.find_next("small").text.split("–"))
    for result, count in (("won", won), ("lost", lost)):
        assert int(soup(owner.get(f"{cell['href']}&result={result}")).select_one("h1 .badge").text) == count
    assert soup(owner.get(f"{address}judgments/?q=LAZY&tag=urgent")).select_one("h1 .badge").text == "12"
    filtered = soup(settled_page(owner, f"{address}?tag=urgent")).select_one(".heading a.button")["href"]
    assert len(b"".join(owner.get(filtered).streaming_content).splitlines()) == 25
    assert (
        "words of the lazy one" in soup(owner.get(f"{address}scenarios/{study.scenarios.first().pk}/")).text
    )
    assert "Controlled for style" in soup(settled_page(owner, f"{address}why/")).text

    version = publish(study)
    table = public(version, "all-boards.csv").text.splitlines()
    assert table[0].startswith("step_limit,category,system,rating,se,") and len(table) == 28
    assert all(public(version, name).status_code == 200 for name in ("all-boards.png", "cost.svg"))


def test_a_cost_under_a_cent_is_not_shown_as_nothing_and_an_unknown_one_is_named():
    costs = dict(zip(SYSTEMS, (0.0021, 3, None), strict=True))
    version = publish(judged([row | {"cost": costs[row["system"]]} for row in plan_rows(4)]))
    rows = soup(public(version)).select_one(".ratings").select("tbody tr")
    assert {row.a.text: words(row.select("td")[-1]) for row in rows} == dict(
        zip(SYSTEMS, ("$0.0021", "$3.00", "–"), strict=True)
    )
    (axes,) = Site(version, "").summaries.draw("cost").axes
    assert axes.get_xscale() == "log" and "pinned to a mean of 1500" in axes.get_title("left")
    assert f"No cost is known for {SYSTEMS[2]}." in " ".join(axes.get_title("left").split())


def test_a_retired_system_keeps_its_judgments_and_boards_filter_by_scaffold():
    systems = ("alpha/small", "alpha/large", "beta/large")
    study = open_study(plan_rows(2, systems))
    Visitor(join_path(study)).start().judge_all("a")
    run("edit", "system", study.slug, "beta/large", "--retire", "--link", "https://example.org/beta")
    assert Visitor(join_path(study)).start().judge_all("b") == 2
    for option, value, wanted in (("--scaffold", "alpha", systems[:2]), ("--model", "large", systems[1:])):
        board = run("leaderboard", study.slug, option, value)["leaderboards"][0]
        assert {row["system"] for row in board["ratings"]} == set(wanted)
        refused = CliRunner().invoke(main, ["leaderboard", study.slug, option, "gamma"])
        assert refused.exit_code == 2 and f"no system whose {option[2:]} is “gamma”" in refused.stderr
    assert soup(public(publish(study), "system-3.html")).select_one("a[href='https://example.org/beta']")
    with pytest.raises(InputError, match="Link"):
        edit_system(study, "beta/large", "owner", link="javascript:alert(1)")
    page = Page(signed_in(study), f"/studies/{study.slug}/systems/").press("button[value=no]")
    assert study.pairs.filter(due__isnull=False).count() == 6 and "Retired" not in page.text()


def test_a_systems_form_keeps_what_was_typed_and_what_another_tab_saved():
    study = judged(plan_rows(1))
    first, second = (Page(signed_in(study), f"/studies/{study.slug}/systems/") for _ in range(2))
    assert first.has("[name=description][maxlength='2000']")
    first.press("details button[name=retired]", description="Typed first")
    assert "Retired system “Marmadillo”, and edited its description." in first.text("body")
    second.press("details button.primary", model="large")
    system = study.systems.get(name="Marmadillo")
    assert (system.retired, system.description, system.model) == (True, "Typed first", "")
    assert "changed after you opened" in second.text("body") and second.value("model") == "large"


def test_runs_of_a_retired_system_are_imported_with_a_warning():
    study = judged(plan_rows(1))
    edit_system(study, "Marmadillo", "owner", retired=True)
    import_rows(study, plan_rows(2))
    warnings = study.imports.latest("pk").report["warnings"]
    assert any("their system is retired: 1 candidate" in each for each in warnings)


def test_an_axis_around_one_value_has_distinct_ticks():
    ticks = plot([{"rating": 1000, "low": 1000, "high": 1000}], "rating", 1000)["ticks"]
    assert [label for _, label in ticks] == ["999", "999.5", "1000", "1000.5", "1001"]


def test_nothing_is_published_of_a_system_that_people_have_yet_to_judge():
    study = judged(plan_rows(2))
    import_rows(study, [row | {"cost": 9, "outcome": 1} for row in plan_rows(2, ["unannounced"])])
    edit_system(study, "unannounced", "owner", description="Due in March")
    set_anchor(study, "unannounced", "owner")
    model = Annotator.objects.create(study=study, identity="model:1", is_model=True, label="judge")
    Judge.objects.create(study=study, annotator=model, kind="rubric", model="judge", assists=True)
    for pair in study.pairs.all():
        verdict = {"purpose": Purpose.MODEL, "annotator": model, "winner": "a"}
        Judgment.between(study, pair, pair.first, pair.second, **verdict).save()
    version = publish(study)
    for name in ("", "results.json", "verdicts-1.csv"):
        assert "unannounced" not in public(version, name).text
    assert len(public(version, "verdicts-1.csv").text.splitlines()) == 1 + 2 * 3


def test_the_api_has_the_exports_columns_and_refuses_unknown_systems(client):
    study = judged(plan_rows(2))
    signed_in(study)
    headers = {"Authorization": f"Bearer {issue(study.members.get().user, 'test')}"}
    address = f"/api/v1/studies/{study.slug}/"
    rows = client.get(f"{address}judgments/", headers=headers).json()["results"]
    assert {(row["harm_category"], *row["tags"]) for row in rows} == {("security",), ("financial", "urgent")}
    assert client.get(f"{address}leaderboards/?systems=Nobody", headers=headers).status_code == 400
    client.get(f"{address}leaderboards/?systems={SYSTEMS[0]},{SYSTEMS[1]}", headers=headers)
    assert study.results.get(kind=results.BOARDS, options__has_key="systems").options["systems"] == sorted(
        SYSTEMS[:2]
    )


def test_a_draft_from_before_a_change_of_status_is_not_published():
    study = judged(plan_rows(1))
    for status in (Study.Status.CLOSED, Study.Status.OPEN):
        draft = versions.start(study, title="Results")
        run_jobs()
        lifecycle.set_status(study, status)
        with pytest.raises(InputError, match="after this draft was made"):
            versions.publish(draft, "owner", accept_unblinding=True)


def test_tags_change_on_many_scenarios_at_once():
    study = open_study()
    run("edit", "tags", study.slug, "scenario-0", "scenario-1", "--add", "legal", "--remove", "urgent")
    ticked = {"scenario": [study.scenarios.get(name="scenario-3").pk], "tags": "legal; late"}
    signed_in(study).post(f"/studies/{study.slug}/scenarios/tags/", ticked)
    tags = list(study.scenarios.order_by("name").values_list("tags", flat=True))
    assert tags == [["legal"], ["legal"], [], ["urgent", "legal", "late"]]


def test_a_set_up_moves_to_another_study_whole_or_not_at_all(tmp_path):
    one, other = open_study(budget=7, set_size=3), open_study(name="Other")

    def setup(study, *options):
        return CliRunner().invoke(main, ["setup", study.slug, *map(str, options)])

    (path := tmp_path / "study.yaml").write_text(text := setup(one, "--rubric", "coding").stdout)
    assert "key: correctness" in text and "content_warning: ''" in text
    before = setup(other).stdout
    for wrong, cause in (
        ("budget: many", "settings.budget"),
        ("budget: 0", "Budget"),
        ("bugdet: 7", "not a setting"),
        ("budget: [", "row"),
        ("budget: 7\nrubric: scores\nsettings:", "rubric: it should be lines of"),
    ):
        (bad := tmp_path / "bad.yaml").write_text(text.replace("budget: 7", wrong))
        refused = setup(other, "--apply", bad)
        assert refused.exit_code == 2 and cause in refused.stderr and "bad.yaml" in refused.stderr
    assert setup(other).stdout == before and setup(other, "--apply", path).stdout == text
    assert json.loads(CliRunner().invoke(main, ["leaderboard", other.slug, "--json"]).stdout) == {
        "leaderboards": []
    }
