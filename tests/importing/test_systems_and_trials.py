import json

import pytest
from click.testing import CliRunner

from annotate.recruiting.channels import join_path
from ratings.systems import outcomes_and_costs
from sidewise_site import cli
from studies import lifecycle
from studies.models import Study
from tests.formats.samples import write
from tests.formats.test_like_with_like import harbor_trial, inspect_log
from tests.publishing.test_publishing import public, publish
from tests.support.studies import import_paths, settled_page, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db

EFFORTS = {f"{effort}.json": inspect_log(effort, {"reasoning_effort": effort}) for effort in ("high", "low")}


@pytest.fixture
def sidewise(monkeypatch):
    monkeypatch.setattr(cli, "_prepare_database", lambda *_: None)
    return lambda *arguments, **more: CliRunner().invoke(cli.main, list(map(str, arguments)), **more)


def test_settings_keep_systems_apart_across_imports(tmp_path):
    write(tmp_path, EFFORTS)
    study = import_paths(Study(name="efforts"), tmp_path / "high.json")
    import_paths(study, tmp_path / "low.json")
    import_paths(study, tmp_path)
    names = study.candidates.order_by("pk").values_list("system__name", flat=True)
    assert list(names) == ["acme/large", "acme/large (reasoning_effort=low)"]


def test_one_name_for_several_systems_is_asked_about_first(tmp_path, sidewise):
    command = "import", "efforts", write(tmp_path, EFFORTS), "--system", "mine"
    refused = sidewise(*command)
    assert refused.exit_code == 2 and "reasoning_effort=low" in refused.stderr and not Study.objects.exists()
    assert sidewise(*command, input="y\n").exit_code == sidewise(*command, "--yes").exit_code == 0
    assert Study.objects.get().systems.get().name == "mine"


def test_a_trial_that_never_ran_is_counted_and_in_no_pair(tmp_path, sidewise):
    endings = {"figs": None, "pears": "SandboxBuildFailedError", "plums": "NonZeroAgentExitCodeError"}
    for task, error in endings.items():
        write(tmp_path, harbor_trial(f"a/{task}", None, task, 1, "quillon"))
        write(tmp_path, harbor_trial(f"b/{task}", error, task, None if error else 1, "marrow"))
    for _ in range(2):
        report = json.loads(sidewise("import", "trials", tmp_path, "--json").stdout)
        assert report["pairs"] == 2 and not any("Reinstate" in each for each in report["warnings"])
    study = Study.objects.get()
    assert sorted(study.pairs.values_list("scenario__name", flat=True)) == ["figs", "plums"]
    rows = {row["system"]: (row["outcome"], row["not_run"]) for row in outcomes_and_costs(study)}
    assert rows == {"terminus/quillon": (1, 0), "terminus/marrow": (0.5, 1)}
    lifecycle.set_status(study, Study.Status.OPEN)
    Visitor(join_path(study)).start().judge_all("a")
    said = "Of the 3 trials of “terminus/marrow”, 1 never ran"
    assert said in sidewise("leaderboard", "trials").output
    assert said in settled_page(signed_in(study), "/studies/trials/").text
    assert said in public(publish(study)).text
