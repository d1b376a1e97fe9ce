import base64
import io
import logging
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import PIL.Image
import pytest

from sidewise.errors import InputError
from sidewise.judges.budgets import Budget, dollars
from sidewise.judges.client import Client, FolderCache
from sidewise.judges.endpoints import configured_endpoints
from sidewise.judges.messages import TEXT, Halt, Image, ModelError, OverBudget, Request, fields
from tests.judges.fake_models import KEY, TOKENS, Fault

QUESTION = Request("Be brief.", ("Hello?",), fields(answer=TEXT))
MOST = QUESTION.most_input_tokens() + 50


@pytest.fixture(params=["openai", "anthropic"])
def client(request, models, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", models.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    models.respond = lambda body: "Hello."
    return Client("small", endpoint=request.param, max_tokens=50)


def test_a_question_carries_its_schema_and_image_and_is_counted(client, models):
    picture = io.BytesIO()
    PIL.Image.new("RGBA", (3136, 100)).save(picture, "WEBP")
    assert (
        client.ask(Request("Look.", ("Here:", Image(picture.getvalue())), QUESTION.schema), str) == "Hello."
    )
    (body,) = models.requests
    block = body["messages"][-1]["content"][1]
    if client.endpoint.api == "openai":
        schema, data = (
            body["response_format"]["json_schema"]["schema"],
            block["image_url"]["url"].split(",")[1],
        )
    else:
        schema, data = body["output_config"]["format"]["schema"], block["source"]["data"]
    sent = PIL.Image.open(io.BytesIO(base64.b64decode(data)))
    assert (schema, sent.format, sent.size) == (QUESTION.schema, "JPEG", (1568, 50))
    assert KEY in models.keys[0]
    assert (client.budget.input_tokens, client.budget.output_tokens, client.budget.spent) == (100, 20, TOKENS)


def test_rate_limits_and_server_errors_are_retried_at_no_cost(client, models):
    models.script = [Fault(429), Fault(500), Fault(529)]
    assert client.ask(QUESTION, str) == "Hello."
    assert client.budget.spent == TOKENS
    models.script = [Fault(429)] * 4
    with pytest.raises(ModelError, match="429"):
        client.ask(QUESTION, str)


def test_a_cut_off_answer_fails_and_is_paid_for(client, models):
    models.script = [Fault(text='{"answer": "Hel"}', cut_off=True)]
    client = Client("small", endpoint=client.endpoint.name, max_tokens=100)
    with pytest.raises(ModelError, match="cut off"):
        client.ask(QUESTION, str)
    assert client.budget.spent == TOKENS


def test_a_reply_that_is_no_completion_is_a_failure(client, models):
    models.script = [Fault(raw=raw) for raw in (b"<html>", b"{}", b'{"choices": []}', b"[1]")]
    with pytest.raises(ModelError, match="no message"):
        client.ask(QUESTION, str)


def test_a_refused_schema_is_left_out_from_then_on(client, models):
    models.script = [Fault(400, "unknown field")]
    assert [client.ask(QUESTION, str) for _ in range(2)] == ["Hello."] * 2
    assert [bool({"response_format", "output_config"} & set(body)) for body in models.requests] == [1, 0, 0]


def test_a_prompt_that_is_too_long_does_not_turn_schemas_off(models):
    models.script = [Fault(400, "context length exceeded")]
    client = Client("small")
    with pytest.raises(ModelError, match="context length"):
        client.ask(QUESTION, str)
    client.ask(QUESTION, str)
    assert "response_format" in models.requests[-1]


def test_a_reasoning_model_gets_the_parameters_that_it_takes(models):
    models.script = [
        Fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        Fault(400, "Unsupported value: 'temperature' does not support 0 with this model."),
    ]
    Client("small").ask(QUESTION, str)
    assert set(models.requests[-1]) == {"model", "messages", "max_completion_tokens", "response_format"}


def test_a_call_that_timed_out_stays_charged(models):
    models.respond = lambda body: Fault(hang=True)
    client = Client("small", budget=Budget(limit=2 * MOST + 1), max_tokens=50, timeout=0.2)
    with pytest.raises(OverBudget):
        client.ask(QUESTION, str)
    assert client.budget.unconfirmed_tokens == 2 * MOST


def test_calls_wait_for_each_others_reservations_and_stay_within_a_shared_budget(models):
    budget = Budget(limit=MOST + 5 * TOKENS)
    clients = [Client(name, budget=budget, max_tokens=50) for name in ("small", "large")] * 4
    with ThreadPoolExecutor(8) as pool:
        errors = [each.exception() for each in [pool.submit(one.ask, QUESTION, str) for one in clients]]
    assert sorted(type(error).__name__ for error in errors) == ["NoneType"] * 6 + ["OverBudget"] * 2
    assert models.billed == budget.spent == 6 * TOKENS


def test_concurrency_is_used_and_bounded(models):
    together = Barrier(2)
    models.respond = lambda body: str(together.wait(30))
    client = Client("small", concurrency=2)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: client.ask(QUESTION, str), range(6)))
    assert models.most_open_calls == 2


def test_only_readable_answers_are_cached(models, tmp_path):
    def read(text):
        if text != "good":
            raise ModelError("unreadable")
        return text

    models.script = ["bad", "good", "good"]
    client = Client("small", cache=FolderCache(tmp_path))
    with pytest.raises(ModelError):
        client.ask(QUESTION, read)
    assert [client.ask(QUESTION, read) for _ in range(3)] == ["good"] * 3
    assert len(models.requests) == client.budget.cached_answers == 2
    Client("large", cache=FolderCache(tmp_path)).ask(QUESTION, read)
    assert len(models.requests) == 3


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refused_key_halts_and_is_never_shown(models, caplog, status):
    caplog.set_level(logging.DEBUG)
    models.script = [Fault(status, f"Bad key {KEY}, or sk-very*****6789")]
    client = Client("small")
    with pytest.raises(Halt) as raised:
        client.ask(QUESTION, str)
    shown = f"{raised.value} {raised.value.__cause__} {client.endpoint} {caplog.text}"
    assert "sk-very" not in shown and len(models.requests) == 1


def test_a_server_that_is_gone_halts_at_no_cost(models):
    models.close()
    client = Client("small")
    with pytest.raises(Halt, match="cannot be reached"):
        client.ask(QUESTION, str)
    assert client.budget.spent == 0


def test_a_named_endpoint_gets_no_other_key_and_only_its_models(models, monkeypatch):
    monkeypatch.setenv("SIDEWISE_ENDPOINT_LAB_URL", f"{models.url}/v1")
    monkeypatch.setenv("SIDEWISE_ENDPOINT_LAB_MODELS", "small, large")
    assert list(configured_endpoints()) == ["openai", "lab"]
    Client("small", endpoint="lab").ask(QUESTION, str)
    assert KEY not in models.keys[0]
    with pytest.raises(InputError, match="offers only: small, large"):
        Client("huge", endpoint="lab")
    with pytest.raises(InputError, match="No endpoint called"):
        Client("small", endpoint=models.url)


def test_mistyped_settings_are_named(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "localhost:8000")
    with pytest.raises(InputError, match="OPENAI_BASE_URL"):
        configured_endpoints()
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "org/small=0.5/2, big=.5/1")
    assert dollars("org/small", 2_000_000, 500_000) == 2
    monkeypatch.setenv("SIDEWISE_MODEL_PRICES", "org/small=0.5/2, big=cheap")
    with pytest.raises(InputError, match="SIDEWISE_MODEL_PRICES"):
        dollars("big", 1, 1)


@pytest.mark.parametrize("option", ["concurrency", "max_tokens", "timeout"])
def test_a_client_that_could_never_answer_is_refused(option):
    with pytest.raises(InputError, match="above zero"):
        Client("small", **{option: 0})


def test_an_image_may_be_named_by_text(tmp_path):
    (tmp_path / "screen").write_bytes(b"pixels")
    assert Image(str(tmp_path / "screen")).read() == b"pixels"


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_the_sdks_own_variables_reach_only_their_own_endpoint(models, monkeypatch, api):
    private = "meant-for-the-maker"
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, private)
    custom = "\n".join(
        f"{name}: {private}" for name in ("X-Gateway", "authorization", "x-api-key", "User-Agent")
    )
    url = models.url + ("/v1" if api == "openai" else "")
    for name, value in {
        f"{api.upper()}_CUSTOM_HEADERS": custom,
        f"{api.upper()}_BASE_URL": url,
        f"{api.upper()}_API_KEY": private,
        "SIDEWISE_ENDPOINT_LAB_URL": url,
        "SIDEWISE_ENDPOINT_LAB_API": api,
        "SIDEWISE_ENDPOINT_LAB_KEY": KEY,
    }.items():
        monkeypatch.setenv(name, value)
    for endpoint in ("lab", api):
        Client("small", endpoint=endpoint).ask(Request("Be brief.", ("Hello?",)), str)
    other, own = models.headers
    assert private not in str(other) and other["Authorization"] == f"Bearer {KEY}"
    assert own["X-Gateway"] == private
