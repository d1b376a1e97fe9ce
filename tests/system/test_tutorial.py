"""The commands of docs/tutorial.md, run as they are written."""

import re
import shlex
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from tests.judges.fake_models import FakeModels
from tests.model_judges.test_writing import writer
from tests.support.installation import Installation
from tests.support.latex import typeset
from tests.support.visitor import Visitor

TUTORIAL = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()


def test_the_tutorial_leads_from_folders_to_a_typeset_paper(tmp_path):
    printed, models = {}, FakeModels()
    models.respond = writer
    with closing(models), Installation(tmp_path, OPENAI_BASE_URL=f"{models.url}/v1") as laptop:
        for line in "".join(re.findall(r"```sh\n(.*?)```", TUTORIAL, re.S)).splitlines():
            program, *words = shlex.split(line)
            if line == "sidewise serve":  # at a free port, where the reader judges two pairs
                join_path = urlsplit(printed["open"].split()[-1]).path
                Visitor(laptop.serve() + join_path).start().judge("a").judge("b").stop()
            elif program == "sidewise":
                printed.setdefault(words[0], laptop.run(*words).stdout)
            else:
                subprocess.run([program, *words], cwd=tmp_path, check=True)

        assert "pairs 20," in printed["import"]
        assert re.findall(r"(\S+) \(flagged\)", printed["annotators"])[0] == "simulated-01"
        assert "(simulated): 300 judgments" in printed["leaderboard"]
        assert "A rehearsal" in Visitor(printed["publish"].split()[-1]).open().text("h1")
        assert ",simulated-" in (tmp_path / "site/judgments.csv").read_text()
        rows = re.compile(r"^[\d-]+ +(?:base|rubric|reward) .*", re.M)
        assert rows.findall(printed["leaderboard"])[:3] == rows.findall(printed["rate"])[:3] != []
        assert "Traceback" not in laptop.log.read_text()

    assert "model-written" not in (tmp_path / "plans/importance.tex").read_text()
    assert len(models.requests) == 200
    assert "urgent & Speed of implementation" in (tmp_path / "plans/importance.tex").read_text()
    typeset("\n".join(re.findall(r"```latex\n(.*?)```", TUTORIAL, re.S)), tmp_path)
