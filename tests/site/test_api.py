import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import schemathesis
from django.contrib.auth.models import User
from django.core.cache import cache
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.test import Client
from hypothesis import HealthCheck, given, settings
from rest_framework.throttling import UserRateThrottle
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from annotate.recruiting.channels import join_path
from ratings.publishing import versions
from sidewise_site.api import tokens
from sidewise_site.api.models import Token
from studies import lifecycle
from studies.models import Study
from tests.support.studies import SYSTEMS, open_study, plan_rows, run_jobs, settled_page, signed_in
from tests.support.visitor import Visitor

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def forget_request_counts():
    cache.clear()


@pytest.fixture
def study():
    made = open_study(plan_rows(3), name="Study")
    for winner in (None, "a"):
        Visitor(join_path(made)).start().judge_all(winner)
    signed_in(made)
    return made


@pytest.fixture
def token(study):
    return tokens.issue(User.objects.get(), "tests")


@pytest.fixture
def api(token):
    return Client(headers={"Authorization": f"Bearer {token}"}, enforce_csrf_checks=True)


def test_a_token_is_shown_once_stored_hashed_and_can_be_revoked(study):
    browser = signed_in(study)
    secret = re.search(r"sw_\w+", browser.post("/account/tokens/", {"name": "nightly"}).text)[0]
    assert secret not in browser.get("/account/tokens/").text + str(list(Token.objects.values()))
    script = Client(headers={"Authorization": f"Bearer {secret}"})
    assert script.get("/api/v1/studies/").json()["results"][0]["progress"]["done"] == 18
    browser.post("/account/tokens/", {"revoke": Token.objects.get().pk})
    assert script.get("/api/v1/studies/").status_code == 401


def test_a_study_is_made_filled_and_opened(api):
    assert api.post("/api/v1/studies/", {"name": "New"}, content_type="application/json").status_code == 201
    file = SimpleUploadedFile("plans.json", json.dumps(plan_rows(1)).encode())
    started = api.post("/api/v1/studies/new/imports/", {"files": file}).json()
    assert started["progress"]["status"] == "queued"
    assert settled_page(api, f"/api/v1/studies/new/imports/{started['id']}/").json()["report"]["pairs"] == 3
    opened = api.patch(
        "/api/v1/studies/new/", {"status": "open", "judgments_per_pair": 2}, content_type="application/json"
    ).json()
    assert (opened["status"], opened["progress"]["wanted"]) == ("open", 6)


def test_judgments_come_in_pages_and_follow_exclusions(api, study):
    def judgments():
        address, rows = "/api/v1/studies/study/judgments/?page_size=7", []
        while address:
            page = api.get(address).json()
            address, rows = page["next"], rows + page["results"]
        return rows

    def boards():
        return settled_page(api, "/api/v1/studies/study/leaderboards/").json()

    exclusion = f"/api/v1/studies/study/annotators/{judgments()[-1]['annotator']}/exclusion/"
    assert api.put(exclusion, {"reason": "Always A"}, content_type="application/json").json()["excluded_at"]
    assert len(judgments()) == boards()["leaderboards"][0]["judgments"] == 9
    api.delete(exclusion)
    assert len({row["id"] for row in judgments()}) == 18 and not boards()["stale"]


def test_every_refusal_has_one_shape(api, monkeypatch):
    refusals = {
        "invalid": api.patch(
            "/api/v1/studies/study/", {"judgments_per_pair": 0}, content_type="application/json"
        ),
        "not_authenticated": Client().get("/api/v1/studies/"),
        "not_found": api.get("/api/v1/nothing"),
        "not_supported": api.delete("/api/v1/studies/"),
    }
    monkeypatch.setattr(UserRateThrottle, "THROTTLE_RATES", {"user": "1/min"})
    refusals["throttled"] = api.get("/api/v1/studies/")
    for code, response in refusals.items():
        error = response.json()["error"]
        assert (error["code"], set(error)) == (code, {"code", "message", "fields"})
    assert list(refusals["invalid"].json()["error"]["fields"]) == ["judgments_per_pair"]
    cache.clear()
    assert (
        "still collecting"
        in api.post(
            "/api/v1/studies/study/publications/", {"title": "t"}, content_type="application/json"
        ).text
    )


def test_the_schema_is_valid_and_complete(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")


@pytest.mark.django_db(transaction=True)
def test_schemathesis_finds_no_server_error_and_no_reply_off_the_schema(study, token, monkeypatch):
    monkeypatch.setattr(UserRateThrottle, "THROTTLE_RATES", {"user": None})
    version = versions.start(study, publisher="owner", accept_unblinding=True, title="Results")
    run_jobs()
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", get_wsgi_application())
    wanted = [
        not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]
    ids = {
        "imports": study.imports.get().pk,
        "candidates": study.candidates.first().pk,
        "publications": version.pk,
    }
    succeeded = set()

    for operation in (each.ok() for each in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:

            @given(operation.as_strategy(generation_mode=mode))
            @settings(max_examples=12, suppress_health_check=list(HealthCheck))
            def probe(case):
                # Random paths would nearly all be 404s, which prove nothing.
                real = {"study": study.slug, "pseudonym": study.annotators.first().pseudonym}
                real["id"] = next((pk for name, pk in ids.items() if name in case.path), None)
                case.path_parameters = {name: real[name] for name in case.path_parameters or {}}
                response = case.call_and_validate(headers={"Authorization": f"Bearer {token}"}, checks=wanted)
                if response.status_code < 300:
                    succeeded.add(case.operation.label)

            if mode.is_positive or operation.body or operation.query:
                probe()
    assert len(succeeded) >= 17


@pytest.mark.django_db(transaction=True)
def test_the_nightly_job_in_the_docs_runs(study, token, live_server, tmp_path):
    lifecycle.set_status(study, Study.Status.PAUSED)
    [script] = re.findall(
        r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/api.md").read_text(), re.DOTALL
    )
    (tmp_path / "runs.json").write_text(json.dumps(plan_rows(3, ["anything"])))
    finished = threading.Event()

    def work():
        while not finished.wait(0.2):
            run_jobs()
        connection.close()

    worker = threading.Thread(target=work)
    worker.start()
    environment = {"SIDEWISE_URL": live_server.url, "SIDEWISE_TOKEN": token}
    command = [sys.executable, "-c", script, "study", "runs.json", "Newcomer"]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    finished.set()
    worker.join()
    assert SYSTEMS[2] in done.stdout, done.stderr
    assert study.systems.filter(name="Newcomer").exists()
