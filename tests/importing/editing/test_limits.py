import pytest

from importing import limits as study_limits
from sidewise.formats import limits
from sidewise.formats.judgments.loading import load_judgments
from sidewise.stats.scale import MAX_SYSTEMS
from studies.models import Study
from tests.importing.editing.helpers import bring, invoke, refusal, run, trial

pytestmark = pytest.mark.django_db

DRY_OR_NOT = pytest.mark.parametrize("options", [(), ("--dry-run",)], ids=["import", "dry run"])


def votes(systems):
    return {"votes.csv": "system_a,system_b,winner\n" + "".join(f"s0,s{n},a\n" for n in range(1, systems))}


def plans(*systems):
    return [{"scenario": f"on {name}", "prompt": "Help.", "system": name, "plan": name} for name in systems]


def scored(prefix, dimensions):
    columns = [f"{side}_{prefix}{number}" for number in range(dimensions) for side in "ab"]
    return {f"{prefix}.csv": f"system_a,system_b,winner,{','.join(columns)}\nx,y,a{',1' * len(columns)}\n"}


@DRY_OR_NOT
def test_a_system_too_many_makes_no_study(options):
    assert "votes.csv: the study would have 1,001 systems" in bring(votes(1001), *options, command=refusal)
    many = plans(*(f"s{number}" for number in range(1001)))
    assert "1,001 systems" in bring(many, *options, command=refusal)


@DRY_OR_NOT
def test_systems_are_counted_over_judgments_and_candidates_together(options):
    assert bring(votes(MAX_SYSTEMS))["systems"] == bring(plans("s1"))["systems"] == MAX_SYSTEMS
    assert "1,001 systems" in bring(plans("s2", "another"), *options, command=refusal)
    edit = ("edit", "candidate", "trial", trial().candidates.get().pk, "--system")
    assert "1,001 systems" in refusal(*edit, "another")
    assert run(*edit, "s2")["changed"]


def test_a_study_that_is_past_the_limit_takes_what_adds_no_system(monkeypatch):
    bring(votes(5))
    monkeypatch.setattr(study_limits, "MAX_SYSTEMS", 3)
    assert bring(plans("s4"))["candidates"] == 1


@DRY_OR_NOT
def test_a_study_has_no_more_dimensions_than_its_export_can_be_read_with(options, tmp_path):
    bring(scored("p", 300)), bring(scored("q", 178))
    assert "487 dimensions" in bring(scored("r", 1), *options, command=refusal)
    Study.objects.update(simulated=True)
    invoke("export", "trial", "--output", tmp_path / "export.csv")
    assert len(load_judgments(tmp_path / "export.csv")[0].frame) == 2


@pytest.mark.parametrize(
    ("limit", "most", "cause"), [("MAX_ROWS", 5, "7 judgments"), ("MAX_CELLS", 200, "301 cells")]
)
def test_nor_more_rows_or_cells(limit, most, cause, monkeypatch):
    monkeypatch.setattr(limits, limit, most)
    bring(votes(4))
    assert cause in bring({"more.csv": votes(5)["votes.csv"]}, command=refusal)
