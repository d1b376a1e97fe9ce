import pytest
from django.utils import timezone

from annotate.models import Annotator
from annotate.recruiting import prolific_client
from tests.recruiting.helpers import Clock, drafted, from_prolific
from tests.support.fake_services import FakeServices
from tests.support.studies import open_study


@pytest.fixture
def fake(settings, monkeypatch):
    server = FakeServices()
    settings.PROLIFIC_API_URL, settings.SONA_SITES = f"{server.url}/api/v1/", server.url
    monkeypatch.setattr(prolific_client, "FIRST_WAIT_SECONDS", 0.001)
    yield server
    server.close()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(prolific_client, "TIMEOUT_SECONDS", 1.5)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(timezone, "now", (clock := Clock()).now)
    return clock


@pytest.fixture
def study():
    return open_study(pairs_per_annotator=2)


@pytest.fixture
def channel(study, fake):
    return drafted(study)


@pytest.fixture
def worker(channel, fake):
    fake.add_submission("p1")
    from_prolific(channel, "p1").start().judge_all()
    return Annotator.objects.get()
