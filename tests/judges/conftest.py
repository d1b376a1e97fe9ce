import json
import os

import pytest
from click.testing import CliRunner

from sidewise.judges import client
from sidewise_site import cli
from tests.judges.fake_models import KEY, FakeModels


@pytest.fixture(autouse=True)
def no_real_endpoints(monkeypatch, settings, tmp_path):
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "ANTHROPIC_", "SIDEWISE_ENDPOINT_", "SIDEWISE_MODEL_", "SIDEWISE_JUDGE_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setattr(client, "FIRST_WAIT", 0)
    settings.SIDEWISE_HOME = tmp_path


@pytest.fixture
def models(monkeypatch):
    fake = FakeModels()
    monkeypatch.setenv("OPENAI_BASE_URL", f"{fake.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    yield fake
    fake.close()


@pytest.fixture
def sidewise(transactional_db, monkeypatch):
    """Runs a command with --json on the test database. Gives its answer or, if it is refused, the message."""
    monkeypatch.setattr(cli, "_prepare_database", lambda *_: None)

    def run(*arguments, status=0):
        done = CliRunner().invoke(cli.main, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert done.exit_code == status, done.output
        assert KEY not in done.output
        return json.loads(done.stdout) if done.stdout else done.stderr

    return run
